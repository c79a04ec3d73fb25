use super::*;
use crate::slurm::conf::tests::cluster;

#[test]
fn a_sound_cluster_passes_on_every_release() {
    for release in Release::KNOWN {
        assert_eq!(lint(&cluster(""), release).to_string(), "");
    }
    for edit in [
        "CPUs=8 => CPUs=4",
        "Name=gpu Type=a100 File=/dev/nvidia[0-1] => AutoDetect=nvml",
        "Include nodes.conf\nPartitionName=more Nodes=elsewhere",
        "Default=YES => OverTimeLimit=UNLIMITED MaxNodes=1k",
        "Prolog=/a\nProlog=/b",
        "=lab => =lab-2.5",
        "[0-1] => [0-1] Cores=2-3",
        "[0-1] => 0 Flags=amd_gpu_env\nNodeName=g[1-4] Name=gpu Type=a100 File=/dev/nvidia1",
        "CPUs=8 => CPUs=8 CoreSpecCount=3",
        "CPUs=8 => CPUs=8 CPUSpecList=0-1,7",
        "JobSubmitPlugins=job_submit/site_policy,lua2,ubs,LLNL\nMpiDefault=pmix_v5",
        "AuthAltTypes=jwt\nCredType=auth/munge\nBurstBufferType=lua",
        "JobAcctGatherParams=OverMemoryKill\nTaskPlugin=task/cgroup",
        "hunter2 => hunter2\nPurgeJobAfter=12\nPurgeStepAfter=30day",
        "Include more.conf\nPreemptMode=REQUEUE",
    ] {
        assert_eq!(lint(&cluster(edit), Release::V24_11).to_string(), "", "{edit}");
    }
}

