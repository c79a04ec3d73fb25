//! What can be known to be wrong with a task before it runs.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use regex::Regex;

use super::action::find_action;
use super::{Loader, is_templated, literal};
use crate::diagnostic::{Diagnostic, Diagnostics, Kind};
use crate::engine::actions::{ActionDoc, Builtin};
use crate::engine::frame::{Keyword, absolute, to_names};
use crate::engine::playbook::{Action, Arguments, Play, Task, each_task};
use crate::files;
use crate::modules::{FREE_FORM_KEY, Spec};
use crate::template::{Syntax, find_file, is_template};
use crate::value::{Data, Map, Node, Value};

impl Loader<'_> {
    pub(super) fn check_task(&mut self, task: &Arc<Task>) {
        let Arguments { named, free_form, computed } = &task.arguments;
        for (key, node) in named {
            match (&task.action, &**key) {
                (Action::Builtin(Builtin::Assert), "that") => drop(self.condition(node)),
                (Action::Builtin(Builtin::ValidateArgumentSpec), _)
                | (Action::Include(_), "apply") => {}
                _ => drop(self.template(node)),
            }
        }
        free_form.iter().chain(computed).for_each(|node| drop(self.template(node)));
        match &task.action {
            Action::Module(spec) => {
                self.check_arguments(task, spec);
                self.check_source(task, spec);
                let is_local =
                    [Keyword::DelegateTo, Keyword::Connection].iter().any(|&k| task.frame.has(k));
                self.may_write_locally |=
                    spec.writes_on_laptop || (is_local || self.is_play_local) && !spec.read_only;
            }
            Action::Builtin(Builtin::IncludeVars) => {
                if let Some(name) = task.arguments.main(&["file"]) {
                    self.local_file(task, "vars", name);
                }
            }
            Action::Include(include) => self.check_include(task, include),
            Action::Builtin(_) | Action::Meta(_) | Action::Templated(_) => {}
        }
    }

    pub(super) fn check_parameters(&mut self, doc: &ActionDoc, arguments: &Arguments) {
        for (name, node) in &arguments.named {
            self.found.keep(doc.check_parameter(name).map_err(|error| error.at(node.place())));
        }
    }

    fn check_arguments(&mut self, task: &Task, spec: &Spec) {
        let mut given = Map::new();
        let mut is_complete = task.arguments.computed.is_empty()
            && task.frame.module_defaults.iter().all(|(module, _)| *module != spec.name);
        for (name, node) in &task.arguments.named {
            if let Err(refusal) = spec.check_parameter(name) {
                self.found.push(refusal.with_kind(Kind::Unparsable).at(node.place()));
                is_complete = false;
            }
            given.set(&**name, known_now(node));
        }
        given.extend(
            task.arguments.free_form.iter().map(|line| (FREE_FORM_KEY.into(), known_now(line))),
        );
        if is_complete && let Err(error) = spec.check(given) {
            let expects_failure = task.frame.has_rescue || task.frame.has(Keyword::IgnoreErrors);
            let kind = if expects_failure { Kind::Warning } else { Kind::Unparsable };
            let found = Diagnostics::of(&error).into_iter();
            self.found.extend(found.map(|found| found.with_kind(kind).at(&task.place)));
        }
    }

    /// Checks the local file that a `template` or `copy` reads.
    fn check_source(&mut self, task: &Task, spec: &Spec) {
        let named = &task.arguments.named;
        let Some(source) = named.get("src") else { return };
        if spec.name == "copy" && !named.contains_key("remote_src") {
            self.local_file(task, "files", source);
        }
        if spec.name != "template" {
            return;
        }
        let mut syntax = Syntax::default();
        for (name, delimiter) in [
            ("block_start_string", &mut syntax.block_start_string),
            ("block_end_string", &mut syntax.block_end_string),
            ("variable_start_string", &mut syntax.variable_start_string),
            ("variable_end_string", &mut syntax.variable_end_string),
            ("comment_start_string", &mut syntax.comment_start_string),
            ("comment_end_string", &mut syntax.comment_end_string),
        ] {
            if let Some(own) = named.get(name).and_then(Node::spelled) {
                own.clone_into(delimiter);
            }
        }
        let templar = &self.shared.templar;
        if let Some(path) = self.local_file(task, "templates", source) {
            self.found.extend(templar.check_file(&path, &syntax));
        } else if let Some(pattern) = source.spelled().filter(|_| is_templated(source)) {
            let folders: Vec<_> =
                task.frame.search_path().iter().map(|d| d.join("templates")).collect();
            for path in matching(pattern, &folders) {
                if self.guessed.insert(path.clone()) {
                    self.warn_of(templar.check_file(&path, &syntax));
                }
            }
        }
    }

    /// The file on the laptop that a literal name stands for.
    fn local_file(&mut self, task: &Task, folder: &str, name: &Node) -> Option<PathBuf> {
        let text = literal(name)?;
        let search_path = task.frame.search_path();
        let found = find_file(&search_path, folder, text);
        if found.is_none() && !self.shared.templar.awaits_file(&search_path, folder, text) {
            // One that starts from the root is seldom part of the tree.
            let may_appear = self.may_write_locally || Path::new(text).is_absolute();
            let kind =
                if may_appear || task.frame.is_optional() { Kind::Warning } else { Kind::Error };
            let missing = Diagnostic::new(kind, format!("cannot find the file `{text}`"))
                .with_hint(format!("it belongs in `{folder}`, in the role or beside the playbook"));
            self.found.push(missing.at(name.place()));
        }
        found
    }

    /// Ansible misses a handler only when a change notifies it, so this is a warning.
    pub(super) fn check_notifications(&mut self, play: &Play) {
        let mut handlers: Vec<_> = play.handlers.iter().flatten().cloned().collect();
        let (mut notifiers, mut is_open) = (handlers.clone(), false);
        each_task(&play.steps, &mut |task| {
            if let Action::Include(include) = &task.action {
                let loaded = crate::engine::lock(&include.loaded);
                is_open |= loaded.is_empty();
                handlers.extend(loaded.values().flat_map(|each| each.handlers.concat()));
            }
            notifiers.extend(task.frame.has(Keyword::Notify).then(|| Arc::clone(task)));
        });
        let names = |node: Option<&Node>| {
            node.and_then(|node| node.to_value().ok()).as_ref().map(to_names).unwrap_or_default()
        };
        let mut known = HashSet::new();
        for handler in &handlers {
            known
                .extend(names(handler.name.as_ref()).iter().flat_map(|name| handler.aliases(name)));
            known.extend(names(handler.frame.listen.as_ref()));
        }
        if is_open || known.iter().any(|name| is_template(name)) {
            return;
        }
        for node in notifiers.iter().filter_map(|task| task.frame.settings(Keyword::Notify).next())
        {
            for name in names(Some(node)) {
                if !is_template(&name) && !known.contains(&name) {
                    let missing = Diagnostic::warning(format!("there is no handler `{name}`"))
                        .with_hint("the run ends with an error if this task changes something")
                        .suggesting(&name, known.iter().map(String::as_str));
                    self.found.push(missing.at(node.place()));
                }
            }
        }
    }

    /// Refuses the Python plugins that Ansible would use without any task naming them.
    pub(super) fn check_plugin_folders(&mut self, owner: &Path) {
        for path in files::list(&owner.join("vars_plugins")).unwrap_or_default() {
            if path.extension().is_some_and(|extension| extension == "py") {
                let message = format!("{} is a Python plugin, which cannot run", path.display());
                let hint = "put its variables in group_vars, or in an inventory script";
                self.found.push(Diagnostic::unparsable(message).with_hint(hint));
            }
        }
        for path in plugins(owner) {
            let name = path.file_stem().unwrap_or_default().to_string_lossy();
            if find_action(&name).is_some() {
                self.replaced.insert(name.into_owned(), path.clone());
            }
        }
    }
}

