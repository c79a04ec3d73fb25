//! What the cluster would look like after a step. With this, a dry run goes through every round of
//! an operation. The simulator holds it to what the steps really do.

use super::{Mark, Step, Switch, Task};
use crate::cluster::basics::{Action, Daemon, HostName, NodeName, paths};
use crate::cluster::model::Cluster;
use crate::cluster::state::{Answer, DaemonState, HostFile, HostState, Observation, Update};
use crate::slurm::output::{Job, NodeState};
use crate::slurm::{File, Release, partitions};

impl Observation {
    /// The record and the journal are the executor's to bring up to date.
    pub fn expect(&mut self, cluster: &Cluster, step: &Step) {
        match step {
            Step::Write { path, writes } => {
                for write in writes {
                    self.on([&write.host], |host| host.put(path, write.after.clone()));
                }
            }
            Step::Remove { path, hosts } => self.on(hosts, |host| drop(host.files.remove(path))),
            Step::OpenFirewalls(openings) => {
                openings.iter().for_each(|it| self.on([&it.host], |host| it.apply_to(host)));
            }
            Step::Stamp { owner, stamp } => {
                let before = self.hosts[owner].state_dir.stamp.clone();
                self.on(cluster.controllers().map(|it| &it.host), |host| {
                    if host.state_dir.stamp == before {
                        host.state_dir.stamp = Some(stamp.clone());
                    }
                });
            }
            Step::Service { daemon, action, hosts } => {
                self.on(hosts, |host| host.expect(*daemon, *action));
                let reads = matches!(
                    action,
                    Action::Start | Action::StartFirst | Action::Restart | Action::Reconfigure
                );
                let text = hosts.first().and_then(|it| self.hosts[it].text(paths::of(File::Slurm)));
                if let (Daemon::Slurmctld, true, Some(text), Some(queue)) =
                    (daemon, reads, text, &mut self.queue)
                {
                    partitions::expect_reading(&text, &mut queue.partitions);
                }
                if *action == Action::Reconfigure {
                    self.expect_reconfigure();
                }
            }
            Step::StartIfShared { host, .. } => self.on([host], |host| {
                host.expect(Daemon::Slurmctld, Action::Enable);
                host.expect(Daemon::Slurmctld, Action::Start);
            }),
            Step::Drain { nodes, reason } => self.set_reason(nodes, Some(reason)),
            Step::Resume(nodes) => self.set_reason(nodes, None),
            Step::UpdatePartitions { updates, .. } => {
                self.queue.iter_mut().for_each(|queue| {
                    updates.iter().for_each(|it| it.apply_to(&mut queue.partitions))
                });
            }
            Step::Update(updates) => {
                let version = self.state_holder(cluster).and_then(|(_, host)| host.slurm_version);
                for update in updates {
                    self.on([&update.host], |host| {
                        host.slurm_version = version;
                        host.traces.remove(paths::UNFINISHED_SWITCH);
                        host.expect(Daemon::Slurmd, Action::Restart);
                    });
                    self.updates.insert(update.host.node_name(), Update::Running);
                }
            }
            Step::Task { task, hosts } => {
                self.on(hosts, |host| host.expect_task(task));
                if matches!(task, Task::StopIfQueueIsEmpty | Task::StopIfQueueIsUnchanged(_)) {
                    for fields in self.queue.iter_mut().flat_map(|it| it.partitions.values_mut()) {
                        fields.insert("State".into(), "INACTIVE".into());
                    }
                }
            }
            Step::Record(Mark::Commit) => self.inheritance = Default::default(),
            _ => {}
        }
    }

