//! The testbed's own tests, and the [`Testbed`] guard for every test that needs containers.

use std::fs;
use std::process::{Command, Stdio};
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use crate::support::{Run, Sandbox};

/// An inventory's containers, which are removed on drop. Images are cached by the container
/// engine, so all tests share them.
pub struct Testbed<'a> {
    sandbox: &'a Sandbox,
    inventory: String,
}

/// A line of `testbed list --json`.
#[derive(Debug, PartialEq, serde::Deserialize)]
pub struct Node {
    pub host: String,
    pub container: String,
    pub address: String,
    pub state: String,
}

impl<'a> Testbed<'a> {
    /// Runs `testbed up` with these flags. The inventory's path is relative to the sandbox.
    #[track_caller]
    pub fn up(sandbox: &'a Sandbox, inventory: &str, flags: &[&str]) -> Self {
        let testbed = Self::new(sandbox, inventory);
        testbed.run("up", flags).success();
        testbed
    }

    fn new(sandbox: &'a Sandbox, inventory: &str) -> Self {
        Self { sandbox, inventory: inventory.into() }
    }

    /// Runs `slurmforge testbed VERB` on this inventory.
    pub fn run(&self, verb: &str, args: &[&str]) -> Run {
        self.sandbox.finish(&mut self.command(verb, args))
    }

    /// Runs a program as root on a host, for up to five minutes.
    pub fn exec(&self, host: &str, argv: &[&str]) -> Run {
        self.run("exec", &[&[host, "--", "timeout", "--kill-after=5", "300"], argv].concat())
    }

    /// Runs a script as root on a host, and returns its trimmed output. Each command must succeed.
    #[track_caller]
    pub fn sh(&self, host: &str, script: &str) -> String {
        self.exec(host, &["sh", "-ec", script]).success().stdout.trim().into()
    }

    /// Repeats a script until it succeeds, for up to five minutes.
    #[track_caller]
    pub fn wait_for(&self, host: &str, script: &str) {
        let deadline = Instant::now() + Duration::from_secs(300);
        while Instant::now() < deadline {
            if self.exec(host, &["sh", "-ec", script]).code == 0 {
                return;
            }
            sleep(Duration::from_millis(500));
        }
        self.sh(host, script);
    }

    #[track_caller]
    pub fn nodes(&self) -> Vec<Node> {
        let listing = self.run("list", &["--json"]).success().stdout;
        listing.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }

    #[track_caller]
    pub fn node(&self, host: &str) -> Node {
        self.nodes().into_iter().find(|node| node.host == host).expect("no such host")
    }

    /// Cuts a host's power. `up` starts it again.
    #[track_caller]
    pub fn stop(&self, host: &str) {
        self.docker(&["stop", "-t", "0", &self.node(host).container]);
    }

    /// Pulls a host's cable. `up` plugs it in again.
    #[track_caller]
    pub fn disconnect(&self, host: &str) {
        let network = self.name();
        self.docker(&["network", "disconnect", &network, &self.node(host).container]);
    }

    /// Runs OpenSSH with the testbed's ssh_config. `login` is `HOST` or `USER@HOST`.
    pub fn ssh(&self, login: &str, command: &str) -> Run {
        self.ssh_with(&self.run("ssh-config", &[]).success().stdout, login, command)
    }

    fn ssh_with(&self, config: &str, login: &str, command: &str) -> Run {
        let config = config.replace("$SANDBOX", self.sandbox.root().to_str().unwrap());
        self.sandbox.write("ssh_config", config);
        let args = ["-F", "ssh_config", "-o", "BatchMode=yes", login, command];
        self.sandbox.finish(self.sandbox.program("ssh").args(args))
    }

    fn command(&self, verb: &str, args: &[&str]) -> Command {
        self.sandbox.command(&[&["testbed", verb, "-i", &self.inventory], args].concat())
    }

    /// The value of the label on everything that the testbed owns, and its network's name.
    fn name(&self) -> String {
        let format = r#"--format={{index .Config.Labels "slurmforge.testbed"}}"#;
        let node = self.nodes().into_iter().find(|node| node.state != "removed").unwrap();
        self.docker(&["container", "inspect", format, &node.container])
    }

    #[track_caller]
    fn docker(&self, args: &[&str]) -> String {
        self.sandbox
            .finish(self.sandbox.program("docker").args(args))
            .success()
            .stdout
            .trim()
            .into()
    }
}

impl Drop for Testbed<'_> {
    fn drop(&mut self) {
        let down = self.run("down", &[]);
        assert!(down.code == 0 || thread::panicking(), "{down}");
    }
}

const HOST_KEY: &str = "cat /etc/ssh/ssh_host_ed25519_key.pub";

