//! What a rehearsal's outcome means for the change.

use itertools::Itertools;

use super::{Proposal, Stage, Target};
use crate::cluster::basics::{Daemon, HostName, Version};
use crate::cluster::goal::lint;
use crate::cluster::state::{Rehearsal, Room};
use crate::diagnostic::{Diagnostic, Diagnostics, Kind};
use crate::slurm::accounting::{Book, Subject};
use crate::slurm::hostlist;
use crate::slurm::rehearsal::{ListedJob, Losses, Verdict, describe_jobs};

const IN_DOUBT: &str = "If it fails only because a rehearsal has no network and cannot write, \
                        set `slurm_rehearsal: false`.";

pub fn check(proposal: &Proposal) -> Diagnostics {
    let Some(trials) = proposal.trials() else { return Diagnostics::default() };
    let rehearsals = trials.rehearsals.iter();
    let mut found: Diagnostics =
        rehearsals.flat_map(|(host, rehearsal)| judge(proposal, host, rehearsal)).collect();
    // If today's files fail too, the rollout is not to blame.
    if losses(proposal).is_some() && !found.has_errors() {
        let later = trials.after_rollout.iter();
        found.extend(later.filter_map(|(host, it)| judge_end_of_rollout(proposal, host, it)));
    }
    found
}

/// The jobs that it ends do not count, since each node changes only once it is empty.
fn judge_end_of_rollout(
    proposal: &Proposal,
    host: &HostName,
    verdict: &Verdict,
) -> Option<Diagnostic> {
    let place = |words| lint::place_of_complaint(proposal.cluster, &proposal.goal.deferred, words);
    match verdict {
        Verdict::Fails(words) => Some(failure(proposal, host, words).at(place(words))),
        Verdict::Starts(losses) if !losses.reservations.is_empty() => {
            Some(deleted_reservations(proposal, losses)?.at(place(&[])))
        }
        _ => None,
    }
}

pub fn judge(proposal: &Proposal, host: &HostName, rehearsal: &Rehearsal) -> Vec<Diagnostic> {
    let is_owner = proposal.state_holder().is_some_and(|owner| owner.host == *host);
    let mut found = Vec::from_iter(rehearsal.room.filter(|_| is_owner).and_then(|room| {
        let kind = if proposal.seen.queue.is_some() { Kind::Error } else { Kind::Warning };
        let problem = lack_of_room(&proposal.cluster.state_dir.value, room)?;
        Some(Diagnostic::new(kind, format!("{host}: {problem}")).with_hint(
            "mend that first. Until slurmctld has saved again, a reconfigure or a restart loses \
             the newest jobs.",
        ))
    }));
    match &rehearsal.verdict {
        Verdict::Impossible(reason) if is_owner => found.push(
            Diagnostic::warning(format!("{host} cannot rehearse the change: {reason}"))
                .with_hint("whether Slurm accepts it and keeps every job is not known"),
        ),
        // A standby must not keep the cluster from getting a controller.
        Verdict::Fails(words) if !is_owner && proposal.seen.queue.is_none() => {
            found.push(failure(proposal, host, words).with_kind(Kind::Warning))
        }
        Verdict::Fails(words) => {
            found.extend(proposal.unless_roles_mend(host, failure(proposal, host, words)))
        }
        Verdict::Starts(losses) if is_owner => found.extend(lost(proposal, losses)),
        _ => {}
    }
    found
}

/// Of a rehearsal with the slurmctld that an upgrade would bring.
pub fn judge_version(version: Version, verdict: &Verdict) -> Option<Diagnostic> {
    let loses = |what: String, words: &[String]| {
        let message = format!("in a rehearsal, Slurm {version} loses {what}{}", quoted(words));
        Diagnostic::error(message).with_hint("upgrade once that is gone, or to another version")
    };
    match verdict {
        Verdict::Impossible(reason) => Some(
            Diagnostic::warning(format!("cannot rehearse Slurm {version}: {reason}"))
                .with_hint("whether it reads the state and keeps every job is not known"),
        ),
        Verdict::Fails(words) => Some(
            Diagnostic::error(format!(
                "in a rehearsal, Slurm {version} fails on the cluster's files and state:{}",
                quoted(words)
            ))
            .with_hint(format!("mend what it names, or get another build. {IN_DOUBT}")),
        ),
        Verdict::Starts(losses) if !losses.spares_jobs() => {
            let jobs = losses.ended.iter().chain(&losses.unsaved).collect_vec();
            Some(loses(describe_jobs(&jobs), &losses.words))
        }
        Verdict::Starts(Losses { reservations, .. }) => (!reservations.is_empty())
            .then(|| loses(format!("the reservation {}", reservations.join(", ")), &[])),
    }
}

/// Whether Slurm itself has shown that it keeps every job.
pub fn has_passed(proposal: &Proposal) -> bool {
    losses(proposal).is_some_and(Losses::spares_jobs)
}

/// The jobs that the removal of nodes or partitions would end. squeue does not show all that a job
/// names: one that runs lists only the partition that it runs in.
pub fn jobs_in_the_way<'a>(proposal: &'a Proposal) -> Vec<&'a ListedJob> {
    let ended = losses(proposal).into_iter().flat_map(|it| &it.ended);
    ended.filter(|job| is_still_queued(proposal, job)).collect()
}

