//! `squeue`.

use anyhow::Result;
use itertools::Itertools;
use jiff::Timestamp;

use super::{time, unexpected};
use crate::slurm::hostlist::{self, Hostlist};

/// Lists every job. More of squeue's options may follow.
pub const JOBS_COMMAND: &[&str] = &["sh", "-c", include_str!("jobs.sh"), "squeue"];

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
    pub requested_nodes: Hostlist,
    pub excluded_nodes: Hostlist,
    /// When its time limit ends it. `None` if it has none, or no start is planned.
    pub end_time: Option<Timestamp>,
    pub user: String,
    /// Why it waits, such as `Resources` or `JobHeldUser`.
    pub reason: Option<String>,
}

/// Why a pending job will not start by itself.
const STUCK: [&str; 9] = [
    "JobHeld",
    "DependencyNeverSatisfied",
    "ReqNodeNotAvail",
    "Nodes required",
    "Partition",
    "BadConstraints",
    "launch failed",
    "job requeued in held state",
    "Invalid",
];

impl Job {
    pub fn is_stuck(&self) -> bool {
        self.reason.as_ref().is_some_and(|it| STUCK.iter().any(|start| it.starts_with(start)))
    }

    /// For a message.
    pub fn describe(&self) -> String {
        match (self.nodes.is_empty(), self.end_time) {
            (true, _) => format!(
                "job {} of {} (pending: {})",
                self.id,
                self.user,
                self.reason.as_deref().unwrap_or("None")
            ),
            (false, end) => {
                let until = end.map(|at| at.strftime(", until %F %R UTC at most").to_string());
                format!(
                    "job {} of {} (on {}{})",
                    self.id,
                    self.user,
                    hostlist::fold(&self.nodes),
                    until.unwrap_or_default()
                )
            }
        }
    }

    pub fn is_on(&self, node: &str) -> bool {
        self.nodes.iter().any(|name| name == node)
    }

    /// Whether it is on the node, asks for it or excludes it.
    pub fn names_node(&self, node: &str) -> bool {
        self.is_on(node)
            || self.requested_nodes.contains(node)
            || self.excluded_nodes.contains(node)
    }

    pub fn names_partition(&self, partition: &str) -> bool {
        self.partitions.iter().any(|name| name == partition)
    }
}

/// The jobs that have not finished.
pub fn parse_jobs(output: &str) -> Result<Vec<Job>> {
    let mut jobs = Vec::new();
    for [id, state, partitions, nodes, requested, excluded, end, user, reason] in rows(output)? {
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
            partitions: partitions.split(',').filter(|it| !it.is_empty()).map(Into::into).collect(),
            nodes: hostlist::expand(given(nodes))?,
            requested_nodes: given(requested).into(),
            excluded_nodes: given(excluded).into(),
            end_time: time(end),
            user: user.into(),
            reason: (reason != "None").then(|| reason.into()),
        });
    }
    Ok(jobs)
}

pub(super) fn given(list: &str) -> &str {
    if list == "(null)" { "" } else { list }
}

/// The fields of each job. The id comes first and the state second, and what stands between those
/// two stands between all fields.
fn rows<const FIELDS: usize>(output: &str) -> Result<Vec<[&str; FIELDS]>> {
    if output.trim().is_empty() {
        return Ok(Vec::new());
    }
    let wrong = |text: &str| unexpected("squeue", text.lines().next().unwrap_or_default());
    let after_id = &output[output.find('|').ok_or_else(|| wrong(output))?..];
    let state = after_id.find(|c: char| c.is_ascii_uppercase()).ok_or_else(|| wrong(output))?;
    let mut parts = output.split(&after_id[..state]);
    let mut id = parts.next().unwrap_or_default();
    let mut rows = Vec::new();
    while !id.is_empty() {
        let fields = [id].into_iter().chain(parts.by_ref().take(FIELDS - 1));
        let mut row: [&str; FIELDS] = fields.collect_array().ok_or_else(|| wrong(id))?;
        // The last field may have line breaks of its own, and the next job's id has none.
        let last = row[FIELDS - 1];
        (row[FIELDS - 1], id) = last.rsplit_once('\n').unwrap_or((last, ""));
        rows.push(row);
    }
    parts.next().map_or(Ok(rows), |rest| Err(wrong(rest)))
}

pub fn describe_jobs(jobs: &[&Job]) -> String {
    const SHOWN: usize = 5;
    let more = (jobs.len() > SHOWN).then(|| format!("{} more", jobs.len() - SHOWN));
    jobs.iter().take(SHOWN).map(|job| job.describe()).chain(more).join(", ")
}
