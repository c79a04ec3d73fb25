//! The one loop: lock, look, check, plan, execute, and again.

use std::collections::{HashSet, VecDeque};

use anyhow::{Result, bail};
use itertools::Itertools;

use super::aftermath;
use super::site::Absent;
use crate::cluster::basics::{HostName, MungeKey};
use crate::cluster::checks::named_paths::{self, Search};
use crate::cluster::checks::{Blueprint, Checked, Target, rehearsal};
use crate::cluster::execute::{Author, Ended, Executor, HostResults, Hosts};
use crate::cluster::model::Limit;
use crate::cluster::plan::upgrade::{self, Abort, Order};
use crate::cluster::plan::{
    Apply, ApplyOptions, Next, Operation, RestoreDb, RestoreOptions, RestoreProven, Rollback,
    RotateKey, Selection, Step, UndoUpgrade,
};
use crate::cluster::remote::LockName;
use crate::cluster::state::{Answer, CloserLook, Observation, Question, Trials};
use crate::diagnostic::{Diagnostics, Kind};
use crate::event::Event;

/// A controller that has rejected a configuration may crash while the last one is being restored.
const RESTORE_ATTEMPTS: usize = 3;

/// A command that changes the cluster.
pub enum Request {
    Apply(ApplyOptions, Selection),
    Rollback,
    Upgrade(Box<Order>),
    AbortUpgrade,
    RotateKey { behind: HashSet<HostName> },
    RestoreDb(RestoreOptions),
}

/// All the I/O of a run: real hosts, or a simulator's.
pub trait Backend: Hosts {
    /// A look at the hosts may change it.
    fn blueprint(&self) -> Blueprint;

    /// Runs `work` under a lock. `None` if no controller can be reached.
    async fn locked<T>(
        &mut self,
        name: LockName,
        if_busy: IfBusy,
        work: impl AsyncFnOnce(&mut Self) -> Result<T>,
    ) -> Result<Option<T>>;

    /// Also returns the hosts that have gone out of reach since the last look.
    async fn observe(&mut self) -> Result<(Observation, Absent)>;

    /// Reads only Slurm's queue, and how the nodes' updates stand.
    async fn refresh(&mut self, seen: &mut Observation) -> Result<()>;

    async fn ask(&mut self, checked: &Checked, questions: Vec<(HostName, Question)>)
    -> Vec<Answer>;

    async fn look_closer(&mut self, checked: &Checked) -> Result<CloserLook>;

    /// Rehearses the goal on these controllers, and looks for the paths that it names.
    async fn try_out(
        &mut self,
        checked: &Checked,
        controllers: &[HostName],
        searches: Vec<Search<'_>>,
    ) -> Result<Trials>;

    /// Lets a little time pass.
    async fn pause(&mut self) -> Result<()>;
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum IfBusy {
    Refuse,
    /// For a run that has given the lock up while it waited.
    Wait,
}

pub struct Driver {
    pub results: HostResults,
    author: Author,
    /// The hosts outside it do not count as failed when they are out of reach.
    limit: Limit,
    operations: VecDeque<Box<dyn Operation>>,
    /// The last look. In a dry run, the steps since then are laid over it.
    seen: Option<Observation>,
    /// Whether anything may have changed since that look.
    is_stale: bool,
    /// How the command ends if its operations do.
    ending: Ended,
    restores_left: usize,
    /// From then on an error is no refusal, but a failure.
    has_touched_slurm: bool,
}

enum Round {
    Again,
    Wait,
    End(Ended),
}

impl Driver {
    pub fn new(results: HostResults, author: Author, limit: Limit) -> Self {
        Self {
            results,
            author,
            limit,
            operations: VecDeque::new(),
            seen: None,
            is_stale: true,
            ending: Ended::Done,
            restores_left: RESTORE_ATTEMPTS,
            has_touched_slurm: false,
        }
    }

    pub async fn run<B: Backend>(&mut self, backend: &mut B, request: Request) -> Result<Ended> {
        let (operations, writes_journal): (Vec<Box<dyn Operation>>, _) = match request {
            Request::Apply(options, selection) => {
                (vec![Box::new(Apply::new(options, selection))], false)
            }
            Request::Upgrade(order) => (upgrade::operations(*order), true),
            Request::AbortUpgrade => (vec![Box::new(Abort)], true),
            Request::RotateKey { behind } => {
                (vec![Box::new(RotateKey::new(behind, MungeKey::random()))], true)
            }
            Request::RestoreDb(options) => (vec![Box::new(RestoreDb::new(options))], false),
            Request::Rollback => {
                let seen = self.look(backend).await?;
                let is_of_release =
                    UndoUpgrade::subject(&backend.blueprint().cluster, &seen).is_some();
                self.seen = Some(seen);
                match is_of_release {
                    true => (vec![Box::new(UndoUpgrade::default())], true),
                    false => (vec![Box::new(Rollback::default())], false),
                }
            }
        };
        self.operations = operations.into();
        let ended = match writes_journal && !self.results.is_dry() {
            true => {
                let drive = async |backend: &mut B| self.drive(backend).await;
                backend.locked(LockName::Journal, IfBusy::Refuse, drive).await.map(Option::flatten)
            }
            false => self.drive(backend).await,
        };
        let has_failed =
            !matches!(ended, Ok(Some(Ended::Done))) || self.results.count(|it| it.failed) > 0;
        if has_failed && self.has_touched_slurm {
            self.tell_what_works(backend).await;
            if let Err(error) = &ended {
                bail!(Diagnostics::of(error).raised_to(Kind::HostFailed));
            }
        }
        Ok(ended?.unwrap_or_else(|| {
            self.results.note("Stopped: no controller can be reached.");
            Ended::HostFailed
        }))
    }

