//! Moves slurmdbd and the controllers to another version, one journalled phase after the other.
//!
//! A phase that is cut short is done again from its start, so each is safe to repeat.

use std::rc::Rc;

use anyhow::{Context, Result, bail};
use sha2::{Digest, Sha256};

use super::Order;
use crate::cluster::basics::Daemon::{Slurmctld, Slurmdbd};
use crate::cluster::basics::{Action, Config, paths};
use crate::cluster::checks::{Checked, Intent, Proposal, Target, Timeouts, fold};
use crate::cluster::model::{Cluster, Limit, Member};
use crate::cluster::plan::{Next, Operation, Step, Task, converge};
use crate::cluster::state::Observation;
use crate::cluster::state::journal::{ControlPlaneUpgrade, Phase, Work};
use crate::diagnostic::{Diagnostic, Diagnostics};

pub struct UpgradeControlPlane {
    order: Rc<Order>,
    /// Whether it may begin an upgrade, and not only finish one.
    may_begin: bool,
    is_announced: bool,
    /// The roles come a round after the packages, since they read the version from the hosts.
    has_installed: bool,
}

impl UpgradeControlPlane {
    pub fn new(order: Rc<Order>) -> Self {
        Self { order, may_begin: true, is_announced: false, has_installed: false }
    }

    pub fn unfinished(order: Rc<Order>) -> Self {
        Self { may_begin: false, ..Self::new(order) }
    }

    fn begin(&self, checked: &Checked) -> Option<ControlPlaneUpgrade> {
        let (from, to) = checked.goal.deferred_version?;
        let now = self.order.at.strftime("%Y%m%dT%H%M%SZ");
        let backups = format!("{}/backups/{now}-slurm-{from}", paths::HOME);
        Some(ControlPlaneUpgrade {
            from,
            to,
            phase: Phase::Begun,
            backups,
            state_owner: None,
            config: None,
        })
    }

    /// Returns the steps of the next phase, and leaves `upgrade` as it is after them.
    fn advance(
        &mut self,
        checked: &Checked,
        upgrade: &mut ControlPlaneUpgrade,
    ) -> Result<Vec<Step>> {
        let Proposal { cluster, seen, .. } = **checked;
        let folder = || upgrade.backups.clone();
        let (phase, steps) = match upgrade.phase {
            Phase::Begun => {
                let download = Step::task(Task::DownloadSlurm(upgrade.to), cluster.control_plane());
                (Phase::TimeoutsRaised, [vec![download], converge::steps(checked)].concat())
            }
            Phase::TimeoutsRaised => {
                let (owner, _) = seen.state_holder(cluster).context("no controller has a state")?;
                upgrade.state_owner = Some(owner.host.clone());
                let hold = Step::service(Slurmdbd, Action::Hold, cluster.dbd());
                (
                    Phase::DatabaseSaved,
                    vec![hold, Step::task(Task::SaveDatabase(folder()), cluster.dbd())],
                )
            }
            Phase::DatabaseSaved => {
                // Control may have changed hands since the journal was saved.
                let (owner, _) = seen.state_holder(cluster).context("no controller has a state")?;
                upgrade.state_owner = Some(owner.host.clone());
                let is_other = |member: &&Member| member.host != owner.host;
                let steps = vec![
                    // A standby that is stopped second would take over.
                    Step::service(Slurmctld, Action::Hold, cluster.controllers().filter(is_other)),
                    Step::task(
                        Task::NoteQueue(folder()),
                        seen.active_controller(cluster).and(Some(owner)),
                    ),
                    Step::service(Slurmctld, Action::Hold, [owner]),
                    Step::task(Task::SaveState(folder()), [owner]),
                    Step::task(Task::SaveFiles(folder()), cluster.control_plane().filter(is_other)),
                ];
                (Phase::StateSaved, steps)
            }
            Phase::StateSaved if !self.has_installed => {
                self.has_installed = true;
                (
                    Phase::StateSaved,
                    vec![Step::task(Task::InstallSlurm(upgrade.to), cluster.control_plane())],
                )
            }
            Phase::StateSaved => {
                (Phase::Installed, vec![Step::task(Task::RebuildForSlurm, cluster.control_plane())])
            }
            Phase::Installed => {
                (Phase::Converted, vec![Step::service(Slurmdbd, Action::Convert, cluster.dbd())])
            }
            Phase::Converted => (Phase::Started, restart(checked)),
            Phase::Started => {
                upgrade.config = Some(digest(&checked.goal.config.text)?);
                (Phase::Finished, converge::steps(checked))
            }
            Phase::Finished | Phase::Halted | Phase::Restored => bail!("no phase is left to do"),
        };
        upgrade.phase = phase;
        Ok(steps)
    }
}

