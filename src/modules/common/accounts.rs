//! Users and groups as the name service knows them, so also those of sssd and LDAP.

use anyhow::{Context, Result};

use super::AccountId;
use crate::host::{Command, Effect, Fact, Output};

/// A user, by name or number.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Passwd(pub String);

/// What is `None` is left to `useradd` by a plan, and so not known yet.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct UserEntry {
    pub name: String,
    pub uid: Option<u32>,
    pub gid: Option<u32>,
    pub comment: String,
    pub home: String,
    pub shell: Option<String>,
}

impl UserEntry {
    pub fn parse(line: &str) -> Option<Self> {
        let [name, _, uid, gid, comment, home, shell] = fields(line)?;
        Some(Self {
            name: name.into(),
            uid: uid.parse().ok(),
            gid: gid.parse().ok(),
            comment: comment.into(),
            home: home.into(),
            shell: Some(shell.into()),
        })
    }

    /// Shows the later tasks of a plan this user.
    pub fn effects(&self) -> Vec<Effect> {
        let entry = Effect::becomes(Passwd(self.name.clone()), Some(self.clone()));
        let id = Effect::becomes(AccountId::User(self.name.clone()), self.uid);
        [[entry, id], outdates("passwd", &self.name)].concat()
    }

    /// Shows the later tasks of a plan that this user is gone.
    pub fn removal_effects(&self) -> Vec<Effect> {
        let entry = Effect::becomes(Passwd(self.name.clone()), None);
        let id = Effect::becomes(AccountId::User(self.name.clone()), None);
        [[entry, id], outdates("passwd", &self.name)].concat()
    }
}

impl Passwd {
    /// Where the home usually is, so that its files are looked at along with the account.
    pub fn usual_home(name: &str) -> String {
        if name == "root" { "/root".into() } else { format!("/home/{name}") }
    }
}

impl Fact for Passwd {
    type Answer = Option<UserEntry>;

    fn command(keys: &[Self]) -> Command {
        each("passwd", keys.iter().map(|key| &*key.0))
    }

    fn parse(keys: &[Self], output: &Output) -> Result<Vec<Self::Answer>> {
        entries(keys.iter().map(|key| &*key.0), output, UserEntry::parse)
    }

    fn is_absent(answer: &Self::Answer) -> bool {
        answer.is_none()
    }
}

/// A group, by name or number.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct GroupNamed(pub String);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct GroupEntry {
    pub name: String,
    /// `None` in a plan that leaves the number to `groupadd`.
    pub gid: Option<u32>,
    pub members: Vec<String>,
}

impl GroupEntry {
    pub fn parse(line: &str) -> Option<Self> {
        let [name, _, gid, members] = fields(line)?;
        let members = members.split_terminator(',').map(String::from).collect();
        Some(Self { name: name.into(), gid: gid.parse().ok(), members })
    }

    /// Shows the later tasks of a plan this group.
    pub fn effects(&self) -> Vec<Effect> {
        let keys = [self.name.clone()].into_iter().chain(self.gid.map(|gid| gid.to_string()));
        keys.map(|key| Effect::becomes(GroupNamed(key), Some(self.clone())))
            .chain([Effect::becomes(AccountId::Group(self.name.clone()), self.gid)])
            .chain(outdates("group", &self.name))
            .collect()
    }

    /// Shows the later tasks of a plan that this group is gone.
    pub fn removal_effects(&self) -> Vec<Effect> {
        let entry = Effect::becomes(GroupNamed(self.name.clone()), None);
        let id = Effect::becomes(AccountId::Group(self.name.clone()), None);
        [[entry, id], outdates("group", &self.name)].concat()
    }
}

impl Fact for GroupNamed {
    type Answer = Option<GroupEntry>;

    fn command(keys: &[Self]) -> Command {
        each("group", keys.iter().map(|key| &*key.0))
    }

    fn parse(keys: &[Self], output: &Output) -> Result<Vec<Self::Answer>> {
        entries(keys.iter().map(|key| &*key.0), output, GroupEntry::parse)
    }

    fn is_absent(answer: &Self::Answer) -> bool {
        answer.is_none()
    }
}

fn fields<const N: usize>(line: &str) -> Option<[&str; N]> {
    line.trim_end_matches('\n').splitn(N, ':').collect::<Vec<_>>().try_into().ok()
}

/// Lists a database of the name service. Further arguments are the keys to look up.
pub fn getent(database: &str) -> Command {
    Command::new(["getent", "--", database])
}

/// A plan does not predict the text of a changed entry.
fn outdates(database: &str, name: &str) -> [Effect; 2] {
    [getent(database), getent(database).arg(name)].map(Effect::unknown)
}

/// One process for all keys. It prints nothing for a missing one, and a directory may spell a name
/// differently from its key, so root's entry is asked for after each, as a separator.
fn each<'a>(database: &str, keys: impl Iterator<Item = &'a str>) -> Command {
    getent(database).args(keys.flat_map(|key| [key, "0"]))
}

fn entries<'a, T>(
    keys: impl Iterator<Item = &'a str>,
    output: &Output,
    parse: fn(&str) -> Option<T>,
) -> Result<Vec<Option<T>>> {
    let text = output.text();
    let root =
        text.lines().next_back().with_context(|| format!("getent: {}", output.complaint()))?;
    let mut lines = text.lines();
    let entry = |key: &str| {
        let is_root = key.parse() == Ok(0) || root.split(':').next() == Some(key);
        let line = lines.next().filter(|line| is_root || *line != root)?;
        lines.next();
        parse(line)
    };
    Ok(keys.map(entry).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_key_gets_its_own_entry_however_a_directory_spells_it() {
        let keys = ["gone", "root", "Admins@AD", "none", "0"].map(|key| GroupNamed(key.into()));
        let root = "root:x:0:\n";
        let text = [root, root, root, "admins:*:70001:ann,bo\n", root, root, root, root].concat();
        let found = GroupNamed::parse(&keys, &Output::new(2, text)).unwrap();
        let gids: Vec<_> = found.iter().map(|entry| entry.as_ref()?.gid).collect();
        assert_eq!(gids, [None, Some(0), Some(70001), None, Some(0)]);
        assert_eq!(found[2].as_ref().unwrap().members, ["ann", "bo"]);
    }
}
