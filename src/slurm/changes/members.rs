//! Differences in nodes, their devices, partitions and topology.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use itertools::Itertools;

use super::{Changed, Difference, Effect, What, changed, effect};
use crate::slurm::gres::{Devices, Line};
use crate::slurm::keys::Section;
use crate::slurm::{Conf, ConfSet, File, Hardware, Node, Partition, Record, Release, hostlist};

pub(super) fn compare(old: &ConfSet, new: &ConfSet, release: Release) -> Vec<Difference> {
    let (was, is) = (old.slurm.nodes(), new.slurm.nodes());
    let (added, removed) = (missing(is.keys(), was.keys()), missing(was.keys(), is.keys()));
    let moved: HashSet<String> = added.iter().chain(&removed).cloned().collect();
    let mut found = Vec::new();
    if !added.is_empty() {
        let difference = Difference::new(What::NodesAdded(added), effect::members(release));
        found.push(difference.about_membership(true));
    }
    if !removed.is_empty() {
        let rule = (effect::members(release).0, "Slurm kills the jobs on a node that is removed");
        found.push(Difference::new(What::NodesRemoved(removed), rule).about_membership(true));
    }
    found.extend(nodes(old, new, release));
    found.extend(partitions(&old.slurm, &new.slurm, &moved, release));
    found.extend(lines(File::Slurm, [Some(&old.slurm), Some(&new.slurm)], &moved));
    found.extend(lines(File::Topology, [old.topology.as_ref(), new.topology.as_ref()], &moved));
    found
}

/// The `names` that are not among `others`.
fn missing<'a>(
    names: impl IntoIterator<Item = &'a String>,
    others: impl IntoIterator<Item = &'a String>,
) -> Vec<String> {
    let others: HashSet<_> = others.into_iter().collect();
    names.into_iter().filter(|name| !others.contains(name)).cloned().collect()
}

fn nodes(old: &ConfSet, new: &ConfSet, release: Release) -> Vec<Difference> {
    let devices = [Devices::new(old), Devices::new(new)];
    let mut by_key = BTreeMap::<(File, &str), Vec<String>>::new();
    for (name, is) in new.slurm.nodes() {
        let Some(was) = old.slurm.nodes().get(name) else { continue };
        let mut note = |file, key| by_key.entry((file, key)).or_default().push(name.clone());
        node_keys(name, was, is, release).into_iter().for_each(|key| note(File::Slurm, key));
        // A node makes no use of devices that slurm.conf does not declare.
        if was.get("Gres").or(is.get("Gres")).is_some() {
            device_keys(name, [was, is], &devices)
                .into_iter()
                .for_each(|key| note(File::Gres, key));
        }
    }
    let differences = by_key.into_iter().map(|((file, key), names)| {
        let rule =
            if file == File::Gres { effect::device(key) } else { effect::node(key, release) };
        Difference::new(What::NodesChanged { names, file, key: key.into() }, rule)
    });
    differences.collect()
}

/// The keys in which a node differs.
fn node_keys<'a>(name: &str, old: &'a Node, new: &'a Node, release: Release) -> Vec<&'a str> {
    // What Slurm derives from several keys, or from the name.
    let derived = |node: &Node| {
        let Hardware { cpus, boards, sockets, cores_per_socket, threads_per_core } =
            node.hardware();
        let host = node.get("NodeHostname").unwrap_or(name);
        // The order of a resource's types stays: slurmd numbers the devices by it.
        let gres = node.gres().into_iter().filter(|it| it.count > 0);
        [
            ("CPUs", cpus.to_string()),
            ("Boards", boards.to_string()),
            ("Sockets", sockets.to_string()),
            ("CoresPerSocket", cores_per_socket.to_string()),
            ("ThreadsPerCore", threads_per_core.to_string()),
            ("Gres", gres.sorted_by_key(|it| it.name.to_lowercase()).join(",").to_lowercase()),
            ("NodeHostname", host.into()),
            ("NodeAddr", node.get("NodeAddr").unwrap_or(host).into()),
        ]
    };
    let (was, is) = (derived(old), derived(new));
    let is_derived =
        |key: &str| matches!(key, "Procs" | "SocketsPerBoard") || was.iter().any(|it| it.0 == key);
    let plain = changed(Section::Node, [&mut old.settings(), &mut new.settings()], release);
    let plain = plain.into_iter().map(|it| it.key).filter(|key| !is_derived(key));
    was.iter().zip(&is).filter(|(was, is)| was != is).map(|(was, _)| was.0).chain(plain).collect()
}

