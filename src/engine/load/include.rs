//! Imports, which are read in place, and includes, which are read once their name is known.

use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use anyhow::Result;
use regex::Regex;

use super::action::Call;
use super::keywords::{entries, shared_keywords};
use super::role::Request;
use super::{Gathered, Loader, given, is_templated};
use crate::diagnostic::{Diagnostic, Diagnostics, Kind, Place};
use crate::engine::frame::{Frame, absolute, to_flag};
use crate::engine::playbook::{Arguments, Include, Included, RoleTarget, Step, Target, Task};
use crate::engine::scope::PlayVars;
use crate::engine::world::World;
use crate::engine::{Shared, lock};
use crate::files;
use crate::template::{Scope, Templar, find_file};
use crate::value::{Node, Value};

/// The keywords that an include may have. They apply to the include, and not to what it brings.
const INCLUDE_KEYWORDS: [&str; 17] = [
    "action",
    "args",
    "collections",
    "debugger",
    "ignore_errors",
    "listen",
    "loop",
    "loop_control",
    "name",
    "no_log",
    "notify",
    "register",
    "run_once",
    "tags",
    "timeout",
    "vars",
    "when",
];

/// What an include or import names, or `None` if a plan cannot know that.
pub fn target(
    arguments: &Arguments,
    is_role: bool,
    place: &Place,
    templar: &Templar,
    scope: &Arc<dyn Scope>,
) -> Result<Option<Target>> {
    let Some(main) = arguments.main(if is_role { &["name", "role"] } else { &["file"] }) else {
        let message = if is_role { "the role's `name` is missing" } else { "the file is missing" };
        return Err(Diagnostic::unparsable(message).at(place).into());
    };
    let name = templar.evaluate_spelled(main, scope)?;
    let mut is_unknown = name == Value::Unknown;
    let name = name.to_string().trim().to_owned();
    if !is_role {
        return Ok((!is_unknown).then_some(Target::File(name)));
    }
    let mut role = RoleTarget { name, allow_duplicates: Some(true), ..RoleTarget::default() };
    let mut is_public = None;
    for (key, node) in arguments.named.iter().filter(|(key, _)| &***key != "apply") {
        let value = templar.evaluate_spelled(node, scope)?;
        match (&**key, &value) {
            (_, Value::Omit | Value::Null) => {}
            (_, Value::Unknown) => is_unknown = true,
            ("tasks_from", _) => role.tasks_from = Some(value.to_string()),
            ("vars_from", _) => role.vars_from = Some(value.to_string()),
            ("defaults_from", _) => role.defaults_from = Some(value.to_string()),
            ("handlers_from", _) => role.handlers_from = Some(value.to_string()),
            ("allow_duplicates", _) => role.allow_duplicates = Some(to_flag(&value, node)?),
            ("rolespec_validate", _) => role.skips_validation = !to_flag(&value, node)?,
            ("public", _) => is_public = Some(to_flag(&value, node)?),
            _ => {}
        }
    }
    role.is_public = is_public;
    Ok((!is_unknown).then_some(Target::Role(role)))
}

/// What an include brings for this target. It is read once, if it has no errors.
pub fn included(
    shared: &Shared,
    world: &Arc<World>,
    vars: &PlayVars,
    task: &Task,
    include: &Include,
    target: &Target,
) -> Arc<Included> {
    if let Some(included) = lock(&include.loaded).get(target) {
        return Arc::clone(included);
    }
    let mut loader = Loader { vars: vars.clone(), ..Loader::new(shared, world) };
    loader.load_include(task, include, target).0
}

