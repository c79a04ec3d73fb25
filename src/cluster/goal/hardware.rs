//! The record of each node's hardware, which a fault does not shrink.

use std::collections::{BTreeMap, HashMap};

use itertools::Itertools;

use crate::cluster::basics::{Hardware, NodeName};
use crate::cluster::model::{Cluster, DeclaredHardware};
use crate::cluster::state::Observation;
use crate::software::nvidia::{exact_gpu_type, gpu_type};

/// The record of each node's hardware, brought up to date.
pub fn of_nodes(cluster: &Cluster, seen: &Observation) -> BTreeMap<NodeName, Hardware> {
    let mut all = seen.record.as_ref().map(|it| it.hardware.clone()).unwrap_or_default();
    let before = all.clone();
    for (member, host) in seen.reached(cluster.nodes()) {
        (all.entry(member.name.clone()))
            .and_modify(|record| *record = record.updated(&host.hardware, &member.hardware))
            .or_insert_with(|| host.hardware.clone());
    }
    tell_types_apart(&mut all, &before);
    all
}

/// Gives newly seen GPUs a longer type if the usual one also stands for others. No known GPU's type
/// changes, since jobs and limits name it.
fn tell_types_apart(all: &mut BTreeMap<NodeName, Hardware>, before: &BTreeMap<NodeName, Hardware>) {
    let types = |it: &Hardware| {
        let model = it.gpu_model.as_ref()?;
        gpu_type(model).zip(exact_gpu_type(model))
    };
    let known: HashMap<_, _> =
        before.values().filter_map(|it| Some((types(it)?.1, &it.distinct_gpu_type))).collect();
    let variants = all.values().filter_map(types).unique().counts_by(|(usual, _)| usual);
    for (name, hardware) in all {
        let is_new = before.get(name).is_none_or(|it| it.gpu_model != hardware.gpu_model);
        if let Some((usual, exact)) = types(hardware).filter(|_| is_new) {
            // `rtx_6000` is taken if the Ada generation came first.
            let longer = || if exact == usual { format!("{exact}_base") } else { exact.clone() };
            hardware.distinct_gpu_type = match known.get(&exact) {
                Some(&same) => same.clone(),
                None => (variants[&usual] > 1).then(longer),
            };
        }
    }
}

