//! An inventory that can be changed at random, and is read as an admin's would be.

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;

use super::Name;
use crate::cluster::basics::Version;
use crate::cluster::checks::Blueprint;
use crate::cluster::goal::{Departed, Goal, Request, Secrets, Templates};
use crate::cluster::model::{Cluster, Limit};
use crate::cluster::parts::Texts;
use crate::cluster::state::Observation;
use crate::diagnostic::Diagnostics;
use crate::slurm::Release;

/// Variable, key and value: at least one for each effect that a change can have.
pub const SETTINGS: [(Name, Name, Name); 11] = [
    ("slurm_config", "MinJobAge", "600"),
    ("slurm_config", "ReconfigFlags", "KeepPartState"),
    ("slurm_config", "SchedulerType", "sched/builtin"),
    ("slurm_config", "SlurmdParameters", "l3cache_as_socket"),
    ("slurm_config", "CommunicationParameters", "NoAddrCache"),
    ("slurm_config", "TaskPlugin", "task/cgroup"),
    ("slurm_config", "SelectType", "select/linear, SelectTypeParameters: null"),
    ("slurm_config", "SlurmctldPort", "7817"),
    ("slurm_cgroup_config", "AllowedRAMSpace", "95"),
    ("slurm_cgroup_config", "CgroupPlugin", "cgroup/v2"),
    ("slurmdbd_config", "DebugLevel", "verbose"),
];

/// What a node's line in the inventory says of its hardware.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Declares {
    Nothing,
    LessMemory,
    FewerGpus,
    OtherType,
    Everything,
}

#[derive(Clone, Debug)]
pub enum Change {
    Node(Name, Declares),
    RemoveNode(Name),
    /// A name, a host pattern and a limit in days.
    Partition(Name, Name, u8),
    RemovePartition(Name),
    /// Sets or unsets this key of [`SETTINGS`].
    Toggle(Name),
    Controllers(&'static [Name]),
    Database(Name),
    Rename,
    /// To the next release, or within the newest.
    NewerSlurm,
}

#[derive(Clone, Debug)]
pub struct Spec {
    pub release: Release,
    pub patch: Option<u32>,
    /// Further lines of all.yml.
    pub vars: String,
    pub name: Name,
    pub controllers: &'static [Name],
    pub dbd: Option<Name>,
    pub nodes: BTreeMap<Name, Declares>,
    pub partitions: BTreeMap<Name, (Name, u8)>,
    pub keys: Vec<Name>,
    pub is_imported: bool,
}

impl Spec {
    pub fn new(release: Release) -> Self {
        Self {
            release,
            patch: None,
            vars: String::new(),
            name: "lab",
            controllers: &["ctl1", "ctl2"],
            dbd: Some("db"),
            nodes: [("gpu1", Declares::Nothing), ("gpu2", Declares::Nothing)].into(),
            partitions: BTreeMap::new(),
            keys: Vec::new(),
            is_imported: false,
        }
    }

    pub fn change(&mut self, change: &Change) {
        match *change {
            Change::Node(name, declares) => drop(self.nodes.insert(name, declares)),
            Change::RemoveNode(name) if self.nodes.len() > 1 => drop(self.nodes.remove(name)),
            Change::RemoveNode(_) => {}
            Change::Partition(name, hosts, days) => {
                self.partitions.insert(name, (hosts, days));
            }
            Change::RemovePartition(name) => drop(self.partitions.remove(name)),
            Change::Toggle(key) if self.keys.contains(&key) => self.keys.retain(|it| *it != key),
            Change::Toggle(key) => self.keys.push(key),
            Change::Controllers(names) => self.controllers = names,
            Change::Database(host) => self.dbd = self.dbd.or(Some(host)),
            Change::NewerSlurm => match Release::KNOWN.into_iter().find(|it| *it > self.release) {
                Some(next) => self.release = next,
                None => self.patch = Some(9),
            },
            Change::Rename => self.name = "other",
        }
    }

    pub fn hosts_file(&self) -> String {
        let nodes = |prefix: &str| {
            let nodes = self.nodes.iter().filter(|(name, _)| name.starts_with(prefix));
            let line = |(name, declares): (&Name, &Declares)| match declares {
                Declares::Nothing => format!("{name}\n"),
                Declares::LessMemory => format!("{name} memory_mb=32000\n"),
                Declares::FewerGpus => format!("{name} gpus_per_node=2\n"),
                Declares::OtherType => format!("{name} gpu_type=sxm4\n"),
                Declares::Everything => format!(
                    "{name} cpus_per_node=16 memory_mb=60000 gpus_per_node=4 gpu_type=a100\n"
                ),
            };
            nodes.map(line).join("")
        };
        format!(
            "[slurm_controllers]\n{}\n[slurm_dbd]\n{}\n[gpu_nodes]\n{}[cpu_nodes]\n{}[login]\nlogin\n",
            self.controllers.join("\n"),
            self.dbd.unwrap_or_default(),
            nodes("gpu"),
            nodes("cpu"),
        )
    }

    pub fn vars_file(&self) -> String {
        let version = Version { release: self.release, patch: self.patch };
        let mut text =
            format!("cluster_name: {}\nslurm_version: '{version}'\n{}", self.name, self.vars);
        if self.is_imported {
            text += "slurm_imported: true\n";
        }
        let set = SETTINGS.iter().filter(|(_, key, _)| self.keys.contains(key));
        for (variable, settings) in &set.chunk_by(|(variable, ..)| *variable) {
            let pairs = settings.map(|(_, key, value)| format!("{key}: {value}")).join(", ");
            text += &format!("{variable}: {{ {pairs} }}\n");
        }
        let partitions = self.partitions.iter().map(|(name, (hosts, days))| {
            format!("  {name}: {{ hosts: {hosts}, MaxTime: {days}-00:00:00 }}\n")
        });
        if !self.partitions.is_empty() {
            text += &format!("slurm_partitions:\n{}", partitions.format(""));
        }
        text
    }

    pub fn write(&self) -> Written {
        Written::new(&self.hosts_file(), &self.vars_file())
    }
}

/// The cluster that an inventory's files describe.
pub struct Written {
    pub cluster: Arc<Cluster>,
    pub templates: Arc<Templates>,
}

impl Written {
    pub fn new(hosts: &str, vars: &str) -> Self {
        let mut found = Diagnostics::default();
        let (cluster, templates) = Texts::new(hosts, vars).read_with_templates(&mut found).unwrap();
        found.into_result().unwrap();
        Self { cluster: cluster.into(), templates: templates.into() }
    }

    pub fn blueprint(&self) -> Blueprint {
        Blueprint {
            cluster: self.cluster.clone(),
            templates: self.templates.clone(),
            new_secrets: Secrets::random(),
        }
    }

    /// No hosts are no limit.
    pub fn limit(&self, hosts: &[Name]) -> Limit {
        match hosts {
            [] => Limit::default(),
            hosts => Limit::of(&self.cluster, hosts.iter().map(|&host| host.into())),
        }
    }

    pub fn goal(&self, seen: &Observation, limit: &Limit, removable: &Departed) -> Goal {
        let Self { cluster, templates } = self;
        Goal::decide(&Request { cluster, templates, limit, removable }, seen).unwrap()
    }
}
