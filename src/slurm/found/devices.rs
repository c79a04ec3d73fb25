//! Each node's lines of gres.conf, which a site may keep in a different file on every node.

use std::collections::HashMap;

use itertools::Itertools;

use super::{Evidence, Found};
use crate::slurm::lines::{Settings, settings_of};
use crate::slurm::{Conf, Devices, File, hostlist};

pub fn add(found: &mut Found, evidence: &Evidence) {
    // One file may name every node, and be on every node, so each is indexed only once.
    let mut indexed = HashMap::new();
    let mut own = HashMap::new();
    for (&name, files) in &evidence.nodes {
        let Some(conf) = files.get(&File::Gres) else { continue };
        let text = identity(conf);
        indexed.entry(text.clone()).or_insert_with(|| Devices::of_file(conf));
        own.insert(name, text);
    }
    let mut like = HashMap::new();
    for (name, node) in found.nodes.iter().rev() {
        like.extend(node.config.get("Gres").cloned().zip(own.get(&**name)));
    }
    let central = evidence.controller.get(&File::Gres).map(Devices::of_file);
    for (name, node) in &mut found.nodes {
        let Some(gres) = node.config.get("Gres") else { continue };
        node.devices = if evidence.nodes.contains_key(&**name) {
            own.get(&**name).map(|text| of_node(&indexed[text], name)).unwrap_or_default()
        } else {
            // It most likely has the file of a node with the same resources.
            let files = like.get(gres).map(|text| &indexed[*text]).into_iter().chain(&central);
            let mut guesses = files.map(|devices| of_node(devices, name));
            guesses.find(|lines| !lines.is_empty()).unwrap_or_else(|| node.usual_devices())
        };
    }
}

/// The same for files that say the same.
fn identity(conf: &Conf) -> String {
    let settings = conf.settings().iter().chain(conf.records().iter().flat_map(|it| it.all()));
    settings.map(|it| format!("{}={}", it.key, it.value)).join("\n")
}

/// A node's lines, without its name. Neighbours that differ only in their file are one.
pub fn of_node(devices: &Devices, node: &str) -> Vec<Settings> {
    let named = devices.lines(node).filter(|line| line.name().is_some()).map(|line| {
        let all = line.record.all().filter(|it| !matches!(&*it.key, "NodeName" | "AutoDetect"));
        let mut settings = settings_of(all);
        let has_own_count = matches!(line.name(), Some("mps" | "shard"));
        if !line.files.is_empty() && !has_own_count {
            settings.shift_remove("Count");
        }
        let stands_alone = has_own_count || settings.keys().any(|it| it.starts_with("Link"));
        let is_listed = !stands_alone && settings.shift_remove("File").is_some();
        (settings, if is_listed { line.files.clone() } else { Vec::new() })
    });
    let mut joined = Vec::<(Settings, Vec<String>)>::new();
    for (settings, files) in named {
        match joined.last_mut() {
            Some((last, listed))
                if *last == settings && !listed.is_empty() && !files.is_empty() =>
            {
                listed.extend(files);
            }
            _ => joined.push((settings, files)),
        }
    }
    let lines = joined.into_iter().map(|(mut settings, files)| {
        settings
            .extend((!files.is_empty()).then(|| ("File".into(), hostlist::fold_in_order(&files))));
        settings
    });
    devices.auto_detect(node).map(|it| settings_of([it])).into_iter().chain(lines).collect()
}