impl Hardware {
    /// The record after a new measurement. It shrinks only to what the inventory declares: a GPU
    /// that fell off the bus is a fault, not a new layout.
    fn updated(&self, measured: &Self, declared: &DeclaredHardware) -> Self {
        let accepts =
            |now: u32, before: u32, declared: Option<u32>| now > before || declared == Some(now);
        let mut record = self.clone();
        let cpus = declared.cpus.as_ref().map(|it| it.value);
        if accepts(measured.processors.cpus(), self.processors.cpus(), cpus) {
            record.processors = measured.processors;
        }
        if measured.memory_mb > self.memory_mb + self.memory_mb / 20 {
            record.memory_mb = measured.memory_mb;
        }
        if measured.gpu_memory_mb > self.gpu_memory_mb {
            record.memory_mb = measured.memory_mb.max(self.memory_mb);
            record.gpu_memory_mb = measured.gpu_memory_mb;
        }
        let count = |it: &Self| u32::try_from(it.gpus.len()).unwrap_or(u32::MAX);
        // Until a driver names the model, the numbers are only those that the bus suggests.
        let is_renumbered = count(measured) == count(self) && measured.gpu_model.is_some();
        let gpus = declared.gpus.as_ref().map(|it| it.value);
        if is_renumbered || accepts(count(measured), count(self), gpus) {
            record.gpus.clone_from(&measured.gpus);
            // A node in service that has no sockets gets none, since its jobs were placed without.
            let is_due = self.gpu_model.is_none() || !self.gpu_sockets.is_empty();
            // A GPU that has left the bus keeps its device file.
            let is_faulty = measured.gpu_sockets.is_empty() && measured.gpus == self.gpus;
            if is_due && !is_faulty {
                record.gpu_sockets.clone_from(&measured.gpu_sockets);
            }
        }
        if !measured.gpus.is_empty() && measured.gpu_model.is_some() {
            record.gpu_model.clone_from(&measured.gpu_model);
        }
        record
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::basics::Processors;
    use crate::cluster::model::Declared;

    fn server(memory_mb: u32, gpus: &[u32]) -> Hardware {
        let processors = Processors { sockets: 2, cores_per_socket: 32, threads_per_core: 2 };
        Hardware { processors, memory_mb, gpus: gpus.into(), ..Hardware::default() }
    }

    #[test]
    fn the_drivers_numbers_replace_those_guessed_from_the_bus() {
        let (guessed, declared) = (server(512_000, &[0, 1]), DeclaredHardware::default());
        let real = Hardware { gpu_model: Some("NVIDIA L40S".into()), ..server(512_000, &[2, 3]) };
        assert_eq!(guessed.updated(&real, &declared), real);
        assert_eq!(real.updated(&guessed, &declared), real);
    }

    #[test]
    fn memory_that_comes_and_goes_with_the_driver_is_never_for_jobs() {
        let (blank, declared) = (server(490_000, &[0]), DeclaredHardware::default());
        let driven = Hardware { gpu_memory_mb: 97_280, ..server(587_280, &[0]) };
        for (record, measured) in [(&blank, &driven), (&driven, &blank)] {
            let usable = record.updated(measured, &declared).usable_memory_mb();
            assert_eq!(usable, blank.usable_memory_mb());
        }
    }

    #[test]
    fn gpus_that_differ_get_different_types_and_none_loses_its_own() {
        let mut all = BTreeMap::new();
        let mut add = |models: &[&str]| {
            let before = all.clone();
            for model in models {
                let hardware =
                    Hardware { gpu_model: Some(format!("NVIDIA {model}")), ..server(1, &[0]) };
                all.insert(NodeName::from(&*format!("n{}", all.len())), hardware);
            }
            tell_types_apart(&mut all, &before);
            all.values().filter_map(Hardware::gpu_type).join(" ")
        };
        assert_eq!(add(&["A100-SXM4-40GB", "A100-PCIE-40GB"]), "a100 a100");
        assert_eq!(add(&["A100 80GB PCIe", "A100-SXM4-40GB"]), "a100 a100 a100_80gb a100");
        let all = add(&["A100-SXM4-80GB", "Quadro RTX 6000", "RTX 6000 Ada Generation"]);
        assert_eq!(all, "a100 a100 a100_80gb a100 a100_80gb rtx_6000_base rtx_6000_ada");
    }

    #[test]
    fn only_a_new_node_learns_its_gpus_sockets() {
        let (blank, declared) = (server(512_000, &[0, 1]), DeclaredHardware::default());
        let in_service = Hardware { gpu_model: Some("NVIDIA L40S".into()), ..blank.clone() };
        let measured = Hardware { gpu_sockets: vec![0, 1], ..in_service.clone() };
        assert_eq!(blank.updated(&measured, &declared), measured);
        assert_eq!(in_service.updated(&measured, &declared), in_service);
        for faulty in [blank, in_service] {
            assert_eq!(measured.updated(&faulty, &declared), measured);
        }
    }

    #[test]
    fn a_record_shrinks_only_when_asked() {
        let (record, faulty) = (server(512_000, &[0, 1, 2, 3]), server(448_000, &[0, 1, 3]));
        let mut declared = DeclaredHardware::default();
        assert_eq!(record.updated(&faulty, &declared), record);
        assert_eq!(faulty.updated(&record, &declared), record);
        declared.gpus = Some(Declared { value: 3, place: None });
        assert_eq!(record.updated(&faulty, &declared).gpus, [0, 1, 3]);
    }
}