    async fn tell_what_works(&mut self, backend: &mut impl Backend) {
        let Ok((mut seen, _)) = backend.observe().await else { return };
        seen.failed = self.results.failed_hosts();
        let was_rejected = self.ending == Ended::Rejected;
        self.results.note(aftermath::describe(&backend.blueprint().cluster, &seen, was_rejected));
    }

    /// `None` if no controller can be reached.
    async fn drive<B: Backend>(&mut self, backend: &mut B) -> Result<Option<Ended>> {
        let mut if_busy = IfBusy::Refuse;
        loop {
            let stint = match self.results.is_dry() {
                true => self.rounds(backend).await?,
                false => {
                    self.is_stale = true;
                    let rounds = async |backend: &mut B| self.rounds(backend).await;
                    backend.locked(LockName::Cluster, if_busy, rounds).await?.flatten()
                }
            };
            match stint {
                Some(Round::End(ended)) => return Ok(Some(ended)),
                Some(_) => self.wait(backend).await?,
                None => return Ok(None),
            }
            if_busy = IfBusy::Wait;
        }
    }

    /// Goes on until the command ends or has to wait.
    async fn rounds(&mut self, backend: &mut impl Backend) -> Result<Option<Round>> {
        while let Some(needs_only_queue) = self.operations.front().map(|it| it.needs_only_queue()) {
            let mut seen = match self.seen.take() {
                Some(seen) if !self.is_stale || seen.is_forecast => seen,
                Some(mut seen) if needs_only_queue => {
                    seen.trials = None;
                    backend.refresh(&mut seen).await.map(|()| seen)?
                }
                earlier => {
                    self.seen = earlier;
                    self.look(backend).await?
                }
            };
            // The next operation may need more than the queue.
            self.is_stale = needs_only_queue;
            let blueprint = backend.blueprint();
            if seen.consoles(&blueprint.cluster).next().is_none() {
                return Ok(None);
            }
            seen.failed = self.results.failed_hosts();
            seen.changed_by_roles = self.results.changed_by_roles();
            let round = self.round(backend, &blueprint, &mut seen).await?;
            self.seen = Some(seen);
            if !matches!(round, Round::Again) {
                return Ok(Some(round));
            }
        }
        Ok(Some(Round::End(self.ending)))
    }

    async fn look(&mut self, backend: &mut impl Backend) -> Result<Observation> {
        let (mut seen, absent) = backend.observe().await?;
        self.results.leave_out(absent, &self.limit);
        seen.is_forecast = self.results.is_dry();
        if let Some(earlier) = self.seen.take() {
            seen.remember(earlier);
        }
        Ok(seen)
    }

