//! `cluster_users`.

use anyhow::Result;
use itertools::Itertools;

use super::variable::{Entry, Variable};
use crate::diagnostic::{Diagnostic, Diagnostics, Place};

/// The Slurm account of a user who names none.
const DEFAULT_ACCOUNT: &str = "users";

const KEYS: [&str; 5] = ["uid", "full_name", "groups", "ssh_keys", "account"];

#[derive(Clone, Debug)]
pub struct User {
    pub name: String,
    /// Also the id of the user's own group.
    pub uid: u32,
    pub uid_place: Option<Place>,
    pub full_name: String,
    pub groups: Vec<String>,
    pub ssh_keys: Vec<String>,
    pub account: String,
}

pub fn read(variable: &Variable) -> Result<Vec<User>> {
    let mut found = Diagnostics::default();
    let entries = variable.entries()?;
    let users: Vec<User> = entries.iter().filter_map(|entry| found.keep(user(entry))).collect();
    for (first, second) in users.iter().sorted_by_key(|user| user.uid).tuple_windows() {
        if first.uid == second.uid {
            let message = format!("{} and {} have the same uid", first.name, second.name);
            let same = Diagnostic::error(message).at(second.uid_place.as_ref());
            found.push(same.with_hint("each could read the other's files; give them their own"));
        }
    }
    found.into_result()?;
    Ok(users)
}

fn is_name(text: &str) -> bool {
    text.len() <= 32
        && text.starts_with(|c: char| c.is_ascii_lowercase() || c == '_')
        && text.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || "_-.".contains(c))
}

fn name(variable: &Variable) -> Result<String, Diagnostic> {
    variable.text_that("a name of at most 32 small letters, digits, `_`, `-` and `.`", is_name)
}

fn line(variable: &Variable) -> Result<String, Diagnostic> {
    variable.text_that("one line of text", |text| !text.contains(char::is_control))
}

fn user(entry: &Entry) -> Result<User, Diagnostic> {
    if !is_name(&entry.key) || matches!(&*entry.key, "root" | "slurm" | "munge") {
        let found = entry.error(format!("`{}` cannot be the name of a user", entry.key));
        return Err(
            found.with_hint("use small letters, digits, `_`, `-` and `.`, and no system account")
        );
    }
    let entries = entry.value.entries()?;
    if let Some(unknown) = entries.iter().find(|it| !KEYS.contains(&&*it.key)) {
        let found = unknown.error(format!("a user has no `{}`", unknown.key));
        let found = found.with_hint(format!("the keys are {}", KEYS.join(", ")));
        return Err(found.suggesting(&unknown.key, KEYS));
    }
    let get =
        |key| entries.iter().find(|it| it.key == key && !it.value.is_null()).map(|it| &it.value);
    let list = |key| get(key).map(Variable::items).unwrap_or_default();
    let uid = get("uid").ok_or_else(|| {
        let found = entry.error(format!("{} has no `uid`", entry.key));
        found.with_hint("Slurm needs the same uid on every host, so choose one")
    })?;
    let is_gecos = |text: &str| !text.contains(|c: char| c == ':' || c.is_control());
    let full_name = get("full_name").map(|it| it.text_that("one line without a colon", is_gecos));
    Ok(User {
        name: entry.key.clone(),
        uid: uid.count(i32::MAX.unsigned_abs())?,
        uid_place: uid.place.clone(),
        full_name: full_name.transpose()?.unwrap_or_default(),
        groups: list("groups").iter().map(name).try_collect()?,
        ssh_keys: list("ssh_keys").iter().map(line).try_collect()?,
        account: get("account").map(name).transpose()?.unwrap_or(DEFAULT_ACCOUNT.into()),
    })
}
