//! The jobs that keep nodes and partitions from being removed.

use crate::cluster::goal::Departed;
use crate::cluster::state::Queue;
use crate::diagnostic::Diagnostic;
use crate::slurm::output::{Job, describe_jobs};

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
    let needs_drained_node = departed.nodes.iter().any(|node| job.requested_nodes.contains(node));
    job.nodes.is_empty() && !job.is_stuck() && !needs_drained_node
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
    let jobs = describe_jobs(jobs);
    Diagnostic::error(format!("{departed} cannot be removed while named by {jobs}"))
}
