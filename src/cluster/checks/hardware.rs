//! Compares what slurm.conf and gres.conf say of each node with what the node has.

use std::collections::BTreeSet;

use super::{Proposal, Stage, fold};
use crate::cluster::basics::{HostName, Parsed};
use crate::cluster::goal::Goal;
use crate::cluster::model::{Cluster, Duty, Member};
use crate::cluster::state::{HostState, Observation};
use crate::diagnostic::{Diagnostic, Diagnostics, Kind, Place};
use crate::slurm::{Devices, hostlist};

/// A configuration's claims about nodes.
struct Claims<'a> {
    config: &'a Parsed,
    devices: Devices<'a>,
}

impl<'a> Claims<'a> {
    fn of(config: &'a Parsed) -> Self {
        Self { config, devices: Devices::new(&config.files) }
    }

    /// With `awaits_driver`, a GPU on the bus counts as its device file.
    fn shortfall(
        &self,
        member: &Member,
        host: &HostState,
        awaits_driver: bool,
    ) -> Option<Diagnostic> {
        let node = self.config.files.slurm.nodes().get(&member.name)?;
        let (declared, measured) = (&member.hardware, &host.hardware);
        let place = |key: &str, variable: Option<&Option<Place>>| {
            let own = declared.config.get(key).and_then(|it| it.place.clone());
            own.or(variable.cloned().flatten()).unwrap_or(member.place.clone())
        };
        let advice = |variable: &str| {
            format!("Slurm would drain the node. Repair it, or set `{variable}` to what it has.")
        };
        let claimed = node.hardware();
        let cpus =
            claimed.cpus.max(claimed.sockets * claimed.cores_per_socket * claimed.threads_per_core);
        let memory = node.get("RealMemory").and_then(|it| it.parse::<u64>().ok()).unwrap_or(1);
        let present = if awaits_driver { &measured.gpus } else { &host.devices };
        let is_missing = |file: &&str| {
            let number = file.strip_prefix("/dev/nvidia").and_then(|it| it.parse().ok());
            number.is_some_and(|number| !present.contains(&number))
        };
        // A MIG instance has several files, and its GPU's is among them.
        let files = self.devices.lines(&member.name).flat_map(|it| &it.files);
        let missing: BTreeSet<_> = files.flat_map(|it| it.split(',')).filter(is_missing).collect();
        let missing = hostlist::fold(missing);
        let parameters = self.config.files.slurm.get("SlurmdParameters");
        let is_measured = parameters.is_none_or(|it| !it.contains("config_overrides"));
        Some(if is_measured && cpus > measured.processors.cpus().into() {
            Diagnostic::error(format!("has fewer than {cpus} CPUs"))
                .at(&place("CPUs", declared.cpus.as_ref().map(|it| &it.place)))
                .with_label(format!("{} reports {}", member.host, measured.processors.cpus()))
                .with_hint(advice("cpus_per_node"))
        } else if is_measured && memory > measured.memory_mb.into() {
            Diagnostic::error(format!("has less than {memory} MiB of memory"))
                .at(&place("RealMemory", declared.memory_mb.as_ref().map(|it| &it.place)))
                .with_label(format!("{} reports {} MiB", member.host, measured.memory_mb))
                .with_hint(advice("memory_mb"))
        } else if !missing.is_empty() {
            let lacks_driver = host.devices.is_empty() && !measured.gpus.is_empty();
            let no_driver =
                "set `nvidia_driver_version`, or install the driver and start nvidia-persistenced";
            Diagnostic::error(format!("lacks the GPU devices {missing}"))
                .at(&place("Gres", declared.gpus.as_ref().map(|it| &it.place)))
                .with_label(format!("{} has {}", member.host, host.devices.len()))
                .with_hint(if lacks_driver { no_driver.into() } else { advice("gpus_per_node") })
        } else {
            return None;
        })
    }
}

/// The nodes in service that have lost hardware. Their slurmd would not start again, so it is left
/// alone, and they do not hold up the others.
pub fn faulty(cluster: &Cluster, seen: &Observation, goal: &Goal) -> Vec<(HostName, Diagnostic)> {
    let Some(running) = goal.running.as_deref().map(Claims::of) else { return Vec::new() };
    let faults = seen.set_up(cluster.nodes()).filter_map(|(member, host)| {
        let fault = running.shortfall(member, host, false)?;
        Some((member.host.clone(), fault.with_kind(Kind::HostFailed)))
    });
    faults.collect()
}

pub fn check(proposal: &Proposal) -> Diagnostics {
    let Proposal { goal, stage, .. } = proposal;
    let (wanted, running) = (Claims::of(&goal.wanted), goal.running.as_deref().map(Claims::of));
    let nodes = proposal.hosts().filter(|(member, _)| member.is_node());
    fold(nodes.filter_map(|(member, host)| {
        // After the roles, a node that still has no driver has failed, and holds up no other.
        let gets_driver = member.software.driver.is_some()
            && host.is_vacant
            && (*stage == Stage::BeforeRoles || host.installed.loaded_driver.is_none());
        let awaits_driver =
            gets_driver || (*stage == Stage::BeforeRoles && !member.site_roles.is_empty());
        let problem =
            wanted.shortfall(member, host, awaits_driver).or_else(|| no_gpu(goal, member))?;
        let fault = running.as_ref().filter(|_| host.is_set_up());
        let fault = fault.and_then(|running| running.shortfall(member, host, false));
        fault.is_none_or(|fault| fault.message != problem.message).then_some((member, problem))
    }))
}

fn no_gpu(goal: &Goal, member: &Member) -> Option<Diagnostic> {
    let node = goal.wanted.files.slurm.nodes().get(&member.name)?;
    (member.is(Duty::GpuNode) && node.gres().is_empty()).then(|| {
        Diagnostic::error("is in `gpu_nodes`, but has no NVIDIA GPU")
            .at(&member.place)
            .with_hint("move it to `cpu_nodes`")
    })
}
