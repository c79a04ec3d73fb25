//! One command, driven by the product's own loop, with the simulated fleet in place of hosts.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use anyhow::{Result, anyhow, bail};
use itertools::Itertools;

use super::{Fleet, Power};
use crate::cluster::basics::{Config, Daemon, HostName, NodeName};
use crate::cluster::checks::named_paths::Search;
use crate::cluster::checks::{Blueprint, Checked, Target};
use crate::cluster::commands::{Absent, Backend, Driver, IfBusy, Request};
use crate::cluster::execute::{Author, Ended, HostResults, Hosts, Outcomes};
use crate::cluster::model::Limit;
use crate::cluster::plan::Step;
use crate::cluster::remote::LockName;
use crate::cluster::state::{
    Answer, CloserLook, HostFile, Observation, Question, Rehearsal, Trials, Update,
};
use crate::diagnostic::{Diagnostic, Diagnostics, Kind};
use crate::event::{Event, Sink};
use crate::sync::lock;

/// What each kill would leave, and the changes before it.
pub type Kills = Vec<(Fleet, Vec<String>)>;

#[derive(Debug)]
pub enum Stopped {
    Killed,
    Refused(Diagnostics),
    Failed,
}

pub struct Run<'a> {
    pub(super) fleet: &'a mut Fleet,
    blueprint: Blueprint,
    pub is_dry: bool,
    /// It is killed after this many acts. An act is one step on one host.
    pub acts_left: usize,
    /// If `Some`, gets one after each step, and one in the middle of it.
    pub kills: Option<Kills>,
    /// Each act, as `host: title`.
    pub changes: Vec<String>,
    pub shown: Arc<Shown>,
    rehearsed: Vec<(HostName, Config)>,
    locks: Vec<LockName>,
    /// The jobs that the last answers name.
    awaited: Vec<String>,
    updates: BTreeMap<NodeName, Update>,
}

/// The changes that the admin is shown, and the warnings.
#[derive(Default)]
pub struct Shown(pub Mutex<Vec<String>>);

impl Sink for Shown {
    fn emit(&self, event: Event) {
        match event {
            Event::Result(it) => lock(&self.0)
                .extend(it.changes.iter().map(|change| format!("{}: {}", it.host, change.subject))),
            Event::Diagnostic(warning) => {
                lock(&self.0).push(format!("warning: {}", warning.message))
            }
            _ => {}
        }
    }
}

impl<'a> Run<'a> {
    pub fn new(fleet: &'a mut Fleet, blueprint: Blueprint) -> Self {
        fleet.is_admins_turn = false;
        let (changes, shown, locks, updates) = Default::default();
        Self {
            fleet,
            blueprint,
            is_dry: false,
            acts_left: usize::MAX,
            kills: None,
            changes,
            shown,
            rehearsed: Vec::new(),
            locks,
            awaited: Vec::new(),
            updates,
        }
    }

    pub fn drive(&mut self, request: Request, limit: Limit) -> Result<(), Stopped> {
        let command = match request {
            Request::Apply(..) => "apply",
            Request::Upgrade(_) => "upgrade",
            _ => "other",
        };
        let author = Author { name: "admin".into(), checkout: None, command };
        let mut driver =
            Driver::new(HostResults::new(self.shown.clone(), self.is_dry), author, limit);
        match futures::executor::block_on(driver.run(self, request)) {
            Ok(Ended::Done) => Ok(()),
            Ok(_) => Err(Stopped::Failed),
            Err(error) if error.to_string() == "killed" => Err(Stopped::Killed),
            Err(error) => Err(Stopped::Refused(Diagnostics::of(&error))),
        }
    }

    /// `index` counts the hosts of one step.
    fn act(&mut self, index: usize) -> Result<()> {
        self.acts_left = self.acts_left.checked_sub(1).ok_or_else(|| anyhow!("killed"))?;
        if let Some(kills) = self.kills.as_mut().filter(|_| index < 2) {
            kills.push((self.fleet.clone(), self.changes.clone()));
        }
        Ok(())
    }

    fn assert_locked(&self) {
        assert!(
            !self.is_dry && self.locks.contains(&LockName::Cluster),
            "a change is made without the lock"
        );
    }

    fn is_up(&self, host: &str) -> bool {
        self.fleet.machines[host].power == Power::Up
    }
}

