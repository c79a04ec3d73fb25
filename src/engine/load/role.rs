//! Finds and reads roles, with their dependencies.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use itertools::Itertools;

use super::keywords::{entries, is_shared_keyword};
use super::{Loader, constant, folder_of, given, literal, with_extension};
use crate::diagnostic::{Diagnostic, Place};
use crate::engine::actions::Builtin;
use crate::engine::frame::{Frame, Keyword, Role, absolute, to_names};
use crate::engine::playbook::{Action, Arguments, Control, RoleTarget, Step, Task};
use crate::files;
use crate::template::find_file;
use crate::value::{Node, Vars};

/// A play that is nothing but roles, made by a program rather than read from a file.
#[derive(Clone, Default)]
pub struct RolePlay {
    pub name: String,
    pub hosts: Vec<Arc<str>>,
    pub roles: Vec<RoleUse>,
    pub r#become: bool,
    pub gather_facts: bool,
    /// For all its tasks.
    pub tags: Vec<String>,
    /// Folders that stand in for the playbook's: roles are looked for in each, and in its `roles`.
    pub search: Vec<PathBuf>,
}

#[derive(Clone)]
pub struct RoleUse {
    pub name_or_path: String,
    /// Where the admin asked for it.
    pub place: Option<Place>,
}

/// One use of a role, before it is read.
pub struct Request<'n> {
    pub target: RoleTarget,
    pub place: &'n Place,
    /// Its mapping in `roles` or `dependencies`.
    pub entry: Option<&'n Node>,
    /// The `vars` of an `include_role` or `import_role`.
    pub include_vars: Option<&'n Node>,
    pub is_included: bool,
}

/// A role whose variables are read, and whose tasks are not yet.
pub struct Opened {
    pub role: Arc<Role>,
    target: RoleTarget,
    place: Place,
    entry: Option<Node>,
    identity: Arc<str>,
    meta: Option<Node>,
    dependencies: Vec<Opened>,
}

