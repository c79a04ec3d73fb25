//! What a testbed has in place of the things that an inventory declares.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;

use anyhow::Result;
use hmac::{Hmac, KeyInit, Mac};
use itertools::Itertools;
use sha2::Sha256;

use crate::cluster::basics::{Hardware, MungeKey, Version};
use crate::cluster::goal::layout::TOPOLOGY_KEYS;
use crate::cluster::model::{Capabilities, Cluster, Declared, DeclaredHardware, Duty};
use crate::cluster::parts::{self, slurm_source, storage};
use crate::diagnostic::Diagnostics;
use crate::secret::Secret;
use crate::slurm::hostlist;
use crate::template::{self, Var};
use crate::value::Value;
use crate::variables::{Reader, Sources};

/// The keys of a node that presuppose its real size.
const SIZED_KEYS: [&str; 5] =
    ["RealMemory", "MemSpecLimit", "CoreSpecCount", "CPUSpecList", "TmpDisk"];

/// A directory on the testbed must be told it, so it is not derived.
const BIND_PASSWORD: &str = "testbed-bind-password";

pub struct Testbed {
    addresses: HashMap<Arc<str>, IpAddr>,
    slurm_versions: Vec<String>,
    salt: Secret,
    is_fitted: bool,
    notes: Vec<String>,
}

impl Testbed {
    /// `slurm_versions` are what its repository offers, the oldest first.
    pub fn new(
        addresses: HashMap<Arc<str>, IpAddr>,
        slurm_versions: Vec<String>,
        salt: Secret,
    ) -> Self {
        Self { addresses, slurm_versions, salt, is_fitted: false, notes: Vec::new() }
    }

    /// As [`parts::read`], with all that must change before the first look at a host.
    pub fn read(&mut self, sources: &Sources, found: &mut Diagnostics) -> Result<Cluster> {
        let Sources { inventory, templar, scope_of, .. } = *sources;
        let reader = Reader::new(templar, Duty::by_host(inventory).into_keys(), scope_of);
        let mut replaced = vec![("cluster_ldap_password".into(), Var::Value(BIND_PASSWORD.into()))];
        // A trial in CI has no vault password.
        for name in ["munge_key", "slurm_db_password"] {
            if reader.of_all(name).is_err() {
                replaced.push((name.into(), Var::Value(Value::Null)));
                self.notes.push(format!("Testbed: `{name}` cannot be read here, and is left out."));
            }
        }
        let scope_of = &|host: &str| template::overlay(&scope_of(host), replaced.clone());
        let mut cluster = parts::read(&Sources { scope_of, is_sample: true, ..*sources }, found)?;
        cluster.capabilities = Capabilities {
            sets_clock: false,
            mounts_nfs: false,
            loads_modules: false,
            owns_memory: false,
        };
        cluster.munge_key = cluster.munge_key.and_then(|Declared { value, place }| {
            Some(Declared { value: MungeKey::new(self.throwaway(value.bytes()).into())?, place })
        });
        cluster.db_password = (cluster.db_password)
            .map(|real| Secret::new(hex::encode(&self.throwaway(real.expose().as_bytes())[..16])));
        self.notes.extend(super::stand_ins::redirect(&mut cluster));
        Ok(cluster)
    }

    /// No container has the salt, so nothing in one can even confirm a guess at the secret.
    fn throwaway(&self, secret: &[u8]) -> Vec<u8> {
        let salted = Hmac::<Sha256>::new_from_slice(self.salt.expose().as_bytes());
        let salted = salted.expect("HMAC takes a key of any length");
        salted.chain_update(secret).finalize().into_bytes().to_vec()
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

    fn fit_version(&self, cluster: &mut Cluster) -> Option<String> {
        let is_built = cluster.members.iter().any(slurm_source::is_for);
        let declared = &mut cluster.version.as_mut().filter(|_| !is_built)?.value;
        let offers: Vec<_> =
            self.slurm_versions.iter().filter_map(|it| Version::of_package(it)).collect();
        if offers.iter().any(|offer| declared.admits(*offer)) {
            return None;
        }
        let nearest =
            offers.iter().find(|offer| offer.release >= declared.release).or(offers.last())?;
        let asked = std::mem::replace(declared, Version::any_of(nearest.release));
        cluster.replaced_version = Some(asked);
        Some(format!("Testbed: Slurm {nearest} stands in for {asked}, which its repository lacks."))
    }
}

fn skip_what_needs_a_machine(cluster: &mut Cluster) -> Option<String> {
    let shares = storage::shares(cluster).filter(|it| !it.is_state && !it.can_be_mounted(cluster));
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::Texts;

    fn read(salt: &str, variables: &str) -> (Cluster, Vec<String>) {
        let mut testbed = Testbed::new(HashMap::new(), Vec::new(), Secret::new(salt));
        let texts = Texts::new("[slurm_controllers]\nbox\n[cpu_nodes]\nbox\n", variables);
        let mut found = Diagnostics::default();
        let cluster = texts.with_sources(|sources| testbed.read(sources, &mut found)).unwrap();
        found.into_result().unwrap();
        (cluster, testbed.notes)
    }

    #[test]
    fn a_secret_is_replaced_by_a_value_that_changes_with_it_and_with_the_testbed() {
        let secrets = |salt, word: &str| {
            let text = word.repeat(12);
            let (cluster, _) = read(salt, &format!("munge_key: {text}\nslurm_db_password: {text}"));
            let (key, password) = (cluster.munge_key.unwrap().value, cluster.db_password.unwrap());
            assert!(
                Some(&key) != MungeKey::from_base64(&text).as_ref() && password.expose() != text
            );
            (key, password)
        };
        let first = secrets("salt-one", "Qx1z");
        assert_eq!(first, secrets("salt-one", "Qx1z"));
        for other in [secrets("salt-one", "Qx2z"), secrets("salt-two", "Qx1z")] {
            assert!(first.0 != other.0 && first.1 != other.1);
        }
    }

    #[test]
    fn a_secret_needs_no_vault_password() {
        let sealed = "!vault |\n  $ANSIBLE_VAULT;1.1;AES256\n  3030\n";
        let names = ["munge_key", "slurm_db_password", "cluster_ldap_password"];
        let (cluster, notes) =
            read("salt-one", &names.map(|it| format!("{it}: {sealed}")).concat());
        assert!(cluster.munge_key.is_none() && cluster.db_password.is_none());
        assert_eq!(notes[0], "Testbed: `munge_key` cannot be read here, and is left out.");
    }
}
