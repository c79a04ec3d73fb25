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
/// It applies first. Then slurmdbd and the controllers are backed up and upgraded, each node is
/// drained, updated, tested and resumed, and the login hosts follow. If it is interrupted, the same
/// command goes on, from any machine.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  slurmforge upgrade --check
  slurmforge upgrade --max-unavailable 20% --staging gpu_test
  slurmforge upgrade --run firmware.yml --reboot
  slurmforge upgrade --abort")]
pub struct Args {
    /// Only make the checks, and show the steps
    #[arg(short = 'C', long)]
    check: bool,

    /// How many nodes of each partition may be out of service: a count, or a share
    #[arg(long, value_name = "N|N%", default_value = "10%")]
    max_unavailable: Budget,

    /// Stop once this many nodes have failed
    #[arg(long, value_name = "N", default_value = "1")]
    max_failures: NonZeroUsize,

    /// The nodes that must all pass before any other starts [default: one canary]
    #[arg(long, value_name = "PATTERN")]
    staging: Option<String>,

    /// Also run this playbook on each compute node, once it is empty
    #[arg(long = "run", value_name = "PLAYBOOK")]
    playbook: Option<PathBuf>,

    /// Also reboot each compute node, once it is empty
    #[arg(long)]
    reboot: bool,

    /// End the rollout, and resume the nodes that it has drained but not touched
    #[arg(long, conflicts_with_all = ["check", "playbook", "reboot", "staging", "limit"])]
    abort: bool,

    /// Accept a git checkout that is older than the last one applied
    #[arg(long)]
    force: bool,

    #[command(flatten)]
    run: RunFlags,
}

pub async fn run(args: Args, reporter: &Arc<Reporter>) -> Result<u8> {
    let Args { check, max_unavailable, max_failures, staging, playbook, reboot, abort, force, run } =
        args;
    let mode = if check { Mode::Plan } else { Mode::Apply };
    let options = Options { mode, diff: true, ..Options::default() };
    let mut site = Setup::for_whole_roles(&run, options, playbook.as_deref(), reporter)
        .await?
        .into_site(reporter)?;
    if abort {
        return Ok(site.abort_upgrade().await?.exit_code);
    }
    let max_failures = max_failures.get();
    let options =
        UpgradeOptions { max_unavailable, max_failures, staging, playbook, reboot, force };
    Ok(Box::pin(site.upgrade(&options)).await?.exit_code)
}
