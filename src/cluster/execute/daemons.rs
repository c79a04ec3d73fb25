//! The steps that start and stop daemons.

use anyhow::Result;
use rand::distr::{Alphanumeric, SampleString};

use super::{Executor, Outcomes, act};
use crate::cluster::accounting::sacctmgr::Database;
use crate::cluster::daemon::Daemon;
use crate::cluster::plan::{Action, Host, unshared_state};
use crate::cluster::upgrade::settings::has_raised_timeouts;
use crate::event::Event;
use crate::host::{Command, Session};
use crate::slurm::{Release, output};

/// slurmdbd may have a database to convert.
const DBD_PATIENCE_SECONDS: u64 = 1800;

impl Executor<'_> {
    /// How long a controller may take to answer: a backup first waits for the primary.
    pub(super) fn takeover_seconds(&self) -> u64 {
        let timeout = self.goal.config.files.slurm.get("SlurmctldTimeout");
        let timeout = timeout.filter(|_| !has_raised_timeouts(&self.goal.config.text));
        timeout.and_then(|it| it.parse().ok()).unwrap_or(120) + 60
    }

    fn script(&self, daemon: Daemon, action: &str, seconds: u64) -> Command {
        let files = &self.goal.config.files;
        let log = match daemon {
            Daemon::Slurmctld => files.slurm.get("SlurmctldLogFile"),
            Daemon::Slurmd => files.slurm.get("SlurmdLogFile"),
            Daemon::Slurmdbd => files.slurmdbd.as_ref().and_then(|conf| conf.get("LogFile")),
            Daemon::Munge | Daemon::Database => None,
        };
        let arguments = [action, daemon.unit(), log.unwrap_or_default(), &seconds.to_string()];
        Command::script(include_str!("daemon.sh"), arguments)
    }

    pub(super) fn daemon_command(&self, daemon: Daemon, action: Action) -> Command {
        let word = match action {
            Action::Enable => "enable",
            Action::Start => "start",
            Action::StartStandby => "start-standby",
            Action::Restart => "restart",
            Action::RestartStandby => "restart-standby",
            Action::Reconfigure => "reconfigure",
            Action::Reload => "reload",
            Action::Defer => "defer",
            Action::Stop => "stop",
            Action::Retire => "retire",
        };
        let seconds =
            if daemon == Daemon::Slurmdbd { DBD_PATIENCE_SECONDS } else { self.takeover_seconds() };
        let in_place = self.goal.release() < Release::V23_11;
        self.script(daemon, word, seconds).args(in_place.then_some("in-place"))
    }

    /// Prints the errors that a daemon has logged in the last `seconds`.
    pub(super) fn explanation(&self, daemon: Daemon, seconds: u64) -> Command {
        self.script(daemon, "explain", seconds)
    }

    fn state_file(&self, action: &str, name: &str) -> Command {
        let path = format!("{}/{name}", self.cluster.state_dir.value);
        Command::script(include_str!("state.sh"), [action, &path, &self.cluster.slurm_user])
    }

    pub(super) async fn stamp(&self, owner: &Host, stamp: &str) -> Outcomes {
        let command = self.state_file("write", "slurmforge-stamp").stdin(stamp);
        self.on([owner], async |session| act(session, &command).await).await
    }

    pub(super) async fn adopt_database(&self, owner: &Host, dbd: &Host) -> Outcomes {
        let name = &self.cluster.name.value;
        let name_without_id = self.state_file("write", "clustername").stdin(name);
        let outcomes = self.on([owner], async |session| {
            let declared = &self.cluster.accounting;
            let known = Database { session: &self.sessions[dbd], cluster: name, declared };
            Ok(!known.read().await?.has_cluster() && act(session, &name_without_id).await?)
        });
        outcomes.await
    }

    /// If a job has come, the standbys stay stopped until the next apply.
    pub(super) async fn stop_when_empty(&self, controllers: &[Host]) -> Outcomes {
        let Some((active, standbys)) = controllers.split_last() else { return Vec::new() };
        let stop = self.daemon_command(Daemon::Slurmctld, Action::Stop);
        let mut outcomes = self.on(standbys, async |session| act(session, &stop).await).await;
        if outcomes.iter().all(|(_, outcome)| outcome.is_ok()) {
            let list = output::JOBS_COMMAND.iter().copied();
            let stop = Command::script(include_str!("stop_when_empty.sh"), list);
            outcomes.extend(self.on([active], async |session| act(session, &stop).await).await);
        }
        outcomes
    }

    /// Equal files prove nothing, since they may be copies. A new one that shows on both does.
    pub(super) async fn start_if_shared(&self, host: &Host, owner: &Host) -> Outcomes {
        let token = Alphanumeric.sample_string(&mut rand::rng(), 24);
        let [write, take] = ["write", "take"].map(|it| self.state_file(it, "slurmforge-token"));
        let write = write.stdin(&token);
        let written = self.on([owner], async |session| act(session, &write).await).await;
        if !written.iter().any(|(_, outcome)| outcome.is_ok()) {
            return written;
        }
        let command = |action| self.daemon_command(Daemon::Slurmctld, action);
        let is_enabled =
            self.seen.hosts.get(host).is_some_and(|it| it.is_enabled(Daemon::Slurmctld));
        let outcomes = self.on([host], async |session| {
            if session.run(&take).await?.text() == token {
                if !is_enabled {
                    act(session, &command(Action::Enable)).await?;
                }
                return match *host == self.cluster.primary().host {
                    true => self.hand_over(&self.sessions[owner], session).await,
                    false => act(session, &command(Action::StartStandby)).await,
                };
            }
            let warning = unshared_state(host, owner, &self.cluster.state_dir.value);
            self.ledger.emit(Event::Diagnostic(warning));
            if let Some(owner) = self.sessions.get(owner) {
                owner.run(&take).await?;
            }
            act(session, &command(Action::Retire)).await.map(|_| false)
        });
        outcomes.await
    }

    /// A primary that starts beside an active backup may read the state while that still saves it.
    async fn hand_over(&self, backup: &Session, primary: &Session) -> Result<bool> {
        let command = |action| self.daemon_command(Daemon::Slurmctld, action);
        act(backup, &self.script(Daemon::Slurmctld, "step-aside", self.takeover_seconds())).await?;
        let started = act(primary, &command(Action::Start)).await;
        act(backup, &command(Action::StartStandby)).await?;
        started?;
        self.await_nodes_that_answered().await.map(|()| true)
    }
}
