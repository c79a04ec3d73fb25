//! Which roles each host gets, and the `slurmforge` variable that the built-in ones read.

use std::path::PathBuf;

use indexmap::IndexMap;
use itertools::Itertools;

use crate::cluster::basics::{Version, paths};
use crate::cluster::goal::accounts::Wanted;
use crate::cluster::goal::{Goal, Secrets, accounts};
use crate::cluster::model::{Cluster, Duty, Member};
use crate::cluster::state::{HostState, Observation};
use crate::engine::{RolePlay, RoleUse};
use crate::files;
use crate::slurm::File;
use crate::value::{Map, Value};

/// The tags of the cluster's files and daemons.
pub const CONFIG_TAGS: [&str; 2] = ["slurm", "slurm-config"];

struct BuiltIn {
    name: &'static str,
    tag: &'static str,
    is_for: fn(&Cluster, &Member) -> bool,
}

const fn role(
    name: &'static str,
    tag: &'static str,
    is_for: fn(&Cluster, &Member) -> bool,
) -> BuiltIn {
    BuiltIn { name, tag, is_for }
}

/// In the order in which they run.
const BUILT_IN: &[BuiltIn] = &[
    role("originals", "always", |cluster, it| cluster.is_imported && it.runs_slurm()),
    role("host_name", "base", |_, _| true),
    role("accounts", "base", |_, _| true),
    role("packages", "packages", |_, _| true),
    role("time_sync", "base", |_, _| true),
    // Before the users, whose homes a mount would otherwise hide.
    role("nfs_server", "storage", |cluster, it| cluster.storage.is_server(it)),
    role("mounts", "storage", |cluster, it| cluster.storage.mounts(it).next().is_some()),
    role("users", "users", |cluster, _| {
        !cluster.users.is_empty() || !cluster.people.groups.is_empty()
    }),
    role("logins", "users", |_, _| true),
    role("slurm_common", "slurm", |_, it| it.runs_slurm()),
    role("database", "slurm", |_, it| it.is(Duty::Dbd)),
    role("controller", "slurm", |_, it| it.is(Duty::Controller)),
    role("compute", "slurm", |_, it| it.is_node()),
    role("nvidia", "nvidia", |_, it| it.software.driver.is_some() || it.software.cuda.is_some()),
    // On every GPU node, since one whose `mig_layout` is gone has its GPUs to put together again.
    role("mig", "nvidia", |_, it| it.is(Duty::GpuNode)),
    role("dcgm", "nvidia", |_, it| it.software.has_dcgm),
    role("gpu_health", "gpu-health", |cluster, it| {
        it.software.is_watched.is_some() || (it.is_node() && cluster.has_gpu_epilog)
    }),
    role("containers", "containers", Cluster::has_containers_on),
    role("docker", "docker", |_, it| it.software.has_docker),
    role("fabric", "fabric", |cluster, it| cluster.fabric.is_declared && cluster.is_for_users(it)),
    role("log_rotation", "logs", |cluster, it| cluster.rotates_logs_on(it)),
    role("database_dumps", "dumps", |cluster, it| {
        cluster.storage.dumps.is_some() && (it.is(Duty::Dbd) || cluster.storage.keeps_dumps(it))
    }),
    role("phpmyadmin", "phpmyadmin", |cluster, it| {
        cluster.storage.phpmyadmin_port.is_some() && it.is(Duty::Dbd)
    }),
    role("node_metrics", "monitoring", |cluster, _| cluster.is_monitored()),
    role("prometheus", "monitoring", |_, it| it.is(Duty::Monitoring)),
    role("grafana", "monitoring", |cluster, it| {
        cluster.monitoring.has_grafana && it.is(Duty::Monitoring)
    }),
];

