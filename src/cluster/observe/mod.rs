//! The first phase: look at every host and at Slurm, and change nothing.

pub mod checkout;
pub mod closer_look;
mod epel;
mod hardware;
mod inheritance;
mod kernel;
pub mod look;
mod probe;
pub mod questions;
mod rehearsal;
mod surroundings;
pub mod trials;

use std::collections::BTreeSet;

use anyhow::{Result, anyhow};
use futures::future::join_all;
use itertools::Itertools;

use crate::cluster::basics::{Daemon, HostName, paths};
use crate::cluster::model::{Cluster, Duty, Member};
use crate::cluster::parts::slurm_source;
use crate::cluster::remote::sacctmgr::Database;
use crate::cluster::remote::{Sessions, sacctmgr, scontrol, scripts};
use crate::cluster::state::{HostState, Inheritance, Observation, Queue};
use crate::host::{Probe, Session};
use crate::slurm::File;
use crate::slurm::partitions::{self, States};

impl Observation {
    /// Also returns the hosts that could not be described.
    pub async fn make(
        cluster: &Cluster,
        sessions: &Sessions,
    ) -> Result<(Self, Vec<(HostName, anyhow::Error)>)> {
        let accounts = probe::accounts(cluster);
        let reached = cluster.members.iter().filter_map(|it| Some((it, sessions.get(&it.host)?)));
        let looks = reached.map(async |(member, session)| {
            (member.host.clone(), describe(session, cluster, member, &accounts).await)
        });
        let (mut seen, mut failures) = (Self::default(), Vec::new());
        for (host, state) in join_all(looks).await {
            match state {
                Ok(state) => drop(seen.hosts.insert(host, state)),
                Err(error) => failures.push((host, error)),
            }
        }
        failures.extend(seen.leave_out_stuck_standbys(cluster));
        seen.read_stored(cluster)?;
        seen.resolve_names(cluster, sessions).await;
        // Whatever touches the state would wait for its server, and so may slurmctld.
        if seen.has_silent_state(cluster) {
            return Ok((seen, failures));
        }
        seen.ask_slurm(cluster, sessions).await;
        seen.saved_partitions = seen.read_saved_partitions(cluster, sessions).await;
        seen.inheritance = Inheritance::inspect(cluster, &seen, sessions).await?;
        Ok((seen, failures))
    }

    /// While the active controller has its state, one that has lost it counts as out of reach.
    fn leave_out_stuck_standbys(&mut self, cluster: &Cluster) -> Vec<(HostName, anyhow::Error)> {
        let is_stuck = |host: &HostState| host.system.waits_on(&cluster.state_dir.value);
        let is_led = self.active_controller(cluster).is_some_and(|(_, host)| !is_stuck(host));
        let stuck = self.hosts.extract_if(|_, host| is_led && is_stuck(host));
        stuck.map(|(name, host)| (name, anyhow!("{}", host.system.silent_mounts[0]))).collect()
    }

