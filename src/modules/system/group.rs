//! The `group` module.

use anyhow::{Result, ensure};
use serde::Deserialize;

use crate::event::{Change, Verb};
use crate::host::{Command, Observed, Probe};
use crate::modules::common::{GroupEntry, GroupNamed, Presence, getent, one_line};
use crate::modules::{Action, Decision, Module};

const CREATED: &str = "created";

/// A group of a directory service counts as present.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Group {
    /// The group's name.
    name: String,
    /// `present` or `absent`.
    #[serde(default)]
    state: Presence,
    /// The group's number.
    gid: Option<u32>,
    /// A new group gets a number from the system range.
    #[serde(default)]
    system: bool,
    /// Allows a `gid` that another group has.
    #[serde(default)]
    non_unique: bool,
    /// Removes the group even if it is a user's primary one.
    #[serde(default)]
    force: bool,
    /// The lowest number that a new group may get.
    gid_min: Option<u32>,
    /// The highest number that a new group may get.
    gid_max: Option<u32>,
    /// Only `false`: libuser's tools are not supported.
    #[serde(default)]
    local: bool,
}

impl Module for Group {
    const NAMES: &[&str] = &["ansible.builtin.group"];
    const SUMMARY: &str = "Creates, renumbers or removes a group.";
    const RESULTS: &[&str] = &["gid", "name", "state", "system"];

    fn check(&self) -> Result<()> {
        ensure!(!self.name.is_empty(), "`name` is empty");
        ensure!(!self.non_unique || self.gid.is_some(), "`non_unique` needs `gid`");
        ensure!(!self.local, "`local: true` is not supported");
        one_line("name", [&self.name])
    }

    fn probes(&self) -> Vec<Probe> {
        vec![Probe::of(GroupNamed(self.name.clone()))]
    }

    fn decide(&self, seen: &Observed) -> Result<Decision> {
        let result = Decision::new().with("name", &self.name).with("state", self.state.name());
        let described = |decision: Decision, gid: Option<u32>| match gid {
            Some(gid) => decision.with("system", self.system).with("gid", gid),
            None => decision.with("system", self.system),
        };
        if let Some(output) = seen.output_of(CREATED) {
            return Ok(described(
                result,
                GroupEntry::parse(&output.text()).and_then(|new| new.gid),
            ));
        }
        Ok(match (self.state, seen.get(&GroupNamed(self.name.clone()))?) {
            (Presence::Absent, None) => result,
            (Presence::Absent, Some(group)) => result.then(self.remove(&group)),
            (Presence::Present, None) if self.gid.is_some() => {
                described(result.then(self.create()), self.gid)
            }
            (Presence::Present, None) => {
                let look = getent("group").arg(&self.name);
                result.then(self.create()).then(Action::query(CREATED, look))
            }
            (Presence::Present, Some(group)) => match self.gid {
                Some(gid) if self.gid != group.gid => {
                    described(result.then(self.renumber(group, gid)), self.gid)
                }
                _ => described(result, group.gid),
            },
        })
    }
}

impl Group {
    fn change(&self, verb: Verb) -> Change {
        Change::new(verb, format!("group {}", self.name))
    }

    fn numbering(&self, program: &str) -> Command {
        Command::new([program])
            .args(self.gid.iter().flat_map(|gid| ["-g".into(), gid.to_string()]))
            .args(self.non_unique.then_some("-o"))
    }

    fn create(&self) -> Action {
        let mut command = self.numbering("groupadd").args(self.system.then_some("-r"));
        for (key, limit) in [("GID_MIN", self.gid_min), ("GID_MAX", self.gid_max)] {
            command = command.args(limit.iter().flat_map(|n| ["-K".into(), format!("{key}={n}")]));
        }
        let details = self.gid.iter().map(|gid| format!("gid {gid}")).collect();
        let change = Change { details, ..self.change(Verb::Add) };
        let entry = GroupEntry { name: self.name.clone(), gid: self.gid, members: Vec::new() };
        Action { effects: entry.effects(), ..Action::run(change, command.args(["--", &self.name])) }
    }

    fn renumber(&self, group: GroupEntry, gid: u32) -> Action {
        let old = group.gid.map_or("?".into(), |old| old.to_string());
        let change = self.change(Verb::Modify).with_detail(format!("gid {old} -> {gid}"));
        let command = self.numbering("groupmod").args(["--", &self.name]);
        let effects = GroupEntry { gid: Some(gid), ..group }.effects();
        Action { effects, ..Action::run(change, command) }
    }

    fn remove(&self, group: &GroupEntry) -> Action {
        let command = Command::new(["groupdel"]).args(self.force.then_some("-f"));
        let action = Action::run(self.change(Verb::Remove), command.args(["--", &self.name]));
        Action { effects: group.removal_effects(), ..action }
    }
}
