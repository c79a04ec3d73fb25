//! The first phase: look at every host and at Slurm, and change nothing.

mod host;
mod probe;
pub mod queue;
mod running;
mod software;
mod surroundings;

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, Result};
use futures::future::join_all;
use itertools::Itertools;

pub use self::host::{Account, HostFile, HostState, Progress, membership};
pub use self::queue::Queue;
pub use self::software::Installed;
pub use self::surroundings::{Obstacle, Surroundings};
use super::accounting::sacctmgr::{self, Database};
use super::accounting::{Book, Charge};
use super::config::Config;
use super::daemon::Daemon;
use super::import::{self, Inheritance};
use super::model::{Cluster, Duty, Member, short_name};
use super::paths;
use super::record::Record;
use super::upgrade::journal::{Journal, Stage};
use crate::host::Session;
use crate::slurm::File;
use crate::slurm::output::Ping;

pub type Sessions = HashMap<Arc<str>, Session>;

#[derive(Clone, Default)]
pub struct Observation {
    /// The hosts that answered.
    pub hosts: HashMap<Arc<str>, HostState>,
    /// The newest copy on any controller.
    pub record: Option<Record>,
    /// Likewise. It is empty until the first upgrade or key rotation.
    pub journal: Journal,
    /// `None` if no controller answers Slurm's commands.
    pub queue: Option<Queue>,
    /// Asked only when a controller is out of reach, or has left the inventory.
    pub pings: Vec<Ping>,
    /// `None` if slurmdbd does not answer.
    pub accounting: Option<Book>,
    /// The queue, if Slurm is to demand associations and does not yet.
    pub unenforced_jobs: Vec<Charge>,
    /// A closer look at the hosts that are still to be taken over.
    pub inheritance: Inheritance,
}

impl Observation {
    /// Also returns the hosts that could not be described.
    pub async fn make(
        cluster: &Cluster,
        sessions: &Sessions,
    ) -> Result<(Self, Vec<(Arc<str>, anyhow::Error)>)> {
        let accounts = probe::accounts(cluster);
        let reached = cluster.members.iter().filter_map(|it| Some((it, sessions.get(&it.host)?)));
        let looks = reached.map(async |(member, session)| {
            (Arc::clone(&member.host), describe(session, cluster, member, &accounts).await)
        });
        let (mut seen, mut failures) = (Self::default(), Vec::new());
        for (host, state) in join_all(looks).await {
            match state {
                Ok(state) => drop(seen.hosts.insert(host, state)),
                Err(error) => failures.push((host, error)),
            }
        }
        seen.record = seen.newest_record(cluster)?;
        seen.journal = seen.newest_journal(cluster)?;
        seen.resolve_names(cluster, sessions).await;
        seen.ask_slurm(cluster, sessions).await;
        seen.inheritance = Inheritance::inspect(cluster, &seen, sessions).await?;
        Ok((seen, failures))
    }