impl Loader<'_> {
    pub(super) fn import(
        &mut self,
        node: &Node,
        call: &Call,
        is_role: bool,
        frame: &Frame,
    ) -> Vec<Step> {
        if let Some((_, place, _)) =
            entries(node).find(|(key, ..)| *key == "loop" || key.starts_with("with_"))
        {
            let refusal = Diagnostic::unparsable("an import cannot loop")
                .with_hint("use `include_tasks` or `include_role`");
            self.found.push(refusal.at(place));
            return Vec::new();
        }
        let scope = self.scope(frame);
        let target = target(&call.arguments, is_role, &call.place, &self.shared.templar, &scope)
            .map_err(|error| error.context("an import sees no variable of a host"));
        match self.found.keep(target).flatten() {
            Some(target) if is_circular(&target, true, frame) => {
                self.refuse("this imports itself, without end", &call.place);
                Vec::new()
            }
            Some(target) => self.expand(&target, true, given(node, "vars"), frame, &call.place),
            None => Vec::new(),
        }
    }

    pub(super) fn include(
        &mut self,
        node: &Node,
        call: &Call,
        is_role: bool,
        outer: &Frame,
    ) -> Include {
        for (key, place, _) in entries(node) {
            if super::task::is_task_keyword(key)
                && !INCLUDE_KEYWORDS.contains(&key)
                && !key.starts_with("with_")
            {
                let refusal = Diagnostic::unparsable(format!("an include cannot have `{key}`"))
                    .with_hint("put it under `apply`, or use an import");
                self.found.push(refusal.at(place));
            }
        }
        // `no_log` goes further than in Ansible, so that a hidden item shows in no included task.
        let mut frame = self.inherit(outer, node, |key| matches!(key, "collections" | "no_log"));
        frame.listen = None;
        let vars = given(node, "vars").cloned();
        frame.include_vars.extend(vars.as_ref().map(|vars| Arc::new(self.vars(vars))));
        // As in Ansible, the parameters of the including role outrank those `vars`.
        let includer = outer.role().filter(|role| is_role && !role.parameters.is_empty());
        frame.include_vars.extend(includer.map(|role| Arc::new(role.parameters.clone())));
        if let Some(apply) = call.arguments.named.get("apply").filter(|apply| !apply.is_null()) {
            if apply.as_map().is_none() {
                self.refuse("`apply` must be a mapping of keywords", apply.place());
            }
            self.only(apply, shared_keywords(), "`apply`");
            frame = self.inherit(&frame, apply, |_| true);
        }
        Include { is_role, frame, vars, loaded: <_>::default() }
    }

    /// Reads now what an include will bring, as far as its name is known, for what is wrong in it.
    pub(super) fn check_include(&mut self, task: &Arc<Task>, include: &Include) {
        let named = task.arguments.named.iter().filter(|(key, _)| &***key != "apply");
        let mut nodes = named.map(|(_, node)| node).chain(&task.arguments.free_form);
        if nodes.any(is_templated) {
            return self.check_candidates(task, include);
        }
        let scope = self.scope(&task.frame);
        let templar = &self.shared.templar;
        let target = target(&task.arguments, include.is_role, &task.place, templar, &scope);
        let Some(target) = self.found.keep(target).flatten() else { return };
        if is_circular(&target, false, &include.frame) {
            return;
        }
        let (included, off_limits) = self.load_include(task, include, &target);
        let findings = included.findings.clone();
        let is_missing = |found: &Diagnostic| {
            found.kind == Kind::Error && found.place.as_ref() == Some(&task.place)
        };
        if findings.has_errors() && task.frame.when.iter().any(is_about_the_system) {
            self.warn_of(findings.clone());
            self.gathered.off_limits.push((Arc::clone(task), findings));
        } else if task.frame.is_optional() {
            let (missing, others): (Vec<_>, _) = findings.into_iter().partition(is_missing);
            self.warn_of(missing.into_iter().collect());
            self.found.extend(others);
        } else {
            self.found.extend(findings);
            self.gathered.off_limits.extend(off_limits);
        }
    }

    /// Checks the files that a templated name could stand for. None of them need ever be read.
    fn check_candidates(&mut self, task: &Task, include: &Include) {
        let name = task.arguments.main(&["file"]).filter(|_| !include.is_role);
        let Some(pattern) = name.and_then(Node::spelled) else { return };
        for path in super::check::matching(pattern, &include.frame.include_path(false)) {
            let is_open = include.frame.files.iter().any(|file| absolute(file) == absolute(&path));
            if is_open || !self.guessed.insert(absolute(&path)) || !self.holds_tasks(&path) {
                continue;
            }
            let (included, _) =
                self.apart(|loader| loader.file(&path, &include.frame, &task.place));
            self.warn_of(included.findings);
        }
    }

    fn holds_tasks(&mut self, path: &Path) -> bool {
        let is_yaml = path.extension().is_some_and(|end| end == "yml" || end == "yaml");
        let file = is_yaml.then(|| crate::yaml::load(path, &self.shared.vault).ok()).flatten();
        let is_task = |item: &Node| {
            let other = ["hosts", "src", "import_playbook", "ansible.builtin.import_playbook"];
            item.as_map().is_some() && other.iter().all(|key| item.get(key).is_none())
        };
        file.as_ref().and_then(Node::as_list).is_some_and(|items| items.iter().all(is_task))
    }

    fn load_include(
        &mut self,
        task: &Task,
        include: &Include,
        target: &Target,
    ) -> (Arc<Included>, OffLimits) {
        let vars = include.vars.as_ref();
        let (included, off_limits) =
            self.apart(|loader| loader.expand(target, false, vars, &include.frame, &task.place));
        let mut included = Arc::new(included);
        if !included.findings.has_errors() {
            let mut loaded = lock(&include.loaded);
            included = Arc::clone(loaded.entry(target.clone()).or_insert(included));
        }
        (included, off_limits)
    }

    /// Loads steps whose findings, handlers and variables count only once they are included.
    fn apart(&mut self, load: impl FnOnce(&mut Self) -> Vec<Step>) -> (Included, OffLimits) {
        let vars = self.vars.clone();
        let found = std::mem::take(&mut self.found);
        let gathered = std::mem::take(&mut self.gathered);
        let steps = load(self).into();
        self.vars = vars;
        let findings = std::mem::replace(&mut self.found, found);
        let Gathered { handlers, public, off_limits } =
            std::mem::replace(&mut self.gathered, gathered);
        (Included { steps, handlers, public, findings }, off_limits)
    }

    fn expand(
        &mut self,
        target: &Target,
        is_import: bool,
        include_vars: Option<&Node>,
        frame: &Frame,
        place: &Place,
    ) -> Vec<Step> {
        match target {
            Target::File(name) => match find_tasks(name, is_import, frame) {
                Some(path) => self.file(&path, frame, place),
                None => {
                    let message = format!("cannot find the file of tasks `{name}`");
                    self.found.push(Diagnostic::error(message).at(place));
                    Vec::new()
                }
            },
            Target::Role(role) => {
                let target = role.clone();
                let request =
                    Request { target, place, entry: None, include_vars, is_included: true };
                let Some(opened) = self.open_role(request, frame, &[]) else { return Vec::new() };
                if role.is_public.unwrap_or(is_import) {
                    self.vars.publish(&opened.role);
                    self.gathered.public.push(Arc::clone(&opened.role));
                }
                self.role_steps(&opened, frame)
            }
        }
    }

    fn file(&mut self, path: &Path, outer: &Frame, place: &Place) -> Vec<Step> {
        match (self.read(path), self.enter(outer, path, place)) {
            (Some(list), Some(frame)) => self.steps(Some(&list), &frame),
            _ => Vec::new(),
        }
    }
}

type OffLimits = Vec<(Arc<Task>, Diagnostics)>;

fn find_tasks(name: &str, is_import: bool, frame: &Frame) -> Option<PathBuf> {
    find_file(&frame.include_path(is_import), "", name).filter(|path| files::is_file(path))
}

/// Whether the target is one of the files that lead to it.
pub fn is_circular(target: &Target, is_import: bool, frame: &Frame) -> bool {
    let path = match target {
        Target::File(name) => find_tasks(name, is_import, frame),
        Target::Role(role) => {
            let open = frame.roles.iter().find(|open| *open.asked == role.name);
            let file = role.tasks_from.as_deref().unwrap_or("main");
            open.and_then(|open| super::with_extension(&open.path.join("tasks"), file))
        }
    };
    path.is_some_and(|path| frame.files.iter().any(|file| absolute(file) == absolute(&path)))
}

/// Public roles keep a file for each operating system, with that system's own modules in it.
fn is_about_the_system(condition: &Node) -> bool {
    static FACT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"ansible_(facts\W+)?(os_family|distribution|pkg_mgr|service_mgr|system\b)"#)
            .expect("a valid pattern")
    });
    condition.to_value().is_ok_and(|text| FACT.is_match(&text.to_string()))
}
