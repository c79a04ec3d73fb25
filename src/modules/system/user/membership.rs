//! A user's supplementary groups.

use anyhow::{Context, Result};
use itertools::Itertools;
use serde::Deserialize;

use super::{Edits, existing_group};
use crate::host::{Command, Effect, Fact, Observed, Output, Probe};
use crate::modules::common::{GroupEntry, GroupNamed};
use crate::value::Map;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Membership {
    /// The supplementary groups. The user leaves all other local ones, unless `append` is set.
    groups: Option<Vec<String>>,
    /// Only adds to the user's groups.
    pub append: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct GroupsOf(pub String);

#[derive(Clone, Default)]
pub struct Held {
    /// The groups of /etc/group, which are the only ones that `usermod` can change.
    local: Vec<String>,
    /// The numbers of a directory's groups. It may not list their members, but it tells this.
    directory: Vec<u32>,
}

impl Fact for GroupsOf {
    type Answer = Held;

    fn command(keys: &[Self]) -> Command {
        let script = r#"getent -- initgroups "$@" && printf '\0' && exec cat /etc/group"#;
        Command::script(script, keys.iter().map(|key| &key.0))
    }

    fn parse(keys: &[Self], output: &Output) -> Result<Vec<Held>> {
        let text = output.check()?.text();
        let (users, file) = text.split_once('\0').context("the list of groups is incomplete")?;
        let groups: Vec<_> = file.lines().filter_map(GroupEntry::parse).collect();
        let held = |(Self(user), line): (&Self, &str)| {
            let local = groups.iter().filter(|group| group.members.contains(user)).collect_vec();
            let words = line.strip_prefix(user).unwrap_or_default().split_whitespace();
            let gids = words.filter_map(|gid| gid.parse().ok());
            Held {
                directory: gids.filter(|gid| local.iter().all(|g| g.gid != Some(*gid))).collect(),
                local: local.iter().map(|group| group.name.clone()).collect(),
            }
        };
        Ok(keys.iter().zip(users.lines()).map(held).collect())
    }
}

impl Membership {
    fn names(&self) -> impl Iterator<Item = &str> {
        let names = self.groups.iter().flatten().flat_map(|item| item.split(','));
        names.map(str::trim).filter(|name| !name.is_empty()).unique()
    }

    pub fn probes(&self, user: &str) -> impl Iterator<Item = Probe> {
        let held = self.groups.is_some().then(|| Probe::of(GroupsOf(user.into())));
        self.names().map(|name| Probe::of(GroupNamed(name.into()))).chain(held)
    }

    pub fn data(&self) -> Map {
        self.groups.iter().map(|_| ("groups", self.names().join(","))).collect()
    }

    pub(super) fn edit(
        &self,
        seen: &Observed,
        user: &str,
        is_new: bool,
        edits: &mut Edits,
    ) -> Result<()> {
        if self.groups.is_none() {
            return Ok(());
        }
        let fact = GroupsOf(user.into());
        let Held { local, directory } = if is_new { Held::default() } else { seen.get(&fact)? };
        let groups: Vec<_> = self.names().map(|name| existing_group(seen, name)).try_collect()?;
        let is_granted = |group: &GroupEntry| group.gid.is_some_and(|gid| directory.contains(&gid));
        let wanted = groups.into_iter().filter(|group| !is_granted(group)).map(|group| group.name);
        let wanted = wanted.unique().collect_vec();
        let joined = wanted.iter().filter(|name| !local.contains(name)).collect_vec();
        let (kept, left): (Vec<_>, Vec<_>) =
            local.iter().partition(|name| self.append || wanted.contains(name));
        if joined.is_empty() && left.is_empty() {
            return Ok(());
        }
        edits.flag("-a", left.is_empty() && !is_new);
        edits.option(
            "-G",
            Some(if left.is_empty() { joined.iter().join(",") } else { wanted.join(",") }),
        );
        edits.details.extend(left.iter().map(|name| format!("leaves {name}")));
        edits.details.extend(joined.iter().map(|name| format!("joins {name}")));
        let local = kept.into_iter().chain(joined).cloned().collect();
        edits.effects.push(Effect::becomes(fact, Held { local, directory }));
        Ok(())
    }
}
