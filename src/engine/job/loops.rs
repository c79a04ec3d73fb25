//! `loop`, `with_*` and `loop_control`.

use anyhow::Result;

use super::attempt::Attempt;
use super::turn::Turn;
use crate::diagnostic::Diagnostic;
use crate::engine::is_variable_name;
use crate::engine::playbook::Loop;
use crate::event::Status;
use crate::value::{Map, Value};

/// A loop whose items are known, or are known to be unknown.
pub struct Items {
    list: Value,
    /// A plan cannot know the items, so one unknown item stands for them all.
    pub is_unknown: bool,
    name: String,
    index_name: Option<String>,
    is_extended: bool,
    has_all_items: bool,
}

impl Items {
    pub fn of(turn: &Turn, repeat: &Loop) -> Result<Self> {
        let list = match &repeat.lookup {
            Some(name) => turn.templar.lookup_node(name, &repeat.items, &turn.scope)?,
            None => turn.evaluate(&repeat.items)?,
        };
        let is_unknown = list == Value::Unknown;
        if !is_unknown && list.as_list().is_none() {
            let refusal = Diagnostic::error(format!("expected a list, found {}", list.describe()))
                .with_hint("`dict2items` makes a list of a mapping, and `query` of a lookup");
            return Err(refusal.at(repeat.items.place()).into());
        }
        let name = |key| match turn.optional(repeat.control.get(key))? {
            Some((name, node)) if !is_variable_name(&name.to_string()) => {
                Err(Diagnostic::error("expected a variable's name").at(node.place()).into())
            }
            name => anyhow::Ok(name.map(|(name, _)| name.to_string())),
        };
        Ok(Self {
            list: if is_unknown { vec![Value::Unknown].into() } else { list },
            is_unknown,
            name: name("loop_var")?.unwrap_or_else(|| "item".into()),
            index_name: name("index_var")?,
            is_extended: turn.flag(repeat.control.get("extended"))?.unwrap_or(false),
            has_all_items: turn.flag(repeat.control.get("extended_allitems"))?.unwrap_or(true),
        })
    }

    pub fn all(&self) -> &[Value] {
        self.list.as_list().unwrap_or_default()
    }

    /// The variables of one pass.
    pub fn bindings(&self, index: usize) -> Map {
        let items = self.all();
        let known = |value: Value| if self.is_unknown { Value::Unknown } else { value };
        let mut vars = Map::new().with(&*self.name, items[index].clone());
        vars.set("ansible_loop_var", &self.name);
        if let Some(name) = &self.index_name {
            vars.set(name.as_str(), known(index.into()));
            vars.set("ansible_index_var", name);
        }
        if self.is_extended {
            let left = items.len() - index;
            let mut info = Map::new().with("index", index + 1).with("index0", index);
            info = info.with("first", index == 0).with("last", left == 1);
            info = info.with("length", items.len()).with("revindex", left);
            info.set("revindex0", left - 1);
            let others = [
                ("allitems", Some(&self.list).filter(|_| self.has_all_items)),
                ("nextitem", items.get(index + 1)),
                ("previtem", items[..index].last()),
            ];
            info.extend(others.into_iter().filter_map(|(key, v)| Some((key.into(), v?.clone()))));
            vars.set("ansible_loop", known(info.into()));
        }
        vars
    }
}

/// The result of a whole loop, from those of its items.
pub fn summary(passes: &[Attempt], is_unknown: bool) -> Attempt {
    let any = |status| passes.iter().any(|pass| pass.status == status);
    let results: Value = passes.iter().map(Attempt::registered).collect();
    if passes.iter().all(|pass| pass.status == Status::Skipped) {
        let why = match passes {
            [] => ("skipped_reason", "No items in the list"),
            _ => ("msg", "All items skipped"),
        };
        return Attempt { is_opaque: is_unknown, ..Attempt::skipped() }
            .with(why.0, why.1)
            .with("results", results);
    }
    let changed = match passes.iter().any(|pass| pass.is_changed() == Some(true)) {
        false if any(Status::MayChange) => None,
        changed => Some(changed),
    };
    let mut whole = match (any(Status::Unreachable), any(Status::Failed)) {
        (true, _) => Attempt::new(Status::Unreachable).with("unreachable", true),
        (_, true) => Attempt::new(Status::Failed).with("failed", true),
        _ => Attempt::new(match changed {
            Some(true) => Status::Changed,
            Some(false) => Status::Ok,
            None => Status::MayChange,
        }),
    };
    whole.is_opaque = is_unknown;
    let message =
        if whole.is_failure() { "One or more items failed" } else { "All items completed" };
    (whole.with("results", results).with("skipped", false).with("msg", message))
        .with("changed", changed.map_or(Value::Unknown, Value::from))
}
