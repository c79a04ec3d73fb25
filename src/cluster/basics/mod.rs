//! The small ideas that every other folder shares.

mod daemon;
pub mod drains;
mod hardware;
mod names;
pub mod paths;

pub use self::daemon::{Action, Daemon};
pub use self::hardware::{Hardware, Processors};
pub use self::names::{HostName, NodeName, short_name};
pub use crate::slurm::{Config, MEMBER_FILES, MungeKey, Parsed, Version, overlay, with_password};
