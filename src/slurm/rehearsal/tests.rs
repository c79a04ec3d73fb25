use super::*;
use crate::slurm::{Config, File, Parsed};

const BEGAN: i64 = 1000;

/// A line of the listing. `job` is its number, state, restarts, and when it was submitted.
fn listing(jobs: &[(u32, &str, u32, i64)]) -> Listing {
    let line = |(id, state, restarts, at): &(u32, &str, u32, i64)| {
        format!("job {id}|{id}|{state}|{restarts}|{at}|{BEGAN}|ann|{id}\n")
    };
    Listing::parse(&jobs.iter().map(line).join("")).unwrap()
}

fn ids(jobs: &[ListedJob]) -> String {
    jobs.iter().map(|job| &job.id).join(" ")
}

#[test]
fn only_what_the_copys_age_cannot_explain_is_a_loss() {
    for (live, rehearsed, is_ended) in [
        (("RUNNING", 0), ("COMPLETING", 0), true),
        (("PENDING", 0), ("NODE_FAIL", 0), true),
        (("SUSPENDED", 0), ("COMPLETING", 0), true),
        (("RUNNING", 0), ("PENDING", 1), true),
        (("RUNNING", 0), ("PENDING", 0), false),
        (("PENDING", 1), ("COMPLETING", 0), false),
        (("PENDING", 1), ("COMPLETING", 1), false),
        (("COMPLETING", 0), ("COMPLETING", 0), false),
        (("COMPLETED", 0), ("RUNNING", 0), false),
        (("RUNNING", 0), ("TIMEOUT", 0), false),
    ] {
        let [before, after] = [live, rehearsed].map(|(state, it)| listing(&[(7, state, it, 0)]));
        let losses = Losses::between(Some(&before), &after, BEGAN, "");
        assert_eq!(!losses.spares_jobs(), is_ended, "{live:?} -> {rehearsed:?}");
    }
}

#[test]
fn a_job_that_the_disk_lacks_counts_once_it_should_have_been_saved() {
    let live = listing(&[(1, "PENDING", 0, 900), (2, "PENDING", 0, 998), (3, "FAILED", 0, 900)]);
    assert_eq!(ids(&Losses::between(Some(&live), &listing(&[]), BEGAN, "").unsaved), "1");

    let task = Listing::parse("job 9|5|RUNNING|0|1|Unknown|ann|5_1").unwrap();
    let array = Listing::parse("job 5|5|PENDING|0|1|N/A|ann|5_[1-4]").unwrap();
    assert!(Losses::between(Some(&task), &array, BEGAN, "").spares_jobs());
}

#[test]
fn with_no_live_controller_a_job_that_has_just_ended_is_a_loss() {
    let rehearsed = "job 1|1|NODE_FAIL|0|1|1000|ann|1\njob 2|2|FAILED|0|1|400|ann|2";
    let losses = Losses::between(None, &Listing::parse(rehearsed).unwrap(), BEGAN, "");
    assert_eq!(ids(&losses.ended), "1");
}

#[test]
fn reservations_and_nodes_are_compared() {
    let live = Listing::parse("reservation -a,B the course\nnode a 0\nnode b 0\nnode c 5").unwrap();
    let rehearsed = Listing::parse("node a 1001\nnode c 1001").unwrap();
    let log = "error: Purging invalid reservation record the course\n\
               error: Purging invalid reservation record deleted";
    let losses = Losses::between(Some(&live), &rehearsed, BEGAN, log);
    assert_eq!(losses.reservations, ["the course"]);
    assert_eq!(losses.reserved_accounts["the course"], ["a", "b"]);
    assert_eq!([losses.stopped_nodes, losses.forgotten_nodes], [["a"], ["b"]]);
}

#[test]
fn the_staged_files_keep_their_line_numbers_and_need_no_database() {
    let text = "SlurmctldHost=a\nSlurmctldHost=b\nAccountingStorageType=accounting_storage/slurmdbd\n\
                PriorityWeightTRES=gres/gpu=9\nSchedulerParameters=bf_continue\nNodeName=n\n\
                PartitionName=p Nodes=n qos=high AllowQos=a,b TRESBillingWeights=\"GPU=4,gres/gpu=2\"\n";
    let mut config = Config::default();
    config.set(File::Slurm, Some(text.into()));
    config.set(File::Slurmdbd, Some("StoragePass=secret".into()));
    let parsed = Parsed::of(config);
    let [("slurm.conf", staged)] = &stage::files(&parsed)[..] else { panic!("it has other files") };
    assert_eq!(staged.lines().nth(6), Some("PartitionName=p Nodes=n TRESBillingWeights=\"GPU=4\""));

    let mut config = Config::default();
    config.set(File::Slurm, Some(staged.clone()));
    let conf = config.parse().slurm;
    assert_eq!(conf.controllers().iter().join(" "), "localhost(192.0.2.1)");
    assert!(!conf.uses_slurmdbd() && conf.get("PriorityWeightTRES").is_none());
    assert!(conf.has_word("SchedulerParameters", "bf_continue"));
}
