//! The changes that Slurm takes without complaint, and then harms jobs or reservations for.
//!
//! The rules follow `job_time_limit`, `acct_policy_job_time_out` and the preemption plugins.

mod admission;
mod limits;
mod nodes;
mod preemption;
mod reservations;
mod stranding;
#[cfg(test)]
mod tests;

use std::collections::HashSet;

use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};

use super::accounting::{Book, DefaultQos};
use super::output::{Fields, JobTerms, Usage};
use super::{Conf, hostlist, values};
use crate::diagnostic::Diagnostic;

/// A job that has fewer minutes left than this counts as being at its time limit.
const MINUTES_TO_SPARE: f64 = 10.0;

/// All that Slurm holds jobs to.
#[derive(Clone, Copy)]
pub struct Policy<'a> {
    pub conf: &'a Conf,
    pub book: &'a Book,
}

#[derive(Clone, Copy)]
pub struct Transition<'a> {
    pub before: Policy<'a>,
    pub after: Policy<'a>,
}

/// What a controller has at one moment.
#[derive(Clone, Debug, Default)]
pub struct Workload {
    pub jobs: Vec<JobTerms>,
    pub reservations: IndexMap<String, Fields>,
    pub usage: Usage,
}

/// What Slurm is asked only when a change may harm a job, or removes a QOS or an account.
#[derive(Clone, Default)]
pub struct CloserLook {
    pub workload: Workload,
    /// With the QOS, even if the inventory has no say in them.
    pub book: Option<Book>,
    pub default_qos: Vec<DefaultQos>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Harm {
    /// Ends in a verb, for the jobs to follow: "OverTimeLimit=0 would end".
    pub cause: String,
    /// If not, it depends on what the job does, or it takes only what the job has not asked for.
    pub is_expected: bool,
    pub advice: &'static str,
}

impl Harm {
    fn expected(cause: String, advice: &'static str) -> Self {
        Self { cause, is_expected: true, advice }
    }

    fn possible(cause: String, advice: &'static str) -> Self {
        Self { cause, is_expected: false, advice }
    }
}

/// An error for each expected harm and a warning for each possible one, which name the jobs.
pub fn findings(harms: Vec<(Harm, &JobTerms)>) -> Vec<Diagnostic> {
    const SHOWN: usize = 10;
    let mut jobs_by_harm = IndexMap::<_, IndexSet<_>>::new();
    for (harm, job) in harms {
        jobs_by_harm.entry(harm).or_default().insert(format!("job {} of {}", job.id, job.user));
    }
    let all = jobs_by_harm.into_iter().map(|(Harm { cause, is_expected, advice }, jobs)| {
        let more = (jobs.len() > SHOWN).then(|| format!("{} more", jobs.len() - SHOWN));
        let jobs = jobs.into_iter().take(SHOWN).chain(more).join(", ");
        match is_expected {
            true => Diagnostic::error(format!("refused: {cause} {jobs}")).with_hint(advice),
            false => Diagnostic::warning(format!("{cause} {jobs}")).with_hint(advice),
        }
    });
    all.collect()
}

const WAIT: &str = "apply it once those jobs have ended";

impl Policy<'_> {
    /// Whether what the database says can end or suspend a running job.
    pub fn holds_jobs_to_book(&self) -> bool {
        self.ends_jobs_at_limits() || self.mentions("PreemptType", "qos")
    }

    fn of_partition(&self, partition: &str, key: &str) -> Option<&str> {
        self.conf.partitions().get(partition)?.get(key)
    }

    /// A partition's own value, else the cluster's, else 0.
    fn number(&self, partition: &str, key: &str) -> u64 {
        let value = self.of_partition(partition, key).or(self.conf.get(key));
        value.and_then(values::number).unwrap_or(0)
    }

    /// Slurm looks for most options as a part of the value.
    fn mentions(&self, key: &str, option: &str) -> bool {
        self.conf.get(key).is_some_and(|it| it.to_lowercase().contains(option))
    }

    fn down_nodes(&self) -> HashSet<String> {
        let is_down =
            |state: &str| ["DOWN", "FUTURE"].iter().any(|it| it.eq_ignore_ascii_case(state));
        let own = self.conf.nodes().iter().filter(|(_, it)| it.get("State").is_some_and(is_down));
        let lines = self.conf.records().iter().filter(|it| it.head.key == "DownNodes");
        let lines = lines.filter(|line| line.get("State").is_none_or(is_down));
        let listed = lines.flat_map(|line| hostlist::expand(&line.head.value).unwrap_or_default());
        own.map(|(name, _)| name.clone()).chain(listed).collect()
    }
}

