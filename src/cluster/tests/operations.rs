//! Every command, on every release: shown by `--check`, then killed after each step and finished.

use itertools::Itertools;

use super::sim::Change::*;
use super::sim::*;
use crate::cluster::basics::paths;
use crate::slurm::Release;
use crate::slurm::output::Job;
use crate::slurm::partitions::State;

const PRUNE: Command = Command::Apply(Apply { limit: Vec::new(), prune: true, killed_after: None });

/// With jobs everywhere, and a node and a partition that an admin has taken out.
pub fn busy(release: Release) -> Story {
    let keeps_states = [Release::V23_02, Release::V24_05, Release::V25_11].contains(&release);
    let keys = Vec::from_iter(keeps_states.then_some("ReconfigFlags"));
    let mut story = Story::busy(Spec { keys, ..Spec::new(release) }, true);
    story.tell(&[Event::Drain("gpu2"), Event::Partition(State::Down)]);
    story
}

pub fn after(mut story: Story, changes: &[Change]) -> Story {
    changes.iter().for_each(|change| story.spec.change(change));
    story
}

fn applied(story: Story, changes: &[Change]) -> Story {
    let mut story = after(story, changes);
    story.apply(&Apply::default()).unwrap();
    story
}

/// The stories that a kill can leave, after users have submitted what they could.
pub fn kills(story: &Story, command: &Command) -> impl Iterator<Item = Story> + use<> {
    let (mut dry, mut real) = (story.clone(), story.clone());
    dry.check(command).unwrap();
    real.run(command).unwrap();
    assert_eq!(dry.shown, real.shown, "--check shows other steps than the run takes");
    assert!(dry.changes.is_empty() && !real.changes.is_empty());
    story.kills(command).into_iter().enumerate().map(|(index, mut story)| {
        if index % 2 == 0 {
            story.fleet.resume_leader();
        }
        story.fleet.fill();
        story
    })
}

/// The command must leave nothing for an apply to do, and the admin's drain as it was.
#[track_caller]
pub fn assert_settled(story: &mut Story) {
    let changes = story.changes.clone();
    let goal = story.apply(&Apply::default()).unwrap();
    assert_eq!(story.changes, [""; 0], "these were left by {changes:?}");
    story.assert_reached(&goal);
    assert_eq!(story.fleet.reasons["gpu2"], "bad fan");
    assert!(goal.deferred.is_empty() && goal.deferred_version.is_none());
}

pub fn releases(story: &Story) -> Vec<Release> {
    story.fleet.machines.values().filter_map(|it| it.release()).dedup().collect()
}

#[test]
fn an_upgrade_of_slurm_is_finished_wherever_it_is_killed() {
    for release in Release::KNOWN {
        for mut story in kills(&after(busy(release), &[NewerSlurm]), &Command::Upgrade) {
            story.run(&Command::Upgrade).unwrap();
            assert_eq!(releases(&story), [story.spec.release]);
            assert_settled(&mut story);
        }
    }
}

#[test]
fn a_rollout_of_settings_and_hardware_is_finished_wherever_it_is_killed() {
    for release in Release::KNOWN {
        let story =
            after(busy(release), &[Toggle("TaskPlugin"), Node("gpu1", Declares::FewerGpus)]);
        for mut story in kills(&story, &Command::Upgrade) {
            story.run(&Command::Upgrade).unwrap();
            assert_settled(&mut story);
        }
    }
}

#[test]
fn an_abort_is_finished_wherever_it_is_killed() {
    for release in Release::KNOWN {
        let upgrades =
            after(busy(release), &[Node("gpu1", Declares::FewerGpus)]).kills(&Command::Upgrade);
        let waiting =
            upgrades.into_iter().find(|it| it.fleet.reasons.contains_key("gpu1")).unwrap();
        for mut story in kills(&waiting, &Command::Abort) {
            story.run(&Command::Abort).unwrap();
            assert_settled(story.tell(&[Event::Revert]));
        }
    }
}

/// Killed once a new controller runs.
fn upgraded_control_plane(release: Release) -> Story {
    let kills = after(busy(release), &[NewerSlurm]).kills(&Command::Upgrade);
    kills
        .into_iter()
        .find(|it| it.changes.iter().any(|it| it.starts_with("ctl1: switch to")))
        .unwrap()
}

#[test]
fn the_rollback_of_a_release_is_finished_wherever_it_is_killed() {
    for release in Release::KNOWN {
        for mut story in kills(&upgraded_control_plane(release), &Command::Rollback) {
            let is_open =
                |it: &Story| it.fleet.observe(&it.spec.write().cluster).journal.slurm.is_some();
            match is_open(&story).then(|| story.run(&Command::Rollback)) {
                Some(Err(Stopped::Refused(found))) => {
                    assert!(
                        found.to_string().contains("since the backup") && story.changes.is_empty()
                    );
                    story.run(&Command::Upgrade).unwrap();
                }
                ended => {
                    ended.transpose().unwrap();
                    assert_eq!(releases(story.tell(&[Event::Revert])), [release]);
                }
            }
            assert_settled(&mut story);
        }
    }
}

