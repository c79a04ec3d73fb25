//! The configuration that a run is to reach, and how it differs from the one that runs.
//!
//! It is what the inventory renders to, less what would harm a job: that keeps its running value.

pub mod accounts;
pub mod addresses;
pub mod driver;
pub mod due;
mod hardware;
pub mod layout;
pub mod lint;
pub mod secrets;
pub mod site_files;
mod sort;
mod templates;
mod version;

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use anyhow::Result;

use self::addresses::Addresses;
use self::layout::{Kept, Layout};
pub use self::secrets::Secrets;
pub use self::sort::Departed;
use self::sort::Sorter;
pub use self::templates::Templates;
use crate::cluster::basics::{Config, Hardware, MEMBER_FILES, NodeName, Parsed, Version};
use crate::cluster::model::{Cluster, Limit};
use crate::cluster::state::Observation;
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::slurm::{self, Difference, File, Release, changes, hostlist, new_findings};

pub struct Goal {
    /// What hosts without Slurm install.
    pub version: Version,
    /// Whether neither the inventory nor a host named a version. The newest's rules then apply.
    pub is_version_a_guess: bool,
    /// What the inventory renders to.
    pub wanted: Arc<Parsed>,
    pub config: Arc<Parsed>,
    /// `None` for a new cluster.
    pub running: Option<Arc<Parsed>>,
    /// From `running` to `config`.
    pub differences: Vec<Difference>,
    /// What needs empty nodes.
    pub deferred: Vec<Difference>,
    /// `config` with those changes made, as far as the limit admits their nodes.
    pub after_rollout: Option<Config>,
    /// The version that the inventory asks for, if the cluster runs another.
    pub deferred_version: Option<(Version, Version)>,
    /// Whether a change waits only for a controller to show that the queue is empty.
    pub awaits_queue: bool,
    /// What left the inventory, and is still in `config`.
    pub departed: Departed,
    pub hardware: BTreeMap<NodeName, Hardware>,
    pub addresses: Addresses,
    /// What is wrong with it. A goal with an error must not be pursued.
    pub found: Diagnostics,
}

pub struct Request<'a> {
    pub cluster: &'a Cluster,
    pub templates: &'a Templates,
    pub limit: &'a Limit,
    /// What left the inventory and may go: it is drained or closed, and no job names it.
    pub removable: &'a Departed,
}

impl Goal {
    pub fn decide(request: &Request, seen: &Observation) -> Result<Self> {
        let Request { cluster, templates, .. } = *request;
        let hardware = hardware::of_nodes(cluster, seen);
        let running = seen.running_config(cluster).map(Parsed::of);
        let kept = running.as_ref().map(|it| Kept::of(&it.files)).unwrap_or_default();
        let layout = Layout::of(cluster, &hardware, &kept);
        let mut goal = Self::of(templates.render(&layout)?, running, cluster, seen);
        goal.hardware = hardware;
        goal.found.extend(goal.lint(cluster));
        if !layout.left_out.is_empty() {
            let nodes = hostlist::fold(&layout.left_out);
            let message = format!("the hardware of {nodes} has never been seen, so it is left out");
            goal.found.push(Diagnostic::warning(message).with_hint(
                "apply again once it is up, or declare cpus_per_node, memory_mb and gpus_per_node",
            ));
        }
        if let Some(running) = goal.running.clone().filter(|_| !goal.found.has_errors()) {
            goal.spare_jobs(request, seen, &running)?;
        }
        goal.addresses = addresses::choose(cluster, seen, &goal.config.files.slurm);
        Ok(goal)
    }

    /// Going back to an earlier configuration. Nothing else changes.
    pub fn restoring(earlier: &Config, cluster: &Cluster, seen: &Observation) -> Self {
        let running = seen.running_config(cluster).map(Parsed::of);
        let mut goal = Self::of(earlier.clone(), running, cluster, seen);
        if let Some(record) = &seen.record {
            (goal.hardware, goal.addresses) = (record.hardware.clone(), record.addresses.clone());
        }
        goal.differences = goal.differences_to(&goal.config);
        goal
    }

    pub fn lint(&self, cluster: &Cluster) -> Diagnostics {
        let (running, release) = (self.running.as_ref().map(|it| &it.files), self.release());
        let findings = new_findings(&self.wanted.files, running, release);
        let mut found = lint::placed(cluster, findings, release);
        found.extend(site_files::unfit_programs(cluster, &self.wanted));
        found
    }

    pub fn release(&self) -> Release {
        self.version.release
    }