#[test]
fn each_mistake_gives_one_finding_with_a_place_and_a_hint() {
    for (edit, expected) in [
        ("KillWiat=3", "did you mean `KillWait`?"),
        ("ConstrainCores=yes => ConstrainKmemSpace=yes", "no longer accepts"),
        ("ConstrainCores=yes => ConstrainDevices=yes", "jobs see every GPU"),
        ("MaxTime=1", "a key of a PartitionName line"),
        ("MetricsType=metrics/openmetrics", "until the cluster runs Slurm 25.11"),
        ("AccountingStoreJobComment=yes", "AccountingStoreFlags=job_comment"),
        ("PowerPlugin=x", "ignores `PowerPlugin`"),
        ("cons_tres => cons_res", "use `select/cons_tres`"),
        ("KillWait=1\nKillWait=2", "more than once"),
        ("KillWait=1 WaitTime=2", "its own line"),
        ("Prolog=", "has no value"),
        ("PartitionName=p Nodes= Hidden=YES", "has no value"),
        ("Prolog=\"/a#b\"", "does not close"),
        ("Prolog=/a b", "expected `Key=value`"),
        ("\u{feff}KillWait=1", "byte order mark"),
        ("SlurmdTimeout=65534", "from 0 to 65533"),
        ("WaitTime=010", "octal to Slurm, and means 8"),
        ("JobRequeue=yes", "write 1 or 0"),
        ("UsePAM=on", "not a boolean"),
        ("DefMemPerCPU=4G", "MiB"),
        ("DefMemPerCPU=1\nDefMemPerNode=2", "ignores `DefMemPerCPU`"),
        ("StateSaveLocation=state", "absolute path"),
        ("SrunPortRange=60001-60002", "has 2 of the 5 ports"),
        ("TaskProlog=prolog.sh", "`TaskProlog` needs an absolute path"),
        ("SlurmdLogFile=slurmd.log", "needs an absolute path"),
        ("MaxJobId=5", "leaves 5 ids"),
        ("ConstrainCores=yes => ConstrainRAMSpace=yes\nAllowedRAMSpace=0", "cannot go with"),
        (
            "AccountingStorageType=accounting_storage/slurmdbd\nAccountingStoragePort=7000",
            "`DbdPort` is 6819",
        ),
        (
            "AccountingStorageType=accounting_storage/slurmdbd && hunter2 => a\nDbdPort=7000",
            "`DbdPort` is 7000",
        ),
        ("SrunPortRange=9-1", "range of ports"),
        ("PreemptType=preempt/qos", "needs `PreemptMode=REQUEUE`"),
        ("PreemptMode=REQUEUE", "needs `PreemptType`"),
        ("PreemptType=preempt/qos\nPreemptMode=REQUEU", "did you mean `REQUEUE`?"),
        ("DebugFlags=\"Gres, Backfill\"", "remove the blanks"),
        ("DebugFlags=Metrics", "until the cluster runs Slurm 25.11"),
        ("ProctrackType=proctrack/cgroups", "did you mean `cgroup`?"),
        ("TaskPlugin=task/none,task/cgroup", "`none` among plugins"),
        ("ConstrainCores=yes => CgroupPlugin=disabled", "`ProctrackType=cgroup`"),
        ("hunter2 => hunter2\nPurgeJobAfter=1year", "not an age"),
        ("PartitionName=p SuspendTime=NONE", "write seconds"),
        ("PrivateData=jbos", "did you mean `jobs`?"),
        ("StateSaveLocation=/run/slurm", "every job would be lost"),
        ("SuspendTime=10m", "write seconds, with no unit"),
        ("[0-1] => [0-1] Cores=0-7", "g[1-4]: `Cores=0-7` goes beyond the node's last core"),
        ("[0-1] => [0-1] CPUs=4", "last core, which is 3"),
        ("[0-1] => [0-1] Cores=0,2-3", "a part of the socket with cores 0-1"),
        ("[0-1] => [0-1] Cores=3-0", "no list of cores"),
        ("AccountingStorageEnforce=limits", "needs an accounting database"),
        ("=lab => =my/lab", "cannot be a cluster's name"),
        ("SlurmctldHost=ctl1 => #", "names no controller"),
        ("SlurmctldHost=ctl1", "listed twice"),
        ("NodeName=g[4-5]", "g4: defined twice"),
        ("NodeName=all", "reserved"),
        ("NodeName=c[1:2]", "not `:`"),
        ("NodeName=c[1-2] NodeAddr=10.0.0.1", "too few entries"),
        ("NodeName=c1 NodeHostname=g1", "same host"),
        ("CPUs=8 => CPUs=7", "g[1-4]: 7 CPUs do not match 2 sockets x 2 cores x 2 threads"),
        ("RealMemory=900 => RealMemory=900 MemSpecLimit=900", "no memory for jobs"),
        ("CPUs=8 => CPUs=8 CoreSpecCount=4", "no core for jobs"),
        ("CPUs=8 => CPUs=8 CPUSpecList=8", "last CPU, which is 7"),
        ("CPUs=8 => CPUs=8 CPUSpecList=1-0", "no list of CPUs"),
        ("CPUs=8 => CPUs=8 CPUSpecList=0-3,4-7", "no CPU for jobs"),
        ("[0-1] => [0-1] Flags=no_gpu_env,opencl_env", "cannot go with another"),
        (
            "[0-1] => 0\nNodeName=g[1-4] Name=gpu Type=a100 File=/dev/nvidia1 Flags=no_gpu_env",
            "g[1-4]: `Flags` differs from that of an earlier `gpu` line",
        ),
        ("PartitionName=train", "partition train: defined twice"),
        ("PartitionName=default Nodes=g1", "reserved"),
        ("PartitionName=a,b", "cannot have this name"),
        ("PartitionName=p Nodes=g[3-6]", "no NodeName line defines g[5-6]"),
        ("PartitionName=p Default=yes", "train is already the default"),
        ("PartitionName=p Alternate=trian", "did you mean `train`?"),
        ("PartitionName=p MinNodes=3 MaxNodes=2", "MinNodes is over MaxNodes"),
        ("PartitionName=p State=open", "one of up, down"),
        ("Default=YES => DefaultTime=2-0", "is over MaxTime"),
        ("24:00:00 => 24:00", "write `24:00:00` for hours"),
        ("24:00:00 => 1d", "not a time"),
        ("GresTypes=gpu => #", "g[1-4]: `GresTypes` does not list `gpu`"),
        ("a100:2 => a100:4", "declares 4 of `gpu:a100`, but gres.conf has 2"),
        ("a100:2 => a100:two", "not a generic resource"),
        ("a100:2 => a100:1,gpu:1", "with and without a type"),
        ("Type=a100 => Type=h100", "gres.conf has 0"),
        ("g[1-4] Name => g[1-2] Name", "g[3-4]: gres.conf names no device files"),
        ("g[1-4] Name => g[1-5] Name", "g5: in gres.conf, but not in slurm.conf"),
        ("[0-1] => [0,0]", "lists /dev/nvidia0 twice"),
        ("[0-1] => [0-2] Count=2", "`File` names 3 devices"),
        ("[topology.conf]\nSwitchName=s Nodes=g[1-5]", "no line defines g5"),
    ] {
        let found = lint(&cluster(edit), Release::V24_11);
        let [one] = found.iter().collect::<Vec<_>>()[..] else { panic!("{edit}: [{found}]") };
        let text = format!("{} / {}", one.message, one.hint.as_ref().unwrap());
        assert!(one.place.is_some() && text.contains(expected), "{edit}: {text}");
    }
}

