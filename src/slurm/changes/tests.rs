use super::*;
use crate::slurm::conf::tests::cluster;

fn plan(old: &str, new: &str, release: Release) -> String {
    let found = changes(&cluster(old), &cluster(new), release);
    let mut lines = found.iter().map(|Difference { what, effect, membership, .. }| {
        format!("{what}: {effect}{}", if *membership { " (membership)" } else { "" })
    });
    lines.join("; ")
}

#[test]
fn spelling_is_no_difference() {
    for edit in [
        "# a comment",
        "ClusterName=lab => clustername = LAB",
        "24:00:00 => 1-0",
        "Nodes=g[1-4] => Nodes=g4,g[1-3]",
        "Nodes=g[1-4] => Nodes=ALL State=UP Hidden=NO",
        "Default=YES => default=true",
        "CPUs=8 Sockets=2 => SocketsPerBoard=2 Weight=1 NodeAddr=g[1-4]",
        "SlurmdTimeout=300\nAuthType=auth/munge\nSwitchType=switch/none\nStateSaveLocation=/var/spool/",
        "CryptoType=crypto/munge",
        "SlurmctldHost=ctl1 => ControlMachine=ctl1",
        "[0-1] => 0 Count=1\nName=gpu Type=a100 File=/dev/nvidia1",
    ] {
        assert_eq!(plan("", edit, Release::V24_11), "", "{edit}");
    }
    assert_eq!(
        plan("TaskPlugin=task/cgroup,task/affinity", "TaskPlugin=affinity,cgroup", Release::V22_05),
        ""
    );
}

#[test]
fn each_change_takes_what_slurm_needs() {
    for (edit, expected) in [
        ("24:00:00 => 7-0", "partition train MaxTime: 24:00:00 -> 7-0: a reconfigure"),
        ("=lab => =other", "slurm.conf ClusterName: lab -> other: refused"),
        ("StateSaveLocation=/new", "slurm.conf StateSaveLocation: unset -> /new: refused"),
        ("Include more.conf", "slurm.conf Include: unset -> more.conf: refused"),
        (
            "cons_tres => linear",
            "slurm.conf SelectType: select/cons_tres -> select/linear: an empty cluster",
        ),
        ("SlurmdPort=7000", "slurm.conf SlurmdPort: unset -> 7000: an empty cluster"),
        ("PrologFlags=Contain", "slurm.conf PrologFlags: unset -> Contain: empty nodes"),
        ("PrologFlags=Alloc", "slurm.conf PrologFlags: unset -> Alloc: a reconfigure"),
        ("JobContainerType=tmpfs", "slurm.conf JobContainerType: unset -> tmpfs: empty nodes"),
        ("PowerPlugin=x", "slurm.conf PowerPlugin: unset -> x: nothing"),
        ("CPUs=8 => CPUs=4", "slurm.conf CPUs of g[1-4]: empty nodes"),
        ("CPUs=8 => CPUs=8 Feature=ib", "slurm.conf Features of g[1-4]: a reconfigure"),
        ("[0-1] => [2-3]", "gres.conf File of g[1-4]: empty nodes"),
        (
            "[0-1] => [0-1] Cores=0-1",
            "gres.conf Cores of g[1-4]: a restart of slurmctld and slurmd",
        ),
        ("Cores=yes => Cores=no", "cgroup.conf ConstrainCores: yes -> no: a reconfigure"),
        ("hunter2 => x", "slurmdbd.conf StoragePass: (hidden) -> (hidden): a restart of slurmdbd"),
        ("JobCompLoc=http://u:pw@es", "slurm.conf JobCompLoc: unset -> (hidden): a reconfigure"),
        ("[slurmdbd.conf]\nStorageLoc=b", "slurmdbd.conf StorageLoc: unset -> b: refused"),
        ("Nodes=g[1-4] => Nodes=g[1-3]", "partition train loses g4: a reconfigure"),
        (
            "=train => =new",
            "add partition new: a reconfigure; remove partition train: a reconfigure",
        ),
        ("ctl1 => ctl2", "controllers: ctl1 -> ctl2: an empty cluster"),
        (
            "SlurmctldHost=b",
            "controllers: ctl1 -> ctl1,b: a restart of slurmctld and slurmd (membership)",
        ),
    ] {
        assert_eq!(plan("", edit, Release::V24_11), expected);
    }
}

