//! Takes a module through looking, deciding and acting.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};

use super::common::output_data;
use super::{Action, Decision, Forecast, Module, Spec, Step};
use crate::diagnostic::{Diagnostic, Diagnostics, Kind};
use crate::event::{Change, Events, Status, Verb};
use crate::host::{
    self, Conflict, Doubt, Effect, Mode, Observed, Precondition, Probe, Session, Task, Unknowable,
};
use crate::pending::Extent;
use crate::value::{Map, Value};

/// The most decisions that one task acts on.
const MAX_ROUNDS: usize = 16;

#[derive(Clone)]
pub struct Context {
    /// The task's own, after `check_mode`. In a plan it counts as [`Mode::Plan`] in any case.
    pub mode: Mode,
    pub diff: bool,
    pub environment: Vec<(String, String)>,
    pub timeout: Option<Duration>,
    pub events: Events,
    /// The task has `changed_when: false`, so a plan does not doubt later tasks on its account.
    pub claims_no_change: bool,
}

impl Context {
    pub fn new(mode: Mode, events: Events) -> Self {
        let environment = Vec::new();
        Self { mode, diff: false, environment, timeout: None, events, claims_no_change: false }
    }
}

#[derive(Clone, Debug)]
pub struct Outcome {
    pub status: Status,
    /// For `register`. It has `changed` and `failed`: a failed command has still changed the host.
    pub data: Map,
    /// As Ansible's `ansible_facts` result: `setup` gives `ansible_x`, other modules plain names.
    pub facts: Map,
    pub changes: Vec<Change>,
    pub error: Option<Diagnostic>,
}

pub(super) trait AnyModule: Send + Sync {
    fn laptop_path(&self) -> Option<PathBuf>;
    fn probes(&self) -> Vec<Probe>;
    fn decide(&self, seen: &Observed) -> Result<Decision>;
}

impl<M: Module> AnyModule for M {
    fn laptop_path(&self) -> Option<PathBuf> {
        Module::laptop_path(self)
    }

    fn probes(&self) -> Vec<Probe> {
        Module::probes(self)
    }

    fn decide(&self, seen: &Observed) -> Result<Decision> {
        Module::decide(self, seen)
    }
}

/// A module with its arguments.
#[derive(Clone)]
pub struct Prepared {
    spec: &'static Spec,
    subject: Subject,
    /// `None` if a plan cannot know the arguments.
    module: Option<Arc<dyn AnyModule>>,
}

/// What a task is about, for when a plan cannot tell what it will do.
#[derive(Clone)]
pub(super) enum Subject {
    Path(Arc<str>),
    /// It may get a whole folder or archive.
    Tree(Arc<str>),
    Name(Value),
}

impl Subject {
    pub fn of(arguments: &Map) -> Self {
        match arguments.get("dest").or_else(|| arguments.get("path")) {
            Some(Value::Str(path)) => Self::Path(Arc::clone(path)),
            _ => Self::Name(arguments.get("name").cloned().unwrap_or(Value::Unknown)),
        }
    }

    pub fn with_unread_source(self) -> Self {
        match self {
            Self::Path(path) => Self::Tree(path),
            other => other,
        }
    }
}

impl Prepared {
    pub(super) fn new(
        spec: &'static Spec,
        subject: Subject,
        module: Option<Arc<dyn AnyModule>>,
    ) -> Self {
        Self { spec, subject, module }
    }

    pub fn probes(&self) -> Vec<Probe> {
        self.module.as_ref().map(|module| module.probes()).unwrap_or_default()
    }

    fn may_change(&self) -> Decision {
        let mention = |subject| Action::mention(Change::new(Verb::Modify, subject));
        let action = match &self.subject {
            _ if self.spec.read_only => Action::new(None, Step::Nothing),
            Subject::Path(path) if self.spec.writes_on_laptop => mention(path.to_string()),
            Subject::Tree(path) => mention(path.to_string())
                .with_effect(Effect::unknown_path(path))
                .with_effect(Effect::unknown_tree(path)),
            Subject::Path(path) => {
                mention(path.to_string()).with_effect(Effect::unknown_path(path))
            }
            Subject::Name(name) => {
                mention(format!("{} {name}", self.spec.name)).with_effect(Effect::unforeseeable())
            }
        };
        Decision::of([action]).forecast(Forecast::Uncertain)
    }

