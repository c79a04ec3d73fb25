//! From flags to what a command works with, in steps, so that each takes only those that it needs.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, bail};
use itertools::Itertools;

use super::flags::{InventoryFlags, RunFlags, VaultFlags};
use super::terminal::{Terminal, confirm_keys};
use crate::cluster::{self, Site, variables};
use crate::config::Config;
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::engine::{self, Engine, Options, Playbook};
use crate::event::{Event, Sink};
use crate::host::{Fleet, FleetOptions, Route};
use crate::inventory::Inventory;
use crate::report::{Reporter, Style, prompt};
use crate::slurm::hostlist;
use crate::ssh;
use crate::testbed::{Running, Testbed};
use crate::value::Node;
use crate::vault::Vault;

const DEFAULT_INVENTORY: &str = "inventory";

pub fn config(reporter: &Reporter) -> Result<Config> {
    let config = Config::load()?;
    reporter.warn(&config.warnings);
    Ok(config)
}

pub fn vault(flags: &VaultFlags, config: &Config) -> Result<Vault> {
    let VaultFlags { vault_id, vault_password_file, ask_vault_pass } = flags;
    let sources = config.vault_sources(vault_id, vault_password_file, *ask_vault_pass);
    Vault::new(&sources, &prompt::secret)
}

/// Where the inventory is. That also identifies its testbed.
pub fn inventory_sources(flags: &InventoryFlags, config: &Config) -> Result<Vec<PathBuf>> {
    Ok(match (flags.inventory.as_slice(), config.inventory.as_slice()) {
        ([], []) if Path::new(DEFAULT_INVENTORY).exists() => vec![DEFAULT_INVENTORY.into()],
        ([], []) => bail!(Diagnostic::error("there is no inventory").with_hint(
            "name one with -i PATH or in ansible.cfg, or write one with `slurmforge init`"
        )),
        ([], sources) | (sources, _) => sources.to_vec(),
    })
}

/// What the admin wrote, read with no connection.
pub struct Inputs {
    pub config: Config,
    pub vault: Vault,
    pub sources: Vec<PathBuf>,
    pub inventory: Inventory,
}

impl Inputs {
    pub fn load(flags: &InventoryFlags, reporter: &Reporter) -> Result<Self> {
        let config = config(reporter)?;
        let sources = inventory_sources(flags, &config)?;
        let vault = vault(&flags.vault, &config)?;
        let inventory = Inventory::load_with(&sources, &vault, &config)?;
        reporter.warn(inventory.warnings());
        Ok(Self { config, vault, sources, inventory })
    }
}

/// An engine that is ready to run, and has connected to nothing yet.
pub struct Setup {
    pub engine: Engine,
    pub sources: Vec<PathBuf>,
    /// With `--testbed`. The hosts that it leaves out are gone from the engine's inventory.
    pub testbed: Option<Running>,
}

impl Setup {
    /// `options` are the command's own, such as its mode. The flags fill in the rest.
    pub async fn new(flags: &RunFlags, options: Options, reporter: &Arc<Reporter>) -> Result<Self> {
        Self::from_inputs(Inputs::load(&flags.inventory, reporter)?, flags, options, reporter).await
    }

    /// For a command that records work as done. Tags from the environment or ansible.cfg do not
    /// apply to the cluster's roles, and are refused where they would cut `playbook` short.
    pub async fn for_whole_roles(
        flags: &RunFlags,
        options: Options,
        playbook: Option<&Path>,
        reporter: &Arc<Reporter>,
    ) -> Result<Self> {
        let mut inputs = Inputs::load(&flags.inventory, reporter)?;
        let Config { tags, skip_tags, .. } = &mut inputs.config;
        let tags = tags.drain(..).filter(|tag| tag != "all").chain(skip_tags.drain(..)).join(", ");
        if let Some(path) = playbook.filter(|_| !tags.is_empty()) {
            let message = format!(
                "a node would count as done with only a part of {}, because of the tags {tags}",
                path.display()
            );
            bail!(Diagnostic::error(message).with_hint(
                "they come from the environment or from ansible.cfg. To run all of it, put \
                 `ANSIBLE_RUN_TAGS=all ANSIBLE_SKIP_TAGS=,` before the command."
            ));
        }
        Self::from_inputs(inputs, flags, options, reporter).await
    }

