//! Moves slurmdbd and the controllers to another version, one journalled phase after the other.
//!
//! A phase that is cut short is done again from its start, so each is safe to repeat.

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use futures::future::join_all;
use itertools::Itertools;
use jiff::Timestamp;
use sha2::{Digest, Sha256};

use super::crew::Crew;
use super::journal::{Journal, Move, Phase};
use super::remote::{self, Backups};
use super::settings;
use crate::cluster::config::Config;
use crate::cluster::daemon::Daemon;
use crate::cluster::execute::{Stopped, failure};
use crate::cluster::lock::Lock;
use crate::cluster::model::Member;
use crate::cluster::plan::Host;
use crate::cluster::run::{Run, Survey};
use crate::cluster::version::Version;
use crate::cluster::{paths, roles};
use crate::event::{Change, Event, HostResult, Status, Verb};
use crate::host::{Command, Session};

pub fn digest(config: &Config) -> Result<String> {
    Ok(hex::encode(Sha256::digest(serde_json::to_vec(config)?)))
}

impl Move {
    pub fn new(from: Version, to: Version) -> Self {
        let now = Timestamp::now().strftime("%Y%m%dT%H%M%SZ");
        let backups = format!("{}/backups/{now}-slurm-{from}", paths::HOME);
        Self { from, to, phase: Phase::Begun, backups, state_owner: None, config: None }
    }
}

/// The hosts of the control plane.
pub struct Plane {
    pub all: Vec<Host>,
    pub controllers: Vec<Host>,
    pub dbd: Vec<Host>,
}

