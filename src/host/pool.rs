//! The shells of one user on one host. There is one, unless hosts delegate to it at the same time.

use std::sync::{Arc, Mutex};

use tokio::sync::{Semaphore, SemaphorePermit};

use super::link::Link;
use super::shell::Shell;
use super::{Become, lock, sudo};
use crate::diagnostic::{Diagnostic, Kind};

/// A stock sshd allows a connection ten channels, and other users need theirs.
const MAX_REMOTE_SHELLS: usize = 4;
const MAX_LOCAL_SHELLS: usize = 16;

pub struct Pool {
    pub link: Arc<Link>,
    r#become: Option<Become>,
    idle: Mutex<Vec<(u64, Shell)>>,
    slots: Semaphore,
    /// Held while a shell starts. A wrong password is tried once, as more would lock the account.
    rejection: tokio::sync::Mutex<Option<Diagnostic>>,
}

/// A shell on loan. Unless it is given back, it is closed: its request may be unfinished.
pub struct Lease<'a> {
    pub shell: Shell,
    generation: u64,
    pool: &'a Pool,
    _slot: SemaphorePermit<'a>,
}

impl Pool {
    pub fn new(link: Arc<Link>, r#become: Option<Become>) -> Self {
        let slots = if link.is_local() { MAX_LOCAL_SHELLS } else { MAX_REMOTE_SHELLS };
        Self {
            link,
            r#become,
            idle: Mutex::default(),
            slots: Semaphore::new(slots),
            rejection: tokio::sync::Mutex::default(),
        }
    }

    /// The same user, on a connection of its own.
    pub fn another(&self) -> Self {
        Self::new(Arc::new(self.link.another()), self.r#become.clone())
    }

    pub async fn lease(&self) -> Result<Lease<'_>, Diagnostic> {
        let slot = self.slots.acquire().await.expect("the semaphore is never closed");
        let (generation, shell) = match self.take_idle() {
            Some(idle) => idle,
            None => self.open().await?,
        };
        Ok(Lease { shell, generation, pool: self, _slot: slot })
    }

    pub fn close(&self) {
        lock(&self.idle).clear();
    }

    fn take_idle(&self) -> Option<(u64, Shell)> {
        let mut idle = lock(&self.idle);
        let current = self.link.generation();
        idle.retain_mut(|(generation, shell)| *generation == current && !shell.has_ended());
        idle.pop()
    }

    async fn open(&self) -> Result<(u64, Shell), Diagnostic> {
        let was_connected = self.link.is_connected();
        self.link.establish().await?;
        let mut rejection = self.rejection.lock().await;
        if let Some(rejection) = &*rejection {
            return Err(rejection.clone());
        }
        if let Some(idle) = self.take_idle() {
            return Ok(idle);
        }
        let mut opened = self.start().await;
        if was_connected && opened.as_ref().is_err_and(|error| error.kind == Kind::Unreachable) {
            // The connection has died since it was last used, or has no channel left.
            self.link.reset().await;
            opened = self.start().await;
        }
        *rejection = opened.as_ref().err().filter(|e| e.message == sudo::WRONG_PASSWORD).cloned();
        opened
    }

    async fn start(&self) -> Result<(u64, Shell), Diagnostic> {
        let generation = self.link.generation();
        let process = self.link.spawn(&sudo::launcher(self.r#become.as_ref())).await?;
        Ok((generation, Shell::start(process, self.r#become.as_ref()).await?))
    }
}

impl Lease<'_> {
    pub fn give_back(self) {
        lock(&self.pool.idle).push((self.generation, self.shell));
    }

    /// Gives the shell back if the exchange went through, and starts afresh if the host is lost.
    pub async fn settle<T>(self, exchanged: anyhow::Result<T>) -> anyhow::Result<T> {
        match &exchanged {
            Ok(_) => self.give_back(),
            Err(error) if super::is_lost(error) => drop(self.pool.link.reset().await),
            Err(_) => {}
        }
        exchanged
    }
}
