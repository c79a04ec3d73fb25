//! `slurmforge render`

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use itertools::Itertools;

use super::flags::RunFlags;
use super::setup::Setup;
use crate::diagnostic::Diagnostic;
use crate::engine::Options;
use crate::host::Mode;
use crate::report::Reporter;
use crate::secret;
use crate::slurm::hostlist;

/// Write each host's Slurm files into a folder, without their secrets
///
/// If the inventory leaves some node's hardware to be discovered, it says so, and then connects to
/// the hosts and reads that. It changes nothing on them.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  slurmforge render -i inventory --out rendered
  slurmforge render --offline --out rendered")]
pub struct Args {
    /// The folder that gets HOST/etc/slurm/ for each host
    #[arg(short, long, value_name = "DIR")]
    out: PathBuf,

    /// Connect to no host, and leave out the nodes whose hardware is not declared
    #[arg(long, conflicts_with = "testbed")]
    offline: bool,

    #[command(flatten)]
    run: RunFlags,
}

pub async fn run(args: Args, reporter: &Arc<Reporter>) -> Result<u8> {
    let options = Options { mode: Mode::Plan, ..Options::default() };
    let is_testbed = args.run.testbed;
    let setup = match args.offline {
        true => Setup::offline(args.run, options, reporter).await?,
        false => Setup::new(&args.run, options, reporter).await?,
    };
    let mut site = setup.into_site(reporter)?;
    let undeclared = hostlist::fold(site.undeclared_nodes());
    let is_whole = undeclared.is_empty();
    if !is_whole && !is_testbed {
        let (then, hint) = match args.offline {
            true => ("the files leave them out", "render without --offline"),
            false => ("connecting to the hosts to read it", "use --offline"),
        };
        let message = format!("the hardware of {undeclared} is not declared: {then}");
        let hint = format!("declare cpus_per_node, memory_mb and gpus_per_node, or {hint}");
        reporter.warn(&[Diagnostic::warning(message).with_hint(hint)].into_iter().collect());
    }
    let files = site.render(is_testbed || !(is_whole || args.offline)).await?;
    for (host, path, text) in &files {
        let path = args.out.join(format!("{host}{path}"));
        let folder = path.parent().unwrap_or(&args.out);
        (fs::create_dir_all(folder).and_then(|()| fs::write(&path, &*secret::redact(text))))
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    let hosts = files.iter().map(|(host, ..)| host).dedup().count();
    let message =
        format!("Wrote {} files for {hosts} hosts into {}.", files.len(), args.out.display());
    reporter.note(message);
    Ok(0)
}
