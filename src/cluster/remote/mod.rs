//! What is said to the hosts: every script and command that changes them.

mod console;
pub mod sacctmgr;
pub mod scontrol;
pub mod scripts;
mod watch;

use std::collections::HashMap;

use anyhow::Result;

pub use self::console::Console;
pub use self::watch::NodeWatch;
use crate::cluster::basics::HostName;
use crate::diagnostic::{Diagnostic, Diagnostics, Kind};
use crate::host::{self, Command, Session};

/// How many hosts download from the repositories at once.
pub const DOWNLOADS: usize = 50;

pub type Sessions = HashMap<HostName, Session>;

/// What went wrong on a host, as one finding.
pub fn failure(error: &anyhow::Error) -> Diagnostic {
    let kind = if host::is_lost(error) { Kind::Unreachable } else { Kind::HostFailed };
    let first = Diagnostics::of(error).into_iter().next();
    first.unwrap_or_else(|| Diagnostic::error(format!("{error:#}"))).with_kind(kind)
}

/// Runs a command that must succeed.
pub async fn run(session: &Session, command: &Command) -> Result<()> {
    session.run(command).await?.check().map(drop)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LockName {
    /// Held while steps are planned and taken.
    Cluster,
    /// Held for a whole command that writes the journal. It does not keep an apply out.
    Journal,
}

impl LockName {
    /// In /run/slurmforge.
    pub fn file(self) -> &'static str {
        match self {
            Self::Cluster => "lock",
            Self::Journal => "journal-lock",
        }
    }
}
