//! `slurmforge render`

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use itertools::Itertools;

use super::flags::RunFlags;
use super::setup::Setup;
use crate::cluster::paths;
use crate::engine::Options;
use crate::host::Mode;
use crate::report::Reporter;
use crate::secret;

/// Write each host's Slurm files into a folder, without their secrets
///
/// It connects only if the inventory leaves some node's hardware to be discovered.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  slurmforge render -i inventory --out rendered")]
pub struct Args {
    /// The folder that gets HOST/etc/slurm/ for each host
    #[arg(short, long, value_name = "DIR")]
    out: PathBuf,

    #[command(flatten)]
    run: RunFlags,
}

pub async fn run(args: Args, reporter: &Arc<Reporter>) -> Result<u8> {
    let options = Options { mode: Mode::Plan, ..Options::default() };
    let mut site = Setup::new(&args.run, options, reporter).await?.into_site(reporter)?;
    let files = site.render().await?;
    for (host, file, text) in &files {
        let path = args.out.join(format!("{host}{}", paths::of(*file)));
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
