//! Keeps `--prune` from removing a QOS or an account that something else names.

use super::Proposal;
use crate::diagnostic::Diagnostic;
use crate::slurm::accounting::{Reference, Subject};

pub(super) fn pruned<'a>(proposal: &'a Proposal) -> Vec<&'a Subject> {
    let known = proposal.seen.accounting.iter().filter(|_| proposal.prunes);
    known.flat_map(|known| proposal.cluster.accounting.departed(known)).collect()
}

/// Jobs are looked for later, once no new one can come.
pub(super) fn check(proposal: &Proposal) -> Vec<Diagnostic> {
    let Proposal { cluster, seen, goal, .. } = proposal;
    let (Some(look), Some(queue), Some(running)) = (&seen.closer_look, &seen.queue, &goal.running)
    else {
        return Vec::new();
    };
    let written = Reference::in_file(&running.files.slurm);
    let mut all = Reference::in_file(&goal.wanted.files.slurm);
    // With `--tags`, the running file may stay.
    let stays = |it: &Reference| !proposal.sets_up_hosts || !written.contains(it);
    all.extend(Reference::in_shown("partition", &queue.partitions).into_iter().filter(stays));
    all.extend(Reference::in_shown("reservation", &look.workload.reservations));
    let defaults = look
        .default_qos
        .iter()
        .filter(|it| !it.is_set_by(&cluster.accounting, &cluster.name.value));
    all.extend(defaults.map(|it| it.reference.clone()));
    pruned(proposal).into_iter().filter_map(|subject| subject.refusal_to_remove(&all)).collect()
}
