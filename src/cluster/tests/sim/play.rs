//! One `apply`: the phases of `run::apply`, with steps played on the simulated fleet.

use std::collections::HashSet;

use itertools::Itertools;
use jiff::Timestamp;

use super::rules::node_names;
use super::{Fleet, Name, Power, Written};
use crate::cluster::checks::{self, Stage, Subject};
use crate::cluster::config::MEMBER_FILES;
use crate::cluster::daemon::Daemon::{self, Database, Munge, Slurmctld, Slurmd, Slurmdbd};
use crate::cluster::goal::{Departed, Goal};
use crate::cluster::limit::Limit;
use crate::cluster::model::Duty;
use crate::cluster::observe::Observation;
use crate::cluster::plan::{Action, Host, Situation, Step};
use crate::cluster::record::{Entry, Record};
use crate::cluster::secrets::Secrets;
use crate::cluster::version::Version;
use crate::cluster::{drains, paths, prune};
use crate::diagnostic::Diagnostics;
use crate::slurm::{File, Release};

#[derive(Clone, Debug, Default)]
pub struct Apply {
    pub limit: Vec<Name>,
    pub prune: bool,
    /// It is killed after this many acts. An act is one step on one host.
    pub killed_after: Option<usize>,
}

#[derive(Debug)]
pub enum Ended {
    Killed,
    Refused(Diagnostics),
    NoController,
}

struct Survey {
    seen: Observation,
    goal: Goal,
    secrets: Secrets,
}

pub struct Run<'a> {
    fleet: &'a mut Fleet,
    written: &'a Written,
    limit: Limit,
    acts_left: usize,
    new_secrets: Secrets,
    /// Each change, as `host: title`.
    pub changes: Vec<String>,
}

impl<'a> Run<'a> {
    pub fn new(fleet: &'a mut Fleet, written: &'a Written, apply: &Apply) -> Self {
        let (limit, acts_left) = (written.limit(&apply.limit), apply.killed_after);
        let (acts_left, new_secrets) = (acts_left.unwrap_or(usize::MAX), Secrets::random());
        Self { fleet, written, limit, acts_left, new_secrets, changes: Vec::new() }
    }

    pub fn apply(&mut self, prunes: bool) -> Result<Goal, Ended> {
        let nothing = Departed::default();
        let mut survey = self.survey(&nothing, Stage::BeforeRoles)?;
        self.execute(&survey, |it| it.preparation())?;
        if self.run_roles(&survey) {
            survey = self.survey(&nothing, Stage::AfterRoles)?;
        }
        self.execute(&survey, |it| it.plan().steps)?;
        if survey.goal.needs_second_look(&survey.seen) {
            survey = self.survey(&nothing, Stage::AfterRoles)?;
            self.execute(&survey, |it| it.plan().steps)?;
        }
        if prunes && !self.limit.is_set() && !survey.goal.departed.is_empty() {
            let departed = survey.goal.departed;
            self.empty(&departed)?;
            survey = self.survey(&departed, Stage::AfterRoles)?;
            self.execute(&survey, |it| it.plan().steps)?;
            assert!(survey.goal.departed.is_empty(), "{} was not removed", survey.goal.departed);
            assert_eq!(self.fleet.closed_partitions.first(), None, "a partition stays closed");
        }
        Ok(survey.goal)
    }

    fn survey(&self, removable: &Departed, stage: Stage) -> Result<Survey, Ended> {
        let (cluster, limit) = (&self.written.cluster, &self.limit);
        let seen = self.fleet.observe(cluster);
        seen.reached(cluster.controllers()).next().ok_or(Ended::NoController)?;
        let goal = self.written.goal(&seen, limit, removable);
        let subject =
            Subject { cluster, seen: &seen, goal: &goal, limit, stage, discards_state: false };
        let mut found = subject.check();
        found.extend(checks::takeover::changed_settings(&subject));
        found.into_result().map_err(Ended::Refused)?;
        Ok(Survey { secrets: self.new_secrets.resolve(cluster, &seen).unwrap(), seen, goal })
    }

    /// Returns whether they changed anything.
    fn run_roles(&mut self, survey: &Survey) -> bool {
        let version = Some(Version::any_of(self.fleet.release));
        let members = survey.seen.reached(&self.written.cluster.members);
        let mut has_changes = false;
        for (member, _) in members.filter(|(member, _)| self.limit.admits(member)) {
            let machine = self.fleet.host(&member.host);
            has_changes |= std::mem::replace(&mut machine.state.slurm_version, version).is_none();
            if member.is(Duty::Dbd) && !machine.state.runs(Database) {
                machine.spawn(Database);
                machine.state.daemons.entry(Database).or_default().is_enabled = true;
                has_changes = true;
            }
        }
        has_changes
    }

