//! Rotates the logs of Slurm's daemons.

use serde::Serialize;

use super::{HostView, Packages, Part, Role};
use crate::cluster::model::{Cluster, Duty, Member};
use crate::value::Value;
use crate::variables::form::flag;
use crate::variables::{Variables, variables};

pub(super) const PART: Part = Part {
    topic: "Monitoring",
    variables: &[LogRotation::definitions],
    read: |cluster, reading| cluster.parts.set(Some(reading.shared::<LogRotation>())),
    roles: &[Role("log_rotation", "logs", is_for)],
    packages: &[Packages("logrotate", "logrotate", ["logrotate"; 2])],
    for_roles: Some(("logs", for_roles)),
};

variables! {
    struct LogRotation {
        /// Whether slurmforge sets logrotate up for Slurm's logs
        slurm_log_rotation: bool = true => flag(),
    }
}

pub(super) fn is_for(cluster: &Cluster, member: &Member) -> bool {
    let is_on = cluster.parts.get().is_some_and(|it: &LogRotation| it.slurm_log_rotation);
    is_on && (member.is_node() || member.is_control_plane())
}

#[derive(Serialize)]
struct Log<'a> {
    daemon: &'a str,
    path: String,
}

/// The logs of the host's daemons, as the configuration names them.
fn for_roles(HostView { goal, member, .. }: &HostView) -> Value {
    let (slurm, dbd) = (&goal.config.files.slurm, goal.config.files.slurmdbd.as_ref());
    let logs = [
        ("slurmctld", member.is(Duty::Controller), slurm.get("SlurmctldLogFile")),
        ("slurmd", member.is_node(), slurm.get("SlurmdLogFile")),
        ("slurmdbd", member.is(Duty::Dbd), dbd.and_then(|it| it.get("LogFile"))),
    ];
    let own = logs.into_iter().filter_map(|(daemon, is_here, path)| {
        let path = path.filter(|it| is_here && !it.starts_with("/dev/") && !it.contains('"'))?;
        Some(Log { daemon, path: path.replace("%n", &member.name).replace("%h", &member.name) })
    });
    own.map(Value::of).collect()
}
