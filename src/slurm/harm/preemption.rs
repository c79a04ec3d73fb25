//! What other jobs can do to a running one: preempt it, or share its resources in time slices.

use std::collections::{BTreeSet, HashSet};

use itertools::Itertools;

use super::{Harm, Policy, Transition, WAIT, Workload};
use crate::slurm::accounting::{NORMAL, Subject};
use crate::slurm::output::JobTerms;
use crate::slurm::{TimeLimit, values};

/// From the mildest to the harshest.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Fate {
    #[default]
    Spared,
    Suspended,
    Requeued,
    Cancelled,
}

impl Fate {
    /// `None` if the `PreemptMode` leaves it to the cluster's.
    fn under(mode: &str) -> Option<Self> {
        mode.to_lowercase().split(',').find_map(|word| match word {
            "off" => Some(Self::Spared),
            "suspend" | "on" => Some(Self::Suspended),
            "requeue" => Some(Self::Requeued),
            "cancel" => Some(Self::Cancelled),
            _ => None,
        })
    }
}

/// What the jobs of one partition and QOS are open to.
#[derive(Default)]
struct Exposure {
    fate: Fate,
    /// The partitions or QOS whose jobs bring that fate.
    preemptors: BTreeSet<String>,
    grace_seconds: u64,
    exempt_time: Option<TimeLimit>,
    is_time_sliced: bool,
}

impl Policy<'_> {
    fn is_preempting(&self) -> bool {
        self.conf.get("PreemptMode").is_some_and(|mode| !mode.eq_ignore_ascii_case("off"))
    }

    fn exposure(&self, partition: &str, qos: &str) -> Exposure {
        if !self.is_preempting() {
            return Exposure::default();
        }
        let qos = Subject::Qos(qos.into());
        let own = |key| match self.mentions("PreemptType", "qos") {
            true => self.book.get(&qos, key),
            false => self.of_partition(partition, key),
        };
        let preemptors = match self.conf.get("PreemptType").unwrap_or_default() {
            plugin if plugin.ends_with("qos") => self.qos_above(&qos),
            plugin if plugin.ends_with("partition_prio") => self.partitions_above(partition),
            _ => BTreeSet::new(),
        };
        let modes = [own("PreemptMode"), self.conf.get("PreemptMode")];
        let fate = modes.into_iter().flatten().find_map(Fate::under);
        let sharing = self.of_partition(partition, "OverSubscribe");
        let sharing =
            sharing.or(self.of_partition(partition, "Shared")).unwrap_or("no").to_lowercase();
        let is_shared = ["yes", "force"].iter().any(|it| sharing.starts_with(it));
        Exposure {
            fate: fate.filter(|_| !preemptors.is_empty()).unwrap_or_default(),
            preemptors,
            grace_seconds: own("GraceTime").and_then(values::number).unwrap_or(0),
            exempt_time: self.conf.get("PreemptExemptTime").and_then(|it| it.parse().ok()),
            is_time_sliced: self.mentions("PreemptMode", "gang")
                && is_shared
                && !sharing.ends_with(":1"),
        }
    }

    fn qos_above(&self, qos: &Subject) -> BTreeSet<String> {
        let lists = |other: &Subject| {
            let mut names = self.book.get(other, "Preempt").unwrap_or_default().split(',');
            names.any(|name| matches!(qos, Subject::Qos(own) if own == name))
        };
        let is_within = self.mentions("PreemptMode", "within")
            || self.book.get(qos, "PreemptMode").is_some_and(|it| it.contains("within"));
        let others =
            self.book.entries.keys().filter(|it| matches!(it, Subject::Qos(_)) && lists(it));
        others.chain(is_within.then_some(qos)).map(Subject::to_string).collect()
    }

    fn partitions_above(&self, partition: &str) -> BTreeSet<String> {
        let tier = |name: &str| {
            let tier =
                self.of_partition(name, "PriorityTier").or(self.of_partition(name, "Priority"));
            tier.and_then(values::number).unwrap_or(1)
        };
        let all = self.conf.partitions();
        let nodes: HashSet<_> =
            all.get(partition).into_iter().flat_map(|it| it.members()).collect();
        let above = all.iter().filter(|(name, other)| {
            tier(name) > tier(partition) && other.members().iter().any(|node| nodes.contains(node))
        });
        above.map(|(name, _)| format!("partition {name}")).collect()
    }
}

fn harm(change: &Transition, partition: &str, qos: &str) -> Option<Harm> {
    let [old, new] = [change.before, change.after].map(|it| it.exposure(partition, qos));
    let is_harsher = !new.preemptors.is_subset(&old.preemptors)
        || new.grace_seconds < old.grace_seconds
        || new.exempt_time < old.exempt_time;
    let by = new.preemptors.iter().join(" or ");
    let verb = match new.fate {
        Fate::Spared | Fate::Suspended => "suspend",
        Fate::Requeued => "requeue",
        Fate::Cancelled => "cancel",
    };
    if new.fate > old.fate {
        Some(Harm::expected(format!("preemption would let jobs of {by} {verb}"), WAIT))
    } else if new.is_time_sliced && !old.is_time_sliced {
        Some(Harm::expected("gang scheduling would let other jobs suspend".into(), WAIT))
    } else if new.fate > Fate::Spared && is_harsher {
        let cause = format!("jobs of {by} may sooner {verb}");
        Some(Harm::possible(cause, "they can be preempted as it is"))
    } else {
        None
    }
}

/// The book may lack the QOS as yet, so any change of the cluster's own settings counts.
pub(super) fn is_at_risk(change: &Transition) -> bool {
    let Transition { before, after } = change;
    let keys = ["PreemptType", "PreemptMode", "PreemptExemptTime"];
    let names = before.book.entries.keys().filter_map(|subject| match subject {
        Subject::Qos(name) => Some(&**name),
        _ => None,
    });
    let partitions = before.conf.partitions().keys();
    let mut pairs = partitions.cartesian_product(names.chain([NORMAL]));
    after.is_preempting()
        && (keys.iter().any(|key| before.conf.get(key) != after.conf.get(key))
            || pairs.any(|(partition, qos)| harm(change, partition, qos).is_some()))
}

pub(super) fn harms<'a>(change: &Transition, workload: &'a Workload) -> Vec<(Harm, &'a JobTerms)> {
    let jobs = workload.jobs.iter().filter(|job| job.has_started);
    let groups = jobs.into_group_map_by(|job| (&job.partition, &job.qos));
    let of_each =
        groups.into_iter().sorted_by_key(|(key, _)| *key).filter_map(|((partition, qos), jobs)| {
            Some(std::iter::repeat(harm(change, partition, qos)?).zip(jobs))
        });
    of_each.flatten().collect()
}