impl Loader<'_> {
    /// Reads an entry of `roles` or `dependencies`. `dependents` are the roles that led to it.
    pub(super) fn open_entry(
        &mut self,
        entry: &Node,
        frame: &Frame,
        dependents: &[PathBuf],
    ) -> Option<Opened> {
        let name = match entry.as_map() {
            Some(_) => given(entry, "role").or_else(|| given(entry, "name")),
            None => Some(entry),
        };
        let Some(name) = name.filter(|name| name.spelled().is_some()) else {
            self.refuse("expected a role's name, or a mapping with `role`", entry.place());
            return None;
        };
        let evaluated = self.shared.templar.evaluate_spelled(name, &self.scope(frame));
        let target = RoleTarget { name: self.found.keep(evaluated)?.to_string(), ..<_>::default() };
        let entry = entry.as_map().map(|_| entry);
        let request =
            Request { target, place: name.place(), entry, include_vars: None, is_included: false };
        self.open_role(request, frame, dependents)
    }

    pub(super) fn open_role(
        &mut self,
        request: Request,
        frame: &Frame,
        dependents: &[PathBuf],
    ) -> Option<Opened> {
        let Request { target, place, entry, include_vars, is_included } = request;
        self.has_room(place).then_some(())?;
        let located = self.find_role(&target.name, frame, dependents.last());
        let (path, collection) = self.found.keep(located.map_err(|error| error.at(place)))?;
        if dependents.iter().any(|outer| absolute(outer) == absolute(&path)) {
            self.refuse(format!("the role `{}` depends on itself", target.name), place);
            return None;
        }
        self.check_plugin_folders(&path);
        let meta = with_extension(&path.join("meta"), "main").and_then(|file| self.read(&file));
        let mut inner = frame.clone();
        let collections = meta.as_ref().and_then(|meta| given(meta, "collections")).cloned();
        let own = collection.as_ref().map(|name| constant(Arc::clone(name), place));
        inner
            .keywords
            .extend(collections.into_iter().chain(own).map(|c| (Keyword::Collections, c)));
        let chain = [dependents, std::slice::from_ref(&path)].concat();
        let listed = self.list(meta.as_ref().and_then(|meta| meta.get("dependencies")), "roles");
        let dependencies: Vec<_> =
            listed.iter().filter_map(|entry| self.open_entry(entry, &inner, &chain)).collect();

        let is_parameter =
            |key: &str| key != "role" && !is_shared_keyword(key) || matches!(key, "notify");
        let parameters = entry.into_iter().flat_map(entries).filter(|(key, ..)| is_parameter(key));
        let parameters: Vars =
            parameters.map(|(key, _, node)| (key.into(), node.clone())).collect();
        self.check_vars(&parameters);
        let entry_vars = entry.and_then(|entry| given(entry, "vars"));
        let role = Role {
            asked: target.name.as_str().into(),
            name: path.file_name().unwrap_or_default().to_string_lossy().into(),
            collection,
            defaults: self.role_vars(&path.join("defaults"), &target.defaults_from, place),
            vars: self.role_vars(&path.join("vars"), &target.vars_from, place),
            entry_vars: entry_vars.map(|vars| self.vars(vars)).unwrap_or_default(),
            parameters,
            dependencies: dependencies.iter().map(|opened| Arc::clone(&opened.role)).collect(),
            is_included,
            path,
        };
        let identity = identity(&role, &target, entry, entry_vars.or(include_vars));
        let (role, place, entry) = (Arc::new(role), place.clone(), entry.cloned());
        Some(Opened { role, target, place, entry, identity, meta, dependencies })
    }

    /// The steps of the role's dependencies, then its own. Its handlers join the play's.
    pub(super) fn role_steps(&mut self, opened: &Opened, outer: &Frame) -> Vec<Step> {
        let Opened { role, target, place, .. } = opened;
        let mut frame = match &opened.entry {
            Some(entry) => self.inherit(outer, entry, |key| !matches!(key, "vars" | "notify")),
            None => outer.clone(),
        }
        .within(role);
        let meta = |key| opened.meta.as_ref().and_then(|meta| given(meta, key));
        let own = role.collection.as_ref().map(|name| constant(Arc::clone(name), place));
        let collections = meta("collections").cloned().into_iter().chain(own);
        frame.keywords.extend(collections.map(|node| (Keyword::Collections, node)));

        let mut steps = Vec::new();
        for dependency in &opened.dependencies {
            steps.extend(self.role_steps(dependency, &frame));
        }
        if let Some((list, frame)) =
            self.role_file(opened, "handlers", &target.handlers_from, &frame)
        {
            let handlers = self.handlers(Some(&list), &frame);
            self.gathered.handlers.push(handlers);
        }
        let mut body = Vec::from_iter(self.validation(opened, &frame));
        if let Some((list, frame)) = self.role_file(opened, "tasks", &target.tasks_from, &frame) {
            body.extend(self.steps(Some(&list), &frame));
        }
        let allowed = || meta("allow_duplicates")?.to_value().ok()?.to_flag();
        steps.push(Step::Role {
            identity: Arc::clone(&opened.identity),
            allow_duplicates: target.allow_duplicates.or_else(allowed).unwrap_or(false),
            body: body.into(),
        });
        steps
    }

    fn role_file(
        &mut self,
        opened: &Opened,
        folder: &str,
        from: &Option<String>,
        frame: &Frame,
    ) -> Option<(Node, Frame)> {
        let folder = opened.role.path.join(folder);
        let Some(path) = with_extension(&folder, from.as_deref().unwrap_or("main")) else {
            self.missing_from(&folder, from, &opened.place);
            return None;
        };
        Some((self.read(&path)?, self.enter(frame, &path, &opened.place)?))
    }

    fn missing_from(&mut self, folder: &Path, from: &Option<String>, place: &Place) {
        if let Some(name) = from.as_deref().filter(|name| *name != "main") {
            let message = format!("cannot find `{name}` in {}", folder.display());
            self.found.push(Diagnostic::error(message).at(place));
        }
    }

    /// `main.yml`, or every file under `main/`.
    fn role_vars(&mut self, folder: &Path, from: &Option<String>, place: &Place) -> Vars {
        let name = from.as_deref().unwrap_or("main");
        let paths = match with_extension(folder, name) {
            Some(file) => vec![file],
            None if files::is_dir(&folder.join(name)) => {
                self.found.keep(vars_files_under(&folder.join(name), 0)).unwrap_or_default()
            }
            None => {
                self.missing_from(folder, from, place);
                Vec::new()
            }
        };
        let nodes: Vec<_> = paths.iter().filter_map(|path| self.read(path)).collect();
        nodes.iter().flat_map(|node| self.vars(node)).collect()
    }

    /// The task that checks the role's variables against its `argument_specs`.
    fn validation(&mut self, opened: &Opened, frame: &Frame) -> Option<Step> {
        (!opened.target.skips_validation).then_some(())?;
        let file = with_extension(&opened.role.path.join("meta"), "argument_specs");
        let holder = file.and_then(|file| self.read(&file)).or_else(|| opened.meta.clone())?;
        let entry_point = opened.target.tasks_from.as_deref().unwrap_or("main");
        let spec = given(holder.get("argument_specs")?, entry_point)?;
        let mut frame = frame.clone();
        frame.tags.push(constant("always", spec.place()));
        let options = given(spec, "options").map(|node| ("argument_spec".into(), node.clone()));
        let name = format!("Validating arguments against arg spec '{entry_point}'");
        Some(Step::Task(Arc::new(Task {
            name: Some(constant(name, spec.place())),
            action_name: Builtin::ValidateArgumentSpec.doc().name.into(),
            action: Action::Builtin(Builtin::ValidateArgumentSpec),
            arguments: Arguments { named: options.into_iter().collect(), ..<_>::default() },
            place: opened.place.clone(),
            frame: Arc::new(frame),
            control: Control::default(),
        })))
    }

    /// The role's folder, and its collection if it is in one.
    fn find_role(
        &self,
        name: &str,
        frame: &Frame,
        dependent: Option<&PathBuf>,
    ) -> Result<(PathBuf, Option<Arc<str>>), Diagnostic> {
        let listed = frame.settings(Keyword::Collections).filter_map(|node| node.to_value().ok());
        let listed = listed.flat_map(|names| to_names(&names)).map(|own| format!("{own}.{name}"));
        for qualified in std::iter::once(name.to_owned()).chain(listed) {
            if let Some((collection, folder, role)) = self.find_collection(&qualified, frame)
                && let path = folder.join("roles").join(role.replace('.', "/"))
                && files::is_dir(&path)
            {
                return Ok((path, Some(collection.into())));
            }
        }
        let beside = dependent.or(frame.role().map(|role| &role.path)).map(|path| folder_of(path));
        let folders: Vec<_> = (frame.folders.iter().map(|folder| folder.join("roles")))
            .chain(self.shared.config.roles_path.iter().cloned())
            .chain(beside)
            .chain(frame.folders.iter().cloned())
            .unique()
            .collect();
        let as_path = find_file(&[PathBuf::new()], "", name);
        let mut candidates = folders.iter().map(|folder| folder.join(name)).chain(as_path);
        if let Some(path) = candidates.find(|path| !name.is_empty() && files::is_dir(path)) {
            return Ok((path, None));
        }
        let installed = folders.iter().flat_map(|folder| files::list(folder).unwrap_or_default());
        let installed: Vec<_> = installed.filter(|path| files::is_dir(path)).collect();
        let searched = folders.iter().map(|folder| absolute(folder).display().to_string());
        Err(Diagnostic::error(format!("cannot find the role `{name}`"))
            .with_hint(format!("looked in {}", searched.unique().join(", ")))
            .suggesting(name, installed.iter().filter_map(|path| path.file_name()?.to_str())))
    }

    /// For `namespace.collection.rest`: the collection's name, its folder, and the rest.
    pub(super) fn find_collection<'n>(
        &self,
        qualified: &'n str,
        frame: &Frame,
    ) -> Option<(&'n str, PathBuf, &'n str)> {
        let (namespace, name, rest) = qualified.splitn(3, '.').collect_tuple()?;
        let beside = frame.folders.iter().map(|folder| folder.join("collections"));
        let folder = (beside.chain(self.shared.config.collections_paths.iter().cloned()))
            .map(|root| match root.ends_with("ansible_collections") {
                true => root,
                false => root.join("ansible_collections"),
            })
            .map(|root| root.join(namespace).join(name))
            .find(|folder| files::is_dir(folder))?;
        Some((&qualified[..qualified.len() - rest.len() - 1], folder, rest))
    }
}

