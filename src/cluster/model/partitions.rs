//! `slurm_partitions`.

use std::collections::HashMap;

use anyhow::Result;

use super::settings::Overrides;
use super::variable::{Entry, Variable, optional};
use super::{Member, fields};
use crate::diagnostic::{Diagnostics, Place};
use crate::inventory::Inventory;
use crate::slurm::hostlist;
use crate::slurm::keys::Section;

#[derive(Clone, Debug)]
pub struct Partition {
    pub name: String,
    pub place: Option<Place>,
    /// By their names in Slurm.
    pub nodes: Vec<String>,
    pub config: Overrides,
}

pub struct Context<'a> {
    pub inventory: &'a Inventory,
    pub members: &'a [Member],
    /// A sampled testbed lacks hosts that a pattern may name.
    pub is_sample: bool,
}

pub fn read(
    found: &mut Diagnostics,
    variable: Result<Option<Variable>>,
    context: &Context,
) -> Option<Vec<Partition>> {
    let entries = optional(found, variable, |it| match it.entries()? {
        entries if entries.is_empty() => Err(it
            .error("is empty, so no job could be submitted")
            .with_hint("remove it, to get a partition for each kind of node")),
        entries => Ok(entries),
    });
    let nodes = context.members.iter().filter(|member| member.is_node());
    let nodes = nodes.map(|member| (&*member.host, &*member.name)).collect();
    let read = entries?.value.into_iter().filter_map(|entry| {
        let read = partition(found, entry, &nodes, context);
        found.keep(read)
    });
    Some(read.collect())
}

fn partition(
    found: &mut Diagnostics,
    entry: Entry,
    nodes: &HashMap<&str, &str>,
    context: &Context,
) -> Result<Partition> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-.".contains(c);
    let name = &entry.key;
    if name.is_empty() || !name.chars().all(is_plain) || name.eq_ignore_ascii_case("DEFAULT") {
        let found = entry.error(format!("`{name}` cannot be the name of a partition"));
        return Err(found
            .with_hint("use letters, digits, `_`, `-` and `.`; Slurm reserves `default`")
            .into());
    }
    let (hosts, keys): (Vec<_>, _) =
        entry.value.entries()?.into_iter().partition(|entry| entry.key == "hosts");
    let config = Overrides::of_entries(found, keys, Section::Partition);
    let Some(Entry { value: hosts, .. }) = hosts.first() else {
        let found = entry.error(format!("partition {name} has no `hosts`"));
        return Err(found.with_hint("give a host pattern, such as `hosts: gpu_nodes`").into());
    };
    let nodes = found.keep(select(hosts, nodes, context)).unwrap_or_default();
    Ok(Partition { name: entry.key, place: entry.key_place, nodes, config })
}

/// The compute nodes that a pattern selects, so that `all` means all of them.
fn select(hosts: &Variable, nodes: &HashMap<&str, &str>, context: &Context) -> Result<Vec<String>> {
    if hosts.is_list() && hosts.items().is_empty() {
        return Ok(Vec::new());
    }
    let named = fields::hosts(hosts, context.inventory, context.is_sample)?;
    let selected = named.iter().filter_map(|host| nodes.get(&**host));
    let selected: Vec<String> = selected.map(ToString::to_string).collect();
    if selected.is_empty() && !named.is_empty() {
        let found = hosts.error(&format!("has no compute node: {}", hostlist::fold(&named)));
        return Err(found.with_hint("a node is a member of `gpu_nodes` or `cpu_nodes`").into());
    }
    Ok(selected)
}
