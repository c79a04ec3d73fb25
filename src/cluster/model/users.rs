//! `cluster_users` and `cluster_groups`.

use itertools::Itertools;

use crate::diagnostic::{Diagnostic, Place};
use crate::variables::form::{entries, fields, flag, id, list, ssh_keys, text_that};
use crate::variables::{Declared, Entry, Form, Reading, Variables, is_word, variables};

variables! {
    pub(super) struct People {
        /// The users of every host, by name
        cluster_users: Vec<Entry> => entries(fields::<UserKeys>().shape.named()),
        /// The groups of every host, by name
        cluster_groups: Vec<Entry> => entries(fields::<GroupKeys>().shape.named()),
    }
}

variables! {
    struct UserKeys {
        /// The id of the user, and of their own group. Without it: Required
        uid: Option<Declared<u32>> => id(),
        /// The user's name in full
        full_name: String => text_that("one line without a colon", |text| {
            !text.contains(|c: char| c == ':' || c.is_control())
        }),
        /// The user's other groups
        groups: Vec<String> => list(name()),
        /// The public keys that open the account
        ssh_keys: Vec<String> => ssh_keys(),
        /// The user's default account in Slurm
        account: Option<Declared<String>> => name(),
        /// Whether the user is kept from logging in
        locked: bool = false => flag(),
    }
}

variables! {
    struct GroupKeys {
        /// The id of the group
        gid: Declared<u32> => id().required(),
    }
}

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

#[derive(Clone, Debug)]
pub struct Group {
    pub name: String,
    pub gid: u32,
    pub place: Option<Place>,
}

pub fn read(reading: &mut Reading) -> (Vec<User>, Vec<Group>) {
    let People { cluster_users, cluster_groups } = reading.shared();
    let users = cluster_users.iter().filter_map(|it| reading.found.keep(user(it))).collect_vec();
    for (first, second) in users.iter().sorted_by_key(|user| user.uid).tuple_windows() {
        if first.uid == second.uid {
            let message = format!("{} and {} have the same uid", first.name, second.name);
            let same = Diagnostic::error(message).at(second.uid_place.as_ref());
            let hint = "each could read the other's files; give them their own";
            reading.found.push(same.with_hint(hint));
        }
    }
    let groups = reading.found.keep(groups(cluster_groups, &users));
    (users, groups.unwrap_or_default())
}

fn is_name(text: &str) -> bool {
    text.len() <= 32
        && text.starts_with(|c: char| c.is_ascii_lowercase() || c == '_')
        && text.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || "_-.".contains(c))
}

fn name() -> Form<String> {
    text_that("a name of at most 32 small letters, digits, `_`, `-` and `.`", is_name)
}

/// Whether the inventory may give it to a user or group of its own.
fn is_own_name(text: &str) -> bool {
    is_name(text) && !matches!(text, "root" | "slurm" | "munge")
}

/// It may be the directory's, and so is not held to the rules for the users that are made here.
pub fn is_account_name(text: &str) -> bool {
    is_word(text, "_-.@") && !text.starts_with(['.', '@'])
}

pub fn account_name() -> Form<String> {
    text_that("a name of letters, digits, `_`, `-`, `.` and `@`", is_account_name)
}

fn user(entry: &Entry) -> Result<User, Diagnostic> {
    if !is_own_name(&entry.key) {
        let found = entry.error(format!("`{}` cannot be the name of a user", entry.key));
        let hint = "use small letters, digits, `_`, `-` and `.`, and no system account";
        return Err(found.with_hint(hint));
    }
    let UserKeys { uid, full_name, groups, ssh_keys, account, locked: is_locked } =
        UserKeys::of_owner(&entry.value, "a user")?;
    let Declared { value: uid, place: uid_place } = uid.ok_or_else(|| {
        let found = entry.error(format!("{} has no `uid`", entry.key));
        found.with_hint("Slurm needs the same uid on every host, so choose one")
    })?;
    let name = entry.key.clone();
    Ok(User { name, uid, uid_place, full_name, groups, ssh_keys, account, is_locked })
}

fn groups(entries: Vec<Entry>, users: &[User]) -> Result<Vec<Group>, Diagnostic> {
    let mut owners = users.iter().map(|user| (user.uid, user.name.clone())).into_group_map();
    let groups = entries.into_iter().map(|entry| {
        if !is_own_name(&entry.key) || users.iter().any(|user| user.name == entry.key) {
            let found = entry.error(format!("`{}` cannot be the name of a group", entry.key));
            let hint = "use small letters, digits, `_`, `-` and `.`, and no account's name";
            return Err(found.with_hint(hint));
        }
        let Declared { value: gid, place } = GroupKeys::of(&entry.value)?.gid;
        if let Some(other) = owners.insert(gid, vec![entry.key.clone()]) {
            let problem = format!("is also the id of the group {}", other[0]);
            let found = entry.value.error_in("gid", &problem);
            return Err(found.with_hint("each user has a group with their uid; choose another"));
        }
        Ok(Group { name: entry.key, gid, place })
    });
    groups.collect()
}
