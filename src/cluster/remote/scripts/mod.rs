//! The scripts that run on hosts. Each has an enum for its actions, and fails on any other.

#[cfg(test)]
mod tests;

use strum::{IntoStaticStr, VariantArray};

use crate::cluster::basics::{Action, Daemon, NodeName, Parsed, Version, paths};
use crate::cluster::checks::Proposal;
use crate::cluster::model::Cluster;
use crate::cluster::plan::Switch;
use crate::cluster::state::{Build, FirewallKind};
use crate::host::Command;
use crate::slurm::output::NodeRow;
use crate::slurm::{ConfSet, Release};
use crate::software::{Dotted, Source};

macro_rules! actions {
    ($($name:ident { $($action:ident),+ })+) => {$(
        #[derive(Clone, Copy, IntoStaticStr, VariantArray)]
        #[strum(serialize_all = "kebab-case")]
        pub enum $name { $($action),+ }
    )+};
}

actions! {
    DatabaseAction { Room, Convert, Switch, Interrupt, TakeBack, Check, Prove, Compare, Restore }
    DumpAction { Age, Fill, Replace, Overrule }
    StateAction { Room, Check, Compare, StopIfUnchanged, StopIfEmpty, Restore }
    StateFileAction { Write, Take }
    PackagesAction { Check, Stage, Switch, Install, HoldSrun, Unstage }
    JobsAction { Plugins, StepManagers, Survivors, Sessions }
    SystemAction { Update, Announce, AwaitSessions }
    BuildsAction { List, Needs, Compile, Prepare, Adopt }
    ReserveAction { Add, Remove }
    ConnectionsAction { Listen, Dial, HangUp }
    KeyAction { Switch, Follow, Lead, Settle }
}

const DAEMON: &str =
    concat!(include_str!("insisting.sh"), include_str!("daemon_log.sh"), include_str!("daemon.sh"));
const DATABASE: &str = concat!(
    include_str!("sql.sh"),
    include_str!("slurmdbd.sh"),
    include_str!("conversion.sh"),
    include_str!("database.sh")
);
const DUMP: &str = concat!(include_str!("sql.sh"), include_str!("dump.sh"));
const STATE: &str =
    concat!(include_str!("insisting.sh"), include_str!("controller.sh"), include_str!("state.sh"));
const STATE_FILE: &str = include_str!("state_file.sh");
const PACKAGES: &str = concat!(
    include_str!("controller.sh"),
    include_str!("slurmdbd.sh"),
    include_str!("staging.sh"),
    include_str!("placing.sh"),
    include_str!("gates.sh"),
    include_str!("waiting_sruns.sh"),
    include_str!("late_plugins.sh"),
    include_str!("switch.sh"),
    include_str!("packages.sh")
);
const JOBS: &str = include_str!("jobs.sh");
const SYSTEM: &str = include_str!("system.sh");
const BUILDS: &str = concat!(include_str!("compile.sh"), include_str!("builds.sh"));
const RESERVE: &str = include_str!("reserve.sh");
const CONNECTIONS: &str = include_str!("connections.sh");
const KEY: &str = concat!(include_str!("insisting.sh"), include_str!("key.sh"));

/// slurmdbd may have a database to convert.
const DBD_PATIENCE_SECONDS: u64 = 1800;
const AWAIT_SECONDS: u64 = 30;
/// With a longer `SlurmctldTimeout`, no backup is meant to take over.
const LONGEST_TAKEOVER_SECONDS: u64 = 3600;

/// The scripts that need to know the cluster and its configuration.
#[derive(Clone, Copy)]
pub struct Scripts<'a> {
    pub cluster: &'a Cluster,
    pub config: &'a Parsed,
    pub release: Release,
}

impl<'a> Scripts<'a> {
    pub fn of(proposal: &'a Proposal) -> Self {
        Self {
            cluster: proposal.cluster,
            config: &proposal.goal.config,
            release: proposal.goal.release(),
        }
    }

    /// How long a controller may take to answer: a backup first waits for the primary.
    pub fn takeover_seconds(self) -> u64 {
        let timeout = self.config.files.slurm.get("SlurmctldTimeout");
        let timeout = timeout.and_then(|it| it.parse().ok());
        timeout.filter(|&seconds| seconds <= LONGEST_TAKEOVER_SECONDS).unwrap_or(120) + 60
    }

