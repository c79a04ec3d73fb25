//! The cluster that tests/site has built is imported and taken over, with jobs running.

use std::fs;

use crate::support::Sandbox;
use crate::testbed::Testbed;

/// What years of work by hand leave behind.
const BY_HAND: &str = r#"
grep ^PartitionName=h100 /etc/slurm/slurm.conf > /etc/slurm/partitions.conf
sed -i 's/^PartitionName=h100.*/Include partitions.conf/' /etc/slurm/slurm.conf
"#;
const AT_RUN_TIME: &str = "
scontrol create PartitionName=course Nodes=gpu-a100-001 MaxTime=30
scontrol update PartitionName=h100 MaxTime=1-0
scontrol update NodeName=gpu-h100-001 State=DRAIN Reason=fan
sacctmgr -i add account physics";

/// All that Slurm says of itself, less what moves with time.
const ACCOUNT: &str = r#"
timeout 120 sh -c 'while scontrol ping | grep -q DOWN; do sleep 1; done'
scontrol show config | grep -v -e '^Configuration data' -e ^BOOT_TIME -e ^NEXT_JOB_ID
scontrol --all show partition
sinfo -hN -O NodeList,CPUs,Memory,Gres,SocketCoreThread,Weight,Features,StateComplete,Reason
squeue -ho '%i %P %T %N %S' --states=RUNNING
sacctmgr -nP show association
cksum /etc/munge/munge.key
grep ^StoragePass /etc/slurm/slurmdbd.conf | cksum
systemctl show -p MainPID munge mariadb"#;

const FILES: &str = "find /etc /var/lib/slurmforge -type f -exec cksum {} + 2>&1 | sort | cksum";

pub fn take_over(sandbox: &Sandbox, testbed: &Testbed) {
    let forge = |args: &[&str]| sandbox.run(&[args, &["--testbed"]].concat());
    let has = |text: &str, part: &str| assert!(text.contains(part), "{text}");
    testbed.sh("ctl01", BY_HAND);
    has(&forge(&["import", "ctl01", "--out", "new"]).exits(1).stderr, "has changed since");
    testbed.sh("ctl01", &format!("scontrol reconfigure; {AT_RUN_TIME}"));
    let submit = "cd /tmp; runuser -u user1 -- sbatch --gres=gpu:1 --wrap 'sleep 3000' -p";
    testbed.sh("login01", &format!("{submit} a100; {submit} course"));
    testbed.wait_for("ctl01", "test $(squeue -ht RUNNING | wc -l) = 2");
    let (before, files) = (testbed.sh("ctl01", ACCOUNT), testbed.sh("ctl01", FILES));
    let written = testbed.sh("ctl01", "cat /etc/slurm/slurm.conf");

    has(&forge(&["apply"]).exits(1).stderr, "slurmforge import ctl01");
    has(&forge(&["import", "ctl01", "--out", "inventory"]).exits(1).stderr, "not an empty folder");
    let import = forge(&["import", "ctl01", "--out", "new"]).success();
    has(&import.stderr, "partition course was made at run time");
    assert!(!sandbox.read("new/group_vars/all.yml").contains("not-a-real"));
    fs::rename(sandbox.path("inventory"), sandbox.path("old")).unwrap();
    fs::rename(sandbox.path("new"), sandbox.path("inventory")).unwrap();
    has(&forge(&["plan"]).success().stdout, "No Slurm setting changes its meaning");
    assert_eq!(testbed.sh("ctl01", FILES), files);

    forge(&["apply"]).success();
    assert_eq!(testbed.sh("ctl01", ACCOUNT), before);
    assert_eq!(testbed.sh("ctl01", "cat /var/lib/slurmforge/original/slurm.conf"), written);
    has(&forge(&["apply"]).success().stdout, "Nothing changed");
    forge(&["rollback"]).success();
    assert_eq!(testbed.sh("ctl01", ACCOUNT), before);

    let hosts = sandbox.read("inventory/hosts");
    sandbox.write("inventory/hosts", hosts.replace("gpu-a100-001", "gpu-a100-[001:002]"));
    testbed.run("up", &["--all-hosts"]).success();
    forge(&["apply", "--limit", "gpu-a100-002"]).success();
    let job = "cd /tmp; srun -w gpu-a100-002 --gres=gpu:2 printenv SLURM_GPUS_ON_NODE";
    assert_eq!(testbed.sh("login01", job), "2");
    assert_eq!(testbed.sh("ctl01", "squeue -ht RUNNING -u user1 | wc -l"), "2");
}
