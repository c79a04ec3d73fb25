//! From what was seen on the hosts and in Slurm to a [`Status`], with no I/O.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::{Drift, Gpus, Jobs, LastChange, Nodes, Progress, Service, State, Status};
use crate::cluster::basics::{Daemon, HostName, drains, short_name};
use crate::cluster::checks::{self, Blueprint, Intent, Overlay, Proposal, Target};
use crate::cluster::commands::site::Absent;
use crate::cluster::goal::{Goal, due};
use crate::cluster::model::{Cluster, Member};
use crate::cluster::plan::{converge, network};
use crate::cluster::state::{HostState, Observation};
use crate::diagnostic::Diagnostic;
use crate::slurm::hostlist;
use crate::slurm::output::NodeRow;

impl Status {
    pub(in crate::cluster) fn of(
        blueprint: &Blueprint,
        seen: &Observation,
        goal: &Goal,
        absent: &Absent,
    ) -> Self {
        let cluster = &blueprint.cluster;
        let rows = seen.queue.iter().flat_map(|queue| queue.nodes.values()).collect_vec();
        let (controllers, accounting) = services(cluster, seen);
        let secrets = blueprint.new_secrets.resolve(cluster, seen);
        let drift = drift(blueprint, seen, goal);

        let mut problems = host_faults(cluster, seen, goal, absent);
        let silence = match seen.has_silent_state(cluster) {
            true => "Slurm was not asked, since it cannot save its state",
            false => "no controller answers",
        };
        problems.extend(seen.queue.is_none().then(|| silence.into()));
        problems.extend(controllers.iter().filter_map(|it| it.fault(Daemon::Slurmctld)));
        problems.extend(accounting.iter().filter_map(|it| it.fault(Daemon::Slurmdbd)));
        problems.extend(seen.journal.interruption().map(|(_, it)| it.message.clone()));
        problems.extend(out_of_service(&rows));
        problems.extend(drift.iter().map(Drift::to_string));

        let versions = seen
            .hosts
            .iter()
            .filter_map(|(host, it)| Some((host.clone(), it.slurm_version?.to_string())));
        Self {
            cluster: cluster.name.value.clone(),
            healthy: problems.is_empty(),
            problems,
            controllers,
            accounting,
            nodes: nodes(&rows),
            jobs: seen.queue.as_ref().map(|it| Jobs {
                running: it.running_jobs(),
                pending: it.jobs.len() - it.running_jobs(),
            }),
            versions: by_text(versions).into_iter().map(|it| (it.what, it.hosts)).collect(),
            gpus: gpus(&rows),
            drift,
            pending: pending(cluster, seen, goal, secrets.err()),
            rollout: seen.journal.rollout.as_ref().map(|it| Progress::of(it, seen.queue.as_ref())),
            last_change: last_change(seen),
            tests: Vec::new(),
        }
    }
}

impl Service {
    /// A host that is unreachable is a fault of its own, and not its daemons'.
    fn fault(&self, daemon: Daemon) -> Option<String> {
        let Self { host, state } = self;
        matches!(state, State::Stopped | State::NotAnswering)
            .then(|| format!("{host}: {daemon} is {state}"))
    }
}

fn host_faults(cluster: &Cluster, seen: &Observation, goal: &Goal, absent: &Absent) -> Vec<String> {
    let absent = absent.iter().map(|(host, error)| (host.clone(), error.message.clone()));
    let faulty = checks::hardware::faulty(cluster, seen, goal).into_iter();
    let faulty = faulty.map(|(host, fault)| (host, fault.message.clone()));
    let mounts = seen.reached(&cluster.members).flat_map(|(member, host)| {
        host.system.silent_mounts.iter().map(|mount| (member.host.clone(), mount.to_string()))
    });
    by_text(absent.chain(mounts).chain(faulty)).iter().map(Drift::to_string).collect()
}

/// A node that a rollout has drained is where it should be.
fn out_of_service(rows: &[&NodeRow]) -> Option<String> {
    let is_rolling = |row: &NodeRow| row.reason.as_deref() == Some(drains::UPGRADING);
    let out = rows.iter().filter(|it| !it.state.is_in_service() && !is_rolling(it));
    let out = hostlist::fold(out.map(|it| &it.name));
    (!out.is_empty()).then(|| format!("{out}: not in service"))
}

pub fn services(cluster: &Cluster, seen: &Observation) -> (Vec<Service>, Option<Service>) {
    let service = |member: &Member, daemon, when_running| {
        let state = match seen.hosts.get(&member.host) {
            None => State::Unreachable,
            Some(host) if host.runs(daemon) && seen.has_silent_state(cluster) => State::Running,
            Some(host) if host.runs(daemon) => when_running,
            Some(_) => State::Stopped,
        };
        Service { host: member.host.clone(), state }
    };
    // Slurm gives control to the first controller that is up, whether or not we reach it.
    let is_up = |member: &&Member| match seen.hosts.get(&member.host) {
        Some(host) => host.runs(Daemon::Slurmctld),
        None => seen.pings.iter().any(|ping| ping.is_up && ping.host == *member.name),
    };
    let active = cluster.controllers().find(is_up).map(|member| &member.host);
    let controllers = cluster.controllers().map(|member| {
        let state = match (active == Some(&member.host), &seen.queue) {
            (false, _) => State::Standby,
            (true, Some(_)) => State::Active,
            (true, None) => State::NotAnswering,
        };
        service(member, Daemon::Slurmctld, state)
    });
    let answers = if seen.accounting.is_some() { State::Up } else { State::NotAnswering };
    (controllers.collect(), cluster.dbd().map(|it| service(it, Daemon::Slurmdbd, answers)))
}

