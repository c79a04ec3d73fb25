//! `slurmforge upgrade`

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;

use super::flags::RunFlags;
use super::setup::Setup;
use crate::cluster::{Budget, UpgradeOptions};
use crate::engine::Options;
use crate::host::Mode;
use crate::report::Reporter;

/// Roll out new versions, and the changes that need empty nodes, without losing a job
///
/// It applies first. A new Slurm goes to slurmdbd, the controllers, the nodes and the login hosts,
/// while jobs run on. For anything else, each node is drained, updated, tested and resumed. If it is
/// interrupted, the same command goes on, from any machine.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  slurmforge upgrade --check
  slurmforge upgrade --max-unavailable 20% --staging gpu_test
  slurmforge upgrade --os --reboot
  slurmforge upgrade --run firmware.yml --reboot
  slurmforge upgrade --abort")]
pub struct Args {
    /// Only make the checks, and show the steps
    #[arg(short = 'C', long)]
    check: bool,

    /// How many nodes of each partition may be out of service, and how many of all get a new Slurm at once
    #[arg(long, value_name = "N|N%", default_value = "10%")]
    max_unavailable: Budget,

    /// Stop once this many nodes have failed
    #[arg(long, value_name = "N", default_value = "1")]
    max_failures: NonZeroUsize,

    /// The nodes that must all pass before any other starts [default: a canary of each kind]
    #[arg(long, value_name = "PATTERN")]
    staging: Option<String>,

    /// Give a node a new Slurm only once it is empty
    #[arg(long)]
    drain: bool,

    /// Accept a new Slurm that lacks this plugin for `srun --mpi`
    #[arg(long = "without-plugin", value_name = "NAME", value_delimiter = ',')]
    #[arg(value_parser = ["mpi_pmix", "mpi_pmi2"])]
    without_plugins: Vec<String>,

    /// Also update every host's operating system, without Slurm and the NVIDIA driver
    #[arg(long)]
    os: bool,

    /// Also run this playbook on each host that it has a play for
    #[arg(long = "run", value_name = "PLAYBOOK")]
    playbook: Option<PathBuf>,

    /// Reboot each host after --os or --run, or without those each compute node
    #[arg(long)]
    reboot: bool,

    /// Do that work also on the hosts that the cluster cannot do without, such as its NFS server
    #[arg(long)]
    accept_outage: bool,

    /// End the rollout, and resume the nodes that it has drained but not touched
    #[arg(long, conflicts_with_all = ["check", "playbook", "reboot", "os", "drain", "accept_outage", "staging", "limit"])]
    abort: bool,

    /// Accept a git checkout that is older than the last one applied
    #[arg(long)]
    force: bool,

    #[command(flatten)]
    run: RunFlags,
}

pub async fn run(args: Args, reporter: &Arc<Reporter>) -> Result<u8> {
    let mode = if args.check { Mode::Plan } else { Mode::Apply };
    let options = Options { mode, diff: true, ..Options::default() };
    let mut site = Setup::for_whole_roles(&args.run, options, args.playbook.as_deref(), reporter)
        .await?
        .into_site(reporter)?;
    if args.abort {
        return Ok(site.abort_upgrade().await?.exit_code);
    }
    let options = UpgradeOptions {
        max_unavailable: args.max_unavailable,
        max_failures: args.max_failures.get(),
        staging: args.staging,
        playbook: args.playbook,
        reboot: args.reboot,
        os: args.os,
        drain: args.drain,
        accept_outage: args.accept_outage,
        without_plugins: args.without_plugins,
        force: args.force,
    };
    Ok(Box::pin(site.upgrade(&options)).await?.exit_code)
}
