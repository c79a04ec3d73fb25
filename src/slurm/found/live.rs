//! What admins have changed with scontrol. A controller forgets it when it rereads its files.

use std::collections::HashSet;

use indexmap::IndexMap;
use itertools::Itertools;

use super::{Found, Report};
use crate::diagnostic::Diagnostic;
use crate::slurm::keys::{self, Section};
use crate::slurm::lines::{Partition, Settings};
use crate::slurm::output::Fields;
use crate::slurm::{Conf, hostlist, values};

/// scontrol cannot change these keys of a partition, or prints them in another form.
const ONLY_IN_FILES: [&str; 7] = [
    "Nodes",
    "CpuBind",
    "SelectTypeParameters",
    "ResumeTimeout",
    "SuspendTime",
    "SuspendTimeout",
    "Topology",
];

pub fn lay_over(found: &mut Found, report: &Report, conf: &Conf) {
    let mut before = std::mem::take(&mut found.partitions);
    // The order is that of the file, so far as it has them.
    let rank = |name: &String| before.get_index_of(name).unwrap_or(usize::MAX);
    for (name, fields) in report.partitions.iter().sorted_by_key(|(name, _)| rank(name)) {
        let written = before.shift_remove(name);
        let mut partition = written.clone().unwrap_or_default();
        let changed = update_partition(&mut partition, fields, found, report).join(", ");
        found.partitions.insert(name.clone(), partition);
        let message = match written {
            None => format!("partition {name} was made at run time"),
            Some(_) if changed.is_empty() => continue,
            Some(_) => format!("partition {name} runs with another {changed}"),
        };
        found.notes.push(note(message).at(conf.partitions().get(name).map(|it| it.place())));
    }
    for name in before.keys() {
        let place = conf.partitions()[name].place();
        found.notes.push(note(format!("partition {name} was deleted at run time")).at(place));
    }
    update_nodes(found, report, conf);
}

fn note(message: String) -> Diagnostic {
    Diagnostic::warning(message).with_hint("the inventory has what the controller runs")
}

/// Returns the keys that have changed.
fn update_partition(
    partition: &mut Partition,
    fields: &Fields,
    found: &Found,
    report: &Report,
) -> Vec<&'static str> {
    let mut changed = Vec::new();
    for (key, live) in partition_settings(fields) {
        let meaning =
            |value: Option<&str>| values::meaning(Section::Partition, key, value, found.release);
        let written = partition.config.get(key).map(|value| as_printed(key, value));
        // Where a partition has no value of its own, scontrol may print the cluster's.
        let central = report.config.get(key).map(|value| as_printed(key, value));
        let is_inherited = central.is_some_and(|it| meaning(Some(&it)) == meaning(live));
        let is_same = match &written {
            Some(written) => meaning(Some(written)) == meaning(live),
            None => is_inherited || meaning(None) == meaning(live),
        };
        if !is_same {
            set(&mut partition.config, key, live);
            changed.push(key);
        }
    }
    for (one, other) in keys::EXCLUSIVE.into_iter().flat_map(|(a, b)| [(a, b), (b, a)]) {
        if changed.contains(&one) && partition.config.contains_key(one) {
            partition.config.shift_remove(other);
        }
    }
    if let Some(listed) = fields.get("Nodes").filter(|it| !it.eq_ignore_ascii_case("ALL"))
        && let Ok(mut nodes) = hostlist::expand(given("Nodes", listed).unwrap_or_default())
    {
        nodes.retain(|name| found.nodes.contains_key(name));
        if nodes.iter().collect::<HashSet<_>>() != partition.nodes.iter().collect() {
            partition.config.shift_remove("Nodes");
            partition.nodes = nodes;
            changed.push("list of nodes");
        }
    }
    changed
}

/// The fields that are keys of a PartitionName line. `None` is unset.
fn partition_settings(fields: &Fields) -> IndexMap<&'static str, Option<&str>> {
    let mut all = IndexMap::new();
    if let Some(defaults) = fields.get("JobDefaults") {
        all.extend([("DefCPUPerGPU", None), ("DefMemPerGPU", None)]);
        let pairs = defaults.split(',').filter_map(|it| it.split_once('='));
        all.extend(pairs.filter_map(|(key, value)| Some((known(key)?, Some(value)))));
    }
    let pairs = fields.iter().filter_map(|(key, value)| Some((known(key)?, given(key, value))));
    all.extend(pairs.filter(|(key, _)| !ONLY_IN_FILES.contains(key)));
    all
}

fn known(key: &str) -> Option<&'static str> {
    keys::canonical(Section::Partition, key)
}

fn given<'a>(key: &str, value: &'a str) -> Option<&'a str> {
    let is_unset = matches!(value, "" | "NONE" | "N/A" | "(null)")
        || (key.contains("Mem") && value == "UNLIMITED")
        || (key == "Exclusive" && value == "NO");
    (!is_unset).then_some(value)
}

fn as_printed(key: &str, value: &str) -> String {
    let has_no_count = ["yes", "force"].contains(&&*value.to_ascii_lowercase());
    if key == "OverSubscribe" && has_no_count { format!("{value}:4") } else { value.into() }
}

fn set(settings: &mut Settings, key: &str, value: Option<&str>) {
    match value {
        Some(value) => settings.insert(key.into(), value.into()),
        None => settings.shift_remove(key),
    };
}

fn update_nodes(found: &mut Found, report: &Report, conf: &Conf) {
    // A plugin adds features that no file has.
    let has_plugin = found.get("NodeFeaturesPlugins").is_some();
    let features = (!has_plugin).then_some(("Features", "AvailableFeatures"));
    for (key, field) in features.into_iter().chain([("Weight", "Weight")]) {
        let mut changed = Vec::new();
        for (name, node) in &mut found.nodes {
            let Some(live) = report.nodes.get(name).and_then(|it| it.get(field)) else { continue };
            let (live, written) = (given(key, live), node.config.get(key).map(|it| &**it));
            let meaning =
                |value: Option<&str>| values::meaning(Section::Node, key, value, found.release);
            if meaning(live) != meaning(written) {
                set(&mut node.config, key, live);
                changed.push(name);
            }
        }
        if let Some(first) = changed.first() {
            let message =
                format!("the controller has another `{key}` for {}", hostlist::fold(&changed));
            found.notes.push(note(message).at(conf.nodes()[*first].place()));
        }
    }
}
