//! Lists of tasks, blocks, and the keywords that only a task has.

use std::sync::Arc;

use super::action::{Call, Found};
use super::keywords::{entries, is_shared_keyword, shared_keywords};
use super::{Loader, given, is_templated, literal};
use crate::diagnostic::Diagnostic;
use crate::engine::actions::Kind;
use crate::engine::frame::{Frame, number};
use crate::engine::job::NO_BACKGROUND;
use crate::engine::playbook::{Action, Control, Handlers, Loop, Meta, Step, Task};
use crate::template::has_lookup;
use crate::value::Node;

const BLOCK_KEYWORDS: [&str; 3] = ["block", "rescue", "always"];

pub const TASK_KEYWORDS: [&str; 14] = [
    "action",
    "args",
    "async",
    "changed_when",
    "delay",
    "failed_when",
    "listen",
    "local_action",
    "loop",
    "loop_control",
    "poll",
    "register",
    "retries",
    "until",
];

const LOOP_CONTROLS: [&str; 7] =
    ["break_when", "extended", "extended_allitems", "index_var", "label", "loop_var", "pause"];

pub fn is_task_keyword(name: &str) -> bool {
    is_shared_keyword(name) || TASK_KEYWORDS.contains(&name) || name.starts_with("with_")
}

impl Loader<'_> {
    pub(super) fn steps(&mut self, list: Option<&Node>, frame: &Frame) -> Vec<Step> {
        let mut steps = Vec::new();
        for node in self.list(list, "tasks") {
            if !self.has_room(node.place()) {
                break;
            }
            if node.as_map().is_none() {
                self.refuse(format!("expected a task, found {}", node.describe()), node.place());
            } else if BLOCK_KEYWORDS.iter().any(|key| node.get(key).is_some()) {
                steps.push(self.block(node, frame));
            } else if let Some(call) = self.call(node, frame) {
                steps.extend(self.task(node, call, frame));
            }
        }
        steps
    }

    /// Each task in a list of handlers is a handler of its own, in a block or an import too.
    pub(super) fn handlers(&mut self, list: Option<&Node>, frame: &Frame) -> Handlers {
        fn flatten(steps: &[Step], handlers: &mut Handlers) {
            for step in steps {
                match step {
                    Step::Task(task) => handlers.push(Arc::clone(task)),
                    Step::Block { body, .. } | Step::Role { body, .. } | Step::Section(body) => {
                        flatten(body, handlers);
                    }
                }
            }
        }
        for node in list.and_then(Node::as_list).unwrap_or_default() {
            for part in ["rescue", "always"].into_iter().filter_map(|key| given(node, key)) {
                let message = "a block of handlers cannot have `rescue` or `always`";
                let hint = "move the block to a file, and make the handler an `include_tasks`";
                self.found.push(Diagnostic::unparsable(message).at(part.place()).with_hint(hint));
            }
        }
        let mut handlers = Handlers::new();
        flatten(&self.steps(list, frame), &mut handlers);
        for handler in &handlers {
            if matches!(handler.action, Action::Meta(Meta::FlushHandlers | Meta::EndRole)) {
                self.refuse("this `meta` action cannot be a handler", &handler.place);
            }
        }
        handlers
    }

    fn block(&mut self, node: &Node, outer: &Frame) -> Step {
        self.only(node, shared_keywords().chain(BLOCK_KEYWORDS), "a block");
        if node.get("block").is_none() {
            self.refuse("`rescue` and `always` need a `block`", node.place());
        }
        let frame = self.inherit(outer, node, |_| true);
        let has_rescue = frame.has_rescue || given(node, "rescue").is_some();
        Step::Block {
            body: self.steps(node.get("block"), &Frame { has_rescue, ..frame.clone() }).into(),
            rescue: self.steps(node.get("rescue"), &frame).into(),
            always: self.steps(node.get("always"), &frame).into(),
        }
    }

    fn task(&mut self, node: &Node, call: Call, outer: &Frame) -> Vec<Step> {
        let mut frame = self.inherit(outer, node, |_| true);
        frame.keywords.extend(call.implied.clone());
        frame.listen = given(node, "listen").map(|topics| self.template(topics)).or(frame.listen);
        frame.action = Some(Arc::clone(&call.name));
        if let Found::Own(doc) = call.found {
            self.check_parameters(doc, &call.arguments);
        }
        let action = match call.found {
            Found::Module(spec) => Action::Module(spec),
            Found::Templated(ref name) => Action::Templated(self.template(name)),
            Found::Own(doc) => match doc.kind {
                Kind::Builtin(builtin) => Action::Builtin(builtin),
                Kind::Meta => match self.meta(&call, &frame) {
                    Some(meta) => Action::Meta(meta),
                    None => return Vec::new(),
                },
                Kind::Import { is_role } => return self.import(node, &call, is_role, &frame),
                Kind::Include { is_role } => {
                    let outer = Frame { is_conditional: frame.is_optional(), ..outer.clone() };
                    Action::Include(self.include(node, &call, is_role, &outer).into())
                }
            },
        };
        let task = Arc::new(Task {
            name: given(node, "name").cloned(),
            action_name: call.name,
            action,
            arguments: call.arguments,
            place: call.place,
            frame: Arc::new(frame),
            control: self.control(node),
        });
        self.check_task(&task);
        vec![Step::Task(task)]
    }

    fn meta(&mut self, call: &Call, frame: &Frame) -> Option<Meta> {
        let name = call.arguments.free_form.as_ref().and_then(literal).unwrap_or_default();
        let meta = Meta::ALL.iter().find(|(known, _)| *known == name).map(|&(_, meta)| meta);
        match meta {
            Some(Meta::EndRole) if frame.role().is_none() => {
                self.refuse("`end_role` is outside any role", &call.place);
            }
            Some(_) => {}
            None => {
                let known = Meta::ALL.map(|(known, _)| known);
                let refusal = Diagnostic::unparsable(format!("`meta: {name}` is not supported"))
                    .with_hint(format!("the actions are {}", known.join(", ")));
                self.found.push(refusal.at(&call.place).suggesting(name, known));
            }
        }
        meta
    }

    fn control(&mut self, node: &Node) -> Control {
        let own = |key| given(node, key);
        let mut condition = |key| {
            let given = own(key).filter(|node| !node.as_list().is_some_and(<[_]>::is_empty));
            given.map(|node| self.condition(node))
        };
        let [changed_when, failed_when, until] =
            ["changed_when", "failed_when", "until"].map(&mut condition);
        let [retries, delay, limit, poll] = ["retries", "delay", "async", "poll"]
            .map(|key| own(key).map(|node| self.template(node)));
        let is_zero = |node: &Node| node.to_value().is_ok_and(|value| number(&value) == Some(0.0));
        if let (Some(limit), Some(poll)) = (&limit, &poll)
            && is_zero(poll)
            && !is_zero(limit)
        {
            let (message, hint) = NO_BACKGROUND;
            self.found.push(Diagnostic::unparsable(message).at(poll.place()).with_hint(hint));
        }
        Control {
            register: given(node, "register").and_then(|name| self.variable_name(name)),
            repeat: self.repeat(node),
            changed_when,
            failed_when,
            until,
            retries,
            delay,
            limit,
            poll,
            opens_play: false,
        }
    }

    fn variable_name(&mut self, node: &Node) -> Option<Arc<str>> {
        let name = literal(node).filter(|name| crate::engine::is_variable_name(name));
        if name.is_none() {
            self.refuse("expected a variable's name: letters, digits and `_`", node.place());
        }
        name.map(Arc::from)
    }

    fn repeat(&mut self, node: &Node) -> Option<Loop> {
        let mut loops =
            entries(node).filter(|(key, ..)| *key == "loop" || key.starts_with("with_"));
        let (key, place, items) = loops.next()?;
        if let Some((_, second, _)) = loops.next() {
            self.refuse("a task can have only one loop", second);
        }
        let lookup = key.strip_prefix("with_");
        match lookup {
            None if items.is_null() => return None,
            None if items.as_list().is_none() && !is_templated(items) => {
                self.refuse(format!("expected a list, found {}", items.describe()), items.place());
            }
            Some(name) if !has_lookup(name) => {
                self.refuse(format!("the lookup `{name}` is not supported"), place);
            }
            _ => {}
        }
        let mut control = crate::value::Vars::new();
        if let Some(mapping) = given(node, "loop_control") {
            self.only(mapping, LOOP_CONTROLS.into_iter(), "`loop_control`");
            control = self.found.keep(crate::yaml::vars_of(mapping)).unwrap_or_default();
            for (key, node) in &control {
                if &**key == "break_when" {
                    self.condition(node)
                } else {
                    self.template(node)
                };
            }
        }
        Some(Loop { lookup: lookup.map(String::from), items: self.template(items), control })
    }
}
