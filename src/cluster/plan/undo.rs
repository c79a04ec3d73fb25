//! Takes the control plane back to the version, the database and the state from before an upgrade.

use anyhow::{Context, Result};
use itertools::Itertools;

use super::upgrade::{await_backlog, check_reach, digest, restart};
use super::{Next, Operation, Step, Task, converge};
use crate::cluster::basics::Daemon::{Database, Slurmctld, Slurmdbd};
use crate::cluster::basics::{Action, HostName};
use crate::cluster::checks::{Checked, Intent, Overlay, Proposal, Target, fold_by_name};
use crate::cluster::model::{Cluster, Limit, Member};
use crate::cluster::state::journal::{ControlPlaneUpgrade, Phase, Work};
use crate::cluster::state::{Observation, Question};
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::slurm::hostlist;
use crate::slurm::overlay::is_temporary;

#[derive(Default)]
pub struct UndoUpgrade(Round);

/// Each needs a new look at the hosts.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Round {
    /// A switch goes on by itself, and how it ends decides what there is to undo.
    #[default]
    Await,
    Ask,
    Halt,
    Restore,
    Start,
    LiftOverlay,
}

impl UndoUpgrade {
    /// The control plane's upgrade, if that is the last change.
    pub fn subject<'a>(
        cluster: &Cluster,
        seen: &'a Observation,
    ) -> Option<&'a ControlPlaneUpgrade> {
        let upgrade = seen.journal.slurm.as_ref()?;
        let is_last = || {
            let (record, running) = (seen.record.as_ref()?, seen.running_config(cluster)?);
            let is_settled = !record.is_unfinished() && record.rolling_back_to.is_none();
            let is_as_left = is_settled && upgrade.config == digest(&running).ok();
            // Two later changes may have cancelled each other out.
            let entries =
                record.history.iter().rev().filter_map(|it| Some((it, it.config.as_ref()?)));
            let mut since = entries.take_while(|(_, it)| **it == running || is_temporary(it));
            Some(
                is_as_left
                    && since.any(|(entry, config)| entry.is_of("upgrade") && is_temporary(config)),
            )
        };
        (upgrade.phase != Phase::Finished || is_last()?).then_some(upgrade)
    }
}

impl Operation for UndoUpgrade {
    fn intent(&self, cluster: &Cluster, seen: &Observation) -> Result<Option<Intent>> {
        let upgrade =
            Self::subject(cluster, seen).context("somebody has changed the cluster meanwhile")?;
        let overlay = if self.0 == Round::LiftOverlay { Overlay::Lifted } else { Overlay::AsItIs };
        Ok(Some(Intent {
            resumes: &[Work::Upgrade, Work::Rollback],
            // A restore of the state may have been cut short.
            discards_state: upgrade.phase == Phase::Halted,
            ..Intent::of(Target::Running(overlay))
        }))
    }

    fn next(&mut self, checked: &Checked) -> Result<Next> {
        let Proposal { cluster, seen, .. } = **checked;
        check_reach(checked, &Limit::default()).into_result()?;
        let upgrade = seen.journal.slurm.as_ref().context("the journal has no upgrade")?;
        let owner = cluster.controllers().find(|it| Some(&it.host) == upgrade.state_owner.as_ref());
        let has_switched = seen.reached(owner).any(|(_, host)| host.lacks(upgrade.from));
        let needs_backups = match upgrade.phase {
            Phase::Converted | Phase::Switching => has_switched,
            phase => (Phase::StateSaved..=Phase::Halted).contains(&phase),
        };
        let owner =
            if needs_backups { Some(owner.context("the journal names no state")?) } else { None };
        let save = |phase: Option<Phase>| {
            let mut journal = seen.journal.clone();
            journal.slurm = phase.map(|phase| ControlPlaneUpgrade { phase, ..upgrade.clone() });
            Step::save(journal)
        };
        let (folder, from) = (|| upgrade.backups.clone(), upgrade.from);
        let heading = Step::heading(format!("Control plane: back to Slurm {from}"));
        let (round, steps) = match (self.0, owner) {
            (Round::Await, _) => {
                (Round::Ask, vec![Step::task(Task::AwaitPackages, cluster.control_plane())])
            }
            (Round::Ask, Some(owner)) => {
                self.0 = Round::Halt;
                return Ok(Next::Ask(questions(checked, upgrade, owner)));
            }
            (Round::Ask | Round::Halt, None) => {
                let dbd = cluster.dbd().filter(|_| upgrade.phase != Phase::Restored);
                let database = Step::task(Task::TakeBackDatabase(folder()), dbd);
                (Round::Start, vec![heading, database, save(Some(Phase::Restored))])
            }
            (Round::Halt, Some(owner)) => {
                refusals(checked, upgrade).into_result()?;
                // Nothing is stopped or dropped for a dump that does not load.
                let mut steps = vec![heading, Step::task(Task::ProveDump(folder()), cluster.dbd())];
                let is_first = upgrade.phase != Phase::Halted;
                steps.extend(is_first.then(|| converge::partitions::note_all_closed(checked)));
                if is_first && seen.active_controller(cluster).is_some() {
                    // The proof may have taken hours.
                    steps.push(Step::task(Task::CompareDatabase(folder()), cluster.dbd()));
                    let standbys = cluster.controllers().filter(|it| it.host != owner.host);
                    steps.push(Step::service(Slurmctld, Action::Stop, standbys));
                    steps.push(Step::task(Task::StopIfQueueIsUnchanged(folder()), [owner]));
                }
                steps.extend([
                    save(Some(Phase::Halted)),
                    Step::service(Slurmctld, Action::Hold, cluster.controllers()),
                    Step::service(Slurmdbd, Action::Hold, cluster.dbd()),
                    Step::task(Task::InstallSlurm(from), cluster.control_plane()),
                ]);
                (Round::Restore, steps)
            }
            (Round::Restore, _) => {
                let steps = vec![
                    Step::task(Task::RebuildForSlurm, cluster.control_plane()),
                    Step::task(Task::RestoreDatabase(folder()), cluster.dbd()),
                    Step::task(Task::RestoreState(folder()), owner),
                    save(Some(Phase::Restored)),
                ];
                (Round::Start, steps)
            }
            (Round::Start, _) => {
                let staged = seen.reached(&cluster.members).filter(|(_, it)| it.has_staged_slurm());
                let unstage = Step::task(Task::Unstage, staged.map(|(member, _)| member));
                (Round::LiftOverlay, [vec![unstage], restart(checked)].concat())
            }
            (Round::LiftOverlay, _) => {
                let mut steps = vec![await_backlog(checked)];
                steps.extend(converge::steps(checked));
                steps.push(save(None));
                steps.extend((!seen.is_forecast).then(|| Step::note(format!(
                    "The control plane runs Slurm {from} again. The inventory is unchanged, so the next upgrade tries again."
                ))));
                return Ok(Next::Finish(steps));
            }
        };
        self.0 = round;
        Ok(Next::Steps(steps))
    }
}

