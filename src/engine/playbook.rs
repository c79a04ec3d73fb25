//! A loaded playbook. Imports and roles are already in place; dynamic includes load on demand.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use super::actions::Builtin;
use super::frame::{Frame, Role};
use super::scope::PlayVars;
use crate::diagnostic::{Diagnostics, Place};
use crate::modules::Spec;
use crate::value::{Node, Vars};

/// Plays that have passed every check that needs no connection.
pub struct Playbook {
    pub(super) plays: Vec<Arc<Play>>,
    pub(super) warnings: Diagnostics,
    /// Whether a task may write on the laptop, and so change what a later one reads.
    pub(super) may_write_locally: bool,
    /// Whether the other hosts go on after a play in which every host has failed. In Ansible none does.
    pub(super) has_independent_plays: bool,
}

impl Playbook {
    pub fn warnings(&self) -> &Diagnostics {
        &self.warnings
    }
}

pub(super) struct Play {
    pub name: Option<Node>,
    pub hosts: Hosts,
    pub frame: Arc<Frame>,
    pub vars: PlayVars,
    /// Each entry of `vars_files`, if a name in one of them may differ between hosts.
    pub host_vars_files: Vec<Node>,
    pub prompts: Vec<Node>,
    pub serial: Option<Node>,
    pub order: Option<Node>,
    pub max_fail_percentage: Option<Node>,
    pub force_handlers: Option<Node>,
    pub gather_facts: Option<Node>,
    pub gather: Arc<Task>,
    /// Three sections: `pre_tasks`, `roles` with `tasks`, and `post_tasks`.
    pub steps: Steps,
    pub handlers: Vec<Handlers>,
    /// Includes that cannot run, and that only some operating systems reach.
    pub off_limits: Vec<(Arc<Task>, Diagnostics)>,
}

pub(super) enum Hosts {
    Pattern(Node),
    Listed(Vec<Arc<str>>),
}

pub(super) type Steps = Arc<[Step]>;

/// The handlers of one file or one `handlers:` list.
pub(super) type Handlers = Vec<Arc<Task>>;

#[derive(Clone)]
pub(super) enum Step {
    Task(Arc<Task>),
    Block {
        body: Steps,
        rescue: Steps,
        always: Steps,
    },
    /// The tasks of a role, without those of its dependencies.
    Role {
        /// Uses that agree on this are the same use.
        identity: Arc<str>,
        allow_duplicates: bool,
        body: Steps,
    },
    /// Steps after which handlers run.
    Section(Steps),
}

pub(super) struct Task {
    pub name: Option<Node>,
    /// The module's name as it was written.
    pub action_name: Arc<str>,
    pub action: Action,
    pub arguments: Arguments,
    pub place: Place,
    pub frame: Arc<Frame>,
    pub control: Control,
}

/// The keywords that only a task has.
#[derive(Default)]
pub(super) struct Control {
    pub register: Option<Arc<str>>,
    pub repeat: Option<Loop>,
    pub changed_when: Option<Node>,
    pub failed_when: Option<Node>,
    pub until: Option<Node>,
    pub retries: Option<Node>,
    pub delay: Option<Node>,
    /// `async`: the task's time limit.
    pub limit: Option<Node>,
    pub poll: Option<Node>,
    /// It is the gathering of facts that a play begins with.
    pub opens_play: bool,
}

pub(super) struct Loop {
    /// The NAME of `with_NAME`.
    pub lookup: Option<String>,
    pub items: Node,
    pub control: Vars,
}

