//! The command line's frame, and the playbook commands on this machine's own shell.

use std::fs::File;
use std::io::{self, Read, Write};
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::Duration;

use insta::assert_snapshot;
use rustix::process::{Pid, Signal, kill_process};

use crate::support::{BINARY, Sandbox};
use crate::testbed::Testbed;

/// Three hosts that are this machine, and a playbook of these tasks.
fn site(tasks: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("inventory", "[gpu]\ngpu[01:03] ansible_connection=local\n");
    sandbox.write("site.yml", format!("- hosts: gpu\n  gather_facts: false\n  tasks:\n{tasks}"));
    sandbox
}

const FOLDERS: &str =
    "  - name: Make a folder\n    file: {path: '{{ inventory_hostname }}', state: directory}\n";

/// A shell command line on a terminal of its own, in which `$SLURMFORGE` is the binary.
pub struct Terminal {
    child: Child,
    shown: Vec<u8>,
}

impl Terminal {
    pub fn run(sandbox: &Sandbox, line: &str) -> Self {
        let mut script = sandbox.program("script");
        script.args(["-qec", line, "/dev/null"]).env("SLURMFORGE", BINARY).env("TERM", "xterm");
        let child = script.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        Self { child, shown: Vec::new() }
    }

    pub fn wait_for(&mut self, text: &str) {
        while !self.shown.ends_with(text.as_bytes()) {
            let mut byte = [0];
            let read = self.child.stdout.as_mut().unwrap().read_exact(&mut byte);
            assert!(read.is_ok(), "no `{text}` in {}", String::from_utf8_lossy(&self.shown));
            self.shown.extend(byte);
        }
    }

    pub fn send(&mut self, keys: &str) {
        self.child.stdin.as_mut().unwrap().write_all(keys.as_bytes()).unwrap();
    }

    pub fn finish(mut self) -> String {
        self.child.stdout.take().unwrap().read_to_end(&mut self.shown).unwrap();
        self.child.wait().unwrap();
        String::from_utf8_lossy(&self.shown).replace('\r', "")
    }
}

fn with_closed_stdout(mut command: Command) -> Command {
    command.stdout(io::pipe().unwrap().1);
    command
}

#[test]
fn a_usage_error_is_not_taken_for_a_failed_host() {
    let sandbox = Sandbox::new();
    let run = sandbox.run(&["apply", "--no-such-flag"]).exits(1);
    assert!(run.stderr.contains("--no-such-flag"), "{run}");
    sandbox.run(&["apply", "--help"]).success();
}