    /// For a command that connects to nothing. It asks for no SSH or sudo password, whatever the
    /// flags or ansible.cfg say, so that it also runs where there is no terminal.
    pub async fn offline(
        mut flags: RunFlags,
        options: Options,
        reporter: &Arc<Reporter>,
    ) -> Result<Self> {
        let mut inputs = Inputs::load(&flags.inventory, reporter)?;
        (flags.connection.ask_pass, flags.connection.ask_become_pass) = (false, false);
        (inputs.config.ask_pass, inputs.config.become_ask_pass) = (false, false);
        Self::from_inputs(inputs, &flags, options, reporter).await
    }

    pub async fn from_inputs(
        mut inputs: Inputs,
        flags: &RunFlags,
        options: Options,
        reporter: &Arc<Reporter>,
    ) -> Result<Self> {
        let replace_keys = replaced_hosts(&flags.connection.replace, &inputs.inventory)?;
        let mut testbed = None;
        if flags.testbed {
            let running = Testbed::of(&inputs.sources)?.running().await?;
            inputs.inventory.retain_hosts(|host| !running.left_out.contains(host));
            testbed = Some(running);
        }
        let options = with_flags(options, flags, &inputs, reporter)?;
        let fleet = fleet(&options, replace_keys, testbed.as_ref());
        if options.diff {
            reporter.show_diffs();
        }
        let Inputs { config, vault, sources, inventory } = inputs;
        let engine = Engine::new(inventory, config, vault, options, fleet, reporter.clone())?;
        if testbed.is_some() {
            refuse_local_hosts(&engine)?;
        }
        reporter.set_hosts(engine.limited_hosts());
        Ok(Self { engine, sources, testbed })
    }

    /// For the commands of the built-in cluster, which show changes and not tasks.
    pub fn into_site(self, reporter: &Reporter) -> Result<Site> {
        reporter.warn(&variables::misspelt(&self.engine));
        let testbed =
            self.testbed.map(|it| cluster::Testbed::new(it.addresses, it.slurm_versions, it.salt));
        let site = Site::new(self.engine, &self.sources, testbed)?;
        reporter.set_style(Style::Changes);
        reporter.set_hosts(site.hosts());
        Ok(site)
    }

    /// Reads them all, so that a mistake in the last shows before the first runs.
    pub fn load_playbooks(
        &mut self,
        paths: &[PathBuf],
        reporter: &Reporter,
    ) -> Result<Vec<Playbook>> {
        let mut found = Diagnostics::default();
        let playbooks =
            paths.iter().filter_map(|path| found.keep(self.engine.load(path))).collect_vec();
        reporter.warn(self.engine.inventory().warnings());
        playbooks.iter().for_each(|playbook| reporter.warn(playbook.warnings()));
        found.into_result()?;
        self.engine.check_tags(&playbooks)?;
        Ok(playbooks)
    }

    /// Runs them and shows the recap. Returns the exit code.
    pub async fn run_playbooks(&mut self, paths: &[PathBuf], reporter: &Reporter) -> Result<u8> {
        let mut result = Ok(());
        let playbooks = self.load_playbooks(paths, reporter)?;
        self.engine.gather_only_for(&playbooks);
        for playbook in playbooks {
            result = self.engine.run(&playbook).await;
            // As in Ansible, a playbook in which a host failed is the last.
            if result.is_err() || self.engine.exit_code() != 0 {
                break;
            }
        }
        // As in Ansible, a run that an error cut short has no recap to be taken for a success.
        if result.is_ok() {
            reporter.emit(Event::Recap(self.engine.recap().clone()));
        }
        self.engine.fleet().close().await;
        result.map(|()| self.engine.exit_code())
    }
}

