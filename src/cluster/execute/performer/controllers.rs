//! The steps for the controllers and their state.

use anyhow::Result;
use rand::distr::{Alphanumeric, SampleString};

use super::{Outcomes, Performer, act};
use crate::cluster::basics::{Action, Daemon, HostName};
use crate::cluster::plan::converge::unshared_state;
use crate::cluster::remote::sacctmgr::Database;
use crate::cluster::remote::scripts::StateFileAction::{Take, Write};
use crate::event::Event;
use crate::host::Session;

impl Performer<'_> {
    pub(super) async fn stamp(&self, owner: &HostName, stamp: &str) -> Outcomes {
        let command = self.scripts().state_file(Write, "slurmforge-stamp").stdin(stamp);
        self.run([owner], &command).await
    }

    pub(super) async fn adopt_database(&self, owner: &HostName, dbd: &HostName) -> Outcomes {
        let name = &self.cluster.name.value;
        let name_without_id = self.scripts().state_file(Write, "clustername").stdin(name);
        let outcomes = self.on([owner], async |session| {
            let declared = &self.cluster.accounting;
            let known = Database { session: self.session(dbd)?, cluster: name, declared };
            let is_known = known.read().await?.has_cluster();
            let own = self.checked.seen.hosts.get(owner).and_then(|it| it.state_dir.cluster_id);
            let theirs = known.session.query(&self.scripts().cluster_id()).await?;
            let agrees = is_known && own.is_none_or(|id| theirs.text().trim() == id.to_string());
            Ok(!agrees && act(session, &name_without_id).await?)
        });
        outcomes.await
    }

    /// Equal files prove nothing, since they may be copies. A new one that shows on both does.
    pub(super) async fn start_if_shared(&self, host: &HostName, owner: &HostName) -> Outcomes {
        let token = Alphanumeric.sample_string(&mut rand::rng(), 24);
        let [write, take] =
            [Write, Take].map(|it| self.scripts().state_file(it, "slurmforge-token"));
        let write = write.stdin(&token);
        let written = self.run([owner], &write).await;
        if !written.iter().any(|(_, outcome)| outcome.is_ok()) {
            return written;
        }
        let command = |action| self.scripts().daemon(Daemon::Slurmctld, action);
        let is_enabled =
            self.checked.seen.hosts.get(host).is_some_and(|it| it.is_enabled(Daemon::Slurmctld));
        let outcomes = self.on([host], async |session| {
            if session.run(&take).await?.text() == token {
                if !is_enabled {
                    act(session, &command(Action::Enable)).await?;
                }
                return match *host == self.cluster.primary().host {
                    true => self.hand_over(self.session(owner)?, session).await,
                    false => act(session, &command(Action::StartStandby)).await,
                };
            }
            let warning = unshared_state(host, owner, &self.cluster.state_dir.value);
            self.results.emit(Event::Diagnostic(warning));
            self.session(owner)?.run(&take).await?;
            act(session, &command(Action::Retire)).await.map(|_| false)
        });
        outcomes.await
    }

    /// A primary that starts beside an active backup may read the state while that still saves it.
    async fn hand_over(&self, backup: &Session, primary: &Session) -> Result<bool> {
        let command = |action| self.scripts().daemon(Daemon::Slurmctld, action);
        act(backup, &command(Action::StepAside)).await?;
        let started = act(primary, &command(Action::Start)).await;
        act(backup, &command(Action::StartStandby)).await?;
        started?;
        self.await_nodes_that_answered().await.map(|()| true)
    }
}
