//! Which nodes an upgrade switches under their jobs, and in which order it patches the hosts.

use itertools::Itertools;

use super::operations::{after, assert_settled, busy, kills, releases};
use super::sim::Change::*;
use super::sim::*;
use crate::cluster::basics::Daemon::{Slurmctld, Slurmd, Slurmdbd};
use crate::cluster::basics::{HostName, Version, paths};
use crate::cluster::state::journal::{ControlPlaneUpgrade, Journal, Phase};
use crate::cluster::state::{HostFile, Stored};
use crate::slurm::Release;

fn due(release: Release) -> Story {
    after(busy(release), &[NewerSlurm])
}

fn hosts_that<'a>(story: &'a Story, title: &str) -> Vec<&'a str> {
    let changes = story.changes.iter().filter_map(|it| it.split_once(": "));
    changes.filter(|(_, it)| it.starts_with(title)).map(|(host, _)| host).collect()
}

#[test]
fn a_new_release_drains_no_node_and_ends_no_job() {
    let mut story = due(Release::V24_11);
    let jobs = story.fleet.job_ids();
    story.run(&Command::Upgrade).unwrap();
    assert_eq!(story.fleet.job_ids(), jobs);
    assert_eq!(hosts_that(&story, "switch to")[3..], ["gpu1", "gpu2", "login"]);
    assert_eq!(hosts_that(&story, "stop slurmctld"), ["ctl2"]);
    assert!(story.fleet.tended.is_empty());
}

#[test]
fn nodes_drain_on_request_and_before_23_11() {
    let mut old = due(Release::V23_02);
    old.run(&Command::Upgrade).unwrap();
    assert_eq!(old.fleet.tended, ["gpu1", "gpu2"]);
    for mut story in kills(&due(Release::V24_11), &Command::DrainingUpgrade) {
        story.run(&Command::DrainingUpgrade).unwrap();
        assert_eq!(releases(&story), [story.spec.release]);
        assert_eq!(story.fleet.tended.iter().unique().count(), 2);
        assert_settled(&mut story);
    }
}

#[test]
fn a_node_with_a_plugin_of_the_sites_drains_and_so_does_one_that_shares_its_job() {
    let mut story = busy(Release::V24_11);
    story.tell(&[Event::Change(Node("gpu3", Declares::Nothing)), Event::Apply(Apply::default())]);
    story.fleet.host("gpu1").has_own_plugin = true;
    story.fleet.jobs[0].0.nodes = vec!["gpu1".into(), "gpu3".into()];
    story.tell(&[Event::Change(NewerSlurm)]).run(&Command::Upgrade).unwrap();
    assert_eq!(story.fleet.tended.iter().sorted().collect_vec(), ["gpu1", "gpu3"]);
    assert_settled(&mut story);
}

#[test]
fn a_controller_that_fails_its_rehearsal_changes_nothing() {
    let mut story = due(Release::V24_11);
    story.fleet.is_new_release_unfit = true;
    let Err(Stopped::Refused(found)) = story.run(&Command::Upgrade) else { panic!() };
    assert!(
        found.to_string().contains("ctl1: it cannot read the state") && story.changes.is_empty()
    );
}

#[test]
fn a_second_hop_waits_for_the_jobs_of_the_first() {
    let mut story = due(Release::V24_11);
    story.run(&Command::Upgrade).unwrap();
    let survivors =
        ["gpu1", "gpu2"].map(|it| story.fleet.machines[it].awaited_jobs.clone()).concat();
    story.tell(&[Event::Submit, Event::Change(NewerSlurm)]);
    let later =
        story.fleet.job_ids().into_iter().filter(|it| !survivors.contains(it)).collect_vec();
    let first_change = story.kills(&Command::Upgrade).into_iter().find(|it| !it.changes.is_empty());
    assert!(!survivors.is_empty());
    assert_eq!(first_change.unwrap().fleet.job_ids(), later);
}

#[test]
fn an_apply_leaves_a_node_alone_whose_switch_is_under_way() {
    for trace in [paths::PACKAGES_UNIT, paths::UNFINISHED_SWITCH] {
        let mut story = busy(Release::V24_11);
        story.fleet.host("gpu1").state.traces.insert(trace);
        story.fleet.host("gpu1").stop(Slurmd);
        story.apply(&Apply::default()).unwrap();
        assert!(!story.changes.iter().any(|it| it.starts_with("gpu1")), "{:?}", story.changes);
    }
}

