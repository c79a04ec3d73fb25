//! Sites' files, each under a line `== HOSTS FILE`, and the inventories that they become.

use std::collections::HashMap;

use itertools::Itertools;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::RngSeed;

use super::Import;
use super::convert::{convert, lay_out};
use super::machines::Machines;
use super::survey::Survey;
use super::testing::{look, report};
use crate::cluster::goal::layout::Kept;
use crate::diagnostic::{Diagnostics, Source};
use crate::slurm::output::{parse_node_fields, parse_partitions};
use crate::slurm::{self, ConfSet, File, Release, hostlist};

const OLD_CAMPUS: &str = include_str!("tests/old-campus.txt");
const GPU_POD: &str = include_str!("tests/gpu-pod.txt");

const SMALL: &str = "\
== ctl slurm.conf
ClusterName=lab
SlurmctldHost=ctl
SlurmUser=slurm
StateSaveLocation=/var/spool/slurmctld
NodeName=n[1-4] CPUs=4 RealMemory=1000
PartitionName=main Nodes=n[1-4] Default=YES MaxTime=60
";

/// The first host is the controller, and has slurmdbd if it has its file. A host with no file is down.
fn survey(site: &str, release: Release) -> Survey {
    let mut texts = HashMap::<String, HashMap<String, String>>::new();
    for section in site.split("== ").skip(1) {
        let (head, text) = section.split_once('\n').unwrap();
        let (hosts, name) = head.split_once(' ').unwrap();
        for host in hostlist::expand(hosts).unwrap() {
            texts.entry(host).or_default().insert(format!("/etc/slurm/{name}"), text.into());
        }
    }
    let look_at = |host: &str| {
        let files = texts.get(host)?;
        let mut look = look(host, &|path| files.get(path).cloned());
        let own = files.iter().filter_map(|(path, text)| {
            Some((path.strip_prefix("/etc/slurm/")?.to_owned(), text.clone()))
        });
        look.site_files = own.filter(|(name, _)| File::named(name).is_none()).collect();
        look.neighbours = look.site_files.keys().cloned().collect();
        Some(look)
    };
    let controller = look_at(site.split(' ').nth(1).unwrap()).unwrap();
    let mut machines = Machines::of(&controller.files[&File::Slurm], &controller.name).unwrap();
    let slurmdbd = controller.files.get(&File::Slurmdbd).cloned();
    machines.entry(&controller.name).is_dbd = slurmdbd.is_some();
    machines.entry(&controller.name).is_login = true;
    for (key, machine) in &mut machines.all {
        machine.look = look_at(key);
        if machine.look.is_some() {
            machine.answers_as(key, Default::default());
        }
    }
    let (report, machines) =
        (report(&controller.files, release), machines.all.into_values().collect());
    Survey { report, controller, machines, slurmdbd, notes: Diagnostics::default() }
}

#[test]
fn a_sites_files_come_over_where_the_hosts_agree_on_them() {
    let site = format!(
        "{SMALL}Prolog=/etc/slurm/prolog.d/*\n== ctl job_submit.lua\nx = '{{{{'\n\
         == n[1-4] prolog.d/a\n#!/bin/sh\n== n[1-4] unused.sh\n#!/bin/sh\n\
         == n[1-3] mpi.conf\n== n4 mpi.conf\nPMIxDebug=1\n== ctl slurm.key\nsecret\n"
    );
    let shown = shown(&convert(&survey(&site, Release::V24_11)).unwrap());
    assert!(
        shown.contains("== slurm_files/job_submit.lua\nx = '{{'\n== slurm_files/prolog.d/a\n"),
        "{shown}"
    );
    assert!(shown.contains("stay as they are: mpi.conf, slurm.key"), "{shown}");
    assert!(!shown.contains("unused") && !shown.contains("stays where it is"), "{shown}");
}

fn shown(import: &Import) -> String {
    let files = import.files.iter().map(|(name, text)| format!("== {name}\n{text}")).join("");
    format!("{}\n{files}== notes\n{}\n", import.summary, notes(import))
}

