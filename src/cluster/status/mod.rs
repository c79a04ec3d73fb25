//! The cluster's health, as one look at every host and at Slurm finds it.

mod collect;
mod jobs;
mod nccl;
mod srun;
mod submit;

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use anyhow::Result;
use itertools::Itertools;
use jiff::Timestamp;
use serde::Serialize;

pub use self::collect::Collection;
use self::jobs::Outcome;
pub use self::jobs::{Test, TestOptions};
use super::checks;
use super::daemon::Daemon;
use super::goal::{Departed, Goal};
use super::limit::Limit;
use super::model::Member;
use super::observe::{HostState, Observation};
use super::plan::{Situation, Step};
use super::secrets::Secrets;
use super::site::{Absent, Site};
pub use super::upgrade::Progress;
use super::{drains, upgrade};
use crate::slurm::hostlist;
use crate::slurm::output::NodeRow;

pub struct Inspection {
    pub status: Result<Status>,
    /// Empty unless it was asked for.
    pub collection: Collection,
}

#[derive(Serialize)]
pub struct Status {
    pub cluster: String,
    pub healthy: bool,
    /// Why it is not healthy.
    pub problems: Vec<String>,
    pub controllers: Vec<Service>,
    pub accounting: Option<Service>,
    pub nodes: Vec<Nodes>,
    /// `None` if no controller answers.
    pub jobs: Option<Jobs>,
    /// The hosts that have each version of Slurm.
    pub versions: BTreeMap<String, String>,
    /// By type.
    pub gpus: BTreeMap<String, Gpus>,
    pub drift: Vec<Drift>,
    /// What the inventory says and the cluster does not yet.
    pub pending: Vec<String>,
    pub rollout: Option<Progress>,
    pub last_change: Option<LastChange>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tests: Vec<Test>,
}

#[derive(Serialize)]
pub struct Service {
    pub host: Arc<str>,
    /// `active`, `standby`, `up`, `not answering`, `stopped` or `unreachable`.
    pub state: &'static str,
}

/// The nodes that share a state and a reason.
#[derive(Serialize)]
pub struct Nodes {
    pub state: String,
    pub reason: Option<String>,
    pub count: usize,
    pub names: String,
}

#[derive(Serialize)]
pub struct Jobs {
    pub running: usize,
    pub pending: usize,
}

#[derive(Default, Serialize)]
pub struct Gpus {
    pub total: u64,
    pub in_service: u64,
}

#[derive(Serialize)]
pub struct Drift {
    pub hosts: String,
    pub what: String,
}

#[derive(Serialize)]
pub struct LastChange {
    pub at: Timestamp,
    pub by: String,
    pub commit: Option<String>,
    pub changes: Vec<String>,
}

impl Site {
    /// Tests come before the collection, so that its logs show what they did.
    pub async fn inspect(
        &mut self,
        test: Option<&TestOptions>,
        collects: bool,
    ) -> Result<Inspection> {
        let (sessions, mut absent) = self.connect().await?;
        let (seen, mut status) = match self.observe(&sessions, &mut absent).await {
            Ok(seen) => {
                let status = self.status(&seen, &absent);
                (Some(seen), status)
            }
            Err(error) => (None, Err(error)),
        };
        if let (Some(options), Some(seen), Ok(status)) = (test, &seen, &mut status) {
            status.add_tests(self.test(options, seen, &sessions).await);
        }
        let collection = match collects {
            true => self.collect(seen.as_ref(), &sessions, &absent).await,
            false => Collection::default(),
        };
        self.engine.fleet().close().await;
        Ok(Inspection { status, collection })
    }

    fn status(&self, seen: &Observation, absent: &Absent) -> Result<Status> {
        let goal = self.goal(seen, &Limit::default(), &Departed::default())?;
        let rows = seen.queue.iter().flat_map(|queue| queue.nodes.values()).collect_vec();
        let (controllers, accounting) = self.services(seen);
        let drift = self.drift(seen, &goal);

        let absent = absent.iter().map(|(host, error)| (Arc::clone(host), error.message.clone()));
        let faulty = checks::hardware::faulty(&self.cluster, seen, &goal).into_iter();
        let of_hosts =
            by_text(absent.chain(faulty.map(|(host, fault)| (host, fault.message.clone()))));
        let mut problems =
            of_hosts.iter().map(|it| format!("{}: {}", it.hosts, it.what)).collect_vec();
        problems.extend(seen.queue.is_none().then(|| "no controller answers".into()));
        let services = controllers.iter().map(|it| (Daemon::Slurmctld, it));
        let services = services.chain(accounting.iter().map(|it| (Daemon::Slurmdbd, it)));
        let broken = services.filter(|(_, it)| matches!(it.state, "stopped" | "not answering"));
        problems
            .extend(broken.map(|(daemon, it)| format!("{}: {daemon} is {}", it.host, it.state)));
        problems.extend(seen.journal.interruption().map(|it| it.message.clone()));
        let is_rolling = |row: &NodeRow| row.reason.as_deref() == Some(drains::UPGRADING);
        let out = rows.iter().filter(|it| !it.state.is_in_service() && !is_rolling(it));
        let out = hostlist::fold(out.map(|it| &it.name));
        problems.extend((!out.is_empty()).then(|| format!("{out}: not in service")));
        problems.extend(drift.iter().map(|it| format!("{}: {}", it.hosts, it.what)));

        let versions = seen
            .hosts
            .iter()
            .filter_map(|(host, it)| Some((Arc::clone(host), it.slurm_version?.to_string())));
        Ok(Status {
            cluster: self.cluster.name.value.clone(),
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
            pending: match seen.journal.interruption() {
                Some(unfinished) => unfinished.hint.iter().map(ToString::to_string).collect(),
                None => {
                    let of_hosts = upgrade::leftovers(&self.cluster, seen, &goal).into_iter();
                    pending(&goal)
                        .into_iter()
                        .chain(of_hosts.map(|it| format!("upgrade: {it}")))
                        .collect()
                }
            },
            rollout: seen.journal.rollout.as_ref().map(|it| Progress::of(it, seen.queue.as_ref())),
            last_change: seen.record.as_ref().and_then(|record| record.history.last()).map(
                |entry| LastChange {
                    at: entry.at,
                    by: entry.by.clone(),
                    commit: entry.checkout.as_ref().map(|it| it.commit.clone()),
                    changes: entry.changes.clone(),
                },
            ),
            tests: Vec::new(),
        })
    }