    pub fn daemon(self, daemon: Daemon, action: Action) -> Command {
        let patience = match (action, daemon) {
            (Action::Convert, _) => "none".into(),
            (Action::Await, _) => AWAIT_SECONDS.to_string(),
            (_, Daemon::Slurmdbd) => DBD_PATIENCE_SECONDS.to_string(),
            _ => self.takeover_seconds().to_string(),
        };
        let has_backlog = daemon == Daemon::Slurmctld && self.config.files.slurm.uses_slurmdbd();
        let backlog = has_backlog.then(|| format!("{}/dbd.messages", self.cluster.state_dir.value));
        Command::script(DAEMON, [daemon.unit(), self.log(daemon), action.into(), &patience])
            .args([self.cluster.slurm_user.clone(), backlog.unwrap_or_default()])
            .args((self.release < Release::V23_11).then_some("in-place"))
    }

    /// Prints the errors that a daemon has logged in the last `seconds`.
    pub fn explain(self, daemon: Daemon, seconds: u64) -> Command {
        let script = concat!(include_str!("daemon_log.sh"), include_str!("explain.sh"));
        Command::script(script, [daemon.unit(), self.log(daemon), &seconds.to_string()])
    }

    /// `staged` is the version that is to convert it.
    pub fn database(
        self,
        action: DatabaseAction,
        folder: &str,
        staged: Option<Version>,
    ) -> Command {
        use DatabaseAction::{Check, Compare, Interrupt, Room};
        let Cluster { name, slurm_user, .. } = self.cluster;
        let stage = staged.map(stage_of).unwrap_or_default();
        let arguments =
            [action.into(), self.database_name(), folder, &name.value, slurm_user, &stage];
        match action {
            Room | Interrupt | Check | Compare => Command::script(DATABASE, arguments),
            _ => detached("database", DATABASE, arguments),
        }
    }

    /// `from` is the host's own version. A canary tries a job on `node`.
    pub fn switch(self, switch: &Switch, from: Version, node: Option<&NodeRow>) -> Command {
        let Switch { to, holds_srun, backups, saves_state, is_canary } = switch;
        let hands_over = from.release >= Release::V23_11;
        let (loads_late, hops) = (from.release <= Release::V24_11, from.release != to.release);
        let flags = [hands_over, loads_late, hops, *holds_srun && hops];
        let state = if *saves_state { &*self.cluster.state_dir.value } else { "" };
        let node = node.filter(|node| *is_canary && !node.partitions.is_empty());
        let trial = node.into_iter().flat_map(|it| [it.name.clone(), it.partitions.join(",")]);
        packages(PackagesAction::Switch, *to)
            .arg(from.to_string())
            .args(flags.map(|flag| if flag { "yes" } else { "no" }))
            .args([&*self.cluster.slurm_user, backups.as_deref().unwrap_or_default(), state])
            .args(trial)
    }

    pub fn dump(self, action: DumpAction) -> Command {
        let name = &self.cluster.name.value;
        let arguments = [action.into(), self.database_name(), paths::INCOMING_DUMP, name];
        match action {
            DumpAction::Age => Command::script(DUMP, arguments),
            _ => detached("database", DUMP, arguments),
        }
    }

    pub fn cluster_id(self) -> Command {
        cluster_id(self.cluster, &self.config.files)
    }

    fn database_name(self) -> &'a str {
        self.config.files.database_name()
    }

    pub fn state(self, action: StateAction, folder: &str) -> Command {
        use StateAction::{Check, Compare, Room};
        let arguments =
            [action.into(), &*self.cluster.state_dir.value, folder, &self.cluster.slurm_user];
        match action {
            Room | Check | Compare => Command::script(STATE, arguments),
            _ => detached("state", STATE, arguments),
        }
    }

    /// For a small file in the controllers' state folder.
    pub fn state_file(self, action: StateFileAction, name: &str) -> Command {
        let path = format!("{}/{name}", self.cluster.state_dir.value);
        Command::script(STATE_FILE, [action.into(), &*path, &self.cluster.slurm_user])
    }

    fn log(&self, daemon: Daemon) -> &str {
        let files = &self.config.files;
        let log = match daemon {
            Daemon::Slurmctld => files.slurm.get("SlurmctldLogFile"),
            Daemon::Slurmd => files.slurm.get("SlurmdLogFile"),
            Daemon::Slurmdbd => files.slurmdbd.as_ref().and_then(|conf| conf.get("LogFile")),
            Daemon::Munge | Daemon::Database => None,
        };
        log.unwrap_or_default()
    }
}

