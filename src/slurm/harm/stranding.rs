//! The changes after which a pending job could never start. Slurm keeps such a job, and says nothing.
//!
//! Each rule is one that a job must meet, and none is enough. A job is named only if it meets them
//! all before the change, so what the rules cannot see raises no alarm.

use std::collections::HashMap;

use itertools::Itertools;

use super::nodes::Fleet;
use super::{Harm, Policy, Transition, Workload};
use crate::slurm::accounting::{NORMAL, ROOT, Subject, keys};
use crate::slurm::output::{JobTerms, Request};
use crate::slurm::{TimeLimit, values};

const ADVICE: &str = "Slurm keeps them waiting. Change them with `scontrol update job`, or keep \
                      what they ask for.";

/// The limits that one job may exceed by itself.
const SIZE_LIMITS: [&str; 4] = ["MaxTRESPerJob", "MaxTRESPerUser", "MaxTRESPerAccount", "GrpTRES"];

/// What keeps a job from starting, as the subject of a sentence.
type Obstacle = String;

/// A policy, with what it has worked out for earlier jobs.
struct Scheduler<'a> {
    policy: Policy<'a>,
    fleet: Fleet<'a>,
    /// By partition and request. Many jobs of a long queue ask for the same.
    shortages: HashMap<(&'a str, &'a Request), Option<Obstacle>>,
}

impl Transition<'_> {
    /// Whether any pending job could be stranded. If not, the jobs need not be looked at.
    pub fn may_strand(&self) -> bool {
        let [old, new] = [self.before, self.after].map(|policy| {
            let conf = policy.conf;
            let partitions = conf.partitions().values().flat_map(|it| it.settings());
            let nodes = conf.nodes().values().flat_map(|it| it.settings());
            let own = ["Licenses", "AccountingStorageEnforce"].map(|key| conf.setting(key));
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
            let obstacle = after.obstacle(job).filter(|_| before.obstacle(job).is_none())?;
            Some((Harm::possible(format!("{obstacle} would strand pending"), ADVICE), job))
        });
        stranded.collect()
    }
}

impl<'a> Scheduler<'a> {
    /// The first obstacle, if each of the job's partitions has one under each of its QOS. A
    /// partition goes only once no job names it, so one that is missing is no obstacle.
    fn obstacle(&mut self, job: &'a JobTerms) -> Option<Obstacle> {
        let ways = job.partition.split(',').cartesian_product(job.qos.split(','));
        let obstacles = ways.map(|(partition, qos)| {
            let members = self.policy.conf.partitions().get(partition)?.members();
            let attempt = Attempt { policy: self.policy, job, partition, qos };
            let shortage = self.shortages.entry((partition, &job.request));
            let shortage = shortage.or_insert_with(|| self.fleet.shortage(members, &job.request));
            let of_partition = attempt.limit_of_partition().or_else(|| attempt.closed_door());
            (of_partition.map(|setting| format!("{setting} of partition {partition}")))
                .or_else(|| {
                    Some(format!("the lack of {} in partition {partition}", shortage.as_ref()?))
                })
                .or_else(|| attempt.missing_license())
                .or_else(|| attempt.limit_of_database())
        });
        obstacles.collect::<Option<Vec<_>>>()?.into_iter().next()
    }
}

/// A job in one of its partitions, under one of its QOS.
struct Attempt<'a> {
    policy: Policy<'a>,
    job: &'a JobTerms,
    partition: &'a str,
    qos: &'a str,
}

