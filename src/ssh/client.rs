//! A run's connections: their pace, their retries, and the jump hosts that they share.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::Result;
use futures::FutureExt;
use futures::future::BoxFuture;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::sync::{OnceCell, Semaphore};

use super::error::{Failure, unreachable};
use super::handshake::{Link, shake_hands};
use super::host_key::{self, Expected};
use super::keyring::Keyring;
use super::known_hosts::KnownHosts;
use super::settings::{Route, Settings, UnknownKeys};
use super::{ConnectError, Connection, Destination, OfferedKey, Prompts, auth, blocking, lock};
use crate::diagnostic::Diagnostic;

/// More would only make each slower, until they ran into the timeout.
const LOGINS_AT_ONCE: usize = 128;

/// A stock sshd starts to drop connections when ten have not logged in (MaxStartups).
const LOGINS_AT_ONCE_PER_SERVER: usize = 8;

/// Each tunnel is a socket in one process of the jump host, which may open 1,024 files.
const TUNNELS_PER_CONNECTION: usize = 500;

const MAX_JUMPS: usize = 8;
const ATTEMPTS: u32 = 6;
const FIRST_BACKOFF: Duration = Duration::from_millis(100);

/// How long a jump host's failure answers for all the hosts behind it.
const JUMP_FAILURE_LASTS: Duration = Duration::from_secs(10);

/// One for a run: known_hosts, keys and pooled jump connections.
#[derive(Clone)]
pub struct Client {
    shared: Arc<Shared>,
}

struct Shared {
    known_hosts: Arc<KnownHosts>,
    keyring: Keyring,
    ssh_processes: Semaphore,
    logins: Semaphore,
    logins_by_server: Mutex<HashMap<String, Arc<Semaphore>>>,
    jumps: Mutex<HashMap<Destination, Arc<Jump>>>,
}

#[derive(Default)]
struct Jump {
    settings: OnceCell<Result<Arc<Settings>, Diagnostic>>,
    /// Every tunnel holds a clone of its link. Locked while another is opened.
    links: tokio::sync::Mutex<Vec<Arc<Link>>>,
    failure: Mutex<Option<(Instant, ConnectError)>>,
}

/// A jump host on the way to a destination. Lists of them start nearest to the destination.
struct Hop {
    name: String,
    jump: Arc<Jump>,
    settings: Arc<Settings>,
}

impl Client {
    /// Also raises the process's soft limit of open files.
    pub fn new(prompts: Arc<dyn Prompts>) -> Self {
        raise_file_limit();
        let cores = std::thread::available_parallelism().map_or(4, usize::from);
        let shared = Shared {
            known_hosts: Arc::default(),
            keyring: Keyring::new(prompts),
            ssh_processes: Semaphore::new((2 * cores).max(8)),
            logins: Semaphore::new(LOGINS_AT_ONCE),
            logins_by_server: Mutex::default(),
            jumps: Mutex::default(),
        };
        Self { shared: Arc::new(shared) }
    }

    /// Call it for any number of hosts at once: it sets its own pace.
    pub async fn connect(&self, to: &Destination) -> Result<Connection, ConnectError> {
        let settings = self.settings(to).await?;
        let hops = self.hops(&settings).await?;
        let link = self.open(&settings, &hops, false).await?;
        if let Some(socket) = settings.credentials.forwarded_agent {
            link.forward_agent(socket);
        }
        Ok(Connection::new(link))
    }

    /// Appends the keys to known_hosts.
    pub fn trust(&self, keys: &[OfferedKey]) -> Result<()> {
        self.forget_jump_failures();
        host_key::trust(&self.shared.known_hosts, keys)
    }

    /// Forgets the host's old keys, and records this one.
    pub fn replace(&self, key: &OfferedKey) -> Result<()> {
        self.forget_jump_failures();
        host_key::replace(&self.shared.known_hosts, key)
    }

    fn forget_jump_failures(&self) {
        lock(&self.shared.jumps).values().for_each(|jump| *lock(&jump.failure) = None);
    }

    async fn settings(&self, to: &Destination) -> Result<Settings, Diagnostic> {
        let _turn = self.shared.ssh_processes.acquire().await;
        Settings::of(to).await
    }

    /// The whole route is known before any pool is locked, so that a loop cannot deadlock.
    async fn hops(&self, settings: &Settings) -> Result<Vec<Hop>, ConnectError> {
        let mut hops: Vec<Hop> = Vec::new();
        while let Route::Jump(to) = &hops.last().map_or(settings, |hop| &hop.settings).route {
            if hops.len() == MAX_JUMPS {
                let message = format!("ProxyJump loops, or has more than {MAX_JUMPS} hops");
                return Err(unreachable(message).into());
            }
            let jump = lock(&self.shared.jumps).entry((**to).clone()).or_default().clone();
            let resolve = || async { self.settings(to).await.map(Arc::new) };
            let settings = jump.settings.get_or_init(resolve).await.clone();
            let settings = settings.map_err(|error| ConnectError::from(error).at_jump(&to.host))?;
            hops.push(Hop { name: to.host.clone(), jump, settings });
        }
        Ok(hops)
    }