#[test]
fn a_new_node_is_only_about_membership() {
    let topology = "[topology.conf]\nSwitchName=s Nodes=g[1-4]";
    let grown = format!("{topology} && g[1-4] => g[1-5]");
    for release in Release::KNOWN {
        let found = changes(&cluster(topology), &cluster(&grown), release);
        assert!(found.len() == 3 && found.iter().all(|it| it.membership));
        let stops = found[0].effect == Effect::StopControllersAndRestartNodes;
        assert_eq!(stops, release <= Release::V24_05);
        let shrunk = changes(&cluster(&grown), &cluster(topology), release);
        assert_eq!(shrunk[0].what.to_string(), "remove g5");
    }
}

#[test]
fn rules_and_defaults_follow_the_release() {
    assert!(plan("", "MaxJobCount=5", Release::V23_02).ends_with("a restart of slurmctld"));
    assert!(plan("", "MaxJobCount=5", Release::V23_11).ends_with("a reconfigure"));
    let unset = "SelectType=select/cons_tres => #";
    assert!(plan(unset, "", Release::V23_02).ends_with("an empty cluster"));
    assert_eq!(plan(unset, "", Release::V23_11), "");
    assert!(plan("cons_tres => cons_res", "", Release::V22_05).ends_with("slurmctld and slurmd"));
}

#[test]
fn a_new_primary_needs_empty_nodes_until_steps_learn_of_it() {
    for release in Release::KNOWN {
        let effect = |new: &str| {
            let with = |list: &str| cluster(&format!("SlurmctldHost=ctl1 => SlurmctldHost={list}"));
            changes(&with("ctl1,ctl2"), &with(new), release)[0].effect
        };
        for new in ["ctl2,ctl1", "ctl2", "ctl3,ctl1,ctl2", "ctl1(192.0.2.9),ctl2"] {
            assert_eq!(effect(new) == Effect::EmptyNodes, release < Release::V23_11, "{new}");
        }
        for new in ["ctl1", "ctl1,ctl3"] {
            assert_eq!(effect(new), Effect::Restart(Daemons::CLUSTER), "{new}");
        }
    }
}

#[test]
fn whatever_renumbers_devices_needs_empty_nodes() {
    let with = |gres: &str, lines: &str| {
        let lines = lines.replace("; ", "\nName=").replace(" F", " File=/dev/nvidia");
        format!("gpu:a100:2 => {gres} && gpu Type=a100 File=/dev/nvidia[0-1] => {lines}")
    };
    let same = with("gpu:2", "gpu F[0-1]");
    let mixed = with("gpu:a:1,gpu:b:1,nic:1", "gpu Type=a F0; gpu Type=b F1; nic F9");
    let files = "gres.conf File of g[1-4]: empty nodes";
    for (old, gres, lines, expected) in [
        (&same, "gpu:2", "gpu F[1,0]", files),
        (&same, "gpu:2", "gpu F1; gpu F0", files),
        (&same, "gpu:2", "gpu F0; gpu F1", ""),
        (&mixed, "gpu:a:1,gpu:b:1,nic:1", "gpu Type=b F0; gpu Type=a F1; nic F9", files),
        (&mixed, "nic:1,gpu:a:1,gpu:b:1", "nic F9; gpu Type=b F1; gpu Type=a F0", ""),
        (
            &mixed,
            "gpu:b:1,gpu:a:1,nic:1",
            "gpu Type=a F0; gpu Type=b F1; nic F9",
            &format!("slurm.conf Gres of g[1-4]: empty nodes; {files}"),
        ),
    ] {
        assert_eq!(plan(old, &with(gres, lines), Release::V24_11), expected, "{gres} {lines}");
    }
}

#[test]
fn unread_includes_cannot_change_places() {
    let found = plan("Include a\nInclude b", "Include b\nInclude a", Release::V24_11);
    assert_eq!(found, "slurm.conf Include: a,b -> b,a: refused");
}

#[test]
fn accounting_can_be_added_but_not_moved() {
    let on = |host| {
        format!("AccountingStorageType=accounting_storage/slurmdbd\nAccountingStorageHost={host}")
    };
    assert!(!plan("", &on("a"), Release::V24_11).contains("refused"));
    assert!(plan(&on("a"), &on("b"), Release::V24_11).ends_with("refused"));
}

#[test]
fn one_cause_on_ten_thousand_nodes_is_one_difference_and_one_finding() {
    let large = "g[1-4] => g[1-10000]";
    let edited = format!("{large} && a100:2 => a100:4");
    assert_eq!(plan(large, &edited, Release::V24_11), "slurm.conf Gres of g[1-10000]: empty nodes");
    assert_eq!(crate::slurm::lint(&cluster(&edited), Release::V24_11).iter().count(), 1);
}
