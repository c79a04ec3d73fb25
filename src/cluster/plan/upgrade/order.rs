//! What the admin has asked an upgrade to do.

use std::collections::HashSet;
use std::path::PathBuf;

use jiff::Timestamp;

use super::Budget;
use crate::cluster::basics::{HostName, NodeName};
use crate::cluster::checks::{self, Intent, Target};
use crate::cluster::goal::Departed;
use crate::cluster::model::{Cluster, Duty, Limit, Member};
use crate::cluster::plan::HostWork;
use crate::cluster::state::journal::{Journal, OwnWork};
use crate::diagnostic::Diagnostic;

pub struct UpgradeOptions {
    pub max_unavailable: Budget,
    pub max_failures: usize,
    /// A host pattern: the nodes that go first, in place of one canary.
    pub staging: Option<String>,
    pub playbook: Option<PathBuf>,
    pub reboot: bool,
    pub os: bool,
    pub drain: bool,
    pub accept_outage: bool,
    pub without_plugins: Vec<String>,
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
    /// Whether a new Slurm, too, waits for empty nodes.
    pub drains: bool,
    /// Whether the admin's own work includes the hosts that the cluster cannot do without.
    pub accepts_outage: bool,
    /// The plugins that the new Slurm may lack, such as `mpi_pmix`.
    pub dispensable_plugins: Vec<String>,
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

    /// What is asked of the host, whether or not the cluster can do without it.
    pub fn asks_of(&self, member: &Member) -> HostWork {
        let OwnWork { playbook, reboots, updates_system } = &self.own_work;
        let runs_playbook =
            playbook.is_some() && self.targets.iter().all(|it| it.contains(&member.host));
        let has_work = runs_playbook || *updates_system || (playbook.is_none() && member.is_node());
        let work = HostWork { updates_system: *updates_system, runs_playbook, reboots: *reboots };
        if has_work && self.limit.admits(member) { work } else { HostWork::default() }
    }

    /// Why the host is left out of the work that is asked of it.
    pub fn reason_to_spare(&self, cluster: &Cluster, member: &Member) -> Option<&'static str> {
        match () {
            _ if self.accepts_outage || self.asks_of(member) == HostWork::default() => None,
            _ if member.is(Duty::NfsServer) => Some("it is an NFS server"),
            _ if member.is(Duty::Controller) && cluster.controllers().count() == 1 => {
                Some("it is the only controller")
            }
            _ if member.is_control_plane() && member.is_node() => {
                Some("it is a compute node with a controller or the database")
            }
            _ => None,
        }
    }

    /// What is left to do of the admin's own work on this host.
    pub fn work_on(
        &self,
        cluster: &Cluster,
        journal: &Journal,
        member: &Member,
    ) -> Option<HostWork> {
        let is_due =
            !journal.has_toured(&member.host) && self.reason_to_spare(cluster, member).is_none();
        Some(self.asks_of(member)).filter(|work| is_due && *work != HostWork::default())
    }

    /// In words.
    pub fn changes_of(&self, work: HostWork) -> Vec<String> {
        let playbook = self.own_work.playbook.as_ref().filter(|_| work.runs_playbook);
        (work.updates_system.then(|| "update the system".into()).into_iter())
            .chain(playbook.map(|it| format!("run {it}")))
            .chain(work.reboots.then(|| "reboot".into()))
            .collect()
    }

    /// Refuses to go on with an upgrade that was begun for other work.
    pub fn check_continues(&self, journal: &Journal) -> Result<(), Diagnostic> {
        let of_nodes = journal.rollout.as_ref().map(|it| &it.own_work);
        let begun = of_nodes.or(journal.tour.as_ref().map(|it| &it.own_work));
        let Some(OwnWork { playbook, reboots, updates_system }) =
            begun.filter(|it| **it != self.own_work)
        else {
            return Ok(());
        };
        let os = if *updates_system { " --os" } else { "" };
        let run = playbook.as_ref().map(|it| format!(" --run {it}")).unwrap_or_default();
        let reboot = if *reboots { " --reboot" } else { "" };
        let changes = journal.rollout.as_ref().map(|it| format!(": {}", it.changes.join(", ")));
        let message = format!("another rollout has not finished{}", changes.unwrap_or_default());
        Err(Diagnostic::error(message).with_hint(format!(
            "go on with `slurmforge upgrade{os}{run}{reboot}`, or end it with `slurmforge upgrade --abort`"
        )))
    }
}
