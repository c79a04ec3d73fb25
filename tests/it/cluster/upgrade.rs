//! Upgrades, rollbacks and key rotations under a stream of jobs.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use super::lab::{Lab, assert_has};
use crate::support::Sandbox;

const HOSTS: &str = "\
[slurm_controllers]
ctl1
ctl2
[slurm_dbd]
ctl2
[gpu_nodes]
g[1:3]
";

const VARIABLES: &str = "\
cluster_name: lab-2.5
slurm_version: '24.11'
slurm_config: { SlurmctldTimeout: 10, MessageTimeout: 5 }
";

/// Debian builds 26.05 without PMIx.
pub const UPGRADE: &[&str] = &["upgrade", "--without-plugin", "mpi_pmix"];

const VARS: &str = "group_vars/all.yml";

/// Logs the nodes that are drained or reserved, as Slurm sees them.
const WATCH: &str =
    "while :; do sinfo -h -N -n g1,g2 -t drain,maint,down -o %N | xargs; sleep 1; done >/tmp/out";

/// Asked by time, which misses a job whose start was not recorded.
const HISTORY: &str = "sacct -a -X -D -n -P -S 2020-01-01 -o jobid,jobname,eligible,state";

/// Runs a command, and kills it once it has printed `text`.
#[track_caller]
pub fn kill_at(lab: &Lab, args: &[&str], text: &str) {
    let (reader, writer) = std::io::pipe().unwrap();
    let mut command = lab.command(args);
    command.stdin(Stdio::null()).stdout(writer.try_clone().unwrap()).stderr(writer);
    let mut child = command.spawn().unwrap();
    drop(command);
    let mut said = String::new();
    let mut lines = BufReader::new(reader).lines().map(Result::unwrap);
    let is_found = lines.any(|line| {
        said += &(line + "\n");
        said.contains(text)
    });
    child.kill().unwrap();
    child.wait().unwrap();
    assert!(is_found, "expected `{text}` in:\n{said}");
}

/// A job on the node that ends once the node has the file `/tmp/end`.
fn occupy(lab: &Lab, node: &str) -> String {
    lab.sh(node, "rm -f /tmp/end");
    let job = lab.submit(&format!("-w {node}"), "until test -e /tmp/end; do sleep 0.5; done");
    lab.wait_for("ctl2", &format!("squeue -h -j {job} -t RUNNING | grep -q ."));
    job
}

pub fn version(lab: &Lab, host: &str) -> String {
    lab.sh(host, "sinfo --version | grep -o '[0-9][0-9][.][0-9][0-9]' | head -n 1")
}

fn refuses_and_rolls_back(lab: &Lab, newer: &str) {
    lab.edit(VARS, "MessageTimeout: 5", "MessageTimeout: 5, NodeFeaturesPlugins: knl_generic");
    lab.edit(VARS, "24.11", "30.05");
    assert_has(&lab.forge(&["upgrade"]).exits(1), "upgrade to 26.05, then to");
    lab.edit(VARS, "30.05", newer);
    assert_has(&lab.forge(&["upgrade"]).exits(1), "knl_generic");
    lab.edit(VARS, ", NodeFeaturesPlugins: knl_generic", "");
    assert_has(&lab.forge(&["upgrade", "--limit", "g1"]).exits(1), "is outside --limit");
    assert_has(
        &lab.forge(&[UPGRADE, &["--check"]].concat()).success(),
        "Control plane: Slurm 24.11",
    );
    lab.slurm("test ! -e /var/lib/slurmforge/journal.json");

    kill_at(lab, UPGRADE, "on the converted copy");
    assert_has(&lab.forge(&["apply"]).exits(1), "has not finished");
    assert_has(&lab.as_checked(&["rollback"]), "runs Slurm 24.11");
    lab.slurm("sacctmgr show config | grep -q 'SLURMDBD_VERSION *= 24.11'");

    kill_at(lab, UPGRADE, "switch to Slurm");
    let newest = "cd $(ls -d /var/lib/slurmforge/backups/* | tail -n 1)";
    lab.sh("ctl2", &format!("{newest} && mv database.sql aside"));
    assert_has(&lab.forge(&["rollback"]).exits(1), "database.sql is missing");
    lab.sh("ctl2", &format!("{newest} && mv aside database.sql"));
    assert_has(&lab.as_checked(&["rollback"]), "runs Slurm 24.11");
    assert_eq!([version(lab, "ctl1"), version(lab, "ctl2")], ["24.11"; 2]);
}

