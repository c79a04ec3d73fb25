//! Changes to a cluster on which a job of two nodes runs throughout.

use rustix::process::Signal;

use super::interruption::{Fault, Underway, apply_from_elsewhere, interrupt};
use super::lab::{Lab, assert_has, assert_lacks};
use super::mending;
use crate::support::Sandbox;

const HOSTS: &str = "\
[slurm_controllers]
ctl1
ctl2
[slurm_dbd]
ctl1
[gpu_nodes]
gpu1
gpu2
";

const VARS: &str = "\
gpu_type: a100
gpus_per_node: 2
cluster_users: { user1: { uid: 2001 } }
slurm_partitions:
  main: { hosts: gpu_nodes, MaxTime: 1-00:00:00 }
slurm_config:
  SlurmctldTimeout: 15
  CommunicationParameters: keepaliveprobes=1
";

const ALL: &str = "group_vars/all.yml";

#[test]
fn a_running_job_survives_every_change() {
    let sandbox = Sandbox::new();
    sandbox.write("inventory/hosts", HOSTS).write("inventory/group_vars/all.yml", VARS);
    let lab = Lab::up(&sandbox, "gpu1", &[]);
    build_despite_kills(&lab);
    let job = lab.start_job("-N2 -t 600");
    let changes = [
        add_a_node,
        change_a_limit_and_roll_it_back,
        refuse_what_would_lose_jobs,
        mending::frozen_daemons,
        mending::a_munged_on_another_key,
        mending::damaged_and_deleted_files,
        take_any_text_in_jobs_and_nodes,
        hold_back_devices_in_a_new_order,
        restore_what_slurm_rejects,
        finish_interrupted_applies,
        give_control_back_to_the_primary,
        prune_a_busy_node,
        replace_the_primary,
    ];
    for change in changes {
        change(&lab);
        lab.assert_runs(&job);
        lab.assert_settled();
    }
    lab.forge(&["status"]).success();
}

/// `scripts/sweep` sets this, to break applies at every point in place of a sample.
fn is_sweep() -> bool {
    std::env::var_os("SLURMFORGE_TEST_SWEEP").is_some()
}

fn build_despite_kills(lab: &Lab) {
    let (mut changes, mut last) = (if is_sweep() { 2 } else { 6 }, Vec::new());
    loop {
        let apply = Underway::after(lab, changes);
        // Some changes are made again until a run gets past them, such as an unproven reconfigure.
        changes += usize::from(apply.shown == last);
        last.clone_from(&apply.shown);
        if apply.has_ended {
            let (succeeded, errors) = apply.finish();
            return assert!(succeeded, "{errors}");
        }
        apply.signal(Signal::KILL);
        apply.finish();
    }
}

fn on_each(lab: &Lab, script: &str) -> Vec<String> {
    lab.nodes().iter().map(|node| lab.sh(&node.host, script)).collect()
}

fn add_a_node(lab: &Lab) {
    lab.edit("hosts", "gpu2\n", "gpu2\ngpu3\n");
    lab.run("up", &[]).success();
    lab.sh("gpu2", "echo '# by hand' >> /etc/slurm/cgroup.conf");

    lab.edit(ALL, "1-00:00:00", "5-00:00:00");
    assert_has(&lab.forge(&["apply", "--limit", "gpu3"]).exits(1), "would change hosts outside it");
    lab.edit(ALL, "5-00:00:00", "1-00:00:00");

    assert_has(&lab.forge(&["plan", "--limit", "gpu3"]).success(), "Outside --limit");
    lab.forge(&["apply", "--limit", "gpu3"]).success();
    assert_eq!(lab.slurm("srun -w gpu3 --gres=gpu:1 hostname"), "gpu3");
    let sums = on_each(lab, "md5sum < /etc/slurm/slurm.conf");
    assert!(sums.iter().all(|sum| *sum == sums[0]), "{sums:?}");
    assert_has(
        &lab.forge(&["status"]).exits(1),
        "gpu2: /etc/slurm/cgroup.conf is not the cluster's",
    );
    lab.apply();
}