fn notes(import: &Import) -> String {
    import
        .notes
        .iter()
        .map(|it| format!("{}{it}", if it.is_error() { "error: " } else { "" }))
        .join("\n")
}

fn rendered(import: &Import) -> ConfSet {
    let (kept, found) = (&Kept::default(), &mut Diagnostics::default());
    let (layout, templates) = lay_out(&import.files, kept, found).unwrap();
    templates.render(&layout).unwrap().parse()
}

fn imported(site: &str, release: Release) -> Import {
    let import = convert(&survey(site, release)).unwrap();
    let found = slurm::lint(&rendered(&import), release);
    assert!(!found.has_errors(), "{found}\n{}", shown(&import));
    import
}

#[test]
fn an_old_cluster_with_many_authors_becomes_a_tidy_inventory() {
    let text = shown(&imported(OLD_CAMPUS, Release::V22_05));
    assert!(!text.contains("correct-horse"));
    insta::assert_snapshot!(text);
}

#[test]
fn a_gpu_cluster_keeps_its_switches_devices_and_database() {
    let text = shown(&imported(GPU_POD, Release::V24_11));
    assert!(!text.contains("battery-staple"));
    insta::assert_snapshot!(text);
}

#[test]
fn what_was_changed_at_run_time_is_kept() {
    let mut survey = survey(SMALL, Release::V24_11);
    let line = |name, own: &str| {
        format!(
            "PartitionName={name} {own} AllowGroups=ALL AllowAccounts=ALL AllowQos=ALL AllocNodes=ALL \
             Default=NO QoS=N/A DefaultTime=NONE DisableRootJobs=NO ExclusiveUser=NO GraceTime=0 \
             Hidden=NO MaxNodes=UNLIMITED MaxTime=UNLIMITED MinNodes=0 LLN=NO PriorityTier=1 \
             OverSubscribe=NO OverTimeLimit=NONE PreemptMode=OFF State=UP TotalCPUs=16 \
             SelectTypeParameters=NONE JobDefaults=(null) DefMemPerNode=UNLIMITED TRES=cpu=16\n"
        )
    };
    let lines = line("course", "Nodes=n[3-4] JobDefaults=DefCpuPerGPU=2 DefMemPerCPU=100")
        + &line("main", "Nodes=n[1-3] Default=YES MaxTime=01:00:00 State=DRAIN");
    survey.report.partitions = parse_partitions(&lines).unwrap();
    let node =
        "NodeName=n4\n   AvailableFeatures=ssd\n   RealMemory=1 Weight=1\n   Reason=Weight=9";
    survey.report.nodes = parse_node_fields(node).unwrap();
    let central = [("DisableRootJobs", "No"), ("PreemptMode", "OFF")];
    survey.report.config.extend(central.map(|(key, value)| (key.into(), value.into())));

    let import = convert(&survey).unwrap();
    let slurm = rendered(&import).slurm;
    let members =
        (slurm.source().text().lines()).filter(|it| it.starts_with(['N', 'P']) && it.contains(' '));
    insta::assert_snapshot!(format!("{}\n{}", members.format("\n"), notes(&import)));
}

#[test]
fn what_an_inventory_cannot_say_is_an_error_with_its_line() {
    for (more, expected) in [
        (
            "NodeName=n5.lab CPUs=4\n",
            "slurm.conf:7:1: the inventory cannot express this, and would change it: remove n5.lab",
        ),
        (
            "== n[1-3] cgroup.conf\nConstrainCores=yes\n== n4 cgroup.conf\nConstrainCores=no\n",
            "cgroup.conf:1:1: n4: would get the other nodes' setting",
        ),
    ] {
        let import = convert(&survey(&format!("{SMALL}{more}"), Release::V24_11)).unwrap();
        assert!(
            notes(&import).contains(&format!("error: /etc/slurm/{expected}")),
            "{}",
            notes(&import)
        );
    }
    let missing = convert(&survey(&format!("{SMALL}Include gone.conf\n"), Release::V24_11));
    assert_eq!(
        missing.err().unwrap().to_string(),
        "/etc/slurm/slurm.conf:7:1: this file is missing"
    );
}

