//! Privileges: as a task spells them, as the server shows them, and the way from one to the other.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use serde::Deserialize;

use crate::modules::database::sql::{identifier, split};
use crate::value::Value;

const ALL: &str = "ALL PRIVILEGES";
const GRANT: &str = "GRANT OPTION";

/// The privileges on each object, both as SQL. One on several columns is one for each.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Eq)]
#[serde(try_from = "Value")]
pub struct Grants(BTreeMap<String, BTreeSet<String>>);

#[derive(Clone, Copy, PartialEq)]
pub enum Merge {
    Replace,
    Append,
    Subtract,
}

impl TryFrom<Value> for Grants {
    type Error = anyhow::Error;

    /// From `db.*:ALL/other.table:SELECT,INSERT`, or a mapping of the same.
    fn try_from(given: Value) -> Result<Self> {
        let mut grants = Self::default();
        if let Some(mapping) = given.as_map() {
            for (object, privileges) in mapping.iter() {
                let list = privileges.as_list().map(|list| list.iter().join(","));
                grants.add(&object.to_string(), &list.unwrap_or_else(|| privileges.to_string()))?;
            }
            return Ok(grants);
        }
        let text = given.as_str().context("expected text or a mapping")?;
        for entry in split(text, "/").into_iter().filter(|entry| !entry.trim().is_empty()) {
            let (object, privileges) = (entry.rsplit_once(':'))
                .with_context(|| format!("`{entry}` is not DATABASE.TABLE:PRIVILEGES"))?;
            grants.add(object, privileges)?;
        }
        Ok(grants)
    }
}

impl Grants {
    /// Adds a line of `SHOW GRANTS`. Those for roles and proxies are not managed.
    pub fn add_shown(&mut self, line: &str) -> Result<()> {
        let [privileges, rest, ..] = split(line, " ON ")[..] else { return Ok(()) };
        let Some(privileges) = privileges.strip_prefix("GRANT ").filter(|&list| list != "PROXY")
        else {
            return Ok(());
        };
        let object = split(rest, " TO ")[0];
        self.add(object, privileges)?;
        if split(rest, " WITH GRANT OPTION").len() > 1 {
            self.add(object, GRANT)?;
        }
        Ok(())
    }

    fn add(&mut self, object: &str, privileges: &str) -> Result<()> {
        let held = self.0.entry(object_sql(object.trim())?).or_default();
        for privilege in split(privileges, ",") {
            let (name, columns) = privilege.split_once('(').unwrap_or((privilege, ""));
            let name = name.split_whitespace().join(" ").to_uppercase();
            let is_keyword = name.chars().all(|c| c.is_ascii_alphanumeric() || "_ ".contains(c));
            let is_clause = name.split(' ').any(|word| matches!(word, "ON" | "TO" | "FROM"));
            ensure!(
                is_keyword && !is_clause && !name.is_empty(),
                "`{privilege}` is not a privilege"
            );
            // The server shows some privileges under another name than they were granted by.
            let name = match &*name {
                "USAGE" => continue,
                "ALL" => ALL,
                "GRANT" => GRANT,
                "BINLOG MONITOR" => "REPLICATION CLIENT",
                "REPLICATION REPLICA" => "REPLICATION SLAVE",
                "REPLICA MONITOR" => "SLAVE MONITOR",
                other => other,
            };
            match columns.trim_end().strip_suffix(')') {
                None => held.extend([name.to_owned()]),
                Some(columns) => held.extend(
                    (split(columns, ",").into_iter())
                        .map(|column| format!("{name} ({})", name_sql(&column.to_lowercase()))),
                ),
            }
        }
        Ok(())
    }

    /// What an account that has these is left with.
    pub fn merged(&self, given: &Self, merge: Merge) -> Self {
        let mut merged = if merge == Merge::Replace { Self::default() } else { self.clone() };
        for (object, privileges) in &given.0 {
            let held = merged.0.entry(object.clone()).or_default();
            if merge == Merge::Subtract {
                let takes_all = privileges.contains(ALL);
                held.retain(|name| !privileges.contains(name) && (!takes_all || name == GRANT));
            } else {
                held.extend(privileges.iter().cloned());
            }
            if held.contains(ALL) {
                held.retain(|name| name == ALL || name == GRANT);
            }
        }
        merged
    }

    /// `GRANT ... ON ...` and `REVOKE ... ON ...`, each still without its account. A privilege that
    /// stays is never taken away in between, unless it is a part of `ALL`.
    pub fn steps_to(&self, wanted: &Self) -> Vec<String> {
        let none = BTreeSet::new();
        let mut steps = Vec::new();
        for object in self.0.keys().chain(wanted.0.keys()).unique() {
            let [old, new] = [self, wanted].map(|grants| grants.0.get(object).unwrap_or(&none));
            let lost = old.difference(new).filter(|name| *name == GRANT || !new.contains(ALL));
            for (verb, names) in
                [("REVOKE", lost.collect_vec()), ("GRANT", new.difference(old).collect())]
            {
                // `ALL` cannot be listed with anything else.
                let (all, others): (Vec<_>, Vec<_>) =
                    names.into_iter().partition(|name| *name == ALL);
                let lists = [all, others].into_iter().filter(|names| !names.is_empty());
                steps.extend(
                    lists.map(|names| format!("{verb} {} ON {object}", names.iter().join(", "))),
                );
            }
        }
        steps
    }
}

fn object_sql(object: &str) -> Result<String> {
    let kinds = ["FUNCTION ", "PROCEDURE ", "PACKAGE BODY ", "PACKAGE "];
    let starts =
        |kind: &&str| object.get(..kind.len()).is_some_and(|s| s.eq_ignore_ascii_case(kind));
    let kind = kinds.into_iter().find(starts).unwrap_or_default();
    let path = &object[kind.len()..];
    let last = if path.ends_with('`') { split(path, ".").pop() } else { path.rsplit('.').next() };
    let table = last.unwrap_or_default();
    let database = (path[..path.len() - table.len()].strip_suffix('.'))
        .with_context(|| format!("`{object}` is not DATABASE.TABLE: write `{object}.*`"))?;
    Ok(format!("{kind}{}.{}", name_sql(database), name_sql(table)))
}

/// A name that may be in backticks already.
fn name_sql(name: &str) -> String {
    let name = name.trim();
    match name.strip_prefix('`').and_then(|name| name.strip_suffix('`')) {
        Some(quoted) => identifier(&quoted.replace("``", "`")),
        None if name == "*" => name.into(),
        None => identifier(name),
    }
}