/// Those of the parts that this cluster lacks too.
pub fn tags() -> Vec<&'static str> {
    BUILT_IN.iter().map(|it| it.tag).chain(CONFIG_TAGS).chain(["site"]).collect()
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
    for BuiltIn { name, tag, is_for } in BUILT_IN {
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
    is_testbed: bool,
    services: [Wanted<'a>; 2],
}

impl<'a> Variables<'a> {
    pub fn new(
        cluster: &'a Cluster,
        seen: &Observation,
        goal: &'a Goal,
        secrets: &'a Secrets,
        is_testbed: bool,
    ) -> Self {
        Self { cluster, goal, secrets, is_testbed, services: accounts::services(cluster, seen) }
    }

    pub fn of(&self, member: &Member, host: &HostState) -> Map {
        let Self { cluster, goal, .. } = self;
        // Only an upgrade changes the version of a host that has one.
        let own = host.slurm_version.filter(|own| !goal.version.admits(*own));
        let version = own.map_or(goal.version, |own| Version::any_of(own.release));
        let all = super::HostView { cluster, goal, member, host, is_testbed: self.is_testbed }
            .variables()
            .with("testbed", self.is_testbed)
            .with("node_name", &*member.name)
            .with("host_name", member.host_name())
            .with("slurm_user", &cluster.slurm_user)
            .with("is_as_found", self.is_as_found(host))
            .with("replaced_files", self.replaced_files(host))
            .with("runs_database", self.runs_database(member, host))
            .with("service_accounts", self.service_accounts(member, host))
            .with("slurm_jobs", slurm_jobs(cluster, member))
            .with("system_jobs", self.system_jobs(member, host))
            .with("slurm_version", version.to_string())
            .with("installs_slurm", host.slurm_version.is_none() && !host.is_set_up())
            .with("ntp_servers", cluster.ntp_servers.clone())
            .with("users", self.users(host))
            .with("database", member.is(Duty::Dbd).then(|| self.database()))
            .with("state_dir", &cluster.state_dir.value)
            .with(
                "spool_dir",
                goal.config.files.slurm.get("SlurmdSpoolDir").unwrap_or(paths::SPOOL),
            );
        Map::new().with("slurmforge", all)
    }

    /// On an imported cluster, a host that is in service keeps its name, folders and database server.
    fn is_as_found(&self, host: &HostState) -> bool {
        self.cluster.is_imported && host.is_set_up()
    }

    /// The site's own files that this run is to replace.
    fn replaced_files(&self, host: &HostState) -> Value {
        let is_replaced = |&file: &File| {
            let wanted = self.goal.config.text.get(file).map(|text| &**text);
            host.is_inherited && host.text(paths::of(file)).is_some_and(|it| Some(&*it) != wanted)
        };
        File::ALL.into_iter().filter(is_replaced).map(paths::of).collect()
    }

    fn runs_database(&self, member: &Member, host: &HostState) -> bool {
        let server = self.cluster.dbd_config.value("StorageHost");
        let is_here = server.is_none_or(|it| member.finds_itself_at(it));
        member.is(Duty::Dbd) && (!self.cluster.is_imported || (is_here && !host.is_set_up()))
    }

    fn service_accounts(&self, member: &Member, host: &HostState) -> Value {
        let needed = self.services.iter().filter(|it| it.name != "munge" || member.runs_slurm());
        let accounts = needed.map(|wanted| {
            let user = host.user(wanted.name);
            let group = host.groups.iter().find(|group| group.name == wanted.name);
            Map::new()
                .with("name", wanted.name)
                .with("uid", user.map_or(wanted.id, |it| it.id))
                .with("gid", group.map_or(wanted.id, |it| it.id))
                .with("exists", user.is_some())
        });
        accounts.collect()
    }

    fn system_jobs(&self, member: &Member, host: &HostState) -> Value {
        let has_other_clock =
            host.time_service.as_ref().is_some_and(|it| !it.starts_with("chrony"));
        selected([
            ("munge", member.runs_slurm() && self.goal.config.uses_munge()),
            ("database", self.runs_database(member, host)),
            ("chrony", !has_other_clock),
            ("logrotate", self.cluster.rotates_logs_on(member)),
        ])
    }

    fn users(&self, host: &HostState) -> Value {
        let users = self.cluster.users.iter().map(|user| {
            Map::new()
                .with("name", &*user.name)
                .with("uid", user.uid)
                .with("groups", user.groups.clone())
                .with("full_name", &user.full_name)
                .with("exists", host.user(&user.name).is_some())
        });
        users.collect()
    }

    fn database(&self) -> Map {
        let conf = self.goal.config.files.slurmdbd.as_ref();
        let setting = |key, default| conf.and_then(|conf| conf.get(key)).unwrap_or(default);
        Map::new()
            .with("user", setting("StorageUser", "slurm"))
            .with("name", setting("StorageLoc", "slurm_acct_db"))
            .with("password", self.secrets.db_password.as_ref().map(|it| it.expose()))
    }
}

fn slurm_jobs(cluster: &Cluster, member: &Member) -> Value {
    if member.software.is_unpackaged() {
        return selected([]);
    }
    selected([
        ("client", member.runs_slurm()),
        ("headers", cluster.has_pyxis_on(member)),
        ("controller", member.is(Duty::Controller)),
        ("dbd", member.is(Duty::Dbd)),
        ("compute", member.is_node()),
        ("adopt", cluster.adopts_on(member)),
    ])
}

fn selected<const N: usize>(jobs: [(&str, bool); N]) -> Value {
    jobs.into_iter().filter_map(|(job, is_needed)| is_needed.then_some(job)).collect()
}
