//! What a change leaves in the record.

use super::Mark;
use crate::cluster::basics::Config;
use crate::cluster::checks::{Checked, Overlay, Proposal, Target};
use crate::cluster::state::{Attempt, Entry, Record};
use crate::slurm::File;

impl Record {
    /// `entry` goes into the history if the configuration is new, or if `has_changes`.
    pub fn mark(&mut self, mark: &Mark, checked: &Checked, entry: Entry, has_changes: bool) {
        let before = self.clone();
        if let Some(running) = &checked.goal.running {
            self.adopt_site_files(&running.text);
        }
        match mark {
            Mark::Close(closed) => {
                self.closed_partitions
                    .note(&checked.seen.partition_states(checked.cluster), closed);
            }
            Mark::Begin => self.begin(checked),
            Mark::Commit => self.commit(checked, entry, has_changes),
            Mark::RolledBack => {}
        }
        match &checked.target {
            _ if matches!(mark, Mark::Close(_)) => {}
            Target::Earlier(config) if *mark != Mark::RolledBack => {
                self.rolling_back_to = Some(config.clone())
            }
            Target::Running(Overlay::AsItIs) => {}
            _ => self.rolling_back_to = None,
        }
        self.serial += u64::from(*self != before);
    }

    /// A file that the inventory takes over was there before, so no rollback may remove it.
    fn adopt_site_files(&mut self, running: &Config) {
        let Some(recorded) = self.settled_config().cloned() else { return };
        let earlier = self.history.iter_mut().filter_map(|entry| entry.config.as_mut());
        for config in earlier.chain(&mut self.live) {
            for (name, text) in running.site_files() {
                if recorded.site_file(name).or(config.site_file(name)).is_none() {
                    config.add_site_file(name, text.clone());
                }
            }
        }
    }

    /// Notes what runs before a change, and what is to run after it.
    fn begin(&mut self, Proposal { seen, goal, .. }: &Proposal) {
        let from = goal.running.as_ref().map(|running| running.text.clone());
        if !self.is_unfinished() {
            self.reasons_before_change = Some(seen.reasons_before_change());
            self.live.clone_from(&from);
        }
        if seen.record.is_none() && self.live.is_some() {
            // A node that is missing from the record would count as one that has no jobs.
            self.hardware.clone_from(&goal.hardware);
            self.addresses.clone_from(&goal.addresses);
        }
        self.attempt = Some(Attempt { from, to: goal.config.text.clone() });
    }

    /// Notes that the goal is reached.
    fn commit(&mut self, proposal: &Proposal, entry: Entry, has_changes: bool) {
        let Proposal { cluster, seen, goal, limit, .. } = proposal;
        let mut config = goal.config.text.clone();
        let has_controllers = cluster.controllers().all(|controller| limit.admits(controller));
        if let Some(running) = goal.running.as_ref().filter(|_| !has_controllers) {
            config.set(File::Cgroup, running.text.get(File::Cgroup).cloned());
            config = config.with_site_files_of(Some(&running.text));
        }
        if self.history.is_empty() && self.live.as_ref().is_some_and(|it| *it != config) {
            // The cluster is older than its record, and a rollback returns to how it was found.
            let (changes, config) = (vec!["found running".into()], self.live.clone());
            self.history.push(Entry { changes, config, checkout: None, ..entry.clone() });
        }
        if has_changes || self.live.as_ref() != Some(&config) {
            self.log(entry, &config);
        }
        let nodes = goal.config.files.slurm.nodes();
        let kept = goal.hardware.iter().filter(|(name, _)| nodes.contains_key(*name));
        self.hardware = kept.map(|(name, it)| (name.clone(), it.clone())).collect();
        self.addresses.clone_from(&goal.addresses);
        (self.reasons_before_change, self.attempt) = (None, None);
        if !limit.is_set() {
            self.closed_partitions = Default::default();
        }
        let installed = seen.reached(cluster.controllers()).find_map(|(_, it)| it.slurm_version);
        self.slurm_version = installed.or(self.slurm_version);
    }
}
