use itertools::Itertools;

use super::State::{Down, Drain, Inactive, Up};
use super::*;
use crate::diagnostic::Source;
use crate::slurm::{File, Release};

fn conf(text: &str) -> Conf {
    Conf::parse(File::Slurm, &Source::new("slurm.conf", format!("NodeName=n[1-2]\n{text}")))
}

fn states(pairs: &[(&str, State)]) -> States {
    pairs.iter().map(|&(name, state)| (name.into(), state)).collect()
}

/// What is laid over the file, and what scontrol is told once the controller has read it.
fn reread(old: &str, new: &str, found: &States, closings: &Closings, release: Release) -> String {
    let (old, new) = (conf(old), conf(new));
    let reread = Reread { found, closings, earlier: &[&old], conf: &new, release };
    let carried = reread.states_to_carry().into_iter().map(|(name, it)| format!("{name} {it}"));
    let updates = reread.updates_after(true).into_iter().map(|it| it.command()[1..].join(" "));
    carried.chain(updates).join("; ")
}

#[test]
fn a_state_set_by_hand_stays_unless_the_file_changes_it() {
    let (plain, down) = ("PartitionName=a", "PartitionName=a State=down");
    let keeping = |line| format!("ReconfigFlags=keeppartstate\n{line}");
    for (old, new, found, release, expected) in [
        (plain, plain.into(), Up, Release::V24_11, ""),
        (plain, plain.into(), Drain, Release::V24_11, "a DRAIN"),
        (down, down.into(), Up, Release::V22_05, "a UP"),
        (plain, "PartitionName=a State=UP".into(), Down, Release::V24_11, "a DOWN"),
        (down, plain.into(), Inactive, Release::V24_11, ""),
        (plain, keeping(plain), Down, Release::V24_11, ""),
        (plain, keeping(plain), Down, Release::V23_02, "a DOWN"),
        (plain, keeping(down), Up, Release::V24_11, "update PartitionName=a State=DOWN"),
    ] {
        let found = states(&[("a", found)]);
        assert_eq!(reread(old, &new, &found, &Closings::default(), release), expected, "{new}");
    }
}

#[test]
fn what_slurmforge_closed_returns_to_the_admins_state() {
    let mut closings = Closings::default();
    let closed = states(&[("a", Inactive), ("b", Inactive), ("c", Inactive)]);
    closings.note(&states(&[("a", Up), ("b", Down), ("c", Up)]), &closed);
    // A run that is repeated closes them again, and an admin has changed one since.
    closings.note(&closed, &closed);
    let found = states(&[("a", Inactive), ("b", Inactive), ("c", Drain)]);
    let file = "PartitionName=a\nPartitionName=b\nPartitionName=c\n";
    assert_eq!(reread(file, file, &found, &closings, Release::V24_11), "b DOWN; c DRAIN");
    assert_eq!(
        reread(
            file,
            &format!("{file}ReconfigFlags=KeepPartInfo"),
            &found,
            &closings,
            Release::V24_11
        ),
        "update PartitionName=a State=UP; update PartitionName=b State=DOWN"
    );
}

#[test]
fn scontrol_makes_the_changes_that_keep_part_info_hides() {
    for (old, new, expected) in [
        (
            "a MaxTime=60",
            "a MaxTime=90 Hidden=true",
            "update PartitionName=a Hidden=YES MaxTime=90",
        ),
        ("a MaxTime=60 QOS=x LLN=yes", "a", "update PartitionName=a LLN=NO MaxTime=UNLIMITED QOS="),
        ("a Nodes=n1", "a Nodes=ALL", "update PartitionName=a Nodes=n[1-2]"),
        ("a OverTimeLimit=5", "a\nOverTimeLimit=9", "update PartitionName=a OverTimeLimit=9"),
        ("a MaxMemPerNode=9", "a MaxMemPerCPU=2", "update PartitionName=a MaxMemPerCPU=2"),
        ("a", "a TRESBillingWeights=cpu=1", ""),
        ("a", "b Default=YES", "delete PartitionName=a; update PartitionName=b Default=YES"),
    ] {
        let [old, new] =
            [old, new].map(|it| format!("ReconfigFlags=KeepPartInfo\nPartitionName={it}"));
        let found = states(&[("a", Up)]);
        assert_eq!(reread(&old, &new, &found, &Closings::default(), Release::V24_11), expected);
    }
}

#[test]
fn states_come_off_the_file_without_a_trace() {
    let wanted = states(&[("a", Up), ("b", Drain)]);
    for text in [
        "PartitionName=a State=DOWN Nodes=\"\"\nPartitionName=b\nPartitionName=c\n",
        "partitionname = a \\\r\n  state=down # why\r\nPartitionName=DEFAULT MaxTime=5\r\n PartitionName=b",
    ] {
        let laid = with_states(text, &wanted);
        assert_eq!((&*without_states(&laid), states_laid_over(&laid)), (text, wanted.clone()));
        let differences =
            crate::slurm::changes::partition_changes(&conf(text), &conf(&laid), Release::NEWEST);
        assert_eq!(
            differences.iter().map(|it| it.what.to_string().to_uppercase()).collect_vec(),
            ["PARTITION A STATE: DOWN -> UP", "PARTITION B STATE: UNSET -> DRAIN"]
        );
    }
}

#[test]
fn the_saved_states_are_read_whole_or_not_at_all() {
    // Slurm 26.05 wrote this.
    let saved = hex::decode(
        "0000001150524f544f434f4c5f56455253494f4e002d00000000006b377f4300000000000000056d61696e00\
         00000000000005a0000000f0ffffffffffffffffffffffff00000000000000010001fffefffe000100010000\
         00000000000000000000000000000000000000000000000000000000000000000000000000096770755b312d\
         325d00000000000000000000000005736964650000000000ffffffff000000f0ffffffffffffffffffffffff\
         00000000000000000001fffefffe000100010002000000000000000000000000000000000000000000000000\
         00000000000000000000000000096770755b312d325d0000000000",
    )
    .unwrap();
    assert_eq!(parse_saved(&saved), Some(states(&[("main", Inactive), ("side", Drain)])));
    assert_eq!(parse_saved(&saved[..saved.len() - 1]), None);
}