/// The modules that a role or a playbook brings along.
pub fn plugins(owner: &Path) -> Vec<PathBuf> {
    let folders = ["library", "action_plugins"].map(|folder| owner.join(folder));
    folders.iter().flat_map(|folder| files::list(folder).unwrap_or_default()).collect()
}

/// The files that a templated name could stand for.
pub fn matching(template: &str, folders: &[PathBuf]) -> Vec<PathBuf> {
    static TEMPLATE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?s)(\{\{.*?\}\}|\{%.*%\})+").expect("a valid pattern"));
    let pattern = itertools::join(TEMPLATE.split(template).map(glob::Pattern::escape), "*");
    // A template at the start, such as `{{ role_path }}/`, can stand for any folder.
    if pattern.starts_with("*/") || Path::new(&pattern).is_absolute() {
        return Vec::new();
    }
    let under = |folder: &PathBuf| {
        let folder = glob::Pattern::escape(&absolute(folder).to_string_lossy());
        glob::glob(&format!("{folder}/{pattern}")).into_iter().flatten().flatten()
    };
    folders.iter().flat_map(under).filter(|path| path.is_file()).collect()
}

/// A node's value if that needs neither a variable nor a password, else unknown.
fn known_now(node: &Node) -> Value {
    match node.data() {
        Data::Text(text) if is_template(text) => Value::Unknown,
        Data::Sealed(_) => Value::Unknown,
        Data::Text(text) => Value::Str(Arc::clone(text)),
        Data::Typed { value, .. } | Data::Literal(value) => value.clone(),
        Data::List(items) => items.iter().map(known_now).collect(),
        Data::Map(entries) => {
            let known = entries.iter().map(|(key, entry)| (key.clone(), known_now(&entry.value)));
            known.collect::<Map>().into()
        }
    }
}
