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
        let problem = keys::key_problem(section, key, release)
            .or_else(|| values::problem(section, key, value))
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

/// Values that only some releases have.
fn release_problem(Setting { key, value, .. }: &Setting, release: Release) -> Option<Diagnostic> {
    let lower = value.to_ascii_lowercase();
    let since = match (&**key, &*lower) {
        ("SelectType", "select/cons_res") if release >= Release::V23_11 => {
            let message = format!("Slurm {release} no longer has `select/cons_res`");
            return Some(error(message, "use `select/cons_tres`, which keeps the running jobs"));
        }
        ("AuthType", "auth/slurm") | ("CredType", "cred/slurm") => Release::V23_11,
        ("TopologyPlugin", "topology/block") => Release::V23_11,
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
        if let Some(value) = conf.get(key).filter(|value| !is_port_range(value)) {
            let message = format!("`{key}={value}` is not a port or a range of ports");
            report(key, error(message, "write ports from 1 to 65535, a range as `60001-63000`"));
        }
    }
    let uses = |key, plugin| conf.get(key).is_some_and(|it| values::plugins(it).contains(&plugin));
    let preempts = conf.get("PreemptType").is_some_and(|it| values::plugins(it).next().is_some());
    let modes = conf.get("PreemptMode").unwrap_or("off").to_ascii_lowercase();
    if preempts && modes == "off" {
        let hint = "set `PreemptMode`, for example to REQUEUE";
        report("PreemptType", error("`PreemptType` cannot go with `PreemptMode=OFF`", hint));
    }
    if !preempts && !matches!(&*modes, "off" | "gang") && conf.includes().is_empty() {
        let hint = "set `PreemptType` to preempt/partition_prio or preempt/qos";
        report("PreemptMode", error("this `PreemptMode` needs a `PreemptType`", hint));
    }
    if !conf.includes().is_empty() {
        return;
    }
    let enforced = conf.get("AccountingStorageEnforce");
    if enforced.is_some_and(|it| !matches!(&*it.to_ascii_lowercase(), "none" | "0"))
        && !uses("AccountingStorageType", "slurmdbd")
    {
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
    let allowed = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_';
    if name.is_empty() || name.len() > 40 || !name.chars().all(allowed) {
        let hint = "use up to 40 lower-case letters, digits, `-` and `_`";
        return Some(error(format!("`{name}` cannot be a cluster's name"), hint));
    }
    let lower = name.to_ascii_lowercase();
    (lower != name).then(|| {
        Diagnostic::warning(format!("Slurm will call the cluster `{lower}`, not `{name}`"))
            .with_hint("write the name in lower case")
    })
}

fn is_port_range(text: &str) -> bool {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    matches!((first.parse::<u16>(), last.parse()), (Ok(first), Ok(last)) if 0 < first && first <= last)
}
