//! What `apply` does about damage on the hosts of the `live` scenario.

use super::lab::{Lab, assert_has};

fn signal(lab: &Lab, host: &str, unit: &str, signal: &str) {
    lab.sh(host, &format!("kill -{signal} $(systemctl show -P MainPID {unit})"));
}

fn assert_authenticates(lab: &Lab, host: &str) {
    lab.sh("ctl1", &format!("echo '{}' | unmunge", lab.sh(host, "munge --no-input")));
}

pub fn frozen_daemons(lab: &Lab) {
    signal(lab, "ctl1", "slurmdbd", "STOP");
    signal(lab, "gpu2", "slurmd", "STOP");
    assert_has(&lab.forge(&["status"]).exits(1), "gpu2: slurmd is frozen");
    let apply = lab.apply();
    assert_has(&apply, "restart slurmdbd");
    assert_has(&apply, "restart slurmd ");
    lab.sh("gpu2", "scontrol show slurmd && sacctmgr -n show cluster");

    signal(lab, "ctl1", "mariadb", "STOP");
    assert_has(&lab.apply(), "restart mariadb");
    assert_slurmdbd_stopped_first(lab);
    lab.sh("ctl1", "echo '# by hand' >>/etc/mysql/mariadb.conf.d/90-slurm.cnf");
    lab.apply();
    assert_slurmdbd_stopped_first(lab);

    signal(lab, "ctl2", "slurmctld", "STOP");
    assert_has(&lab.forge(&["apply"]).exits(1), "ctl2: slurmctld is frozen");
    signal(lab, "ctl2", "slurmctld", "CONT");
}

/// The file keeps even its date.
pub fn a_munged_on_another_key(lab: &Lab) {
    lab.sh(
        "gpu3",
        "cd /etc/munge && cp -p munge.key kept && head -c 128 /dev/urandom >munge.key && \
         systemctl restart munge && mv kept munge.key",
    );
    assert_has(&lab.apply(), "restart munge");
    assert_authenticates(lab, "gpu3");
}

pub fn damaged_and_deleted_files(lab: &Lab) {
    lab.sh("ctl1", ": >/var/lib/slurmforge/record.json; rm /etc/slurm/gres.conf");
    lab.sh("gpu3", "rm -r /etc/munge /var/log/munge /var/lib/munge /etc/slurm /var/lib/slurmforge");
    assert_has(&lab.apply(), "ctl1: /var/lib/slurmforge/record.json is damaged");
    lab.sh(
        "ctl1",
        "test -s /var/lib/slurmforge/record.json && grep -q nvidia /etc/slurm/gres.conf",
    );
    lab.sh("gpu3", "systemctl restart munge");
    assert_authenticates(lab, "gpu3");
}

/// It must not run while MariaDB restarts, since it would lose the records that it is writing.
fn assert_slurmdbd_stopped_first(lab: &Lab) {
    let times = |unit| -> [u64; 2] {
        ["ActiveExit", "ActiveEnter"].map(|event| {
            lab.sh("ctl1", &format!("systemctl show -P {event}TimestampMonotonic {unit}"))
                .parse()
                .unwrap()
        })
    };
    let ([stopped, started], [down, up]) = (times("slurmdbd"), times("mariadb"));
    assert!([stopped, down, up, started].is_sorted(), "{stopped} {down} {up} {started}");
}
