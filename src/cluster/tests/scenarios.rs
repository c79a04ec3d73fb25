//! Stories with a known outcome: what each change takes, and a kill at every point.

use itertools::Itertools;

use super::sim::Change::*;
use super::sim::*;
use crate::cluster::basics::{Daemon, paths};
use crate::cluster::state::{HostFile, Progress, membership};
use crate::slurm::Release;

/// One release for each set of rules.
pub const ERAS: [Release; 3] = [Release::V23_02, Release::V24_05, Release::V24_11];

const NEW_NODE: Change = Node("gpu3", Declares::Nothing);
const NEW_PARTITION: Change = Partition("debug", "all", 1);

fn busy(release: Release) -> Story {
    Story::busy(Spec::new(release), true)
}

fn apply() -> Event {
    Event::Apply(Apply::default())
}

fn prune() -> Apply {
    Apply { prune: true, ..Apply::default() }
}

fn limited(hosts: &[Name]) -> Apply {
    Apply { limit: hosts.into(), ..Apply::default() }
}

/// Applies, and returns all that was done other than writing files.
fn actions(story: &mut Story, apply: &Apply) -> String {
    story.apply(apply).unwrap();
    let is_action = |it: &&String| !it.contains(": write") && !it.contains(": mark");
    story.changes.iter().filter(is_action).sorted().join(", ")
}

/// Users submit as soon as it is killed.
pub fn kills(story: &Story, apply: Apply) -> impl Iterator<Item = Story> + use<> {
    story.kills(&Command::Apply(apply)).into_iter().update(|story| story.fleet.fill())
}

#[test]
fn the_least_that_is_enough_is_done() {
    for release in Release::KNOWN {
        let mut built = busy(release);
        built.tell(&[Event::Change(NEW_PARTITION), apply()]);
        let takes =
            |change| actions(built.clone().tell(&[Event::Change(change)]), &Apply::default());
        let (reloads, restarts) = (
            "gpu1: reload slurmd, gpu2: reload slurmd",
            "gpu1: restart slurmd, gpu2: restart slurmd",
        );
        let controllers = "ctl1: restart slurmctld, ctl2: restart slurmctld";
        let mut reconfigure = "ctl1: scontrol reconfigure, ctl2: restart slurmctld".to_owned();
        if release < Release::V23_11 {
            reconfigure += &format!(", {reloads}");
            assert_eq!(takes(Toggle("SchedulerType")), format!("{controllers}, {reloads}"));
        } else {
            assert_eq!(takes(Toggle("SchedulerType")), reconfigure);
        }
        let deferred = "leave the files to slurmctld's takeover";
        let no_restart = reconfigure.replace("restart slurmctld", deferred);
        assert_eq!(takes(Partition("debug", "all", 2)), no_restart);
        assert_eq!(takes(Toggle("AllowedRAMSpace")), reconfigure);
        assert_eq!(takes(Toggle("CommunicationParameters")), format!("{controllers}, {restarts}"));
        assert_eq!(takes(Toggle("DebugLevel")), "db: restart slurmdbd");
        for waits in [Toggle("TaskPlugin"), Node("gpu1", Declares::FewerGpus), RemoveNode("gpu2")] {
            assert_eq!(takes(waits), "");
        }
        let joining = takes(NEW_NODE);
        assert_eq!(joining.contains(restarts), release <= Release::V24_05, "{joining}");
        assert_eq!(joining.contains("reconfigure"), release > Release::V24_05, "{joining}");
    }
}

#[test]
fn a_slurmd_that_a_new_nodes_reboot_started_is_restarted() {
    let mut story = busy(Release::NEWEST);
    let other = &story.fleet.host("gpu1").state;
    let content = membership(&other.member_of().unwrap(), Progress::Blank).as_bytes().into();
    let begun = HostFile { content, ..other.files[paths::MEMBER].clone() };
    story.fleet.host("gpu3").put(paths::MEMBER, begun);
    story.fleet.host("gpu3").spawn(Daemon::Slurmd);
    let done = actions(story.tell(&[Event::Change(NEW_NODE)]), &Apply::default());
    assert!(done.contains("gpu3: restart slurmd"), "{done}");
}

