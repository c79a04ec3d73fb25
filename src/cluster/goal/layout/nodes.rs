//! One node's lines in slurm.conf and gres.conf.

use itertools::Itertools;

use super::{Node, Settings, mig, over, settings};
use crate::cluster::basics::{Hardware, Processors};
use crate::cluster::model::{Cluster, Duty, Member};
use crate::slurm::{Gres, hostlist};
use crate::software::nvidia;

pub const TOPOLOGY_KEYS: [&str; 6] =
    ["CPUs", "Boards", "Sockets", "SocketsPerBoard", "CoresPerSocket", "ThreadsPerCore"];

/// With the topology, the keys that can change only while the node is empty.
const RESOURCE_KEYS: [&str; 7] = [
    "RealMemory",
    "Gres",
    "MemSpecLimit",
    "CoreSpecCount",
    "CPUSpecList",
    "RestrictedCoresPerGPU",
    "Port",
];

pub fn is_hardware(key: &str) -> bool {
    TOPOLOGY_KEYS.contains(&key) || RESOURCE_KEYS.contains(&key)
}

impl Node {
    /// `None` if the inventory leaves something open, and the node was never seen.
    pub(super) fn of(cluster: &Cluster, member: &Member, known: Option<&Hardware>) -> Option<Self> {
        let declared = &member.hardware;
        let given = |key: &str| declared.config.value(key).is_some();
        let cpus = declared.cpus.as_ref().map(|it| it.value);
        let mut config = Settings::new();
        let mut set = |key: &str, number: u32| config.insert(key.into(), number.to_string());
        match known.filter(|_| !TOPOLOGY_KEYS.into_iter().any(given)) {
            Some(known) => {
                let cpus = cpus.unwrap_or(known.processors.cpus());
                let processors = fit(known.processors, cpus);
                set("CPUs", cpus);
                set("Sockets", processors.sockets);
                set("CoresPerSocket", processors.cores_per_socket);
                set("ThreadsPerCore", processors.threads_per_core);
            }
            None if cpus.is_none() && TOPOLOGY_KEYS.into_iter().any(given) => {}
            None => drop(set("CPUs", cpus?)),
        }
        if !given("RealMemory") {
            let memory = declared.memory_mb.as_ref().map(|it| it.value);
            set("RealMemory", memory.or(known.map(Hardware::usable_memory_mb))?);
        }
        if member.is(Duty::GpuNode) && !given("Gres") {
            let count = declared.gpus.as_ref().map(|it| u64::from(it.value));
            let kind = declared.gpu_type.as_ref().map(|it| it.value.clone());
            let gres = Gres {
                name: "gpu".into(),
                kind: kind.or_else(|| discovered_type(member, known?)),
                no_consume: false,
                count: count.or(known.map(|it| it.gpus.len() as u64))?,
            };
            config.extend((gres.count > 0).then(|| ("Gres".into(), gres.to_string())));
        }
        let mut node = Self { config: over(config, &declared.config), ..Self::default() };
        node.config.sort_by_key(|key, _| !is_hardware(key));
        let cores = known.filter(|it| !cluster.is_imported && node.has_sockets_of(cluster, it));
        let cores = cores.map(cores_of_gpus).unwrap_or_default();
        let (gpus, known) = (node.gpus(), known.map_or(&[][..], |it| &it.gpus));
        node.devices = devices(&gpus, known, &cores);
        if let ([whole], false) = (&gpus[..], member.software.mig.is_empty()) {
            let numbers = gpu_numbers(count(whole), known);
            let (gres, lines) =
                mig::resources(&member.software.mig, &numbers, whole.kind.as_deref());
            node.config["Gres"] = gres;
            node.devices = lines;
        }
        // Without it Slurm sets AMD's and Intel's variables too, with which some programs refuse to
        // start. An imported cluster's jobs may count on them.
        for line in node.devices.iter_mut().filter(|_| !cluster.is_imported) {
            line.insert("Flags".into(), "nvidia_gpu_env".into());
        }
        if let Some(lines) = &declared.devices {
            node.devices = lines.iter().map(|line| over(Settings::new(), line)).collect();
        }
        Some(node)
    }

    /// Its lines of gres.conf in an imported cluster, if its GPUs are numbered from 0 and the
    /// inventory has no others.
    pub fn usual_devices(&self) -> Vec<Settings> {
        devices(&self.gpus(), &[], &[])
    }

    /// Slurm rejects a node whose GPUs' cores are not whole sockets, as it counts them.
    fn has_sockets_of(&self, cluster: &Cluster, Hardware { processors, .. }: &Hardware) -> bool {
        let parameters = cluster.slurm_config.value("SlurmdParameters").unwrap_or_default();
        self.number("Sockets") == Some(processors.sockets.into())
            && self.number("CoresPerSocket") == Some(processors.cores_per_socket.into())
            && !parameters.to_lowercase().contains("_as_socket")
    }

    pub fn gpus(&self) -> Vec<Gres> {
        let entries = self.config.get("Gres").into_iter().flat_map(|list| list.split(','));
        entries
            .filter_map(|entry| entry.parse::<Gres>().ok())
            .filter(|it| it.name == "gpu")
            .collect()
    }

    /// The name of its partition, where the inventory has none.
    pub fn kind(&self) -> String {
        let first = self.gpus().into_iter().next();
        first.map_or("cpu".into(), |gres| gres.kind.unwrap_or(gres.name))
    }

