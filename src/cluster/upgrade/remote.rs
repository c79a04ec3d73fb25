//! The commands that an upgrade runs on hosts.

use crate::cluster::daemon::Daemon;
use crate::cluster::model::{Cluster, Dotted, Source};
use crate::cluster::version::Version;
use crate::host::Command;
use crate::slurm::ConfSet;

const PACKAGES: &str = include_str!("scripts/packages.sh");
const DATABASE: &str = include_str!("scripts/database.sh");
const STATE: &str = include_str!("scripts/state.sh");

/// A script that goes on if the connection is lost.
pub fn detached<'a>(
    name: &'a str,
    script: &str,
    arguments: impl IntoIterator<Item = &'a str>,
) -> Command {
    Command::script(include_str!("scripts/detached.sh"), [name]).args(arguments).stdin(script)
}

pub fn check_packages(version: Version) -> Command {
    Command::script(PACKAGES, ["check", &version.to_string()])
}

/// `fabric` are Fabric Manager's packages, if the node needs it.
pub fn check_driver(
    source: &Source,
    version: &Dotted,
    driver: &[String],
    fabric: &[String],
) -> Command {
    let origin = match source {
        Source::Vendor => "/compute/cuda/repos/",
        Source::Mirror(mirror) => {
            mirror.url.split_once(":/").unwrap_or_default().1.trim_matches('/')
        }
        Source::Host => "",
    };
    let arguments = [origin, &version.pattern(), &driver.join(" "), &fabric.join(" ")];
    Command::script(include_str!("scripts/driver.sh"), arguments)
}

/// `action` is `fetch` or `install`.
pub fn packages(action: &str, version: Version) -> Command {
    detached("packages", PACKAGES, [action, &version.to_string()])
}

/// Returns once an earlier run's installation has ended.
pub fn await_packages() -> Command {
    detached("packages", "true", [])
}

pub fn unit(action: &str, daemon: Daemon) -> Command {
    Command::script(include_str!("scripts/unit.sh"), [action, daemon.unit()])
}

/// `action` is `add` or `remove`.
pub fn reservations(action: &str, nodes: &[&str]) -> Command {
    Command::script(include_str!("scripts/reserve.sh"), [action]).args(nodes.iter().copied())
}

/// The copies of the database and the state that one upgrade makes.
pub struct Backups {
    folder: String,
    cluster: String,
    database: String,
    state_dir: String,
    user: String,
}

impl Backups {
    pub fn new(folder: &str, cluster: &Cluster, files: &ConfSet) -> Self {
        let database = files.slurmdbd.as_ref().and_then(|it| it.get("StorageLoc"));
        Self {
            folder: folder.into(),
            cluster: cluster.name.value.clone(),
            database: database.unwrap_or("slurm_acct_db").into(),
            state_dir: cluster.state_dir.value.clone(),
            user: cluster.slurm_user.clone(),
        }
    }

    pub fn database(&self, action: &str) -> Command {
        let arguments = [action, &self.database, &self.folder, &self.cluster];
        match action {
            "save" | "restore" => detached("database", DATABASE, arguments),
            _ => Command::script(DATABASE, arguments),
        }
    }

    pub fn state(&self, action: &str) -> Command {
        let arguments = [action, &self.state_dir, &self.folder, &self.user];
        match action {
            "save" | "halt" | "restore" => detached("state", STATE, arguments),
            _ => Command::script(STATE, arguments),
        }
    }

    /// Copies /etc/slurm alone.
    pub fn files(&self) -> Command {
        detached("state", STATE, ["save", "", &self.folder])
    }
}