fn drains_for_a_release(lab: &Lab, newer: &str) {
    let draining = &[UPGRADE, &["--drain"]].concat();
    kill_at(lab, draining, "g1 waits for job");
    assert_eq!(lab.slurm("ls /var/lib/slurmforge/backups | wc -l"), "3");
    assert_has(&lab.forge(&["status"]), "g1 waits for job");
    lab.apply();
    assert_eq!([version(lab, "ctl1"), version(lab, "g2")], [newer, "24.11"]);
    lab.forge(&["upgrade", "--abort"]).success();
    assert!(!lab.node_state("g1").starts_with("drain"));

    for (node, seconds) in [("g1", 1), ("g2", 5), ("g1,g2", 2)] {
        lab.submit(&format!("-w {node} --exclusive"), &format!("sleep {seconds}"));
    }
    assert_has(&lab.forge(&["rollback"]).exits(1), "since the backup");
    std::thread::scope(|scope| {
        let run = scope.spawn(|| lab.forge(draining));
        lab.wait_for("ctl2", "scontrol show reservation | grep -q slurmforge-");
        lab.sh("ctl1", "systemctl stop slurmctld");
        lab.sh("g1", "touch /tmp/end");
        lab.sh("g2", "touch /tmp/end");
        run.join().unwrap().success();
    });
    // The standby is still in control, and must not keep its records to itself.
    let job = lab.submit("", "true");
    lab.wait_for("ctl2", &format!("{HISTORY} | grep -q '^{job}|wrap|2.*|COMPLETED'"));
    lab.apply();
    assert_eq!(["g1", "g2", "g3"].map(|node| version(lab, node)), [newer; 3]);
    assert_eq!(lab.slurm("scontrol show config | grep -c 'MaxDBDMsgs *= 1000000' || true"), "0");
}

fn rotates_the_key(lab: &Lab) {
    let key = |host| lab.sh(host, "cksum </etc/munge/munge.key");
    let (old, job) = (key("g1"), occupy(lab, "g1"));
    // It ends while the keys are mixed.
    lab.sh("g2", "cp /etc/munge/munge.key /tmp/key && chmod 600 /tmp/key");
    let ending =
        lab.submit("-w g2", "while cmp -s /tmp/key /etc/munge/munge.key; do sleep 0.1; done");
    lab.wait_for("ctl2", &format!("squeue -h -j {ending} -t RUNNING | grep -q ."));
    // A controller that is too busy to answer has not stopped.
    let stall = "until scontrol --all show partition slurmforge-key-switch; do sleep 0.2; done; sleep 2.5; pkill -STOP -x slurmctld";
    lab.sh("ctl1", &format!("systemd-run --quiet sh -c '{stall}'"));
    kill_at(lab, &["rotate-key"], "switch the controller");
    // With nobody connected, the other hosts follow by themselves.
    for host in ["ctl2", "g1", "g2", "g3"] {
        lab.wait_for(host, "test ! -e /etc/munge/munge.key.next");
    }
    let time = |host, file| lab.sh(host, &format!("stat -c %Z {file}")).parse::<i64>().unwrap();
    assert!(
        time("g1", "/etc/munge/munge.key") - time("ctl1", "/var/lib/slurmforge/key-lead.sh") >= 12
    );
    lab.forge(&["rotate-key"]).success();
    lab.as_checked(&["rotate-key"]);
    assert!(key("g1") != old && key("g1") == key("ctl1"));
    assert_eq!(lab.slurm(&format!("squeue -h -j {job} -o %T")), "RUNNING");
    lab.sh("g1", "touch /tmp/end");
}