    pub fn cpus(&self) -> Option<u64> {
        let mut factors = TOPOLOGY_KEYS.into_iter().filter_map(|key| self.number(key));
        self.number("CPUs").or_else(|| factors.try_fold(1, u64::checked_mul))
    }

    pub fn memory_per_cpu(&self) -> Option<u64> {
        let reserved = self.number("MemSpecLimit").unwrap_or(0);
        self.number("RealMemory")?.saturating_sub(reserved).checked_div(self.cpus()?)
    }

    fn number(&self, key: &str) -> Option<u64> {
        self.config.get(key)?.parse().ok()
    }
}

/// `AutoDetect` takes only a type that is a part of the model's name, which a longer one may not be.
fn discovered_type(member: &Member, known: &Hardware) -> Option<String> {
    let mut lines = member.hardware.devices.iter().flatten();
    match lines.any(|line| line.value("AutoDetect").is_some()) {
        true => nvidia::gpu_type(known.gpu_model.as_ref()?),
        false => known.gpu_type(),
    }
}

/// A topology that has room for exactly this many CPUs. Slurm accepts the number of cores too.
fn fit(measured: Processors, cpus: u32) -> Processors {
    let across = measured.sockets * measured.threads_per_core;
    if cpus == measured.cores() {
        measured
    } else if cpus.is_multiple_of(across) {
        Processors { cores_per_socket: cpus / across, ..measured }
    } else {
        Processors { sockets: 1, cores_per_socket: cpus, threads_per_core: 1 }
    }
}

fn count(gres: &Gres) -> usize {
    usize::from(u8::try_from(gres.count).unwrap_or(u8::MAX))
}

/// The N of each `/dev/nvidiaN` that a node with this many GPUs gives to Slurm.
pub fn gpu_numbers(count: usize, known: &[u32]) -> Vec<u32> {
    known.get(..count).map_or_else(|| (0..).take(count).collect(), <[u32]>::to_vec)
}

/// For each GPU, the cores of its socket.
fn cores_of_gpus(Hardware { processors, gpu_sockets, .. }: &Hardware) -> Vec<String> {
    let size = processors.cores_per_socket;
    gpu_sockets.iter().map(|it| format!("{}-{}", it * size, (it + 1) * size - 1)).collect()
}

/// Explicit files work with any build of Slurm, which `AutoDetect` does not.
fn devices(gpus: &[Gres], known: &[u32], cores: &[String]) -> Vec<Settings> {
    let kinds = gpus.iter().flat_map(|gres| std::iter::repeat_n(gres, count(gres))).collect_vec();
    let numbers = gpu_numbers(kinds.len(), known);
    let cores = cores.get(..kinds.len()).unwrap_or_default();
    let alike = (0..kinds.len()).chunk_by(|&at| (&kinds[at].kind, cores.get(at)));
    let lines = alike.into_iter().map(|((kind, cores), positions)| {
        let mut line = settings([("Name", "gpu")]);
        line.extend(kind.clone().map(|kind| ("Type".into(), kind)));
        let files = positions.map(|at| format!("/dev/nvidia{}", numbers[at]));
        line.insert("File".into(), hostlist::fold(files));
        line.extend(cores.map(|cores| ("Cores".into(), cores.clone())));
        line
    });
    lines.collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::parts::testing::cluster_with;

    #[test]
    fn a_node_that_detects_its_gpus_keeps_the_type_that_slurm_finds() {
        let hardware = Hardware {
            processors: Processors { sockets: 1, cores_per_socket: 8, threads_per_core: 1 },
            gpus: vec![0],
            gpu_model: Some("NVIDIA A100-SXM4-80GB".into()),
            distinct_gpu_type: Some("a100_80gb".into()),
            ..Hardware::default()
        };
        for (variables, kind) in
            [("", "a100_80gb"), ("slurm_gres_lines: [{ AutoDetect: nvml }]", "a100")]
        {
            let cluster = cluster_with("[gpu_nodes]\ng1\n", variables).unwrap();
            let node = Node::of(&cluster, cluster.member(&"g1".into()).unwrap(), Some(&hardware));
            assert_eq!(node.unwrap().kind(), kind);
        }
    }

    #[test]
    fn gpus_get_the_cores_of_their_sockets_where_slurm_counts_those() {
        let lines = |variables: &str| {
            let cluster = cluster_with("[gpu_nodes]\ng1\n", variables).unwrap();
            let hardware = Hardware {
                processors: Processors { sockets: 2, cores_per_socket: 56, threads_per_core: 2 },
                gpus: vec![0, 1, 2, 3],
                gpu_sockets: vec![0, 0, 1, 1],
                ..Hardware::default()
            };
            let node = Node::of(&cluster, cluster.member(&"g1".into()).unwrap(), Some(&hardware));
            let line =
                |it: &Settings| ["File", "Cores"].iter().filter_map(|key| it.get(*key)).join(" ");
            node.unwrap().devices.iter().map(line).join(", ")
        };
        assert_eq!(lines(""), "/dev/nvidia[0-1] 0-55, /dev/nvidia[2-3] 56-111");
        assert_eq!(
            lines("slurm_config: { SlurmdParameters: l3cache_as_socket }"),
            "/dev/nvidia[0-3]"
        );
        assert_eq!(lines("cpus_per_node: 100"), "/dev/nvidia[0-3]");
    }
}
