//! The cluster at one moment.

use std::collections::{BTreeMap, HashMap, HashSet};

use itertools::Itertools;

use super::journal::{Journal, Stage};
use super::{Answer, HostState, Inheritance, Queue, Record};
use crate::cluster::basics::{Daemon, HostName, NodeName, paths};
use crate::cluster::model::{Cluster, Member};
use crate::diagnostic::Diagnostic;
use crate::slurm::accounting::{Book, Charge};
use crate::slurm::output::{NodeRow, Ping};
use crate::slurm::partitions::States;

#[derive(Clone, Default)]
pub struct Observation {
    /// The hosts that answered.
    pub hosts: HashMap<HostName, HostState>,
    /// The newest copy on any controller.
    pub record: Option<Record>,
    /// Likewise. It is empty until the first upgrade or key rotation.
    pub journal: Journal,
    /// `None` if no controller answers Slurm's commands.
    pub queue: Option<Queue>,
    /// Read only when no controller answers.
    pub saved_partitions: Option<States>,
    pub closer_look: Option<super::CloserLook>,
    pub trials: Option<super::Trials>,
    /// Whether a job that the trials name and the queue lacks has ended, and is not just new.
    pub is_queue_newer_than_trials: bool,
    /// Asked only when a controller is out of reach, or has left the inventory.
    pub pings: Vec<Ping>,
    /// `None` if slurmdbd does not answer.
    pub accounting: Option<Book>,
    /// From 24.11, the number by which it knows the cluster.
    pub database_id: Option<u32>,
    /// The queue, if Slurm is to demand associations and does not yet.
    pub unenforced_jobs: Vec<Charge>,
    /// A closer look at the hosts that are still to be taken over.
    pub inheritance: Inheritance,
    /// The refusal of an inventory that is older than the last one applied.
    pub stale_checkout: Option<Diagnostic>,
    pub warnings: Vec<Diagnostic>,
    /// To the questions that the operation has just asked.
    pub answers: Vec<Answer>,
    /// The hosts on which something has failed in this run.
    pub failed: HashSet<HostName>,
    /// The hosts that the roles have changed, or would. `None` until they have run.
    pub changed_by_roles: Option<HashSet<HostName>>,
    /// The nodes whose update this run has begun.
    pub updates: BTreeMap<NodeName, Update>,
    /// In a dry run, the steps so far are only assumed to have worked.
    pub is_forecast: bool,
}

#[derive(Clone, PartialEq, Eq)]
pub enum Update {
    Running,
    Passed,
    Failed(Diagnostic),
}

