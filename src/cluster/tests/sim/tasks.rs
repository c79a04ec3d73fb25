//! What upgrades and key rotations do to the simulated fleet, and what makes them lose something.

use itertools::Itertools;

use super::Fleet;
use super::fleet::Backup;
use super::run::Run;
use crate::cluster::basics::Daemon::{Database, Munge, Slurmctld, Slurmd, Slurmdbd};
use crate::cluster::basics::{Action, HostName, paths};
use crate::cluster::checks::Checked;
use crate::cluster::plan::Task;
use crate::cluster::state::{HostFile, Question};
use crate::slurm::partitions::State;

impl Run<'_> {
    pub(super) fn task(&mut self, checked: &Checked, task: &Task, host: &HostName) {
        let fleet = &mut *self.fleet;
        let runs_anywhere =
            |fleet: &Fleet, daemon| fleet.machines.values().any(|it| it.state.runs(daemon));
        match task {
            Task::CompileSlurm(order) => {
                fleet.host(host).builds.insert(order.build.to_string());
            }
            Task::CopySlurm { from, build } => {
                assert!(
                    fleet.host(from).builds.contains(&build.to_string()),
                    "{from} lacks {build}"
                );
                fleet.host(host).builds.insert(build.to_string());
            }
            Task::RebuildForSlurm
            | Task::CompareDatabase(_)
            | Task::AwaitPackages
            | Task::Announce(_) => {}
            Task::StageSlurm(_) => drop(fleet.host(host).state.traces.insert(paths::STAGED)),
            Task::HoldSrun(_) => {
                fleet.host(host).holds_srun = true;
                fleet.host(host).state.traces.insert(paths::STAGED);
            }
            Task::Unstage => {
                let machine = fleet.host(host);
                assert!(machine.staged_dbd.is_none(), "slurmdbd loses its files");
                machine.holds_srun = false;
                machine.state.traces.remove(paths::STAGED);
            }
            Task::SwitchSlurm(switch) => fleet.switch(host, switch),
            Task::ConvertCopy(..) => fleet.convert_copy(host),
            Task::SwitchDatabase(_, to) => fleet.switch_database(host, to.release),
            Task::TakeBackDatabase(_) => fleet.take_back_database(host),
            Task::Tend(work) => fleet.tend(host, *work),
            Task::LoadDump(..) => {
                assert!(fleet.machines[&**host].state.runs(Database), "{host} has no MariaDB");
            }
            Task::InstallSlurm(version) => {
                let machine = &fleet.machines[&**host];
                let is_quiet =
                    |daemon| !machine.state.is_enabled(daemon) || machine.held.contains(&daemon);
                assert!(is_quiet(Slurmctld) && is_quiet(Slurmdbd), "a daemon runs on {host}");
                assert!(fleet.backup.state.is_some(), "there is no way back");
                fleet.host(host).state.slurm_version = Some(*version);
            }
            Task::ProveDump(_) => fleet.backup.is_dump_proven = fleet.backup.dump.is_some(),
            Task::RestoreDatabase(_) => {
                assert!(
                    fleet.backup.is_dump_proven && !runs_anywhere(fleet, Slurmdbd),
                    "the database is lost"
                );
                let dump = fleet.backup.dump.unwrap();
                fleet.host(host).staged_dbd = None;
                assert_eq!(
                    std::mem::replace(&mut fleet.host(host).database, dump).edits,
                    dump.edits,
                    "records are lost"
                );
            }
            Task::RestoreState(_) => {
                let (folder, jobs) = fleet.backup.state.clone().expect("the state is lost");
                assert!(
                    !runs_anywhere(fleet, Slurmctld) && jobs == fleet.job_ids(),
                    "jobs are lost"
                );
                fleet.folders.insert(fleet.folder_of(host), folder);
            }
            Task::StopIfQueueIsEmpty | Task::StopIfQueueIsUnchanged(_) => {
                let expected =
                    if *task == Task::StopIfQueueIsEmpty { &[][..] } else { &fleet.backup.jobs };
                assert_eq!(fleet.job_ids(), expected, "the queue is not the one that was checked");
                let names = fleet.partition_states().into_keys();
                fleet.set_partition_states(names.map(|name| (name, State::Inactive)).collect());
                self.service(checked, host, Slurmctld, Action::Stop);
            }
            Task::StageKey(key) => {
                let machine = fleet.host(host);
                let file = HostFile {
                    content: key.bytes().clone(),
                    ..machine.state.files[paths::MUNGE_KEY].clone()
                };
                machine.put(paths::NEXT_MUNGE_KEY, file);
            }
            Task::FollowKeySwitch { .. } => fleet.host(host).follows_key_switch = true,
            Task::LeadKeySwitch => {
                fleet.assert_timeouts_are_raised();
                let followers = fleet
                    .machines
                    .iter()
                    .filter(|(_, it)| it.follows_key_switch)
                    .map(|(name, _)| *name);
                let leader = *fleet.machines.get_key_value(&**host).unwrap().0;
                let all: Vec<_> = followers.chain([leader]).collect();
                all.iter().for_each(|name| fleet.host(name).stop(Slurmctld));
                all.iter().for_each(|name| fleet.switch_key(name));
                fleet.paused_leader = Some(leader);
            }
            Task::SwitchKey => fleet.switch_key(host),
            Task::ProveKey { leader } => {
                assert!(fleet.machines[&**host].key() == fleet.machines[&**leader].key())
            }
            Task::EndKeySwitch => {
                fleet.host(host).follows_key_switch = false;
                if fleet.paused_leader == Some(&**host) {
                    fleet.resume_leader();
                }
            }
        }
    }

    /// The three parts of a node's update, between which the run may be killed.
    pub(super) fn update(&mut self, host: &HostName, part: usize) {
        let (node, fleet) = (host.node_name(), &mut *self.fleet);
        assert!(
            !fleet.jobs.iter().any(|(job, _)| job.is_on(&node)),
            "{host} is updated under a job"
        );
        assert!(fleet.reserved.contains(&node), "{host} may get a job during its update");
        match part {
            0 => fleet.host(host).state.slurm_version = fleet.machines["ctl1"].state.slurm_version,
            1 => {
                fleet.tended.push(host.to_string());
                assert!(fleet.start(host, Slurmd));
            }
            _ if fleet.reasons.get(&*node).is_some_and(|it| !it.starts_with("slurmforge")) => {}
            _ => self.take_own_reason(&node),
        }
    }
}

