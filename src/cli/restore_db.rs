//! `slurmforge restore-db`

use std::sync::Arc;

use anyhow::Result;

use super::flags::RunFlags;
use super::setup::Setup;
use crate::cluster::RestoreOptions;
use crate::engine::Options;
use crate::host::Mode;
use crate::report::Reporter;

/// Restore the accounting database from a dump, whichever host has that
///
/// The dump is loaded under another name first, and the tables that it replaces are kept. Jobs run
/// on, and the controllers then get to know the restored database.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  slurmforge restore-db --check
  slurmforge restore-db 20260301T")]
pub struct Args {
    /// The dump's name, or a part of it [default: the last from before the database was lost]
    dump: Option<String>,

    /// Go on although the database has records of jobs that the dump lacks
    #[arg(long)]
    force: bool,

    /// Only choose the dump, and show the steps
    #[arg(short = 'C', long)]
    check: bool,

    #[command(flatten)]
    run: RunFlags,
}

pub async fn run(args: Args, reporter: &Arc<Reporter>) -> Result<u8> {
    let Args { dump, force, check, run } = args;
    let mode = if check { Mode::Plan } else { Mode::Apply };
    let options = Options { mode, ..Options::default() };
    let mut site =
        Setup::for_whole_roles(&run, options, None, reporter).await?.into_site(reporter)?;
    Ok(site.restore_db(RestoreOptions { dump, force }).await?.exit_code)
}
