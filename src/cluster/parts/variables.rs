//! Every variable of the model and the parts: for editors, the docs and "did you mean".

use itertools::Itertools;

use super::{PARTS, packages};
use crate::cluster::model::{self, Duty};
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::engine::Engine;
use crate::inventory::Inventory;
use crate::value::Node;
use crate::variables::{self, Definition, is_slip};

/// Each with the heading of docs/variables.md under which it stands.
pub fn by_topic() -> impl Iterator<Item = (&'static str, Definition)> {
    let of_parts = PARTS.iter().map(|part| (part.topic, part.variables));
    model::VARIABLES.into_iter().chain(of_parts).flat_map(|(topic, lists)| {
        lists.iter().flat_map(|list| list()).map(move |definition| (topic, definition))
    })
}

pub fn all() -> Vec<Definition> {
    by_topic().map(|(_, definition)| definition).collect()
}

pub fn schema() -> serde_json::Value {
    variables::schema(&all())
}

/// A warning for each variable, key of `package_names` and group that is one slip from ours.
pub fn misspelt(engine: &Engine) -> Diagnostics {
    let defined = engine.inventory().definitions().chain(&engine.options().extra_vars);
    let package_names = defined.filter(|(name, _)| &***name == "package_names");
    let mut found = variables::misspelt(engine, &all());
    found.extend(package_names.flat_map(|(_, node)| unknown_packages(node)));
    found.extend(groups(engine.inventory()));
    found
}

fn unknown_packages(package_names: &Node) -> impl Iterator<Item = Diagnostic> {
    let known = packages::keys().iter().map(|it| it.name).collect_vec();
    package_names.as_map().into_iter().flatten().filter_map(move |(key, entry)| {
        let key = key.as_str().filter(|key| !known.contains(key))?;
        let found = Diagnostic::warning(format!("no role asks `package_names` for `{key}`"));
        Some(found.at(&entry.key_place).suggesting(key, known.iter().copied()))
    })
}

fn groups(inventory: &Inventory) -> impl Iterator<Item = Diagnostic> {
    // Without a controller there is an error, which has the suggestion.
    let optional = Duty::ALL.into_iter().filter(|&duty| duty != Duty::Controller);
    let absent = optional.map(Duty::group).filter(|name| inventory.group(name).is_none());
    absent.filter_map(|name| {
        let near = inventory.groups().find(|group| is_slip(&group.name, name))?;
        let found = Diagnostic::warning(format!("the group `{}` has no duty", near.name));
        Some(found.at(&near.place).with_hint(format!("did you mean `{name}`?")))
    })
}
