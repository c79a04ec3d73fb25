//! `slurm_partitions`.

use std::collections::HashMap;

use anyhow::Result;

use super::{Member, Overrides};
use crate::diagnostic::Place;
use crate::slurm::hostlist;
use crate::slurm::keys::Section;
use crate::variables::form::entries;
use crate::variables::{Definition, Entry, Form, Reading, Shape, Variable};

#[derive(Clone, Debug)]
pub struct Partition {
    pub name: String,
    pub place: Option<Place>,
    /// By their names in Slurm.
    pub nodes: Vec<String>,
    /// Those that `slurm_extra_lines` defines.
    pub extra_nodes: Vec<String>,
    pub config: Overrides,
}

pub fn form() -> Form<Vec<Entry>> {
    let about = "A host pattern or a hostlist, or `[]` for none. Without it: Required";
    let hosts = Definition::new("hosts", Shape::Text.list(), about);
    let about = "A hostlist of further nodes, whose lines are in `slurm_extra_lines`";
    let extra = Definition::new("extra_nodes", Shape::Text, about);
    let shape = Shape::SlurmKeys(vec![hosts, extra], Section::Partition);
    entries(shape.named()).then(|entries, variable| {
        let empty = variable.error("is empty, so no job could be submitted");
        let hint = "remove it, to get a partition for each kind of node";
        if entries.is_empty() { Err(empty.with_hint(hint)) } else { Ok(entries) }
    })
}

pub fn read(entries: Vec<Entry>, members: &[Member], reading: &mut Reading) -> Vec<Partition> {
    let nodes = members.iter().filter(|member| member.is_node());
    let nodes = nodes.map(|member| (&*member.host, &*member.name)).collect();
    let read = entries.into_iter().filter_map(|entry| {
        let read = partition(entry, &nodes, reading);
        reading.found.keep(read)
    });
    read.collect()
}

fn partition(
    entry: Entry,
    nodes: &HashMap<&str, &str>,
    reading: &mut Reading,
) -> Result<Partition> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-.".contains(c);
    let name = &entry.key;
    if name.is_empty() || !name.chars().all(is_plain) || name.eq_ignore_ascii_case("DEFAULT") {
        let found = entry.error(format!("`{name}` cannot be the name of a partition"));
        return Err(found
            .with_hint("use letters, digits, `_`, `-` and `.`; Slurm reserves `default`")
            .into());
    }
    let mut keys = entry.value.entries()?;
    let [hosts, extra] =
        ["hosts", "extra_nodes"].map(|name| keys.extract_if(.., |it| it.key == name).next());
    let config = Overrides::read(reading.found, keys, Section::Partition);
    let extra_nodes = extra.map_or(Ok(Vec::new()), |it| it.value.hostlist())?;
    let Some(Entry { value: hosts, .. }) = &hosts else {
        let found = entry.error(format!("partition {name} has no `hosts`"));
        return Err(found.with_hint("give a host pattern, such as `hosts: gpu_nodes`").into());
    };
    let nodes = reading.found.keep(select(hosts, nodes, reading)).unwrap_or_default();
    Ok(Partition { name: entry.key, place: entry.key_place, nodes, extra_nodes, config })
}

/// The compute nodes that a pattern selects, so that `all` means all of them.
fn select(hosts: &Variable, nodes: &HashMap<&str, &str>, reading: &Reading) -> Result<Vec<String>> {
    if hosts.is_list() && hosts.items().is_empty() {
        return Ok(Vec::new());
    }
    let named = reading.hosts(hosts)?;
    let selected = named.iter().filter_map(|host| nodes.get(&**host));
    let selected: Vec<String> = selected.map(ToString::to_string).collect();
    if selected.is_empty() && !named.is_empty() {
        let found = hosts.error(&format!("has no compute node: {}", hostlist::fold(&named)));
        return Err(found.with_hint("a node is a member of `gpu_nodes` or `cpu_nodes`").into());
    }
    Ok(selected)
}
