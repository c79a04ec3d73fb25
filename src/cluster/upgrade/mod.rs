//! `upgrade`: the changes that need a new version or an empty node.
//!
//! After `preflight` and an apply, `control` moves the control plane, `roll` takes the compute nodes
//! through a `window`, and the login hosts follow. The `journal` lets any later run go on.

mod abort;
mod console;
mod control;
mod crew;
mod due;
pub mod journal;
mod order;
mod preflight;
mod progress;
pub mod remote;
mod roll;
pub mod settings;
mod undo;
mod window;

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use itertools::Itertools;

use self::console::Console;
use self::crew::Crew;
use self::due::Need;
pub use self::due::leftovers;
use self::journal::{Entry, Move, Phase, Stage};
use self::order::Order;
pub use self::order::UpgradeOptions;
pub use self::progress::Progress;
use self::roll::{Scope, Update};
pub use self::window::Budget;
use super::execute::Stopped;
use super::goal::Departed;
use super::limit::Limit;
use super::lock::Lock;
use super::observe::HostState;
use super::plan::Host;
use super::roles;
use super::run::{ApplyOptions, Outcome, Run, Survey};
use super::site::Site;
use crate::diagnostic::Diagnostic;
use crate::engine::Playbook;
use crate::event::Event;
use crate::slurm::hostlist;

const REBOOT_PATIENCE: Duration = Duration::from_secs(15 * 60);

impl Site {
    /// In a dry run, makes the checks and shows what would roll.
    pub async fn upgrade(&mut self, options: &UpgradeOptions) -> Result<Outcome> {
        let (order, roles) = (Order::new(self, options)?, self.load_roles()?);
        let mut run = Run::open(self, "upgrade").await?;
        let result = run.leased(async |run| run.upgrade(&roles, &order).await).await;
        run.close(result).await
    }
}

