//! The `mysql_db` module.

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;

use super::login::Login;
use super::sql::{cell, identifier, literal};
use crate::event::{Change, Verb};
use crate::host::{Command, Effect, Fact, Observed, Output, Probe};
use crate::modules::common::{HostPath, yes};
use crate::modules::{Action, Decision, Module};

/// Creates, drops, dumps and imports databases.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MysqlDb {
    /// The databases. For `dump` and `import`, `all` means all of them.
    #[serde(alias = "db")]
    name: Vec<String>,
    /// `present` (the default), `absent`, `dump` or `import`.
    #[serde(default)]
    state: State,
    /// The character set of a new database, or of a dump.
    #[serde(default)]
    encoding: String,
    /// The collation of a new database.
    #[serde(default)]
    collation: String,
    /// The file on the host to dump to or import. It is compressed if it ends in `.gz`, `.bz2`,
    /// `.xz` or `.zst`. A dump is readable by its owner alone.
    target: Option<HostPath>,
    /// Dumps in one transaction.
    #[serde(default)]
    single_transaction: bool,
    /// Dumps row by row. The default is yes.
    #[serde(default = "yes")]
    quick: bool,
    /// Dumps without locking tables.
    #[serde(default)]
    skip_lock_tables: bool,
    /// Dumps binary columns in hexadecimal.
    #[serde(default)]
    hex_blob: bool,
    /// Tables to leave out of a dump, as `DATABASE.TABLE`.
    #[serde(default)]
    ignore_tables: Vec<String>,
    /// More arguments for the dump program.
    #[serde(default)]
    dump_extra_args: String,
    /// Goes on after an error in a dump or an import.
    #[serde(default)]
    force: bool,
    #[serde(rename = "..login")]
    login: Login,
}

#[derive(Clone, Copy, Default, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum State {
    #[default]
    Present,
    Absent,
    Dump,
    Import,
}

/// The names of a server's databases. The key is the command that lists them.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Databases(Command);

impl Fact for Databases {
    type Answer = Vec<String>;

    const BATCH: usize = 1;

    fn command(keys: &[Self]) -> Command {
        keys[0].0.clone()
    }

    fn parse(_keys: &[Self], output: &Output) -> Result<Vec<Vec<String>>> {
        let output = output.check().context("unable to connect to database")?;
        Ok(vec![output.text().lines().map(cell).collect()])
    }
}

impl Module for MysqlDb {
    const NAMES: &[&str] = &["community.mysql.mysql_db", "ansible.mysql.mysql_db"];
    const SUMMARY: &str = "Creates, drops, dumps and imports MariaDB and MySQL databases.";
    const RESULTS: &[&str] = &["db", "db_list", "executed_commands"];

    fn check(&self) -> Result<()> {
        let is_named = !self.name.is_empty() && self.names().all(|name| !name.is_empty());
        ensure!(is_named, "`name` is empty");
        let moves_data = matches!(self.state, State::Dump | State::Import);
        ensure!(!moves_data || self.target.is_some(), "`dump` and `import` need a `target`");
        ensure!(moves_data || !self.is_all(), "`name: all` is only for `dump` and `import`");
        ensure!(self.state != State::Import || self.name.len() == 1, "`import` takes one database");
        shlex::split(&self.dump_extra_args).context("`dump_extra_args` has an unbalanced quote")?;
        Ok(())
    }

    fn probes(&self) -> Vec<Probe> {
        vec![Probe::of(self.databases())]
    }

    fn decide(&self, seen: &Observed) -> Result<Decision> {
        let mut databases = seen.get(&self.databases())?;
        let mut decision = Decision::new();
        let mut statements = Vec::new();
        for name in self.names().filter(|_| !self.is_all()) {
            let (verb, statement) = match (self.state, databases.iter().any(|db| db == name)) {
                (State::Present | State::Import, false) => {
                    databases.push(name.into());
                    (Verb::Add, self.creation(name))
                }
                (State::Absent, true) => {
                    databases.retain(|other| other != name);
                    (Verb::Remove, format!("DROP DATABASE {}", identifier(name)))
                }
                (State::Dump, false) => {
                    seen.note_absence();
                    bail!("Cannot dump database '{name}' - not found")
                }
                _ => continue,
            };
            let change = Change::new(verb, format!("database {name}"));
            let effect = Effect::becomes(self.databases(), databases.clone());
            decision
                .actions
                .push(Action::run(change, self.login.run(&statement)).with_effect(effect));
            statements.push(statement);
        }
        if let Some(target) = &self.target {
            decision.actions.extend(self.transfer(&target.resolve(seen)?, seen)?);
        }
        let names: Vec<_> = self.names().collect();
        Ok(decision
            .with("db", names.join(" "))
            .with("db_list", names)
            .with("executed_commands", statements))
    }
}

