//! Partitions' states, limits and QOS, on a cluster where one job runs and one waits in a partition
//! that an admin has closed. That one would start in any moment in which the partition is open.

use rustix::process::Signal;

use super::interruption::{Underway, apply_from_elsewhere};
use super::lab::{Lab, assert_has, assert_lacks};
use crate::support::Sandbox;

const HOSTS: &str = "\
[slurm_controllers]
ctl1
[slurm_dbd]
ctl1
[gpu_nodes]
gpu1
gpu2
";

const VARS: &str = "\
gpu_type: a100
slurm_qos:
  short: { MaxWall: 600 }
slurm_accounts:
  lab: { users: [root], QOS: [normal, short] }
slurm_partitions:
  main: { hosts: gpu_nodes, MaxTime: 1-00:00:00 }
  closed: { hosts: gpu_nodes }
  opened: { hosts: gpu_nodes, State: DOWN }
slurm_config:
  AccountingStorageEnforce: associations,limits,qos
";

const ALL: &str = "group_vars/all.yml";
const BY_HAND: &str = "closed down, main up, opened up";

#[test]
fn what_admins_and_jobs_rely_on_stays() {
    let sandbox = Sandbox::new();
    sandbox.write("inventory/hosts", HOSTS).write("inventory/group_vars/all.yml", VARS);
    let lab = Lab::up(&sandbox, "gpu1", &[]);
    lab.apply();
    let running = lab.start_job("-A lab -t 600");
    lab.slurm("scontrol update PartitionName=closed State=DOWN");
    lab.slurm("scontrol update PartitionName=opened State=UP");
    let waiting = lab.submit("-p closed", "true");
    let changes = [
        |_: &Lab| {},
        reconfigure_and_roll_back,
        restart_despite_a_kill,
        start_a_stopped_controller,
        refuse_what_would_end_the_job,
        name_the_jobs_that_could_never_start,
        refuse_what_would_crash_the_controller,
        prune_a_qos_that_is_named,
        change_partitions_that_the_controller_keeps,
    ];
    for change in changes {
        change(&lab);
        assert_eq!(states(&lab), BY_HAND);
        assert_eq!(lab.slurm(&format!("squeue -h -j {waiting} -o %T")), "PENDING");
        lab.assert_runs(&running);
        lab.assert_settled();
    }
}

fn states(lab: &Lab) -> String {
    lab.slurm("sinfo -h -o '%R %a' | sort").replace('\n', ", ")
}

fn reconfigure_and_roll_back(lab: &Lab) {
    lab.edit(ALL, "1-00:00:00", "2-00:00:00");
    lab.apply();
    lab.forge(&["rollback"]).success();
    lab.edit(ALL, "2-00:00:00", "1-00:00:00");
    assert_eq!(states(lab), BY_HAND);

    lab.edit(ALL, "State: DOWN", "State: DRAIN");
    lab.apply();
    assert_eq!(states(lab), "closed down, main up, opened drain");
    lab.slurm("scontrol update PartitionName=opened State=UP");
}

fn restart_despite_a_kill(lab: &Lab) {
    lab.edit(ALL, "slurm_config:", "slurm_config:\n  CommunicationParameters: keepaliveprobes=1");
    let apply = Underway::after(lab, 1);
    apply.signal(Signal::KILL);
    apply.finish();
    apply_from_elsewhere(lab).success();
}

fn start_a_stopped_controller(lab: &Lab) {
    lab.sh("ctl1", "scontrol update PartitionName=main State=DRAIN && systemctl stop slurmctld");
    lab.apply();
    assert_eq!(states(lab), "closed down, main drain, opened up");
    // What is in the file for the controller's sake must not outlast the admin's next word.
    lab.slurm("scontrol update PartitionName=main State=UP");
    lab.apply();
    lab.sh("ctl1", "scontrol reconfigure");
}

fn refuse_what_would_end_the_job(lab: &Lab) {
    let (free, limited) = ("lab: {", "lab: { MaxTRESMinsPerJob: cpu=1,");
    lab.edit(ALL, free, limited);
    for command in ["plan", "apply"] {
        let refusal = "refused: MaxTRESMinsPerJob cpu=1 for account lab would end job 1 of root";
        assert_has(&lab.forge(&[command]).exits(1), refusal);
    }
    lab.edit(ALL, "limits,qos", "limits,qos,safe");
    lab.apply();
    assert_has(&lab.forge(&["rollback"]).exits(1), "would end job 1 of root");
    lab.edit(ALL, limited, free);

    lab.edit(ALL, "slurm_config:", "slurm_config:\n  OverTimeLimit: 60");
    lab.apply();
    let rollback = lab.forge(&["rollback", "--check"]).success();
    assert_has(&rollback, "OverTimeLimit=0 leaves less time past the limit to job 1 of root");
    assert_lacks(&rollback, "not affected");
}

