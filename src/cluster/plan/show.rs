//! A step as the admin reads it.

use std::collections::HashMap;
use std::sync::Arc;

use super::step::{Action, Host, Step, Write};
use crate::cluster::config::with_password;
use crate::cluster::daemon::Daemon;
use crate::cluster::observe::HostFile;
use crate::cluster::paths;
use crate::event::{Change, Diff, Verb};
use crate::secret::MASK;
use crate::slurm::File;

impl Step {
    /// For progress, and for the start of an error's message.
    pub fn title(&self) -> String {
        match self {
            Self::Begin => "record the running configuration".into(),
            Self::Drain { .. } => "drain the node".into(),
            Self::StopWhenEmpty { .. } => "stop slurmctld if no job is left".into(),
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
            Self::Commit => "record the new configuration".into(),
            Self::Resume { .. } => "resume the node".into(),
            Self::Account { .. } => "edit Slurm's accounts, users and QOS".into(),
        }
    }

    pub fn changes(&self) -> Vec<(Host, Change)> {
        let on = |hosts: &[Host]| {
            let change = Change::new(Verb::Run, self.title());
            hosts.iter().map(|host| (Arc::clone(host), change.clone())).collect()
        };
        match self {
            Self::Begin | Self::Verify(_) | Self::RestoreReasons | Self::Commit => Vec::new(),
            Self::Drain { nodes: hosts, .. }
            | Self::Resume { nodes: hosts }
            | Self::StopWhenEmpty { controllers: hosts }
            | Self::Service { hosts, .. } => on(hosts),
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
                    (Arc::clone(host), change.clone())
                });
                changes.collect()
            }
            Self::Remove { path, hosts } => {
                let change = Change::new(Verb::Remove, *path);
                hosts.iter().map(|host| (Arc::clone(host), change.clone())).collect()
            }
            Self::Account { dbd, edits, .. } => {
                edits.iter().map(|edit| (Arc::clone(dbd), edit.change())).collect()
            }
        }
    }
}

impl Action {
    fn title(self, daemon: Daemon) -> String {
        match self {
            Self::Enable => format!("enable {daemon}"),
            Self::Start | Self::StartStandby => format!("start {daemon}"),
            Self::Restart | Self::RestartStandby => format!("restart {daemon}"),
            Self::Reconfigure => "scontrol reconfigure".into(),
            Self::Reload => format!("reload {daemon}"),
            Self::Defer => format!("leave the files to {daemon}'s takeover"),
            Self::Stop => format!("stop {daemon}"),
            Self::Retire => format!("stop and disable {daemon}"),
        }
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
    let is_bookkeeping = matches!(path, paths::MEMBER | paths::STAMP);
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
