//! What a task inherits from the play, roles, blocks and imports around it.

use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use itertools::Itertools;

use crate::diagnostic::Diagnostic;
use crate::files;
use crate::value::{Node, Value, Vars};

/// A keyword for which the innermost setting counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keyword {
    AnyErrorsFatal,
    Become,
    BecomeExe,
    BecomeFlags,
    BecomeMethod,
    BecomeUser,
    CheckMode,
    Collections,
    Connection,
    DelegateFacts,
    DelegateTo,
    Diff,
    IgnoreErrors,
    IgnoreUnreachable,
    NoLog,
    Notify,
    Port,
    RemoteUser,
    RunOnce,
    Throttle,
    Timeout,
}

impl Keyword {
    pub const ALL: [(&str, Self); 21] = [
        ("any_errors_fatal", Self::AnyErrorsFatal),
        ("become", Self::Become),
        ("become_exe", Self::BecomeExe),
        ("become_flags", Self::BecomeFlags),
        ("become_method", Self::BecomeMethod),
        ("become_user", Self::BecomeUser),
        ("check_mode", Self::CheckMode),
        ("collections", Self::Collections),
        ("connection", Self::Connection),
        ("delegate_facts", Self::DelegateFacts),
        ("delegate_to", Self::DelegateTo),
        ("diff", Self::Diff),
        ("ignore_errors", Self::IgnoreErrors),
        ("ignore_unreachable", Self::IgnoreUnreachable),
        ("no_log", Self::NoLog),
        ("notify", Self::Notify),
        ("port", Self::Port),
        ("remote_user", Self::RemoteUser),
        ("run_once", Self::RunOnce),
        ("throttle", Self::Throttle),
        ("timeout", Self::Timeout),
    ];

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().find(|(known, _)| *known == name).map(|&(_, keyword)| keyword)
    }

    pub fn is_flag(self) -> bool {
        use Keyword::*;
        let errors = matches!(self, AnyErrorsFatal | IgnoreErrors | IgnoreUnreachable);
        errors || matches!(self, Become | CheckMode | DelegateFacts | Diff | NoLog | RunOnce)
    }
}

/// Lists are in order from the play inwards.
#[derive(Clone, Default)]
pub struct Frame {
    pub keywords: Vec<(Keyword, Node)>,
    /// That of a handler, or of the import that brings it in.
    pub listen: Option<Node>,
    /// The task's module, as it was written.
    pub action: Option<Arc<str>>,
    pub when: Vec<Node>,
    pub tags: Vec<Node>,
    pub environment: Vec<Node>,
    /// By the short name of the module.
    pub module_defaults: Vec<(&'static str, Node)>,
    /// Those of blocks, imports and the task.
    pub vars: Vec<Arc<Vars>>,
    /// Those of dynamic includes, which outrank `set_fact`.
    pub include_vars: Vec<Arc<Vars>>,
    /// The task's role, after those that depend on it or include it.
    pub roles: Vec<Arc<Role>>,
    pub role_vars: Arc<RoleVars>,
    /// The playbook, then each file on the way to the task.
    pub files: Vec<Arc<Path>>,
    /// The playbook's folder, then any other in which roles and files are looked for.
    pub folders: Arc<[PathBuf]>,
    /// Whether a `rescue` stands ready for the task.
    pub has_rescue: bool,
    /// Whether it comes through an include that may be skipped.
    pub is_conditional: bool,
}

impl Frame {
    /// The settings of a keyword, innermost first: one that gives `omit` leaves it to the next.
    pub fn settings(&self, keyword: Keyword) -> impl Iterator<Item = &Node> {
        self.keywords.iter().rev().filter(move |(key, _)| *key == keyword).map(|(_, node)| node)
    }

    pub fn has(&self, keyword: Keyword) -> bool {
        self.settings(keyword).next().is_some()
    }

    pub fn role(&self) -> Option<&Arc<Role>> {
        self.roles.last()
    }

    pub fn playbook_dir(&self) -> &Path {
        self.folders.first().map_or(Path::new(""), PathBuf::as_path)
    }

    /// Where a task's local files are looked for. Absolute, because lookups return what they find.
    pub fn search_path(&self) -> Vec<PathBuf> {
        let roles = self.roles.iter().rev().map(|role| role.path.as_path());
        let own = self.files.last().and_then(|file| file.parent());
        let folders = self.folders.iter().map(PathBuf::as_path);
        roles.chain(own).chain(folders).map(absolute).unique().collect()
    }

    /// Where a file of tasks is looked for.
    pub fn include_path(&self, is_import: bool) -> Vec<PathBuf> {
        let mut folders: Vec<_> =
            self.files.iter().rev().filter_map(|file| file.parent()).map(Path::to_owned).collect();
        if let Some(role) = self.role() {
            let inside = folders.iter().take_while(|folder| folder.starts_with(&role.path)).count();
            // An include starts at the role's `tasks` or `handlers`, an import beside its own file.
            if !is_import {
                folders[..inside].rotate_right(inside.min(1));
            }
            folders.splice(inside..inside, [role.path.join("tasks"), role.path.clone()]);
        }
        let playbook = [self.playbook_dir().to_owned(), self.playbook_dir().join("tasks")];
        folders.into_iter().chain(playbook).unique().collect()
    }

