//! `validate` refuses the settings on which the real slurmctld stops, and accepts the others.

use std::collections::BTreeSet;
use std::{env, fs};

use itertools::Itertools;
use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, index};
use rand::{RngExt, SeedableRng};
use serde_json::{Map, Value, json};

use super::lab::Lab;
use crate::support::{Run, Sandbox};

/// Set it to try every case, which takes some minutes.
const ALL_CASES: &str = "SLURMFORGE_TEST_ALL_SETTINGS";

const HOSTS: &str = "[slurm_controllers]\nctl1\n[gpu_nodes]\ngpu1\n";
const DATABASE: &str = "[slurm_dbd]\nctl1\n";

const FOREIGN_VALUES: [&str; 10] =
    ["-1", "0", "3", "1.5", "70000", "5000000000", "10G", "yes", "none", "soon"];

/// slurmctld starts with a mistake in one of these keys, and `validate` refuses it all the same.
const STRICTER: [&[&str]; 3] = [
    // slurmd or a user's command would stop.
    &["CliFilterPlugins", "JobContainerType", "MpiDefault", "ProctrackType", "TaskPlugin"],
    // Jobs would find no GPU or no id, or the wrong users would be kept out.
    &["GresTypes", "MaxJobId", "AllowAccounts", "DenyAccounts", "AllowQos", "DenyQos"],
    // Slurm would take it for another value, or only some releases let it pass.
    &[
        "ReconfigFlags",
        "SrunPortRange",
        "SuspendTime",
        "OverTimeLimit",
        "partition.PreemptMode",
        "PreemptExemptTime",
        "PriorityDecayHalfLife",
        "MemSpecLimit",
        "CoreSpecCount",
        "CPUSpecList",
        "AllocNodes",
        "TopologyPlugin",
        "PriorityWeightTRES",
        "TRESBillingWeights",
        "partition.QOS",
    ],
];

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Case {
    has_database: bool,
    /// Each key has its place in front, as in `partition.MaxTime`.
    settings: Vec<(String, String)>,
}

impl Case {
    fn parse(line: &str) -> Self {
        let settings = line.split(' ').filter_map(|word| word.split_once('='));
        Self {
            has_database: !line.starts_with("no-database"),
            settings: settings.map(|(key, value)| (key.into(), value.into())).collect(),
        }
    }

    fn last(&self) -> &(String, String) {
        self.settings.last().unwrap()
    }

    /// Itself, and what an admin might type in its place.
    fn variants(&self, others: &[Self], random: &mut StdRng) -> Vec<Self> {
        let (key, value) = self.last();
        let mut mistyped = value.clone();
        mistyped.remove(random.random_range(0..value.len()));
        let mut values = vec![value.clone(), mistyped, value.to_uppercase(), value.to_lowercase()];
        values.push(value.replace(',', ", "));
        values.extend(FOREIGN_VALUES.sample(random, 2).map(|it| it.to_string()));
        let alike = others.iter().map(Self::last).filter(|it| it.0 == *key && it.1 != *value);
        values.extend(alike.take(1).map(|(_, other)| format!("{value},{other}")));
        let (_, earlier) = self.settings.split_last().unwrap();
        let with = |earlier: &[_], value| Self {
            settings: [earlier, &[(key.clone(), value)]].concat(),
            ..*self
        };
        let changed = values.into_iter().filter(|it| !it.is_empty()).map(|it| with(earlier, it));
        changed.chain([with(&[], value.clone())]).collect()
    }

    fn at(&self, place: &str) -> Map<String, Value> {
        let own = self.settings.iter().filter_map(|(key, value)| {
            let (at, key) = key.split_once('.').unwrap_or(("", key));
            (at == place).then(|| (key.into(), json!(value)))
        });
        own.collect()
    }

    fn write_inventory(&self, sandbox: &Sandbox, folder: &str, release: &str) {
        let mut partition = self.at("partition");
        partition.insert("hosts".into(), json!("gpu_nodes"));
        let mut variables = json!({
            "slurm_version": release, "slurm_partitions": { "main": partition },
            "slurm_config": self.at(""), "slurm_node_config": self.at("node"),
            "cpus_per_node": 2, "memory_mb": 2048, "gpus_per_node": 2, "gpu_type": "a100",
        });
        if self.has_database {
            variables["slurm_qos"] = json!({ "short": {} });
            variables["slurm_accounts"] = json!({ "lab": { "users": ["root"] } });
        }
        let hosts = if self.has_database { [HOSTS, DATABASE].concat() } else { HOSTS.into() };
        sandbox.write(&format!("{folder}/hosts"), hosts);
        sandbox.write(&format!("{folder}/group_vars/all.yml"), variables.to_string());
    }

    /// What `validate` says, and the files that `apply` would write if it is content.
    fn render(&self, sandbox: &Sandbox, release: &str) -> (Run, Option<String>) {
        self.write_inventory(sandbox, "case", release);
        let verdict = sandbox.run(&["validate", "-i", "case"]);
        let text = (verdict.code == 0).then(|| {
            sandbox.run(&["render", "-i", "case", "--offline", "--out", "out"]).success();
            let text = sandbox.read("out/ctl1/etc/slurm/slurm.conf");
            fs::remove_dir_all(sandbox.path("out")).unwrap();
            text
        });
        (verdict, text)
    }

