//! From a command's flags to its run, and from the run to an exit code.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, bail};
use itertools::Itertools;
use jiff::Timestamp;
use tokio::task::LocalSet;

use super::connected::Connected;
use super::driver::{Driver, Request};
use super::site::Site;
use crate::cluster::basics::{HostName, NodeName};
use crate::cluster::execute::{Author, Ended, HostResults, Roles};
use crate::cluster::observe::checkout;
use crate::cluster::parts::roles;
use crate::cluster::plan::upgrade::{Order, UpgradeOptions};
use crate::cluster::plan::{ApplyOptions, RestoreOptions, Selection};
use crate::cluster::state::journal::OwnWork;
use crate::diagnostic::{Diagnostic, Diagnostics, Kind};
use crate::engine::Playbook;
use crate::event::Event;
use crate::host::Mode;
use crate::slurm::hostlist;

/// How a command ended.
pub struct Outcome {
    pub exit_code: u8,
    pub has_changes: bool,
}

/// In a dry run, each of these makes its checks and shows its steps.
impl Site {
    pub async fn apply(&mut self, options: ApplyOptions) -> Result<Outcome> {
        if options.prune {
            self.refuse_limit("--prune changes every host")?;
        }
        let playbook = self.load_roles()?;
        self.engine.gather_only_for(std::slice::from_ref(&playbook));
        let admits = |tags: &[&str]| {
            self.engine.admits_tags(&tags.iter().map(ToString::to_string).collect_vec())
        };
        let selection = Selection {
            limit: self.limit.clone(),
            has_all_roles: admits(&[]),
            has_slurm: admits(&roles::CONFIG_TAGS),
            has_users: admits(&["users"]),
        };
        self.change("apply", Request::Apply(options, selection), Some(playbook), None).await
    }

    /// Restores the configuration, or the release, from before the last change.
    pub async fn rollback(&mut self) -> Result<Outcome> {
        self.refuse_limit("a rollback changes every host")?;
        self.change("rollback", Request::Rollback, None, None).await
    }

    pub async fn restore_db(&mut self, options: RestoreOptions) -> Result<Outcome> {
        self.refuse_limit("every controller must get to know the database")?;
        self.change("restore-db", Request::RestoreDb(options), None, None).await
    }

    pub async fn upgrade(&mut self, options: &UpgradeOptions) -> Result<Outcome> {
        let name = options.playbook.as_ref().and_then(|path| path.file_name());
        let order = Order {
            budget: options.max_unavailable,
            max_failures: options.max_failures,
            staging: options
                .staging
                .as_deref()
                .map(|it| self.staging(it))
                .transpose()?
                .unwrap_or_default(),
            own_work: OwnWork {
                playbook: name.map(|it| it.to_string_lossy().into()),
                reboots: options.reboot,
                updates_system: options.os,
            },
            targets: options.playbook.as_deref().map(|it| self.targets(it)).transpose()?,
            drains: options.drain,
            accepts_outage: options.accept_outage,
            dispensable_plugins: options.without_plugins.clone(),
            limit: self.limit.clone(),
            is_forced: options.force,
            by: checkout::admin(),
            at: Timestamp::now(),
        };
        let roles = self.load_roles()?;
        self.change(
            "upgrade",
            Request::Upgrade(order.into()),
            Some(roles),
            options.playbook.clone(),
        )
        .await
    }

    pub async fn abort_upgrade(&mut self) -> Result<Outcome> {
        self.change("upgrade", Request::AbortUpgrade, None, None).await
    }

    /// `behind` are hostlists of the hosts that may miss the rotation.
    pub async fn rotate_key(&mut self, behind: &[String]) -> Result<Outcome> {
        let hint = "leave it out, and name the hosts that are down in --leave-behind";
        self.refuse_limit("every host needs the same key").map_err(|it| it.with_hint(hint))?;
        let names = behind.iter().map(|list| hostlist::expand(list)).flatten_ok();
        let behind: HashSet<_> = names.map_ok(HostName::from).try_collect()?;
        if let Some(name) = behind.iter().find(|name| self.cluster.member(name).is_none()) {
            let found =
                Diagnostic::error(format!("--leave-behind {name}: the cluster has no such host"));
            let found = found.with_hint("name hosts as the inventory does, such as `gpu[01-04]`");
            bail!(found.suggesting(name, self.cluster.members.iter().map(|it| &*it.host)));
        }
        self.change("rotate-key", Request::RotateKey { behind }, None, None).await
    }

