//! A run's connections to real hosts.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use futures::future::join_all;
use itertools::Itertools;
use tokio::time::{sleep, timeout};

use super::driver::{Backend, IfBusy};
use super::site::{Absent, Site};
use crate::cluster::basics::{HostName, NodeName};
use crate::cluster::checks::named_paths::Search;
use crate::cluster::checks::{Blueprint, Checked};
use crate::cluster::execute::{Connections, HostResults, Hosts, Outcomes, Performer, Roles};
use crate::cluster::observe::{closer_look, questions, trials};
use crate::cluster::plan::Step;
use crate::cluster::remote::{LockName, failure};
use crate::cluster::state::journal::Stage;
use crate::cluster::state::{
    Answer, Checkout, CloserLook, Observation, Question, Queue, Trials, Update,
};
use crate::host::{Body, Command, FileWrite, Lock, Session};

const POLL: Duration = Duration::from_secs(2);
const SSH_PATIENCE: Duration = Duration::from_secs(5);
const REBOOT_PATIENCE: Duration = Duration::from_secs(15 * 60);

pub struct Connected<'a> {
    site: &'a mut Site,
    roles: Roles,
    connections: Connections,
    /// Who holds the lock, and for which command.
    holder: (String, &'static str),
    checkout: Option<Checkout>,
    /// Not reported yet.
    absent: Absent,
    updates: BTreeMap<NodeName, Update>,
    /// A large queue is asked for less often.
    pause: Duration,
    has_looked: bool,
}

impl<'a> Connected<'a> {
    pub async fn open(
        site: &'a mut Site,
        roles: Roles,
        holder: (String, &'static str),
    ) -> Result<Self> {
        let folder = site.folders.first().filter(|_| site.testbed.is_none()).cloned();
        let checkout = tokio::task::spawn_blocking(move || Checkout::of(&folder?));
        let (sessions, absent) = site.connect().await?;
        let controllers =
            site.cluster.controllers().sorted_by_key(|it| !sessions.contains_key(&it.host));
        let controllers =
            controllers.filter_map(|member| site.session(&member.host).ok()).collect();
        let connections = Connections { sessions, controllers, ..Connections::default() };
        let (checkout, updates) = (checkout.await?, BTreeMap::new());
        Ok(Self {
            site,
            roles,
            connections,
            holder,
            checkout,
            absent,
            updates,
            pause: POLL,
            has_looked: false,
        })
    }

    pub fn checkout(&self) -> Option<Checkout> {
        self.checkout.clone()
    }

    /// The hosts that are out of reach, and that no look has reported.
    pub fn take_absent(&mut self) -> Absent {
        std::mem::take(&mut self.absent)
    }

    /// An earlier upgrade may have ended while a node was rebooting.
    pub async fn await_reboots(&mut self) -> Result<()> {
        if self.absent.is_empty() {
            return Ok(());
        }
        let (seen, _) = Observation::make(&self.site.cluster, &self.connections.sessions).await?;
        let deadline = Instant::now() + REBOOT_PATIENCE;
        for (host, _) in self.absent.clone() {
            let is_updating =
                seen.journal.entry(&host.node_name()).is_some_and(|it| it.stage == Stage::Updating);
            while is_updating
                && Instant::now() < deadline
                && !self.connections.sessions.contains_key(&host)
            {
                self.site.progress(format!("Waiting for {host}, which may be rebooting"));
                let session = self.site.session(&host)?;
                match session.reconnect().await {
                    Ok(()) => drop(self.connections.sessions.insert(host.clone(), session)),
                    Err(_) => sleep(POLL).await,
                }
            }
        }
        self.absent.retain(|(host, _)| !self.connections.sessions.contains_key(host));
        Ok(())
    }

    /// After a wait, other controllers may be up than before.
    async fn find_controllers(&mut self) {
        let Connections { sessions, controllers, .. } = &mut self.connections;
        let knocks = controllers.iter().map(async |session| {
            let answer = timeout(SSH_PATIENCE, session.query(&Command::new(["true"]))).await;
            (session, answer.is_ok_and(|it| it.is_ok()))
        });
        for (session, is_up) in join_all(knocks).await {
            let host = HostName::from(session.host().clone());
            match is_up {
                true => sessions.insert(host, session.clone()),
                false => sessions.remove(&host),
            };
        }
    }

    async fn take(&self, name: LockName) -> Option<Result<Lock>> {
        let reached = self
            .site
            .cluster
            .controllers()
            .filter_map(|it| self.connections.sessions.get(&it.host));
        let reached: Vec<Session> =
            Some(reached.cloned().collect_vec()).filter(|it| !it.is_empty())?;
        let on_wait =
            |holder: &str| self.site.progress(format!("Waiting for the lock of {holder}"));
        Some(Lock::take(name.file(), reached, &self.holder.0, self.holder.1, on_wait).await)
    }

    fn note_update(&mut self, (host, result): (HostName, Result<()>)) {
        let update =
            result.map_or_else(|error| Update::Failed(failure(&error)), |()| Update::Passed);
        self.updates.insert(host.node_name(), update);
    }

    fn note_finished_updates(&mut self) -> Result<()> {
        while let Some(finished) = self.connections.updates.try_join_next() {
            self.note_update(finished?);
        }
        Ok(())
    }
}

impl Hosts for Connected<'_> {
    async fn perform(
        &mut self,
        checked: &Checked<'_>,
        step: &Step,
        results: &mut HostResults,
    ) -> Result<Outcomes> {
        if let Step::Update(updates) = step {
            self.updates.extend(updates.iter().map(|it| (it.host.node_name(), Update::Running)));
        }
        let Self { site: Site { engine, cluster, .. }, roles, connections, .. } = self;
        Box::pin(Performer { checked, cluster, engine, roles, connections, results }.perform(step))
            .await
    }

