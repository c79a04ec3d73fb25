//! How far a rollout is, for `status` and for the run itself.

use std::collections::HashMap;

use itertools::Itertools;
use jiff::Timestamp;
use serde::Serialize;

use crate::cluster::basics::NodeName;
use crate::cluster::state::Queue;
use crate::cluster::state::journal::{Rollout, Stage};
use crate::slurm::hostlist;
use crate::slurm::output::Job;

#[derive(Serialize)]
pub struct Progress {
    pub changes: Vec<String>,
    pub started_at: Timestamp,
    pub by: String,
    pub total: usize,
    pub done: usize,
    /// The node that will be empty last comes first.
    pub draining: Vec<Draining>,
    pub updating: Vec<NodeName>,
    pub failed: Vec<Failure>,
}

#[derive(Serialize)]
pub struct Draining {
    pub node: NodeName,
    pub jobs: Vec<Holder>,
}

#[derive(Serialize)]
pub struct Holder {
    pub id: String,
    pub user: String,
    /// `None` for a job with no time limit.
    pub until: Option<Timestamp>,
}

#[derive(Serialize)]
pub struct Failure {
    pub node: NodeName,
    pub cause: String,
}

pub fn jobs_by_node(queue: &Queue) -> HashMap<&str, Vec<&Job>> {
    queue.jobs.iter().flat_map(|job| job.nodes.iter().map(move |it| (&**it, job))).into_group_map()
}

impl Progress {
    pub fn of(rollout: &Rollout, queue: Option<&Queue>) -> Self {
        let jobs = queue.map(jobs_by_node).unwrap_or_default();
        let at = |stage: Stage| rollout.nodes.iter().filter(move |(_, it)| it.stage == stage);
        let last_first = |it: &Holder| std::cmp::Reverse(it.until.unwrap_or(Timestamp::MAX));
        let draining = at(Stage::Draining).map(|(node, _)| {
            let holders = jobs.get(&**node).into_iter().flatten().map(|job| Holder {
                id: job.id.clone(),
                user: job.user.clone(),
                until: job.end_time,
            });
            Draining { node: node.clone(), jobs: holders.sorted_by_key(last_first).collect() }
        });
        let failed = rollout.nodes.iter().filter_map(|(node, entry)| match &entry.stage {
            Stage::Failed(cause) => Some(Failure { node: node.clone(), cause: cause.clone() }),
            _ => None,
        });
        Self {
            changes: rollout.changes.clone(),
            started_at: rollout.started_at,
            by: rollout.by.clone(),
            total: rollout.size,
            done: at(Stage::Done).count(),
            draining: draining.sorted_by_key(|it| it.jobs.first().map(last_first)).collect(),
            updating: at(Stage::Updating).map(|(node, _)| node.clone()).collect(),
            failed: failed.collect(),
        }
    }

    /// The count, the nodes at work, and then a line for each node that waits for jobs.
    pub fn lines(&self) -> Vec<String> {
        let mut lines = vec![format!("{} of {} nodes done", self.done, self.total)];
        let updating = hostlist::fold(&self.updating);
        lines.extend((!updating.is_empty()).then(|| format!("updating {updating}")));
        for Draining { node, jobs } in &self.draining {
            let Some(last) = jobs.first() else { continue };
            let ids = jobs.iter().map(|it| format!("job {} of {}", it.id, it.user)).join(", ");
            let until = last.until.map(|at| at.strftime("until %F %R UTC at most").to_string());
            lines.push(format!(
                "{node} waits for {ids}, {}",
                until.unwrap_or("with no time limit".into())
            ));
        }
        lines
    }
}
