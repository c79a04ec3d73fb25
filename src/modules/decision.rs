//! What a module wants done. The dry run, the diff and the real run all read this.

use std::sync::Arc;

use anyhow::Result;
use futures::future::BoxFuture;

use super::Context;
use crate::event::Change;
use crate::host::{Command, Effect, FileWrite, Session};
use crate::value::{Map, Value};

/// Work that is no single command: waiting, rebooting, downloading. Only a real run performs it.
pub trait Procedure: Send + Sync {
    /// Its decision goes on where the procedure ends: usually it holds just results, or a failure.
    fn perform<'a>(
        &'a self,
        session: &'a Session,
        context: &'a Context,
    ) -> BoxFuture<'a, Result<Decision>>;
}

#[derive(Clone)]
pub enum Step {
    /// It gets the task's environment and timeout. Unless it is named, it must exit with 0.
    Run(Command),
    /// The same for a read that must not be cached or run ahead. Dry runs make it too.
    Query(Command),
    Put(Box<FileWrite>),
    Procedure(Arc<dyn Procedure>),
    /// Only a line in the plan: another action of the decision does the work.
    Nothing,
}

#[derive(Clone)]
pub struct Action {
    pub step: Step,
    /// With one, the task counts as changed.
    pub change: Option<Change>,
    /// What the later tasks of a plan see.
    pub effects: Vec<Effect>,
    pub name: Option<&'static str>,
}

impl Action {
    pub fn new(change: impl Into<Option<Change>>, step: Step) -> Self {
        Self { step, change: change.into(), effects: Vec::new(), name: None }
    }

    pub fn run(change: impl Into<Option<Change>>, command: Command) -> Self {
        Self::new(change, Step::Run(command))
    }

    pub fn query(name: &'static str, command: Command) -> Self {
        Self::new(None, Step::Query(command)).named(name)
    }

    pub fn put(change: impl Into<Option<Change>>, file: FileWrite) -> Self {
        Self::new(change, Step::Put(Box::new(file)))
    }

    pub fn procedure(
        change: impl Into<Option<Change>>,
        procedure: impl Procedure + 'static,
    ) -> Self {
        Self::new(change, Step::Procedure(Arc::new(procedure)))
    }

    /// A further line for an action that changes several things, such as one package of many.
    pub fn mention(change: Change) -> Self {
        Self::new(change, Step::Nothing)
    }

    /// Keeps the command's output, whatever its exit code. After the decision's last action, the
    /// module decides again and finds it in `Observed::output_of`.
    pub fn named(self, name: &'static str) -> Self {
        Self { name: Some(name), ..self }
    }

    pub fn with_effect(mut self, effect: Effect) -> Self {
        self.effects.push(effect);
        self
    }
}

/// What a dry run says about a decision.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Forecast {
    /// "May change" if the decision rests on the absence of something that may appear.
    #[default]
    FromFacts,
    Certain,
    Uncertain,
    /// A real run says so too.
    Skipped,
}

/// A dry run ends with the first decision that changes anything, so that one should list all the
/// changes that it can foresee.
#[derive(Clone, Default)]
pub struct Decision {
    pub actions: Vec<Action>,
    /// For `register`. A later decision of the same task adds to it.
    pub data: Map,
    /// Variables for the host, as in Ansible's `ansible_facts` result.
    pub facts: Map,
    pub again: bool,
    pub failure: Option<String>,
    /// Overrides whether the task has changed anything so far.
    pub changed: Option<bool>,
    pub forecast: Forecast,
}

impl Decision {
    /// Nothing to do.
    pub fn new() -> Self {
        Self::default()
    }

    pub fn of(actions: impl IntoIterator<Item = Action>) -> Self {
        Self { actions: actions.into_iter().collect(), ..Self::default() }
    }

    pub fn then(mut self, action: Action) -> Self {
        self.actions.push(action);
        self
    }

    /// Adds a key to the result.
    pub fn with(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.data.set(key, value);
        self
    }

    pub fn with_data(mut self, data: Map) -> Self {
        self.data.extend(data);
        self
    }

    pub fn with_fact(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.facts.set(key, value);
        self
    }

    /// After the actions, looks at the host afresh and decides again.
    pub fn again(self) -> Self {
        Self { again: true, ..self }
    }

    /// Fails the task after the actions, keeping its results.
    pub fn failing(self, message: impl Into<String>) -> Self {
        Self { failure: Some(message.into()), ..self }
    }

    pub fn changed(self, changed: bool) -> Self {
        Self { changed: Some(changed), ..self }
    }

    pub fn forecast(self, forecast: Forecast) -> Self {
        Self { forecast, ..self }
    }

    pub fn changes(&self) -> impl Iterator<Item = &Change> {
        self.actions.iter().filter_map(|action| action.change.as_ref())
    }
}
