//! The limits on time that Slurm enforces on running jobs, unless `AccountingStorageEnforce` has `safe`.

use std::collections::{BTreeMap, HashMap, HashSet};

use itertools::Itertools;

use super::{Harm, Policy, Transition, Workload};
use crate::slurm::TimeLimit;
use crate::slurm::accounting::{ROOT, Subject, keys};
use crate::slurm::output::{JobTerms, WALL};

const PER_JOB: &str = "MaxTRESMinsPerJob";
const KEYS: [&str; 3] = [PER_JOB, "GrpTRESMins", "GrpWall"];
/// These decide whose limits hold for a job, and how fast it uses them up.
const INDIRECT_KEYS: [&str; 3] = ["Parent", "Flags", "UsageFactor"];

const ADVICE: &str = "add `safe` to AccountingStorageEnforce, which spares running jobs, or apply \
                      it once those jobs have ended";

/// A limit that holds for a job.
#[derive(Clone)]
struct Cap {
    holder: Subject,
    key: &'static str,
    resource: String,
    minutes: u64,
}

impl Cap {
    fn is_like(&self, other: &Self) -> bool {
        (self.key, &self.resource) == (other.key, &other.resource)
    }
}

impl Policy<'_> {
    pub(super) fn ends_jobs_at_limits(&self) -> bool {
        let has = |word| self.conf.has_word("AccountingStorageEnforce", word);
        (has("limits") || has("2")) && !has("safe") && !has("all")
    }

    fn own_caps(&self, holder: &Subject) -> Vec<Cap> {
        let of_each = KEYS.map(|key| {
            let value = self.book.get(holder, key).unwrap_or_default();
            let amounts = match value.parse() {
                Ok(TimeLimit::Minutes(minutes)) => BTreeMap::from([(WALL.into(), minutes.into())]),
                _ => keys::amounts(value),
            };
            let cap = |(resource, minutes)| Cap { holder: holder.clone(), key, resource, minutes };
            amounts.into_iter().map(cap).collect_vec()
        });
        of_each.concat()
    }

    /// A job's QOS and its partition's, the one that prevails first.
    pub(super) fn qos_in(&self, partition: &str, qos: &str) -> Vec<Subject> {
        let own = Subject::Qos(qos.into());
        let prevails = self.book.get(&own, "Flags").is_some_and(|it| it.contains("OverPartQOS"));
        let mut all = Vec::from_iter(
            self.of_partition(partition, "QOS").map(|it| Subject::Qos(it.to_lowercase())),
        );
        all.insert(if prevails { 0 } else { all.len() }, own);
        all.into_iter().dedup().collect()
    }

    fn qos_of(&self, job: &JobTerms) -> Vec<Subject> {
        self.qos_in(&job.partition, &job.qos)
    }

    /// The job's association, and the accounts above it but for root.
    pub(super) fn associations_of(&self, job: &JobTerms) -> Vec<Subject> {
        let user = Subject::User { name: job.user.to_lowercase(), account: job.account.clone() };
        let parent = |name: &&str| self.book.get(&Subject::Account((*name).into()), "Parent");
        // An inventory may move accounts into a circle with those that it does not list.
        let mut visited = HashSet::from([ROOT]);
        let accounts = std::iter::successors(Some(&*job.account), parent);
        let accounts = accounts.take_while(|name| visited.insert(name));
        std::iter::once(user).chain(accounts.map(|name| Subject::Account(name.into()))).collect()
    }

    /// A QOS's limit hides those like it that come later, whereas those of associations all hold.
    fn caps(&self, job: &JobTerms) -> Vec<Cap> {
        let mut caps = Vec::<Cap>::new();
        if !self.ends_jobs_at_limits() {
            return caps;
        }
        let unhidden = |mut own: Vec<Cap>, earlier: &[Cap]| {
            own.retain(|cap| !earlier.iter().any(|it| it.is_like(cap)));
            own
        };
        for qos in self.qos_of(job) {
            caps.extend(unhidden(self.own_caps(&qos), &caps));
        }
        let mut levels = self.associations_of(job).iter().map(|it| self.own_caps(it)).collect_vec();
        // Root's limits hold only by being inherited, which a group's are not.
        let mut inherited = self.own_caps(&Subject::Account(ROOT.into()));
        inherited.retain(|cap| cap.key == PER_JOB);
        levels.push(unhidden(inherited, levels.last().map_or(&[], |top| top)));
        caps.extend(unhidden(levels.concat(), &caps));
        caps
    }

    /// For each running job, the limits that it reaches if all jobs run until their time limits.
    fn reached_caps(&self, workload: &Workload) -> Vec<Vec<Cap>> {
        let jobs = workload.jobs.iter().filter(|job| job.has_started);
        let mut usage = HashMap::<(Subject, &str), f64>::new();
        for (holder, used) in &workload.usage {
            usage.extend(used.iter().map(|(name, it)| ((holder.clone(), &**name), *it as f64)));
        }
        for job in jobs.clone() {
            let factor = self.book.get(&Subject::Qos(job.qos.clone()), "UsageFactor");
            let factor = factor.and_then(|it| it.parse().ok()).unwrap_or(1.0);
            let left = (job.time_limit - job.minutes_used).max(0.0);
            let amounts = job.resources.iter().map(|(name, amount)| (&**name, *amount));
            for holder in self.qos_of(job).into_iter().chain(self.associations_of(job)) {
                for (name, amount) in amounts.clone().chain([(WALL, 1)]) {
                    // `max` takes 0 in place of what is not a number: no use for unlimited time.
                    let more = (amount as f64 * factor * left).max(0.0);
                    *usage.entry((holder.clone(), name)).or_default() += more;
                }
            }
        }
        let is_reached = |job: &JobTerms, Cap { holder, key, resource, minutes }: &Cap| {
            let amount = job.resources.get(resource).copied().unwrap_or((resource == WALL).into());
            let used = match *key {
                PER_JOB => amount as f64 * job.time_limit.max(job.minutes_used),
                _ => usage.get(&(holder.clone(), resource)).map_or(0.0, |it| it + 1.0),
            };
            amount > 0 && used > *minutes as f64
        };
        jobs.map(|job| self.caps(job).into_iter().filter(|it| is_reached(job, it)).collect())
            .collect()
    }
}

