//! Carries a plan out, step by step.

mod daemons;
mod nodes;
mod record;

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use anyhow::{Context, Result};
use futures::future::join_all;

pub use self::record::Author;
use super::accounting::sacctmgr::Database;
use super::goal::Goal;
use super::ledger::Ledger;
use super::lock::Lock;
use super::model::{Cluster, Member};
use super::observe::{Observation, Sessions};
use super::paths;
use super::plan::{Host, Step, Write};
use super::record::Record;
use crate::diagnostic::{Diagnostic, Diagnostics, Kind};
use crate::event::{Change, Event, HostResult, Status};
use crate::host::{self, Body, Command, FileWrite, Precondition, Session};

pub struct Executor<'a> {
    cluster: &'a Cluster,
    seen: &'a Observation,
    goal: &'a Goal,
    sessions: &'a Sessions,
    lock: &'a Lock,
    author: &'a Author,
    ledger: &'a mut Ledger,
    members: HashMap<&'a str, &'a Member>,
    record: Record,
    /// Between `Begin` and `Commit`: a daemon that fails now fails because of the new files.
    is_on_trial: bool,
    has_changes: bool,
}

/// What a run needs besides its steps.
pub struct Means<'a> {
    pub cluster: &'a Cluster,
    pub seen: &'a Observation,
    pub goal: &'a Goal,
    pub sessions: &'a Sessions,
    pub lock: &'a Lock,
    pub author: &'a Author,
}

/// The error of a run that stopped for a reason which has been shown.
#[derive(Debug, PartialEq, Eq)]
pub enum Stopped {
    /// The cluster does not work with the new configuration, which must be taken back.
    Rejected,
    /// A host that the rest depends on failed.
    HostFailed,
}

impl fmt::Display for Stopped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Rejected => "Slurm rejected the configuration",
            Self::HostFailed => "a host that the cluster depends on failed",
        })
    }
}

impl std::error::Error for Stopped {}

/// How a step went on each host: whether it changed anything there.
type Outcomes = Vec<(Host, Result<bool>)>;

impl<'a> Executor<'a> {
    pub fn new(means: &Means<'a>, ledger: &'a mut Ledger) -> Self {
        let Means { cluster, seen, goal, sessions, lock, author } = *means;
        let members = cluster.members.iter().map(|member| (&*member.host, member)).collect();
        let record = seen.record.clone().unwrap_or_default();
        let (is_on_trial, has_changes) = (false, false);
        Self {
            cluster,
            seen,
            goal,
            sessions,
            lock,
            author,
            ledger,
            members,
            record,
            is_on_trial,
            has_changes,
        }
    }

    pub async fn run(&mut self, steps: &[Step]) -> Result<()> {
        self.has_changes = steps.iter().any(Step::is_change);
        for step in steps {
            self.lock.ensure().await?;
            let changes = step.changes();
            let hosts = changes.len().max(1);
            self.ledger.emit(Event::TaskStarted { name: step.title(), hosts, handler: false });
            let outcomes = self.perform(step).await;
            let settled = outcomes.and_then(|outcomes| self.settle(step, changes, outcomes));
            self.ledger.emit(Event::TaskFinished);
            settled?;
        }
        Ok(())
    }

    async fn perform(&mut self, step: &Step) -> Result<Outcomes> {
        Ok(match step {
            Step::Begin => self.begin().await?,
            Step::Commit => self.commit().await?,
            Step::Write { path, writes } => {
                let by_host: HashMap<_, _> = writes.iter().map(|it| (&*it.host, it)).collect();
                let hosts = writes.iter().map(|write| &write.host);
                self.on(hosts, async |session| {
                    write(session, path, by_host[&**session.host()]).await
                })
                .await
            }
            Step::Remove { path, hosts } => {
                let command = Command::new(["rm", "-f", "--", path]);
                self.on(hosts, async |session| act(session, &command).await).await
            }
            Step::Stamp { owner, stamp } => self.stamp(owner, stamp).await,
            Step::AdoptDatabase { owner, dbd } => self.adopt_database(owner, dbd).await,
            Step::Service { daemon, action, hosts } => {
                let command = self.daemon_command(*daemon, *action);
                self.on(hosts, async |session| act(session, &command).await).await
            }
            Step::StopWhenEmpty { controllers } => self.stop_when_empty(controllers).await,
            Step::StartIfShared { host, owner } => self.start_if_shared(host, owner).await,
            Step::Drain { nodes, reason } => self.drain(nodes, reason).await?,
            Step::Resume { nodes } => self.resume(nodes).await?,
            Step::Verify(registrations) => self.verify(registrations).await?,
            Step::RestoreReasons => self.restore_reasons().await?,
            Step::Account { dbd, pass, .. } => {
                let (cluster, declared) = (&self.cluster.name.value, &self.cluster.accounting);
                self.on([dbd], async |session| {
                    Database { session, cluster, declared }.edit(*pass).await
                })
                .await
            }
        })
    }

