//! Whether the settings of a partition, the licenses and the database's limits let a job start.

use std::collections::HashMap;

use itertools::Itertools;

use super::Policy;
use crate::slurm::accounting::{NORMAL, ROOT, Subject, keys, named_by};
use crate::slurm::output::JobTerms;
use crate::slurm::{TimeLimit, values};

/// The limits that one job may exceed by itself.
const SIZE_LIMITS: [&str; 5] =
    ["MaxTRESPerJob", "MaxTRESPerNode", "MaxTRESPerUser", "MaxTRESPerAccount", "GrpTRES"];

const COUNT_LIMITS: [&str; 4] = ["MaxJobs", "MaxJobsPerUser", "MaxJobsPerAccount", "GrpJobs"];

/// What keeps a job from starting, as the subject of a sentence.
pub(super) type Obstacle = String;

/// A job in one of its partitions, under one of its QOS.
pub(super) struct Attempt<'a> {
    pub policy: Policy<'a>,
    pub job: &'a JobTerms,
    /// The time that the job insists on.
    pub minutes: Option<f64>,
    pub partition: &'a str,
    pub qos: &'a str,
}

impl Attempt<'_> {
    pub fn obstacle(&self) -> Option<Obstacle> {
        let key = self.exceeded_limit().or_else(|| self.closed_door());
        let of_partition = key.and_then(|key| {
            Some(format!("{key}={} of partition {}", self.get(key)?, self.partition))
        });
        of_partition
            .or_else(|| self.exceeded_memory())
            .or_else(|| self.missing_license())
            .or_else(|| self.forbidden_qos())
            .or_else(|| self.qos_for_reservations())
            .or_else(|| self.exceeded_quota())
    }

    /// A setting of the partition.
    fn get(&self, key: &str) -> Option<&str> {
        self.policy.of_partition(self.partition, key)
    }

    /// Whose limits hold for the job, the one that prevails first.
    fn holders(&self) -> Vec<Subject> {
        let qos = self.policy.qos_in(self.partition, self.qos);
        [qos, self.policy.associations_of(self.job), vec![Subject::Account(ROOT.into())]].concat()
    }

    /// Each value that a key has in the database, with its holder.
    fn values_of(&self, key: &str) -> impl Iterator<Item = (Subject, &str)> {
        let holders = self.holders().into_iter();
        holders.filter_map(move |holder| self.policy.book.get(&holder, key).map(|it| (holder, it)))
    }

    fn enforces(&self, words: &[&str]) -> bool {
        words.iter().any(|word| self.policy.conf.has_word("AccountingStorageEnforce", word))
    }

    fn is_longer_than(&self, limit: &str) -> bool {
        let Ok(TimeLimit::Minutes(most)) = limit.parse() else { return false };
        self.minutes > Some(most.into())
    }

    fn exceeded_limit(&self) -> Option<&'static str> {
        let flags = self.policy.book.get(&Subject::Qos(self.qos.into()), "Flags").unwrap_or("");
        let (nodes, number) = (self.job.request.nodes, |key| values::number(self.get(key)?));
        let limits = [
            (
                "MaxTime",
                "PartitionTimeLimit",
                self.get("MaxTime").map(|it| self.is_longer_than(it)),
            ),
            (
                "MaxNodes",
                "PartitionMaxNodes",
                number("MaxNodes").map(|most| self.job.most_nodes > most),
            ),
            ("MinNodes", "PartitionMinNodes", number("MinNodes").map(|least| nodes < least)),
        ];
        limits.into_iter().find_map(|(key, lifting_flag, is_exceeded)| {
            (is_exceeded? && !flags.contains(lifting_flag)).then_some(key)
        })
    }

    /// A limit for each CPU only gives the job more CPUs, and on a partition it hides the cluster's.
    fn exceeded_memory(&self) -> Option<Obstacle> {
        let most = self.policy.number(self.partition, "MaxMemPerNode");
        let is_hidden = self.get("MaxMemPerCPU").is_some() && self.get("MaxMemPerNode").is_none();
        (most > 0 && !is_hidden && self.job.request.memory_mb_per_node > most)
            .then(|| format!("MaxMemPerNode={most}"))
    }

    fn closed_door(&self) -> Option<&'static str> {
        let mut own = self.holders();
        own.retain(|it| matches!(it, Subject::Account(_)));
        let has_associations = self.policy.conf.demands_associations();
        own.push(Subject::Qos(self.qos.into()));
        let lists_job = |key| {
            let named = named_by(key, self.get(key)?);
            (!named.is_empty()).then(|| named.iter().any(|it| own.contains(it)))
        };
        let is_on = |key| self.get(key).and_then(values::boolean) == Some(true);
        let doors = [
            ("AllowAccounts", has_associations && lists_job("AllowAccounts") == Some(false)),
            ("DenyAccounts", has_associations && lists_job("DenyAccounts") == Some(true)),
            ("AllowQos", lists_job("AllowQos") == Some(false)),
            ("DenyQos", lists_job("DenyQos") == Some(true)),
            ("RootOnly", is_on("RootOnly") && self.job.user != "root"),
            ("ReqResv", is_on("ReqResv") && !self.has_reservation()),
        ];
        doors.into_iter().find_map(|(key, is_closed)| is_closed.then_some(key))
    }

    /// With a `|` any one will do, and those with an `@` are the database's.
    fn missing_license(&self) -> Option<Obstacle> {
        let wanted = Some(&self.job.licenses).filter(|it| !it.is_empty() && !it.contains('|'))?;
        let offered = self.policy.licenses();
        let mut wanted = licenses(wanted).filter(|(name, _)| !name.contains('@'));
        let (name, _) = wanted.find(|(name, count)| offered.get(name).unwrap_or(&0) < count)?;
        Some(format!("the lack of licenses for {name}"))
    }

    /// A job that lists several QOS must be allowed them all (`_get_qos_ptr_list`).
    fn forbidden_qos(&self) -> Option<Obstacle> {
        let root = || (Subject::Account(ROOT.into()), NORMAL);
        let (holder, allowed) = self.values_of("QOS").next().unwrap_or_else(root);
        // A list with `+` or `-` builds on the parent's.
        let may_have = |qos| allowed.split(',').any(|it| it == qos || it.starts_with(['+', '-']));
        // The book is empty while slurmdbd does not answer.
        let is_known = !self.policy.book.entries.is_empty();
        (is_known && self.enforces(&["qos", "all"]) && !self.job.qos.split(',').all(may_have))
            .then(|| format!("QOS={allowed} of {holder}"))
    }

    fn qos_for_reservations(&self) -> Option<Obstacle> {
        let mut listed = self.job.qos.split(',').map(|name| Subject::Qos(name.into()));
        let qos = listed.find(|qos| {
            self.policy.book.get(qos, "Flags").is_some_and(|it| it.contains("RequiresReservation"))
        })?;
        (!self.has_reservation()).then(|| format!("RequiresReservation of {qos}"))
    }

    fn has_reservation(&self) -> bool {
        !matches!(&*self.job.reservation, "" | "(null)")
    }

    fn exceeded_quota(&self) -> Option<Obstacle> {
        if !self.enforces(&["limits", "2", "safe", "all"]) {
            return None;
        }
        let wall = self.values_of("MaxWall").next().filter(|(_, most)| self.is_longer_than(most));
        wall.map(|(holder, most)| format!("MaxWall={most} of {holder}"))
            .or_else(|| COUNT_LIMITS.into_iter().find_map(|key| self.allows_no_job(key)))
            .or_else(|| SIZE_LIMITS.into_iter().find_map(|key| self.exceeded_size(key)))
    }

    fn allows_no_job(&self, key: &str) -> Option<Obstacle> {
        let limits = self.values_of(key).take_while_inclusive(|(holder, _)| is_shared(key, holder));
        let mut closed = limits.filter(|(_, most)| *most == "0");
        closed.next().map(|(holder, _)| format!("{key}=0 of {holder}"))
    }

    fn exceeded_size(&self, key: &str) -> Option<Obstacle> {
        let limits = self.values_of(key).map(|(holder, list)| (holder, keys::amounts(list)));
        let limits = limits.collect_vec();
        let shares = if key == "MaxTRESPerNode" { self.job.request.nodes.max(1) } else { 1 };
        self.job.resources.iter().find_map(|(resource, amount)| {
            let all = limits.iter().filter_map(|(holder, it)| Some((holder, it.get(resource)?)));
            let mut holding = all.take_while_inclusive(|(holder, _)| is_shared(key, holder));
            let (holder, most) = holding.find(|(_, most)| amount / shares > **most)?;
            Some(format!("{key} {resource}={most} of {holder}"))
        })
    }
}

/// The first limit hides the others, except that the group limits of associations all hold.
fn is_shared(key: &str, holder: &Subject) -> bool {
    key.starts_with("Grp") && !matches!(holder, Subject::Qos(_))
}

impl<'a> Policy<'a> {
    /// How many there are of each.
    pub(super) fn licenses(&self) -> HashMap<&'a str, u64> {
        licenses(self.conf.get("Licenses").unwrap_or_default()).into_grouping_map().sum()
    }
}

/// Each name with its count.
pub(super) fn licenses(list: &str) -> impl Iterator<Item = (&str, u64)> {
    list.split([',', ';']).filter(|item| !item.is_empty()).map(|item| {
        let (name, count) = item.split_once([':', '=']).unwrap_or((item, "1"));
        (name, count.parse().unwrap_or(1))
    })
}
