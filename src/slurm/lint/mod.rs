//! The checks on a configuration that need no host.

mod combinations;
mod cores;
mod device_flags;
mod members;
mod resources;
mod settings;
#[cfg(test)]
mod tests;
mod tracking;
mod usability;

use std::collections::HashSet;

use indexmap::IndexMap;
use indexmap::map::Entry;
use itertools::Itertools;

use super::{ConfSet, File, Release, Setting, hostlist};
use crate::diagnostic::{Diagnostic, Diagnostics, Kind};

/// A diagnostic with what it is about, by which it can be traced back to the inventory.
#[derive(Clone, Debug)]
pub struct Finding {
    pub diagnostic: Diagnostic,
    pub subject: Subject,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Subject {
    pub file: File,
    /// In Slurm's own spelling, or as typed if it is unknown.
    pub key: Option<String>,
    pub nodes: Vec<String>,
    pub partition: Option<String>,
    /// Which of a node's lines in gres.conf, from 0.
    pub device: Option<usize>,
}

impl Subject {
    pub(super) fn file(file: File) -> Self {
        Self::nodes(file, Vec::new())
    }

    pub(super) fn nodes(file: File, nodes: Vec<String>) -> Self {
        Self { file, key: None, nodes, partition: None, device: None }
    }

    pub(super) fn partition(name: &str) -> Self {
        Self { partition: Some(name.into()), ..Self::file(File::Slurm) }
    }

    pub(super) fn finding(&self, setting: &Setting, diagnostic: Diagnostic) -> Finding {
        let subject = Self { key: Some(setting.key.clone()), ..self.clone() };
        Finding { diagnostic: diagnostic.at(&setting.place), subject }
    }
}

fn error(message: impl Into<String>, hint: impl Into<String>) -> Diagnostic {
    Diagnostic::error(message).with_hint(hint)
}

/// Everything that `release` would reject or misread in the files.
pub fn lint(files: &ConfSet, release: Release) -> Diagnostics {
    findings(files, release).into_iter().map(|finding| finding.diagnostic).collect()
}

/// [`lint`], with the subject of each finding. One cause on many nodes is one finding.
pub fn findings(files: &ConfSet, release: Release) -> Vec<Finding> {
    let mut found = Vec::new();
    for conf in files.files() {
        found.extend_from_slice(&conf.findings);
        settings::check_lines(conf, release, &mut found);
    }
    settings::check_cluster(files, &mut found);
    // An unread file may have the other setting.
    if files.slurm.includes().is_empty() {
        combinations::check(files, release, &mut found);
        tracking::check(&files.slurm, release, &mut found);
        usability::check(files, release, &mut found);
    }
    members::check_nodes(&files.slurm, &mut found);
    members::check_partitions(&files.slurm, &mut found);
    if let Some(topology) = &files.topology {
        members::check_topology(topology, &files.slurm, &mut found);
    }
    resources::check(files, &mut found);
    cores::check(files, release, &mut found);
    device_flags::check(files, release, &mut found);
    fold(found)
}

/// [`findings`] for a cluster that runs. Slurm has shown that it lives with what is wrong in the
/// `running` files, so that is only a warning, and holds up no other change.
pub fn new_findings(files: &ConfSet, running: Option<&ConfSet>, release: Release) -> Vec<Finding> {
    let mut found = findings(files, release);
    if let Some(running) = running.filter(|_| found.iter().any(|it| it.diagnostic.is_error())) {
        let known = messages(findings(running, release));
        let old = found.iter_mut().filter(|it| known.contains(&it.diagnostic.message));
        old.for_each(|it| it.diagnostic.kind = Kind::Warning);
    }
    found
}

/// Without a `declared` release, only the hosts know it, so what any release accepts may be right.
pub fn findings_of_likeliest(
    files: &ConfSet,
    declared: Option<Release>,
) -> (Release, Vec<Finding>) {
    let releases = declared.map_or(Release::KNOWN.into(), |release| vec![release]);
    let all = releases.into_iter().rev().map(|release| (release, findings(files, release)));
    let errors =
        |(_, found): &(_, Vec<Finding>)| found.iter().filter(|it| it.diagnostic.is_error()).count();
    all.take_while_inclusive(|it| errors(it) > 0).min_by_key(errors).expect("there is a release")
}

/// The errors that files get by going from one release to another.
pub fn findings_of_upgrade(files: &ConfSet, from: Release, to: Release) -> Vec<Finding> {
    let known = messages(findings(files, from).into_iter().filter(|it| it.diagnostic.is_error()));
    let mut found = findings(files, to);
    found.retain(|it| it.diagnostic.is_error() && !known.contains(&it.diagnostic.message));
    found
}

fn messages(findings: impl IntoIterator<Item = Finding>) -> HashSet<String> {
    findings.into_iter().map(|it| it.diagnostic.message.clone()).collect()
}

/// Merges what differs only in its nodes, and starts each message with its nodes or partition.
fn fold(found: Vec<Finding>) -> Vec<Finding> {
    let mut folded = IndexMap::new();
    for finding in found {
        let Finding { diagnostic, subject } = &finding;
        let place = diagnostic.place.as_ref().filter(|_| subject.nodes.is_empty());
        let about = (subject.file, subject.key.clone(), subject.partition.clone());
        match folded.entry((diagnostic.message.clone(), about, place.map(|place| place.span()))) {
            Entry::Vacant(entry) => drop(entry.insert(finding)),
            Entry::Occupied(entry) => entry.into_mut().subject.nodes.extend(finding.subject.nodes),
        }
    }
    let mut found: Vec<Finding> = folded.into_values().collect();
    for Finding { diagnostic, subject } in &mut found {
        if let Some(name) = &subject.partition {
            diagnostic.message.insert_str(0, &format!("partition {name}: "));
        } else if !subject.nodes.is_empty() {
            diagnostic.message.insert_str(0, &format!("{}: ", hostlist::fold(&subject.nodes)));
        }
    }
    found.sort_by_key(|it| {
        (it.subject.file, it.diagnostic.place.as_ref().map(|at| at.span().start))
    });
    found
}
