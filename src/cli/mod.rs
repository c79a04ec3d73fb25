//! One file per command: flags in, a call, output.

mod ansible_flags;
mod apply;
mod completions;
mod demo;
mod exec;
pub mod flags;
mod import;
mod init;
mod interrupt;
mod inventory;
mod man;
mod new_folder;
mod plan;
mod render;
mod restore_db;
mod rollback;
mod rotate_key;
mod schema;
pub mod setup;
mod status;
mod swallowed_flag;
mod terminal;
mod testbed;
mod upgrade;
mod validate;
mod vault;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use clap::{ArgAction, CommandFactory, FromArgMatches, Parser, Subcommand};
use tokio::signal::unix::SignalKind;

use crate::report::{self, Reporter};

/// Builds and runs Slurm GPU clusters on bare metal, from an Ansible inventory, over plain SSH
#[derive(Parser)]
#[command(name = "slurmforge", version, max_term_width = 100)]
#[command(after_help = "\
Examples:
  slurmforge demo
  slurmforge init inventory
  slurmforge plan -i inventory
  slurmforge apply -i inventory")]
pub struct Cli {
    #[command(subcommand)]
    command: Command,

    /// Print one JSON object a line
    #[arg(long, global = true, help_heading = "Output")]
    json: bool,

    /// Show each task's result; -vv adds a debug log, -vvv a trace
    #[arg(short, long, global = true, action = ArgAction::Count, help_heading = "Output")]
    verbose: u8,
}

// A variant has no doc comment: its help is the doc comment of its `Args`.
#[derive(Subcommand)]
enum Command {
    Demo(demo::Args),
    Init(Box<init::Args>),
    Import(import::Args),
    Validate(validate::Args),
    Render(render::Args),
    Plan(plan::Args),
    Apply(apply::Args),
    Upgrade(upgrade::Args),
    Rollback(rollback::Args),
    RotateKey(rotate_key::Args),
    RestoreDb(restore_db::Args),
    Status(status::Args),
    Exec(exec::Args),
    Testbed(testbed::Args),
    Inventory(inventory::Args),
    Vault(vault::Args),
    Schema(schema::Args),
    Completions(completions::Args),
    Man(man::Args),
}

impl Command {
    async fn run(self, reporter: &Arc<Reporter>) -> Result<u8> {
        match self {
            Self::Demo(args) => demo::run(args, reporter).await,
            Self::Init(args) => init::run(*args, reporter),
            Self::Import(args) => import::run(args, reporter).await,
            Self::Validate(args) => validate::run(args, reporter).await,
            Self::Render(args) => render::run(args, reporter).await,
            Self::Plan(args) => plan::run(args, reporter).await,
            Self::Apply(args) => apply::run(args, reporter).await,
            Self::Upgrade(args) => upgrade::run(args, reporter).await,
            Self::Rollback(args) => rollback::run(args, reporter).await,
            Self::RotateKey(args) => rotate_key::run(args, reporter).await,
            Self::RestoreDb(args) => restore_db::run(args, reporter).await,
            Self::Status(args) => status::run(args, reporter).await,
            Self::Exec(args) => exec::run(args, reporter).await,
            Self::Testbed(args) => testbed::run(args, reporter).await,
            Self::Inventory(args) => inventory::run(args, reporter).await,
            Self::Vault(args) => vault::run(args, reporter).await,
            Self::Schema(_) => schema::run(reporter),
            Self::Completions(args) => completions::run(args, reporter),
            Self::Man(args) => man::run(args, reporter),
        }
    }

    /// Whether stopping halfway leaves nothing half done.
    fn is_read_only(&self) -> bool {
        matches!(self, Self::Validate(_) | Self::Plan(_) | Self::Inventory(_))
            || matches!(self, Self::Status(args) if args.is_read_only())
    }
}

/// Runs the command line of this process, and returns its exit code.
pub fn main() -> u8 {
    let cli = match parse() {
        Ok(cli) => cli,
        Err(error) => return report::usage(&ansible_flags::explain(error)),
    };
    let reporter = Reporter::new(report::Options { json: cli.json, verbosity: cli.verbose });
    let code = supervise(cli.command, &reporter).unwrap_or_else(|error| reporter.fail(&error));
    report::restore_terminal();
    reporter.finish(code)
}

fn parse() -> Result<Cli, clap::Error> {
    let matches = Cli::command().try_get_matches()?;
    swallowed_flag::check(&matches, std::env::args_os().skip(1))?;
    Cli::from_arg_matches(&matches)
}

/// Runs the command until it ends, is interrupted, or has only output to give and nobody to read it.
fn supervise(command: Command, reporter: &Arc<Reporter>) -> Result<u8> {
    let interrupted = interrupt::watch()?;
    let runtime = tokio::runtime::Runtime::new()?;
    let is_read_only = command.is_read_only();
    let result = runtime.block_on(async {
        tokio::select! {
            biased;
            Ok(code) = interrupted => Ok(code),
            () = report::stdout_closed(), if is_read_only => Ok(interrupt::exit_code(SignalKind::pipe())),
            result = command.run(reporter) => result,
        }
    });
    // A thread that waits for an answer or for input would hold up an ordinary shutdown for ever.
    runtime.shutdown_timeout(Duration::from_millis(100));
    result
}
