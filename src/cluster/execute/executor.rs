//! Takes one round's steps in order, keeps the record and the journal, and says whether to go on.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, Result};
use itertools::Itertools;
use jiff::Timestamp;

use super::{Ended, HostResults, Hosts, Outcomes};
use crate::cluster::basics::{Daemon, HostName, paths};
use crate::cluster::checks::Checked;
use crate::cluster::model::Member;
use crate::cluster::plan::{Mark, Step};
use crate::cluster::remote::failure;
use crate::cluster::state::journal::Journal;
use crate::cluster::state::{Checkout, Entry, Record, Stored};
use crate::event::{Change, Event};
use crate::host;
use crate::slurm::hostlist;

/// Who runs the command, and from what.
pub struct Author {
    /// `user@laptop`.
    pub name: String,
    pub checkout: Option<Checkout>,
    /// Such as `apply`.
    pub command: &'static str,
}

pub struct Executor<'a> {
    checked: &'a Checked<'a>,
    author: &'a Author,
    results: &'a mut HostResults,
    /// These two are as the steps so far have left them.
    pub record: Option<Record>,
    pub journal: Journal,
    /// What this round has last sent to the controllers.
    stored_record: Option<Arc<[u8]>>,
    /// From the beginning of a change to its commit, a daemon that fails does so because of the new files.
    is_on_trial: bool,
    /// From then on, any failure on the control plane must lead back to a controller that runs.
    has_stopped_controller: bool,
}

impl<'a> Executor<'a> {
    pub fn new(checked: &'a Checked<'a>, author: &'a Author, results: &'a mut HostResults) -> Self {
        let (record, journal) = (checked.seen.record.clone(), checked.seen.journal.clone());
        Self {
            checked,
            author,
            results,
            record,
            journal,
            stored_record: None,
            is_on_trial: false,
            has_stopped_controller: false,
        }
    }

    /// A dry run only shows the steps, and has the roles plan theirs.
    pub async fn run(&mut self, hosts: &mut impl Hosts, steps: &[Step]) -> Result<Ended> {
        let (cluster, limit) = (self.checked.cluster, &self.checked.limit);
        let mut outside = Vec::new();
        let steps = steps.iter().filter(|step| !step.is_empty());
        let steps = steps.map(|step| (step, step.changes(cluster))).collect_vec();
        let has_changes = steps.iter().any(|(_, changes)| !changes.is_empty());
        for (step, mut changes) in steps {
            let ended = match step {
                Step::Tell(message) => {
                    self.results.tell(message);
                    Ended::Done
                }
                Step::Roles(_) => self.run_roles(hosts, step).await?,
                Step::Record(mark) => self.keep_record(hosts, step, mark, has_changes).await?,
                Step::SaveJournal(journal) => self.save_journal(hosts, journal).await?,
                _ if self.results.is_dry() || matches!(step, Step::Updated { .. }) => {
                    outside.push((
                        step,
                        changes.extract_if(.., |(host, _)| !limit.admits_host(host)).collect_vec(),
                    ));
                    self.show(step, changes);
                    Ended::Done
                }
                _ => {
                    self.start(step, changes.len());
                    let outcomes = hosts.perform(self.checked, step, self.results).await;
                    let ended = outcomes.map(|outcomes| self.settle(step, changes, outcomes));
                    self.results.emit(Event::TaskFinished);
                    self.has_stopped_controller |= step.stops_controller();
                    ended?
                }
            };
            if ended != Ended::Done {
                return Ok(ended);
            }
        }
        if outside.iter().any(|(_, changes)| !changes.is_empty()) {
            let title = "Outside --limit, so that the cluster knows its members".into();
            self.results.emit(Event::Section { title });
            outside.into_iter().for_each(|(step, changes)| self.show(step, changes));
        }
        Ok(Ended::Done)
    }

    fn start(&self, step: &Step, hosts: usize) {
        self.results.emit(Event::TaskStarted {
            name: step.title(),
            hosts: hosts.max(1),
            handler: false,
        });
    }

    fn show(&mut self, step: &Step, changes: Vec<(HostName, Change)>) {
        let by_host = changes.into_iter().into_group_map();
        if !by_host.is_empty() {
            self.start(step, by_host.len());
            let sorted = by_host.into_iter().sorted_by(|a, b| a.0.cmp(&b.0));
            sorted.for_each(|(host, changes)| self.results.changed(&host, changes));
            self.results.emit(Event::TaskFinished);
        }
    }

    async fn run_roles(&mut self, hosts: &mut impl Hosts, step: &Step) -> Result<Ended> {
        hosts.perform(self.checked, step, self.results).await?;
        let central = self.checked.cluster.control_plane().map(|member| &member.host);
        let failed = hostlist::fold(central.filter(|host| self.results.have_roles_failed(host)));
        if failed.is_empty() {
            return Ok(Ended::Done);
        }
        self.results.note(format!(
            "Slurm's files and daemons are left as they are, because {failed} failed."
        ));
        Ok(Ended::HostFailed)
    }

