//! Refuses what Slurm would end, requeue or suspend a job for, and names the jobs that it strands.

use itertools::Itertools;

use super::{Proposal, Replaced, Stage};
use crate::cluster::basics::Parsed;
use crate::cluster::goal::lint;
use crate::diagnostic::Diagnostic;
use crate::slurm::File;
use crate::slurm::accounting::{Book, Pass};
use crate::slurm::harm::{self, Policy, Transition};

/// Weighs each state that the cluster may pass through on its way to `new`, since Slurm's files and
/// its database change one after the other. A restore after a rejected change is never held up.
fn weigh<T>(proposal: &Proposal, new: &Parsed, weigh: impl Fn(Transition) -> Vec<T>) -> Vec<T> {
    let Proposal { cluster, seen, goal, target, stage, limit, .. } = proposal;
    let Some(running) = goal.running.as_ref().filter(|_| target.is_asked_for()) else {
        return Vec::new();
    };
    let (declared, unknown) = (&cluster.accounting, Book::default());
    let closer = seen.closer_look.as_ref().and_then(|look| look.book.as_ref());
    let known = closer.or(seen.accounting.as_ref()).unwrap_or(&unknown);
    let may_edit = *stage != Stage::AsFound
        && cluster.dbd().is_some_and(|dbd| limit.admits(dbd))
        && !(defers_limits(proposal) && proposal.sets_up_hosts);
    let edited =
        (may_edit && declared.is_enforced() && !declared.edits(Pass::All, known).is_empty())
            .then(|| declared.laid_over(known));
    let (differs, old, new) = (new.text != running.text, &running.files.slurm, &new.files.slurm);
    let passed = [
        differs.then_some((new, known)),
        edited.as_ref().map(|book| (new, book)),
        // `--tags users` leaves the files as they are.
        edited.as_ref().filter(|_| !proposal.sets_up_hosts).map(|book| (old, book)),
    ];
    let before = Policy { conf: old, book: known };
    let after = passed.into_iter().flatten().map(|(conf, book)| Policy { conf, book });
    after.flat_map(|after| weigh(Transition { before, after })).collect()
}

/// What the steps are about to replace while no controller shows the jobs.
pub fn replaces_unseen(Proposal { seen, goal, .. }: &Proposal) -> Option<Replaced> {
    let config = goal.running.clone().filter(|_| seen.queue.is_none())?;
    Some(Replaced { config, book: seen.accounting.clone() })
}

/// The change that this run had to make before it could see the jobs.
fn made_unseen<'a>(proposal: &'a Proposal, unknown: &'a Book) -> Option<Transition<'a>> {
    let Replaced { config, book } = proposal.replaced_unseen.as_ref()?;
    let known = proposal.seen.accounting.as_ref().unwrap_or(unknown);
    Some(Transition {
        before: Policy { conf: &config.files.slurm, book: book.as_ref().unwrap_or(known) },
        after: Policy { conf: &proposal.goal.config.files.slurm, book: known },
    })
}

/// What is to change, and could harm a job that may be there.
pub(super) fn risks(proposal: &Proposal) -> Vec<&'static str> {
    let is_empty = proposal.seen.queue.as_ref().is_some_and(|queue| queue.jobs.is_empty());
    if is_empty { Vec::new() } else { weigh(proposal, &proposal.goal.config, |it| it.risks()) }
}

/// Whether pending jobs or reservations could suffer, also from a later `upgrade` or prune.
pub(super) fn may_harm_what_waits(proposal: &Proposal) -> bool {
    let waits = proposal.seen.queue.iter().flat_map(|it| &it.jobs).any(|job| job.nodes.is_empty());
    let may = |it: Transition| vec![it.may_cost_reservation() || (waits && it.may_strand())];
    weigh(proposal, &proposal.goal.wanted, may).contains(&true)
        || (waits && made_unseen(proposal, &Book::default()).is_some_and(|it| it.may_strand()))
}

fn silent_daemon(Proposal { cluster, seen, goal, .. }: &Proposal) -> Option<&'static str> {
    let has_database = cluster.dbd().is_some() && goal.running.as_ref()?.files.slurmdbd.is_some();
    match (&seen.queue, &seen.accounting) {
        (None, _) => goal.running.is_some().then_some("controller"),
        (_, None) => has_database.then_some("slurmdbd"),
        _ => None,
    }
}

/// Whether an edit of the database can harm a running job.
pub fn have_limits_to_fear(proposal: &Proposal) -> bool {
    let policy = Policy { conf: &proposal.goal.config.files.slurm, book: &Book::default() };
    proposal.cluster.accounting.is_enforced() && policy.holds_jobs_to_book()
}

/// Whether such edits must wait until the daemons answer, and they have been checked.
pub fn defers_limits(proposal: &Proposal) -> bool {
    silent_daemon(proposal).is_some() && have_limits_to_fear(proposal)
}

/// slurmctld would take no further job, and at a start it loads only that many.
pub(super) fn overfull_queue(
    Proposal { cluster, seen, goal, target, .. }: &Proposal,
) -> Option<Diagnostic> {
    const KEY: &str = "MaxJobCount";
    let most = |config: &Parsed| config.files.slurm.number(KEY, goal.release());
    let (old, new) = (most(goal.running.as_ref()?)?, most(&goal.config)?);
    let queued = seen.queue.as_ref()?.jobs.len() as u64;
    (target.is_asked_for() && new < old && new <= queued).then(|| {
        Diagnostic::error(format!(
            "refused: `{KEY}={new}` has no room beyond the {queued} jobs in the queue"
        ))
        .at(lint::place_of(cluster, File::Slurm, KEY))
        .with_hint("raise it, or wait for jobs to end")
    })
}

/// A warning means that it is not known whether the jobs are affected.
pub fn check(proposal: &Proposal) -> Vec<Diagnostic> {
    let Proposal { seen, goal, .. } = proposal;
    if let Some(silent) = silent_daemon(proposal) {
        // A killed run has checked this change, and may have stopped the daemon for it.
        let attempt = seen.record.as_ref().and_then(|record| record.attempt.as_ref());
        if attempt.is_some_and(|it| it.to == goal.config.text) {
            return Vec::new();
        }
        let risks = risks(proposal).into_iter().unique().join(" and ");
        let message =
            format!("refused: no {silent} answers to show that no job is harmed by {risks}");
        let hint = "first bring it up, with an apply that leaves this change out";
        if !risks.is_empty() {
            return vec![Diagnostic::error(message).with_hint(hint)];
        }
    }
    let Some(work) = seen.closer_look.as_ref().map(|it| &it.workload) else { return Vec::new() };
    let mut harms = weigh(proposal, &goal.config, |it| it.harms(work));
    harms.extend(weigh(proposal, &goal.wanted, |it| it.stranded(work)));
    harms.extend(made_unseen(proposal, &Book::default()).iter().flat_map(|it| it.stranded(work)));
    let reached = if proposal.prunes { &goal.wanted } else { &goal.config };
    [harm::findings(harms), weigh(proposal, reached, |it| it.lost_reservations(work))].concat()
}