impl Run<'_> {
    /// Takes `step` from the phase that it has completed to its end.
    pub(super) async fn move_control_plane(
        &mut self,
        journal: &mut Journal,
        mut step: Move,
        lock: &Lock,
    ) -> Result<()> {
        self.check_reach().into_result()?;
        let title = format!("Control plane: Slurm {} -> {}", step.from, step.to);
        self.ledger.emit(Event::Section { title });
        loop {
            journal.slurm = Some(step.clone());
            journal.save(&self.controllers()?).await?;
            if step.phase == Phase::Finished {
                self.ledger.note(format!("The backups are in {}.", step.backups));
                return Ok(());
            }
            let result = self.next_phase(&mut step, lock).await;
            if result.is_err() {
                self.ledger.note(
                    "The control plane's upgrade has stopped. `slurmforge upgrade` goes on with it, \
                     and `slurmforge rollback` undoes it.",
                );
            }
            step.phase = result?;
        }
    }

    async fn next_phase(&mut self, step: &mut Move, lock: &Lock) -> Result<Phase> {
        let (plane, to) = (self.plane(), step.to);
        let survey = self.survey_as_it_runs(Config::clone).await?;
        let files = &survey.goal.config.files;
        let backups = Backups::new(&step.backups, &self.site.cluster, files);
        Ok(match step.phase {
            Phase::Begun => {
                let fetch = remote::packages("fetch", to);
                self.on_each(&format!("download Slurm {to}"), &plane.all, &fetch).await?;
                self.settle_on(settings::with_raised_timeouts, lock).await?;
                Phase::TimeoutsRaised
            }
            Phase::TimeoutsRaised => {
                self.hold(Daemon::Slurmdbd, &plane.dbd).await?;
                let title = "dump the database, and restore the dump on trial";
                self.on_each(title, &plane.dbd, &backups.database("save")).await?;
                let owner = survey.seen.state_holder(&self.site.cluster);
                let (owner, _) = owner.context("no controller has a state")?;
                step.state_owner = Some(Arc::clone(&owner.host));
                Phase::DatabaseSaved
            }
            Phase::DatabaseSaved => {
                let owner = step.state_owner.as_ref().context("the journal names no state")?;
                let (owner, others): (Vec<_>, Vec<_>) =
                    plane.all.iter().cloned().partition(|it| it == owner);
                // A standby that is stopped second would take over.
                let standbys = plane.controllers.iter().filter(|it| others.contains(it));
                self.hold(Daemon::Slurmctld, &standbys.cloned().collect_vec()).await?;
                if survey.seen.queue.is_some() {
                    self.on_each("note the queue", &owner, &backups.state("note")).await?;
                }
                self.hold(Daemon::Slurmctld, &owner).await?;
                self.on_each("copy the state and /etc/slurm", &owner, &backups.state("save"))
                    .await?;
                self.on_each("copy /etc/slurm", &others, &backups.files()).await?;
                Phase::StateSaved
            }
            Phase::StateSaved => {
                self.install(&plane, to).await?;
                Phase::Installed
            }
            Phase::Installed => {
                let log = files.slurmdbd.as_ref().and_then(|it| it.get("LogFile"));
                let convert = remote::unit("convert", Daemon::Slurmdbd).args(log);
                self.on_each("start slurmdbd, which converts the database", &plane.dbd, &convert)
                    .await?;
                Phase::Converted
            }
            Phase::Converted => {
                self.start_control_plane(&plane, lock).await?;
                Phase::Started
            }
            Phase::Started => {
                step.config =
                    Some(digest(&self.settle_on(settings::with_usual_timeouts, lock).await?)?);
                Phase::Finished
            }
            Phase::Finished | Phase::Halted | Phase::Restored => bail!("no phase is left to do"),
        })
    }

    pub(super) fn plane(&self) -> Plane {
        let cluster = &self.site.cluster;
        let host = |member: &Member| Arc::clone(&member.host);
        Plane {
            all: cluster.members.iter().filter(|it| it.is_control_plane()).map(host).collect(),
            controllers: cluster.controllers().map(host).collect(),
            dbd: cluster.dbd().map(host).into_iter().collect(),
        }
    }

    pub(super) async fn hold(&mut self, daemon: Daemon, hosts: &[Host]) -> Result<()> {
        self.on_each(&format!("stop {daemon}"), hosts, &remote::unit("hold", daemon)).await
    }

    /// The roles then pin the version, and rebuild what is built against Slurm.
    pub(super) async fn install(&mut self, plane: &Plane, version: Version) -> Result<()> {
        let install = remote::packages("install", version);
        self.on_each(&format!("install Slurm {version}"), &plane.all, &install).await?;
        let survey = self.survey_as_it_runs(Config::clone).await?;
        let crew = Crew::new(self.site)?;
        let variables = roles::Variables::new(
            &crew.cluster,
            &survey.seen,
            &survey.goal,
            &survey.secrets,
            self.site.testbed.is_some(),
        );
        self.each("run the roles", &plane.all, async |session| {
            let host = session.host();
            let state = survey.seen.hosts.get(host).context("cannot be described")?;
            crew.run_roles(host, variables.of(crew.member(host)?, state)).await
        })
        .await
    }

    pub(super) async fn start_control_plane(&mut self, plane: &Plane, lock: &Lock) -> Result<()> {
        for (daemon, hosts) in
            [(Daemon::Slurmdbd, &plane.dbd), (Daemon::Slurmctld, &plane.controllers)]
        {
            self.on_each(&format!("let {daemon} start"), hosts, &remote::unit("release", daemon))
                .await?;
        }
        self.settle_on(Config::clone, lock).await.map(drop)
    }

    /// A survey whose goal is the running configuration, edited. The inventory has no say in it.
    pub(in crate::cluster) async fn survey_as_it_runs(
        &mut self,
        edit: fn(&Config) -> Config,
    ) -> Result<Survey> {
        let seen = self.observe().await?;
        let running = seen.running_config(&self.site.cluster);
        let running = running.context("the cluster has not been set up")?;
        Ok(self.survey_of_restoring(&edit(&running), seen))
    }

    /// Brings every file and daemon to the running configuration, edited, and returns that.
    pub(in crate::cluster) async fn settle_on(
        &mut self,
        edit: fn(&Config) -> Config,
        lock: &Lock,
    ) -> Result<Config> {
        // Every host needs the same timeouts.
        let limit = std::mem::take(&mut self.site.limit);
        let result = async {
            let survey = self.survey_as_it_runs(edit).await?;
            let steps = self.plan(&survey).steps;
            self.execute(&survey, &steps, Some(lock)).await?;
            Ok(survey.goal.config.text.clone())
        };
        let result = result.await;
        self.site.limit = limit;
        result
    }

    pub(in crate::cluster) async fn on_each(
        &mut self,
        title: &str,
        hosts: &[Host],
        command: &Command,
    ) -> Result<()> {
        self.each(title, hosts, async |it| it.run(command).await?.check().map(drop)).await
    }

    /// One step on all the hosts at once. If it fails on any, the run stops.
    pub(in crate::cluster) async fn each(
        &mut self,
        title: &str,
        hosts: &[Host],
        work: impl AsyncFn(&Session) -> Result<()>,
    ) -> Result<()> {
        if hosts.is_empty() {
            return Ok(());
        }
        self.ledger.emit(Event::TaskStarted {
            name: title.into(),
            hosts: hosts.len(),
            handler: false,
        });
        let attempts = hosts
            .iter()
            .map(async |host| work(self.sessions.get(host).context("cannot be reached")?).await);
        let mut outcome = Ok(());
        for (host, result) in hosts.iter().zip(join_all(attempts).await) {
            match result {
                Ok(()) => self.ledger.add(HostResult {
                    changes: vec![Change::new(Verb::Run, title)],
                    ..HostResult::new(Arc::clone(host), Status::Changed)
                }),
                Err(error) => {
                    self.ledger.fail(host, failure(&error));
                    outcome = Err(Stopped::HostFailed.into());
                }
            }
        }
        self.ledger.emit(Event::TaskFinished);
        outcome
    }
}
