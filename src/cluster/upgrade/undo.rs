//! Takes the control plane back to the version, the database and the state from before an upgrade.

use anyhow::{Context, Result};
use itertools::Itertools;

use super::control::{self, Plane};
use super::journal::{Journal, Move, Phase};
use super::remote::{self, Backups};
use super::settings;
use crate::cluster::config::Config;
use crate::cluster::daemon::Daemon;
use crate::cluster::lock::Lock;
use crate::cluster::observe::Observation;
use crate::cluster::run::{Run, Survey};
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::event::Event;
use crate::host::Command;
use crate::slurm::hostlist;

const GO_ON: &str = "mend the cause, and go on with `slurmforge upgrade`";

impl Run<'_> {
    /// The control plane's upgrade, if that is the last change.
    pub(in crate::cluster) fn last_move(&self, seen: &Observation) -> Option<Move> {
        let running =
            seen.running_config(&self.site.cluster).and_then(|it| control::digest(&it).ok());
        let is_settled = seen.record.as_ref().is_some_and(|it| it.reasons_before_change.is_none());
        let is_last =
            |it: &Move| it.phase != Phase::Finished || (is_settled && it.config == running);
        seen.journal.slurm.clone().filter(is_last)
    }

    pub(in crate::cluster) async fn undo_move(
        &mut self,
        step: Move,
        lock: Option<&Lock>,
    ) -> Result<()> {
        self.check_reach().into_result()?;
        let Some(lock) = lock else {
            let survey = self.survey_as_it_runs(Config::clone).await?;
            self.check_undo(&survey, &step).await.into_result()?;
            self.ledger.note(format!(
                "The control plane would go back to Slurm {}, with the database and the state in {}.",
                step.from, step.backups
            ));
            return Ok(());
        };
        let lease = self.lease().await?;
        let result = lease.guard(self.undo(step, lock)).await;
        lease.release().await;
        result
    }

    async fn undo(&mut self, mut step: Move, lock: &Lock) -> Result<()> {
        let survey = self.survey_as_it_runs(Config::clone).await?;
        self.check_undo(&survey, &step).await.into_result()?;
        let (plane, mut journal) = (self.plane(), survey.seen.journal.clone());
        let backups = Backups::new(&step.backups, &self.site.cluster, &survey.goal.config.files);
        let title = format!("Control plane: back to Slurm {}", step.from);
        self.ledger.emit(Event::Section { title });

        if (Phase::StateSaved..Phase::Halted).contains(&step.phase) {
            self.halt(&survey, &step, &plane, &backups).await?;
            self.enter(Phase::Halted, &mut step, &mut journal).await?;
        }
        if step.phase == Phase::Halted {
            self.hold(Daemon::Slurmctld, &plane.controllers).await?;
            self.hold(Daemon::Slurmdbd, &plane.dbd).await?;
            self.install(&plane, step.from).await?;
            self.on_each("restore the database", &plane.dbd, &backups.database("restore")).await?;
            let owner = step.state_owner.as_slice();
            self.on_each("restore the state", owner, &backups.state("restore")).await?;
        }
        self.enter(Phase::Restored, &mut step, &mut journal).await?;
        self.start_control_plane(&plane, lock).await?;
        self.settle_on(settings::with_usual_timeouts, lock).await?;
        journal.slurm = None;
        journal.save(&self.controllers()?).await?;
        self.ledger.note(format!(
            "The control plane runs Slurm {} again. The inventory is unchanged, so the next upgrade tries again.",
            step.from
        ));
        Ok(())
    }

    async fn enter(&self, phase: Phase, step: &mut Move, journal: &mut Journal) -> Result<()> {
        step.phase = phase;
        journal.slurm = Some(step.clone());
        journal.save(&self.controllers()?).await
    }

    /// Stops the new controllers, unless a job has come since the check.
    async fn halt(
        &mut self,
        survey: &Survey,
        step: &Move,
        plane: &Plane,
        backups: &Backups,
    ) -> Result<()> {
        if survey.seen.active_controller(&self.site.cluster).is_none() {
            return Ok(());
        }
        let owner = step.state_owner.as_ref().context("the journal names no state")?;
        let others = plane.controllers.iter().filter(|it| *it != owner).cloned().collect_vec();
        let stop = Command::new(["systemctl", "stop", Daemon::Slurmctld.unit()]);
        self.on_each("stop slurmctld", &others, &stop).await?;
        let title = "stop slurmctld if its queue is still that of the backup";
        self.on_each(title, step.state_owner.as_slice(), &backups.state("halt")).await
    }

    async fn check_undo(&self, survey: &Survey, step: &Move) -> Diagnostics {
        if !(Phase::StateSaved..Phase::Halted).contains(&step.phase) {
            return Diagnostics::default();
        }
        let (cluster, seen) = (&self.site.cluster, &survey.seen);
        let backups = Backups::new(&step.backups, cluster, &survey.goal.config.files);
        let central = cluster.members.iter().filter(|it| it.is_control_plane());
        let mut queries = central.map(|it| (it, remote::check_packages(step.from))).collect_vec();
        if step.phase >= Phase::Installed {
            let dbd = seen.reached(cluster.dbd()).filter(|(_, it)| it.runs(Daemon::Database));
            queries.extend(dbd.map(|(it, _)| (it, backups.database("compare"))));
        }
        if step.phase >= Phase::Converted {
            let owner =
                cluster.controllers().find(|it| Some(&it.host) == step.state_owner.as_ref());
            queries.extend(owner.map(|it| (it, backups.state("compare"))));
        }
        let mut found = self.refusals(queries.into_iter(), |_, _| None).await;

        let ahead = seen.set_up(&cluster.members).filter(|(member, host)| {
            !member.is_control_plane()
                && host.slurm_version.is_some_and(|it| it.release > step.from.release)
        });
        let ahead = hostlist::fold(ahead.map(|(member, _)| &member.host));
        found.extend((!ahead.is_empty()).then(|| {
            Diagnostic::error(format!(
                "{ahead}: has Slurm {}, and would be ahead of its controller",
                step.to
            ))
        }));
        found.extend(seen.journal.rollout.is_some().then(|| {
            Diagnostic::error("a rollout is under way")
                .with_hint("end it with `slurmforge upgrade --abort`")
        }));
        let refusals = found.into_iter().map(|mut it| {
            it.message.insert_str(0, &format!("refused to go back to Slurm {}: ", step.from));
            if it.hint.is_none() { it.with_hint(GO_ON) } else { it }
        });
        refusals.collect()
    }
}
