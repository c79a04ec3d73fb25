//! The cluster's status, as rows under titles.

use std::iter;

use itertools::Itertools;

use crate::cluster::status::{Gpus, Jobs, LastChange, Nodes, Progress, Service, Status, Test};

const TIME: &str = "%F %R UTC";

pub fn of(status: &Status) -> String {
    let health = if status.healthy { "healthy" } else { "unhealthy" };
    let versions = status.versions.iter().map(|(version, hosts)| format!("{version}  {hosts}"));
    let rows: [(&str, Vec<String>); _] = [
        ("Cluster", vec![format!("{}, {health}", status.cluster)]),
        ("Controllers", status.controllers.iter().map(service).collect()),
        ("Accounting", status.accounting.iter().map(service).collect()),
        ("Nodes", status.nodes.iter().map(nodes).collect()),
        ("GPUs", status.gpus.iter().map(gpus).collect()),
        ("Jobs", status.jobs.iter().map(jobs).collect()),
        ("Slurm", versions.collect()),
        ("Rollout", status.rollout.iter().flat_map(rollout).collect()),
        ("Last change", status.last_change.iter().flat_map(last_change).collect()),
        ("Pending", status.pending.clone()),
        ("Tests", status.tests.iter().map(test).collect()),
        ("Problems", status.problems.clone()),
    ];
    let mut lines = rows.iter().flat_map(|(title, values)| {
        let titles = iter::once(*title).chain(iter::repeat(""));
        titles.zip(values).map(|(title, value)| format!("{title:13}{value}"))
    });
    lines.join("\n")
}

fn service(Service { host, state }: &Service) -> String {
    format!("{host} {state}")
}

fn nodes(Nodes { state, reason, count, names }: &Nodes) -> String {
    let reason = reason.iter().map(|reason| format!(": {}", reason.lines().join(" "))).join("");
    format!("{count} {state}  {names}{reason}")
}

fn gpus((kind, Gpus { total, in_service }): (&String, &Gpus)) -> String {
    format!("{in_service} of {total} {kind} in service")
}

fn jobs(Jobs { running, pending }: &Jobs) -> String {
    format!("{running} running, {pending} pending")
}

fn rollout(progress: &Progress) -> impl Iterator<Item = String> {
    let since = progress.started_at.strftime(TIME);
    let head = format!("{}, since {since} by {}", progress.changes.join(", "), progress.by);
    let failed = progress.failed.iter().map(|it| format!("{} failed: {}", it.node, it.cause));
    iter::once(head).chain(progress.lines()).chain(failed)
}

fn last_change(
    LastChange { at, by, commit, changes }: &LastChange,
) -> impl Iterator<Item = String> {
    let commit = commit.iter().map(|commit| format!(", from commit {commit:.10}")).join("");
    iter::once(format!("{} by {by}{commit}", at.strftime(TIME))).chain(changes.iter().cloned())
}

fn test(Test { name, outcome, detail, .. }: &Test) -> String {
    format!("{:8}{name}: {detail}", format!("{outcome:?}").to_lowercase())
}
