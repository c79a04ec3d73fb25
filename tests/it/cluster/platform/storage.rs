use crate::cluster::lab::{Lab, assert_has};

pub fn a_mount_that_would_hide_a_file_is_refused(lab: &Lab) {
    lab.sh("gpu1", "mkdir -p /scratch/old && touch /scratch/old/results");
    let refusal = lab.forge(&["apply"]).exits(1);
    assert_has(
        &refusal,
        "gpu1: a mount on /scratch would hide files, such as /scratch/old/results",
    );
    lab.sh("gpu1", "test ! -e /var/lib/slurmforge && rm /scratch/old/results");
}

pub fn is_in_place(lab: &Lab) {
    assert_eq!(lab.sh("gpu1", "findmnt -n -o FSTYPE /scratch"), "tmpfs");
    lab.sh("gpu1", "systemctl show -p RequiresMountsFor slurmd | grep -qw /scratch");
    let export =
        format!("/home {}(rw,sync,no_subtree_check,root_squash)", lab.node("gpu1").address);
    lab.sh("ctl", &format!("grep -qxF '{export}' /etc/exports.d/slurmforge_home.exports"));
    lab.slurm("scontrol show topology | grep -q 'SwitchName=leaf1 .*Nodes=gpu1'");

    lab.sh("ctl", "for _ in 1 2 3; do systemctl start slurmforge-dump; sleep 1; done");
    for host in ["ctl", "login"] {
        let dumps = "cd /var/backups/slurm-accounting; zgrep -l 'INSERT INTO .qos_table' * | wc -l";
        assert_eq!(lab.sh(host, dumps), "2");
    }
    let page = super::monitoring::get("8081", "/");
    lab.wait_for("ctl", &format!("{page} | grep -q pma_username"));
    assert_eq!(lab.sh("ctl", "ss -Htln sport = 8081 | awk '{ print $4 }'"), "127.0.0.1:8081");
}

pub fn the_topology_can_leave(lab: &Lab) {
    lab.edit("hosts", " ib_switch=leaf1", "");
    lab.apply();
    lab.sh("gpu1", "test ! -e /etc/slurm/topology.conf");
    lab.assert_settled();
}
