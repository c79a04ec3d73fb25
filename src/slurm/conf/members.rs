//! The nodes and partitions of slurm.conf, with ranges, defaults and node sets resolved.

use std::collections::HashMap;
use std::sync::Arc;

use indexmap::IndexMap;
use itertools::Itertools;

use super::{Record, Setting, last};
use crate::diagnostic::{Diagnostic, Diagnostics, Place};
use crate::slurm::{File, Finding, Gres, Subject, hostlist, keys, values};

#[derive(Clone)]
pub struct Node {
    line: Arc<Record>,
    /// This node's entries of the line's lists.
    own: Vec<Setting>,
}

/// A node's processors, with what Slurm infers for the keys that are left out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hardware {
    pub cpus: u64,
    pub boards: u64,
    /// On all boards together.
    pub sockets: u64,
    pub cores_per_socket: u64,
    pub threads_per_core: u64,
}

impl Node {
    /// The place of its `NodeName=`.
    pub fn place(&self) -> &Place {
        &self.line.head.place
    }

    /// Its attributes, those from `NodeName=DEFAULT` included.
    pub fn settings(&self) -> impl Iterator<Item = &Setting> {
        self.line.settings.iter().filter(|it| last(&self.own, &it.key).is_none()).chain(&self.own)
    }

    pub fn setting(&self, key: &str) -> Option<&Setting> {
        last(&self.own, key).or_else(|| last(&self.line.settings, key))
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.setting(key).map(|setting| &*setting.value)
    }

    /// The entries of its `Gres` that are valid.
    pub fn gres(&self) -> Vec<Gres> {
        self.get("Gres").unwrap_or_default().split(',').filter_map(|it| it.parse().ok()).collect()
    }

    pub fn hardware(&self) -> Hardware {
        let count = |key| values::number(self.get(key)?).filter(|n| (1..65_534).contains(n));
        let cpus = count("CPUs").or_else(|| count("Procs"));
        let [boards, cores_per_socket, threads_per_core] =
            ["Boards", "CoresPerSocket", "ThreadsPerCore"].map(|key| count(key).unwrap_or(1));
        let per_socket = cores_per_socket * threads_per_core;
        let sockets = (count("SocketsPerBoard").map(|sockets| sockets * boards))
            .or_else(|| count("Sockets"))
            .or_else(|| Some(cpus? / per_socket).filter(|&n| n > 0 && n.is_multiple_of(boards)))
            .unwrap_or(boards);
        let cpus = cpus.unwrap_or(sockets * per_socket);
        Hardware { cpus, boards, sockets, cores_per_socket, threads_per_core }
    }

    /// Whether no machine has to stand behind it: a cloud's, or one that is still to come.
    pub fn is_placeholder(&self) -> bool {
        let state = self.get("State").unwrap_or_default().to_ascii_uppercase();
        state == "FUTURE" || state.starts_with("CLOUD")
    }

    fn has_feature(&self, feature: &str) -> bool {
        let features = self.get("Features").or_else(|| self.get("Feature"));
        features.is_some_and(|features| features.split(',').contains(&feature))
    }
}

#[derive(Clone)]
pub struct Partition {
    line: Record,
    members: Vec<String>,
}

impl Partition {
    /// The place of its `PartitionName=`.
    pub fn place(&self) -> &Place {
        &self.line.head.place
    }

    /// Its attributes, those from `PartitionName=DEFAULT` included.
    pub fn settings(&self) -> impl Iterator<Item = &Setting> {
        self.line.settings.iter()
    }

    pub fn setting(&self, key: &str) -> Option<&Setting> {
        last(&self.line.settings, key)
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.setting(key).map(|setting| &*setting.value)
    }

    /// Its nodes, each once.
    pub fn members(&self) -> &[String] {
        &self.members
    }

    pub fn is_default(&self) -> bool {
        self.get("Default").and_then(values::boolean) == Some(true)
    }
}

/// The lines that start with `head`, each with what earlier `DEFAULT` lines add to it.
fn with_defaults<'a>(records: &'a [Record], head: &'a str) -> impl Iterator<Item = Record> + 'a {
    let mut defaults: Vec<Setting> = Vec::new();
    records.iter().filter(move |record| record.head.key == head).filter_map(move |record| {
        let inherited = defaults.iter().filter(|it| record.setting(&it.key).is_none());
        let settings = inherited.chain(&record.settings).cloned().collect();
        if record.head.value.eq_ignore_ascii_case("DEFAULT") {
            defaults = settings;
            return None;
        }
        Some(Record { head: record.head.clone(), settings })
    })
}

