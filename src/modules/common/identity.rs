//! Facts about the session's user, and about accounts by name.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result};

use crate::host::{Command, Fact, Output};

/// Whose a new file is.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Identity;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct User {
    pub uid: u32,
    pub gid: u32,
    pub name: String,
    pub group: String,
    pub umask: u32,
}

impl User {
    #[cfg(test)]
    pub fn root() -> Self {
        Self { uid: 0, gid: 0, name: "root".into(), group: "root".into(), umask: 0o022 }
    }

    /// From the lines of `umask` and of `id`: `uid=0(root) gid=0(root) groups=0(root)`.
    fn parse(text: &str) -> Option<Self> {
        let account = |label: &str| {
            let rest = text.split_once(label)?.1;
            let (id, rest) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit())?);
            let name = rest.strip_prefix('(').and_then(|rest| rest.split(')').next());
            Some((id.parse().ok()?, name.unwrap_or(id).to_owned()))
        };
        let ((uid, name), (gid, group)) = (account("uid=")?, account(" gid=")?);
        let umask = u32::from_str_radix(text.lines().next()?, 8).ok()?;
        Some(Self { uid, gid, name, group, umask })
    }
}

impl Fact for Identity {
    type Answer = User;

    fn command(_keys: &[Self]) -> Command {
        Command::shell("umask; exec id")
    }

    fn parse(_keys: &[Self], output: &Output) -> Result<Vec<User>> {
        Ok(vec![User::parse(&output.text()).context("cannot tell who the user is")?])
    }
}

/// The number of an account, if there is one of that name.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum AccountId {
    User(String),
    Group(String),
}

impl Fact for AccountId {
    type Answer = Option<u32>;

    fn command(keys: &[Self]) -> Command {
        let pairs = keys.iter().flat_map(|key| match key {
            Self::User(name) => ["passwd", name],
            Self::Group(name) => ["group", name],
        });
        Command::script(include_str!("scripts/account_id.sh"), pairs)
    }

    fn parse(_keys: &[Self], output: &Output) -> Result<Vec<Option<u32>>> {
        let id = |entry: &str| entry.split(':').nth(2)?.parse().ok();
        Ok(output.text().split_terminator('\0').map(id).collect())
    }
}

/// The variables that a command starts with.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Environment;

impl Fact for Environment {
    type Answer = Arc<BTreeMap<String, String>>;

    fn command(_keys: &[Self]) -> Command {
        Command::new(["env", "-0"]).login_environment()
    }

    fn parse(_keys: &[Self], output: &Output) -> Result<Vec<Self::Answer>> {
        let text = output.check()?.text();
        let variables = text.split('\0').filter_map(|entry| entry.split_once('='));
        Ok(vec![Arc::new(variables.map(|(name, value)| (name.into(), value.into())).collect())])
    }
}