pub fn lack_of_room(folder: &str, Room { free, needed }: Room) -> Option<String> {
    let Some(free) = free else { return Some(format!("Slurm's user cannot write in {folder}")) };
    let [has, needs] = [free, needed].map(|bytes| bytes / 1024);
    (free < needed)
        .then(|| format!("{folder} has room for {has} KiB, and slurmctld needs {needs} to save"))
}

/// Those that the rehearsal lost, and those with an account that the database is not to have.
pub fn lost_reservations<'a>(
    proposal: &Proposal,
    losses: &'a Losses,
) -> impl Iterator<Item = &'a String> + use<'a> {
    let Proposal { cluster, seen, goal, stage, .. } = proposal;
    let known = seen.accounting.clone().or_else(|| goal.adds_accounting().then(Book::default));
    let known = known.filter(|_| goal.config.files.slurm.demands_associations());
    let book = known
        .map(|it| if *stage == Stage::AsFound { it } else { cluster.accounting.laid_over(&it) });
    let is_unknown = move |account: &String| {
        let subject = Subject::Account(account.clone());
        book.as_ref().is_some_and(|it| !subject.is_built_in() && !it.entries.contains_key(&subject))
    };
    let named = losses
        .reserved_accounts
        .iter()
        .filter(move |(_, accounts)| accounts.iter().any(&is_unknown));
    losses.reservations.iter().chain(named.map(|(name, _)| name)).unique()
}

fn losses<'a>(proposal: &'a Proposal) -> Option<&'a Losses> {
    match &proposal.trials()?.rehearsals.get(&proposal.state_holder()?.host)?.verdict {
        Verdict::Starts(losses) => Some(losses),
        _ => None,
    }
}

fn is_still_queued(Proposal { seen, .. }: &Proposal, job: &ListedJob) -> bool {
    // An array's id changes as its tasks start.
    let first_number = |id: &str| id.split(['_', '+']).next().map(String::from);
    seen.queue.as_ref().is_none_or(|queue| {
        !seen.is_queue_newer_than_trials
            || queue.jobs.iter().any(|it| first_number(&it.id) == first_number(&job.id))
    })
}

fn quoted(words: &[String]) -> String {
    words.iter().map(|line| format!("\n  {line}")).join("")
}

fn failure(proposal: &Proposal, host: &HostName, words: &[String]) -> Diagnostic {
    let Proposal { cluster, seen, goal, .. } = proposal;
    let unread = seen.hosts.get(host).map_or(&[][..], |it| it.newer_files(Daemon::Slurmctld));
    let danger = unread.iter().find(|path| words.iter().any(|line| line.contains(*path)));
    let danger =
        danger.map(|path| format!("{path} is on the host already, so do not restart slurmctld. "));
    let message = format!("{host}: in a rehearsal, Slurm fails on these files:{}", quoted(words));
    Diagnostic::error(message)
        .at(lint::place_of_complaint(cluster, &goal.differences, words))
        .with_hint(format!("mend what it names. {}{IN_DOUBT}", danger.unwrap_or_default()))
}

fn deleted_reservations(proposal: &Proposal, losses: &Losses) -> Option<Diagnostic> {
    let names = lost_reservations(proposal, losses).join(", ");
    // Only a controller that runs can be told to change one.
    let kind = if proposal.seen.queue.is_some() { Kind::Error } else { Kind::Warning };
    (!names.is_empty()).then(|| {
        let message = format!("at a reconfigure, Slurm deletes the reservation {names}");
        Diagnostic::new(kind, message).with_hint(
            "it names a node, core, partition, user, account or license that is gone. Change it \
             with `scontrol update`, or delete it.",
        )
    })
}

fn lost(proposal: &Proposal, losses: &Losses) -> Vec<Diagnostic> {
    let Proposal { cluster, goal, target, .. } = proposal;
    let place = lint::place_of_complaint(cluster, &goal.differences, &losses.words);
    let mut found = Vec::new();
    let ended = jobs_in_the_way(proposal);
    // A prune waits for them.
    let is_prune = matches!(target, Target::Inventory { removable } if !removable.is_empty());
    if !ended.is_empty() && !is_prune {
        let message = format!("refused: in a rehearsal, Slurm ends {}", describe_jobs(&ended));
        found.push(Diagnostic::error(message + &quoted(&losses.words)).at(place).with_hint(
            "make the change once they have ended, or keep what they use in the inventory",
        ));
    }
    if !losses.unsaved.is_empty() {
        let jobs = describe_jobs(&losses.unsaved.iter().collect_vec());
        let folder = &cluster.state_dir.value;
        found.push(
            Diagnostic::error(format!("refused: the state in {folder} lacks {jobs}")).with_hint(
                "slurmctld cannot save there, and would lose them. Its log says why. Once that is \
                 mended, submit a job to have it save again.",
            ),
        );
    }
    found.extend(deleted_reservations(proposal, losses).map(|it| it.at(place)));
    let is_listed =
        |name: &&String| goal.running.iter().any(|it| it.files.slurm.nodes().contains_key(*name));
    let forgotten = hostlist::fold(losses.forgotten_nodes.iter().filter(|name| !is_listed(name)));
    let stopped = hostlist::fold(&losses.stopped_nodes);
    let of_nodes = [(forgotten, "forgets"), (stopped, "takes out of service")];
    found.extend(
        of_nodes.iter().filter(|(nodes, _)| !nodes.is_empty()).map(|(nodes, verb)| {
            Diagnostic::warning(format!("in a rehearsal, Slurm {verb} {nodes}"))
        }),
    );
    found
}
