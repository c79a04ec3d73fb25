//! Which controllers run, and how they come to read the new files.

use itertools::Itertools;

use super::{Need, Part, Planner, files};
use crate::cluster::basics::Daemon::Slurmctld;
use crate::cluster::basics::{Action, HostName};
use crate::cluster::model::{Duty, Member};
use crate::cluster::plan::{Step, Task};
use crate::cluster::state::HostState;
use crate::diagnostic::Diagnostic;
use crate::slurm::What;

#[derive(Default)]
pub struct Steps {
    /// Before the files change.
    pub stop: Vec<Step>,
    pub stamp: Option<Step>,
    /// Once slurmdbd answers.
    pub adopt: Option<Step>,
    /// Puts the controller that has the state on the new files.
    pub run: Vec<Step>,
    /// The other controllers, which follow once the new files are proven.
    pub others: Vec<Step>,
    pub reconfigures: bool,
    /// Whether `run` starts a controller where none runs.
    pub starts: bool,
    pub warnings: Vec<Diagnostic>,
}

fn service(action: Action, member: &Member) -> Step {
    Step::service(Slurmctld, action, [member])
}

pub fn unshared_state(host: &str, owner: &str, folder: &str) -> Diagnostic {
    let message =
        format!("the controller on {host} stays stopped: it does not share {folder} with {owner}");
    Diagnostic::warning(message).with_hint(format!(
        "taking over without the state would lose every job. Mount one shared folder at {folder} \
         on both, with the files that {owner} has there, and apply again."
    ))
}

impl Planner<'_> {
    /// A blank controller counts only if this run sets it up.
    fn state_owner(&self) -> Option<(&Member, &HostState)> {
        self.seen.state_owner(self.cluster, |member, host| {
            host.is_set_up() || (self.limit.admits(member) && self.is_ready(member, host))
        })
    }

    /// A run that may not touch every controller must not lock one out, so it keeps the state's.
    pub(super) fn stamp(&self) -> String {
        let kept = self.state_owner().and_then(|(_, host)| host.state_dir.stamp.clone());
        let kept = kept.filter(|_| self.limit.is_set() && !self.concerns_everyone());
        kept.unwrap_or_else(|| self.goal.config.text.stamp())
    }

    /// A standby makes no use of partitions, but may of any other setting.
    fn changes_only_partitions(&self) -> bool {
        self.goal.differences.iter().all(|it| {
            matches!(
                it.what,
                What::PartitionAdded(_)
                    | What::PartitionRemoved(_)
                    | What::PartitionChanged { .. }
                    | What::PartitionMembers { .. }
            )
        })
    }

    pub(super) fn controllers(&self, need: Need, writes: &[Step]) -> Steps {
        let mut steps = Steps::default();
        let Some((owner, state)) = self.state_owner() else { return steps };
        let former = self
            .hosts(Part::Whole)
            .filter(|(it, host, _)| !it.is(Duty::Controller) && host.runs(Slurmctld));
        steps.stop.extend(former.map(|(member, ..)| service(Action::Retire, member)));

        let ours = self.hosts(Part::Members).filter(|(member, ..)| member.is(Duty::Controller));
        let ours = ours.collect_vec();
        let running = ours.iter().filter(|(_, host, _)| host.runs(Slurmctld));
        // A standby that is stopped second would take over.
        let running = running.map(|(member, ..)| *member).sorted_by_key(|it| it.host == owner.host);
        if need.empty_queue {
            let (active, standbys): (Vec<_>, Vec<_>) =
                running.partition(|it| it.host == owner.host);
            steps.stop.push(Step::service(Slurmctld, Action::Stop, standbys));
            steps.stop.push(Step::task(Task::StopIfQueueIsEmpty, active));
        } else if need.stop {
            steps.stop.extend(running.map(|member| service(Action::Stop, member)));
        }

        let dbd = self.cluster.dbd().filter(|_| need.new_database);
        steps.adopt =
            dbd.map(|dbd| Step::AdoptDatabase { owner: owner.host.clone(), dbd: dbd.host.clone() });

        let rewritten = files::rewritten(writes, Slurmctld);
        let stamp = self.stamp();
        let hand_over = self.hand_over(need, owner);
        for &(member, host, part) in &ours {
            let is_owner = member.host == owner.host;
            if !is_owner && host.state_dir.stamp != state.state_dir.stamp {
                let folder = &self.cluster.state_dir.value;
                steps.warnings.push(unshared_state(&member.host, &owner.host, folder));
                let is_on = host.runs(Slurmctld) || host.is_enabled(Slurmctld);
                steps.stop.extend(
                    (is_on && part == Part::Whole).then(|| service(Action::Retire, member)),
                );
                continue;
            }
            let runs = host.runs(Slurmctld) && !need.stop;
            let is_outdated =
                rewritten.contains(&member.host) || !host.runs_current_files(Slurmctld);
            let enable = (part == Part::Whole && !host.is_enabled(Slurmctld))
                .then(|| service(Action::Enable, member));
            if is_owner {
                steps.stamp = (host.state_dir.stamp.as_ref() != Some(&stamp))
                    .then(|| Step::Stamp { owner: owner.host.clone(), stamp: stamp.clone() });
                let action = match runs {
                    _ if hand_over.is_some() => None,
                    false if host.state_dir.saved_at.is_none() => Some(Action::StartFirst),
                    false => Some(Action::Start),
                    true if need.restarts.controllers => Some(Action::Restart),
                    true => (need.reconfigure || is_outdated).then_some(Action::Reconfigure),
                };
                steps.run.extend(enable.into_iter().chain(action.map(|it| service(it, member))));
                // Only a reconfigure reaches the nodes, and a restart does not do one.
                steps.reconfigures = action == Some(Action::Reconfigure);
                steps.starts = !runs;
            } else if hand_over.is_some_and(|both| both.contains(&&member.host)) {
                steps.others.extend(enable.filter(|_| runs));
            } else if runs {
                let action = match self.is_in_step(host, Slurmctld)
                    && self.changes_only_partitions()
                    && !need.new_database
                {
                    true => Action::Defer,
                    false => Action::RestartStandby,
                };
                let is_due = is_outdated || need.restarts.controllers || need.reconfigure;
                steps
                    .others
                    .extend(enable.into_iter().chain(is_due.then(|| service(action, member))));
            } else if part == Part::Whole || host.runs(Slurmctld) || self.is_unfinished() {
                let (host, owner) = (member.host.clone(), owner.host.clone());
                steps.others.push(Step::StartIfShared { host, owner });
            }
        }
        steps.run.extend(hand_over.map(|[primary, backup]| Step::StartIfShared {
            host: primary.clone(),
            owner: backup.clone(),
        }));
        steps
    }

    /// The stopped primary and the backup that runs, if starting the one is what puts a controller on
    /// the new files. That restarts the backup too, which by itself would come back as a standby, or
    /// which has not taken control.
    fn hand_over(&self, need: Need, owner: &Member) -> Option<[&HostName; 2]> {
        let primary = self.cluster.primary();
        let (_, host, _) = self.hosts(Part::Whole).find(|(it, ..)| it.host == primary.host)?;
        let (backup, theirs) = self.seen.active_controller(self.cluster)?;
        let is_due = need.restarts.controllers || owner.host == primary.host;
        let can_start = !host.runs(Slurmctld) && host.state_dir.stamp == theirs.state_dir.stamp;
        (is_due && can_start && !need.stop).then_some([&primary.host, &backup.host])
    }
}
