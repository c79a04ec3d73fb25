//! The actions that need no host, because they work on the run itself.

mod argument_spec;
mod include_vars;
mod inventory;
mod messages;
mod pause;

use anyhow::Result;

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

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Builtin(Builtin),
    Import { is_role: bool },
    Include { is_role: bool },
    Meta,
}

/// One of the engine's own actions, for checking tasks and for the reference.
pub struct ActionDoc {
    pub name: &'static str,
    pub summary: &'static str,
    pub parameters: &'static [&'static str],
    /// Whether any other parameter is a variable to set.
    pub takes_variables: bool,
    /// What its free-form argument is, if it has one.
    pub free_form: Option<&'static str>,
    pub(super) kind: Kind,
}

const ROLE_PARAMETERS: &[&str] = &[
    "apply",
    "name",
    "role",
    "tasks_from",
    "vars_from",
    "defaults_from",
    "handlers_from",
    "allow_duplicates",
    "public",
    "rolespec_validate",
];

const fn action(
    name: &'static str,
    kind: Kind,
    parameters: &'static [&'static str],
    summary: &'static str,
) -> ActionDoc {
    let takes_variables = matches!(kind, Kind::Builtin(Builtin::AddHost | Builtin::SetFact));
    let free_form = match kind {
        Kind::Meta => Some("action"),
        Kind::Builtin(Builtin::IncludeVars)
        | Kind::Import { is_role: false }
        | Kind::Include { is_role: false } => Some("file"),
        _ => None,
    };
    ActionDoc { name, summary, parameters, takes_variables, free_form, kind }
}

pub static ACTIONS: [ActionDoc; 14] = [
    action(
        "add_host",
        Kind::Builtin(Builtin::AddHost),
        &["name", "hostname", "host", "groups", "groupname", "group"],
        "Adds a host to the inventory for the rest of the run.",
    ),
    action(
        "assert",
        Kind::Builtin(Builtin::Assert),
        &["that", "fail_msg", "msg", "success_msg", "quiet"],
        "Fails unless all its conditions hold.",
    ),
    action(
        "debug",
        Kind::Builtin(Builtin::Debug),
        &["msg", "var", "verbosity"],
        "Shows a message or a variable.",
    ),
    action("fail", Kind::Builtin(Builtin::Fail), &["msg"], "Fails the host with a message."),
    action(
        "group_by",
        Kind::Builtin(Builtin::GroupBy),
        &["key", "parents"],
        "Puts the host in a group for the rest of the run.",
    ),
    action(
        "import_role",
        Kind::Import { is_role: true },
        ROLE_PARAMETERS.split_at(1).1,
        "Puts a role's tasks in its place when the playbook is read.",
    ),
    action(
        "import_tasks",
        Kind::Import { is_role: false },
        &["file"],
        "Puts a file's tasks in its place when the playbook is read.",
    ),
    action("include_role", Kind::Include { is_role: true }, ROLE_PARAMETERS, "Runs a role."),
    action(
        "include_tasks",
        Kind::Include { is_role: false },
        &["file", "apply"],
        "Runs the tasks of a file.",
    ),
    action(
        "include_vars",
        Kind::Builtin(Builtin::IncludeVars),
        &[
            "file",
            "name",
            "hash_behaviour",
            "dir",
            "depth",
            "extensions",
            "files_matching",
            "ignore_files",
            "ignore_unknown_extensions",
        ],
        "Reads variables from a file or a folder.",
    ),
    action(
        "meta",
        Kind::Meta,
        &[],
        "Steers the run: clear_facts, clear_host_errors, end_batch, end_host, end_play, end_role, \
         flush_handlers, noop or reset_connection.",
    ),
    action(
        "pause",
        Kind::Builtin(Builtin::Pause),
        &["seconds", "minutes", "prompt", "echo"],
        "Waits for a time or for an answer.",
    ),
    action(
        "set_fact",
        Kind::Builtin(Builtin::SetFact),
        &["cacheable"],
        "Sets variables of the host for the rest of the run.",
    ),
    action(
        "validate_argument_spec",
        Kind::Builtin(Builtin::ValidateArgumentSpec),
        &["argument_spec", "provided_arguments"],
        "Checks variables against a role's `argument_specs`.",
    ),
];

/// A name without the collection that Ansible's own plugins are in.
pub fn unqualified(name: &str) -> &str {
    let short = ["ansible.builtin.", "ansible.legacy."].map(|prefix| name.strip_prefix(prefix));
    short.into_iter().flatten().next().unwrap_or(name)
}

impl ActionDoc {
    pub(super) fn check_parameter(&self, name: &str) -> Result<(), Diagnostic> {
        if self.takes_variables || self.parameters.contains(&name) {
            return Ok(());
        }
        let message = format!("`{}` does not support the parameter `{name}`", self.name);
        Err(Diagnostic::unparsable(message)
            .with_hint(format!("it supports {}", self.parameters.join(", ")))
            .suggesting(name, self.parameters.iter().copied()))
    }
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