#[test]
fn containers_behave_like_blank_hosts() {
    let sandbox = Sandbox::new();
    let hosts = "[slurm_controllers]\nctl[1:2]\n[gpu_nodes]\ngpu.lab gpus_per_node=3\n";
    let testbed = Testbed::up(sandbox.write("hosts", hosts), "hosts", &[]);

    let exec = ["testbed", "exec", "-i", "hosts", "ctl1", "--", "sh", "-c", "id -un; cat; exit 7"];
    assert_eq!(sandbox.run_with_input(&exec, "input").exits(7).stdout, "root\ninput");
    assert_eq!(testbed.ssh("testbed@gpu.lab", "sudo hostname").success().stdout, "gpu.lab\n");
    assert!(
        testbed.ssh("localhost", "true").exits(255).stderr.contains("not a host of the testbed")
    );

    let address = testbed.node("gpu.lab").address;
    assert_eq!(testbed.sh("ctl1", "getent hosts gpu | cut -d ' ' -f 1"), address);
    let internal = ["network", "inspect", "--format={{.Internal}}", &testbed.name()];
    assert_eq!(testbed.docker(&internal), "true");

    testbed.sh("ctl1", "echo queue >/var/spool/slurmctld/state");
    assert_eq!(testbed.sh("ctl2", "cat /var/spool/slurmctld/state"), "queue");
    let gpus = "echo /dev/nvidia*; cat /proc/driver/nvidia/gpus/*/information | grep -c Minor";
    assert_eq!(testbed.sh("gpu.lab", gpus), "/dev/nvidia0 /dev/nvidia1 /dev/nvidia2\n3");

    testbed.sh(
        "ctl1",
        "for name in slurmd python3 policy-rc.d; do command -v $name && exit 1; done; :",
    );
    assert!(testbed.sh("ctl1", "apt-cache policy slurmd").contains("Candidate: 24.11."));
    testbed.sh("ctl1", "apt-get install -qy munge chrony; munge -n | unmunge; chronyc tracking");

    let boot_id = testbed.sh("ctl2", "cat /proc/sys/kernel/random/boot_id");
    testbed.exec("ctl2", &["systemctl", "reboot"]);
    let rebooted =
        format!("grep -v {boot_id} /proc/sys/kernel/random/boot_id; systemctl is-active ssh");
    testbed.wait_for("ctl2", &rebooted);
    testbed.ssh("ctl2", "getent hosts ctl1").success();
}

#[test]
fn up_adds_revives_and_replaces_hosts_and_down_leaves_nothing() {
    let sandbox = Sandbox::new();
    let testbed = Testbed::up(sandbox.write("hosts", "a\nb\n"), "hosts", &[]);
    let before = testbed.nodes();
    let old_key = testbed.sh("b", &format!("touch /mark; {HOST_KEY}"));
    testbed.sh("a", "touch /mark; echo '192.0.2.1 nas' >>/etc/hosts");

    testbed.disconnect("a");
    testbed.stop("a");
    testbed.run("down", &["b"]).success();
    assert_eq!(testbed.nodes().iter().map(|n| &n.state).collect::<Vec<_>>(), ["exited", "removed"]);
    sandbox.write("hosts", "new\na\nb\n");
    let up = testbed.run("up", &[]).success().stdout;
    assert!(up.contains("Created: b,new") && up.contains("Started: a"), "{up}");

    assert_eq!(testbed.nodes()[..2], before);
    assert_ne!(
        testbed.ssh("b", &format!("test ! -e /mark && {HOST_KEY}")).success().stdout.trim(),
        old_key
    );
    testbed.ssh("a", "test -e /mark && getent hosts new nas && ip route | grep default").success();

    let hosts_file = testbed.sh("a", "stat -c %i /etc/hosts; cat /etc/hosts");
    assert!(!testbed.run("up", &[]).success().stdout.contains("Created"));
    assert_eq!(testbed.sh("a", "stat -c %i /etc/hosts; cat /etc/hosts"), hosts_file);

    let owned = format!("--filter=label=slurmforge.testbed={}", testbed.name());
    fs::remove_file(sandbox.path("hosts")).unwrap();
    testbed.run("down", &[]).success();
    for list in [&["ps", "-a"], &["network", "ls"], &["volume", "ls"]] {
        assert_eq!(testbed.docker(&[&list[..], &["-q", &owned]].concat()), "");
    }
    assert_eq!(
        fs::read_dir(sandbox.path("home/.local/state/slurmforge/testbeds")).unwrap().count(),
        0
    );
}