/// Where hosts differ from the configuration that the cluster runs.
fn drift(blueprint: &Blueprint, seen: &Observation, goal: &Goal) -> Vec<Drift> {
    let mut found = Vec::new();
    for (member, host) in seen.reached(&blueprint.cluster.members) {
        found
            .extend(host_drift(member, host, goal).into_iter().map(|it| (member.host.clone(), it)));
    }
    if let Ok(running) =
        Proposal::new(blueprint, seen, Intent::of(Target::Running(Overlay::AsItIs)))
    {
        let stale = converge::stale_files(&running).into_iter();
        found.extend(stale.map(|(host, path)| (host, format!("{path} is not the cluster's"))));
        let openings = network::openings(&running, seen.set_up(&blueprint.cluster.members));
        let shut = openings.into_iter().filter(|opening| !opening.added.is_empty());
        found.extend(shut.map(|it| (it.host, "its firewall keeps members out".into())));
    }
    by_text(found.into_iter())
}

fn host_drift(member: &Member, host: &HostState, goal: &Goal) -> Vec<String> {
    if !host.is_set_up() {
        return vec!["not set up".into()];
    }
    let needed = [
        (Daemon::Munge, member.runs_slurm() && goal.config.uses_munge()),
        (Daemon::Slurmd, member.is_node()),
    ];
    let stopped = needed.into_iter().filter(|&(daemon, is_needed)| is_needed && !host.runs(daemon));
    let frozen = Daemon::ALL
        .into_iter()
        .filter(|&it| host.is_frozen(it))
        .map(|it| format!("{it} is frozen"));
    let stale = Daemon::ALL.into_iter().filter_map(|daemon| {
        // Slurm loads a Lua script anew by itself.
        let files =
            host.newer_files(daemon).iter().filter(|it| !it.ends_with(".lua")).join(" and ");
        (!files.is_empty()).then(|| format!("{daemon} runs on an older {files}"))
    });
    let name = host.system.host_name.as_ref().filter(|name| {
        !host.runs(Daemon::Slurmd) && member.is_node() && short_name(name) != &*member.name
    });
    let name = name.map(|name| format!("its host name is {name}, which slurmd does not know"));
    let stopped = stopped.map(|(daemon, _)| format!("{daemon} is stopped"));
    stopped.chain(name).chain(frozen).chain(stale).collect()
}

/// The hosts that have each text.
pub fn by_text(pairs: impl Iterator<Item = (HostName, String)>) -> Vec<Drift> {
    let groups = pairs.map(|(host, what)| (what, host)).into_group_map().into_iter().sorted();
    groups.map(|(what, hosts)| Drift { hosts: hostlist::fold(hosts), what }).collect()
}

fn nodes(rows: &[&NodeRow]) -> Vec<Nodes> {
    let groups = rows
        .iter()
        .into_group_map_by(|row| (row.state.to_string().to_lowercase(), row.reason.clone()));
    let groups =
        groups.into_iter().sorted_by(|a, b| a.0.cmp(&b.0)).map(|((state, reason), rows)| Nodes {
            state,
            reason,
            count: rows.len(),
            names: hostlist::fold(rows.iter().map(|it| &it.name)),
        });
    groups.collect()
}

fn gpus(rows: &[&NodeRow]) -> BTreeMap<String, Gpus> {
    let mut all = BTreeMap::<_, Gpus>::new();
    for row in rows {
        for gres in row.gres.iter().filter(|gres| gres.name == "gpu") {
            let gpus = all.entry(gres.kind.clone().unwrap_or(gres.name.clone())).or_default();
            gpus.total += gres.count;
            gpus.in_service += if row.state.is_in_service() { gres.count } else { 0 };
        }
    }
    all
}

fn pending(
    cluster: &Cluster,
    seen: &Observation,
    goal: &Goal,
    refused_secret: Option<Diagnostic>,
) -> Vec<String> {
    if let Some((_, unfinished)) = seen.journal.interruption() {
        return unfinished.hint.iter().cloned().collect();
    }
    let refused = goal.found.iter().filter(|it| it.is_error()).chain(&refused_secret);
    let version = goal
        .deferred_version
        .map(|(running, wanted)| format!("upgrade: Slurm {running} -> {wanted}"));
    let departed =
        (!goal.departed.is_empty()).then(|| format!("apply --prune: remove {}", goal.departed));
    let of_hosts = due::leftovers(cluster, seen, goal).into_iter();
    (goal.differences.iter().map(|it| format!("apply: {}", it.what)))
        .chain(goal.deferred.iter().map(|it| format!("upgrade: {}", it.what)))
        .chain(version)
        .chain(departed)
        .chain(refused.map(|it| it.message.clone()))
        .chain(of_hosts.map(|it| format!("upgrade: {it}")))
        .collect()
}

fn last_change(seen: &Observation) -> Option<LastChange> {
    let entry = seen.record.as_ref()?.history.last()?;
    Some(LastChange {
        at: entry.at,
        by: entry.by.clone(),
        commit: entry.checkout.as_ref().map(|it| it.commit.clone()),
        changes: entry.changes.clone(),
    })
}
