//! Sessions against a real sshd and sudo.

use std::time::Duration;

use slurmforge::host::{
    self, Become, Command, FileWrite, Fleet, FleetOptions, Login, Mode, Route, Session,
};
use slurmforge::secret::Secret;
use slurmforge::ssh::Destination;

use crate::support::Sandbox;
use crate::testbed::Testbed;

const PASSWORD: &str = "it's a $ecret \\ word";

/// Three logins with noisy start-up files: sudo without a password, with one, and not at all.
const ACCOUNTS: &str = r#"
for user in free asked barred; do
    useradd -m -s /bin/bash "$user"
    echo 'printf Welcome; echo "sudo: noise" >&2' >"/home/$user/.bashrc"
    printf '%s:%s\n' "$user" "$1" | chpasswd
done
printf 'free ALL=(ALL) NOPASSWD:ALL\nasked ALL=(ALL) ALL\n' >/etc/sudoers.d/test
echo 'Defaults logfile=/var/log/sudo.log' >>/etc/sudoers.d/test
"#;

struct Logins {
    fleet: Fleet,
    destination: Destination,
}

impl Logins {
    async fn open(&self, user: &str, to: &str, password: Option<&str>) -> Result<Session, String> {
        let route = Route::Ssh(Destination { user: Some(user.into()), ..self.destination.clone() });
        let r#become = Some(Become { user: to.into(), password: password.map(Secret::new) });
        let login = Login { host: "node".into(), route, r#become };
        self.fleet.connect(&[login]).await.remove(0).map_err(|error| error.message.clone())
    }
}

async fn say(session: &Session, script: &'static str) -> String {
    session.query(&Command::shell(script)).await.unwrap().text().trim().to_owned()
}

#[tokio::test(flavor = "multi_thread")]
async fn sudo_and_lost_connections_are_handled() {
    let sandbox = Sandbox::new();
    sandbox.write("hosts", "node\n");
    let testbed = Testbed::up(&sandbox, "hosts", &[]);
    testbed.exec("node", &["sh", "-ec", ACCOUNTS, "sh", PASSWORD]).success();
    let logins = Logins {
        fleet: Fleet::new(FleetOptions::new(Mode::Apply)),
        destination: destination(&sandbox),
    };

    sudo_works_or_says_why(&logins).await;
    let log = testbed.sh("node", "cat /var/log/sudo.log");
    assert!(log.contains("asked") && !log.contains("ecret"), "{log}");

    let root = logins.open("free", "root", None).await.unwrap();
    an_action_outlives_its_connection(&root, &testbed).await;
    a_cut_upload_installs_nothing(&root, &testbed).await;
    logins.fleet.close().await;
}

/// The way that `testbed ssh-config` describes.
fn destination(sandbox: &Sandbox) -> Destination {
    let printed = sandbox.command(&["testbed", "ssh-config", "-i", "hosts"]).output().unwrap();
    let config = String::from_utf8(printed.stdout).unwrap();
    let setting = |name: &str| {
        let value = config.lines().find_map(|line| line.trim().strip_prefix(name));
        value.map(|value| shlex::split(value).unwrap())
    };
    let first = |name| setting(name).unwrap().remove(0);
    let pinned = slurmforge::ssh::Pinned {
        known_hosts: first("UserKnownHostsFile ").into(),
        proxy_command: setting("ProxyCommand ").filter(|words| words != &["none"]),
        ..Default::default()
    };
    Destination {
        host: first("HostName "),
        key_files: vec![first("IdentityFile ").into()],
        pinned: Some(pinned),
        ..Destination::default()
    }
}

async fn sudo_works_or_says_why(logins: &Logins) {
    for (user, to, password, expected) in [
        ("free", "root", None, "root /root"),
        ("free", "root", Some("never asked for"), "root /root"),
        ("free", "barred", None, "barred /home/barred"),
        ("asked", "root", Some(PASSWORD), "root /root"),
        ("barred", "barred", None, "barred /home/barred"),
        ("barred", "barred", Some("never asked for"), "barred /home/barred"),
        ("asked", "root", None, "sudo needs a password to become root"),
        ("asked", "root", Some("not the password"), "sudo rejected the password"),
        ("barred", "root", Some(PASSWORD), "sudo does not allow this login to become root"),
        ("free", "nobody-here", None, "cannot become nobody-here: sudo: unknown user nobody-here"),
    ] {
        let found = match logins.open(user, to, password).await {
            Ok(session) => say(&session, "echo $(id -un) $HOME").await,
            Err(message) => message,
        };
        assert!(found.starts_with(expected), "{user} as {to}: {found}");
    }
}

async fn an_action_outlives_its_connection(root: &Session, testbed: &Testbed<'_>) {
    let action = Command::shell(
        "echo once >>/runs; kill $(pgrep -u free sshd); until [ -e /go ]; do sleep 0.1; done
         seq 100000 && touch /finished",
    );
    assert!(host::is_lost(&root.run(&action).await.unwrap_err()));
    testbed.wait_for("node", "touch /go; test -e /finished");
    assert_eq!(say(root, "cat /runs").await, "once");
}

async fn a_cut_upload_installs_nothing(root: &Session, testbed: &Testbed<'_>) {
    say(root, "mkdir /data; echo old >/data/file").await;
    let write = FileWrite::new("/data/file", vec![b'x'; 64 << 20]);
    let has_begun = async {
        while say(root, "find /data/.slurmforge-* -type f -size +0").await.is_empty() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::select! {
        written = root.put(&write) => panic!("the upload was not cut: {written:?}"),
        () = has_begun => {}
    }
    testbed.wait_for("node", r#"[ "$(ls -A /data)" = file ]"#);
    root.reconnect().await.unwrap();
    assert_eq!(say(root, "cat /data/file").await, "old");
}
