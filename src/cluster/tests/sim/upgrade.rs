//! What a switch of Slurm and the work on whole hosts do to the simulated fleet, and what they risk.

use super::fleet::Backup;
use super::{Fleet, NODES};
use crate::cluster::basics::Daemon::{self, Slurmctld, Slurmd, Slurmdbd};
use crate::cluster::basics::paths;
use crate::cluster::plan::{HostWork, Switch};
use crate::slurm::Release;

impl Fleet {
    pub(super) fn switch(&mut self, host: &str, switch: &Switch) {
        if switch.saves_state {
            assert!(self.active.is_none_or(|it| it == host), "the state changes under its copy");
            self.backup.jobs = self.job_ids();
            self.backup.state = Some((self.folder(host), self.job_ids()));
        }
        if NODES.contains(&host) {
            let machine = &self.machines[host];
            let hops = machine.release() != Some(switch.to.release);
            assert!(machine.release() >= Some(Release::V23_11), "slurmd cannot hand over");
            assert!(!hops || !machine.has_own_plugin, "{host} cannot load its SPANK plugin");
            assert!(!hops || switch.holds_srun, "srun on {host} may be ahead of a node");
            let own = self.jobs.iter().filter(|(job, _)| hops && job.is_on(host));
            self.host(host).awaited_jobs = own.map(|(job, _)| job.id.clone()).collect();
        } else if switch.backups.is_none() {
            let is_behind = |node| self.machines[node].state.lacks(switch.to);
            assert!(!NODES.into_iter().any(is_behind), "srun on {host} is ahead of a node");
        }
        let machine = self.host(host);
        (machine.state.slurm_version, machine.staged_dbd) = (Some(switch.to), None);
        machine.holds_srun = switch.holds_srun;
        machine.state.traces.insert(paths::STAGED);
        for daemon in [Slurmctld, Slurmd] {
            if self.host(host).state.runs(daemon) {
                self.host(host).spawn(daemon);
            }
        }
        let runs = |name| self.machines.get(name).is_some_and(|it| it.state.runs(Slurmctld));
        assert!(!(switch.saves_state && runs("ctl1") && runs("ctl2")), "an old standby runs");
        self.settle();
        if self.active == Some(host) {
            self.read_partitions(false);
        }
    }

    pub(super) fn convert_copy(&mut self, host: &str) {
        if self.machines[host].staged_dbd.is_none() {
            self.assert_room_for_backlog();
            self.host(host).stop(Slurmdbd);
            self.backup = Backup { dump: Some(self.machines[host].database), ..Backup::default() };
        }
    }

    pub(super) fn switch_database(&mut self, host: &str, to: Release) {
        let machine = self.host(host);
        assert!(machine.state.has_staged_slurm(), "{host} has no new slurmdbd");
        (machine.staged_dbd, machine.database.release) = (Some(to), Some(to));
        assert!(self.start(host, Slurmdbd));
    }

    pub(super) fn take_back_database(&mut self, host: &str) {
        if self.host(host).staged_dbd.take().is_some() {
            self.host(host).database = self.backup.dump.expect("the database is lost");
        }
        assert!(self.start(host, Slurmdbd));
    }

    pub(super) fn tend(&mut self, host: &str, work: HostWork) {
        assert!(self.active.is_some_and(|it| it != host), "the cluster has no controller");
        let machine = &self.machines[host];
        let has_session = self.jobs.iter().any(|(job, _)| machine.awaited_jobs.contains(&job.id));
        assert!(!has_session, "a job ends with its srun on {host}");
        if machine.state.runs(Slurmdbd) {
            self.assert_room_for_backlog();
        }
        self.tended.push(host.into());
        for daemon in Daemon::ALL.into_iter().filter(|_| work.reboots) {
            self.host(host).stop(daemon);
            if self.host(host).state.is_enabled(daemon) {
                let before = self.active;
                self.start(host, daemon);
                assert_eq!(self.active, before, "{host} starts beside the active controller");
            }
        }
    }

    fn assert_room_for_backlog(&self) {
        let limit = self.live().and_then(|it| it.files.slurm.get("MaxDBDMsgs"));
        assert_eq!(limit, Some("1000000"), "slurmctld may drop records");
    }
}
