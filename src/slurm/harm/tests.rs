use itertools::Itertools;

use super::*;
use crate::diagnostic::Source;
use crate::slurm::accounting::{Subject, keys};
use crate::slurm::{File, output};

/// A policy as `slurm.conf's lines; SUBJECT Key=value ...; ...`, where a subject is `qos:NAME`,
/// an account, or `ann` for that user in `lab`. The partitions `low` and `high` share a node.
fn policy(text: &str) -> (Conf, Book) {
    let mut parts = text.split(';');
    let mut lines = parts.next().unwrap().replace('/', "\n").replace("preempt\n", "preempt/");
    for (name, rest) in [("low", ""), ("high", " PriorityTier=2")] {
        match lines.contains(&format!("{name}:")) {
            true => {
                lines =
                    lines.replace(&format!("{name}:"), &format!("PartitionName={name} Nodes=n1"))
            }
            false => lines += &format!("\nPartitionName={name} Nodes=n1{rest}"),
        }
    }
    let conf =
        Conf::parse(File::Slurm, &Source::new("slurm.conf", format!("NodeName=n1\n{lines}")));
    assert!(!conf.problems().has_errors(), "{text}");
    let mut book = Book::default();
    for entry in ["root", "lab", "ann", "qos:normal"].into_iter().chain(parts) {
        let mut words = entry.split_whitespace();
        let subject = match words.next().unwrap() {
            "ann" => Subject::User { name: "ann".into(), account: "lab".into() },
            name => name
                .strip_prefix("qos:")
                .map_or(Subject::Account(name.into()), |it| Subject::Qos(it.into())),
        };
        let limits = words.map(|word| {
            let (name, value) = word.split_once('=').unwrap();
            let key =
                keys::OF_QOS.iter().chain([&keys::PARENT]).find(|it| it.name == name).unwrap();
            (*key, key.read(value).unwrap().unwrap())
        });
        book.entries.insert(subject, limits.collect());
    }
    (conf, book)
}

/// Job 1 has 2 CPUs for another 50 minutes, job 2 is past its limit, and job 3 can never start.
/// Their account has used 500 CPU minutes.
fn workload() -> Workload {
    let squeue = "\
        1|RUNNING|ann|lab|normal|low|r|n1|1|9:30|1:00:00|7200|cpu=2,mem=1.50G,node=1|None|\n\
        2|RUNNING|bob|other|normal|high|(null)|n1|0|7:00|5:00|1000|cpu=1,mem=1G,node=1|None|\n\
        3|PENDING|ann|lab|normal|low|(null)||1|0:00|5:00|N/A|cpu=1|DependencyNeverSatisfied|\n";
    let usage = "ClusterName=c Account=lab UserName= Partition= Priority=0 ID=3 \
                 GrpWall=N(250.00) GrpTRES=cpu=N(2) GrpTRESMins=cpu=N(500),mem=N(9)\n";
    Workload {
        jobs: output::parse_terms(squeue, "|").unwrap(),
        reservations: output::parse_reservations("ReservationName=r EndTime=6000 Flags=").unwrap(),
        usage: output::parse_usage(usage),
    }
}

/// The jobs that come to harm, with `?` where that is only possible.
fn harmed(before: &str, after: &str) -> String {
    let (before, after) = (policy(before), policy(after));
    let [before, after] = [&before, &after].map(|(conf, book)| Policy { conf, book });
    let (change, workload) = (Transition { before, after }, workload());
    let harms = change.harms(&workload);
    assert!(harms.is_empty() || !change.risks().is_empty(), "nobody would look: {harms:?}");
    let ids = harms
        .iter()
        .map(|(harm, job)| format!("{}{}", job.id, if harm.is_expected { "" } else { "?" }));
    ids.sorted().join(" ")
}

