//! `slurmforge status`

mod table;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use itertools::Itertools;

use super::flags::RunFlags;
use super::setup::Setup;
use crate::cluster::status::{Collection, Inspection, Status, TestOptions};
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::engine::Options;
use crate::host::Mode;
use crate::report::{Bundle, Reporter};

/// The bundle's about.txt has them all.
const MAX_GAPS_SHOWN: usize = 20;

/// Show the cluster's health, versions and drift, and how far a rollout is
///
/// Exits with 1 if a host, daemon or node is out of service, a host is not on the cluster's files, or
/// a test fails. --limit chooses the nodes to test and the hosts to collect from.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  slurmforge status -i inventory
  slurmforge status --json
  slurmforge status --test
  slurmforge status --test --limit 'gpu-h100-[005-006]'
  slurmforge status --bundle support.tar.gz")]
pub struct Args {
    /// Also run a small job on each partition, and NCCL's all-reduce on two free nodes that have it
    #[arg(long)]
    test: bool,

    /// Submit the test jobs as this user [default: one of cluster_users, nobody or root]
    #[arg(long, value_name = "USER", requires = "test")]
    test_user: Option<String>,

    /// Where nccl-tests' all_reduce_perf is on the nodes [default: on PATH, or in /opt/nccl-tests/build]
    #[arg(long, value_name = "PATH", requires = "test")]
    nccl_test: Option<String>,

    /// Also write configuration, logs and versions into this new .tar.gz, without secrets; exits
    /// with 0 once it is written
    #[arg(long, value_name = "FILE")]
    bundle: Option<PathBuf>,

    #[command(flatten)]
    run: RunFlags,
}

impl Args {
    pub fn is_read_only(&self) -> bool {
        !self.test && self.bundle.is_none()
    }
}

pub async fn run(args: Args, reporter: &Arc<Reporter>) -> Result<u8> {
    let bundle = args.bundle.as_deref().map(Bundle::create).transpose()?;
    let test = TestOptions { user: args.test_user, nccl_program: args.nccl_test };
    let mode = if args.test { Mode::Apply } else { Mode::Plan };
    let options = Options { mode, ..Options::default() };
    let mut site = Setup::new(&args.run, options, reporter).await?.into_site(reporter)?;
    let Inspection { status, collection } =
        site.inspect(args.test.then_some(&test), bundle.is_some()).await?;
    let Some((bundle, path)) = bundle.zip(args.bundle) else {
        let status = status?;
        show(&status, reporter);
        return Ok(u8::from(!status.healthy));
    };
    write(bundle, &path, status, collection, reporter)?;
    Ok(0)
}

fn show(status: &Status, reporter: &Reporter) {
    match reporter.is_json() {
        true => reporter.print_json(status),
        false => reporter.print(&table::of(status)),
    }
}

/// A cluster whose status cannot even be told is one that needs a bundle.
fn write(
    bundle: Bundle,
    path: &Path,
    status: Result<Status>,
    Collection { mut files, mut gaps }: Collection,
    reporter: &Reporter,
) -> Result<()> {
    match &status {
        Ok(status) => files.push(("status.txt".into(), table::of(status) + "\n")),
        Err(error) => gaps.push(format!("status.txt: {}", Diagnostics::of(error))),
    }
    let about = format!(
        "slurmforge {} on {} {}\n{}",
        env!("CARGO_PKG_VERSION"),
        std::env::consts::OS,
        std::env::consts::ARCH,
        gaps.iter().map(|gap| format!("Missing: {gap}\n")).join("")
    );
    files.push(("about.txt".into(), about));
    let kib = bundle.write(&files)?.div_ceil(1024);

    status.iter().for_each(|status| show(status, reporter));
    let warnings = gaps.iter().map(|gap| Diagnostic::warning(format!("not in the bundle: {gap}")));
    reporter.warn(&warnings.take(MAX_GAPS_SHOWN).collect());
    reporter.note(format!(
        "Wrote {} files into {} ({kib} KiB). Secrets are masked; names of hosts and users are not.",
        files.len(),
        path.display()
    ));
    Ok(())
}
