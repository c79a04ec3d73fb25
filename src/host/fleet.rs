//! All the sessions of a run.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use futures::future::join_all;
use itertools::Itertools;
use tokio::sync::Semaphore;

use super::link::{Link, MAX_HOPS, Network};
use super::overlay::Overlay;
use super::pool::Pool;
use super::{Become, Fence, Login, Mode, Route, Session, lock, lost};
use crate::diagnostic::Diagnostic;
use crate::pending::PendingFiles;
use crate::ssh::{self, ConnectError, OfferedKey};

/// Shows unknown host keys, and says whether to trust them all. It may block.
pub type ConfirmKeys = Arc<dyn Fn(&[OfferedKey]) -> bool + Send + Sync>;

pub struct FleetOptions {
    pub client: ssh::Client,
    pub mode: Mode,
    /// How many actions run at once. Probes are not limited.
    pub forks: usize,
    pub confirm_keys: Option<ConfirmKeys>,
    /// Hosts whose changed key replaces the recorded one.
    pub replace_keys: HashSet<Arc<str>>,
    /// If set, every SSH route goes to its host's entry here, or is refused.
    pub testbed: Option<HashMap<Arc<str>, ssh::Destination>>,
}

impl FleetOptions {
    /// With nobody to ask about keys, and no testbed.
    pub fn new(mode: Mode) -> Self {
        Self {
            client: ssh::Client::new(Arc::new(ssh::NoPrompts)),
            mode,
            forks: 50,
            confirm_keys: None,
            replace_keys: HashSet::new(),
            testbed: None,
        }
    }
}

/// What all sessions share.
pub(super) struct Run {
    pub mode: Mode,
    pub forks: Semaphore,
    /// Whether anything has changed during the current task.
    pub dirty: AtomicBool,
    /// Counts the tasks that changed something. A cache from an earlier epoch is outdated.
    pub epoch: AtomicU64,
    pub pending_files: PendingFiles,
    pub fence: Fence,
}

/// What the sessions of one host share.
#[derive(Default)]
pub(super) struct HostState {
    pub changes: AtomicU64,
    pub round_trips: AtomicUsize,
    pub overlay: Mutex<Arc<Overlay>>,
    pub edits: tokio::sync::Mutex<()>,
}

/// All local logins share one link, whatever their host is called.
type LinkKey = Option<(Arc<str>, ssh::Destination)>;

#[derive(Default)]
struct Registry {
    hosts: HashMap<Arc<str>, Arc<HostState>>,
    links: HashMap<LinkKey, Arc<Link>>,
    pools: HashMap<(LinkKey, Option<Become>), Arc<Pool>>,
    sessions: HashMap<Login, Session>,
    opened: HashSet<Login>,
}

#[derive(Clone)]
pub struct Fleet(Arc<Inner>);

struct Inner {
    run: Arc<Run>,
    network: Arc<Network>,
    replace_keys: HashSet<Arc<str>>,
    testbed: Option<HashMap<Arc<str>, ssh::Destination>>,
    registry: Mutex<Registry>,
}

impl Fleet {
    pub fn new(options: FleetOptions) -> Self {
        let FleetOptions { client, mode, forks, confirm_keys, replace_keys, testbed } = options;
        let forks = Semaphore::new(forks.clamp(1, Semaphore::MAX_PERMITS));
        let (dirty, epoch, pending_files, fence) = Default::default();
        let run = Run { mode, forks, dirty, epoch, pending_files, fence };
        let (judged, local_folder) = Default::default();
        let network = Network { client, confirm_keys, judged, local_folder };
        Self(Arc::new(Inner {
            run: Arc::new(run),
            network: Arc::new(network),
            replace_keys,
            testbed,
            registry: Mutex::default(),
        }))
    }

    pub fn mode(&self) -> Mode {
        self.0.run.mode
    }

    pub fn pending_files(&self) -> &PendingFiles {
        &self.0.run.pending_files
    }

    /// Where local shells that start from now on begin. Ansible's begin in the playbook's folder.
    pub fn set_local_folder(&self, folder: &Path) {
        *lock(&self.0.network.local_folder) = Some(folder.to_owned());
    }

