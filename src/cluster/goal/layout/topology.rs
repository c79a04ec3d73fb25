//! The switches of topology.conf.

use std::collections::{BTreeSet, HashSet};

use indexmap::IndexMap;
use itertools::Itertools;

use super::{Node, Settings, settings};
use crate::cluster::model::{Fabric, OTHER_SWITCH, TOP_SWITCH};
use crate::slurm::hostlist;

/// Each switch's line, by its name. None if no node names a switch.
///
/// Slurm starts no job across nodes that have no switch in common, so the result is one tree.
pub fn switches(fabric: &Fabric, nodes: &IndexMap<String, Node>) -> IndexMap<String, Settings> {
    let mut lines = IndexMap::new();
    if fabric.switches.is_empty() {
        return lines;
    }
    let on_leaves =
        nodes.iter().map(|(name, it)| (it.switch.as_deref().unwrap_or(OTHER_SWITCH), name));
    let mut leaves_under = IndexMap::<&str, BTreeSet<&str>>::new();
    for (leaf, nodes) in on_leaves.into_group_map().into_iter().sorted() {
        lines.insert(leaf.into(), settings([("Nodes", &hostlist::fold(nodes))]));
        leaves_under.insert(leaf, [leaf].into());
    }
    let (leaves, mut has_parent) = (lines.len(), HashSet::new());
    for (name, below) in &fabric.upper_switches {
        let below = below.iter().filter(|it| leaves_under.contains_key(&***it)).collect_vec();
        if !below.is_empty() {
            let under = below.iter().flat_map(|it| &leaves_under[&***it]).copied().collect();
            lines.insert(name.clone(), settings([("Switches", &hostlist::fold(&below))]));
            leaves_under.insert(name, under);
            has_parent.extend(below.into_iter().map(String::as_str));
        }
    }
    if leaves_under.values().all(|under| under.len() < leaves) {
        let tops = leaves_under.keys().filter(|it| !has_parent.contains(*it));
        lines.insert(TOP_SWITCH.into(), settings([("Switches", &hostlist::fold(tops))]));
    }
    lines
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::cluster::goal::layout::{Kept, Layout};
    use crate::cluster::parts::testing::cluster_with;

    fn tree(hosts: &str, variables: &str) -> String {
        let cluster = cluster_with(&format!("[cpu_nodes]\n{hosts}"), variables).unwrap();
        let switches = Layout::of(&cluster, &BTreeMap::new(), &Kept::default()).switches;
        switches.iter().map(|(name, line)| format!("{name}={}", line[0])).join(" ")
    }

    #[test]
    fn every_node_is_in_one_tree() {
        let two = "c[1:2] ib_switch=l1\nc[3:4] ib_switch=l2";
        for (hosts, variables, expected) in [
            ("", "", ""),
            ("", "ib_switch: l1", "l1=c[1-4]"),
            ("c1 ib_switch=l1", "", "l1=c1 other=c[2-4] top=l1,other"),
            (
                two,
                "ib_switches: {a: 'l[1-2]', b: [l1, l2]}",
                "l1=c[1-2] l2=c[3-4] a=l[1-2] b=l[1-2]",
            ),
            (two, "ib_switches: {b: a, a: l1}", "l1=c[1-2] l2=c[3-4] a=l1 b=a top=b,l2"),
        ] {
            assert_eq!(tree(hosts, variables), expected);
        }
    }
}
