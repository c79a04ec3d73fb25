//! What has happened to each host in the cluster's own steps.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use super::limit::Limit;
use super::plan::Host;
use crate::diagnostic::{Diagnostic, Kind};
use crate::event::{Event, Events, HostResult, Recap, Status};

pub struct Ledger {
    events: Events,
    limit: Limit,
    recap: Recap,
    /// The hosts that later steps leave out.
    dropped: HashSet<Host>,
    /// The hosts that their roles changed.
    changed_by_roles: BTreeSet<Host>,
}

impl Ledger {
    pub fn new(events: Events, limit: Limit) -> Self {
        let (recap, dropped, changed_by_roles) = Default::default();
        Self { events, limit, recap, dropped, changed_by_roles }
    }

    pub fn limit(&self) -> &Limit {
        &self.limit
    }

    pub fn emit(&self, event: Event) {
        self.events.emit(event);
    }

    pub fn note(&self, message: impl Into<String>) {
        self.emit(Event::Note { message: message.into() });
    }

    pub fn warn(&self, warnings: impl IntoIterator<Item = Diagnostic>) {
        warnings.into_iter().for_each(|one| self.emit(Event::Diagnostic(one)));
    }

    /// Shows a result, and counts it.
    pub fn add(&mut self, result: HostResult) {
        let tally = self.recap.hosts.entry(Arc::clone(&result.host)).or_default();
        match result.status {
            Status::Failed => tally.failed += 1,
            Status::Unreachable => tally.unreachable += 1,
            status => {
                tally.ok += 1;
                tally.changed += u32::from(status == Status::Changed);
            }
        }
        self.emit(Event::Result(Box::new(result)));
    }

    /// Shows a host's failure, and leaves the host in the run.
    pub fn blame(&mut self, host: &Host, error: Diagnostic) {
        let status =
            if error.kind == Kind::Unreachable { Status::Unreachable } else { Status::Failed };
        self.add(HostResult { error: Some(error), ..HostResult::new(Arc::clone(host), status) });
    }

    pub fn fail(&mut self, host: &Host, error: Diagnostic) {
        self.dropped.insert(Arc::clone(host));
        self.blame(host, error);
    }

    /// Forgets that the host was out of reach: it is back, or the admin has accepted that.
    pub fn excuse(&mut self, host: &str) {
        self.dropped.remove(host);
        self.recap.hosts.remove(host);
    }

    pub fn has_dropped(&self, host: &str) -> bool {
        self.dropped.contains(host)
    }

    /// Gives the hosts that failed another chance, for restoring what they ran before.
    pub fn readmit_all(&mut self) {
        self.dropped.clear();
    }

    pub fn note_roles(&mut self, roles: &Recap) {
        self.changed_by_roles.extend(changed(roles).cloned());
    }

    pub fn changed_hosts(&self) -> impl Iterator<Item = &Host> {
        changed(&self.recap).chain(&self.changed_by_roles)
    }

    /// Adds these counts to those of the roles.
    pub fn recap_with(&self, roles: &Recap) -> Recap {
        let mut all = roles.clone();
        for (host, own) in &self.recap.hosts {
            let tally = all.hosts.entry(Arc::clone(host)).or_default();
            tally.ok += own.ok;
            tally.changed += own.changed;
            tally.failed += own.failed;
            tally.unreachable = tally.unreachable.max(own.unreachable);
        }
        all
    }
}

fn changed(recap: &Recap) -> impl Iterator<Item = &Host> {
    recap.hosts.iter().filter(|(_, tally)| tally.changed > 0).map(|(host, _)| host)
}
