//! `slurmforge schema`

use anyhow::Result;

use crate::cluster::variables;
use crate::report::Reporter;

/// Print a JSON Schema of the inventory's variables, for editors
///
/// It describes a file of group_vars or host_vars. `init` writes it and names it in its files.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  slurmforge schema > inventory/.schema.json")]
pub struct Args {}

pub fn run(reporter: &Reporter) -> Result<u8> {
    match reporter.is_json() {
        true => reporter.print_json(&variables::schema()),
        false => reporter.print(&serde_json::to_string_pretty(&variables::schema())?),
    }
    Ok(0)
}