#[test]
fn what_would_lose_jobs_is_refused_with_nothing_written() {
    for change in [Rename, Toggle("SelectType"), Toggle("SlurmctldPort")] {
        let mut story = busy(Release::NEWEST);
        let ended = story.tell(&[Event::Change(change)]).apply(&Apply::default());
        assert!(matches!(ended, Err(Stopped::Refused(_))) && story.changes.is_empty());
    }
}

#[test]
fn a_first_apply_is_finished_wherever_it_is_killed() {
    for mut story in kills(&Story::blank(Spec::new(Release::V24_05), true), Apply::default()) {
        story.assert_converges();
    }
}

#[test]
fn a_node_joins_or_stays_out_wherever_its_apply_is_killed() {
    for release in ERAS {
        let mut story = busy(release);
        for mut story in kills(story.tell(&[Event::Change(NEW_NODE)]), limited(&["gpu3"])) {
            story.clone().assert_converges();
            story.tell(&[Event::Revert]).assert_converges();
        }
    }
}

#[test]
fn a_killed_prune_can_be_finished_or_taken_back() {
    let mut story = busy(Release::V24_05);
    for mut story in kills(story.tell(&[Event::Change(RemoveNode("gpu2"))]), prune()) {
        story.clone().tell(&[Event::Revert]).assert_converges();
        let goal = story.tell(&[Event::Apply(prune())]).assert_converges();
        assert_eq!(goal.config.files.slurm.nodes().len(), 1);
    }
}

#[test]
fn a_partition_that_a_killed_prune_closed_opens_again() {
    let mut story = busy(Release::V24_11);
    story.tell(&[Event::Change(NEW_PARTITION)]).apply(&prune()).unwrap();
    story.tell(&[Event::Change(Partition("batch", "all", 1)), apply()]);
    for mut story in kills(story.tell(&[Event::Change(RemovePartition("debug"))]), prune()) {
        story.tell(&[Event::Revert]).assert_converges();
    }
}

#[test]
fn a_limit_leaves_other_changes_outside_alone() {
    let mut story = busy(Release::V24_11);
    let pending = [NEW_NODE, Toggle("AllowedRAMSpace"), Toggle("DebugLevel")].map(Event::Change);
    story.tell(&pending).apply(&limited(&["gpu3"])).unwrap();
    assert!(story.fleet.queue().unwrap().nodes["gpu3"].state.is_in_service());
    story.tell(&[Event::Edit("gpu1", Edit::Key)]).apply(&limited(&["gpu2"])).unwrap();
    assert_eq!(story.changes, ["gpu2: write /etc/slurm/cgroup.conf", "gpu2: reload slurmd"]);
}

#[test]
fn an_admins_drain_outlasts_a_rebuild_and_a_prune() {
    let mut story = busy(Release::V24_11);
    story.tell(&[Event::Drain("gpu2"), Event::Reinstall("gpu2")]).assert_converges();
    assert_eq!(story.fleet.reasons["gpu2"], "bad fan");
    story.tell(&[Event::Change(RemoveNode("gpu2"))]).apply(&prune()).unwrap();
}

#[test]
fn a_new_primary_waits_for_drained_and_empty_nodes_before_23_11() {
    let mut story = busy(Release::V23_02);
    let primary = Event::Change(Controllers(&["ctl2", "ctl1"]));
    for event in [primary, Event::Drain("gpu1"), Event::Drain("gpu2")] {
        assert!(matches!(story.tell(&[event]).apply(&Apply::default()), Err(Stopped::Refused(_))));
    }
    for mut story in kills(story.tell(&[Event::EndJobs]), Apply::default()) {
        assert!(story.apply(&Apply::default()).is_ok() && story.fleet.active == Some("ctl2"));
    }
}

#[test]
fn a_backup_without_the_state_stays_stopped_even_as_the_new_primary() {
    let mut story = Story::busy(Spec::new(Release::V24_11), false);
    story.tell(&[Event::Change(Controllers(&["ctl2", "ctl1"]))]).assert_converges();
    assert_eq!(story.fleet.active, Some("ctl1"));
}

#[test]
fn jobs_under_an_unfinished_change_survive_when_the_controllers_die_too() {
    for change in [NEW_PARTITION, Toggle("SelectType")] {
        let mut story = busy(Release::V24_11);
        for mut story in
            kills(story.tell(&[Event::EndJobs, Event::Change(change)]), Apply::default())
        {
            story.tell(&[Event::SwitchOff("ctl2"), Event::SwitchOff("ctl1"), Event::Revert]);
            story.fleet.host("ctl1").power = Power::Up;
            story.tell(&[apply()]).assert_converges();
        }
    }
}

