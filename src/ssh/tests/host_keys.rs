use super::lab::{Lab, client, works};
use crate::ssh::ConnectError::{ChangedHostKey, UnknownHostKey};

#[tokio::test]
async fn an_unknown_key_stops_the_login_until_it_is_trusted() {
    let lab = Lab::new("");
    let (client, to) =
        (client(), lab.to("UserKnownHostsFile \"$LAB/new dir/kh\"\nHashKnownHosts yes"));
    let Err(UnknownHostKey(key)) = works(&client, &to).await else { panic!() };
    assert_eq!((&key.host, &key.fingerprint), (&lab.name(), &lab.fingerprint("host")));
    assert_eq!(lab.logged(lab.port, "publickey"), 0);

    client.trust(&[key.clone(), key]).unwrap();
    works(&client, &to).await.unwrap();
    let written = lab.read("new dir/kh");
    assert!(written.starts_with("|1|") && written.lines().count() == 1, "{written}");
    lab.run(&format!("ssh-keygen -f 'new dir/kh' -F {}", lab.name()));
}

#[tokio::test]
async fn a_changed_key_is_refused_under_every_opt_out_until_it_is_replaced() {
    let lab = Lab::new("");
    let old = lab.key("old", "-t ed25519");
    lab.write("known", &format!("other {old}{} {old}", lab.name()));
    lab.run("ssh-keygen -H -f known");
    let other = lab.read("known").lines().next().unwrap().to_owned();
    let (client, to) = (client(), lab.to("StrictHostKeyChecking no"));
    let Err(ChangedHostKey(key, recorded)) = works(&client, &to).await else { panic!() };
    assert_eq!((recorded.file, recorded.line), (lab.path("known"), 2));
    assert_eq!(recorded.fingerprint, lab.fingerprint("old"));

    client.replace(&key).unwrap();
    works(&client, &to).await.unwrap();
    let new = lab.read("host.pub").replace(" host\n", "\n");
    assert_eq!(lab.read("known"), format!("{other}\n{} {new}", lab.name()));
}

#[tokio::test]
async fn the_policy_decides_about_unknown_keys() {
    let lab = Lab::new("");
    lab.write("known", "");
    assert!(lab.refusal("StrictHostKeyChecking yes").await.contains("PORT is unknown"));
    for file in ["/dev/null", "none"] {
        let (client, to) = (client(), lab.to(&format!("UserKnownHostsFile {file}")));
        let Err(UnknownHostKey(key)) = works(&client, &to).await else { panic!() };
        client.trust(&[key]).unwrap();
        works(&client, &to).await.unwrap();
        lab.connect(&format!("UserKnownHostsFile {file}\nStrictHostKeyChecking no")).await.unwrap();
    }
    assert_eq!(lab.read("known"), "");
    lab.connect("StrictHostKeyChecking accept-new").await.unwrap();
    lab.connect("StrictHostKeyChecking yes").await.unwrap();
}

#[tokio::test]
async fn a_key_may_be_on_record_in_other_places_and_is_revoked_in_all() {
    let lab = Lab::new("");
    let key = lab.read("host.pub");
    lab.write("known", &format!("alias {key}"));
    lab.connect("HostKeyAlias alias").await.unwrap();
    lab.write("fetched", &format!("{} {key}", lab.name()));
    lab.connect("KnownHostsCommand /bin/cat $LAB/fetched").await.unwrap();
    lab.write("global", &format!("127.0.0.1 {key}"));
    lab.connect("").await.unwrap();

    lab.write("known", &format!("\n@revoked * {key}"));
    let expected = format!("the host key, {}, is revoked in $LAB/known:2", lab.fingerprint("host"));
    assert_eq!(lab.refusal("StrictHostKeyChecking no").await, expected);
}

#[tokio::test]
async fn the_recorded_type_is_asked_for_and_another_type_is_a_change() {
    let mut lab = Lab::with_keys();
    let keys = [lab.key("rsa", "-t rsa -b 2048"), lab.key("ecdsa", "-t ecdsa")];
    lab.start("HostKey $LAB/rsa\nHostKey $LAB/ecdsa");
    for key in keys {
        lab.write("known", &format!("{} {key}", lab.name()));
        lab.connect("").await.unwrap();
    }
    let result = lab.connect("HostKeyAlgorithms ssh-ed25519\nStrictHostKeyChecking no").await;
    assert!(matches!(result, Err(ChangedHostKey(..))));

    lab.port = lab.sshd("HostKey $LAB/rsa\nHostKeyAlgorithms ssh-rsa");
    let refusal = lab.refusal("HostKeyAlgorithms +ssh-rsa").await;
    assert_eq!(refusal, "the host has no acceptable key algorithm: it offers ssh-rsa");
}

#[tokio::test]
async fn a_host_certificate_must_be_valid_for_the_name_and_the_time() {
    let mut lab = Lab::with_keys();
    let (authority, stranger) =
        (lab.key("ca", "-t rsa -b 2048"), lab.key("stranger", "-t ed25519"));
    lab.run("ssh-keygen -q -s ca -I id -h -n 127.0.0.1 host.pub");
    lab.start("HostCertificate $LAB/host-cert.pub");
    lab.write("known", &format!("@cert-authority * {stranger}"));
    assert!(matches!(lab.connect("").await, Err(UnknownHostKey(_))));
    lab.write("known", &format!("@cert-authority 127.* {authority}"));
    lab.connect("").await.unwrap();
    lab.write("global", &format!("@revoked * {authority}"));
    assert!(lab.refusal("").await.starts_with("the authority of the host's certificate"));
    lab.write("global", "");

    for (options, flaw) in [
        ("-h -n elsewhere", "is for another name"),
        ("-h -n 127.0.0.1 -V -2d:-1d", "has expired"),
        ("-h -n 127.0.0.1 -V +1d:+2d", "is not valid yet"),
    ] {
        lab.run(&format!("ssh-keygen -q -s ca -I id {options} host.pub"));
        lab.port = lab.sshd("HostCertificate $LAB/host-cert.pub");
        assert_eq!(lab.refusal("").await, format!("the host's certificate {flaw}"));
    }
}