    /// With /etc/hosts managed, it only learns where the site's own resolver puts a new host.
    async fn resolve_names(&mut self, cluster: &Cluster, sessions: &Sessions) {
        let is_open = |member: &&Member| {
            let recorded = self.record.as_ref().and_then(|it| it.addresses.get(&member.host));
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
            let mut names = if member.is(Duty::Controller) { all.clone() } else { central.clone() };
            if !cluster.manages_etc_hosts && !names.contains(&&*member.name) {
                names.push(&member.name);
            }
            let session = sessions.get(&member.host).filter(|_| !names.is_empty())?;
            Some((member.host.clone(), probe::resolve(session, &names).await.ok()?))
        });
        for (host, resolved) in join_all(answers).await.into_iter().flatten() {
            self.hosts.entry(host).and_modify(|host| host.resolved = resolved);
        }
    }

    async fn read_saved_partitions(
        &self,
        cluster: &Cluster,
        sessions: &Sessions,
    ) -> Option<States> {
        let (holder, _) = self.state_holder(cluster).filter(|_| self.queue.is_none())?;
        let path = format!("{}/{}", cluster.state_dir.value, partitions::SAVED_FILE);
        // An NFS server may not trust root.
        let read = scontrol::command(&["runuser", "-u", &cluster.slurm_user, "--", "cat", &path]);
        let saved = answer(sessions.get(&holder.host)?.query(&read).await)?;
        partitions::parse_saved(&saved.stdout)
    }

    /// A daemon that does not answer leaves its part unknown. Whatever needs that part refuses.
    async fn ask_slurm(&mut self, cluster: &Cluster, sessions: &Sessions) {
        // A question to a standby that has not taken over would wait until it has.
        let revived = self.primary_to_revive(cluster);
        let is_leaderless = revived.is_some_and(|(_, it)| it.state_dir.heartbeat_of == Some(0));
        let controller = self.active_controller(cluster).filter(|_| !is_leaderless);
        let controller = controller.filter(|(_, it)| !it.is_frozen(Daemon::Slurmctld));
        let controller = controller.and_then(|(it, _)| sessions.get(&it.host));
        let asker = self.asker(cluster).filter(|(_, host)| {
            let slurm_conf = host.text(paths::of(File::Slurm)).unwrap_or_default();
            let mut listed = slurm_conf.lines().filter_map(|it| it.strip_prefix("SlurmctldHost="));
            listed.any(|name| {
                !self.reached(cluster.controllers()).any(|(it, _)| it.as_controller() == name)
            })
        });
        let asker = asker.and_then(|(member, _)| sessions.get(&member.host));
        let dbd = self
            .set_up(cluster.dbd())
            .filter(|(_, host)| !host.is_frozen(Daemon::Database))
            .find(|(_, host)| host.runs(Daemon::Slurmdbd) && !host.is_frozen(Daemon::Slurmdbd));
        let has_id =
            self.state_holder(cluster).is_some_and(|it| it.1.state_dir.cluster_id.is_some());
        let id_query = dbd.filter(|_| has_id).map(|(_, host)| {
            scripts::cluster_id(cluster, &host.config().only(File::Slurmdbd).parse())
        });
        let dbd = dbd.and_then(|(member, _)| sessions.get(&member.host));
        let (name, declared) = (&cluster.name.value, &cluster.accounting);
        let database = dbd.map(|session| Database { session, cluster: name, declared });
        let is_enforced = || {
            let active = self.active_controller(cluster).map(|(_, host)| host.config());
            active.is_some_and(|it| it.only(File::Slurm).parse().slurm.demands_associations())
        };
        if let Some(session) = controller.filter(|_| declared.is_enforced() && !is_enforced()) {
            self.unenforced_jobs = answer(sacctmgr::charges(session).await).unwrap_or_default();
        }
        // Describing the hosts has just emptied their caches. One round trip serves a host that
        // has both daemons.
        if let Some(database) = &database {
            let id = id_query.clone().map(Probe::query);
            database.session.expect(database.probes().into_iter().chain(id).collect());
        }
        let (queue, pings, accounting, id) = futures::join!(
            async { answer(Queue::recall(controller?).await) },
            async { answer(scontrol::ping(asker?).await) },
            async { answer(database.as_ref()?.recall().await) },
            async { answer(dbd?.get(id_query?).await)?.text().trim().parse().ok() },
        );
        self.database_id = id;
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
    let mut names: BTreeSet<_> = cluster.site_files.iter().map(|it| it.name.clone()).collect();
    let mut host = probe::look(session, cluster, member, accounts, &names).await?;
    // It has files that have left the inventory.
    if !host.site_file_names().is_subset(&names) {
        names.extend(host.site_file_names());
        host = probe::look(session, cluster, member, accounts, &names).await?;
    }
    host.is_inherited = cluster.is_imported && member.runs_slurm() && host.has_foreign_slurm();
    host.is_vacant &= !host.is_inherited;
    host.installed.kernel_readiness = kernel::readiness(session, cluster, member, &host).await?;
    host.installed.lacking_from_epel = epel::lacking(session, cluster, member, &host).await?;
    if member.software.is_unpackaged() {
        host.slurm_version = look::program_version(session).await?;
    } else if member.runs_slurm()
        && host.has_packages
        && host.slurm_version.is_none()
        && !slurm_source::is_for(member)
    {
        let mut offers = probe::offers(session, member, false).await?;
        // A new host may have no lists yet. A new cluster takes its version from here, and the RHEL
        // family has no Slurm of its own.
        let gives_version = cluster.version.is_none() && member.is(Duty::Controller);
        if offers.all.is_empty() && (gives_version || !host.installed.is_debian()) {
            offers = probe::offers(session, member, true).await?;
        }
        host.offers = Some(offers);
    }
    Ok(host)
}
