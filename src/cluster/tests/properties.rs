//! Random stories. `PROPTEST_CASES` and `PROPTEST_RNG_SEED` make a longer or another sweep.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::RngSeed;

use super::sim::*;
use crate::cluster::goal::Departed;
use crate::slurm::Release;
use crate::slurm::partitions::State;

fn change() -> impl Strategy<Value = Change> {
    use Declares::*;
    let (node, partition) = (|| select(&NODES[..]), || select(&["batch", "debug"][..]));
    let declares = select(&[Nothing, Nothing, LessMemory, FewerGpus, OtherType, Everything][..]);
    let controllers: &[&[Name]] = &[&["ctl1"], &["ctl2"], &["ctl1", "ctl2"], &["ctl2", "ctl1"]];
    let patterns = select(&["all", "gpu_nodes"][..]);
    prop_oneof![
        10 => (node(), declares).prop_map(|(name, declares)| Change::Node(name, declares)),
        4 => node().prop_map(Change::RemoveNode),
        5 => (partition(), patterns, 1..3_u8).prop_map(|it| Change::Partition(it.0, it.1, it.2)),
        2 => partition().prop_map(Change::RemovePartition),
        10 => select(&SETTINGS[..]).prop_map(|(_, key, _)| Change::Toggle(key)),
        3 => select(controllers).prop_map(Change::Controllers),
        1 => select(&["db", "ctl1"][..]).prop_map(Change::Database),
        1 => Just(Change::Rename),
    ]
}

fn mishap() -> impl Strategy<Value = Event> {
    let host = || prop_oneof![select(&HOSTS[..]), select(&CONTROLLERS[..])];
    let edit = select(&[Edit::Comment, Edit::Key][..]);
    prop_oneof![
        3 => Just(Event::Revert),
        2 => Just(Event::EndJobs),
        1 => Just(Event::PartitionByHand),
        4 => select(&[State::Down, State::Down, State::Up][..]).prop_map(Event::Partition),
        1 => select(&NODES[..]).prop_map(Event::Drain),
        2 => (host(), edit).prop_map(|(host, edit)| Event::Edit(host, edit)),
        1 => host().prop_map(Event::CutOff),
        3 => host().prop_map(Event::SwitchOff),
        2 => host().prop_map(Event::Boot),
        2 => host().prop_map(Event::Reinstall),
    ]
}

fn limit() -> impl Strategy<Value = Vec<Name>> {
    subsequence(&HOSTS[..], 1..4)
}

/// Changes and mishaps, an apply, and users who submit as soon as it has ended or was killed.
fn round() -> impl Strategy<Value = Vec<Event>> {
    let limit = prop_oneof![3 => Just(Vec::new()), 1 => limit()];
    let apply = (limit, any::<bool>(), prop::option::weighted(0.6, 0..45_usize));
    (vec(mishap(), 0..3), vec(change(), 0..3), apply).prop_map(|(mut events, changes, apply)| {
        let (limit, prune, killed_after) = apply;
        events.extend(changes.into_iter().map(Event::Change));
        events.extend([Event::Apply(Apply { limit, prune, killed_after }), Event::Submit]);
        events
    })
}

fn spec() -> impl Strategy<Value = Spec> {
    let controllers: &[&[Name]] = &[&["ctl1"], &["ctl1", "ctl2"], &["ctl1", "ctl2"]];
    let dbd = select(&[None, Some("db"), Some("ctl1")][..]);
    (select(&Release::KNOWN[..]), select(controllers), dbd)
        .prop_map(|(release, controllers, dbd)| Spec { controllers, dbd, ..Spec::new(release) })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 96,
        rng_seed: RngSeed::Fixed(4),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn no_story_loses_a_job_and_each_converges(
        spec in spec(),
        shares_state in prop::bool::weighted(0.8),
        events in vec(round(), 1..5).prop_map(|rounds| rounds.concat()),
        aftermath in vec(mishap(), 0..3),
    ) {
        Story::busy(spec, shares_state).tell(&events).tell(&aftermath).assert_converges();
    }

    #[test]
    fn files_depend_neither_on_the_limit_nor_on_which_hosts_are_up(
        spec in spec(),
        changes in vec(change(), 1..4),
        limit in limit(),
        down in subsequence(&["ctl2", "db", "gpu1", "gpu2", "login"][..], 0..4),
    ) {
        let mut story = Story::busy(spec, true);
        changes.iter().for_each(|change| story.spec.change(change));
        let written = story.spec.write();
        let goal = |story: &Story, limit: &[Name]| {
            let seen = story.fleet.observe(&written.cluster);
            written.goal(&seen, &written.limit(limit), &Departed::default())
        };
        let (whole, limited) = (goal(&story, &[]), goal(&story, &limit));
        prop_assume!(!whole.found.has_errors() && story.spec.controllers.contains(&"ctl1"));
        prop_assert!(limited.wanted.text == whole.wanted.text);
        if !limited.found.has_errors() && limited.changes_members() {
            prop_assert!(limited.config.text.has_members_of(&whole.config.text));
        }
        down.into_iter().for_each(|host| story.fleet.host(host).power = Power::Unreachable);
        prop_assert!(goal(&story, &[]).config.text.has_members_of(&whole.config.text));
    }
}
