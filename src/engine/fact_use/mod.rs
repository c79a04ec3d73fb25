//! Finds the facts that playbooks can read, so that plays gather no others.
//!
//! It reads every text that the run may evaluate. Where a name is computed, or a text is not known
//! before the run, it gives up, and all facts are gathered.

mod words;

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use anyhow::{Result, ensure};
use regex::Regex;

use super::actions::{Builtin, unqualified};
use super::frame::absolute;
use super::job::Turn;
use super::playbook::{Action, Handlers, Hosts, Play, Playbook, Task, each_task};
use super::world::World;
use super::{Shared, lock};
use crate::diagnostic::{Diagnostic, Place};
use crate::files;
use crate::template::{Var, empty_scope, find_file, is_template, overlay};
use crate::value::{Data, Node, Vars};

/// All the facts that a run can read.
pub struct FactUse {
    pub facts: BTreeSet<String>,
    /// The template files, as they were when they were searched.
    templates: HashMap<PathBuf, Vec<u8>>,
}

impl FactUse {
    /// `None` if the playbooks could read any fact.
    pub fn of(shared: &Shared, world: &World, playbooks: &[Playbook]) -> Option<Self> {
        // A site's own fact scripts run whether or not anything reads their output.
        let found = Self { facts: ["ansible_local".into()].into(), templates: HashMap::new() };
        let may_write_locally = playbooks.iter().any(|playbook| playbook.may_write_locally);
        let mut scan = Scan { shared, found, may_write_locally };
        let mut plays = playbooks.iter().flat_map(|playbook| &playbook.plays);
        plays
            .try_for_each(|play| scan.play(play, world).or_else(|| give_up(&play.gather.place)))?;
        lock(&shared.files).values().try_for_each(|file| scan.node(file))?;
        lock(&shared.vars_files).values().try_for_each(|(_, vars)| scan.vars(vars))?;
        world.inventory().definitions().try_for_each(|(name, node)| scan.entry(name, node))?;
        scan.vars(&world.extra_vars)?;
        scan.text(&shared.config.ansible_managed)?;
        require(!scan.may_write_locally || scan.found.templates.is_empty())?;
        Some(scan.found)
    }

    /// Refuses a template that has changed behind the run's back, and now reads other facts.
    pub fn check_template(&self, turn: &Turn, name: &str) -> Result<()> {
        let found = find_file(&turn.scope.search_path(), "templates", name);
        let Some(path) = found.filter(|path| files::is_file(path)) else { return Ok(()) };
        if self.templates.get(&path) == Some(&files::read(&path)?) {
            return Ok(());
        }
        let facts = words::facts_in(turn.shared.vault.read_source(&path)?.text());
        let message = format!("`{name}` has changed during the run, and may read further facts");
        ensure!(
            facts.is_some_and(|facts| facts.iter().all(|fact| self.facts.contains(fact))),
            Diagnostic::error(message).with_hint("run the same command again, to gather them")
        );
        Ok(())
    }
}

/// Each of its methods gives `None` when it meets what could read any fact.
struct Scan<'a> {
    shared: &'a Shared,
    found: FactUse,
    /// A task may rewrite a template before another renders it.
    may_write_locally: bool,
}

