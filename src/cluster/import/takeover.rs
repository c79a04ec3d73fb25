//! What an apply has to know about the hosts of an imported cluster, before it replaces their files.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, Result};
use futures::future::try_join_all;

use super::found::{Evidence, Found};
use super::look::{Look, Report};
use crate::cluster::config::Config;
use crate::cluster::model::{Cluster, Duty, Member};
use crate::cluster::observe::{Observation, Sessions};
use crate::cluster::paths;
use crate::diagnostic::Diagnostic;
use crate::slurm::File;

#[derive(Clone, Default)]
pub struct Inheritance {
    /// Of each host that still has the site's own files.
    pub looks: HashMap<Arc<str>, Look>,
    /// What the cluster runs, until the record has that.
    pub config: Option<Config>,
    /// Whether slurm.conf has changed since the controller read it.
    pub has_unread_files: bool,
}

impl Inheritance {
    pub async fn inspect(
        cluster: &Cluster,
        seen: &Observation,
        sessions: &Sessions,
    ) -> Result<Self> {
        let active = seen.active_controller(cluster).filter(|_| seen.queue.is_some());
        let active = active.map(|(member, _)| member).filter(|_| seen.is_takeover());
        let report = match active {
            Some(member) => Report::read(&sessions[&member.host]).await?,
            None => {
                let usual =
                    [("SLURM_CONF", paths::of(File::Slurm)), ("ClusterName", &*cluster.name.value)];
                Report {
                    config: usual.map(|(key, it)| (key.into(), it.into())).into(),
                    ..Report::default()
                }
            }
        };
        let inherited = seen.reached(&cluster.members).filter(|(_, host)| host.is_inherited);
        let looks = inherited.map(async |(member, _)| {
            let look = Look::take(&sessions[&member.host], &report, &files_of(member)).await;
            anyhow::Ok((Arc::clone(&member.host), look.with_context(|| member.host.to_string())?))
        });
        let looks = try_join_all(looks).await?.into_iter().collect();
        Self::of(cluster, looks, active.map(|member| (member, &report)))
    }

    /// `active` is the controller that answers, if the takeover has not begun.
    pub fn of(
        cluster: &Cluster,
        looks: HashMap<Arc<str>, Look>,
        active: Option<(&Member, &Report)>,
    ) -> Result<Self> {
        let files = |member: &Member| Some(&looks.get(&member.host)?.files);
        let active = active.and_then(|(member, report)| Some((files(member)?, report)));
        let Some((controller, report)) = active else {
            return Ok(Self { looks, ..Self::default() });
        };
        let nodes = cluster.nodes().filter_map(|it| Some((&*it.name, files(it)?))).collect();
        let slurmdbd = cluster.dbd().and_then(|dbd| files(dbd)?.get(&File::Slurmdbd));
        let config = Found::of(&Evidence { report, controller, nodes, slurmdbd })?.config();
        Ok(Self { looks, config: Some(config), has_unread_files: report.has_unread_files() })
    }
}

fn files_of(member: &Member) -> Vec<File> {
    let is_read = |file: &File| match file {
        File::Slurm | File::Topology => member.is(Duty::Controller),
        File::Gres | File::Cgroup => member.is(Duty::Controller) || member.is_node(),
        File::Slurmdbd => member.is(Duty::Dbd),
    };
    File::ALL.into_iter().filter(is_read).collect()
}

impl Look {
    /// What the admin has to mend before slurmforge can manage the host.
    pub fn obstacles(&self) -> Vec<Diagnostic> {
        let unmanaged = self.daemons.difference(&self.units).map(|daemon| {
            Diagnostic::error(format!("{daemon} does not run as the unit {daemon}.service"))
                .with_hint("stop it, and start it through systemd under that name")
        });
        let kills_jobs = (self.units.contains("slurmd") && !self.spares_jobs).then(|| {
            Diagnostic::error("a restart of slurmd would kill the jobs")
                .with_hint("give its unit `KillMode=process`, and run `systemctl daemon-reload`")
        });
        let conf = self.unusual_conf.iter().map(|conf| {
            let folder = conf.rsplit_once('/').map_or("", |(folder, _)| folder);
            Diagnostic::error(format!("Slurm reads {conf}, and slurmforge writes to /etc/slurm"))
                .with_hint(format!("make /etc/slurm a link: `ln -sT {folder} /etc/slurm`"))
        });
        let programs = self.hidden_programs.iter().map(|folder| {
            Diagnostic::error(format!("root's PATH lacks Slurm's commands in {folder}"))
                .with_hint(format!("link them: `ln -s {folder}/* /usr/bin`"))
        });
        unmanaged.chain(kills_jobs).chain(conf).chain(programs).collect()
    }
}

/// A reconfigure would put the files in force, whatever they now say.
pub fn unread_files() -> Diagnostic {
    Diagnostic::error("slurm.conf has changed since the controller read it").with_hint(
        "undo that edit, or put it in force with `scontrol reconfigure`, and import the cluster then",
    )
}

/// Their partitions would lose them, since an inventory lists its nodes.
pub fn dynamic_nodes(names: &str) -> Diagnostic {
    Diagnostic::error(format!("an inventory cannot describe the dynamic nodes {names}"))
        .with_hint("give them NodeName lines in slurm.conf, and import the cluster again")
}