impl Hosts for Run<'_> {
    async fn perform(
        &mut self,
        checked: &Checked<'_>,
        step: &Step,
        results: &mut HostResults,
    ) -> Result<Outcomes> {
        if self.is_dry && matches!(step, Step::Roles(_)) {
            return Ok(Vec::new());
        }
        self.assert_locked();
        let is_live = checked.seen.queue.is_some() && !matches!(checked.target, Target::LastProven);
        for host in step.readers(checked.cluster).into_iter().filter(|_| is_live) {
            let trial = (host.clone(), checked.goal.config.text.clone());
            assert!(self.rehearsed.contains(&trial), "{host} reads what it has not rehearsed");
        }
        match step {
            Step::Roles(hosts) => results.note_roles(self.run_roles(checked, hosts), []),
            Step::Update(updates) => {
                self.updates.extend(updates.iter().map(|it| (it.host.node_name(), Update::Running)))
            }
            Step::Verify(_) if self.fleet.active.is_none() => {
                return Ok(vec![(
                    checked.cluster.primary().host.clone(),
                    Err(anyhow!("no controller answers")),
                )]);
            }
            Step::Verify(all) => {
                let silent =
                    all.iter().find(|it| !self.fleet.host(&it.host).state.runs(Daemon::Slurmd));
                assert!(silent.is_none(), "{silent:?} is awaited in vain");
            }
            _ => {}
        }
        let mut hosts =
            step.changes(checked.cluster).into_iter().map(|(host, _)| host).dedup().collect_vec();
        // The hosts of one step work at once, so any may be the one that a kill spares.
        if self.changes.len() % 2 == 1 {
            hosts.reverse();
        }
        let is_write = matches!(step, Step::Write { .. });
        let full = hosts.extract_if(.., |host| is_write && self.fleet.full_disk == Some(&**host));
        let failures = full.map(|host| (host, Err(anyhow!("no space left")))).collect_vec();
        for (index, host) in hosts.iter().enumerate() {
            self.act(index)?;
            let is_through_slurm = matches!(
                step,
                Step::Drain { .. }
                    | Step::Resume(_)
                    | Step::Reserve(_)
                    | Step::ReserveLater(_)
                    | Step::Unreserve(_)
            );
            assert!(
                if is_through_slurm { self.fleet.active.is_some() } else { self.is_up(host) },
                "{host} is out of reach"
            );
            self.changes.push(format!("{host}: {}", step.title()));
            self.play(checked, step, host);
        }
        Ok(hosts.into_iter().sorted().map(|host| (host, Ok(true))).chain(failures).collect())
    }

    async fn store(
        &mut self,
        mut hosts: Vec<HostName>,
        path: &'static str,
        json: Arc<[u8]>,
    ) -> Result<Outcomes> {
        self.assert_locked();
        hosts.retain(|host| self.is_up(host));
        for (index, host) in hosts.iter().enumerate() {
            self.act(index)?;
            let file = HostFile {
                content: json.clone(),
                owner: "root".into(),
                group: "root".into(),
                mode: 0o600,
            };
            self.fleet.host(host).put(path, file);
        }
        Ok(hosts.into_iter().map(|host| (host, Ok(false))).collect())
    }
}

impl Backend for Run<'_> {
    fn blueprint(&self) -> Blueprint {
        self.blueprint.clone()
    }

    async fn locked<T>(
        &mut self,
        name: LockName,
        _: IfBusy,
        work: impl AsyncFnOnce(&mut Self) -> Result<T>,
    ) -> Result<Option<T>> {
        self.locks.push(name);
        let result = work(self).await;
        self.locks.pop();
        result.map(Some)
    }

    async fn observe(&mut self) -> Result<(Observation, Absent)> {
        let cluster = &self.blueprint.cluster;
        let mut seen = self.fleet.try_observe(cluster)?;
        seen.hosts.retain(|host, _| self.updates.get(&host.node_name()) != Some(&Update::Running));
        seen.updates.clone_from(&self.updates);
        let absent = cluster.members.iter().filter(|member| !self.is_up(&member.host));
        Ok((
            seen,
            absent
                .map(|it| (it.host.clone(), Diagnostic::new(Kind::Unreachable, "is down")))
                .collect(),
        ))
    }

    async fn refresh(&mut self, seen: &mut Observation) -> Result<()> {
        (seen.queue, seen.updates) = (self.fleet.queue(), self.updates.clone());
        Ok(())
    }

    async fn ask(&mut self, _: &Checked<'_>, questions: Vec<(HostName, Question)>) -> Vec<Answer> {
        let answer = |(host, question): (HostName, Question)| {
            let result = self.fleet.answer(&host, &question).map_err(Diagnostic::error);
            Answer { host, question, result }
        };
        let answers = questions.into_iter().map(answer).collect_vec();
        self.awaited = answers.iter().flat_map(Answer::job_ids).map(Into::into).collect();
        answers
    }

    async fn look_closer(&mut self, _: &Checked<'_>) -> Result<CloserLook> {
        Ok(CloserLook::default())
    }

    async fn try_out(
        &mut self,
        checked: &Checked<'_>,
        controllers: &[HostName],
        _: Vec<Search<'_>>,
    ) -> Result<Trials> {
        let config = checked.goal.config.text.clone();
        self.rehearsed.extend(controllers.iter().map(|host| (host.clone(), config.clone())));
        let Fleet { verdict, verdict_after_rollout, room, .. } = &*self.fleet;
        let rehearsal = Rehearsal { verdict: verdict.clone(), room: *room, nodes: Vec::new() };
        let rehearsals = controllers.iter().map(|it| (it.clone(), rehearsal.clone())).collect();
        let later = controllers.iter().filter(|_| checked.config_after_rollout().is_some());
        let after_rollout = later.map(|it| (it.clone(), verdict_after_rollout.clone())).collect();
        Ok(Trials { config, rehearsals, after_rollout, ..Trials::default() })
    }

    /// Updates pass, and the jobs end that the run waits for.
    async fn pause(&mut self) -> Result<()> {
        assert!(
            !self.locks.contains(&LockName::Cluster),
            "the run keeps others out while it waits"
        );
        let running = self
            .updates
            .iter()
            .filter(|(_, it)| **it == Update::Running)
            .map(|(node, _)| node.clone());
        let (running, jobs) = (running.collect_vec(), self.fleet.jobs.len());
        for (node, part) in running.iter().cartesian_product(0..3) {
            self.act(0)?;
            self.update(&(&**node).into(), part);
            self.updates.insert(node.clone(), Update::Passed);
        }
        let shown = self.fleet.queue().unwrap_or_default();
        let Fleet { jobs: queue, reasons, reserved, .. } = &mut *self.fleet;
        queue.retain(|(job, _)| {
            !job.nodes.iter().any(|node| reasons.contains_key(node) || reserved.contains(&**node))
                && !self.awaited.contains(&job.id)
                && job.partitions.iter().all(|it| shown.takes_jobs(it))
        });
        if running.is_empty() && queue.len() == jobs {
            bail!("it would wait for ever");
        }
        self.act(0)
    }
}
