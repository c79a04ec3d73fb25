//! Carries steps out, and makes no choice of its own.

mod executor;
mod performer;
mod results;

use std::sync::Arc;

use anyhow::Result;

pub use self::executor::{Author, Executor};
pub use self::performer::{Connections, Performer, Roles};
pub use self::results::HostResults;
use crate::cluster::basics::HostName;
use crate::cluster::checks::Checked;
use crate::cluster::plan::Step;

/// How some steps, an operation or a whole command went.
#[must_use]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ended {
    Done,
    /// The cluster does not work with the new configuration, which must be taken back.
    Rejected,
    /// A host that the rest depends on failed.
    HostFailed,
}

/// How a step went on each host: whether it changed anything there.
pub type Outcomes = Vec<(HostName, Result<bool>)>;

/// What steps are taken on: real hosts, or a simulator's.
pub trait Hosts {
    /// Leaves out the hosts that have dropped out of the run, except from a task.
    async fn perform(
        &mut self,
        checked: &Checked,
        step: &Step,
        results: &mut HostResults,
    ) -> Result<Outcomes>;

    /// Writes the record or the journal.
    async fn store(
        &mut self,
        hosts: Vec<HostName>,
        path: &'static str,
        json: Arc<[u8]>,
    ) -> Result<Outcomes>;
}
