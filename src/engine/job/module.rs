//! Runs a module on a host.

use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;

use super::attempt::Attempt;
use super::turn::Turn;
use super::{Agenda, Lookout};
use crate::diagnostic::Diagnostic;
use crate::engine::frame::Keyword;
use crate::engine::playbook::Action;
use crate::engine::scope::View;
use crate::engine::world::Effect;
use crate::event::{Event, Events, Sink, Status};
use crate::host::{Mode, Unknowable};
use crate::modules::{self, Context, FREE_FORM_KEY, Laptop, Prepared, Spec};
use crate::template::{Scope, Templar, is_undefined};
use crate::value::{Map, Value};
use crate::vault::Vault;

impl Laptop for Turn<'_> {
    fn templar(&self) -> &Templar {
        self.templar
    }

    fn scope(&self) -> &Arc<dyn Scope> {
        &self.scope
    }

    fn vault(&self) -> &Vault {
        &self.shared.vault
    }

    fn host(&self) -> &str {
        self.host
    }
}

fn spec(turn: &Turn) -> Result<&'static Spec> {
    let name = match &turn.task.action {
        Action::Module(spec) => return Ok(spec),
        Action::Templated(name) => turn.evaluate(name)?,
        _ => Value::Str(Arc::clone(&turn.task.action_name)),
    };
    anyhow::ensure!(name != Value::Unknown, Unknowable);
    let unsupported = || Diagnostic::error(format!("the module `{name}` is not supported"));
    Ok(modules::find(&name.to_string()).ok_or_else(unsupported)?)
}

pub fn prepare(turn: &Turn) -> Result<Prepared> {
    let spec = spec(turn)?;
    let mut arguments = Map::new();
    let line = turn.task.arguments.free_form.clone().map(|line| (FREE_FORM_KEY.into(), line));
    for (name, node) in turn.arguments(spec.name)?.into_iter().chain(line) {
        arguments.set(&*name, turn.evaluate(&node)?);
    }
    arguments.retain(|_, value| *value != Value::Omit);
    let world = &turn.own.view.world;
    if let Some(used) = &world.fact_use {
        if turn.task.control.opens_play && arguments.get("filter").is_none() {
            arguments.set("filter", world.fact_filter());
        } else if let ("template", Some(Value::Str(name))) = (spec.name, arguments.get("src")) {
            used.check_template(turn, name)?;
        }
    }
    spec.prepare(arguments, turn)
}

/// Whether the task is about to run a command or to wait, which outdates all that was seen.
pub fn is_barrier(turn: &Turn) -> bool {
    (turn.task.is_command() || turn.task.waits())
        && !turn.is_plan()
        && !matches!(turn.mode(), Ok(Mode::Check))
}

/// With `afresh`, the module sees the host as it is now, and not the cache.
pub async fn run(
    turn: &Turn<'_>,
    delegate: Option<&Arc<str>>,
    afresh: bool,
    (lookout, agenda, outside_loop): (&mut Lookout, &Agenda, &View),
) -> Result<Attempt> {
    let spec = spec(turn)?;
    let prepared = prepare(turn)?;
    let context = context(turn, spec)?;
    let login = turn.login(delegate)?;
    let fleet = &turn.shared.fleet;
    let session = match turn.task.waits_for_host() {
        true => fleet.unopened(&login)?,
        false => fleet.session(&login).await?,
    };
    // Most tasks need facts, so a look from before they are gathered would be done twice.
    let lacks_facts = spec.name == "setup" && turn.own.state.facts.is_empty();
    if afresh {
        session.forget();
    } else if !lacks_facts && !is_barrier(turn) {
        lookout.look(turn, outside_loop, agenda, (&login, &session));
    }
    let started = Instant::now();
    let outcome = match prepared.run(&session, &context).await {
        Ok(outcome) => outcome,
        Err(lost) => return Ok(Attempt::of_error(&lost)),
    };
    if spec.name.starts_with("wait_for") && context.mode == Mode::Apply {
        fleet.note_wait();
    }
    if outcome.status == Status::Changed && context.mode == Mode::Apply {
        lookout.note_change(&session);
    }
    let (data, changes, error) = (outcome.data, outcome.changes, outcome.error);
    let mut attempt = Attempt { data, changes, error, ..Attempt::new(outcome.status) };
    if turn.number(turn.task.control.limit.as_ref())?.is_some_and(|seconds| seconds > 0.0) {
        attempt = attempt.with("started", true).with("finished", true);
    }
    if let Some(limit) = context.timeout.filter(|&limit| started.elapsed() >= limit)
        && attempt.is_failure()
    {
        attempt = attempt.with("timedout", Map::new().with("period", limit.as_secs()));
    }
    if !outcome.facts.is_empty() {
        attempt = attempt.with("ansible_facts", outcome.facts.clone());
        attempt = attempt.causing(Effect::Facts(outcome.facts));
    }
    Ok(attempt)
}

/// Takes what a module says on its way, under `no_log`.
struct Silence;

impl Sink for Silence {
    fn emit(&self, _: Event) {}
}

fn context(turn: &Turn, spec: &Spec) -> Result<Context> {
    let changed_when = turn.task.control.changed_when.as_ref();
    let changed_when = changed_when.and_then(|node| node.to_value().ok()?.to_flag());
    let events: Events =
        if turn.is_hidden() { Arc::new(Silence) } else { Arc::clone(&turn.shared.events) };
    Ok(Context {
        diff: turn.keyword_flag(Keyword::Diff)?.unwrap_or(turn.shared.options.diff),
        environment: environment(turn, spec)?,
        timeout: turn.time_limit()?,
        claims_no_change: changed_when == Some(false),
        ..Context::new(turn.mode()?, events)
    })
}

fn environment(turn: &Turn, spec: &Spec) -> Result<Vec<(String, String)>> {
    let mut merged = Map::new();
    for node in &turn.task.frame.environment {
        let value = match turn.evaluate(node) {
            // A play's environment may use the very facts that are being gathered.
            Err(error) if spec.name == "setup" && is_undefined(&error) => continue,
            value => value?,
        };
        for mapping in value.as_list().unwrap_or(std::slice::from_ref(&value)) {
            match mapping {
                Value::Map(map) => merged.extend(Map::clone(map)),
                Value::Null | Value::Omit | Value::Unknown => {}
                other if !other.is_truthy() => {}
                other => {
                    let message = format!("expected a mapping, found {}", other.describe());
                    return Err(Diagnostic::error(message).at(node.place()).into());
                }
            }
        }
    }
    let known = merged.into_iter().filter(|(_, value)| !value.has_unknown());
    Ok(known.map(|(name, value)| (name.to_string(), value.to_string())).collect())
}
