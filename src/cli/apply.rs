//! `slurmforge apply`

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;

use super::flags::{RunFlags, TaskFlags};
use super::setup::Setup;
use crate::engine::Options;
use crate::host::Mode;
use crate::report::Reporter;

/// Run playbooks, as ansible-playbook does
///
/// Every playbook is checked before the first host changes.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  slurmforge apply site.yml -i inventory
  slurmforge apply site.yml --limit gpu_nodes --tags slurm --check --diff
  slurmforge apply site.yml --testbed")]
pub struct Args {
    /// The playbooks to run, in order
    #[arg(required = true, value_name = "PLAYBOOK")]
    playbooks: Vec<PathBuf>,

    /// Ansible's check mode: only tasks with `check_mode: false` change anything
    #[arg(short = 'C', long)]
    check: bool,

    /// Show each change, with a diff of each file
    #[arg(short = 'D', long)]
    diff: bool,

    #[command(flatten)]
    tasks: TaskFlags,

    #[command(flatten)]
    run: RunFlags,
}

pub async fn run(args: Args, reporter: &Arc<Reporter>) -> Result<u8> {
    let mode = if args.check { Mode::Check } else { Mode::Apply };
    let options = Options { diff: args.diff, ..args.tasks.options(mode) };
    let mut setup = Setup::new(&args.run, options, reporter).await?;
    setup.run_playbooks(&args.playbooks, reporter).await
}
