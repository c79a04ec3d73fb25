//! What the admin has asked an upgrade to do.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, bail};

use super::journal::{OwnWork, Rollout};
use super::window::Budget;
use crate::cluster::plan::Host;
use crate::cluster::site::Site;
use crate::diagnostic::Diagnostic;

pub struct UpgradeOptions {
    pub max_unavailable: Budget,
    pub max_failures: usize,
    /// A host pattern: the nodes that go first, in place of one canary.
    pub staging: Option<String>,
    pub playbook: Option<PathBuf>,
    pub reboot: bool,
    pub force: bool,
}

pub struct Order<'a> {
    pub options: &'a UpgradeOptions,
    pub own_work: OwnWork,
    /// The hosts that the playbook is for.
    targets: Option<HashSet<Host>>,
}

impl<'a> Order<'a> {
    pub fn new(site: &Site, options: &'a UpgradeOptions) -> Result<Self> {
        let mut targets = None;
        if let Some(path) = &options.playbook {
            // Apart from the cluster's own engine, which the playbook's group_vars must not reach.
            let mut engine = site.engine.sibling(None, Arc::clone(site.engine.events()))?;
            let playbook = engine.load(path)?;
            let hosts = targets.insert(engine.hosts_of(&playbook));
            if !site.cluster.nodes().any(|it| site.limit.admits(it) && hosts.contains(&it.host)) {
                let message = format!("{} has no play for a compute node", path.display());
                bail!(Diagnostic::error(message));
            }
        }
        let name = options.playbook.as_ref().and_then(|it| it.file_name());
        let playbook = name.map(|it| it.to_string_lossy().into());
        Ok(Self { options, own_work: OwnWork { playbook, reboots: options.reboot }, targets })
    }

    fn is_for(&self, host: &Host) -> bool {
        self.targets.as_ref().is_none_or(|it| it.contains(host))
    }

    pub fn playbook_of(&self, host: &Host) -> Option<PathBuf> {
        self.options.playbook.clone().filter(|_| self.is_for(host))
    }

    pub fn reboots(&self, host: &Host) -> bool {
        self.own_work.reboots && self.is_for(host)
    }

    /// The admin's own work on this node, in words.
    pub fn changes_of(&self, host: &Host) -> Vec<String> {
        let OwnWork { playbook, reboots } = &self.own_work;
        let runs = playbook.iter().map(|it| format!("run {it}"));
        runs.chain(reboots.then(|| "reboot".into())).filter(|_| self.is_for(host)).collect()
    }

    /// Refuses to go on with a rollout that was begun for other work.
    pub fn check_continues(&self, rollout: &Rollout) -> Result<(), Diagnostic> {
        if rollout.own_work == self.own_work {
            return Ok(());
        }
        let OwnWork { playbook, reboots } = &rollout.own_work;
        let run = playbook.as_ref().map(|it| format!(" --run {it}")).unwrap_or_default();
        let reboot = if *reboots { " --reboot" } else { "" };
        let changes = rollout.changes.join(", ");
        let found = Diagnostic::error(format!("another rollout has not finished: {changes}"));
        Err(found.with_hint(format!(
            "go on with `slurmforge upgrade{run}{reboot}`, or end it with `slurmforge upgrade --abort`"
        )))
    }
}
