//! The engine's own actions by name, with their parameters.

use super::Builtin;
use crate::diagnostic::Diagnostic;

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
    pub(in crate::engine) kind: Kind,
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
    pub(in crate::engine) fn check_parameter(&self, name: &str) -> Result<(), Diagnostic> {
        if self.takes_variables || self.parameters.contains(&name) {
            return Ok(());
        }
        let message = format!("`{}` does not support the parameter `{name}`", self.name);
        Err(Diagnostic::unparsable(message)
            .with_hint(format!("it supports {}", self.parameters.join(", ")))
            .suggesting(name, self.parameters.iter().copied()))
    }
}
