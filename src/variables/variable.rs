//! A variable as the admin spelled it, with its place.

use std::str::FromStr;

use itertools::Itertools;

use crate::diagnostic::{Diagnostic, Place};
use crate::slurm::hostlist;
use crate::value::{Node, Value};

/// A variable, or a part of one.
#[derive(Clone)]
pub struct Variable {
    /// Such as `slurm_partitions.training`.
    pub name: String,
    pub place: Option<Place>,
    pub(super) value: Value,
    /// What was written, as long as no template stands between it and the value.
    node: Option<Node>,
}

/// A value with the place that it came from.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Declared<T> {
    pub value: T,
    pub place: Option<Place>,
}

impl Variable {
    /// Null is the same as not set.
    pub(super) fn new(name: &str, value: Value, node: Option<Node>) -> Option<Self> {
        let place = node.as_ref().map(|node| node.place().clone());
        let is_set = !matches!(value, Value::Null | Value::Omit);
        is_set.then(|| Self { name: name.into(), place, value, node })
    }

    /// "`name` `problem`", at its place.
    pub fn error(&self, problem: &str) -> Diagnostic {
        Diagnostic::error(format!("`{}` {problem}", self.name)).at(self.place.as_ref())
    }

    /// As [`Self::error`], about one of its keys.
    pub fn error_in(&self, key: &str, problem: &str) -> Diagnostic {
        self.get(key).as_ref().unwrap_or(self).error(problem)
    }

    fn expected(&self, what: &str) -> Diagnostic {
        self.error(&format!("must be {what}"))
    }

    pub fn is_null(&self) -> bool {
        self.value == Value::Null
    }

    pub fn is_list(&self) -> bool {
        self.value.as_list().is_some()
    }

    /// A scalar's text, without the blanks around it.
    pub fn text(&self) -> Result<String, Diagnostic> {
        match &self.value {
            Value::Str(text) => Ok(text.trim().into()),
            Value::Bool(flag) => Ok(if *flag { "YES" } else { "NO" }.into()),
            Value::Int(_) | Value::Float(_) => Ok(self.value.to_string()),
            Value::Unknown => Err(self.error("cannot be known before the cluster is changed")),
            other => Err(self.expected(&format!("one value, not {}", other.describe()))),
        }
    }

    /// Text that `is_valid` accepts. `what` describes it.
    pub fn text_that(
        &self,
        what: &str,
        is_valid: impl FnOnce(&str) -> bool,
    ) -> Result<String, Diagnostic> {
        Some(self.text()?).filter(|text| is_valid(text)).ok_or_else(|| self.expected(what))
    }

    pub fn parse<T: FromStr>(&self, what: &str) -> Result<T, Diagnostic> {
        self.text()?.parse().map_err(|_| self.expected(what))
    }

    /// A whole number from 1 to `most`.
    pub fn count(&self, most: u32) -> Result<u32, Diagnostic> {
        let number = self.text()?.replace('_', "").parse().ok();
        (number.filter(|number| (1..=most).contains(number)))
            .ok_or_else(|| self.expected(&format!("a whole number from 1 to {most}")))
    }

    pub fn flag(&self) -> Result<bool, Diagnostic> {
        self.value.to_flag().ok_or_else(|| self.expected("true or false"))
    }

    /// A list's items. A single value is a list of one.
    pub fn items(&self) -> Vec<Variable> {
        let Some(items) = self.value.as_list() else {
            return Vec::from_iter((!self.is_null()).then(|| self.clone()));
        };
        let nodes = self.node.as_ref().and_then(Node::as_list).filter(|it| it.len() == items.len());
        let item = |(index, value)| {
            self.part(format!("{}[{index}]", self.name), value, nodes.map(|nodes| &nodes[index]))
        };
        items.iter().enumerate().map(item).collect()
    }

    /// The names in a Slurm hostlist, or in a list of those.
    pub fn hostlist(&self) -> Result<Vec<String>, Diagnostic> {
        let lists = self.items().into_iter().map(|item| {
            let names = hostlist::expand(&item.text()?);
            names.map_err(|error| item.error(&format!("is no list: {error:#}")))
        });
        lists.flatten_ok().collect()
    }

    /// A mapping's entries. Null has none.
    pub fn entries(&self) -> Result<Vec<Entry>, Diagnostic> {
        if self.is_null() {
            return Ok(Vec::new());
        }
        let map = self.value.as_map();
        let map =
            map.ok_or_else(|| self.expected(&format!("a mapping, not {}", self.value.describe())))?;
        let written = self.node.as_ref().and_then(Node::as_map);
        let entries = map.iter().map(|(key, value)| {
            let entry = written.and_then(|entries| entries.get(key));
            let key_place = entry.map(|entry| entry.key_place.clone()).or(self.place.clone());
            // A partition called `1.10` or `no` keeps that name.
            let typed = entry.filter(|_| key.as_str().is_none()).map(|entry| &entry.key_place);
            let key = typed.map_or(key.to_string(), |at| at.source().text()[at.span()].into());
            let node = entry.map(|entry| &entry.value);
            Entry { value: self.part(format!("{}.{key}", self.name), value, node), key, key_place }
        });
        Ok(entries.collect())
    }

    /// What a mapping has under a key, unless that is null.
    pub fn get(&self, key: &str) -> Option<Variable> {
        let value = self.value.get(key).filter(|it| **it != Value::Null)?;
        let node = self.node.as_ref().and_then(|it| it.get(key));
        Some(self.part(format!("{}.{key}", self.name), value, node))
    }

    fn part(&self, name: String, value: &Value, node: Option<&Node>) -> Variable {
        let place = node.map(Node::place).or(self.place.as_ref()).cloned();
        Variable { name, place, value: value.clone(), node: node.cloned() }
    }
}

pub struct Entry {
    pub key: String,
    pub key_place: Option<Place>,
    pub value: Variable,
}

impl Entry {
    /// An error about the key.
    pub fn error(&self, message: impl Into<String>) -> Diagnostic {
        Diagnostic::error(message).at(self.key_place.as_ref())
    }
}
