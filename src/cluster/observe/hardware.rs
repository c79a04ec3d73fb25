//! A host's hardware, from the lines of `host.sh` that have a file's path before their text.

use std::collections::{BTreeMap, HashMap};

use itertools::Itertools;

use crate::cluster::basics::{Hardware, Processors};
use crate::software::nvidia::has_coherent_memory;

pub fn parse(lines: &[&str], gpus: Vec<u32>) -> Hardware {
    let values = |after| fields(lines, after).map(|(_, value)| value);
    let count = |count: usize| u32::try_from(count).unwrap_or(u32::MAX).max(1);
    let sockets = count(values("/physical_package_id:").unique().count());
    let cores = count(values("/thread_siblings_list:").unique().count());
    let cpus = count(values("/thread_siblings_list:").count());
    let kib = values(":MemTotal:").find_map(|it| it.strip_suffix(" kB")?.parse::<u64>().ok());
    Hardware {
        processors: Processors {
            sockets,
            cores_per_socket: (cores / sockets).max(1),
            threads_per_core: cpus / cores,
        },
        memory_mb: u32::try_from(kib.unwrap_or(0) / 1024).unwrap_or(u32::MAX),
        gpu_memory_mb: match values(":Model:").any(has_coherent_memory) {
            true => memory_without_cpus_mb(lines),
            false => 0,
        },
        gpu_sockets: gpu_sockets(lines, &gpus).filter(|_| sockets > 1).unwrap_or_default(),
        gpus,
        gpu_model: values(":Model:").all_equal_value().ok().map(Into::into),
        distinct_gpu_type: None,
    }
}

/// What stands before and after `name`, in each line that has it.
fn fields<'a>(lines: &[&'a str], name: &str) -> impl Iterator<Item = (&'a str, &'a str)> {
    let split = lines.iter().filter_map(move |line| line.split_once(name));
    split.map(|(path, value)| (path, value.trim()))
}

/// That of the NUMA nodes whose list of CPUs is empty, and so has no line here.
fn memory_without_cpus_mb(lines: &[&str]) -> u32 {
    let with_cpus = fields(lines, "/cpulist:").map(|(node, _)| node).collect_vec();
    let sizes = fields(lines, "/meminfo:Node ").filter_map(|(node, size)| {
        let kib = size.split_whitespace().nth(2)?.parse::<u64>().ok()?;
        (!with_cpus.contains(&node)).then_some(kib)
    });
    u32::try_from(sizes.sum::<u64>() / 1024).unwrap_or(u32::MAX)
}

/// Slurm takes hwloc's order of the sockets, which is that of their first CPUs.
fn gpu_sockets(lines: &[&str], gpus: &[u32]) -> Option<Vec<u32>> {
    let package_of_cpu: BTreeMap<u32, &str> = fields(lines, "/topology/physical_package_id:")
        .filter_map(|(cpu, package)| Some((cpu.rsplit_once("/cpu")?.1.parse().ok()?, package)))
        .collect();
    let packages = package_of_cpu.values().unique().collect_vec();
    let local_cpus: HashMap<_, _> = fields(lines, "/local_cpus:").collect();
    let socket = |gpu: &u32| {
        let mut minors = fields(lines, "/information:Device Minor:");
        let (folder, _) = minors.find(|(_, minor)| minor.parse() == Ok(*gpu))?;
        let spans = local_cpus.get(folder)?.split(',').filter_map(|span| {
            let (first, last) = span.split_once('-').unwrap_or((span, span));
            Some(first.parse::<u32>().ok()?..=last.parse().ok()?)
        });
        let own =
            spans.flatten().filter_map(|cpu| package_of_cpu.get(&cpu)).all_equal_value().ok()?;
        u32::try_from(packages.iter().position(|it| *it == own)?).ok()
    };
    gpus.iter().map(socket).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gpu_has_the_socket_of_its_local_cpus_if_they_are_on_one() {
        let sockets = |local_cpus: [&str; 2]| {
            let cpus = [36, 8, 36, 8].into_iter().enumerate().map(|(cpu, package)| {
                format!("/sys/devices/system/cpu/cpu{cpu}/topology/physical_package_id:{package}")
            });
            let gpus = [("3b", 1), ("d8", 0)].into_iter().zip(local_cpus).flat_map(
                |((bus, minor), cpus)| {
                    let folder = format!("/proc/driver/nvidia/gpus/0000:{bus}:00.0");
                    [
                        format!("{folder}/information:Device Minor: \t {minor}"),
                        format!("{folder}/local_cpus:{cpus}"),
                    ]
                },
            );
            let lines = cpus.chain(gpus).collect_vec();
            parse(&lines.iter().map(String::as_str).collect_vec(), vec![0, 1]).gpu_sockets
        };
        assert_eq!(sockets(["0,2", "1,3"]), [1, 0]);
        assert!(sockets(["0,2", "0-3"]).is_empty());
        assert!(sockets(["0,2", ""]).is_empty());
    }
}
