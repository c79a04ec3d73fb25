//! The jobs that keep nodes and partitions from being removed.

use itertools::Itertools;

use crate::cluster::goal::Departed;
use crate::cluster::state::Queue;
use crate::diagnostic::Diagnostic;
use crate::slurm::hostlist;
use crate::slurm::output::Job;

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
        departed.nodes.iter().any(|node| job.names_node(node))
            || is_in_closing_partition(job, departed)
    })
}

pub fn is_in_closing_partition(job: &Job, departed: &Departed) -> bool {
    job.partitions.iter().any(|partition| departed.partitions.contains(partition))
}

/// Whether it is pending and may yet run, as long as its nodes are not drained.
pub fn may_start(job: &Job, departed: &Departed) -> bool {
    let is_stuck =
        job.reason.as_ref().is_some_and(|it| STUCK.iter().any(|start| it.starts_with(start)));
    let needs_drained_node = departed.nodes.iter().any(|node| job.requested_nodes.contains(node));
    job.nodes.is_empty() && !is_stuck && !needs_drained_node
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
