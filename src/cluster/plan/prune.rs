//! Empties the nodes and partitions that are to be removed.

use itertools::Itertools;

use super::{Mark, Step, converge};
use crate::cluster::basics::{NodeName, drains};
use crate::cluster::checks::departures::{self, is_in_closing_partition, jobs_naming, may_start};
use crate::cluster::checks::{Checked, rehearsal};
use crate::cluster::goal::Departed;
use crate::cluster::state::{Observation, Queue};
use crate::diagnostic::Diagnostic;
use crate::slurm::output::describe_jobs;
use crate::slurm::partitions::{self, States, Update};
use crate::slurm::rehearsal::describe_jobs as describe_listed_jobs;

/// The steps that keep new jobs away, if any is due. Somebody's apply may have undone earlier ones.
pub fn closing(checked: &Checked, departed: &Departed) -> Option<Vec<Step>> {
    let queue = checked.seen.queue.as_ref()?;
    let (closed, mut steps) = (to_close(queue, departed), Vec::new());
    let updates = closed.iter().map(|(name, state)| Update::state(name, *state)).collect();
    if let Some(update) = converge::partitions::update(checked, updates) {
        steps.extend([Step::Record(Mark::Close(closed)), update]);
    }
    steps.push(Step::Drain { nodes: to_drain(queue, departed), reason: drains::LEAVING.into() });
    (!steps.iter().all(Step::is_empty)).then_some(steps)
}

/// Whether no job names what is leaving, and none can come to.
pub fn is_unused(seen: &Observation, departed: &Departed) -> bool {
    seen.queue.as_ref().is_some_and(|queue| {
        to_close(queue, departed).is_empty()
            && to_drain(queue, departed).is_empty()
            && jobs_naming(queue, departed).next().is_none()
    })
}

/// What there is to wait for, once everything is closed. Jobs may run for days.
pub fn awaited(checked: &Checked, departed: &Departed) -> Option<String> {
    let Some(queue) = &checked.seen.queue else { return Some("a controller to answer".into()) };
    let hidden = rehearsal::jobs_in_the_way(checked);
    if !hidden.is_empty() {
        return Some(format!("{}, before {departed} can go", describe_listed_jobs(&hidden)));
    }
    let jobs = jobs_naming(queue, departed).collect_vec();
    let will_end = departures::check_one_will_end(&jobs, departed).is_ok();
    (will_end && closing(checked, departed).is_none())
        .then(|| format!("{}, before {departed} can go", describe_jobs(&jobs)))
}

pub fn check_jobs_will_end(seen: &Observation, departed: &Departed) -> Result<(), Diagnostic> {
    let jobs = seen.queue.iter().flat_map(|queue| jobs_naming(queue, departed)).collect_vec();
    if jobs.is_empty() { Ok(()) } else { departures::check_one_will_end(&jobs, departed) }
}

/// One that an admin keeps from starting jobs goes on starting none.
fn to_close(queue: &Queue, departed: &Departed) -> States {
    let mut states = partitions::states_shown(&queue.partitions);
    states.retain(|name, _| departed.partitions.contains(name) && queue.takes_jobs(name));
    states.into_iter().map(|(name, state)| (name, state.without_new_jobs())).collect()
}

/// The nodes to drain now. A partition's last jobs get to run on its nodes first.
pub fn to_drain(queue: &Queue, departed: &Departed) -> Vec<NodeName> {
    let waiting = queue
        .jobs
        .iter()
        .filter(|it| is_in_closing_partition(it, departed) && may_start(it, departed));
    let busy =
        waiting.flat_map(|job| &job.partitions).filter(|it| departed.partitions.contains(*it));
    let busy = busy.unique().collect_vec();
    let rows = departed.nodes.iter().filter_map(|name| queue.nodes.get(name));
    let open = rows.filter(|row| !row.state.has_drain() && drains::may_drain(row));
    open.filter(|row| !row.partitions.iter().any(|it| busy.contains(&it)))
        .map(|row| (&*row.name).into())
        .collect()
}