#[test]
fn settings_that_end_jobs() {
    for (before, after, expected) in [
        ("OverTimeLimit=60", "", "1? 2"),
        ("", "OverTimeLimit=60", ""),
        ("OverTimeLimit=UNLIMITED", "OverTimeLimit=UNLIMITED/high: OverTimeLimit=9", "2"),
        ("OverTimeLimit=60/high: OverTimeLimit=60", "high: OverTimeLimit=60", "1?"),
        ("ResvOverRun=30", "ResvOverRun=19", "1"),
        ("ResvOverRun=30", "ResvOverRun=20", ""),
        ("", "InactiveLimit=60", "2?"),
        ("InactiveLimit=60", "", ""),
        ("", "JobAcctGatherParams=OverMemoryKill", "1 2"),
        ("", "DependencyParameters=kill_invalid_depend", "3"),
        ("", "DownNodes=n1", "1 2"),
        ("", "DownNodes=n1 State=DRAIN", ""),
        ("", "low: MaxTime=1", ""),
    ] {
        assert_eq!(harmed(before, after), expected, "{before} -> {after}");
    }
}

#[test]
fn limits_end_running_jobs_only_without_safe() {
    let enforcing = |text| format!("AccountingStorageEnforce=limits,qos/{text}");
    for (before, after, expected) in [
        ("", ";ann MaxTRESMinsPerJob=cpu=119", "1"),
        ("", ";ann MaxTRESMinsPerJob=cpu=120,gres/gpu=1", ""),
        ("", ";root MaxTRESMinsPerJob=mem=90000", "1"),
        ("", ";root MaxTRESMinsPerJob=cpu=9;lab MaxTRESMinsPerJob=cpu=999", ""),
        (";ann MaxTRESMinsPerJob=cpu=50", ";ann MaxTRESMinsPerJob=cpu=60", ""),
        ("", ";lab GrpTRESMins=cpu=600", "1"),
        ("", ";lab GrpTRESMins=cpu=601", ""),
        (";lab GrpTRESMins=cpu=601", ";lab GrpTRESMins=cpu=601;qos:normal UsageFactor=2", "1"),
        ("", ";lab GrpWall=300", "1"),
        ("", ";lab MaxWall=1 GrpJobs=0 GrpTRES=cpu=1", ""),
        (";top GrpWall=5", ";top GrpWall=5;lab Parent=top", "1"),
        (";lab GrpWall=5;qos:normal GrpWall=900", ";lab GrpWall=5", "1"),
        (";qos:cap GrpWall=5", "low: QOS=Cap;qos:cap GrpWall=5", "1"),
        ("", "low: QOS=cap;qos:cap GrpWall=5;qos:normal GrpWall=900 Flags=OverPartQOS", ""),
    ] {
        assert_eq!(harmed(&enforcing(before), &enforcing(after)), expected, "{before} -> {after}");
    }
    let safe = "AccountingStorageEnforce=limits,Safe;lab GrpWall=5";
    assert_eq!(harmed(&enforcing(""), safe), "");
    assert_eq!(harmed(safe, &enforcing(";lab GrpWall=5")), "1");
}

#[test]
fn preemption_counts_for_the_jobs_that_it_newly_reaches() {
    let by_tier = |rest| format!("PreemptType=preempt/partition_prio/PreemptMode={rest}");
    let by_qos = |rest| format!("PreemptType=preempt/qos/PreemptMode=REQUEUE;{rest}");
    for (before, after, expected) in [
        (String::new(), by_tier("CANCEL"), "1"),
        (String::new(), by_tier("CANCEL/low: PreemptMode=off"), ""),
        (by_tier("SUSPEND,GANG"), by_tier("REQUEUE"), "1"),
        (by_tier("CANCEL"), by_tier("REQUEUE"), ""),
        (by_tier("CANCEL"), by_tier("CANCEL/low: PriorityTier=3"), "2"),
        (by_tier("CANCEL/low: GraceTime=60"), by_tier("CANCEL"), "1?"),
        (String::new(), by_qos("qos:top"), ""),
        (by_qos("qos:top"), by_qos("qos:top Preempt=normal"), "1 2"),
        (by_qos("qos:top"), by_qos("qos:normal PreemptMode=within"), "1 2"),
        (String::new(), "PreemptMode=GANG/low: OverSubscribe=FORCE".into(), "1"),
        (String::new(), "PreemptMode=GANG/low: OverSubscribe=FORCE:1".into(), ""),
    ] {
        assert_eq!(harmed(&before, &after), expected, "{before} -> {after}");
    }
}