/// What makes two uses of a role the same, so that the second does not run.
fn identity(
    role: &Role,
    target: &RoleTarget,
    entry: Option<&Node>,
    vars: Option<&Node>,
) -> Arc<str> {
    let text = |node: &Node| match (literal(node), node.to_value()) {
        (Some(text), _) => text.to_owned(),
        (_, Ok(value)) => value.to_string(),
        (_, Err(_)) => node.place().to_string(),
    };
    let keyword = |key| entry.and_then(|entry| given(entry, key)).map(text);
    let parameters = role.parameters.iter().map(|(name, node)| (name, text(node))).sorted();
    let files = [&target.tasks_from, &target.vars_from, &target.defaults_from];
    let given = (parameters.collect_vec(), keyword("when"), keyword("tags"), vars.map(text));
    let name = role.collection.is_none().then_some(&role.asked);
    format!("{:?}", (absolute(&role.path), name, role.is_included, files, given)).into()
}

fn vars_files_under(folder: &Path, depth: usize) -> Result<Vec<PathBuf>, Diagnostic> {
    if depth > super::MAX_DEPTH {
        return Err(Diagnostic::error(format!("{} nests too deep", folder.display())));
    }
    let mut found = Vec::new();
    for path in files::list(folder)? {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if name.starts_with('.') || name.ends_with('~') {
            continue;
        }
        if files::is_dir(&path) {
            found.extend(vars_files_under(&path, depth + 1)?);
        } else if path
            .extension()
            .is_none_or(|end| ["yml", "yaml", "json"].iter().any(|e| end == *e))
        {
            found.push(path);
        }
    }
    Ok(found)
}
