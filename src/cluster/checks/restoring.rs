//! Checks of a configuration that does not come from the inventory.

use itertools::Itertools;

use super::{Proposal, Target, departures, fold};
use crate::cluster::basics::{Daemon, paths, short_name};
use crate::cluster::goal::{Departed, lint};
use crate::cluster::model::{Duty, Member};
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::slurm::{Difference, Effect, File, What};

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
            found.extend(goal.lint(cluster));
            found.extend(goal.differences.iter().filter_map(|it| harm_to_jobs(proposal, it)));
            found.extend(stranded_jobs(proposal, hint));
            found.extend(unknown_queue(proposal));
            found
        }
    }
}

/// The steps find the controllers, their state, their account and their database through the inventory.
fn unapplied_edits(Proposal { cluster, seen, goal, .. }: &Proposal) -> Diagnostics {
    let (hint, conf) =
        ("undo that edit of the inventory, or apply it first", &goal.config.files.slurm);
    let listed = conf.controllers();
    let rank = |it: &Member| {
        listed.iter().position(|own| short_name(&own.name) == short_name(it.host_name()))
    };
    let mut found = fold(seen.set_up(&cluster.members).filter_map(|(member, host)| {
        let lacks = |duty, daemon, path| {
            member.is(duty)
                && !host.runs(daemon)
                && !host.is_inherited
                && !host.files.contains_key(path)
        };
        let mut before = cluster.controllers().take_while(|it| it.host != member.host);
        let message = if !member.is(Duty::Controller) && host.runs(Daemon::Slurmctld) {
            "runs slurmctld, and is no controller in the inventory"
        } else if lacks(Duty::Controller, Daemon::Slurmctld, paths::STAMP) {
            "has not been set up as a controller"
        } else if lacks(Duty::Dbd, Daemon::Slurmdbd, paths::of(File::Slurmdbd)) {
            "has not been set up for slurmdbd"
        } else if member.is(Duty::Controller)
            && rank(member).is_some()
            && before.any(|it| rank(it) > rank(member))
        {
            "comes after its own backup in the inventory"
        } else {
            return None;
        };
        Some((member, Diagnostic::error(message).at(&member.place).with_hint(hint)))
    }));
    let has_lost_dbd = goal.running.as_ref().is_some_and(|it| it.files.slurmdbd.is_some())
        && cluster.dbd().is_none();
    found.extend(has_lost_dbd.then(|| {
        Diagnostic::error("the cluster has a slurmdbd, and the inventory has none").with_hint(hint)
    }));
    // Slurm has the name in lower case.
    let is_same = |key, running: &str, declared: &str| match key {
        "ClusterName" => running.eq_ignore_ascii_case(declared),
        _ => running.trim_end_matches('/') == declared,
    };
    for (key, declared) in [
        ("ClusterName", &cluster.name.value),
        ("StateSaveLocation", &cluster.state_dir.value),
        ("SlurmUser", &cluster.slurm_user),
    ] {
        let running = conf.get(key).filter(|_| cluster.slurm_config.get(key).is_none());
        if let Some(running) = running.filter(|it| !is_same(key, it, declared)) {
            let message =
                format!("the cluster's {key} is {running}, and the inventory's is {declared}");
            found.push(
                Diagnostic::error(message)
                    .at(lint::place_of(cluster, File::Slurm, key))
                    .with_hint(hint),
            );
        }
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