impl Attempt<'_> {
    fn get(&self, key: &str) -> Option<&str> {
        self.policy.of_partition(self.partition, key)
    }

    fn first_that<const N: usize>(&self, hindering: [(&str, bool); N]) -> Option<Obstacle> {
        let (key, _) = hindering.into_iter().find(|(_, hinders)| *hinders)?;
        Some(format!("{key}={}", self.get(key)?))
    }

    /// A job without a time limit gets the longest that there is.
    fn is_longer_than(&self, limit: Option<&str>) -> bool {
        let least = self.job.least_minutes;
        matches!(limit.map(str::parse), Some(Ok(TimeLimit::Minutes(most))) if least.is_finite() && least > most.into())
    }

    fn limit_of_partition(&self) -> Option<Obstacle> {
        let flags = self.policy.book.get(&Subject::Qos(self.qos.into()), "Flags");
        let holds = |lifting: &str| !flags.is_some_and(|it| it.contains(lifting));
        let number = |key| self.get(key).and_then(values::number);
        let nodes = self.job.request.nodes;
        self.first_that([
            ("MaxTime", holds("PartitionTimeLimit") && self.is_longer_than(self.get("MaxTime"))),
            (
                "MaxNodes",
                holds("PartitionMaxNodes") && number("MaxNodes").is_some_and(|it| it < nodes),
            ),
            (
                "MinNodes",
                holds("PartitionMinNodes") && number("MinNodes").is_some_and(|it| it > nodes),
            ),
        ])
    }

    fn closed_door(&self) -> Option<Obstacle> {
        let accounts =
            self.policy.associations_of(self.job).into_iter().filter_map(|it| match it {
                Subject::Account(name) => Some(name),
                _ => None,
            });
        let accounts = accounts.chain([ROOT.into()]).collect_vec();
        let lists = |key, names: &[String]| {
            let list = self.get(key).filter(|it| !it.eq_ignore_ascii_case("ALL"))?.to_lowercase();
            Some(list.split(',').any(|it| names.iter().any(|name| name == it)))
        };
        let (is_on, qos) =
            (|key| self.get(key).and_then(values::boolean) == Some(true), [self.qos.into()]);
        let is_root = self.job.user == "root";
        self.first_that([
            ("AllowAccounts", lists("AllowAccounts", &accounts) == Some(false)),
            ("DenyAccounts", lists("DenyAccounts", &accounts) == Some(true)),
            ("AllowQos", lists("AllowQos", &qos) == Some(false)),
            ("DenyQos", lists("DenyQos", &qos) == Some(true)),
            ("RootOnly", is_on("RootOnly") && !is_root),
            ("ReqResv", is_on("ReqResv") && matches!(&*self.job.reservation, "" | "(null)")),
        ])
    }

    /// Those with an `@` are the database's, and with a `|` any one will do.
    fn missing_license(&self) -> Option<Obstacle> {
        fn counted(list: &str) -> impl Iterator<Item = (&str, u64)> {
            let items = list.split([',', ';']).filter(|it| !it.is_empty());
            items.map(|it| {
                it.split_once([':', '='])
                    .map_or((it, 1), |(name, n)| (name, n.parse().unwrap_or(1)))
            })
        }
        let offered = self.policy.conf.get("Licenses").unwrap_or_default();
        let offered = counted(offered).into_grouping_map().sum();
        let mut wanted = counted(&self.job.licenses).filter(|(name, _)| !name.contains(['@', '|']));
        let (name, _) = wanted.find(|(name, count)| offered.get(name).unwrap_or(&0) < count)?;
        (!self.job.licenses.contains('|')).then(|| format!("the lack of licenses for {name}"))
    }

    fn limit_of_database(&self) -> Option<Obstacle> {
        let Self { policy, job, .. } = self;
        let enforces = |words: &[&str]| {
            words.iter().any(|it| policy.conf.has_word("AccountingStorageEnforce", it))
        };
        let associations =
            policy.associations_of(job).into_iter().chain([Subject::Account(ROOT.into())]);
        let holders =
            policy.qos_in(self.partition, self.qos).into_iter().chain(associations).collect_vec();
        let set = |key| holders.iter().filter_map(move |it| Some((it, policy.book.get(it, key)?)));
        if let Some((holder, allowed)) = set("QOS").next().filter(|_| enforces(&["qos", "all"]))
            && !allowed.contains(['+', '-'])
            && !allowed.split(',').any(|it| it == self.qos)
        {
            return Some(format!("QOS={allowed} of {holder}"));
        }
        if set("QOS").next().is_none() && enforces(&["qos", "all"]) && self.qos != NORMAL {
            return Some(format!("the loss of QOS {}", self.qos));
        }
        if !enforces(&["limits", "2", "safe", "all"]) {
            return None;
        }
        if let Some((holder, wall)) =
            set("MaxWall").next().filter(|(_, it)| self.is_longer_than(Some(it)))
        {
            return Some(format!("MaxWall={wall} of {holder}"));
        }
        let mut asked = SIZE_LIMITS.into_iter().cartesian_product(&job.resources);
        asked.find_map(|(key, (resource, amount))| {
            let mut limits = set(key)
                .filter_map(|(holder, list)| Some((holder, *keys::amounts(list).get(resource)?)));
            let (holder, most) = limits.next().filter(|(_, most)| most < amount)?;
            Some(format!("{key} {resource}={most} of {holder}"))
        })
    }
}
