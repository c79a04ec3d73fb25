//! A private folder with keys, an ssh_config, and the sshd and ssh-agent that a test starts.

use std::fs;
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tempfile::TempDir;
use tokio::io::AsyncReadExt;

use crate::secret::Secret;
use crate::ssh::{Client, ConnectError, Connection, Destination, NoPrompts, Prompts};

pub struct Lab {
    daemons: Vec<Child>,
    folder: TempDir,
    pub port: u16,
}

impl Lab {
    /// The key `user` may log in to an sshd whose key, `host`, is known.
    pub fn new(sshd_options: &str) -> Self {
        let mut lab = Self::with_keys();
        lab.start(sshd_options);
        lab
    }

    pub fn with_keys() -> Self {
        let lab = Self { daemons: Vec::new(), folder: TempDir::new().unwrap(), port: 0 };
        lab.key("host", "-t ed25519");
        lab.write("authorized", &lab.key("user", "-t ed25519"));
        lab
    }

    pub fn start(&mut self, sshd_options: &str) {
        self.port = self.sshd(sshd_options);
        self.write("known", &format!("{} {}", self.name(), self.read("host.pub")));
    }

    /// The host's name in known_hosts.
    pub fn name(&self) -> String {
        format!("[127.0.0.1]:{}", self.port)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// `$LAB` in the text stands for the folder.
    pub fn write(&self, name: &str, text: &str) {
        fs::write(self.path(name), text.replace("$LAB", self.root())).unwrap();
    }

    fn root(&self) -> &str {
        self.folder.path().to_str().unwrap()
    }

    pub fn run(&self, line: &str) -> String {
        let words = shlex::split(line).unwrap();
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).current_dir(self.root()).env("SSH_AUTH_SOCK", self.path("agent"));
        let output = command.output().unwrap();
        assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    /// Returns the public key's line.
    pub fn key(&self, name: &str, options: &str) -> String {
        self.run(&format!("ssh-keygen -q -a 1 -N '' -C {name} -f {name} {options}"));
        self.read(&format!("{name}.pub"))
    }

    pub fn fingerprint(&self, key: &str) -> String {
        self.run(&format!("ssh-keygen -l -f {key}.pub")).split(' ').nth(1).unwrap().into()
    }

    /// Starts an sshd that logs to `log-PORT`, and returns its port.
    pub fn sshd(&mut self, options: &str) -> u16 {
        if rustix::process::geteuid().is_root() && cfg!(target_os = "linux") {
            // Run as root, Debian's sshd needs the empty folder that its service would make.
            fs::create_dir_all("/run/sshd").unwrap();
        }
        let mut log = String::new();
        // Another test may take the port first.
        for _ in 0..5 {
            let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
            let config = format!(
                "{options}\nListenAddress 127.0.0.1:{port}\nHostKey $LAB/host\nPidFile $LAB/pid-{port}\n\
                 AuthorizedKeysFile $LAB/authorized\nStrictModes no\nUsePAM no\nPermitUserRC no\n\
                 AuthenticationMethods publickey\nSetEnv HOME=$LAB\nLogLevel VERBOSE\n"
            );
            self.write(&format!("sshd_config-{port}"), &config);
            let mut command = Command::new("/usr/sbin/sshd");
            command.arg("-Df").arg(self.path(&format!("sshd_config-{port}")));
            command.arg("-E").arg(self.path(&format!("log-{port}")));
            if self.daemon(&mut command, &format!("pid-{port}")) {
                return port;
            }
            log = self.read(&format!("log-{port}"));
        }
        panic!("sshd did not start: {log}");
    }

    pub fn agent(&mut self, keys: &str) {
        let mut command = Command::new("ssh-agent");
        command.arg("-Da").arg(self.path("agent"));
        assert!(self.daemon(&mut command, "agent"));
        self.run(&format!("ssh-add {keys}"));
    }

    /// Whether it got as far as making the file.
    fn daemon(&mut self, command: &mut Command, ready: &str) -> bool {
        let ready = self.path(ready);
        self.daemons.push(command.stdin(Stdio::null()).stdout(Stdio::null()).spawn().unwrap());
        while !ready.exists() && self.daemons.last_mut().unwrap().try_wait().unwrap().is_none() {
            std::thread::sleep(Duration::from_millis(5));
        }
        ready.exists()
    }

    /// Any host name leads to the lab's sshd. `options` come first, so they win.
    pub fn to(&self, options: &str) -> Destination {
        let key = if options.contains("IdentityFile") { "" } else { "IdentityFile $LAB/user" };
        let config = format!(
            "{options}\nHost *\nHostName 127.0.0.1\nPort {}\n{key}\nIdentityAgent none\n\
             UserKnownHostsFile $LAB/known\nGlobalKnownHostsFile $LAB/global\nConnectTimeout 60\n",
            self.port
        );
        self.write("config", &config);
        let ssh_args = vec!["-F".into(), format!("{}/config", self.root())];
        Destination { host: "node".into(), ssh_args, ..Destination::default() }
    }

    /// Logs in with a new client, and runs a command.
    pub async fn connect(&self, options: &str) -> Result<(), ConnectError> {
        works(&client(), &self.to(options)).await
    }

    /// The error's message, with the folder and the port named as in the test.
    pub async fn refusal(&self, options: &str) -> String {
        let message = self.connect(options).await.unwrap_err().to_string();
        message.replace(self.root(), "$LAB").replace(&format!(":{}", self.port), ":PORT")
    }

    /// How many lines of an sshd's log have this text.
    pub fn logged(&self, port: u16, text: &str) -> usize {
        self.read(&format!("log-{port}")).matches(text).count()
    }
}

impl Drop for Lab {
    fn drop(&mut self) {
        for daemon in &mut self.daemons {
            let _ = (daemon.kill(), daemon.wait());
        }
    }
}

pub fn client() -> Client {
    Client::new(Arc::new(NoPrompts))
}

pub async fn output(connection: &Connection, command: &str) -> String {
    let mut text = String::new();
    let mut process = connection.spawn(command).await.unwrap();
    process.stdout.read_to_string(&mut text).await.unwrap();
    text
}

pub async fn works(client: &Client, to: &Destination) -> Result<(), ConnectError> {
    assert_eq!(output(&client.connect(to).await?, "echo $((6 * 7))").await, "42\n");
    Ok(())
}

/// A user who gives these replies in turn.
pub struct Replies {
    replies: Vec<&'static str>,
    pub questions: Mutex<Vec<String>>,
}

impl Replies {
    pub fn new(replies: &[&'static str]) -> Arc<Self> {
        Arc::new(Self { replies: replies.into(), questions: Mutex::default() })
    }

    pub fn asked(&self) -> usize {
        self.questions.lock().unwrap().len()
    }
}

impl Prompts for Replies {
    fn secret(&self, question: &str) -> anyhow::Result<Secret> {
        let mut questions = self.questions.lock().unwrap();
        questions.push(question.into());
        Ok(Secret::new(self.replies[questions.len() - 1]))
    }
}
