//! What a run has learnt so far. Jobs share a snapshot of it, which changes only between tasks.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use anyhow::Result;

use super::Shared;
use super::fact_use::FactUse;
use super::frame::{Frame, absolute};
use crate::diagnostic::Place;
use crate::host::Mode;
use crate::inventory::Inventory;
use crate::value::{Map, Value, Vars};
use crate::vault::Vault;

/// The release of ansible-core whose behaviour playbooks get.
const ANSIBLE_VERSION: (u32, u32, u32) = (2, 19, 0);

static NEXT_VERSION: AtomicU64 = AtomicU64::new(0);

#[derive(Clone)]
pub struct World {
    inventory: Arc<Inventory>,
    states: HashMap<Arc<str>, Arc<HostState>>,
    groups: OnceLock<Value>,
    pub extra_vars: Arc<Vars>,
    /// The magic variables that are the same for a whole run.
    pub magic: Arc<Map>,
    /// The connection variables that a task sees where nothing defines them.
    pub connection_defaults: Arc<Map>,
    pub injects_facts: bool,
    /// `None` if plays are to gather all facts.
    pub fact_use: Option<Arc<FactUse>>,
    /// The frame of `hostvars`, which belongs to no task.
    pub outside: Arc<Frame>,
    /// Differs between any two worlds whose variables differ.
    pub version: u64,
}

/// The variables that tasks have given a host.
#[derive(Clone, Default)]
pub struct HostState {
    /// `ansible_facts`.
    pub facts: Arc<Map>,
    /// The facts under their own names, such as `ansible_kernel`.
    pub injected: Arc<Map>,
    pub included: Arc<Vars>,
    /// From `set_fact` and `register`.
    pub set: Map,
    pub has_gathered: bool,
    /// A plan could not follow a task that may have defined variables.
    pub has_unseen_vars: bool,
}

/// A change that a task makes to the world.
#[derive(Clone)]
pub enum Effect {
    Facts(Map),
    SetFacts { vars: Map, cacheable: bool },
    IncludeVars(Arc<Vars>),
    UnseenVars,
    AddHost { name: String, groups: Vec<String>, vars: Vars, place: Place },
    GroupBy { group: String, parents: Vec<String>, place: Place },
}

impl HostState {
    /// Makes the part of a change that is about one host's variables.
    pub fn apply(&mut self, effect: &Effect) {
        match effect {
            Effect::Facts(facts) => self.learn(facts),
            Effect::SetFacts { vars, cacheable } => {
                self.set.extend(vars.clone());
                if *cacheable {
                    self.learn(vars);
                }
            }
            Effect::IncludeVars(vars) => {
                Arc::make_mut(&mut self.included).extend(Vars::clone(vars))
            }
            Effect::UnseenVars => self.has_unseen_vars = true,
            Effect::AddHost { .. } | Effect::GroupBy { .. } => {}
        }
    }

    pub fn clear_facts(&mut self) {
        (self.facts, self.injected, self.has_gathered) = Default::default();
    }

    fn learn(&mut self, facts: &Map) {
        let namespaced = Arc::make_mut(&mut self.facts);
        for (key, value) in facts.iter() {
            let short = key.as_str().and_then(|name| name.strip_prefix("ansible_"));
            let key = short.filter(|name| *name != "local").map_or_else(|| key.clone(), Into::into);
            namespaced.insert(key, value.clone());
        }
        Arc::make_mut(&mut self.injected).extend(facts.clone());
    }
}

