use super::{STATE, await_save, with_lines};
use crate::cluster::lab::{Lab, assert_has};

/// The standby would take over only after five minutes.
pub fn a_dead_primary_is_started(lab: &Lab) {
    await_save(lab);
    lab.sh("ctl1", "systemctl kill --signal=KILL slurmctld");
    lab.apply();
    let status = lab.forge(&["status"]).success();
    assert_has(&status, "ctl1 active");
    assert_has(&status, "ctl2 standby");
}

/// Slurm overwrites the reason of a node that turns invalid, and only the saved state had it.
pub fn a_drain_outlasts_a_failed_change_that_began_without_a_controller(lab: &Lab) {
    lab.slurm("scontrol update NodeName=g1 State=DRAIN Reason='bad fan'");
    lab.wait_for("ctl1", &format!("grep -q 'bad fan' {STATE}/node_state"));
    await_save(lab);
    lab.sh("ctl1", "systemctl kill --signal=KILL slurmctld");
    let lines = "slurm_node_config: { TmpDisk: 999999999 }";
    assert_has(&with_lines(lab, lines, || lab.forge(&["apply"]).exits(2)), "Low TmpDisk");
    assert_eq!(lab.slurm("sinfo -h -n g1 -o %E"), "bad fan");
    lab.slurm("scontrol update NodeName=g1 State=RESUME");
}

/// It loops while it holds the lock on all jobs.
pub fn a_controller_that_hangs_is_named(lab: &Lab) {
    let lua = "function slurm_job_submit() while true do end end function slurm_job_modify() end";
    let lines = format!(
        "  JobSubmitPlugins: lua\nslurm_files: {{ job_submit.lua: {{ content: '{lua}' }} }}"
    );
    await_save(lab);
    with_lines(lab, &lines, || lab.apply());
    lab.slurm("! timeout 1 sbatch --wrap true");
    let refused = with_lines(lab, "  MinJobAge: 400", || lab.forge(&["apply"]).exits(1));
    assert_has(&refused, "ctl1: slurmctld runs, and does not answer");
    lab.sh("ctl1", "systemctl kill --signal=KILL slurmctld");
    lab.apply();
}

/// Without a rehearsal, slurmctld itself turns the files down.
pub fn the_last_lines_say_what_works(lab: &Lab) {
    lab.sh("ctl1", "rm -f /etc/slurm/job_submit.lua");
    let lines = "  JobSubmitPlugins: lua\nslurm_rehearsal: false";
    let apply = with_lines(lab, lines, || lab.forge(&["apply"]).exits(2));
    assert_has(&apply, "Unable to stat /etc/slurm/job_submit.lua");
    assert_has(&apply, "The previous one is restored.\nWorking: slurmctld on ctl1 (active), ");
    assert_eq!(lab.slurm("srun -w g2 --mem=100 hostname"), "g2");
}
