//! A step as the admin reads it.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use itertools::Itertools;

use super::network::Opening;
use super::{HostWork, Mark, Replacing, Step, Task, Write};
use crate::cluster::basics::{Action, Daemon, HostName, paths, with_password};
use crate::cluster::model::Cluster;
use crate::cluster::state::{Dump, HostFile};
use crate::event::{Change, Diff, Verb};
use crate::secret::MASK;
use crate::slurm::File;

impl Step {
    /// For progress, and for the start of an error's message.
    pub fn title(&self) -> String {
        match self {
            Self::Updated { .. } | Self::Update(_) => "update the node".into(),
            Self::Tell(_) | Self::Roles(_) => String::new(),
            Self::Record(Mark::Begin) => "record the running configuration".into(),
            Self::Record(Mark::Close(_)) => "record the partitions' states".into(),
            Self::Record(_) => "record the new configuration".into(),
            Self::SaveJournal(_) => "save the journal".into(),
            Self::Reserve(_) => "reserve the node".into(),
            Self::ReserveLater(_) => "admit only jobs that end before its longest".into(),
            Self::Unreserve(_) => "end the node's reservation".into(),
            Self::UpdatePartitions { .. } => "update the partitions".into(),
            Self::Task { task, .. } => task.title(),
            Self::OpenFirewalls(_) => "let the cluster's members through the firewall".into(),
            Self::TestConnections(_) => "test the connections that Slurm needs".into(),
            Self::Drain { .. } => "drain the node".into(),
            Self::Write { path, .. } => format!("write {path}"),
            Self::Remove { path, .. } => format!("remove {path}"),
            Self::Stamp { .. } => "mark the state with its configuration".into(),
            Self::AdoptDatabase { .. } => "let the state accept a new database".into(),
            Self::Service { daemon, action, .. } => action.title(*daemon),
            Self::StartIfShared { owner, .. } => {
                format!("start slurmctld if it shares {owner}'s state")
            }
            Self::Verify(_) => "wait for Slurm".into(),
            Self::RestoreReasons => "restore the node's state".into(),
            Self::Resume(_) => "resume the node".into(),
            Self::Account { .. } => "edit Slurm's accounts, users and QOS".into(),
        }
    }

    /// What the admin is told about. Bookkeeping and waiting change nothing.
    pub fn changes(&self, cluster: &Cluster) -> Vec<(HostName, Change)> {
        let on = |hosts: &[HostName]| {
            let change = Change::new(Verb::Run, self.title());
            hosts.iter().map(|host| (host.clone(), change.clone())).collect()
        };
        match self {
            Self::Updated { host, changes } => {
                changes.iter().map(|it| (host.clone(), Change::new(Verb::Run, it))).collect()
            }
            Self::Tell(_)
            | Self::Record(_)
            | Self::SaveJournal(_)
            | Self::Roles(_)
            | Self::Update(_)
            | Self::Verify(_)
            | Self::TestConnections(_)
            | Self::RestoreReasons
            | Self::Task { task: Task::AwaitPackages, .. }
            | Self::Service { action: Action::Await | Action::AwaitBacklog, .. } => Vec::new(),
            Self::Drain { nodes, .. }
            | Self::Resume(nodes)
            | Self::Reserve(nodes)
            | Self::Unreserve(nodes) => on(&cluster.hosts_of(nodes)),
            Self::ReserveLater(nodes) => on(&cluster.hosts_of(nodes.iter().map(|(node, _)| node))),
            Self::Task { hosts, .. } | Self::Service { hosts, .. } => on(hosts),
            Self::OpenFirewalls(openings) => {
                let change =
                    |it: &Opening| Change::new(Verb::Run, self.title()).with_detail(it.describe());
                openings.iter().map(|it| (it.host.clone(), change(it))).collect()
            }
            Self::UpdatePartitions { controller, updates } => updates
                .iter()
                .map(|it| (controller.clone(), Change::new(Verb::Run, it.to_string())))
                .collect(),
            Self::Stamp { owner: host, .. }
            | Self::AdoptDatabase { owner: host, .. }
            | Self::StartIfShared { host, .. } => on(std::slice::from_ref(host)),
            Self::Write { path, writes } => {
                // Hosts with the same change share one copy of its text.
                let mut known = HashMap::new();
                let changes = writes.iter().map(|Write { host, before, after }| {
                    let change = known
                        .entry((before, after))
                        .or_insert_with(|| written(path, before.as_ref(), after));
                    (host.clone(), change.clone())
                });
                changes.collect()
            }
            Self::Remove { path, hosts } => {
                let change = Change::new(Verb::Remove, path);
                hosts.iter().map(|host| (host.clone(), change.clone())).collect()
            }
            Self::Account { dbd, edits, .. } => {
                edits.iter().map(|edit| (dbd.clone(), edit.change())).collect()
            }
        }
    }
}

impl Opening {
    fn describe(&self) -> String {
        let lists = [("allow", &self.added), ("no longer", &self.removed)].into_iter();
        let lists = lists.filter(|(_, networks)| !networks.is_empty());
        lists.map(|(verb, networks)| format!("{verb} {}", networks.iter().join(" "))).join(", ")
    }
}