    /// Whether a run that has to start the controller must look again. What waits for an empty
    /// queue, and the drains that a killed run has left, show only once it answers.
    pub fn needs_second_look(&self, seen: &Observation) -> bool {
        self.running.is_some() && seen.queue.is_none()
    }

    /// The one that an upgrade ends on.
    pub fn wanted_version(&self) -> Version {
        self.deferred_version.map_or(self.version, |(_, wanted)| wanted)
    }

    pub fn adds_accounting(&self) -> bool {
        let had_none = self.running.as_ref().is_some_and(|it| !it.files.slurm.uses_slurmdbd());
        had_none && self.config.files.slurm.uses_slurmdbd()
    }

    /// Whether a cluster that exists is to get other files.
    pub fn replaces_config(&self) -> bool {
        self.running.as_ref().is_some_and(|it| it.text != self.config.text)
    }

    pub fn changes_members(&self) -> bool {
        self.running.as_ref().is_none_or(|it| !it.text.has_members_of(&self.config.text))
    }

    fn of(
        text: Config,
        running: Option<Arc<Parsed>>,
        cluster: &Cluster,
        seen: &Observation,
    ) -> Self {
        let version::Choice { version, deferred, is_guess } = version::choose(cluster, seen);
        let same = running.clone().filter(|running| running.text == text);
        let config = same.unwrap_or_else(|| Parsed::of(text));
        Self {
            version,
            is_version_a_guess: is_guess,
            wanted: Arc::clone(&config),
            config,
            running,
            differences: Vec::new(),
            deferred: Vec::new(),
            after_rollout: None,
            deferred_version: deferred,
            awaits_queue: false,
            departed: Departed::default(),
            hardware: BTreeMap::new(),
            addresses: Addresses::new(),
            found: Diagnostics::default(),
        }
    }

    fn differences_to(&self, config: &Parsed) -> Vec<Difference> {
        let running = self.running.iter().filter(|running| running.text != config.text);
        let differences = running.flat_map(|running| {
            let of_site = slurm::site_files::changes(&running.text, config, self.release());
            changes(&running.files, &config.files, self.release()).into_iter().chain(of_site)
        });
        differences.collect()
    }

    fn spare_jobs(
        &mut self,
        request: &Request,
        seen: &Observation,
        running: &Parsed,
    ) -> Result<()> {
        let Request { cluster, templates, limit, .. } = *request;
        let sorter = Sorter::new(request, seen, &running.files, self.release());
        let mut sorted = sorter.sort(self.differences_to(&self.wanted));
        let mut text = self.wanted.text.clone();
        if !sorted.kept.is_empty() {
            let layout = Layout::of(cluster, &self.hardware, &sorted.kept);
            sorted.departed.partitions.retain(|name| layout.departed_partitions.contains(name));
            text = templates.render(&layout)?;
            let again = sorter.sort(self.differences_to(&Parsed::of(text.clone())));
            sorted.refusals.extend(again.withheld.iter().map(sort::written_in_template));
            sorted.now = again.now;
        }
        if !sorted.deferred.is_empty() && !sorted.awaits_queue {
            let covered = cluster.nodes().filter(|node| limit.admits(node));
            let covered: HashSet<_> = covered.map(|node| &*node.name).collect();
            let kept = sorted.kept.after_rollout(|node| covered.contains(node));
            self.after_rollout =
                Some(templates.render(&Layout::of(cluster, &self.hardware, &kept))?);
        }
        let is_at_hand = |dbd| limit.admits(dbd) && seen.hosts.contains_key(&dbd.host);
        if cluster.dbd().is_some_and(|dbd| !is_at_hand(dbd)) {
            text.set(File::Slurmdbd, running.text.get(File::Slurmdbd).cloned());
            sorted.now.retain(|it| sort::file_of(it) != File::Slurmdbd);
        }
        if limit.is_set() {
            sorted.refusals.extend(sort::beyond_membership(&sorted.now));
            if !cluster.controllers().all(|controller| limit.admits(controller)) {
                sorted.now.retain(|it| !sort::may_differ_by_host(it));
            }
            // A comment is no reason to touch the hosts outside.
            if !sorted.now.iter().any(|it| it.membership) && sorted.refusals.is_empty() {
                MEMBER_FILES.iter().for_each(|&it| text.set(it, running.text.get(it).cloned()));
            }
        }
        if text != self.wanted.text {
            self.config = Parsed::of(text);
        }
        self.found.extend(sorted.refusals);
        (self.differences, self.deferred) = (sorted.now, sorted.deferred);
        (self.departed, self.awaits_queue) = (sorted.departed, sorted.awaits_queue);
        Ok(())
    }
}
