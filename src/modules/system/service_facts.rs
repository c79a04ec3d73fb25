//! The `service_facts` module.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use itertools::Itertools;
use serde::Deserialize;

use crate::host::{Command, Observed};
use crate::modules::{Decision, Module};
use crate::value::{Map, Value};

/// It sets `ansible_facts.services`, which has each service's `name`, `state`, `status` and `source`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ServiceFacts {}

pub fn listing() -> Command {
    Command::shell(include_str!("scripts/services.sh"))
}

impl Module for ServiceFacts {
    const NAMES: &[&str] = &["ansible.builtin.service_facts"];
    const SUMMARY: &str = "Lists the host's services as facts.";
    const READ_ONLY: bool = true;

    // No `probes`: look-ahead asks again after every change, and the listing is slow.
    fn decide(&self, seen: &Observed) -> Result<Decision> {
        let services = match seen.may_appear() {
            true => Value::Unknown,
            false => services(&seen.query(&listing())?.check()?.text())?.into(),
        };
        Ok(Decision::new().with_fact("services", services))
    }
}

fn services(listing: &str) -> Result<Map> {
    let (units, files, aliases, scripts) =
        listing.split('\0').collect_tuple().context("the list of services is incomplete")?;
    let is_fault = |word: &&str| matches!(*word, "not-found" | "masked" | "failed");
    let mut found = BTreeMap::new();
    for (name, load, active, sub) in units.lines().filter_map(|l| l.split_whitespace().next_tuple())
    {
        let status = [load, active].into_iter().find(is_fault).unwrap_or(active);
        found.insert(name, (if sub == "running" { "running" } else { "stopped" }, status, active));
    }
    let mut alias_states = aliases.split_whitespace();
    for (name, status) in files.lines().filter_map(|line| line.split_whitespace().next_tuple()) {
        let state = match status {
            _ if name.contains("@.") => "unknown",
            "alias" => alias_states.next().unwrap_or("unknown"),
            _ => "inactive",
        };
        let (_, known, _) = found.entry(name).or_insert((state, status, state));
        if !is_fault(&*known) {
            *known = status;
        }
    }
    let entry = |name, state, source| {
        Map::new().with("name", name).with("state", state).with("source", source)
    };
    let mut services = Map::new();
    for name in scripts.lines() {
        let is_active =
            found.get(&*format!("{name}.service")).is_some_and(|unit| unit.2 == "active");
        services.set(name, entry(name, if is_active { "running" } else { "stopped" }, "sysv"));
    }
    for (name, (state, status, _)) in found {
        services.set(name, entry(name, state, "systemd").with("status", status));
    }
    Ok(services)
}
