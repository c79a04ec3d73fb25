//! A user's supplementary groups.

use anyhow::Result;
use itertools::Itertools;
use serde::Deserialize;

use super::{Edits, existing_group};
use crate::host::{Command, Fact, Observed, Output, Probe};
use crate::modules::common::{GroupEntry, GroupNamed, getent};
use crate::value::Map;

/// The only groups that `usermod` can take a user out of.
const LOCAL_GROUPS: &str = "/etc/group";

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Membership {
    /// The supplementary groups. The user leaves all others, unless `append` is set.
    groups: Option<Vec<String>>,
    /// Only adds to the user's groups.
    pub append: bool,
}

/// The numbers of a user's groups. A directory may not list a group's members, but tells this.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct GroupsOf(pub String);

impl Fact for GroupsOf {
    type Answer = Vec<u32>;

    fn command(keys: &[Self]) -> Command {
        getent("initgroups").args(keys.iter().map(|key| &key.0))
    }

    fn parse(keys: &[Self], output: &Output) -> Result<Vec<Vec<u32>>> {
        let gids = |(key, line): (&Self, &str)| {
            let words = line.strip_prefix(&key.0).unwrap_or_default().split_whitespace();
            words.filter_map(|gid| gid.parse().ok()).collect()
        };
        Ok(keys.iter().zip(output.check()?.text().lines()).map(gids).collect())
    }
}

impl Membership {
    fn names(&self) -> impl Iterator<Item = &str> {
        let names = self.groups.iter().flatten().flat_map(|item| item.split(','));
        names.map(str::trim).filter(|name| !name.is_empty()).unique()
    }

    pub fn probes(&self, user: &str) -> Vec<Probe> {
        let mut probes: Vec<_> =
            self.names().map(|name| Probe::of(GroupNamed(name.into()))).collect();
        if self.groups.is_some() {
            probes.push(Probe::of(GroupsOf(user.into())));
            probes.extend((!self.append).then(|| Probe::content(LOCAL_GROUPS)));
        }
        probes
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
        let wanted: Vec<_> = self.names().map(|name| existing_group(seen, name)).try_collect()?;
        let held = if is_new { Vec::new() } else { seen.get(&GroupsOf(user.into()))? };
        let lists_user = |group: &GroupEntry| group.members.iter().any(|member| member == user);
        let is_held = |group: &GroupEntry| {
            !is_new && (lists_user(group) || group.gid.is_some_and(|gid| held.contains(&gid)))
        };
        let joined: Vec<_> = wanted.iter().filter(|group| !is_held(group)).collect();
        let mut left = Vec::new();
        if !self.append && !is_new {
            let local = seen.content(LOCAL_GROUPS)?.unwrap_or_default();
            left.extend(String::from_utf8_lossy(&local).lines().filter_map(GroupEntry::parse));
            left.retain(|old| lists_user(old) && wanted.iter().all(|group| group.name != old.name));
        }
        if joined.is_empty() && left.is_empty() {
            return Ok(());
        }
        edits.flag("-a", left.is_empty() && !is_new);
        let listed = if left.is_empty() { joined.clone() } else { wanted.iter().collect() };
        edits.option("-G", Some(listed.iter().map(|group| &group.name).join(",")));
        edits.details.extend(left.iter().map(|group| format!("leaves {}", group.name)));
        for mut group in joined.into_iter().cloned() {
            edits.details.push(format!("joins {}", group.name));
            group.members.push(user.into());
            edits.effects.extend(group.effects());
        }
        Ok(())
    }
}