impl World {
    pub fn new(inventory: Inventory, shared: &Shared) -> Self {
        let Shared { options, config, tags, .. } = shared;
        let (major, minor, revision) = ANSIBLE_VERSION;
        let full = format!("{major}.{minor}.{revision}");
        let version = Map::new().with("string", &full).with("full", &full);
        let version = version.with("major", major).with("minor", minor).with("revision", revision);
        let sources = inventory.sources().iter().map(|source| path_value(source));
        let mut magic = Map::new()
            // A plan shows what an apply would do, so it does not take check mode's branches.
            .with("ansible_check_mode", options.mode == Mode::Check)
            .with("ansible_diff_mode", options.diff)
            .with("ansible_forks", options.forks.unwrap_or(5))
            .with("ansible_verbosity", u32::from(options.verbosity))
            .with("ansible_run_tags", tags.run.clone())
            .with("ansible_skip_tags", tags.skip.clone())
            .with("ansible_config_file", config.file.as_deref().map(path_value))
            .with("ansible_inventory_sources", Value::from_iter(sources))
            .with("ansible_playbook_python", "/usr/bin/python3")
            .with("ansible_version", version);
        magic.extend(options.limit.iter().map(|limit| ("ansible_limit".into(), limit.into())));

        let connection = options.connection.as_ref().or(config.connection.as_ref());
        let user = options.remote_user.as_ref().or(config.remote_user.as_ref());
        let mut defaults = Map::new()
            .with("ansible_connection", connection.map_or("ssh", String::as_str))
            .with("ansible_user", user)
            .with("ansible_ssh_user", user)
            .with("ansible_port", config.remote_port);
        defaults.retain(|_, value| *value != Value::Null);
        Self {
            inventory: Arc::new(inventory),
            states: HashMap::new(),
            groups: OnceLock::new(),
            extra_vars: Arc::new(options.extra_vars.clone()),
            magic: Arc::new(magic),
            connection_defaults: Arc::new(defaults),
            injects_facts: config.inject_facts_as_vars,
            fact_use: None,
            outside: Arc::default(),
            version: NEXT_VERSION.fetch_add(1, Ordering::Relaxed),
        }
    }

    /// The only way to change a world that is shared, so that its version stays true.
    pub fn edit(world: &mut Arc<Self>) -> &mut Self {
        let world = Arc::make_mut(world);
        world.version = NEXT_VERSION.fetch_add(1, Ordering::Relaxed);
        world
    }

    /// The `filter` with which plays gather facts. An empty one lets all pass.
    pub fn fact_filter(&self) -> Vec<String> {
        self.fact_use.iter().flat_map(|used| used.facts.iter().cloned()).collect()
    }

    pub fn inventory(&self) -> &Inventory {
        &self.inventory
    }

    pub fn state(&self, host: &str) -> Arc<HostState> {
        self.states.get(host).cloned().unwrap_or_default()
    }

    pub fn state_mut(&mut self, host: &str) -> &mut HostState {
        Arc::make_mut(self.states.entry(host.into()).or_default())
    }

    /// The `groups` variable.
    pub fn groups(&self) -> &Value {
        self.groups.get_or_init(|| {
            let members = |name| Value::from_iter(self.inventory.members(name).iter().cloned());
            let groups = self.inventory.groups().map(|group| (&*group.name, members(&group.name)));
            groups.collect::<Map>().into()
        })
    }

    pub fn apply(&mut self, host: &str, effect: &Effect) -> Result<()> {
        match effect {
            Effect::AddHost { name, groups, vars, place } => {
                self.inventory_mut().add_host(name, groups, vars.clone(), place)
            }
            Effect::GroupBy { group, parents, place } => {
                self.inventory_mut().add_to_group(host, group, parents, place)
            }
            _ => {
                self.state_mut(host).apply(effect);
                Ok(())
            }
        }
    }

    pub fn enter_folder(&mut self, folder: &Path, vault: &Vault) -> Result<()> {
        self.outside =
            Arc::new(Frame { folders: [PathBuf::from(folder)].into(), ..<_>::default() });
        Arc::make_mut(&mut self.inventory).add_playbook_vars(folder, vault)
    }

    fn inventory_mut(&mut self) -> &mut Inventory {
        self.groups.take();
        Arc::make_mut(&mut self.inventory)
    }
}

pub fn path_value(path: &Path) -> Value {
    absolute(path).to_string_lossy().as_ref().into()
}
