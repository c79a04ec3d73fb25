//! The `user` module.

mod membership;
mod password;
mod ssh_key;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use self::membership::Membership;
use self::password::Password;
use self::ssh_key::SshKey;
#[cfg(test)]
pub use self::{membership::GroupsOf, password::Shadow};
use crate::event::{Change, Verb};
use crate::host::{Command, Effect, FileKind, Found, Metadata, Mode, Observed, Probe, Stat};
use crate::modules::common::{
    GroupEntry, GroupNamed, HostPath, Passwd, Presence, UserEntry, expand, getent, one_line, yes,
};
use crate::modules::{Action, Decision, Module};
use crate::value::{Map, Value};

const SETTLED: &str = "settled";

/// A user of a directory service counts as present. Passwords reach no command line.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct User {
    /// The user's name.
    #[serde(alias = "user")]
    name: String,
    /// `present` or `absent`.
    #[serde(default)]
    state: Presence,
    /// The user's number.
    uid: Option<u32>,
    /// Allows a `uid` that another user has.
    #[serde(default)]
    non_unique: bool,
    /// The primary group, by name or number.
    group: Option<String>,
    #[serde(rename = "..membership")]
    membership: Membership,
    /// The full name.
    comment: Option<String>,
    /// The home folder.
    home: Option<HostPath>,
    /// The login shell.
    shell: Option<String>,
    /// Creates the home if it is missing. On by default.
    #[serde(default = "yes", alias = "createhome")]
    create_home: bool,
    /// Moves the old home's files when `home` changes.
    #[serde(default)]
    move_home: bool,
    /// The folder that a new home is a copy of.
    skeleton: Option<String>,
    /// The umask of a new user's home.
    umask: Option<String>,
    /// A new user gets a number from the system range.
    #[serde(default)]
    system: bool,
    /// The lowest number that a new user may get.
    uid_min: Option<u32>,
    /// The highest number that a new user may get.
    uid_max: Option<u32>,
    /// A new user's SELinux user.
    seuser: Option<String>,
    /// With `state: absent`, also removes the home and the mail spool.
    #[serde(default)]
    remove: bool,
    /// Removes a user who is logged in, and replaces an existing SSH key.
    #[serde(default)]
    force: bool,
    /// Only `false`: libuser's tools are not supported.
    #[serde(default)]
    local: bool,
    #[serde(rename = "..password")]
    password: Password,
    #[serde(rename = "..ssh_key")]
    ssh_key: SshKey,
}

/// The options of one `useradd` or `usermod`, and what they do.
#[derive(Default)]
struct Edits {
    options: Vec<String>,
    details: Vec<String>,
    effects: Vec<Effect>,
}

impl Edits {
    fn flag(&mut self, flag: &str, is_wanted: bool) {
        self.options.extend(is_wanted.then(|| flag.into()));
    }

    fn option(&mut self, flag: &str, value: Option<impl ToString>) {
        self.options.extend(value.into_iter().flat_map(|value| [flag.into(), value.to_string()]));
    }

    /// Sets a field that is wanted and differs, and says whether it did.
    fn set<T>(&mut self, (flag, field): (&str, &str), old: Option<T>, new: Option<T>) -> bool
    where
        T: PartialEq + std::fmt::Display,
    {
        let Some(new) = new.filter(|new| Some(new) != old.as_ref()) else { return false };
        let old = old.map(|old| old.to_string()).filter(|old| !old.is_empty());
        self.details
            .push(format!("{field} {}{new}", old.map_or(String::new(), |old| old + " -> ")));
        self.option(flag, Some(new));
        true
    }
}

impl Module for User {
    const NAMES: &[&str] = &["ansible.builtin.user"];
    const SUMMARY: &str = "Creates, changes or removes a user.";
    const RESULTS: &[&str] = &[
        "comment",
        "group",
        "home",
        "name",
        "shell",
        "ssh_fingerprint",
        "ssh_key_file",
        "ssh_public_key",
        "state",
        "uid",
    ];

    fn check(&self) -> Result<()> {
        ensure!(!self.name.is_empty(), "`name` is empty");
        ensure!(!self.local, "`local: true` is not supported");
        one_line("name", [&self.name])?;
        self.password.check()
    }