    async fn keep_record(
        &mut self,
        hosts: &mut impl Hosts,
        step: &Step,
        mark: &Mark,
        has_changes: bool,
    ) -> Result<Ended> {
        self.is_on_trial =
            *mark == Mark::Begin || (self.is_on_trial && matches!(mark, Mark::Close(_)));
        let (Author { name, checkout, command }, changed) =
            (self.author, self.results.changed_hosts());
        let differences = self.checked.goal.differences.iter().map(|it| it.what.to_string());
        let changes = [format!("{command} {changed}").trim_end().to_owned()]
            .into_iter()
            .chain(differences)
            .collect();
        let entry = Entry {
            at: Timestamp::now(),
            by: name.clone(),
            checkout: checkout.clone(),
            changes,
            config: None,
        };
        let record = self.record.get_or_insert_default();
        record.mark(mark, self.checked, entry, has_changes || !changed.is_empty());
        if self.results.is_dry() {
            return Ok(Ended::Done);
        }
        let json: Arc<[u8]> = record.to_json()?.as_bytes().into();
        let earlier = self.stored_record.replace(Arc::clone(&json));
        let behind = self.behind(paths::RECORD, &json, earlier.as_deref());
        let mut outcomes = hosts.store(behind, paths::RECORD, json).await?;
        // A controller may have missed the journal, or lost it.
        if *mark == Mark::Commit && self.journal.serial > 0 {
            let json: Arc<[u8]> = self.journal.to_json()?.as_bytes().into();
            let behind = self.behind(paths::JOURNAL, &json, None);
            outcomes.extend(hosts.store(behind, paths::JOURNAL, json).await?);
        }
        self.start(step, 1);
        let ended = self.settle(step, Vec::new(), outcomes);
        self.results.emit(Event::TaskFinished);
        Ok(ended)
    }

    /// The controllers whose copy is not `json`. All have `earlier`, if this round has stored that.
    fn behind(&self, path: &str, json: &[u8], earlier: Option<&[u8]>) -> Vec<HostName> {
        let controllers = self.checked.seen.reached(self.checked.cluster.controllers());
        let behind = controllers.filter(|(member, host)| {
            let copy = earlier.or(host.files.get(path).map(|file| &*file.content));
            let is_member = host.member_of().is_some()
                || (self.checked.limit.admits(member) && self.checked.is_ready(member, host));
            is_member && copy != Some(json) && !self.results.has_dropped(&member.host)
        });
        behind.map(|(member, _)| member.host.clone()).collect()
    }

    /// One controller's copy is enough, since a rollout outlasts the others' outages.
    async fn save_journal(&mut self, hosts: &mut impl Hosts, journal: &Journal) -> Result<Ended> {
        self.journal = journal.following(self.journal.serial);
        if !self.results.is_dry() {
            let controllers =
                self.checked.cluster.controllers().map(|it| it.host.clone()).collect();
            let outcomes = hosts
                .store(controllers, paths::JOURNAL, self.journal.to_json()?.as_bytes().into())
                .await?;
            let best = outcomes.into_iter().map(|(_, outcome)| outcome).reduce(Result::or);
            best.context("no controller is left")?.context("cannot save the journal")?;
        }
        Ok(Ended::Done)
    }

    /// Shows the outcomes, and says whether the run can go on.
    fn settle(
        &mut self,
        step: &Step,
        changes: Vec<(HostName, Change)>,
        outcomes: Outcomes,
    ) -> Ended {
        let mut changes_of: HashMap<_, _> = changes.into_iter().into_group_map();
        let mut ended = Ended::Done;
        for (host, outcome) in outcomes {
            let error = match outcome {
                Ok(false) => continue,
                Ok(true) => {
                    self.results.changed(&host, changes_of.remove(&host).unwrap_or_default());
                    continue;
                }
                Err(error) => error,
            };
            let is_central =
                self.checked.cluster.member(&host).is_some_and(Member::is_control_plane);
            let blames_files = match step {
                Step::Service { daemon, .. } => !matches!(daemon, Daemon::Munge | Daemon::Database),
                Step::Verify(all) => {
                    is_central || all.iter().any(|it| it.host == host && it.worked)
                }
                _ => false,
            };
            let needs_restore = (blames_files && !host::is_lost(&error))
                || (is_central && self.has_stopped_controller);
            if self.is_on_trial && needs_restore && self.can_go_back() {
                ended = Ended::Rejected;
            } else if ended == Ended::Done && (is_central || step.needs_every_host()) {
                ended = Ended::HostFailed;
            }
            self.results.fail(&host, failure(&error));
        }
        ended
    }

    fn can_go_back(&self) -> bool {
        let live = self.record.as_ref().and_then(|record| record.live.as_ref());
        live.is_some_and(|live| *live != self.checked.goal.config.text)
    }
}
