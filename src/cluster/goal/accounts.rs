//! The accounts that must exist on the hosts, with their ids.

use crate::cluster::model::{Cluster, Declared};
use crate::cluster::state::Observation;
use crate::diagnostic::Place;

#[derive(Clone, Copy)]
pub struct Wanted<'a> {
    pub name: &'a str,
    /// Of the user, and of the group that is made with it.
    pub id: u32,
    pub place: Option<&'a Place>,
    /// Whether an account that exists with another id is a fault.
    pub must_agree: bool,
}

/// Where the inventory gives no id, that of an account which a host already has is taken.
pub fn services<'a>(cluster: &'a Cluster, seen: &Observation) -> [Wanted<'a>; 2] {
    let service = |name: &'a str, declared: &'a Declared<u32>, must_agree| {
        let existing = seen.reached(&cluster.members).find_map(|(_, host)| host.user(name));
        let existing = existing.filter(|_| must_agree && declared.place.is_none());
        let id = existing.map_or(declared.value, |account| account.id);
        Wanted { name, id, place: declared.place.as_ref(), must_agree }
    };
    // munged's id never leaves its host.
    [
        service(&cluster.slurm_user, &cluster.slurm_uid, true),
        service("munge", &cluster.munge_uid, false),
    ]
}

pub fn all<'a>(cluster: &'a Cluster, seen: &Observation) -> Vec<Wanted<'a>> {
    let users = cluster.users.iter().map(|user| Wanted {
        name: &user.name,
        id: user.uid,
        place: user.uid_place.as_ref(),
        must_agree: true,
    });
    services(cluster, seen).into_iter().chain(users).collect()
}
