//! Which roles each host gets, and the `slurmforge` variable that the built-in ones read.

use std::path::PathBuf;

use indexmap::IndexMap;
use itertools::Itertools;
use serde::Serialize;

use super::{PARTS, Packages};
use crate::cluster::goal::accounts::{self, Wanted};
use crate::cluster::goal::{Goal, Secrets};
use crate::cluster::model::{Cluster, Member};
use crate::cluster::state::{HostState, Observation};
use crate::engine::{RolePlay, RoleUse};
use crate::files;
use crate::value::{Map, Value};

/// The tags of the cluster's files and daemons.
pub const CONFIG_TAGS: [&str; 2] = ["slurm", "slurm-config"];

/// A folder of `roles/`, its tag, and whether a host gets it.
pub(super) struct Role(pub &'static str, pub &'static str, pub fn(&Cluster, &Member) -> bool);

/// Those of the parts that this cluster lacks too.
pub fn tags() -> Vec<&'static str> {
    let roles = PARTS.iter().flat_map(|part| part.roles);
    roles.map(|Role(_, tag, _)| *tag).chain(CONFIG_TAGS).chain(["site"]).collect()
}

/// One play for each built-in role, then one for each list of `site_roles`.
pub fn plays(cluster: &Cluster, folders: &[PathBuf]) -> Vec<RolePlay> {
    let play = |name: &str, hosts: Vec<&Member>, roles, tags: &[&str]| RolePlay {
        name: name.into(),
        hosts: hosts.into_iter().map(|member| member.host.untyped()).collect(),
        roles,
        r#become: true,
        gather_facts: false,
        tags: tags.iter().map(ToString::to_string).collect(),
        search: folders.to_vec(),
    };
    let everyone = play("Facts", cluster.members.iter().collect(), Vec::new(), &[]);
    let mut plays = vec![RolePlay { gather_facts: true, ..everyone }];
    for Role(name, tag, is_for) in PARTS.iter().flat_map(|part| part.roles) {
        let hosts = cluster.members.iter().filter(|it| is_for(cluster, it)).collect_vec();
        let path = files::built_in(format!("roles/{name}")).to_string_lossy().into();
        let roles = vec![RoleUse { name_or_path: path, place: None }];
        plays.extend(
            (!hosts.is_empty()).then(|| play(&format!("Role {name}"), hosts, roles, &[tag])),
        );
    }
    let mut lists = IndexMap::<Vec<&str>, Vec<&Member>>::new();
    for member in cluster.members.iter().filter(|member| !member.site_roles.is_empty()) {
        lists
            .entry(member.site_roles.iter().map(|it| &*it.value).collect())
            .or_default()
            .push(member);
    }
    for (names, hosts) in lists {
        let roles = hosts[0].site_roles.iter();
        let roles =
            roles.map(|it| RoleUse { name_or_path: it.value.clone(), place: it.place.clone() });
        plays.push(play(
            &format!("Site roles {}", names.join(", ")),
            hosts.clone(),
            roles.collect(),
            &["site"],
        ));
    }
    plays
}

/// What is the same for every host.
pub struct Variables<'a> {
    cluster: &'a Cluster,
    goal: &'a Goal,
    secrets: &'a Secrets,
    services: [Wanted<'a>; 2],
}

/// One host, as a part sees it.
#[derive(Clone, Copy)]
pub(super) struct HostView<'a> {
    pub cluster: &'a Cluster,
    pub goal: &'a Goal,
    pub secrets: &'a Secrets,
    pub services: &'a [Wanted<'a>],
    pub member: &'a Member,
    pub host: &'a HostState,
}

/// What the roles of several parts read from the variable `slurmforge`.
#[derive(Serialize)]
struct ForRoles<'a> {
    slurm_user: &'a str,
    is_as_found: bool,
    is_vacant: bool,
    installs_slurm: bool,
    apt_sources: &'a [String],
    /// The usual names, by their key in the site's `package_names`.
    package_names: IndexMap<&'a str, Vec<&'a str>>,
}

impl<'a> Variables<'a> {
    pub fn new(
        cluster: &'a Cluster,
        seen: &Observation,
        goal: &'a Goal,
        secrets: &'a Secrets,
    ) -> Self {
        Self { cluster, goal, secrets, services: accounts::services(cluster, seen) }
    }

    pub fn of(&self, member: &Member, host: &HostState) -> Map {
        let Self { cluster, goal, secrets, services } = self;
        let view = HostView { cluster, goal, secrets, services, member, host };
        let names = |Packages(key, _, by_family): &Packages| {
            (*key, by_family[usize::from(!host.installed.is_debian())].split_whitespace().collect())
        };
        let common = Value::of(ForRoles {
            slurm_user: &cluster.slurm_user,
            is_as_found: view.is_as_found(),
            is_vacant: host.is_vacant,
            installs_slurm: host.slurm_version.is_none() && !host.is_set_up(),
            apt_sources: &host.installed.apt_sources,
            package_names: PARTS.iter().flat_map(|part| part.packages).map(names).collect(),
        });
        let mut all = common.as_map().cloned().unwrap_or_default();
        for (key, of_part) in PARTS.iter().filter_map(|part| part.for_roles) {
            all.set(key, of_part(&view));
        }
        Map::new().with("slurmforge", all)
    }
}

impl HostView<'_> {
    /// On an imported cluster, a host that is in service keeps its name, folders and database server.
    pub fn is_as_found(&self) -> bool {
        self.cluster.is_imported && self.host.is_set_up()
    }

    pub fn address(&self, member: &Member) -> Option<String> {
        self.goal.addresses.get(&*member.host).map(ToString::to_string)
    }
}
