//! Groups hosts by what they have in common, and names a group in little room.

use std::collections::{BTreeSet, HashMap};
use std::hash::Hash;
use std::sync::Arc;

use itertools::Itertools;

use super::{View, text};
use crate::slurm::hostlist;

pub type Hosts = BTreeSet<Arc<str>>;

const LONGEST_BRIEF: usize = 100;

/// Every host, as a hostlist.
pub fn fold<'a>(hosts: impl IntoIterator<Item = &'a Arc<str>>) -> String {
    // Folding would take a secret name apart.
    text::escape(&hostlist::fold(hosts.into_iter().map(|host| text::redact(host))))
}

pub fn describe(hosts: &Hosts, view: &View) -> String {
    if hosts.len() > 1 && *hosts == view.all_hosts {
        format!("all {} hosts", hosts.len())
    } else {
        fold(hosts)
    }
}

/// For hosts that need no attention: at most about a line, even if their names do not fold.
pub fn brief(hosts: &Hosts, view: &View) -> String {
    let list = describe(hosts, view);
    match list.char_indices().nth(LONGEST_BRIEF) {
        Some((end, _)) => format!("{}... ({} hosts)", &list[..end], hosts.len()),
        None => list,
    }
}

/// Hosts by what they have in common, in an order that does not depend on who answered first.
pub struct Groups<K> {
    /// Each group has the latest position that it has in any of its hosts' own sequences.
    groups: HashMap<K, (usize, Hosts)>,
    added: HashMap<Arc<str>, usize>,
}

impl<K> Default for Groups<K> {
    fn default() -> Self {
        Self { groups: HashMap::new(), added: HashMap::new() }
    }
}

impl<K: Hash + Eq> Groups<K> {
    pub fn add(&mut self, key: K, host: &Arc<str>) {
        let (position, hosts) = self.groups.entry(key).or_default();
        if hosts.insert(host.clone()) {
            let added = self.added.entry(host.clone()).or_default();
            *added += 1;
            *position = (*position).max(*added);
        }
    }

    pub fn into_sorted(self) -> Vec<(K, Hosts)> {
        let groups = self.groups.into_iter().sorted_by(|(_, a), (_, b)| a.cmp(b));
        groups.map(|(key, (_, hosts))| (key, hosts)).collect()
    }
}
