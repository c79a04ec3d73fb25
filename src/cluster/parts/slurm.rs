//! What Slurm's daemons need besides their files: folders, start-up checks and MariaDB.

use serde::Serialize;

use super::{HostView, Packages, Part, Role, containers};
use crate::cluster::basics::{Daemon, paths};
use crate::cluster::model::Duty;
use crate::secret::Secret;
use crate::value::Value;
use crate::variables::{Definition, Shape};

pub(super) const PART: Part = Part {
    topic: "The cluster",
    variables: &[|| vec![Definition::new("slurm_db_buffer_pool_mb", Shape::Count, BUFFER_POOL)]],
    roles: &[
        Role("slurm_common", "slurm", |_, it| it.runs_slurm()),
        Role("database", "slurm", |_, it| it.is(Duty::Dbd)),
        Role("controller", "slurm", |_, it| it.is(Duty::Controller)),
        Role("compute", "slurm", |_, it| it.is_node()),
    ],
    packages: &[
        Packages("munge", "MUNGE", ["munge"; 2]),
        Packages("database", "The MariaDB server", ["mariadb-server"; 2]),
    ],
    for_roles: Some(("slurm", for_roles)),
    ..Part::EMPTY
};

/// The role evaluates it, since it may use the host's facts.
const BUFFER_POOL: &str = "MariaDB's `innodb_buffer_pool_size`, in MiB. \
                           Without it: A quarter of the host's memory, at most 4096";

pub(super) fn runs_database(view @ &HostView { cluster, member, .. }: &HostView) -> bool {
    let server = cluster.dbd_config.value("StorageHost");
    let is_here = server.is_none_or(|it| member.finds_itself_at(it));
    member.is(Duty::Dbd) && (is_here || !cluster.is_imported) && !view.is_as_found()
}

#[derive(Serialize)]
struct ForRoles<'a> {
    drops_pyxis: bool,
    /// The units of those that it runs, and that do not run as root.
    central_daemons: Vec<&'a str>,
    database: Option<Database<'a>>,
    state_dir: &'a str,
    spool_dir: &'a str,
}

#[derive(Serialize)]
struct Database<'a> {
    /// Whether slurmforge sets the server up.
    is_managed: bool,
    is_in_use: bool,
    owns_memory: bool,
    user: &'a str,
    name: &'a str,
    password: Option<&'a str>,
}

fn for_roles(view @ &HostView { cluster, goal, secrets, member, host, .. }: &HostView) -> Value {
    let files = &goal.config.files;
    let setting = |key| files.slurmdbd.as_ref().and_then(|conf| conf.get(key));
    let database = member.is(Duty::Dbd).then(|| Database {
        is_managed: runs_database(view),
        is_in_use: host.runs(Daemon::Slurmdbd),
        owns_memory: cluster.capabilities.owns_memory,
        user: setting("StorageUser").unwrap_or("slurm"),
        name: files.database_name(),
        password: secrets.db_password.as_ref().map(Secret::expose),
    });
    let daemons = [(Duty::Controller, Daemon::Slurmctld), (Duty::Dbd, Daemon::Slurmdbd)];
    let daemons = daemons.into_iter().filter(|(duty, _)| member.is(*duty));
    Value::of(ForRoles {
        central_daemons: daemons.map(|(_, daemon)| daemon.unit()).collect(),
        drops_pyxis: host.installed.has_any_pyxis() && !containers::has_pyxis(cluster, member),
        database,
        state_dir: &cluster.state_dir.value,
        spool_dir: files.slurm.get("SlurmdSpoolDir").unwrap_or(paths::SPOOL),
    })
}
