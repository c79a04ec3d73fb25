//! What is checked before the first change. Each check is pure, and all findings come at once.

pub mod control;
pub mod files;
pub mod hardware;
pub mod hosts;
mod people;
mod software;
mod surroundings;
pub mod takeover;

use indexmap::IndexMap;

use super::goal::Goal;
use super::limit::Limit;
use super::model::{Cluster, Member};
use super::observe::{HostState, Observation};
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::slurm::hostlist;

/// A check that depends on a role's work waits until the roles have run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    BeforeRoles,
    AfterRoles,
}

pub struct Subject<'a> {
    pub cluster: &'a Cluster,
    pub seen: &'a Observation,
    pub goal: &'a Goal,
    pub limit: &'a Limit,
    pub stage: Stage,
    /// Whether the admin accepts that the controllers start on an empty state.
    pub discards_state: bool,
}

impl Subject<'_> {
    pub fn check(&self) -> Diagnostics {
        // What the other checks would say of somebody else's cluster is beside the point.
        let is_foreign =
            |(_, host): (_, &HostState)| host.has_foreign_slurm() && !host.is_inherited;
        if self.seen.active_controller(self.cluster).is_some_and(is_foreign) {
            return control::ownership(self);
        }
        let mut found = self.goal.found.clone();
        found.extend(control::check(self));
        found.extend(takeover::check(self));
        found.extend(hosts::check(self));
        found.extend(software::check(self));
        found.extend(hardware::check(self));
        found.extend(people::check(self));
        found.extend(surroundings::check(self));
        found
    }

    /// The hosts that the run is to work on.
    fn hosts(&self) -> impl Iterator<Item = (&Member, &HostState)> {
        self.seen.reached(self.cluster.members.iter().filter(|member| self.limit.admits(member)))
    }
}

/// Makes one finding of those that differ only in their host, and starts it with the hosts.
pub fn fold<'a>(found: impl IntoIterator<Item = (&'a Member, Diagnostic)>) -> Diagnostics {
    fold_by_name(found.into_iter().map(|(member, one)| (&*member.host, one)))
}

pub fn fold_by_name<'a>(found: impl IntoIterator<Item = (&'a str, Diagnostic)>) -> Diagnostics {
    let mut folded = IndexMap::<_, (Diagnostic, Vec<&str>)>::new();
    for (host, one) in found {
        let key = (one.message.clone(), one.hint.clone());
        folded.entry(key).or_insert((one, Vec::new())).1.push(host);
    }
    let named = folded.into_values().map(|(mut one, hosts)| {
        one.message.insert_str(0, &format!("{}: ", hostlist::fold(hosts)));
        one
    });
    named.collect()
}
