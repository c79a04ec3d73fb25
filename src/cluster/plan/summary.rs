//! What a run tells the admin beside its steps: what they take, and what is left.

use itertools::Itertools;

use super::{Message, Step};
use crate::cluster::basics::{Action, Daemon, paths};
use crate::cluster::checks::{Checked, Proposal, jobs, rehearsal};
use crate::cluster::goal::due;
use crate::diagnostic::Diagnostic;
use crate::slurm::{Difference, Effect};

/// The steps for Slurm under their heading. A dry run adds what each difference takes, and what
/// that does to jobs.
pub fn explained(checked: &Checked, mut steps: Vec<Step>) -> Vec<Step> {
    let Proposal { seen, goal, .. } = &**checked;
    let restarts = steps.iter().any(|step| {
        matches!(step, Step::Service { daemon, action, .. } if *daemon != Daemon::Database && !matches!(action, Action::Enable | Action::Await))
    });
    steps.insert(0, Step::heading("Slurm"));
    if seen.is_takeover() && goal.differences.iter().all(|it| it.effect == Effect::Nothing) {
        steps.push(Step::note(format!(
            "This takes the cluster over. No Slurm setting changes its meaning, and the munge \
             key, the database and the state stay.\nEach host keeps its old files in {}/original.",
            paths::HOME
        )));
    }
    if !seen.is_forecast || goal.running.is_none() || (!restarts && goal.differences.is_empty()) {
        return steps;
    }
    if !goal.differences.is_empty() {
        steps.push(Step::note(format!("What each change takes:{}", list(&goal.differences))));
    }
    steps.push(Step::note(match seen.queue.as_ref().map(|queue| queue.running_jobs()) {
        None => "No controller answers, so the queue is not known.".into(),
        Some(0) => "No job is running.".into(),
        _ if !jobs::check(checked).is_empty() => {
            "Jobs may be affected, as the warning says.".into()
        }
        _ if steps.iter().any(|it| !it.readers(checked.cluster).is_empty())
            && !rehearsal::has_passed(checked) =>
        {
            "Without a rehearsal, it is not known whether jobs are affected.".into()
        }
        Some(1) => "The running job is not affected.".into(),
        Some(count) => format!("The {count} running jobs are not affected."),
    }));
    steps
}

pub fn departed_accounts(Proposal { cluster, seen, .. }: &Proposal) -> Option<Step> {
    let departed = cluster.accounting.departed(seen.accounting.as_ref()?).collect_vec();
    let more = departed.len().checked_sub(11).map(|it| format!(" and {} more", it + 1));
    let names = departed.iter().take(10).join(", ") + &more.unwrap_or_default();
    let message = format!("Slurm's database has what the inventory lacks: {names}");
    let hint = "add it to the inventory, or remove it with `apply --prune`";
    (!departed.is_empty()).then(|| Step::warn(Diagnostic::warning(message).with_hint(hint)))
}

/// The last word: what is left to do, or that nothing was.
pub fn conclusion(proposal: &Proposal, prunes: bool) -> Vec<Step> {
    let Proposal { cluster, seen, goal, .. } = proposal;
    let mut steps = Vec::new();
    let version =
        goal.deferred_version.map(|(running, wanted)| format!("\n  Slurm {running} -> {wanted}"));
    let of_hosts =
        due::leftovers(cluster, seen, goal).iter().map(|it| format!("\n  {it}")).join("");
    let deferred = version.unwrap_or_default() + &list(&goal.deferred) + &of_hosts;
    if !deferred.is_empty() {
        steps.push(Step::note(format!("Left for `slurmforge upgrade`:{deferred}")));
    }
    if goal.awaits_queue {
        steps.push(Step::note(
            "A change that needs an empty queue waits until a controller answers.",
        ));
    }
    if !goal.departed.is_empty() {
        let message = format!("{} left the inventory, and stays in the cluster", goal.departed);
        steps.push(Step::warn(Diagnostic::warning(message).with_hint(match prunes {
            true => "it is removed once a controller answers, in a run that changes Slurm's files",
            false => "remove it with `apply --prune`",
        })));
    }
    steps.push(verdict(proposal));
    steps
}

pub fn verdict(proposal: &Proposal) -> Step {
    let rows = proposal.seen.queue.iter().flat_map(|queue| &queue.nodes);
    let out = rows.filter(|(_, row)| !row.state.is_in_service()).map(|(name, _)| name.clone());
    Step::Tell(Message::Verdict { out_of_service: out.collect() })
}

fn list(differences: &[Difference]) -> String {
    let line = |Difference { what, effect, reason, .. }: &Difference| match effect {
        Effect::Reconfigure => format!("\n  {what}: {effect}"),
        _ => format!("\n  {what}: {effect} ({reason})"),
    };
    differences.iter().map(line).join("")
}
