//! Going back to an earlier configuration: on request, or because Slurm rejected the new one.

use anyhow::{Context, Result, bail};
use itertools::Itertools;

use super::{Outcome, Run, Survey};
use crate::cluster::checks::{self, Stage, Subject};
use crate::cluster::config::Config;
use crate::cluster::goal::{Departed, Goal};
use crate::cluster::lock::Lock;
use crate::cluster::observe::Observation;
use crate::cluster::prune;
use crate::cluster::site::Site;
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::event::Event;
use crate::slurm::{Difference, Effect, What};

impl Site {
    /// Restores the configuration, or the release, from before the last change. In a dry run, shows
    /// what that takes.
    pub async fn rollback(&mut self) -> Result<Outcome> {
        if self.limit.is_set() {
            bail!(Diagnostic::error("a rollback changes every host, so it cannot go with --limit"));
        }
        let mut run = Run::open(self, "rollback").await?;
        let result = run.locked(async |run, lock| run.roll_back(lock).await).await;
        run.close(result).await
    }
}

impl Run<'_> {
    async fn roll_back(&mut self, lock: Option<&Lock>) -> Result<()> {
        let seen = self.observe().await?;
        if let Some(step) = self.last_move(&seen) {
            return Box::pin(self.undo_move(step, lock)).await;
        }
        if let Some(refusal) = seen.journal.interruption() {
            bail!(refusal);
        }
        let running = seen.running_config(&self.site.cluster);
        let earlier = seen.record.as_ref().zip(running.as_ref()).and_then(|(record, running)| {
            // A change that was begun and not finished is the last one.
            record
                .reasons_before_change
                .as_ref()
                .and(record.live.as_ref())
                .or(record.before(running))
        });
        let Some(earlier) = earlier.cloned() else {
            bail!(Diagnostic::error("the cluster has no earlier configuration to go back to"));
        };
        let survey = self.survey_of_restoring(&earlier, seen);
        let Site { cluster, limit, .. } = &*self.site;
        let Survey { seen, goal, .. } = &survey;
        let subject =
            Subject { cluster, seen, goal, limit, stage: Stage::AfterRoles, discards_state: false };
        let mut found = checks::control::check(&subject);
        found.extend(checks::files::lint(cluster, &goal.config.files, goal.release()));
        found.extend(self.harm_to_jobs(&survey));
        self.ledger.warn(found.into_result()?);

        let departing = Departed::by(&goal.differences);
        if lock.is_some() && !departing.is_empty() {
            let queue = prune::close(&self.controllers()?, &departing).await?;
            let jobs = prune::jobs_naming(&queue, &departing).collect_vec();
            if !jobs.is_empty() {
                bail!(prune::in_use(&jobs, &departing));
            }
        }
        self.pursue(&survey, lock).await?;
        self.ledger.note("The inventory is unchanged, so the next apply makes the change again.");
        Ok(())
    }

    /// Restores the last configuration that worked.
    pub(in crate::cluster) async fn take_back(&mut self, lock: Option<&Lock>) -> Result<()> {
        self.ledger.emit(Event::Section { title: "Restoring the previous configuration".into() });
        self.ledger.readmit_all();
        let seen = self.observe().await?;
        let live = seen.record.as_ref().and_then(|record| record.live.clone());
        let survey =
            self.survey_of_restoring(&live.context("the record has no configuration")?, seen);
        let departing = Departed::by(&survey.goal.differences);
        let jobs = survey.seen.queue.iter().flat_map(|queue| prune::jobs_naming(queue, &departing));
        if let jobs @ [_, ..] = &jobs.collect_vec()[..] {
            bail!(prune::in_use(jobs, &departing).with_hint("mend the inventory, and apply again"));
        }
        let steps = self.plan(&survey).steps;
        self.execute(&survey, &steps, lock).await?;
        self.ledger
            .note("Slurm rejected the new configuration. The previous one is restored, and works.");
        Ok(())
    }

    /// No role runs, so a host that is not set up stays as it is.
    pub(in crate::cluster) fn survey_of_restoring(
        &mut self,
        earlier: &Config,
        seen: Observation,
    ) -> Survey {
        let blank = seen.hosts.iter().filter(|(_, host)| !host.is_set_up());
        self.unready.extend(blank.map(|(host, _)| host.clone()));
        let goal = Goal::restoring(earlier, &self.site.cluster, &seen);
        self.survey(seen, goal)
    }

    fn harm_to_jobs(&self, Survey { seen, goal, .. }: &Survey) -> Diagnostics {
        let refusals = goal.differences.iter().filter_map(|difference| {
            let Difference { what, effect, reason, .. } = difference;
            if *effect == Effect::EmptyNodes || matches!(what, What::ControllersChanged { .. }) {
                let found = Diagnostic::error(format!("refused: {what}: {reason}"));
                return Some(found.with_hint("undo this change in the inventory"));
            }
            checks::files::refusal(&self.site.cluster, difference, seen)
        });
        let mut found: Diagnostics = refusals.collect();
        let departing = Departed::by(&goal.differences);
        match &seen.queue {
            _ if departing.is_empty() => {}
            None => found.push(Diagnostic::error(format!(
                "no controller can show that {departing} is unused"
            ))),
            Some(queue) => {
                let jobs = prune::jobs_naming(queue, &departing).collect_vec();
                let hint =
                    "take it out of the inventory, and apply with --prune, which waits for jobs";
                found.extend(
                    (!jobs.is_empty()).then(|| prune::in_use(&jobs, &departing).with_hint(hint)),
                );
            }
        }
        found
    }
}
