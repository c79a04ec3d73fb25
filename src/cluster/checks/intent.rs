//! What one round of an operation is to reach. That decides which checks it must pass.

use std::sync::Arc;

use crate::cluster::basics::{Config, Parsed};
use crate::cluster::goal::Departed;
use crate::cluster::model::Limit;
use crate::cluster::state::journal::Work;
use crate::slurm::accounting::Book;

#[derive(Clone)]
pub struct Intent {
    pub target: Target,
    pub limit: Limit,
    pub stage: Stage,
    /// Whether new hosts get all their roles, and so may join.
    pub sets_up_hosts: bool,
    /// Accepts a checkout that is older than the last one applied, and a takeover that changes settings.
    pub is_forced: bool,
    /// Whether the controllers' state may be missing.
    pub discards_state: bool,
    /// Whether the accounts and QOS that have left the inventory are to go.
    pub prunes: bool,
    /// Whether the command goes on to the changes that need empty nodes.
    pub rolls_out: bool,
    /// Whether a dump has just replaced what the controllers know of the database.
    pub has_new_database: bool,
    /// What this run has replaced while no controller could show it the jobs.
    pub replaced_unseen: Option<Replaced>,
    /// The unfinished work that it takes up. Any other is a reason to refuse.
    pub resumes: &'static [Work],
}

#[derive(Clone)]
pub struct Replaced {
    pub config: Arc<Parsed>,
    pub book: Option<Book>,
}

/// Only `Inventory` takes anything but the list of hosts from the inventory.
#[derive(Clone)]
pub enum Target {
    /// `removable` has left the inventory and may go: it is drained or closed, and no job names it.
    Inventory {
        removable: Departed,
    },
    /// A configuration from the record, on an admin's request.
    Earlier(Config),
    /// The last configuration that worked, after Slurm has rejected another.
    LastProven,
    Running(Overlay),
}

/// What is laid over slurm.conf for as long as daemons are down on purpose.
#[derive(Clone, Copy)]
pub enum Overlay {
    AsItIs,
    RaisedTimeouts,
    RoomForBacklog,
    Lifted,
}

/// A check that depends on a role's work waits until the roles have run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    BeforeRoles,
    AfterRoles,
    /// No roles run, so the hosts are taken as they are.
    AsFound,
}

impl Target {
    /// Whether it is a change that the admin wants, and no step on the way to or back from one.
    pub fn is_asked_for(&self) -> bool {
        matches!(self, Self::Inventory { .. } | Self::Earlier(_))
    }
}

impl Intent {
    /// For every host, with no roles and nothing excused.
    pub fn of(target: Target) -> Self {
        Self {
            target,
            limit: Limit::default(),
            stage: Stage::AsFound,
            sets_up_hosts: false,
            is_forced: false,
            discards_state: false,
            prunes: false,
            rolls_out: false,
            has_new_database: false,
            replaced_unseen: None,
            resumes: &[],
        }
    }
}