    fn open<'a>(
        &'a self,
        to: &'a Settings,
        hops: &'a [Hop],
        is_jump: bool,
    ) -> BoxFuture<'a, Result<Link, ConnectError>> {
        async move {
            for attempt in 0..ATTEMPTS {
                if attempt > 0 {
                    tracing::debug!(host = to.address, attempt, "the handshake was dropped");
                    let backoff = FIRST_BACKOFF * 2u32.pow(attempt - 1);
                    tokio::time::sleep(backoff.mul_f64(1.0 + rand::random::<f64>())).await;
                }
                let jump = match hops.split_first() {
                    Some((hop, before)) => Some(self.link_to(hop, before).await?),
                    None => None,
                };
                let gate = self.gate(to, hops);
                let _turns = (gate.acquire().await, self.shared.logins.acquire().await);
                match self.attempt(to, jump, is_jump).boxed().await {
                    Ok(link) => return Ok(link),
                    Err(Failure::Final(error)) => return Err(error),
                    Err(Failure::Dropped) => {}
                }
            }
            let who =
                if matches!(to.route, Route::Command { .. }) { "proxy command" } else { "host" };
            Err(unreachable(format!("the {who} hung up before the login, {ATTEMPTS} times"))
                .with_hint("sshd may be starting, busy (MaxStartups) or blocking this address")
                .into())
        }
        .boxed()
    }

    fn gate(&self, to: &Settings, hops: &[Hop]) -> Arc<Semaphore> {
        let server = match &to.route {
            Route::Command { family, .. } => family.clone(),
            _ => format!("{} {} {}", to.address, to.port, hops.first().map_or("", |hop| &hop.name)),
        };
        let new = || Arc::new(Semaphore::new(LOGINS_AT_ONCE_PER_SERVER));
        lock(&self.shared.logins_by_server).entry(server).or_insert_with(new).clone()
    }

    async fn attempt(
        &self,
        to: &Settings,
        jump: Option<Arc<Link>>,
        is_jump: bool,
    ) -> Result<Link, Failure> {
        let expected = Expected::of(&to.host_keys, &self.shared.known_hosts).await?;
        let (mut link, unknown) = shake_hands(to, jump, expected).await?;
        if let Some(key) = unknown {
            self.admit(key, to.host_keys.unknown).await.map_err(Failure::Final)?;
        }
        auth::log_in(&mut link, to, &self.shared.keyring, is_jump).await?;
        tracing::debug!(host = to.address, port = to.port, user = to.credentials.user, "logged in");
        Ok(link)
    }

    async fn admit(&self, key: OfferedKey, policy: UnknownKeys) -> Result<(), ConnectError> {
        match policy {
            UnknownKeys::Ask => Err(ConnectError::UnknownHostKey(key)),
            UnknownKeys::Refuse => Err(ConnectError::UnknownHostKey(key)
                .diagnostic()
                .with_hint("ssh_config has `StrictHostKeyChecking yes`: add the key to known_hosts")
                .into()),
            UnknownKeys::Accept => {
                tracing::info!(host = key.host, %key, "accepted an unknown host key");
                let known = self.shared.known_hosts.clone();
                // As in ssh, a read-only home does not stop a user who has opted out.
                if let Err(error) = blocking(move || host_key::trust(&known, &[key])).await {
                    tracing::warn!("{error:#}");
                }
                Ok(())
            }
        }
    }

    /// A connection to a jump host that has room for another tunnel.
    async fn link_to(&self, hop: &Hop, before: &[Hop]) -> Result<Arc<Link>, ConnectError> {
        let mut links = hop.jump.links.lock().await;
        links.retain(|link| !link.handle.is_closed());
        if let Some(link) = links.iter().find(|it| Arc::strong_count(it) <= TUNNELS_PER_CONNECTION)
        {
            return Ok(link.clone());
        }
        if let Some((when, error)) = &*lock(&hop.jump.failure)
            && when.elapsed() < JUMP_FAILURE_LASTS
        {
            return Err(error.clone());
        }
        match self.open(&hop.settings, before, true).await {
            Ok(link) => {
                let link = Arc::new(link);
                links.push(link.clone());
                Ok(link)
            }
            Err(error) => {
                let error = error.at_jump(&hop.name);
                *lock(&hop.jump.failure) = Some((Instant::now(), error.clone()));
                Err(error)
            }
        }
    }
}

/// Laptops start with 256 or 1,024. macOS refuses more than its own ceiling, whatever the hard
/// limit says.
fn raise_file_limit() {
    let Rlimit { current: Some(current), maximum } = getrlimit(Resource::Nofile) else { return };
    for wanted in [65_536, 10_240] {
        let wanted = maximum.map_or(wanted, |maximum| maximum.min(wanted));
        let limit = Rlimit { current: Some(wanted), maximum };
        if wanted <= current || setrlimit(Resource::Nofile, limit).is_ok() {
            return;
        }
    }
}
