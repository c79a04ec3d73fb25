//! Keeps `--prune` from removing a QOS or an account that something else names.

use itertools::Itertools;

use super::Proposal;
use crate::diagnostic::Diagnostic;
use crate::slurm::accounting::{DefaultQos, Reference, Subject};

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
    let is_declared = |it: &DefaultQos| {
        let is_ours =
            it.cluster.eq_ignore_ascii_case(&cluster.name.value) && !it.is_for_one_partition;
        is_ours
            && cluster.accounting.owns_accounts
            && it.association != Subject::Account("root".into())
    };
    all.extend(
        look.default_qos.iter().filter(|it| !is_declared(it)).map(|it| it.reference.clone()),
    );
    let refusals = pruned(proposal).into_iter().filter_map(|subject| {
        let by =
            all.iter().filter(|it| it.to == *subject).map(|it| &it.by).unique().take(10).join(", ");
        let found = Diagnostic::error(format!("{subject} cannot be removed while named by {by}"));
        (!by.is_empty())
            .then(|| found.with_hint("take it out there first, or put it back in the inventory"))
    });
    refusals.collect()
}
