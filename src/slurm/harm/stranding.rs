//! The changes after which a pending job could never start. Slurm keeps such a job, and says nothing.
//!
//! Each rule is one that a job must meet, and none is enough. A job is named only if it meets them
//! all before the change, so what the rules cannot see raises no alarm.

use std::collections::HashMap;

use itertools::Itertools;

use super::admission::{Attempt, Obstacle};
use super::nodes::Fleet;
use super::{Harm, Policy, Transition, Workload};
use crate::slurm::TimeLimit;
use crate::slurm::output::{JobTerms, Request};

const ADVICE: &str = "Slurm keeps them waiting. Change them with `scontrol update job`, or keep \
                      what they ask for.";

/// A policy, with what it has worked out for earlier jobs.
struct Scheduler<'a> {
    policy: Policy<'a>,
    fleet: Fleet<'a>,
    /// By partition and request. Many jobs of a long queue ask for the same.
    shortages: HashMap<(&'a str, &'a Request), Option<String>>,
}

impl Transition<'_> {
    /// Whether any pending job could be stranded. If not, the jobs need not be looked at.
    pub fn may_strand(&self) -> bool {
        let [old, new] = [self.before, self.after].map(|policy| {
            let conf = policy.conf;
            let partitions = conf.partitions().values().flat_map(|it| it.settings());
            let nodes = conf.nodes().values().flat_map(|it| it.settings());
            let own = ["Licenses", "MaxMemPerNode", "AccountingStorageEnforce"]
                .map(|key| conf.setting(key));
            let all = itertools::chain!(partitions, nodes, own.into_iter().flatten());
            (conf.nodes().len(), all.map(|it| (&it.key, &it.value)).collect_vec())
        });
        old != new || self.before.book.entries != self.after.book.entries
    }

    pub fn stranded<'a>(&self, workload: &'a Workload) -> Vec<(Harm, &'a JobTerms)> {
        let [mut before, mut after] = [self.before, self.after].map(|policy| Scheduler {
            policy,
            fleet: Fleet::of(policy.conf),
            shortages: HashMap::new(),
        });
        let pending = workload.jobs.iter().filter(|job| !job.has_started);
        let stranded = pending.filter_map(|job| {
            let minutes = self.before.least_minutes(job);
            let obstacle = after.obstacle(job, minutes)?;
            let harm = Harm::possible(format!("{obstacle} would strand pending"), ADVICE);
            before.obstacle(job, minutes).is_none().then_some((harm, job))
        });
        stranded.collect()
    }
}

impl Policy<'_> {
    /// `None` for a job that takes whatever time it gets. Without a `DefaultTime`, squeue shows
    /// `MaxTime` for such a job, and one that has asked for just that cannot be told from it.
    fn least_minutes(&self, job: &JobTerms) -> Option<f64> {
        let is_shown_for_none = |partition| {
            let longest = self.of_partition(partition, "MaxTime").and_then(|it| it.parse().ok());
            self.of_partition(partition, "DefaultTime").is_none()
                && longest == Some(TimeLimit::Minutes(job.least_minutes as u32))
        };
        Some(job.least_minutes)
            .filter(|it| it.is_finite() && !job.partition.split(',').any(is_shown_for_none))
    }
}

impl<'a> Scheduler<'a> {
    /// The first obstacle, if each of the job's partitions has one under each of its QOS. A
    /// partition goes only once no job names it, so one that is missing is no obstacle.
    fn obstacle(&mut self, job: &'a JobTerms, minutes: Option<f64>) -> Option<Obstacle> {
        let ways = job.partition.split(',').cartesian_product(job.qos.split(','));
        let obstacles = ways.map(|(partition, qos)| {
            let members = self.policy.conf.partitions().get(partition)?.members();
            Attempt { policy: self.policy, job, minutes, partition, qos }.obstacle().or_else(|| {
                let known = self.shortages.entry((partition, &job.request));
                let shortage = known.or_insert_with(|| self.fleet.shortage(members, &job.request));
                Some(format!("the lack of {} in partition {partition}", shortage.as_ref()?))
            })
        });
        obstacles.collect::<Option<Vec<_>>>()?.into_iter().next()
    }
}
