//! What brings a controller's partitions to a new slurm.conf, and keeps the states set by hand.

use std::collections::BTreeMap;
use std::fmt;

use indexmap::IndexMap;
use itertools::Itertools;

use super::{Closings, State, States, keeps_states, states_in};
use crate::slurm::changes::partition_changes;
use crate::slurm::keys::Section;
use crate::slurm::output::{Fields, NodeRow};
use crate::slurm::{Conf, Partition, Release, What, hostlist, values};

/// Under `KeepPartInfo` these still come from the file, or their change is refused.
const ONLY_IN_FILES: [&str; 7] = [
    "DefCPUPerGPU",
    "DefMemPerGPU",
    "ResumeTimeout",
    "SelectTypeParameters",
    "SuspendTime",
    "SuspendTimeout",
    "TRESBillingWeights",
];

/// One call of scontrol.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Update {
    Set { partition: String, values: BTreeMap<String, String> },
    Delete(String),
}

impl Update {
    pub fn state(partition: &str, state: State) -> Self {
        let values = [("State".into(), state.to_string())].into();
        Self::Set { partition: partition.into(), values }
    }

    /// Does to what scontrol shows of the partitions what the command would.
    pub fn apply_to(&self, shown: &mut IndexMap<String, Fields>) {
        match self {
            Self::Set { partition, values } => {
                shown.entry(partition.clone()).or_default().extend(values.clone());
            }
            Self::Delete(partition) => drop(shown.shift_remove(partition)),
        }
    }

    pub fn command(&self) -> Vec<String> {
        let (verb, partition, values) = match self {
            Self::Set { partition, values } => ("update", partition, Some(values)),
            Self::Delete(partition) => ("delete", partition, None),
        };
        let start = ["scontrol".into(), verb.into(), format!("PartitionName={partition}")];
        let values = values.into_iter().flatten().map(|(key, value)| format!("{key}={value}"));
        start.into_iter().chain(values).collect()
    }
}

impl fmt::Display for Update {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.command().join(" "))
    }
}

pub struct Reread<'a> {
    /// What the controller has, or has saved.
    pub found: &'a States,
    pub closings: &'a Closings,
    /// Each slurm.conf that those may stem from. After a killed run there are several.
    pub earlier: &'a [&'a Conf],
    pub conf: &'a Conf,
    pub release: Release,
}

