//! Reads what Slurm says about a test job, and about where it may run.

use itertools::Itertools;

pub const PARTITIONS_COMMAND: &[&str] = &["scontrol", "--all", "--oneliner", "show", "partition"];
pub const CONFIG_COMMAND: &[&str] = &["scontrol", "show", "config"];

const NO_ALLOCATION: &str = "Unable to allocate resources: ";
const BUSY: [&str; 2] = ["nodes are busy", "Immediate execution impossible"];
const NOT_THIS_USER: [&str; 5] = [
    "Invalid account",
    "Invalid qos",
    "not permitted to use this partition",
    "Access/permission denied",
    "violates accounting/QOS policy",
];

pub struct Partition {
    pub name: String,
    pub state: String,
    /// At least 1.
    pub min_nodes: usize,
    pub max_nodes: Option<usize>,
}

impl Partition {
    pub fn is_up(&self) -> bool {
        self.state == "UP"
    }
}

pub fn parse_partitions(output: &str) -> Vec<Partition> {
    let partition = |line: &str| {
        let field = |key: &str| line.split_whitespace().find_map(|word| word.strip_prefix(key));
        let count = |key| field(key)?.parse::<usize>().ok();
        Some(Partition {
            name: field("PartitionName=")?.into(),
            state: field("State=")?.into(),
            min_nodes: count("MinNodes=").unwrap_or(0).max(1),
            max_nodes: count("MaxNodes="),
        })
    };
    output.lines().filter_map(partition).collect()
}

/// A plugin that `scontrol show config` names. Releases differ in how they say that there is none.
pub fn setting<'a>(config: &'a str, key: &str) -> Option<&'a str> {
    let mut pairs = config.lines().filter_map(|line| line.split_once('='));
    let value = pairs.find(|(name, _)| name.trim() == key)?.1.trim();
    (value != "(null)" && !value.ends_with("none")).then_some(value)
}

#[derive(Debug, PartialEq, Eq)]
pub enum Refusal {
    Busy,
    /// Another user may be admitted.
    NotThisUser(String),
}

/// Why srun got no allocation, if that is no fault of the cluster.
pub fn refusal(stderr: &str) -> Option<Refusal> {
    let (_, reason) = stderr.lines().find_map(|line| line.split_once(NO_ALLOCATION))?;
    let is_among = |texts: &[&str]| texts.iter().any(|text| reason.contains(text));
    if is_among(&BUSY) {
        return Some(Refusal::Busy);
    }
    let reason = reason.split(" (").next().unwrap_or(reason);
    is_among(&NOT_THIS_USER).then(|| Refusal::NotThisUser(reason.into()))
}

/// One line for a job that failed: its own last words, and srun's.
pub fn cause(stdout: &str, stderr: &str) -> String {
    let lines = stdout.lines().chain(stderr.lines()).map(str::trim);
    let lines = lines.filter(|line| !line.is_empty() && *line != "#");
    let (of_srun, own): (Vec<_>, Vec<_>) = lines.partition(|line| line.starts_with("srun: "));
    let errors = of_srun.iter().filter_map(|line| line.strip_prefix("srun: error: "));
    let cause = own.into_iter().tail(2).chain(errors.take(1)).unique().join("; ");
    if cause.is_empty() { "srun failed, and said nothing".into() } else { cause }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_or_closed_partition_is_told_from_a_broken_one() {
        let of =
            |reason| refusal(&format!("srun: error: Unable to allocate resources: {reason}\n"));
        assert_eq!(of("Requested nodes are busy"), Some(Refusal::Busy));
        assert_eq!(
            of(
                "Job violates accounting/QOS policy (job submit limit, user's size and/or time limits)"
            ),
            Some(Refusal::NotThisUser("Job violates accounting/QOS policy".into()))
        );
        assert_eq!(of("Requested node configuration is not available"), None);
        assert_eq!(refusal("the nodes are busy"), None);
    }

    #[test]
    fn no_plugin_has_two_spellings() {
        let config =
            "MpiDefault   = (null)\nPreemptType  = preempt/none\nSelectType = select/linear";
        let found = ["MpiDefault", "PreemptType", "SelectType"].map(|key| setting(config, key));
        assert_eq!(found, [None, None, Some("select/linear")]);
    }
}