    /// Closes what is leaving, and lets its jobs end.
    fn empty(&mut self, departed: &Departed) -> Result<(), Ended> {
        for member in self.written.cluster.controllers().filter(|_| !departed.partitions.is_empty())
        {
            let (machine, path) = (self.fleet.host(&member.host), paths::of(File::Slurm));
            if machine.power == Power::Up {
                machine.put(path, machine.state.files[path].clone());
            }
        }
        self.fleet.closed_partitions.extend(departed.partitions.iter().cloned());
        for _ in 0..2 {
            let queue = self.fleet.queue().ok_or(Ended::NoController)?;
            for node in prune::to_drain(&queue, departed) {
                self.drain(node, drains::LEAVING);
            }
            self.act()?;
            let ending = prune::jobs_naming(&queue, departed).collect_vec();
            self.fleet.jobs.retain(|(job, _)| !ending.contains(&job));
        }
        Ok(())
    }

    fn act(&mut self) -> Result<(), Ended> {
        self.acts_left = self.acts_left.checked_sub(1).ok_or(Ended::Killed)?;
        Ok(())
    }

    fn execute(&mut self, survey: &Survey, plan: fn(&Situation) -> Vec<Step>) -> Result<(), Ended> {
        let (Survey { seen, goal, secrets }, cluster) = (survey, &self.written.cluster);
        let faulty = checks::hardware::faulty(cluster, seen, goal);
        let faulty = &faulty.into_iter().map(|(host, _)| host).collect();
        let (limit, unready) = (&self.limit.clone(), &HashSet::new());
        let steps = plan(&Situation { cluster, seen, goal, secrets, limit, unready, faulty });
        let mut record = seen.record.clone().unwrap_or_default();
        for step in &steps {
            let mut hosts = step.changes().into_iter().map(|(host, _)| host).collect_vec();
            // The hosts of one step work at once, so any may be the one that a kill spares.
            if self.acts_left % 2 == 1 && !matches!(step, Step::StopWhenEmpty { .. }) {
                hosts.reverse();
            }
            for host in hosts {
                self.act()?;
                assert!(seen.hosts.contains_key(&host), "{host} is out of reach");
                assert!(
                    limit.admits_host(&host) || is_about_members(step),
                    "{host}: {}",
                    step.title()
                );
                self.changes.push(format!("{host}: {}", step.title()));
                self.play(step, &host);
            }
            match step {
                Step::Begin => {
                    record.begin(seen, goal);
                    self.save(&record, seen)?;
                }
                Step::Commit => {
                    let (at, by) = (Timestamp::UNIX_EPOCH, "admin".into());
                    let entry = Entry { at, by, checkout: None, changes: Vec::new(), config: None };
                    let has_changes = steps.iter().any(Step::is_change);
                    record.commit(cluster, seen, goal, limit, entry, has_changes);
                    self.save(&record, seen)?;
                }
                Step::Verify(_) if self.fleet.active.is_none() => return Err(Ended::NoController),
                Step::Verify(all) => all.iter().for_each(|it| {
                    assert!(
                        self.fleet.host(&it.host).state.runs(Slurmd),
                        "{it:?} is awaited in vain"
                    );
                }),
                _ => {}
            }
        }
        Ok(())
    }

    fn save(&mut self, record: &Record, seen: &Observation) -> Result<(), Ended> {
        for (member, host) in seen.reached(self.written.cluster.controllers()) {
            if host.member_of().is_some() || self.limit.admits(member) {
                self.act()?;
                self.fleet.host(&member.host).record = Some(record.clone());
            }
        }
        Ok(())
    }