    /// As an admin would write it into a slurm.conf by hand. Of two equal keys, the last counts.
    fn add_to(&self, conf: &str) -> String {
        let pairs = |place| self.at(place).into_iter().map(|(key, value)| format!("{key}={value}"));
        let lines = conf.lines().map(|line| match line.split('=').next() {
            Some("NodeName") => format!("{line} {}", pairs("node").join(" ")),
            Some("PartitionName") => format!("{line} {}", pairs("partition").join(" ")),
            _ => line.into(),
        });
        lines.chain(pairs("")).map(|line| line + "\n").collect()
    }
}

/// In the order of settings.txt.
fn cases(seed: u64, count: usize) -> Vec<Case> {
    let lines = include_str!("settings.txt").lines();
    let written = lines.filter(|it| it.contains('=') && !it.starts_with('#')).map(Case::parse);
    let (written, mut random) = (written.collect_vec(), StdRng::seed_from_u64(seed));
    let all = written.iter().flat_map(|case| case.variants(&written, &mut random));
    let mut known = BTreeSet::new();
    let all = all.filter(|case| known.insert(case.clone())).collect_vec();
    let count = if env::var_os(ALL_CASES).is_some() { all.len() } else { count };
    index::sample(&mut random, all.len(), count).iter().sorted().map(|at| all[at].clone()).collect()
}

#[expect(clippy::print_stderr, reason = "`--nocapture` shows the figures")]
fn agrees_on(cases: &[Case], sandbox: &Sandbox, lab: &Lab, release: &str) {
    let plain = |has_database| Case { has_database, settings: Vec::new() };
    plain(true).write_inventory(sandbox, "inventory", release);
    lab.apply();
    lab.sh("gpu1", "systemctl stop slurmd");
    lab.sh("ctl1", "systemctl stop slurmctld");
    let confs = [false, true].map(|it| plain(it).render(sandbox, release).1.unwrap());
    let (mut archive, mut verdicts) = (tar::Builder::new(Vec::new()), Vec::new());
    for (number, case) in cases.iter().enumerate() {
        let (verdict, text) = case.render(sandbox, release);
        let by_hand = || case.add_to(&confs[usize::from(case.has_database)]);
        sandbox.write("slurm.conf", text.unwrap_or_else(by_hand));
        let name = format!("cases/{number:04}/slurm.conf");
        archive.append_path_with_name(sandbox.path("slurm.conf"), name).unwrap();
        verdicts.push(verdict);
    }
    let unpack = ["testbed", "exec", "-i", "inventory", "ctl1", "--", "tar", "xC", "/tmp"];
    sandbox.run_with_input(&unpack, archive.into_inner().unwrap()).success();
    let answers = lab.exec("ctl1", &["sh", "-c", include_str!("agreement.sh")]).stdout;

    let (mut stopped, mut stricter, mut left_to_plan, mut disputed) = (0, 0, 0, Vec::new());
    for ((case, verdict), answer) in cases.iter().zip(verdicts).zip_eq(answers.lines()) {
        let is_stricter = STRICTER.concat().iter().any(|key| case.last().0.ends_with(key))
            || verdict.stderr.contains("is octal to Slurm");
        let is_word = ["yes", "soon"].contains(&&*case.last().1);
        match (verdict.code, answer.starts_with("runs")) {
            (0, true) => {}
            (1, false) => stopped += 1,
            // A site may have a plugin of that name, so only `plan` can tell.
            (0, false) if is_word && answer.contains("cannot create") => left_to_plan += 1,
            (1, true) if is_stricter => stricter += 1,
            _ => disputed.push(format!(
                "{:?}, database {}\n  validate: {}\n  slurmctld {answer}",
                case.settings,
                case.has_database,
                verdict.stderr.lines().next().unwrap_or("valid")
            )),
        }
    }
    let figures = format!(
        "Slurm {release}: {} settings, {stopped} refused by both, {stricter} only by validate, \
         {left_to_plan} only by Slurm",
        cases.len()
    );
    eprintln!("{figures}");
    assert!(disputed.is_empty(), "{} disputed:\n{}", disputed.len(), disputed.join("\n"));
    assert!(stopped > cases.len() / 5 && stricter < cases.len() / 10, "{figures}");
}

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("inventory/hosts", [HOSTS, DATABASE].concat());
    sandbox
}

#[test]
fn validate_agrees_with_slurmctld() {
    let sandbox = sandbox();
    agrees_on(&cases(1, 320), &sandbox, &Lab::up(&sandbox, "ctl1", &[]), "24.11");
}

#[test]
fn validate_agrees_with_the_newer_slurmctld() {
    let sandbox = sandbox();
    let lab = Lab::up(&sandbox, "ctl1", &["--newer-slurm"]);
    agrees_on(&cases(2, 120), &sandbox, &lab, &lab.newer_release());
}
