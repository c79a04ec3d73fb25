//! `slurmforge man`

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::{Command, CommandFactory};
use clap_mangen::Man;
use clap_mangen::roff::{Roff, roman};

use super::Cli;
use crate::report::Reporter;

/// Write a manual page for each command
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  slurmforge man ~/.local/share/man/man1")]
pub struct Args {
    /// The folder that gets slurmforge.1, slurmforge-apply.1 and the others
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

pub fn run(Args { folder }: Args, reporter: &Reporter) -> Result<u8> {
    let mut cli = Cli::command().disable_help_subcommand(true);
    cli.build();
    let count = write_pages(&cli, &folder)
        .with_context(|| format!("cannot write into {}", folder.display()))?;
    reporter.note(format!("Wrote {count} pages into {}.", folder.display()));
    Ok(0)
}

/// Writes those of the command and of all below it, and returns their number.
fn write_pages(command: &Command, folder: &Path) -> Result<usize> {
    // clap_mangen would run the examples together, under the title EXTRA.
    let man = Man::new(command.clone().after_help(None))
        // An empty date would be left out, and the other fields would move up.
        .date(" ")
        .source(concat!("slurmforge ", env!("CARGO_PKG_VERSION")))
        .manual("slurmforge manual");
    let mut page = Vec::new();
    man.render(&mut page)?;
    examples(command).to_writer(&mut page)?;
    fs::create_dir_all(folder)?;
    fs::write(folder.join(man.get_filename()), page)?;
    let below = command.get_subcommands().map(|it| write_pages(it, folder));
    Ok(1 + below.sum::<Result<usize>>()?)
}

fn examples(command: &Command) -> Roff {
    let mut roff = Roff::new();
    if let Some(text) = command.get_after_help() {
        roff.control("SH", ["EXAMPLES"]).control("nf", []);
        for line in text.to_string().lines().skip(1) {
            roff.text([roman(line.trim())]);
        }
        roff.control("fi", []);
    }
    roff
}
