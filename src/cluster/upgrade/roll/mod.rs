//! Takes the compute nodes through their updates, each at its own pace.
//!
//! The journal says what is about to happen before it does. The cluster's lock is held only while
//! nodes are drained or handed to their updates, so that `apply` works meanwhile.

mod begin;
mod moves;
mod node;
pub mod release;

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use futures::StreamExt;
use futures::channel::mpsc::{self, UnboundedReceiver, UnboundedSender};
use itertools::Itertools;

pub use self::begin::Scope;
use self::moves::Moves;
pub use self::node::Update;
use super::console::Console;
use super::crew::Crew;
use super::journal::{Journal, Stage};
use super::progress::Progress;
use super::{Order, remote};
use crate::cluster::drains;
use crate::cluster::execute::{Stopped, failure};
use crate::cluster::goal::Departed;
use crate::cluster::limit::Limit;
use crate::cluster::lock::Lock;
use crate::cluster::model::short_name;
use crate::cluster::observe::Queue;
use crate::cluster::plan::Host;
use crate::cluster::run::{Run, Survey};
use crate::diagnostic::Diagnostic;
use crate::event::{Change, Event, HostResult, Status, Verb};
use crate::slurm::hostlist;

const POLL: Duration = Duration::from_secs(2);
const SHOWN_LINES: usize = 5;

type Finished = (Update, Result<()>);

struct Roll<'r, 'a> {
    run: &'r mut Run<'a>,
    order: &'r Order<'r>,
    console: &'r Console,
    survey: Survey,
    journal: Journal,
    scope: Scope,
    /// The window bounds how many wait here.
    updates: UnboundedSender<Update>,
    at_work: HashSet<Host>,
    failures: usize,
}

fn names(list: &[String]) -> Vec<&str> {
    list.iter().map(|it| &**it).collect()
}

impl Run<'_> {
    /// Returns whether every node that it covers is done.
    pub(super) async fn roll(
        &mut self,
        survey: Survey,
        scope: Scope,
        order: &Order<'_>,
    ) -> Result<bool> {
        self.ledger.emit(Event::Section { title: "Compute nodes".into() });
        let (crew, console) = (&Crew::new(self.site)?, &self.console());
        let (updates, to_do) = mpsc::unbounded::<Update>();
        let (report, finished) = mpsc::unbounded();
        let workers = to_do.for_each_concurrent(None, async |update| {
            let result = update.perform(crew, console).await;
            // The receiver outlives the workers.
            let _ = report.unbounded_send((update, result));
        });
        let journal = survey.seen.journal.clone();
        let roll = Roll {
            run: self,
            order,
            console,
            survey,
            journal,
            scope,
            updates,
            at_work: HashSet::new(),
            failures: 0,
        };
        tokio::select! {
            biased;
            result = roll.steer(finished) => result,
            () = workers => bail!("the updates have ended early"),
        }
    }
}

impl Roll<'_, '_> {
    async fn steer(mut self, mut finished: UnboundedReceiver<Finished>) -> Result<bool> {
        // The nodes that this run cannot update must not wait for it.
        let Scope { rollout, needs, .. } = &mut self.scope;
        let mut others = rollout.nodes.extract_if(.., |it, _| !needs.contains_key(it)).collect();
        release::untouched(self.console, &mut others).await?;
        rollout.nodes.append(&mut others);
        self.save().await?;
        loop {
            let asked = Instant::now();
            let queue = self.console.queue().await?;
            // A large queue is asked for less often.
            let pause = (asked.elapsed() * 10).clamp(POLL, POLL * 15);
            let mut has_more = false;
            if self.failures < self.order.options.max_failures {
                let moves = self.decide(&queue);
                has_more = moves.has_more;
                let is_new = moves.entries != self.scope.rollout.nodes;
                if (is_new || !moves.drain.is_empty() || !moves.start.is_empty())
                    && self.try_locked(Self::make_moves).await?
                {
                    continue;
                }
            }
            if !has_more && self.at_work.is_empty() {
                return self.finish().await;
            }
            let lines = Progress::of(&self.scope.rollout, Some(&queue)).lines();
            let more =
                (lines.len() > SHOWN_LINES).then(|| "`slurmforge status` lists the rest".into());
            self.run.site.progress(lines.into_iter().take(SHOWN_LINES).chain(more).join("; "));
            if let Ok(Some(first)) = tokio::time::timeout(pause, finished.next()).await {
                self.conclude(first).await?;
                while let Ok(next) = finished.try_recv() {
                    self.conclude(next).await?;
                }
            }
        }
    }

