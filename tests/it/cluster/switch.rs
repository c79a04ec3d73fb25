//! A new Slurm under jobs that keep starting steps, and a reboot of every host.

use std::process::Stdio;

use super::lab::{Lab, assert_has, assert_lacks};
use super::upgrade::{UPGRADE, kill_at, version};
use crate::support::Sandbox;

const INVENTORY: &str = "\
[slurm_controllers]
ctl1
ctl2
[slurm_dbd]
ctl2
[gpu_nodes]
g[1:3]
[login]
login
";

const HOSTS: [&str; 6] = ["ctl1", "ctl2", "g1", "g2", "g3", "login"];

/// With a topology plugin whose name both releases have.
const VARIABLES: &str = "\
cluster_name: lab
slurm_version: '24.11'
pyxis_version: 0.20.0
ib_switch: leaf1
slurm_partitions:
  main: { hosts: gpu_nodes, Default: 'YES', OverSubscribe: 'FORCE:8' }
";

const STREAM: &str = "/usr/local/bin/stream";

fn start_streams(lab: &Lab) {
    let script = include_str!("stream.sh");
    for host in HOSTS {
        lab.sh(
            host,
            &format!(
                "mkdir /tmp/stream && cat >{STREAM} <<'END' && chmod +x {STREAM}\n{script}END"
            ),
        );
    }
    let pyxis = "--container-image=x printenv STAND_IN_PYXIS";
    for (name, nodes, step) in [("spank", "g3", pyxis), ("mpi", "g1,g2", "--mpi=pmi2 true")] {
        lab.submit(&format!("-w {nodes}"), &format!("{STREAM} {name} srun {step}"));
    }
    let submit = "sbatch -J short -D / -o /dev/null --mem=10 --wrap true";
    lab.slurm(&format!("systemd-run --quiet {STREAM} submit {submit}"));
    lab.wait_for("g1", "grep -q passed /tmp/stream/mpi.log");
}

/// Ends them, and returns how many jobs were submitted.
fn assert_no_run_has_failed(lab: &Lab) -> String {
    HOSTS.iter().for_each(|host| drop(lab.sh(host, "touch /tmp/stream/end")));
    lab.wait_for("login", "! pgrep -x stream && ! squeue -h -t R,CG | grep -q .");
    for host in ["g1", "g3", "login"] {
        let log = lab.sh(host, "cat /tmp/stream/*.log");
        assert!(log.matches("passed").count() > 20 && !log.contains("FAILED"), "{host}: {log}");
    }
    lab.slurm("grep -c passed /tmp/stream/submit.log")
}

fn refuses_what_it_cannot_run(lab: &Lab) {
    let look = || HOSTS.map(|it| lab.sh(it, "dpkg -l | cksum; cat /etc/slurm/*.conf | cksum"));
    let before = look();
    assert_has(&lab.forge(&["upgrade"]).exits(1), "lack the plugin mpi_pmix");
    // The old controller has read this file, and saves it only with a change.
    let damage = "cp resv_state /tmp && printf 'no state' | dd of=resv_state conv=notrunc";
    lab.slurm("scontrol create reservation=r Users=root Nodes=g1 StartTime=now+9days Duration=1");
    lab.wait_for("ctl1", "grep -qa root /var/spool/slurmctld/resv_state");
    lab.sh("ctl1", &format!("cd /var/spool/slurmctld && {damage}"));
    assert_has(&lab.forge(UPGRADE).exits(1), "in a rehearsal, Slurm");
    lab.sh("ctl1", "cat /tmp/resv_state >/var/spool/slurmctld/resv_state");
    lab.slurm("scontrol delete reservation=r");
    assert_eq!(look(), before);
    lab.sh("ctl1", "test ! -e /var/lib/slurmforge/journal.json");
}

fn switches_through_kills(lab: &Lab, newer: &str) {
    start_streams(lab);
    // Its srun, of the old release, waits in the queue until its host has the new one.
    lab.slurm("systemd-run --quiet --unit=waiting srun -J waiting --hold -N2 --mem=10 true");
    for text in ["restart slurmctld", "convert a copy", "stop slurmctld", "The backups are"] {
        kill_at(lab, UPGRADE, text);
    }
    // The next run begins while the nodes of a job are being switched.
    let mut killed =
        lab.command(UPGRADE).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    lab.wait_for("g2", "test -e /usr/bin/.slurmforge-old");
    killed.kill().unwrap();
    killed.wait().unwrap();
    assert_lacks(&lab.forge(UPGRADE).success(), "drain");
    lab.slurm("scontrol release $(squeue -h -n waiting -o %i)");
    lab.wait_for(
        "login",
        "! systemctl is-active waiting && test -e /usr/lib/*/slurm-wlm/topology_tree.so",
    );
    let submitted: usize = assert_no_run_has_failed(lab).parse().unwrap();

    let history =
        "sacct -a -X -n -P -S 2020-01-01 -s CD -E now --name=short,waiting,wrap -o start,end";
    let expected = submitted + 3;
    lab.wait_for("login", &format!("test $({history} | grep -c '^2.*|2') = {expected}"));
    lab.sh("ctl1", "! grep 'state set to DRAIN' /var/log/slurm/slurmctld.log");
    assert_eq!(HOSTS.map(|host| version(lab, host)), [newer; 6]);
    assert_eq!(lab.slurm("sinfo -h -o %v | cut -c 1-5"), newer);
    for host in HOSTS {
        let leftovers = "/usr/lib/slurmforge /var/cache/slurmforge/staged* /usr/*bin/.slurmforge*";
        assert_eq!(
            lab.sh(
                host,
                &format!("ls -d {leftovers} 2>/dev/null || true; dpkg-divert --list '*srun'")
            ),
            ""
        );
    }
    lab.assert_settled();
}

fn reboots_every_host(lab: &Lab) {
    let boots = || HOSTS.map(|host| lab.sh(host, "cat /proc/sys/kernel/random/boot_id"));
    let (before, held) = (boots(), lab.submit("--hold", "true"));
    let running = lab.submit("-w g1", "sleep 30");
    lab.slurm("systemd-run --quiet srun -J session -w g2 --mem=10 sleep 30");
    let patch = ["upgrade", "--os", "--reboot", "--max-unavailable", "100%"];
    kill_at(lab, &patch, "have a backup take over");
    lab.forge(&patch).success();
    assert!(boots().iter().zip(before).all(|(now, before)| *now != before));
    lab.slurm(&format!("scontrol release {held}"));
    let completed =
        format!("sacct -X -n -o state -j {held},{running} && sacct -X -n -o state --name=session");
    lab.wait_for("login", &format!("test $( ({completed}) | grep -c COMPLETED) = 3"));
    lab.assert_settled();
}

#[test]
fn a_new_release_and_a_reboot_of_every_host_fail_no_step_and_lose_no_job() {
    let sandbox = Sandbox::new();
    sandbox.write("inventory/hosts", INVENTORY).write("inventory/group_vars/all.yml", VARIABLES);
    let lab = &Lab::up(&sandbox, "login", &["--newer-slurm"]);
    lab.apply();
    let newer = &lab.newer_release();
    lab.edit("group_vars/all.yml", "24.11", newer);
    refuses_what_it_cannot_run(lab);
    switches_through_kills(lab, newer);
    reboots_every_host(lab);
}
