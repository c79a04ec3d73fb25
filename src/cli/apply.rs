//! `slurmforge apply`

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;

use super::flags::{ClusterFlags, RunFlags, TaskFlags};
use super::setup::Setup;
use crate::engine::Options;
use crate::host::Mode;
use crate::report::Reporter;

/// Build the inventory's cluster, or change it as far as is safe for running jobs
///
/// With playbooks, runs those instead, as ansible-playbook does. Either way, what can be checked is
/// checked before the first host changes.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  slurmforge apply -i inventory
  slurmforge apply --limit gpu-h100-005
  slurmforge apply --prune
  slurmforge apply site.yml -i inventory
  slurmforge apply site.yml --limit gpu_nodes --tags slurm --check --diff
  slurmforge apply site.yml --testbed")]
pub struct Args {
    /// Your own playbooks, to run in order in place of the built-in cluster
    #[arg(id = "playbook", value_name = "PLAYBOOK")]
    playbooks: Vec<PathBuf>,

    /// Ansible's check mode; without a playbook, the same as `plan`
    #[arg(short = 'C', long)]
    check: bool,

    /// Show each change, with a diff of each file
    #[arg(short = 'D', long)]
    diff: bool,

    #[command(flatten)]
    cluster: ClusterFlags,

    #[command(flatten)]
    tasks: TaskFlags,

    #[command(flatten)]
    run: RunFlags,
}

pub async fn run(args: Args, reporter: &Arc<Reporter>) -> Result<u8> {
    if args.playbooks.is_empty() {
        let mode = if args.check { Mode::Plan } else { Mode::Apply };
        let options = Options { diff: true, ..args.tasks.options(mode) };
        let mut site = Setup::new(&args.run, options, reporter).await?.into_site(reporter)?;
        site.check_tags()?;
        return Ok(site.apply(args.cluster.options()).await?.exit_code);
    }
    let mode = if args.check { Mode::Check } else { Mode::Apply };
    let options = Options { diff: args.diff, ..args.tasks.options(mode) };
    let mut setup = Setup::new(&args.run, options, reporter).await?;
    setup.run_playbooks(&args.playbooks, reporter).await
}
