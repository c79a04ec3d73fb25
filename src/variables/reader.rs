//! Finds the variables of some hosts, and evaluates them as they are spelled.

use std::sync::Arc;

use anyhow::Result;
use indexmap::IndexMap;
use itertools::Itertools;

use super::Variable;
use crate::template::{Scope, Templar, Var};

pub struct Reader<'a> {
    templar: &'a Templar,
    scopes: IndexMap<Arc<str>, Arc<dyn Scope>>,
}

impl<'a> Reader<'a> {
    pub fn new(
        templar: &'a Templar,
        hosts: impl IntoIterator<Item = Arc<str>>,
        scope_of: impl Fn(&str) -> Arc<dyn Scope>,
    ) -> Self {
        let scopes = hosts.into_iter().map(|host| (Arc::clone(&host), scope_of(&host))).collect();
        Self { templar, scopes }
    }

    pub fn of_host(&self, host: &str, name: &str) -> Result<Option<Variable>> {
        let Some(scope) = self.scopes.get(host) else { return Ok(None) };
        Ok(match scope.get(name) {
            Some(Var::Node(node)) => {
                Variable::new(name, self.templar.evaluate_spelled(&node, scope)?, Some(node))
            }
            Some(Var::Value(value)) => Variable::new(name, value, None),
            _ => None,
        })
    }

    /// It may be set on any hosts, which must then agree.
    pub fn of_all(&self, name: &str) -> Result<Option<Variable>> {
        let definitions = self.scopes.iter().unique_by(|(_, scope)| match scope.get(name) {
            Some(Var::Node(node)) => Some(node.id()),
            _ => None,
        });
        let mut first: Option<Variable> = None;
        for (host, _) in definitions {
            match (&first, self.of_host(host, name)?) {
                (Some(first), Some(other)) if first.value != other.value => {
                    let elsewhere = first.place.iter().map(|place| format!(" at {place}")).join("");
                    let found = other.error("has one value for the whole cluster");
                    let found = found.with_label(format!("it is set to something else{elsewhere}"));
                    return Err(found.with_hint("set it once, in group_vars/all").into());
                }
                (None, found) => first = found,
                _ => {}
            }
        }
        Ok(first)
    }
}
