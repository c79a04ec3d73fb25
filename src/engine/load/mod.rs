//! Reads plays, roles and tasks, and finds everything that would stop them from running.

mod action;
mod check;
mod include;
mod keywords;
mod play;
mod role;
mod task;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
pub use include::{included, is_circular, target};
pub use play::vars_file;
pub use role::{RolePlay, RoleUse};

use super::frame::Frame;
use super::playbook::{Handlers, Play, Playbook, Task};
use super::scope::{PlayVars, View};
use super::world::World;
use super::{Shared, lock};
use crate::diagnostic::{Diagnostic, Diagnostics, Kind, Place};
use crate::template::{Scope, is_template};
use crate::value::{Data, Node, Value};
use crate::{files, yaml};

/// How many files deep playbooks, roles, imports and includes may nest.
const MAX_DEPTH: usize = 128;

/// How many tasks and roles one playbook may expand to.
const MAX_TASKS: usize = 100_000;

pub struct Loader<'a> {
    shared: &'a Shared,
    world: &'a Arc<World>,
    /// What the names of imports may use.
    vars: PlayVars,
    found: Diagnostics,
    gathered: Gathered,
    tasks_left: usize,
    /// Files that were checked because a templated name could match them.
    guessed: HashSet<PathBuf>,
    /// Modules for which the tree has its own code, and where that is.
    replaced: HashMap<String, PathBuf>,
    /// Whether a task so far can write on the laptop, so that a missing file may yet appear.
    may_write_locally: bool,
    /// Whether one of the play's hosts is the laptop.
    is_play_local: bool,
}

/// What tasks add to their play, besides themselves.
#[derive(Default)]
struct Gathered {
    handlers: Vec<Handlers>,
    public: Vec<Arc<super::frame::Role>>,
    off_limits: Vec<(Arc<Task>, Diagnostics)>,
}

impl<'a> Loader<'a> {
    pub fn new(shared: &'a Shared, world: &'a Arc<World>) -> Self {
        Self {
            shared,
            world,
            vars: PlayVars::default(),
            found: Diagnostics::default(),
            gathered: Gathered::default(),
            tasks_left: MAX_TASKS,
            guessed: HashSet::new(),
            replaced: HashMap::new(),
            may_write_locally: false,
            is_play_local: false,
        }
    }

    fn finish(self, plays: Vec<Arc<Play>>) -> Result<Playbook> {
        let is_also_error = |warning: &Diagnostic| {
            let mut errors = self.found.iter().filter(|found| found.is_error());
            errors.any(|error| error.place == warning.place && error.message == warning.message)
        };
        let found = self.found.iter().filter(|found| found.is_error() || !is_also_error(found));
        let warnings = found.cloned().collect::<Diagnostics>().into_result()?;
        Ok(Playbook {
            plays,
            warnings,
            may_write_locally: self.may_write_locally,
            has_independent_plays: false,
        })
    }

    fn refuse(&mut self, message: impl Into<String>, place: &Place) {
        self.found.push(Diagnostic::unparsable(message).at(place));
    }

    fn warn_of(&mut self, findings: Diagnostics) {
        self.found.extend(findings.into_iter().map(|found| found.with_kind(Kind::Warning)));
    }

    /// Each file is parsed once, however often it is used.
    fn read(&mut self, path: &Path) -> Option<Node> {
        if let Some(node) = lock(&self.shared.files).get(path) {
            return Some(node.clone());
        }
        let source = self.found.keep(self.shared.vault.read_source(path))?;
        let parsed = yaml::parse_noting(&source, &self.shared.vault, &mut self.found);
        let node = self.found.keep(parsed)?;
        lock(&self.shared.files).insert(path.into(), node.clone());
        Some(node)
    }

    /// The frame inside a file, unless that nests too deep.
    fn enter(&mut self, frame: &Frame, path: &Path, place: &Place) -> Option<Frame> {
        if frame.files.len() >= MAX_DEPTH {
            let message = format!("includes nest deeper than the limit of {MAX_DEPTH} files");
            let hint = "give an include of its own file a `when` that ends it, or use `until`";
            self.found.push(Diagnostic::error(message).at(place).with_hint(hint));
            return None;
        }
        let mut inner = frame.clone();
        inner.files.push(path.into());
        Some(inner)
    }

    /// Counts one more task or role against the limit.
    fn has_room(&mut self, place: &Place) -> bool {
        if self.tasks_left == 1 {
            self.refuse(format!("the playbook expands past the limit of {MAX_TASKS} tasks"), place);
        }
        self.tasks_left = self.tasks_left.saturating_sub(1);
        self.tasks_left > 0
    }

    /// The items of a list. Nothing is an empty list.
    fn list<'n>(&mut self, node: Option<&'n Node>, of: &str) -> &'n [Node] {
        let Some(node) = node.filter(|node| !node.is_null()) else { return &[] };
        node.as_list().unwrap_or_else(|| {
            let message = format!("expected a list of {of}, found {}", node.describe());
            self.refuse(message, node.place());
            &[]
        })
    }

    /// The variables that are known before any host is: the play's, the roles' and the extra ones.
    fn scope(&self, frame: &Frame) -> Arc<dyn Scope> {
        View::new(self.world, &Arc::new(self.vars.clone()), &Arc::new(frame.clone())).hostless()
    }
}

/// Whether a mapping has this key with something in it.
fn given<'n>(mapping: &'n Node, key: &str) -> Option<&'n Node> {
    mapping.get(key).filter(|node| !node.is_null())
}

/// A scalar that holds no template, as text.
fn literal(node: &Node) -> Option<&str> {
    node.spelled().filter(|text| !node.is_null() && !is_template(text))
}

fn is_templated(node: &Node) -> bool {
    matches!(node.data(), Data::Text(text) if is_template(text))
}

fn constant(value: impl Into<Value>, place: &Place) -> Node {
    Node::new(Data::Literal(value.into()), place.clone())
}

fn folder_of(file: &Path) -> PathBuf {
    file.parent().map(Path::to_owned).unwrap_or_default()
}

/// The first of `stem.yml`, `stem.yaml`, `stem.json` and `stem` that exists.
fn with_extension(folder: &Path, stem: &str) -> Option<PathBuf> {
    let paths = [".yml", ".yaml", ".json", ""].map(|end| folder.join(format!("{stem}{end}")));
    paths.into_iter().find(|path| files::is_file(path))
}
