//! Changes that Slurm answers badly, on one cluster on which a job runs throughout.

mod accounting;
mod files;
mod recovery;

use super::lab::{Lab, assert_has, assert_lacks};
use crate::support::{Run, Sandbox};

const HOSTS: &str = "[slurm_controllers]\nctl1\nctl2\n[gpu_nodes]\ng1\ng2\n";

const ALL: &str = "group_vars/all.yml";

const VARS: &str = "\
slurm_partitions:
  main: { hosts: gpu_nodes }
  old: { hosts: g2 }
slurm_config:
  SlurmctldTimeout: 300
";

const STATE: &str = "/var/spool/slurmctld";

#[test]
fn no_change_loses_a_job_or_the_scheduler() {
    let sandbox = Sandbox::new();
    sandbox.write("inventory/hosts", HOSTS).write("inventory/group_vars/all.yml", VARS);
    let lab = Lab::up(&sandbox, "g1", &[]);
    lab.apply();
    // Slurm by itself writes these only after five minutes, and a takeover or a start needs them.
    lab.sh("ctl1", &format!("cd {STATE}; ls assoc_usage assoc_mgr_state last_tres"));
    let job = lab.start_job("-w g1");
    let scenarios = [
        accounting::is_added_later,
        accounting::is_never_cut_off,
        accounting::an_old_backlog_is_not_sent_twice,
        a_prune_waits_for_a_job_that_hides_its_partitions,
        a_reservation_that_a_reconfigure_would_delete_is_named,
        a_rollout_that_would_delete_a_reservation_drains_no_node,
        the_rehearsal_touches_nothing_real,
        files::come_and_go,
        files::a_broken_script_of_a_site_role_is_never_loaded,
        files::what_a_setting_names_must_be_there,
        recovery::a_dead_primary_is_started,
        recovery::a_drain_outlasts_a_failed_change_that_began_without_a_controller,
        recovery::a_controller_that_hangs_is_named,
        recovery::the_last_lines_say_what_works,
        a_full_disk_is_refused,
        accounting::a_dump_is_restored,
    ];
    for scenario in scenarios {
        scenario(&lab);
        lab.assert_runs(&job);
        lab.assert_settled();
    }
    lab.forge(&["status"]).success();
}

/// Runs `work` while the inventory has these further lines in `slurm_config`, or after it.
fn with_lines<T>(lab: &Lab, lines: &str, work: impl FnOnce() -> T) -> T {
    let path = format!("inventory/{ALL}");
    let before = lab.sandbox.read(&path);
    lab.sandbox.write(&path, format!("{before}{lines}\n"));
    let result = work();
    lab.sandbox.write(&path, before);
    result
}

/// `plan` and `apply` must both refuse, and leave Slurm's files as they are.
#[track_caller]
fn refusal(lab: &Lab, lines: &str) -> Run {
    let files = || lab.sh("ctl1", "stat -c '%n %.9Y' /etc/slurm/* /var/lib/slurmforge/*");
    let before = files();
    let apply = with_lines(lab, lines, || {
        lab.forge(&["plan"]).exits(1);
        lab.forge(&["apply"]).exits(1)
    });
    assert_eq!(files(), before);
    apply
}

fn await_save(lab: &Lab) {
    lab.sh("ctl1", "touch /run/mark");
    lab.slurm("scancel $(sbatch --parsable --hold -D / --wrap true)");
    lab.wait_for("ctl1", &format!("test {STATE}/job_state -nt /run/mark"));
}

fn a_prune_waits_for_a_job_that_hides_its_partitions(lab: &Lab) {
    let job = lab.submit("-p main,old -w g2", "until rm /run/go; do sleep 0.2; done");
    lab.wait_for("g1", &format!("squeue -h -j {job} -t RUNNING -o %P | grep -x main"));
    lab.edit(ALL, "  old: { hosts: g2 }\n", "");
    let plan = lab.forge(&["plan", "--prune"]).success();
    assert_has(&plan, &format!("wait for job {job} of root, before partition old can go"));
    std::thread::scope(|scope| {
        let prune = scope.spawn(|| lab.forge(&["apply", "--prune"]));
        lab.wait_for("g1", "sinfo -h -p old -o %a | grep -x drain");
        lab.wait_for("ctl1", "grep -q released /run/slurmforge/lock");
        lab.slurm(&format!("squeue -h -j {job} -t RUNNING | grep -q ."));
        lab.sh("g2", "touch /run/go");
        prune.join().unwrap().success();
    });
    lab.slurm(&format!("scontrol show job {job} | grep -q JobState=COMPLETED"));
    assert_eq!(lab.slurm("sinfo -h -o %R"), "main");
}

