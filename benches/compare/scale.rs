//! The rows that compare a fleet with one of a tenth of its size.

use std::num::NonZeroUsize;

use anyhow::{Result, ensure};
use itertools::Itertools;

use crate::Settings;
use crate::measure::{Contender, in_turn, summarize};
use crate::project::{OTHER_HOSTS, Project};
use crate::testbed::{Access, Testbed, route};
use crate::verdict::Sheet;
use crate::verdict::Targets::AtMost;

const SMALL_FLEET_RUNS: NonZeroUsize = NonZeroUsize::new(3).unwrap();

/// A fleet's median seconds and MiB.
struct Cost {
    time: f64,
    memory: f64,
}

pub fn validate(settings: &Settings, sheet: &mut Sheet) -> Result<()> {
    let project = Project::new(settings, "validate")?;
    let fleets = [(1000, settings.runs), (10_000, settings.runs)];
    let [small, large] = compare(&project, "inventory/large", fleets, |inventory, _| {
        let (ran, peak) = project.slurmforge_on_a_laptop(&["validate", "-i", inventory])?;
        Ok((ran.seconds, peak))
    })?;
    sheet.judge("time, large / small", large.time / small.time, "×", AtMost(12.0, 10.0));
    sheet.judge("memory, large / small", large.memory / small.memory, "×", AtMost(12.0, 10.0));
    Ok(())
}

/// Plans to grow the lab into a fleet, whose nodes share the lab's containers.
pub fn plan(lab: &Testbed, sheet: &mut Sheet) -> Result<()> {
    lab.write("fleet.ssh", &through_the_login_node(&lab.access()?))?;
    let Settings { fleet, long_runs, .. } = *lab.settings;
    let fleets = [(fleet / 10, SMALL_FLEET_RUNS.max(long_runs)), (fleet, long_runs)];
    let [small, large] = compare(lab, "inventory/lab", fleets, |inventory, hosts| {
        // The servers share this machine's cores, so their handshakes queue as no real ones do.
        let route = "ansible_ssh_args=-Ffleet.ssh ansible_timeout=60";
        let arguments = ["plan", "-i", inventory, "-e", route];
        let (ran, peak) = lab.slurmforge_on_a_laptop(&arguments)?;
        let planned = ran.stdout.matches(" unreachable=0 ").count();
        ensure!(planned == usize::from(hosts), "the recap has {planned} hosts");
        Ok((ran.seconds, peak))
    })?;
    sheet.judge("time, large / small", large.time / small.time, "×", AtMost(12.0, 10.0));
    sheet.judge("memory, large", large.memory, "MiB", AtMost(1024.0, 300.0));
    Ok(())
}

/// `fleets` are each a number of hosts and of runs. `run` gets an inventory and its number of
/// hosts, and returns seconds and MiB.
fn compare(
    project: &Project,
    example: &str,
    fleets: [(u16, NonZeroUsize); 2],
    run: impl Fn(&str, u16) -> Result<(f64, f64)>,
) -> Result<[Cost; 2]> {
    let inventory = |hosts| format!("fleet-{hosts}");
    for (hosts, _) in fleets {
        project.copy(example, &inventory(hosts))?;
        project.write_hosts(&inventory(hosts), hosts - OTHER_HOSTS)?;
    }
    let name = |hosts| format!("{hosts} hosts");
    let (mut peaks, run) = ([Vec::new(), Vec::new()], &run);
    let [small, large] = &mut peaks;
    let times = in_turn([(fleets[0], small), (fleets[1], large)].map(|((hosts, runs), peaks)| {
        Contender::new(&name(hosts), runs, move || {
            let (seconds, peak) = run(&inventory(hosts), hosts)?;
            peaks.push(peak);
            Ok(seconds)
        })
    }))?;
    Ok([0, 1].map(|index| Cost {
        time: times[index],
        memory: summarize(&name(fleets[index].0), "MiB", &mut peaks[index]),
    }))
}

/// An ssh_config in which the last digit of a node's name picks a container with its kind of GPU.
fn through_the_login_node(access: &Access) -> String {
    let kinds =
        access.containers.iter().into_group_map_by(|it| it.host.split_once('-').map(|it| it.0));
    let routes = kinds.into_iter().flat_map(|(kind, containers)| match kind {
        None => containers.iter().map(|it| route(&it.host, it.address)).collect_vec(),
        Some(kind) => (0..10)
            .zip(containers.iter().cycle())
            .map(|(digit, it)| {
                format!("Host {kind}-*{digit}\n HostName {}\n ProxyJump login01", it.address)
            })
            .collect(),
    });
    access.ssh_config(routes)
}
