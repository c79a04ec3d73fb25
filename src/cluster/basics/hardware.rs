//! A node's hardware as it was measured.

use serde::{Deserialize, Serialize};

use crate::software::nvidia;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hardware {
    pub processors: Processors,
    /// All that the kernel has, in MiB.
    pub memory_mb: u32,
    /// The part of that which is the GPUs' own, as on a GH200.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub gpu_memory_mb: u32,
    /// The N of each `/dev/nvidiaN`, in order.
    pub gpus: Vec<u32>,
    /// As the driver names it.
    pub gpu_model: Option<String>,
    /// In place of the model's usual type, which other nodes' different GPUs have too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub distinct_gpu_type: Option<String>,
    /// For each GPU, the socket that it hangs on. Empty unless there are several, and all are known.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub gpu_sockets: Vec<u32>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Processors {
    pub sockets: u32,
    pub cores_per_socket: u32,
    pub threads_per_core: u32,
}

fn is_zero(number: &u32) -> bool {
    *number == 0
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
    pub fn gpu_type(&self) -> Option<String> {
        self.distinct_gpu_type.clone().or_else(|| nvidia::gpu_type(self.gpu_model.as_ref()?))
    }

    /// What jobs may use. The rest is for the system, and for a kernel that reserves a little more.
    /// It is rounded, so that nodes which differ by a few pages share a line of slurm.conf.
    pub fn usable_memory_mb(&self) -> u32 {
        let of_cpus = self.memory_mb.saturating_sub(self.gpu_memory_mb);
        let usable = of_cpus.saturating_sub((of_cpus / 32).clamp(256, 16_384));
        let step = if usable > 16_384 { 1024 } else { 64 };
        (usable / step * step).max(step)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn memory_keeps_headroom_and_folds() {
        let usable = [1_031_700, 1_031_694, 2048]
            .map(|total| Hardware { memory_mb: total, ..Hardware::default() }.usable_memory_mb());
        assert_eq!(usable, [1_014_784, 1_014_784, 1792]);
    }
}
