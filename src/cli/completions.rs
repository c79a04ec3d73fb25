//! `slurmforge completions`

use anyhow::Result;
use clap::CommandFactory;
use clap_complete::Shell;

use super::Cli;
use crate::report::Reporter;

/// Print the script that makes a shell complete commands and flags
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  slurmforge completions bash > ~/.local/share/bash-completion/completions/slurmforge
  slurmforge completions zsh > ~/.zfunc/_slurmforge
  slurmforge completions fish > ~/.config/fish/completions/slurmforge.fish")]
pub struct Args {
    /// The shell
    shell: Shell,
}

pub fn run(args: Args, reporter: &Reporter) -> Result<u8> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "slurmforge", &mut script);
    reporter.print(&String::from_utf8(script)?);
    Ok(0)
}
