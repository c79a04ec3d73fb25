//! The `mysql_user` module.

mod account;
mod credential;
mod grants;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use serde::Deserialize;

use self::account::{Account, AccountOf, account_sql};
use self::credential::Credential;
use self::grants::{Grants, Merge};
use super::login::Login;
use super::sql::{cell, literal};
use crate::event::{Change, Verb};
use crate::host::{Command, Effect, Observed, Probe};
use crate::modules::common::{Presence, yes};
use crate::modules::{Action, Decision, Module};
use crate::secret::Secret;

const LIMITS: [&str; 4] = [
    "MAX_QUERIES_PER_HOUR",
    "MAX_UPDATES_PER_HOUR",
    "MAX_CONNECTIONS_PER_HOUR",
    "MAX_USER_CONNECTIONS",
];

/// Manages an account of MariaDB or MySQL, with its password and privileges.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MysqlUser {
    /// The user. An empty name is the anonymous one.
    #[serde(alias = "user")]
    name: String,
    /// Where it may connect from. The default is `localhost`.
    host: Option<String>,
    /// Changes or removes the user's accounts for every host.
    #[serde(default)]
    host_all: bool,
    /// `present` (the default) or `absent`.
    #[serde(default)]
    state: Presence,
    /// Its password. The server is sent only the hash.
    password: Option<Secret>,
    /// `password` is a hash already.
    #[serde(default)]
    encrypted: bool,
    /// `always` (the default), or `on_create` to keep the password of an existing account.
    #[serde(default)]
    update_password: UpdatePassword,
    /// The plugin that authenticates it, such as `unix_socket`.
    plugin: Option<String>,
    /// What the plugin stores.
    plugin_hash_string: Option<Secret>,
    /// A password for the plugin. Where the server hashes it, it is set on every run.
    plugin_auth_string: Option<Secret>,
    /// Has no effect: the server chooses a salt.
    #[serde(rename = "salt")]
    _salt: Option<Secret>,
    /// Its privileges, as `DATABASE.TABLE:PRIVILEGE,.../...` or a mapping. Others are revoked.
    #[serde(rename = "priv")]
    privileges: Option<Grants>,
    /// Grants `priv`, and revokes nothing.
    #[serde(default)]
    append_privs: bool,
    /// Revokes `priv`, and grants nothing.
    #[serde(default)]
    subtract_privs: bool,
    /// Limits such as `MAX_USER_CONNECTIONS`.
    #[serde(default)]
    resource_limits: BTreeMap<String, u32>,
    /// With no, the changes stay out of the binary log.
    #[serde(default = "yes")]
    sql_log_bin: bool,
    /// Has no effect: the server ignores the case of columns.
    #[serde(rename = "column_case_sensitive")]
    _column_case_sensitive: Option<bool>,
    #[serde(rename = "..login")]
    login: Login,
}

#[derive(Clone, Copy, Default, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
enum UpdatePassword {
    #[default]
    Always,
    OnCreate,
}

/// What one account needs.
struct Edit {
    change: Change,
    statements: Vec<String>,
    after: Option<Account>,
    sets_password: bool,
}

impl Module for MysqlUser {
    const NAMES: &[&str] = &["community.mysql.mysql_user", "ansible.mysql.mysql_user"];
    const SUMMARY: &str = "Manages a MariaDB or MySQL account, with its password and privileges.";
    const RESULTS: &[&str] = &["user", "msg", "password_changed"];

    fn check(&self) -> Result<()> {
        ensure!(
            !(self.append_privs && self.subtract_privs),
            "give `append_privs` or `subtract_privs`, not both"
        );
        for name in self.resource_limits.keys() {
            let is_known = LIMITS.contains(&&*name.to_uppercase());
            ensure!(is_known, "`{name}` is none of {}", LIMITS.join(", "));
        }
        Ok(())
    }

    fn probes(&self) -> Vec<Probe> {
        vec![match self.host_all {
            true => Probe::query(self.host_listing()),
            false => Probe::of(self.account(&self.host())),
        }]
    }

    fn decide(&self, seen: &Observed) -> Result<Decision> {
        let hosts = self.hosts(seen)?;
        seen.need(hosts.iter().map(|host| Probe::of(self.account(host))))?;
        let mut decision = Decision::new();
        let (mut statements, mut sets_password) = (Vec::new(), false);
        for host in &hosts {
            let Some(edit) = self.edit(host, seen.get(&self.account(host))?) else { continue };
            let effect = Effect::becomes(self.account(host), edit.after);
            decision.actions.push(Action::mention(edit.change).with_effect(effect));
            statements.extend(edit.statements);
            sets_password |= edit.sets_password;
        }
        let message = match (decision.changes().next().map(|change| change.verb), self.state) {
            (None, Presence::Present) => "User unchanged",
            (None, Presence::Absent) => "User doesn't exist",
            (Some(Verb::Add), _) => "User added",
            (Some(Verb::Remove), _) => "User deleted",
            _ if sets_password => "Password updated",
            _ => "Privileges updated",
        };
        if !statements.is_empty() {
            // One connection, which outlives a change to the account that it logged in with.
            let unlogged = (!self.sql_log_bin).then(|| "SET sql_log_bin = 0".to_owned());
            let command = self.login.run(&unlogged.into_iter().chain(statements).join(";\n"));
            decision.actions.insert(0, Action::run(None, command));
        }
        Ok(decision
            .with("user", &self.name)
            .with("msg", message)
            .with("password_changed", sets_password))
    }
}

