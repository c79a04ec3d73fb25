//! The nodes, partitions and jobs that Slurm reports.

use indexmap::IndexMap;
use jiff::Timestamp;

use crate::cluster::basics::NodeName;
use crate::slurm::output::{Fields, Job, NodeRow};

pub type Rows = IndexMap<NodeName, NodeRow>;

#[derive(Clone, Debug, Default)]
pub struct Queue {
    pub nodes: Rows,
    pub partitions: IndexMap<String, Fields>,
    pub jobs: Vec<Job>,
    pub read_at: Timestamp,
}

impl Queue {
    /// Whether users can submit to the partition.
    pub fn takes_jobs(&self, partition: &str) -> bool {
        let state = self.partitions.get(partition).and_then(|fields| fields.get("State"));
        state.is_some_and(|state| matches!(&**state, "UP" | "DOWN"))
    }

    pub fn running_jobs(&self) -> usize {
        self.jobs.iter().filter(|job| !job.nodes.is_empty()).count()
    }
}