/// A script that goes on if the connection is lost.
fn detached<'a>(
    name: &'a str,
    script: &str,
    arguments: impl IntoIterator<Item = &'a str>,
) -> Command {
    Command::script(include_str!("detached.sh"), [name]).args(arguments).stdin(script)
}

pub fn cluster_id(cluster: &Cluster, files: &ConfSet) -> Command {
    Command::script(include_str!("cluster_id.sh"), [files.database_name(), &cluster.name.value])
}

pub fn stage_of(version: Version) -> String {
    format!("{}/{version}", paths::STAGED)
}

pub fn packages(action: PackagesAction, version: Version) -> Command {
    detached("packages", PACKAGES, [action.into(), &*version.to_string(), &stage_of(version)])
}

/// With a folder, it leaves the version staged there.
pub fn check_packages(version: Version, folder: Option<&str>) -> Command {
    let action = PackagesAction::Check.into();
    Command::script(PACKAGES, [action, &*version.to_string(), folder.unwrap_or_default()])
}

pub fn wake_steps() -> Command {
    let script = concat!(include_str!("waiting_sruns.sh"), include_str!("wake_steps.sh"));
    Command::script(script, [""; 0])
}

pub fn jobs(action: JobsAction) -> Command {
    Command::script(JOBS, [<&str>::from(action)])
}

pub fn system(action: SystemAction) -> Command {
    match action {
        SystemAction::Update => detached("packages", SYSTEM, [action.into()]),
        _ => Command::script(SYSTEM, [<&str>::from(action)]),
    }
}

/// Returns once an earlier run's installation has ended.
pub fn await_packages() -> Command {
    await_unit("slurmforge-packages")
}

pub fn list_builds(with_needs: bool) -> Command {
    let action = if with_needs { BuildsAction::Needs } else { BuildsAction::List };
    Command::script(BUILDS, [<&str>::from(action)])
}

pub fn builds(action: BuildsAction, build: &Build) -> Command {
    let build = build.to_string();
    match action {
        BuildsAction::Compile => detached("build", BUILDS, [action.into(), &*build]),
        _ => Command::script(BUILDS, [action.into(), &*build]),
    }
}

/// Returns once an earlier run's build has ended.
pub fn await_compiler() -> Command {
    await_unit("slurmforge-build")
}

fn await_unit(name: &str) -> Command {
    Command::script("while systemctl is-active --quiet \"$1\"; do sleep 1; done", [name])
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
    Command::script(include_str!("driver.sh"), arguments)
}

/// Of slurmforge's networks, `lists` has those that stay, that come and that go.
pub fn firewall(kind: FirewallKind, lists: [String; 3]) -> Command {
    Command::script(include_str!("firewall.sh"), [<&str>::from(kind)]).args(lists)
}

pub fn connections(action: ConnectionsAction) -> Command {
    Command::script(CONNECTIONS, [<&str>::from(action)])
}

pub fn reservations(action: ReserveAction, nodes: &[NodeName]) -> Command {
    Command::script(RESERVE, [<&str>::from(action)]).args(nodes.iter().map(ToString::to_string))
}

/// Each node is reserved from so many seconds on.
pub fn later_reservations(nodes: &[(NodeName, i64)]) -> Command {
    let words = nodes.iter().map(|(node, seconds)| format!("{node}={seconds}"));
    reservations(ReserveAction::Add, &[]).args(words)
}

pub fn test_job(node: &NodeName, gpus: u64, partitions: &[String]) -> Command {
    Command::script(include_str!("test_job.sh"), [&**node, &gpus.to_string()]).args(partitions)
}

/// Following and leading go on as units of their own.
pub fn key(action: KeyAction) -> Command {
    let word = [<&str>::from(action)];
    match action {
        KeyAction::Follow | KeyAction::Lead => {
            Command::script(include_str!("key_unit.sh"), word).stdin(KEY)
        }
        KeyAction::Switch | KeyAction::Settle => Command::script(KEY, word),
    }
}
