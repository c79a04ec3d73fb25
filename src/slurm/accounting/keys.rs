//! sacctmgr's keys. Each value has one spelling here, whether it was typed or reported.

use std::collections::BTreeMap;

use itertools::Itertools;

use crate::diagnostic::Diagnostic;
use crate::slurm::TimeLimit;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub name: &'static str,
    kind: Kind,
    /// What sacctmgr reports when it is not set.
    unset: &'static str,
    /// What unsets it.
    clear: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Count,
    Share,
    Factor,
    Seconds,
    Time,
    Resources,
    Name,
    Names,
    Words(&'static [&'static str]),
}

const fn key(name: &'static str, kind: Kind, unset: &'static str, clear: &'static str) -> Key {
    Key { name, kind, unset, clear }
}

const fn limit(name: &'static str, kind: Kind) -> Key {
    key(name, kind, "", "-1")
}

const FLAGS: &[&str] = &[
    "DenyOnLimit",
    "EnforceUsageThreshold",
    "NoDecay",
    "NoReserve",
    "OverPartQOS",
    "PartitionMaxNodes",
    "PartitionMinNodes",
    "PartitionTimeLimit",
    "RequiresReservation",
    "UsageFactorSafe",
];
const PREEMPT_MODES: &[&str] = &["cancel", "cluster", "gang", "requeue", "suspend", "within"];

pub const PARENT: Key = key("Parent", Kind::Name, "root", "root");
/// At 0, it refuses new jobs and leaves the others alone.
pub const SUBMIT_LIMIT: Key = limit("GrpSubmitJobs", Kind::Count);

/// The keys of an account, and of a user in it.
pub const OF_ASSOCIATION: &[Key] = &[
    key("Fairshare", Kind::Share, "1", "1"),
    limit("Priority", Kind::Count),
    key("QOS", Kind::Names, "", ""),
    limit("DefaultQOS", Kind::Name),
    limit("GrpJobs", Kind::Count),
    SUBMIT_LIMIT,
    limit("GrpTRES", Kind::Resources),
    limit("GrpTRESMins", Kind::Resources),
    limit("GrpTRESRunMins", Kind::Resources),
    limit("GrpWall", Kind::Time),
    limit("MaxJobs", Kind::Count),
    limit("MaxSubmitJobs", Kind::Count),
    limit("MaxTRESPerJob", Kind::Resources),
    limit("MaxTRESPerNode", Kind::Resources),
    limit("MaxTRESMinsPerJob", Kind::Resources),
    limit("MaxWall", Kind::Time),
];

pub const OF_QOS: &[Key] = &[
    key("Priority", Kind::Count, "0", "0"),
    limit("Flags", Kind::Words(FLAGS)),
    key("Preempt", Kind::Names, "", ""),
    key("PreemptMode", Kind::Words(PREEMPT_MODES), "cluster", "cluster"),
    key("GraceTime", Kind::Seconds, "0", "0"),
    key("UsageFactor", Kind::Factor, "1", "1"),
    limit("GrpJobs", Kind::Count),
    SUBMIT_LIMIT,
    limit("GrpTRES", Kind::Resources),
    limit("GrpTRESMins", Kind::Resources),
    limit("GrpTRESRunMins", Kind::Resources),
    limit("GrpWall", Kind::Time),
    limit("MaxJobsPerAccount", Kind::Count),
    limit("MaxJobsPerUser", Kind::Count),
    limit("MaxSubmitJobsPerAccount", Kind::Count),
    limit("MaxSubmitJobsPerUser", Kind::Count),
    limit("MaxTRESMinsPerJob", Kind::Resources),
    limit("MaxTRESPerAccount", Kind::Resources),
    limit("MaxTRESPerJob", Kind::Resources),
    limit("MaxTRESPerNode", Kind::Resources),
    limit("MaxTRESPerUser", Kind::Resources),
    limit("MinTRESPerJob", Kind::Resources),
    limit("MaxWall", Kind::Time),
];

/// Slurm keeps the names of accounts and QOS in small letters.
pub fn is_name(text: &str) -> bool {
    (1..=64).contains(&text.len())
        && !text.starts_with('-')
        && text.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || "_-.".contains(c))
}

impl Key {
    /// `None` is the same as not set.
    pub fn read(self, text: &str) -> Result<Option<String>, Diagnostic> {
        let text = text.trim();
        if text.is_empty() {
            return Ok(None);
        }
        let wrong = || Diagnostic::error(format!("`{}` must be {}", self.name, self.kind.what()));
        let value = match self.kind {
            Kind::Time => match TimeLimit::parse_unambiguous(text)? {
                TimeLimit::Unlimited => return Ok(None),
                limit => limit.to_string(),
            },
            kind => kind.spell(text).ok_or_else(wrong)?,
        };
        Ok((value != self.unset).then_some(value))
    }

