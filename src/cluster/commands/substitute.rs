//! What a testbed has in place of the things that an inventory declares.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;

use itertools::Itertools;

use crate::cluster::basics::{Hardware, Version};
use crate::cluster::goal::layout::TOPOLOGY_KEYS;
use crate::cluster::model::{Cluster, Declared, DeclaredHardware};
use crate::slurm::hostlist;

/// The keys of a node that presuppose its real size.
const SIZED_KEYS: [&str; 5] =
    ["RealMemory", "MemSpecLimit", "CoreSpecCount", "CPUSpecList", "TmpDisk"];

pub struct Testbed {
    addresses: HashMap<Arc<str>, IpAddr>,
    slurm_versions: Vec<String>,
    is_fitted: bool,
    notes: Vec<String>,
    /// The inventory's version, if another stands in for it.
    pub(super) asked_version: Option<Version>,
}

impl Testbed {
    /// `slurm_versions` are what its repository offers, the oldest first.
    pub fn new(addresses: HashMap<Arc<str>, IpAddr>, slurm_versions: Vec<String>) -> Self {
        Self { addresses, slurm_versions, is_fitted: false, notes: Vec::new(), asked_version: None }
    }

    /// Comes before the first look at a host, which already asks the repositories.
    pub fn redirect(&mut self, cluster: &mut Cluster) {
        self.notes = super::stand_ins::redirect(cluster);
    }

    /// Changes the cluster to fit containers on `machine`, and returns a sentence for each change.
    pub fn fit(&mut self, cluster: &mut Cluster, machine: &Hardware) -> Vec<String> {
        if std::mem::replace(&mut self.is_fitted, true) {
            return Vec::new();
        }
        let mut notes = std::mem::take(&mut self.notes);
        notes.extend(self.fit_version(cluster));
        let mut shrunk = Vec::new();
        for member in &mut cluster.members {
            let address = self.addresses.get(&*member.host);
            member.address = address.map(|&value| Declared { value, place: None });
            if is_larger(&member.hardware, machine) {
                let DeclaredHardware { cpus, memory_mb, config, .. } = &mut member.hardware;
                (*cpus, *memory_mb) = (None, None);
                config.0.retain(|it| {
                    !TOPOLOGY_KEYS.contains(&&*it.key) && !SIZED_KEYS.contains(&&*it.key)
                });
                shrunk.push(&member.host);
            }
        }
        if !shrunk.is_empty() {
            let (nodes, cpus, memory) =
                (hostlist::fold(shrunk), machine.processors.cpus(), machine.usable_memory_mb());
            notes.push(format!("Testbed: {nodes} get this machine's {cpus} CPUs and {memory} MiB, not what they declare."));
        }
        if let Some(server) = &cluster.state_server {
            notes.push(format!(
                "Testbed: the controllers share a volume in place of an NFS export of {server}."
            ));
        }
        notes.extend(skip_what_needs_a_machine(cluster));
        notes
    }

    fn fit_version(&mut self, cluster: &mut Cluster) -> Option<String> {
        let declared = &mut cluster.version.as_mut()?.value;
        let offers: Vec<_> =
            self.slurm_versions.iter().filter_map(|it| Version::of_package(it)).collect();
        if offers.iter().any(|offer| declared.admits(*offer)) {
            return None;
        }
        let nearest =
            offers.iter().find(|offer| offer.release >= declared.release).or(offers.last())?;
        let asked = std::mem::replace(declared, Version::any_of(nearest.release));
        self.asked_version = Some(asked);
        Some(format!("Testbed: Slurm {nearest} stands in for {asked}, which its repository lacks."))
    }
}

fn skip_what_needs_a_machine(cluster: &mut Cluster) -> Option<String> {
    let storage = &cluster.storage;
    let shares = storage.shares.iter().filter(|it| !it.is_state && !storage.can_mount(it));
    let paths = shares.map(|share| &share.path).join(", ");
    let mut skipped = Vec::from_iter((!paths.is_empty()).then(|| format!("mounting {paths}")));
    if !std::mem::take(&mut cluster.fabric.interfaces).is_empty() {
        skipped.push("checking the InfiniBand interface".into());
    }
    (!skipped.is_empty())
        .then(|| format!("Testbed: skipped, as a container cannot do it: {}.", skipped.join("; ")))
}

fn is_larger(declared: &DeclaredHardware, machine: &Hardware) -> bool {
    let number = |key| declared.config.value(key).and_then(|it| it.parse::<u64>().ok());
    let own = |variable: &Option<Declared<u32>>| variable.as_ref().map(|it| u64::from(it.value));
    let by_topology =
        TOPOLOGY_KEYS[1..].iter().filter_map(|key| number(key)).fold(1, u64::saturating_mul);
    let cpus = own(&declared.cpus).max(number("CPUs")).max(Some(by_topology));
    let memory = own(&declared.memory_mb).max(number("RealMemory"));
    cpus > Some(machine.processors.cpus().into()) || memory > Some(machine.memory_mb.into())
}
