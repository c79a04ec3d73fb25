//! The munge key and the database password: the inventory's, else the cluster's, else new ones.

use std::fmt;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use itertools::Itertools;
use rand::distr::{Alphanumeric, SampleString};
use sha2::{Digest, Sha256};

use super::config::Config;
use super::daemon::Daemon;
use super::model::{Cluster, Declared};
use super::observe::Observation;
use super::paths;
use crate::diagnostic::Diagnostic;
use crate::secret::{self, MASK, Secret};
use crate::slurm::File;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct MungeKey(Arc<[u8]>);

impl MungeKey {
    /// `None` for a length that munged rejects.
    pub fn new(bytes: Arc<[u8]>) -> Option<Self> {
        (32..=1024).contains(&bytes.len()).then_some(Self(bytes))
    }

    /// Blanks and line breaks do not count, since `base64` wraps its output.
    pub fn from_base64(text: &str) -> Option<Self> {
        let joined = text.split_whitespace().join("");
        secret::conceal(text);
        secret::conceal(&joined);
        Self::new(STANDARD.decode(joined).ok()?.into())
    }

    /// Names the key without giving it away.
    pub fn digest(&self) -> String {
        hex::encode(Sha256::digest(&self.0))
    }

    pub fn bytes(&self) -> &Arc<[u8]> {
        &self.0
    }
}

impl fmt::Debug for MungeKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(MASK)
    }
}

#[derive(Clone, Debug)]
pub struct Secrets {
    pub munge_key: MungeKey,
    pub db_password: Secret,
}

impl Secrets {
    pub fn random() -> Self {
        Self {
            munge_key: MungeKey(std::iter::repeat_with(rand::random::<u8>).take(128).collect()),
            db_password: Secret::new(Alphanumeric.sample_string(&mut rand::rng(), 32)),
        }
    }

    /// The cluster's own, whatever the inventory says. One that it lacks is random.
    pub fn live(cluster: &Cluster, seen: &Observation) -> Self {
        let Self { munge_key, db_password } = Self::random();
        Self {
            munge_key: live_key(cluster, seen).unwrap_or(munge_key),
            db_password: live_password(cluster, seen).unwrap_or(db_password),
        }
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
            (Some(declared), _) => declared.value.clone(),
            (None, live) => live.unwrap_or_else(|| self.munge_key.clone()),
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
        Ok(Self { munge_key, db_password: db_password.unwrap_or_else(|| self.db_password.clone()) })
    }
}

/// The key that a controller runs on, or else the one that most hosts have.
///
/// A host that is not set up has no say: its key may be one that the munge package made up.
pub fn live_key(cluster: &Cluster, seen: &Observation) -> Option<MungeKey> {
    let key_of = |host: &super::observe::HostState| {
        MungeKey::new(Arc::clone(&host.files.get(paths::MUNGE_KEY)?.content))
    };
    let controllers = seen.set_up(cluster.controllers()).map(|(_, host)| host);
    let mut running = controllers.filter(|host| host.runs_current_files(Daemon::Munge));
    running.find_map(key_of).or_else(|| {
        let keys = seen.set_up(&cluster.members).filter_map(|(_, host)| key_of(host)).collect_vec();
        let votes = keys.iter().counts();
        // `max_by_key` takes the last of equals, and the controllers come first.
        keys.iter().rev().max_by_key(|key| votes[key]).cloned()
    })
}

fn live_password(cluster: &Cluster, seen: &Observation) -> Option<Secret> {
    let dbd = &cluster.dbd()?.host;
    let conf = match seen.inheritance.looks.get(dbd) {
        Some(look) => look.files.get(&File::Slurmdbd).cloned(),
        None => Config::on_disk(seen.hosts.get(dbd)?).only(File::Slurmdbd).parse().slurmdbd,
    };
    conf?.get("StoragePass").filter(|text| !text.is_empty()).map(Secret::new)
}