    fn probes(&self) -> Vec<Probe> {
        let mut probes = vec![Probe::of(Passwd(self.name.clone()))];
        if self.state == Presence::Present {
            let home = self.home.as_ref().map_or(Passwd::usual_home(&self.name), HostPath::guess);
            probes.extend(self.group.clone().map(|group| Probe::of(GroupNamed(group))));
            probes.extend(self.membership.probes(&self.name));
            probes.extend(self.password.probes(&self.name));
            probes.extend(self.ssh_key.probes(&home));
            probes.extend(self.create_home.then(|| Probe::stat(home)));
        }
        probes
    }

    fn decide(&self, seen: &Observed) -> Result<Decision> {
        let mut result = Decision::new().with("name", &self.name).with("state", self.state.name());
        if let Some(output) = seen.output_of(SETTLED) {
            let user = UserEntry::parse(&output.text()).context("the user cannot be looked up")?;
            return Ok(result.with_data(data(&user)).with_data(self.ssh_key.data(seen, &user)?));
        }
        let current = seen.get(&Passwd(self.name.clone()))?;
        if self.state == Presence::Absent {
            let Some(user) = current else { return Ok(result) };
            let result = result.with("force", self.force).with("remove", self.remove);
            return Ok(result.then(self.removal(&user)));
        }
        let (account, next) = self.account(seen, current.as_ref())?;
        result.actions.extend(account);
        result.actions.extend(self.password.actions(seen, &self.name, current.is_none())?);
        if current.is_some() {
            result.actions.extend(self.missing_home(seen, &next, current.as_ref())?);
            result =
                result.with("append", self.membership.append).with("move_home", self.move_home);
        } else {
            result = result.with("system", self.system).with("create_home", self.create_home);
        }
        result.actions.extend(self.ssh_key.action(seen, &next, self.force)?);
        let result = result.with_data(data(&next)).with_data(self.membership.data());
        Ok(match result.actions.is_empty() {
            true => result.with_data(self.ssh_key.data(seen, &next)?),
            false => {
                let look = getent("passwd").arg(&self.name);
                result.then(Action::query(SETTLED, look))
            }
        })
    }
}

impl User {
    fn change(&self, verb: Verb) -> Change {
        Change::new(verb, format!("user {}", self.name))
    }

    /// The `useradd` or `usermod`, if one is needed, and the entry that results.
    fn account(
        &self,
        seen: &Observed,
        old: Option<&UserEntry>,
    ) -> Result<(Option<Action>, UserEntry)> {
        let mut next = old.cloned().unwrap_or_else(|| UserEntry {
            name: self.name.clone(),
            home: Passwd::usual_home(&self.name),
            ..UserEntry::default()
        });
        let mut edits = Edits::default();
        if edits.set(("-u", "uid"), next.uid, self.uid) {
            edits.flag("-o", self.non_unique);
            next.uid = self.uid;
        }
        if let Some(name) = &self.group {
            let group = existing_group(seen, name)?;
            if old.is_none() || group.gid != next.gid {
                edits.set(("-g", "group"), None, Some(name));
                next.gid = group.gid;
            }
        }
        if edits.set(("-c", "comment"), Some(&next.comment), self.comment.as_ref()) {
            next.comment = self.comment.clone().unwrap_or_default();
        }
        let home = self.home.as_ref().map(|home| expand(home.as_written(), seen)).transpose()?;
        let home = home.filter(|home| old.is_none_or(|old| tidy(&old.home) != tidy(home)));
        if edits.set(("-d", "home"), old.map(|old| &old.home), home.as_ref()) {
            edits.flag("-m", old.is_some() && self.move_home);
            next.home = home.unwrap_or_default();
            if let Some(old) = old.filter(|_| self.move_home) {
                edits.effects.extend([Effect::removes(&old.home), self.home_effect(&next)]);
            }
        }
        if edits.set(("-s", "shell"), next.shell.as_ref(), self.shell.as_ref()) {
            next.shell.clone_from(&self.shell);
        }
        self.membership.edit(seen, &self.name, old.is_none(), &mut edits)?;
        let (program, verb) = match old {
            Some(_) if edits.options.is_empty() => return Ok((None, next)),
            Some(_) => ("usermod", Verb::Modify),
            None => {
                self.creation(seen, &next, &mut edits)?;
                ("useradd", Verb::Add)
            }
        };
        let change = Change { details: edits.details, ..self.change(verb) };
        let command = Command::new([program]).args(edits.options).args(["--", &self.name]);
        let effects = [edits.effects, next.effects()].concat();
        Ok((Some(Action { effects, ..Action::run(change, command) }), next))
    }