#[test]
fn a_flag_that_chooses_no_variables_may_differ_only_from_26_05() {
    let second = "NodeName=g[1-4] Name=gpu Type=a100 File=/dev/nvidia1 Flags=explicit";
    let files = cluster(&format!("[0-1] => 0 Flags=nvidia_gpu_env\n{second}"));
    let refuses = |release| lint(&files, release).has_errors();
    assert_eq!([Release::V25_11, Release::V26_05].map(refuses), [true, false]);
}

#[test]
fn what_the_cluster_already_runs_with_holds_up_no_other_change() {
    let errors = |found: Vec<Finding>| found.iter().filter(|it| it.diagnostic.is_error()).count();
    let (running, release) = (cluster("StateSaveLocation=/tmp/slurm"), Release::V24_11);
    for (edit, expected) in [("/tmp/slurm\nKillWait=9", 0), ("/tmp/other", 1)] {
        let files = cluster(&format!("StateSaveLocation={edit}"));
        assert_eq!(errors(new_findings(&files, Some(&running), release)), expected);
        assert_eq!(errors(new_findings(&files, None, release)), 1);
    }
    let files = cluster("StateSaveLocation=/tmp/slurm\nDebugFlags=FrontEnd");
    let [found] = &findings_of_upgrade(&files, release, Release::V25_05)[..] else { panic!() };
    assert_eq!(found.diagnostic.message, "Slurm 25.05 no longer has `DebugFlags=FrontEnd`");
}

#[test]
fn findings_name_their_subject_and_fold_across_lines() {
    let files = cluster("NodeName=c1 wieght=1\nNodeName=c2 wieght=1 && 24:00:00 => 24:00");
    let found = findings(&files, Release::V24_11);
    let subjects: Vec<_> = found.into_iter().map(|finding| finding.subject).collect();
    let nodes = Subject::nodes(File::Slurm, vec!["c1".into(), "c2".into()]);
    let expected = [
        Subject { key: Some("MaxTime".into()), ..Subject::partition("train") },
        Subject { key: Some("wieght".into()), ..nodes },
    ];
    assert_eq!(subjects, expected);
}

#[test]
fn no_part_of_a_misread_password_is_shown() {
    for password in ["a hunter2", "a hunter2=b", "\"hunter2"] {
        let found = lint(&cluster(&format!("hunter2 => {password}")), Release::V24_11);
        assert!(found.has_errors() && !format!("{found:?}").contains("hunter2"));
        assert!(found.iter().all(|it| it.place.as_ref().unwrap().source().is_secret()));
    }
}
