//! One user on one host.

use std::io::Write;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use indexmap::IndexSet;
use tokio::io::AsyncRead;
use tokio::sync::SemaphorePermit;

use super::cache::Cache;
use super::fleet::{HostState, Run};
use super::link::Link;
use super::pool::Pool;
use super::probe::{Answer, Group};
use super::put::{self, Transfer};
use super::shell::Request;
use super::{
    Command, Effect, Fact, Fence, FileWrite, Mode, Observed, Output, Probe, Written, failed,
    is_lost, lock,
};
use crate::diagnostic::Diagnostic;
use crate::pending::PendingFiles;

/// How long a query without a timeout of its own may take.
const QUERY_PATIENCE: Duration = Duration::from_secs(10 * 60);

/// Cheap to clone, and safe to use from many tasks at once. After an error for which
/// [`is_lost`] holds, the next call logs in again.
#[derive(Clone)]
pub struct Session(Arc<Inner>);

struct Inner {
    name: Arc<str>,
    run: Arc<Run>,
    host: Arc<HostState>,
    pool: Arc<Pool>,
    cache: Mutex<Cache>,
    /// Held during a look, so that concurrent tasks share its answers.
    looking: tokio::sync::Mutex<()>,
}

/// Outdates the caches when an action ends, however it ends.
struct Acting<'a> {
    session: &'a Session,
    _fork: SemaphorePermit<'a>,
}

impl Drop for Acting<'_> {
    fn drop(&mut self) {
        self.session.note_change();
    }
}

impl Session {
    pub(super) fn new(
        name: Arc<str>,
        run: Arc<Run>,
        host: Arc<HostState>,
        pool: Arc<Pool>,
    ) -> Self {
        let (cache, looking) = Default::default();
        Self(Arc::new(Inner { name, run, host, pool, cache, looking }))
    }

    pub fn host(&self) -> &Arc<str> {
        &self.0.name
    }

    /// The mode of the whole run.
    pub fn mode(&self) -> Mode {
        self.0.run.mode
    }

    pub fn is_local(&self) -> bool {
        self.link().is_local()
    }

    /// Look-ahead: these probes are asked along with the next miss.
    pub fn expect(&self, probes: Vec<Probe>) {
        lock(&self.0.cache).expect(probes);
    }

    /// Withdraws the look-ahead, which is otherwise asked again after every change.
    pub fn expect_nothing(&self) {
        lock(&self.0.cache).drop_hints();
    }

    /// One round trip for all the probes that are not cached, and none if all are.
    pub async fn observe(&self, probes: &[Probe]) -> Result<Observed> {
        let _looking = self.0.looking.lock().await;
        let overlay = Arc::clone(&lock(&self.0.host.overlay));
        let is_real = |probe: &Probe| overlay.get(probe).is_none();
        let mut wanted: IndexSet<_> = probes.iter().filter(|p| is_real(p)).cloned().collect();
        let epoch = self.0.run.epoch.load(Ordering::SeqCst);
        let now = (epoch, self.0.host.changes.load(Ordering::SeqCst));
        let mut answers = lock(&self.0.cache).read(now, &wanted);
        wanted.retain(|probe| !answers.contains_key(probe));
        if !wanted.is_empty() {
            let hints = lock(&self.0.cache).hints_for(&wanted);
            let batch = wanted.iter().cloned().chain(hints.into_iter().filter(is_real)).collect();
            let fetched = match self.look(batch).await {
                // Looking is safe to repeat. A hint may be what hung, so they are left out.
                Err(error) if is_lost(&error) => {
                    lock(&self.0.cache).drop_hints();
                    self.look(wanted.clone()).await?
                }
                other => other?,
            };
            answers.extend(fetched.iter().filter(|(probe, _)| wanted.contains(probe)).cloned());
            lock(&self.0.cache).store(fetched);
        }
        Ok(Observed::new(answers, overlay))
    }

    /// Observes one fact.
    pub async fn get<F: Fact>(&self, fact: F) -> Result<F::Answer> {
        self.observe(&[Probe::of(fact.clone())]).await?.get(&fact)
    }

    /// Calls `read` until it has been given every fact that it asks for.
    pub async fn reading<T>(&self, read: impl Fn(&Observed) -> Result<T>) -> Result<T> {
        let mut probes = Vec::new();
        loop {
            let seen = self.observe(&probes).await?;
            let result = read(&seen);
            match seen.take_missed() {
                missed if missed.is_empty() => return result,
                missed => probes.extend(missed),
            }
        }
    }

    /// Runs a command that changes nothing. It is never cached, and is allowed in a plan.
    pub async fn query(&self, command: &Command) -> Result<Output> {
        let patience = command.patience.unwrap_or(QUERY_PATIENCE);
        self.execute(&command.clone().patience(patience)).await
    }

    /// Runs an action. An exit code other than 0 is no error.
    pub async fn run(&self, command: &Command) -> Result<Output> {
        let _acting = self.act().await?;
        self.perform(command).await
    }

    /// Replaces a file atomically, with its owner and mode already set.
    pub async fn put(&self, file: &FileWrite) -> Result<Written> {
        let _acting = self.act().await?;
        let Transfer { command, stream, written } = put::prepare(file, self.fence()).await?;
        let output = match stream {
            Some((input, length)) => self.upload(&command, input, length).await,
            None => self.perform(&command).await,
        };
        put::conclude(file, &output?)?;
        Ok(written)
    }