    async fn round(
        &mut self,
        backend: &mut impl Backend,
        blueprint: &Blueprint,
        seen: &mut Observation,
    ) -> Result<Round> {
        let operation = &mut self.operations[0];
        let Some(intent) = operation.intent(&blueprint.cluster, seen)? else {
            self.operations.pop_front();
            return Ok(Round::Again);
        };
        let checked = Checked::new(blueprint, seen, intent)?;
        if checked.needs_closer_look() {
            seen.closer_look = Some(backend.look_closer(&checked).await?);
            return Box::pin(self.round(backend, blueprint, seen)).await;
        }
        if operation.is_tried_first() && checked.trials().is_none() {
            let holder = checked.state_holder().filter(|_| operation.will_reconfigure(&checked));
            let holder =
                Vec::from_iter(holder.filter(|_| is_rehearsed(&checked)).map(|it| it.host.clone()));
            let searches = named_paths::searches(&checked, false);
            if !holder.is_empty() || !searches.is_empty() {
                seen.trials = Some(backend.try_out(&checked, &holder, searches).await?);
                seen.is_queue_newer_than_trials = seen.is_forecast;
                return Box::pin(self.round(backend, blueprint, seen)).await;
            }
        }
        self.results.warn(checked.warnings().iter().cloned());
        if let Some(reason) = operation.waits_for(&checked) {
            if seen.is_forecast && !seen.expect_wait() {
                self.results.note(format!(
                    "The run would now wait for {reason}. Its further steps cannot be known yet."
                ));
                return Ok(Round::End(Ended::Done));
            }
            return Ok(if seen.is_forecast { Round::Again } else { Round::Wait });
        }
        let advice = operation.advice();
        let (steps, round) = match operation.next(&checked)? {
            Next::Ask(questions) => {
                seen.answers = backend.ask(&checked, questions).await;
                return Ok(Round::Again);
            }
            Next::Steps(steps) => (steps, Round::Again),
            Next::GiveUp(steps) => (steps, Round::End(Ended::HostFailed)),
            Next::Finish(steps) => {
                self.operations.pop_front();
                (steps, Round::Again)
            }
        };
        self.results.warn(rehearse_for(backend, &checked, &steps).await?);
        self.has_touched_slurm |= !self.results.is_dry() && steps.iter().any(Step::touches_slurm);
        let results_before = self.results.count(|it| it.changed + it.failed + it.unreachable);
        let mut executor = Executor::new(&checked, &self.author, &mut self.results);
        let ended = executor.run(backend, &steps).await;
        let (Executor { record, journal, .. }, limit) = (executor, checked.limit.clone());
        // Roles that have changed nothing are the only steps after which the last look still holds.
        self.is_stale |= self.results.count(|it| it.changed + it.failed + it.unreachable)
            != results_before
            || steps
                .iter()
                .any(|step| !step.is_empty() && !matches!(step, Step::Tell(_) | Step::Roles(_)));
        (seen.record, seen.journal) = (record, journal);
        if seen.is_forecast {
            steps.iter().for_each(|step| seen.expect(&blueprint.cluster, step));
        }
        Ok(match ended.inspect_err(|_| self.results.note(advice))? {
            Ended::Done => round,
            Ended::Rejected if self.ending == Ended::Done => {
                self.results.readmit_all();
                // The second finds what has stopped while the first was at work.
                let restore = |is_repeated| {
                    Box::new(RestoreProven { limit: limit.clone(), is_repeated }) as _
                };
                self.operations = [false, true].map(restore).into();
                self.ending = Ended::Rejected;
                Round::Again
            }
            _ if self.ending == Ended::Rejected && self.restores_left > 1 => {
                self.restores_left -= 1;
                self.results.readmit_all();
                self.operations =
                    [Box::new(RestoreProven { limit, is_repeated: true }) as _].into();
                Round::Again
            }
            ended => {
                self.results.note(advice);
                Round::End(ended)
            }
        })
    }

    /// Only reads, and holds no lock. Whatever ends the wait is looked at again under the lock.
    async fn wait(&mut self, backend: &mut impl Backend) -> Result<()> {
        let (blueprint, operation) = (backend.blueprint(), &self.operations[0]);
        let Some(seen) = &mut self.seen else { return Ok(()) };
        let reason = |seen: &Observation| {
            let intent = operation.intent(&blueprint.cluster, seen).ok()??;
            operation.waits_for(&Checked::new(&blueprint, seen, intent).ok()?)
        };
        while let Some(reason) = reason(seen) {
            self.results.emit(Event::Progress { message: format!("Waiting for {reason}") });
            backend.pause().await?;
            backend.refresh(seen).await?;
            seen.is_queue_newer_than_trials = true;
        }
        Ok(())
    }
}

/// Nothing holds up a restore, or the start of controllers that an upgrade or a rotation has stopped.
fn is_rehearsed(checked: &Checked) -> bool {
    let seen = checked.seen;
    let is_halfway =
        seen.journal.interruption().is_some() && (seen.queue.is_none() || seen.is_switching_key());
    checked.state_holder().is_some() && !is_halfway && !matches!(checked.target, Target::LastProven)
}

/// No controller reads files that it has not rehearsed, whatever the operation. Returns the warnings.
async fn rehearse_for(
    backend: &mut impl Backend,
    checked: &Checked<'_>,
    steps: &[Step],
) -> Result<Diagnostics> {
    let is_done =
        |host: &&HostName| checked.trials().is_some_and(|it| it.rehearsals.contains_key(*host));
    let readers =
        steps.iter().flat_map(|it| it.readers(checked.cluster)).filter(|host| !is_done(host));
    let readers = readers.unique().cloned().collect_vec();
    if readers.is_empty() || !is_rehearsed(checked) {
        return Ok(Diagnostics::default());
    }
    let trials = backend.try_out(checked, &readers, Vec::new()).await?;
    let found = trials.rehearsals.iter().flat_map(|(host, it)| rehearsal::judge(checked, host, it));
    Ok(found.collect::<Diagnostics>().into_result()?)
}