    /// The QOS that a value refers to.
    pub fn qos_in(self, value: &str) -> impl Iterator<Item = &str> {
        let has_names = self != PARENT && matches!(self.kind, Kind::Name | Kind::Names);
        value.split(',').filter(move |_| has_names)
    }

    pub fn resources_in(self, value: &str) -> impl Iterator<Item = &str> {
        let names = value.split(',').filter_map(|part| Some(part.split_once('=')?.0));
        names.filter(move |_| self.kind == Kind::Resources)
    }

    /// The argument of `sacctmgr modify`. A resource that it does not name would keep its limit.
    pub fn setting(self, old: Option<&str>, new: Option<&str>) -> String {
        let kept = self.resources_in(new.unwrap_or_default()).collect_vec();
        let gone = self.resources_in(old.unwrap_or_default()).filter(|it| !kept.contains(it));
        let value = new.map(String::from).into_iter().chain(gone.map(|it| format!("{it}=-1")));
        match value.format(",").to_string() {
            value if value.is_empty() => format!("{}={}", self.name, self.clear),
            value => format!("{}={value}", self.name),
        }
    }
}

impl Kind {
    fn what(self) -> String {
        match self {
            Self::Count => "a whole number".into(),
            Self::Share => "a whole number, or `parent`".into(),
            Self::Factor => "a number such as 0.5".into(),
            Self::Seconds => "a number of seconds".into(),
            Self::Time => "a time".into(),
            Self::Resources => "a list of resources, such as `gres/gpu=8,cpu=64,mem=500G`".into(),
            Self::Name => "one name".into(),
            Self::Names => "a list of names".into(),
            Self::Words(words) => format!("some of {}", words.join(", ")),
        }
    }

    fn spell(self, text: &str) -> Option<String> {
        let parts = text.split(',').map(str::trim);
        let count = |text: &str| text.parse::<u32>().ok().filter(|it| *it < 1 << 30);
        let list = |all: Option<Vec<&str>>| Some(all?.into_iter().sorted().dedup().join(","));
        match self {
            Self::Share if text.eq_ignore_ascii_case("parent") => Some("parent".into()),
            Self::Count | Self::Share => Some(count(text)?.to_string()),
            Self::Factor => {
                let factor = text.parse::<f64>().ok().filter(|it| (0.0..1e6).contains(it))?;
                Some(((factor * 1e6).round() / 1e6).to_string())
            }
            Self::Seconds => {
                let (days, clock) = text.split_once('-').unwrap_or(("0", text));
                let add = |sum: u32, part| sum.checked_mul(60)?.checked_add(count(part)?);
                let seconds = clock.split(':').try_fold(0, add)?;
                Some(count(days)?.checked_mul(86_400)?.checked_add(seconds)?.to_string())
            }
            Self::Time => None,
            Self::Resources => {
                let all: BTreeMap<_, _> = parts.map(resource).collect::<Option<_>>()?;
                Some(all.iter().map(|(name, amount)| format!("{name}={amount}")).join(","))
            }
            Self::Name => is_name(text).then(|| text.into()),
            Self::Names => list(parts.map(|it| is_name(it).then_some(it)).collect()),
            Self::Words(known) => {
                let find = |word| known.iter().copied().find(|it| it.eq_ignore_ascii_case(word));
                list(parts.map(find).collect())
            }
        }
    }
}

/// Reads a list of resources, such as `cpu=4,mem=1.5G`.
pub fn amounts(list: &str) -> BTreeMap<String, u64> {
    list.split(',').filter_map(resource).collect()
}

/// Memory is counted in MiB.
fn resource(text: &str) -> Option<(String, u64)> {
    let (name, amount) = text.split_once('=')?;
    let (name, amount) = (name.trim().to_ascii_lowercase(), amount.trim().to_ascii_uppercase());
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-./:".contains(c);
    if name.is_empty() || !name.chars().all(is_plain) {
        return None;
    }
    let units = if matches!(&*name, "mem" | "vmem") { "MGTP" } else { "" };
    let scaled = units.chars().zip(0..).find_map(|(unit, power)| {
        let amount = amount.strip_suffix(unit)?.parse::<f64>().ok()? * 1024f64.powi(power);
        (0.0..1e15).contains(&amount).then_some(amount as u64)
    });
    Some((name, scaled.or_else(|| amount.parse().ok().filter(|it| *it < 1 << 62))?))
}
