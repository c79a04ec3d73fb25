//! The node exporter on every host, and Prometheus and Grafana on the `monitoring` hosts.

use std::net::SocketAddr;

use indexmap::IndexMap;
use serde::Serialize;

use super::packages::may_rename;
use super::{HostView, Packages, Part, Role, gpu_health};
use crate::cluster::model::{Cluster, Duty, Member};
use crate::software::{Installed, NamedRepository, Source};
use crate::value::Value;
use crate::variables::form::{flag, list, parsed, text, text_that, word};
use crate::variables::{Reading, Variables, is_word, variables};

pub(super) const PART: Part = Part {
    topic: "Monitoring",
    variables: &[Monitoring::definitions],
    read,
    roles: &[
        Role("node_metrics", "monitoring", |cluster, _| {
            cluster.parts.get::<Monitoring>().is_some()
        }),
        Role("prometheus", "monitoring", |_, it| it.is(Duty::Monitoring)),
        Role("grafana", "monitoring", |cluster, it| {
            has_grafana(cluster) && it.is(Duty::Monitoring)
        }),
    ],
    packages: &[
        Packages("node_exporter", "Node exporter", ["prometheus-node-exporter", EXPORTER_RPM]),
        Packages("prometheus", "Prometheus", ["prometheus"; 2]),
        Packages("grafana", "Grafana", ["grafana"; 2]),
    ],
    for_roles: Some(("monitoring", for_roles)),
};

const EXPORTER_RPM: &str = "node-exporter";
const EPEL_8_EXPORTER_RPM: &str = "golang-github-prometheus-node-exporter";

/// By their keys in `package_names`.
const EPEL_8_NAMES: [(&str, [&str; 1]); 2] =
    [("node_exporter", [EPEL_8_EXPORTER_RPM]), ("prometheus", ["golang-github-prometheus"])];

const NODE_EXPORTER_PORT: u16 = 9100;
const DCGM_EXPORTER_PORT: u16 = 9400;

variables! {
    #[derive(Clone, Serialize)]
    pub struct Monitoring {
        /// How long metrics are kept
        prometheus_retention: String = "30d" => {
            text_that("a time such as `30d`, `12w` or `1y`", is_retention)
        },
        /// Alertmanagers, each as `host:port`
        prometheus_alertmanagers: Vec<String> => {
            list(text_that("a host and port, such as `alerts:9093`", is_target))
        },
        /// Prometheus's address and port. It asks for no password.
        prometheus_listen: Option<SocketAddr> = "127.0.0.1:9090" => {
            parsed::<SocketAddr>("an address and port, such as `127.0.0.1:9090`")
        },
        /// Whether the monitoring hosts get Grafana
        grafana_enabled: bool = true => flag(),
        /// The Grafana to install and hold. Without it: The newest, at the first install
        pub grafana_version: Option<String> => word("a version such as 12.2.0", ".-+~"),
        /// A mirror, or `false` if the host's own repositories have it. Without it: Grafana's
        pub grafana_repository: Source => Source::form(),
    }
    for roles {
        /// For a package with other names. Without it: `prometheus-node-exporter`
        node_exporter_unit => text(),
        /// For a package with other names. Without it: `/usr/bin/prometheus-node-exporter`
        node_exporter_program => text(),
    }
}

fn is_retention(text: &str) -> bool {
    text.strip_suffix(['h', 'd', 'w', 'y']).is_some_and(|it| it.parse::<u16>().is_ok())
}

fn is_target(text: &str) -> bool {
    is_word(text, "_-.:[]") && text.contains(':')
}

fn read(cluster: &mut Cluster, reading: &mut Reading) {
    let monitoring: Monitoring = reading.shared();
    let is_on = cluster.with_duty(Duty::Monitoring).next().is_some();
    cluster.parts.set(is_on.then_some(monitoring));
    for member in cluster.members.iter_mut().filter(|_| is_on) {
        member.software.has_own_node_exporter = may_rename(reading, &member.host, "node_exporter");
    }
}

/// EPEL's package, if the host is to get that one.
pub fn exporter_rpm(cluster: &Cluster, member: &Member, host: &Installed) -> Option<&'static str> {
    let is_due =
        cluster.parts.get::<Monitoring>().is_some() && !member.software.has_own_node_exporter;
    is_due.then(|| if host.is_rhel_8() { EPEL_8_EXPORTER_RPM } else { EXPORTER_RPM })
}

pub fn has_grafana(cluster: &Cluster) -> bool {
    cluster.parts.get().is_some_and(|it: &Monitoring| it.grafana_enabled)
}

#[derive(Serialize)]
struct ForRoles<'a> {
    #[serde(flatten)]
    settings: &'a Monitoring,
    exporter_listen: String,
    is_controller: bool,
    /// The names that differ from the usual ones.
    renamed: IndexMap<&'a str, [&'a str; 1]>,
    targets: Option<Vec<Target<'a>>>,
    grafana_repositories: Option<Vec<NamedRepository<'a>>>,
}

/// In the form of Prometheus's `file_sd_configs`.
#[derive(Serialize)]
struct Target<'a> {
    targets: [String; 1],
    labels: IndexMap<&'a str, &'a str>,
}

fn for_roles(view @ &HostView { cluster, member, host, .. }: &HostView) -> Value {
    Value::of(cluster.parts.get().map(|settings: &Monitoring| ForRoles {
        settings,
        exporter_listen: endpoint(view, member, NODE_EXPORTER_PORT),
        is_controller: member.is(Duty::Controller),
        renamed: EPEL_8_NAMES.into_iter().filter(|_| host.installed.is_rhel_8()).collect(),
        targets: member.is(Duty::Monitoring).then(|| targets(view)),
        grafana_repositories: settings.grafana_repository.repositories("grafana"),
    }))
}

fn targets<'a>(view: &HostView<'a>) -> Vec<Target<'a>> {
    let target = |member: &'a Member, job, port, label| Target {
        targets: [endpoint(view, member, port)],
        labels: IndexMap::from([label, ("job", job), ("instance", &*member.name)]),
    };
    let hosts = view.cluster.members.iter().map(|member| {
        let group = member.duties.first().map_or("", |duty| duty.group());
        target(member, "node", NODE_EXPORTER_PORT, ("group", group))
    });
    let gpus = view.cluster.members.iter().filter(|it| gpu_health::has_dcgm(it));
    hosts.chain(gpus.map(|it| target(it, "gpu", DCGM_EXPORTER_PORT, ("node", &it.name)))).collect()
}

fn endpoint(view: &HostView, member: &Member, port: u16) -> String {
    match view.goal.addresses.get(&*member.host) {
        Some(address) => SocketAddr::new(*address, port).to_string(),
        None => format!("{}:{port}", member.name),
    }
}
