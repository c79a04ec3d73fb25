use futures::future::{join_all, try_join_all};
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpStream};

use super::lab::{Lab, client, works};
use crate::ssh::{ConnectError, Destination, Pinned};

fn named(host: &str, to: &Destination) -> Destination {
    Destination { host: host.into(), ..to.clone() }
}

/// A second sshd, and a known_hosts that fits both.
fn add_jump(lab: &mut Lab, options: &str) -> u16 {
    lab.write("known", &format!("* {}", lab.read("host.pub")));
    lab.sshd(options)
}

#[tokio::test]
async fn include_and_match_apply_and_the_inventory_outranks_them() {
    let lab = Lab::new("");
    lab.write("included", "Match originalhost node\n  User no-such-user\n");
    assert!(
        lab.refusal("Include $LAB/included").await.starts_with("cannot log in as no-such-user")
    );
    let to = Destination {
        user: Some(lab.run("id -un").trim().into()),
        port: Some(lab.port),
        key_files: vec![lab.path("user")],
        ..lab.to("Port 1\nIdentityFile $LAB/missing\nInclude $LAB/included")
    };
    works(&client(), &to).await.unwrap();
}

#[tokio::test]
async fn bad_settings_are_refused_before_any_connection() {
    let lab = Lab::new("");
    assert!(lab.refusal("Prot 22").await.contains("$LAB/config: line 1: Bad configuration option"));
    assert!(
        lab.refusal("BindAddress 127.0.0.1").await.contains("BindAddress, which is not supported")
    );
    assert!(lab.refusal("Host node\nProxyJump a\nHost a\nProxyJump node").await.contains("loops"));
    assert!(lab.refusal("HostName a;b\nProxyCommand echo %h").await.contains("\"a;b\""));
    for host in ["a b", "$(id)", "-V", "a,b", "*", ""] {
        let error = works(&client(), &named(host, &lab.to(""))).await.unwrap_err();
        assert_eq!(error.to_string(), format!("{host:?} is not a host name or an address"));
    }
    let mut to = lab.to("");
    to.ssh_args.extend(["-S", "x", "stray"].map(String::from));
    let error = works(&client(), &to).await.unwrap_err();
    assert_eq!(error.to_string(), "`stray` among ssh's options is not an option");
    assert_eq!(lab.logged(lab.port, "Connection from"), 0);
}

#[tokio::test]
async fn many_hosts_share_one_login_to_each_jump_host() {
    let mut lab = Lab::new("");
    let (first, second) = (add_jump(&mut lab, ""), add_jump(&mut lab, ""));
    let mut to = lab.to(&format!("Host first\nPort {first}"));
    to.ssh_args.extend(["-J".into(), format!("first,second:{second}")]);
    let hosts: Vec<_> = (0..30).map(|number| named(&format!("gpu{number}"), &to)).collect();
    let client = client();
    try_join_all(hosts.iter().map(|to| works(&client, to))).await.unwrap();
    assert_eq!(
        [first, second, lab.port].map(|port| lab.logged(port, "Accepted publickey")),
        [1, 1, 30]
    );
}

#[tokio::test]
async fn a_jump_host_fails_once_for_all_and_is_never_replaced_for_its_target() {
    let mut lab = Lab::new("");
    let closed = add_jump(&mut lab, "AllowTcpForwarding no");
    let refusal = lab.refusal(&format!("Host node\nProxyJump gate:{closed}")).await;
    assert_eq!(refusal, "the jump host does not allow forwarding to the host");

    let jump = add_jump(&mut lab, "");
    let to = lab.to(&format!("Host node\nProxyJump gate:{jump}"));
    lab.write("known", &format!("* {}", lab.key("old", "-t ed25519")));
    let first = client();
    for result in join_all((0..5).map(|_| works(&first, &to))).await {
        let Err(ConnectError::Other(error)) = result else { panic!() };
        assert!(error.message.starts_with("jump host gate: the host key has changed"), "{error}");
    }
    assert_eq!(lab.logged(jump, "Connection from"), 1);

    lab.write("known", "");
    let second = client();
    for port in [jump, lab.port] {
        let Err(ConnectError::UnknownHostKey(key)) = works(&second, &to).await else { panic!() };
        assert_eq!(key.host, format!("[127.0.0.1]:{port}"));
        second.trust(&[key]).unwrap();
    }
    works(&second, &to).await.unwrap();
}

