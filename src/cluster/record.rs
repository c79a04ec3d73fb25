//! What the cluster remembers. Every controller has a whole copy, and the newest one counts.

use std::collections::BTreeMap;
use std::net::IpAddr;

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::checkout::Checkout;
use super::config::Config;
use super::hardware::Hardware;
use super::paths;
use super::version::Version;
use crate::diagnostic::Diagnostic;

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
    /// The oldest first.
    pub history: Vec<Entry>,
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
        self.live.iter().chain(configs).find(|config| *config != running)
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
