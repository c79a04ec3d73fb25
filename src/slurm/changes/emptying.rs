//! What an admin has to do before a change that needs all nodes empty at once.

use itertools::Itertools;

use crate::slurm::hostlist;
use crate::slurm::output::{Job, NodeRow};

/// `None` once no job is on a node and none can start, so that none slips in before the change.
pub fn how_to_empty<'a>(nodes: impl Iterator<Item = &'a NodeRow>, jobs: &[Job]) -> Option<String> {
    let open = nodes.filter(|node| !node.state.has_drain() && !node.state.is_down());
    let open = hostlist::fold(open.map(|node| &node.name));
    let running = jobs.iter().filter(|job| !job.nodes.is_empty()).collect_vec();
    let update = format!("scontrol update NodeName={open}");
    let steps = [
        (!open.is_empty()).then(|| format!("run `{update} State=DRAIN Reason=maintenance`")),
        (!running.is_empty()).then(|| {
            let ids = running.iter().take(5).map(|job| &job.id).join(", ");
            let more = if running.len() > 5 { " and others" } else { "" };
            format!("wait for the running jobs to end ({ids}{more})")
        }),
    ];
    let steps = steps.into_iter().flatten().join(", ");
    (!steps.is_empty()).then(|| {
        format!(
            "undo the change, or {steps}, apply again, and resume the nodes. Pending jobs can stay."
        )
    })
}
