//! Checks of the groups' ids, and of what Slurm's limits would do to the jobs in the queue.

use itertools::Itertools;

use super::{Proposal, fold};
use crate::cluster::model::Group;
use crate::cluster::state::HostState;
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::slurm::accounting::{RESOURCES, ROOT};

pub fn check(proposal: &Proposal) -> Diagnostics {
    let groups = &proposal.cluster.groups;
    let mut found = fold(proposal.hosts().flat_map(|(member, host)| {
        groups.iter().filter_map(move |group| Some((member, clash(group, host)?)))
    }));
    found.extend(stranded_jobs(proposal));
    found.extend(unknown_resources(proposal));
    found
}

fn clash(Group { name, gid, place }: &Group, host: &HostState) -> Option<Diagnostic> {
    let other = host.groups.iter().find(|it| (it.name == *name) != (it.id == *gid))?;
    let message = match other.name == *name {
        true => format!("the group `{name}` has gid {}, not {gid}", other.id),
        false => format!("gid {gid}, which is meant for `{name}`, belongs to `{}`", other.name),
    };
    Some(Diagnostic::error(message).at(place.as_ref()).with_hint(
        "shared files need a group to have the same gid on every host. Choose another in the \
         inventory, or change the host's.",
    ))
}

fn stranded_jobs(Proposal { cluster, seen, goal, .. }: &Proposal) -> Option<Diagnostic> {
    if !goal.config.files.slurm.demands_associations() {
        return None;
    }
    let books = [Some(&cluster.accounting.book), seen.accounting.as_ref()];
    let stranded = seen.unenforced_jobs.iter().filter(|job| {
        let is_root = job.user == ROOT && job.account.as_ref().is_none_or(|it| it == ROOT);
        !is_root && !books.iter().flatten().any(|book| book.admits(job))
    });
    let names = stranded.map(|job| match &job.account {
        Some(account) => format!("{} in account {account}", job.user),
        None => job.user.clone(),
    });
    let names = names.unique().join(", ");
    (!names.is_empty()).then(|| {
        Diagnostic::error(format!(
            "Slurm would hold the jobs of {names}, for lack of an association"
        ))
        .with_hint("add the users to `slurm_accounts`, or apply once their jobs have ended")
    })
}

fn unknown_resources(Proposal { cluster, goal, .. }: &Proposal) -> Vec<Diagnostic> {
    let tracked = goal.wanted.files.slurm.get("AccountingStorageTRES").unwrap_or_default();
    let known = tracked.split(',').chain(RESOURCES).collect_vec();
    let used = cluster.accounting.book.entries.iter().flat_map(|(subject, limits)| {
        let names = limits.iter().flat_map(|(key, value)| key.resources_in(value));
        names.map(move |name| (subject, name))
    });
    let unknown = used.filter(|(_, name)| !known.iter().any(|it| it.eq_ignore_ascii_case(name)));
    let errors = unknown.map(|(subject, name)| {
        Diagnostic::error(format!("{subject} limits `{name}`, which Slurm does not count"))
            .with_hint(format!("AccountingStorageTRES has {tracked}"))
            .suggesting(name, known.iter().copied())
    });
    errors.collect()
}
