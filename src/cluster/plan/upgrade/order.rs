//! What the admin has asked an upgrade to do.

use std::collections::HashSet;
use std::path::PathBuf;

use jiff::Timestamp;

use super::Budget;
use crate::cluster::basics::{HostName, NodeName};
use crate::cluster::checks::{self, Intent, Target};
use crate::cluster::goal::Departed;
use crate::cluster::model::Limit;
use crate::cluster::state::journal::{OwnWork, Rollout};
use crate::diagnostic::Diagnostic;

pub struct UpgradeOptions {
    pub max_unavailable: Budget,
    pub max_failures: usize,
    /// A host pattern: the nodes that go first, in place of one canary.
    pub staging: Option<String>,
    pub playbook: Option<PathBuf>,
    pub reboot: bool,
    pub force: bool,
}

/// The options, with their patterns and their playbook looked up.
pub struct Order {
    pub budget: Budget,
    pub max_failures: usize,
    pub staging: HashSet<NodeName>,
    pub own_work: OwnWork,
    /// The hosts that the playbook has a play for.
    pub targets: Option<HashSet<HostName>>,
    pub limit: Limit,
    pub is_forced: bool,
    /// `user@laptop`.
    pub by: String,
    pub at: Timestamp,
}

impl Order {
    /// For what an upgrade does before its first change to a host's Slurm.
    pub(super) fn before_roles(&self) -> Intent {
        Intent {
            limit: self.limit.clone(),
            stage: checks::Stage::BeforeRoles,
            is_forced: self.is_forced,
            rolls_out: true,
            ..Intent::of(Target::Inventory { removable: Departed::default() })
        }
    }

    fn is_for(&self, host: &HostName) -> bool {
        self.targets.as_ref().is_none_or(|it| it.contains(host))
    }

    pub fn runs_playbook(&self, host: &HostName) -> bool {
        self.own_work.playbook.is_some() && self.is_for(host)
    }

    pub fn reboots(&self, host: &HostName) -> bool {
        self.own_work.reboots && self.is_for(host)
    }

    /// The admin's own work on this node, in words.
    pub fn changes_of(&self, host: &HostName) -> Vec<String> {
        let OwnWork { playbook, reboots } = &self.own_work;
        let runs = playbook.iter().map(|it| format!("run {it}"));
        runs.chain(reboots.then(|| "reboot".into())).filter(|_| self.is_for(host)).collect()
    }

    /// Refuses to go on with a rollout that was begun for other work.
    pub fn check_continues(&self, rollout: &Rollout) -> Result<(), Diagnostic> {
        if rollout.own_work == self.own_work {
            return Ok(());
        }
        let OwnWork { playbook, reboots } = &rollout.own_work;
        let run = playbook.as_ref().map(|it| format!(" --run {it}")).unwrap_or_default();
        let reboot = if *reboots { " --reboot" } else { "" };
        let changes = rollout.changes.join(", ");
        let found = Diagnostic::error(format!("another rollout has not finished: {changes}"));
        Err(found.with_hint(format!(
            "go on with `slurmforge upgrade{run}{reboot}`, or end it with `slurmforge upgrade --abort`"
        )))
    }
}
