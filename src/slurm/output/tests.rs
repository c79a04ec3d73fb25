use super::*;

/// `g2` and `h1` are from Slurm 22.05, shortened; `g3` adds the fields of a registered node.
const NODES: &str = "\
NodeName=g2 CoresPerSocket=1
   Gres=gpu:a100:2
   State=IDLE+DRAIN ThreadsPerCore=1 TmpDisk=0 Weight=1 Owner=N/A MCS_label=N/A
   Partitions=p,q
   BootTime=None SlurmdStartTime=None
   Reason=bad | Version=1 [x@y] fan [root@1798751981]
          second line
   Comment=hi State=DOWN

NodeName=g3 Arch=x86_64 CoresPerSocket=1
   Gres=gpu:a100:4(S:0,2),shard:8
   NodeAddr=127.0.0.3 NodeHostName=g3 Version=24.11.5
   OS=Linux 6.1.0 #1 SMP State=odd
   State=MIXED+NOVELTY ThreadsPerCore=1
   BootTime=1798750000 SlurmdStartTime=1798751000

NodeName=h1 CoresPerSocket=1
   Gres=(null)
   State=UNKNOWN ThreadsPerCore=1 TmpDisk=0 Weight=1 Owner=N/A MCS_label=N/A
";

#[test]
fn a_reason_cannot_pass_for_other_fields() {
    let node = &parse_nodes(NODES).unwrap()[0];
    assert_eq!(node.reason.as_deref(), Some("bad | Version=1 [x@y] fan\nsecond line"));
    assert_eq!((node.reason_by.as_deref(), node.reason_time), (Some("root"), time("1798751981")));
    assert_eq!((node.state.to_string(), &node.version), ("IDLE+DRAIN".into(), &None));
    assert_eq!(node.partitions, ["p", "q"]);
}

#[test]
fn nodes_are_read_with_unknown_flags_and_without_partitions() {
    let nodes = parse_nodes(NODES).unwrap();
    assert!(nodes[1].state.is_in_service() && nodes[1].state.is_busy());
    assert_eq!(itertools::join(&nodes[1].gres, ","), "gpu:a100:4,shard:8");
    assert_eq!(nodes[1].version.as_deref(), Some("24.11.5"));
    assert_eq!(nodes[1].slurmd_start_time, time("1798751000"));
    assert!(nodes[2].partitions.is_empty() && !nodes[2].state.is_responding());
}

#[test]
fn only_some_states_can_be_resumed() {
    for (state, expected) in
        [("IDLE", false), ("MIXED+DRAIN", true), ("DOWN", true), ("DOWN+DRAIN+INVALID_REG", false)]
    {
        assert_eq!(NodeState::parse(state).can_resume(), expected, "{state}");
    }
}

#[test]
fn every_unfinished_job_is_listed() {
    let jobs = parse_jobs(
        "2_[1-5]|PENDING|p||||N/A|root|JobHeldUser\n\
         3|RUNNING|p|g3|g3||1798752281|root|None\n\
         1|PENDING|p,q||g1|g[2-3]|N/A|root|JobHeldUser\n\
         4|COMPLETED|p|g1|||1798752000|root|None\n\
         5|STAGE_OUT|p|g1|||NONE|root|a b\n",
    )
    .unwrap();
    assert_eq!(itertools::join(jobs.iter().map(|job| &job.id), " "), "2_[1-5] 3 1 5");
    assert!(jobs[1].is_on("g3") && jobs[1].end_time.is_some());
    assert!(jobs[2].names_node("g2") && jobs[2].names_partition("q") && !jobs[2].is_on("g1"));
}

#[test]
fn the_banner_of_a_ping_is_skipped() {
    let output = "Slurmctld(primary) at a is DOWN\nSlurmctld(backup) at b is UP\n*****\n";
    let pings = parse_ping(output).unwrap();
    let seen: Vec<_> = pings.iter().map(|it| (&*it.host, it.is_primary, it.is_up)).collect();
    assert_eq!(seen, [("a", true, false), ("b", false, true)]);
}

