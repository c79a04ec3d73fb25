//! Keeps the states that admins have given partitions, and opens those that slurmforge has closed.

use itertools::Itertools;

use super::Step;
use crate::cluster::basics::Parsed;
use crate::cluster::checks::Proposal;
use crate::cluster::plan::Mark;
use crate::cluster::state::journal::Phase;
use crate::slurm::partitions::{Reread, State, States, Update};

/// Answers a question about what the goal's slurm.conf does to the controller's partitions.
/// `closes_all` says that [`note_all_closed`] and its task come first.
pub(super) fn reread<T>(
    proposal: &Proposal,
    closes_all: bool,
    answer: impl FnOnce(Reread) -> T,
) -> T {
    let Proposal { cluster, seen, goal, .. } = proposal;
    let mut found = seen.partition_states(cluster);
    let mut closings =
        seen.record.as_ref().map(|it| it.closed_partitions.clone()).unwrap_or_default();
    // The state that a release's rollback brings back is older than the admins' last word.
    if seen.queue.is_none()
        && seen.journal.slurm.as_ref().is_some_and(|it| it.phase == Phase::Restored)
    {
        found.extend(closings.closed());
    }
    if closes_all {
        closings.note(&found, &all_inactive(proposal));
        found = all_inactive(proposal);
    }
    let unfinished = seen.record.iter().filter(|record| record.is_unfinished());
    let tried =
        unfinished.flat_map(|it| it.live.iter().chain(it.attempt.as_ref().map(|it| &it.to)));
    let earlier = tried.cloned().map(Parsed::of).chain(goal.running.clone()).collect_vec();
    let earlier = &earlier.iter().map(|it| &it.files.slurm).collect_vec();
    let (conf, release) = (&goal.config.files.slurm, goal.release());
    answer(Reread { found: &found, closings: &closings, earlier, conf, release })
}

pub fn update(Proposal { cluster, seen, .. }: &Proposal, updates: Vec<Update>) -> Option<Step> {
    let controller = seen.consoles(cluster).next()?.clone();
    (!updates.is_empty()).then_some(Step::UpdatePartitions { controller, updates })
}

/// Comes before a task that makes every partition inactive, and stops the controller.
pub fn note_all_closed(proposal: &Proposal) -> Step {
    Step::Record(Mark::Close(all_inactive(proposal)))
}

fn all_inactive(Proposal { cluster, seen, .. }: &Proposal) -> States {
    seen.partition_states(cluster).into_keys().map(|name| (name, State::Inactive)).collect()
}
