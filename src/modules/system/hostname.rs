//! The `hostname` module.

use anyhow::{Result, ensure};
use serde::Deserialize;

use super::lines::Lines;
use crate::event::{Change, Verb};
use crate::host::{Command, Effect, Fact, Observed, Output, Probe};
use crate::modules::common::{Write, WriteOptions, getent, one_word};
use crate::modules::{Action, Decision, Module};

const FILE: &str = "/etc/hostname";
const RENAMED: &str = "renamed";

/// It sets the running name and `/etc/hostname`, and leaves `/etc/hosts` alone.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Hostname {
    /// The host's name.
    name: String,
    /// `systemd`, `debian`, `redhat` or `generic`, which all do the same.
    #[serde(rename = "use")]
    _strategy: Option<Strategy>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Strategy {
    Systemd,
    Debian,
    Redhat,
    Generic,
}

/// The name that the kernel has.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct NodeName;

impl Fact for NodeName {
    type Answer = String;

    fn command(_keys: &[Self]) -> Command {
        Command::new(["uname", "-n"])
    }

    fn parse(_keys: &[Self], output: &Output) -> Result<Vec<String>> {
        Ok(vec![output.check()?.text().trim().into()])
    }
}

impl Module for Hostname {
    const NAMES: &[&str] = &["ansible.builtin.hostname"];
    const SUMMARY: &str = "Sets the host's name, now and at boot.";
    const RESULTS: &[&str] = &["name"];

    fn check(&self) -> Result<()> {
        ensure!(self.name.len() <= 64, "`name` is longer than the 64 characters that Linux allows");
        one_word("name", &self.name)
    }

    fn probes(&self) -> Vec<Probe> {
        [vec![Probe::of(NodeName)], Write::edit_probes(FILE)].concat()
    }

    fn decide(&self, seen: &Observed) -> Result<Decision> {
        let mut result = Decision::new()
            .with("name", &self.name)
            .with_fact("ansible_hostname", self.name.split('.').next())
            .with_fact("ansible_nodename", &self.name);
        if let Some(output) = seen.output_of(RENAMED) {
            let text = output.text();
            let resolved = text.split_whitespace().skip(1).find(|name| name.contains('.'));
            let fqdn = resolved.unwrap_or(&self.name);
            let domain = fqdn.split_once('.').map_or("", |(_, domain)| domain);
            return Ok(result.with_fact("ansible_fqdn", fqdn).with_fact("ansible_domain", domain));
        }
        // The kernel goes first, so that a name which it refuses is not kept for the next boot.
        let running = seen.get(&NodeName)?;
        if running != self.name {
            let change = Change::new(Verb::Modify, "host name")
                .with_detail(format!("{running} -> {}", self.name));
            let rename = Command::script(include_str!("scripts/hostname.sh"), [&self.name]);
            let effect = Effect::becomes(NodeName, self.name.clone());
            result = result
                .then(Action::run(change, rename).with_effect(effect))
                .then(Action::query(RENAMED, getent("hosts").arg(&self.name)));
        }
        let mut file = Lines::read(seen, FILE)?;
        let is_name = |line: &&mut String| !line.trim().is_empty() && !line.starts_with('#');
        match file.lines.iter_mut().find(is_name) {
            Some(line) if line.trim() == self.name => {}
            Some(line) => line.clone_from(&self.name),
            None => file.lines.push(self.name.clone()),
        }
        result.actions.extend(file.save(seen, &WriteOptions::default())?);
        Ok(result)
    }
}