#[test]
fn jobs_under_an_unfinished_change_survive_a_second_kill() {
    let mut story = busy(Release::V23_02);
    story.tell(&[Event::EndJobs, Event::Change(Toggle("SelectType")), Event::Change(NEW_NODE)]);
    let started =
        |story: &Story| story.changes.last().is_some_and(|it| it == "ctl1: start slurmctld");
    let mut story = kills(&story, Apply::default()).find(started).unwrap();
    for mut story in kills(story.tell(&[Event::Change(Toggle("MinJobAge"))]), Apply::default()) {
        story.tell(&[Event::Revert]).assert_converges();
    }
}

#[test]
fn a_controller_with_an_old_record_keeps_what_the_other_added() {
    let mut story = busy(Release::V24_11);
    story.tell(&[Event::SwitchOff("ctl1"), Event::Change(NEW_NODE), apply(), Event::Submit]);
    story.tell(&[Event::SwitchOff("ctl2"), Event::Boot("ctl1")]);
    story.clone().tell(&[Event::Change(RemoveNode("gpu3")), apply()]).assert_converges();
    story.tell(&[Event::Change(Node("gpu3", Declares::FewerGpus)), apply()]).assert_converges();
}

#[test]
fn a_node_that_a_new_record_lacks_keeps_its_hardware_under_its_jobs() {
    let mut story = busy(Release::V24_11);
    story.tell(&[
        Event::CutOff("gpu2"),
        Event::Reinstall("ctl1"),
        Event::Reinstall("ctl2"),
        apply(),
    ]);
    let goal = story.tell(&[Event::Change(Node("gpu2", Declares::FewerGpus))]).assert_converges();
    assert!(!goal.deferred.is_empty());
}

#[test]
fn jobs_in_a_partition_that_was_added_by_hand_survive() {
    for release in ERAS {
        busy(release).tell(&[Event::PartitionByHand, Event::Submit]).assert_converges();
    }
}

#[test]
fn a_new_kind_of_node_joins_with_a_limit_and_leaves_the_default_partition() {
    let nodes = [("gpu2", Declares::Nothing)].into();
    let mut story = Story::busy(Spec { nodes, ..Spec::new(Release::V24_11) }, true);
    story.tell(&[Event::Change(Node("gpu1", Declares::OtherType))]);
    story.apply(&limited(&["gpu1"])).unwrap();
    assert!(story.assert_converges().config.files.slurm.partitions()["a100"].is_default());
}

#[test]
fn a_partition_whose_nodes_await_an_upgrade_is_not_pruned() {
    let mut story = busy(Release::V24_11);
    story.tell(&["gpu1", "gpu2"].map(|node| Event::Change(Node(node, Declares::OtherType))));
    let jobs = story.fleet.jobs.len();
    assert_eq!(actions(&mut story, &prune()), "");
    assert_eq!(story.fleet.jobs.len(), jobs);
}

#[test]
fn a_member_that_is_no_longer_a_controller_hands_over() {
    let mut story = Story::busy(Spec { dbd: Some("ctl1"), ..Spec::new(Release::V24_11) }, true);
    story.tell(&[Event::Change(Controllers(&["ctl2"]))]).apply(&Apply::default()).unwrap();
    assert_eq!(story.fleet.active, Some("ctl2"));
    story.assert_converges();
}

#[test]
fn a_blank_controller_is_not_started_beside_one_that_left_the_inventory() {
    let mut story = busy(Release::V24_11);
    story.tell(&[Event::Change(Controllers(&["ctl2"])), Event::Reinstall("ctl2")]);
    assert!(matches!(story.apply(&Apply::default()), Err(Stopped::Refused(_))));
    story.tell(&[Event::SwitchOff("ctl1")]).apply(&Apply::default()).unwrap();
}

#[test]
fn a_backup_is_rebuilt_with_a_limit_beside_a_primary_that_was_edited_by_hand() {
    let mut story = busy(Release::V24_11);
    story.tell(&[Event::PartitionByHand, Event::Reinstall("ctl2")]);
    story.apply(&limited(&["ctl2"])).unwrap();
    story.assert_converges();
}
