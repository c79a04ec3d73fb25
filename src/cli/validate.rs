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
    /// Your own playbooks, to check in place of the built-in cluster
    #[arg(value_name = "PLAYBOOK")]
    playbooks: Vec<PathBuf>,

    #[command(flatten)]
    tasks: TaskFlags,

    #[command(flatten)]
    run: RunFlags,
}

pub async fn run(args: Args, reporter: &Arc<Reporter>) -> Result<u8> {
    let mut setup = Setup::offline(args.run, args.tasks.options(Mode::Plan), reporter).await?;
    if args.playbooks.is_empty() {
        let site = setup.into_site(reporter)?;
        reporter.warn(&site.validate()?);
        site.check_tags()?;
        reporter.note("The inventory is valid.");
    } else {
        setup.load_playbooks(&args.playbooks, reporter)?;
        for playbook in &args.playbooks {
            reporter.note(format!("{} is valid.", playbook.display()));
        }
    }
    Ok(0)
}
