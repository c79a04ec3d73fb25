//! The parts of the running configuration that stay as they are, whatever the inventory says.

use std::collections::HashMap;

use indexmap::IndexMap;

use super::nodes::is_hardware;
use super::{Node, Partition, Settings, settings_of};
use crate::secret::MASK;
use crate::slurm::{ConfSet, Devices, File, hostlist};

#[derive(Default)]
pub struct Kept {
    settings: Vec<(File, String, Option<String>)>,
    /// Nodes that keep their hardware.
    hardware: HashMap<String, Node>,
    /// Nodes that the inventory does not describe, each with its partitions.
    nodes: Vec<(String, Node, Vec<String>)>,
    partitions: Vec<(String, Partition)>,
    /// Those of the running slurm.conf. The inventory has a mask for one that holds a password.
    running: Settings,
    /// Where jobs go now that name no partition.
    pub(super) default_partition: Option<String>,
}

impl Kept {
    /// What a cluster that runs always keeps.
    pub fn of(running: &ConfSet) -> Self {
        let default = running.slurm.partitions().iter().find(|(_, it)| it.is_default());
        let default_partition = default.map(|(name, _)| name.clone());
        Self {
            default_partition,
            running: settings_of(running.slurm.settings()),
            ..Self::default()
        }
    }

    pub fn is_empty(&self) -> bool {
        let Self { settings, hardware, nodes, partitions, .. } = self;
        settings.is_empty() && hardware.is_empty() && nodes.is_empty() && partitions.is_empty()
    }

    /// What is still kept once a rollout has emptied and changed the nodes that it `covers`.
    pub fn after_rollout(mut self, covers: impl Fn(&str) -> bool) -> Self {
        self.settings.clear();
        self.hardware.retain(|node, _| !covers(node));
        self
    }

    pub fn keep_setting(&mut self, file: File, key: &str, value: Option<&str>) {
        self.settings.push((file, key.into(), value.map(Into::into)));
    }

    pub fn keep_hardware(&mut self, running: &ConfSet, names: &[String]) {
        self.hardware.extend(running_nodes(running, names));
    }

    pub fn keep_nodes(&mut self, running: &ConfSet, names: &[String]) {
        let mut partitions_of = HashMap::<_, Vec<_>>::new();
        for (name, partition) in running.slurm.partitions() {
            for node in partition.members() {
                partitions_of.entry(node).or_default().push(name.clone());
            }
        }
        self.nodes.extend(running_nodes(running, names).into_iter().map(|(name, node)| {
            let partitions = partitions_of.remove(&name).unwrap_or_default();
            (name, node, partitions)
        }));
    }

    pub fn keep_partition(&mut self, running: &ConfSet, name: &str) {
        let Some(partition) = running.slurm.partitions().get(name) else { return };
        let config = settings_of(partition.settings().filter(|it| it.key != "Nodes"));
        self.partitions
            .push((name.into(), Partition { nodes: partition.members().into(), config }));
    }

    pub(super) fn settings(&self, file: File, mut settings: Settings) -> Settings {
        for (key, value) in settings.iter_mut().filter(|(_, it)| file == File::Slurm && *it == MASK)
        {
            if let Some(running) = self.running.get(key) {
                value.clone_from(running);
            }
        }
        for (_, key, value) in self.settings.iter().filter(|(of, ..)| *of == file) {
            match value {
                Some(value) => settings.insert(key.clone(), value.clone()),
                None => settings.shift_remove(key),
            };
        }
        settings
    }

    pub(super) fn node(&self, name: &str, wanted: Node) -> Node {
        let Some(mut node) = self.hardware.get(name).cloned() else { return wanted };
        node.config.retain(|key, _| is_hardware(key));
        node.config.extend(wanted.config.into_iter().filter(|(key, _)| !is_hardware(key)));
        node
    }

    /// Returns the partitions that are there only because they are kept.
    pub(super) fn add_departed(
        &self,
        nodes: &mut IndexMap<String, Node>,
        partitions: &mut IndexMap<String, Partition>,
    ) -> Vec<String> {
        for (name, node, its_partitions) in &self.nodes {
            nodes.insert(name.clone(), node.clone());
            for partition in its_partitions {
                partitions.entry(partition.clone()).and_modify(|it| it.nodes.push(name.clone()));
            }
        }
        // Nodes that keep their type of GPU keep the partition that is named after it.
        let departed = self.partitions.iter().filter(|(name, _)| !partitions.contains_key(name));
        let departed: Vec<_> = departed.cloned().collect();
        for (name, mut partition) in departed.iter().cloned() {
            partition.nodes.retain(|node| nodes.contains_key(node));
            if partition.is_default() && partitions.values().any(Partition::is_default) {
                partition.config.shift_remove("Default");
            }
            partitions.insert(name, partition);
        }
        departed.into_iter().map(|(name, _)| name).collect()
    }
}

fn running_nodes(running: &ConfSet, names: &[String]) -> Vec<(String, Node)> {
    let devices = Devices::new(running);
    let lines = running.topology.iter().flat_map(|topology| topology.records());
    let switches = lines.flat_map(|line| {
        let lists = line.settings.iter().filter(|it| it.key == "Nodes");
        let nodes = lists.flat_map(|it| hostlist::expand(&it.value).unwrap_or_default());
        nodes.map(|node| (node, line.head.value.clone()))
    });
    let switches: HashMap<_, _> = switches.collect();
    let nodes = names.iter().filter_map(|name| {
        let lines = devices
            .lines(name)
            .map(|line| settings_of(line.record.all().filter(|it| it.key != "NodeName")));
        let config = settings_of(running.slurm.nodes().get(name)?.settings());
        Some((
            name.clone(),
            Node { config, devices: lines.collect(), switch: switches.get(name).cloned() },
        ))
    });
    nodes.collect()
}
