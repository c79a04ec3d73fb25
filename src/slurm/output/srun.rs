//! Reads what Slurm says about a test job, and about where it may run.

use itertools::Itertools;

use super::Fields;

const NO_ALLOCATION: &str = "Unable to allocate resources: ";
const BUSY: [&str; 2] = ["nodes are busy", "Immediate execution impossible"];
const NOT_THIS_USER: [&str; 5] = [
    "Invalid account",
    "Invalid qos",
    "not permitted to use this partition",
    "Access/permission denied",
    "violates accounting/QOS policy",
];
const HELD_BY_A_RULE: [&str; 6] = ["permitted", "Limit", "Assoc", "Account", "QOS", "Partition"];

pub struct Partition {
    pub name: String,
    pub state: String,
    /// At least 1.
    pub min_nodes: usize,
    pub max_nodes: Option<usize>,
}

impl Partition {
    pub fn of(name: &str, fields: &Fields) -> Self {
        let count = |key: &str| fields.get(key)?.parse::<usize>().ok();
        Self {
            name: name.into(),
            state: fields.get("State").cloned().unwrap_or_default(),
            min_nodes: count("MinNodes").unwrap_or(0).max(1),
            max_nodes: count("MaxNodes"),
        }
    }

    pub fn is_up(&self) -> bool {
        self.state == "UP"
    }
}

#[derive(Debug, PartialEq, Eq)]
pub enum Refusal {
    Busy,
    /// Another user may be admitted.
    NotThisUser(String),
}

/// The id in `srun: job 12 queued and waiting for resources`.
pub fn queued_job(stderr: &str) -> Option<&str> {
    stderr.lines().find_map(|line| Some(line.strip_prefix("srun: job ")?.split_once(" queued")?.0))
}

/// Why srun got no allocation, if that is no fault of the cluster. `held_by` is squeue's reason.
pub fn refusal(user: &str, stderr: &str, held_by: &str) -> Option<Refusal> {
    let (_, reason) = stderr.lines().find_map(|line| line.split_once(NO_ALLOCATION))?;
    let has_any = |text: &str, parts: &[&str]| parts.iter().any(|part| text.contains(part));
    if has_any(reason, &BUSY) {
        return Some(match has_any(held_by, &HELD_BY_A_RULE) {
            true => Refusal::NotThisUser(held_by.into()),
            false => Refusal::Busy,
        });
    }
    // That is DisableRootJobs. For anyone else, it is an account that the controller lacks.
    let is_root_barred = user == "root" && reason == "Invalid user id";
    let reason = reason.split(" (").next().unwrap_or(reason);
    (is_root_barred || has_any(reason, &NOT_THIS_USER)).then(|| Refusal::NotThisUser(reason.into()))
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
        let closed = |reason: &str| Some(Refusal::NotThisUser(reason.into()));
        for (said, held_by, expected) in [
            ("Requested nodes are busy", "Resources", Some(Refusal::Busy)),
            ("Requested nodes are busy", "ReqNodeNotAvail, Reserved", Some(Refusal::Busy)),
            ("Requested nodes are busy", "MaxMemPerLimit", closed("MaxMemPerLimit")),
            ("Access/permission denied", "", closed("Access/permission denied")),
            ("Requested node configuration is not available", "", None),
            ("Invalid user id", "", None),
        ] {
            let stderr = format!("srun: error: Unable to allocate resources: {said}\n");
            assert_eq!(refusal("user1", &stderr, held_by), expected, "{said}, {held_by}");
        }
    }
}
