//! The small ideas that every other folder shares.

mod config;
mod daemon;
pub mod drains;
mod hardware;
mod munge_key;
mod names;
pub mod overlay;
pub mod paths;
mod version;

pub use self::config::{Config, MEMBER_FILES, Parsed, conceal_secrets, with_password};
pub use self::daemon::{Action, Daemon};
pub use self::hardware::{Hardware, Processors};
pub use self::munge_key::MungeKey;
pub use self::names::{HostName, NodeName, short_name};
pub use self::version::Version;