    fn services(&self, seen: &Observation) -> (Vec<Service>, Option<Service>) {
        let service = |member: &Member, daemon, when_running| {
            let state = match seen.hosts.get(&member.host) {
                None => "unreachable",
                Some(host) if host.runs(daemon) => when_running,
                Some(_) => "stopped",
            };
            Service { host: Arc::clone(&member.host), state }
        };
        // Slurm gives control to the first controller that is up, whether or not we reach it.
        let is_up = |member: &&Member| match seen.hosts.get(&member.host) {
            Some(host) => host.runs(Daemon::Slurmctld),
            None => seen.pings.iter().any(|ping| ping.is_up && ping.host == member.name),
        };
        let active = self.cluster.controllers().find(is_up).map(|member| &member.host);
        let controllers = self.cluster.controllers().map(|member| {
            let state = match (active == Some(&member.host), &seen.queue) {
                (false, _) => "standby",
                (true, Some(_)) => "active",
                (true, None) => "not answering",
            };
            service(member, Daemon::Slurmctld, state)
        });
        let answers = if seen.accounting.is_some() { "up" } else { "not answering" };
        (controllers.collect(), self.cluster.dbd().map(|it| service(it, Daemon::Slurmdbd, answers)))
    }

    /// Where hosts differ from the configuration that the cluster runs.
    fn drift(&self, seen: &Observation, wanted: &Goal) -> Vec<Drift> {
        let cluster = &self.cluster;
        let mut found = Vec::new();
        for (member, host) in seen.reached(&cluster.members) {
            found.extend(
                host_drift(member, host).into_iter().map(|it| (Arc::clone(&member.host), it)),
            );
        }
        let secrets = Secrets::random().resolve(cluster, seen);
        if let (Some(running), Ok(secrets)) = (&wanted.running, &secrets) {
            let goal = &Goal::restoring(&running.text, cluster, seen);
            let (limit, none) = (&Limit::default(), &HashSet::new());
            let unready = &seen.hosts.keys().cloned().collect();
            for step in (Situation { cluster, seen, goal, secrets, limit, unready, faulty: none })
                .plan()
                .steps
            {
                let Step::Write { path, writes } = step else { continue };
                found.extend(
                    writes.into_iter().map(|it| (it.host, format!("{path} is not the cluster's"))),
                );
            }
        }
        by_text(found.into_iter())
    }
}

impl Status {
    fn add_tests(&mut self, tests: Result<Vec<Test>>) {
        match tests {
            Ok(tests) => self.tests = tests,
            Err(error) => self.problems.push(format!("cannot test: {error:#}")),
        }
        let failed = self.tests.iter().filter(|test| test.outcome == Outcome::Failed);
        self.problems.extend(failed.map(|test| format!("{}: the test failed", test.name)));
        self.healthy = self.problems.is_empty();
    }
}

fn host_drift(member: &Member, host: &HostState) -> Vec<String> {
    if !host.is_set_up() {
        return vec!["not set up".into()];
    }
    let needed = [(Daemon::Munge, member.runs_slurm()), (Daemon::Slurmd, member.is_node())];
    let stopped = needed.into_iter().filter(|&(daemon, is_needed)| is_needed && !host.runs(daemon));
    let stale = Daemon::ALL.into_iter().filter(|&daemon| !host.newer_files(daemon).is_empty());
    let stale =
        stale.map(|it| format!("{it} runs on an older {}", host.newer_files(it).join(" and ")));
    stopped.map(|(daemon, _)| format!("{daemon} is stopped")).chain(stale).collect()
}

fn by_text(pairs: impl Iterator<Item = (Arc<str>, String)>) -> Vec<Drift> {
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

fn pending(goal: &Goal) -> Vec<String> {
    let refused = goal.found.iter().filter(|it| it.is_error()).map(|it| it.message.clone());
    let version =
        goal.left_version.map(|(running, wanted)| format!("upgrade: Slurm {running} -> {wanted}"));
    let departed =
        (!goal.departed.is_empty()).then(|| format!("apply --prune: remove {}", goal.departed));
    (goal.differences.iter().map(|it| format!("apply: {}", it.what)))
        .chain(goal.left.iter().map(|it| format!("upgrade: {}", it.what)))
        .chain(version)
        .chain(departed)
        .chain(refused)
        .collect()
}
