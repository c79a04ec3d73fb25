//! The result of running a task once, and how it is shown.

use std::sync::Arc;

use crate::diagnostic::{Diagnostic, Diagnostics, Kind};
use crate::engine::actions::Builtin;
use crate::engine::playbook::{Action, Target, Task};
use crate::engine::world::Effect;
use crate::event::{Change, HostResult, Status};
use crate::value::{Map, Node, Value};

const HIDDEN: &str = "(hidden by no_log)";

pub struct Attempt {
    pub status: Status,
    /// What `register` stores.
    pub data: Map,
    /// A plan knows nothing of the result, not even which keys it has.
    pub is_opaque: bool,
    pub changes: Vec<Change>,
    pub message: Option<String>,
    pub error: Option<Diagnostic>,
    pub delegate: Option<Arc<str>>,
    pub effects: Vec<Effect>,
    /// What an include names.
    pub target: Option<Target>,
}

impl Attempt {
    pub fn new(status: Status) -> Self {
        Self {
            status,
            data: Map::new(),
            is_opaque: false,
            changes: Vec::new(),
            message: None,
            error: None,
            delegate: None,
            effects: Vec::new(),
            target: None,
        }
    }

    pub fn ok() -> Self {
        Self::new(Status::Ok)
    }

    pub fn with(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.data.set(key, value);
        self
    }

    pub fn saying(self, message: impl Into<String>) -> Self {
        Self { message: Some(message.into()), ..self }
    }

    pub fn causing(mut self, effect: Effect) -> Self {
        self.effects.push(effect);
        self
    }

    pub fn skipped() -> Self {
        Self::new(Status::Skipped).with("changed", false).with("skipped", true)
    }

    pub fn skipped_by(condition: &Node) -> Self {
        let attempt = Self::skipped().with("skip_reason", "Conditional result was False");
        attempt.with("false_condition", condition.to_value().unwrap_or_default())
    }

    /// What a plan cannot work out.
    pub fn opaque() -> Self {
        Self { is_opaque: true, ..Self::new(Status::MayChange) }
    }

    pub fn failed(error: Diagnostic) -> Self {
        let is_lost = error.kind == Kind::Unreachable;
        let attempt = Self::new(if is_lost { Status::Unreachable } else { Status::Failed })
            .with(if is_lost { "unreachable" } else { "failed" }, true)
            .with("changed", false)
            .with("msg", &error.message);
        Self { error: Some(error), ..attempt }
    }

    pub fn of_error(error: &anyhow::Error) -> Self {
        let first = Diagnostics::of(error).into_iter().find(Diagnostic::is_error);
        Self::failed(first.unwrap_or_else(|| Diagnostic::error(format!("{error:#}"))))
    }

    pub fn is_failure(&self) -> bool {
        matches!(self.status, Status::Failed | Status::Unreachable)
    }

    /// `None` if a plan cannot tell. A task can both change something and fail.
    pub fn is_changed(&self) -> Option<bool> {
        match self.status {
            Status::Changed => Some(true),
            Status::MayChange => None,
            Status::Ok | Status::Skipped => Some(false),
            _ => Some(self.data.get("changed").is_some_and(|changed| *changed == true.into())),
        }
    }

    /// Sets the status, and the keys of `data` that tell it.
    pub fn settle(&mut self, changed: Option<bool>, failed: bool) {
        self.data.set("changed", changed.map_or(Value::Unknown, Value::from));
        self.data.set("failed", failed);
        self.status = match changed {
            _ if failed => Status::Failed,
            _ if self.status == Status::Skipped => Status::Skipped,
            Some(true) => Status::Changed,
            Some(false) => Status::Ok,
            None => Status::MayChange,
        };
        if !failed {
            self.error = None;
        }
        if changed == Some(false) {
            self.changes.clear();
        }
    }

    /// Makes this the result of a task that may not run at all.
    pub fn doubt(&mut self, can_change: bool) {
        match self.status {
            Status::Changed => self.settle(None, false),
            Status::Failed => {
                let why = self.error.take().map(|error| format!("may fail: {}", error.message));
                *self = Self { message: why, delegate: self.delegate.take(), ..Self::opaque() };
                self.status = if can_change { Status::MayChange } else { Status::Ok };
            }
            _ => {}
        }
        self.data.set("skipped", Value::Unknown);
        for effect in &mut self.effects {
            match effect {
                Effect::SetFacts { vars, .. } => {
                    vars.values_mut().for_each(|v| *v = Value::Unknown)
                }
                Effect::IncludeVars(vars) => {
                    for node in Arc::make_mut(vars).values_mut() {
                        let unknown = crate::value::Data::Literal(Value::Unknown);
                        *node = Node::new(unknown, node.place().clone());
                    }
                }
                _ => {}
            }
        }
    }

    pub fn registered(&self) -> Value {
        if self.is_opaque { Value::Unknown } else { self.data.clone().into() }
    }

    /// The event for this result. With `hidden`, it holds nothing that the task worked out.
    pub fn shown(
        &self,
        task: &Task,
        host: &Arc<str>,
        item: Option<String>,
        hidden: bool,
    ) -> HostResult {
        let mut result = HostResult::new(Arc::clone(host), self.status);
        result.delegated_to = self.delegate.clone();
        let kind =
            if self.status == Status::Unreachable { Kind::Unreachable } else { Kind::HostFailed };
        if hidden {
            let place = &task.place;
            // Not as the error's place, whose line would be quoted.
            let message =
                format!("the task at {}:{} failed {HIDDEN}", place.path().display(), place.line());
            result.error = self.error.as_ref().map(|_| Diagnostic::new(kind, message));
            result.item = item.map(|_| HIDDEN.into());
            result.changes = self.changes.iter().map(|change| censored(change, task)).collect();
            return result;
        }
        result.error = self.error.clone().map(|mut error| {
            if error.place.is_none() && kind != Kind::Unreachable {
                error.place = Some(task.place.clone());
            }
            error.with_kind(kind)
        });
        (result.item, result.message) = (item, self.message.clone());
        result.changes = self.changes.clone();
        // What `include_vars` read may have come from a vault.
        if !matches!(task.action, Action::Builtin(Builtin::IncludeVars)) {
            result.data = self.data.clone();
        }
        result
    }
}

/// A change keeps its subject only if that is a path which the task spells out.
fn censored(change: &Change, task: &Task) -> Change {
    let mut paths = ["dest", "path"].into_iter().filter_map(|key| task.arguments.named.get(key));
    let is_spelled = paths.any(|path| path.spelled() == Some(&change.subject));
    let name = task.name.as_ref().and_then(Node::spelled).unwrap_or(&task.action_name);
    match is_spelled {
        true => Change::new(change.verb, &change.subject).with_detail(HIDDEN),
        false => Change::new(change.verb, format!("{name} {HIDDEN}")),
    }
}
