//! The `getent` module.

use anyhow::{Result, bail};
use indexmap::IndexMap;
use serde::Deserialize;

use crate::host::{Command, Observed, Probe, Unknowable};
use crate::modules::common::{getent, yes};
use crate::modules::{Decision, Module};
use crate::value::{Map, Value};

/// It sets `ansible_facts.getent_DATABASE`, which maps each entry's first field to the others.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Getent {
    /// Such as `passwd`, `group` or `hosts`.
    database: String,
    /// The entry to look up. By default all.
    key: Option<String>,
    /// The only source to ask, such as `files` or `sss`.
    service: Option<String>,
    /// What separates fields. By default a colon for accounts, and otherwise blanks.
    split: Option<String>,
    /// A missing key fails the task. On by default.
    #[serde(default = "yes")]
    fail_key: bool,
}

impl Module for Getent {
    const NAMES: &[&str] = &["ansible.builtin.getent"];
    const SUMMARY: &str = "Looks up users, groups, hosts or other names, as facts.";
    const READ_ONLY: bool = true;

    fn probes(&self) -> Vec<Probe> {
        vec![Probe::query(self.command())]
    }

    fn decide(&self, seen: &Observed) -> Result<Decision> {
        let fact =
            |value: Value| Decision::new().with_fact(&format!("getent_{}", self.database), value);
        let output = match seen.query(&self.command()) {
            Err(error) if error.is::<Unknowable>() => return Ok(fact(Value::Unknown)),
            output => output?,
        };
        let missing = "One or more supplied key could not be found in the database.";
        Ok(match output.code {
            0 | 2 if seen.may_appear() && (self.key.is_none() || output.code == 2) => {
                fact(Value::Unknown)
            }
            0 => fact(self.entries(&output.text()).into()),
            2 if self.fail_key => bail!(missing),
            2 => {
                let key = self.key.as_deref().unwrap_or_default();
                fact(Map::new().with(key, Value::Null).into()).with("msg", missing)
            }
            _ => bail!(output.complaint()),
        })
    }
}

impl Getent {
    fn command(&self) -> Command {
        match &self.service {
            Some(service) => Command::new(["getent", "-s", service, "--", &self.database]),
            None => getent(&self.database),
        }
        .args(self.key.as_ref())
    }

    fn entries(&self, text: &str) -> Map {
        let has_colons = matches!(&*self.database, "passwd" | "shadow" | "group" | "gshadow");
        let mut entries: IndexMap<&str, Vec<Value>> = IndexMap::new();
        for line in text.lines() {
            let fields: Vec<_> = match self.split.as_deref().or(has_colons.then_some(":")) {
                Some(separator) => line.split(separator).collect(),
                None => line.split_whitespace().collect(),
            };
            if let Some((name, rest)) = fields.split_first() {
                entries.entry(name).or_default().push(rest.iter().copied().collect());
            }
        }
        let unwrapped =
            |mut all: Vec<Value>| if all.len() == 1 { all.remove(0) } else { all.into() };
        entries.into_iter().map(|(name, all)| (name, unwrapped(all))).collect()
    }
}
