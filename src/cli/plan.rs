//! `slurmforge plan`

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;

use super::flags::{ClusterFlags, RunFlags, TaskFlags};
use super::setup::Setup;
use crate::cluster::Outcome;
use crate::engine::Options;
use crate::host::Mode;
use crate::report::{Reporter, Style};

const HAS_CHANGES: u8 = 3;

/// Show what apply would change, and change nothing
///
/// Each line is a change and its hosts: `+` adds, `~` modifies, `-` removes and `!` runs something.
/// A plan runs no command, so `?` marks what may change, depending on one.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  slurmforge plan -i inventory
  slurmforge plan --limit gpu-h100-005
  slurmforge plan site.yml -i inventory
  slurmforge plan site.yml --fail-on-changes")]
pub struct Args {
    /// Your own playbook, to plan in place of the built-in cluster
    playbook: Option<PathBuf>,

    /// Exit with 3 if anything would or may change
    #[arg(long)]
    fail_on_changes: bool,

    #[command(flatten)]
    cluster: ClusterFlags,

    #[command(flatten)]
    tasks: TaskFlags,

    #[command(flatten)]
    run: RunFlags,
}

pub async fn run(args: Args, reporter: &Arc<Reporter>) -> Result<u8> {
    reporter.set_style(Style::Changes);
    let options = Options { diff: true, ..args.tasks.options(Mode::Plan) };
    let mut setup = Setup::new(&args.run, options, reporter).await?;
    let Outcome { exit_code, has_changes } = match args.playbook {
        None => {
            let mut site = setup.into_site(reporter)?;
            site.check_tags()?;
            site.apply(args.cluster.options()).await?
        }
        Some(playbook) => {
            let exit_code = setup.run_playbooks(&[playbook], reporter).await?;
            let has_changes = setup.engine.recap().has_changes();
            if exit_code == 0 && !has_changes {
                reporter.note("Nothing would change.");
            }
            Outcome { exit_code, has_changes }
        }
    };
    Ok(if exit_code == 0 && has_changes && args.fail_on_changes { HAS_CHANGES } else { exit_code })
}
