//! What each step does to the simulated fleet.

use super::Power;
use super::rules::node_names;
use super::run::Run;
use crate::cluster::basics::Daemon::{self, Database, Munge, Slurmctld, Slurmd, Slurmdbd};
use crate::cluster::basics::{Action, HostName, MEMBER_FILES, NodeName, paths};
use crate::cluster::checks::Checked;
use crate::cluster::model::Duty;
use crate::cluster::plan::Step;
use crate::event::{Recap, Tally};
use crate::slurm::Release;

impl Run<'_> {
    /// One step on one host.
    pub(super) fn play(&mut self, checked: &Checked, step: &Step, host: &HostName) {
        let is_allowed = checked.limit.admits_host(host) || is_about_members(step);
        assert!(is_allowed, "{host}: {}, outside the limit", step.title());
        let node = host.node_name();
        match step {
            Step::Write { path, writes } => {
                let write = writes.iter().find(|write| write.host == *host).unwrap();
                let key = self.fleet.active.and_then(|active| self.fleet.machines[active].key());
                let is_other_key =
                    *path == paths::MUNGE_KEY && key.is_some_and(|it| *it != write.after.content);
                assert!(!is_other_key, "{host} gets another key than the cluster's");
                self.fleet.host(host).put(path, write.after.clone());
            }
            Step::Remove { path, .. } => drop(self.fleet.host(host).state.files.remove(path)),
            Step::OpenFirewalls(openings) => {
                let opening = openings.iter().find(|opening| opening.host == *host).unwrap();
                opening.apply_to(&mut self.fleet.host(host).state);
            }
            Step::Stamp { stamp, .. } => {
                let folder = self.fleet.folder_of(host);
                self.fleet.folders.entry(folder).or_default().stamp = Some(stamp.clone());
            }
            Step::Service { daemon, action, .. } => self.service(checked, host, *daemon, *action),
            Step::StartIfShared { .. } if self.fleet.shares_state => {
                self.service(checked, host, Slurmctld, Action::Enable);
                self.service(checked, host, Slurmctld, Action::Start);
            }
            Step::StartIfShared { .. } => self.service(checked, host, Slurmctld, Action::Retire),
            Step::UpdatePartitions { updates, .. } => self.fleet.update_partitions(updates),
            Step::Drain { reason, .. } => {
                if std::mem::take(&mut self.fleet.has_late_jobs) {
                    self.fleet.fill();
                }
                self.take_own_reason(&node);
                self.fleet.reasons.insert(node.to_string(), reason.clone());
            }
            Step::Resume(_) => {
                let state = &self.fleet.host(host).state;
                assert!(state.is_set_up() && state.runs(Slurmd), "{host} is not complete");
                self.take_own_reason(&node);
            }
            Step::Reserve(_) | Step::ReserveLater(_) => drop(self.fleet.reserved.insert(node)),
            Step::Unreserve(_) => drop(self.fleet.reserved.remove(&node)),
            Step::Task { task, .. } => self.task(checked, task, host),
            Step::AdoptDatabase { dbd, .. } | Step::Account { dbd, .. } => {
                assert!(
                    self.fleet.host(dbd).state.runs(Slurmdbd),
                    "{}, with no slurmdbd",
                    step.title()
                );
            }
            Step::Tell(_)
            | Step::Record(_)
            | Step::SaveJournal(_)
            | Step::Roles(_)
            | Step::Update(_)
            | Step::Updated { .. }
            | Step::Verify(_)
            | Step::TestConnections(_)
            | Step::RestoreReasons => unreachable!("{} is not for single hosts", step.title()),
        }
    }

    pub(super) fn run_roles(&mut self, checked: &Checked, hosts: &[HostName]) -> Recap {
        let mut recap = Recap::default();
        for member in hosts.iter().filter_map(|host| checked.cluster.member(host)) {
            let machine = self.fleet.host(&member.host);
            let mut has_changed = machine.state.slurm_version.is_none();
            machine.state.slurm_version.get_or_insert(checked.goal.version);
            if member.is(Duty::Dbd) {
                machine.db_password =
                    checked.secrets.db_password.as_ref().map(|it| it.expose().into());
            }
            if member.is(Duty::Dbd) && !machine.state.runs(Database) {
                machine.spawn(Database);
                machine.state.daemons.entry(Database).or_default().is_enabled = true;
                has_changed = true;
            }
            recap.hosts.insert(
                member.host.untyped(),
                Tally { changed: has_changed.into(), ..Tally::default() },
            );
        }
        recap
    }

    pub(super) fn take_own_reason(&mut self, node: &NodeName) {
        let reason = self.fleet.reasons.remove(&**node);
        assert!(reason.is_none_or(|it| it.starts_with("slurmforge")), "{node} lost its reason");
    }

    pub(super) fn service(
        &mut self,
        checked: &Checked,
        host: &str,
        daemon: Daemon,
        action: Action,
    ) {
        let machine = self.fleet.host(host);
        match action {
            Action::Enable => machine.state.daemons.entry(daemon).or_default().is_enabled = true,
            Action::Stop | Action::Retire | Action::Hold | Action::StepAside | Action::HandOver => {
                machine.stop(daemon);
                machine.state.daemons.entry(daemon).or_default().is_enabled &=
                    !matches!(action, Action::Retire | Action::HandOver);
                machine.held.extend((action == Action::Hold).then_some(daemon));
                self.fleet.settle();
            }
            Action::Release => drop(machine.held.remove(&daemon)),
            Action::Await | Action::AwaitBacklog => {
                assert!(machine.state.runs(daemon), "{daemon} is awaited in vain")
            }
            Action::Reconfigure => self.fleet.reconfigure(Some(host)),
            Action::Reload | Action::Defer => {
                self.fleet.reload(host, daemon, true);
                self.fleet.settle();
            }
            Action::Convert => {
                machine.held.remove(&daemon);
                machine.database.release = machine.release();
                self.service(checked, host, daemon, Action::Start);
            }
            Action::Start
            | Action::StartFirst
            | Action::StartStandby
            | Action::Restart
            | Action::RestartStandby => {
                self.assert_in_order(checked, host, daemon);
                assert!(self.fleet.start(host, daemon), "{daemon} does not start on {host}");
            }
        }
    }

    /// What a daemon depends on runs before it, as far as this run may touch that.
    fn assert_in_order(&self, checked: &Checked, host: &str, daemon: Daemon) {
        let (fleet, limit, cluster) = (&self.fleet, &checked.limit, checked.cluster);
        let state = |host: &str| &fleet.machines[host].state;
        let is_at_hand =
            |host: &str| limit.admits_host(&host.into()) && fleet.machines[host].power == Power::Up;
        let needs = |host: &str, other: Daemon| {
            let is_ready = !is_at_hand(host) || state(host).runs_current_files(other);
            assert!(is_ready, "{daemon} starts before {other} on {host}");
        };
        if daemon > Database && checked.goal.config.uses_munge() {
            needs(host, Munge);
        }
        match daemon {
            Slurmdbd => needs(host, Database),
            Slurmctld => cluster.dbd().into_iter().for_each(|dbd| needs(&dbd.host, Slurmdbd)),
            Slurmd if !state(host).runs(Slurmd) => {
                let knows =
                    fleet.live().is_some_and(|it| it.files.slurm.nodes().contains_key(host));
                assert!(knows || limit.is_set(), "{host} starts before a controller knows it");
                assert!(state(host).is_set_up(), "{host} starts before it is complete");
            }
            _ => {}
        }
        if daemon == Slurmctld
            && fleet.active.is_none()
            && fleet.machines[host].release() <= Some(Release::V24_05)
        {
            let files = fleet.machines[host].on_disk();
            for node in cluster.nodes().filter(|node| is_at_hand(&node.host)) {
                let Some(loaded) = fleet.machines[&*node.host].loaded(Slurmd) else { continue };
                let is_listed = files.files.slurm.nodes().contains_key(&node.name);
                let agrees = !is_listed || node_names(loaded) == node_names(&files);
                assert!(agrees, "{host} starts while {} knows other nodes", node.host);
            }
        }
    }
}

/// What a run may do outside its limit.
fn is_about_members(step: &Step) -> bool {
    match step {
        Step::Write { path, .. } => {
            MEMBER_FILES.map(paths::of).contains(&&**path)
                || [paths::ETC_HOSTS, paths::STAMP].contains(&&**path)
        }
        Step::Service { daemon, action, .. } => {
            matches!(daemon, Slurmctld | Slurmd)
                && !matches!(action, Action::Enable | Action::Retire)
        }
        _ => matches!(
            step,
            Step::UpdatePartitions { .. }
                | Step::OpenFirewalls(_)
                | Step::Stamp { .. }
                | Step::AdoptDatabase { .. }
                | Step::StartIfShared { .. }
        ),
    }
}
