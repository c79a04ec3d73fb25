//! The settings of a GPU cluster whose inventory says nothing. `docs/variables.md` gives the reasons.

use indexmap::IndexMap;
use itertools::Itertools;

use super::{Node, Settings, settings};
use crate::cluster::basics::paths;
use crate::cluster::model::{Cluster, Member};
use crate::secret::MASK;
use crate::slurm::{TimeLimit, values};

const DEFAULT_TIME: TimeLimit = TimeLimit::Minutes(4 * 60);

pub fn slurm(cluster: &Cluster, nodes: &IndexMap<String, Node>) -> Settings {
    let mut all = settings([
        ("SlurmUser", &cluster.slurm_user),
        ("AuthType", "auth/munge"),
        ("StateSaveLocation", &cluster.state_dir.value),
        ("SlurmdSpoolDir", paths::SPOOL),
        ("SlurmctldPidFile", "/run/slurmctld/slurmctld.pid"),
        ("SlurmctldLogFile", "/var/log/slurm/slurmctld.log"),
        ("SlurmdLogFile", "/var/log/slurm/slurmd.log"),
        ("ReturnToService", "1"),
        ("SchedulerType", "sched/backfill"),
        ("SelectType", "select/cons_tres"),
        ("SelectTypeParameters", "CR_Core_Memory"),
        ("ProctrackType", "proctrack/cgroup"),
        ("TaskPlugin", "task/cgroup,task/affinity"),
        ("PrologFlags", "Contain"),
        ("JobAcctGatherType", "jobacct_gather/cgroup"),
        ("PriorityType", "priority/multifactor"),
        ("PriorityWeightAge", "1000"),
        ("GresTypes", "gpu"),
    ]);
    all.extend(cluster.has_gpu_epilog.then(|| ("Epilog".into(), paths::EPILOGS.into())));
    if let Some(memory) = memory_per_cpu(cluster, nodes) {
        all.insert("DefMemPerCPU".into(), memory.to_string());
    }
    if let Some(dbd) = cluster.dbd() {
        let types = nodes.values().flat_map(Node::gpus).filter_map(|gres| gres.kind);
        // slurmctld stops at a weight for a type that is not tracked, also while no node has it.
        let configs = cluster.partitions.iter().flatten().map(|it| &it.config);
        let weights = configs.map(|it| it.value("TRESBillingWeights"));
        let weights = weights.chain([cluster.slurm_config.value("PriorityWeightTRES")]).flatten();
        let types = types.chain(weights.flat_map(values::weighted_gpu_types)).sorted();
        let typed =
            types.unique_by(|it| it.to_lowercase()).map(|it| format!(",gres/gpu:{it}")).join("");
        all.extend(settings([
            ("PriorityWeightFairshare", "10000"),
            ("AccountingStorageType", "accounting_storage/slurmdbd"),
            ("AccountingStorageHost", &dbd.name),
            ("AccountingStorageTRES", &format!("gres/gpu{typed}")),
        ]));
    }
    if !cluster.fabric.switches.is_empty() {
        all.extend(settings([("TopologyPlugin", "topology/tree")]));
    }
    // A job would otherwise get the limit of the shell that submitted it, and RDMA would fail.
    if cluster.fabric.is_declared && cluster.slurm_config.get("PropagateResourceLimits").is_none() {
        all.extend(settings([("PropagateResourceLimitsExcept", "MEMLOCK")]));
    }
    if cluster.accounting.is_enforced() {
        // With `safe`, a limit that is reached or lowered ends no running job.
        all.extend(settings([("AccountingStorageEnforce", "associations,limits,qos,safe")]));
        all.extend(settings([("PriorityWeightQOS", "10000")]));
    }
    all
}

/// What fits every node with all its CPUs busy. As a power of two, it seldom changes with a new node.
fn memory_per_cpu(cluster: &Cluster, nodes: &IndexMap<String, Node>) -> Option<u64> {
    let config = &cluster.slurm_config;
    if config.value("DefMemPerNode").or(config.value("DefMemPerGPU")).is_some() {
        return None;
    }
    let least = nodes.values().filter_map(Node::memory_per_cpu).min()?;
    let most = config.value("MaxMemPerCPU").and_then(|it| it.parse().ok()).filter(|it| *it > 0);
    Some((1 << least.checked_ilog2()?).min(most.unwrap_or(u64::MAX)))
}

pub fn cgroup() -> Settings {
    settings([
        ("ConstrainCores", "yes"),
        ("ConstrainDevices", "yes"),
        ("ConstrainRAMSpace", "yes"),
        ("ConstrainSwapSpace", "yes"),
    ])
}

pub fn dbd(cluster: &Cluster, host: &Member) -> Settings {
    settings([
        ("DbdHost", &host.name),
        ("SlurmUser", &cluster.slurm_user),
        ("AuthType", "auth/munge"),
        ("PidFile", "/run/slurmdbd/slurmdbd.pid"),
        ("LogFile", "/var/log/slurm/slurmdbd.log"),
        ("StorageType", "accounting_storage/mysql"),
        ("StorageHost", "localhost"),
        ("StorageUser", "slurm"),
        ("StoragePass", MASK),
        ("StorageLoc", "slurm_acct_db"),
    ])
}

/// A job without a time limit gets the partition's longest, and cannot be backfilled.
pub fn partition(max_time: Option<&str>) -> Settings {
    let longest = max_time.and_then(|it| it.parse().ok()).unwrap_or(TimeLimit::Unlimited);
    settings([("DefaultTime", &longest.min(DEFAULT_TIME).to_string())])
}

pub fn automatic_partition() -> Settings {
    settings([("MaxTime", "7-00:00:00"), ("DefaultTime", &DEFAULT_TIME.to_string())])
}
