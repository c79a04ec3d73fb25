//! Why a connection failed. Messages leave out the host's name, so that one cause folds.

use std::fmt;

use super::{OfferedKey, RecordedKey};
use crate::diagnostic::{Diagnostic, Kind};

#[derive(Clone, Debug)]
pub enum ConnectError {
    UnknownHostKey(OfferedKey),
    /// Always the destination's own key: a jump host's is `Other`.
    ChangedHostKey(OfferedKey, Box<RecordedKey>),
    Other(Diagnostic),
}

impl ConnectError {
    pub fn diagnostic(&self) -> Diagnostic {
        match self {
            Self::UnknownHostKey(key) => {
                unreachable(format!("the host key of {} is unknown: {key}", key.host)).with_hint(
                    "answer yes when a terminal asks about it, add it to known_hosts, or set \
                     `StrictHostKeyChecking accept-new` in ssh_config",
                )
            }
            Self::ChangedHostKey(key, old) => unreachable(format!(
                "the host key has changed: it is now {key}, but {}:{} has {}",
                old.file.display(),
                old.line,
                old.fingerprint
            ))
            .with_hint(
                "someone may be intercepting the connection. If the host was reinstalled, \
                 `--replace HOST` accepts its new key",
            ),
            Self::Other(diagnostic) => diagnostic.clone(),
        }
    }

    /// A jump host's error, as the hosts behind it report it.
    pub(super) fn at_jump(self, name: &str) -> Self {
        let mut diagnostic = match &self {
            Self::UnknownHostKey(_) => return self,
            Self::ChangedHostKey(key, _) => self.diagnostic().with_hint(format!(
                "someone may be intercepting the connection. If the jump host was reinstalled, \
                 `ssh-keygen -R '{}'` forgets its old key",
                key.host
            )),
            Self::Other(diagnostic) => diagnostic.clone(),
        };
        diagnostic.message.insert_str(0, &format!("jump host {name}: "));
        Self::Other(diagnostic)
    }
}

impl From<Diagnostic> for ConnectError {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::Other(diagnostic.with_kind(Kind::Unreachable))
    }
}

impl fmt::Display for ConnectError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.diagnostic().fmt(f)
    }
}

impl std::error::Error for ConnectError {}

pub(super) fn unreachable(message: impl Into<String>) -> Diagnostic {
    Diagnostic::new(Kind::Unreachable, message)
}

/// How one attempt to log in ended.
#[derive(Debug)]
pub(super) enum Failure {
    /// The other side hung up before it refused anything, as a busy sshd does: worth a retry.
    Dropped,
    Final(ConnectError),
}

impl From<Diagnostic> for Failure {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::Final(diagnostic.into())
    }
}

impl From<russh::Error> for Failure {
    fn from(error: russh::Error) -> Self {
        use russh::Error;
        match error {
            Error::Disconnect | Error::HUP | Error::IO(_) => Self::Dropped,
            Error::Version => unreachable("what answers on the port is not an SSH server").into(),
            Error::NoCommonAlgo { kind, theirs, .. } => unreachable(format!(
                "the host has no acceptable {} algorithm: it offers {}",
                format!("{kind:?}").to_lowercase(),
                super::printable(&theirs.join(", "))
            ))
            .with_hint("SHA-1 and CBC are never used, nor is what ssh_config rules out")
            .into(),
            other => unreachable(format!("the SSH handshake failed: {other}")).into(),
        }
    }
}

/// An error of the system without its number: `connection refused`.
pub(super) fn reason(error: &std::io::Error) -> String {
    let text = error.to_string().to_lowercase();
    text.split(" (os error").next().unwrap_or_default().to_owned()
}
