//! Moves slurmdbd and the controllers to another version, one journalled phase after the other.
//!
//! The old controllers answer until their own switch, which takes about a second. A phase that is cut
//! short is done again from its start, so each is safe to repeat.

use std::rc::Rc;

use anyhow::{Context, Result, bail};
use itertools::Itertools;
use sha2::{Digest, Sha256};

use super::Order;
use crate::cluster::basics::Daemon::{Slurmctld, Slurmd, Slurmdbd};
use crate::cluster::basics::{Action, Config, paths};
use crate::cluster::checks::{Checked, Intent, Overlay, Proposal, Target, fold};
use crate::cluster::model::{Cluster, Limit, Member};
use crate::cluster::plan::{Next, Operation, Registration, Step, Switch, Task, converge};
use crate::cluster::state::Observation;
use crate::cluster::state::journal::{ControlPlaneUpgrade, Phase, Work};
use crate::diagnostic::{Diagnostic, Diagnostics};

pub struct UpgradeControlPlane {
    order: Rc<Order>,
    /// Whether it may begin an upgrade, and not only finish one.
    may_begin: bool,
    is_announced: bool,
}

impl UpgradeControlPlane {
    pub fn new(order: Rc<Order>) -> Self {
        Self { order, may_begin: true, is_announced: false }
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
    fn advance(&self, checked: &Checked, upgrade: &mut ControlPlaneUpgrade) -> Result<Vec<Step>> {
        let cluster = checked.cluster;
        let (phase, steps) = match upgrade.phase {
            Phase::Begun => (Phase::RoomMade, converge::steps(checked)),
            Phase::RoomMade | Phase::DatabaseSaved => (Phase::Converted, convert(checked, upgrade)),
            Phase::StateSaved => (
                Phase::Installed,
                vec![Step::task(Task::InstallSlurm(upgrade.to), cluster.control_plane())],
            ),
            Phase::Installed => {
                (Phase::Converted, vec![Step::service(Slurmdbd, Action::Convert, cluster.dbd())])
            }
            // The primary takes control back, and slurm.conf gets the partitions' states.
            Phase::Converted => (Phase::Switching, restart(checked)),
            Phase::Switching => match self.switch(checked, upgrade)? {
                Some(steps) => (Phase::Switching, steps),
                // A round later, since they read the version from the hosts.
                None => {
                    let roles = Step::task(Task::RebuildForSlurm, cluster.control_plane());
                    (
                        Phase::Started,
                        [restart(checked), vec![roles, await_backlog(checked)]].concat(),
                    )
                }
            },
            Phase::Started => {
                upgrade.config = Some(digest(&checked.goal.config.text)?);
                (Phase::Finished, restart(checked))
            }
            Phase::Finished | Phase::Halted | Phase::Restored => bail!("no phase is left to do"),
        };
        upgrade.phase = phase;
        Ok(steps)
    }

    /// `None` once every host of the control plane has the version.
    fn switch(
        &self,
        checked: &Checked,
        upgrade: &mut ControlPlaneUpgrade,
    ) -> Result<Option<Vec<Step>>> {
        let Proposal { cluster, seen, .. } = **checked;
        let behind = seen.reached(cluster.control_plane()).filter(|(_, it)| it.lacks(upgrade.to));
        let behind = behind.map(|(member, _)| member).collect_vec();
        if behind.is_empty() {
            return Ok(None);
        }
        let (owner, _) = seen.state_holder(cluster).context("no controller has a state")?;
        upgrade.state_owner = Some(owner.host.clone());
        let mut journal = seen.journal.clone();
        journal.slurm = Some(upgrade.clone());
        let switch = |saves_state| {
            let (holds_srun, backups) = (!self.order.drains, Some(upgrade.backups.clone()));
            Task::SwitchSlurm(Switch { holds_srun, backups, saves_state, ..Switch::to(upgrade.to) })
        };
        let (first, others): (Vec<_>, Vec<_>) =
            behind.into_iter().partition(|it| it.host == owner.host);
        let standbys = cluster.controllers().filter(|it| it.host != owner.host);
        let answering = seen.reached(cluster.nodes()).filter(|(node, host)| {
            host.runs(Slurmd) && seen.row(&node.name).is_some_and(|it| it.state.is_responding())
        });
        let registration = |(node, _): (&Member, _)| Registration {
            host: node.host.clone(),
            is_fresh: false,
            worked: true,
        };
        let registrations = answering.map(registration).collect_vec();
        let verify = (!registrations.is_empty()).then_some(Step::Verify(registrations));
        let steps = [
            Step::save(journal),
            // One that took over could not read the new state.
            Step::service(Slurmctld, Action::Hold, standbys),
            Step::task(switch(true), first),
        ];
        Ok(Some(
            steps.into_iter().chain(verify).chain([Step::task(switch(false), others)]).collect(),
        ))
    }
}

fn convert(checked: &Checked, upgrade: &ControlPlaneUpgrade) -> Vec<Step> {
    let Proposal { cluster, seen, .. } = **checked;
    let Some((dbd, host)) = seen.reached(cluster.dbd()).next() else { return Vec::new() };
    let (folder, to) = (|| upgrade.backups.clone(), upgrade.to);
    vec![
        Step::task(Task::StageSlurm(to), [dbd]),
        Step::service(Slurmdbd, Action::Release, Some(dbd).filter(|_| !host.runs(Slurmdbd))),
        Step::task(Task::ConvertCopy(folder(), to), [dbd]),
        Step::task(Task::SwitchDatabase(folder(), to), [dbd]),
        await_backlog(checked),
    ]
}

/// The usual limit would have slurmctld drop what it has yet to send.
pub fn await_backlog(Proposal { cluster, seen, .. }: &Proposal) -> Step {
    let active = seen.active_controller(cluster).filter(|_| cluster.dbd().is_some());
    Step::service(Slurmctld, Action::AwaitBacklog, active.map(|(member, _)| member))
}

/// Up to which moment the admin can go back.
fn window(cluster: &Cluster) -> Step {
    Step::note(match cluster.dbd() {
        Some(_) => "`slurmforge rollback` can undo this until the new slurmdbd has taken a record.",
        None => "`slurmforge rollback` can undo this until the new controller's queue has changed.",
    })
}

impl Operation for UpgradeControlPlane {
    fn intent(&self, _: &Cluster, seen: &Observation) -> Result<Option<Intent>> {
        let overlay = match seen.journal.unfinished_upgrade().map(|it| it.phase) {
            None if !self.may_begin => return Ok(None),
            Some(Phase::Begun) => Overlay::RoomForBacklog,
            Some(Phase::Started) => Overlay::Lifted,
            _ => Overlay::AsItIs,
        };
        Ok(Some(Intent { resumes: &[Work::Upgrade], ..Intent::of(Target::Running(overlay)) }))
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
        } else {
            steps.push(window(checked.cluster));
        }
        let is_finished = upgrade.phase == Phase::Finished;
        let backups = format!("The backups are in {}.", upgrade.backups);
        journal.slurm = Some(upgrade);
        steps.push(Step::save(journal));
        steps.extend((is_finished && !checked.seen.is_forecast).then(|| Step::note(backups)));
        Ok(if is_finished { Next::Finish(steps) } else { Next::Steps(steps) })
    }

    fn advice(&self) -> &'static str {
        "The control plane's upgrade has stopped, and the standbys may be down. `slurmforge upgrade` goes on with it, and `slurmforge rollback` undoes it if that loses nothing."
    }
}

pub fn digest(config: &Config) -> Result<String> {
    Ok(hex::encode(Sha256::digest(serde_json::to_vec(config)?)))
}

/// Lets the daemons that an upgrade holds down start again, and starts them.
pub fn restart(checked: &Checked) -> Vec<Step> {
    let Proposal { cluster, seen, .. } = **checked;
    let release = |daemon, members: Vec<_>| {
        let stopped = seen.reached(members).filter(|(_, host)| !host.runs(daemon));
        Step::service(daemon, Action::Release, stopped.map(|(member, _)| member))
    };
    let released = vec![
        release(Slurmdbd, cluster.dbd().into_iter().collect()),
        release(Slurmctld, cluster.controllers().collect()),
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