/// Whether the way back is whole, and whether it would lose anything.
fn questions(
    Proposal { cluster, seen, .. }: &Proposal,
    upgrade: &ControlPlaneUpgrade,
    owner: &Member,
) -> Vec<(HostName, Question)> {
    let folder = || upgrade.backups.clone();
    let mut asked =
        cluster.control_plane().map(|it| (it, Question::Packages(upgrade.from))).collect_vec();
    asked.extend(cluster.dbd().map(|dbd| (dbd, Question::DumpIsWhole(folder()))));
    asked.push((owner, Question::StateCopyIsWhole(folder())));
    if (Phase::Installed..Phase::Halted).contains(&upgrade.phase) {
        let dbd = seen.reached(cluster.dbd()).filter(|(_, host)| host.runs(Database));
        asked.extend(dbd.map(|(dbd, _)| (dbd, Question::DatabaseIsUnchanged(folder()))));
    }
    if (Phase::Converted..Phase::Halted).contains(&upgrade.phase) {
        asked.push((owner, Question::QueueIsUnchanged(folder())));
    }
    asked.into_iter().map(|(member, question)| (member.host.clone(), question)).collect()
}

fn refusals(
    Proposal { cluster, seen, .. }: &Proposal,
    upgrade: &ControlPlaneUpgrade,
) -> Diagnostics {
    let mut found = fold_by_name(seen.answers.iter().filter_map(|answer| {
        let hint = match answer.question {
            Question::DumpIsWhole(_) | Question::StateCopyIsWhole(_) => {
                "put the backup back, or go on with `slurmforge upgrade`"
            }
            _ => "mend the cause, and go on with `slurmforge upgrade`",
        };
        Some((&*answer.host, answer.result.clone().err()?.with_hint(hint)))
    }));
    let ahead = seen.set_up(&cluster.members).filter(|(member, host)| {
        !member.is_control_plane()
            && host.slurm_version.is_some_and(|it| it.release > upgrade.from.release)
    });
    let ahead = hostlist::fold(ahead.map(|(member, _)| &member.host));
    found.extend((!ahead.is_empty()).then(|| {
        Diagnostic::error(format!(
            "{ahead}: has Slurm {}, and would be ahead of its controller",
            upgrade.to
        ))
        .with_hint("go on with `slurmforge upgrade`")
    }));
    // Only the host with the backup can compare the queue with it, and stop in the same breath.
    let active = seen.active_controller(cluster).map(|(member, _)| &member.host);
    if let Some((active, owner)) =
        active.zip(upgrade.state_owner.as_ref()).filter(|(it, owner)| it != owner)
    {
        let message = format!("{active} is in control, and {owner} has the state's backup");
        let hint = format!(
            "hand control to {owner}: start its slurmctld, and if it is the backup, stop the primary's"
        );
        found.push(Diagnostic::error(message).with_hint(hint));
    }
    found.extend(seen.journal.rollout.is_some().then(|| {
        Diagnostic::error("a rollout is under way")
            .with_hint("end it with `slurmforge upgrade --abort`")
    }));
    found.into_iter().map(|one| refused(upgrade, one)).collect()
}

fn refused(upgrade: &ControlPlaneUpgrade, mut found: Diagnostic) -> Diagnostic {
    found.message.insert_str(0, &format!("refused to go back to Slurm {}: ", upgrade.from));
    found
}
