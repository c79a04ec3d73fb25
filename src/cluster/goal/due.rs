//! What each host needs from an upgrade. It is pure.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::{Goal, driver};
use crate::cluster::basics::overlay::Setting;
use crate::cluster::model::{Cluster, Member};
use crate::cluster::state::{HostState, Observation};
use crate::slurm::{What, hostlist};

#[derive(Clone, Debug, Default)]
pub struct Need {
    /// Whether its Slurm packages are not the controllers'.
    pub slurm: bool,
    /// Whether files change that it reads, or that describe it.
    pub config: bool,
    /// In words.
    pub changes: Vec<String>,
}

/// The settings of whole files that wait for empty nodes.
pub fn settings(goal: &Goal) -> Vec<Setting> {
    goal.deferred.iter().filter_map(Setting::of).collect()
}

pub fn need(member: &Member, host: &HostState, seen: &Observation, goal: &Goal) -> Need {
    let mut need = Need::default();
    let version = goal.wanted_version();
    if let Some(own) = host.slurm_version.filter(|_| member.runs_slurm() && host.lacks(version)) {
        need.slurm = true;
        need.changes.push(format!("Slurm {own} -> {version}"));
    }
    if !member.is_node() {
        return need;
    }
    need.changes.extend(driver::change(member, host));
    let ahead = seen.journal.ahead_of(&member.name, &goal.config.files).collect_vec();
    let left = goal.deferred.iter().filter(|it| match &it.what {
        What::NodesChanged { names, .. } => names.iter().any(|name| **name == *member.name),
        _ => Setting::of(it).is_some_and(|setting| !ahead.contains(&&setting)),
    });
    let wanted = settings(goal);
    let undone = ahead.iter().filter(|it| !wanted.contains(it));
    let config = left.map(|it| it.what.to_string());
    let config = config.chain(undone.map(|it| format!("undo {}", it.key))).collect_vec();
    need.config = !config.is_empty();
    need.changes.extend(config);
    need
}

/// The hosts whose Slurm is not the one that the controllers have, or are to get.
pub fn behind<'a>(
    cluster: &'a Cluster,
    seen: &'a Observation,
    goal: &'a Goal,
) -> impl Iterator<Item = &'a Member> {
    let hosts = seen.set_up(&cluster.members).filter(|(_, host)| host.has_packages);
    hosts.filter(|(it, host)| need(it, host, seen, goal).slurm).map(|(member, _)| member)
}

/// What hosts still need that the goal does not list by itself, a line for each change.
pub fn leftovers(cluster: &Cluster, seen: &Observation, goal: &Goal) -> Vec<String> {
    let listed = goal.deferred.iter().map(|it| it.what.to_string()).collect_vec();
    let mut hosts = BTreeMap::<_, Vec<_>>::new();
    for (member, host) in seen.set_up(&cluster.members) {
        let Need { slurm, changes, .. } = need(member, host, seen, goal);
        let own = changes.into_iter().skip(usize::from(slurm && goal.deferred_version.is_some()));
        for change in own.filter(|it| !listed.contains(it)) {
            hosts.entry(change).or_default().push(&member.host);
        }
    }
    hosts
        .into_iter()
        .map(|(change, hosts)| format!("{}: {change}", hostlist::fold(hosts)))
        .collect()
}
