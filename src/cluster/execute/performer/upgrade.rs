//! The tasks of an upgrade that take more than one script.

use anyhow::{Context, Result};
use futures::{StreamExt, stream};

use super::host_roles::HostRoleRunner;
use super::{Outcomes, Performer};
use crate::cluster::basics::{HostName, Version};
use crate::cluster::parts::containers;
use crate::cluster::plan::{HostWork, Switch};
use crate::cluster::remote::scripts::{self, PackagesAction, SystemAction};
use crate::cluster::remote::{self, DOWNLOADS};
use crate::cluster::state::HostState;
use crate::host::{Command, Session};

/// How long users have to log out before a reboot.
const GRACE_MINUTES: u32 = 5;

impl Performer<'_> {
    pub(super) fn runner(&self) -> Result<HostRoleRunner> {
        HostRoleRunner::new(self.engine, self.checked.cluster, self.roles)
    }

    pub(super) async fn stage(&self, version: Version, hosts: &[HostName]) -> Result<Outcomes> {
        let (runner, variables, cluster) = (self.runner()?, self.variables(), self.checked.cluster);
        let command = scripts::packages(PackagesAction::Stage, version);
        let stage = async |host: &HostName| {
            remote::run(self.session(host)?, &command).await?;
            let described = self.checked.seen.reached(cluster.member(host)).next();
            if let Some((member, own)) = described.filter(|it| containers::has_pyxis(cluster, it.0))
            {
                let later = HostState { slurm_version: Some(version), ..own.clone() };
                let headers = format!("{}/root/usr/include", scripts::stage_of(version));
                let variables =
                    variables.of(member, &later).with("containers_staged_headers", headers);
                runner.run_built_in(host, "containers", Some(variables)).await?;
            }
            Ok(true)
        };
        let outcomes = stream::iter(hosts).map(async |host| (host.clone(), stage(host).await));
        Ok(outcomes.buffered(DOWNLOADS).collect().await)
    }

    pub(super) async fn switch(&self, switch: &Switch, hosts: &[HostName]) -> Outcomes {
        let seen = self.checked.seen;
        let run = async |host: &HostName, session: &Session| {
            let own =
                seen.hosts.get(host).and_then(|it| it.slurm_version).context("has no Slurm")?;
            let command = self.scripts().switch(switch, own, seen.row(&host.node_name()));
            remote::run(session, &command).await
        };
        self.on_all(hosts, run).await
    }

    pub(super) async fn rebuild(&self, hosts: &[HostName]) -> Result<Outcomes> {
        let runner = self.runner()?;
        let run =
            async |host: &HostName, _: &_| runner.run_roles(host, self.variables_of(host)?).await;
        Ok(self.on_all(hosts, run).await)
    }

    pub(super) async fn tend(&self, work: HostWork, hosts: &[HostName]) -> Result<Outcomes> {
        let runner = self.runner()?;
        let tend =
            async |host: &HostName, session: &Session| runner.tend(host, session, work).await;
        Ok(self.on_all(hosts, tend).await)
    }
}

pub(super) fn announcement(work: HostWork) -> Command {
    let (text, minutes) = match work.reboots {
        true => (
            format!(
                "This host is about to be updated and rebooted. Please log out within \
                 {GRACE_MINUTES} minutes. Your batch jobs run on."
            ),
            GRACE_MINUTES,
        ),
        false => ("This host is being updated. You can stay logged in.".into(), 0),
    };
    scripts::system(SystemAction::Announce).args([text, (minutes * 60).to_string()])
}
