//! Checks of a configuration that does not come from the inventory.

use itertools::Itertools;

use super::{Proposal, Target, departures, fold};
use crate::cluster::basics::{Daemon, paths};
use crate::cluster::goal::{Departed, lint};
use crate::cluster::model::Duty;
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::slurm::{Difference, Effect, What};

pub fn check(proposal: &Proposal) -> Diagnostics {
    let Proposal { cluster, goal, .. } = proposal;
    match proposal.target {
        Target::Inventory { .. } => Diagnostics::default(),
        Target::LastProven => {
            stranded_jobs(proposal, "mend the inventory, and apply again").into_iter().collect()
        }
        Target::Running(_) => unapplied_edits(proposal),
        Target::Earlier(_) => {
            let hint = "take it out of the inventory, and apply with --prune, which waits for jobs";
            let mut found = unapplied_edits(proposal);
            found.extend(lint::files(cluster, &goal.config.files, goal.release()));
            found.extend(goal.differences.iter().filter_map(|it| harm_to_jobs(proposal, it)));
            found.extend(stranded_jobs(proposal, hint));
            found.extend(unknown_queue(proposal));
            found
        }
    }
}

/// The steps find the controllers, their state and their account through the inventory.
fn unapplied_edits(Proposal { cluster, seen, goal, .. }: &Proposal) -> Diagnostics {
    let hint = "undo that edit of the inventory, or apply it first";
    let mut found = fold(seen.set_up(&cluster.members).filter_map(|(member, host)| {
        let is_stamped = host.is_inherited || host.files.contains_key(paths::STAMP);
        let message = match (member.is(Duty::Controller), host.runs(Daemon::Slurmctld)) {
            (false, true) => "runs slurmctld, and is no controller in the inventory",
            (true, false) if !is_stamped => "has not been set up as a controller",
            _ => return None,
        };
        Some((member, Diagnostic::error(message).at(&member.place).with_hint(hint)))
    }));
    for (key, declared) in
        [("StateSaveLocation", &cluster.state_dir.value), ("SlurmUser", &cluster.slurm_user)]
    {
        let is_set = cluster.slurm_config.get(key).is_some();
        let running = goal
            .config
            .files
            .slurm
            .get(key)
            .filter(|it| !is_set && it.trim_end_matches('/') != declared);
        found.extend(running.map(|running| {
            let message =
                format!("the cluster's {key} is {running}, and the inventory's is {declared}");
            Diagnostic::error(message)
                .at(lint::place_of(cluster, crate::slurm::File::Slurm, key))
                .with_hint(hint)
        }));
    }
    found
}

fn harm_to_jobs(proposal: &Proposal, difference: &Difference) -> Option<Diagnostic> {
    let Difference { what, effect, reason, .. } = difference;
    if *effect == Effect::EmptyNodes || matches!(what, What::ControllersChanged { .. }) {
        let found = Diagnostic::error(format!("refused: {what}: {reason}"));
        return Some(found.with_hint("undo this change in the inventory"));
    }
    lint::refusal(proposal.cluster, difference, proposal.seen)
}

fn stranded_jobs(Proposal { seen, goal, .. }: &Proposal, hint: &str) -> Option<Diagnostic> {
    let departing = Departed::by(&goal.differences);
    let jobs = departures::jobs_naming(seen.queue.as_ref()?, &departing).collect_vec();
    (!jobs.is_empty()).then(|| departures::in_use(&jobs, &departing).with_hint(hint))
}

fn unknown_queue(Proposal { seen, goal, .. }: &Proposal) -> Option<Diagnostic> {
    let departing = Departed::by(&goal.differences);
    (seen.queue.is_none() && !departing.is_empty())
        .then(|| Diagnostic::error(format!("no controller can show that {departing} is unused")))
}
