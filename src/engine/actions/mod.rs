//! The actions that need no host, because they work on the run itself.

mod argument_spec;
mod include_vars;
mod inventory;
mod messages;
mod pause;
mod table;

use anyhow::Result;
pub use table::{ACTIONS, ActionDoc, Kind, unqualified};

use super::frame::to_flag;
use super::is_variable_name;
use super::job::{Attempt, Turn};
use super::world::Effect;
use crate::diagnostic::Diagnostic;
use crate::host::Unknowable;
use crate::template::is_template;
use crate::value::{Data, Map, Node, Value, Vars};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Builtin {
    AddHost,
    Assert,
    Debug,
    Fail,
    GroupBy,
    IncludeVars,
    Pause,
    SetFact,
    ValidateArgumentSpec,
}

impl Builtin {
    pub fn doc(self) -> &'static ActionDoc {
        let own = ACTIONS.iter().find(|doc| doc.kind == Kind::Builtin(self));
        own.expect("every built-in action is listed")
    }

    pub async fn run(self, turn: &Turn<'_>) -> Result<Attempt> {
        let call = Call::new(self, turn)?;
        match self {
            Self::AddHost => inventory::add_host(&call),
            Self::Assert => messages::assert(&call),
            Self::Debug => messages::debug(&call),
            Self::Fail => messages::fail(&call),
            Self::GroupBy => inventory::group_by(&call),
            Self::IncludeVars => include_vars::run(&call),
            Self::Pause => pause::run(&call).await,
            Self::SetFact => set_fact(&call),
            Self::ValidateArgumentSpec => argument_spec::validate(&call),
        }
    }

    /// The variables that it would set, for looking ahead.
    pub fn foresee(self, turn: &Turn) -> Vec<Effect> {
        let run = match self {
            Self::IncludeVars => include_vars::run,
            Self::SetFact => set_fact,
            _ => return Vec::new(),
        };
        Call::new(self, turn)
            .and_then(|call| run(&call))
            .map(|done| done.effects)
            .unwrap_or_default()
    }
}

/// An action's arguments, each evaluated only if it is asked for.
struct Call<'a> {
    turn: &'a Turn<'a>,
    arguments: Vars,
}

impl<'a> Call<'a> {
    fn new(builtin: Builtin, turn: &'a Turn<'a>) -> Result<Self> {
        let doc = builtin.doc();
        let mut arguments = turn.arguments(doc.name)?;
        arguments.keys().try_for_each(|name| doc.check_parameter(name))?;
        if let (Some(name), Some(node)) = (doc.free_form, &turn.task.arguments.free_form) {
            arguments.insert(name.into(), node.clone());
        }
        Ok(Self { turn, arguments })
    }

    fn node(&self, name: &str) -> Option<&Node> {
        self.arguments.get(name)
    }

    /// The first of these that is given.
    fn value(&self, names: &[&str]) -> Result<Option<Value>> {
        let mut values = names.iter().map(|name| self.turn.optional(self.node(name)));
        Ok(values.find_map(Result::transpose).transpose()?.map(|(value, _)| value))
    }

    /// As [`Self::value`], where a plan cannot go on without knowing it.
    fn known(&self, names: &[&str]) -> Result<Option<Value>> {
        match self.value(names)? {
            Some(value) if value.has_unknown() => Err(Unknowable.into()),
            value => Ok(value),
        }
    }

    fn text(&self, names: &[&str]) -> Result<Option<String>> {
        Ok(self.known(names)?.as_ref().map(Value::to_string))
    }

    fn flag(&self, name: &str) -> Result<Option<bool>> {
        self.turn.flag(self.node(name))
    }

    fn missing(&self, name: &str) -> Diagnostic {
        Diagnostic::error(format!("`{}` needs `{name}`", self.turn.task.action_name))
    }
}

fn set_fact(call: &Call) -> Result<Attempt> {
    let (mut vars, mut cacheable) = (Map::new(), false);
    for (key, node) in &call.arguments {
        let name = match is_template(key) && call.turn.task.arguments.named.contains_key(key) {
            true => {
                call.turn.evaluate(&Node::new(Data::Text(key.clone()), node.place().clone()))?
            }
            false => Value::Str(key.clone()),
        };
        match (name.to_string(), call.turn.evaluate(node)?) {
            _ if name == Value::Unknown => return Err(Unknowable.into()),
            (_, Value::Omit) => {}
            (name, value) if name == "cacheable" => cacheable = to_flag(&value, node)?,
            (name, value) if is_variable_name(&name) => vars.set(name, value),
            (name, _) => {
                let refusal = Diagnostic::error(format!("`{name}` is not a variable's name"));
                return Err(refusal.at(node.place()).into());
            }
        }
    }
    if call.arguments.is_empty() {
        return Err(Diagnostic::error("`set_fact` needs a variable to set").into());
    }
    Ok(Attempt::ok()
        .with("ansible_facts", vars.clone())
        .causing(Effect::SetFacts { vars, cacheable }))
}
