//! Going back to an earlier configuration: on request, or because Slurm rejected the new one.

use anyhow::Result;

use super::{Mark, Next, Operation, Step, converge, prune, summary};
use crate::cluster::basics::Config;
use crate::cluster::checks::{Checked, Intent, Overlay, Replaced, Target, jobs};
use crate::cluster::goal::Departed;
use crate::cluster::model::{Cluster, Limit, Member};
use crate::cluster::state::journal::Work;
use crate::cluster::state::{HostState, Observation, Record};
use crate::diagnostic::Diagnostic;
use crate::slurm::site_files;

#[derive(Default)]
pub struct Rollback {
    has_revived: bool,
    /// What it has just closed to new jobs.
    closed: Option<Departed>,
    /// Once it is set, a last round only names the jobs that the rollback has stranded.
    replaced_unseen: Option<Replaced>,
}

impl Operation for Rollback {
    fn intent(&self, cluster: &Cluster, seen: &Observation) -> Result<Option<Intent>> {
        if self.replaced_unseen.is_some() {
            let running = Intent::of(Target::Running(Overlay::AsItIs));
            return Ok(Some(Intent { replaced_unseen: self.replaced_unseen.clone(), ..running }));
        }
        // A killed rollback may have stopped the controllers, and only they know which jobs are left.
        let is_resumed = seen.record.as_ref().is_some_and(|it| it.rolling_back_to.is_some());
        let revives = is_resumed && seen.active_controller(cluster).is_none() && !self.has_revived;
        // If a job has slipped in, all is opened again before the checks refuse.
        let reopens = self.closed.as_ref().is_some_and(|closed| !prune::is_unused(seen, closed));
        if revives || reopens {
            return Ok(Some(Intent::of(Target::Running(Overlay::AsItIs))));
        }
        let known = seen.record.as_ref().zip(seen.running_config(cluster));
        if let Some((_, running)) =
            known.as_ref().filter(|it| is_on_trial(cluster, seen, it.0, &it.1))
        {
            return Ok(Some(Intent::of(Target::Earlier(running.clone()))));
        }
        let earlier = known.and_then(|(record, running)| record.way_back(&running));
        let none = || match seen.journal.interruption() {
            Some((_, refusal)) => refusal,
            None => Diagnostic::error("the cluster has no earlier configuration to go back to"),
        };
        Ok(Some(Intent::of(Target::Earlier(earlier.ok_or_else(none)?.clone()))))
    }

    fn is_tried_first(&self) -> bool {
        self.replaced_unseen.is_none()
    }

    fn next(&mut self, checked: &Checked) -> Result<Next> {
        if self.replaced_unseen.is_some() {
            return Ok(Next::Finish(Vec::new()));
        }
        if matches!(checked.target, Target::Running(_)) {
            (self.has_revived, self.closed) = (true, None);
            return Ok(Next::Steps(converge::steps(checked)));
        }
        let departed = Departed::by(&checked.goal.differences);
        if let Some(steps) = prune::closing(checked, &departed) {
            self.closed = Some(departed);
            return Ok(Next::Steps(steps));
        }
        let mut steps = summary::explained(checked, converge::steps(checked));
        steps.push(Step::Record(Mark::RolledBack));
        steps.push(Step::note(
            "The inventory is unchanged, so the next apply makes the change again.",
        ));
        self.replaced_unseen = jobs::replaces_unseen(checked).filter(|_| !checked.seen.is_forecast);
        Ok(if self.replaced_unseen.is_some() { Next::Steps(steps) } else { Next::Finish(steps) })
    }
}

/// Whether the last change gave only some hosts other files of the site's, which no configuration
/// in the record has.
fn is_on_trial(cluster: &Cluster, seen: &Observation, record: &Record, running: &Config) -> bool {
    let has_other_files = |(member, host): (&Member, &HostState)| {
        let due =
            running.site_files().filter(|(name, _)| member.runs_slurm() && member.gets_file(name));
        let own = host
            .site_file_names()
            .into_iter()
            .map(|name| (host.text(&site_files::path(&name)), name));
        !own.eq(due.map(|(name, text)| (Some((&**text).into()), name.into())))
    };
    record.history.last().is_some_and(|it| it.config.is_none() && it.is_of("apply"))
        && record.rolling_back_to.is_none()
        && !record.is_unfinished()
        && seen.set_up(&cluster.members).any(has_other_files)
}

/// Restores the last configuration that worked, as far as the run that failed had reached.
pub struct RestoreProven {
    pub limit: Limit,
    /// Whether an earlier one has run, so that this one only mends what has failed since.
    pub is_repeated: bool,
}

impl Operation for RestoreProven {
    fn intent(&self, _: &Cluster, _: &Observation) -> Result<Option<Intent>> {
        let resumes = &[Work::Upgrade, Work::Rollback, Work::Rotation];
        Ok(Some(Intent { limit: self.limit.clone(), resumes, ..Intent::of(Target::LastProven) }))
    }

    fn next(&mut self, checked: &Checked) -> Result<Next> {
        let heading = Step::heading("Restoring the previous configuration");
        let mut steps = Vec::from_iter((!self.is_repeated).then_some(heading));
        steps.extend(converge::steps(checked));
        Ok(Next::Finish(steps))
    }
}