    fn play(&mut self, step: &Step, host: &Host) {
        match step {
            Step::Write { path, writes } => {
                let write = writes.iter().find(|write| write.host == *host).unwrap();
                self.fleet.host(host).put(path, write.after.clone());
            }
            Step::Stamp { stamp, .. } => {
                let folder = self.fleet.folder_of(host);
                self.fleet.folders.entry(folder).or_default().stamp = Some(stamp.clone());
            }
            Step::Service { daemon, action, .. } => self.service(host, *daemon, *action),
            Step::StopWhenEmpty { .. } => {
                assert!(self.fleet.jobs.is_empty(), "the queue is not empty");
                self.service(host, Slurmctld, Action::Stop);
            }
            Step::StartIfShared { .. } if self.fleet.shares_state => {
                self.service(host, Slurmctld, Action::Enable);
                self.service(host, Slurmctld, Action::Start);
            }
            Step::StartIfShared { .. } => self.service(host, Slurmctld, Action::Retire),
            Step::Drain { reason, .. } => self.drain(host, reason),
            Step::Resume { .. } => {
                let state = &self.fleet.host(host).state;
                assert!(state.is_set_up() && state.runs(Slurmd), "{host} is not complete");
                self.take_own_reason(host);
            }
            _ => {}
        }
    }

    fn take_own_reason(&mut self, node: &str) {
        let reason = self.fleet.reasons.remove(node);
        assert!(reason.is_none_or(|it| it.starts_with("slurmforge")), "{node} lost its reason");
    }

    fn drain(&mut self, node: &str, reason: &str) {
        self.take_own_reason(node);
        self.fleet.reasons.insert(node.into(), reason.into());
    }

    fn service(&mut self, host: &str, daemon: Daemon, action: Action) {
        let machine = self.fleet.host(host);
        match action {
            Action::Enable => machine.state.daemons.entry(daemon).or_default().is_enabled = true,
            Action::Stop | Action::Retire => {
                machine.stop(daemon);
                machine.state.daemons.entry(daemon).or_default().is_enabled &=
                    action == Action::Stop;
                self.fleet.settle();
            }
            Action::Reconfigure => self.fleet.reconfigure(Some(host)),
            Action::Reload | Action::Defer => {
                self.fleet.reload(host, daemon, true);
                self.fleet.settle();
            }
            Action::Start | Action::StartStandby | Action::Restart | Action::RestartStandby => {
                self.assert_in_order(host, daemon);
                assert!(self.fleet.start(host, daemon), "{daemon} does not start on {host}");
            }
        }
    }

    /// What a daemon depends on runs before it, as far as this run may touch that.
    fn assert_in_order(&self, host: &str, daemon: Daemon) {
        let Self { fleet, limit, written: Written { cluster, .. }, .. } = self;
        let state = |host: &str| &fleet.machines[host].state;
        let is_at_hand =
            |host: &str| limit.admits_host(host) && fleet.machines[host].power == Power::Up;
        let needs = |host: &str, other: Daemon| {
            let is_ready = !is_at_hand(host) || state(host).runs_current_files(other);
            assert!(is_ready, "{daemon} starts before {other} on {host}");
        };
        if daemon > Database {
            needs(host, Munge);
        }
        match daemon {
            Slurmdbd => needs(host, Database),
            Slurmctld => cluster.dbd().into_iter().for_each(|dbd| needs(&dbd.host, Slurmdbd)),
            Slurmd if !state(host).runs(Slurmd) => {
                let knows =
                    fleet.live().is_some_and(|it| it.files.slurm.nodes().contains_key(host));
                assert!(knows || limit.is_set(), "{host} starts before a controller knows it");
                assert!(state(host).is_set_up(), "{host} starts before it is complete");
            }
            _ => {}
        }
        if daemon == Slurmctld && fleet.active.is_none() && fleet.release <= Release::V24_05 {
            let files = fleet.machines[host].on_disk();
            for node in cluster.nodes().filter(|node| is_at_hand(&node.host)) {
                let Some(loaded) = fleet.machines[&*node.host].loaded(Slurmd) else { continue };
                let is_listed = files.files.slurm.nodes().contains_key(&node.name);
                let agrees = !is_listed || node_names(loaded) == node_names(&files);
                assert!(agrees, "{host} starts while {} knows other nodes", node.host);
            }
        }
    }
}

/// What a run may do outside its limit.
fn is_about_members(step: &Step) -> bool {
    match step {
        Step::Write { path, .. } => {
            MEMBER_FILES.map(paths::of).contains(path)
                || [paths::ETC_HOSTS, paths::STAMP].contains(path)
        }
        Step::Service { daemon, action, .. } => {
            matches!(daemon, Slurmctld | Slurmd)
                && !matches!(action, Action::Enable | Action::Retire)
        }
        _ => matches!(
            step,
            Step::Stamp { .. } | Step::AdoptDatabase { .. } | Step::StartIfShared { .. }
        ),
    }
}