    fn foresee_on_laptop(&self, session: &Session) {
        match self.module.as_ref().and_then(|module| module.laptop_path()) {
            Some(path) => session.pending_files().add(&path, Extent::Tree),
            None if self.spec.writes_on_laptop => session.pending_files().open(),
            None => {}
        }
    }

    /// `Err` only for a lost connection.
    pub async fn run(&self, session: &Session, context: &Context) -> Result<Outcome> {
        let mode = if session.mode() == Mode::Plan { Mode::Plan } else { context.mode };
        let (diff, environment) = (context.diff, context.environment.clone());
        let mut run = Run {
            prepared: self,
            session,
            context,
            task: Task { mode, diff, environment, ..Task::default() },
            probes: self.probes(),
            outcome: Outcome {
                status: Status::Ok,
                data: Map::new(),
                facts: Map::new(),
                changes: Vec::new(),
                error: None,
            },
        };
        match run.converge().await {
            Err(error) if host::is_lost(&error) => Err(error),
            ended => Ok(run.conclude(ended.err())),
        }
    }
}

struct Run<'a> {
    prepared: &'a Prepared,
    session: &'a Session,
    context: &'a Context,
    task: Task,
    probes: Vec<Probe>,
    outcome: Outcome,
}

impl Run<'_> {
    async fn converge(&mut self) -> Result<()> {
        let mut editing = None;
        for _ in 0..MAX_ROUNDS {
            let (decision, doubt) = self.decide().await?;
            let only_reads = decision.actions.iter().all(|a| matches!(a.step, Step::Query(_)));
            if self.task.mode != Mode::Apply && !(only_reads && continues(&decision)) {
                return self.forecast(decision, doubt);
            }
            // Hosts that delegate edits of one file take turns, and each decides on its turn.
            if editing.is_none() && decision.actions.iter().any(is_edit) {
                editing = Some(self.session.lock_edits().await);
                continue;
            }
            match self.carry_out(decision).await {
                Ok(false) => return Ok(()),
                Ok(true) => {}
                Err(error) if error.is::<Conflict>() => {}
                Err(error) => return Err(error),
            }
        }
        bail!("the host is still not as wanted after {MAX_ROUNDS} rounds of changes")
    }

    /// Looks until the module has every fact that it reads.
    async fn decide(&mut self) -> Result<(Decision, Doubt)> {
        loop {
            let mut seen = self.session.observe(&self.probes).await?;
            seen.task = self.task.clone();
            let module = self.prepared.module.as_ref();
            let decision =
                module.map_or_else(|| Err(Unknowable.into()), |module| module.decide(&seen));
            let missed = seen.take_missed();
            if !missed.is_empty() {
                self.probes.extend(missed);
                continue;
            }
            let fails = decision.as_ref().map_or(true, |decision| decision.failure.is_some());
            let is_unknowable = decision.as_ref().is_err_and(|error| error.is::<Unknowable>());
            if seen.is_plan() && (is_unknowable || fails && seen.doubt() > Doubt::None) {
                return Ok((self.prepared.may_change(), seen.doubt()));
            }
            return Ok((decision?, seen.doubt()));
        }
    }

    fn forecast(&mut self, mut decision: Decision, doubt: Doubt) -> Result<()> {
        let Spec { read_only, results, .. } = *self.prepared.spec;
        let is_plan = self.task.mode == Mode::Plan;
        let is_pending = !decision.actions.is_empty();
        let changes = decision.changes().next().is_some();
        let is_uncertain = match decision.forecast {
            Forecast::FromFacts => doubt == Doubt::Real,
            forecast => forecast == Forecast::Uncertain,
        };
        let limit = if self.context.claims_no_change { Doubt::Slight } else { Doubt::Real };
        for action in std::mem::take(&mut decision.actions) {
            self.outcome.changes.extend(action.change);
            // A task in check mode would do nothing in the real run either.
            if self.context.mode != Mode::Check {
                self.session
                    .foresee(action.effects.into_iter().map(|effect| effect.at_most(limit)));
            }
        }
        self.outcome.status = match decision.forecast {
            Forecast::Skipped => Status::Skipped,
            _ if is_plan && is_uncertain && !read_only => Status::MayChange,
            _ if changes => Status::Changed,
            _ if is_pending && !is_plan => Status::Skipped,
            _ => Status::Ok,
        };
        let may_act = matches!(self.outcome.status, Status::Changed | Status::MayChange);
        if is_plan && may_act && self.context.mode != Mode::Check {
            self.prepared.foresee_on_laptop(self.session);
        }
        let kept = self.keep(decision);
        if is_plan && is_pending {
            for &key in results {
                self.outcome.data.entry(key.into()).or_insert(Value::Unknown);
            }
        }
        kept
    }

    /// Whether the module wants to decide again.
    async fn carry_out(&mut self, mut decision: Decision) -> Result<bool> {
        let mut again = false;
        loop {
            again |= continues(&decision);
            let mut follow_up = None;
            let mut found = Map::new();
            for action in std::mem::take(&mut decision.actions) {
                follow_up = self.perform(&action, &mut found).await?.or(follow_up);
                if let Some(change) = action.change {
                    self.outcome.changes.push(change);
                    self.outcome.status = Status::Changed;
                }
            }
            self.keep(decision.with_data(found))?;
            match follow_up {
                Some(next) => decision = next,
                None => return Ok(again),
            }
        }
    }

    async fn perform(&mut self, action: &Action, found: &mut Map) -> Result<Option<Decision>> {
        let (session, Context { environment, timeout, .. }) = (self.session, self.context);
        let inheriting =
            |command: &host::Command| command.clone().inheriting(environment, *timeout);
        let started = jiff::Timestamp::now();
        let output = match &action.step {
            Step::Run(command) => session.run(&inheriting(command)).await?,
            Step::Query(command) => session.query(&inheriting(command)).await?,
            Step::Put(file) => {
                let file = host::FileWrite { environment: environment.clone(), ..(**file).clone() };
                if let Some(backup) = session.put(&file).await?.backup {
                    found.set(self.prepared.spec.backup_result, backup);
                }
                return Ok(None);
            }
            Step::Procedure(procedure) => {
                return procedure.perform(session, self.context).await.map(Some);
            }
            Step::Nothing => return Ok(None),
        };
        if let Some(name) = action.name {
            self.task.outputs.insert(name, output);
            self.task.acted = started..jiff::Timestamp::now();
        } else if !output.succeeded() {
            self.outcome.data.extend(output_data(&output, true));
            let subject = action.change.as_ref().map(|change| format!("{}: ", change.subject));
            bail!("{}{}", subject.unwrap_or_default(), output.complaint());
        }
        Ok(None)
    }

    fn keep(&mut self, decision: Decision) -> Result<()> {
        self.outcome.data.extend(decision.data);
        self.outcome.facts.extend(decision.facts);
        if decision.forecast == Forecast::Skipped {
            self.outcome.status = Status::Skipped;
        }
        match decision.changed {
            Some(true) => self.outcome.status = Status::Changed,
            Some(false) => (self.outcome.status, self.outcome.changes) = (Status::Ok, Vec::new()),
            None => {}
        }
        decision.failure.map_or(Ok(()), |message| bail!(message))
    }

    fn conclude(self, error: Option<anyhow::Error>) -> Outcome {
        let mut outcome = self.outcome;
        // Only a plan can go on with what is unknown, such as the number of an owner yet to come.
        if self.task.mode != Mode::Plan {
            let unknown = outcome.data.values_mut().filter(|value| **value == Value::Unknown);
            unknown.for_each(|value| *value = Value::Null);
        }
        let changed = match outcome.status {
            Status::MayChange => Value::Unknown,
            status => Value::Bool(status == Status::Changed),
        };
        outcome.data.set("changed", changed);
        outcome.data.set("failed", error.is_some());
        if outcome.status == Status::Skipped {
            outcome.data.set("skipped", true);
        }
        if let Some(cause) = error.and_then(|error| Diagnostics::of(&error).into_iter().next()) {
            outcome.status = Status::Failed;
            outcome.data.entry("msg".into()).or_insert_with(|| cause.message.as_str().into());
            outcome.error = Some(cause.with_kind(Kind::HostFailed));
        }
        outcome
    }
}

fn continues(decision: &Decision) -> bool {
    let is_named = |action: &Action| action.name.is_some();
    !decision.actions.is_empty() && (decision.again || decision.actions.iter().any(is_named))
}

fn is_edit(action: &Action) -> bool {
    matches!(&action.step, Step::Put(file) if file.precondition != Precondition::Anything)
}
