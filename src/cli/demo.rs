//! `slurmforge demo`

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};

use super::flags::{InventoryFlags, RunFlags};
use super::new_folder::{quoted, refuse_occupied};
use super::setup::{Inputs, Setup};
use crate::cluster::ApplyOptions;
use crate::engine::Options;
use crate::event::Events;
use crate::files;
use crate::report::Reporter;
use crate::testbed::{Layout, Sample, Testbed, UpOptions};

const JOB: &str = "srun --gres=gpu:2 printenv SLURMD_NODENAME CUDA_VISIBLE_DEVICES";

/// Build a cluster of 13 hosts in containers, and run a GPU job on it
///
/// Needs Docker or Podman, and connects to no real host. The GPUs are stand-ins.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  slurmforge demo
  slurmforge testbed down -i slurmforge-demo")]
pub struct Args {
    /// The folder that gets the example inventory, unless it has one
    #[arg(default_value = "slurmforge-demo", value_name = "DIR")]
    folder: PathBuf,
}

pub async fn run(args: Args, reporter: &Arc<Reporter>) -> Result<u8> {
    let folder = &args.folder;
    if !folder.join("hosts").exists() {
        refuse_occupied(folder)?;
        copy(&files::built_in("inventory/lab"), folder)?;
    }
    let inventory = InventoryFlags { inventory: vec![folder.clone()], ..Default::default() };
    let inputs = Inputs::load(&inventory, reporter)?;
    let testbed = Testbed::of(&inputs.sources)?;
    let (layout, _) = Layout::of(&inputs.inventory, &inputs.vault)?;
    let up = UpOptions {
        sample: Sample::Remembered,
        with_python: false,
        newer_slurm: false,
        slurm_source: false,
        packages: Vec::new(),
    };
    testbed.up(&layout, &up, &(reporter.clone() as Events)).await?;

    let flags = RunFlags { testbed: true, inventory, ..RunFlags::default() };
    let mut site = Setup::from_inputs(inputs, &flags, Options::default(), reporter)
        .await?
        .into_site(reporter)?;
    let exit_code = site.apply(ApplyOptions::default()).await?.exit_code;
    if exit_code != 0 {
        return Ok(exit_code);
    }
    for line in ["sinfo", JOB] {
        let argv = ["su", "-", "user1", "-c", line].map(String::from);
        let output = testbed.command("login01", &argv, false).await?.output()?;
        if !output.status.success() {
            bail!("`{line}` failed: {}", String::from_utf8_lossy(&output.stderr));
        }
        let message = format!("user1@login01$ {line}\n{}", String::from_utf8_lossy(&output.stdout));
        reporter.note(message);
    }
    reporter.note(what_next(folder)?);
    Ok(0)
}

fn copy(from: &Path, to: &Path) -> Result<()> {
    let cannot = || format!("cannot write {}", to.display());
    if files::is_file(from) {
        return fs::write(to, files::read(from)?).with_context(cannot);
    }
    fs::create_dir_all(to).with_context(cannot)?;
    let children = files::list(from)?;
    children.iter().try_for_each(|child| copy(child, &to.join(child.strip_prefix(from)?)))
}

fn what_next(folder: &Path) -> Result<String> {
    let program = std::env::args_os().next().unwrap_or_default();
    let [program, folder] = [quoted(program.as_ref())?, quoted(folder)?];
    Ok(format!(
        "
The cluster is up. Next, change a MaxTime in {folder}/group_vars/all.yml, and try:
  {program} plan -i {folder} --testbed
  {program} apply -i {folder} --testbed
  {program} status -i {folder} --testbed
  {program} testbed exec -i {folder} login01
To remove the containers:
  {program} testbed down -i {folder}"
    ))
}