#[test]
fn an_upgrade_is_undone_wherever_the_control_planes_is_killed() {
    let kills = after(busy(Release::V24_11), &[NewerSlurm]).kills(&Command::Upgrade).into_iter();
    let has_begun = |it: &Story| it.fleet.observe(&it.spec.write().cluster).journal.slurm.is_some();
    let spares_nodes = |it: &Story| it.fleet.machines["gpu1"].release() == Some(Release::V24_11);
    for mut story in kills.filter(has_begun).take_while(spares_nodes) {
        story.run(&Command::Rollback).unwrap();
        assert_eq!(releases(&story), [Release::V24_11]);
        assert_settled(story.tell(&[Event::Revert]));
    }
}

#[test]
fn a_rollback_that_would_lose_something_changes_nothing() {
    let spoilers: [(fn(&mut Fleet), _); 4] = [
        (|fleet| fleet.backup.dump = None, "db: the dump is missing"),
        (|fleet| fleet.backup.state = None, "ctl1: the state's copy is missing"),
        (|fleet| fleet.host("db").database.edits += 1, "db: the database has changed"),
        (Fleet::fill, "ctl1: the queue has changed"),
    ];
    for (spoil, expected) in spoilers {
        let mut story = upgraded_control_plane(Release::V24_11);
        spoil(&mut story.fleet);
        let Err(Stopped::Refused(found)) = story.run(&Command::Rollback) else {
            panic!("{expected}")
        };
        assert!(found.to_string().contains(expected) && story.changes.is_empty(), "{found}");
    }
}

#[test]
fn a_rollback_is_finished_wherever_it_is_killed() {
    for release in Release::KNOWN {
        let before = applied(busy(release), &[Partition("batch", "gpu_nodes", 1)]);
        let mut changed = applied(
            before.clone(),
            &[Partition("debug", "all", 1), Node("cpu1", Declares::Nothing), Toggle("DebugLevel")],
        );
        changed.spec = before.spec;
        changed.tell(&[Event::SwitchOff("cpu1")]);
        for mut story in kills(&changed, &Command::Rollback) {
            let is_leaving = |job: &Job| job.names_partition("debug") || job.names_partition("cpu");
            if story.fleet.jobs.iter().any(|(job, _)| is_leaving(job)) {
                assert!(matches!(story.run(&Command::Rollback), Err(Stopped::Refused(_))));
                story.fleet.jobs.retain(|(job, _)| !is_leaving(job));
            }
            let record = story.fleet.observe(&story.spec.write().cluster).record.unwrap();
            if record.rolling_back_to.is_some()
                || story.fleet.queue().is_none_or(|it| it.nodes.len() == 3)
            {
                story.run(&Command::Rollback).unwrap();
            }
            assert_eq!(story.fleet.queue().unwrap().nodes.len(), 2);
            story.assert_converges();
        }
    }
}

#[test]
fn a_prune_is_finished_wherever_it_is_killed() {
    for release in Release::KNOWN {
        let mut story = applied(busy(release), &[Node("cpu1", Declares::Nothing)]);
        for mut story in
            kills(&after(story.tell(&[Event::Submit]).clone(), &[RemoveNode("cpu1")]), &PRUNE)
        {
            story.run(&PRUNE).unwrap();
            assert_eq!(story.fleet.queue().unwrap().nodes.len(), 2);
            assert_settled(&mut story);
        }
    }
}

#[test]
fn an_apply_is_finished_wherever_it_is_killed() {
    for release in Release::KNOWN {
        let story = after(busy(release), &[Node("gpu3", Declares::Nothing), Toggle("MinJobAge")]);
        for mut story in kills(&story, &Command::Apply(Apply::default())) {
            story.apply(&Apply::default()).unwrap();
            assert_settled(&mut story);
        }
    }
}

#[test]
fn a_stop_on_an_empty_queue_leaves_the_partitions_as_they_were_wherever_it_is_killed() {
    for release in Release::KNOWN {
        let mut story = applied(busy(release), &[Node("cpu1", Declares::Nothing)]);
        story.tell(&[Event::EndJobs, Event::Change(Toggle("SlurmctldPort"))]);
        for mut story in story.kills(&Command::Apply(Apply::default())) {
            story.assert_converges();
        }
    }
}

#[test]
fn a_key_rotation_is_finished_wherever_it_is_killed() {
    for release in Release::KNOWN {
        let before = busy(release);
        for mut story in kills(&before, &Command::RotateKey(&[])) {
            if story.fleet.host("ctl1").state.files.contains_key(paths::NEXT_MUNGE_KEY) {
                assert!(matches!(story.apply(&Apply::default()), Err(Stopped::Refused(_))));
            }
            story.run(&Command::RotateKey(&[])).unwrap();
            assert!(story.fleet.machines["gpu1"].key() != before.fleet.machines["gpu1"].key());
            assert!(
                story
                    .fleet
                    .machines
                    .values()
                    .all(|it| !it.state.files.contains_key(paths::NEXT_MUNGE_KEY))
            );
            assert_eq!(story.fleet.job_ids()[..before.fleet.jobs.len()], before.fleet.job_ids());
            assert_settled(&mut story);
        }
    }
}

#[test]
fn a_rotation_leaves_only_an_idle_node_behind_and_apply_catches_it_up() {
    let mut story = busy(Release::V24_11);
    story.tell(&[Event::CutOff("gpu1")]);
    for behind in [&[][..], &["gpu1"]] {
        assert!(
            matches!(story.run(&Command::RotateKey(behind)), Err(Stopped::Refused(_)))
                && story.changes.is_empty()
        );
    }
    story.tell(&[Event::EndJobs]).run(&Command::RotateKey(&["gpu1"])).unwrap();
    story.tell(&[Event::Submit]).assert_converges();
}