impl Action {
    fn title(self, daemon: Daemon) -> String {
        match self {
            Self::Enable => format!("enable {daemon}"),
            Self::Start | Self::StartFirst | Self::StartStandby => format!("start {daemon}"),
            Self::Restart if daemon == Daemon::Database => format!("restart {daemon} and slurmdbd"),
            Self::Restart | Self::RestartStandby => format!("restart {daemon}"),
            Self::Reconfigure => "scontrol reconfigure".into(),
            Self::Reload => format!("reload {daemon}"),
            Self::Defer => format!("leave the files to {daemon}'s takeover"),
            Self::Stop | Self::Hold | Self::StepAside => format!("stop {daemon}"),
            Self::Release => format!("let {daemon} start"),
            Self::Convert => format!("start {daemon}, which converts the database"),
            Self::Await => format!("wait for {daemon}"),
            Self::HandOver => format!("have a backup take over, and stop {daemon}"),
            Self::AwaitBacklog => format!("wait until {daemon} has sent its records"),
            Self::Retire => format!("stop and disable {daemon}"),
        }
    }
}

impl Task {
    fn title(&self) -> String {
        let title = match self {
            Self::CompileSlurm(it) => {
                return format!("build Slurm {} for {}", it.build.version, it.build.platform);
            }
            Self::CopySlurm { from, build } => {
                return format!("copy the packages of Slurm {} from {from}", build.version);
            }
            Self::StageSlurm(version) => return format!("download and unpack Slurm {version}"),
            Self::SwitchSlurm(switch) => return format!("switch to Slurm {}", switch.to),
            Self::ConvertCopy(_, version) => {
                return format!(
                    "pause slurmdbd, dump the database, and convert a copy to {version}"
                );
            }
            Self::SwitchDatabase(_, version) => {
                return format!("start slurmdbd {version} on the converted copy");
            }
            Self::Tend(work) => return work.to_string(),
            Self::InstallSlurm(version) => return format!("install Slurm {version}"),
            Self::LoadDump(Dump { name, host, .. }, replacing) => {
                let condition =
                    if *replacing == Replacing::Nothing { ", if it is empty" } else { "" };
                return format!("restore the database from {name} on {host}{condition}");
            }
            Self::RebuildForSlurm => "run the roles",
            Self::HoldSrun(_) => "have srun wait for the nodes of its job",
            Self::Unstage => "remove the unpacked Slurm",
            Self::AwaitPackages => "wait for an installation that is under way",
            Self::Announce(_) => "tell the users",
            Self::TakeBackDatabase(_) => {
                "return to the old slurmdbd, unless that would lose a record"
            }
            Self::ProveDump(_) => "restore the dump on trial",
            Self::CompareDatabase(_) => "compare the database with the dump once more",
            Self::RestoreDatabase(_) => "restore the database",
            Self::RestoreState(_) => "restore the state",
            Self::StopIfQueueIsEmpty => "stop slurmctld if no job is left",
            Self::StopIfQueueIsUnchanged(_) => {
                "stop slurmctld if its queue is still that of the backup"
            }
            Self::StageKey(_) => "stage the new key",
            Self::FollowKeySwitch { .. } => "watch for the switch",
            Self::LeadKeySwitch => "switch the controller to the new key",
            Self::SwitchKey => "switch to the new key",
            Self::ProveKey { .. } => "prove the new key",
            Self::EndKeySwitch => "let jobs start again",
        };
        title.into()
    }
}

impl fmt::Display for HostWork {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = [
            (self.updates_system, "update the system"),
            (self.runs_playbook, "run the playbook"),
            (self.reboots, "reboot"),
        ];
        parts.iter().filter(|(is_due, _)| *is_due).map(|(_, words)| words).format(", ").fmt(f)
    }
}

fn written(path: &str, before: Option<&HostFile>, after: &HostFile) -> Change {
    let mut change = Change::new(if before.is_some() { Verb::Modify } else { Verb::Add }, path);
    if let Some(old) = before.filter(|old| old.mode != after.mode) {
        change = change.with_detail(format!("mode {:04o} -> {:04o}", old.mode, after.mode));
    }
    if let Some(old) = before.filter(|old| (&old.owner, &old.group) != (&after.owner, &after.group))
    {
        let detail =
            format!("owner {}:{} -> {}:{}", old.owner, old.group, after.owner, after.group);
        change = change.with_detail(detail);
    }
    let is_bookkeeping = matches!(path, paths::MEMBER | paths::STAMP | paths::SITE_FILES);
    if is_bookkeeping || before.is_some_and(|old| old.content == after.content) {
        return change;
    }
    let text = |file: Option<&HostFile>| -> Arc<str> {
        let text = String::from_utf8_lossy(file.map_or(&[], |file| &file.content));
        if path == paths::of(File::Slurmdbd) {
            with_password(&text, MASK).into()
        } else {
            text.into()
        }
    };
    let (before, after) = (text(before), text(Some(after)));
    let is_secret = path == paths::MUNGE_KEY || before == after;
    change.with_diff(if is_secret {
        Diff::Withheld("secret")
    } else {
        Diff::Text { before, after }
    })
}
