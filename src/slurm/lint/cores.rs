//! The cores that gres.conf ties a device to.
//!
//! Slurm reads them only when the node registers. It then drains the node, and if a job has one of
//! its devices, slurmctld crashes at every start from then on.

use std::ops::RangeInclusive;

use super::{Finding, Subject, error};
use crate::diagnostic::{Diagnostic, Kind};
use crate::slurm::gres::Line;
use crate::slurm::{Conf, ConfSet, Devices, File, Hardware, Record, Release, Setting};

pub(super) fn check(files: &ConfSet, release: Release, found: &mut Vec<Finding>) {
    let mut lines = files.files().filter(|conf| conf.file() == File::Gres).flat_map(Conf::records);
    if !lines.any(|line| cores_of(line).is_some()) {
        return;
    }
    let devices = Devices::new(files);
    for (name, node) in files.slurm.nodes() {
        for (index, Line { record, .. }) in devices.lines(name).enumerate() {
            let Some(setting) = cores_of(record) else {
                continue;
            };
            let Some(problem) = problem(setting, node.hardware(), release) else { continue };
            // Earlier releases only drop the tie.
            let kind = if release >= Release::V24_11 { Kind::Error } else { Kind::Warning };
            let subject =
                Subject { device: Some(index), ..Subject::nodes(File::Gres, vec![name.clone()]) };
            found.push(subject.finding(setting, problem.with_kind(kind)));
        }
    }
}

/// `CPUs` is the old name, and counts cores too.
fn cores_of(line: &Record) -> Option<&Setting> {
    line.setting("Cores").or(line.setting("CPUs"))
}

fn problem(setting: &Setting, node: Hardware, release: Release) -> Option<Diagnostic> {
    let wrong =
        |what: &str, hint| Some(error(format!("`{}={}` {what}", setting.key, setting.value), hint));
    let Some(ranges) = ranges(&setting.value) else {
        return wrong("is no list of cores", "write numbers and ranges, such as `0-15,32-47`");
    };
    let Hardware { sockets, cores_per_socket: size, .. } = node;
    let last = sockets * size - 1;
    if ranges.iter().any(|range| *range.end() > last) {
        return wrong(
            &format!("goes beyond the node's last core, which is {last}"),
            "Slurm numbers cores, not threads, from 0 and socket by socket. `nvidia-smi topo` shows \
             the kernel's numbers instead.",
        );
    }
    let is_listed = |core: u64| ranges.iter().any(|range| range.contains(&core));
    let firsts = (0..sockets).map(|socket| socket * size);
    let is_split =
        |first: &u64| (*first..first + size).any(|core| is_listed(core) != is_listed(*first));
    let hint = "Slurm would drain the node. List all the cores of one socket.";
    if let Some(first) = firsts.clone().find(is_split).filter(|_| release >= Release::V24_11) {
        return wrong(
            &format!("has only a part of the socket with cores {first}-{}", first + size - 1),
            hint,
        );
    }
    let listed = firsts.filter(|first| is_listed(*first)).count() as u64;
    wrong(&format!("has {listed} of the {sockets} sockets"), hint)
        .filter(|_| release >= Release::V25_11 && listed > 1 && listed < sockets)
}

pub(super) fn ranges(list: &str) -> Option<Vec<RangeInclusive<u64>>> {
    let ranges = list.trim_start_matches('[').trim_end_matches(']').split(',').map(|item| {
        let (first, last) = item.split_once('-').unwrap_or((item, item));
        Some(first.parse().ok()?..=last.parse().ok()?).filter(|range| !range.is_empty())
    });
    ranges.collect()
}
