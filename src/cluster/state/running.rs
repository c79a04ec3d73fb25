//! Works out which configuration a cluster runs. Jobs depend on that one, whatever is on disk.

use std::cmp::Reverse;

use itertools::Itertools;

use super::{Attempt, HostState, Observation};
use crate::cluster::basics::{Config, Daemon};
use crate::cluster::model::{Cluster, Member, SiteFile};
use crate::slurm::{File, site_files};

impl Observation {
    /// The configuration that the cluster runs, with its password masked. `None` for a new cluster.
    ///
    /// That is the active controller's files, unless they have changed since it read them.
    pub fn running_config(&self, cluster: &Cluster) -> Option<Config> {
        let recorded = self.record.as_ref().and_then(|record| record.settled_config().cloned());
        let found = self.inheritance.config.clone();
        let config = found.or_else(|| self.loaded_config(cluster, recorded.clone()))?;
        let mut config = config.with_site_files_of(recorded.as_ref());
        // A file that the inventory takes over is in force already, and a rollback must leave it.
        for SiteFile { name, .. } in &cluster.site_files {
            let mut hosts = self.set_up(&cluster.members).map(|(_, host)| host);
            let own = hosts.find_map(|host| {
                host.text(&site_files::path(name))
                    .filter(|_| !host.site_file_names().contains(name))
            });
            if let Some(text) = own.filter(|_| config.site_file(name).is_none()) {
                config.add_site_file(name, text.into());
            }
        }
        cluster.released_files.iter().for_each(|name| config.remove_site_file(name));
        Some(config)
    }

    fn loaded_config(&self, cluster: &Cluster, recorded: Option<Config>) -> Option<Config> {
        let active = self.active_controller(cluster).map(|(_, host)| host);
        // The files of a site may include others, so there the record's account of them counts.
        let has_read = |host: &HostState, it| !host.is_inherited && host.runs_current_config(it);
        let loaded = active.filter(|it| it.is_set_up() && has_read(it, Daemon::Slurmctld));
        // A file that somebody has removed is still in force.
        let loaded = loaded.map(|host| host.config().or(recorded.as_ref()));
        let mut config = loaded
            .or_else(|| self.stamped_config(cluster, recorded.as_ref()))
            .or_else(|| recorded.clone())
            .or_else(|| active.map(HostState::config))
            .or_else(|| self.record.is_none().then(|| self.most_common_config(cluster))?)?;
        let dbd = self.reached(cluster.dbd()).map(|(_, host)| host).next();
        let loaded = dbd.filter(|host| has_read(host, Daemon::Slurmdbd));
        let loaded = loaded.map(|host| host.config().or(recorded.as_ref()));
        let source = loaded.or(recorded).or(dbd.map(HostState::config));
        config.set(File::Slurmdbd, source.and_then(|it| it.get(File::Slurmdbd).cloned()));
        Some(config.masked())
    }

    /// The controller whose view of the state counts: the active one, else the usable one that ran
    /// last. Of those that share their state, that is the first.
    pub fn state_owner<'a>(
        &'a self,
        cluster: &'a Cluster,
        is_usable: impl Fn(&Member, &HostState) -> bool,
    ) -> Option<(&'a Member, &'a HostState)> {
        let usable = self.reached(cluster.controllers()).filter(|(it, host)| is_usable(it, host));
        let last = usable.min_by_key(|(_, host)| Reverse(host.state_dir.saved_at));
        let revived = self.primary_to_revive(cluster).filter(|(it, host)| is_usable(it, host));
        revived.or(self.active_controller(cluster)).or(last)
    }

    /// The primary, if its slurmctld has stopped and no standby that runs has taken control. Such a
    /// standby waits for SlurmctldTimeout, or cannot take over at all.
    pub fn primary_to_revive<'a>(
        &'a self,
        cluster: &'a Cluster,
    ) -> Option<(&'a Member, &'a HostState)> {
        let (primary, host) = self.set_up([cluster.primary()]).next()?;
        let (_, standby) = self.active_controller(cluster)?;
        let [own, theirs] = [host, standby].map(|it| (&it.state_dir.stamp, it.state_dir.saved_at));
        let is_due = !host.runs(Daemon::Slurmctld)
            && self.queue.is_none()
            && self.journal.interruption().is_none();
        (is_due && own == theirs && own.1.is_some()).then_some((primary, host))
    }

    /// The state's owner, or `None` if no controller has ever saved a state.
    pub fn state_holder<'a>(&'a self, cluster: &'a Cluster) -> Option<(&'a Member, &'a HostState)> {
        self.state_owner(cluster, |_, host| host.state_dir.saved_at.is_some())
    }

    /// The state's holder, its id for the cluster and the database's, if those differ. slurmctld
    /// then runs on, and stops at its next start or reconfigure.
    pub fn disagreeing_ids<'a>(&'a self, cluster: &'a Cluster) -> Option<(&'a Member, u32, u32)> {
        let (holder, host) = self.state_holder(cluster)?;
        let (own, theirs) = (host.state_dir.cluster_id?, self.database_id?);
        (own != theirs).then_some((holder, own, theirs))
    }

    /// The one that the state folder names. The record is behind that after a killed run, and on a
    /// controller that was down during a change.
    fn stamped_config(&self, cluster: &Cluster, recorded: Option<&Config>) -> Option<Config> {
        let (_, holder) = self.state_holder(cluster)?;
        let stamp = holder.state_dir.stamp.as_ref()?;
        let attempted = self.record.as_ref().and_then(|record| record.attempt.as_ref());
        let attempted = attempted.map(|Attempt { to, .. }| to);
        let is_unread = |config: &Config| holder.config().has_members_of(config);
        if holder.runs(Daemon::Slurmctld) && attempted.is_some_and(is_unread) {
            return None;
        }
        let on_hosts = self.set_up(&cluster.members).map(|(_, host)| host.config());
        let known = recorded.into_iter().chain(attempted).cloned();
        known.chain(on_hosts).find(|config| config.stamp() == *stamp)
    }

    /// What the other hosts remember, for when every controller has been reinstalled.
    fn most_common_config(&self, cluster: &Cluster) -> Option<Config> {
        let configs = self.set_up(&cluster.members).map(|(_, host)| host.config()).collect_vec();
        let votes = configs.iter().map(|config| config.get(File::Slurm)).counts();
        configs.iter().max_by_key(|config| votes[&config.get(File::Slurm)]).cloned()
    }
}