    /// The options that only `useradd` has.
    fn creation(&self, seen: &Observed, user: &UserEntry, edits: &mut Edits) -> Result<()> {
        if self.group.is_none() {
            match seen.get(&GroupNamed(self.name.clone()))? {
                // Otherwise useradd fails, trying to create it.
                Some(_) => edits.flag("-N", true),
                None => {
                    let own = GroupEntry { name: self.name.clone(), ..GroupEntry::default() };
                    edits.effects.extend(own.effects());
                }
            }
        }
        // The default differs between Debian and the RHEL family.
        edits.flag(if self.create_home { "-m" } else { "-M" }, true);
        if self.create_home {
            edits.option("-k", self.skeleton.as_ref());
            edits.option("-K", self.umask.as_ref().map(|umask| format!("UMASK={umask}")));
            if seen.is_plan() && seen.stat(&tidy(&user.home))?.is_none() {
                edits.effects.push(self.home_effect(user));
            }
        }
        edits.flag("-r", self.system);
        edits.option("-K", self.uid_min.map(|uid| format!("UID_MIN={uid}")));
        edits.option("-K", self.uid_max.map(|uid| format!("UID_MAX={uid}")));
        edits.option("-Z", self.seuser.as_ref());
        Ok(())
    }

    fn missing_home(
        &self,
        seen: &Observed,
        user: &UserEntry,
        old: Option<&UserEntry>,
    ) -> Result<Option<Action>> {
        let is_moved = self.move_home && old.is_some_and(|old| old.home != user.home);
        if !self.create_home
            || is_moved
            || user.home.is_empty()
            || seen.stat(&tidy(&user.home))?.is_some()
        {
            return Ok(None);
        }
        let skeleton = self.skeleton.as_deref().unwrap_or("/etc/skel");
        let command =
            Command::script(include_str!("../scripts/home.sh"), [&self.name, &user.home, skeleton]);
        let change = Change::new(Verb::Add, format!("{}/", user.home));
        Ok(Some(Action::run(change, command).with_effect(self.home_effect(user))))
    }

    fn home_effect(&self, user: &UserEntry) -> Effect {
        let folder = Metadata {
            uid: user.uid,
            gid: user.gid,
            owner: self.name.clone(),
            group: self.group.as_ref().unwrap_or(&self.name).clone(),
            ..Metadata::new(FileKind::Directory, 0o700)
        };
        Effect::becomes(Stat(tidy(&user.home)), Found::Present(folder))
    }

    fn removal(&self, user: &UserEntry) -> Action {
        let options = [self.force.then_some("-f"), self.remove.then_some("-r")];
        let command = Command::new(["userdel"]).args(options.into_iter().flatten());
        let details = self.remove.then(|| format!("with {}", user.home)).into_iter().collect();
        let change = Change { details, ..self.change(Verb::Remove) };
        let mut effects = user.removal_effects();
        effects.extend(self.remove.then(|| Effect::removes(&user.home)));
        Action { effects, ..Action::run(change, command.args(["--", &self.name])) }
    }
}

/// In check mode, an earlier task may only have pretended to create the group.
fn existing_group(seen: &Observed, name: &str) -> Result<GroupEntry> {
    let pretended = (seen.task.mode == Mode::Check)
        .then(|| GroupEntry { name: name.into(), ..GroupEntry::default() });
    let found = seen.get(&GroupNamed(name.into()))?;
    found.or(pretended).with_context(|| format!("Group {name} does not exist"))
}

/// An entry keeps its home as it was spelled, and the cache knows a path by one name.
fn tidy(path: &str) -> String {
    HostPath::from(path).guess()
}

fn data(user: &UserEntry) -> Map {
    Map::new()
        .with("uid", user.uid.map_or(Value::Unknown, Value::from))
        .with("group", user.gid.map_or(Value::Unknown, Value::from))
        .with("comment", &user.comment)
        .with("home", &user.home)
        .with("shell", user.shell.as_ref().map_or(Value::Unknown, Value::from))
}
