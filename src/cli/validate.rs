//! `slurmforge validate`

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;

use super::flags::{RunFlags, TaskFlags};
use super::setup::Setup;
use crate::event::{Event, Sink};
use crate::host::Mode;
use crate::report::Reporter;

/// List everything that would stop a playbook from running, with no connection
///
/// It takes apply's flags, so that it checks what the same apply would run.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  slurmforge validate site.yml -i inventory")]
pub struct Args {
    /// The playbook to check
    playbook: PathBuf,

    #[command(flatten)]
    tasks: TaskFlags,

    #[command(flatten)]
    run: RunFlags,
}

pub async fn run(args: Args, reporter: &Arc<Reporter>) -> Result<u8> {
    let mut setup = Setup::new(&args.run, args.tasks.options(Mode::Plan), reporter).await?;
    setup.load_playbooks(std::slice::from_ref(&args.playbook), reporter)?;
    reporter.emit(Event::Note { message: format!("{} is valid.", args.playbook.display()) });
    Ok(0)
}