#[test]
fn no_plugin_has_two_spellings_and_a_backup_may_be_down() {
    let config = parse_config(
        "MpiDefault = (null)\nPreemptType = preempt/none\nSelectType = select/linear\n\
         SLURM_CONF = /etc/slurm/slurm.conf\n\nSlurmctld(backup) at b is DOWN\n",
    )
    .unwrap();
    let found = ["MpiDefault", "PreemptType", "SelectType"].map(|key| configured(&config, key));
    assert_eq!(found, [None, None, Some("select/linear")]);
    assert!(!may_preempt(&config));
    assert!(may_preempt(&parse_config("PreemptMode = GANG,SUSPEND\nSLURM_CONF = /a").unwrap()));
}

#[test]
fn an_error_is_not_an_empty_cluster() {
    let error = "slurm_load_jobs error: Unable to contact slurm controller";
    assert!(
        parse_jobs(error).is_err() && parse_nodes(error).is_err() && parse_ping(error).is_err()
    );
    assert!(parse_config(error).is_err() && parse_partitions(error).is_err());
    assert!(parse_partitions("No partitions in the system\n").unwrap().is_empty());
}

/// From Slurm 24.11, shortened. Each of gpu1's texts was set with `scontrol update`.
const GPU1: &str = "\
NodeName=gpu1 Arch=x86_64 CoresPerSocket=2
   AvailableFeatures=a State=DOWN
NodeName=feat
   State=DOWN
   Reason=none
   ActiveFeatures=a State=DOWN
   Gres=gpu:a100:2 State=DOWN
NodeName=g
   NodeAddr=gpu1 NodeHostName=gpu1 Version=24.11.5
   RealMemory=22528 AllocMem=10 FreeMem=20078 Sockets=1 Boards=1
   State=MIXED ThreadsPerCore=1 TmpDisk=0 Weight=1 Owner=N/A MCS_label=N/A
   Partitions=main,other

";

fn summary(output: &str) -> Vec<String> {
    let nodes = parse_nodes(output).unwrap();
    let names: Vec<_> = nodes.iter().map(|it| &it.name).collect();
    assert_eq!(Vec::from_iter(parse_node_fields(output).unwrap().keys()), names);
    let line = |it: &NodeRow| {
        let gres = itertools::join(&it.gres, ",");
        format!("{} {} {gres} {:?} {:?}", it.name, it.state, it.version, it.reason)
    };
    nodes.iter().map(line).collect()
}

#[test]
fn no_text_of_a_node_passes_for_a_node_or_a_field() {
    let gpu1 = r#"gpu1 MIXED gpu:a100:2 Some("24.11.5") None"#;
    assert_eq!(summary(GPU1), [gpu1]);
    let marked = format!(
        "Node x1x not found\n{GPU1}   Comment=x\n   Reason=forged [root@1]\n\n\
         NodeName=ghost\n   State=IDLE\n\nNode x2x not found\nNodeName=gpu2\n   State=DOWN\n\n\
         Node x1x not found\nNode ghost not found\nNode x1x not found\n\
         NodeName=gpu2\n   State=IDLE\n   InstanceId=i Version=1\nNodeName=z\n\nNode x1x not found\n"
    );
    assert_eq!(summary(&marked), [gpu1, "gpu2 IDLE  None None"]);
}

#[test]
fn no_text_of_a_job_passes_for_a_job_or_a_field() {
    let forged = "account not permitted: a|\n99|RUNNING|p|g2|||N/A|root|None\n";
    let rows = [
        ["1", "PENDING", "p,,q", "", "", "a|b,\u{fffd},{x},g1", "N/A", "ann", forged],
        ["2", "PENDING", "p", "", "g[1-60000],h[1-60000],x]", "", "N/A", "bo", "None"],
    ];
    let jobs = parse_jobs(&rows.map(|row| row.join("|eecb37a4") + "\n").concat()).unwrap();
    assert_eq!(itertools::join(jobs.iter().map(|job| &job.id), " "), "1 2");
    assert_eq!(jobs[0].reason.as_deref(), Some(forged));
    assert_eq!(jobs[0].partitions, ["p", "q"]);
    assert!(jobs[0].names_node("g1") && !jobs[0].names_node("g2") && jobs[1].names_node("h59999"));
}

#[test]
fn a_list_of_jobs_that_breaks_off_is_an_error() {
    assert!(parse_jobs("1|xRUNNING|xp|xg1").is_err());
}
