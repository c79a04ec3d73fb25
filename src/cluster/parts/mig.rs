//! Splits a node's GPUs into MIG instances, while it is vacant.

use super::{HostView, Part, Role};
use crate::cluster::model::{Cluster, DeclaredHardware, Duty, MigLayout};
use crate::diagnostic::Diagnostic;
use crate::software::nvidia::mig_profiles;
use crate::value::Value;
use crate::variables::form::written;
use crate::variables::{Reading, Shape, Variable, Variables, variables};

pub(super) const PART: Part = Part {
    topic: "Package sources, GPUs and containers",
    variables: &[Mig::definitions],
    read,
    // On every GPU node, since one whose `mig_layout` is gone has its GPUs to put together again.
    roles: &[Role("mig", "nvidia", |_, it| it.is(Duty::GpuNode))],
    for_roles: Some(("mig_lines", for_roles)),
    ..Part::EMPTY
};

const LAST_GPU: u32 = 127;

variables! {
    struct Mig {
        /// MIG profiles for every GPU, or such lists by GPU number or range. Without it: Whole GPUs
        mig_layout: Option<Variable> => written(Shape::Text.list().or(Shape::Text.list().named())),
    }
}

fn read(cluster: &mut Cluster, reading: &mut Reading) {
    for node in cluster.members.iter_mut().filter(|it| it.is(Duty::GpuNode)) {
        let Some(variable) = reading.own::<Mig>(&node.host).mig_layout else { continue };
        node.software.mig =
            reading.found.keep(layout(&variable, &node.hardware)).unwrap_or_default();
    }
}

fn layout(variable: &Variable, hardware: &DeclaredHardware) -> Result<MigLayout, Diagnostic> {
    if hardware.config.get("Gres").is_some() {
        return Err(variable.error("sets the node's Gres, which `slurm_node_config` sets too"));
    }
    if hardware.devices.is_some() {
        return Err(variable.error("sets the node's devices, which `slurm_gres_lines` sets too"));
    }
    let Ok(entries) = variable.entries() else {
        return Ok(MigLayout { every_gpu: mig_profiles(variable)?, ..MigLayout::default() });
    };
    let mut layout = MigLayout::default();
    for entry in entries {
        let (first, last) = entry.key.split_once('-').unwrap_or((&entry.key, &entry.key));
        let range = first.parse().ok().zip(last.parse().ok());
        let range = range.filter(|&(first, last)| first <= last && last <= LAST_GPU);
        let (first, last) = range.ok_or_else(|| {
            entry.error(format!("`{}` is not a GPU's number, or a range such as 0-3", entry.key))
        })?;
        if hardware.gpus.as_ref().is_some_and(|count| last >= count.value) {
            let found = entry.error(format!("the node has no GPU {last}"));
            return Err(found.with_hint("the first one is 0"));
        }
        for gpu in first..=last {
            if layout.by_gpu.insert(gpu, mig_profiles(&entry.value)?).is_some() {
                return Err(entry.error(format!("GPU {gpu} is in `{}` twice", variable.name)));
            }
        }
    }
    Ok(layout)
}

/// Each GPU's number and profiles, if the GPUs are to be split or put together now.
fn for_roles(view @ &HostView { member, host, .. }: &HostView) -> Value {
    let layout = &member.software.mig;
    let line = |gpu| format!("{gpu} {}", layout.of(gpu).join(" ")).trim().to_owned();
    let is_due = host.is_vacant && (!layout.is_empty() || host.installed.has_mig_layout());
    is_due.then(|| view.gpus().into_iter().map(line).collect::<Value>()).into()
}
