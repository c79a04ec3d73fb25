//! `slurmforge rollback`

use std::sync::Arc;

use anyhow::Result;

use super::flags::RunFlags;
use super::setup::Setup;
use crate::engine::Options;
use crate::host::Mode;
use crate::report::Reporter;

/// Return Slurm to its configuration, or its release, from before the last change
///
/// After a failed upgrade of the control plane, it restores the packages, the database and the state
/// together. It refuses if that would harm a job or lose a record. What roles have changed stays as it is.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  slurmforge rollback --check
  slurmforge rollback")]
pub struct Args {
    /// Only make the checks, and show the steps
    #[arg(short = 'C', long)]
    check: bool,

    #[command(flatten)]
    run: RunFlags,
}

pub async fn run(args: Args, reporter: &Arc<Reporter>) -> Result<u8> {
    let mode = if args.check { Mode::Plan } else { Mode::Apply };
    let options = Options { mode, ..Options::default() };
    let mut site =
        Setup::for_whole_roles(&args.run, options, None, reporter).await?.into_site(reporter)?;
    Ok(site.rollback().await?.exit_code)
}