impl MysqlUser {
    fn host(&self) -> String {
        self.host.as_deref().unwrap_or("localhost").to_lowercase()
    }

    fn account(&self, host: &str) -> AccountOf {
        AccountOf::new(&self.login, &self.name, host)
    }

    fn host_listing(&self) -> Command {
        self.login.run(&format!("SELECT Host FROM mysql.user WHERE User = {}", literal(&self.name)))
    }

    fn hosts(&self, seen: &Observed) -> Result<Vec<String>> {
        if !self.host_all {
            return Ok(vec![self.host()]);
        }
        let listing = seen.query(&self.host_listing())?;
        if !listing.succeeded() || listing.stdout.is_empty() {
            seen.note_absence();
        }
        let text = listing.check().context("unable to connect to database")?.text();
        ensure!(
            !text.is_empty() || self.state == Presence::Absent,
            "`host_all` cannot be used when adding a user"
        );
        Ok(text.lines().map(cell).collect())
    }

    fn credential(&self) -> Option<Credential> {
        fn given(text: &Option<Secret>) -> Option<&Secret> {
            text.as_ref().filter(|text| !text.expose().is_empty())
        }
        match (given(&self.password), self.plugin.as_deref().filter(|name| !name.is_empty())) {
            (Some(hash), _) if self.encrypted => Some(Credential::hash(hash)),
            (Some(password), _) => Some(Credential::password(password)),
            (None, plugin) => plugin.map(|plugin| {
                let (stored, password) = (&self.plugin_hash_string, &self.plugin_auth_string);
                Credential::of_plugin(plugin, given(stored), given(password))
            }),
        }
    }

    fn edit(&self, host: &str, current: Option<Account>) -> Option<Edit> {
        let account = account_sql(&self.name, host);
        let subject = format!("database user {}@{host}", self.name);
        if self.state == Presence::Absent {
            let (change, statements) =
                (Change::new(Verb::Remove, subject), vec![format!("DROP USER {account}")]);
            return current.map(|_| Edit { change, statements, after: None, sets_password: false });
        }
        let is_new = current.is_none();
        let mut change = Change::new(if is_new { Verb::Add } else { Verb::Modify }, subject);
        let mut after = current.unwrap_or_default();
        let mut clauses = Vec::new();

        let may_set = is_new || self.update_password == UpdatePassword::Always;
        let credential = self.credential().filter(|new| may_set && !new.is_in(&after.definition));
        if let Some(credential) = &credential {
            change.details.push("password".into());
            clauses.push(credential.sql());
        }
        let limits: Vec<_> = (self.resource_limits.iter())
            .map(|(name, limit)| (name.to_uppercase(), *limit))
            .filter(|(name, limit)| *limit != limit_in(&after.definition, name))
            .map(|(name, limit)| format!("{name} {limit}"))
            .collect();
        if !limits.is_empty() {
            clauses.push(format!("WITH {}", limits.join(" ")));
            change.details.extend(limits);
        }
        let mut statements = Vec::new();
        if is_new || !clauses.is_empty() {
            let verb = if is_new { "CREATE" } else { "ALTER" };
            statements.push(format!("{verb} USER {account} {}", clauses.join(" ")));
            after.definition = clauses.join(" ");
        }
        if let Some(given) = &self.privileges {
            let merge = match (self.append_privs, self.subtract_privs) {
                (true, _) => Merge::Append,
                (_, true) => Merge::Subtract,
                _ => Merge::Replace,
            };
            let wanted = after.grants.merged(given, merge);
            for step in after.grants.steps_to(&wanted) {
                let preposition = if step.starts_with("GRANT") { "TO" } else { "FROM" };
                statements.push(format!("{step} {preposition} {account}"));
                change.details.push(step);
            }
            after.grants = wanted;
        }
        let sets_password = credential.is_some();
        (!statements.is_empty()).then_some(Edit {
            change,
            statements,
            after: Some(after),
            sets_password,
        })
    }
}

fn limit_in(definition: &str, name: &str) -> u32 {
    let limit = definition.split(' ').skip_while(|word| *word != name).nth(1);
    limit.and_then(|limit| limit.parse().ok()).unwrap_or(0)
}
