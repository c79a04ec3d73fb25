//! What it takes to apply a change, release by release.
//!
//! The rules come from Slurm's manual pages and FAQ. Where those are silent on running jobs, a
//! rule assumes the worst.

use std::fmt;
use std::ops::BitOr;

use crate::slurm::{File, Release};

/// A set of Slurm's daemons.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Daemons {
    pub nodes: bool,
    pub controllers: bool,
    pub dbd: bool,
}

impl Daemons {
    pub const NONE: Self = Self { nodes: false, controllers: false, dbd: false };
    pub const NODES: Self = Self { nodes: true, ..Self::NONE };
    pub const CONTROLLERS: Self = Self { controllers: true, ..Self::NONE };
    pub const DBD: Self = Self { dbd: true, ..Self::NONE };
    /// slurmctld and slurmd.
    pub const CLUSTER: Self = Self { nodes: true, controllers: true, dbd: false };
}

impl BitOr for Daemons {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self {
            nodes: self.nodes || other.nodes,
            controllers: self.controllers || other.controllers,
            dbd: self.dbd || other.dbd,
        }
    }
}

impl fmt::Display for Daemons {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let all = [(self.dbd, "slurmdbd"), (self.controllers, "slurmctld"), (self.nodes, "slurmd")];
        let names = all.into_iter().filter_map(|(is_in, name)| is_in.then_some(name));
        f.write_str(&itertools::join(names, " and "))
    }
}

/// What a change takes, from the least to the most.
///
/// A greater effect does not include a lesser one: restarting slurmdbd reconfigures nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    Nothing,
    Reconfigure,
    Restart(Daemons),
    /// Stop the controllers, write the files everywhere, restart every slurmd, start the controllers.
    StopControllersAndRestartNodes,
    /// The nodes that the difference names must be empty; all of them, if it names none.
    EmptyNodes,
    /// No job may be running or pending.
    EmptyCluster,
    Refused {
        why: &'static str,
        advice: &'static str,
    },
}

impl Effect {
    /// What it takes for every daemon to learn of another list of nodes.
    pub fn of_new_members(release: Release) -> Self {
        members(release).0
    }

    /// The daemons that have to start afresh for the change to hold.
    pub fn restarts(self) -> Daemons {
        match self {
            Self::Nothing | Self::Reconfigure | Self::Refused { .. } => Daemons::NONE,
            Self::Restart(daemons) => daemons,
            Self::StopControllersAndRestartNodes | Self::EmptyNodes => Daemons::CLUSTER,
            Self::EmptyCluster => Daemons::CLUSTER | Daemons::DBD,
        }
    }
}

impl fmt::Display for Effect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Nothing => "nothing",
            Self::Reconfigure => "a reconfigure",
            Self::Restart(daemons) => return write!(f, "a restart of {daemons}"),
            Self::StopControllersAndRestartNodes => "stopped controllers and a restart of slurmd",
            Self::EmptyNodes => "empty nodes",
            Self::EmptyCluster => "an empty cluster",
            Self::Refused { .. } => "refused",
        })
    }
}

