//! Connections, ssh_config, host keys and jump hosts. No other layer sees russh.

mod auth;
mod client;
mod connection;
mod dump;
mod error;
mod handshake;
mod host_key;
mod keyring;
mod known_hosts;
mod settings;
#[cfg(test)]
mod tests;
mod tokens;
mod transport;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, bail};

pub use self::client::Client;
pub use self::connection::{Connection, Process};
pub use self::error::ConnectError;
pub use self::host_key::{OfferedKey, RecordedKey};
use crate::secret::Secret;
use crate::sync::lock;

/// Where to log in. What is left out comes from ssh_config.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Destination {
    pub host: String,
    pub port: Option<u16>,
    pub user: Option<String>,
    pub key_files: Vec<PathBuf>,
    pub password: Option<Secret>,
    /// Options for `ssh`, such as `ansible_ssh_common_args`, split into words.
    pub ssh_args: Vec<String>,
    pub timeout: Option<Duration>,
    pub pinned: Option<Pinned>,
}

/// The testbed's route: ssh_config, `ssh_args`, the agent and the user's known_hosts are ignored.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Pinned {
    pub known_hosts: PathBuf,
    /// A program and its arguments, whose input and output carry the connection.
    pub proxy_command: Option<Vec<String>>,
    /// A pinned destination that forwards the connection. It outranks `proxy_command`.
    pub jump: Option<Box<Destination>>,
}

/// Asks the user. Calls come one at a time, on a thread that may block.
pub trait Prompts: Send + Sync {
    /// Asks for a key's passphrase or a one-time code. Fails if there is nobody to ask.
    fn secret(&self, question: &str) -> Result<Secret>;
}

/// For runs with nobody to ask.
pub struct NoPrompts;

impl Prompts for NoPrompts {
    fn secret(&self, _question: &str) -> Result<Secret> {
        bail!("there is no terminal to ask on")
    }
}

/// Runs work that reads files, computes for long or waits for the user.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await.map_err(|error| error.try_into_panic()) {
        Ok(value) => value,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and is about to drop this task too.
        Err(Err(_)) => std::future::pending().await,
    }
}

/// Text from a server or another program, as one line that cannot steer a terminal.
fn printable(text: &str) -> String {
    itertools::join(text.replace(char::is_control, " ").split_whitespace(), " ")
}
