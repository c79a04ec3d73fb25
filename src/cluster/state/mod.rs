//! What was observed, and what the cluster remembers. It is data only.

mod builds;
mod dump;
mod host;
mod inheritance;
pub mod journal;
mod observation;
mod partitions;
mod question;
mod queue;
mod record;
mod running;
mod stored;
mod surroundings;
mod system;
mod trials;

pub use self::builds::{Build, Builds};
pub use self::dump::Dump;
pub use self::host::{
    Account, DaemonState, HostFile, HostState, Offers, Progress, StateDir, file_list, membership,
};
pub use self::inheritance::{Inheritance, Look};
pub use self::observation::{Observation, Update};
pub use self::question::{Answer, Question};
pub use self::queue::{Queue, Rows};
pub use self::record::{Attempt, Entry, Record};
pub use self::stored::Stored;
pub use self::surroundings::{Obstacle, Surroundings};
pub use self::system::{Firewall, FirewallKind, System};
pub use self::trials::{Rehearsal, Room, Trials};
pub use crate::git::Checkout;
pub use crate::slurm::found::{Files, Report};
pub use crate::slurm::harm::CloserLook;
pub use crate::software::Installed;