fn a_reservation_that_a_reconfigure_would_delete_is_named(lab: &Lab) {
    let reserve = "scontrol create reservation Reservation=course Users=guest Nodes=g2 Start=now+1day Duration=60";
    lab.sh("ctl1", &format!("useradd guest; {reserve}; userdel guest"));
    lab.wait_for("ctl1", &format!("grep -q course {STATE}/resv_state"));
    assert_has(&refusal(lab, "  MinJobAge: 400"), "Slurm deletes the reservation course");
    lab.slurm("scontrol delete Reservation=course");

    lab.slurm("sacctmgr -i add account gone; sacctmgr -i add user root account=gone");
    lab.wait_for("g1", &reserve.replace("Users=guest", "Accounts=root,gone"));
    lab.slurm("sacctmgr -i delete account gone");
    let enforced = "  AccountingStorageEnforce: associations";
    assert_has(&refusal(lab, enforced), "Slurm deletes the reservation course");
    lab.slurm("scontrol delete Reservation=course");
}

fn a_rollout_that_would_delete_a_reservation_drains_no_node(lab: &Lab) {
    lab.slurm("scontrol create reservation Reservation=cores Users=root Nodes=g2 CoreCnt=2 Start=now+1day Duration=60");
    lab.wait_for("ctl1", &format!("grep -q cores {STATE}/resv_state"));
    let smaller = "slurm_node_config: { CPUs: 1, Sockets: 1, CoresPerSocket: 1 }";
    let upgrade = with_lines(lab, smaller, || lab.forge(&["upgrade"]).exits(1));
    assert_has(&upgrade, "Slurm deletes the reservation cores");
    assert_eq!(lab.slurm("sinfo -h -R"), "");
    lab.slurm("scontrol delete Reservation=cores");
}

fn the_rehearsal_touches_nothing_real(lab: &Lab) {
    let attempts = r#"
        for path in /var/spool/slurmctld/mark /var/log/slurm/mark /tmp/mark /dev/shm/mark /srv/open/mark; do
            touch $path
        done
        ipcmk -Q
        scancel --user=root
        logger mark
        bash -c 'exec 3<>/dev/tcp/g1/22' && echo error: reached g1
        test -S /srv/open/socket && echo error: sees a socket
        setsid sleep 4242 &
        pkill -STOP -x slurmd
    "#;
    let script = format!("os.execute([[{attempts}]]) error('has run')");
    lab.sandbox.write("inventory/slurm_files/curious.lua", script);
    let listen = "systemd-run --unit=listener systemd-socket-activate -l /srv/open/socket true";
    lab.sh("ctl1", &format!("mkdir -m 777 /srv/open; {listen}"));
    let lines = "  JobSubmitPlugins: lua\nslurm_files: { job_submit.lua: curious.lua }";
    let refused = refusal(lab, lines);
    assert_has(&refused, "has run");
    assert_lacks(&refused, "reached g1");
    assert_lacks(&refused, "sees a socket");
    let traces = "find /var /tmp /dev/shm /srv -name mark; ipcs -q | grep slurm; pgrep -f 'sleep 424[2]'; \
                  journalctl -q -t slurm; grep rehearsal /proc/mounts; systemctl stop listener";
    assert_eq!(lab.sh("ctl1", &format!("set +e; {traces}")), "");

    let without = "mv /usr/bin/unshare /usr/bin/unshare.gone";
    lab.sh("ctl1", without);
    let plan = with_lines(lab, "  MinJobAge: 400", || lab.forge(&["plan"]).success());
    assert_has(&plan, "ctl1 cannot rehearse the change: it has no unshare");
    assert_lacks(&plan, "not affected");
    lab.assert_settled();
    lab.sh("ctl1", "mv /usr/bin/unshare.gone /usr/bin/unshare");
}

fn a_full_disk_is_refused(lab: &Lab) {
    await_save(lab);
    let small = format!(
        "cp -a {STATE} /run/state; mount -t tmpfs -o size=2m full {STATE}; cp -a /run/state/. {STATE}; \
         ! cat /dev/zero >{STATE}/filler"
    );
    lab.sh("ctl1", &small);
    assert_has(&refusal(lab, "  MinJobAge: 400"), "has room for 0 KiB");
    assert_has(&lab.forge(&["status"]).exits(1), "has room for 0 KiB");
    lab.sh("ctl1", &format!("umount --lazy {STATE}; mkdir {STATE}/job_state.new"));

    let unsaved = lab.submit("--hold", "true");
    let apply = with_lines(lab, "  MinJobAge: 400", || lab.forge(&["apply"]).exits(1));
    assert_has(&apply, &format!("lacks job {unsaved} of root"));
    lab.sh("ctl1", &format!("rmdir {STATE}/job_state.new; scancel {unsaved}"));
    await_save(lab);
}