    fn decide(&self, queue: &Queue) -> Moves {
        moves::decide(&self.scope.rollout.nodes, &self.scope.policy, queue)
    }

    async fn save(&mut self) -> Result<()> {
        self.journal.rollout = Some(self.scope.rollout.clone());
        self.journal.save(&self.console.reachable().await).await
    }

    /// False if somebody's apply has the lock.
    async fn try_locked(
        &mut self,
        work: impl AsyncFnOnce(&mut Self, &Lock) -> Result<()>,
    ) -> Result<bool> {
        let on_wait =
            |holder: &str| self.run.site.progress(format!("Waiting for the lock of {holder}"));
        let controllers = self.console.reachable().await;
        let lock = match Lock::take(controllers, &self.run.author.name, "upgrade", on_wait).await {
            Ok(lock) => lock,
            Err(error) => {
                self.run.site.progress(format!("Waiting: {}", failure(&error).message));
                tokio::time::sleep(POLL).await;
                return Ok(false);
            }
        };
        let result = lock.guard(Box::pin(work(self, &lock))).await;
        lock.release().await;
        result.map(|()| true)
    }

    async fn make_moves(&mut self, lock: &Lock) -> Result<()> {
        let Moves { entries, forget, .. } = self.decide(&self.console.queue().await?);
        if !forget.is_empty() {
            self.console.run(&remote::reservations("remove", &names(&forget))).await?;
        }
        if entries != self.scope.rollout.nodes {
            self.scope.rollout.nodes = entries;
            self.save().await?;
        }
        // Slurm cannot drain on a condition, so the look comes right before.
        let Moves { mut drain, mut start, .. } = self.decide(&self.console.queue().await?);
        let is_recorded = |name: &String| self.scope.rollout.nodes.contains_key(name);
        drain.retain(is_recorded);
        start.retain(is_recorded);
        let reason = format!("Reason={}", drains::UPGRADING);
        self.console.update(&names(&drain), &["State=DRAIN", &reason]).await?;
        if start.is_empty() {
            return Ok(());
        }
        self.console.run(&remote::reservations("add", &names(&start))).await?;
        let still = self.decide(&self.console.queue().await?).start;
        start.retain(|name| still.contains(name));
        self.begin_updates(&start, lock).await
    }

    async fn begin_updates(&mut self, nodes: &[String], lock: &Lock) -> Result<()> {
        let mut changes_config = false;
        for name in nodes {
            let entry = self.scope.rollout.nodes.entry(name.clone()).or_default();
            (entry.stage, entry.is_touched) = (Stage::Updating, true);
            if self.scope.needs[name].1.config {
                self.journal.ahead.insert(name.clone(), self.scope.settings.clone());
                changes_config = true;
            }
        }
        self.save().await?;
        if changes_config {
            self.change_config(lock).await?;
        }
        for name in nodes {
            let (host, need) = &self.scope.needs[name];
            let mut update = self.run.update_of(&self.survey, host, need)?;
            update.entry = self.scope.rollout.nodes[name].clone();
            update.playbook = self.order.playbook_of(host);
            update.reboots = self.order.reboots(host);
            self.updates.unbounded_send(update).ok().context("the updates have ended early")?;
            self.at_work.insert(Arc::clone(host));
        }
        Ok(())
    }

