//! Decides what happens next. It is pure, so a run, its `--check` and the simulator take the same steps.

mod apply;
pub mod builds;
pub mod converge;
mod forecast;
pub mod network;
pub mod prune;
mod record;
mod restore_db;
mod rollback;
mod rotate_key;
mod show;
mod step;
mod summary;
mod undo;
pub mod upgrade;

use anyhow::Result;

pub use self::apply::{Apply, ApplyOptions, Selection};
pub use self::restore_db::{Replacing, RestoreDb, RestoreOptions};
pub use self::rollback::{RestoreProven, Rollback};
pub use self::rotate_key::RotateKey;
pub use self::step::{
    HostWork, Mark, Message, NodeUpdate, Registration, Step, Switch, Task, Write,
};
pub use self::undo::UndoUpgrade;
use crate::cluster::basics::HostName;
use crate::cluster::checks::{Checked, Intent};
use crate::cluster::model::Cluster;
use crate::cluster::state::{Observation, Question};

/// A piece of work, done in rounds: look, check, and take some steps.
///
/// What it keeps in itself ends with the run. Whatever a later run must know shows on the hosts,
/// in the record or in the journal.
pub trait Operation {
    /// What this round is to reach, or `None` if there is nothing to do.
    fn intent(&self, cluster: &Cluster, seen: &Observation) -> Result<Option<Intent>>;

    /// What it has to wait for before `next`. Meanwhile the run holds no lock, and only reads.
    fn waits_for(&self, _checked: &Checked) -> Option<String> {
        None
    }

    /// Whether its configuration is tried out before this round. Otherwise that happens only before
    /// the steps that have a controller read it.
    fn is_tried_first(&self) -> bool {
        false
    }

    /// Whether that trial includes a rehearsal.
    fn will_reconfigure(&self, checked: &Checked) -> bool {
        checked.outdates_controller()
    }

    fn next(&mut self, checked: &Checked) -> Result<Next>;

    /// Whether this round can do with a new look at Slurm, and an old one at the hosts.
    fn needs_only_queue(&self) -> bool {
        false
    }

    /// What the admin is told if one of its steps fails.
    fn advice(&self) -> &'static str {
        "Stopped. Once the cause is mended, the same command goes on."
    }
}

pub enum Next {
    /// The next round gets the answers.
    Ask(Vec<(HostName, Question)>),
    /// Another round follows these.
    Steps(Vec<Step>),
    /// With these, the operation is done.
    Finish(Vec<Step>),
    /// After these, the run stops, since hosts have failed.
    GiveUp(Vec<Step>),
}
