//! What a rehearsal's verdict does to each command, and the site's own files.

use itertools::Itertools;

use super::sim::*;
use crate::cluster::basics::Daemon::Slurmctld;
use crate::cluster::basics::paths;
use crate::cluster::state::Room;
use crate::slurm::Release;
use crate::slurm::rehearsal::Verdict;

const APPLY: Command =
    Command::Apply(Apply { limit: Vec::new(), prune: false, killed_after: None });

const FILES: &str = "slurm_files:
  job_submit.lua: { content: 'return 1' }
  prolog.d/a: { content: '#!/bin/sh' }
  mpi.conf: { content: '' }
";

fn busy(release: Release) -> Story {
    Story::busy(Spec::new(release), true)
}

fn site_files(story: &Story, host: &str) -> Vec<String> {
    let state = &story.fleet.machines[host].state;
    let names = ["job_submit.lua", "mpi.conf", "prolog.d/a"].into_iter();
    let there = names.filter(|name| state.files.contains_key(&format!("/etc/slurm/{name}")));
    there.map(Into::into).collect()
}

#[test]
fn a_failed_rehearsal_stops_every_command_before_its_first_change() {
    let mut story = busy(Release::V24_11);
    story.spec.change(&Change::Toggle("MinJobAge"));
    story.run(&APPLY).unwrap();
    story.fleet.verdict = Verdict::Fails(vec!["fatal: no".into()]);
    story.run(&APPLY).expect("a run with nothing to change makes no rehearsal");
    for (change, command) in [
        (Some(Change::Toggle("MinJobAge")), APPLY),
        (None, Command::Rollback),
        (None, Command::RotateKey(&[])),
        (Some(Change::NewerSlurm), Command::Upgrade),
    ] {
        let mut story = story.clone();
        change.iter().for_each(|it| story.spec.change(it));
        for ended in [story.check(&command), story.run(&command)] {
            let Err(Stopped::Refused(found)) = ended else { panic!("{command:?} goes ahead") };
            assert!(found.iter().any(|it| it.message.contains("fatal: no")), "{found:?}");
        }
        assert_eq!(story.changes, [""; 0], "{command:?}");
    }
}

#[test]
fn a_host_that_cannot_rehearse_is_named_and_holds_nothing_up() {
    let mut story = busy(Release::V24_11);
    story.fleet.verdict = Verdict::Impossible("it has no unshare".into());
    story.spec.change(&Change::Toggle("MinJobAge"));
    story.run(&APPLY).unwrap();
    let warning = "warning: ctl1 cannot rehearse the change: it has no unshare";
    assert!(story.shown.iter().any(|it| it == warning), "{:?}", story.shown);
}

#[test]
fn a_sites_files_come_and_go_wherever_the_run_is_killed() {
    for release in [Release::V22_05, Release::V24_11] {
        let mut story = busy(release);
        story.spec.vars = FILES.into();
        for mut killed in story.kills(&APPLY) {
            let mut reverted = killed.clone();
            killed.run(&APPLY).unwrap();
            assert_eq!(site_files(&killed, "ctl2").len(), 3);
            assert_eq!(site_files(&killed, "gpu1"), ["mpi.conf", "prolog.d/a"]);
            reverted.spec.vars.clear();
            reverted.run(&APPLY).unwrap();
            assert_eq!(site_files(&reverted, "ctl1"), [""; 0], "{:?}", reverted.changes);
        }
        story.run(&APPLY).unwrap();
        // After the last of them the rollback is over, and another would undo it.
        for mut killed in story.kills(&Command::Rollback).into_iter().dropping_back(1) {
            killed.run(&Command::Rollback).unwrap();
            assert_eq!([site_files(&killed, "ctl1"), site_files(&killed, "gpu2")], [[""; 0]; 2]);
        }
    }
}

#[test]
fn a_rollback_returns_a_file_that_the_inventory_took_over() {
    let mut story = busy(Release::V24_11);
    let path = "/etc/slurm/job_submit.lua";
    for host in CONTROLLERS {
        story.fleet.host(host).put(path, super::checks::file("by hand"));
    }
    story.spec.vars = FILES.into();
    story.run(&APPLY).unwrap();
    story.run(&Command::Rollback).unwrap();
    assert_eq!(story.fleet.machines["ctl1"].state.text(path).unwrap(), "by hand");

    story.spec.vars = "slurm_files: { job_submit.lua: null }\n".into();
    story.run(&APPLY).unwrap();
    story.spec.vars.clear();
    story.run(&APPLY).unwrap();
    assert_eq!(site_files(&story, "ctl1"), ["job_submit.lua"]);
}