impl Run<'_> {
    /// Only its holder writes the journal. Unlike the lock, it does not keep an apply out.
    async fn lease(&self) -> Result<Lock> {
        let on_wait = |holder: &str| self.site.progress(format!("Waiting for {holder}"));
        Lock::take_journal(self.controllers()?, &self.author.name, self.author.command, on_wait)
            .await
    }

    pub(super) async fn leased(
        &mut self,
        work: impl AsyncFnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        if self.is_dry() {
            return work(self).await;
        }
        let lease = self.lease().await?;
        let result = lease.guard(Box::pin(work(self))).await;
        lease.release().await;
        result
    }

    /// With the controllers that are down now, since they may come back.
    fn console(&self) -> Console {
        let Site { engine, cluster, .. } = &*self.site;
        let (up, down): (Vec<_>, Vec<_>) =
            cluster.controllers().partition(|it| self.sessions.contains_key(&it.host));
        let logins = up.into_iter().chain(down).filter_map(|it| engine.login(&it.host, true).ok());
        let sessions = logins.filter_map(|login| engine.fleet().unopened(&login).ok());
        Console::new(sessions.collect(), Arc::clone(engine.events()))
    }

    async fn upgrade(&mut self, roles: &Playbook, order: &Order<'_>) -> Result<()> {
        self.await_reboots().await?;
        let prepared = self.locked(async |run, lock| run.prepare(roles, order, lock).await).await?;
        let Some((mut survey, scope)) = prepared else { return Ok(()) };
        if !scope.needs.is_empty() || survey.seen.journal.rollout.is_some() {
            if !self.roll(survey, scope, order).await? {
                return Err(Stopped::HostFailed.into());
            }
            survey = self.survey_now().await?;
        }
        if self.upgrade_clients(&survey).await? {
            survey = self.survey_now().await?;
        }
        self.conclude(&survey, false);
        Ok(())
    }

    /// An earlier run may have ended while a node was rebooting.
    async fn await_reboots(&mut self) -> Result<()> {
        let away = self.site.cluster.nodes().filter(|it| !self.sessions.contains_key(&it.host));
        let away = away.map(|it| (Arc::clone(&it.host), it.name.clone())).collect_vec();
        if away.is_empty() || self.is_dry() {
            return Ok(());
        }
        let (journal, deadline) = (self.observe().await?.journal, Instant::now() + REBOOT_PATIENCE);
        for (host, name) in away {
            let engine = &self.site.engine;
            let session = engine.fleet().unopened(&engine.login(&host, true)?)?;
            let is_updating = journal.entry(&name).is_some_and(|it| it.stage == Stage::Updating);
            while is_updating && Instant::now() < deadline {
                self.site.progress(format!("Waiting for {host}, which may be rebooting"));
                if session.reconnect().await.is_ok() {
                    self.ledger.excuse(&host);
                    self.sessions.insert(host, session);
                    break;
                }
                tokio::time::sleep(Duration::from_secs(2)).await;
            }
        }
        Ok(())
    }

    async fn survey_now(&mut self) -> Result<Survey> {
        let seen = self.observe().await?;
        let goal = self.site.goal(&seen, &Limit::default(), &Departed::default())?;
        Ok(self.survey(seen, goal))
    }

    /// All that comes before the nodes. A dry run ends here.
    async fn prepare(
        &mut self,
        roles: &Playbook,
        order: &Order<'_>,
        lock: Option<&Lock>,
    ) -> Result<Option<(Survey, Scope)>> {
        let seen = self.observe().await?;
        let mut journal = seen.journal.clone();
        let unfinished = journal.unfinished_move().filter(|it| it.phase < Phase::Finished).cloned();
        if let Some((step, lock)) = unfinished.zip(lock) {
            self.move_control_plane(&mut journal, step, lock).await?;
        } else if let Some(refusal) = journal.interruption() {
            bail!(refusal);
        }
        let survey = self.survey_now().await?;
        self.check_order(&survey, order).await?;

        let options = ApplyOptions { force: order.options.force, ..ApplyOptions::default() };
        let survey = Box::pin(self.converge(roles, options, lock)).await?;
        self.ledger.warn(self.check_drivers(&survey).await.into_result()?);
        let Some(lock) = lock else {
            self.preview(&survey, order)?;
            return Ok(None);
        };
        if let Some((from, to)) = survey.goal.left_version {
            self.move_control_plane(&mut journal, Move::new(from, to), lock).await?;
        }
        let mut survey = self.survey_now().await?;
        // Control may be changing hands.
        survey.seen.queue = Some(self.console().queue().await?);
        let scope = self.scope(&survey, order)?;
        Ok(Some((survey, scope)))
    }

    /// Says what would follow the apply, in its order.
    fn preview(&self, survey: &Survey, order: &Order) -> Result<()> {
        let Survey { seen, goal, .. } = survey;
        let Scope { needs, rollout, .. } = self.scope(survey, order)?;
        let mut stages = Vec::new();
        if let Some((from, to)) = goal.left_version {
            let hosts = hostlist::fold(self.plane().all);
            stages.push(format!("The control plane, {hosts}: Slurm {from} -> {to}"));
        }
        if !needs.is_empty() {
            let (nodes, changes) = (hostlist::fold(needs.keys()), rollout.changes.join(", "));
            let most = order.options.max_unavailable;
            stages.push(format!("{nodes}, at most {most} of each partition at a time: {changes}"));
        }
        let clients = due::behind(&self.site.cluster, seen, goal)
            .filter(|it| !it.is_node() && !it.is_control_plane() && self.site.limit.admits(it));
        let clients = hostlist::fold(clients.map(|it| &it.host));
        if !clients.is_empty() {
            stages.push(format!("{clients}, once every node has it: the controllers' Slurm"));
        }
        if stages.is_empty() {
            self.conclude(survey, false);
            self.ledger.note("No node would be drained.");
        } else {
            let stages = stages.join("\n  ");
            self.ledger.note(format!("The checks pass. These would be updated:\n  {stages}"));
        }
        Ok(())
    }

    async fn check_order(&self, survey: &Survey, order: &Order<'_>) -> Result<()> {
        let Survey { seen, goal, .. } = survey;
        if goal.running.is_none() {
            bail!(
                Diagnostic::error("there is no cluster to upgrade")
                    .with_hint("run `slurmforge apply`")
            );
        }
        if let Some(rollout) = &seen.journal.rollout {
            order.check_continues(rollout)?;
        }
        let behind = due::behind(&self.site.cluster, seen, goal);
        let behind = behind.filter(|it| self.site.limit.admits(it)).collect_vec();
        let wanted = goal.left_version.map_or(goal.version, |(_, to)| to);
        preflight::unpackaged(behind.iter().copied(), wanted).into_result()?;
        let mut found = match goal.left_version {
            Some((from, to)) => self.check_move(survey, from, to).await,
            None => self.check_packages(survey, behind.into_iter(), goal.version).await,
        };
        if seen.queue.is_some() {
            found.keep(self.scope(survey, order));
        }
        self.ledger.warn(found.into_result()?);
        Ok(())
    }

    fn update_of(&self, survey: &Survey, host: &Host, need: &Need) -> Result<Update> {
        let Survey { seen, goal, secrets, .. } = survey;
        let cluster = &self.site.cluster;
        let gone = || format!("{host} cannot be reached");
        let (member, state) =
            seen.reached(&cluster.members).find(|(it, _)| it.host == *host).with_context(gone)?;
        let updated = HostState {
            slurm_version: Some(goal.version),
            is_vacant: member.is_node(),
            ..state.clone()
        };
        let variables =
            roles::Variables::new(cluster, seen, goal, secrets, self.site.testbed.is_some());
        Ok(Update {
            session: self.site.engine.fleet().unopened(&self.site.engine.login(host, true)?)?,
            entry: Entry::default(),
            version: goal.version,
            moves_slurm: (need.slurm || state.slurm_version.is_none())
                && !member.software.is_unpackaged(),
            variables: variables.of(member, &updated),
            playbook: None,
            reboots: false,
        })
    }

    /// A new srun cannot start steps on an old slurmd, so the login hosts come after the last node.
    async fn upgrade_clients(&mut self, survey: &Survey) -> Result<bool> {
        let behind = due::behind(&self.site.cluster, &survey.seen, &survey.goal);
        let (nodes, clients): (Vec<_>, Vec<_>) = behind.partition(|it| it.is_node());
        let clients = clients.into_iter().filter(|it| self.site.limit.admits(it));
        let clients = clients.map(|it| Arc::clone(&it.host)).collect_vec();
        if clients.is_empty() || !nodes.is_empty() {
            return Ok(false);
        }
        let (crew, need) = (Crew::new(self.site)?, Need { slurm: true, ..Need::default() });
        let updates: Vec<_> =
            clients.iter().map(|it| self.update_of(survey, it, &need)).try_collect()?;
        self.ledger.emit(Event::Section { title: "Login hosts".into() });
        let title = format!("install Slurm {}", survey.goal.version);
        self.locked(async |run, _| {
            run.each(&title, &clients, async |session| {
                let update = updates.iter().find(|it| it.session.host() == session.host());
                update.context("is no member")?.install(&crew).await
            })
            .await
        })
        .await?;
        Ok(true)
    }
}