    async fn store(
        &mut self,
        hosts: Vec<HostName>,
        path: &'static str,
        json: Arc<[u8]>,
    ) -> Result<Outcomes> {
        let file =
            FileWrite::new(path, Body::Bytes(json)).owned_by("root", "root").with_mode(0o600);
        let sessions =
            hosts.iter().filter_map(|host| self.connections.sessions.get_key_value(host));
        Ok(join_all(
            sessions.map(async |(host, it)| (host.clone(), it.put(&file).await.map(|_| false))),
        )
        .await)
    }
}

impl Backend for Connected<'_> {
    fn blueprint(&self) -> Blueprint {
        self.site.blueprint()
    }

    async fn locked<T>(
        &mut self,
        name: LockName,
        if_busy: IfBusy,
        work: impl AsyncFnOnce(&mut Self) -> Result<T>,
    ) -> Result<Option<T>> {
        let lock = loop {
            if if_busy == IfBusy::Wait {
                self.find_controllers().await;
            }
            match (self.take(name).await, if_busy) {
                (Some(Ok(lock)), _) => break lock,
                (refused, IfBusy::Refuse) => return refused.transpose().map(|_| None),
                (refused, IfBusy::Wait) => {
                    let why = refused.and_then(Result::err).map(|it| failure(&it).message.clone());
                    self.site.progress(format!(
                        "Waiting: {}",
                        why.as_deref().unwrap_or("no controller can be reached")
                    ));
                    sleep(POLL).await;
                }
            }
        };
        let result = lock.guard(Box::pin(work(self))).await;
        lock.release().await;
        result.map(Some)
    }

    async fn observe(&mut self) -> Result<(Observation, Absent)> {
        self.note_finished_updates()?;
        // The facts that the roles begin with share the first look's round trip.
        if !std::mem::replace(&mut self.has_looked, true) && self.roles.playbook.is_some() {
            let admitted = self
                .connections
                .sessions
                .iter()
                .filter(|(host, _)| self.site.limit.admits_host(host));
            admitted.for_each(|(_, session)| session.expect(self.site.engine.fact_probes()));
        }
        // A node in mid-update may be rebooting.
        let mut sessions = self.connections.sessions.clone();
        for node in self.site.cluster.nodes().filter(|it| !it.is_control_plane()) {
            if self.updates.get(&node.name) == Some(&Update::Running) {
                sessions.remove(&node.host);
            }
        }
        let mut seen = self.site.observe(&sessions, &mut self.absent).await?;
        for (host, _) in &self.absent {
            self.connections.sessions.remove(host);
        }
        if let Some((checkout, record)) = self.checkout.as_ref().zip(seen.record.as_ref()) {
            seen.stale_checkout = checkout.check_is_current(&self.site.folders[0], record).err();
        }
        seen.updates.clone_from(&self.updates);
        Ok((seen, self.take_absent()))
    }

    async fn refresh(&mut self, seen: &mut Observation) -> Result<()> {
        // Before the queue, which then shows all that those updates have done.
        self.note_finished_updates()?;
        seen.updates.clone_from(&self.updates);
        seen.queue = None;
        // The one that answers stays in front.
        let controllers = &mut self.connections.controllers;
        for _ in 0..controllers.len() {
            let asked = Instant::now();
            match Queue::read(&controllers[0]).await {
                Ok(queue) => {
                    (seen.queue, self.pause) =
                        (Some(queue), (asked.elapsed() * 10).clamp(POLL, POLL * 15));
                    break;
                }
                Err(error) => tracing::info!("Slurm did not answer: {error:#}"),
            }
            controllers.rotate_left(1);
        }
        Ok(())
    }

    async fn ask(
        &mut self,
        checked: &Checked<'_>,
        questions: Vec<(HostName, Question)>,
    ) -> Vec<Answer> {
        if !questions.is_empty() {
            self.site.progress("Checking the hosts".into());
        }
        questions::ask(&self.site.engine, &self.connections.sessions, checked, questions).await
    }

    async fn look_closer(&mut self, checked: &Checked<'_>) -> Result<CloserLook> {
        closer_look::take(&self.connections.sessions, checked).await
    }

    async fn try_out(
        &mut self,
        checked: &Checked<'_>,
        controllers: &[HostName],
        searches: Vec<Search<'_>>,
    ) -> Result<Trials> {
        if !controllers.is_empty() {
            self.site.progress("Rehearsing the change on a copy of Slurm's state".into());
        }
        trials::make(&self.connections.sessions, checked, controllers, searches, true).await
    }

    async fn pause(&mut self) -> Result<()> {
        tokio::select! {
            () = sleep(self.pause) => Ok(()),
            Some(finished) = self.connections.updates.join_next() => finished.map(|it| self.note_update(it)).context("an update broke off"),
        }
    }
}