fn change_a_limit_and_roll_it_back(lab: &Lab) {
    let starts = || on_each(lab, "systemctl show -P InvocationID munge slurmd slurmctld slurmdbd");
    let before = starts();
    lab.edit(ALL, "1-00:00:00", "2-00:00:00");
    assert_has(&lab.forge(&["plan"]).success(), "The running job is not affected.");
    lab.apply();
    assert_eq!(lab.slurm("sinfo -h -o %l"), "2-00:00:00");
    let secrets = || lab.sh("ctl1", "cat /etc/munge/munge.key /etc/slurm/slurmdbd.conf | cksum");
    let (live, others) =
        (secrets(), format!("munge_key: {}\nslurm_db_password: other\ngpu_type", "B".repeat(64)));
    lab.edit(ALL, "gpu_type", &others);
    lab.as_checked(&["rollback"]);
    assert_eq!(secrets(), live);
    lab.edit(ALL, &others, "gpu_type");
    assert_eq!(lab.slurm("sinfo -h -o %l"), "1-00:00:00");
    assert_eq!(starts(), before);
    lab.edit(ALL, "2-00:00:00", "1-00:00:00");
}

/// Applies `VARS` with a replacement, which must fail.
fn fails(lab: &Lab, from: &str, to: &str, exit_code: i32, message: &str) {
    lab.edit(ALL, from, to);
    assert_has(&lab.forge(&["apply"]).exits(exit_code), message);
    lab.edit(ALL, to, from);
}

fn refuse_what_would_lose_jobs(lab: &Lab) {
    let files = || on_each(lab, "stat -c '%n %.9Y' /etc/hosts /etc/slurm/* /var/lib/slurmforge/*");
    let before = files();
    fails(lab, "gpu_type", "cluster_name: other\ngpu_type", 1, "refused: slurm.conf ClusterName");
    let linear = "slurm_config:\n  SelectType: select/linear\n  SelectTypeParameters: CR_Memory";
    fails(lab, "slurm_config:", linear, 1, "refused: slurm.conf SelectType");
    assert_eq!(files(), before);
}

