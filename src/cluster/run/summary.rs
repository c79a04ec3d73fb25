//! What a run tells the admin: the steps of a plan, what they take, and what is left.

use std::collections::HashMap;

use itertools::Itertools;

use super::{Run, Survey};
use crate::cluster::daemon::Daemon;
use crate::cluster::goal::Departed;
use crate::cluster::plan::{Action, Step};
use crate::cluster::{paths, upgrade};
use crate::diagnostic::{Diagnostic, Diagnostics, Kind};
use crate::event::{Event, HostResult, Status};
use crate::slurm::{Difference, Effect, hostlist};

/// A refusal that follows from hosts being out of reach has their exit code.
pub fn as_unreachable(error: &anyhow::Error) -> anyhow::Error {
    let found = Diagnostics::of(error).into_iter();
    let raised = found.map(|it| if it.is_error() { it.with_kind(Kind::Unreachable) } else { it });
    raised.collect::<Diagnostics>().into()
}

impl Run<'_> {
    /// Shows steps as a plan. What they do outside the limit has its own heading.
    pub(super) fn show(&mut self, steps: &[Step]) {
        let limit = self.site.limit.clone();
        for is_within in [true, false] {
            if !is_within && limit.is_set() {
                let title = "Outside --limit, so that the cluster knows its members".into();
                self.ledger.emit(Event::Section { title });
            }
            for step in steps {
                let mut changes = step.changes();
                changes.retain(|(host, _)| limit.admits_host(host) == is_within);
                if changes.is_empty() {
                    continue;
                }
                let by_host: HashMap<_, _> = changes.into_iter().into_group_map();
                self.ledger.emit(Event::TaskStarted {
                    name: step.title(),
                    hosts: by_host.len(),
                    handler: false,
                });
                for (host, changes) in by_host.into_iter().sorted_by(|a, b| a.0.cmp(&b.0)) {
                    self.ledger
                        .add(HostResult { changes, ..HostResult::new(host, Status::Changed) });
                }
                self.ledger.emit(Event::TaskFinished);
            }
        }
    }

    /// What each difference takes, and what that does to jobs.
    pub(super) fn summarize(&self, Survey { seen, goal, .. }: &Survey, steps: &[Step]) {
        let restarts = steps.iter().any(|step| {
            matches!(step, Step::Service { daemon, action, .. } if *daemon != Daemon::Database && *action != Action::Enable)
        });
        if seen.is_takeover() && goal.differences.iter().all(|it| it.effect == Effect::Nothing) {
            self.ledger.note(format!(
                "This takes the cluster over. No Slurm setting changes its meaning, and the munge \
                 key, the database and the state stay.\nEach host keeps its old files in {}/original.",
                paths::HOME
            ));
        }
        if !self.is_dry() || goal.running.is_none() || (!restarts && goal.differences.is_empty()) {
            return;
        }
        if !goal.differences.is_empty() {
            self.ledger.note(format!("What each change takes:{}", list(&goal.differences)));
        }
        let departing = Departed::by(&goal.differences);
        if !departing.is_empty() {
            self.ledger.note(format!(
                "First, {departing} will be drained or closed, and its jobs waited for."
            ));
        }
        self.ledger.note(match seen.queue.as_ref().map(|queue| queue.running_jobs()) {
            None => "No controller answers, so the queue is not known. No step harms a job.".into(),
            Some(0) => "No job is running.".into(),
            Some(1) => "The running job is not affected.".into(),
            Some(count) => format!("The {count} running jobs are not affected."),
        });
    }

    /// The last word: what is left to do, or that nothing was.
    pub(in crate::cluster) fn conclude(&self, Survey { seen, goal, .. }: &Survey, prunes: bool) {
        let version =
            goal.left_version.map(|(running, wanted)| format!("\n  Slurm {running} -> {wanted}"));
        let of_hosts = upgrade::leftovers(&self.site.cluster, seen, goal);
        let of_hosts = of_hosts.iter().map(|it| format!("\n  {it}")).join("");
        let left = version.unwrap_or_default() + &list(&goal.left) + &of_hosts;
        if !left.is_empty() {
            self.ledger.note(format!("Left for `slurmforge upgrade`:{left}"));
        }
        if goal.awaits_queue {
            self.ledger
                .note("A change that needs an empty queue waits until a controller answers.");
        }
        if !goal.departed.is_empty() && !prunes {
            let departed = &goal.departed;
            let message = format!("{departed} left the inventory, and stays in the cluster");
            self.ledger
                .warn([Diagnostic::warning(message).with_hint("remove it with `apply --prune`")]);
        }
        let recap = self.recap();
        if recap.has_changes() {
            return;
        }
        let rows = seen.queue.iter().flat_map(|queue| queue.nodes.values());
        let out = rows.filter(|row| !row.state.is_in_service()).map(|row| &row.name);
        if let nodes @ [_, ..] = &out.collect_vec()[..] {
            self.ledger.note(format!(
                "Not in service: {}. `slurmforge status` says why.",
                hostlist::fold(nodes)
            ));
        }
        if recap.hosts.values().all(|tally| tally.failed + tally.unreachable == 0) {
            self.ledger.note(match self.is_dry() {
                true => "Nothing would change.",
                false => "Nothing changed, and nothing was restarted.",
            });
        }
    }
}

fn list(differences: &[Difference]) -> String {
    let line = |Difference { what, effect, reason, .. }: &Difference| match effect {
        Effect::Reconfigure => format!("\n  {what}: {effect}"),
        _ => format!("\n  {what}: {effect} ({reason})"),
    };
    differences.iter().map(line).join("")
}
