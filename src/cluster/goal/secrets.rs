//! The munge key and the database password: the inventory's, else the cluster's, else new ones.

use itertools::Itertools;
use rand::distr::{Alphanumeric, SampleString};

use crate::cluster::basics::{Daemon, MungeKey};
use crate::cluster::model::{Cluster, Declared};
use crate::cluster::state::{HostState, Observation};
use crate::diagnostic::Diagnostic;
use crate::secret::Secret;
use crate::slurm::File;

/// No file is written for a secret that is `None`.
#[derive(Clone, Debug)]
pub struct Secrets {
    pub munge_key: Option<MungeKey>,
    pub db_password: Option<Secret>,
}

impl Secrets {
    /// For a cluster that has none yet.
    pub fn random() -> Self {
        let password = Alphanumeric.sample_string(&mut rand::rng(), 32);
        Self { munge_key: Some(MungeKey::random()), db_password: Some(Secret::new(password)) }
    }

    /// The cluster's own, whatever the inventory says. Keys that a rotation has mixed are left alone.
    pub fn live(cluster: &Cluster, seen: &Observation) -> Self {
        let mut keys = seen.hosts.values().filter_map(HostState::munge_key);
        let rotation = seen.journal.rotation.as_ref();
        let has_switched = rotation.is_some_and(|it| keys.any(|key| key.digest() == it.new));
        let munge_key = live_key(cluster, seen).filter(|_| !has_switched);
        Self { munge_key, db_password: live_password(cluster, seen) }
    }

    /// `self` stands in for what neither the inventory nor the cluster has.
    pub fn resolve(&self, cluster: &Cluster, seen: &Observation) -> Result<Self, Diagnostic> {
        let munge_key = match (&cluster.munge_key, live_key(cluster, seen)) {
            (Some(Declared { value, place }), Some(live)) if *value != live => {
                return Err(Diagnostic::error("`munge_key` is not the key that the cluster uses")
                    .at(place.as_ref())
                    .with_hint(
                        "hosts with different keys cannot talk, which kills their jobs. \
                         Deploy it with `slurmforge rotate-key`, or restore or remove the variable.",
                    ));
            }
            (Some(declared), _) => Some(declared.value.clone()),
            (None, live) => live.or_else(|| self.munge_key.clone()),
        };
        let db_password = match (&cluster.db_password, live_password(cluster, seen)) {
            (Some(declared), Some(live)) if cluster.is_imported && *declared != live => {
                let message = "`slurm_db_password` is not the password that slurmdbd uses";
                return Err(Diagnostic::error(message).with_hint(
                    "an imported cluster's database server is left alone. Remove the variable, or \
                     first change the password there and in slurmdbd.conf.",
                ));
            }
            (declared, live) => declared.clone().or(live),
        };
        Ok(Self { munge_key, db_password: db_password.or_else(|| self.db_password.clone()) })
    }
}

/// The key that a controller runs on, or else the one that most hosts have.
///
/// A host that is not set up has no say: its key may be one that the munge package made up.
pub fn live_key(cluster: &Cluster, seen: &Observation) -> Option<MungeKey> {
    let controllers = seen.set_up(cluster.controllers()).map(|(_, host)| host);
    let mut running = controllers.filter(|host| host.runs_current_files(Daemon::Munge));
    running.find_map(HostState::munge_key).or_else(|| {
        let keys =
            seen.set_up(&cluster.members).filter_map(|(_, host)| host.munge_key()).collect_vec();
        let votes = keys.iter().counts();
        // `max_by_key` takes the last of equals, and the controllers come first.
        keys.iter().rev().max_by_key(|key| votes[key]).cloned()
    })
}

fn live_password(cluster: &Cluster, seen: &Observation) -> Option<Secret> {
    let dbd = &cluster.dbd()?.host;
    let conf = match seen.inheritance.looks.get(dbd) {
        Some(look) => look.files.get(&File::Slurmdbd).cloned(),
        None => seen.hosts.get(dbd)?.config().only(File::Slurmdbd).parse().slurmdbd,
    };
    conf?.get("StoragePass").filter(|text| !text.is_empty()).map(Secret::new)
}