    /// Makes the changes that the journal now allows, for the nodes that have just been emptied.
    async fn change_config(&mut self, lock: &Lock) -> Result<()> {
        let limit = std::mem::take(&mut self.run.site.limit);
        // These may be rebooting. They get their files at the next change, or at the end.
        let busy =
            self.run.sessions.extract_if(|host, _| self.at_work.contains(host)).collect_vec();
        let result = async {
            let seen = self.run.observe().await?;
            if seen.running_config(&self.run.site.cluster).as_ref()
                != Some(&self.survey.goal.config.text)
            {
                bail!(
                    Diagnostic::error("somebody has changed the configuration meanwhile")
                        .with_hint(
                            "run the same command again, with the inventory that they applied"
                        )
                );
            }
            let goal = self.run.site.goal(&seen, &Limit::default(), &Departed::default())?;
            goal.found.clone().into_result()?;
            self.survey = self.run.survey(seen, goal);
            let steps = self.run.plan(&self.survey).steps;
            self.run.execute(&self.survey, &steps, Some(lock)).await
        };
        let result = result.await;
        self.run.sessions.extend(busy);
        self.run.site.limit = limit;
        if result.as_ref().is_err_and(|it| it.downcast_ref() == Some(&Stopped::Rejected)) {
            self.run.take_back(Some(lock)).await?;
        }
        result
    }

    async fn conclude(&mut self, (update, result): Finished) -> Result<()> {
        let host = update.session.host();
        let (name, error) = (short_name(host), result.err().map(|it| failure(&it)));
        let cause = error.as_ref().map(|it| it.message.clone());
        release::one(self.console, name, &update.entry, cause.as_deref()).await?;
        self.at_work.remove(host);
        // A node that was out of service may have been broken before.
        self.failures += usize::from(cause.is_some() && update.entry.foreign_reason.is_none());
        self.scope.rollout.nodes.entry(name.into()).or_default().stage =
            cause.map_or(Stage::Done, Stage::Failed);
        self.save().await?;

        let ledger = &mut self.run.ledger;
        ledger.emit(Event::TaskStarted {
            name: "update the node".into(),
            hosts: 1,
            handler: false,
        });
        match error {
            Some(error) => ledger.blame(host, error),
            None => {
                let changes = self.scope.needs[name].1.changes.iter().map(|it| &**it);
                let changes = changes.pad_using(1, |_| "check the node");
                let changes = changes.map(|it| Change::new(Verb::Run, it)).collect();
                ledger.add(HostResult {
                    changes,
                    ..HostResult::new(Arc::clone(host), Status::Changed)
                });
            }
        }
        ledger.emit(Event::TaskFinished);
        Ok(())
    }

    async fn finish(mut self) -> Result<bool> {
        release::untouched(self.console, &mut self.scope.rollout.nodes).await?;
        if self.scope.needs.values().any(|(_, need)| need.config) {
            while !self.try_locked(async |roll, lock| roll.change_config(lock).await).await? {}
        }
        let Scope { rollout, needs, .. } = &self.scope;
        let open = rollout
            .nodes
            .iter()
            .filter(|(_, it)| it.stage != Stage::Done && it.foreign_reason.is_none());
        let open = hostlist::fold(open.map(|(name, _)| name));
        let left = hostlist::fold(needs.keys().filter(|name| !rollout.nodes.contains_key(*name)));
        // The journal alone knows which nodes have had the admin's own work.
        let is_missed = |it: &_| {
            !self.survey.seen.hosts.contains_key(it) && !self.order.changes_of(it).is_empty()
        };
        let missed = self.run.site.cluster.nodes().filter(|it| self.run.site.limit.admits(it));
        let missed =
            missed.filter(|it| is_missed(&it.host) && !rollout.nodes.contains_key(&it.name));
        let missed = hostlist::fold(missed.map(|it| &it.host));
        if open.is_empty() && missed.is_empty() && left.is_empty() {
            self.journal.end_rollout(&self.survey.goal.config.files);
            self.journal.save(&self.console.reachable().await).await?;
            return Ok(true);
        }
        let parts = [(open, "out of service"), (left, "untouched"), (missed, "out of reach")];
        let parts = parts.iter().filter(|(nodes, _)| !nodes.is_empty());
        let parts = parts.map(|(nodes, state)| format!("{nodes} {state}")).join(" and ");
        self.run.ledger.note(format!(
            "The rollout has stopped, with {parts}. Once the cause is mended, the same command \
             goes on. `slurmforge upgrade --abort` ends it."
        ));
        self.save().await?;
        Ok(false)
    }
}