#[test]
fn a_killed_up_is_resumed_with_its_sample() {
    let sandbox = Sandbox::new();
    let testbed = Testbed::new(sandbox.write("hosts", "[a]\na[1:900]\n[b]\nb[1:9]\n"), "hosts");
    assert!(testbed.run("up", &[]).exits(1).stderr.contains("--per-group"));

    let mut up = testbed.command("up", &["--per-group", "1"]);
    let mut up = up.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let has_started = |host| testbed.exec(host, &["true"]).code == 0;
    while up.try_wait().unwrap().is_none() && !(has_started("a1") && has_started("b1")) {
        sleep(Duration::from_millis(200));
    }
    up.kill().unwrap();
    up.wait().unwrap();

    let up = testbed.run("up", &[]).success().stdout;
    assert!(up.contains("Left out of the sample: a[2-900],b[2-9]"), "{up}");
    testbed.ssh("a1", "getent hosts b1").success();
}

#[test]
fn testbeds_started_together_stay_apart() {
    let (first, second) = (Sandbox::new(), Sandbox::new());
    let [first, second] = [&first, &second].map(|s| Testbed::new(s.write("hosts", "a"), "hosts"));
    thread::scope(|scope| {
        for testbed in [&first, &first, &second] {
            scope.spawn(|| testbed.run("up", &[]).success());
        }
    });
    let other = second.node("a").address;
    assert_ne!(first.node("a").address, other);
    let connect = format!("TCP:{other}:22,connect-timeout=1");
    first.exec("a", &["socat", "-u", "/dev/null", &connect]).exits(1);
    drop(first);
    second.ssh("a", "true").success();
}

#[test]
fn another_home_gets_in_through_the_engine() {
    let sandbox = Sandbox::new();
    let testbed = Testbed::up(sandbox.write("hosts", "a"), "hosts", &[]);
    let mut command = testbed.command("ssh-config", &[]);
    command.env("HOME", sandbox.path("other 100% home")).env("SLURMFORGE_TESTBED_CONNECT", "exec");
    let config = sandbox.finish(&mut command).success().stdout;
    assert!(config.contains(" exec -i "), "{config}");

    // Through the engine, a connection comes from the container's own address.
    let client = testbed.ssh_with(&config, "a", "echo ${SSH_CLIENT%% *}").success().stdout;
    assert_eq!(client.trim(), testbed.node("a").address);
    testbed.ssh("a", "true").success();
}

#[test]
fn a_running_testbed_gains_packages_and_remembers_them() {
    let sandbox = Sandbox::new();
    let testbed = Testbed::up(sandbox.write("hosts", "a"), "hosts", &["--package", "make"]);
    let typo = testbed.run("up", &["--package", "no-such-package"]).exits(1);
    assert!(typo.stderr.contains("Unable to locate package no-such-package"), "{typo}");

    sandbox.write("hosts", "a slurm_version=99.05");
    testbed.run("up", &["--with-python"]).success();
    testbed.sh("a", "python3 -c 'import apt'; apt-get install -qy make");

    // The default release still installs beside the newer one's libraries, and then upgrades.
    testbed.sh("a", "ln -s /dev/null /etc/systemd/system/slurmd.service");
    let pin = r"printf 'Package: src:slurm-wlm\nPin: version 24.11*\nPin-Priority: 990\n'";
    let install = "apt-get install -qy slurmd >&2; slurmd -V";
    let old = testbed.sh("a", &format!("{pin} >/etc/apt/preferences; {install}"));
    let new = testbed.sh("a", &format!("rm /etc/apt/preferences; {install}"));
    assert!(old.contains(" 24.11.") && new > old, "{old}, then {new}");
}

#[test]
fn a_testbed_that_is_not_up_says_so() {
    let sandbox = Sandbox::new();
    let testbed = Testbed::new(sandbox.write("hosts", "a"), "hosts");
    for run in [testbed.exec("a", &["true"]), testbed.run("ssh-config", &[])] {
        assert!(run.exits(1).stderr.contains("run `slurmforge testbed up -i hosts`"));
    }
}

#[test]
fn with_no_registry_and_no_bootstrap_up_says_what_to_install() {
    let engine = r#"#!/bin/sh
        echo "$1" >>calls
        case "$1 $2" in
        info*) echo '{"MemTotal": 8000000000}' ;;
        *ls) ;;
        *) exit 1 ;;
        esac"#;
    let sandbox = Sandbox::new();
    sandbox.write("hosts", "a").write_executable("bin/podman", engine);
    std::os::unix::fs::symlink("/bin/sh", sandbox.path("bin/sh")).unwrap();
    std::os::unix::fs::symlink("/bin/cat", sandbox.path("bin/cat")).unwrap();
    let mut up = sandbox.command(&["testbed", "up", "-i", "hosts"]);
    up.env("PATH", sandbox.path("bin")).env_remove("SLURMFORGE_TESTBED_BASE");
    let run = sandbox.finish(&mut up).exits(1);
    assert!(sandbox.read("calls").contains("pull"));
    assert!(run.stderr.contains("mmdebstrap is not installed"), "{run}");
}
