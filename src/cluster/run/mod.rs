//! The commands that plan or change a live cluster: observe, render, check, plan, execute.

mod accounting;
mod apply;
mod rollback;
mod summary;

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::Result;
use itertools::Itertools;

pub use self::apply::ApplyOptions;
use super::checkout::{self, Checkout};
use super::checks;
use super::execute::{Author, Executor, Means, Stopped};
use super::goal::Goal;
use super::ledger::Ledger;
use super::lock::Lock;
use super::observe::{Observation, Sessions};
use super::plan::{Host, Plan, Situation, Step};
use super::secrets::Secrets;
use super::site::{Absent, Site};
use crate::diagnostic::{Diagnostic, Kind};
use crate::event::{Event, Recap};
use crate::host::{Mode, Session};
use crate::slurm::hostlist;

/// How a command ended.
pub struct Outcome {
    pub exit_code: u8,
    pub has_changes: bool,
}

/// One command's connections and results.
pub(super) struct Run<'a> {
    pub site: &'a mut Site,
    pub sessions: Sessions,
    pub ledger: Ledger,
    pub author: Author,
    /// For a cluster that has none yet.
    new_secrets: Secrets,
    /// The hosts whose roles failed or did not all run.
    unready: HashSet<Host>,
}

/// The cluster at one moment, and where it is to go from there.
pub(super) struct Survey {
    pub seen: Observation,
    pub goal: Goal,
    pub secrets: Secrets,
    faulty: Vec<(Host, Diagnostic)>,
}

impl<'a> Run<'a> {
    pub async fn open(site: &'a mut Site, command: &'static str) -> Result<Self> {
        let folder = site.folders.first().filter(|_| site.testbed.is_none()).cloned();
        let checkout = tokio::task::spawn_blocking(move || Checkout::of(&folder?));
        let (sessions, absent) = site.connect().await?;
        let ledger = Ledger::new(Arc::clone(site.engine.events()), site.limit.clone());
        let author = Author { name: checkout::admin(), checkout: checkout.await?, command };
        let (new_secrets, unready) = (Secrets::random(), HashSet::new());
        let mut run = Self { site, sessions, ledger, author, new_secrets, unready };
        run.leave_out(absent);
        Ok(run)
    }

    /// Ends with the recap, unless the run was refused before it came to any host.
    pub async fn close(self, result: Result<()>) -> Result<Outcome> {
        let recap = self.recap();
        self.site.engine.fleet().close().await;
        if result.as_ref().is_err_and(|error| !error.is::<Stopped>()) && !recap.has_changes() {
            let is_unreachable = recap.hosts.values().any(|tally| tally.unreachable > 0);
            return match result {
                Err(error) if is_unreachable => Err(summary::as_unreachable(&error)),
                other => other.map(|()| Outcome { exit_code: 0, has_changes: false }),
            };
        }
        self.ledger.emit(Event::Recap(recap.clone()));
        let any =
            |count: fn(&crate::event::Tally) -> u32| recap.hosts.values().any(|it| count(it) > 0);
        let exit_code = match result {
            Err(error) if !error.is::<Stopped>() => return Err(error),
            _ if any(|it| it.unreachable) => Kind::Unreachable.exit_code(),
            Err(_) => Kind::HostFailed.exit_code(),
            _ if any(|it| it.failed) => Kind::HostFailed.exit_code(),
            _ => 0,
        };
        Ok(Outcome { exit_code, has_changes: recap.has_changes() })
    }

    fn recap(&self) -> Recap {
        self.ledger.recap_with(self.site.engine.recap())
    }

    pub fn is_dry(&self) -> bool {
        self.site.engine.fleet().mode() != Mode::Apply
    }

    /// Reports hosts that are out of reach, and goes on without them.
    fn leave_out(&mut self, absent: Absent) {
        let mut outside = Vec::new();
        self.ledger.emit(Event::TaskStarted {
            name: String::new(),
            hosts: absent.len(),
            handler: false,
        });
        for (host, error) in absent {
            self.sessions.remove(&host);
            self.site.engine.exclude(&host);
            match self.site.limit.admits_host(&host) {
                true if self.site.engine.has_failed(&host) || self.ledger.has_dropped(&host) => {}
                true => self.ledger.fail(&host, error),
                false => outside.push((error.message.clone(), host)),
            }
        }
        self.ledger.emit(Event::TaskFinished);
        self.ledger.warn(outside.into_iter().into_group_map().into_iter().sorted().map(
            |(message, hosts)| {
                Diagnostic::warning(format!("{}: {message}", hostlist::fold(hosts)))
                    .with_hint("the next apply without --limit brings them up to date")
            },
        ));
    }