fn with_flags(
    own: Options,
    flags: &RunFlags,
    inputs: &Inputs,
    reporter: &Reporter,
) -> Result<Options> {
    let (connection, config) = (&flags.connection, &inputs.config);
    let extra_vars = engine::extra_vars(&flags.extra_vars, &inputs.vault)?;
    // The testbed needs no password, so it is not worth typing a real one.
    let ask = |is_wanted: bool, question| {
        (is_wanted && !flags.testbed).then(|| prompt::secret(question)).transpose()
    };
    let ssh_password = ask(connection.ask_pass || config.ask_pass, "SSH password")?;
    let question = match ssh_password {
        Some(_) => "sudo password (empty for the SSH password)",
        None => "sudo password",
    };
    let become_password = ask(connection.ask_become_pass || config.become_ask_pass, question)?
        .and_then(
            |typed| if typed.expose().is_empty() { ssh_password.clone() } else { Some(typed) },
        );
    Ok(Options {
        diff: own.diff || config.diff_always,
        limit: flags.limit.clone(),
        extra_vars,
        forks: connection.forks.map(usize::from).or(config.forks),
        connection: connection.connection.clone(),
        remote_user: connection.user.clone(),
        private_key: connection.private_key.clone(),
        ssh_password,
        r#become: connection.r#become,
        become_user: connection.become_user.clone(),
        become_password,
        verbosity: reporter.verbosity(),
        questions: prompt::is_interactive().then(|| Arc::new(Terminal) as _),
        ..own
    })
}

fn fleet(options: &Options, replace_keys: HashSet<Arc<str>>, testbed: Option<&Running>) -> Fleet {
    let defaults = FleetOptions::new(options.mode);
    Fleet::new(FleetOptions {
        client: ssh::Client::new(Arc::new(Terminal)),
        forks: options.forks.unwrap_or(defaults.forks),
        confirm_keys: prompt::is_interactive().then(|| Arc::new(confirm_keys) as _),
        replace_keys,
        testbed: testbed.map(|running| running.destinations.clone()),
        ..defaults
    })
}

/// Names and hostlists, but no patterns: `all` must not turn the check of host keys off.
fn replaced_hosts(lists: &[String], inventory: &Inventory) -> Result<HashSet<Arc<str>>> {
    let names: Vec<_> =
        lists.iter().map(|list| hostlist::expand(list)).flatten_ok().try_collect()?;
    let find = |name: &String| {
        inventory.host(name).map(|host| host.name.clone()).ok_or_else(|| {
            Diagnostic::error(format!("--replace {name}: the inventory has no such host"))
                .suggesting(name, inventory.hosts().map(|host| &*host.name))
        })
    };
    Ok(names.iter().map(find).try_collect()?)
}

/// A server that manages itself has a local connection, and a trial run must not change it. A
/// localhost that is in no group is only where local tasks run.
fn refuse_local_hosts(engine: &Engine) -> Result<(), Diagnostic> {
    let inventory = engine.inventory();
    let is_laptop = |host: &str| {
        matches!(host, "localhost" | "127.0.0.1" | "::1")
            && inventory.group_names(host).iter().all(|group| &**group == "ungrouped")
    };
    let is_local = |host| engine.login(host, false).is_ok_and(|login| login.route == Route::Local);
    let hosts = inventory.members("all").iter();
    let local = hosts.filter(|host| !is_laptop(host) && is_local(host)).collect_vec();
    let Some(first) = local.first() else { return Ok(()) };
    let hosts = hostlist::fold(&local);
    Err(Diagnostic::error(format!("{hosts} would be this machine itself, not a container"))
        .at(inventory.var(first, "ansible_connection").map(Node::place))
        .with_hint("with --testbed, add `-e ansible_connection=ssh`"))
}