    fn refuse_limit(&self, reason: &str) -> Result<(), Diagnostic> {
        match self.limit.is_set() {
            true => Err(Diagnostic::error(format!("{reason}, so it cannot go with --limit"))),
            false => Ok(()),
        }
    }

    fn staging(&self, pattern: &str) -> Result<HashSet<NodeName>> {
        let hosts: HashSet<_> =
            self.engine.inventory().select(pattern)?.hosts.into_iter().collect();
        let nodes = self.cluster.nodes().filter(|it| hosts.contains(&*it.host));
        let nodes: HashSet<_> = nodes.map(|node| node.name.clone()).collect();
        if nodes.is_empty() {
            bail!(Diagnostic::error(format!("--staging {pattern} matches no compute node")));
        }
        Ok(nodes)
    }

    /// The hosts that an admin's playbook has a play for.
    fn targets(&self, playbook: &Path) -> Result<HashSet<HostName>> {
        // Apart from the cluster's own engine, which the playbook's group_vars must not reach.
        let mut engine = self.engine.sibling(None, Arc::clone(self.engine.events()))?;
        let loaded = engine.load(playbook)?;
        let hosts: HashSet<_> = engine.hosts_of(&loaded).into_iter().map(HostName::from).collect();
        if !self.cluster.members.iter().any(|it| self.limit.admits(it) && hosts.contains(&it.host))
        {
            bail!(Diagnostic::error(format!(
                "{} has no play for a host of the cluster",
                playbook.display()
            )));
        }
        Ok(hosts)
    }

    async fn change(
        &mut self,
        command: &'static str,
        request: Request,
        playbook: Option<Playbook>,
        own_playbook: Option<PathBuf>,
    ) -> Result<Outcome> {
        let is_dry = self.engine.fleet().mode() != Mode::Apply;
        let mut results = HostResults::new(Arc::clone(self.engine.events()), is_dry);
        results.warn(playbook.iter().flat_map(|it| it.warnings().iter().cloned()));
        let roles = Roles { playbook, folders: self.folders.clone(), own_playbook };
        let (name, limit) = (checkout::admin(), self.limit.clone());
        let mut hosts = Connected::open(self, roles, (name.clone(), command)).await?;
        if matches!(request, Request::Upgrade(_)) && !is_dry {
            hosts.await_reboots().await?;
        }
        results.leave_out(hosts.take_absent(), &limit);
        let mut driver =
            Driver::new(results, Author { name, checkout: hosts.checkout(), command }, limit);
        let ended = LocalSet::new().run_until(Box::pin(driver.run(&mut hosts, request))).await;
        drop(hosts);
        self.engine.fleet().close().await;
        outcome(&driver.results, ended)
    }
}

/// Ends with the recap, unless the run was refused before it changed any host.
fn outcome(results: &HostResults, ended: Result<Ended>) -> Result<Outcome> {
    let (recap, is_unreachable) = (results.recap(), results.count(|it| it.unreachable) > 0);
    let has_changes = recap.has_changes();
    if ended.is_ok() || has_changes {
        results.emit(Event::Recap(recap));
    }
    let exit_code = match ended {
        // A refusal that follows from hosts being out of reach has their exit code.
        Err(error) if is_unreachable && !has_changes => {
            bail!(Diagnostics::of(&error).raised_to(Kind::Unreachable));
        }
        Err(error) => return Err(error),
        Ok(_) if is_unreachable => Kind::Unreachable.exit_code(),
        Ok(Ended::Done) if results.count(|it| it.failed) == 0 => 0,
        Ok(_) => Kind::HostFailed.exit_code(),
    };
    Ok(Outcome { exit_code, has_changes })
}