pub(super) fn is_at_risk(Transition { before, after }: &Transition) -> bool {
    let has_other_qos = |name: &String| {
        let [old, new] = [before, after].map(|it| it.of_partition(name, "QOS"));
        old != new && after.conf.partitions().contains_key(name)
    };
    let has_other_limits = |subject| {
        let mut keys = KEYS.iter().chain(&INDIRECT_KEYS);
        keys.any(|key| before.book.get(subject, key) != after.book.get(subject, key))
    };
    after.ends_jobs_at_limits()
        && (!before.ends_jobs_at_limits()
            || before.conf.partitions().keys().any(has_other_qos)
            || before.book.entries.keys().any(has_other_limits))
}

/// A job that runs into a limit as it is counts only if that limit gets lower.
pub(super) fn harms<'a>(change: &Transition, workload: &'a Workload) -> Vec<(Harm, &'a JobTerms)> {
    if !is_at_risk(change) {
        return Vec::new();
    }
    let [old, new] = [change.before, change.after].map(|it| it.reached_caps(workload));
    let jobs = workload.jobs.iter().filter(|job| job.has_started);
    let harms = itertools::izip!(jobs, old, new).filter_map(|(job, old, new)| {
        let is_known = |cap: &Cap| {
            let is_same =
                |it: &Cap| it.is_like(cap) && (cap.key == PER_JOB || it.holder == cap.holder);
            old.iter().any(|it| is_same(it) && it.minutes <= cap.minutes)
        };
        let Cap { holder, key, resource, minutes } = new.into_iter().find(|it| !is_known(it))?;
        let limit = match &*resource {
            WALL => format!("{key} of {minutes} minutes"),
            _ => format!("{key} {resource}={minutes}"),
        };
        Some((Harm::expected(format!("{limit} for {holder} would end"), ADVICE), job))
    });
    harms.collect()
}
