//! The settings of slurm.conf and cgroup.conf that Slurm takes one by one, and stops on together.

use itertools::Itertools;

use super::{Finding, Subject, error};
use crate::diagnostic::Diagnostic;
use crate::slurm::{Conf, ConfSet, Release, Setting, TimeLimit, values};

/// `Key` holds if the key is set to anything but `none`, and `Key=a|b` if its list has one of those.
/// `*` stands for any word.
type Condition = &'static str;

const PREEMPTS: Condition = "PreemptMode=REQUEUE|CANCEL|SUSPEND|ON";
const CONTAINS: Condition = "PrologFlags=Contain|X11|RunInJob";
const SHARES_NODES: Condition =
    "SelectTypeParameters=CR_Core_Memory|CR_Core|CR_CPU_Memory|CR_CPU|CR_Socket_Memory|CR_Socket";
const CONS_TRES: Condition = "SelectType=select/cons_tres";
const TASK_CGROUP: Condition = "TaskPlugin=task/cgroup";
const CHECKS_STATES: Condition = "HealthCheckNodeState=ANY|ALLOC|CYCLE|IDLE|MIXED|NONDRAINED_IDLE";

#[rustfmt::skip]
const RULES: &[Rule] = &[
    needs("AccountingStorageType", "AccountingStorageType=accounting_storage/slurmdbd"),
    // No job could have any memory.
    excludes("AllowedRAMSpace=0", "ConstrainRAMSpace=yes|true|1"),
    excludes("MaxRAMPercent=0", "ConstrainRAMSpace=yes|true|1"),
    excludes("CgroupPlugin=disabled", TASK_CGROUP),
    excludes("CgroupPlugin=disabled", "ProctrackType=proctrack/cgroup"),
    excludes("CgroupPlugin=disabled", "JobAcctGatherType=jobacct_gather/cgroup"),
    needs("CommunicationParameters=DisableIPv4", "CommunicationParameters=EnableIPv6"),
    needs("GresTypes=mps|shard", "GresTypes=gpu"),
    needs("GresTypes=mps|shard", CONS_TRES),
    excludes("HealthCheckNodeState=START_ONLY|REBOOT_ONLY", CHECKS_STATES).since(Release::V26_05),
    excludes("JobAcctGatherParams=UsePSS", "JobAcctGatherParams=NoShared"),
    excludes("JobAcctGatherParams=OverMemoryKill", "ConstrainRAMSpace=yes|true|1").when(TASK_CGROUP),
    excludes("JobAcctGatherParams=OverMemoryKill", "ConstrainSwapSpace=yes|true|1").when(TASK_CGROUP),
    // Only root may create the default file, in /var/log.
    needs("JobCompType=jobcomp/filetxt", "JobCompLoc").unless("SlurmUser=root"),
    needs("JobContainerType=job_container/tmpfs", CONTAINS),
    excludes("LaunchParameters=enable_nss_slurm", "LaunchParameters=disable_send_gids"),
    needs("MaxNodeCount", CONS_TRES),
    needs("MCSParameters", "MCSPlugin=mcs/user|*"),
    needs("MCSPlugin=mcs/group", "MCSParameters"),
    needs("NamespaceType", CONTAINS),
    one_of("PreemptMode=OFF|CLUSTER|REQUEUE|CANCEL|SUSPEND|ON"),
    needs("PreemptMode=SUSPEND|ON", "PreemptMode=GANG"),
    excludes("PreemptMode=GANG", "PreemptMode=WITHIN|PRIORITY"),
    needs("PreemptMode=REQUEUE|CANCEL|SUSPEND|ON|WITHIN|PRIORITY", "PreemptType"),
    needs("PreemptType=preempt/qos|preempt/partition_prio", PREEMPTS),
    excludes("PrologFlags=NoHold", CONTAINS),
    excludes("PrologFlags=X11", "ProctrackType=proctrack/linuxproc"),
    needs("SelectType=select/cons_tres|select/cons_res", SHARES_NODES),
    excludes("SelectType=select/linear", SHARES_NODES),
    excludes("SelectType=select/linear", "TopologyPlugin=topology/tree").since(Release::V24_05),
    one_of(SHARES_NODES),
    excludes("SelectTypeParameters=CR_Memory", SHARES_NODES),
    excludes("SelectTypeParameters=CR_CPU|CR_CPU_Memory", "SelectTypeParameters=CR_ONE_TASK_PER_CORE"),
    needs("SlurmctldParameters=enable_stepmgr", CONTAINS).since(Release::V24_05),
    needs("SlurmSchedLogLevel=1", "SlurmSchedLogFile"),
    one_of("TaskPluginParam=None|Sockets|Cores|Threads"),
    one_of("TaskPluginParam=autobind=none|autobind=sockets|autobind=cores|autobind=threads"),
    needs("TaskPluginParam=OOMKillStep|SlurmdSpecOverride", TASK_CGROUP),
    needs("TaskPluginParam=SlurmdSpecOverride", CONS_TRES),
    excludes("TaskPluginParam=SlurmdOffSpec", "TaskPluginParam=SlurmdSpecOverride"),
];

/// The most that `MaxJobId` can be.
const LAST_JOB_ID: u64 = 0x03ff_ffff;

