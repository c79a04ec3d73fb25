//! A user's password, its lock and its ageing.

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::Edits;
use crate::event::{Change, Verb};
use crate::host::{Command, Effect, Fact, Observed, Output, Probe};
use crate::modules::Action;
use crate::modules::common::getent;
use crate::secret::Secret;

/// What `chage` takes for "never", and what an empty field means.
const UNSET: i64 = -1;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Password {
    /// The password's hash, as `password_hash` makes it.
    password: Option<Secret>,
    /// `always`, or `on_create` to leave an existing user's password alone.
    update_password: Update,
    /// Locks or unlocks the password. Keys still work.
    password_lock: Option<bool>,
    /// When the account expires, in seconds since 1970. A negative number is never.
    expires: Option<f64>,
    /// The least number of days between password changes.
    password_expire_min: Option<i64>,
    /// The most days between password changes.
    password_expire_max: Option<i64>,
    /// The days of warning before a password expires.
    password_expire_warn: Option<i64>,
    /// The days from a password's expiry until the account is disabled.
    password_expire_account_disable: Option<i64>,
}

#[derive(Default, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Update {
    #[default]
    Always,
    OnCreate,
}

/// The fields of a user's shadow entry.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Shadow(pub String);

impl Fact for Shadow {
    type Answer = Option<Vec<String>>;

    fn command(keys: &[Self]) -> Command {
        getent("shadow").args(keys.iter().map(|key| &key.0))
    }

    fn parse(keys: &[Self], output: &Output) -> Result<Vec<Self::Answer>> {
        let text = output.text();
        let entry = |key: &Self| {
            let line = text.lines().find(|line| line.split(':').next() == Some(&key.0))?;
            Some(line.split(':').map(String::from).collect())
        };
        Ok(keys.iter().map(entry).collect())
    }
}

impl Password {
    pub fn check(&self) -> Result<()> {
        let hash = self.password.as_ref().map_or("", Secret::expose);
        ensure!(!hash.contains([':', '\n']), "`password` is no hash: it has a colon or line break");
        Ok(())
    }

    /// Each setting's place in a shadow entry, its `chage` option and name, and the wanted days.
    fn ageing(&self) -> impl Iterator<Item = (usize, (&'static str, &'static str), i64)> {
        let expiry = self.expires.map(|seconds| (seconds / 86400.0).floor() as i64);
        let settings = [
            (3, ("-m", "minimum days"), self.password_expire_min),
            (4, ("-M", "maximum days"), self.password_expire_max),
            (5, ("-W", "warning days"), self.password_expire_warn),
            (6, ("-I", "inactive days"), self.password_expire_account_disable),
            (7, ("-E", "expiry day"), expiry),
        ];
        settings.into_iter().filter_map(|(at, option, days)| Some((at, option, days?.max(UNSET))))
    }

    fn hash(&self, is_new: bool) -> Option<&str> {
        let applies = is_new || self.update_password == Update::Always;
        self.password.as_ref().filter(|_| applies).map(Secret::expose)
    }

    fn is_managed(&self, is_new: bool) -> bool {
        self.hash(is_new).is_some() || self.password_lock.is_some() || self.ageing().count() > 0
    }

    pub fn probes(&self, user: &str) -> Option<Probe> {
        self.is_managed(false).then(|| Probe::of(Shadow(user.into())))
    }

    pub fn actions(&self, seen: &Observed, user: &str, is_new: bool) -> Result<Vec<Action>> {
        if !self.is_managed(is_new) {
            return Ok(Vec::new());
        }
        let found = if is_new { None } else { seen.get(&Shadow(user.into()))? };
        // A plan has no entry for a user that it has only foreseen.
        let fresh = (is_new || seen.is_plan()).then(|| vec![user.into(), "!".into()]);
        let mut entry = found.or(fresh).with_context(|| {
            format!("{user} has no password entry that this login can read: it takes root")
        })?;
        entry.resize(9, String::new());
        let change =
            |details| Change { details, ..Change::new(Verb::Modify, format!("user {user}")) };
        let mut actions = Vec::new();
        if let Some((hash, detail)) = self.next_hash(&entry[1], is_new) {
            let command = Command::new(["chpasswd", "-e"]).stdin(format!("{user}:{hash}\n"));
            let command = match self.hash(is_new) {
                // Unlike chpasswd, these leave the date of the last change alone.
                None if hash.starts_with('!') => Command::new(["usermod", "-L", "--", user]),
                None => Command::new(["usermod", "-U", "--", user]),
                Some(_) => command,
            };
            actions.push(Action::run(change(vec![detail.into()]), command));
            entry[1] = hash;
        }
        let mut edits = Edits::default();
        for (at, option, days) in self.ageing() {
            let old = (!is_new).then(|| entry[at].parse().unwrap_or(UNSET));
            edits.set(option, old, Some(days));
            entry[at] = days.to_string();
        }
        if !edits.options.is_empty() {
            let command = Command::new(["chage"]).args(edits.options).args(["--", user]);
            actions.push(Action::run(change(edits.details), command));
        }
        if let Some(last) = actions.last_mut() {
            last.effects.push(Effect::becomes(Shadow(user.into()), Some(entry)));
        }
        Ok(actions)
    }

    /// The password field, if it must change, and how to say so.
    fn next_hash(&self, old: &str, is_new: bool) -> Option<(String, &'static str)> {
        let bare = |hash: &str| hash.trim_start_matches('!').to_owned();
        // An empty field lets anyone in, so `!` is not the same as it.
        let differs = |hash: &&str| bare(hash) != bare(old) || old.is_empty() && !hash.is_empty();
        if let Some(hash) = self.hash(is_new).filter(differs) {
            let lock = if self.password_lock == Some(true) { "!" } else { "" };
            return Some((format!("{lock}{hash}"), "password"));
        }
        match (self.password_lock?, old.starts_with('!')) {
            (true, false) => Some((format!("!{old}"), "locked")),
            // Unlocking an account that has no password would let anyone in.
            (false, true) if !bare(old).is_empty() => Some((bare(old), "unlocked")),
            _ => None,
        }
    }
}
