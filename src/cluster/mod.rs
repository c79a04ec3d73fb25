//! The built-in cluster. Each folder imports only those that are declared before it here.

// Data.
mod basics;

mod model;

mod state;

// Decisions, with no I/O.
mod goal;

mod parts;

mod checks;

mod plan;

// I/O.
mod remote;

mod observe;

mod execute;

mod commands;

#[cfg(test)]
mod tests;

pub use basics::paths;
pub use commands::{Outcome, Site, Testbed, import, init, status};
pub use parts::{Texts, variables};
pub use plan::upgrade::{Budget, UpgradeOptions};
pub use plan::{ApplyOptions, RestoreOptions};
