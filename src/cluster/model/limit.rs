//! `--limit`, for the built-in cluster.

use std::collections::HashSet;

use super::{Cluster, Member};
use crate::cluster::basics::HostName;

/// The hosts to work on. The others get only what lets these join the cluster.
#[derive(Clone, Debug, Default)]
pub struct Limit(Option<HashSet<HostName>>);

impl Limit {
    /// A limit that admits every member is none.
    pub fn of(cluster: &Cluster, admitted: impl IntoIterator<Item = HostName>) -> Self {
        let admitted: HashSet<_> = admitted.into_iter().collect();
        let admits_all = cluster.members.iter().all(|member| admitted.contains(&member.host));
        Self((!admits_all).then_some(admitted))
    }

    pub fn is_set(&self) -> bool {
        self.0.is_some()
    }

    pub fn admits(&self, member: &Member) -> bool {
        self.admits_host(&member.host)
    }

    pub fn admits_host(&self, host: &HostName) -> bool {
        self.0.as_ref().is_none_or(|hosts| hosts.contains(host))
    }
}