    /// Copies a regular file into `sink`, in bounded memory.
    pub async fn download(&self, path: &str, sink: &mut (dyn Write + Send)) -> Result<()> {
        let request = Request::look(&Command::script(include_str!("scripts/download.sh"), [path]))?;
        let mut lease = self.0.pool.lease().await?;
        let exchanged = self.round_trip(1, lease.shell.download(&request, sink)).await;
        lease.settle(exchanged).await??.check().with_context(|| format!("cannot read {path}"))?;
        Ok(())
    }

    /// Drops the host's cached answers, for `until` and `wait_for`.
    pub fn forget(&self) {
        self.0.host.changes.fetch_add(1, Ordering::SeqCst);
    }

    /// Records a change that was made by other means, such as one to a file on the laptop.
    pub fn note_change(&self) {
        self.forget();
        self.0.run.dirty.store(true, Ordering::SeqCst);
    }

    /// In a plan, shows later tasks what an action would have done.
    pub fn foresee(&self, effects: impl IntoIterator<Item = Effect>) {
        if self.mode() == Mode::Plan {
            let mut overlay = lock(&self.0.host.overlay);
            for effect in effects {
                if self.is_local() {
                    effect.record_on_laptop(self.pending_files(), &self.link().local_folder());
                }
                Arc::make_mut(&mut overlay).record(effect);
            }
        }
    }

    /// The one that all the run's actions pass.
    pub fn fence(&self) -> &Fence {
        &self.0.run.fence
    }

    pub fn pending_files(&self) -> &PendingFiles {
        &self.0.run.pending_files
    }

    /// Makes the next call log in afresh, for every user of the host.
    pub async fn disconnect(&self) {
        self.0.pool.close();
        self.link().reset().await;
        self.note_change();
    }

    /// Logs in afresh, in one attempt.
    pub async fn reconnect(&self) -> Result<(), Diagnostic> {
        self.disconnect().await;
        self.open().await
    }

    /// Logs in a second time. The first login stays open, in case that no longer works.
    pub async fn log_in_beside(&self) -> Result<Self, Diagnostic> {
        let Inner { name, run, host, pool, .. } = &*self.0;
        let pool = Arc::new(pool.another());
        let fresh = Self::new(Arc::clone(name), Arc::clone(run), Arc::clone(host), pool);
        fresh.open().await?;
        Ok(fresh)
    }

    /// Keeps the run's other edits of this host's files waiting.
    pub async fn lock_edits(&self) -> tokio::sync::MutexGuard<'_, ()> {
        self.0.host.edits.lock().await
    }

    pub(super) fn link(&self) -> &Link {
        &self.0.pool.link
    }

    pub(super) async fn open(&self) -> Result<(), Diagnostic> {
        self.0.pool.lease().await?.give_back();
        Ok(())
    }

    async fn act(&self) -> Result<Acting<'_>> {
        if self.mode() == Mode::Plan {
            return Err(failed("a plan changes nothing, so this action is refused").into());
        }
        Ok(Acting { session: self, _fork: self.0.run.forks.acquire().await? })
    }

    async fn look(&self, probes: IndexSet<Probe>) -> Result<Vec<(Probe, Answer)>> {
        let (mut groups, mut requests, mut answers) = (Vec::new(), Vec::new(), Vec::new());
        for group in Group::all(probes) {
            match Request::look(&group.command()) {
                Ok(request) => {
                    groups.push(group);
                    requests.push(request);
                }
                Err(error) => answers.extend(group.answers(Err(error))),
            }
        }
        let outputs = self.exchange(&requests).await?;
        answers.extend(groups.into_iter().zip(outputs).flat_map(|(group, out)| group.answers(out)));
        Ok(answers)
    }

    async fn execute(&self, command: &Command) -> Result<Output> {
        self.exchange(&[Request::run(command)?]).await?.pop().context("the host did not reply")?
    }

    async fn perform(&self, action: &Command) -> Result<Output> {
        if !self.fence().is_up() {
            return self.execute(action).await;
        }
        let request = Request::run(action)?;
        loop {
            // It waits without a shell, which the permit's renewal may need.
            self.fence().pass().await?;
            let mut lease = self.0.pool.lease().await?;
            let exchanged = self.round_trip(1, lease.shell.act(&request, self.fence())).await;
            if let Some(output) = lease.settle(exchanged).await? {
                return output;
            }
        }
    }

    async fn exchange(&self, requests: &[Request]) -> Result<Vec<Result<Output>>> {
        let mut lease = self.0.pool.lease().await?;
        let exchanged = self.round_trip(requests.len(), lease.shell.exchange(requests)).await;
        lease.settle(exchanged).await
    }

    async fn upload(
        &self,
        command: &Command,
        input: impl AsyncRead + Unpin,
        length: u64,
    ) -> Result<Output> {
        self.fence().pass().await?;
        let mut lease = self.0.pool.lease().await?;
        let uploading = lease.shell.upload(command, input, length, self.fence());
        let exchanged = self.round_trip(1, uploading).await;
        lease.settle(exchanged).await?
    }

    /// Counts and logs an exchange.
    async fn round_trip<T>(&self, requests: usize, exchange: impl Future<Output = T>) -> T {
        self.0.host.round_trips.fetch_add(1, Ordering::Relaxed);
        let started = Instant::now();
        let exchanged = exchange.await;
        let (host, elapsed) = (&**self.host(), started.elapsed());
        tracing::debug!(host, requests, ?elapsed, "round trip");
        exchanged
    }
}
