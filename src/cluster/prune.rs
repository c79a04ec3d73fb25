//! Empties the nodes and partitions that are to be removed.

use std::time::Duration;

use anyhow::{Context, Result};
use itertools::Itertools;

use super::goal::Departed;
use super::observe::{Queue, queue};
use super::{drains, paths};
use crate::diagnostic::Diagnostic;
use crate::host::{Command, Session};
use crate::slurm::output::Job;
use crate::slurm::{File, hostlist};

const POLL: Duration = Duration::from_secs(2);

/// Why a pending job will not start by itself.
const STUCK: [&str; 9] = [
    "JobHeld",
    "DependencyNeverSatisfied",
    "ReqNodeNotAvail",
    "Nodes required",
    "Partition",
    "BadConstraints",
    "launch failed",
    "job requeued in held state",
    "Invalid",
];

pub fn jobs_naming<'a>(queue: &'a Queue, departed: &'a Departed) -> impl Iterator<Item = &'a Job> {
    queue.jobs.iter().filter(|job| {
        let nodes = job.nodes.iter().chain(&job.requested_nodes).chain(&job.excluded_nodes);
        nodes.into_iter().any(|node| departed.nodes.contains(node))
            || is_in_closing_partition(job, departed)
    })
}

fn is_in_closing_partition(job: &Job, departed: &Departed) -> bool {
    job.partitions.iter().any(|partition| departed.partitions.contains(partition))
}

/// Whether it is pending and may yet run, as long as its nodes are not drained.
fn may_start(job: &Job, departed: &Departed) -> bool {
    let is_stuck =
        job.reason.as_ref().is_some_and(|it| STUCK.iter().any(|start| it.starts_with(start)));
    let needs_drained_node = job.requested_nodes.iter().any(|node| departed.nodes.contains(node));
    job.nodes.is_empty() && !is_stuck && !needs_drained_node
}

/// The nodes to drain now. A partition's last jobs get to run on its nodes first.
pub fn to_drain<'a>(queue: &'a Queue, departed: &'a Departed) -> Vec<&'a str> {
    let waiting = queue
        .jobs
        .iter()
        .filter(|it| is_in_closing_partition(it, departed) && may_start(it, departed));
    let busy =
        waiting.flat_map(|job| &job.partitions).filter(|it| departed.partitions.contains(*it));
    let busy = busy.unique().collect_vec();
    let rows = departed.nodes.iter().filter_map(|name| queue.nodes.get(name));
    let open = rows.filter(|row| !row.state.has_drain() && drains::may_drain(row));
    open.filter(|row| !row.partitions.iter().any(|it| busy.contains(&it)))
        .map(|row| &*row.name)
        .collect()
}

/// Keeps new jobs away, and returns the queue as it is then.
pub async fn close(controllers: &[Session], departed: &Departed) -> Result<Queue> {
    // A closed partition has no reason to show who closed it. A file that is newer than its daemon
    // makes the next apply reconfigure, which opens the partition if this run does not remove it.
    for controller in controllers.iter().filter(|_| !departed.partitions.is_empty()) {
        controller.run(&Command::new(["touch", "-c", paths::of(File::Slurm)])).await?.check()?;
    }
    let controller = controllers.first().context("no controller can be reached")?;
    for name in &departed.partitions {
        let update = queue::command(&[
            "scontrol",
            "update",
            &format!("PartitionName={name}"),
            "State=DRAIN",
        ]);
        controller.run(&update).await?.check()?;
    }
    let queue = Queue::read(controller).await?;
    let nodes = to_drain(&queue, departed);
    if nodes.is_empty() {
        return Ok(queue);
    }
    let reason = format!("Reason={}", drains::LEAVING);
    queue::update_nodes(controller, &nodes, &["State=DRAIN", &reason]).await?;
    Queue::read(controller).await
}

/// Returns once no job names what is leaving. Fails if those that are left will never end.
pub async fn await_unused(
    controllers: &[Session],
    departed: &Departed,
    progress: impl Fn(String),
) -> Result<()> {
    loop {
        let queue = close(controllers, departed).await?;
        let jobs = jobs_naming(&queue, departed).collect_vec();
        if jobs.is_empty() {
            return Ok(());
        }
        check_one_will_end(&jobs, departed)?;
        progress(format!("Before {departed} can go, waiting for {}", describe(&jobs)));
        tokio::time::sleep(POLL).await;
    }
}

/// Refuses to wait if none of `jobs` runs or may yet start.
pub fn check_one_will_end(jobs: &[&Job], departed: &Departed) -> Result<(), Diagnostic> {
    if jobs.iter().any(|job| !job.nodes.is_empty() || may_start(job, departed)) {
        return Ok(());
    }
    Err(in_use(jobs, departed).with_hint(
        "they will not run by themselves. Change them with `scontrol update job`, or have them \
         cancelled, and prune again.",
    ))
}

pub fn in_use(jobs: &[&Job], departed: &Departed) -> Diagnostic {
    Diagnostic::error(format!("{departed} cannot be removed while named by {}", describe(jobs)))
}

pub fn describe(jobs: &[&Job]) -> String {
    const SHOWN: usize = 5;
    let one = |job: &&Job| match (job.nodes.is_empty(), job.end_time) {
        (true, _) => format!(
            "job {} of {} (pending: {})",
            job.id,
            job.user,
            job.reason.as_deref().unwrap_or("None")
        ),
        (false, end) => {
            let until = end.map(|at| at.strftime(", until %F %R UTC at most").to_string());
            format!(
                "job {} of {} (on {}{})",
                job.id,
                job.user,
                hostlist::fold(&job.nodes),
                until.unwrap_or_default()
            )
        }
    };
    let more = (jobs.len() > SHOWN).then(|| format!("{} more", jobs.len() - SHOWN));
    jobs.iter().take(SHOWN).map(one).chain(more).join(", ")
}
