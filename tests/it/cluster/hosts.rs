//! Hosts as they really come: with a closed port, a name on loopback, and a reboot at any time.
//! What needs a kernel of its own is in `tests/vm`.

use super::lab::{Lab, assert_has};
use crate::support::Sandbox;

#[test]
fn a_node_joins_only_when_it_can_be_reached_and_returns_from_a_reboot() {
    let sandbox = Sandbox::new();
    let hosts = "[slurm_controllers]\nctl\n[slurm_dbd]\nctl\n[login]\nctl\n[cpu_nodes]\nn1\n";
    sandbox.write("inventory/hosts", hosts);
    sandbox.write("inventory/group_vars/all.yml", "slurm_run_as: root\n");
    let lab = Lab::up(&sandbox, "ctl", &[]);
    lab.sh("n1", "sed -i '1i 127.0.1.1 n1.lab n1' /etc/hosts");

    let rule = "ipproto 6 dport 6818 prohibit";
    lab.sh("ctl", &format!("ip rule add {rule}"));
    assert_has(&lab.forge(&["apply"]).exits(2), "ctl cannot reach its port 6818, for slurmd");
    lab.sh("n1", "! systemctl is-active slurmd && ! ss -Htln | grep 6818");
    lab.sh("ctl", &format!("ip rule delete {rule}"));
    lab.apply();
    lab.assert_settled();
    assert_eq!(
        lab.slurm("srun hostname -i | xargs -n 1 | uniq"),
        lab.node("n1").address.to_string()
    );
    assert_eq!(lab.slurm("ps -o user= -C slurmctld,slurmdbd | sort -u"), "root");

    // A role that fails on its only host takes no role from the others.
    sandbox.write("roles/broken/tasks/main.yml", "- fail:\n");
    sandbox.write("roles/later/tasks/main.yml", "- copy: { dest: /srv/later, content: ran }\n");
    sandbox.write("inventory/host_vars/ctl.yml", "site_roles: broken\n");
    sandbox.write("inventory/host_vars/n1.yml", "site_roles: later\n");
    lab.forge(&["apply"]).exits(2);
    assert_eq!(lab.sh("n1", "cat /srv/later"), "ran");
    sandbox.write("inventory/host_vars/ctl.yml", "");

    lab.sh("n1", "systemctl stop slurmd; hostname vm-7f3a");
    assert_has(&lab.forge(&["status"]).exits(1), "n1: its host name is vm-7f3a");
    lab.sh("n1", "systemctl start slurmforge-boot");
    lab.wait_for("n1", "systemctl is-active slurmd");

    // A container shares the machine's boot time, so Slurm cannot see its reboot.
    for (state, expected) in [
        ("State=DOWN Reason='bad fan'", "down: bad fan"),
        ("State=DOWN Reason='Node unexpectedly rebooted'", "idle"),
        ("State=DRAIN Reason='bad fan'", "drained: bad fan"),
    ] {
        lab.slurm(&format!("scontrol update NodeName=n1 {state}"));
        lab.sh("n1", "/usr/local/libexec/slurmforge-boot n1 n1");
        lab.wait_for("ctl", "sinfo -h -o %T | grep -qvF '*'");
        assert_eq!(lab.node_state("n1"), expected);
    }
}
