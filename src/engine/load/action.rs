//! Which module a task calls, and its arguments, in all the ways to write them.

use std::sync::Arc;

use itertools::Itertools;

use super::keywords::{entries, shared_keywords};
use super::task::{TASK_KEYWORDS, is_task_keyword};
use super::{Loader, constant, given};
use crate::diagnostic::{Diagnostic, Place};
use crate::engine::actions::{ACTIONS, ActionDoc, unqualified};
use crate::engine::frame::{Frame, Keyword};
use crate::engine::playbook::Arguments;
use crate::engine::words;
use crate::modules::{self, FreeForm, Spec};
use crate::template::is_template;
use crate::value::{Data, Node, Vars};
use crate::yaml;

#[derive(Clone)]
pub enum Found {
    Module(&'static Spec),
    Own(&'static ActionDoc),
    Templated(Node),
}

pub struct Call {
    pub name: Arc<str>,
    pub found: Found,
    pub arguments: Arguments,
    pub place: Place,
    /// The `delegate_to` that `local_action` stands for.
    pub implied: Option<(Keyword, Node)>,
}

pub fn find_action(name: &str) -> Option<Found> {
    let own = ACTIONS.iter().find(|doc| doc.name == unqualified(name));
    own.map(Found::Own).or_else(|| modules::find(name).map(Found::Module))
}

/// A piece of `node`'s text, which is a template only if that is.
fn part_of(node: &Node, text: &str) -> Node {
    match node.data() {
        Data::Text(_) => Node::new(Data::Text(text.into()), node.place().clone()),
        _ => constant(text, node.place()),
    }
}

impl Loader<'_> {
    pub(super) fn call(&mut self, task: &Node, frame: &Frame) -> Option<Call> {
        let is_action = |key: &str| matches!(key, "action" | "local_action");
        let (known, unknown): (Vec<_>, Vec<_>) = entries(task)
            .filter(|(key, ..)| is_action(key) || !is_task_keyword(key))
            .partition(|(key, ..)| is_action(key) || find_action(key).is_some());
        let Some(&(key, place, value)) = known.first() else {
            match unknown.first() {
                Some((name, place, _)) => self.unknown_module(name, place, frame),
                None => self.refuse("this task calls no module", task.place()),
            }
            return None;
        };
        for (other, place, _) in &known[1..] {
            self.refuse(
                format!("a task calls one module, and this has `{key}` and `{other}`"),
                place,
            );
        }
        for (other, place, _) in unknown {
            let refusal = Diagnostic::unparsable(format!("`{other}` is not a keyword of a task"))
                .with_hint(format!("if it is a parameter of `{key}`, indent it further"));
            self.found
                .push(refusal.at(place).suggesting(other, shared_keywords().chain(TASK_KEYWORDS)));
        }
        let (name, line, named) = match (is_action(key), value.as_map()) {
            (false, Some(_)) => (key.into(), None, self.found.keep(yaml::vars_of(value))?),
            (false, None) => (key.into(), Some(value.clone()), Vars::new()),
            (true, _) => self.split_action(value)?,
        };
        let found = match find_action(&name) {
            None if is_template(&name) => Found::Templated(part_of(value, &name)),
            None => {
                self.unknown_module(&name, value.place(), frame);
                return None;
            }
            Some(found) => found,
        };
        if let Some(path) = self.replaced.get(&*name) {
            let message =
                format!("{} replaces `{name}`, and Python plugins cannot run", path.display());
            let hint = format!("write `ansible.builtin.{name}`, or remove the plugin");
            self.found.push(Diagnostic::unparsable(message).at(place).with_hint(hint));
        }
        let mut arguments = Arguments::default();
        self.more_arguments(given(task, "args"), &mut arguments);
        self.line(line.as_ref().filter(|line| !line.is_null()), &name, &found, &mut arguments);
        arguments.named.extend(named);
        if is_action(key) {
            let nested = arguments.named.shift_remove("args");
            self.more_arguments(nested.as_ref(), &mut arguments);
        }
        let implied =
            (key == "local_action").then(|| (Keyword::DelegateTo, constant("localhost", place)));
        Some(Call { name, found, arguments, place: place.clone(), implied })
    }

    /// `action: copy dest=a`, or a mapping that has `module`: the name, the line, and the rest.
    fn split_action(&mut self, value: &Node) -> Option<(Arc<str>, Option<Node>, Vars)> {
        let mut named = value.as_map().and_then(|_| yaml::vars_of(value).ok()).unwrap_or_default();
        let line = named.shift_remove("module").unwrap_or_else(|| value.clone());
        let text = line.spelled().unwrap_or_default();
        let Some(first) = words::split(text).spans.into_iter().next() else {
            self.refuse("expected a module's name", value.place());
            return None;
        };
        Some((text[first.clone()].into(), Some(part_of(&line, &text[first.end..])), named))
    }

    fn more_arguments(&mut self, args: Option<&Node>, arguments: &mut Arguments) {
        match args {
            Some(args) if super::is_templated(args) => arguments.computed.push(args.clone()),
            Some(args) => {
                arguments.named.extend(self.found.keep(yaml::vars_of(args)).unwrap_or_default())
            }
            None => {}
        }
    }

    fn line(&mut self, line: Option<&Node>, name: &str, found: &Found, arguments: &mut Arguments) {
        let Some(line) = line else { return };
        let Some(text) = line.spelled() else {
            let message = format!("expected the arguments of `{name}`, found {}", line.describe());
            return self.refuse(message, line.place());
        };
        let (options, has_free_form) = match found {
            Found::Module(spec) if spec.free_form == FreeForm::CommandLine => {
                (Some(spec.inline_parameters()), true)
            }
            Found::Own(doc) => (None, doc.free_form.is_some()),
            Found::Module(_) | Found::Templated(_) => (None, false),
        };
        let parsed = words::parse(text, options);
        if !parsed.balanced && options.is_none() {
            return self.refuse("a quote or a template is not closed", line.place());
        }
        let pairs =
            parsed.pairs.iter().map(|(key, value)| (key.as_str().into(), part_of(line, value)));
        arguments.named.extend(pairs);
        match parsed.rest.as_str() {
            "" => {}
            rest if has_free_form => arguments.free_form = Some(part_of(line, rest)),
            rest if rest.starts_with("{{") || rest.starts_with("{%") => {
                arguments.computed.push(part_of(line, rest));
            }
            _ => {
                let refusal =
                    Diagnostic::unparsable(format!("`{name}` takes only `name=value` words"))
                        .with_hint("quote a value that has spaces");
                self.found.push(refusal.at(line.place()));
            }
        }
    }

    fn unknown_module(&mut self, name: &str, place: &Place, frame: &Frame) {
        let short = name.rsplit('.').next().unwrap_or(name);
        let roles = frame.roles.iter().map(|role| &role.path);
        let mut plugins =
            roles.chain(frame.folders.iter()).flat_map(|own| super::check::plugins(own));
        let refusal =
            Diagnostic::unparsable(format!("the module `{name}` is not supported")).at(place);
        let known = modules::all().map(|spec| spec.name).chain(ACTIONS.iter().map(|doc| doc.name));
        self.found.push(
            match plugins.find(|path| path.file_stem().is_some_and(|stem| stem == short)) {
                Some(path) => refusal.with_hint(format!(
                    "{} is Ansible's to run: call a program with `script` or `command` instead",
                    path.display()
                )),
                None if short == "include" => {
                    refusal.with_hint("use `include_tasks` or `import_tasks`")
                }
                None => refusal.suggesting(short, known.collect_vec()),
            },
        );
    }
}
