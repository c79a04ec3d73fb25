//! The keywords that plays, roles, blocks and tasks share.

use std::sync::Arc;

use super::action::{Found, find_action};
use super::{Loader, is_templated, literal};
use crate::diagnostic::{Diagnostic, Place};
use crate::engine::actions::Kind;
use crate::engine::frame::{Frame, Keyword, to_flag, to_number};
use crate::engine::login;
use crate::value::{Node, Vars};
use crate::yaml;

const OTHERS: [&str; 7] =
    ["debugger", "environment", "module_defaults", "name", "tags", "vars", "when"];

pub fn shared_keywords() -> impl Iterator<Item = &'static str> + Clone {
    Keyword::ALL.into_iter().map(|(name, _)| name).chain(OTHERS)
}

pub fn is_shared_keyword(name: &str) -> bool {
    shared_keywords().any(|known| known == name)
}

/// The entries of a mapping, with the places of their keys.
pub fn entries(mapping: &Node) -> impl Iterator<Item = (&str, &Place, &Node)> {
    let entries = mapping.as_map().into_iter().flatten();
    entries.map(|(key, entry)| (key.as_str().unwrap_or_default(), &entry.key_place, &entry.value))
}

impl Loader<'_> {
    /// The frame inside `mapping`, with those of its shared keywords that `passes` lets through.
    pub(super) fn inherit(
        &mut self,
        outer: &Frame,
        mapping: &Node,
        passes: impl Fn(&str) -> bool,
    ) -> Frame {
        let mut frame = outer.clone();
        for (name, _, node) in entries(mapping).filter(|(name, ..)| passes(name)) {
            match name {
                _ if node.is_null() => {}
                "when" => frame.when.push(self.condition(node)),
                "tags" => frame.tags.push(self.template(node)),
                "environment" => frame.environment.push(self.template(node)),
                "vars" => frame.vars.push(Arc::new(self.vars(node))),
                "module_defaults" => self.module_defaults(node, &mut frame),
                "debugger" if literal(node) != Some("never") => {
                    self.refuse("the task debugger is not supported", node.place());
                }
                _ => {
                    if let Some(keyword) = Keyword::named(name) {
                        self.check_setting(keyword, node);
                        frame.keywords.push((keyword, self.template(node)));
                    }
                }
            }
        }
        frame
    }

    /// Refuses the keys of `mapping` that are not among `known`.
    pub(super) fn only<'k>(
        &mut self,
        mapping: &Node,
        known: impl Iterator<Item = &'k str> + Clone,
        of: &str,
    ) {
        for (name, place, _) in entries(mapping) {
            if !known.clone().any(|known| known == name) {
                let message = format!("`{name}` is not a keyword of {of}");
                let refusal = Diagnostic::unparsable(message).at(place);
                self.found.push(refusal.suggesting(name, known.clone()));
            }
        }
    }

    pub(super) fn template(&mut self, node: &Node) -> Node {
        self.found.extend(self.shared.templar.check(node));
        node.clone()
    }

    pub(super) fn condition(&mut self, node: &Node) -> Node {
        self.found.extend(self.shared.templar.check_condition(node));
        node.clone()
    }

    /// A mapping of variables, or a list of such mappings.
    pub(super) fn vars(&mut self, node: &Node) -> Vars {
        let mut vars = Vars::new();
        for mapping in node.as_list().unwrap_or(std::slice::from_ref(node)) {
            vars.extend(self.found.keep(yaml::vars_of(mapping)).unwrap_or_default());
        }
        self.check_vars(&vars);
        vars
    }

    /// A variable that nothing reads may hold anything, so what is wrong in one is a warning.
    pub(super) fn check_vars(&mut self, vars: &Vars) {
        for (name, node) in vars {
            self.warn_of(self.shared.templar.check(node));
            if let Some(Err(refusal)) = literal(node).map(|text| login::check_variable(name, text))
            {
                self.warn_of([refusal.at(node.place())].into_iter().collect());
            }
        }
    }

    fn module_defaults(&mut self, node: &Node, frame: &mut Frame) {
        for mapping in node.as_list().unwrap_or(std::slice::from_ref(node)) {
            if mapping.as_map().is_none() {
                self.refuse("expected a mapping from modules to their defaults", mapping.place());
            }
            for (name, place, defaults) in entries(mapping) {
                match find_action(name) {
                    Some(Found::Module(spec)) => {
                        frame.module_defaults.push((spec.name, self.template(defaults)));
                    }
                    Some(Found::Own(doc)) if matches!(doc.kind, Kind::Builtin(_)) => {
                        frame.module_defaults.push((doc.name, self.template(defaults)));
                    }
                    _ => self.refuse(format!("`{name}` cannot be given defaults"), place),
                }
            }
        }
    }

    fn check_setting(&mut self, keyword: Keyword, node: &Node) {
        let Some(value) = node.to_value().ok().filter(|_| !is_templated(node)) else { return };
        let checked = match keyword {
            _ if keyword.is_flag() => to_flag(&value, node).map(drop),
            Keyword::Port | Keyword::Throttle | Keyword::Timeout => {
                to_number(&value, node).map(drop)
            }
            _ => login::check_keyword(keyword, &value.to_string()).map_err(|e| e.at(node.place())),
        };
        self.found.keep(checked);
    }
}
