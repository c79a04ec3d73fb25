//! The files that a throwaway slurmctld runs on: the new ones, less what needs the network.

use std::sync::{Arc, LazyLock};

use itertools::Itertools;
use regex::{Captures, Regex};

use crate::slurm::overlay::{Setting, lay_over};
use crate::slurm::{Conf, File, Parsed, keys};

/// The sandbox's own address and folder, which its script sets up.
pub const ADDRESS: &str = "192.0.2.1";
pub const FOLDER: &str = "/run/rehearsal";

/// No route leads there.
const NOWHERE: &str = "192.0.2.2";

/// slurmdbd is out of reach, and the state's copy of its data is minutes old or missing. So the
/// rehearsal runs without accounting, and `lint` and `harm` answer for the keys that need it.
const OF_ACCOUNTING: [&str; 4] = [
    "AccountingStorageType",
    "AccountingStorageEnforce",
    "AccountingStorageTRES",
    "AccountingStorageExternalHost",
];

static NAMES_IN_DATABASE: LazyLock<Regex> = LazyLock::new(|| {
    let keys = "QOS|(?:Allow|Deny)(?:QOS|Accounts)|(TRESBillingWeights|PriorityWeightTRES)";
    Regex::new(&format!(r#"(?im)(^|[ \t])(?:{keys})[ \t]*=[ \t]*("[^"\n]*"|[^\s#]+)"#))
        .expect("the pattern is constant")
});

/// Each file of /etc/slurm, by its name. Every line of slurm.conf keeps its number.
pub fn files(config: &Parsed) -> Vec<(&str, Arc<str>)> {
    let conf = &config.files.slurm;
    let is_included = |name: &str| conf.includes().iter().any(|it| it.value.ends_with(name));
    let staged = config.text.iter().filter_map(|(name, text)| {
        let text = match File::named(name) {
            Some(File::Slurmdbd) => return None,
            Some(File::Slurm) => lay_over(&without_database(text), File::Slurm, &settings(conf)),
            None if is_included(name) => {
                let aside = settings(conf).into_iter().map(|it| Setting { value: None, ..it });
                lay_over(&without_database(text), File::Slurm, &aside.collect_vec())
            }
            _ => Arc::clone(text),
        };
        Some((name, text))
    });
    staged.collect()
}

/// Lines for /etc/hosts. slurmctld takes a node out whose name does not resolve, and has no DNS.
pub fn hosts(conf: &Conf) -> String {
    let names = conf
        .nodes()
        .iter()
        .map(|(name, node)| node.get("NodeAddr").or(node.get("NodeHostname")).unwrap_or(name));
    // A line is read whole for each lookup, and many short ones cost more.
    let lines = names.chunks(32).into_iter().map(|mut names| names.join(" ")).collect_vec();
    lines.iter().map(|names| format!("{NOWHERE} {names}\n")).join("")
}

fn settings(conf: &Conf) -> Vec<Setting> {
    // Nothing may start a job or give up on a node, so whatever happens is the files' doing.
    let scheduling = ["sched_interval=-1,bf_interval=-1"].into_iter();
    let scheduling = scheduling.chain(conf.get("SchedulerParameters")).join(",");
    let set = [
        ("SlurmctldHost", format!("localhost({ADDRESS})")),
        ("SchedulerParameters", scheduling),
        ("SlurmdTimeout", "0".into()),
        ("StateSaveLocation", format!("{FOLDER}/state")),
        ("SlurmctldPidFile", format!("{FOLDER}/own/pid")),
        ("SlurmctldLogFile", format!("{FOLDER}/own/log")),
        ("SlurmctldDebug", "info".into()),
    ];
    let unset = ["SlurmctldAddr", "AuthInfo", "SlurmSchedLogFile", "SlurmSchedLogLevel"];
    let unset = unset.iter().chain(&OF_ACCOUNTING).chain(keys::CONTROLLERS.iter());
    let unset = unset.map(|&key| (key, None));
    // The sandbox has only an IPv4 address.
    let network = conf.get("CommunicationParameters").unwrap_or_default().split(',');
    let network = network.filter(|it| !it.eq_ignore_ascii_case("DisableIPv4")).join(",");
    let network = ("CommunicationParameters", Some(network).filter(|it| !it.is_empty()));
    // The other kinds write to a server or a file.
    let completion =
        conf.get("JobCompType").filter(|it| it.ends_with("lua") || it.ends_with("script"));
    let all = unset
        .chain([network, ("JobCompType", completion.map(Into::into))])
        .chain(set.map(|(key, value)| (key, Some(value))));
    all.map(|(key, value)| Setting { file: File::Slurm.name().into(), key: key.into(), value })
        .collect()
}

/// Takes out the QOS, the accounts, and the weights of resources such as `gres/gpu`.
fn without_database(text: &str) -> Arc<str> {
    let rewritten = NAMES_IN_DATABASE.replace_all(text, |found: &Captures| {
        let weights = found[3].trim_matches('"').split(',').filter(|it| !it.contains('/'));
        match (found.get(2), weights.collect_vec().join(",")) {
            (Some(key), weights) if !weights.is_empty() => {
                format!("{}{}=\"{weights}\"", &found[1], key.as_str())
            }
            _ => String::new(),
        }
    });
    rewritten.into()
}
