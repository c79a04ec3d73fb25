//! One reading of an inventory, which goes on after an error so that all are found at once.

use std::sync::Arc;

use super::form::{list, text};
use super::{Filler, Reader, Variable, Variables};
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::inventory::Inventory;
use crate::template::{Scope, Templar};

/// Where variables come from.
#[derive(Clone, Copy)]
pub struct Sources<'a> {
    pub inventory: &'a Inventory,
    pub templar: &'a Templar,
    pub scope_of: &'a dyn Fn(&str) -> Arc<dyn Scope>,
    /// Whether the inventory may have been cut down, so that it lacks hosts that variables name.
    pub is_sample: bool,
}

pub struct Reading<'a> {
    pub inventory: &'a Inventory,
    pub is_sample: bool,
    pub found: &'a mut Diagnostics,
    pub reader: Reader<'a>,
}

impl<'a> Reading<'a> {
    /// Only the variables of `hosts` count.
    pub fn new(
        sources: &Sources<'a>,
        hosts: impl IntoIterator<Item = Arc<str>>,
        found: &'a mut Diagnostics,
    ) -> Self {
        let Sources { inventory, templar, scope_of, is_sample } = *sources;
        let reader = Reader::new(templar, hosts, scope_of);
        Self { inventory, is_sample, found, reader }
    }

    /// The variables that have one value for all hosts.
    pub fn shared<V: Variables>(&mut self) -> V {
        let get = &|name: &str| self.reader.of_all(name);
        V::fill(&mut Filler { get, mapping: None, found: self.found })
    }

    pub fn own<V: Variables>(&mut self, host: &str) -> V {
        let get = &|name: &str| self.reader.of_host(host, name);
        V::fill(&mut Filler { get, mapping: None, found: self.found })
    }

    /// The hosts of a pattern, or of a list of them.
    pub fn hosts(&self, variable: &Variable) -> Result<Vec<Arc<str>>, Diagnostic> {
        let Self { inventory, is_sample, .. } = *self;
        let selection = match inventory.select_nodes(&list(text()).read(variable)?.join(",")) {
            Ok(selection) => selection,
            Err(_) if is_sample => return Ok(Vec::new()),
            Err(error) => return Err(variable.error(&format!("is no host pattern: {error:#}"))),
        };
        let Some(typed) = selection.unmatched.first().filter(|_| !is_sample) else {
            return Ok(selection.hosts);
        };
        let groups = inventory.groups().map(|group| &*group.name);
        let found =
            variable.error(&format!("names `{typed}`, which is neither a host nor a group"));
        Err(found.suggesting(typed, groups.chain(inventory.hosts().map(|host| &*host.name))))
    }
}
