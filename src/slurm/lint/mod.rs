//! The checks on a configuration that need no host.

mod members;
mod resources;
mod settings;
#[cfg(test)]
mod tests;

use indexmap::IndexMap;
use indexmap::map::Entry;

use super::{ConfSet, File, Release, Setting, hostlist};
use crate::diagnostic::{Diagnostic, Diagnostics};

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
}

impl Subject {
    pub(super) fn file(file: File) -> Self {
        Self::nodes(file, Vec::new())
    }

    pub(super) fn nodes(file: File, nodes: Vec<String>) -> Self {
        Self { file, key: None, nodes, partition: None }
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
    members::check_nodes(&files.slurm, &mut found);
    members::check_partitions(&files.slurm, &mut found);
    if let Some(topology) = &files.topology {
        members::check_topology(topology, &files.slurm, &mut found);
    }
    resources::check(files, &mut found);
    fold(found)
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