#[test]
fn an_abort_lets_srun_go() {
    let mut kills = due(Release::V24_11).kills(&Command::Upgrade).into_iter();
    let mut story = kills.find(|it| it.fleet.machines["gpu1"].holds_srun).unwrap();
    story.run(&Command::Abort).unwrap();
    assert!(story.fleet.machines.values().all(|it| !it.holds_srun));
}

/// In these phases, version 0.1.0 had stopped every daemon of the control plane.
#[test]
fn an_upgrade_that_format_1_has_left_halfway_is_finished_or_undone() {
    let phases = [Phase::StateSaved, Phase::Installed, Phase::Converted];
    for (phase, command) in
        phases.into_iter().cartesian_product([Command::Upgrade, Command::Rollback])
    {
        let mut story = due(Release::V24_11);
        let (from, to) = (Version::any_of(Release::V24_11), Version::any_of(story.spec.release));
        let (backups, state_owner) = (String::new(), Some(HostName::from("ctl1")));
        let mut journal = Journal::default().following(0);
        journal.slurm =
            Some(ControlPlaneUpgrade { from, to, phase, backups, state_owner, config: None });
        let fleet = &mut story.fleet;
        (fleet.backup.dump, fleet.backup.jobs) =
            (Some(fleet.machines["db"].database), fleet.job_ids());
        fleet.backup.state = Some((fleet.folder("ctl1"), fleet.job_ids()));
        for (host, daemon) in [("ctl2", Slurmctld), ("ctl1", Slurmctld), ("db", Slurmdbd)] {
            let machine = fleet.host(host);
            machine.stop(daemon);
            machine.held.insert(daemon);
            machine.state.slurm_version = Some(if phase == Phase::StateSaved { from } else { to });
            let content = journal.to_json().unwrap().as_bytes().into();
            machine.put(
                paths::JOURNAL,
                HostFile { content, ..machine.state.files[paths::MEMBER].clone() },
            );
        }
        fleet.settle();
        if phase == Phase::Converted {
            fleet.host("db").database.release = Some(to.release);
        }
        story.run(&command).unwrap();
        if matches!(command, Command::Rollback) {
            story.tell(&[Event::Revert]);
        }
        assert_eq!(releases(&story), [story.spec.release]);
        assert_settled(&mut story);
    }
}

#[test]
fn every_host_is_patched_in_a_safe_order_wherever_the_run_is_killed() {
    for release in [Release::V23_02, Release::V26_05] {
        let mut story = busy(release);
        story.fleet.host("login").awaited_jobs = story.fleet.job_ids();
        for mut story in kills(&story, &Command::Patch) {
            let has_tour = story.fleet.observe(&story.spec.write().cluster).journal.tour.is_some();
            if has_tour || story.fleet.tended.is_empty() {
                story.run(&Command::Patch).unwrap();
            }
            let order = story.fleet.tended.iter().dedup().collect_vec();
            assert_eq!(order, ["ctl2", "ctl1", "db", "gpu1", "gpu2", "login"]);
            assert_settled(&mut story);
        }
    }
}

#[test]
fn the_only_controller_is_named_and_left() {
    let spec = Spec { controllers: &["ctl1"], ..Spec::new(Release::V24_11) };
    let mut story = Story::busy(spec, true);
    story.run(&Command::Patch).unwrap();
    assert_eq!(story.fleet.tended, ["db", "gpu1", "gpu2", "login"]);
    let warning =
        "warning: ctl1: left out (update the system, reboot), since it is the only controller";
    assert!(story.shown.contains(&warning.into()), "{:?}", story.shown);
}

#[test]
fn the_primary_is_left_while_its_standby_is_down() {
    let mut story = busy(Release::V24_11);
    let ended = story.tell(&[Event::SwitchOff("ctl2")]).run(&Command::Patch);
    assert!(matches!(ended, Err(Stopped::Failed)) && !story.fleet.tended.contains(&"ctl1".into()));
    story.fleet.tended.clear();
    story.tell(&[Event::Boot("ctl2")]).run(&Command::Patch).unwrap();
    assert_eq!(story.fleet.tended, ["ctl2", "ctl1"]);
}