/// An effect, with its reason.
pub(super) type Rule = (Effect, &'static str);

pub(super) const RECONFIGURE: Rule = (Effect::Reconfigure, "it is read again at a reconfigure");
pub(super) const IGNORED: Rule = (Effect::Nothing, "this release ignores the key");

pub(super) fn restart(daemons: Daemons) -> Rule {
    (Effect::Restart(daemons), "it is read only at start")
}

fn refused(why: &'static str, advice: &'static str) -> Rule {
    (Effect::Refused { why, advice }, why)
}

/// From 23.11 a reconfigure starts new processes, which read everything again.
fn read_at_start(daemons: Daemons, release: Release) -> Rule {
    if release < Release::V23_11 { restart(daemons) } else { RECONFIGURE }
}

pub(super) fn members(release: Release) -> Rule {
    match release <= Release::V24_05 {
        true => (
            Effect::StopControllersAndRestartNodes,
            "up to Slurm 24.05, every daemon must start again with the same list of nodes",
        ),
        false => RECONFIGURE,
    }
}

/// `has_new_primary` also if only its address is new.
pub(super) fn controllers(one_stays: bool, has_new_primary: bool, release: Release) -> Rule {
    if !one_stays {
        (Effect::EmptyCluster, "running jobs report only to the controllers that they know")
    } else if has_new_primary && release < Release::V23_11 {
        // A step keeps the list that it started with, and does not look past a standby.
        (Effect::EmptyNodes, "before Slurm 23.11, running jobs go on reporting to the old primary")
    } else {
        restart(Daemons::CLUSTER)
    }
}

pub(super) fn unread_include() -> Rule {
    refused(
        "what an included file changes cannot be checked",
        "put its settings in the inventory or in the template",
    )
}

/// For a setting of a whole file. `old` and `new` are meanings.
pub(super) fn setting(file: File, key: &str, old: &str, new: &str, release: Release) -> Rule {
    match file {
        File::Slurm => slurm_setting(key, old, new, release),
        File::Slurmdbd => dbd_setting(key),
        File::Cgroup => match key {
            "CgroupPlugin" | "CgroupMountpoint" | "CgroupSlice" | "CgroupJobIdPaths"
            | "IgnoreSystemd" => {
                (Effect::EmptyNodes, "slurmd would lose the cgroups of running jobs")
            }
            _ => (Effect::Reconfigure, "it applies to steps that start afterwards"),
        },
        File::Gres | File::Topology => RECONFIGURE,
    }
}

fn slurm_setting(key: &str, old: &str, new: &str, release: Release) -> Rule {
    let toggles = |flag| old.to_lowercase().contains(flag) != new.to_lowercase().contains(flag);
    match key {
        "ClusterName" => refused(
            "slurmctld does not start on the state of a cluster with another name",
            "keep the name; a renamed cluster is a new one, without its jobs and history",
        ),
        "StateSaveLocation" => refused(
            "a controller that starts without its state cancels every job",
            "keep the path; to move the state, stop the controllers, copy it and mount it there",
        ),
        "SlurmUser" => slurm_user(),
        "AccountingStorageHost" => database(),
        "SelectType" if (old, new) == ("cons_res", "cons_tres") => restart(Daemons::CLUSTER),
        "SelectType" => (Effect::EmptyCluster, "Slurm would lose all running and pending jobs"),
        "SwitchType" => (Effect::EmptyCluster, "Slurm may lose the records of all jobs"),
        "AuthType" | "AuthInfo" | "CredType" | "TLSType" | "SlurmdUser" => authentication(),
        "SlurmctldPort" | "SlurmdPort" | "SlurmctldAddr" => {
            (Effect::EmptyCluster, "running jobs would go on calling the old address")
        }
        "ProctrackType" | "TaskPlugin" | "JobAcctGatherType" | "NamespaceType" => {
            (Effect::EmptyNodes, "the new plugin cannot take over running steps")
        }
        "SlurmdSpoolDir" => (Effect::EmptyNodes, "slurmd finds its running steps in that folder"),
        // X11 implies Contain.
        "PrologFlags" if toggles("contain") || toggles("x11") => {
            (Effect::EmptyNodes, "a job gets its extern step only when it starts")
        }
        "SlurmctldParameters" if toggles("enable_configless") => restart(Daemons::CONTROLLERS),
        "AccountingStorageType" | "CommunicationParameters" | "HashPlugin" => {
            restart(Daemons::CLUSTER)
        }
        "AccountingStoragePort"
        | "AccountingStorageBackupHost"
        | "AccountingStorageTRES"
        | "SlurmctldPidFile"
        | "MetricsType" => restart(Daemons::CONTROLLERS),
        "SlurmdPidFile" => restart(Daemons::NODES),
        "AccountingStorageEnforce"
        | "AuthAltTypes"
        | "AuthAltParameters"
        | "BurstBufferType"
        | "JobCompType"
        | "MaxJobCount"
        | "MaxNodeCount"
        | "MCSPlugin"
        | "PowerPlugin"
        | "PreemptType"
        | "PriorityType"
        | "SchedulerType"
        | "SelectTypeParameters" => read_at_start(Daemons::CONTROLLERS, release),
        "AcctGatherEnergyType"
        | "AcctGatherFilesystemType"
        | "AcctGatherInterconnectType"
        | "AcctGatherProfileType"
        | "CoreSpecPlugin"
        | "GresTypes"
        | "NodeFeaturesPlugins"
        | "PluginDir"
        | "RoutePlugin"
        | "SlurmdParameters"
        | "TopologyPlugin" => read_at_start(Daemons::CLUSTER, release),
        _ => RECONFIGURE,
    }
}

fn dbd_setting(key: &str) -> Rule {
    let restart = Effect::Restart(Daemons::DBD);
    match key {
        "StorageLoc" | "StorageHost" | "StoragePort" | "StorageType" => database(),
        "SlurmUser" => slurm_user(),
        "AuthType" => authentication(),
        _ if key.contains("Purge") => (restart, "slurmdbd deletes the records older than this"),
        _ => (restart, "slurmctld keeps the accounting records meanwhile"),
    }
}

fn authentication() -> Rule {
    (Effect::EmptyCluster, "running jobs could no longer authenticate")
}

fn slurm_user() -> Rule {
    refused(
        "the state belongs to the old account, and running jobs trust only that one",
        "keep the account that the cluster runs as",
    )
}

fn database() -> Rule {
    refused(
        "another database would have none of the accounts and the job history",
        "keep the value, or first move the database and change the cluster's own file to match",
    )
}

/// For a key of a partition's line. `is_kept` stands for `ReconfigFlags=KeepPartInfo`.
pub(super) fn partition(key: &str, is_kept: bool, release: Release) -> Rule {
    match key {
        "SelectTypeParameters" if is_kept && release >= Release::V23_11 => refused(
            "with KeepPartInfo the controller keeps the old value, and scontrol cannot change it",
            "take KeepPartInfo out of ReconfigFlags for this one apply",
        ),
        _ => RECONFIGURE,
    }
}

/// For a key of a node's line.
pub(super) fn node(key: &str, release: Release) -> Rule {
    match key {
        "CPUs"
        | "Boards"
        | "Sockets"
        | "CoresPerSocket"
        | "ThreadsPerCore"
        | "Gres"
        | "CoreSpecCount"
        | "CPUSpecList"
        | "RestrictedCoresPerGPU" => {
            (Effect::EmptyNodes, "Slurm aborts the jobs of a node whose hardware changes")
        }
        "RealMemory" | "MemSpecLimit" => {
            (Effect::EmptyNodes, "running jobs were given memory out of the old amount")
        }
        "Port" => (Effect::EmptyNodes, "running jobs would go on calling the old port"),
        "NodeAddr" | "NodeHostname" | "BcastAddr" => members(release),
        "TmpDisk" => read_at_start(Daemons::CLUSTER, release),
        _ => RECONFIGURE,
    }
}

/// For a key of a node's lines in gres.conf.
pub(super) fn device(key: &str) -> Rule {
    match key {
        "File" | "Count" | "AutoDetect" => {
            (Effect::EmptyNodes, "running jobs hold their devices by number, and would lose them")
        }
        _ => restart(Daemons::CLUSTER),
    }
}
