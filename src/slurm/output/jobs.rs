//! `squeue`.

use anyhow::Result;
use itertools::Itertools;
use jiff::Timestamp;

use super::{EPOCH_TIMES, time, unexpected};
use crate::slurm::hostlist;

/// Lists every job, those in hidden partitions too. The variables that it unsets would hide some.
pub const JOBS_COMMAND: &[&str] = &[
    "env",
    "--unset=SQUEUE_ACCOUNT",
    "--unset=SQUEUE_LICENSES",
    "--unset=SQUEUE_NAMES",
    "--unset=SQUEUE_PARTITION",
    "--unset=SQUEUE_QOS",
    "--unset=SQUEUE_USERS",
    EPOCH_TIMES,
    "squeue",
    "--all",
    "--noheader",
    "--states=all",
    "--format=%i|%T|%P|%N|%n|%x|%e|%u|%r",
];

const FINISHED: [&str; 9] = [
    "BOOT_FAIL",
    "CANCELLED",
    "COMPLETED",
    "DEADLINE",
    "FAILED",
    "NODE_FAIL",
    "OUT_OF_MEMORY",
    "PREEMPTED",
    "TIMEOUT",
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum JobState {
    /// Held jobs too.
    Pending,
    Running,
    /// Its nodes read as idle, though it is still on them.
    Suspended,
    Completing,
    /// Any other state of an unfinished job, as Slurm names it.
    Other(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Job {
    /// Such as `17`, `17_3`, `17_[4-9]` or `17+1`.
    pub id: String,
    pub state: JobState,
    pub partitions: Vec<String>,
    /// Where it is now.
    pub nodes: Vec<String>,
    pub requested_nodes: Vec<String>,
    pub excluded_nodes: Vec<String>,
    /// When its time limit ends it. `None` if it has none, or no start is planned.
    pub end_time: Option<Timestamp>,
    pub user: String,
    /// Why it waits, such as `Resources` or `JobHeldUser`.
    pub reason: Option<String>,
}

impl Job {
    pub fn is_on(&self, node: &str) -> bool {
        self.nodes.iter().any(|name| name == node)
    }

    /// Whether it is on the node, asks for it or excludes it.
    pub fn names_node(&self, node: &str) -> bool {
        let mut wished = self.requested_nodes.iter().chain(&self.excluded_nodes);
        self.is_on(node) || wished.any(|name| name == node)
    }

    pub fn names_partition(&self, partition: &str) -> bool {
        self.partitions.iter().any(|name| name == partition)
    }
}

/// The jobs that have not finished.
pub fn parse_jobs(output: &str) -> Result<Vec<Job>> {
    let mut jobs = Vec::new();
    let names = |list| if list == "(null)" { Ok(Vec::new()) } else { hostlist::expand(list) };
    for line in output.lines().map(str::trim).filter(|line| !line.is_empty()) {
        let [id, state, partitions, nodes, requested, excluded, end, user, reason] =
            line.splitn(9, '|').collect_array().ok_or_else(|| unexpected("squeue", line))?;
        let state = match state {
            _ if FINISHED.contains(&state) => continue,
            "PENDING" => JobState::Pending,
            "RUNNING" => JobState::Running,
            "SUSPENDED" => JobState::Suspended,
            "COMPLETING" => JobState::Completing,
            other => JobState::Other(other.into()),
        };
        jobs.push(Job {
            id: id.into(),
            state,
            partitions: partitions.split(',').map(Into::into).collect(),
            nodes: names(nodes)?,
            requested_nodes: names(requested)?,
            excluded_nodes: names(excluded)?,
            end_time: time(end),
            user: user.into(),
            reason: (reason != "None").then(|| reason.into()),
        });
    }
    Ok(jobs)
}
