//! The `package` module.

use anyhow::{Result, bail, ensure};
use serde::Deserialize;

use super::apt::Apt;
use super::dnf::Dnf;
use crate::host::{Command, Fact, Observed, Output, Probe};
use crate::modules::{Decision, Module};

/// It runs `apt` or `dnf`, and takes the parameters of both.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Package {
    /// `auto` (the default), `apt`, `dnf` or `yum`.
    #[serde(default, rename = "use")]
    manager: Manager,
    #[serde(rename = "..apt")]
    apt: Apt,
    #[serde(rename = "..dnf")]
    dnf: Dnf,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Eq, Hash)]
#[serde(rename_all = "lowercase")]
pub enum Manager {
    #[default]
    Auto,
    #[serde(alias = "ansible.builtin.apt")]
    Apt,
    #[serde(alias = "yum", alias = "dnf5", alias = "rpm")]
    #[serde(alias = "ansible.builtin.dnf", alias = "ansible.builtin.yum")]
    Dnf,
}

/// The host's own package manager.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct OwnManager;

impl Fact for OwnManager {
    type Answer = Manager;

    fn command(_keys: &[Self]) -> Command {
        Command::shell(include_str!("scripts/manager.sh"))
    }

    fn parse(_keys: &[Self], output: &Output) -> Result<Vec<Manager>> {
        match output.text().trim() {
            "apt" => Ok(vec![Manager::Apt]),
            "dnf" => Ok(vec![Manager::Dnf]),
            _ => bail!("the host has none of apt, dnf and yum"),
        }
    }
}

impl Manager {
    pub fn is_apt(self, seen: &Observed) -> Result<bool> {
        Ok(if self == Self::Auto { seen.get(&OwnManager)? } else { self } == Self::Apt)
    }
}

impl Module for Package {
    const NAMES: &[&str] = &["ansible.builtin.package"];
    const SUMMARY: &str = "Installs, upgrades and removes packages with the host's own manager.";
    const RESULTS: &[&str] = &["msg", "rc", "results", "stdout", "stderr", "cache_updated"];

    fn check(&self) -> Result<()> {
        self.apt.check().or_else(|error| self.dnf.check().map_err(|_| error))
    }

    fn probes(&self) -> Vec<Probe> {
        [vec![Probe::of(OwnManager)], self.apt.probes(), self.dnf.probes()].concat()
    }

    fn decide(&self, seen: &Observed) -> Result<Decision> {
        if self.manager.is_apt(seen)? {
            ensure!(!self.dnf.is_only_for_dnf(), "the task needs dnf, but the host has apt");
            self.apt.check()?;
            self.apt.decide(seen)
        } else {
            ensure!(!self.apt.is_only_for_apt(), "the task needs apt, but the host has dnf");
            self.dnf.check()?;
            self.dnf.decide(seen)
        }
    }
}
