//! Plays, roles, tasks, handlers and variable precedence. Knows nothing of Slurm.
//!
//! `load` turns files into a [`Playbook`], and refuses what could not run. `run` takes hosts
//! through it in lockstep, and `job` is one task on one host. Jobs read a snapshot of the `world`
//! through a `scope`, and hand back the changes that they want made to it.

mod actions;
mod fact_use;
mod frame;
mod job;
mod load;
mod login;
mod options;
mod playbook;
mod run;
mod scope;
mod tag_use;
mod tags;
mod words;
mod world;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

pub use actions::{ACTIONS, ActionDoc};
use anyhow::Result;
pub use load::{RolePlay, RoleUse};
pub use options::{Options, Questions, extra_vars};
pub use playbook::Playbook;

use crate::config::Config;
use crate::diagnostic::{Diagnostic, Kind};
use crate::event::{Events, Recap};
use crate::host::{Fleet, Login, Mode, Probe};
use crate::inventory::Inventory;
use crate::sync::lock;
use crate::template::{self, Scope, Templar};
use crate::value::{Map, Node, Vars};
use crate::vault::Vault;
use crate::yaml;
use fact_use::FactUse;
use load::Loader;
use scope::View;
use tags::TagFilter;
use world::{Effect, World};

/// Runs playbooks. Facts, failures and counts carry over from one run to the next.
pub struct Engine {
    shared: Arc<Shared>,
    world: Arc<World>,
    recap: Recap,
    failed: HashSet<Arc<str>>,
    unreachable: HashSet<Arc<str>>,
    excluded: HashSet<Arc<str>>,
}

/// What stays the same for the engine's life.
struct Shared {
    config: Config,
    options: Options,
    vault: Vault,
    fleet: Fleet,
    events: Events,
    templar: Templar,
    /// For guesses: it runs no command and makes no password.
    quiet_templar: Templar,
    tags: TagFilter,
    /// The playbooks, roles and task files that have been read.
    files: Mutex<HashMap<PathBuf, Node>>,
    vars_files: Mutex<HashMap<PathBuf, VarsFile>>,
}

/// A file's bytes, and the variables that they were parsed to.
type VarsFile = (Vec<u8>, Arc<Vars>);

impl Engine {
    pub fn new(
        inventory: Inventory,
        config: Config,
        vault: Vault,
        mut options: Options,
        fleet: Fleet,
        events: Events,
    ) -> Result<Self> {
        options.diff |= config.diff_always;
        options.forks = options.forks.or(config.forks);
        if let Some(name) = options.connection.as_ref().or(config.connection.as_ref()) {
            login::check_keyword(frame::Keyword::Connection, name)?;
        }
        let templar = Templar::new(
            vault.clone(),
            template::Options {
                dry: options.mode == Mode::Plan,
                ansible_managed: Some(config.ansible_managed.clone()),
                pending_files: fleet.pending_files().clone(),
            },
        );
        let tags = TagFilter::new(
            config.tags.iter().chain(&options.tags).cloned(),
            config.skip_tags.iter().chain(&options.skip_tags).cloned(),
        );
        let quiet_templar = templar.without_effects();
        let (files, vars_files) = Default::default();
        let shared = Arc::new(Shared {
            config,
            options,
            vault,
            fleet,
            events,
            templar,
            quiet_templar,
            tags,
            files,
            vars_files,
        });
        let world = Arc::new(World::new(inventory, &shared));
        let (recap, failed, unreachable, excluded) = Default::default();
        let engine = Self { shared, world, recap, failed, unreachable, excluded };
        engine.check_limit()?;
        Ok(engine)
    }

    /// An engine with the same options and connections, for other hosts.
    pub fn with_inventory(&self, inventory: Inventory) -> Result<Self> {
        self.derive(inventory, self.options().clone(), self.events().clone())
    }

    /// An engine with the same inputs and connections, which can run while this one does. With a
    /// host, it is limited to that. It asks the user nothing.
    pub fn sibling(&self, host: Option<&str>, events: Events) -> Result<Self> {
        let limit = host.map(Into::into).or_else(|| self.options().limit.clone());
        let options = Options { limit, questions: None, ..self.options().clone() };
        self.derive(self.inventory().clone(), options, events)
    }

