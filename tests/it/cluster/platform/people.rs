use std::process::Stdio;

use super::VARIABLES;
use crate::cluster::lab::{Lab, assert_has};
use crate::support::Run;

pub fn start_directory(lab: &Lab) {
    for name in ["ann", "lena", "admin"] {
        let arguments = ["-q", "-t", "ed25519", "-N", "", "-f", name];
        lab.sandbox.finish(lab.sandbox.program("ssh-keygen").args(arguments)).success();
    }
    let (script, key) = (include_str!("directory.sh"), lab.sandbox.read("lena.pub"));
    let started = lab.exec("ctl", &["sh", "-c", script, "sh", key.trim()]).success();
    lab.sandbox.write("ca.pem", started.stdout);

    // The testbed's own key opens every account, so it must not be offered.
    let config = lab.run("ssh-config", &[]).success().stdout;
    let config = config.replace("$SANDBOX", lab.sandbox.root().to_str().unwrap());
    let lines = config.split_inclusive('\n').filter(|line| !line.contains("IdentityFile"));
    lab.sandbox.write("users_ssh_config", lines.collect::<String>());
}

fn ssh(lab: &Lab, key: &str, login: &str, command: &str) -> Run {
    let arguments = ["-F", "users_ssh_config", "-o", "BatchMode=yes", "-i", key, login, command];
    lab.sandbox.finish(lab.sandbox.program("ssh").args(arguments))
}

pub fn log_in_and_run_jobs(lab: &Lab) {
    for (user, groups) in [("ann", "ann vision\n"), ("lena", "staff\n")] {
        let job =
            ssh(lab, user, &format!("{user}@login"), "test -O . && srun -D / --mem=100 id -Gn");
        assert_eq!(job.success().stdout, groups);
        ssh(lab, user, &format!("{user}@ctl"), "true").exits(255);
    }
    ssh(lab, "admin", "root@ctl", "true").success();
}

pub fn are_held_to_their_jobs_and_limits(lab: &Lab) {
    assert_has(&ssh(lab, "ann", "ann@gpu1", "true").exits(255), "no active jobs on this node");
    lab.ssh("testbed@gpu1", "true").success();

    let submit =
        "sbatch -q single --gres=gpu:1 --mem=100 -D / -o /dev/null --wrap 'sleep infinity'";
    ssh(lab, "ann", "ann@login", &format!("{submit} && {submit}")).success();
    lab.wait_for("login", "squeue -h -o %r | grep -qx QOSMaxJobsPerUserLimit");
    lab.wait_for("gpu1", "scontrol listpids | grep -q batch");
    let adopted = ssh(lab, "ann", "ann@gpu1", "cat /proc/self/cgroup /dev/nvidia1").exits(1);
    assert_has(&adopted, "step_extern");
    assert_has(&adopted, "/dev/nvidia1: Operation not permitted");
}

pub fn cannot_lock_the_admin_out(lab: &Lab) {
    let rules = || lab.sh("login", "cat /etc/ssh/sshd_config");
    let (before, apply) = (rules(), ["apply", "--limit", "login", "--tags", "users"]);
    lab.edit(VARIABLES, "198.18.0.0/15", "192.0.2.0/24");
    assert_has(&lab.forge(&apply).exits(2), "a fresh login failed, so the change was undone");
    assert_eq!(rules(), before);

    // The host drops off the network as sshd takes the new rules.
    lab.edit(VARIABLES, "login_undo_seconds: 120", "login_undo_seconds: 2");
    lab.sh(
        "login",
        "mkdir -p /run/systemd/system/ssh.service.d
        printf '%s\\n' '[Service]' 'ExecReload=-/bin/sh -c \"mkdir /run/cut && ip link set eth0 down\"' \
            >/run/systemd/system/ssh.service.d/cut.conf",
    );
    let mut run = lab.command(&apply).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    lab.wait_for("login", "test -e /run/cut && ! test -e /var/lib/slurmforge-undo");
    run.kill().unwrap();
    run.wait().unwrap();
    assert_eq!(rules(), before);
    lab.sh("login", "ip link set eth0 up");
    lab.ssh("login", "true").success();
    lab.edit(VARIABLES, "192.0.2.0/24", "198.18.0.0/15");
    lab.edit(VARIABLES, "login_undo_seconds: 2", "login_undo_seconds: 120");
}

/// ann's two jobs are still in the queue.
pub fn lose_what_leaves_the_inventory(lab: &Lab) {
    lab.edit(VARIABLES, "    ssh_keys:", "    #");
    lab.edit(VARIABLES, "groups: [vision]", "groups: []");
    lab.edit(VARIABLES, "MaxJobsPerUser: 1, ", "");
    lab.edit(VARIABLES, "account: vision", "account: research");
    lab.edit(VARIABLES, "  vision: { parent", "  #");
    let prune = ["apply", "--prune", "--tags", "users"];
    assert_has(&lab.forge(&prune).exits(2), "jobs are still charged to user ann in account vision");
    ssh(lab, "ann", "ann@login", "true").exits(255);
    assert_eq!(lab.slurm("id -Gn ann"), "ann");
    assert_eq!(
        lab.slurm("sacctmgr -nP show qos single format=MaxJobsPerUser,MaxWall"),
        "|04:00:00"
    );
    assert_eq!(lab.slurm("squeue -h -o %u"), "ann\nann");

    lab.slurm("scancel -u ann");
    lab.wait_for("login", "test -z \"$(squeue -h)\"");
    lab.forge(&prune).success();
    assert_eq!(lab.slurm("sacctmgr -nP show associations user=ann format=account"), "research");
}
