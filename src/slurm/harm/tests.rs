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
            let mut all = itertools::chain!(keys::OF_QOS, keys::OF_ASSOCIATION, [&keys::PARENT]);
            let key = all.find(|it| it.name == name).unwrap();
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
    let squeue = &squeue.replace('\n', "0:00|(null)|1|1|1|1|0|(null)|N/A|N/A|N/A|N/A|\n");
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

/// What would strand a pending job of ann's, which asks for `asked` in place of the least.
fn stranding(asked: &str, edit: &str) -> String {
    const CLUSTER: &str = "Licenses=cad:4/AccountingStorageEnforce=safe,qos/\
        NodeName=g[1-2] CPUs=8 RealMemory=8192 Gres=gpu:a100:4 Features=ib,fast/\
        NodeName=g3 CPUs=4 RealMemory=4096 Gres=gpu:v100:2 Features=ib/\
        PartitionName=p Nodes=g[1-3] MaxTime=600/PartitionName=q Nodes=g3;lab QOS=normal,short";
    let columns = "id=7 state=PENDING user=ann account=lab qos=normal partition=p reservation=(null) \
        list= batch=1 used=0:00 time=2:00:00 end=N/A tres=cpu=1 reason=Resources least=0:00 \
        licenses=(null) most=1 nodes=1 cpus=1 mincpus=1 memory=0 constraint=(null) per-node=N/A \
        per-socket=N/A per-task=N/A per-job=N/A";
    let pairs = |text: &'static str| text.split_whitespace().filter_map(|it| it.split_once('='));
    let own = |key| asked.split(' ').find_map(|it| it.strip_prefix(key)?.strip_prefix('='));
    let line =
        pairs(columns).map(|(key, usual)| format!("{}~", own(key).unwrap_or(usual))).join("");
    let mut jobs = output::parse_terms(&line, "~").unwrap();
    let [named, excluded] = ["named", "excluded"].map(|key| own(key).unwrap_or_default());
    let listed = format!("7|PENDING|p||{named}|{excluded}|N/A|ann|None\n");
    output::add_named_nodes(&mut jobs, output::parse_jobs(&listed).unwrap().iter());

    let (old, new) = edit.split_once(" => ").unwrap();
    assert!(CLUSTER.contains(old), "{old}");
    let (before, after) = (policy(CLUSTER), policy(&CLUSTER.replace(old, new)));
    let [before, after] = [&before, &after].map(|(conf, book)| Policy { conf, book });
    let (change, workload) =
        (Transition { before, after }, Workload { jobs, ..Workload::default() });
    let causes = change.stranded(&workload).into_iter().map(|(harm, _)| harm.cause).join("");
    assert!(causes.is_empty() || change.may_strand(), "nobody would look: {causes}");
    causes.replace(" would strand pending", "").replace(" in partition p", "")
}

