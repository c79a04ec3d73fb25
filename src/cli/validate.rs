//! `slurmforge validate`

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;

use super::flags::{RunFlags, TaskFlags};
use super::setup::Setup;
use crate::host::Mode;
use crate::report::Reporter;

/// List everything that is wrong with the inventory or a playbook, with no connection
///
/// It takes apply's flags, so that it checks what the same apply would run.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  slurmforge validate -i inventory
  slurmforge validate site.yml -i inventory")]
pub struct Args {
    /// Your own playbook, to check in place of the built-in cluster
    playbook: Option<PathBuf>,

    #[command(flatten)]
    tasks: TaskFlags,

    #[command(flatten)]
    run: RunFlags,
}

pub async fn run(args: Args, reporter: &Arc<Reporter>) -> Result<u8> {
    let mut setup = Setup::new(&args.run, args.tasks.options(Mode::Plan), reporter).await?;
    let message = match args.playbook {
        Some(playbook) => {
            setup.load_playbooks(std::slice::from_ref(&playbook), reporter)?;
            format!("{} is valid.", playbook.display())
        }
        None => {
            let site = setup.into_site(reporter)?;
            reporter.warn(&site.validate()?);
            "The inventory is valid.".into()
        }
    };
    reporter.note(message);
    Ok(0)
}
