//! What commands do about an inventory that is ahead of the cluster, and about damage on the hosts.

use super::checks::file;
use super::sim::*;
use crate::cluster::basics::{Daemon, paths};
use crate::slurm::Release;
use crate::slurm::rehearsal::Verdict;

/// With a change to roll back.
fn changed() -> Story {
    let mut story = Story::busy(Spec::new(Release::V24_11), true);
    story.tell(&[Event::Change(Change::Toggle("DebugLevel"))]).apply(&Apply::default()).unwrap();
    story
}

#[track_caller]
fn assert_refused(story: &mut Story, command: &Command, expected: &str) {
    let Err(Stopped::Refused(found)) = story.run(command) else {
        panic!("{expected}: not refused")
    };
    let said = format!("{found:?}");
    assert!(said.contains(expected) && story.changes.is_empty(), "{said}");
    assert_ne!(found.exit_code(), 2, "{said}");
}

fn apply(story: &mut Story) -> Vec<String> {
    story.apply(&Apply::default()).unwrap();
    story.changes.clone()
}

#[test]
fn a_rollback_takes_no_secret_and_no_account_from_the_inventory() {
    let mut story = changed();
    story.spec.vars = format!(
        "munge_key: {}\nslurm_db_password: other\nslurm_qos: {{ short: {{}} }}\n",
        "B".repeat(64)
    );
    story.run(&Command::Rollback).unwrap();
    assert_eq!(story.changes, ["db: write /etc/slurm/slurmdbd.conf", "db: restart slurmdbd"]);
}

#[test]
fn only_apply_takes_controllers_and_their_state_from_the_inventory() {
    for command in [Command::Rollback, Command::RotateKey(&[])] {
        let mut story = changed();
        story.spec.vars = "slurm_state_dir: /srv/other\n".into();
        assert_refused(&mut story, &command, "StateSaveLocation is /var/spool/slurmctld");
        story.spec.vars.clear();
        story.spec.name = "other";
        assert_refused(&mut story, &command, "ClusterName is lab");
        story.spec.name = "lab";
        story.spec.controllers = &["ctl1", "ctl2", "db"];
        assert_refused(&mut story, &command, "db: has not been set up as a controller");
        story.spec.controllers = &["ctl2", "ctl1"];
        assert_refused(&mut story, &command, "ctl1: comes after its own backup");
        (story.spec.controllers, story.spec.dbd) = (&CONTROLLERS, Some("ctl1"));
        assert_refused(&mut story, &command, "ctl1: has not been set up for slurmdbd");
        story.spec.dbd = None;
        assert_refused(&mut story, &command, "the inventory has none");
    }
}

#[test]
fn a_rotation_mends_a_lost_key_and_cuts_no_node_off() {
    let (mut story, rotate) = (changed(), Command::RotateKey(&[]));
    assert_refused(
        story.clone().tell(&[Event::Change(Change::RemoveNode("gpu2"))]),
        &rotate,
        "gpu2: is in the cluster",
    );
    story.fleet.host("gpu1").state.files.remove(paths::MUNGE_KEY);
    story.run(&rotate).unwrap();
    story.assert_converges();
}

#[test]
fn changes_that_cancel_out_still_come_after_an_upgrade() {
    let mut story = changed();
    story.tell(&[Event::Change(Change::NewerSlurm)]).run(&Command::Upgrade).unwrap();
    for _ in 0..2 {
        apply(story.tell(&[Event::Change(Change::Toggle("MinJobAge"))]));
    }
    story.run(&Command::Rollback).unwrap();
    assert_eq!(story.fleet.live().unwrap().files.slurm.get("MinJobAge"), Some("600"));
}

#[test]
fn a_damaged_record_or_journal_gives_way_to_the_other_copy() {
    for path in [paths::RECORD, paths::JOURNAL] {
        let mut story = changed();
        story.run(&Command::RotateKey(&[])).unwrap();
        let good = story.fleet.host("ctl2").state.files[path].clone();
        story.fleet.host("ctl1").put(path, file(""));
        assert_refused(
            story.clone().tell(&[Event::CutOff("ctl2")]),
            &Command::Rollback,
            "bring up ctl2",
        );
        apply(&mut story);
        assert_eq!(story.shown, [format!("warning: ctl1: {path} is damaged")]);
        assert!(story.fleet.host("ctl1").state.files[path] == good);

        CONTROLLERS.into_iter().for_each(|host| story.fleet.host(host).put(path, file("{")));
        assert_refused(&mut story, &Command::Apply(Apply::default()), "remove the file and apply");
        CONTROLLERS
            .into_iter()
            .for_each(|host| drop(story.fleet.host(host).state.files.remove(path)));
        story.assert_converges();
    }
}