    /// Those of `members` that answered.
    pub fn reached<'a>(
        &'a self,
        members: impl IntoIterator<Item = &'a Member>,
    ) -> impl Iterator<Item = (&'a Member, &'a HostState)> {
        members.into_iter().filter_map(|member| Some((member, self.hosts.get(&member.host)?)))
    }

    /// Those of `members` that answered, and that an earlier apply has completed.
    pub fn set_up<'a>(
        &'a self,
        members: impl IntoIterator<Item = &'a Member>,
    ) -> impl Iterator<Item = (&'a Member, &'a HostState)> {
        self.reached(members).filter(|(_, host)| host.is_set_up())
    }

    /// Whether this is an imported cluster whose configuration no apply has begun to replace.
    pub fn is_takeover(&self) -> bool {
        let set_up = self.hosts.values().filter(|host| host.is_set_up());
        self.record.is_none()
            && set_up.map(|host| host.is_inherited).all_equal_value().is_ok_and(|it| it)
    }

    /// A GPU that went missing while the roles ran is a fault, though no record has it yet.
    pub fn remember_gpus(&mut self, earlier: &Self) {
        for (name, host) in &mut self.hosts {
            let before = earlier.hosts.get(name).map(|it| &it.hardware.gpus);
            if let Some(before) = before.filter(|it| it.len() > host.hardware.gpus.len()) {
                host.hardware.gpus.clone_from(before);
            }
        }
    }

    /// The first controller that runs. Slurm hands control to that one.
    pub fn active_controller<'a>(
        &'a self,
        cluster: &'a Cluster,
    ) -> Option<(&'a Member, &'a HostState)> {
        self.reached(cluster.controllers()).find(|(_, host)| host.runs(Daemon::Slurmctld))
    }

    /// The host that is asked which controllers are up. It is no controller if those are blank.
    pub fn asker<'a>(&'a self, cluster: &'a Cluster) -> Option<(&'a Member, &'a HostState)> {
        self.set_up(&cluster.members).find(|(_, host)| host.runs(Daemon::Munge))
    }

    fn newest_record(&self, cluster: &Cluster) -> Result<Option<Record>> {
        let copies = self.reached(cluster.controllers()).filter_map(|(member, host)| {
            let json = &host.files.get(paths::RECORD)?.content;
            Some(Record::parse(json).with_context(|| member.host.to_string()))
        });
        copies.process_results(|copies| copies.max_by_key(|record| record.serial))
    }

    fn newest_journal(&self, cluster: &Cluster) -> Result<Journal> {
        let copies = self.reached(cluster.controllers()).filter_map(|(member, host)| {
            let json = &host.files.get(paths::JOURNAL)?.content;
            Some(Journal::parse(json).with_context(|| member.host.to_string()))
        });
        Ok(copies
            .process_results(|it| it.max_by_key(|journal| journal.serial))?
            .unwrap_or_default())
    }

    /// Whether a rollout is in the middle of this host's update, so that nothing else may touch it.
    pub fn is_held(&self, host: &str) -> bool {
        let name = short_name(host);
        let has_failed =
            self.journal.entry(name).is_some_and(|it| matches!(it.stage, Stage::Failed(_)));
        let row = self.queue.as_ref().and_then(|queue| queue.nodes.get(name));
        let is_taken_back = has_failed && row.is_some_and(|row| row.state.is_in_service());
        self.journal.holds(name)
            && !is_taken_back
            && self.hosts.get(host).is_some_and(HostState::is_set_up)
    }

    /// The nodes that a rollout has emptied, and keeps empty.
    pub fn emptied_nodes(&self) -> impl Iterator<Item = &str> {
        let entries = self.journal.rollout.iter().flat_map(|it| &it.nodes);
        let updating =
            entries.filter(|(_, it)| it.stage == Stage::Updating).map(|(name, _)| &**name);
        updating.filter(|name| {
            self.queue.as_ref().is_some_and(|it| !it.jobs.iter().any(|job| job.is_on(name)))
        })
    }

    /// With /etc/hosts managed, it only learns where the site's own resolver puts a new host.
    async fn resolve_names(&mut self, cluster: &Cluster, sessions: &Sessions) {
        let is_open = |member: &&Member| {
            let recorded = self.record.as_ref().and_then(|it| it.addresses.get(&*member.host));
            !cluster.manages_etc_hosts
                || (recorded.is_none()
                    && member.address.is_none()
                    && self.hosts.contains_key(&member.host))
        };
        let open = cluster.members.iter().filter(is_open).collect_vec();
        let all = open.iter().map(|member| &*member.name).collect_vec();
        let central =
            open.iter().filter(|it| it.is_control_plane()).map(|it| &*it.name).collect_vec();
        let askers = self.reached(&cluster.members).filter(|(member, _)| member.runs_slurm());
        // A host may find its own name on loopback, so a second one is asked about the first.
        let askers = askers.take(if cluster.manages_etc_hosts { 2 } else { usize::MAX });
        let answers = askers.map(async |(member, _)| {
            let names = if member.is(Duty::Controller) { &all } else { &central };
            let session = sessions.get(&member.host).filter(|_| !names.is_empty())?;
            Some((Arc::clone(&member.host), probe::resolve(session, names).await.ok()?))
        });
        for (host, resolved) in join_all(answers).await.into_iter().flatten() {
            self.hosts.entry(host).and_modify(|host| host.resolved = resolved);
        }
    }

    /// A daemon that does not answer leaves its part unknown. Whatever needs that part refuses.
    async fn ask_slurm(&mut self, cluster: &Cluster, sessions: &Sessions) {
        let controller = self.active_controller(cluster).and_then(|(it, _)| sessions.get(&it.host));
        let asker = self.asker(cluster).filter(|(_, host)| {
            let slurm_conf = host.text(paths::of(File::Slurm)).unwrap_or_default();
            let mut listed = slurm_conf.lines().filter_map(|it| it.strip_prefix("SlurmctldHost="));
            listed.any(|name| {
                !self.reached(cluster.controllers()).any(|(it, _)| it.as_controller() == name)
            })
        });
        let asker = asker.and_then(|(member, _)| sessions.get(&member.host));
        let dbd = self.set_up(cluster.dbd()).find(|(_, host)| host.runs(Daemon::Slurmdbd));
        let dbd = dbd.and_then(|(member, _)| sessions.get(&member.host));
        let (name, declared) = (&cluster.name.value, &cluster.accounting);
        let database = dbd.map(|session| Database { session, cluster: name, declared });
        let is_enforced = || {
            let active = self.active_controller(cluster).map(|(_, host)| Config::on_disk(host));
            active.is_some_and(|it| it.only(File::Slurm).parse().slurm.demands_associations())
        };
        if let Some(session) = controller.filter(|_| declared.is_enforced() && !is_enforced()) {
            self.unenforced_jobs = answer(sacctmgr::charges(session).await).unwrap_or_default();
        }
        // Describing the hosts has just emptied their caches. One round trip serves a host that
        // has both daemons.
        if let Some(database) = &database {
            database.session.expect(database.probes());
        }
        let (queue, pings, accounting) = futures::join!(
            async { answer(Queue::recall(controller?).await) },
            async { answer(queue::ping(asker?).await) },
            async { answer(database?.recall().await) },
        );
        (self.queue, self.pings, self.accounting) = (queue, pings.unwrap_or_default(), accounting);
    }
}