impl Operation for UpgradeControlPlane {
    fn intent(&self, _: &Cluster, seen: &Observation) -> Result<Option<Intent>> {
        let timeouts = match seen.journal.unfinished_upgrade().map(|it| it.phase) {
            None if !self.may_begin => return Ok(None),
            Some(Phase::Begun) => Timeouts::Raised,
            Some(Phase::Started) => Timeouts::Usual,
            _ => Timeouts::AsTheyAre,
        };
        Ok(Some(Intent { resumes: &[Work::Upgrade], ..Intent::of(Target::Running(timeouts)) }))
    }

    fn next(&mut self, checked: &Checked) -> Result<Next> {
        let mut journal = checked.seen.journal.clone();
        let unfinished = journal.unfinished_upgrade().cloned();
        let is_begun = unfinished.is_some();
        let Some(mut upgrade) = unfinished.or_else(|| self.begin(checked)) else {
            return Ok(Next::Finish(Vec::new()));
        };
        check_reach(checked, &self.order.limit).into_result()?;
        let mut steps = Vec::new();
        if !std::mem::replace(&mut self.is_announced, true) {
            steps.push(Step::heading(format!(
                "Control plane: Slurm {} -> {}",
                upgrade.from, upgrade.to
            )));
        }
        if is_begun {
            steps.extend(self.advance(checked, &mut upgrade)?);
        }
        let is_finished = upgrade.phase == Phase::Finished;
        let backups = format!("The backups are in {}.", upgrade.backups);
        journal.slurm = Some(upgrade);
        steps.push(Step::save(journal));
        steps.extend((is_finished && !checked.seen.is_forecast).then(|| Step::note(backups)));
        Ok(if is_finished { Next::Finish(steps) } else { Next::Steps(steps) })
    }

    fn advice(&self) -> &'static str {
        "The control plane's upgrade has stopped. `slurmforge upgrade` goes on with it, and `slurmforge rollback` undoes it."
    }
}

pub fn digest(config: &Config) -> Result<String> {
    Ok(hex::encode(Sha256::digest(serde_json::to_vec(config)?)))
}

/// Lets the daemons that an upgrade holds down start again, and starts them.
pub fn restart(checked: &Checked) -> Vec<Step> {
    let released = vec![
        Step::service(Slurmdbd, Action::Release, checked.cluster.dbd()),
        Step::service(Slurmctld, Action::Release, checked.cluster.controllers()),
    ];
    [released, converge::steps(checked)].concat()
}

/// The control plane moves as a whole.
pub fn check_reach(Proposal { cluster, seen, .. }: &Proposal, limit: &Limit) -> Diagnostics {
    fold(cluster.control_plane().filter_map(|member| {
        let problem = match seen.hosts.get(&member.host) {
            None => Diagnostic::error("cannot be reached"),
            Some(_) if limit.admits(member) => return None,
            Some(_) => Diagnostic::error("is outside --limit"),
        };
        let hint =
            "slurmdbd and all controllers change their version together, and before any other host";
        Some((member, problem.with_hint(hint)))
    }))
}
