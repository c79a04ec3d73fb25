//! The way to one host, which the shells of all its users share.

use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use tokio::sync::Mutex;

use super::command::quote;
use super::{ConfirmKeys, Route, lost};
use crate::diagnostic::Diagnostic;
use crate::ssh::{Client, ConnectError, Connection, Destination, OfferedKey, Process};

/// What all links have in common.
pub struct Network {
    pub client: Client,
    pub confirm_keys: Option<ConfirmKeys>,
    /// Keys that the user has judged, and the verdict. Locked while the user is being asked.
    pub judged: Mutex<Vec<(OfferedKey, bool)>>,
    pub local_folder: std::sync::Mutex<Option<PathBuf>>,
}

impl Network {
    /// Asks once about those of the keys that are new. Whether any of the keys is now trusted.
    pub async fn confirm(&self, keys: &[OfferedKey]) -> Result<bool, Diagnostic> {
        let Some(confirm) = self.confirm_keys.clone() else { return Ok(false) };
        let mut judged = self.judged.lock().await;
        let is_new = |key: &&OfferedKey| judged.iter().all(|(old, _)| old != *key);
        let new: Vec<_> = keys.iter().filter(is_new).cloned().collect();
        if !new.is_empty() {
            let shown = new.clone();
            let trusted =
                tokio::task::spawn_blocking(move || confirm(&shown)).await.unwrap_or(false);
            if trusted {
                self.client.trust(&new).map_err(|error| lost(format!("{error:#}")))?;
            }
            judged.extend(new.into_iter().map(|key| (key, trusted)));
        }
        Ok(judged.iter().any(|(key, trusted)| *trusted && keys.contains(key)))
    }
}

#[derive(Default)]
struct State {
    connection: Option<Connection>,
    failure: Option<(Instant, ConnectError)>,
}

pub struct Link {
    route: Route,
    network: Arc<Network>,
    replace_key: bool,
    state: Mutex<State>,
    generation: AtomicU64,
}

/// The most unknown keys on one way: the host's, and those of its jump hosts.
pub const MAX_HOPS: usize = 8;

impl Link {
    pub fn new(route: Route, network: Arc<Network>, replace_key: bool) -> Self {
        Self { route, network, replace_key, state: Mutex::default(), generation: AtomicU64::new(0) }
    }

    /// The same way, with a connection of its own.
    pub fn another(&self) -> Self {
        Self::new(self.route.clone(), Arc::clone(&self.network), false)
    }

    /// Where a local shell begins.
    pub fn local_folder(&self) -> PathBuf {
        super::lock(&self.network.local_folder).clone().unwrap_or_default()
    }

    pub fn is_local(&self) -> bool {
        self.route == Route::Local
    }

    /// Shells of an earlier generation are not used again.
    pub fn generation(&self) -> u64 {
        self.generation.load(Ordering::SeqCst)
    }

    /// Makes the next shell log in afresh. Commands that are running keep the old connection.
    pub async fn reset(&self) -> Option<Connection> {
        let mut state = self.state.lock().await;
        self.generation.fetch_add(1, Ordering::SeqCst);
        std::mem::take(&mut *state).connection
    }

    /// Logs in if need be, and asks nothing about keys.
    pub async fn connect(&self) -> Result<Option<Connection>, ConnectError> {
        let Route::Ssh(destination) = &self.route else { return Ok(None) };
        let asked = Instant::now();
        let mut state = self.state.lock().await;
        // Those who queued behind an attempt share its failure, rather than each waiting for one.
        if let Some((_, error)) = state.failure.as_ref().filter(|(when, _)| *when > asked) {
            return Err(error.clone());
        }
        if state.connection.is_none() {
            let attempt = self.log_in(destination).await;
            state.failure = attempt.as_ref().err().map(|error| (Instant::now(), error.clone()));
            state.connection = Some(attempt?);
        }
        Ok(state.connection.clone())
    }

    async fn log_in(&self, destination: &Destination) -> Result<Connection, ConnectError> {
        let client = &self.network.client;
        match client.connect(destination).await {
            Err(ConnectError::ChangedHostKey(key, _)) if self.replace_key => {
                let unwritable = |error| ConnectError::Other(lost(format!("{error:#}")));
                client.replace(&key).map_err(unwritable)?;
                client.connect(destination).await
            }
            other => other,
        }
    }

    pub fn is_connected(&self) -> bool {
        self.state.try_lock().is_ok_and(|state| state.connection.is_some())
    }

    /// Logs in if need be, and asks about unknown keys.
    pub async fn establish(&self) -> Result<Option<Connection>, Diagnostic> {
        let mut attempt = self.connect().await;
        for _ in 0..MAX_HOPS {
            let Err(ConnectError::UnknownHostKey(key)) = &attempt else { break };
            if !self.network.confirm(std::slice::from_ref(key)).await? {
                break;
            }
            attempt = self.connect().await;
        }
        attempt.map_err(|error| error.diagnostic())
    }

    pub async fn spawn(&self, argv: &[String]) -> Result<Process, Diagnostic> {
        let spawned = match self.establish().await? {
            Some(connection) => {
                let words = itertools::join(argv.iter().map(|word| quote(word)), " ");
                connection.spawn(&format!("exec {words}")).await
            }
            None => self.spawn_here(argv),
        };
        spawned.map_err(|error| lost(format!("cannot start a shell: {error:#}")))
    }

    fn spawn_here(&self, argv: &[String]) -> anyhow::Result<Process> {
        let mut command = tokio::process::Command::new(&argv[0]);
        if let Some(folder) = &*super::lock(&self.network.local_folder) {
            command.current_dir(folder);
        }
        spawn_local(command.args(&argv[1..]))
    }
}

pub fn spawn_local(command: &mut tokio::process::Command) -> anyhow::Result<Process> {
    // In a group of its own, Ctrl-C does not stop it halfway through a change.
    command.process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn()?;
    Ok(Process {
        stdin: Box::new(child.stdin.take().expect("stdin is piped")),
        stdout: Box::new(child.stdout.take().expect("stdout is piped")),
        stderr: Box::new(child.stderr.take().expect("stderr is piped")),
    })
}
