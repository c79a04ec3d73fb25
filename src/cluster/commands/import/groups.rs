//! Sorts the nodes into groups with the same hardware, and names hosts by those groups.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;
use itertools::Itertools;

use crate::cluster::goal::layout::{Node, Settings, TOPOLOGY_KEYS};
use crate::slurm::found::Found;
use crate::slurm::keys::{POSITIONAL, Section};
use crate::slurm::{Release, hostlist, values};
use crate::template::writer::Yaml;

/// The host variables that hold a node's own entries of [`POSITIONAL`].
pub const OWN_VARIABLES: [&str; 3] = ["node_addr", "node_hostname", "bcast_addr"];

pub struct Group {
    pub name: String,
    pub has_gpus: bool,
    /// By their names in Slurm.
    pub nodes: Vec<String>,
    pub variables: Vec<(&'static str, Yaml)>,
}

pub fn by_hardware(found: &Found) -> Vec<Group> {
    let mut alike = IndexMap::<_, (Node, Vec<String>)>::new();
    for (name, node) in &found.nodes {
        let config = without_defaults(Section::Node, &node.config, found.release);
        let config = config.into_iter().filter(|(key, _)| !POSITIONAL.contains(&&**key));
        let shared = Node { config: config.collect(), ..node.clone() };
        let pairs = |settings: &Settings| settings.clone().into_iter().sorted().collect_vec();
        let identity = (pairs(&shared.config), shared.devices.iter().map(pairs).collect_vec());
        alike.entry(identity).or_insert((shared, Vec::new())).1.push(name.clone());
    }
    let mut taken: HashSet<String> = found.nodes.keys().cloned().collect();
    taken.extend(["gpu_nodes".into(), "cpu_nodes".into()]);
    let groups = alike.into_values().map(|(node, nodes)| {
        let stem = stem(&node);
        let mut names = std::iter::once(stem.clone()).chain((2..).map(|it| format!("{stem}_{it}")));
        let name = names.find(|name| taken.insert(name.clone())).unwrap_or_default();
        let has_own =
            POSITIONAL.map(|key| nodes.iter().any(|it| found.nodes[it].config.contains_key(key)));
        Group { name, has_gpus: gpu_count(&node) > 0, variables: variables(&node, has_own), nodes }
    });
    groups.collect()
}

/// Without the keys that only repeat a default of Slurm's.
pub fn without_defaults(section: Section, settings: &Settings, release: Release) -> Settings {
    let says_something = |(key, value): &(String, String)| {
        values::meaning(section, key, Some(value), release)
            != values::meaning(section, key, None, release)
    };
    settings.clone().into_iter().filter(says_something).collect()
}

fn gpu_count(node: &Node) -> u64 {
    node.gpus().iter().map(|gres| gres.count).fold(0, u64::saturating_add)
}

fn stem(node: &Node) -> String {
    match (gpu_count(node), node.gpus().first().and_then(|gres| gres.kind.as_ref())) {
        (0, _) => format!("cpu_{}", node.cpus().unwrap_or(1)),
        (count, None) => format!("gpu_{count}x"),
        (_, Some(kind)) => format!("gpu_{}", word(kind)),
    }
}

/// As a part of a group's name.
pub fn word(text: &str) -> String {
    text.to_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_")
}

/// They leave nothing to be discovered, since that could differ from what the cluster runs.
fn variables(node: &Node, has_own: [bool; 3]) -> Vec<(&'static str, Yaml)> {
    let (mut config, mut all) = (node.config.clone(), Vec::new());
    if gpu_count(node) > 0 {
        if let [gres] = &node.gpus()[..]
            && let Some(kind) = gres.kind.as_ref().filter(|kind| !kind.contains('+'))
            && config["Gres"] == format!("gpu:{kind}:{}", gres.count)
        {
            config.shift_remove("Gres");
            all.push(("gpu_type", Yaml::text(kind)));
        }
        all.push(("gpus_per_node", Yaml::text(gpu_count(node))));
    }
    all.push(("memory_mb", Yaml::text(config.shift_remove("RealMemory").unwrap_or("1".into()))));
    if !TOPOLOGY_KEYS.iter().any(|key| config.contains_key(*key)) {
        config.insert("CPUs".into(), "1".into());
    }
    let own =
        POSITIONAL.into_iter().zip(OWN_VARIABLES).zip(has_own).filter(|(_, is_used)| *is_used);
    let own = own.map(|((key, name), _)| {
        (key.into(), Yaml::code(format!(r#""{{{{ {name} | default(none) }}}}""#)))
    });
    let shared = config.into_iter().map(|(key, value)| (key, Yaml::Text(value)));
    all.push(("slurm_node_config", Yaml::Map(shared.chain(own).collect())));
    if node.devices != node.usual_devices() {
        let lines = node
            .devices
            .iter()
            .map(|line| Yaml::settings(line.iter().map(|(key, it)| (&**key, Some(&**it)))));
        all.push(("slurm_gres_lines", Yaml::List(lines.collect())));
    }
    all
}

/// The groups that `nodes` has whole, and a hostlist of the rest. `hosts` are the nodes' hosts.
pub fn pattern(nodes: &[String], groups: &[Group], hosts: &HashMap<&str, &str>) -> Yaml {
    let mut rest: HashSet<&String> = nodes.iter().collect();
    let whole =
        groups.iter().filter(|it| it.nodes.iter().all(|node| rest.contains(node))).collect_vec();
    let mut terms = Vec::new();
    for (has_gpus, parent) in [(true, "gpu_nodes"), (false, "cpu_nodes")] {
        let own = whole.iter().filter(|it| it.has_gpus == has_gpus).collect_vec();
        match own.len() > 1
            && own.len() == groups.iter().filter(|it| it.has_gpus == has_gpus).count()
        {
            true => terms.push(parent.to_owned()),
            false => terms.extend(own.iter().map(|it| it.name.clone())),
        }
    }
    whole.iter().flat_map(|group| &group.nodes).for_each(|node| _ = rest.remove(node));
    terms.extend((!rest.is_empty()).then(|| hostlist::fold(rest.iter().map(|it| hosts[&***it]))));
    match &terms[..] {
        [only] => Yaml::text(only),
        _ => Yaml::List(terms.into_iter().map(Yaml::Text).collect()),
    }
}
