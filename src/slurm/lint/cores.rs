//! The cores that gres.conf ties a device to.
//!
//! Slurm reads them only when the node registers. It then drains the node, and if a job has one of
//! its devices, slurmctld crashes at every start from then on.

use std::ops::RangeInclusive;

use super::{Finding, Subject, error};
use crate::diagnostic::Diagnostic;
use crate::slurm::{ConfSet, Devices, File, Hardware, Release, Setting};

pub(super) fn check(files: &ConfSet, release: Release, found: &mut Vec<Finding>) {
    let devices = Devices::new(files);
    for (name, node) in files.slurm.nodes() {
        let lines = devices.lines(name).map(|line| line.record);
        // `CPUs` is the old name, and counts cores too.
        for setting in lines.filter_map(|line| line.setting("Cores").or(line.setting("CPUs"))) {
            found.extend(problem(setting, node.hardware(), release).map(|problem| {
                Subject::nodes(File::Gres, vec![name.clone()]).finding(setting, problem)
            }));
        }
    }
}

fn problem(
    Setting { key, value, .. }: &Setting,
    node: Hardware,
    release: Release,
) -> Option<Diagnostic> {
    let Some(ranges) = ranges(value) else {
        let message = format!("`{key}={value}` is no list of cores");
        return Some(error(message, "write numbers and ranges, such as `0-15,32-47`"));
    };
    let Hardware { sockets, cores_per_socket: size, .. } = node;
    let last = sockets * size - 1;
    if ranges.iter().any(|range| *range.end() > last) {
        return Some(error(
            format!("`{key}={value}` goes beyond the node's last core, which is {last}"),
            "Slurm numbers cores, not threads, from 0 and socket by socket. `nvidia-smi topo` shows \
             the kernel's numbers instead.",
        ));
    }
    let is_listed = |core: u64| ranges.iter().any(|range| range.contains(&core));
    let is_split =
        |first: &u64| (*first..first + size).any(|core| is_listed(core) != is_listed(*first));
    let first = (0..sockets).map(|socket| socket * size).find(is_split)?;
    (release >= Release::V24_11).then(|| {
        error(
            format!(
                "`{key}={value}` has only a part of the socket with cores {first}-{}",
                first + size - 1
            ),
            "from 24.11, Slurm drains such a node. List whole sockets.",
        )
    })
}

fn ranges(list: &str) -> Option<Vec<RangeInclusive<u64>>> {
    let ranges = list.trim_start_matches('[').trim_end_matches(']').split(',').map(|item| {
        let (first, last) = item.split_once('-').unwrap_or((item, item));
        Some(first.parse().ok()?..=last.parse().ok()?).filter(|range| !range.is_empty())
    });
    ranges.collect()
}