#[test]
fn any_file_that_is_deleted_is_made_again() {
    let before = changed();
    for (&host, machine) in &before.fleet.machines {
        for (path, file) in &machine.state.files {
            let mut story = before.clone();
            story.fleet.host(host).state.files.remove(path);
            apply(&mut story);
            let again = story.fleet.host(host).state.files.get(path);
            // A lost password is replaced, and the record has one more entry.
            let may_differ = path.ends_with("slurmdbd.conf") || *path == paths::RECORD;
            assert!(again.is_some_and(|it| it == file || may_differ), "{path} on {host}");
        }
    }
}

#[test]
fn a_frozen_daemon_is_restarted_unless_it_is_a_controller() {
    let frozen = |host, daemon| {
        let mut story = changed();
        story.fleet.host(host).state.daemons.get_mut(&daemon).unwrap().is_frozen = true;
        story
    };
    for (host, daemon) in
        [("db", Daemon::Slurmdbd), ("gpu1", Daemon::Slurmd), ("login", Daemon::Munge)]
    {
        assert_eq!(apply(&mut frozen(host, daemon)), [format!("{host}: restart {daemon}")]);
    }
    let command = Command::Apply(Apply::default());
    assert_refused(&mut frozen("ctl1", Daemon::Slurmctld), &command, "ctl1: slurmctld is frozen");
}

#[test]
fn a_cluster_that_authenticates_without_munge_gets_none() {
    let vars = "slurm_config: { AuthType: auth/slurm, CredType: cred/slurm }\n".into();
    let mut story = Story::busy(Spec { vars, dbd: None, ..Spec::new(Release::V24_11) }, true);
    assert!(!story.changes.iter().any(|change| change.contains("munge")), "{:?}", story.changes);
    assert_refused(&mut story, &Command::RotateKey(&[]), "authenticates with auth/slurm");
}

#[test]
fn a_rollback_that_a_late_job_stops_leaves_no_node_drained() {
    let mut story = changed();
    story.spec.change(&Change::Node("gpu3", Declares::Nothing));
    apply(story.tell(&[Event::EndJobs]));
    story.fleet.has_late_jobs = true;
    let Err(Stopped::Refused(found)) = story.run(&Command::Rollback) else { panic!() };
    assert_eq!(found.exit_code(), 2, "an error after a change is no refusal");
    assert_eq!(story.changes, ["gpu3: drain the node", "gpu3: resume the node"]);
}

#[test]
fn a_change_is_refused_while_a_controller_has_no_room_for_it() {
    let mut story = changed();
    story.fleet.host("ctl2").state.room.insert("/etc/slurm".into(), 4096);
    assert_eq!(apply(&mut story), [""; 0]);
    let prune = Command::Apply(Apply { prune: true, ..Apply::default() });
    for (change, command) in [
        (Change::Toggle("MinJobAge"), Command::Rollback),
        (Change::Toggle("TaskPlugin"), Command::Upgrade),
        (Change::RemoveNode("gpu2"), prune),
    ] {
        let mut story = story.clone();
        story.spec.change(&change);
        assert_refused(&mut story, &command, "ctl2: /etc/slurm has room for 4 KiB");
    }
}

#[test]
fn a_rollout_that_ends_on_files_which_slurm_rejects_drains_no_node() {
    let mut story = changed();
    story.spec.change(&Change::Toggle("TaskPlugin"));
    story.fleet.verdict_after_rollout = Verdict::Fails(vec!["fatal: TaskPlugin".into()]);
    assert_refused(&mut story, &Command::Upgrade, "fatal: TaskPlugin");
    story.spec.change(&Change::Toggle("MinJobAge"));
    assert!(apply(&mut story).contains(&"ctl1: scontrol reconfigure".into()));
}

#[test]
fn the_files_that_a_rollout_ends_on_keep_what_only_a_prune_removes() {
    let mut story = changed();
    story.spec.change(&Change::Node("gpu1", Declares::FewerGpus));
    story.spec.change(&Change::RemoveNode("gpu2"));
    let goal = story.apply(&Apply::default()).unwrap();
    let (now, later) =
        (&goal.config.files.slurm, goal.after_rollout.clone().unwrap().parse().slurm);
    assert_ne!(later.nodes()["gpu1"].get("Gres"), now.nodes()["gpu1"].get("Gres"));
    assert_eq!(later.nodes()["gpu2"].get("Gres"), now.nodes()["gpu2"].get("Gres"));
}
