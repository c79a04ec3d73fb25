//! What has happened to each host in a run, as it is shown and counted.

use std::collections::HashSet;

use itertools::Itertools;

use crate::cluster::basics::HostName;
use crate::cluster::model::Limit;
use crate::cluster::plan::Message;
use crate::diagnostic::{Diagnostic, Kind};
use crate::event::{Change, Event, Events, HostResult, Recap, Status, Tally};
use crate::slurm::hostlist;

pub struct HostResults {
    events: Events,
    is_dry: bool,
    of_steps: Recap,
    of_roles: Recap,
    have_roles_run: bool,
    /// The hosts that later steps leave out.
    dropped: HashSet<HostName>,
    /// These still get Slurm's files, unless they are new.
    failed_roles: HashSet<HostName>,
    /// Each round's checks find them again.
    shown_warnings: HashSet<Diagnostic>,
}

impl HostResults {
    pub fn new(events: Events, is_dry: bool) -> Self {
        let (of_steps, of_roles, dropped, failed_roles, shown_warnings) = Default::default();
        Self {
            events,
            is_dry,
            of_steps,
            of_roles,
            have_roles_run: false,
            dropped,
            failed_roles,
            shown_warnings,
        }
    }

    pub fn is_dry(&self) -> bool {
        self.is_dry
    }

    pub fn emit(&self, event: Event) {
        self.events.emit(event);
    }

    pub fn note(&self, message: impl Into<String>) {
        self.emit(Event::Note { message: message.into() });
    }

    pub fn warn(&mut self, warnings: impl IntoIterator<Item = Diagnostic>) {
        let new = warnings.into_iter().filter(|it| self.shown_warnings.insert(it.clone()));
        new.for_each(|warning| self.events.emit(Event::Diagnostic(warning)));
    }

    pub fn tell(&mut self, message: &Message) {
        match message {
            Message::Heading(title) => self.emit(Event::Section { title: title.clone() }),
            Message::Note(text) => self.note(text),
            Message::Warning(warning) => self.warn([warning.clone()]),
            Message::Faults(faults) => self.blame(faults.clone()),
            Message::Excuse(host) => self.excuse(host),
            Message::Verdict { .. } if self.recap().has_changes() => {}
            Message::Verdict { out_of_service } => {
                if !out_of_service.is_empty() {
                    let nodes = hostlist::fold(out_of_service);
                    self.note(format!("Not in service: {nodes}. `slurmforge status` says why."));
                }
                if self.count(|tally| tally.failed + tally.unreachable) == 0 {
                    self.note(match self.is_dry {
                        true => "Nothing would change.",
                        false => "Nothing changed, and nothing was restarted.",
                    });
                }
            }
        }
    }

    pub fn changed(&mut self, host: &HostName, changes: Vec<Change>) {
        self.add(HostResult { changes, ..HostResult::new(host.untyped(), Status::Changed) });
    }

    /// Shows a step's failure, and leaves the host out from now on.
    pub fn fail(&mut self, host: &HostName, error: Diagnostic) {
        self.dropped.insert(host.clone());
        self.add(failed(host, error));
    }

    /// Reports hosts that are out of reach. One outside the limit has not failed.
    pub fn leave_out(&mut self, absent: Vec<(HostName, Diagnostic)>, limit: &Limit) {
        let (mut within, outside): (Vec<_>, Vec<_>) =
            absent.into_iter().partition(|(host, _)| limit.admits_host(host));
        within.retain(|(host, _)| {
            !self.failed_roles.contains(host) && self.dropped.insert(host.clone())
        });
        self.blame(within);
        let outside = outside.into_iter().map(|(host, error)| (error.message.clone(), host));
        self.warn(outside.into_group_map().into_iter().sorted().map(|(message, hosts)| {
            Diagnostic::warning(format!("{}: {message}", hostlist::fold(hosts)))
                .with_hint("the next apply without --limit brings them up to date")
        }));
    }

    /// Forgets that the host was out of reach: it is back, or the admin has accepted that.
    pub fn excuse(&mut self, host: &HostName) {
        self.dropped.remove(host);
        self.of_steps.hosts.remove(&**host);
    }

    pub fn has_dropped(&self, host: &HostName) -> bool {
        self.dropped.contains(host)
    }

    /// Gives the hosts that failed another chance, for restoring what they ran before.
    pub fn readmit_all(&mut self) {
        self.dropped.clear();
    }

    /// The engine has shown these results itself.
    pub fn note_roles(&mut self, recap: Recap, failed: impl IntoIterator<Item = HostName>) {
        (self.of_roles, self.have_roles_run) = (recap, true);
        self.failed_roles.extend(failed);
    }

    pub fn have_roles_failed(&self, host: &HostName) -> bool {
        self.failed_roles.contains(host)
    }

    /// `None` until they have run.
    pub fn changed_by_roles(&self) -> Option<HashSet<HostName>> {
        let changed = self.of_roles.hosts.iter().filter(|(_, tally)| tally.changed > 0);
        self.have_roles_run.then(|| changed.map(|(host, _)| host.clone().into()).collect())
    }

    pub fn failed_hosts(&self) -> HashSet<HostName> {
        &self.dropped | &self.failed_roles
    }

    pub fn changed_hosts(&self) -> String {
        let all = self.of_steps.hosts.iter().chain(&self.of_roles.hosts);
        hostlist::fold(all.filter(|(_, tally)| tally.changed > 0).map(|(host, _)| host))
    }

    pub fn count(&self, of_host: fn(&Tally) -> u32) -> u32 {
        self.of_steps.hosts.values().chain(self.of_roles.hosts.values()).map(of_host).sum()
    }

    pub fn recap(&self) -> Recap {
        let mut all = self.of_roles.clone();
        for (host, own) in &self.of_steps.hosts {
            let tally = all.hosts.entry(host.clone()).or_default();
            tally.ok += own.ok;
            tally.changed += own.changed;
            tally.failed += own.failed;
            tally.unreachable = tally.unreachable.max(own.unreachable);
        }
        all
    }

    fn blame(&mut self, faults: Vec<(HostName, Diagnostic)>) {
        self.emit(Event::TaskStarted { name: String::new(), hosts: faults.len(), handler: false });
        faults.into_iter().for_each(|(host, error)| self.add(failed(&host, error)));
        self.emit(Event::TaskFinished);
    }

    /// Shows a result, and counts it.
    fn add(&mut self, result: HostResult) {
        let tally = self.of_steps.hosts.entry(result.host.clone()).or_default();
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
}

fn failed(host: &HostName, error: Diagnostic) -> HostResult {
    let status = if error.kind == Kind::Unreachable { Status::Unreachable } else { Status::Failed };
    HostResult { error: Some(error), ..HostResult::new(host.untyped(), status) }
}
