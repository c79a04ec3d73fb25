//! One file per command: flags in, a call, output.

pub mod flags;

use std::sync::Arc;

use anyhow::Result;
use clap::{ArgAction, Parser, Subcommand};

use crate::report::{self, Reporter};

/// Builds and runs Slurm GPU clusters on bare metal, from an Ansible inventory, over plain SSH
#[derive(Parser)]
#[command(name = "slurmforge", version, max_term_width = 100)]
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
enum Command {}

impl Command {
    async fn run(self, _reporter: &Arc<Reporter>) -> Result<u8> {
        match self {}
    }
}

/// Runs the command line of this process, and returns its exit code.
pub fn main() -> u8 {
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) => return report::usage(&error),
    };
    let reporter = Reporter::new(report::Options { json: cli.json, verbosity: cli.verbose });
    let result = tokio::runtime::Runtime::new()
        .map_err(anyhow::Error::from)
        .and_then(|runtime| runtime.block_on(cli.command.run(&reporter)));
    result.unwrap_or_else(|error| reporter.fail(&error))
}
