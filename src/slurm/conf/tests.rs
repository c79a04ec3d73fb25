use itertools::Itertools;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::slurm::{Release, changes, lint};

pub const CLUSTER: &str = "\
[gres.conf]
NodeName=g[1-4] Name=gpu Type=a100 File=/dev/nvidia[0-1]
[cgroup.conf]
ConstrainCores=yes
[slurmdbd.conf]
StoragePass=hunter2
[slurm.conf]
ClusterName=lab
SlurmctldHost=ctl1
SelectType=select/cons_tres
GresTypes=gpu
NodeName=g[1-4] CPUs=8 Sockets=2 CoresPerSocket=2 ThreadsPerCore=2 RealMemory=900 Gres=gpu:a100:2
PartitionName=train Nodes=g[1-4] MaxTime=24:00:00 Default=YES
";

/// Parses files written one after the other, each under a `[name]` line.
pub fn files(text: &str) -> ConfSet {
    let mut texts = BTreeMap::<File, String>::new();
    let mut file = File::Slurm;
    for line in text.split_inclusive('\n') {
        match File::named(line.trim().trim_matches(['[', ']'])) {
            Some(next) => file = next,
            None => texts.entry(file).or_default().push_str(line),
        }
    }
    ConfSet::parse(|file| texts.get(&file).map(|text| Source::new(file.name(), text)))
}

/// [`CLUSTER`] after edits separated by ` && `: `old => new` replaces, anything else is appended.
pub fn cluster(edits: &str) -> ConfSet {
    files(&edits.split(" && ").fold(CLUSTER.into(), |text: String, edit| {
        match edit.split_once(" => ") {
            Some((old, new)) => {
                assert!(text.contains(old), "{old}");
                text.replace(old, new)
            }
            None => format!("{text}{edit}\n"),
        }
    }))
}

#[test]
fn lines_are_read_as_slurm_reads_them() {
    let conf = files(
        "killwait = 3 # comment\r\nKillWait=4\r\nMailDomain=\"a b\"\nLicenses=a\\#b\\\\c\n\
         TmpFS=/t\\ # goes on\nmp\n\tinclude /etc/slurm/more.conf\n",
    )
    .slurm;
    assert!(conf.problems().is_empty());
    let values = ["KILLWAIT", "MailDomain", "Licenses", "TmpFS"].map(|key| conf.get(key).unwrap());
    assert_eq!(values, ["4", "a b", r"a#b\c", "/tmp"]);
    assert_eq!(conf.settings()[0].key, "KillWait");
    assert_eq!(conf.setting("MailDomain").unwrap().place.to_string(), "slurm.conf:3:1");
    assert_eq!(conf.includes()[0].value, "/etc/slurm/more.conf");
}

#[test]
fn defaults_sets_and_address_lists_are_resolved() {
    let conf = files(
        "SlurmctldHost=a(10.0.0.1)\nSlurmctldHost=b\n\
         NodeName=DEFAULT CPUs=4 RealMemory=10\nNodeName=DEFAULT RealMemory=20\n\
         NodeName=g[1-2] NodeAddr=10.0.1.[7-8] \\\n  Features=ib\nNodeName=c1 CPUs=2\n\
         NodeSet=fast Feature=ib\nPartitionName=DEFAULT MaxTime=5\n\
         PartitionName=p Nodes=fast,g1\nPartitionName=q Nodes=ALL MaxTime=9\n",
    )
    .slurm;
    assert!(conf.problems().is_empty());
    assert_eq!(conf.controllers()[0].address.as_deref(), Some("10.0.0.1"));
    let g2 = ["CPUs", "RealMemory", "NodeAddr"].map(|key| conf.nodes()["g2"].get(key).unwrap());
    assert_eq!(g2, ["4", "20", "10.0.1.8"]);
    assert_eq!(conf.nodes()["c1"].hardware().sockets, 2);
    let partitions = conf.partitions().values();
    let seen = partitions.map(|it| (it.members().join(","), it.get("MaxTime").unwrap()));
    assert_eq!(seen.collect_vec(), [("g1,g2".into(), "5"), ("g1,g2,c1".into(), "9")]);
}

#[test]
fn included_files_are_read_once_given() {
    let more = |_: &Setting| Some(Source::new("more.conf", "NodeName=g1\nInclude more.conf"));
    let source = Source::new("slurm.conf", "Include more.conf");
    let conf = Conf::parse_including(File::Slurm, &source, &more);
    assert_eq!(conf.nodes()["g1"].place().to_string(), "more.conf:1:1");
    assert_eq!(conf.problems().to_string(), "more.conf:2:1: these `Include` lines form a loop");
}

#[test]
fn only_some_ways_to_enforce_demand_associations() {
    let demands = |line: &str| files(line).slurm.demands_associations();
    assert!(demands("accountingstorageenforce = nosteps,Limits") && !demands(""));
    for flags in ["none", "0", "NoJobs,nosteps"] {
        assert!(!demands(&format!("AccountingStorageEnforce={flags}")), "{flags}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn a_written_value_is_read_back(text in r#"[aAé #="\\\n]{0,8}"#) {
        if let Ok(written) = keys::write_value("MailProg", &text) {
            let conf = files(&format!("MailProg={written}\nKillWait=1\n")).slurm;
            prop_assert_eq!((conf.get("MailProg"), conf.get("KillWait")), (Some(&*text), Some("1")));
        }
    }

    #[test]
    fn any_text_is_checked_and_equals_itself(
        text in r#"(NodeName=|PartitionName=|Nodes=|Gres=|CPUs=|Include |\[gres.conf\]|[g1é:, #="\\\n\[\]-]){0,24}"#,
    ) {
        let files = files(&text);
        prop_assert!(lint(&files, Release::V24_11).iter().all(|it| it.place.is_some() && it.hint.is_some()));
        prop_assert_eq!(changes(&files, &files, Release::V24_11), []);
    }
}