#[tokio::test]
async fn a_proxy_command_gets_its_tokens_and_its_error_is_shown() {
    let mut lab = Lab::new("");
    let jump = add_jump(&mut lab, "");
    let proxy = format!("Host node\nProxyCommand ssh -F $LAB/config -p {jump} -W \"%h:%p\" gate");
    lab.connect(&proxy).await.unwrap();
    assert_eq!(lab.logged(jump, "Accepted publickey"), 1);
    let refusal = lab.refusal("ProxyCommand sh -c 'echo no route to %n >&2'").await;
    assert_eq!(refusal, "the proxy command failed: no route to node");
}

#[tokio::test]
async fn a_pinned_destination_uses_only_what_it_names() {
    let mut lab = Lab::new("");
    let jump = add_jump(&mut lab, "");
    let plain = Pinned { known_hosts: lab.path("known"), ..Pinned::default() };
    let unpinned = lab.to("");
    let at = |port, pinned| Destination {
        host: "127.0.0.1".into(),
        port: Some(port),
        user: Some(lab.run("id -un").trim().into()),
        key_files: vec![lab.path("user")],
        ssh_args: vec!["-oProxyCommand=false".into(), "-oStrictHostKeyChecking=no".into()],
        pinned: Some(pinned),
        ..Destination::default()
    };
    let through = |jump| Pinned { jump: Some(Box::new(jump)), ..plain.clone() };
    let proxy =
        format!("ssh {} -p {jump} -W 127.0.0.1:{} gate", unpinned.ssh_args.join(" "), lab.port);
    let proxied = Pinned { proxy_command: shlex::split(&proxy), ..plain.clone() };
    for pinned in [plain.clone(), through(at(jump, plain.clone())), proxied] {
        works(&client(), &at(lab.port, pinned)).await.unwrap();
    }
    assert_eq!(lab.logged(jump, "Accepted publickey"), 2);
    assert!(works(&client(), &at(lab.port, through(unpinned))).await.is_err());

    lab.write("known", "");
    let result = works(&client(), &at(lab.port, plain)).await;
    assert!(matches!(result, Err(ConnectError::UnknownHostKey(_))));
}

#[tokio::test]
async fn a_dropped_handshake_is_retried() {
    let mut lab = Lab::with_keys();
    let behind = add_jump(&mut lab, "");
    let busy = TcpListener::bind("127.0.0.1:0").await.unwrap();
    lab.port = busy.local_addr().unwrap().port();
    tokio::spawn(async move {
        for said in ["Exceeded MaxStartups\r\n", "", "Not allowed at this time\r\n"] {
            busy.accept().await.unwrap().0.write_all(said.as_bytes()).await.unwrap();
        }
        let (mut near, _) = busy.accept().await.unwrap();
        let mut far = TcpStream::connect(("127.0.0.1", behind)).await.unwrap();
        let _ = tokio::io::copy_bidirectional(&mut near, &mut far).await;
    });
    lab.connect("").await.unwrap();
}

#[tokio::test]
async fn a_silent_or_closed_port_gives_a_message_without_the_name() {
    let mut lab = Lab::with_keys();
    let silent = TcpListener::bind("127.0.0.1:0").await.unwrap();
    lab.port = silent.local_addr().unwrap().port();
    assert_eq!(lab.refusal("ConnectTimeout 1").await, "no answer from SSH within 1s");

    // The near end of a connection holds a port on which nothing listens.
    let held = TcpStream::connect(silent.local_addr().unwrap()).await.unwrap();
    lab.port = held.local_addr().unwrap().port();
    assert_eq!(lab.refusal("").await, "cannot connect: connection refused");
}