impl Transition<'_> {
    /// The settings that could harm a job. While there are none, the jobs need not be looked at.
    pub fn risks(&self) -> Vec<&'static str> {
        let mut partitions = self.before.conf.partitions().keys();
        let all = [
            ("OverTimeLimit", partitions.any(|it| self.lowered(it, "OverTimeLimit").is_some())),
            ("ResvOverRun", self.lowered("", "ResvOverRun").is_some()),
            ("InactiveLimit", self.is_less_patient()),
            ("OverMemoryKill", self.adds("JobAcctGatherParams", "overmemorykill")),
            ("kill_invalid_depend", self.adds("DependencyParameters", "kill_invalid_depend")),
            ("a node's State", !self.downed_nodes().is_empty()),
            ("preemption", preemption::is_at_risk(self)),
            ("limits without `safe`", limits::is_at_risk(self)),
        ];
        all.into_iter().filter_map(|(name, is_at_risk)| is_at_risk.then_some(name)).collect()
    }

    /// Each harm, with a job that it comes to.
    pub fn harms<'a>(&self, workload: &'a Workload) -> Vec<(Harm, &'a JobTerms)> {
        let (downed, mut all) = (self.downed_nodes(), limits::harms(self, workload));
        all.extend(preemption::harms(self, workload));
        for job in &workload.jobs {
            let harms = match job.has_started {
                true => self.harms_to_running_job(job, workload, &downed),
                false => Vec::from_iter(self.harm_to_pending_job(job)),
            };
            all.extend(harms.into_iter().map(|harm| (harm, job)));
        }
        all
    }

    fn harm_to_pending_job(&self, job: &JobTerms) -> Option<Harm> {
        let is_doomed = job.reason == "DependencyNeverSatisfied"
            && self.adds("DependencyParameters", "kill_invalid_depend");
        let advice = "change their dependencies with `scontrol update job`, or cancel them";
        is_doomed.then(|| Harm::expected("kill_invalid_depend would cancel".into(), advice))
    }

    fn harms_to_running_job(
        &self,
        job: &JobTerms,
        workload: &Workload,
        downed: &HashSet<String>,
    ) -> Vec<Harm> {
        let mut harms = Vec::new();
        if let Some(minutes) = self.lowered(&job.partition, "OverTimeLimit") {
            let advice = "give them more time with `scontrol update job JOB TimeLimit=...`";
            let left = job.time_limit - job.minutes_used;
            if left < MINUTES_TO_SPARE {
                harms.push(Harm::expected(format!("OverTimeLimit={minutes} would end"), advice));
            } else if left.is_finite() {
                let cause = format!("OverTimeLimit={minutes} leaves less time past the limit to");
                harms.push(Harm::possible(cause, advice));
            }
        }
        if let Some(minutes) = self.lowered("", "ResvOverRun")
            && workload
                .reservations
                .get(&job.reservation)
                .is_some_and(|it| outlasts(job, it, minutes))
        {
            let advice = "extend the reservation, or apply it once those jobs have ended";
            harms.push(Harm::expected(format!("ResvOverRun={minutes} would end"), advice));
        }
        if self.is_less_patient() && !job.is_batch {
            let advice = "it ends a job whose srun or salloc does not answer for that long";
            harms.push(Harm::possible("InactiveLimit may end".into(), advice));
        }
        if self.adds("JobAcctGatherParams", "overmemorykill") {
            harms.push(Harm::expected("OverMemoryKill could end".into(), WAIT));
        }
        if job.nodes.iter().any(|node| downed.contains(node)) {
            let advice = "drain the nodes, and apply it once those jobs have ended";
            harms.push(Harm::expected("a node's State in slurm.conf would end".into(), advice));
        }
        harms
    }

    /// The new value. A partition that goes has no jobs by then.
    fn lowered(&self, partition: &str, key: &str) -> Option<u64> {
        let [old, new] = [self.before, self.after].map(|it| it.number(partition, key));
        let stays = partition.is_empty() || self.after.conf.partitions().contains_key(partition);
        (new < old && stays).then_some(new)
    }

    fn adds(&self, key: &str, option: &str) -> bool {
        self.after.mentions(key, option) && !self.before.mentions(key, option)
    }

    fn is_less_patient(&self) -> bool {
        let [old, new] = [self.before, self.after].map(|it| it.number("", "InactiveLimit"));
        new != 0 && (old == 0 || new < old)
    }

    fn downed_nodes(&self) -> HashSet<String> {
        let mut downed = &self.after.down_nodes() - &self.before.down_nodes();
        downed.retain(|node| self.before.conf.nodes().contains_key(node));
        downed
    }
}

/// Whether the job may run until more than `minutes` after its reservation has ended.
fn outlasts(job: &JobTerms, reservation: &Fields, minutes: u64) -> bool {
    let is_flexible = reservation.get("Flags").is_some_and(|it| it.contains("FLEX"));
    let end =
        reservation.get("EndTime").and_then(|it| Timestamp::from_second(it.parse().ok()?).ok());
    let over_run = SignedDuration::from_mins(minutes.min(u16::MAX.into()) as i64);
    !is_flexible
        && end.zip(job.end_time).is_none_or(|(end, own)| own.duration_since(end) > over_run)
}