impl Scan<'_> {
    fn play(&mut self, play: &Play, world: &World) -> Option<()> {
        if let Hosts::Pattern(pattern) = &play.hosts {
            // The inventory has the group_vars of one playbook's folder at a time.
            require(world.outside.playbook_dir() == absolute(play.frame.playbook_dir()))?;
            self.may_write_locally |= has_template(pattern);
        }
        require(play.host_vars_files.is_empty())?;
        let mut tasks = vec![Arc::clone(&play.gather)];
        each_task(&play.steps, &mut |task| tasks.push(Arc::clone(task)));
        tasks.iter().try_for_each(|task| self.task(task).or_else(|| give_up(&task.place)))?;
        self.handlers(&play.handlers)
    }

    fn handlers(&mut self, lists: &[Handlers]) -> Option<()> {
        lists.iter().flatten().try_for_each(|handler| {
            require(!matches!(handler.action, Action::Include(_)))?;
            self.task(handler)
        })
    }

    /// The task's templates are in the files that were read. This is about all else that it reads.
    fn task(&mut self, task: &Task) -> Option<()> {
        expressions(task).try_for_each(|node| self.expression(node))?;
        if let Some(lookup) = task.control.repeat.as_ref().and_then(|it| it.lookup.as_deref()) {
            require(!words::reads_any_variable(lookup))?;
            self.may_write_locally |= matches!(unqualified(lookup), "pipe" | "lines");
        }
        let arguments = &task.arguments;
        let is_plain = arguments.computed.is_empty() && task.frame.module_defaults.is_empty();
        match &task.action {
            Action::Templated(_)
            | Action::Builtin(Builtin::IncludeVars | Builtin::AddHost | Builtin::GroupBy) => None,
            Action::Builtin(Builtin::Assert | Builtin::Debug) => require(is_plain),
            Action::Builtin(Builtin::ValidateArgumentSpec) => {
                require(is_plain)?;
                let Some(options) = arguments.named.get("argument_spec") else { return Some(()) };
                options.as_map()?.keys().try_for_each(|name| self.text(&name.to_string()))
            }
            Action::Include(include) => {
                require(!arguments.named.values().chain(&arguments.free_form).any(has_template))?;
                let loaded = lock(&include.loaded).values().next().cloned()?;
                self.handlers(&loaded.handlers)
            }
            Action::Module(spec) if spec.name == "template" => {
                self.sources(task)?.iter().try_for_each(|name| self.template_file(task, name))
            }
            Action::Module(_) | Action::Builtin(_) | Action::Meta(_) => Some(()),
        }
    }

    fn template_file(&mut self, task: &Task, name: &str) -> Option<()> {
        let path = find_file(&task.frame.search_path(), "templates", name)?;
        let bytes = files::read(&path).ok()?;
        self.text(self.shared.vault.read_source(&path).ok()?.text())?;
        self.found.templates.insert(path, bytes);
        Some(())
    }

    /// The values of `src`, if it is plain text or depends only on the items of a plain list.
    fn sources(&self, task: &Task) -> Option<Vec<String>> {
        static ITEM: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"\{\{\s*item(\.\w+)*\s*\}\}").expect("a valid pattern"));
        let source = task.arguments.named.get("src")?;
        if !has_template(source) {
            return Some(vec![source.spelled()?.into()]);
        }
        let repeat = task.control.repeat.as_ref()?;
        require(!is_template(&ITEM.replace_all(source.spelled()?, "")))?;
        require(matches!(repeat.lookup.as_deref(), None | Some("items" | "list")))?;
        require(!has_template(&repeat.items) && !repeat.control.contains_key("loop_var"))?;
        let name = |item: &Node| {
            let scope = overlay(&empty_scope(), [("item".into(), Var::Node(item.clone()))]);
            Some(self.shared.quiet_templar.evaluate(source, &scope).ok()?.to_string())
        };
        repeat.items.as_list()?.iter().map(name).collect()
    }

    fn expression(&mut self, node: &Node) -> Option<()> {
        match node.data() {
            // The result of a template would be evaluated in turn.
            Data::Text(text) => require(!is_template(text)).and_then(|()| self.text(text)),
            Data::List(items) => items.iter().try_for_each(|item| self.expression(item)),
            _ => Some(()),
        }
    }

    fn vars(&mut self, vars: &Vars) -> Option<()> {
        vars.iter().try_for_each(|(name, node)| self.entry(name, node))
    }

    fn entry(&mut self, key: &str, node: &Node) -> Option<()> {
        self.may_write_locally |= key == "ansible_connection" && node.spelled() != Some("ssh");
        if is_template(key) {
            self.text(key)?;
        }
        self.node(node)
    }

    fn node(&mut self, node: &Node) -> Option<()> {
        match node.data() {
            Data::Text(text) if is_template(text) => {
                self.text(text).or_else(|| give_up(node.place()))
            }
            Data::List(items) => items.iter().try_for_each(|item| self.node(item)),
            Data::Map(entries) => entries.iter().try_for_each(|(key, entry)| {
                self.entry(key.as_str().unwrap_or_default(), &entry.value)
            }),
            Data::Text(_) | Data::Typed { .. } | Data::Literal(_) | Data::Sealed(_) => Some(()),
        }
    }

    fn text(&mut self, text: &str) -> Option<()> {
        self.may_write_locally |= words::runs_program(text);
        self.found.facts.extend(words::facts_in(text)?);
        Some(())
    }
}

fn give_up(place: &Place) -> Option<()> {
    tracing::debug!(%place, "this may read any fact");
    None
}

fn require(holds: bool) -> Option<()> {
    holds.then_some(())
}

/// The texts that are evaluated though they have no braces.
fn expressions(task: &Task) -> impl Iterator<Item = &Node> {
    let control = &task.control;
    let results = [&control.changed_when, &control.failed_when, &control.until];
    let stop = control.repeat.as_ref().and_then(|repeat| repeat.control.get("break_when"));
    let arguments = ["that", "var"].into_iter().filter_map(|key| task.arguments.named.get(key));
    task.frame.when.iter().chain(results.into_iter().flatten()).chain(stop).chain(arguments)
}

fn has_template(node: &Node) -> bool {
    match node.data() {
        Data::Text(text) => is_template(text),
        Data::List(items) => items.iter().any(has_template),
        Data::Map(entries) => entries.values().any(|entry| has_template(&entry.value)),
        Data::Typed { .. } | Data::Literal(_) | Data::Sealed(_) => false,
    }
}
