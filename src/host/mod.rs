//! One host's shell: batched probes, their cache, and actions.
//!
//! A [`Fleet`] hands out a [`Session`] for each host and user. A session looks at its host through
//! [`Fact`]s, which it batches and caches, and changes it through [`Command`]s and [`FileWrite`]s.

mod cache;
mod command;
mod fence;
mod fleet;
mod lease;
mod link;
mod observed;
mod overlay;
mod paths;
mod pool;
mod probe;
mod put;
mod replies;
mod session;
mod shell;
mod sudo;
#[cfg(test)]
mod tests;

use std::sync::Arc;

pub use command::{Command, Output};
pub use fence::{Fence, Permit};
pub use fleet::{ConfirmKeys, Fleet, FleetOptions};
pub use lease::Lock;
pub use observed::{Observed, Task, Unknowable};
pub use overlay::{Doubt, Effect};
pub use paths::{CHECKSUM_PATIENCE, Checksum, Content, FileKind, Found, Metadata, Stat, Symlink};
pub use probe::{Fact, Probe};
pub use put::{Body, Conflict, FileWrite, Precondition, Written};
pub use session::Session;

use crate::diagnostic::{Diagnostic, Kind};
use crate::secret::Secret;
use crate::ssh;
use crate::sync::lock;

/// The most that is read of one file or of one stream of a command's output.
pub const MAX_OUTPUT_BYTES: usize = 64 << 20;

/// How a host is reached.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Route {
    Local,
    Ssh(ssh::Destination),
}

/// The user to turn into with sudo.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Become {
    pub user: String,
    pub password: Option<Secret>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Login {
    pub host: Arc<str>,
    pub route: Route,
    pub r#become: Option<Become>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    #[default]
    Apply,
    /// Ansible's check mode: each task sees the host as it is.
    Check,
    /// Nothing runs, and each task sees what the earlier ones would have done.
    Plan,
}

/// Whether the error means that the host is out of reach, so that an action's outcome is unknown.
pub fn is_lost(error: &anyhow::Error) -> bool {
    let mut found = error.chain().filter_map(|cause| cause.downcast_ref::<Diagnostic>());
    found.any(|diagnostic| diagnostic.kind == Kind::Unreachable)
}

fn lost(message: impl Into<String>) -> Diagnostic {
    Diagnostic::new(Kind::Unreachable, message)
}

fn failed(message: impl Into<String>) -> Diagnostic {
    Diagnostic::new(Kind::HostFailed, message)
}
