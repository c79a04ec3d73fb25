//! Works out which states the partitions have, and whose doing that is.

use super::Observation;
use crate::cluster::basics::paths;
use crate::cluster::model::Cluster;
use crate::slurm::File;
use crate::slurm::partitions::{self, States};

/// While this partition exists, a key rotation has closed the others, and opens them by itself.
const KEY_SWITCH: &str = "slurmforge-key-switch";

impl Observation {
    /// What the controller has, else what it has saved, else what it was last told to keep.
    pub fn partition_states(&self, cluster: &Cluster) -> States {
        let shown = self.queue.as_ref().map(|queue| partitions::states_shown(&queue.partitions));
        let found = shown.or_else(|| self.saved_partitions.clone());
        let found = found.filter(|states| !states.contains_key(KEY_SWITCH));
        found.unwrap_or_else(|| self.carried_states(cluster))
    }

    /// Whether the controller is about to stop for a new key, whatever this run does.
    pub fn is_switching_key(&self) -> bool {
        self.queue.as_ref().is_some_and(|queue| queue.partitions.contains_key(KEY_SWITCH))
    }

    /// The states that an earlier run has laid over the controller's slurm.conf.
    pub fn carried_states(&self, cluster: &Cluster) -> States {
        let text = self.state_holder(cluster).and_then(|(_, it)| it.text(paths::of(File::Slurm)));
        text.map(|it| partitions::states_laid_over(&it)).unwrap_or_default()
    }
}