    /// Lets time pass: updates succeed, and the jobs end that hold what is drained or closed.
    /// Returns whether that has changed anything.
    pub fn expect_wait(&mut self) -> bool {
        let running = self.updates.iter_mut().filter(|(_, update)| **update == Update::Running);
        let passed: Vec<_> = running
            .map(|(name, update)| {
                *update = Update::Passed;
                name.clone()
            })
            .collect();
        let is_own = |name: &&NodeName| {
            self.journal.entry(name).is_some_and(|it| it.foreign_reason.is_none())
        };
        let resumed: Vec<_> = passed.iter().filter(is_own).cloned().collect();
        self.set_reason(&resumed, None);
        let filling = self.journal.rollout.iter().flat_map(|it| &it.nodes);
        let filling: Vec<_> =
            filling.filter(|(_, it)| it.fills_until.is_some()).map(|(name, _)| name).collect();
        let awaited: Vec<_> = self.answers.iter().flat_map(Answer::job_ids).collect();
        let Some(queue) = &mut self.queue else { return false };
        let jobs = std::mem::take(&mut queue.jobs);
        let ends = |job: &Job| {
            queue.nodes.values().any(|row| row.state.has_drain() && job.names_node(&row.name))
                || filling.iter().any(|name| job.is_on(name))
                || awaited.contains(&&*job.id)
                || !job.partitions.iter().all(|name| queue.takes_jobs(name))
        };
        let (ended, left): (Vec<_>, Vec<_>) = jobs.into_iter().partition(ends);
        queue.jobs = left;
        let mut has_changed = !passed.is_empty() || !ended.is_empty();
        for row in
            queue.nodes.values_mut().filter(|row| row.state.has_drain() && row.state.is_busy())
        {
            (row.state, has_changed) = (NodeState::parse("IDLE+DRAIN"), true);
        }
        has_changed
    }

    fn on<'a>(
        &mut self,
        hosts: impl IntoIterator<Item = &'a HostName>,
        change: impl Fn(&mut HostState),
    ) {
        hosts.into_iter().for_each(|host| self.hosts.get_mut(host).into_iter().for_each(&change));
    }

    fn set_reason(&mut self, nodes: &[NodeName], reason: Option<&String>) {
        for name in nodes {
            let Some(row) = self.queue.as_mut().and_then(|it| it.nodes.get_mut(name)) else {
                continue;
            };
            match reason {
                Some(_) => row.state.flags.push("DRAIN".into()),
                None => row.state = NodeState::parse("IDLE"),
            }
            row.reason = reason.cloned();
        }
    }

    /// From 23.11, the controller has every slurmd start afresh.
    fn expect_reconfigure(&mut self) {
        for host in self.hosts.values_mut().filter(|host| host.runs(Daemon::Slurmd)) {
            if host.slurm_version.is_some_and(|it| it.release >= Release::V23_11) {
                host.expect(Daemon::Slurmd, Action::Reload);
            }
        }
    }
}

impl HostState {
    fn put(&mut self, path: &str, file: HostFile) {
        self.files.insert(path.into(), file);
        self.is_inherited &= self.has_foreign_slurm();
        self.touch(path);
    }

    fn touch(&mut self, path: &str) {
        let readers =
            self.daemons.iter_mut().filter(|(daemon, it)| it.pid.is_some() && daemon.reads(path));
        readers.for_each(|(_, state)| state.newer_files.push(path.into()));
    }

    fn expect(&mut self, daemon: Daemon, action: Action) {
        let state = self.daemons.entry(daemon).or_default();
        let is_enabled = action == Action::Enable
            || (state.is_enabled && !matches!(action, Action::Retire | Action::HandOver));
        let pid = match action {
            Action::Enable | Action::Release | Action::Await | Action::AwaitBacklog => {
                return state.is_enabled = is_enabled;
            }
            Action::Stop | Action::Retire | Action::Hold | Action::StepAside | Action::HandOver => {
                None
            }
            _ => state.pid.or(Some(0)),
        };
        *state = DaemonState { pid, is_enabled, ..DaemonState::default() };
    }

    fn expect_task(&mut self, task: &Task) {
        match task {
            Task::StageSlurm(_) | Task::HoldSrun(_) => drop(self.traces.insert(paths::STAGED)),
            Task::AwaitPackages => drop(self.traces.remove(paths::PACKAGES_UNIT)),
            Task::Unstage => drop(self.traces.remove(paths::STAGED)),
            Task::InstallSlurm(to) | Task::SwitchSlurm(Switch { to, .. }) => {
                self.slurm_version = Some(*to);
                self.traces.remove(paths::UNFINISHED_SWITCH);
                self.traces.extend(matches!(task, Task::SwitchSlurm(_)).then_some(paths::STAGED));
            }
            Task::ConvertCopy(..) => self.expect(Daemon::Slurmdbd, Action::Stop),
            Task::SwitchDatabase(..) | Task::TakeBackDatabase(_) => {
                self.expect(Daemon::Slurmdbd, Action::Start)
            }
            Task::StopIfQueueIsEmpty
            | Task::StopIfQueueIsUnchanged(_)
            | Task::FollowKeySwitch { .. } => self.expect(Daemon::Slurmctld, Action::Stop),
            Task::LeadKeySwitch => self.expect(Daemon::Slurmctld, Action::Restart),
            _ => {}
        }
    }
}