    fn derive(&self, inventory: Inventory, options: Options, events: Events) -> Result<Self> {
        let Shared { config, vault, fleet, .. } = &*self.shared;
        Self::new(inventory, config.clone(), vault.clone(), options, fleet.clone(), events)
    }

    /// The hosts of all its plays, as far as they are known before it runs.
    pub fn hosts_of(&self, playbook: &Playbook) -> HashSet<Arc<str>> {
        let plays = playbook.plays.iter().map(|play| run::preview(self, play));
        plays.flat_map(|play| HashSet::clone(&play.hosts)).collect()
    }

    /// Reads a playbook. The error has everything that would stop it from running.
    pub fn load(&mut self, playbook: &Path) -> Result<Playbook> {
        let playbook = Loader::new(&self.shared, &self.world).playbook(playbook)?;
        // What is wrong in any play's group_vars shows now, and the first play's stay in force.
        for play in playbook.plays.iter().rev() {
            self.enter_folder(play.frame.playbook_dir())?;
        }
        Ok(playbook)
    }

    /// As [`Self::load`], for plays that are only roles.
    pub fn load_roles(&self, plays: &[RolePlay]) -> Result<Playbook> {
        Loader::new(&self.shared, &self.world).role_plays(plays)
    }

    /// Spares the hosts the facts that nothing in these playbooks can read. No other may run after.
    pub fn gather_only_for(&mut self, playbooks: &[Playbook]) {
        let used = FactUse::of(&self.shared, &self.world, playbooks);
        let filter = used.as_ref().map(|used| &used.facts);
        tracing::debug!(?filter, "the facts that plays gather");
        self.world_mut().fact_use = used.map(Arc::new);
    }

    /// What gathering facts asks a host, in a play with no settings of its own.
    pub fn fact_probes(&self) -> Vec<Probe> {
        crate::modules::fact_probes(&self.world.fact_filter())
    }

    /// Runs the plays. A host's failure is no error: it shows in the recap and the exit code.
    pub async fn run(&mut self, playbook: &Playbook) -> Result<()> {
        run::playbook(self, playbook).await
    }

    pub fn recap(&self) -> &Recap {
        &self.recap
    }

    pub fn exit_code(&self) -> u8 {
        match (self.unreachable.is_empty(), self.failed.is_empty()) {
            (false, _) => Kind::Unreachable.exit_code(),
            (_, false) => Kind::HostFailed.exit_code(),
            _ => 0,
        }
    }

    /// Whether the host failed or was unreachable, so that later plays leave it out.
    pub fn has_failed(&self, host: &str) -> bool {
        self.failed.contains(host) || self.unreachable.contains(host)
    }

    /// Makes later plays leave the host out, without counting that as a failure.
    pub fn exclude(&mut self, host: &str) {
        self.excluded.insert(host.into());
    }

    pub fn inventory(&self) -> &Inventory {
        self.world.inventory()
    }

    pub fn templar(&self) -> &Templar {
        &self.shared.templar
    }

    pub fn fleet(&self) -> &Fleet {
        &self.shared.fleet
    }

    pub fn options(&self) -> &Options {
        &self.shared.options
    }

    pub fn config(&self) -> &Config {
        &self.shared.config
    }

    pub fn vault(&self) -> &Vault {
        &self.shared.vault
    }

    pub fn events(&self) -> &Events {
        &self.shared.events
    }

    /// Whether `--tags` and `--skip-tags` let a task with these tags run.
    pub fn admits_tags(&self, tags: &[String]) -> bool {
        self.shared.tags.admits(tags)
    }

    /// The hosts that `--limit` admits, in the inventory's order.
    pub fn limited_hosts(&self) -> Vec<Arc<str>> {
        // `new` has refused a limit that does not parse.
        self.within_limit(self.inventory().members("all").to_vec()).unwrap_or_default()
    }

    /// A host's variables outside any play: the inventory's, facts, extra and magic variables.
    pub fn scope(&self, host: &str) -> Arc<dyn Scope> {
        View::outside(&self.world).of(&host.into())
    }

