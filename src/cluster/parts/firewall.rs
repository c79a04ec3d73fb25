//! What slurmforge does about the hosts' firewalls. It has no role, since a new member concerns the
//! hosts outside `--limit` too: `plan::network` has its steps.

use super::Part;
use crate::cluster::model::Cluster;
use crate::variables::form::choice;
use crate::variables::{Variables, variables};

pub(super) const PART: Part = Part {
    topic: "The cluster",
    variables: &[Settings::definitions],
    read: |cluster, reading| cluster.parts.set(reading.shared::<Settings>().cluster_firewall),
    ..Part::EMPTY
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Policy {
    Open,
    Keep,
    Ignore,
}

variables! {
    struct Settings {
        /// `open` lets the cluster's members through an active ufw or firewalld, and `keep` leaves it
        /// as it is. `ignore` also skips the test of a new host's connections.
        /// Without it: `open`, and `keep` on an imported cluster
        cluster_firewall: Option<Policy> => {
            choice([("open", Policy::Open), ("keep", Policy::Keep), ("ignore", Policy::Ignore)])
        },
    }
}

pub fn policy(cluster: &Cluster) -> Policy {
    let usual = if cluster.is_imported { Policy::Keep } else { Policy::Open };
    cluster.parts.get().copied().unwrap_or(usual)
}