fn expand(
    list: &str,
    setting: &Setting,
    subject: &Subject,
    found: &mut Vec<Finding>,
) -> Vec<String> {
    hostlist::expand(list).unwrap_or_else(|error| {
        found.extend(Diagnostics::of(&error).into_iter().map(|it| subject.finding(setting, it)));
        Vec::new()
    })
}

pub(super) fn nodes(records: &[Record], found: &mut Vec<Finding>) -> IndexMap<String, Node> {
    let mut nodes = IndexMap::new();
    for line in with_defaults(records, "NodeName").map(Arc::new) {
        let names = expand(&line.head.value, &line.head, &Subject::file(File::Slurm), found);
        let subject = Subject::nodes(File::Slurm, names.clone());
        if nodes.len() + names.len() > hostlist::MAX_NAMES {
            let message = format!("a cluster has at most {} nodes", hostlist::MAX_NAMES);
            let error = Diagnostic::error(message).with_hint("check the ranges");
            found.push(subject.finding(&line.head, error));
            break;
        }
        let mut lists = Vec::new();
        for setting in keys::POSITIONAL.iter().filter_map(|key| line.setting(key)) {
            let entries = expand(&setting.value, setting, &subject, found);
            if entries.len() < names.len() {
                let error = Diagnostic::error(format!("`{}` has too few entries", setting.key));
                found.push(subject.finding(setting, error.with_hint("give one for each node")));
            }
            lists.push((setting, entries));
        }
        let mut repeated = Vec::new();
        for (index, name) in names.into_iter().enumerate() {
            if nodes.contains_key(&name) {
                repeated.push(name);
                continue;
            }
            let own = lists.iter().filter_map(|(Setting { key, place, .. }, entries)| {
                let value = entries.get(index)?.clone();
                Some(Setting { key: key.clone(), value, place: place.clone() })
            });
            nodes.insert(name, Node { line: Arc::clone(&line), own: own.collect() });
        }
        if !repeated.is_empty() {
            let error = Diagnostic::error("defined twice").with_hint("keep one line for each node");
            found.push(Subject::nodes(File::Slurm, repeated).finding(&line.head, error));
        }
    }
    nodes
}

/// `complete` says that no unread file can define more nodes.
pub(super) fn partitions(
    records: &[Record],
    nodes: &IndexMap<String, Node>,
    complete: bool,
    found: &mut Vec<Finding>,
) -> IndexMap<String, Partition> {
    let mut names = Names { nodes, sets: HashMap::new(), complete };
    for set in records.iter().filter(|record| record.head.key == "NodeSet") {
        let subject = Subject::file(File::Slurm);
        if nodes.contains_key(&set.head.value) {
            let error = Diagnostic::error(format!("`{}` is a node's name", set.head.value));
            found.push(subject.finding(&set.head, error.with_hint("rename the node set")));
        }
        let mut members = names.members(set, &subject, found);
        if let Some(feature) = set.get("Feature") {
            let featured = nodes.iter().filter(|(_, node)| node.has_feature(feature));
            members.extend(featured.map(|(name, _)| name.clone()));
        }
        names.sets.insert(&set.head.value, members);
    }
    let mut partitions = IndexMap::new();
    for line in with_defaults(records, "PartitionName") {
        let name = line.head.value.clone();
        let subject = Subject::partition(&name);
        if partitions.contains_key(&name) {
            let error = Diagnostic::error("defined twice").with_hint("merge the two lines");
            found.push(subject.finding(&line.head, error));
        } else {
            let members = names.members(&line, &subject, found);
            partitions.insert(name, Partition { line, members });
        }
    }
    partitions
}

/// What the names in a `Nodes=` can stand for.
struct Names<'a> {
    nodes: &'a IndexMap<String, Node>,
    sets: HashMap<&'a str, Vec<String>>,
    complete: bool,
}

impl Names<'_> {
    fn members(&self, line: &Record, subject: &Subject, found: &mut Vec<Finding>) -> Vec<String> {
        let Some(setting) = line.setting("Nodes") else { return Vec::new() };
        if setting.value.eq_ignore_ascii_case("ALL") {
            return self.nodes.keys().cloned().collect();
        }
        let (mut members, mut unknown) = (Vec::new(), Vec::new());
        for name in expand(&setting.value, setting, subject, found).into_iter().unique() {
            match self.sets.get(&*name) {
                Some(set) => members.extend_from_slice(set),
                None if self.complete && !self.nodes.contains_key(&name) => unknown.push(name),
                None => members.push(name),
            }
        }
        if !unknown.is_empty() {
            let message = format!("no NodeName line defines {}", hostlist::fold(unknown));
            let error =
                Diagnostic::error(message).with_hint("list only the cluster's compute nodes");
            found.push(subject.finding(setting, error));
        }
        members.into_iter().unique().collect()
    }
}
