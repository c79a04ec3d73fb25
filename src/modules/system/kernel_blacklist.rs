//! The `kernel_blacklist` module.

use anyhow::Result;
use itertools::Itertools;
use serde::Deserialize;

use super::lines::Lines;
use super::modprobe::canonical;
use crate::host::{Observed, Probe};
use crate::modules::common::{Presence, Write, WriteOptions, one_word};
use crate::modules::{Decision, Module};

/// It neither unloads the module nor rebuilds the initramfs.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct KernelBlacklist {
    /// The kernel module.
    name: String,
    /// `present` or `absent`.
    #[serde(default)]
    state: Presence,
    /// The file. By default `/etc/modprobe.d/blacklist-ansible.conf`.
    #[serde(default = "usual_file")]
    blacklist_file: String,
}

fn usual_file() -> String {
    "/etc/modprobe.d/blacklist-ansible.conf".into()
}

impl Module for KernelBlacklist {
    const NAMES: &[&str] =
        &["community.general.kernel_blacklist", "ansible.builtin.kernel_blacklist"];
    const SUMMARY: &str = "Keeps a kernel module from loading by itself.";
    const RESULTS: &[&str] = &["filename", "name", "state"];

    fn check(&self) -> Result<()> {
        one_word("name", &self.name)
    }

    fn probes(&self) -> Vec<Probe> {
        Write::edit_probes(&self.blacklist_file)
    }

    fn decide(&self, seen: &Observed) -> Result<Decision> {
        let mut file = Lines::read(seen, &self.blacklist_file)?;
        let is_own = |line: &String| {
            matches!(line.split_whitespace().next_tuple(),
                Some(("blacklist", name)) if canonical(name) == canonical(&self.name))
        };
        match self.state {
            Presence::Absent => file.lines.retain(|line| !is_own(line)),
            Presence::Present if file.lines.iter().any(is_own) => {}
            Presence::Present => file.lines.push(format!("blacklist {}", self.name)),
        }
        Ok(Decision::of(file.save(seen, &WriteOptions::default())?)
            .with("filename", &self.blacklist_file)
            .with("name", &self.name)
            .with("state", self.state.name()))
    }
}
