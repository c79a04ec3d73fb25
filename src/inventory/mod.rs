//! Ansible inventories: hosts, groups, their variables, and the patterns that select them.

mod edit;
pub mod host_list;
mod ini;
mod listing;
mod literal;
mod names;
mod pattern;
mod script;
mod sources;
#[cfg(test)]
mod tests;
mod tree;
mod vars_files;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;

use crate::diagnostic::{Diagnostics, Place};
use crate::value::{Node, Vars};
use crate::vault::Vault;
pub use pattern::Selection;
pub use sources::folders_beside;
use vars_files::VarsFolder;
pub use vars_files::hidden_by_new;

/// A group's position in [`Inventory::groups`]. Groups are never removed.
type GroupId = usize;
const ALL: GroupId = 0;
const UNGROUPED: GroupId = 1;

/// The names under which the laptop is known without being in the inventory.
const LOCAL_NAMES: [&str; 3] = ["localhost", "127.0.0.1", "::1"];

#[derive(Clone, Debug)]
pub struct Inventory {
    hosts: IndexMap<Arc<str>, Host>,
    groups: IndexMap<Arc<str>, Group>,
    /// One for each of [`LOCAL_NAMES`].
    implicit: Vec<Host>,
    folders: Vec<PathBuf>,
    sources: Vec<PathBuf>,
    /// In rising precedence: the inventory's, then the playbook's.
    vars_folders: Vec<VarsFolder>,
    /// How many of them are the inventory's, once there is a playbook.
    own_vars_folders: Option<usize>,
    /// Each name that a variable has had anywhere. Most lookups are for settings that nobody has
    /// made, and end here.
    variable_names: HashSet<Arc<str>>,
    vault: Vault,
    warnings: Diagnostics,
}

#[derive(Clone, Debug)]
pub struct Host {
    pub name: Arc<str>,
    /// Where it is first named.
    pub place: Place,
    /// The absolute path of the inventory file that first names it: `inventory_file`.
    pub file: Option<Arc<Path>>,
    groups: Vec<GroupId>,
    /// In rising precedence. The hosts of a range share theirs.
    vars: Vec<Arc<Vars>>,
    /// Its groups and their ancestors, without `all`, in rising precedence.
    lineage: OnceLock<Vec<GroupId>>,
}

#[derive(Clone, Debug)]
pub struct Group {
    pub name: Arc<str>,
    /// Where it is first named.
    pub place: Place,
    pub children: IndexSet<Arc<str>>,
    parents: Vec<GroupId>,
    hosts: IndexSet<Arc<str>>,
    vars: Vars,
    priority: i64,
    /// The length of the longest way down from `all`.
    depth: usize,
    members: OnceLock<Vec<Arc<str>>>,
}

impl Inventory {
    pub fn warnings(&self) -> &Diagnostics {
        &self.warnings
    }

    /// The files, folders and scripts that it was read from.
    pub fn sources(&self) -> &[PathBuf] {
        &self.sources
    }

    /// For each source, the folder that holds its group_vars and host_vars.
    pub fn folders(&self) -> &[PathBuf] {
        &self.folders
    }

    /// In the order of their first mention. `members("all")` has the order that plays use.
    pub fn hosts(&self) -> impl Iterator<Item = &Host> {
        self.hosts.values()
    }

    /// Also finds the implicit localhost, which is in no group and has a local connection.
    pub fn host(&self, name: &str) -> Option<&Host> {
        self.hosts.get(name).or_else(|| {
            let implicit = self.implicit.iter().find(|host| &*host.name == name)?;
            let listed = LOCAL_NAMES.iter().filter_map(|&name| self.hosts.get_index_of(name)).min();
            Some(listed.map_or(implicit, |index| &self.hosts[index]))
        })
    }

    pub fn groups(&self) -> impl Iterator<Item = &Group> {
        self.groups.values()
    }

    pub fn group(&self, name: &str) -> Option<&Group> {
        self.groups.get(name)
    }

    /// The group's own hosts, then those of its children, level by level. Empty if it is absent.
    pub fn members(&self, group: &str) -> &[Arc<str>] {
        let Some(group) = self.groups.get(group) else { return &[] };
        group.members.get_or_init(|| {
            let mut family = IndexSet::from([&group.name]);
            let mut hosts = IndexSet::new();
            let mut visited = 0;
            while let Some(&name) = family.get_index(visited) {
                hosts.extend(&self.groups[name].hosts);
                family.extend(&self.groups[name].children);
                visited += 1;
            }
            hosts.into_iter().cloned().collect()
        })
    }

    /// The `group_names` variable: sorted, and without `all`.
    pub fn group_names(&self, host: &str) -> Vec<Arc<str>> {
        let lineage = self.host(host).map_or(&[][..], |host| self.lineage(host));
        lineage.iter().map(|&id| Arc::clone(&self.groups[id].name)).sorted().collect()
    }

    /// The definition that wins for this host.
    pub fn var(&self, host: &str, name: &str) -> Option<&Node> {
        self.variable_names.get(name)?;
        self.layers(self.host(host)?).rev().find_map(|layer| layer.get(name))
    }

    pub fn vars(&self, host: &str) -> Vars {
        merged(self.host(host).into_iter().flat_map(|host| self.layers(host)))
    }

    /// Every set of variables that applies to a host, in rising precedence.
    fn layers<'a>(&'a self, host: &'a Host) -> impl DoubleEndedIterator<Item = &'a Vars> {
        let groups = self.lineage(host).iter().map(|&id| &self.groups[id]);
        let folders = self.vars_folders.iter();
        let inline = [&self.groups[ALL]].into_iter().chain(groups.clone()).map(|group| &group.vars);
        let files_of_all = folders.clone().filter_map(|folder| folder.groups.get("all"));
        let files_of_groups = folders.clone().flat_map(move |folder| {
            groups.clone().filter_map(move |group| folder.groups.get(&group.name))
        });
        inline
            .chain(files_of_all)
            .chain(files_of_groups)
            .chain(host.vars.iter().map(Arc::as_ref))
            .chain(folders.filter_map(|folder| folder.hosts.get(&host.name)))
    }

    fn lineage<'a>(&'a self, host: &'a Host) -> &'a [GroupId] {
        host.lineage.get_or_init(|| {
            let ancestors = self.with_ancestors(&host.groups).into_iter().filter(|&id| id != ALL);
            let rank = |&id: &GroupId| {
                let group = &self.groups[id];
                (group.depth, group.priority, &group.name)
            };
            ancestors.sorted_by_key(rank).collect()
        })
    }

    fn with_ancestors(&self, groups: &[GroupId]) -> HashSet<GroupId> {
        let (mut found, mut pending) = (HashSet::new(), groups.to_vec());
        while let Some(id) = pending.pop() {
            if found.insert(id) {
                pending.extend(&self.groups[id].parents);
            }
        }
        found
    }
}

fn merged<'a>(layers: impl Iterator<Item = &'a Vars>) -> Vars {
    layers.flatten().map(|(name, node)| (Arc::clone(name), node.clone())).collect()
}