#[test]
fn names_that_a_hosts_file_would_misread_are_refused_with_their_line() {
    for (line, expected) in [
        ("NodeName=a.rack1,a.rack2", "the nodes a.rack1 and a.rack2 would be one host"),
        ("NodeName=a NodeAddr={{6*7}}", "`{{6*7}}` is no host's name"),
        ("NodeName={{6*7}}", "`{{6*7}}` is no host's name"),
        ("SlurmctldHost=b({{6*7}})", "`{{6*7}}` is no host's name"),
    ] {
        let conf = slurm::Conf::parse(File::Slurm, &Source::new("slurm.conf", line));
        let found = Machines::of(&conf, "ctl").err().unwrap();
        assert!(found.message.contains(expected) && found.place.is_some(), "{found}");
    }
}

#[test]
fn a_single_server_that_calls_itself_localhost_is_one_host() {
    let site = "== box slurm.conf\nClusterName=one\nSlurmctldHost=localhost\nNodeName=localhost\n\
                PartitionName=debug Nodes=ALL Default=YES\n";
    let import = imported(site, Release::V24_11);
    assert_eq!(notes(&import), "");
    assert!(
        shown(&import)
            .contains("[cpu_1]\nlocalhost ansible_host=box\n\n[cpu_nodes:children]\ncpu_1\n")
    );
}

#[test]
fn a_topology_that_variables_cannot_describe_is_kept_as_lines() {
    for lines in [
        "BlockName=b1 Nodes=n[1-2]\nBlockName=b2 Nodes=n[3-4]\nBlockSizes=2\n",
        "SwitchName=s1 Nodes=n[1-2]\nSwitchName=s2 Nodes=n[3-4]\n",
        "SwitchName=s1 Nodes=n[1-4] LinkSpeed=400\n",
        "SwitchName=rack:1 Nodes=n[1-4]\n",
        "SwitchName={{6*7}} Nodes=n[1-4]\n",
    ] {
        let import = imported(&format!("{SMALL}== ctl topology.conf\n{lines}"), Release::V24_11);
        assert!(rendered(&import).topology.unwrap().source().text().ends_with(lines));
    }
}

#[test]
fn cloud_and_future_nodes_keep_their_lines_and_get_no_host() {
    let more = "NodeName=burst[1-3] Gres=gpu:1 State=CLOUD\nNodeName=later1 State=FUTURE\n\
                PartitionName=wide Nodes=n1,burst[1-3]\n\
                == ctl gres.conf\nNodeName=burst[1-3] Name=gpu File=/dev/nvidia3\n";
    let import = imported(&format!("{SMALL}GresTypes=gpu\n{more}"), Release::V24_11);
    assert!(
        !import.notes.has_errors() && !shown(&import).contains("\nburst"),
        "{}",
        notes(&import)
    );
    assert_eq!(rendered(&import).slurm.partitions()["wide"].members().len(), 4);
}