    /// Opens the sessions in parallel, with one confirmation for all unknown keys.
    pub async fn connect(&self, logins: &[Login]) -> Vec<Result<Session, Diagnostic>> {
        let mut attempts = join_all(logins.iter().map(|login| self.attempt(login))).await;
        // A jump host's key hides the keys behind it.
        for _ in 0..MAX_HOPS {
            let keys: Vec<_> = attempts.iter().filter_map(unknown_key).unique().cloned().collect();
            match self.0.network.confirm(&keys).await {
                Ok(true) => {}
                Ok(false) => break,
                Err(error) => return logins.iter().map(|_| Err(error.clone())).collect(),
            }
            let again = attempts.into_iter().zip(logins).map(|(attempt, login)| async move {
                if unknown_key(&attempt).is_some() { self.attempt(login).await } else { attempt }
            });
            attempts = join_all(again).await;
        }
        attempts.into_iter().map(|attempt| attempt.map_err(|error| error.diagnostic())).collect()
    }

    /// Opens the session if need be. The error is `Unreachable`, or `HostFailed` if sudo refused.
    pub async fn session(&self, login: &Login) -> Result<Session, Diagnostic> {
        let session = self.unopened(login)?;
        if !lock(&self.0.registry).opened.contains(login) {
            session.open().await?;
            lock(&self.0.registry).opened.insert(login.clone());
        }
        Ok(session)
    }

    /// A session that logs in when it is first used, for waiting on a host that may be down.
    pub fn unopened(&self, login: &Login) -> Result<Session, Diagnostic> {
        let mut registry = lock(&self.0.registry);
        if let Some(session) = registry.sessions.get(login) {
            return Ok(session.clone());
        }
        let key = self.destination(login)?.map(|to| (Arc::clone(&login.host), to.clone()));
        let link = Arc::clone(registry.links.entry(key.clone()).or_insert_with(|| {
            let route = key.clone().map_or(Route::Local, |(_, to)| Route::Ssh(to));
            let replace_key = self.0.replace_keys.contains(&login.host);
            Arc::new(Link::new(route, Arc::clone(&self.0.network), replace_key))
        }));
        let pool = registry.pools.entry((key, login.r#become.clone()));
        let pool =
            Arc::clone(pool.or_insert_with(|| Pool::new(link, login.r#become.clone()).into()));
        let host = Arc::clone(registry.hosts.entry(Arc::clone(&login.host)).or_default());
        let session = Session::new(Arc::clone(&login.host), Arc::clone(&self.0.run), host, pool);
        registry.sessions.insert(login.clone(), session.clone());
        Ok(session)
    }

    /// Outdates every host's cache if anything changed or ran since the last call, and says so.
    pub fn next_task(&self) -> bool {
        let is_outdated = self.0.run.dirty.swap(false, Ordering::SeqCst);
        self.0.run.epoch.fetch_add(u64::from(is_outdated), Ordering::SeqCst);
        is_outdated
    }

    /// Makes [`Self::next_task`] outdate the caches, because the run has waited for something.
    pub fn note_wait(&self) {
        self.0.run.dirty.store(true, Ordering::SeqCst);
    }

    /// The exchanges with a host so far, after login.
    pub fn round_trips(&self, host: &str) -> usize {
        let registry = lock(&self.0.registry);
        registry.hosts.get(host).map_or(0, |host| host.round_trips.load(Ordering::Relaxed))
    }

    pub async fn close(&self) {
        let links: Vec<_> = {
            let registry = lock(&self.0.registry);
            registry.pools.values().for_each(|pool| pool.close());
            registry.links.values().cloned().collect()
        };
        let close = |link: Arc<Link>| async move {
            if let Some(connection) = link.reset().await {
                connection.close().await;
            }
        };
        join_all(links.into_iter().map(close)).await;
    }

    /// A task of its own, so that key exchanges use every core.
    async fn attempt(&self, login: &Login) -> Result<Session, ConnectError> {
        let (fleet, login) = (self.clone(), login.clone());
        let attempt = tokio::spawn(async move {
            fleet.unopened(&login).map_err(ConnectError::Other)?.link().connect().await?;
            fleet.session(&login).await.map_err(ConnectError::Other)
        });
        attempt.await.map_err(|error| ConnectError::Other(lost(error.to_string())))?
    }

    fn destination<'a>(
        &'a self,
        login: &'a Login,
    ) -> Result<Option<&'a ssh::Destination>, Diagnostic> {
        match (&login.route, &self.0.testbed) {
            (Route::Local, _) => Ok(None),
            (Route::Ssh(destination), None) => Ok(Some(destination)),
            (Route::Ssh(_), Some(testbed)) => testbed.get(&login.host).map(Some).ok_or_else(|| {
                lost(format!("{} is not in the testbed", login.host))
                    .with_hint("with --testbed, no connection goes to a real host")
            }),
        }
    }
}

fn unknown_key(attempt: &Result<Session, ConnectError>) -> Option<&OfferedKey> {
    match attempt {
        Err(ConnectError::UnknownHostKey(key)) => Some(key),
        _ => None,
    }
}