fn take_any_text_in_jobs_and_nodes(lab: &Lab) {
    let jobs = ["'a|b,gpu3'", "'x],{y},gpu3'", r#""$(printf '\377'),a[1-40],gpu3""#]
        .map(|excluded| lab.submit(&format!("--hold --exclude {excluded}"), "true"));
    lab.slurm(
        r#"scontrol update NodeName=gpu1 Extra="$(printf '\377\nNodeName=gpu2 State=DOWN')" \
            Comment="$(printf 'was\n   Reason=ghost\n\n'; scontrol show node gpu2 | sed s/gpu2/ghost/)""#,
    );
    let status = lab.forge(&["status"]).success();
    assert_has(&status, "1 running, 3 pending");
    assert_lacks(&status, "ghost");
    lab.assert_settled();
    lab.slurm(&format!("scancel {}", jobs.join(" ")));
}

fn hold_back_devices_in_a_new_order(lab: &Lab) {
    let files = || lab.sh("gpu1", "cat /etc/slurm/gres.conf");
    let before = files();
    let reversed =
        "slurm_gres_lines: [{Name: gpu, Type: a100, File: '/dev/nvidia[1,0]'}]\ngpu_type";
    lab.edit(ALL, "gpu_type", reversed);
    assert_has(&lab.apply(), "gres.conf File of gpu[1-3]");
    assert_eq!(files(), before);
    lab.edit(ALL, reversed, "gpu_type");
}

fn restore_what_slurm_rejects(lab: &Lab) {
    let no_script = "slurm_config:\n  JobSubmitPlugins: lua";
    fails(lab, "slurm_config:", no_script, 1, "Unable to stat /etc/slurm/job_submit.lua");

    lab.slurm("scontrol update NodeName=gpu3 State=DRAIN Reason='bad fan'");
    let huge_disk = "slurm_node_config: { TmpDisk: 999999999 }\ngpu_type";
    fails(lab, "gpu_type", huge_disk, 2, "Low TmpDisk");
    assert_eq!([lab.node_state("gpu2"), lab.node_state("gpu3")], ["mixed", "drained: bad fan"]);
    lab.slurm("scontrol update NodeName=gpu3 State=RESUME");
}

/// The change restarts every daemon. It shows its writes first, then the restarts.
fn finish_interrupted_applies(lab: &Lab) {
    let mut probes = 1;
    let mut change = || {
        lab.edit(ALL, &format!("probes={probes}\n"), &format!("probes={}\n", probes + 1));
        probes += 1;
        format!("keepaliveprobes={probes}")
    };
    let faults = [Fault::Kill, Fault::Reset, Fault::Sleep, Fault::Unplug("gpu2")];
    let sweep = faults.into_iter().flat_map(|fault| (1..=5).map(move |changes| (changes, fault)));
    let sample = [(1, Fault::Kill), (4, Fault::Kill), (3, Fault::Reset), (2, Fault::Sleep)];
    for (changes, fault) in if is_sweep() { sweep.collect() } else { sample.to_vec() } {
        let setting = change();
        assert!(interrupt(lab, changes, fault), "no change {changes} for {fault:?}");
        lab.slurm(&format!("scontrol show config | grep -q {setting}"));
        lab.forge(&["status"]).success();
        lab.assert_settled();
    }

    // The change of the folder's mode shows that the run has begun.
    let role = "- command: sh -c 'until rm /run/go; do sleep 0.2; done'\n";
    lab.sandbox.write("roles/slow/tasks/main.yml", role);
    lab.edit("hosts", "gpu2\n", "gpu2 site_roles=slow\n");
    change();
    lab.sh("gpu2", "chmod 600 /etc/slurm");
    let apply = Underway::after(lab, 1);
    assert_has(&apply_from_elsewhere(lab).exits(1), "the cluster is locked by ");
    lab.sh("gpu2", "touch /run/go");
    assert!(apply.finish().0);
    lab.edit("hosts", " site_roles=slow", "");
}

/// gpu3 has no job, so the primary learns its state only when it asks.
fn give_control_back_to_the_primary(lab: &Lab) {
    lab.sh("ctl1", "systemctl stop slurmctld");
    lab.wait_for("gpu1", "sinfo -h -n gpu3 -o %T | grep -x idle");
    lab.apply();
    assert_has(&lab.forge(&["status"]).success(), "ctl1 active");
}

fn prune_a_busy_node(lab: &Lab) {
    let busy = lab.submit("-w gpu3", "until rm /run/go; do sleep 0.2; done");
    let held = lab.submit("-w gpu3 --hold", "true");
    lab.wait_for("gpu1", &format!("squeue -h -j {busy} -t RUNNING | grep -q ."));
    lab.edit("hosts", "gpu3\n", "");
    assert_has(&lab.apply(), "gpu3 left the inventory, and stays in the cluster");

    std::thread::scope(|scope| {
        let prune = scope.spawn(|| lab.forge(&["apply", "--prune"]));
        lab.wait_for("gpu1", "sinfo -h -n gpu3 -o %T | grep -q draining");
        // While it waits it has no lock, so it must not undo what somebody else does.
        lab.wait_for("ctl1", "grep -q released /run/slurmforge/lock");
        let lock = "flock /run/slurmforge/lock.guard sh -c 'scontrol update NodeName=gpu3 State=RESUME; sleep 6; sinfo -h -n gpu3 -o %E'";
        assert_eq!(lab.sh("ctl1", lock), "none");
        lab.wait_for("gpu1", "sinfo -h -n gpu3 -o %T | grep -q draining");
        lab.sh("gpu3", "touch /run/go");
        assert_has(&prune.join().unwrap().exits(2), &format!("named by job {held} of root"));
    });
    lab.slurm(&format!("scancel {held}"));
    lab.forge(&["apply", "--prune"]).success();
    assert_eq!(lab.slurm("sinfo -h -o %N"), "gpu[1-2]");
    assert_eq!(lab.slurm(&format!("sacct -nX -j {busy} -o state")), "COMPLETED");
    lab.run("down", &["gpu3"]).success();
}

fn replace_the_primary(lab: &Lab) {
    let pending = lab.submit("--hold", "true");
    lab.wait_for(
        "ctl1",
        "cd /var/spool/slurmctld; test job_state -nt \"$(ls -td hash.*/* | head -n 1)\"",
    );
    lab.run("down", &["ctl1"]).success();
    lab.wait_for("gpu1", "sinfo");

    lab.edit(ALL, "1-00:00:00", "3-00:00:00");
    lab.forge(&["apply"]).exits(4);
    assert_eq!(lab.slurm("sinfo -h -o %l"), "3-00:00:00");

    lab.run("up", &[]).success();
    lab.forge(&["apply", "--replace", "ctl1"]).success();
    assert_has(&lab.forge(&["status"]).success(), "ctl1 active");
    lab.slurm(&format!("scontrol release {pending}"));
    lab.wait_for("gpu1", &format!("scontrol show job {pending} | grep -q JobState=COMPLETED"));
    let new = lab.submit("", "true");
    lab.wait_for("gpu1", &format!("sacct -nX -j {new} -o state | grep -q COMPLETED"));
}