impl MysqlDb {
    fn names(&self) -> impl Iterator<Item = &str> {
        self.name.iter().map(|name| name.trim())
    }

    fn is_all(&self) -> bool {
        self.name == ["all"]
    }

    fn databases(&self) -> Databases {
        Databases(self.login.run("SHOW DATABASES"))
    }

    fn creation(&self, name: &str) -> String {
        let clauses = [("CHARACTER SET", &self.encoding), ("COLLATE", &self.collation)];
        let clauses = (clauses.into_iter().filter(|(_, value)| !value.is_empty()))
            .map(|(keyword, value)| format!(" {keyword} {}", literal(value)));
        format!("CREATE DATABASE {}{}", identifier(name), clauses.collect::<String>())
    }

    fn transfer(&self, file: &str, seen: &Observed) -> Result<Option<Action>> {
        let compressor = match file.rsplit('.').next() {
            Some("gz") => "gzip",
            Some("bz2") => "bzip2",
            Some("xz") => "xz",
            Some("zst") => "zstd",
            _ => "cat",
        };
        let names = itertools::join(self.names(), ", ");
        let encoding = Some(&self.encoding).filter(|name| !name.is_empty());
        let shared = (encoding.map(|name| format!("--default-character-set={name}")).into_iter())
            .chain(self.force.then(|| "--force".into()));
        Ok(match self.state {
            State::Present | State::Absent => None,
            State::Import => {
                ensure!(seen.stat(file)?.is_some(), "target {file} does not exist on the host");
                // A dump of several databases must not overwrite the others.
                let database = ["--one-database".to_owned(), format!("--database={names}")];
                let database = database.into_iter().filter(|_| !self.is_all());
                let command = self.login.import(file, compressor).args(shared).args(database);
                let change = Change::new(Verb::Run, format!("import {file} into {names}"));
                Some(Action::run(change, command).with_effect(Effect::unforeseeable()))
            }
            State::Dump => {
                let flags = [
                    (self.single_transaction, "--single-transaction"),
                    (self.quick, "--quick"),
                    (self.skip_lock_tables, "--skip-lock-tables"),
                    (self.hex_blob, "--hex-blob"),
                    (self.is_all(), "--all-databases"),
                    (self.name.len() > 1, "--databases"),
                ];
                let command = (self.login.dump(file, compressor).args(shared))
                    .args(flags.into_iter().filter_map(|(is_set, flag)| is_set.then_some(flag)))
                    .args(self.ignore_tables.iter().map(|table| format!("--ignore-table={table}")))
                    .args(shlex::split(&self.dump_extra_args).unwrap_or_default())
                    .arg("--")
                    .args(self.names().filter(|_| !self.is_all()));
                let change = Change::new(Verb::Run, format!("dump {names} to {file}"));
                Some(Action::run(change, command).with_effect(Effect::unknown_path(file)))
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::modules::testing::{decide_on, parse};

    #[test]
    fn only_what_differs_is_changed() {
        for (arguments, expected) in [
            ("{name: acct}", "[]"),
            (
                "{name: 'acct, a`b', encoding: utf8}",
                "[\"CREATE DATABASE `a``b` CHARACTER SET 'utf8'\"]",
            ),
            ("{db: [acct, gone], state: absent}", "['DROP DATABASE `acct`']"),
        ] {
            let module = parse::<MysqlDb>(arguments).unwrap();
            let host = Observed::default().with(module.databases(), vec!["acct".into()]);
            let data = decide_on(&module, host).unwrap().data;
            assert_eq!(data["executed_commands"].to_string(), expected);
        }
    }
}