impl Observation {
    /// Those of `members` that answered.
    pub fn reached<'a>(
        &'a self,
        members: impl IntoIterator<Item = &'a Member>,
    ) -> impl Iterator<Item = (&'a Member, &'a HostState)> {
        members.into_iter().filter_map(|member| Some((member, self.hosts.get(&member.host)?)))
    }

    /// Those of `members` that answered, and that an earlier apply has completed.
    pub fn set_up<'a>(
        &'a self,
        members: impl IntoIterator<Item = &'a Member>,
    ) -> impl Iterator<Item = (&'a Member, &'a HostState)> {
        self.reached(members).filter(|(_, host)| host.is_set_up())
    }

    /// Whether this is an imported cluster whose configuration no apply has begun to replace.
    pub fn is_takeover(&self) -> bool {
        let set_up = self.hosts.values().filter(|host| host.is_set_up());
        self.record.is_none()
            && set_up.map(|host| host.is_inherited).all_equal_value().is_ok_and(|it| it)
    }

    /// Carries over what the same run knew at its last look.
    pub fn remember(&mut self, earlier: Self) {
        // The controller with the newest copy may have gone down.
        if earlier.journal.serial > self.journal.serial {
            self.journal = earlier.journal;
        }
        // An operation may have waited for the jobs that they name.
        self.answers = earlier.answers;
        // A GPU that went missing while the roles ran is a fault, though no record has it yet.
        for (name, host) in &mut self.hosts {
            let before = earlier.hosts.get(name).map(|it| &it.hardware.gpus);
            if let Some(before) = before.filter(|it| it.len() > host.hardware.gpus.len()) {
                host.hardware.gpus.clone_from(before);
            }
        }
    }

    /// Whether a controller's state is on a server that does not answer. Slurm is then not asked.
    pub fn has_silent_state(&self, cluster: &Cluster) -> bool {
        let mut controllers = self.reached(cluster.controllers());
        controllers.any(|(_, host)| host.system.waits_on(&cluster.state_dir.value))
    }

    /// The first controller that runs. Slurm hands control to that one.
    pub fn active_controller<'a>(
        &'a self,
        cluster: &'a Cluster,
    ) -> Option<(&'a Member, &'a HostState)> {
        self.reached(cluster.controllers()).find(|(_, host)| host.runs(Daemon::Slurmctld))
    }

    /// The host that is asked which controllers are up. It is no controller if those are blank.
    pub fn asker<'a>(&'a self, cluster: &'a Cluster) -> Option<(&'a Member, &'a HostState)> {
        self.set_up(&cluster.members).find(|(member, host)| {
            member.runs_slurm()
                && (host.runs(Daemon::Munge) || !host.files.contains_key(paths::MUNGE_KEY))
        })
    }

    /// The controllers in the order in which Slurm's commands are tried on them. Any will do,
    /// whether or not its daemon runs.
    pub fn consoles<'a>(&'a self, cluster: &'a Cluster) -> impl Iterator<Item = &'a HostName> {
        let ranked = self
            .reached(cluster.controllers())
            .sorted_by_key(|(_, host)| (!host.runs(Daemon::Slurmctld), !host.is_set_up()));
        ranked.map(|(member, _)| &member.host)
    }

    pub fn row(&self, node: &NodeName) -> Option<&NodeRow> {
        self.queue.as_ref()?.nodes.get(node)
    }

    /// Each drained or down node's reason, from before the change that is under way or about to begin.
    pub fn reasons_before_change(&self) -> BTreeMap<NodeName, String> {
        self.record.as_ref().and_then(|it| it.reasons_before_change.clone()).unwrap_or_else(|| {
            let live = self.queue.iter().flat_map(|queue| queue.nodes.values());
            let rehearsals = self.trials.iter().flat_map(|trials| trials.rehearsals.values());
            let rows = rehearsals.flat_map(|rehearsal| &rehearsal.nodes).chain(live);
            rows.filter_map(|row| Some(((&*row.name).into(), row.reason.clone()?))).collect()
        })
    }

    /// Whether an upgrade is in the middle of this host's update, so that nothing else may touch it.
    pub fn is_held(&self, host: &HostName) -> bool {
        let name = &host.node_name();
        let has_failed =
            self.journal.entry(name).is_some_and(|it| matches!(it.stage, Stage::Failed(_)));
        let row = self.row(name);
        let is_taken_back = has_failed && row.is_some_and(|row| row.state.is_in_service());
        let is_updated = self.journal.holds(name) && !is_taken_back;
        self.hosts.get(host).is_some_and(|it| it.is_set_up() && (is_updated || it.is_in_flux()))
    }

    /// The nodes that a rollout has emptied, and keeps empty.
    pub fn emptied_nodes(&self) -> impl Iterator<Item = &NodeName> {
        let entries = self.journal.rollout.iter().flat_map(|it| &it.nodes);
        let updating = entries.filter(|(_, it)| it.stage == Stage::Updating).map(|(name, _)| name);
        updating.filter(|name| {
            self.queue.as_ref().is_some_and(|it| !it.jobs.iter().any(|job| job.is_on(name)))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_gpus(gpus: &[u32]) -> Observation {
        let mut host = HostState { devices: gpus.into(), ..HostState::default() };
        host.hardware.gpus = gpus.into();
        Observation { hosts: [("g1".into(), host)].into(), ..Observation::default() }
    }

    #[test]
    fn a_gpu_that_a_new_driver_loses_is_still_expected() {
        for (before, after) in [(&[0, 1][..], &[0][..]), (&[0], &[0, 1])] {
            let mut seen = with_gpus(after);
            seen.remember(with_gpus(before));
            assert_eq!(seen.hosts["g1"].hardware.gpus, [0, 1]);
            assert_eq!(seen.hosts["g1"].devices, after);
        }
    }
}