pub(super) enum Action {
    Module(&'static Spec),
    /// A module whose name is a template, as in `action: "{{ ansible_pkg_mgr }} name=munge"`.
    Templated(Node),
    Builtin(Builtin),
    Meta(Meta),
    Include(Box<Include>),
}

#[derive(Clone, Default)]
pub(super) struct Arguments {
    pub named: Vars,
    /// A command line or a file's name.
    pub free_form: Option<Node>,
    /// Templates that give mappings of further arguments. `named` outranks them.
    pub computed: Vec<Node>,
}

impl Arguments {
    /// The free-form argument, or else the first of these that is given.
    pub fn main(&self, names: &[&str]) -> Option<&Node> {
        self.free_form.as_ref().or_else(|| names.iter().find_map(|&name| self.named.get(name)))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Meta {
    ClearFacts,
    ClearHostErrors,
    EndBatch,
    EndHost,
    EndPlay,
    EndRole,
    FlushHandlers,
    Noop,
    ResetConnection,
}

impl Meta {
    pub const ALL: [(&str, Self); 9] = [
        ("clear_facts", Self::ClearFacts),
        ("clear_host_errors", Self::ClearHostErrors),
        ("end_batch", Self::EndBatch),
        ("end_host", Self::EndHost),
        ("end_play", Self::EndPlay),
        ("end_role", Self::EndRole),
        ("flush_handlers", Self::FlushHandlers),
        ("noop", Self::Noop),
        ("reset_connection", Self::ResetConnection),
    ];
}

/// An `include_tasks` or `include_role`.
pub(super) struct Include {
    pub is_role: bool,
    /// What the included tasks inherit: `apply`, and not the include's own keywords.
    pub frame: Frame,
    /// The include's own `vars`.
    pub vars: Option<Node>,
    pub loaded: Mutex<HashMap<Target, Arc<Included>>>,
}

/// What an include or import names, with its templates evaluated.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Target {
    File(String),
    Role(RoleTarget),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct RoleTarget {
    pub name: String,
    pub tasks_from: Option<String>,
    pub vars_from: Option<String>,
    pub defaults_from: Option<String>,
    pub handlers_from: Option<String>,
    /// `None` leaves it to the role.
    pub allow_duplicates: Option<bool>,
    /// `None` makes an imported role public, and an included one private.
    pub is_public: Option<bool>,
    pub skips_validation: bool,
}

/// What a dynamic include brings into the play.
#[derive(Default)]
pub(super) struct Included {
    pub steps: Steps,
    pub handlers: Vec<Handlers>,
    /// Roles whose variables the rest of the play sees.
    pub public: Vec<Arc<Role>>,
    pub findings: Diagnostics,
}

impl Task {
    pub fn needs_connection(&self) -> bool {
        matches!(self.action, Action::Module(_) | Action::Templated(_))
    }

    /// Whether it runs a command each time, with no `creates` or `removes` to stop it.
    pub fn is_command(&self) -> bool {
        let is_guarded =
            ["creates", "removes"].iter().any(|&key| self.arguments.named.contains_key(key));
        matches!(self.action, Action::Module(spec) if spec.is_barrier) && !is_guarded
    }

    /// Whether it lets time pass, in which hosts move on.
    pub fn waits(&self) -> bool {
        matches!(self.action, Action::Module(spec) if spec.name.starts_with("wait_for"))
    }

    /// Whether the host may be down when it starts.
    pub fn waits_for_host(&self) -> bool {
        matches!(self.action, Action::Module(spec) if spec.name == "wait_for_connection")
    }

    /// The names that notify a handler of this name: its own, and those with its role's in front.
    pub fn aliases(&self, name: &str) -> Vec<String> {
        let roles = self
            .frame
            .role()
            .into_iter()
            .flat_map(|role| [role.name.clone(), role.qualified_name()]);
        roles.map(|role| format!("{role} : {name}")).chain([name.into()]).collect()
    }

    /// The same for as long as the playbook is loaded.
    pub fn id(self: &Arc<Self>) -> usize {
        Arc::as_ptr(self).addr()
    }
}

/// Calls `visit` for each task in order, and for those of includes that are already loaded.
pub(super) fn each_task(steps: &[Step], visit: &mut impl FnMut(&Arc<Task>)) {
    for step in steps {
        match step {
            Step::Task(task) => {
                visit(task);
                if let Action::Include(include) = &task.action {
                    let loaded: Vec<_> = super::lock(&include.loaded).values().cloned().collect();
                    loaded.iter().for_each(|included| each_task(&included.steps, visit));
                }
            }
            Step::Block { body, rescue, always } => {
                [body, rescue, always].into_iter().for_each(|steps| each_task(steps, visit));
            }
            Step::Role { body, .. } | Step::Section(body) => each_task(body, visit),
        }
    }
}
