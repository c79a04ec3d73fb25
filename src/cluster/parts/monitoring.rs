//! The variables of the roles `node_metrics`, `prometheus`, `grafana` and `log_rotation`.

use std::net::SocketAddr;

use super::{HostView, software};
use crate::cluster::model::{Duty, Member};
use crate::value::{Map, Value};

const NODE_EXPORTER_PORT: u16 = 9100;
const DCGM_EXPORTER_PORT: u16 = 9400;

impl HostView<'_> {
    pub(super) fn monitoring(&self) -> Option<Map> {
        let Self { cluster, member, .. } = self;
        cluster.is_monitored().then(|| {
            let monitoring = &cluster.monitoring;
            Map::new()
                .with("listen", self.endpoint(member, NODE_EXPORTER_PORT))
                .with("is_controller", member.is(Duty::Controller))
                .with("targets", member.is(Duty::Monitoring).then(|| self.targets()))
                .with("prometheus", &monitoring.listen)
                .with("retention", &monitoring.retention)
                .with("alertmanagers", monitoring.alertmanagers.clone())
                .with("grafana_version", monitoring.grafana_version.clone())
                .with(
                    "grafana_repositories",
                    software::source(&monitoring.grafana_source, "grafana"),
                )
        })
    }

    /// The logs of the host's daemons, as the configuration names them.
    pub(super) fn logs(&self) -> Value {
        let Self { member, goal, .. } = self;
        let files = &goal.config.files;
        let logs = [
            ("slurmctld", member.is(Duty::Controller), files.slurm.get("SlurmctldLogFile")),
            ("slurmd", member.is_node(), files.slurm.get("SlurmdLogFile")),
            (
                "slurmdbd",
                member.is(Duty::Dbd),
                files.slurmdbd.as_ref().and_then(|it| it.get("LogFile")),
            ),
        ];
        let own = logs.into_iter().filter(|(_, is_here, _)| *is_here);
        let own = own.filter_map(|(daemon, _, path)| {
            let path = path.filter(|it| !it.starts_with("/dev/") && !it.contains('"'))?;
            let path = path.replace("%n", &member.name).replace("%h", &member.name);
            Some(Map::new().with("daemon", daemon).with("path", path))
        });
        own.collect()
    }

    /// In the form of Prometheus's `file_sd_configs`.
    fn targets(&self) -> Value {
        let target = |member: &Member, job: &str, port, labels: Map| {
            let labels = labels.with("job", job).with("instance", &*member.name);
            Map::new().with("targets", vec![self.endpoint(member, port)]).with("labels", labels)
        };
        let hosts = self.cluster.members.iter().map(|member| {
            let duty = member.duties.first().map(|duty| duty.group());
            target(member, "node", NODE_EXPORTER_PORT, Map::new().with("group", duty))
        });
        let gpus = self.cluster.members.iter().filter(|it| it.software.has_dcgm).map(|member| {
            target(member, "gpu", DCGM_EXPORTER_PORT, Map::new().with("node", &*member.name))
        });
        hosts.chain(gpus).collect()
    }

    fn endpoint(&self, member: &Member, port: u16) -> String {
        match self.goal.addresses.get(&*member.host) {
            Some(address) => SocketAddr::new(*address, port).to_string(),
            None => format!("{}:{port}", member.name),
        }
    }
}
