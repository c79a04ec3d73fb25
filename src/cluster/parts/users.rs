//! Makes the model's users and groups on every host.

use itertools::Itertools;
use serde::Serialize;

use super::{HostView, Part, Role, storage};
use crate::cluster::model::User;
use crate::value::Value;

pub(super) const PART: Part = Part {
    roles: &[Role("users", "users", |it, _| !it.users.is_empty() || !it.groups.is_empty())],
    for_roles: Some(("people", for_roles)),
    ..Part::EMPTY
};

#[derive(Serialize)]
struct ForRoles<'a> {
    /// Each name with its gid.
    groups: Vec<(&'a str, u32)>,
    users: Vec<Account<'a>>,
    makes_homes: bool,
    /// Each declared user with a declared group that has them, and should not.
    leavers: Vec<(&'a str, &'a str)>,
}

#[derive(Serialize)]
struct Account<'a> {
    name: &'a str,
    uid: u32,
    groups: &'a [String],
    full_name: &'a str,
    exists: bool,
}

fn for_roles(&HostView { cluster, member, host, .. }: &HostView) -> Value {
    let users = cluster.users.iter().map(|User { name, uid, groups, full_name, .. }| Account {
        name,
        uid: *uid,
        groups,
        full_name,
        exists: host.user(name).is_some(),
    });
    let leavers =
        cluster.groups.iter().cartesian_product(&cluster.users).filter(|(group, user)| {
            let members = host.group_members.get(&group.name);
            members.is_some_and(|it| it.contains(&user.name)) && !user.groups.contains(&group.name)
        });
    Value::of(ForRoles {
        groups: cluster.groups.iter().map(|it| (&*it.name, it.gid)).collect(),
        users: users.collect(),
        makes_homes: storage::makes_homes(cluster, member),
        leavers: leavers.map(|(group, user)| (&*user.name, &*group.name)).collect(),
    })
}
