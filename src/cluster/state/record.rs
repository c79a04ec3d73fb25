//! What the cluster remembers. Every controller has a whole copy, and the newest one counts.

use std::collections::BTreeMap;
use std::net::IpAddr;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Stored;
use crate::cluster::basics::overlay::is_temporary;
use crate::cluster::basics::{Config, Hardware, HostName, NodeName, Version, paths};
use crate::git::Checkout;
use crate::slurm::partitions::Closings;

/// How many entries the history keeps, and how many of the latest keep their files.
const KEPT_ENTRIES: usize = 200;
const KEPT_CONFIGS: usize = 10;

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    format: u32,
    pub serial: u64,
    pub slurm_version: Option<Version>,
    pub hardware: BTreeMap<NodeName, Hardware>,
    pub addresses: BTreeMap<HostName, IpAddr>,
    /// The last configuration that was seen to work. `None` until the cluster first has.
    pub live: Option<Config>,
    /// While a change is under way: each drained or down node's reason from before it. Slurm
    /// overwrites the reason of a node that turns invalid.
    pub reasons_before_change: Option<BTreeMap<NodeName, String>>,
    /// The last attempt at that change. Jobs may have started under it, though it is not `live`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attempt: Option<Attempt>,
    /// Until a rollback has ended, so that the next one finishes it and does not undo it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rolling_back_to: Option<Config>,
    /// What slurmforge has closed for its own ends, and is to open again.
    #[serde(default, skip_serializing_if = "Closings::is_empty")]
    pub closed_partitions: Closings,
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

impl Entry {
    pub fn is_of(&self, command: &str) -> bool {
        self.changes.first().is_some_and(|it| it.starts_with(command))
    }
}

impl Default for Record {
    fn default() -> Self {
        Self {
            format: Self::FORMAT,
            serial: 0,
            slurm_version: None,
            hardware: BTreeMap::new(),
            addresses: BTreeMap::new(),
            live: None,
            reasons_before_change: None,
            attempt: None,
            rolling_back_to: None,
            closed_partitions: Closings::default(),
            history: Vec::new(),
        }
    }
}

impl Stored for Record {
    const PATH: &str = paths::RECORD;
    const FORMAT: u32 = 1;
    const LOSS: &str = "jobs and secrets stay, and the history that `rollback` uses is lost";

    fn serial(&self) -> u64 {
        self.serial
    }
}

impl Record {
    /// Adds an entry to the history, and makes `config` the live configuration.
    pub fn log(&mut self, mut entry: Entry, config: &Config) {
        entry.config = (self.live.as_ref() != Some(config)).then(|| config.clone());
        self.live = Some(config.clone());
        self.history.push(entry);
        let with_files = self.history.iter_mut().rev().filter(|entry| entry.config.is_some());
        with_files.skip(KEPT_CONFIGS).for_each(|entry| entry.config = None);
        self.history.drain(..self.history.len().saturating_sub(KEPT_ENTRIES));
    }

    /// What ran before the change that is under way, if one is.
    pub fn settled_config(&self) -> Option<&Config> {
        self.attempt.as_ref().map_or(self.live.as_ref(), |attempt| attempt.from.as_ref())
    }

    /// The configuration from before the last change.
    pub fn before(&self, running: &Config) -> Option<&Config> {
        let configs = self.history.iter().rev().filter_map(|entry| entry.config.as_ref());
        self.live.iter().chain(configs).find(|it| *it != running && !is_temporary(it))
    }

    /// The configuration that `rollback` is to reach.
    pub fn way_back(&self, running: &Config) -> Option<&Config> {
        // A change that was begun and not finished is the last one.
        let unfinished = self.live.as_ref().filter(|_| self.is_unfinished());
        self.rolling_back_to.as_ref().or(unfinished).or_else(|| self.before(running))
    }

    /// Whether a run began a change, and did not see it through.
    pub fn is_unfinished(&self) -> bool {
        self.reasons_before_change.is_some()
    }

    /// The last apply that was made from a git checkout.
    pub fn last_from_git(&self) -> Option<(&Entry, &Checkout)> {
        self.history.iter().rev().find_map(|entry| Some((entry, entry.checkout.as_ref()?)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::slurm::File;

    /// Never change this file: every later release must read it whole.
    const FORMAT_1: &str = include_str!("../tests/record-format-1.json");

    #[test]
    fn format_1_opens_whole() {
        assert_eq!(
            Record::parse(FORMAT_1.as_bytes()).unwrap().unwrap().to_json().unwrap(),
            FORMAT_1
        );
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
