//! Who compiles a Slurm that comes from source, and who gets a copy.

use super::sim::*;
use crate::slurm::Release;

fn from_source() -> Spec {
    let vars = "slurm_packages: source\ndownload_checksums: https://example.org/SHA256\n".into();
    let mut spec = Spec { patch: Some(5), vars, ..Spec::new(Release::V24_11) };
    spec.change(&Change::Node("cpu1", Declares::Nothing));
    spec
}

fn builds(story: &Story) -> Vec<&str> {
    story.changes.iter().map(String::as_str).filter(|it| it.contains("build Slurm")).collect()
}

#[test]
fn each_platform_is_built_for_once_whenever_the_run_is_killed() {
    let blank = Story::blank(from_source(), true);
    let mut whole = blank.clone();
    whole.apply(&Apply::default()).unwrap();
    assert_eq!(
        builds(&whole),
        ["gpu1: build Slurm 24.11.5 for x86", "cpu1: build Slurm 24.11.5 for arm"]
    );
    for mut story in blank.kills(&Command::Apply(Apply::default())).into_iter().take(16) {
        let before = builds(&story).len();
        story.apply(&Apply::default()).unwrap();
        assert_eq!(before + builds(&story).len(), 2);
    }
}

#[test]
fn a_new_or_reinstalled_node_gets_a_copy_of_the_version_that_runs() {
    let mut story = Story::busy(from_source(), true);
    story.tell(&[Event::EndJobs, Event::Reinstall("cpu1"), Event::Change(Change::NewerSlurm)]);
    story.apply(&Apply { limit: vec!["cpu1"], ..Apply::default() }).unwrap();
    assert_eq!(story.changes[0], "cpu1: copy the packages of Slurm 24.11.5 from ctl1");
}

#[test]
fn an_upgrade_builds_before_it_stops_anything_and_not_under_jobs_if_it_can() {
    let mut story = Story::busy(from_source(), true);
    story.tell(&[Event::Change(Change::NewerSlurm)]);
    story.run(&Command::Upgrade).unwrap();
    assert_eq!(story.changes[0], "login: build Slurm 25.05.5 for x86");
    assert_eq!(builds(&story).len(), 2);
    let last_copy = story.changes.iter().rposition(|it| it.contains("copy the packages"));
    assert!(last_copy < story.changes.iter().position(|it| it.contains("stop")));
}