struct Rule {
    cause: Condition,
    relation: Relation,
    other: Condition,
    since: Release,
    /// A third condition, and whether it must hold or must not.
    scope: Option<(Condition, bool)>,
}

enum Relation {
    Needs,
    Excludes,
    /// The list may have only one of the words.
    Once,
}

const fn needs(cause: Condition, other: Condition) -> Rule {
    Rule { cause, relation: Relation::Needs, other, since: Release::OLDEST, scope: None }
}

const fn excludes(cause: Condition, other: Condition) -> Rule {
    Rule { relation: Relation::Excludes, ..needs(cause, other) }
}

const fn one_of(words: Condition) -> Rule {
    Rule { relation: Relation::Once, ..needs(words, words) }
}

impl Rule {
    const fn since(self, since: Release) -> Self {
        Self { since, ..self }
    }

    const fn when(self, condition: Condition) -> Self {
        Self { scope: Some((condition, true)), ..self }
    }

    const fn unless(self, condition: Condition) -> Self {
        Self { scope: Some((condition, false)), ..self }
    }

    fn broken_by(&self, settings: &Settings) -> Option<Problem> {
        let mut causes = settings.matches(self.cause);
        let cause = causes.next().filter(|_| settings.release >= self.since)?;
        if self.scope.is_some_and(|(condition, holds)| settings.holds(condition) != holds) {
            return None;
        }
        let clash = |other: String| {
            let hint = "change one of the two. `null` removes one of slurmforge's defaults.";
            error(format!("`{cause}` cannot go with `{other}`"), hint)
        };
        let diagnostic = match self.relation {
            Relation::Needs => (!settings.holds(self.other)).then(|| lack(&cause, self.other))?,
            Relation::Excludes => clash(settings.matches(self.other).next()?),
            Relation::Once => clash(causes.next()?),
        };
        Some(Problem { keys: [self.cause, self.other].map(key), diagnostic })
    }
}

fn lack(cause: &str, need: Condition) -> Diagnostic {
    let first = need.split('|').next().unwrap_or(need);
    let hint = match need.split_once('=') {
        Some((key, words)) => {
            format!("give `{key}` {}", words.replace('|', " or ").replace('*', "another"))
        }
        None => format!("set `{need}` too"),
    };
    error(format!("`{cause}` needs `{first}`"), hint)
}

fn key(condition: Condition) -> &'static str {
    condition.split_once('=').map_or(condition, |(key, _)| key)
}

struct Problem {
    keys: [&'static str; 2],
    diagnostic: Diagnostic,
}

struct Settings<'a> {
    files: [&'a Conf; 2],
    release: Release,
}

pub(super) fn check(files: &ConfSet, release: Release, found: &mut Vec<Finding>) {
    let settings = Settings { files: [&files.slurm, &files.cgroup], release };
    // What Slurm does not know has its own finding, and would only lead to wrong advice here.
    let errors =
        found.iter().filter(|it| it.diagnostic.is_error() && it.subject.partition.is_none());
    let faulty = errors.filter_map(|it| it.subject.key.clone()).collect_vec();
    let broken = RULES.iter().filter_map(|rule| rule.broken_by(&settings));
    let problems = itertools::chain!(broken, settings.no_job_id(), settings.endless_usage());
    for Problem { keys, diagnostic } in problems {
        // A setting that only spells out Slurm's default is the less likely mistake.
        let written = keys.iter().filter_map(|key| settings.written(key));
        let blamed = written.min_by_key(|(conf, setting)| {
            let meaning = |value| values::meaning(conf.file().into(), &setting.key, value, release);
            meaning(Some(&setting.value)) == meaning(None)
        });
        if let Some((conf, setting)) = blamed
            && !faulty.iter().any(|key| keys.contains(&&**key))
        {
            found.push(Subject::file(conf.file()).finding(setting, diagnostic));
        }
    }
}

impl Settings<'_> {
    fn written(&self, key: &str) -> Option<(&Conf, &Setting)> {
        self.files.iter().find_map(|conf| Some((*conf, conf.setting(key)?)))
    }

    fn get(&self, key: &'static str) -> Option<&str> {
        self.written(key).map(|(_, setting)| &*setting.value).or_else(|| match key {
            "SelectTypeParameters" => {
                self.holds("SelectType=cons_tres|cons_res").then_some("CR_Core_Memory")
            }
            _ => values::default(self.files[0].file().into(), key, self.release),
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

    fn no_job_id(&self) -> Option<Problem> {
        let keys = ["FirstJobId", "MaxJobId"];
        let [first, last] = keys.map(|key| values::number(self.get(key)?));
        let (first, last) = (first?, last?.min(LAST_JOB_ID));
        let message = format!("`FirstJobId` ({first}) is above `MaxJobId` ({last})");
        let diagnostic = error(message, "lower the first, or raise the second");
        (first > last).then_some(Problem { keys, diagnostic })
    }

    fn endless_usage(&self) -> Option<Problem> {
        let keys @ [half_life, reset] = ["PriorityDecayHalfLife", "PriorityUsageResetPeriod"];
        let never_decays = self.get(half_life)?.parse() == Ok(TimeLimit::Minutes(0));
        let diagnostic = lack("PriorityDecayHalfLife=0", reset);
        (never_decays && self.written(reset).is_none()).then_some(Problem { keys, diagnostic })
    }
}