impl Fleet {
    pub fn answer(&self, host: &str, question: &Question) -> Result<String, &'static str> {
        let Backup { dump, state, jobs, .. } = &self.backup;
        match question {
            Question::DumpIsWhole(_) if dump.is_none() => Err("the dump is missing"),
            Question::StateCopyIsWhole(_) if state.is_none() => Err("the state's copy is missing"),
            Question::DatabaseIsUnchanged(_)
                if dump.is_some_and(|it| it.edits != self.machines[host].database.edits) =>
            {
                Err("the database has changed since the backup")
            }
            Question::QueueIsUnchanged(_) if *jobs != self.job_ids() => {
                Err("the queue has changed since the backup")
            }
            Question::NewController(_) if self.is_new_release_unfit => {
                Err("it cannot read the state")
            }
            Question::OwnPlugins if self.machines[host].has_own_plugin => Ok("site.so\n".into()),
            Question::Survivors | Question::Sessions => {
                let ids = self.jobs.iter().map(|(job, _)| &job.id);
                Ok(ids.filter(|id| self.machines[host].awaited_jobs.contains(id)).join("\n"))
            }
            Question::Builds { .. } => {
                let platform = if host.starts_with("cpu") { "arm" } else { "x86" };
                let kept = self.machines[host].builds.iter().map(|it| format!("has {it}\n"));
                Ok(format!("platform {platform}\nroom 9000\n{}", kept.collect::<String>()))
            }
            _ => Ok(String::new()),
        }
    }

    /// The leader of a key rotation starts again by itself, whether or not the run is there.
    pub fn resume_leader(&mut self) {
        if let Some(leader) = self.paused_leader.take() {
            self.is_admins_turn = false;
            assert!(self.start(leader, Slurmctld));
        }
    }

    fn switch_key(&mut self, host: &str) {
        let machine = self.host(host);
        if let Some(next) = machine.state.files.remove(paths::NEXT_MUNGE_KEY) {
            machine.stop(Slurmctld);
            machine.put(paths::MUNGE_KEY, next);
            self.start(host, Munge);
        }
    }

    /// Or the controller would set nodes down for their silence, once it is back.
    fn assert_timeouts_are_raised(&self) {
        assert_eq!(self.machines["ctl1"].on_disk().files.slurm.get("SlurmdTimeout"), Some("65533"));
    }
}
