//! The network between the nodes: their interfaces, and the switches above them.

use std::collections::{BTreeMap, HashMap, HashSet};

use indexmap::IndexMap;

use super::fields::is_word;
use super::variable::{Declared, Variable, optional};
use super::{Cluster, Shared};
use crate::cluster::basics::{HostName, NodeName};
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::slurm::hostlist;

/// The switch of the nodes that name none.
pub const OTHER_SWITCH: &str = "other";
/// The switch that joins the rest, where the inventory has none that does.
pub const TOP_SWITCH: &str = "top";

#[derive(Clone, Debug, Default)]
pub struct Fabric {
    /// `ib_interface`, by host.
    pub interfaces: HashMap<HostName, Declared<String>>,
    /// `ib_switch`, by the node's name in Slurm.
    pub switches: BTreeMap<NodeName, String>,
    /// `ib_switches`: those above the nodes' own, each after all that are below it.
    pub upper_switches: IndexMap<String, Vec<String>>,
    /// Whether a host has an interface or a switch.
    pub is_declared: bool,
}

impl Fabric {
    pub fn read(shared: &Shared, cluster: &Cluster, found: &mut Diagnostics) -> Self {
        let mut fabric = Self::default();
        for node in cluster.nodes() {
            let scope = (shared.scope_of)(&node.host);
            let own = |name| shared.reader.of_host(&scope, name);
            let interface = optional(found, own("ib_interface"), |it| {
                it.text_that("a name such as `ib0`", |it| it.len() < 16 && is_word(it, "_-."))
            });
            fabric.interfaces.extend(interface.map(|it| (node.host.clone(), it)));
            let switch = optional(found, own("ib_switch"), |it| {
                it.text_that(&format!("a name {NAMES}"), is_switch)
            });
            fabric.switches.extend(switch.map(|it| (node.name.clone(), it.value)));
        }
        let leaves = fabric.switches.values().map(String::as_str).collect();
        let upper = shared.read(found, "ib_switches", |it| upper(it, &leaves, shared.is_testbed));
        fabric.upper_switches = upper.unwrap_or_default();
        fabric.is_declared = !fabric.interfaces.is_empty() || !fabric.switches.is_empty();
        fabric
    }
}

const NAMES: &str = "of letters, digits, `_`, `-` and `.`, other than `top` and `other`";

/// Whether an inventory may give a switch this name.
pub fn is_switch(text: &str) -> bool {
    is_word(text, "_-.") && !matches!(text, TOP_SWITCH | OTHER_SWITCH)
}

fn upper(
    variable: &Variable,
    leaves: &HashSet<&str>,
    is_sample: bool,
) -> Result<IndexMap<String, Vec<String>>, Diagnostic> {
    let entries = variable.entries()?;
    let is_known = |name: &str| leaves.contains(name) || entries.iter().any(|it| it.key == name);
    let mut waiting = IndexMap::new();
    for entry in &entries {
        if !is_switch(&entry.key) || leaves.contains(&*entry.key) {
            let found = entry.error(format!("`{}` cannot be a switch above others", entry.key));
            return Err(found.with_hint(format!("no node may have it, and its name is {NAMES}")));
        }
        let mut below = Vec::new();
        for item in entry.value.items() {
            let names = hostlist::expand(&item.text()?);
            for name in names.map_err(|error| item.error(&format!("is no list: {error:#}")))? {
                if !is_known(&name) && !is_sample {
                    let found = item.error(&format!("names `{name}`, which no node is on"));
                    return Err(found.suggesting(&name, leaves.iter().copied()));
                }
                below.push(name);
            }
        }
        waiting.insert(entry.key.clone(), below);
    }
    let mut sorted = IndexMap::new();
    while !waiting.is_empty() {
        let is_ready = |below: &Vec<String>| below.iter().all(|it| !waiting.contains_key(it));
        let next = waiting.values().position(is_ready);
        let next = next.ok_or_else(|| variable.error("has a switch that is below itself"))?;
        sorted.extend(waiting.shift_remove_index(next));
    }
    Ok(sorted)
}
