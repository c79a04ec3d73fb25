//! What an apply has to know about the hosts of an imported cluster, before it replaces their files.

use std::collections::HashMap;

use anyhow::{Context, Result};
use futures::future::try_join_all;

use crate::cluster::basics::{HostName, paths};
use crate::cluster::model::{Cluster, Duty, Member};
use crate::cluster::remote::Sessions;
use crate::cluster::state::{Inheritance, Look, Observation, Report};
use crate::slurm::File;
use crate::slurm::found::{Evidence, Found};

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
            anyhow::Ok((member.host.clone(), look.with_context(|| member.host.to_string())?))
        });
        let looks = try_join_all(looks).await?.into_iter().collect();
        Self::of(cluster, looks, active.map(|member| (member, &report)))
    }

    /// `active` is the controller that answers, if the takeover has not begun.
    pub fn of(
        cluster: &Cluster,
        looks: HashMap<HostName, Look>,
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
