//! Variable precedence. A scope copies nothing: it looks a name up, layer by layer.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use itertools::Itertools;

use super::frame::{Frame, Keyword, Role};
use super::world::{HostState, World, path_value};
use crate::template::{Scope, Var};
use crate::value::{Key, Map, Value, Vars};

/// The magic variables that are worked out when they are asked for.
const COMPUTED: [&str; 17] = [
    "ansible_collection_name",
    "ansible_facts",
    "ansible_parent_role_names",
    "ansible_parent_role_paths",
    "ansible_role_name",
    "ansible_search_path",
    "group_names",
    "groups",
    "hostvars",
    "inventory_dir",
    "inventory_file",
    "inventory_hostname",
    "inventory_hostname_short",
    "playbook_dir",
    "role_name",
    "role_path",
    "vars",
];

pub type VarsFiles = Arc<[Arc<Vars>]>;

/// What a play adds to the variables of its hosts. Cheap to clone.
#[derive(Clone, Default)]
pub struct PlayVars {
    role_defaults: Arc<Vars>,
    pub vars: Arc<Vars>,
    /// The `vars_files`, unless the host has its own in `host_files`.
    pub files: VarsFiles,
    pub host_files: Arc<HashMap<Arc<str>, VarsFiles>>,
    role_vars: Arc<Vars>,
    roles: Arc<Vec<Arc<Role>>>,
    magic: Arc<Map>,
}

impl PlayVars {
    pub fn new(vars: Vars) -> Self {
        let mut play = Self { vars: Arc::new(vars), ..Self::default() };
        play.name_roles();
        play
    }

    /// Lets the whole play see a role's defaults and variables.
    pub fn publish(&mut self, role: &Arc<Role>) {
        for each in role.all_dependencies().into_iter().chain([&**role]) {
            Arc::make_mut(&mut self.role_defaults).extend(each.defaults.clone());
            Arc::make_mut(&mut self.role_vars).extend(each.vars.clone());
        }
        Arc::make_mut(&mut self.roles).push(Arc::clone(role));
        self.name_roles();
    }

    pub fn set_magic(&mut self, name: &str, value: impl Into<Value>) {
        Arc::make_mut(&mut self.magic).set(name, value);
    }

    fn name_roles(&mut self) {
        let own: Vec<_> = self.roles.iter().map(|role| role.qualified_name()).collect();
        let needed = self.roles.iter().flat_map(|role| role.all_dependencies());
        let needed: Vec<_> = needed.map(Role::qualified_name).unique().collect();
        let all: Vec<_> = needed.iter().chain(&own).unique().cloned().collect();
        self.set_magic("role_names", own.clone());
        self.set_magic("ansible_play_role_names", own);
        self.set_magic("ansible_dependent_role_names", needed);
        self.set_magic("ansible_role_names", all);
    }
}

/// A point in a run, from which each host has a scope. Cheap to clone.
#[derive(Clone)]
pub struct View {
    pub world: Arc<World>,
    /// `None` outside any play.
    pub play: Option<Arc<PlayVars>>,
    pub frame: Arc<Frame>,
    /// The variables of the loops around the task, and of its own.
    pub bindings: Arc<Map>,
}

impl View {
    pub fn new(world: &Arc<World>, play: &Arc<PlayVars>, frame: &Arc<Frame>) -> Self {
        Self { play: Some(Arc::clone(play)), frame: Arc::clone(frame), ..Self::outside(world) }
    }

    pub fn outside(world: &Arc<World>) -> Self {
        let frame = Arc::clone(&world.outside);
        Self { world: Arc::clone(world), play: None, frame, bindings: Arc::default() }
    }

    pub fn binding(&self, more: &Map) -> Self {
        let mut view = self.clone();
        if !more.is_empty() {
            Arc::make_mut(&mut view.bindings).extend(more.clone());
        }
        view
    }

    pub fn of(&self, host: &Arc<str>) -> Arc<HostScope> {
        self.with_state(host, self.world.state(host))
    }

    /// The scope of a host whose variables have moved on from the world's.
    pub fn with_state(&self, host: &Arc<str>, state: Arc<HostState>) -> Arc<HostScope> {
        Arc::new(HostScope { view: self.clone(), host: Some(Arc::clone(host)), state })
    }

    pub fn hostless(&self) -> Arc<dyn Scope> {
        Arc::new(HostScope { view: self.clone(), host: None, state: Arc::default() })
    }
}

pub struct HostScope {
    pub view: View,
    pub host: Option<Arc<str>>,
    pub state: Arc<HostState>,
}

