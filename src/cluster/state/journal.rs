//! How far an upgrade or a key rotation has come. Every controller has a copy, and the newest counts.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Stored;
use crate::cluster::basics::overlay::Setting;
use crate::cluster::basics::{HostName, NodeName, Version, paths};
use crate::diagnostic::Diagnostic;
use crate::slurm::ConfSet;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Journal {
    format: u32,
    pub serial: u64,
    /// The latest change of the control plane's version, finished or not.
    pub slurm: Option<ControlPlaneUpgrade>,
    pub rollout: Option<Rollout>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tour: Option<Tour>,
    /// By node: the settings that it has before the cluster as a whole.
    pub ahead: BTreeMap<NodeName, Vec<Setting>>,
    pub rotation: Option<Rotation>,
    /// The digests of the munge keys that were replaced.
    pub retired_keys: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ControlPlaneUpgrade {
    pub from: Version,
    pub to: Version,
    pub phase: Phase,
    /// The folder of the backups, on each host of the control plane.
    pub backups: String,
    /// The controller whose copy of the state counts.
    pub state_owner: Option<HostName>,
    /// Once it is finished: the digest of the configuration that it left.
    pub config: Option<String>,
}

/// What a [`ControlPlaneUpgrade`] has completed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    Begun,
    #[serde(alias = "timeouts_raised")]
    RoomMade,
    /// Only format 1 has these three. With the second, the controllers had stopped.
    DatabaseSaved,
    StateSaved,
    Installed,
    /// The new slurmdbd runs.
    Converted,
    /// The controllers are in order for their switch, which may have begun.
    Switching,
    Started,
    Finished,
    /// A rollback has stopped the daemons, and found that it loses nothing.
    Halted,
    Restored,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rollout {
    pub started_at: Timestamp,
    pub by: String,
    /// What it changes, in words.
    pub changes: Vec<String>,
    pub own_work: OwnWork,
    /// How many nodes it covers.
    pub size: usize,
    /// The nodes that it has come to.
    pub nodes: BTreeMap<NodeName, Entry>,
}

/// The admin's own work on the cluster as a whole, of which the nodes' rollout is one part.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tour {
    pub own_work: OwnWork,
    /// The hosts that any of its runs was for.
    pub hosts: BTreeSet<HostName>,
    pub done: BTreeSet<HostName>,
}

/// What the admin has each host do, beyond what the inventory says.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct OwnWork {
    /// The file's name, which is the same on any machine.
    pub playbook: Option<String>,
    pub reboots: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub updates_system: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    pub stage: Stage,
    /// Whether an update has begun on it, so that only a passed check may return it to service.
    pub is_touched: bool,
    /// The reason of somebody else, who took it out of service.
    pub foreign_reason: Option<String>,
    /// While it is not drained yet: when its reservation begins. Until then it takes short jobs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fills_until: Option<Timestamp>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    #[default]
    Draining,
    /// Empty and reserved.
    Updating,
    Failed(String),
    Done,
}

/// Each key is named by its digest.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rotation {
    pub old: String,
    pub new: String,
}

/// What a killed run can leave half done on the control plane.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Work {
    Upgrade,
    Rollback,
    Rotation,
}

impl Default for Journal {
    fn default() -> Self {
        let (serial, slurm, rollout, tour, ahead, rotation, retired_keys) = Default::default();
        Self { format: Self::FORMAT, serial, slurm, rollout, tour, ahead, rotation, retired_keys }
    }
}

impl Stored for Journal {
    const PATH: &str = paths::JOURNAL;
    const FORMAT: u32 = 2;
    const LOSS: &str =
        "jobs and secrets stay, and an unfinished upgrade or key rotation is forgotten";

    fn serial(&self) -> u64 {
        self.serial
    }
}

impl Journal {
    /// As it is to be saved after the one numbered `serial`.
    pub fn following(&self, serial: u64) -> Self {
        Self { format: Self::FORMAT, serial: serial + 1, ..self.clone() }
    }

    /// Whether the host has had the admin's own work.
    pub fn has_toured(&self, host: &HostName) -> bool {
        self.tour.as_ref().is_some_and(|tour| tour.done.contains(host))
    }

    pub fn unfinished_upgrade(&self) -> Option<&ControlPlaneUpgrade> {
        self.slurm.as_ref().filter(|it| it.phase != Phase::Finished)
    }

    /// The work that keeps any other from the cluster: daemons may be stopped, or keys mixed, on purpose.
    pub fn interruption(&self) -> Option<(Work, Diagnostic)> {
        let (work, what, hint) = match self.unfinished_upgrade() {
            Some(ControlPlaneUpgrade { from, phase: Phase::Halted | Phase::Restored, .. }) => (
                Work::Rollback,
                format!("the rollback to Slurm {from}"),
                "run `slurmforge rollback` again",
            ),
            Some(ControlPlaneUpgrade { to, .. }) => (
                Work::Upgrade,
                format!("the control plane's upgrade to Slurm {to}"),
                "finish it with `slurmforge upgrade`, or undo it with `slurmforge rollback`",
            ),
            None if self.rotation.is_some() => (
                Work::Rotation,
                "the rotation of the munge key".into(),
                "run `slurmforge rotate-key` again",
            ),
            None => return None,
        };
        Some((work, Diagnostic::error(format!("{what} has not finished")).with_hint(hint)))
    }

    pub fn entry(&self, node: &NodeName) -> Option<&Entry> {
        self.rollout.as_ref()?.nodes.get(node)
    }

    /// Also forgets the nodes whose own settings `files` have caught up with.
    pub fn end_rollout(&mut self, files: &ConfSet) {
        self.rollout = None;
        self.ahead.retain(|_, settings| !settings.iter().all(|it| it.holds_in(files)));
    }

    /// Whether the node is in the middle of an update, so that its roles and slurmd are the rollout's.
    pub fn holds(&self, node: &NodeName) -> bool {
        self.entry(node).is_some_and(|it| it.is_touched && it.stage != Stage::Done)
    }

    /// The node's own settings, without those that `files` have caught up with.
    pub fn ahead_of<'a>(
        &'a self,
        node: &NodeName,
        files: &'a ConfSet,
    ) -> impl Iterator<Item = &'a Setting> + use<'a> {
        self.ahead.get(node).into_iter().flatten().filter(|it| !it.holds_in(files))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Never change this file: every later release must read it whole.
    const FORMAT_1: &str = include_str!("../tests/journal-format-1.json");

    #[test]
    fn format_1_opens_whole() {
        let journal = Journal::parse(FORMAT_1.as_bytes()).unwrap().unwrap();
        assert_eq!(journal.to_json().unwrap(), FORMAT_1);
        assert_eq!(
            ["g1", "g2", "g3"].map(|node| journal.holds(&node.into())),
            [false, true, false]
        );
    }

    #[test]
    fn a_newer_format_is_refused() {
        let error = Journal::parse(br#"{"format": 3}"#).unwrap_err();
        assert!(error.to_string().contains("newer slurmforge"), "{error}");
    }
}