#[test]
fn a_rollback_ends_the_trial_of_a_file_on_one_node_and_no_more() {
    let mut story = busy(Release::V24_11);
    story.spec.vars = FILES.into();
    story.run(&APPLY).unwrap();
    story.spec.vars = FILES.replace("/bin/sh", "/bin/bash");
    story.apply(&Apply { limit: vec!["gpu2"], ..Apply::default() }).unwrap();
    assert_eq!(story.changes, ["gpu2: write /etc/slurm/prolog.d/a"]);
    story.run(&Command::Rollback).unwrap();
    assert_eq!(story.changes, ["gpu2: write /etc/slurm/prolog.d/a"]);
}

#[test]
fn a_backup_in_control_is_never_restarted_by_itself() {
    let mut story = busy(Release::V23_02);
    story.spec.change(&Change::Toggle("SchedulerType"));
    let mut without_primary = story.clone();
    without_primary.tell(&[Event::SwitchOff("ctl1")]);
    assert!(matches!(without_primary.run(&APPLY), Err(Stopped::Refused(_))));

    story.fleet.host("ctl1").stop(Slurmctld);
    story.fleet.settle();
    story.run(&APPLY).unwrap();
    assert!(!story.changes.contains(&"ctl2: restart slurmctld".into()), "{:?}", story.changes);
    assert_eq!(story.fleet.active, Some("ctl1"));
}

fn after_takeover() -> Story {
    let mut story = busy(Release::V24_11);
    story.fleet.host("ctl1").stop(Slurmctld);
    story.fleet.settle();
    story
}

#[track_caller]
fn assert_refused_for_room(mut story: Story, command: &Command) {
    story.fleet.room = Some(Room { free: Some(1024), needed: 65_536 });
    let Err(Stopped::Refused(found)) = story.run(command) else { panic!("it goes ahead") };
    assert!(found.iter().any(|it| it.message.contains("has room for 1 KiB")), "{found}");
    assert_eq!(story.changes, [""; 0]);
}

#[test]
fn a_backup_that_cannot_save_its_jobs_keeps_control() {
    assert_refused_for_room(after_takeover(), &APPLY);
}

#[test]
fn an_upgrade_drains_no_node_for_a_change_that_the_controller_could_not_take() {
    let mut story = busy(Release::V24_11);
    story.spec.change(&Change::Toggle("TaskPlugin"));
    assert_refused_for_room(story, &Command::Upgrade);
}

#[test]
fn a_resumed_rotation_stops_no_controller_that_cannot_save() {
    let rotate = Command::RotateKey(&[]);
    let is_staged = |story: &Story| {
        story.fleet.machines["ctl1"].state.files.contains_key(paths::NEXT_MUNGE_KEY)
    };
    let killed = busy(Release::V24_11).kills(&rotate).into_iter().find(is_staged).unwrap();
    assert_refused_for_room(killed, &rotate);
}

#[test]
fn a_rotation_after_a_takeover_is_led_by_the_primary() {
    let (mut story, rotate) = (after_takeover(), Command::RotateKey(&[]));
    story.check(&rotate).unwrap();
    for mut story in story.kills(&rotate).into_iter().chain([story]) {
        story.run(&rotate).unwrap();
        assert_eq!(story.fleet.active, Some("ctl1"), "{:?}", story.changes);
        story.assert_converges();
    }
}

#[test]
fn controllers_that_stopped_for_a_change_start_again_if_a_file_cannot_be_written() {
    for host in CONTROLLERS {
        let mut story = busy(Release::V24_11);
        story.tell(&[Event::EndJobs, Event::Change(Change::Toggle("SlurmctldPort"))]);
        story.fleet.full_disk = Some(host);
        assert!(matches!(story.run(&APPLY), Err(Stopped::Failed)));
        assert_eq!(story.fleet.active, Some("ctl1"), "{:?}", story.changes);
        story.fleet.full_disk = None;
        story.assert_converges();
    }
}