fn answer<T>(result: Result<T>) -> Option<T> {
    result.inspect_err(|error| tracing::info!("Slurm did not answer: {error:#}")).ok()
}

async fn describe(
    session: &Session,
    cluster: &Cluster,
    member: &Member,
    accounts: &str,
) -> Result<HostState> {
    let mut host = probe::look(session, cluster, member, accounts).await?;
    host.is_inherited = cluster.is_imported && member.runs_slurm() && host.has_foreign_slurm();
    host.is_vacant &= !host.is_inherited;
    if member.software.is_unpackaged() {
        host.slurm_version = import::program_version(session).await?;
    } else if member.runs_slurm() && host.has_packages && host.slurm_version.is_none() {
        let mut offers = probe::offers(session, member, false).await?;
        // A new cluster takes its version from here, and a new host may have no lists yet.
        if offers.all.is_empty() && cluster.version.is_none() && member.is(Duty::Controller) {
            offers = probe::offers(session, member, true).await?;
        }
        host.offers = Some(offers);
    }
    Ok(host)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_gpus(gpus: &[u32]) -> Observation {
        let mut host = HostState { devices: gpus.into(), ..HostState::default() };
        host.hardware.gpus = gpus.into();
        Observation { hosts: [("g1".into(), host)].into(), ..Observation::default() }
    }

    #[test]
    fn a_gpu_that_a_new_driver_loses_is_still_expected() {
        for (before, after) in [(&[0, 1][..], &[0][..]), (&[0], &[0, 1])] {
            let mut seen = with_gpus(after);
            seen.remember_gpus(&with_gpus(before));
            assert_eq!(seen.hosts["g1"].hardware.gpus, [0, 1]);
            assert_eq!(seen.hosts["g1"].devices, after);
        }
    }
}
