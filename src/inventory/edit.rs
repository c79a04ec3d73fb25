//! Puts an inventory together, and changes it during a run.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use anyhow::Result;

use super::{ALL, Group, GroupId, Host, Inventory, LOCAL_NAMES, UNGROUPED, names};
use crate::diagnostic::{Diagnostic, Diagnostics, Place, Source};
use crate::files;
use crate::value::{Data, Node, Value, Vars};
use crate::vault::Vault;

/// Further warnings are not listed.
const MAX_WARNINGS: usize = 100;

/// No hosts, and only the groups `all` and `ungrouped`.
impl Default for Inventory {
    fn default() -> Self {
        let place = Source::new(files::BUILT_IN, "").whole();
        let local = Node::new(Data::Text("local".into()), place.clone());
        let local = Arc::new(Vars::from([("ansible_connection".into(), local)]));
        let implicit =
            |name: &str| Host { vars: vec![Arc::clone(&local)], ..Host::new(name, &place) };
        let mut inventory = Self {
            hosts: Default::default(),
            groups: Default::default(),
            implicit: LOCAL_NAMES.map(implicit).into(),
            folders: Vec::new(),
            sources: Vec::new(),
            vars_folders: Vec::new(),
            own_vars_folders: None,
            variable_names: local.keys().cloned().collect(),
            vault: Vault::default(),
            warnings: Diagnostics::default(),
        };
        inventory.declare_group("all", &place);
        inventory.declare_group("ungrouped", &place);
        inventory.settle_groups();
        inventory
    }
}

impl Host {
    fn new(name: &str, place: &Place) -> Self {
        Self {
            name: name.into(),
            place: place.clone(),
            file: None,
            groups: Vec::new(),
            vars: Vec::new(),
            lineage: OnceLock::new(),
        }
    }
}

/// Changes during a run. Each reads the group_vars and host_vars that it brings into play.
impl Inventory {
    /// The `add_host` module. `name` may end in `:port`, and may be a host that exists.
    pub fn add_host(
        &mut self,
        name: &str,
        groups: &[String],
        vars: Vars,
        place: &Place,
    ) -> Result<()> {
        let (name, port) = names::split_port(name, place)?;
        let vars = port_var(port, place).into_iter().chain(vars).collect();
        self.declare_host(name, None, place, None);
        self.set_host_vars(name, &Arc::new(vars));
        for group in groups {
            self.add_to_group(name, group, &[], place)?;
        }
        self.settle_host(name);
        self.read_vars_files(name)
    }

    /// The `group_by` module. The group and its parents are made if they are missing.
    pub fn add_to_group(
        &mut self,
        host: &str,
        group: &str,
        parents: &[String],
        place: &Place,
    ) -> Result<()> {
        let Some(host) = self.host(host).cloned() else {
            let message = format!("{host} is not in the inventory");
            return Err(Diagnostic::error(message).at(place).into());
        };
        // The implicit localhost becomes an ordinary host.
        let name = Arc::clone(&self.hosts.entry(Arc::clone(&host.name)).or_insert(host).name);
        let mut is_reshaped = !self.groups.contains_key(group);
        let id = self.declare_group(group, place);
        for parent in parents {
            let parent = self.declare_group(parent, place);
            is_reshaped |= self.link(parent, id, place)?;
        }
        if is_reshaped {
            self.settle_groups();
        }
        self.join(&name, id);
        self.settle_host(&name);
        // A new parent brings its group_vars to all of the group, and they are read once for all.
        self.read_vars_files(&name)
    }

    /// Removes every host that `keep` rejects. Groups stay, even if that empties them.
    pub fn retain_hosts(&mut self, keep: impl Fn(&str) -> bool) {
        self.hosts.retain(|name, _| keep(name));
        for group in self.groups.values_mut() {
            group.hosts.retain(|name| self.hosts.contains_key(name));
            group.members.take();
        }
    }
}

/// The steps of the readers. Nothing may be looked up between them and [`Self::settle`].
impl Inventory {
    pub(super) fn warn(&mut self, warning: Diagnostic) {
        if self.warnings.iter().len() < MAX_WARNINGS {
            self.warnings.push(warning);
        }
    }

    pub(super) fn declare_group(&mut self, name: &str, place: &Place) -> GroupId {
        self.groups.get_index_of(name).unwrap_or_else(|| {
            let group = Group {
                name: name.into(),
                place: place.clone(),
                children: Default::default(),
                parents: Vec::new(),
                hosts: Default::default(),
                vars: Vars::new(),
                priority: 1,
                depth: 0,
                members: OnceLock::new(),
            };
            self.groups.insert_full(Arc::clone(&group.name), group).0
        })
    }