    /// How to reach a host, by its variables, the flags and the configuration.
    pub fn login(&self, host: &str, as_root: bool) -> Result<Login> {
        let scope = View::outside(&self.world).of(&host.into());
        login::Resolver::new(&self.shared, &self.shared.templar, &scope, &scope).outside(as_root)
    }

    /// Sets variables as `set_fact` would.
    pub fn set_host_vars(&mut self, host: &str, vars: Map) {
        self.world_mut().state_mut(host).apply(&Effect::SetFacts { vars, cacheable: false });
    }

    /// The facts that have been gathered from a host: its `ansible_facts`.
    pub fn facts(&self, host: &str) -> Arc<Map> {
        Arc::clone(&self.world.state(host).facts)
    }

    fn world_mut(&mut self) -> &mut World {
        World::edit(&mut self.world)
    }

    /// Makes this the playbook's folder, whose group_vars and host_vars count. True if it is new.
    fn enter_folder(&mut self, folder: &Path) -> Result<bool> {
        let (folder, shared) = (frame::absolute(folder), Arc::clone(&self.shared));
        if self.world.outside.folders.first() == Some(&folder) {
            return Ok(false);
        }
        if !crate::files::is_built_in(&folder) {
            shared.fleet.set_local_folder(&folder);
        }
        self.world_mut().enter_folder(&folder, &shared.vault)?;
        Ok(true)
    }

    fn within_limit(&self, mut hosts: Vec<Arc<str>>) -> Result<Vec<Arc<str>>> {
        if let Some(limit) = &self.options().limit {
            let admitted: HashSet<_> =
                self.inventory().select_limit(limit)?.hosts.into_iter().collect();
            hosts.retain(|host| admitted.contains(host));
        }
        Ok(hosts)
    }

    fn check_limit(&self) -> Result<()> {
        let Some(limit) = &self.options().limit else { return Ok(()) };
        let selection = self.inventory().select_limit(limit)?;
        if selection.hosts.is_empty() {
            let mut found = Diagnostic::error(format!("--limit {limit} matches no host"));
            let first = selection.unmatched.first();
            found.hint = first.and_then(|it| self.inventory().unmatched_warning(it).hint.clone());
            return Err(found.into());
        }
        for part in selection.unmatched {
            self.shared.warn(Diagnostic::warning(format!("`{part}` in --limit matches no host")));
        }
        Ok(())
    }
}

impl Shared {
    fn warn(&self, warning: Diagnostic) {
        self.events.emit(crate::event::Event::Diagnostic(warning.with_kind(Kind::Warning)));
    }

    /// Hosts move on meanwhile, so what was seen of them no longer counts.
    async fn wait(&self, seconds: f64) {
        tokio::time::sleep(std::time::Duration::from_secs_f64(seconds)).await;
        self.fleet.note_wait();
    }

    /// The user's answer, or `None` if there is nobody to ask.
    async fn ask(&self, question: String, hidden: bool) -> Result<Option<String>> {
        let Some(questions) = self.options.questions.clone() else { return Ok(None) };
        self.fleet.note_wait();
        let ask = move || match hidden {
            true => Ok(questions.secret(&question)?.expose().to_owned()),
            false => questions.line(&question),
        };
        tokio::task::spawn_blocking(ask).await?.map(Some)
    }

    /// A file of variables, parsed once for all hosts, and again if a task has rewritten it.
    fn vars_file(&self, path: &Path) -> Result<Arc<Vars>> {
        let bytes = crate::files::read(path)?;
        if let Some((_, vars)) = lock(&self.vars_files).get(path).filter(|(old, _)| *old == bytes) {
            return Ok(Arc::clone(vars));
        }
        let vars = Arc::new(yaml::load_vars(path, &self.vault)?);
        lock(&self.vars_files).insert(path.into(), (bytes, Arc::clone(&vars)));
        Ok(vars)
    }
}

fn is_variable_name(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit())
        && name.chars().all(|c| c.is_alphanumeric() || c == '_')
}
