//! The last lines of a run that has failed: what works and what does not, as a last look finds it.

use itertools::Itertools;

use super::status::{Service, State, services};
use crate::cluster::basics::Daemon;
use crate::cluster::model::Cluster;
use crate::cluster::state::Observation;
use crate::slurm::hostlist;

pub fn describe(cluster: &Cluster, seen: &Observation, was_rejected: bool) -> String {
    let (controllers, accounting) = services(cluster, seen);
    let daemons = controllers.into_iter().map(|it| (Daemon::Slurmctld, it));
    let daemons = daemons.chain(accounting.map(|it| (Daemon::Slurmdbd, it)));
    let (mut works, mut broken): (Vec<_>, Vec<_>) =
        daemons.partition_map(|(daemon, Service { host, state })| {
            let line = format!("{daemon} on {host} ({state})");
            match state {
                State::Active | State::Standby | State::Up => itertools::Either::Left(line),
                _ => itertools::Either::Right(line),
            }
        });
    // Slurm takes minutes to notice a node that has stopped, so what failed in this run counts too.
    let listed = cluster.nodes().filter_map(|node| Some((node, seen.row(&node.name)?)));
    let (good, bad): (Vec<_>, Vec<_>) = listed.partition(|(node, row)| {
        let runs = seen.hosts.get(&node.host).is_some_and(|it| it.runs(Daemon::Slurmd));
        row.state.is_in_service() && runs && !seen.failed.contains(&node.host)
    });
    for (list, nodes) in [(&mut works, good), (&mut broken, bad)] {
        let names = hostlist::fold(nodes.iter().map(|(node, _)| &node.name));
        list.extend((!names.is_empty()).then_some(names));
    }
    let is_restored = seen.record.as_ref().is_some_and(|record| !record.is_unfinished());
    let verdict = was_rejected.then(|| {
        let outcome = if is_restored { "is restored" } else { "could not be restored" };
        format!("The new configuration failed. The previous one {outcome}.")
    });
    let lists = [("Working", works), ("Not working", broken)].into_iter();
    let lists = lists.filter(|(_, list)| !list.is_empty());
    let lists = lists.map(|(title, list)| format!("{title}: {}.", list.join(", ")));
    let silence = seen.queue.is_none().then(|| "No controller answers, so no job starts.".into());
    verdict.into_iter().chain(lists).chain(silence).join("\n")
}