impl Reread<'_> {
    fn keeps_everything(&self) -> bool {
        self.conf.has_word("ReconfigFlags", "KeepPartInfo")
    }

    /// The state that each found partition is to have. A change in the file wins over the admin's.
    fn wanted(&self) -> States {
        let mut wanted = self.closings.undone(self.found);
        let earlier = self.earlier.iter().map(|conf| states_in(conf)).collect_vec();
        for (name, state) in states_in(self.conf) {
            if earlier.iter().filter_map(|it| it.get(&name)).any(|was| *was != state) {
                wanted.entry(name).and_modify(|it| *it = state);
            }
        }
        wanted
    }

    /// The states to lay over slurm.conf, lest the controller lose them when it reads that.
    pub fn states_to_carry(&self) -> States {
        if keeps_states(self.conf) && self.release >= Release::V23_11 {
            return States::new();
        }
        let (mut wanted, written) = (self.wanted(), states_in(self.conf));
        wanted.retain(|name, state| written.get(name).is_some_and(|it| it != state));
        wanted
    }

    /// For the controller that has `nodes`, before it reads the file. It would die of a partition
    /// that it keeps, with a node that is gone.
    pub fn updates_before<'a>(&self, nodes: impl Iterator<Item = &'a NodeRow>) -> Vec<Update> {
        if !self.keeps_everything() {
            return Vec::new();
        }
        let lists = |conf: &Conf, node: &String| conf.nodes().contains_key(node);
        let leaves = |node: &String| {
            !lists(self.conf, node) && self.earlier.iter().any(|it| lists(it, node))
        };
        let members = nodes.flat_map(|row| row.partitions.iter().map(|name| (name, &row.name)));
        let members = members.into_group_map().into_iter().sorted();
        let shrinking = members.filter(|(_, nodes)| nodes.iter().any(|node| leaves(node)));
        let updates = shrinking.map(|(name, nodes)| {
            let staying = hostlist::fold(nodes.into_iter().filter(|node| !leaves(node)));
            Update::Set { partition: name.clone(), values: [("Nodes".into(), staying)].into() }
        });
        updates.collect()
    }

    /// For the controller once it runs on the file, which it `has_reread` or had all along.
    pub fn updates_after(&self, has_reread: bool) -> Vec<Update> {
        let mut sets = BTreeMap::<String, BTreeMap<_, _>>::new();
        let mut deletions = Vec::new();
        for what in self.ignored_changes() {
            let (name, key) = match what {
                What::PartitionChanged { name, key, .. } => (name, key),
                What::PartitionMembers { name, .. } => (name, "Nodes".into()),
                What::PartitionAdded(name) if self.conf.partitions()[&name].is_default() => {
                    (name, "Default".into())
                }
                What::PartitionRemoved(name) if self.found.contains_key(&name) => {
                    deletions.push(name);
                    continue;
                }
                _ => continue,
            };
            let value = self.value(&self.conf.partitions()[&name], &key);
            sets.entry(name).or_default().extend(value.map(|value| (key, value)));
        }
        let is_kept = |name: &String| match self.conf.partitions().contains_key(name) {
            true => !has_reread || keeps_states(self.conf),
            false => !deletions.contains(name) && (!has_reread || self.keeps_everything()),
        };
        for (name, state) in self.wanted() {
            if is_kept(&name) && self.found[&name] != state {
                sets.entry(name).or_default().insert("State".into(), state.to_string());
            }
        }
        let sets = sets.into_iter().filter(|(_, values)| !values.is_empty());
        let sets = sets.map(|(partition, values)| Update::Set { partition, values });
        deletions.into_iter().unique().map(Update::Delete).chain(sets).collect()
    }

    /// Under `KeepPartInfo`, the controller prefers the partitions that it has to those of the file.
    fn ignored_changes(&self) -> impl Iterator<Item = What> {
        let earlier = self.earlier.iter().filter(|_| self.keeps_everything());
        earlier.flat_map(|old| partition_changes(old, self.conf, self.release)).map(|it| it.what)
    }

    /// What scontrol takes for the file's value. It cannot unset every key, so some get the value
    /// that has the same effect.
    fn value(&self, partition: &Partition, key: &str) -> Option<String> {
        if key == "State" || ONLY_IN_FILES.contains(&key) {
            return None;
        }
        let written = partition.get(key).or(values::default(Section::Partition, key, self.release));
        let central = |default| self.conf.get(key).unwrap_or(default);
        let has_mode =
            |word: &&str| !matches!(&*word.to_lowercase(), "gang" | "within" | "priority");
        let has_rival = |key: &str| {
            let mut keys = partition.settings().map(|it| &it.key);
            keys.any(|other| other.starts_with(&key[..6]) && !other.ends_with("GPU"))
        };
        let value = match (key, written) {
            ("Nodes", _) => return Some(hostlist::fold(partition.members())),
            (_, Some(value)) => value,
            ("DefaultTime", _) => partition.get("MaxTime").unwrap_or("UNLIMITED"),
            ("OverTimeLimit", _) => central("0"),
            ("DisableRootJobs", _) => central("NO"),
            ("PreemptMode", _) => {
                central("").split(',').find(has_mode).filter(|it| !it.is_empty()).unwrap_or("OFF")
            }
            ("Priority", _) => "1",
            ("CpuBind", _) => "off",
            ("Exclusive", _) => "NO",
            // The amounts for a CPU and for a node are one value to Slurm.
            _ if key.contains("Mem") && has_rival(key) => return None,
            _ if key.contains("Mem") => "0",
            _ => "",
        };
        let is_switch = values::kind(Section::Partition, key) == values::Kind::Bool;
        Some(match values::boolean(value).filter(|_| is_switch) {
            Some(is_on) => if is_on { "YES" } else { "NO" }.into(),
            None => value.into(),
        })
    }
}
