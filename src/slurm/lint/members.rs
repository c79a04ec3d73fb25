//! Checks of nodes, partitions and switches.

use std::collections::{HashMap, HashSet};

use super::{Finding, Subject, cores, error};
use crate::diagnostic::Diagnostic;
use crate::slurm::{Conf, File, Hardware, Node, Partition, TimeLimit, hostlist, values};

pub(super) fn check_nodes(conf: &Conf, found: &mut Vec<Finding>) {
    let mut hosts = HashSet::new();
    for (name, node) in conf.nodes() {
        let mut report = |key: &str, diagnostic: Diagnostic| {
            let place = node.setting(key).map_or(node.place(), |setting| &setting.place);
            let subject = Subject::nodes(File::Slurm, vec![name.clone()]);
            let subject = Subject { key: Some(key.into()), ..subject };
            found.push(Finding { diagnostic: diagnostic.at(place), subject });
        };
        if !hostlist::is_valid_node_name(name) {
            let hint = "use letters, digits, `-`, `_` and `.`; ALL and DEFAULT are reserved";
            report("NodeName", error("a node cannot have this name", hint));
        }
        if !hosts.insert((node.get("NodeHostname").unwrap_or(name), node.get("Port"))) {
            let hint = "give each node its own `NodeHostname`";
            report("NodeHostname", error("another node is on the same host", hint));
        }
        if let Some(problem) = cpu_problem(node) {
            report("CPUs", problem);
        }
        if let Some(problem) = reserved_cpus_problem(node) {
            report("CPUSpecList", problem);
        }
        let number = |key| node.get(key).and_then(values::number);
        let cores = node.hardware().sockets * node.hardware().cores_per_socket;
        if number("CoreSpecCount").is_some_and(|kept| kept >= cores) {
            let hint = format!("keep it below the node's {cores} cores, or Slurm takes it for 1");
            report("CoreSpecCount", error("`CoreSpecCount` leaves no core for jobs", hint));
        }
        if number("MemSpecLimit").is_some_and(|kept| kept >= number("RealMemory").unwrap_or(1)) {
            let message = "`MemSpecLimit` leaves no memory for jobs";
            report("MemSpecLimit", error(message, "keep it below `RealMemory`"));
        }
    }
}

/// Slurm schedules either threads or cores, and exits or overrides any other count.
fn cpu_problem(node: &Node) -> Option<Diagnostic> {
    let Hardware { cpus, sockets, cores_per_socket, threads_per_core, .. } = node.hardware();
    let cores = sockets * cores_per_socket;
    let threads = cores * threads_per_core;
    (cpus != cores && cpus != threads).then(|| {
        let layout =
            format!("{sockets} sockets x {cores_per_socket} cores x {threads_per_core} threads");
        let hint = format!("write {threads} CPUs, or correct the layout");
        error(format!("{cpus} CPUs do not match {layout}"), hint)
    })
}

/// Slurm ignores a list that it cannot use, and then keeps no CPU from the jobs.
fn reserved_cpus_problem(node: &Node) -> Option<Diagnostic> {
    // A range may have a stride, as in `0-7:2`.
    let list = node.get("CPUSpecList").filter(|it| !it.is_empty() && !it.contains(':'))?;
    let wrong = |what: &str, hint| Some(error(format!("`CPUSpecList={list}` {what}"), hint));
    let Some(ranges) = cores::ranges(list) else {
        return wrong("is no list of CPUs", "write numbers and ranges, such as `0-1,64-65`");
    };
    let last = node.hardware().cpus.saturating_sub(1);
    if ranges.iter().any(|range| *range.end() > last) {
        let what = format!("goes beyond the node's last CPU, which is {last}");
        return wrong(&what, "Slurm numbers CPUs from 0, core by core");
    }
    let takes_all = (0..=last).all(|cpu| ranges.iter().any(|range| range.contains(&cpu)));
    wrong("leaves no CPU for jobs", "list only those that the system keeps").filter(|_| takes_all)
}

