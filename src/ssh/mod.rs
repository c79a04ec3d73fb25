//! Connections, ssh_config, host keys and jump hosts.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use tokio::io::{AsyncRead, AsyncWrite};

use crate::diagnostic::{Diagnostic, Kind};
use crate::secret::Secret;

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

/// A key that a host presented.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct OfferedKey {
    /// As known_hosts spells it: `gpu01` or `[10.0.0.1]:2222`. It may be a jump host, so after
    /// [`Client::trust`] the next attempt can meet another unknown key.
    pub host: String,
    /// Such as `ssh-ed25519`.
    pub algorithm: String,
    /// Such as `SHA256:uNiV...`.
    pub fingerprint: String,
}

/// The entry of known_hosts that a changed key contradicts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RecordedKey {
    pub fingerprint: String,
    pub file: PathBuf,
    pub line: usize,
}

#[derive(Clone, Debug)]
pub enum ConnectError {
    UnknownHostKey(OfferedKey),
    /// Always the destination's own key: a jump host's is `Other`.
    ChangedHostKey(OfferedKey, RecordedKey),
    Other(Diagnostic),
}

impl ConnectError {
    pub fn diagnostic(&self) -> Diagnostic {
        match self {
            Self::Other(diagnostic) => diagnostic.clone(),
            _ => Diagnostic::new(Kind::Unreachable, "the host key is not trusted"),
        }
    }
}

impl std::fmt::Display for ConnectError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.diagnostic().fmt(f)
    }
}

impl std::error::Error for ConnectError {}

/// One for a run: known_hosts, keys and pooled jump connections.
#[derive(Clone)]
pub struct Client;

impl Client {
    pub fn new(_prompts: Arc<dyn Prompts>) -> Self {
        Self
    }

    /// Ansible's `host_key_checking = False`: accepts unknown keys, never changed or revoked ones.
    pub fn accepting_unknown_keys(self, _accept: bool) -> Self {
        self
    }

    pub async fn connect(&self, _to: &Destination) -> Result<Connection, ConnectError> {
        Err(ConnectError::Other(Diagnostic::new(Kind::Unreachable, "SSH is not built yet")))
    }

    /// Appends the keys to known_hosts.
    pub fn trust(&self, _keys: &[OfferedKey]) -> Result<()> {
        bail!("SSH is not built yet")
    }

    /// Forgets the host's old keys, and records this one.
    pub fn replace(&self, _key: &OfferedKey) -> Result<()> {
        bail!("SSH is not built yet")
    }
}

/// A login. It lasts until it is closed, or it and its processes are dropped.
#[derive(Clone)]
pub struct Connection;

impl Connection {
    /// Starts a command line in the user's login shell, without waiting for an answer.
    pub async fn spawn(&self, _command: &str) -> Result<Process> {
        bail!("SSH is not built yet")
    }

    pub async fn close(&self) {}
}

/// A command's streams. Shutting down or dropping `stdin` ends its input. A lost connection is an
/// error of `stdout` that gives the reason. Read or drop both outputs: a full one stalls the other.
pub struct Process {
    pub stdin: Box<dyn AsyncWrite + Send + Unpin>,
    pub stdout: Box<dyn AsyncRead + Send + Unpin>,
    pub stderr: Box<dyn AsyncRead + Send + Unpin>,
}