/// The keys of gres.conf in which a node differs.
fn device_keys(node: &str, declared: [&Node; 2], sides: &[Devices; 2]) -> Vec<&'static str> {
    // For each resource and file, the value of a key; resources without files are counted.
    let described = |devices: &Devices, names: &[&str]| {
        let mut values = BTreeSet::new();
        for line in devices.lines(node) {
            let Some(name) = line.name() else { continue };
            let mut value =
                names.iter().find_map(|key| line.record.get(key)).map(str::to_lowercase);
            if names == ["Count"] {
                let shares = line.count() / line.files.len().max(1) as u64;
                value = (line.files.is_empty() || shares != 1).then(|| shares.to_string());
            }
            let files = line.files.iter().cloned().pad_using(1, |_| String::new());
            if names.is_empty() || value.is_some() {
                values.extend(files.map(|file| (name.to_owned(), file, value.clone())));
            }
        }
        values
    };
    let differs = |names: &[&str]| described(&sides[0], names) != described(&sides[1], names);
    let [was, is] =
        sides.each_ref().map(|it| it.auto_detect(node).map(|it| it.value.to_lowercase()));
    let mut keys = Vec::from_iter((was != is).then_some("AutoDetect"));
    let [was, is] = [0, 1].map(|side| numbered_files(node, declared[side], &sides[side]));
    if differs(&[]) || was != is {
        keys.push("File");
    } else {
        let others: [&[&str]; 5] =
            [&["Count"], &["Type"], &["Cores", "CPUs"], &["Links", "Link"], &["Flags"]];
        keys.extend(others.into_iter().filter(|names| differs(names)).map(|names| names[0]));
    }
    keys
}

/// Each resource's files, in the order in which slurmd numbers them: by their type's place in the
/// node's `Gres`, then as gres.conf lists them. A job holds its devices by these numbers.
fn numbered_files<'a>(name: &str, node: &Node, devices: &'a Devices) -> Vec<&'a String> {
    let declared = node.gres();
    let place = |line: &&Line| {
        let [resource, kind] =
            [line.name(), line.record.get("Type")].map(|it| it.map(str::to_lowercase));
        let own = declared.iter().filter(|it| Some(it.name.to_lowercase()) == resource);
        let place =
            own.filter_map(|it| it.kind.as_deref()).position(|it| Some(it.to_lowercase()) == kind);
        (resource, place)
    };
    devices.lines(name).sorted_by_cached_key(place).flat_map(|line| &line.files).collect()
}

/// `moved` has the nodes that join or leave the cluster.
pub(super) fn partitions(
    old: &Conf,
    new: &Conf,
    moved: &HashSet<String>,
    release: Release,
) -> Vec<Difference> {
    let all_moved = |nodes: &[String]| nodes.iter().all(|node| moved.contains(node));
    let moves_along = |it: &Partition| !it.members().is_empty() && all_moved(it.members());
    let keeps_partitions = new.has_word("ReconfigFlags", "KeepPartInfo");
    let mut found = Vec::new();
    for (name, is) in new.partitions() {
        let Some(was) = old.partitions().get(name) else {
            let added = Difference::new(What::PartitionAdded(name.clone()), effect::RECONFIGURE);
            found.push(added.about_membership(moves_along(is)));
            continue;
        };
        let keys = changed(Section::Partition, [&mut was.settings(), &mut is.settings()], release);
        for Changed { key, written: [old, new], .. } in
            keys.into_iter().filter(|it| it.key != "Nodes")
        {
            let what = What::PartitionChanged { name: name.clone(), key: key.into(), old, new };
            found.push(Difference::new(what, effect::partition(key, keeps_partitions, release)));
        }
        let (joined, left) =
            (missing(is.members(), was.members()), missing(was.members(), is.members()));
        if !joined.is_empty() || !left.is_empty() {
            let membership = all_moved(&joined) && all_moved(&left);
            let what = What::PartitionMembers { name: name.clone(), joined, left };
            found.push(Difference::new(what, effect::RECONFIGURE).about_membership(membership));
        }
    }
    for (name, was) in old.partitions() {
        if !new.partitions().contains_key(name) {
            let rule = (Effect::Reconfigure, "Slurm kills the jobs of a partition that is removed");
            let removed = Difference::new(What::PartitionRemoved(name.clone()), rule);
            found.push(removed.about_membership(moves_along(was)));
        }
    }
    found
}

/// Compares the lines that are about neither nodes nor partitions.
fn lines(file: File, sides: [Option<&Conf>; 2], moved: &HashSet<String>) -> Vec<Difference> {
    let records = sides.map(|conf| conf.map(Conf::records).unwrap_or_default());
    let heads = records.into_iter().flatten().map(|record| &*record.head.key).unique();
    let heads = heads.filter(|key| !matches!(*key, "NodeName" | "PartitionName" | "NodeSet"));
    let differences = heads.filter_map(|key| {
        let agree = |without: &HashSet<String>| {
            let [old, new] = records.map(|records| {
                let lines = records.iter().filter(|record| record.head.key == key);
                lines.map(|record| line_meaning(record, without)).collect::<BTreeSet<_>>()
            });
            old == new
        };
        (!agree(&HashSet::new())).then(|| {
            Difference::new(What::LinesChanged { file, key: key.into() }, effect::RECONFIGURE)
                .about_membership(agree(moved))
        })
    });
    differences.collect()
}

fn line_meaning<'a>(record: &'a Record, without: &HashSet<String>) -> BTreeMap<&'a str, String> {
    let settings = record.settings.iter().chain([&record.head]).map(|setting| {
        let value = match (&*setting.key, hostlist::expand(&setting.value)) {
            ("Nodes" | "DownNodes" | "Switches", Ok(names)) => {
                hostlist::fold(names.iter().filter(|name| !without.contains(*name)))
            }
            _ => setting.value.clone(),
        };
        (&*setting.key, value)
    });
    settings.collect()
}
