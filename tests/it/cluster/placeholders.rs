//! A cluster that was built by hand, with a dot in its name and nodes that have no machine.

use std::fs;

use super::lab::{Lab, assert_has};
use crate::support::Sandbox;

const HOSTS: &str = "[slurm_controllers]\nctl1\n[cpu_nodes]\nnode1\n";

const BY_HAND: &str = r#"
mkdir -p /etc/slurm /etc/munge
yes key | head -c 128 >/etc/munge/munge.key
cat >/etc/slurm/slurm.conf <<END
ClusterName=lab-2.5
SlurmctldHost=ctl1
SlurmUser=slurm
StateSaveLocation=/var/spool/slurmctld
SlurmctldPidFile=/run/slurmctld/slurmctld.pid
SuspendProgram=/bin/true
ResumeProgram=/bin/true
SuspendTime=600
SuspendExcNodes=node1
NodeName=burst[1-3] CPUs=2 State=CLOUD
NodeName=later[1-2] CPUs=2 State=FUTURE
NodeName=node1 CPUs=1 RealMemory=1000
PartitionName=main Nodes=node1 Default=YES
PartitionName=wide Nodes=ALL
END
printf '#!/bin/sh\nexit 101\n' >/usr/sbin/policy-rc.d && chmod +x /usr/sbin/policy-rc.d
DEBIAN_FRONTEND=noninteractive apt-get -qy install --no-install-recommends $daemon slurm-client
rm /usr/sbin/policy-rc.d
chown -R munge: /etc/munge && chmod -R go= /etc/munge
install -d -o slurm /var/spool/slurmctld
systemctl start munge $daemon
"#;

const MEMBERS: &str =
    "scontrol --all --future show node | grep -o -e 'NodeName=[^ ]*' -e 'State=[A-Z]*'
                       scontrol -o show partition | grep -o 'TotalNodes=[0-9]*'";

#[test]
fn cloud_and_future_nodes_come_over_and_are_left_alone() {
    let sandbox = Sandbox::new();
    sandbox.write("inventory/hosts", HOSTS);
    let lab = Lab::up(&sandbox, "ctl1", &[]);
    for (host, daemon) in [("ctl1", "slurmctld"), ("node1", "slurmd")] {
        lab.sh(host, &format!("daemon={daemon}{BY_HAND}"));
    }
    let job = lab.start_job("");
    let before = lab.slurm(MEMBERS);

    let import = lab.forge(&["import", "ctl1", "--out", "new"]).success();
    assert_has(&import, "burst[1-3],later[1-2] are CLOUD or FUTURE nodes");
    fs::rename(sandbox.path("inventory"), sandbox.path("old")).unwrap();
    fs::rename(sandbox.path("new"), sandbox.path("inventory")).unwrap();
    assert_has(&lab.forge(&["plan"]).success(), "No Slurm setting changes its meaning");
    lab.apply();
    lab.assert_settled();
    lab.forge(&["apply", "--prune"]).success();
    lab.forge(&["status"]).success();
    assert_has(
        &lab.forge(&["rotate-key"]).exits(1),
        "burst[1-3]: is in the cluster and has no host",
    );
    assert_eq!(lab.slurm(MEMBERS), before);
    lab.assert_runs(&job);
}