fn rolls_a_playbook_and_a_setting(lab: &Lab) {
    let play = |task| format!("- hosts: g1:g2\n  gather_facts: false\n  tasks: [shell: {task}]\n");
    let path = lab.sandbox.path("work.yml");
    let run = ["upgrade", "--run", path.to_str().unwrap()];
    lab.sandbox.write("work.yml", play("echo no firmware >&2; false"));
    let tagged = lab.sandbox.finish(lab.command(&run).env("ANSIBLE_RUN_TAGS", "bios"));
    assert_has(&tagged.exits(1), "only a part of");
    let stopped = lab.forge(&run).exits(2);
    assert_has(&stopped, "The rollout has stopped");
    assert_eq!(lab.slurm("sinfo -h -N -n g1,g2 -t drain -o %E | grep -c 'upgrade failed'"), "1");

    lab.sandbox.write("work.yml", play("touch /var/tmp/done"));
    lab.edit(VARS, "MessageTimeout: 5", "MessageTimeout: 5, TaskPlugin: task/cgroup");
    lab.forge(&run).success();
    lab.sh("g2", "test -e /var/tmp/done && grep -qx TaskPlugin=task/cgroup /etc/slurm/slurm.conf");
    lab.sh("g3", "test ! -e /var/tmp/done");
}

fn rolls_a_driver(lab: &Lab) {
    let boots = || ["g1", "g2"].map(|it| lab.sh(it, "cat /proc/sys/kernel/random/boot_id"));
    let upgrade = || lab.forge(&["upgrade", "--staging", "g1"]);
    let before = boots();
    lab.edit(VARS, "slurm_config", "nvidia_driver_version: 999\nslurm_config");
    lab.run("up", &[]).success();
    lab.edit(VARS, "999", "575");
    // By then its apply has given Slurm the GPU check.
    assert_has(
        &upgrade().exits(2),
        "g[1-3]: the repositories do not offer nvidia-open in version 575",
    );
    assert_eq!(lab.node_state("g1"), "idle");

    lab.edit(VARS, "575", "999");
    assert_has(&upgrade().exits(2), "only 1 of 2 GPUs");
    assert!(lab.node_state("g1").contains("only 1 of 2 GPUs"));
    assert_eq!((lab.node_state("g2"), &boots()[1]), ("idle".into(), &before[1]));

    lab.edit(VARS, "999", "570");
    upgrade().success();
    assert_ne!(boots()[1], before[1]);
    assert_eq!(["g1", "g2"].map(|it| lab.node_state(it)), ["idle"; 2]);
}

#[test]
fn upgrades_rollbacks_and_key_rotations_lose_no_job() {
    let sandbox = Sandbox::new();
    sandbox.write("inventory/hosts", HOSTS).write("inventory/group_vars/all.yml", VARIABLES);
    let lab = &Lab::up(&sandbox, "ctl2", &["--newer-slurm"]);
    // apt would take the newer release, but for a pin that the plan has not written.
    let (plan, newer) = (lab.forge(&["plan"]).success(), &lab.newer_release());
    assert!(plan.stdout.contains("    24.11.") && !plan.stdout.contains(&format!("    {newer}.")));
    lab.apply();
    lab.slurm("srun --mem=100 true && scontrol update NodeName=g3 State=DRAIN Reason='bad fan'");
    lab.slurm(&format!("systemd-run --quiet sh -c '{WATCH}'"));
    occupy(lab, "g1");
    occupy(lab, "g2");
    let held = lab.submit("--hold", "true");

    refuses_and_rolls_back(lab, newer);
    drains_for_a_release(lab, newer);
    rotates_the_key(lab);
    rolls_a_playbook_and_a_setting(lab);
    rolls_a_driver(lab);

    lab.slurm(&format!("scontrol release {held}"));
    let outcomes = format!(
        "{HISTORY} | grep -E '[|](wrap|true)[|]2' | cut -d '|' -f 4 | sort | uniq -c | xargs"
    );
    lab.wait_for("ctl2", &format!("test \"$({outcomes})\" = '10 COMPLETED'"));
    lab.slurm("grep -qx g1 /tmp/out");
    assert_eq!(lab.slurm("grep -c 'g1 g2' /tmp/out || true"), "0");
    assert_eq!(lab.node_state("g3"), "drained: bad fan");
    assert_eq!(lab.slurm("sinfo -h -T | grep -c slurmforge || true"), "0");
    lab.assert_settled();
}