    /// Whether the task may be skipped, or may fail without harm.
    pub fn is_optional(&self) -> bool {
        self.is_conditional
            || !self.when.is_empty()
            || self.has_rescue
            || self.has(Keyword::IgnoreErrors)
    }

    /// The frame of a role's tasks.
    pub fn within(&self, role: &Arc<Role>) -> Self {
        let mut vars = RoleVars::default();
        for dependency in role.all_dependencies() {
            vars.defaults.extend(dependency.defaults.clone());
        }
        for outer in &self.roles {
            vars.defaults.extend(outer.defaults.clone());
            vars.vars.extend(outer.entry_vars.clone());
            vars.vars.extend(outer.vars.clone());
            vars.parameters.extend(outer.parameters.clone());
        }
        for dependency in role.all_dependencies() {
            vars.vars.extend(dependency.vars.clone());
        }
        vars.defaults.extend(role.defaults.clone());
        vars.vars.extend(role.vars.clone());
        vars.vars.extend(role.entry_vars.clone());
        vars.parameters.extend(role.parameters.clone());
        let mut frame = Self { role_vars: Arc::new(vars), ..self.clone() };
        frame.roles.push(Arc::clone(role));
        frame
    }
}

/// One use of a role.
pub struct Role {
    /// As it was asked for: a name, a qualified name or a path.
    pub asked: Arc<str>,
    pub name: Arc<str>,
    pub collection: Option<Arc<str>>,
    pub path: PathBuf,
    pub defaults: Vars,
    pub vars: Vars,
    /// The `vars:` of its entry in `roles` or `dependencies`.
    pub entry_vars: Vars,
    pub parameters: Vars,
    pub dependencies: Vec<Arc<Role>>,
    /// Whether it came through `include_role` or `import_role`.
    pub is_included: bool,
}

impl Role {
    /// Deepest first.
    pub fn all_dependencies(&self) -> Vec<&Role> {
        let with_own = |role| Self::all_dependencies(role).into_iter().chain([role]);
        self.dependencies.iter().map(Arc::as_ref).flat_map(with_own).collect()
    }

    pub fn qualified_name(&self) -> Arc<str> {
        match &self.collection {
            Some(collection) => format!("{collection}.{}", self.name).into(),
            None => Arc::clone(&self.asked),
        }
    }
}

/// What the roles around a task add to its variables, at three levels of precedence.
#[derive(Default)]
pub struct RoleVars {
    pub defaults: Vars,
    pub vars: Vars,
    pub parameters: Vars,
}

/// A path from the root, with no `..` in it. Embedded files keep their path.
pub fn absolute(path: &Path) -> PathBuf {
    if files::is_built_in(path) {
        return path.into();
    }
    static CURRENT: std::sync::LazyLock<PathBuf> =
        std::sync::LazyLock::new(|| std::env::current_dir().unwrap_or_default());
    let mut clean = PathBuf::new();
    for component in CURRENT.join(path).components() {
        match component {
            Component::ParentDir => drop(clean.pop()),
            other => clean.push(other),
        }
    }
    clean
}

fn expected(what: &str, value: &Value, node: &Node) -> Diagnostic {
    Diagnostic::error(format!("expected {what}, found {}", value.describe())).at(node.place())
}

/// The value of `node` as a boolean.
pub fn to_flag(value: &Value, node: &Node) -> Result<bool, Diagnostic> {
    value.to_flag().ok_or_else(|| expected("true or false", value, node))
}

/// The value of `node` as a number that is not negative.
pub fn to_number(value: &Value, node: &Node) -> Result<f64, Diagnostic> {
    number(value).ok_or_else(|| expected("a number of at least 0", value, node))
}

pub fn number(value: &Value) -> Option<f64> {
    let number = match value {
        Value::Int(number) => *number as f64,
        Value::Float(number) => *number,
        Value::Str(text) => text.trim().parse().ok()?,
        _ => return None,
    };
    // The bound keeps every number a valid duration.
    (0.0..=f64::from(u32::MAX)).contains(&number).then_some(number)
}

/// One name or a list of them, as text.
pub fn to_names(value: &Value) -> Vec<String> {
    match value {
        Value::Null | Value::Omit | Value::Unknown => Vec::new(),
        Value::List(items) => items.iter().flat_map(to_names).collect(),
        one => vec![one.to_string()],
    }
}

/// As [`to_names`], where a comma also separates names.
pub fn to_comma_list(value: &Value) -> Vec<String> {
    let names = to_names(value);
    let split = names.iter().flat_map(|names| names.split(',')).map(str::trim);
    split.filter(|name| !name.is_empty()).map(String::from).collect()
}
