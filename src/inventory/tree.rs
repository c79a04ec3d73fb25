//! Reads a YAML or JSON inventory.

use std::sync::Arc;

use anyhow::{Result, bail};

use super::GroupId;
use super::sources::Loader;
use crate::diagnostic::{Diagnostic, Diagnostics, Place, Source};
use crate::value::{Data, Key, Node, Value, Vars};
use crate::yaml;

const PARTS: [&str; 3] = ["hosts", "children", "vars"];

impl Loader<'_> {
    pub(super) fn tree(&mut self, source: &Arc<Source>) -> Result<()> {
        let root = self.inventory.parse_yaml(source)?;
        if let Some(plugin) = root.get("plugin").filter(|plugin| plugin.spelled().is_some()) {
            bail!(
                Diagnostic::unparsable("inventory plugins are not supported")
                    .at(plugin.place())
                    .with_hint(
                        "use an inventory script, which may run `ansible-inventory -i FILE --list`"
                    )
            );
        }
        if !root.is_null() && root.as_map().is_none() {
            bail!(expected("a mapping of groups", &root));
        }
        for (name, place, body) in entries(&root, "groups")? {
            self.group(name, place, body)?;
        }
        Ok(())
    }

    fn group(&mut self, name: &str, place: &Place, body: Option<&Node>) -> Result<GroupId> {
        let id = self.inventory.declare_group(name, place);
        let Some(body) = body.filter(|body| !body.is_null()) else { return Ok(id) };
        let Some(parts) = body.as_map() else {
            bail!(expected(&format!("the `hosts`, `children` or `vars` of `{name}`"), body));
        };
        for (key, part) in parts {
            match key.as_str() {
                Some("hosts") => {
                    for (entry, place, vars) in entries(&part.value, "hosts")? {
                        let vars = vars.filter(|vars| !is_blank(vars)).map(yaml::vars_of);
                        self.add_entry(entry, id, vars.unwrap_or(Ok(Vars::new()))?, place)?;
                    }
                }
                Some("children") => {
                    for (name, place, body) in entries(&part.value, "groups")? {
                        let child = self.group(name, place, body)?;
                        self.inventory.link(id, child, place)?;
                    }
                }
                Some("vars") => {
                    for (name, value) in yaml::vars_of(&part.value)? {
                        self.inventory.set_group_var(id, name, value)?;
                    }
                }
                _ => bail!(
                    Diagnostic::unparsable(format!("the group `{name}` cannot have `{key}`"))
                        .at(&part.key_place)
                        .with_hint("a group has only `hosts`, `children` and `vars`")
                        .suggesting(&key.to_string(), PARTS)
                ),
            }
        }
        Ok(id)
    }
}

impl super::Inventory {
    /// Parses YAML or JSON, and keeps its warnings.
    pub(super) fn parse_yaml(&mut self, source: &Arc<Source>) -> Result<Node> {
        let mut warnings = Diagnostics::default();
        let node = yaml::parse_noting(source, &self.vault, &mut warnings)?;
        warnings.into_iter().for_each(|warning| self.warn(warning));
        Ok(node)
    }
}

/// The names in a mapping, each with its place and its value. A single name may stand alone.
fn entries<'a>(node: &'a Node, what: &str) -> Result<Vec<(&'a str, &'a Place, Option<&'a Node>)>> {
    match node.data() {
        _ if node.is_null() => Ok(Vec::new()),
        Data::Text(name) if !name.contains(char::is_whitespace) => {
            Ok(vec![(name, node.place(), None)])
        }
        Data::Map(entries) => entries
            .iter()
            .map(|(key, entry)| match key {
                Key::Str(name) => Ok((&**name, &entry.key_place, Some(&entry.value))),
                _ => bail!(
                    Diagnostic::unparsable(format!(
                        "YAML reads this name as {}",
                        key.to_value().describe()
                    ))
                    .at(&entry.key_place)
                    .with_hint("put it in quotes")
                ),
            })
            .collect(),
        _ => bail!(
            expected(&format!("a mapping of {what}"), node)
                .with_hint("write one name a line, with a colon after it and no dash before it")
        ),
    }
}

/// Ansible takes `host: []` and `host: ""` for a host without variables.
fn is_blank(node: &Node) -> bool {
    match node.data() {
        Data::Text(text) => text.is_empty(),
        Data::List(items) => items.is_empty(),
        Data::Typed { value, .. } => !Value::is_truthy(value),
        _ => false,
    }
}

pub(super) fn expected(what: &str, found: &Node) -> Diagnostic {
    Diagnostic::unparsable(format!("expected {what}, found {}", found.describe())).at(found.place())
}
