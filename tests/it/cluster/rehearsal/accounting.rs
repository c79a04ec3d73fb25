use super::{ALL, STATE, await_save, with_lines};
use crate::cluster::lab::{Lab, assert_has};

fn recorded_job(lab: &Lab) -> String {
    let job = lab.submit("-w g2", "true");
    await_record(lab, &job);
    job
}

fn await_record(lab: &Lab, job: &str) {
    lab.wait_for("g1", &format!("sacct -nX -j {job} -o state | grep -q COMPLETED"));
}

fn restart_controller(lab: &Lab) {
    lab.sh("ctl1", "systemctl restart slurmctld");
    lab.wait_for("ctl1", "sinfo -h -n g2 -o %T | grep -qx idle");
}

pub fn is_added_later(lab: &Lab) {
    let held = lab.submit("--hold -w g2", "true");
    lab.edit("hosts", "[gpu_nodes]", "[slurm_dbd]\nctl2\n[gpu_nodes]");
    lab.edit(ALL, "slurm_partitions", "slurm_db_dumps: true\nslurm_partitions");
    lab.forge(&["plan"]).success();
    lab.apply();
    lab.slurm(&format!("scontrol release {held}"));
    await_record(lab, &held);
    restart_controller(lab);
}

pub fn is_never_cut_off(lab: &Lab) {
    let apply = |lines| with_lines(lab, lines, || lab.forge(&["apply"]));
    let wrong_socket = apply("  AccountingStoragePass: /run/munge/none.socket").exits(2);
    assert_has(&wrong_socket, "slurmdbd cannot be reached with the new files");
    recorded_job(lab);
    apply("  AccountingStoragePort: 7000\nslurmdbd_config: { DbdPort: 7000 }").success();
    recorded_job(lab);
    lab.apply();
}

/// slurmctld leaves the file of its backlog in place, and would send it again after a crash.
pub fn an_old_backlog_is_not_sent_twice(lab: &Lab) {
    lab.sh("ctl2", "systemctl stop slurmdbd");
    let held = lab.submit("--hold -w g2", "true");
    lab.wait_for("ctl1", "sdiag | grep 'DBD Agent queue size: [1-9]'");
    with_lines(lab, "  MinJobAge: 400", || lab.apply());
    lab.wait_for("ctl1", &format!("test ! -s {STATE}/dbd.messages"));
    lab.slurm(&format!("scontrol release {held}"));
    await_record(lab, &held);
    await_save(lab);
    lab.sh("ctl1", "systemctl kill --signal=KILL slurmctld");
    lab.apply();
    recorded_job(lab);
    assert_eq!(lab.slurm(&format!("sacct -nPX -S 2020-01-01 -j {held} -o state")), "COMPLETED");
}

pub fn a_dump_is_restored(lab: &Lab) {
    let dumped = recorded_job(lab);
    lab.sh("ctl2", "systemctl start slurmforge-dump");
    assert_has(&lab.forge(&["restore-db"]).exits(1), "it has not been lost");

    // The database starts afresh, under another cluster id.
    let empty = "systemctl stop slurmdbd; rm /var/backups/slurm-accounting/*; sleep 1; \
                 mariadb -e 'DROP DATABASE slurm_acct_db; CREATE DATABASE slurm_acct_db'";
    lab.sh("ctl2", empty);
    lab.apply();
    lab.apply();
    let newer = recorded_job(lab);
    assert_has(&lab.forge(&["restore-db"]).exits(2), "jobs that the dump lacks");
    await_record(lab, &newer);
    assert_has(&lab.forge(&["restore-db", "--force"]).success(), "sql.gz on ctl1");
    await_record(lab, &dumped);
    restart_controller(lab);

    // This is also what a restore leaves that is killed after it has loaded its dump.
    for command in ["apply", "restore-db"] {
        lab.sh("ctl2", "mariadb slurm_acct_db -e 'UPDATE cluster_table SET id = id % 4000 + 2'");
        assert_has(&lab.forge(&["status"]).exits(1), "its cluster id is");
        lab.forge(&[command]).success();
        restart_controller(lab);
    }

    lab.run("down", &["ctl2"]).success();
    let meanwhile = lab.submit("-w g2", "true");
    lab.run("up", &[]).success();
    assert_has(&lab.forge(&["apply", "--replace", "ctl2"]).success(), "restore the database from");
    await_record(lab, &dumped);
    await_record(lab, &meanwhile);
    restart_controller(lab);
}
