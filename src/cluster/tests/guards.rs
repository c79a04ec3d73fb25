//! The decisions about secrets, checkouts and what may be pruned.

use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use itertools::Itertools;
use jiff::Timestamp;

use super::checks::{file, show};
use super::sim::*;
use crate::cluster::basics::{Config, paths};
use crate::cluster::checks::departures;
use crate::cluster::goal::{Departed, Secrets};
use crate::cluster::plan::prune;
use crate::cluster::state::{Checkout, Entry, Record};
use crate::diagnostic::Diagnostic;
use crate::slurm::Release;
use crate::slurm::output::Job;

fn busy() -> Story {
    Story::busy(Spec::new(Release::V24_11), true)
}

fn secrets(story: &Story, vars: &str) -> Result<Secrets, Diagnostic> {
    let Written { cluster, .. } = Written::new(&story.spec.hosts_file(), vars);
    Secrets::random().resolve(&cluster, &story.fleet.observe(&cluster))
}

#[test]
fn a_cluster_keeps_its_secrets() {
    let mut story = busy();
    let first = secrets(&story, "").unwrap();
    assert_eq!(
        secrets(&story, "").unwrap().db_password.unwrap().expose(),
        first.db_password.unwrap().expose()
    );
    story.fleet.host("ctl1").put(paths::MUNGE_KEY, file(&"x".repeat(64)));
    assert_eq!(secrets(&story, "").unwrap().munge_key, first.munge_key);
    story.tell(&CONTROLLERS.map(Event::Reinstall));
    story.fleet.host("ctl1").put(paths::MUNGE_KEY, file(&"x".repeat(64)));
    assert_eq!(secrets(&story, "").unwrap().munge_key, first.munge_key);
}

#[test]
fn a_declared_key_must_be_the_clusters() {
    let (story, other) = (busy(), STANDARD.encode([7; 48]));
    let own = STANDARD.encode(secrets(&story, "").unwrap().munge_key.unwrap().bytes());
    assert!(secrets(&story, &format!("munge_key: '{own}'")).is_ok());
    assert_eq!(
        show(&secrets(&story, &format!("munge_key: {other}")).unwrap_err()),
        format!("`munge_key` is not the key that the cluster uses @ {other}")
    );
    let new = secrets(&Story::blank(story.spec, true), &format!("munge_key: {other}"));
    assert_eq!(**new.unwrap().munge_key.unwrap().bytes(), [7; 48]);
}

#[test]
fn a_checkout_older_than_the_last_one_applied_is_refused() {
    let commit = |name: &str, second| Checkout {
        commit: name.repeat(40),
        committed_at: Timestamp::from_second(second).unwrap(),
        is_dirty: false,
    };
    let (at, by, mut record) = (Timestamp::UNIX_EPOCH, "admin@laptop".into(), Record::default());
    let entry = Entry { at, by, checkout: Some(commit("b", 2)), changes: vec![], config: None };
    record.log(entry, &Config::default());
    let check =
        |own: Checkout| own.check_is_current(Path::new("/"), &record).map_err(|it| show(&it));
    assert_eq!(check(commit("c", 3)), Ok(()));
    let older = "this checkout (aaaaaaaaaa) is older than bbbbbbbbbb, which admin@laptop applied";
    assert_eq!(check(commit("a", 1)), Err(format!("{older} at 1970-01-01 00:00 UTC")));
}

fn leaving(node: &str, partition: &str) -> Departed {
    Departed { nodes: [node.into()].into(), partitions: [partition.into()].into() }
}

#[test]
fn every_job_that_names_what_is_leaving_holds_it() {
    let mut queue = busy().fleet.queue().unwrap();
    queue.jobs = vec![
        job(1, "a100", Some("gpu1")),
        job(2, "a100", Some("gpu2")),
        job(3, "a100", None),
        job(4, "old", None),
        Job { requested_nodes: "gpu2".into(), ..job(5, "a100", None) },
        Job { excluded_nodes: "gpu2".into(), ..job(6, "a100", None) },
        Job { partitions: vec!["a100".into(), "old".into()], ..job(7, "a100", None) },
    ];
    let departed = leaving("gpu2", "old");
    assert_eq!(
        departures::jobs_naming(&queue, &departed).map(|job| &job.id).join(" "),
        "2 4 5 6 7"
    );
}

#[test]
fn a_node_is_drained_only_after_its_partitions_last_jobs_have_started() {
    let mut story = busy();
    let drained = |story: &Story, departed| {
        prune::to_drain(&story.fleet.queue().unwrap(), &departed).iter().join(" ")
    };
    assert_eq!(drained(&story, leaving("gpu2", "old")), "gpu2");
    assert_eq!(drained(&story, leaving("gpu2", "a100")), "");
    story.fleet.jobs.retain(|(job, _)| !job.nodes.is_empty());
    assert_eq!(drained(&story, leaving("gpu2", "a100")), "gpu2");
    assert_eq!(drained(story.tell(&[Event::Drain("gpu2")]), leaving("gpu2", "a100")), "");
}

#[test]
fn a_prune_does_not_wait_for_jobs_that_will_never_run() {
    let held = Job { reason: Some("JobHeldUser".into()), ..job(1, "old", None) };
    let pinned = Job { requested_nodes: "gpu2".into(), ..job(2, "a100", None) };
    let check = |jobs: &[&Job]| departures::check_one_will_end(jobs, &leaving("gpu2", "old"));
    assert!(check(&[&held, &job(3, "old", None)]).is_ok());
    assert!(check(&[&held, &job(3, "a100", Some("gpu2"))]).is_ok());
    assert_eq!(
        show(&check(&[&held, &pinned]).unwrap_err()),
        "gpu2 and partition old cannot be removed while named by job 1 of user1 (pending: \
         JobHeldUser), job 2 of user1 (pending: Resources)"
    );
}