    /// The controllers that can be reached. The run cannot go on without one.
    pub fn controllers(&self) -> Result<Vec<Session>> {
        let reached = self.site.cluster.controllers().filter_map(|it| self.sessions.get(&it.host));
        let reached = reached.cloned().collect_vec();
        if reached.is_empty() {
            self.ledger.note("Stopped: no controller can be reached.");
            return Err(Stopped::HostFailed.into());
        }
        Ok(reached)
    }

    /// Runs `work` under the lock. A dry run takes none, and gets none.
    pub async fn locked<T>(
        &mut self,
        work: impl AsyncFnOnce(&mut Self, Option<&Lock>) -> Result<T>,
    ) -> Result<T> {
        let controllers = self.controllers()?;
        if self.is_dry() {
            return work(self, None).await;
        }
        let on_wait =
            |holder: &str| self.site.progress(format!("Waiting for the lock of {holder}"));
        let lock = Lock::take(controllers, &self.author.name, self.author.command, on_wait).await?;
        let result = lock.guard(work(self, Some(&lock))).await;
        lock.release().await;
        result
    }

    pub async fn observe(&mut self) -> Result<Observation> {
        let mut absent = Absent::new();
        let seen = self.site.observe(&self.sessions, &mut absent).await?;
        self.leave_out(absent);
        self.controllers()?;
        if seen.is_takeover() && self.author.command != "apply" {
            let found = Diagnostic::error("the imported cluster has not been taken over yet");
            return Err(found.with_hint("run `slurmforge apply` first").into());
        }
        Ok(seen)
    }

    pub fn survey(&self, seen: Observation, mut goal: Goal) -> Survey {
        let cluster = &self.site.cluster;
        let secrets = goal.found.keep(self.new_secrets.resolve(cluster, &seen));
        let mut faulty = checks::hardware::faulty(cluster, &seen, &goal);
        faulty.retain(|(host, _)| !seen.is_held(host));
        Survey { secrets: secrets.unwrap_or_else(|| self.new_secrets.clone()), seen, goal, faulty }
    }

    fn with_situation<T>(&self, survey: &Survey, read: impl FnOnce(&Situation) -> T) -> T {
        let Survey { seen, goal, secrets, faulty } = survey;
        let held = seen.hosts.keys().filter(|host| seen.is_held(host));
        let faulty = &faulty.iter().map(|(host, _)| host).chain(held).cloned().collect();
        let (cluster, limit, unready) = (&self.site.cluster, &self.site.limit, &self.unready);
        read(&Situation { cluster, seen, goal, secrets, limit, unready, faulty })
    }

    pub fn plan(&self, survey: &Survey) -> Plan {
        self.with_situation(survey, |situation| situation.plan())
    }

    /// Without a lock, only shows the steps.
    pub async fn execute(
        &mut self,
        survey: &Survey,
        steps: &[Step],
        lock: Option<&Lock>,
    ) -> Result<()> {
        let Some(lock) = lock else {
            self.show(steps);
            return Ok(());
        };
        let Survey { seen, goal, .. } = survey;
        let (cluster, sessions, author) = (&self.site.cluster, &self.sessions, &self.author);
        let means = Means { cluster, seen, goal, sessions, lock, author };
        Executor::new(&means, &mut self.ledger).run(steps).await
    }

    /// Carries out the plan, and goes back to what ran before if Slurm rejects it.
    async fn pursue(&mut self, survey: &Survey, lock: Option<&Lock>) -> Result<()> {
        let Plan { steps, warnings } = self.plan(survey);
        self.ledger.warn(warnings);
        self.ledger.emit(Event::Section { title: "Slurm".into() });
        let result = self.execute(survey, &steps, lock).await;
        match result.as_ref().map_err(|error| error.downcast_ref()) {
            Ok(()) => self.summarize(survey, &steps),
            Err(Some(Stopped::Rejected)) => self.take_back(lock).await?,
            Err(Some(Stopped::HostFailed)) => {
                self.ledger.note("Stopped. Once the cause is mended, the same command goes on.");
            }
            Err(None) => {}
        }
        result
    }
}
