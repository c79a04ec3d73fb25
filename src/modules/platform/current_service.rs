//! The `current_service` module.

use anyhow::{Result, ensure};
use serde::Deserialize;
use sha2::{Digest, Sha256};

use crate::event::{Change, Verb};
use crate::host::{Command, Observed, Probe};
use crate::modules::system::{SystemUnit, full_name};
use crate::modules::{Action, Decision, Forecast, Module};

/// For each unit, a format version and a digest of the files that it was last given.
const STAMPS: &str = "/var/lib/slurmforge/loaded";

/// A handler is forgotten when its run is killed. This reads from the host whether a restart is due.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CurrentService {
    /// The unit. Without a suffix it is a service.
    name: String,
    /// The files that it reads, its own unit files among them.
    files: Vec<String>,
    /// Reloads a running unit, where it would be restarted.
    #[serde(default)]
    reload: bool,
}

impl Module for CurrentService {
    const NAMES: &[&str] = &["slurmforge.builtin.current_service"];
    const SUMMARY: &str = "Enables and starts a unit, and restarts it when its files have changed.";

    fn check(&self) -> Result<()> {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-.@:".contains(c);
        ensure!(!self.name.is_empty() && self.name.chars().all(is_plain), "`name` is no unit");
        Ok(())
    }

    fn probes(&self) -> Vec<Probe> {
        let own = [Probe::content(self.stamp_path()), Probe::of(SystemUnit(self.unit()))];
        self.files.iter().map(Probe::checksum).chain(own).collect()
    }

    fn decide(&self, seen: &Observed) -> Result<Decision> {
        let mut digest = Sha256::new();
        for path in &self.files {
            digest.update(format!("{path} {}\n", seen.checksum(path)?.unwrap_or_default()));
        }
        let stamp = format!("1 {}", hex::encode(digest.finalize()));
        let loaded = seen.content(&self.stamp_path())?;
        let is_current = loaded.is_some_and(|it| it.trim_ascii() == stamp.as_bytes());
        let unit = seen.get(&SystemUnit(self.unit()))?;
        let verb = match (unit.get("ActiveState") == "active", is_current) {
            (false, _) => "start",
            (true, false) if self.reload => "reload",
            (true, false) => "restart",
            (true, true) if unit.get("UnitFileState") == "disabled" => "enable",
            (true, true) => return Ok(Decision::new()),
        };
        let change = Change::new(Verb::Run, format!("unit {}", self.unit())).with_detail(verb);
        let arguments = [verb, &self.unit(), &self.stamp_path(), &stamp];
        let command = Command::script(include_str!("scripts/current_service.sh"), arguments);
        Ok(Decision::of([Action::run(change, command)]).forecast(Forecast::Certain))
    }
}

impl CurrentService {
    fn unit(&self) -> String {
        full_name(&self.name)
    }

    fn stamp_path(&self) -> String {
        format!("{STAMPS}/{}", self.unit())
    }
}
