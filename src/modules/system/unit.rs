//! What systemd says about a unit.

use std::sync::Arc;

use anyhow::Result;
use serde::Deserialize;

use crate::host::{Command, Fact, Output};
use crate::value::Map;

const KINDS: &[&str] = &[
    "automount",
    "device",
    "mount",
    "path",
    "scope",
    "service",
    "slice",
    "socket",
    "swap",
    "target",
    "timer",
];

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Eq, Hash)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    #[default]
    System,
    User,
    Global,
}

impl Scope {
    pub fn option(self) -> &'static str {
        match self {
            Self::System => "--system",
            Self::User => "--user",
            Self::Global => "--global",
        }
    }

    pub fn systemctl(self, verb: &str) -> Command {
        Command::script(include_str!("scripts/systemctl.sh"), [self.option(), verb])
    }
}

/// A unit's full name: `munge` is `munge.service`.
pub fn full_name(name: &str) -> String {
    let has_kind = name.rsplit_once('.').is_some_and(|(_, kind)| KINDS.contains(&kind));
    if has_kind || name.starts_with('/') { name.into() } else { format!("{name}.service") }
}

/// A unit of the system's manager. All of a batch cost one `systemctl`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SystemUnit(pub String);

/// A unit of any other scope.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ScopedUnit(pub Scope, pub String);

/// The output of `systemctl show`, in which a name's last line counts. It stays text: its hundreds
/// of entries would take four times the memory, for each unit of each host.
#[derive(Clone, Debug, Default)]
pub struct Properties(Arc<String>);

impl Properties {
    pub fn get(&self, name: &str) -> &str {
        let mut lines = self.0.lines().rev();
        lines.find_map(|line| line.strip_prefix(name)?.strip_prefix('=')).unwrap_or_default()
    }

    pub fn set(&mut self, name: &str, value: &str) {
        Arc::make_mut(&mut self.0).extend([name, "=", value, "\n"]);
    }

    pub fn is_missing(&self) -> bool {
        self.get("LoadState") == "not-found"
    }

    pub fn is_running(&self) -> bool {
        matches!(self.get("ActiveState"), "active" | "activating" | "reloading" | "refreshing")
    }

    pub fn data(&self) -> Map {
        self.0.lines().filter_map(|line| line.split_once('=')).collect()
    }

    pub fn parse_all(text: &str) -> Vec<Self> {
        let (mut units, mut unit) = (Vec::new(), Self::default());
        for line in text.lines().chain([""]) {
            match line.split_once('=') {
                Some((name, value)) => unit.set(name, value),
                // An empty line may also be part of a command's arguments.
                None if line.is_empty() && !unit.get("LoadState").is_empty() => {
                    units.push(std::mem::take(&mut unit));
                }
                None => {}
            }
        }
        units
    }
}

fn show(scope: Scope) -> Command {
    Command::script(include_str!("scripts/units.sh"), [scope.option()])
}

impl Fact for SystemUnit {
    type Answer = Properties;

    fn command(keys: &[Self]) -> Command {
        show(Scope::System).args(keys.iter().map(|key| &key.0))
    }

    fn parse(_keys: &[Self], output: &Output) -> Result<Vec<Properties>> {
        Ok(Properties::parse_all(&output.check()?.text()))
    }

    fn is_absent(unit: &Properties) -> bool {
        unit.is_missing()
    }
}

impl Fact for ScopedUnit {
    type Answer = Properties;

    const BATCH: usize = 1;

    fn command(keys: &[Self]) -> Command {
        show(keys[0].0).arg(&keys[0].1)
    }

    fn parse(_keys: &[Self], output: &Output) -> Result<Vec<Properties>> {
        SystemUnit::parse(&[], output)
    }

    fn is_absent(unit: &Properties) -> bool {
        unit.is_missing()
    }
}
