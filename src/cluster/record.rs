//! What the cluster remembers. Every controller has a whole copy, and the newest one counts.

use std::collections::BTreeMap;
use std::net::IpAddr;

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::checkout::Checkout;
use super::config::Config;
use super::goal::Goal;
use super::hardware::Hardware;
use super::limit::Limit;
use super::model::Cluster;
use super::observe::Observation;
use super::paths;
use super::upgrade::settings::has_raised_timeouts;
use super::version::Version;
use crate::diagnostic::Diagnostic;
use crate::slurm::File;

const FORMAT: u32 = 1;

/// How many entries the history keeps, and how many of the latest keep their files.
const KEPT_ENTRIES: usize = 200;
const KEPT_CONFIGS: usize = 10;

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    format: u32,
    /// Counts the times that it was saved.
    pub serial: u64,
    pub slurm_version: Option<Version>,
    /// By node.
    pub hardware: BTreeMap<String, Hardware>,
    /// By the host's name in the inventory.
    pub addresses: BTreeMap<String, IpAddr>,
    /// The last configuration that was seen to work. `None` until the cluster first has.
    pub live: Option<Config>,
    /// While a change is under way: each drained or down node's reason from before it. Slurm
    /// overwrites the reason of a node that turns invalid.
    pub reasons_before_change: Option<BTreeMap<String, String>>,
    /// The last attempt at that change. Jobs may have started under it, though it is not `live`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attempt: Option<Attempt>,
    /// The oldest first.
    pub history: Vec<Entry>,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attempt {
    /// What ran when it began.
    pub from: Option<Config>,
    pub to: Config,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    pub at: Timestamp,
    /// `user@laptop`.
    pub by: String,
    pub checkout: Option<Checkout>,
    pub changes: Vec<String>,
    /// The configuration that it led to, if it changed that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub config: Option<Config>,
}

impl Default for Record {
    fn default() -> Self {
        Self {
            format: FORMAT,
            serial: 0,
            slurm_version: None,
            hardware: BTreeMap::new(),
            addresses: BTreeMap::new(),
            live: None,
            reasons_before_change: None,
            attempt: None,
            history: Vec::new(),
        }
    }
}

impl Record {
    pub fn parse(json: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        struct Head {
            format: u32,
        }
        let unreadable = || format!("{} is damaged", paths::RECORD);
        let Head { format } = serde_json::from_slice(json).with_context(unreadable)?;
        if format > FORMAT {
            let message = format!("{} was written by a newer slurmforge", paths::RECORD);
            return Err(Diagnostic::error(message).with_hint("upgrade slurmforge").into());
        }
        serde_json::from_slice(json).with_context(unreadable)
    }

    pub fn to_json(&self) -> Result<String> {
        Ok(serde_json::to_string_pretty(self)? + "\n")
    }

    /// Notes what runs before a change, and what is to run after it.
    pub fn begin(&mut self, seen: &Observation, goal: &Goal) {
        let from = goal.running.as_ref().map(|running| running.text.clone());
        if self.reasons_before_change.is_none() {
            let rows = seen.queue.iter().flat_map(|queue| queue.nodes.values());
            let reasons = rows.filter_map(|row| Some((row.name.clone(), row.reason.clone()?)));
            self.reasons_before_change = Some(reasons.collect());
            self.live.clone_from(&from);
        }
        if seen.record.is_none() && self.live.is_some() {
            // A node that is missing from the record would count as one that has no jobs.
            self.hardware.clone_from(&goal.hardware);
            self.addresses.clone_from(&goal.addresses);
        }
        self.attempt = Some(Attempt { from, to: goal.config.text.clone() });
        self.serial += 1;
    }

    /// Notes that the goal is reached. Returns whether that changes the record.
    pub fn commit(
        &mut self,
        cluster: &Cluster,
        seen: &Observation,
        goal: &Goal,
        limit: &Limit,
        entry: Entry,
        has_changes: bool,
    ) -> bool {
        let before = self.clone();
        let mut config = goal.config.text.clone();
        let has_controllers = cluster.controllers().all(|controller| limit.admits(controller));
        if let Some(running) = goal.running.as_ref().filter(|_| !has_controllers) {
            config.set(File::Cgroup, running.text.get(File::Cgroup).cloned());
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
        let installed = seen.reached(cluster.controllers()).find_map(|(_, it)| it.slurm_version);
        self.slurm_version = installed.or(self.slurm_version);
        let is_new = *self != before;
        self.serial += u64::from(is_new);
        is_new
    }

    /// Adds an entry to the history, and makes `config` the live configuration.
    pub fn log(&mut self, mut entry: Entry, config: &Config) {
        entry.config = (self.live.as_ref() != Some(config)).then(|| config.clone());
        self.live = Some(config.clone());
        self.history.push(entry);
        let with_files = self.history.iter_mut().rev().filter(|entry| entry.config.is_some());
        with_files.skip(KEPT_CONFIGS).for_each(|entry| entry.config = None);
        self.history.drain(..self.history.len().saturating_sub(KEPT_ENTRIES));
    }

    /// The configuration from before the last change.
    pub fn before(&self, running: &Config) -> Option<&Config> {
        let configs = self.history.iter().rev().filter_map(|entry| entry.config.as_ref());
        self.live.iter().chain(configs).find(|it| *it != running && !has_raised_timeouts(it))
    }

    /// The last apply that was made from a git checkout.
    pub fn last_from_git(&self) -> Option<(&Entry, &Checkout)> {
        self.history.iter().rev().find_map(|entry| Some((entry, entry.checkout.as_ref()?)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Never change this file: every later release must read it whole.
    const FORMAT_1: &str = include_str!("tests/record-format-1.json");

    #[test]
    fn format_1_opens_whole() {
        assert_eq!(Record::parse(FORMAT_1.as_bytes()).unwrap().to_json().unwrap(), FORMAT_1);
    }

    #[test]
    fn a_newer_format_is_refused() {
        let error = Record::parse(br#"{"format": 99}"#).err().unwrap();
        assert!(error.to_string().contains("newer slurmforge"), "{error}");
    }

    #[test]
    fn applies_that_keep_the_configuration_do_not_push_the_previous_one_out() {
        let config = |text: &str| {
            let mut config = Config::default();
            config.set(File::Slurm, Some(text.into()));
            config
        };
        let (at, by) = (Timestamp::UNIX_EPOCH, String::new());
        let entry = Entry { at, by, checkout: None, changes: Vec::new(), config: None };
        let mut record = Record::default();
        record.log(entry.clone(), &config("old"));
        (0..50).for_each(|_| record.log(entry.clone(), &config("new")));
        assert!(record.before(&config("new")) == Some(&config("old")));
    }
}
