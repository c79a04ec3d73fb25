//! One task as one host sees it, at one item of its loop. Nothing here touches a host.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use crate::diagnostic::Diagnostic;
use crate::engine::frame::{Keyword, to_comma_list, to_flag, to_number};
use crate::engine::playbook::Task;
use crate::engine::scope::{HostScope, View};
use crate::engine::world::HostState;
use crate::engine::{Shared, login};
use crate::host::{Login, Mode, Unknowable};
use crate::template::{Scope, Templar, Var, overlay};
use crate::value::{Data, Node, Value, Vars};

pub struct Turn<'a> {
    pub shared: &'a Shared,
    pub templar: &'a Templar,
    pub task: &'a Task,
    pub host: &'a Arc<str>,
    pub own: Arc<HostScope>,
    pub scope: Arc<dyn Scope>,
}

/// What a list of conditions comes to.
pub enum Verdict<'n> {
    Holds,
    /// The first one that is false.
    Fails(&'n Node),
    Unknown,
}

impl<'a> Turn<'a> {
    pub fn new(
        shared: &'a Shared,
        task: &'a Task,
        view: &View,
        host: &'a Arc<str>,
        state: &Arc<HostState>,
    ) -> Self {
        let own = view.with_state(host, Arc::clone(state));
        Self { shared, templar: &shared.templar, task, host, scope: Arc::clone(&own) as _, own }
    }

    /// For a guess, which must run no lookup that has an effect.
    pub fn quietly(self) -> Self {
        Self { templar: &self.shared.quiet_templar, ..self }
    }

    pub fn evaluate(&self, node: &Node) -> Result<Value> {
        self.templar.evaluate(node, &self.scope)
    }

