//! The steps of a plan. They are data: the executor has no choices left.

use std::sync::Arc;

use crate::cluster::accounting::{Edit, Pass};
use crate::cluster::daemon::Daemon;
use crate::cluster::observe::HostFile;

pub type Host = Arc<str>;

#[derive(Clone)]
pub enum Step {
    /// Records what runs now, so that it can be restored.
    Begin,
    /// Takes nodes out of service, with this reason.
    Drain {
        nodes: Vec<Host>,
        reason: &'static str,
    },
    /// Stops all these controllers, unless the queue has a job. The active one is the last.
    StopWhenEmpty {
        controllers: Vec<Host>,
    },
    Write {
        path: &'static str,
        writes: Vec<Write>,
    },
    Remove {
        path: &'static str,
        hosts: Vec<Host>,
    },
    /// Tells the state folder which configuration it is used with, and so locks stale controllers out.
    Stamp {
        owner: Host,
        stamp: String,
    },
    /// Takes the old database's id out of the state, if the database does not know the cluster.
    /// From 24.11, slurmctld does not start while the two disagree.
    AdoptDatabase {
        owner: Host,
        dbd: Host,
    },
    Service {
        daemon: Daemon,
        action: Action,
        hosts: Vec<Host>,
    },
    /// Starts another controller, once it is proven to see the same state as `owner`.
    StartIfShared {
        host: Host,
        owner: Host,
    },
    /// Waits until a controller answers and these nodes have registered.
    Verify(Vec<Registration>),
    /// Gives back the states and reasons that nodes lost when they turned invalid.
    RestoreReasons,
    /// Records the new configuration as the one that works.
    Commit,
    Resume {
        nodes: Vec<Host>,
    },
    /// Edits Slurm's database. `edits` are those that were due when it was observed.
    Account {
        dbd: Host,
        pass: Pass,
        edits: Vec<Edit>,
    },
}

#[derive(Clone)]
pub struct Write {
    pub host: Host,
    pub before: Option<HostFile>,
    pub after: HostFile,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Action {
    Enable,
    Start,
    /// As `Start`, for a controller that is not to take control.
    StartStandby,
    Restart,
    RestartStandby,
    /// `scontrol reconfigure`, which the active controller passes on to every slurmd.
    Reconfigure,
    /// SIGHUP. Never for a standby: from 24.11 it forgets the cluster's id, and can then take over
    /// only while slurmdbd answers.
    Reload,
    /// Notes that a standby need not restart, since it reads slurm.conf again when it takes over.
    Defer,
    Stop,
    /// Stops it, and keeps it from starting at boot.
    Retire,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Registration {
    pub host: Host,
    /// Whether it must come from a slurmd that has started since the hosts were observed.
    pub is_fresh: bool,
    /// Whether the node worked before, so that a failure is the new configuration's fault.
    pub worked: bool,
}

impl Step {
    /// Whether it changes something that the admin is told about.
    pub fn is_change(&self) -> bool {
        !matches!(self, Self::Begin | Self::Verify(_) | Self::RestoreReasons | Self::Commit)
    }
}
