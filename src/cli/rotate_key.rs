//! `slurmforge rotate-key`

use std::sync::Arc;

use anyhow::Result;

use super::flags::RunFlags;
use super::setup::Setup;
use crate::engine::Options;
use crate::host::Mode;
use crate::report::Reporter;

/// Replace the munge key on all hosts together
///
/// The new key is `munge_key` if the inventory has one, and random otherwise. Jobs go on running.
/// If it is interrupted, run it again.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  slurmforge rotate-key --check
  slurmforge rotate-key
  slurmforge rotate-key --leave-behind 'gpu-a100-[017,042]'")]
pub struct Args {
    /// Only make the checks, and show the steps
    #[arg(short = 'C', long)]
    check: bool,

    /// Go on without these unreachable compute or login hosts, if they have no jobs; may be repeated
    #[arg(long, value_name = "HOSTS")]
    leave_behind: Vec<String>,

    #[command(flatten)]
    run: RunFlags,
}

pub async fn run(args: Args, reporter: &Arc<Reporter>) -> Result<u8> {
    let options =
        Options { mode: if args.check { Mode::Plan } else { Mode::Apply }, ..Options::default() };
    let mut site = Setup::new(&args.run, options, reporter).await?.into_site(reporter)?;
    Ok(Box::pin(site.rotate_key(&args.leave_behind)).await?.exit_code)
}
