//! The settings of slurm.conf that Slurm takes one by one, and stops on together.

use itertools::Itertools;

use super::{Finding, Subject, error};
use crate::diagnostic::Diagnostic;
use crate::slurm::{Conf, File, Release, TimeLimit, values};

/// `Key` holds if the key is set to anything but `none`, and `Key=a|b` if its list has one of those.
/// `*` stands for any word.
type Condition = &'static str;

const PREEMPTS: Condition = "PreemptMode=REQUEUE|CANCEL|SUSPEND|ON";
const CONTAINS: Condition = "PrologFlags=Contain|X11|RunInJob";
const SHARES_NODES: Condition =
    "SelectTypeParameters=CR_Core_Memory|CR_Core|CR_CPU_Memory|CR_CPU|CR_Socket_Memory|CR_Socket";

/// The first of each pair needs the second.
const NEEDS: [(Condition, Condition); 18] = [
    ("CommunicationParameters=DisableIPv4", "CommunicationParameters=EnableIPv6"),
    ("GresTypes=mps|shard", "GresTypes=gpu"),
    ("GresTypes=mps|shard", "SelectType=select/cons_tres"),
    ("JobContainerType=job_container/tmpfs", CONTAINS),
    ("MaxNodeCount", "SelectType=select/cons_tres"),
    ("MCSParameters", "MCSPlugin=mcs/user|*"),
    ("MCSPlugin=mcs/group", "MCSParameters"),
    ("NamespaceType", CONTAINS),
    ("PreemptMode=SUSPEND|ON", "PreemptMode=GANG"),
    ("PreemptMode=WITHIN|PRIORITY", "PreemptType"),
    (PREEMPTS, "PreemptType"),
    ("PreemptType=preempt/qos|preempt/partition_prio", PREEMPTS),
    ("SelectType=select/cons_tres|select/cons_res", SHARES_NODES),
    ("SlurmctldParameters=enable_stepmgr", CONTAINS),
    ("SlurmSchedLogLevel=1", "SlurmSchedLogFile"),
    ("TaskPluginParam=OOMKillStep|SlurmdSpecOverride", "TaskPlugin=task/cgroup"),
    ("TaskPluginParam=SlurmdSpecOverride", "SelectType=select/cons_tres"),
    ("AccountingStorageType", "AccountingStorageType=accounting_storage/slurmdbd"),
];

const EXCLUDES: [(Condition, Condition); 8] = [
    ("JobAcctGatherParams=UsePSS", "JobAcctGatherParams=NoShared"),
    ("LaunchParameters=enable_nss_slurm", "LaunchParameters=disable_send_gids"),
    ("PreemptMode=GANG", "PreemptMode=WITHIN|PRIORITY"),
    ("PrologFlags=NoHold", CONTAINS),
    ("PrologFlags=X11", "ProctrackType=proctrack/linuxproc"),
    ("SelectType=select/linear", SHARES_NODES),
    ("SelectTypeParameters=CR_CPU|CR_CPU_Memory", "SelectTypeParameters=CR_ONE_TASK_PER_CORE"),
    ("TaskPluginParam=SlurmdOffSpec", "TaskPluginParam=SlurmdSpecOverride"),
];

/// A list may have only one of these.
const ALTERNATIVES: [Condition; 4] = [
    "PreemptMode=OFF|CLUSTER|REQUEUE|CANCEL|SUSPEND|ON",
    "SelectTypeParameters=CR_Core_Memory|CR_Core|CR_CPU_Memory|CR_CPU|CR_Socket_Memory|CR_Socket|CR_Memory",
    "TaskPluginParam=None|Sockets|Cores|Threads",
    "TaskPluginParam=autobind=none|autobind=sockets|autobind=cores|autobind=threads",
];

/// The most that `MaxJobId` can be.
const LAST_JOB_ID: u64 = 0x03ff_ffff;

struct Settings<'a> {
    conf: &'a Conf,
    release: Release,
}

pub(super) fn check(conf: &Conf, release: Release, found: &mut Vec<Finding>) {
    let settings = Settings { conf, release };
    // What Slurm does not know has its own finding, and would only lead to wrong advice here.
    let is_faulty = |condition: &Condition| {
        let mut errors = found.iter().filter(|it| it.diagnostic.is_error());
        errors.any(|it| {
            it.subject.partition.is_none() && it.subject.key.as_deref() == Some(key(condition))
        })
    };
    let problems = settings.problems().filter(|(about, _)| !about.iter().any(is_faulty));
    let findings = problems.filter_map(|(about, problem)| {
        let setting = about.iter().find_map(|condition| conf.setting(key(condition)))?;
        Some(Subject::file(File::Slurm).finding(setting, problem))
    });
    let findings = findings.collect_vec();
    found.extend(findings);
}

