use futures::future::try_join_all;

use super::lab::{Lab, Replies, client, output, works};
use crate::ssh::Client;

#[tokio::test]
async fn keys_of_every_type_and_format_log_in() {
    let lab = Lab::new("");
    let kinds =
        ["-t rsa -b 2048", "-t rsa -b 2048 -m PEM", "-t ecdsa -m PEM", "-t ecdsa -b 384 -m PKCS8"];
    for (number, options) in kinds.iter().enumerate() {
        lab.write("authorized", &lab.key(&format!("key{number}"), options));
        lab.connect(&format!("IdentityFile $LAB/key{number}")).await.unwrap();
    }
    lab.write("authorized", &lab.read("user.pub"));
    lab.write("127.0.0.1", &format!("\u{feff}{}", lab.read("user").replace('\n', " \r\n")));
    lab.connect("IdentityFile $LAB/%h").await.unwrap();
}

#[tokio::test]
async fn a_refusal_says_what_became_of_each_key() {
    let lab = Lab::new("");
    lab.key("wrong", "-t ed25519");
    lab.write("authorized", &lab.key("locked", "-t ed25519 -N open-sesame"));
    let options = "IdentityFile $LAB/wrong\nIdentityFile $LAB/missing\nIdentityFile $LAB/locked";
    assert_eq!(
        lab.refusal(options).await.split_once(": ").unwrap().1,
        "1 key was refused; cannot read $LAB/missing: no such file or directory; \
         $LAB/locked needs a passphrase: add it to ssh-agent; the host takes publickey"
    );
}

#[tokio::test]
async fn a_passphrase_is_asked_once_and_only_for_a_key_that_the_host_takes() {
    let lab = Lab::new("");
    lab.key("unused", "-t ed25519 -N never-asked");
    for (name, format) in [("new", "-t ed25519"), ("old", "-t rsa -b 2048 -m PEM")] {
        lab.write("authorized", &lab.key(name, &format!("{format} -N open-sesame")));
        let user = Replies::new(&["mistyped-sesame", "open-sesame"]);
        let client = Client::new(user.clone());
        let to = lab.to(&format!("IdentityFile $LAB/unused\nIdentityFile $LAB/{name}"));
        try_join_all((0..4).map(|_| works(&client, &to))).await.unwrap();
        assert_eq!(user.asked(), 2);
    }
}

#[tokio::test]
async fn a_named_key_goes_before_a_crowded_agent() {
    let mut lab = Lab::new("");
    let crowd = ["a", "b", "c", "d", "e", "f", "g"];
    for name in crowd {
        lab.key(name, "-t ed25519");
    }
    lab.key("rsa", "-t rsa -b 2048");
    lab.agent(&format!("{} rsa", crowd.join(" ")));
    let agent = "IdentityAgent $LAB/agent";
    lab.connect(agent).await.unwrap();

    lab.write("authorized", &lab.read("rsa.pub"));
    lab.connect(&format!("{agent}\nIdentityFile $LAB/rsa.pub")).await.unwrap();
    assert!(lab.refusal(agent).await.contains("MaxAuthTries"));

    lab.write("authorized", &lab.read("b.pub"));
    lab.connect(agent).await.unwrap();
    assert!(
        lab.refusal(&format!("{agent}\nIdentitiesOnly yes")).await.contains("1 key was refused")
    );
}

#[tokio::test]
async fn user_certificates_come_from_files_and_from_the_agent() {
    let mut lab = Lab::with_keys();
    lab.key("ca", "-t ed25519");
    lab.key("rsa", "-t rsa -b 2048");
    lab.start("TrustedUserCAKeys $LAB/ca.pub");
    lab.write("authorized", "");
    lab.run(&format!("ssh-keygen -q -s ca -I id -n {} rsa.pub", lab.run("id -un")));
    lab.connect("IdentityFile $LAB/rsa").await.unwrap();
    lab.agent("rsa");
    lab.connect("IdentityAgent $LAB/agent").await.unwrap();

    lab.run("mv rsa-cert.pub elsewhere");
    lab.run("ssh-add -D");
    lab.run("ssh-add rsa");
    assert!(lab.connect("IdentityAgent $LAB/agent").await.is_err());
    lab.connect("IdentityAgent $LAB/agent\nCertificateFile $LAB/elsewhere").await.unwrap();
}

#[tokio::test]
async fn the_agent_is_forwarded_only_on_request() {
    let mut lab = Lab::new("");
    lab.agent("user");
    for (setting, is_listed) in [("no", false), ("yes", true)] {
        let to = lab.to(&format!("IdentityAgent $LAB/agent\nForwardAgent {setting}"));
        let listed = output(&client().connect(&to).await.unwrap(), "ssh-add -l").await;
        assert_eq!(listed.contains(&lab.fingerprint("user")), is_listed, "{listed}");
    }
}

#[tokio::test]
async fn a_host_may_want_two_keys() {
    let lab = Lab::new("AuthenticationMethods publickey,publickey");
    lab.write("authorized", &(lab.key("second", "-t ed25519") + &lab.read("user.pub")));
    assert!(lab.refusal("").await.contains("a further factor"));
    lab.connect("IdentityFile $LAB/user\nIdentityFile $LAB/second").await.unwrap();
}
