//! The `package_facts` module.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use itertools::Itertools;
use serde::Deserialize;

use super::package::{Manager, OwnManager};
use super::rpm::{self, Rpm};
use crate::host::{Command, Doubt, Observed, Probe};
use crate::modules::{Decision, Module};
use crate::value::{Map, Value};

/// Each name maps to its installed versions. A Debian package's `origin` is empty, as only apt's
/// lists know it.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PackageFacts {
    /// The package managers to ask: `auto` (the default), `apt` or `rpm`.
    manager: Vec<Manager>,
    /// `first` (the default) stops at the first one that the host has, and `all` asks each.
    strategy: Strategy,
}

#[derive(Clone, Copy, Default, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Strategy {
    #[default]
    First,
    All,
}

impl Module for PackageFacts {
    const NAMES: &[&str] = &["ansible.builtin.package_facts"];
    const SUMMARY: &str = "Lists the installed packages, as `ansible_facts.packages`.";
    const READ_ONLY: bool = true;

    fn probes(&self) -> Vec<Probe> {
        vec![Probe::of(OwnManager), Probe::query(debs()), Probe::query(rpm::list(None))]
    }

    fn decide(&self, seen: &Observed) -> Result<Decision> {
        // What a pending task installs or removes is not in the host's lists.
        seen.note_absence();
        if seen.doubt() == Doubt::Real {
            return Ok(Decision::new().with_fact("packages", Value::Unknown));
        }
        let mut managers = self.manager.clone();
        if managers.is_empty() || managers.contains(&Manager::Auto) {
            managers.retain(|manager| *manager != Manager::Auto);
            managers.extend([seen.get(&OwnManager)?, Manager::Apt, Manager::Dnf]);
        }
        let mut packages: BTreeMap<String, Vec<Map>> = BTreeMap::new();
        let mut has_manager = false;
        for manager in managers.into_iter().unique() {
            let is_apt = manager == Manager::Apt;
            let output = seen.query(&if is_apt { debs() } else { rpm::list(None) })?;
            has_manager |= output.succeeded();
            for (name, facts) in output.text().lines().filter_map(if is_apt { deb } else { rpm }) {
                packages.entry(name).or_default().push(facts);
            }
            if self.strategy == Strategy::First && !packages.is_empty() {
                break;
            }
        }
        ensure!(has_manager, "the host has none of the package managers that are asked for");
        Ok(Decision::new().with_fact("packages", packages.into_iter().collect::<Map>()))
    }
}

fn debs() -> Command {
    let format = r"${db:Status-Status}\t${Package}\t${Version}\t${Architecture}\t${Section}\n";
    Command::new(["dpkg-query", "-W", "-f", format])
}

fn deb(line: &str) -> Option<(String, Map)> {
    let [status, name, version, arch, category] = line.split('\t').collect_array()?;
    let keys = ["name", "version", "arch", "category", "origin", "source"];
    let facts = keys.into_iter().zip([name, version, arch, category, "", "apt"]).collect();
    (!matches!(status, "not-installed" | "config-files")).then(|| (name.into(), facts))
}

fn rpm(line: &str) -> Option<(String, Map)> {
    let Rpm { name, epoch, version, release, arch } = Rpm::parse(line)?;
    let facts = Map::new()
        .with("name", &name)
        .with("version", version)
        .with("release", release)
        .with("epoch", epoch.parse::<i64>().ok().filter(|&epoch| epoch > 0))
        .with("arch", Some(arch).filter(|arch| arch != "(none)"))
        .with("source", "rpm");
    Some((name, facts))
}
