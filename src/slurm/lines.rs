//! What the lines of Slurm's files say, in the form in which they are written.

use indexmap::IndexMap;
use itertools::Itertools;

use super::{Setting, hostlist, values};

/// Slurm's keys and their values, not yet escaped.
pub type Settings = IndexMap<String, String>;

#[derive(Clone, Debug, Default)]
pub struct Node {
    /// The keys that describe its hardware come first.
    pub config: Settings,
    /// Its lines of gres.conf.
    pub devices: Vec<Settings>,
    /// Its switch in topology.conf.
    pub switch: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Partition {
    pub nodes: Vec<String>,
    pub config: Settings,
}

impl Partition {
    pub fn is_default(&self) -> bool {
        self.config.get("Default").and_then(|it| values::boolean(it)) == Some(true)
    }
}

/// Of two settings of one key, the later counts.
pub fn settings_of<'a>(parsed: impl IntoIterator<Item = &'a Setting>) -> Settings {
    parsed.into_iter().map(|it| (it.key.clone(), it.value.clone())).collect()
}

/// The names that share each value, in the order of their first appearance. A name's own
/// values stay in their order, which numbers a node's devices.
pub fn group_by_settings<'a>(
    all: impl Iterator<Item = (&'a String, &'a Settings)>,
) -> Vec<(String, &'a Settings)> {
    let mut groups = IndexMap::<_, (Vec<_>, _)>::new();
    let mut last = None;
    for (name, settings) in all {
        let after = last.filter(|&(it, _)| it == name).map(|(_, index)| index);
        let mut key = (settings.iter().collect_vec(), 0);
        while groups.get_index_of(&key).is_some_and(|index| Some(index) <= after) {
            key.1 += 1;
        }
        let group = groups.entry(key);
        last = Some((name, group.index()));
        group.or_insert((Vec::new(), settings)).0.push(name);
    }
    groups.into_values().map(|(names, settings)| (hostlist::fold(names), settings)).collect()
}