#[test]
fn a_pending_job_is_named_if_it_could_start_before_and_never_after() {
    let (smaller, slow) = ("Nodes=g[1-3] => Nodes=g3", "ib,fast => ib");
    let reserved = ";lab  => ;qos:short Flags=RequiresReservation;lab ";
    for (asked, edit, expected) in [
        ("", "MaxTime=600 => MaxTime=119", "MaxTime=119 of partition p"),
        ("", "MaxTime=600 => MaxTime=120", ""),
        ("least=1:00:00", "MaxTime=600 => MaxTime=60", ""),
        ("time=UNLIMITED", "MaxTime=600 => MaxTime=60", ""),
        ("time=20:00:00", "MaxTime=600 => MaxTime=60", ""),
        ("partition=p,q", "MaxTime=600 => MaxTime=60", ""),
        ("time=10:00:00", "MaxTime=600 => MaxTime=60", ""),
        ("tres=mem=8G", "8192 => 4096", ""),
        (
            "tres=cpu=4",
            ";lab  => ;ann GrpTRES=cpu=9;lab GrpTRES=cpu=3 ",
            "GrpTRES cpu=3 of account lab",
        ),
        ("tres=cpu=8 nodes=2", ";lab  => ;lab MaxTRESPerNode=cpu=4 ", ""),
        (
            "tres=cpu=8",
            ";lab  => ;lab MaxTRESPerNode=cpu=4 ",
            "MaxTRESPerNode cpu=4 of account lab",
        ),
        ("tres=mem=5G memory=5120M", "Licenses=cad:4 => MaxMemPerNode=4000", "MaxMemPerNode=4000"),
        ("tres=mem=5G memory=5120M", "MaxTime=600 => MaxMemPerNode=5120", ""),
        ("", ";lab  => ;lab MaxJobs=0 ", "MaxJobs=0 of account lab"),
        ("", ";lab  => ;ann MaxJobs=2;lab MaxJobs=0 ", ""),
        ("", ";lab  => ;ann GrpJobs=2;lab GrpJobs=0 ", "GrpJobs=0 of account lab"),
        ("most=3", "MaxTime=600 => MaxNodes=2", "MaxNodes=2 of partition p"),
        ("", "MaxTime=600 => AllowAccounts=other", "AllowAccounts=other of partition p"),
        ("", "MaxTime=600 => AllowAccounts=other,LAB", ""),
        ("", "MaxTime=600 => DenyQos=normal", "DenyQos=normal of partition p"),
        ("qos=normal,short", "MaxTime=600 => DenyQos=normal", ""),
        ("", "MaxTime=600 => ReqResv=YES", "ReqResv=YES of partition p"),
        ("nodes=2", smaller, "the lack of nodes"),
        ("named=g1", smaller, "the lack of nodes"),
        ("named=g[2-3]", smaller, ""),
        ("excluded=g3", smaller, "the lack of nodes"),
        ("mincpus=6 cpus=6", smaller, "the lack of nodes with 6 CPUs"),
        ("cpus=6", smaller, "the lack of CPUs"),
        ("tres=mem=5G memory=5120M", smaller, "the lack of nodes with 5120 MiB"),
        ("per-node=gres/gpu:3", smaller, "the lack of nodes with gpu:3"),
        ("per-node=gres:gpu:a100:1", "a100 => h100", "the lack of nodes with gpu:a100:1"),
        ("per-task=cpu=2,gres/gpu:a100=1", "a100 => h100", "the lack of nodes with gpu:a100:1"),
        ("per-job=gres/gpu:8", "a100:4 => a100:2", "the lack of gpu:8"),
        ("per-node=gres/gpu:2", "a100 => h100", ""),
        ("constraint=fast", slow, "the lack of nodes with `fast`"),
        ("constraint=fast|ib", slow, ""),
        ("constraint=ib|old&fast", slow, "the lack of nodes with `ib|old&fast`"),
        ("constraint=ib|(old&fast)", slow, ""),
        ("constraint=[(ib&fast)*2&ib*1] nodes=3", slow, "the lack of nodes with `(ib&fast)`"),
        ("constraint=given-by-hand", slow, ""),
        ("licenses=cad:3", "cad:4 => cad:2", "the lack of licenses for cad"),
        ("licenses=cad:2,db@server", "cad:4 => cad:2", ""),
        ("", ";lab  => ;lab MaxWall=60 ", "MaxWall=01:00:00 of account lab"),
        ("", ";lab  => ;ann MaxWall=200;lab MaxWall=60 ", ""),
        ("tres=cpu=4", ";lab  => ;lab GrpTRES=cpu=3 ", "GrpTRES cpu=3 of account lab"),
        ("qos=short", "normal,short => normal", "QOS=normal of account lab"),
        ("qos=normal,short", "normal,short => normal", "QOS=normal of account lab"),
        ("qos=normal,short", reserved, "RequiresReservation of QOS short"),
        ("qos=short reservation=course", reserved, ""),
    ] {
        assert_eq!(stranding(asked, edit), expected, "{asked}: {edit}");
    }
}

#[test]
fn a_reservation_keeps_its_partition_its_licenses_and_a_node() {
    const CLUSTER: &str = "Licenses=cad:4/NodeName=g[1-3]/PartitionName=p Nodes=g1";
    for (fields, (old, new), expected) in [
        ("Nodes=g3", ("g[1-3]", "g[1-2]"), "delete reservation r, which has only g3"),
        ("Nodes=g[2-3]", ("g[1-3]", "g[1-2]"), "reservation r would lose g3"),
        ("Nodes=g[1-3] Flags=MAINT,ALL_NODES", ("g[1-3]", "g[1-2]"), ""),
        ("Nodes=g1 PartitionName=p", ("=p ", "=q "), "which is in partition p"),
        ("Nodes=g1 PartitionName=(null)", ("=p ", "=q "), ""),
        ("Nodes=(null) Licenses=cad:3", ("cad:4", "cad:2"), "which has 3 of the license cad"),
        ("Nodes=(null) Licenses=cad:2,db@server", ("cad:4", "cad:2"), ""),
    ] {
        let (before, after) = (policy(CLUSTER), policy(&CLUSTER.replace(old, new)));
        let [before, after] = [&before, &after].map(|(conf, book)| Policy { conf, book });
        let change = Transition { before, after };
        let reservations =
            output::parse_reservations(&format!("ReservationName=r {fields}")).unwrap();
        let found = change.lost_reservations(&Workload { reservations, ..Workload::default() });
        let found = found.iter().map(|it| &it.message).join("");
        assert!(
            found.ends_with(expected) && found.is_empty() == expected.is_empty(),
            "{fields}: {found}"
        );
        assert!(change.may_cost_reservation());
    }
}