    /// Works on all the hosts at once, except those that have dropped out.
    async fn on<'h>(
        &self,
        hosts: impl IntoIterator<Item = &'h Host>,
        work: impl AsyncFn(&Session) -> Result<bool>,
    ) -> Outcomes {
        let hosts = hosts.into_iter().filter(|host| !self.ledger.has_dropped(host));
        let sessions = hosts.filter_map(|host| self.sessions.get(host));
        join_all(sessions.map(async |it| (Arc::clone(it.host()), work(it).await))).await
    }

    /// Shows the outcomes, and says whether the run can go on.
    fn settle(
        &mut self,
        step: &Step,
        changes: Vec<(Host, Change)>,
        outcomes: Outcomes,
    ) -> Result<()> {
        let mut changes_of = HashMap::<_, Vec<_>>::new();
        changes
            .into_iter()
            .for_each(|(host, change)| changes_of.entry(host).or_default().push(change));
        let mut stopped = None;
        for (host, outcome) in outcomes {
            let error = match outcome {
                Ok(false) => continue,
                Ok(true) => {
                    let changes = changes_of.remove(&host).unwrap_or_default();
                    self.ledger
                        .add(HostResult { changes, ..HostResult::new(host, Status::Changed) });
                    continue;
                }
                Err(error) => error,
            };
            let is_lost = host::is_lost(&error);
            let is_central = self.members[&*host].is_control_plane();
            let blames_files = match step {
                Step::Service { .. } => true,
                Step::Verify(all) => {
                    is_central || all.iter().any(|it| it.host == host && it.worked)
                }
                _ => false,
            };
            if self.is_on_trial && blames_files && !is_lost && self.can_go_back() {
                stopped = Some(Stopped::Rejected);
            } else if is_central {
                stopped.get_or_insert(Stopped::HostFailed);
            }
            self.ledger.fail(&host, failure(&error));
        }
        stopped.map_or(Ok(()), |stopped| Err(stopped.into()))
    }

    fn can_go_back(&self) -> bool {
        self.record.live.as_ref().is_some_and(|live| *live != self.goal.config.text)
    }

    /// Where Slurm's commands are run. Any controller will do, whether or not its daemon runs.
    fn console(&self) -> Result<&'a Session> {
        let controllers = self.seen.reached(self.cluster.controllers());
        let active = self.seen.active_controller(self.cluster);
        let mut usable = active
            .into_iter()
            .chain(self.seen.set_up(self.cluster.controllers()))
            .chain(controllers);
        let found = usable.find(|(member, _)| !self.ledger.has_dropped(&member.host));
        found
            .and_then(|(member, _)| self.sessions.get(&member.host))
            .context("no controller is left")
    }
}

/// What went wrong on a host, as one finding.
pub fn failure(error: &anyhow::Error) -> Diagnostic {
    let kind = if host::is_lost(error) { Kind::Unreachable } else { Kind::HostFailed };
    let first = Diagnostics::of(error).into_iter().next();
    first.unwrap_or_else(|| Diagnostic::error(format!("{error:#}"))).with_kind(kind)
}

async fn act(session: &Session, command: &Command) -> Result<bool> {
    session.run(command).await?.check()?;
    Ok(true)
}

async fn write(session: &Session, path: &str, Write { before, after, .. }: &Write) -> Result<bool> {
    let mut file = FileWrite::new(path, Body::Bytes(Arc::clone(&after.content)))
        .owned_by(&after.owner, &after.group)
        .with_mode(after.mode);
    match (path, before) {
        (paths::MEMBER, None) => {
            act(session, &Command::new(["install", "-d", "-m", "700", paths::HOME])).await?;
        }
        // The rest of this file is the admin's.
        (paths::ETC_HOSTS, Some(before)) => {
            file.precondition =
                Precondition::Checksum(Body::Bytes(Arc::clone(&before.content)).checksum());
            file.allow_in_place = true;
        }
        _ => {}
    }
    session.put(&file).await?;
    Ok(true)
}
