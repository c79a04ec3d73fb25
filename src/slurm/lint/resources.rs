//! Checks that slurm.conf and gres.conf agree on GPUs and other generic resources.

use itertools::Itertools;

use super::{Finding, Subject, error};
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::slurm::gres::{self, Devices, Line};
use crate::slurm::{Conf, ConfSet, File, Gres, Record, hostlist};

pub(super) fn check(files: &ConfSet, found: &mut Vec<Finding>) {
    for conf in files.files().filter(|conf| conf.file() == File::Gres) {
        conf.records().iter().for_each(|record| check_line(record, &files.slurm, found));
    }
    // Counts cannot be compared while part of a file is unread.
    let complete = files.files().all(|conf| conf.includes().is_empty());
    let types = files.slurm.get("GresTypes").unwrap_or_default();
    let devices = Devices::new(files);
    for (name, node) in files.slurm.nodes() {
        let Some(setting) = node.setting("Gres").filter(|it| !it.value.is_empty()) else {
            continue;
        };
        let mut problems = Vec::new();
        let entries = setting.value.split(',').map(str::parse::<Gres>);
        let declared: Vec<Gres> =
            entries.filter_map(|entry| entry.map_err(|it| problems.push(it)).ok()).collect();
        let resources = declared.iter().map(|entry| &*entry.name).unique();
        for resource in resources.filter(|_| complete) {
            if !types.split(',').any(|listed| listed.eq_ignore_ascii_case(resource)) {
                let message = format!("`GresTypes` does not list `{resource}`");
                problems.push(error(message, "add it there, or Slurm ignores the resource"));
            }
            let entries = declared.iter().filter(|entry| entry.name == resource).collect_vec();
            let lines = devices.lines(name).filter(|it| it.name() == Some(resource)).collect_vec();
            let is_detected = resource == "gpu" && devices.auto_detect(name).is_some();
            problems.extend(mismatch(resource, &entries, &lines, is_detected));
        }
        let subject = Subject::nodes(File::Slurm, vec![name.clone()]);
        found.extend(problems.into_iter().map(|problem| subject.finding(setting, problem)));
    }
}

fn check_line(record: &Record, slurm: &Conf, found: &mut Vec<Finding>) {
    let mut subject = Subject::file(File::Gres);
    let mut expand = |key| {
        let setting = record.setting(key)?;
        let list = hostlist::expand(&setting.value).map_err(|error| {
            let problems = Diagnostics::of(&error).into_iter();
            found.extend(problems.map(|it| Subject::file(File::Gres).finding(setting, it)));
        });
        Some((setting, list.ok()?))
    };
    let (nodes, files) = (expand("NodeName"), expand("File").or_else(|| expand("Files")));
    if let Some((setting, nodes)) = nodes {
        let unknown = nodes.iter().filter(|node| !slurm.nodes().contains_key(*node));
        let unknown = unknown.cloned().collect_vec();
        if !unknown.is_empty() && slurm.includes().is_empty() {
            let warning = Diagnostic::warning("in gres.conf, but not in slurm.conf")
                .with_hint("remove or correct these names");
            found.push(Subject::nodes(File::Gres, unknown).finding(setting, warning));
        }
        subject.nodes = nodes;
    }
    if record.get("Name").or(record.get("AutoDetect")).is_none() {
        let problem = error("this line names no resource", "add `Name=gpu`, or `AutoDetect`");
        found.push(subject.finding(&record.head, problem));
    }
    let Some(setting) = record.setting("Count") else { return };
    // These split each device into `Count` shares.
    let is_shared = matches!(record.get("Name"), Some("mps" | "shard"));
    let problem = match (gres::count(&setting.value), files) {
        (None, _) => error(format!("`{}` is not a count", setting.value), "write a whole number"),
        (Some(count), Some((_, files))) if !is_shared && count != files.len() as u64 => {
            let message = format!("`Count` is {count}, but `File` names {} devices", files.len());
            error(message, "remove `Count`: Slurm counts the files")
        }
        _ => return,
    };
    found.push(subject.finding(setting, problem));
}

/// Compares one resource of one node in the two files.
fn mismatch(
    resource: &str,
    entries: &[&Gres],
    lines: &[&Line],
    detected: bool,
) -> Option<Diagnostic> {
    let total = |counts: &mut dyn Iterator<Item = u64>| counts.fold(0, u64::saturating_add);
    let declared = total(&mut entries.iter().map(|entry| entry.count));
    if let Some(file) = lines.iter().flat_map(|line| &line.files).duplicates().min() {
        return Some(error(format!("gres.conf lists {file} twice"), "list each device once"));
    }
    if entries.iter().map(|entry| entry.kind.is_some()).dedup().count() > 1 {
        let message = format!("`{resource}` is declared both with and without a type");
        return Some(error(message, "give every entry a type"));
    }
    // Detection adds the devices that the lines leave out.
    if detected {
        return None;
    }
    if resource == "gpu" && declared > 0 && lines.iter().all(|line| line.files.is_empty()) {
        let hint = "give gres.conf a `Name=gpu File=...` line for them, or `AutoDetect`";
        return Some(error("gres.conf names no device files for the GPUs", hint));
    }
    if lines.is_empty() {
        return None;
    }
    entries.iter().map(|entry| entry.kind.as_deref()).unique().find_map(|kind| {
        let wanted = entries.iter().filter(|entry| entry.kind.as_deref() == kind);
        let wanted = total(&mut wanted.map(|entry| entry.count));
        let given = lines.iter().filter(|line| match (kind, line.record.get("Type")) {
            (Some(kind), Some(given)) => kind.eq_ignore_ascii_case(given),
            (kind, _) => kind.is_none(),
        });
        let given = total(&mut given.map(|line| line.count()));
        let what = kind.map_or(resource.into(), |kind| format!("{resource}:{kind}"));
        let message =
            format!("slurm.conf declares {wanted} of `{what}`, but gres.conf has {given}");
        match given.cmp(&wanted) {
            std::cmp::Ordering::Less => {
                Some(error(message, "Slurm would drain the nodes; make the counts and types agree"))
            }
            std::cmp::Ordering::Greater => Some(
                Diagnostic::warning(message)
                    .with_hint("Slurm leaves the rest unused; make them agree"),
            ),
            std::cmp::Ordering::Equal => None,
        }
    })
}
