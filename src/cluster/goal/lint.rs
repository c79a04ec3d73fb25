//! Findings about the rendered files, placed where the inventory causes them.

use std::collections::HashMap;

use itertools::Itertools;

use super::site_files;
use crate::cluster::model::{Cluster, Member, Override, Overrides};
use crate::cluster::state::Observation;
use crate::diagnostic::{Diagnostic, Diagnostics, Kind, Place};
use crate::slurm::keys::{self, Section, Status};
use crate::slurm::{self, Difference, Effect, File, Finding, Release, Subject, What};

pub fn placed(cluster: &Cluster, findings: Vec<Finding>, release: Release) -> Diagnostics {
    let nodes = cluster.nodes().map(|node| (&*node.name, node)).collect();
    let placed = findings.into_iter().map(|Finding { mut diagnostic, subject }| {
        // The site chose that folder before, and it cannot move.
        if cluster.is_imported && subject.key.as_deref() == Some("StateSaveLocation") {
            diagnostic.kind = Kind::Warning;
        }
        let own = diagnostic.place.clone();
        diagnostic.at(origin(cluster, &nodes, &subject, release).or(own.as_ref()))
    });
    placed.collect()
}

/// `None` for what a template says by itself, which is shown in the rendered text.
fn origin<'a>(
    cluster: &'a Cluster,
    nodes: &HashMap<&str, &'a Member>,
    subject: &Subject,
    release: Release,
) -> Option<&'a Place> {
    let key = subject.key.as_deref()?;
    let (section, overrides) = if let Some(name) = &subject.partition {
        let partition = cluster.partitions.as_ref()?.iter().find(|it| it.name == *name)?;
        if partition.config.get(key).is_none() {
            return partition.place.as_ref();
        }
        (Section::Partition, &partition.config)
    } else if let Some(name) = subject.nodes.first() {
        let declared = &nodes.get(&**name)?.hardware;
        match subject.device {
            Some(index) => return declared.devices.as_ref()?.get(index)?.get(key)?.place.as_ref(),
            None => (Section::Node, &declared.config),
        }
    } else if matches!(key, "ClusterName" | "StateSaveLocation") {
        return place_of(cluster, subject.file, key);
    } else {
        (subject.file.into(), overrides(cluster, subject.file)?)
    };
    let Override { key_place, place, .. } = overrides.get(key)?;
    let is_about_key = keys::status(section, key, release) != Status::Read;
    if is_about_key { key_place.as_ref() } else { place.as_ref() }
}

fn overrides(cluster: &Cluster, file: File) -> Option<&Overrides> {
    match file {
        File::Slurm => Some(&cluster.slurm_config),
        File::Cgroup => Some(&cluster.cgroup_config),
        File::Slurmdbd => Some(&cluster.dbd_config),
        File::Gres | File::Topology => None,
    }
}

/// Where the inventory sets a key of a whole file.
pub fn place_of<'a>(cluster: &'a Cluster, file: File, key: &str) -> Option<&'a Place> {
    match key {
        "ClusterName" => cluster.name.place.as_ref(),
        "StateSaveLocation" => cluster.state_dir.place.as_ref(),
        _ => overrides(cluster, file)?.get(key)?.place.as_ref(),
    }
}

/// Where the inventory causes what Slurm complains of: the setting or the file that its words name,
/// or else the only one that changes.
pub fn place_of_complaint<'a>(
    cluster: &'a Cluster,
    differences: &[Difference],
    words: &[String],
) -> Option<&'a Place> {
    let said = words.join(" ").to_lowercase();
    let is_said = |text: &&String| text.len() > 2 && said.contains(&text.to_lowercase());
    let placed = differences.iter().filter_map(|it| {
        let names = match &it.what {
            What::Setting { key, new, .. } => [Some(key), new.as_ref()],
            What::PartitionChanged { key, new, .. } => [Some(key), new.as_ref()],
            What::NodesChanged { key, .. } => [Some(key), None],
            What::SiteFile { name, .. } | What::PartitionAdded(name) => [Some(name), None],
            _ => [None; 2],
        };
        Some((place_of_difference(cluster, &it.what)?, names.iter().flatten().any(is_said)))
    });
    let placed = placed.collect_vec();
    let file = cluster.site_files.iter().find(|file| is_said(&&file.name));
    let named = placed.iter().find(|(_, is_named)| *is_named).map(|(place, _)| *place);
    let only = placed.iter().map(|(place, _)| *place).all_equal_value().ok();
    file.and_then(|it| it.place.as_ref()).or(named).or(only)
}

fn place_of_difference<'a>(cluster: &'a Cluster, what: &What) -> Option<&'a Place> {
    let partition = |name: &str| cluster.partitions.as_ref()?.iter().find(|it| it.name == name);
    match what {
        What::Setting { file, key, .. } => place_of(cluster, *file, key),
        What::SiteFile { name, .. } => site_files::place_of(cluster, name),
        What::PartitionChanged { name, key, .. } => {
            partition(name)?.config.get(key)?.place.as_ref()
        }
        What::PartitionAdded(name) | What::PartitionMembers { name, .. } => {
            partition(name)?.place.as_ref()
        }
        What::NodesChanged { names, file, key } => {
            let node =
                cluster.nodes().find(|node| names.first() == Some(&node.name.to_string()))?;
            let mut lines = node.hardware.devices.iter().flatten();
            let declared = match file {
                File::Gres => lines.find_map(|line| line.get(key)),
                _ => node.hardware.config.get(key),
            };
            declared?.place.as_ref()
        }
        _ => None,
    }
}

/// Why a difference cannot be made, now or by an upgrade.
pub fn refusal(
    cluster: &Cluster,
    difference: &Difference,
    seen: &Observation,
) -> Option<Diagnostic> {
    let Difference { what, effect, reason, .. } = difference;
    let jobs = seen.queue.as_ref().map(|queue| &queue.jobs);
    let attempt = seen.record.as_ref().and_then(|record| record.attempt.as_ref());
    let advice = match (effect, jobs) {
        (Effect::Refused { advice, .. }, _) => (*advice).into(),
        (Effect::EmptyCluster, None) => "start a controller, to show that no job is left".into(),
        (Effect::EmptyCluster, Some(jobs)) if !jobs.is_empty() => format!(
            "undo the change, or apply it once no job is running or pending. The queue has {} ({}).",
            jobs.len(),
            jobs.iter().take(5).map(|job| &job.id).join(", "),
        ),
        (Effect::EmptyNodes, _) => match &seen.queue {
            Some(queue) => slurm::how_to_empty(queue.nodes.values(), &queue.jobs)?,
            // A killed run found the nodes empty, and stopped the controllers.
            None if attempt.is_some_and(|it| what.gives_controllers_of(&it.to.parse().slurm)) => {
                return None;
            }
            None => "undo the change and apply, so that a controller can show the jobs".into(),
        },
        _ => return None,
    };
    let place = place_of_difference(cluster, what);
    Some(Diagnostic::error(format!("refused: {what}: {reason}")).at(place).with_hint(advice))
}