fn key(condition: Condition) -> &'static str {
    condition.split_once('=').map_or(condition, |(key, _)| key)
}

impl Settings<'_> {
    fn get(&self, key: &'static str) -> Option<&str> {
        self.conf.get(key).or_else(|| match key {
            "SelectTypeParameters" => {
                Some("CR_Core_Memory").filter(|_| self.holds("SelectType=cons_tres|cons_res"))
            }
            _ => values::default(File::Slurm.into(), key, self.release),
        })
    }

    /// Each way in which it holds, as `Key=word`.
    fn matches(&self, condition: Condition) -> impl Iterator<Item = String> {
        let bare = |word: &str| word.rsplit('/').next().unwrap_or(word).trim().to_lowercase();
        let (key, words) = condition.split_once('=').unwrap_or((condition, ""));
        let items = self.get(key).into_iter().flat_map(|list| list.split(','));
        let matching = items.filter(move |item| match words {
            "" => bare(item) != "none",
            _ => words.split('|').any(|word| word == "*" || bare(word) == bare(item)),
        });
        matching.map(move |item| format!("{key}={item}"))
    }

    fn holds(&self, condition: Condition) -> bool {
        self.matches(condition).next().is_some()
    }

    fn number(&self, key: &'static str) -> Option<u64> {
        values::number(self.get(key)?)
    }

    /// Each with the two conditions that it is about.
    fn problems(&self) -> impl Iterator<Item = ([Condition; 2], Diagnostic)> {
        let clash = |one: String, other: String| {
            error(format!("`{one}` cannot go with `{other}`"), "change one of the two")
        };
        // Only root may create the default file, in /var/log.
        let job_log = ("JobCompType=jobcomp/filetxt", "JobCompLoc");
        let needs = NEEDS.into_iter().chain((!self.holds("SlurmUser=root")).then_some(job_log));
        let lacking = needs.filter_map(|(cause, need)| {
            let message =
                format!("`{}` needs `{}`", self.matches(cause).next()?, need.split('|').next()?);
            let hint = match need.split_once('=') {
                Some((key, words)) => {
                    format!("give `{key}` {}", words.replace('|', " or ").replace('*', "another"))
                }
                None => format!("set `{need}` too"),
            };
            (!self.holds(need)).then(|| ([cause, need], error(message, hint)))
        });
        let linear_tree = ("SelectType=select/linear", "TopologyPlugin=topology/tree");
        let excludes =
            EXCLUDES.into_iter().chain((self.release >= Release::V24_05).then_some(linear_tree));
        let clashing = excludes.filter_map(move |(one, other)| {
            Some(([one, other], clash(self.matches(one).next()?, self.matches(other).next()?)))
        });
        let doubled = ALTERNATIVES.into_iter().filter_map(move |condition| {
            let (one, other) = self.matches(condition).next_tuple()?;
            Some(([condition; 2], clash(one, other)))
        });
        itertools::chain!(lacking, clashing, doubled, self.no_job_id(), self.endless_usage())
    }

    fn no_job_id(&self) -> Option<([Condition; 2], Diagnostic)> {
        let (first, last) = (self.number("FirstJobId")?, self.number("MaxJobId")?.min(LAST_JOB_ID));
        let message = format!("`FirstJobId` ({first}) is above `MaxJobId` ({last})");
        (first > last).then(|| {
            (["FirstJobId", "MaxJobId"], error(message, "lower the first, or raise the second"))
        })
    }

    fn endless_usage(&self) -> Option<([Condition; 2], Diagnostic)> {
        let about @ [half_life, reset] = ["PriorityDecayHalfLife", "PriorityUsageResetPeriod"];
        let is_endless = self.get(half_life)?.parse() == Ok(TimeLimit::Minutes(0))
            && self.conf.get(reset).is_none();
        let message = format!("`{half_life}=0` needs `{reset}`");
        is_endless.then(|| (about, error(message, "set it, for example to MONTHLY")))
    }
}
