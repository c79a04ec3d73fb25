//! A node's hardware as it was measured, and the record that is kept of it.

use serde::{Deserialize, Serialize};

use super::model::DeclaredHardware;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hardware {
    pub processors: Processors,
    /// All that the kernel has, in MiB.
    pub memory_mb: u32,
    /// The N of each `/dev/nvidiaN`, in order.
    pub gpus: Vec<u32>,
    /// As the driver names it.
    pub gpu_model: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Processors {
    pub sockets: u32,
    pub cores_per_socket: u32,
    pub threads_per_core: u32,
}

impl Processors {
    pub fn cores(self) -> u32 {
        self.sockets * self.cores_per_socket
    }

    pub fn cpus(self) -> u32 {
        self.cores() * self.threads_per_core
    }
}

impl Hardware {
    /// What jobs may use. The rest is for the system, and for a kernel that reserves a little more.
    /// It is rounded, so that nodes which differ by a few pages share a line of slurm.conf.
    pub fn usable_memory_mb(&self) -> u32 {
        let usable = self.memory_mb.saturating_sub((self.memory_mb / 32).clamp(256, 16_384));
        let step = if usable > 16_384 { 1024 } else { 64 };
        (usable / step * step).max(step)
    }

    /// `a100` for `NVIDIA A100-SXM4-80GB`. Slurm wants a part of the name that it detects itself.
    pub fn gpu_type(&self) -> Option<String> {
        let model = self.gpu_model.as_ref()?.to_lowercase();
        let words = model.split(|c: char| !c.is_ascii_alphanumeric()).filter(|it| !it.is_empty());
        let words: Vec<_> =
            words.skip_while(|it| ["nvidia", "tesla", "geforce", "quadro"].contains(it)).collect();
        let number = words.iter().position(|word| word.contains(|c: char| c.is_ascii_digit()))?;
        Some(words[..=number].join("_"))
    }

    /// The record after a new measurement. It shrinks only to what the inventory declares: a GPU
    /// that fell off the bus is a fault, not a new layout.
    pub fn updated(&self, measured: &Self, declared: &DeclaredHardware) -> Self {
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
        let count = |it: &Self| u32::try_from(it.gpus.len()).unwrap_or(u32::MAX);
        // Until a driver names the model, the numbers are only those that the bus suggests.
        let is_renumbered = count(measured) == count(self) && measured.gpu_model.is_some();
        let gpus = declared.gpus.as_ref().map(|it| it.value);
        if is_renumbered || accepts(count(measured), count(self), gpus) {
            record.gpus.clone_from(&measured.gpus);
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
    use crate::cluster::model::Declared;

    fn server(memory_mb: u32, gpus: &[u32]) -> Hardware {
        let processors = Processors { sockets: 2, cores_per_socket: 32, threads_per_core: 2 };
        Hardware { processors, memory_mb, gpus: gpus.into(), gpu_model: None }
    }

    #[test]
    fn types_are_a_part_of_the_detected_name() {
        for (model, kind) in [
            ("NVIDIA A100-SXM4-80GB", Some("a100")),
            ("NVIDIA H100 80GB HBM3", Some("h100")),
            ("Tesla V100-PCIE-16GB", Some("v100")),
            ("NVIDIA GeForce RTX 4090", Some("rtx_4090")),
            ("NVIDIA L40S", Some("l40s")),
            ("Unknown", None),
        ] {
            let hardware = Hardware { gpu_model: Some(model.into()), ..Hardware::default() };
            assert_eq!(hardware.gpu_type().as_deref(), kind);
        }
    }

    #[test]
    fn memory_keeps_headroom_and_folds() {
        let usable =
            [1_031_700, 1_031_694, 2048].map(|total| server(total, &[]).usable_memory_mb());
        assert_eq!(usable, [1_014_784, 1_014_784, 1792]);
    }

    #[test]
    fn the_drivers_numbers_replace_those_guessed_from_the_bus() {
        let (guessed, declared) = (server(512_000, &[0, 1]), DeclaredHardware::default());
        let real = Hardware { gpu_model: Some("NVIDIA L40S".into()), ..server(512_000, &[2, 3]) };
        assert_eq!(guessed.updated(&real, &declared), real);
        assert_eq!(real.updated(&guessed, &declared), real);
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
