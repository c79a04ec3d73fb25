//! `cluster_users`.

use anyhow::Result;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use itertools::Itertools;

use super::variable::{Declared, Entry, Variable};
use crate::diagnostic::{Diagnostic, Diagnostics, Place};
use crate::modules::PublicKey;

const KEYS: [&str; 6] = ["uid", "full_name", "groups", "ssh_keys", "account", "locked"];

#[derive(Clone, Debug)]
pub struct User {
    pub name: String,
    /// Also the id of the user's own group.
    pub uid: u32,
    pub uid_place: Option<Place>,
    pub full_name: String,
    pub groups: Vec<String>,
    pub ssh_keys: Vec<String>,
    /// Their default account in Slurm.
    pub account: Option<Declared<String>>,
    pub is_locked: bool,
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

/// Whether the inventory may give it to a user or group of its own.
pub fn is_own_name(text: &str) -> bool {
    is_name(text) && !matches!(text, "root" | "slurm" | "munge")
}

/// An item may hold several lines, as `lookup('file', ...)` gives them.
pub fn ssh_keys(variable: &Variable) -> Result<Vec<String>, Diagnostic> {
    let mut keys = Vec::new();
    for item in variable.items() {
        let text = item.text()?;
        let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
        for line in lines.filter(|line| !line.is_empty() && !line.starts_with('#')) {
            let key = PublicKey::parse(line).filter(is_complete).ok_or_else(|| {
                // Its line is named and not shown, as it may hold a private key.
                let at = item.place.as_ref().map(|it| format!(" at {it}")).unwrap_or_default();
                Diagnostic::error(format!("`{}`{at} is not a whole SSH public key", item.name))
                    .with_hint("give the one line of a .pub file, such as `ssh-ed25519 AAAA...`")
            })?;
            keys.push(key.to_string());
        }
    }
    Ok(keys)
}

/// Whether it is a series of fields, each after its length, of which the first is the key's kind.
fn is_complete(key: &PublicKey) -> bool {
    let Ok(blob) = STANDARD.decode(&key.blob) else { return false };
    let (mut rest, mut fields) = (&blob[..], Vec::new());
    while let Some((length, after)) = rest.split_first_chunk() {
        let Some((field, after)) = after.split_at_checked(u32::from_be_bytes(*length) as usize)
        else {
            return false;
        };
        fields.push(field);
        rest = after;
    }
    rest.is_empty() && matches!(fields[..], [kind, _, ..] if kind == key.kind.as_bytes())
}

fn user(entry: &Entry) -> Result<User, Diagnostic> {
    if !is_own_name(&entry.key) {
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
        ssh_keys: get("ssh_keys").map(ssh_keys).transpose()?.unwrap_or_default(),
        account: get("account")
            .map(|it| name(it).map(|value| Declared { value, place: it.place.clone() }))
            .transpose()?,
        is_locked: get("locked").map(Variable::flag).transpose()?.unwrap_or(false),
    })
}
