//! Finds the facts that playbooks can read, so that plays gather no others.
//!
//! It goes by the words in every text that the run may evaluate, and errs on one side only: where a
//! name is computed or a text is not known before the run, it gives up, and all facts are gathered.

use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock};

use regex::Regex;

use super::actions::Builtin;
use super::frame::absolute;
use super::playbook::{Action, Handlers, Hosts, Play, Playbook, Task, each_task};
use super::world::World;
use super::{Shared, lock};
use crate::diagnostic::Place;
use crate::modules::is_separable_fact;
use crate::template::{Var, empty_scope, find_file, is_template, overlay};
use crate::value::{Data, Node, Vars};

/// The words that lead to facts, each with what must follow it for the fact to be known.
static WORDS: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?x) \b(?:
        ansible_facts (?: \. | \[['"] ) (?<key> \w+ ) (?<end> ['"]\]? )?
      | (?<name> ansible_\w* )
      | (?<hostvars> hostvars \b )
      | (?<lookup> lookup | query | q ) \s* \( \s* (?: ['"] (?<plugin> [\w.]+ ) ['"] \s* [,)] )?
      | (?: vars | module_setup | gather_subset ) \b
    )"#;
    Regex::new(pattern).expect("a valid pattern")
});

/// What follows `hostvars` if it reads one variable by its name, and calls no method.
static ONE_VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?x) ^ (?: \.\w+ | \[ [^\[\]]* (?: \[ [^\[\]]* \] [^\[\]]* )* \] )
        (?: \.\w+ \s* (?: $ | [^\w\s(] | \s\w ) | \[ ['"] \w+ ['"] \] )"#;
    Regex::new(pattern).expect("a valid pattern")
});

/// Whatever the delimiters, a template needs one of these words to bring in another.
static BRINGS_IN: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\b(include|import|extends)\b").expect("a valid pattern"));

static ITEM: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\{\{\s*item(\.\w+)*\s*\}\}").expect("a valid pattern"));

/// The usual variables that only look like facts.
static NO_FACT: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = "^ansible_(become.*|check_mode|connection|diff_mode|failed_.*|host|limit|loop.*|\
                   managed|play_.*|port|run_tags|skip_tags|user|verbosity|version)$";
    Regex::new(pattern).expect("a valid pattern")
});

/// The names of those facts, or `None` if any may be read.
pub fn readable(shared: &Shared, world: &World, playbooks: &[Playbook]) -> Option<Vec<String>> {
    let may_write_locally = playbooks.iter().any(|playbook| playbook.may_write_locally);
    // A site's own fact scripts run whether or not anything reads their output.
    let mut scan = Scan { shared, may_write_locally, facts: ["ansible_local".into()].into() };
    let mut plays = playbooks.iter().flat_map(|playbook| &playbook.plays);
    plays.try_for_each(|play| scan.play(play, world))?;
    lock(&shared.files).values().try_for_each(|file| scan.node(file))?;
    lock(&shared.vars_files).values().try_for_each(|(_, vars)| scan.vars(vars))?;
    world.inventory().definitions().try_for_each(|(_, node)| scan.node(node))?;
    scan.vars(&world.extra_vars)?;
    scan.template(&shared.config.ansible_managed)?;
    Some(scan.facts.into_iter().collect())
}

/// Each of its methods gives `None` when it meets what could read any fact.
struct Scan<'a> {
    shared: &'a Shared,
    /// A task may rewrite a template before another renders it.
    may_write_locally: bool,
    facts: BTreeSet<String>,
}

impl Scan<'_> {
    fn play(&mut self, play: &Play, world: &World) -> Option<()> {
        // The inventory has the group_vars of one playbook's folder at a time.
        let is_entered = world.outside.playbook_dir() == absolute(play.frame.playbook_dir());
        require(is_entered || matches!(play.hosts, Hosts::Listed(_)))?;
        require(play.host_vars_files.is_empty())?;
        let mut tasks = Vec::new();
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

    /// The task's own text is in the files that were read. This is about what it brings in.
    fn task(&mut self, task: &Task) -> Option<()> {
        require(!expressions(task).any(has_template))?;
        let lookup = task.control.repeat.as_ref().and_then(|repeat| repeat.lookup.as_deref());
        require(!lookup.is_some_and(reads_any_variable))?;
        let arguments = &task.arguments;
        match &task.action {
            Action::Templated(_)
            | Action::Builtin(Builtin::IncludeVars | Builtin::AddHost | Builtin::GroupBy) => None,
            Action::Builtin(Builtin::Assert | Builtin::Debug | Builtin::ValidateArgumentSpec) => {
                let has_defaults = !task.frame.module_defaults.is_empty();
                let is_computed = arguments.named.get("argument_spec").is_some_and(has_template);
                require(arguments.computed.is_empty() && !has_defaults && !is_computed)
            }
            Action::Include(include) => {
                require(!arguments.named.values().chain(&arguments.free_form).any(has_template))?;
                let loaded = lock(&include.loaded).values().next().cloned()?;
                self.handlers(&loaded.handlers)
            }
            Action::Module(spec) if spec.name == "template" => self.template_files(task),
            Action::Module(_) | Action::Builtin(_) | Action::Meta(_) => Some(()),
        }
    }

    fn template_files(&mut self, task: &Task) -> Option<()> {
        require(!self.may_write_locally)?;
        self.sources(task)?.iter().try_for_each(|name| {
            let path = find_file(&task.frame.search_path(), "templates", name)?;
            self.template(self.shared.vault.read_source(&path).ok()?.text())
        })
    }

    /// The values of `src`, if it is plain text or depends only on the items of a plain list.
    fn sources(&self, task: &Task) -> Option<Vec<String>> {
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

    fn vars(&mut self, vars: &Vars) -> Option<()> {
        vars.values().try_for_each(|node| self.node(node))
    }

    fn node(&mut self, node: &Node) -> Option<()> {
        match node.data() {
            Data::Text(text) => {
                // Text without braces may be a condition.
                let scanned =
                    if is_template(text) { self.template(text) } else { self.words(text) };
                scanned.or_else(|| give_up(node.place()))
            }
            Data::List(items) => items.iter().try_for_each(|item| self.node(item)),
            Data::Map(entries) => entries.iter().try_for_each(|(key, entry)| {
                let computed = key.as_str().filter(|key| is_template(key));
                computed.map_or(Some(()), |key| self.template(key))?;
                self.node(&entry.value)
            }),
            Data::Typed { .. } | Data::Literal(_) | Data::Sealed(_) => Some(()),
        }
    }

    fn template(&mut self, text: &str) -> Option<()> {
        require(!BRINGS_IN.is_match(text))?;
        self.words(text)
    }

    fn words(&mut self, text: &str) -> Option<()> {
        WORDS.captures_iter(text).try_for_each(|found| {
            let part = |name| found.name(name).map(|part| part.as_str());
            if let Some(key) = part("key") {
                // In `['kernel' ~ suffix]`, the quoted text is not the whole key.
                require(part("end").is_none_or(|end| end.ends_with(']')))?;
                self.fact(format!("ansible_{}", key.trim_start_matches("ansible_")))
            } else if let Some(name) = part("name") {
                if NO_FACT.is_match(name) { Some(()) } else { self.fact(name.into()) }
            } else if let Some(word) = found.name("hostvars") {
                require(ONE_VARIABLE.is_match(&text[word.end()..]))
            } else {
                require(!reads_any_variable(part("plugin")?))
            }
        })
    }

    fn fact(&mut self, name: String) -> Option<()> {
        require(is_separable_fact(&name))?;
        self.facts.insert(name);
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

fn reads_any_variable(lookup: &str) -> bool {
    matches!(lookup.rsplit('.').next(), Some("template" | "vars" | "varnames"))
}

/// Where the result of a template would be evaluated in turn.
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
