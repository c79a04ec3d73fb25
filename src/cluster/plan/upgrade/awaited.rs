//! The jobs that hosts have named, and that an operation waits for.

use std::collections::HashSet;

use itertools::Itertools;

use crate::cluster::checks::fold_by_name;
use crate::cluster::state::{Answer, Observation};
use crate::diagnostic::Diagnostics;
use crate::slurm::output::describe_jobs;

/// Those of the last answers that are still in the queue, in words.
pub fn jobs(seen: &Observation) -> Option<String> {
    let ids: HashSet<_> = seen.answers.iter().flat_map(Answer::job_ids).collect();
    let Some(queue) = &seen.queue else {
        return (!ids.is_empty()).then(|| "no controller says whether they have ended".into());
    };
    let jobs = queue.jobs.iter().filter(|job| ids.contains(&*job.id)).collect_vec();
    (!jobs.is_empty()).then(|| describe_jobs(&jobs))
}

/// A host that could not answer may have such jobs.
pub fn unanswered(seen: &Observation) -> Diagnostics {
    fold_by_name(seen.answers.iter().filter_map(|it| Some((&*it.host, it.result.clone().err()?))))
}