    /// As in Ansible, only a host's first mention can give its port this way.
    pub(super) fn declare_host(
        &mut self,
        name: &str,
        port: Option<u16>,
        place: &Place,
        file: Option<&Arc<Path>>,
    ) {
        if !self.hosts.contains_key(name) {
            let host = Host { file: file.cloned(), ..Host::new(name, place) };
            self.hosts.insert(Arc::clone(&host.name), host);
            self.set_host_vars(name, &Arc::new(port_var(port, place).into_iter().collect()));
        }
    }

    pub(super) fn set_host_vars(&mut self, host: &str, vars: &Arc<Vars>) {
        if !vars.is_empty() {
            self.variable_names.extend(vars.keys().cloned());
            self.hosts[host].vars.push(Arc::clone(vars));
        }
    }

    pub(super) fn set_group_var(&mut self, id: GroupId, name: Arc<str>, value: Node) -> Result<()> {
        let group = &mut self.groups[id];
        if &*name != "ansible_group_priority" {
            self.variable_names.insert(Arc::clone(&name));
            group.vars.insert(name, value);
            return Ok(());
        }
        let priority = match value.to_value()? {
            Value::Float(number) => Some(number as i64),
            other => other.to_string().trim().parse().ok(),
        };
        group.priority = priority.ok_or_else(|| {
            Diagnostic::unparsable(format!("{name} must be a whole number")).at(value.place())
        })?;
        Ok(())
    }

    pub(super) fn join(&mut self, host: &str, group: GroupId) {
        let host = &mut self.hosts[host];
        if self.groups[group].hosts.insert(Arc::clone(&host.name)) {
            host.groups.push(group);
        }
    }

    /// Makes one group a child of another. Returns whether that is news.
    pub(super) fn link(&mut self, parent: GroupId, child: GroupId, place: &Place) -> Result<bool> {
        let name = Arc::clone(&self.groups[child].name);
        if self.groups[parent].children.contains(&name) {
            return Ok(false);
        }
        let has_children = !self.groups[child].children.is_empty();
        if child == ALL
            || child == parent
            || has_children && self.with_ancestors(&[parent]).contains(&child)
        {
            let parent = &self.groups[parent].name;
            let message = format!("`{name}` as a child of `{parent}` would contain itself");
            return Err(Diagnostic::unparsable(message).at(place).into());
        }
        self.groups[parent].children.insert(name);
        self.groups[child].parents.push(parent);
        Ok(true)
    }

    pub(super) fn settle(&mut self) {
        self.settle_groups();
        let is_loose = |host: &Host| host.groups.iter().all(|&id| id <= UNGROUPED);
        self.groups[UNGROUPED].hosts.retain(|name| is_loose(&self.hosts[name]));
        for host in self.hosts.values_mut() {
            host.groups.retain(|&id| id != UNGROUPED);
            if is_loose(host) {
                host.groups.push(UNGROUPED);
                self.groups[UNGROUPED].hosts.insert(Arc::clone(&host.name));
            }
        }
    }

    /// What [`Self::settle`] does, for one host that changed.
    fn settle_host(&mut self, name: &str) {
        if self.hosts[name].groups.iter().all(|&id| id <= UNGROUPED) {
            self.join(name, UNGROUPED);
        }
        let affected = self.with_ancestors(&self.hosts[name].groups);
        let host = &mut self.hosts[name];
        if host.groups.iter().any(|&id| id > UNGROUPED) {
            host.groups.retain(|&id| id != UNGROUPED);
            self.groups[UNGROUPED].hosts.shift_remove(name);
        }
        host.lineage.take();
        for id in affected {
            self.groups[id].members.take();
        }
    }

    /// Puts groups without a parent under `all`, works out depths, and forgets what was derived.
    fn settle_groups(&mut self) {
        for id in UNGROUPED..self.groups.len() {
            if self.groups[id].parents.is_empty() {
                self.groups[id].parents.push(ALL);
                let name = Arc::clone(&self.groups[id].name);
                self.groups[ALL].children.insert(name);
            }
        }
        let mut unseen_parents: Vec<_> = self.groups().map(|group| group.parents.len()).collect();
        let mut ready = vec![ALL];
        while let Some(id) = ready.pop() {
            let group = &self.groups[id];
            for child in group.children.iter().filter_map(|name| self.groups.get_index_of(name)) {
                unseen_parents[child] -= 1;
                if unseen_parents[child] == 0 {
                    ready.push(child);
                }
            }
            let depth = group.parents.iter().map(|&parent| self.groups[parent].depth + 1).max();
            self.groups[id].depth = depth.unwrap_or(0);
            self.groups[id].members.take();
        }
        for host in self.hosts.values_mut() {
            host.lineage.take();
        }
    }
}

fn port_var(port: Option<u16>, place: &Place) -> Option<(Arc<str>, Node)> {
    let data = Data::Typed { value: port?.into(), spelled: port?.to_string().into() };
    Some(("ansible_port".into(), Node::new(data, place.clone())))
}