const SETTINGS: [&str; 14] = [
    "SchedulerType=sched/builtin",
    "selecttypeparameters=cr_cpu",
    "TaskPlugin=task/none",
    "ProctrackType=proctrack/pgid",
    "ReturnToService=1",
    "PriorityType=priority/basic",
    "PriorityDecayHalfLife=14-0",
    "DefMemPerNode=512",
    "EnforcePartLimits=yes",
    "PreemptMode=OFF",
    "MailProg=\"/usr/bin/mail -s: \\#1\"",
    "Licenses=ansys:2,matlab:10",
    "SlurmctldPidFile=/var/run/slurmctld/slurmctld.pid",
    "AccountingStorageType=accounting_storage/slurmdbd\nAccountingStorageHost=central",
];
const OF_NODES: [&str; 7] = [
    "Sockets=2",
    "ThreadsPerCore=2",
    "realmemory=900",
    "Weight=7",
    "Features=a,no",
    "State=DRAIN",
    "TmpDisk=5",
];
const OF_PARTITIONS: [&str; 7] = [
    "MaxTime=36:00:00",
    "DefaultTime=10",
    "Hidden=true",
    "AllowGroups=a,b",
    "State=DOWN",
    "PreemptMode=off",
    "AllowAccounts=1.10",
];
/// A node's `Gres`, and its gres.conf.
const DEVICES: [(&str, &str); 5] = [
    ("", ""),
    (
        "Gres=gpu:a100:2",
        "Name=gpu Type=a100 File=/dev/nvidia0\nName=gpu Type=a100 File=/dev/nvidia1\n",
    ),
    ("Gres=gpu:a100:2", "Name=gpu Type=a100 File=/dev/nvidia[2-3] Flags=nvidia_gpu_env\n"),
    ("Gres=gpu", "AutoDetect=nvml\n"),
    (
        "Gres=gpu:4090:1,mps:100",
        "Name=gpu Type=4090 File=/dev/nvidia0\nName=mps Count=100 File=/dev/nvidia0\n",
    ),
];

fn site() -> impl Strategy<Value = String> {
    let some = |all: &'static [&'static str]| subsequence(all, 0..=all.len());
    let nodes = (
        select(&["[1-3]", "[08-11]", "7", "-[1,3]"][..]),
        some(&OF_NODES),
        select(&DEVICES[..]),
        any::<bool>(),
    );
    let partitions = (vec(any::<bool>(), 20), some(&OF_PARTITIONS));
    let cgroup = some(&["ConstrainCores=no", "ConstrainDevices=YES", "AllowedRAMSpace=99.5"]);
    (some(&SETTINGS), vec(nodes, 1..5), vec(partitions, 1..4), cgroup).prop_map(
        |(settings, nodes, partitions, cgroup)| {
            let mut conf = format!(
                "ClusterName=lab\nSlurmctldHost=ctl\nGresTypes=gpu,mps\nSelectType=select/cons_tres\n{}\n",
                settings.join("\n")
            );
            let (mut files, mut names) = (String::new(), Vec::new());
            for ((range, keys, (gres, devices), is_default), prefix) in nodes.into_iter().zip('a'..)
            {
                let (list, keys) = (format!("{prefix}{range}"), keys.join(" "));
                conf += &match is_default {
                    true => format!("NodeName=DEFAULT {keys}\nNodeName={list} {gres}\n"),
                    false => format!("NodeName={list} {keys} {gres}\n"),
                };
                files += &format!(
                    "== {list} gres.conf\n{devices}== {list} cgroup.conf\n{}\n",
                    cgroup.join("\n")
                );
                names.extend(hostlist::expand(&list).unwrap());
            }
            for ((is_member, keys), name) in partitions.into_iter().zip(["yes", "1.10", "p"]) {
                let members = names
                    .iter()
                    .zip(&is_member)
                    .filter(|(_, is_in)| **is_in)
                    .map(|(name, _)| name)
                    .join(",");
                let default = if name == "1.10" { "Default=YES" } else { "" };
                conf += &format!(
                    "PartitionName={name} Nodes=\"{members}\" {} {default}\n",
                    keys.join(" ")
                );
            }
            format!("== ctl slurm.conf\n{conf}{files}")
        },
    )
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn an_imported_inventory_renders_what_the_site_wrote(site in site(), release in select(&Release::KNOWN[..])) {
        let survey = survey(&site, release);
        let files = |name: &str| &survey.machines.iter().find(|it| it.name == name).unwrap().look.as_ref().unwrap().files;
        let mut written = ConfSet::parse(|_| None);
        written.slurm = survey.controller.files[&File::Slurm].clone();
        for name in written.slurm.nodes().keys() {
            written.cgroup = files(name)[&File::Cgroup].clone();
            written.node_gres.insert(name.clone(), files(name)[&File::Gres].clone());
        }
        let import = imported(&site, release);
        prop_assert_eq!(slurm::changes(&written, &rendered(&import), release), []);
        prop_assert_eq!(notes(&import), "");
    }
}
