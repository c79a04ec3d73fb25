//! What Slurm is asked only when a change may come to harm by it.

use crate::slurm::accounting::{Book, DefaultQos};
use crate::slurm::harm::Workload;

#[derive(Clone, Default)]
pub struct CloserLook {
    pub workload: Workload,
    /// With the QOS, even if the inventory has no say in them.
    pub book: Option<Book>,
    pub default_qos: Vec<DefaultQos>,
}