enum Layer<'a> {
    Written(&'a Vars),
    Finished(&'a Map),
    Inventory(&'a str),
}

impl HostScope {
    /// Every source of variables, the strongest first.
    fn layers(&self) -> impl Iterator<Item = Layer<'_>> {
        use Layer::{Finished, Inventory, Written};
        let View { world, play, frame, bindings } = &self.view;
        let (play, host) = (play.as_deref(), self.host.as_deref());
        let files =
            play.map(|play| host.and_then(|h| play.host_files.get(h)).unwrap_or(&play.files));
        ([Finished(bindings), Finished(&world.magic)].into_iter())
            .chain(play.map(|play| Finished(&play.magic)))
            .chain([Written(&world.extra_vars)])
            .chain(frame.include_vars.iter().rev().map(|vars| Written(vars)))
            .chain([Written(&frame.role_vars.parameters), Finished(&self.state.set)])
            .chain([Written(&self.state.included)])
            .chain(frame.vars.iter().rev().map(|vars| Written(vars)))
            .chain([Written(&frame.role_vars.vars)])
            .chain(play.map(|play| Written(&play.role_vars)))
            .chain(files.into_iter().flat_map(|files| files.iter().rev()).map(|vars| Written(vars)))
            .chain(play.map(|play| Written(&play.vars)))
            .chain(world.injects_facts.then(|| Finished(&self.state.injected)))
            .chain(host.map(Inventory))
            .chain([Written(&frame.role_vars.defaults)])
            .chain(play.map(|play| Written(&play.role_defaults)))
    }

    /// A variable that something defines, as opposed to one that is worked out.
    pub fn defined(&self, name: &str) -> Option<Var> {
        self.layers().find_map(|layer| match layer {
            Layer::Written(vars) => vars.get(name).cloned().map(Var::Node),
            Layer::Finished(values) => values.get(name).cloned().map(Var::Value),
            Layer::Inventory(host) => {
                self.view.world.inventory().var(host, name).cloned().map(Var::Node)
            }
        })
    }

    fn computed(&self, name: &str) -> Option<Var> {
        let View { world, frame, .. } = &self.view;
        let host = self.host.as_ref();
        let file = || world.inventory().host(host?)?.file.as_deref();
        let includers = || {
            let (own, outer) = frame.roles.split_last()?;
            (own.is_included && !outer.is_empty()).then(|| outer.iter().rev())
        };
        Some(Var::Value(match name {
            "hostvars" => return Some(Var::Hostvars),
            "vars" => return Some(Var::Vars),
            "groups" => world.groups().clone(),
            "ansible_facts" if let Some(replaced) = self.state.set.get(name) => replaced.clone(),
            "ansible_facts" => host.map(|_| Value::Map(Arc::clone(&self.state.facts)))?,
            "inventory_hostname" => Arc::clone(host?).into(),
            "inventory_hostname_short" => short_name(host?).into(),
            "group_names" => world.inventory().group_names(host?).into(),
            "inventory_file" => path_value(file()?),
            "inventory_dir" => path_value(file()?.parent()?),
            "playbook_dir" => path_value(frame.playbook_dir()),
            "ansible_search_path" => frame.search_path().iter().map(|p| path_value(p)).collect(),
            "role_name" => frame
                .role()
                .map(|role| if role.collection.is_some() { &role.name } else { &role.asked })?
                .clone()
                .into(),
            "role_path" => path_value(&frame.role()?.path),
            "ansible_role_name" => frame.role()?.qualified_name().into(),
            "ansible_collection_name" => frame.role()?.collection.clone().into(),
            "ansible_parent_role_names" => includers()?.map(|role| role.qualified_name()).collect(),
            "ansible_parent_role_paths" => {
                includers()?.map(|role| path_value(&role.path)).collect()
            }
            _ => return None,
        }))
    }

    /// In a task, the connection variables tell how the host is reached even if nothing sets them.
    fn connection_default(&self, name: &str) -> Option<Var> {
        let host = self.host.as_ref().filter(|_| self.view.play.is_some())?;
        let keyword = |keyword| self.view.frame.settings(keyword).next().cloned();
        let set = match name {
            "ansible_host" => {
                self.defined("ansible_ssh_host").or(Some(Var::Value(host.clone().into())))
            }
            "ansible_ssh_host" => self.get("ansible_host"),
            "ansible_ssh_port" => self.get("ansible_port"),
            "ansible_port" => {
                self.defined("ansible_ssh_port").or(keyword(Keyword::Port).map(Var::Node))
            }
            "ansible_user" | "ansible_ssh_user" => (self.defined("ansible_ssh_user"))
                .or_else(|| self.defined("ansible_user"))
                .or_else(|| keyword(Keyword::RemoteUser).map(Var::Node)),
            "ansible_connection" => keyword(Keyword::Connection).map(Var::Node),
            _ => return None,
        };
        set.or_else(|| self.view.world.connection_defaults.get(name).cloned().map(Var::Value))
    }
}

impl Scope for HostScope {
    fn get(&self, name: &str) -> Option<Var> {
        self.computed(name).or_else(|| self.defined(name)).or_else(|| self.connection_default(name))
    }

    fn names(&self) -> Vec<Arc<str>> {
        let text = |key: &Key| Arc::from(key.to_string());
        let layers: Vec<Vec<Arc<str>>> = (self.layers())
            .map(|layer| match layer {
                Layer::Written(vars) => vars.keys().cloned().collect(),
                Layer::Finished(values) => values.keys().map(text).collect(),
                Layer::Inventory(host) => {
                    self.view.world.inventory().vars(host).into_keys().collect()
                }
            })
            .collect();
        // These two would hold themselves.
        let computed = COMPUTED.into_iter().filter(|name| !matches!(*name, "hostvars" | "vars"));
        let computed = computed.filter(|name| self.computed(name).is_some()).map(Arc::from);
        layers.into_iter().rev().flatten().chain(computed).unique().collect()
    }

    fn hosts(&self) -> Vec<Arc<str>> {
        self.view.world.inventory().hosts().map(|host| Arc::clone(&host.name)).collect()
    }

    fn of_host(&self, host: &str) -> Option<Arc<dyn Scope>> {
        let world = &self.view.world;
        Some(View::outside(world).of(&world.inventory().host(host)?.name))
    }

    fn search_path(&self) -> Vec<PathBuf> {
        self.view.frame.search_path()
    }

    fn action(&self) -> Option<&str> {
        self.view.frame.action.as_deref()
    }

    fn select(&self, pattern: &str) -> anyhow::Result<Vec<Arc<str>>> {
        Ok(self.view.world.inventory().select(pattern)?.hosts)
    }

    fn hostvars_version(&self) -> Option<u64> {
        Some(self.view.world.version)
    }
}

fn short_name(host: &str) -> &str {
    match host.parse::<std::net::IpAddr>() {
        Ok(_) => host,
        Err(_) => host.split('.').next().unwrap_or(host),
    }
}