/// Once they are all due, Slurm runs the jobs that the plan has not named, and no others.
fn name_the_jobs_that_could_never_start(lab: &Lab) {
    let (plain, rich) = (
        "slurm_config:",
        "slurm_node_config: { Features: 'ib,fast' }\nslurm_config:\n  Licenses: cad:4",
    );
    lab.edit(ALL, plain, rich);
    lab.apply();
    let doomed = [
        "-t 20:00:00",
        r"-C ib\&fast",
        "-N 2",
        "-w gpu2",
        "-x gpu1",
        "-L cad:3",
        "-G 3",
        "-p opened -N 1-2",
    ];
    let spared = ["-t 9:00:00", r"-C ib\|fast", "-L cad:2", "-G 2", "-p main,opened -w gpu2"];
    let submit = |options| lab.submit(&format!("-A lab --begin=now+1day {options}"), "true");
    let (doomed, spared) = (doomed.map(submit), spared.map(submit));
    let typed = lab.submit("-A lab --hold --gres=gpu:a100:1", "true");
    let edits = [
        ("hosts: gpu_nodes, MaxTime: 1-00:00:00", "hosts: gpu1, MaxTime: '10:00:00'"),
        ("Features: 'ib,fast'", "Features: ib"),
        ("cad:4", "cad:2"),
        ("opened: {", "opened: { MaxNodes: 1,"),
    ];
    edits.iter().for_each(|(old, new)| lab.edit(ALL, old, new));
    let plan = lab.forge(&["plan"]).success();
    assert_lacks(&plan, "not affected");
    lab.apply();
    let is_named = |job: &String| plan.stderr.contains(&format!("job {job} of root"));
    assert!(doomed.iter().all(is_named) && !spared.iter().any(is_named), "{plan}");
    let (doomed, spared) = (doomed.join(","), spared.join(","));
    lab.slurm(&format!("scontrol update JobId={doomed},{spared} StartTime=now"));
    lab.wait_for("ctl1", &format!("test -z \"$(squeue -h -j {spared})\""));
    assert_eq!(lab.slurm(&format!("squeue -h -t PENDING -j {doomed} | wc -l")), "8");
    lab.assert_settled();

    lab.edit(ALL, "gpu_type: a100", "gpu_type: h100");
    let warning =
        format!("nodes with gpu:a100:1 in partition main would strand pending job {typed}");
    assert_has(&lab.forge(&["plan"]).success(), &warning);
    lab.edit(ALL, "gpu_type: h100", "gpu_type: a100");
    for unit in ["slurmdbd", "slurmctld"] {
        let job = lab.submit("-A lab -q short --hold -L cad:2", "true");
        lab.sh("ctl1", &format!("systemctl stop {unit}"));
        lab.edit(ALL, "cad:2", "cad:1");
        assert_has(&lab.apply(), &format!("job {job} of root"));
        lab.edit(ALL, "cad:1", "cad:2");
        lab.apply();
    }
    let job = lab.submit("-A lab -q short --hold -L cad:2", "true");
    lab.sh("ctl1", "systemctl stop slurmctld");
    assert_has(&lab.forge(&["rollback"]).success(), &format!("job {job} of root"));
    lab.apply();
    lab.slurm(&format!("scancel {typed},{doomed}; scancel --qos=short --state=PENDING"));
    edits.iter().for_each(|(old, new)| lab.edit(ALL, new, old));
    lab.edit(ALL, rich, plain);
    lab.apply();
}

fn refuse_what_would_crash_the_controller(lab: &Lab) {
    let cores =
        "slurm_gres_lines: [{ Name: gpu, Type: a100, File: '/dev/nvidia[0-1]', Cores: 0-999 }]";
    let stamp = || lab.sh("ctl1", "stat -c %y /etc/slurm/*.conf");
    let before = stamp();
    for (old, new, refusal) in [
        (
            "gpu_type: a100",
            &*format!("gpu_type: a100\n{cores}"),
            "goes beyond the node's last core",
        ),
        ("main: {", "main: { TRESBillingWeights: 'CPU=1,GPU=4',", "write `gres/gpu`"),
    ] {
        lab.edit(ALL, old, new);
        assert_has(&lab.forge(&["apply"]).exits(1), refusal);
        lab.edit(ALL, new, old);
    }
    assert_eq!(stamp(), before);
}

fn prune_a_qos_that_is_named(lab: &Lab) {
    let listing = lab.submit("-A lab -q normal,Short --hold", "true");
    lab.edit(ALL, "slurm_qos:\n  short: { MaxWall: 600 }", "slurm_qos: {}");
    lab.edit(ALL, "[normal, short]", "[normal]");
    lab.slurm("scontrol update PartitionName=main DenyQos=Short");
    let prune = || lab.forge(&["apply", "--prune"]);
    assert_has(
        &prune().exits(1),
        "QOS short cannot be removed while named by DenyQos of partition main",
    );
    lab.slurm("scontrol update PartitionName=main DenyQos=");
    assert_has(&prune().exits(2), "jobs are still charged to QOS short");
    lab.slurm(&format!("scancel {listing}"));
    prune().success();
    assert_eq!(lab.slurm("sacctmgr -nP show qos format=Name"), "normal");
}

fn change_partitions_that_the_controller_keeps(lab: &Lab) {
    let spare = "  spare: { hosts: gpu_nodes }\nslurm_config:";
    lab.edit(ALL, "slurm_config:", &format!("{spare}\n  ReconfigFlags: KeepPartInfo"));
    lab.apply();
    lab.edit(ALL, spare, "slurm_config:");
    lab.slurm("scontrol create reservation Reservation=course Users=root StartTime=now+7days Duration=60 Nodes=gpu2 PartitionName=spare");
    assert_has(&lab.forge(&["apply", "--prune"]).exits(1), "would delete reservation course");
    lab.slurm("scontrol delete Reservation=course");
    let held = lab.submit("-p spare --hold", "true");
    lab.edit(ALL, "1-00:00:00", "3-00:00:00");
    assert_has(&lab.forge(&["apply", "--prune"]).exits(1), "partition spare cannot be removed");
    assert_eq!(states(lab), format!("{BY_HAND}, spare up"));
    assert_eq!(lab.slurm("sinfo -h -p main -o %l"), "1-00:00:00");
    lab.slurm(&format!("scancel {held}"));
    lab.forge(&["apply", "--prune"]).success();
    assert_eq!(lab.slurm("sinfo -h -p main -o %l"), "3-00:00:00");
}
