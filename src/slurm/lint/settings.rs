//! Checks of keys and values, one by one and against each other.

use std::collections::HashSet;

use itertools::Itertools;

use super::{Finding, Subject, error};
use crate::diagnostic::Diagnostic;
use crate::slurm::keys::{self, Section};
use crate::slurm::{Conf, ConfSet, File, Release, Setting, hostlist, values};

pub(super) fn check_lines(conf: &Conf, release: Release, found: &mut Vec<Finding>) {
    let file = conf.file();
    check_settings(file.into(), conf.settings(), &Subject::file(file), release, found);
    for record in conf.records() {
        let head = &record.head;
        let subject = match &*head.key {
            "NodeName" => Subject::nodes(file, hostlist::expand(&head.value).unwrap_or_default()),
            "PartitionName" => Subject::partition(&head.value),
            _ => Subject::file(file),
        };
        found.extend(
            keys::key_problem(file, &head.key, release).map(|it| subject.finding(head, it)),
        );
        if let Some(section) = file.section_after(&head.key) {
            check_settings(section, &record.settings, &subject, release, found);
        }
    }
}

fn check_settings(
    section: Section,
    settings: &[Setting],
    subject: &Subject,
    release: Release,
    found: &mut Vec<Finding>,
) {
    let mut seen = HashSet::new();
    for setting in settings {
        let Setting { key, value, .. } = setting;
        let repeats = !seen.insert(&**key) && !keys::may_repeat(key, release);
        let problem = leftover(setting)
            .or_else(|| keys::key_problem(section, key, release))
            .or_else(|| values::problem(section, key, value, release))
            .or_else(|| release_problem(setting, release))
            .or_else(|| {
                let warning = || Diagnostic::warning(format!("`{key}` is set more than once"));
                repeats.then(|| warning().with_hint("Slurm uses the last; remove the others"))
            });
        found.extend(problem.map(|problem| subject.finding(setting, problem)));
    }
    let set =
        |key| settings.iter().rfind(|it| it.key == key && !it.value.eq_ignore_ascii_case("ALL"));
    for (ignored, winner) in keys::EXCLUSIVE {
        if let (Some(setting), Some(_)) = (set(ignored), set(winner)) {
            let message = format!("Slurm ignores `{ignored}`, because `{winner}` is set too");
            found.push(subject.finding(setting, error(message, "keep one of the two")));
        }
    }
}

/// The one value of a removed key that Slurm still lets pass.
fn leftover(Setting { key, value, .. }: &Setting) -> Option<Diagnostic> {
    (key == "FastSchedule" && value == "1")
        .then(|| Diagnostic::warning("Slurm ignores `FastSchedule=1`").with_hint("remove it"))
}

/// Values that only some releases have.
fn release_problem(Setting { key, value, .. }: &Setting, release: Release) -> Option<Diagnostic> {
    let lower = value.to_ascii_lowercase();
    let since = match (&**key, &*lower) {
        ("CgroupPlugin", "disabled") => Release::V24_05,
        ("AutoDetect", "nvidia") => Release::V24_11,
        ("AutoDetect", "full") => Release::V26_05,
        _ => return None,
    };
    (release < since).then(|| {
        let message = format!("Slurm {release} does not have `{key}={value}` yet");
        error(message, format!("choose another value until the cluster runs Slurm {since}"))
    })
}

/// Checks the settings of slurm.conf that name the cluster, or depend on others.
pub(super) fn check_cluster(files: &ConfSet, found: &mut Vec<Finding>) {
    let (conf, subject) = (&files.slurm, Subject::file(File::Slurm));
    let mut report = |key: &str, diagnostic: Diagnostic| match conf.setting(key) {
        Some(setting) => found.push(subject.finding(setting, diagnostic)),
        // An unread file may have it.
        None if !conf.includes().is_empty() => {}
        None => found.push(Finding {
            diagnostic: diagnostic.at(&conf.source().at_line(1)),
            subject: Subject { key: Some(key.into()), ..subject.clone() },
        }),
    };
    if let Some(problem) = cluster_name_problem(conf.get("ClusterName")) {
        report("ClusterName", problem);
    }
    let controllers = conf.controllers();
    if controllers.is_empty() {
        report("SlurmctldHost", error("slurm.conf names no controller", "add `SlurmctldHost`"));
    }
    for name in controllers.iter().map(|controller| &controller.name).duplicates() {
        let message = format!("the controller {name} is listed twice");
        report("SlurmctldHost", error(message, "list each controller once"));
    }
    for key in ["SlurmctldPort", "SrunPortRange"] {
        if let Some(value) = conf.get(key).filter(|value| values::ports(value).is_none()) {
            let message = format!("`{key}={value}` is not a port or a range of ports");
            report(key, error(message, "write ports from 1 to 65535, a range as `60001-63000`"));
        }
    }
    let uses = |key, plugin| conf.get(key).is_some_and(|it| values::plugins(it).contains(&plugin));
    if !conf.includes().is_empty() {
        return;
    }
    let nodes = conf.nodes().len();
    if conf.get("MaxNodeCount").and_then(values::number).is_some_and(|most| most < nodes as u64) {
        report(
            "MaxNodeCount",
            error(format!("`MaxNodeCount` is below the {nodes} nodes"), "raise it"),
        );
    }
    if files.topology.is_none()
        && let Some(plugin) =
            ["tree", "block", "ring"].into_iter().find(|it| uses("TopologyPlugin", *it))
    {
        let hint = "give the nodes an `ib_switch`, or topology.conf its lines in `slurm_extra_lines`. \
                    With a topology.yaml, leave this key out.";
        report("TopologyPlugin", error(format!("`topology/{plugin}` needs a topology.conf"), hint));
    }
    if conf.demands_associations() && !uses("AccountingStorageType", "slurmdbd") {
        let message = "`AccountingStorageEnforce` needs an accounting database";
        let warning = Diagnostic::warning(message).with_hint("add slurmdbd, or remove the key");
        report("AccountingStorageEnforce", warning);
    }
    if let Some(setting) = files.cgroup.setting("ConstrainDevices")
        && values::boolean(&setting.value) == Some(true)
        && !uses("TaskPlugin", "cgroup")
    {
        let warning = Diagnostic::warning("`ConstrainDevices` has no effect: jobs see every GPU")
            .with_hint("add `task/cgroup` to `TaskPlugin` in slurm.conf");
        found.push(Subject::file(File::Cgroup).finding(setting, warning));
    }
}

/// The name becomes part of the database's table names.
fn cluster_name_problem(name: Option<&str>) -> Option<Diagnostic> {
    let Some(name) = name else {
        return Some(error("slurm.conf does not name the cluster", "add `ClusterName`"));
    };
    let allowed = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    if name.is_empty() || name.len() > 40 || !name.chars().all(allowed) {
        let hint = "use up to 40 lower-case letters, digits, `-`, `_` and `.`";
        return Some(error(format!("`{name}` cannot be a cluster's name"), hint));
    }
    let lower = name.to_ascii_lowercase();
    (lower != name).then(|| {
        Diagnostic::warning(format!("Slurm will call the cluster `{lower}`, not `{name}`"))
            .with_hint("write the name in lower case")
    })
}
