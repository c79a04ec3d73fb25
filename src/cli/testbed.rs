//! `slurmforge testbed`

use std::io::{self, IsTerminal};
use std::num::NonZeroUsize;
use std::os::unix::process::CommandExt;
use std::sync::Arc;

use anyhow::{Context, Result};

use super::flags::InventoryFlags;
use super::setup::{self, Inputs};
use crate::event::Events;
use crate::report::Reporter;
use crate::slurm::hostlist;
use crate::testbed::{Layout, Listing, Sample, Testbed, UpOptions};

/// Run a container for each host of the inventory, to try changes on
///
/// Other commands work on these containers when given --testbed. Needs Docker or Podman.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  slurmforge testbed up
  slurmforge apply --testbed
  slurmforge testbed exec login01 -- sinfo
  slurmforge testbed down")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Add containers for new hosts, start stopped ones, and keep the others
    ///
    /// The options are remembered until `down`.
    #[command(after_help = "\
Examples:
  slurmforge testbed up -i inventory
  slurmforge testbed up --per-group 2 --package htop")]
    Up(Up),
    /// Remove the testbed, or only some hosts' containers
    #[command(after_help = "\
Examples:
  slurmforge testbed down
  slurmforge testbed down 'gpu[01-02]'")]
    Down {
        /// Remove only these hosts or hostlists; the next `up` makes them again, blank
        #[arg(value_name = "HOST")]
        hosts: Vec<String>,

        #[command(flatten)]
        inventory: InventoryFlags,
    },
    /// Run a command as root in a host's container, and exit with its code
    #[command(after_help = "\
Examples:
  slurmforge testbed exec login01
  slurmforge testbed exec login01 -- srun --gres=gpu:1 hostname")]
    Exec {
        /// The host's name in the inventory
        host: String,

        /// The program and its arguments [default: a shell]
        #[arg(last = true, value_name = "COMMAND")]
        argv: Vec<String>,

        #[command(flatten)]
        inventory: InventoryFlags,
    },
    /// Show each host's container, address and state
    #[command(after_help = "\
Examples:
  slurmforge testbed list")]
    List(InventoryFlags),
    /// Print an OpenSSH configuration that reaches the containers and nothing else
    #[command(after_help = "\
Examples:
  slurmforge testbed ssh-config > testbed.ssh")]
    SshConfig(InventoryFlags),
}

#[derive(clap::Args)]
struct Up {
    /// Take only this many hosts of each group, and all controllers
    #[arg(long, value_name = "N")]
    per_group: Option<NonZeroUsize>,

    /// Take every host again, after --per-group
    #[arg(long, conflicts_with = "per_group")]
    all_hosts: bool,

    /// Install Python in the containers, which Ansible needs
    #[arg(long)]
    with_python: bool,

    /// Offer the newer Slurm release too, even if slurm_version does not ask for it
    #[arg(long)]
    newer_slurm: bool,

    /// Offer Slurm's source, and what builds it
    #[arg(long)]
    slurm_source: bool,

    /// Offer this Debian package too; may be repeated
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    package: Vec<String>,

    #[command(flatten)]
    inventory: InventoryFlags,
}

pub async fn run(args: Args, reporter: &Arc<Reporter>) -> Result<u8> {
    // Only `up` reads the inventory, so that a broken one can still be taken down.
    let testbed = |flags| Testbed::of(&setup::inventory_sources(flags, &setup::config(reporter)?)?);
    match &args.command {
        Command::Up(up) => {
            let inputs = Inputs::load(&up.inventory, reporter)?;
            let (layout, warnings) = Layout::of(&inputs.inventory, &inputs.vault)?;
            reporter.warn(&warnings);
            let events: Events = reporter.clone();
            Testbed::of(&inputs.sources)?.up(&layout, &up.options(), &events).await?;
        }
        Command::Down { hosts, inventory } if hosts.is_empty() => {
            testbed(inventory)?.down().await?
        }
        Command::Down { hosts, inventory } => {
            testbed(inventory)?.remove_hosts(&hostlist::expand(&hosts.join(","))?).await?
        }
        Command::Exec { host, argv, inventory } => {
            let shell = ["bash".into(), "--login".into()];
            let argv = if argv.is_empty() { &shell[..] } else { argv };
            let terminal = io::stdin().is_terminal() && io::stdout().is_terminal();
            let mut command = testbed(inventory)?.command(host, argv, terminal).await?;
            // It takes this process's place, and with that its streams, signals and exit code.
            return Err(command.exec()).context("cannot run the container engine");
        }
        Command::List(inventory) => list(&testbed(inventory)?.list().await?, reporter),
        Command::SshConfig(inventory) => {
            reporter.print(&testbed(inventory)?.running().await?.ssh_config()?);
        }
    }
    Ok(0)
}

impl Up {
    fn options(&self) -> UpOptions {
        let sample = match self.per_group {
            Some(count) => Sample::PerGroup(count),
            None if self.all_hosts => Sample::All,
            None => Sample::Remembered,
        };
        let Self { with_python, newer_slurm, slurm_source, .. } = *self;
        UpOptions { sample, with_python, newer_slurm, slurm_source, packages: self.package.clone() }
    }
}

fn list(hosts: &[Listing], reporter: &Reporter) {
    let width = hosts.iter().map(|listing| listing.host.len()).max().unwrap_or(0);
    for listing in hosts {
        let Listing { host, container, address, state } = listing;
        if reporter.is_json() {
            reporter.print_json(listing);
        } else {
            reporter.print(&format!("{host:width$}  {address:15}  {state:8}  {container}"));
        }
    }
}