    /// A node that may be absent or give `omit`.
    pub fn optional<'n>(&self, node: Option<&'n Node>) -> Result<Option<(Value, &'n Node)>> {
        let Some(node) = node else { return Ok(None) };
        let value = self.evaluate(node)?;
        Ok((!matches!(value, Value::Omit | Value::Null)).then_some((value, node)))
    }

    /// A number of seconds or of times. One that a plan cannot know counts as absent.
    pub fn number(&self, node: Option<&Node>) -> Result<Option<f64>> {
        let known = self.optional(node)?.filter(|(value, _)| *value != Value::Unknown);
        Ok(known.map(|(value, node)| to_number(&value, node)).transpose()?)
    }

    pub fn flag(&self, node: Option<&Node>) -> Result<Option<bool>> {
        match self.optional(node)? {
            Some((Value::Unknown, _)) => Err(Unknowable.into()),
            Some((value, node)) => Ok(Some(to_flag(&value, node)?)),
            None => Ok(None),
        }
    }

    pub fn keyword(&self, keyword: Keyword) -> Result<Option<(Value, &'a Node)>> {
        let mut settings = self.task.frame.settings(keyword).map(|node| self.optional(Some(node)));
        settings.find_map(Result::transpose).transpose()
    }

    pub fn keyword_flag(&self, keyword: Keyword) -> Result<Option<bool>> {
        let mut settings = self.task.frame.settings(keyword).map(|node| self.flag(Some(node)));
        settings.find_map(Result::transpose).transpose()
    }

    pub fn keyword_number(&self, keyword: Keyword) -> Result<Option<f64>> {
        let mut settings = self.task.frame.settings(keyword).map(|node| self.number(Some(node)));
        settings.find_map(Result::transpose).transpose()
    }

    /// When in doubt, it is.
    pub fn is_hidden(&self) -> bool {
        self.keyword_flag(Keyword::NoLog).map_or(true, |flag| flag == Some(true))
    }

    pub fn when(&self) -> Result<Verdict<'a>> {
        self.judge(&self.task.frame.when)
    }

    /// Evaluates conditions in order, as far as the first that is false.
    pub fn judge<'n>(&self, conditions: &'n [Node]) -> Result<Verdict<'n>> {
        let mut verdict = Verdict::Holds;
        let each = |node: &'n Node| node.as_list().unwrap_or(std::slice::from_ref(node));
        for condition in conditions.iter().flat_map(each) {
            match self.templar.condition(condition, &self.scope) {
                Ok(Some(true)) => {}
                Ok(Some(false)) => return Ok(Verdict::Fails(condition)),
                Ok(None) => verdict = Verdict::Unknown,
                // The unknown condition may be what guards this one.
                Err(_) if matches!(verdict, Verdict::Unknown) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(verdict)
    }

    pub fn is_selected(&self) -> Result<bool> {
        let mut tags = Vec::new();
        for node in &self.task.frame.tags {
            tags.extend(to_comma_list(&self.evaluate(node)?));
        }
        Ok(self.shared.tags.admits(&tags))
    }

    /// The task's arguments over its `module_defaults`, not yet evaluated.
    pub fn arguments(&self, module: &str) -> Result<Vars> {
        let mut defaults = self.task.frame.module_defaults.iter().rev();
        let defaults = defaults.find(|(name, _)| *name == module).map(|(_, node)| node);
        let mut arguments = Vars::new();
        for node in defaults.into_iter().chain(&self.task.arguments.computed) {
            let finished = |value| Node::new(Data::Literal(value), node.place().clone());
            if node.as_map().is_some() {
                arguments.extend(crate::yaml::vars_of(node)?);
                continue;
            }
            match self.evaluate(node)? {
                Value::Map(map) => arguments.extend(
                    map.iter()
                        .map(|(key, value)| (key.to_string().into(), finished(value.clone()))),
                ),
                Value::Null | Value::Omit => {}
                Value::Unknown => return Err(Unknowable.into()),
                other => {
                    let message = format!("expected arguments by name, found {}", other.describe());
                    return Err(Diagnostic::error(message).at(node.place()).into());
                }
            }
        }
        arguments.extend(self.task.arguments.named.clone());
        Ok(arguments)
    }

    pub fn delegate(&self) -> Result<Option<Arc<str>>> {
        let name = match self.keyword(Keyword::DelegateTo)? {
            None => return Ok(None),
            Some((Value::Unknown, _)) => return Err(Unknowable.into()),
            Some((Value::Str(name), _)) if !name.is_empty() => name,
            Some((other, node)) => {
                let found = if other.as_str().is_some() { "empty text" } else { other.describe() };
                let message = format!("expected a host to delegate to, found {found}");
                return Err(Diagnostic::error(message).at(node.place()).into());
            }
        };
        let known = self.own.view.world.inventory().host(&name);
        Ok(Some(known.map_or(name.clone(), |host| Arc::clone(&host.name))))
    }

    /// Where the host has no connection variables of its own, a delegated task sees the delegate's.
    pub fn reaching(self, delegate: &Arc<str>) -> Result<Self> {
        let target: Arc<dyn Scope> = self.own.view.of(delegate);
        let mut vars = Vec::new();
        for name in ["ansible_connection", "ansible_host", "ansible_port", "ansible_user"] {
            let var = match target.get(name).filter(|_| self.own.defined(name).is_none()) {
                Some(Var::Node(node)) => Some(Var::Value(self.templar.evaluate(&node, &target)?)),
                finished => finished,
            };
            vars.extend(var.map(|var| (name.into(), var)));
        }
        Ok(Self { scope: overlay(&self.scope, vars), ..self })
    }

    pub fn login(&self, delegate: Option<&Arc<str>>) -> Result<Login> {
        let target = delegate.map(|delegate| self.own.view.of(delegate));
        let target = target.as_ref().unwrap_or(&self.own);
        login::Resolver::new(self.shared, self.templar, &self.own, target).for_task()
    }

    /// The run's mode, as the task's `check_mode` changes it. Nothing makes a plan act.
    pub fn mode(&self) -> Result<Mode> {
        Ok(match (self.shared.options.mode, self.keyword_flag(Keyword::CheckMode)?) {
            (_, Some(true)) => Mode::Check,
            (Mode::Check, Some(false)) => Mode::Apply,
            (mode, _) => mode,
        })
    }

    pub fn is_plan(&self) -> bool {
        self.shared.options.mode == Mode::Plan
    }

    /// The shorter of `timeout` and `async`.
    pub fn time_limit(&self) -> Result<Option<Duration>> {
        let control = &self.task.control;
        let limit = self.number(control.limit.as_ref())?.filter(|&seconds| seconds > 0.0);
        if limit.is_some() && self.number(control.poll.as_ref())? == Some(0.0) {
            let (message, hint) = super::NO_BACKGROUND;
            return Err(Diagnostic::error(message).with_hint(hint).into());
        }
        let configured = self.shared.config.task_timeout.map(|timeout| timeout.as_secs_f64());
        let timeout = self.keyword_number(Keyword::Timeout)?.or(configured);
        let limits = limit.into_iter().chain(timeout.filter(|&seconds| seconds > 0.0));
        Ok(limits.map(Duration::from_secs_f64).min())
    }
}
