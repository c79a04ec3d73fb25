//! Which version of Slurm the cluster gets.

use crate::cluster::basics::Version;
use crate::cluster::model::Cluster;
use crate::cluster::state::{HostState, Observation};
use crate::slurm::Release;

pub struct Choice {
    /// What hosts that lack Slurm are to install.
    pub version: Version,
    /// The running version and the declared one, if they disagree.
    pub deferred: Option<(Version, Version)>,
    /// Whether nothing said which version, so that this is the newest known.
    pub is_guess: bool,
}

/// A cluster that has Slurm keeps its release, so that no host gets ahead of the controller.
pub fn choose(cluster: &Cluster, seen: &Observation) -> Choice {
    let installed = |(_, host): (_, &HostState)| host.slurm_version;
    let running = (seen.set_up(cluster.controllers()).find_map(installed))
        .or_else(|| seen.record.as_ref()?.slurm_version)
        .or_else(|| seen.set_up(&cluster.members).find_map(installed));
    let offered = seen.reached(cluster.controllers());
    let offered =
        offered.filter_map(|(_, it)| it.slurm_version.or_else(|| it.offers.as_ref()?.default));
    let declared = cluster.version.as_ref().map(|it| it.value);
    let deferred = running.zip(declared).filter(|(running, declared)| !declared.admits(*running));
    let found = running.into_iter().chain(offered).next().map(|it| Version::any_of(it.release));
    let version = declared.filter(|_| deferred.is_none()).or(found);
    let is_guess = version.is_none();
    Choice { version: version.unwrap_or(Version::any_of(Release::NEWEST)), deferred, is_guess }
}