pub(super) fn check_partitions(conf: &Conf, found: &mut Vec<Finding>) {
    let mut default = None;
    for (name, partition) in conf.partitions() {
        let mut report = |key: &str, diagnostic: Diagnostic| {
            let place = partition.setting(key).map_or(partition.place(), |setting| &setting.place);
            let subject = Subject { key: Some(key.into()), ..Subject::partition(name) };
            found.push(Finding { diagnostic: diagnostic.at(place), subject });
        };
        if name.is_empty() || !name.chars().all(|c| c.is_alphanumeric() || "-_.+".contains(c)) {
            let hint = "use letters, digits, `-`, `_`, `.` and `+`";
            report("PartitionName", error("a partition cannot have this name", hint));
        }
        if partition.is_default() {
            let first = *default.get_or_insert(name);
            if first != name {
                let message = format!("{first} is already the default partition");
                report("Default", error(message, "keep `Default=YES` on one of them"));
            }
        }
        let time = |key| TimeLimit::parse_unambiguous(partition.get(key)?).ok();
        if let (Some(usual), Some(most)) = (time("DefaultTime"), time("MaxTime"))
            && usual > most
        {
            let message = format!("DefaultTime ({usual}) is over MaxTime ({most})");
            report("DefaultTime", error(message, "lower DefaultTime, or raise MaxTime"));
        }
        for (low, high) in [
            ("MinNodes", "MaxNodes"),
            ("DefMemPerCPU", "MaxMemPerCPU"),
            ("DefMemPerNode", "MaxMemPerNode"),
        ] {
            if is_over(partition, low, high) {
                let hint = format!("lower {low}, or raise {high}");
                report(low, error(format!("{low} is over {high}"), hint));
            }
        }
        if let Some(other) = partition.get("Alternate")
            && !conf.partitions().contains_key(other)
            && conf.includes().is_empty()
        {
            let problem =
                error(format!("its Alternate, {other}, is no partition"), "remove the key");
            report(
                "Alternate",
                problem.suggesting(other, conf.partitions().keys().map(|it| &**it)),
            );
        }
    }
    // Slurm takes such a line for the defaults of the partitions after it.
    let mut lines =
        conf.records().iter().filter(|record| record.head.key == "PartitionName").peekable();
    while let Some(line) = lines.next() {
        let name = &line.head.value;
        let is_last = lines.peek().is_none() && conf.includes().is_empty();
        let meant_as_name = line.get("Nodes").is_some() && (name != "DEFAULT" || is_last);
        if name.eq_ignore_ascii_case("DEFAULT") && meant_as_name {
            let hint =
                "Slurm reads this line as defaults for later partitions; choose another name";
            let problem = error("this name is reserved", hint);
            found.push(Subject::partition(name).finding(&line.head, problem));
        }
    }
}

/// A maximum of 0 is no limit.
fn is_over(partition: &Partition, low: &str, high: &str) -> bool {
    let number = |key| partition.get(key).and_then(values::number);
    number(high).is_some_and(|high| high > 0 && number(low) > Some(high))
}

pub(super) fn check_topology(topology: &Conf, slurm: &Conf, found: &mut Vec<Finding>) {
    let subject = Subject::file(File::Topology);
    let mut defined = HashMap::new();
    for record in topology.records() {
        let head = &record.head;
        if defined.insert(&*head.value, record).is_some() {
            let problem =
                error(format!("`{}` is defined twice", head.value), "merge the two lines");
            found.push(subject.finding(head, problem));
        }
    }
    if !slurm.includes().is_empty() || !topology.includes().is_empty() {
        return;
    }
    for setting in topology.records().iter().flat_map(|record| &record.settings) {
        let mut unknown = hostlist::expand(&setting.value).unwrap_or_default();
        unknown.retain(|name| match &*setting.key {
            "Nodes" => !slurm.nodes().contains_key(name),
            "Switches" => !defined.contains_key(&**name),
            _ => false,
        });
        if !unknown.is_empty() {
            let message = format!("no line defines {}", hostlist::fold(unknown));
            found.push(subject.finding(setting, error(message, "remove or correct these names")));
        }
    }
}
