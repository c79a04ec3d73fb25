//! Prometheus, Grafana and the rotation of Slurm's logs.

use std::net::SocketAddr;

use super::fields::is_word;
use super::variable::Variable;
use super::{Duty, Shared, Source, fields};
use crate::diagnostic::Diagnostics;

#[derive(Clone, Debug, Default)]
pub struct Monitoring {
    /// Whether a host is in `monitoring`.
    pub is_on: bool,
    pub listen: String,
    pub retention: String,
    pub alertmanagers: Vec<String>,
    pub has_grafana: bool,
    pub grafana_version: Option<String>,
    pub grafana_source: Source,
    pub rotates_logs: bool,
}

impl Monitoring {
    pub fn read(shared: &Shared, found: &mut Diagnostics) -> Self {
        let retention = shared.read(found, "prometheus_retention", |it| {
            it.text_that("a time such as `30d`, `12w` or `1y`", |text| {
                text.strip_suffix(['h', 'd', 'w', 'y']).is_some_and(|it| it.parse::<u16>().is_ok())
            })
        });
        let alertmanagers = shared.read(found, "prometheus_alertmanagers", |it| {
            let is_target = |text: &str| is_word(text, "_-.:[]") && text.contains(':');
            fields::list(it, |it| it.text_that("a host and port, such as `alerts:9093`", is_target))
        });
        let listen = shared.read(found, "prometheus_listen", |it| {
            it.parse::<SocketAddr>("an address and port, such as `127.0.0.1:9090`")
        });
        Self {
            is_on: !shared.inventory.members(Duty::Monitoring.group()).is_empty(),
            // It asks for no password, so by default only Grafana and an SSH tunnel reach it.
            listen: listen.map_or("127.0.0.1:9090".into(), |it| it.to_string()),
            retention: retention.unwrap_or("30d".into()),
            alertmanagers: alertmanagers.unwrap_or_default(),
            has_grafana: shared.read(found, "grafana_enabled", Variable::flag).unwrap_or(true),
            grafana_version: shared.read(found, "grafana_version", |it| {
                it.text_that("a version such as 12.2.0", |text| is_word(text, ".-+~"))
            }),
            grafana_source: shared
                .read(found, "grafana_repository", Source::read)
                .unwrap_or_default(),
            rotates_logs: shared.read(found, "slurm_log_rotation", Variable::flag).unwrap_or(true),
        }
    }
}
