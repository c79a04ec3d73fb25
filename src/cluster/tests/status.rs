//! What `status` makes of a fleet.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::checks::file;
use super::sim::*;
use crate::cluster::basics::paths;
use crate::cluster::commands::status::Status;
use crate::cluster::goal::Departed;
use crate::cluster::model::Limit;
use crate::slurm::{File, Release};

fn status(story: &Story, more_vars: &str) -> Status {
    let written = Written::new(&story.spec.hosts_file(), &(story.spec.vars_file() + more_vars));
    let seen = story.fleet.observe(&written.cluster);
    let goal = written.goal(&seen, &Limit::default(), &Departed::default());
    Status::of(&written.blueprint(), &seen, &goal, &Vec::new())
}

#[test]
fn a_key_that_awaits_rotation_is_pending_and_hides_no_drift() {
    let mut story = Story::busy(Spec::new(Release::V24_11), true);
    let new_key = format!("munge_key: {}\n", STANDARD.encode([7; 48]));
    let before = status(&story, &new_key);
    assert_eq!(before.pending, ["`munge_key` is not the key that the cluster uses"]);
    assert_eq!(before.problems, status(&story, "").problems);

    story.fleet.host("gpu2").put(paths::of(File::Cgroup), file("ConstrainCores=no\n"));
    let problems = status(&story, &new_key).problems;
    let edited = "gpu2: /etc/slurm/cgroup.conf is not the cluster's";
    assert!(problems.iter().any(|it| it == edited), "{problems:?}");
}
