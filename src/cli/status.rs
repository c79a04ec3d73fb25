//! `slurmforge status`

use std::sync::Arc;

use anyhow::Result;
use itertools::Itertools;

use super::flags::RunFlags;
use super::setup::Setup;
use crate::cluster::status::{Service, Status};
use crate::engine::Options;
use crate::host::Mode;
use crate::report::Reporter;

/// Show the cluster's health, versions and drift, and how far a rollout is
///
/// Exits with 1 if a host, daemon or node is out of service, or a host is not on the cluster's files.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  slurmforge status -i inventory
  slurmforge status --json")]
pub struct Args {
    #[command(flatten)]
    run: RunFlags,
}

pub async fn run(args: Args, reporter: &Arc<Reporter>) -> Result<u8> {
    let options = Options { mode: Mode::Plan, ..Options::default() };
    let mut site = Setup::new(&args.run, options, reporter).await?.into_site(reporter)?;
    let status = site.status().await?;
    match reporter.is_json() {
        true => reporter.print_json(&status),
        false => reporter.print(&text(&status)),
    }
    Ok(u8::from(!status.healthy))
}

fn text(status: &Status) -> String {
    let service = |it: &Service| format!("{} {}", it.host, it.state);
    let health = if status.healthy { "healthy" } else { "unhealthy" };
    let nodes = status.nodes.iter().map(|it| {
        let reason = it.reason.iter().map(|reason| format!(": {reason}")).join("");
        format!("{} {}  {}{reason}", it.count, it.state, it.names)
    });
    let gpus = status
        .gpus
        .iter()
        .map(|(kind, it)| format!("{} of {} {kind} in service", it.in_service, it.total));
    let last = status.last_change.iter().flat_map(|it| {
        let commit = it.commit.iter().map(|commit| format!(", from commit {commit:.10}")).join("");
        let head = format!("{} by {}{commit}", it.at.strftime("%F %R UTC"), it.by);
        std::iter::once(head).chain(it.changes.iter().cloned())
    });
    let rollout = status.rollout.iter().flat_map(|it| {
        let since = it.started_at.strftime("%F %R UTC");
        let head = format!("{}, since {since} by {}", it.changes.join(", "), it.by);
        let failed = it.failed.iter().map(|it| format!("{} failed: {}", it.node, it.cause));
        std::iter::once(head).chain(it.lines()).chain(failed)
    });
    let rows: [(&str, Vec<String>); _] = [
        ("Cluster", vec![format!("{}, {health}", status.cluster)]),
        ("Controllers", status.controllers.iter().map(service).collect()),
        ("Accounting", status.accounting.iter().map(service).collect()),
        ("Nodes", nodes.collect()),
        ("GPUs", gpus.collect()),
        (
            "Jobs",
            status
                .jobs
                .iter()
                .map(|it| format!("{} running, {} pending", it.running, it.pending))
                .collect(),
        ),
        (
            "Slurm",
            status.versions.iter().map(|(version, hosts)| format!("{version}  {hosts}")).collect(),
        ),
        ("Rollout", rollout.collect()),
        ("Last change", last.collect()),
        ("Pending", status.pending.clone()),
        ("Problems", status.problems.clone()),
    ];
    let lines = rows.iter().flat_map(|(title, values)| {
        let titles = std::iter::once(*title).chain(std::iter::repeat(""));
        titles.zip(values).map(|(title, value)| format!("{title:13}{value}"))
    });
    lines.collect_vec().join("\n")
}
