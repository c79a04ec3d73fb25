//! The `service` module.

use anyhow::{Result, ensure};
use serde::Deserialize;

use super::systemd::Systemd;
use crate::host::{Observed, Probe};
use crate::modules::{Decision, Module};

/// It is `systemd` under another name. As in Ansible, the parameters for other init systems have
/// no effect on a host with systemd.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Service {
    #[serde(rename = "..unit")]
    unit: Systemd,
    /// `auto` or `systemd`.
    #[serde(rename = "use")]
    manager: Option<String>,
    /// For other init systems.
    #[serde(rename = "arguments", alias = "args")]
    _arguments: Option<String>,
    /// For other init systems.
    #[serde(rename = "pattern")]
    _pattern: Option<String>,
    /// For other init systems.
    #[serde(rename = "runlevel")]
    _runlevel: Option<String>,
    /// For other init systems.
    #[serde(rename = "sleep")]
    _sleep: Option<String>,
}

impl Module for Service {
    const NAMES: &[&str] = &["ansible.builtin.service"];
    const SUMMARY: &str = "Starts, stops or enables a service, through systemd.";
    const RESULTS: &[&str] = Systemd::RESULTS;

    fn check(&self) -> Result<()> {
        let manager = self.manager.as_deref().unwrap_or("auto");
        let manager = manager.trim_start_matches("ansible.builtin.");
        ensure!(
            matches!(manager, "auto" | "service" | "systemd" | "systemd_service"),
            "`use`: only systemd is supported, not `{manager}`"
        );
        self.unit.check()
    }

    fn probes(&self) -> Vec<Probe> {
        self.unit.probes()
    }

    fn decide(&self, seen: &Observed) -> Result<Decision> {
        self.unit.decide(seen)
    }
}