#[test]
fn a_flag_of_ansibles_that_is_missing_points_to_what_does_its_job() {
    let sandbox = Sandbox::new();
    assert_snapshot!(sandbox.run(&["apply", "site.yml", "--syntax-check"]), @r"
    --- stderr
    error: unexpected argument '--syntax-check' found

      tip: `slurmforge validate PLAYBOOK` checks it, with no connection

    For more information, try '--help'.
    --- exit 1
    ");
    for (line, tip) in [
        ("apply site.yml --list-hosts", "inventory --list-hosts"),
        ("-v apply --start-at-task=Install site.yml", "--skip-tags"),
        ("plan -CD", "always shows diffs"),
        ("exec all -m ping", "after `--`"),
        ("status -T 30", "ansible_timeout"),
        ("apply --chekc", "'--check'"),
    ] {
        let run = sandbox.run(&line.split(' ').collect::<Vec<_>>()).exits(1);
        assert!(run.stderr.contains(tip), "{line}: {run}");
    }
    assert!(!sandbox.run(&["status", "--check"]).exits(1).stderr.contains("a plan"));
}

#[test]
fn apply_ends_in_the_recap_that_scripts_search_for() {
    let sandbox =
        site(&format!("{FOLDERS}  - fail: msg=no\n    when: inventory_hostname > 'gpu01'\n"));
    assert_snapshot!(sandbox.run(&["apply", "site.yml", "-f", "1"]), @r"
    PLAY [gpu]

    TASK [Make a folder]
    changed: [gpu01]
    changed: [gpu02]
    changed: [gpu03]

    TASK [fail]
    skipping: [gpu01]
    failed: [gpu02]
    failed: [gpu03]

    PLAY RECAP
    gpu01 : ok=1 changed=1 unreachable=0 failed=0 skipped=1 rescued=0 ignored=0
    gpu02 : ok=1 changed=1 unreachable=0 failed=1 skipped=0 rescued=0 ignored=0
    gpu03 : ok=1 changed=1 unreachable=0 failed=1 skipped=0 rescued=0 ignored=0
    --- stderr
    Connecting
    error: gpu[02-03]: no
     --> site.yml:6:5
      |
    6 |   - fail: msg=no
      |     ^^^^
    --- exit 2
    ");
}

#[test]
fn a_plan_changes_nothing_and_can_fail_on_changes() {
    let sandbox = site("  - file: {path: shared, state: directory, mode: '0750'}\n");
    let plan = || sandbox.run(&["plan", "site.yml", "--fail-on-changes"]);
    assert_snapshot!(plan(), @r"
    gpu
    + shared/                               all 3 hosts
        root:root 0750

    PLAY RECAP
    gpu01 : ok=1 changed=1 unreachable=0 failed=0 skipped=0 rescued=0 ignored=0
    gpu02 : ok=1 changed=1 unreachable=0 failed=0 skipped=0 rescued=0 ignored=0
    gpu03 : ok=1 changed=1 unreachable=0 failed=0 skipped=0 rescued=0 ignored=0
    --- stderr
    Connecting
    --- exit 3
    ");
    sandbox.run(&["plan", "site.yml"]).success();
    sandbox.run(&["apply", "site.yml", "--check"]).success();
    assert!(!sandbox.path("shared").exists());
    sandbox.run(&["apply", "site.yml", "-f", "1"]).success();
    assert!(plan().success().stdout.ends_with("Nothing would change.\n"));
}

#[test]
fn a_mistake_in_the_last_playbook_stops_the_first() {
    let sandbox = site(FOLDERS);
    sandbox.write("bad.yml", "- hosts: gpu\n  tasks:\n  - fiel: {path: a}\n  - debug: {mgs: b}\n");
    sandbox.run(&["apply", "site.yml", "bad.yml"]).exits(4);
    assert!(!sandbox.path("gpu01").exists());
    let run = sandbox.run(&["validate", "bad.yml"]).exits(4);
    assert!(run.stderr.contains("bad.yml:3:") && run.stderr.contains("bad.yml:4:"), "{run}");
    assert_eq!(sandbox.run(&["validate", "site.yml"]).success().stdout, "site.yml is valid.\n");
}

#[test]
fn validate_takes_applys_playbooks_and_asks_for_no_login_password() {
    let sandbox = site(FOLDERS);
    sandbox.write("more.yml", sandbox.read("site.yml"));
    let config = "[defaults]\nask_pass = yes\n[privilege_escalation]\nbecome_ask_pass = yes\n";
    sandbox.write("ansible.cfg", config);
    let args = ["-w", BINARY, "validate", "site.yml", "more.yml", "-kK"];
    let run = sandbox.finish(sandbox.program("setsid").args(args));
    assert_eq!(run.to_string(), "site.yml is valid.\nmore.yml is valid.\n");
}

#[test]
fn flags_that_name_no_host_are_refused() {
    let sandbox = site(FOLDERS);
    for args in [
        &["apply", "site.yml", "--limit", "cpu"][..],
        &["apply", "site.yml", "--replace", "all"],
        &["exec", "all:!gpu1", "--", "mkdir gpu01"],
        &["exec", "gpu01", "--limit", "gpu02", "--", "mkdir gpu01"],
    ] {
        sandbox.run(args).exits(1);
    }
    assert!(!sandbox.path("gpu01").exists());
}

#[test]
fn import_takes_a_bare_host() {
    for host in ["admin@localhost", "localhost:2222", "localhost,localhost"] {
        let run = Sandbox::new().run(&["import", host, "-c", "local", "--out", "new"]).exits(1);
        assert!(run.stderr.contains("is not the name of one host"), "{run}");
    }
}

#[test]
fn inventory_takes_a_hostlist_only_when_asked() {
    let sandbox = site("");
    let list = ["inventory", "--list-hosts", "gpu[01-02]"];
    assert!(sandbox.run(&list).exits(1).stderr.contains("add --hostlists"));
    let listed = sandbox.run(&[&list[..], &["--hostlists"]].concat()).success();
    assert_eq!(listed.stdout, "gpu01\ngpu02\n");
}

#[test]
fn a_play_and_its_limit_take_hostlists() {
    let sandbox = site("");
    let play = format!("- hosts: gpu[01,02-03]\n  gather_facts: false\n  tasks:\n{FOLDERS}");
    sandbox.write("site.yml", play);
    sandbox.run(&["apply", "site.yml", "--limit", "all:!gpu[01-02]"]).success();
    assert_eq!(
        ["gpu01", "gpu02", "gpu03"].map(|it| sandbox.path(it).exists()),
        [false, false, true]
    );
}

#[test]
fn json_and_logs_hold_no_secret() {
    let sandbox = site("  - debug: {msg: \"it is {{ lookup('file', 'pass') }}\"}\n");
    sandbox.write("pass", "otter\"in\\water\n");
    let args = ["apply", "site.yml", "--vault-password-file", "pass", "-vvv"];
    let json = sandbox.run(&[&args[..], &["--json"]].concat()).success();
    for line in json.stdout.lines().chain(json.stderr.lines()) {
        assert!(serde_json::from_str::<serde_json::Value>(line).unwrap()["event"].is_string());
    }
    for run in [json, sandbox.run(&args).success()] {
        assert!(
            run.stdout.contains("it is ********") && !run.to_string().contains("otter"),
            "{run}"
        );
    }
}

#[test]
fn exec_folds_equal_output() {
    let sandbox = site("");
    let run =
        sandbox.run(&["exec", "gpu[01-03]", "--", "printf '\\033[2Jhi\\n'; echo oh >&2; exit 7"]);
    assert_snapshot!(run, @r"
    ---------------
    gpu[01-03] (3)
    ---------------
    \u{1b}[2Jhi
    --- stderr
    gpu[01-03]: oh
    error: gpu[01-03]: exit code 7
    --- exit 2
    ");
    let run = sandbox.run(&["exec", "gpu01", "--json", "--", "printf", "%s|", "a b", "$HOME;"]);
    assert_snapshot!(run, @r#"{"event":"output","host":"gpu01","code":0,"stdout":"a b|$HOME;|","stderr":""}"#);
}

#[test]
fn a_closed_pipe_does_not_stop_an_apply() {
    let sandbox = site(&format!("  - debug: msg=first\n{FOLDERS}"));
    for (command, codes) in [("plan", &[0, 141][..]), ("apply", &[0])] {
        let run = sandbox.finish(&mut with_closed_stdout(sandbox.command(&[command, "site.yml"])));
        assert!(codes.contains(&run.code) && !run.stderr.contains("error"), "{run}");
    }
    assert!(sandbox.path("gpu03").is_dir());
}

#[test]
fn a_closed_pipe_ends_what_only_prints_quietly() {
    let sandbox = site("");
    sandbox.write("pass", "otter\n");
    for line in [
        "--help",
        "schema",
        "completions bash",
        "inventory --list",
        "exec all -- echo hi",
        "vault encrypt_string text --vault-password-file pass",
    ] {
        let args: Vec<_> = line.split(' ').collect();
        let run = sandbox.finish(&mut with_closed_stdout(sandbox.command(&args)));
        assert!([0, 141].contains(&run.code) && run.stderr.is_empty(), "{line}: {run}");
    }
}

#[test]
fn completions_and_manual_pages_know_the_commands() {
    let sandbox = Sandbox::new();
    sandbox.write("completions", sandbox.run(&["completions", "bash"]).success().stdout);
    let complete = ". ./completions; COMP_WORDS=(slurmforge status --bu); COMP_CWORD=2
        _slurmforge slurmforge --bu status; echo $COMPREPLY";
    assert_eq!(sandbox.finish(sandbox.program("bash").args(["-c", complete])).stdout, "--bundle\n");

    sandbox.run(&["man", "man1"]).success();
    let page = sandbox.read("man1/slurmforge-testbed-up.1");
    assert!(page.contains(".SH EXAMPLES\n.nf\nslurmforge testbed up \\-i inventory\n"), "{page}");
}

#[test]
fn output_that_is_lost_is_an_error() {
    let sandbox = site(FOLDERS);
    let full = File::options().write(true).open("/dev/full").unwrap();
    let run = sandbox.finish(sandbox.command(&["plan", "site.yml"]).stdout(full)).exits(1);
    assert!(run.stderr.contains("cannot write the output"), "{run}");
}

#[test]
fn ctrl_c_ends_a_run_with_130() {
    let sandbox = site("");
    let wait = "touch waiting; while [ -e waiting ]; do sleep 0.1; done";
    let mut child = sandbox.command(&["exec", "gpu01", "--", wait]).spawn().unwrap();
    while !sandbox.path("waiting").exists() {
        assert_eq!(child.try_wait().unwrap(), None);
        sleep(Duration::from_millis(20));
    }
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(130));
}

#[test]
fn ctrl_c_at_a_password_leaves_echo_on() {
    let sandbox = site(FOLDERS);
    let line = "trap : INT; $SLURMFORGE apply site.yml -K; echo code=$?; stty -a";
    let mut terminal = Terminal::run(&sandbox, line);
    terminal.wait_for("sudo password: ");
    terminal.send("\x03");
    let shown = terminal.finish();
    assert!(shown.contains("code=130") && shown.contains(" echo "), "{shown}");
}

#[test]
fn a_question_with_no_terminal_is_a_clear_error() {
    let sandbox = site(FOLDERS);
    let mut detached = sandbox.program("setsid");
    assert_snapshot!(sandbox.finish(detached.args(["-w", BINARY, "apply", "site.yml", "-K"])), @r#"
    --- stderr
    error: cannot ask "sudo password": there is no terminal
     |
     = help: run this on a terminal, or give the answer in a file or a variable
    --- exit 1
    "#);
}

#[test]
fn a_terminal_gets_folded_lines_and_colour_unless_it_declines() {
    let sandbox = site(FOLDERS);
    let plain = Terminal::run(&sandbox, "NO_COLOR=1 $SLURMFORGE apply site.yml").finish();
    assert!(plain.contains("changed: all 3 hosts\n"), "{plain}");
    assert!(plain.contains("all 3 hosts : ok=1 changed=1 "), "{plain}");
    assert!(!plain.contains("\x1b[0m"), "{plain:?}");
    let line = "export NO_COLOR=1; $SLURMFORGE --help; $SLURMFORGE plan -i absent -vv";
    let plain = Terminal::run(&sandbox, line).finish();
    assert!(plain.contains("error") && !plain.contains('\x1b'), "{plain:?}");
    let coloured = Terminal::run(&sandbox, "$SLURMFORGE apply site.yml").finish();
    assert!(coloured.contains("\x1b[32mok: all 3 hosts"), "{coloured:?}");
}

#[test]
fn unknown_host_keys_take_one_confirmation_or_ansibles_opt_out() {
    let sandbox = Sandbox::new();
    for key in ["host_key", "user_key"] {
        let args = ["-q", "-t", "ed25519", "-N", "", "-f", key];
        sandbox.finish(sandbox.program("ssh-keygen").args(args)).success();
    }
    // Run as root, Debian's sshd needs the empty folder that its service would make.
    std::fs::create_dir_all("/run/sshd").ok();
    let root = sandbox.root().display();
    let server = format!(
        "HostKey {root}/host_key\nAuthorizedKeysFile {root}/user_key.pub\nStrictModes no\n"
    );
    // Each connection is to an sshd of its own, over a pipe.
    let client = format!(
        "ProxyCommand /usr/sbin/sshd -i -f {root}/sshd_config\nIdentityFile {root}/user_key\n\
         UserKnownHostsFile {root}/known_hosts\nGlobalKnownHostsFile none\n"
    );
    sandbox.write("sshd_config", server).write("ssh_config", client);
    sandbox.write("inventory", "gpu[1:2] ansible_ssh_common_args='-F ssh_config'\n");
    let answer = |keys| {
        let mut terminal = Terminal::run(&sandbox, "$SLURMFORGE exec all -- true; echo code=$?");
        terminal.wait_for("[y/N] ");
        terminal.send(keys);
        terminal.finish()
    };
    sandbox.run(&["exec", "all", "--", "true"]).exits(4);
    assert!(answer("\n").contains("code=4") && !sandbox.path("known_hosts").exists());
    let shown = answer("y\n");
    assert!(
        shown.contains("code=0") && shown.matches("ssh-ed25519 SHA256:").count() == 2,
        "{shown}"
    );
    sandbox.run(&["exec", "all", "--", "true"]).success();

    sandbox
        .write("known_hosts", "")
        .write("ansible.cfg", "[defaults]\nhost_key_checking = False\n");
    sandbox.run(&["exec", "all", "-e", "ansible_host_key_checking=yes", "--", "true"]).exits(4);
    sandbox.run(&["exec", "all", "--", "true"]).success();
    assert_eq!(sandbox.read("known_hosts").lines().count(), 2);
}

#[test]
fn hosts_that_a_bundle_lacks_for_one_cause_are_one_warning() {
    let sandbox = Sandbox::new();
    sandbox.write("inventory", "[slurm_controllers]\nctl\n[cpu_nodes]\ncpu[01:30]\n");
    sandbox.write("ssh_config", "ProxyCommand sh -c 'echo no route >&2'\n");
    let options = "ansible_ssh_common_args='-F ssh_config'";
    let run = sandbox.run(&["status", "--bundle", "out.tar.gz", "-e", options]).success();
    let warning = "not in the bundle: cpu[01-30],ctl: the proxy command failed: no route";
    assert!(run.stderr.contains(warning), "{run}");
}

#[test]
fn the_testbed_flag_reaches_only_the_sampled_containers() {
    let sandbox = Sandbox::new();
    sandbox.write("inventory", "[web]\nweb[1:3] ansible_host=127.0.0.1 ansible_port=1\n");
    let _testbed = Testbed::up(&sandbox, "inventory", &["--per-group", "1"]);
    let exec = |more: &[&str]| sandbox.run(&[&["exec", "all", "--testbed"], more].concat());
    let run = exec(&["--", "hostname"]).success();
    assert_eq!(run.stdout, "---------------\nweb1\n---------------\nweb1\n");
    let run = exec(&["-c", "local", "--", "hostname"]).exits(1);
    assert!(run.stderr.contains("web1 would be this machine itself"), "{run}");
}

#[test]
fn a_testbed_flag_after_the_command_reaches_no_host() {
    let sandbox = Sandbox::new();
    sandbox.write("inventory", "here ansible_connection=local\n");
    let run = sandbox.run(&["exec", "all", "--", "touch", "--", "reached", "--testbed"]).exits(1);
    assert!(run.stderr.contains("write `slurmforge exec --testbed ...`"), "{run}");
    assert!(!sandbox.path("reached").exists());
}
