//! Asks Slurm itself what new files would do: a throwaway slurmctld starts on them and on a copy of
//! the state, and what it then has is compared with what the live one has.

mod listing;
pub mod stage;
#[cfg(test)]
mod tests;

use std::cmp::Ordering;
use std::collections::{BTreeMap, HashSet};

use itertools::Itertools;

pub use self::listing::{LIST_SCRIPT, ListedJob, Listing};

/// slurmctld saves a new job within five seconds. One that is older than this should be on disk.
const SAVED_WITHIN_SECONDS: i64 = 30;

const SHOWN_LINES: usize = 5;

/// What a healthy slurmctld also says, in a sandbox with no nodes.
const NOISE: [&str; 13] = [
    "can only be used with SlurmDBD",
    "MailProg",
    "Could not open",
    "Trying backup state save file",
    "state file (",
    "Job accounting information",
    "High latency",
    "Network is unreachable",
    "pmix",
    "PMIx",
    "Unable to open pidfile",
    "chown(",
    "latest value used",
];

#[derive(Clone, Debug)]
pub enum Verdict {
    /// The host cannot run a rehearsal, for this reason.
    Impossible(String),
    /// slurmctld, or a program that reads the files, gave up with these words.
    Fails(Vec<String>),
    Starts(Losses),
}

/// What the live cluster has, and the rehearsal did not keep.
#[derive(Clone, Debug, Default)]
pub struct Losses {
    /// The jobs that Slurm ended or requeued.
    pub ended: Vec<ListedJob>,
    /// What it said about those.
    pub words: Vec<String>,
    /// The jobs that the state on disk lacks.
    pub unsaved: Vec<ListedJob>,
    /// Those that it lacks and may soon have, so that nothing is known of them yet.
    pub young: Vec<ListedJob>,
    pub reservations: Vec<String>,
    /// The accounts that each live reservation names, which only the database can judge.
    pub reserved_accounts: BTreeMap<String, Vec<String>>,
    /// The nodes that Slurm forgot, and those that it took out of service.
    pub forgotten_nodes: Vec<String>,
    pub stopped_nodes: Vec<String>,
}

impl Losses {
    /// `live` is listed after the state was copied, at `began`. Jobs come and go meanwhile, so a
    /// difference counts only if the copy's age cannot explain it.
    pub fn between(live: Option<&Listing>, rehearsed: &Listing, began: i64, log: &str) -> Self {
        let ended = rehearsed.jobs.iter().filter(|(number, job)| {
            let is_over = !job.is_alive() && job.state != "TIMEOUT";
            let has_just_ended = is_over && job.ends_at.is_some_and(|at| at >= began);
            let Some(live) = live else { return has_just_ended };
            live.jobs.get(number).filter(|it| it.is_alive()).is_some_and(|it| {
                match job.restarts.cmp(&it.restarts) {
                    Ordering::Greater => true,
                    Ordering::Less => false,
                    Ordering::Equal if it.has_started() => is_over,
                    // The copy may be from while it was being requeued.
                    Ordering::Equal => has_just_ended && job.state != "COMPLETING",
                }
            })
        });
        let (numbers, ended): (HashSet<u32>, Vec<_>) =
            ended.map(|(number, job)| (*number, job.clone())).unzip();
        let arrays: HashSet<_> = rehearsed.jobs.values().map(|job| job.array).collect();
        let absent = live.iter().flat_map(|it| it.jobs.values());
        let absent = absent.filter(|job| job.is_alive() && !arrays.contains(&job.array)).cloned();
        let (unsaved, young) =
            absent.partition(|it| it.submitted_at < began - SAVED_WITHIN_SECONDS);
        let purged =
            log.lines().filter_map(|it| it.split_once("Purging invalid reservation record "));
        let purged = purged.map(|(_, name)| name.trim_end());
        let nodes = live.iter().flat_map(|it| &it.nodes);
        let stopped = nodes.clone().filter(|&(name, since)| {
            *since == 0 && rehearsed.nodes.get(name).is_some_and(|since| *since >= began)
        });
        Self {
            words: about_jobs(log, &numbers),
            ended,
            unsaved,
            young,
            reservations: purged
                .filter(|name| live.is_none_or(|it| it.reservations.contains_key(*name)))
                .map(Into::into)
                .collect(),
            reserved_accounts: live.map(|it| it.reservations.clone()).unwrap_or_default(),
            stopped_nodes: stopped.map(|(name, _)| name.clone()).collect(),
            forgotten_nodes: nodes
                .filter(|(name, _)| !rehearsed.nodes.contains_key(*name))
                .map(|(name, _)| name.clone())
                .collect(),
        }
    }

    pub fn spares_jobs(&self) -> bool {
        self.ended.is_empty() && self.unsaved.is_empty()
    }
}

/// The last errors in a log, as Slurm worded them.
pub fn complaints(log: &str) -> Vec<String> {
    let said = log.lines().filter_map(|line| {
        let start = ["fatal: ", "error: "].iter().filter_map(|word| line.find(word)).min()?;
        Some(line[start..].trim_end())
    });
    let is_noise = |line: &str| NOISE.iter().any(|it| line.contains(it));
    let said = said.filter(|line| line.starts_with("fatal") || !is_noise(line));
    said.unique().tail(SHOWN_LINES).map(Into::into).collect()
}

fn about_jobs(log: &str, numbers: &HashSet<u32>) -> Vec<String> {
    // Such as `JobId=17`, or `JobId=17_4(21)` for a task.
    let names_one = |line: &&str| {
        let id = line.split_once("JobId=").and_then(|(_, rest)| rest.split(' ').next());
        let mut parts = id.into_iter().flat_map(|id| id.split(|c: char| !c.is_ascii_digit()));
        parts.any(|part| part.parse().is_ok_and(|number| numbers.contains(&number)))
    };
    let is_verdict =
        |line: &&str| ["error: ", "Killing", "lost"].iter().any(|it| line.contains(it));
    let lines = log.lines().filter(is_verdict).filter(names_one);
    let bare = |line: &str| {
        let line = line.split_once("] ").filter(|_| line.starts_with('[')).map_or(line, |it| it.1);
        line.trim_start_matches("slurmctld: ").into()
    };
    lines.take(SHOWN_LINES).map(bare).collect()
}

pub fn describe_jobs(jobs: &[&ListedJob]) -> String {
    let more = (jobs.len() > SHOWN_LINES).then(|| format!("{} more", jobs.len() - SHOWN_LINES));
    let shown = jobs.iter().take(SHOWN_LINES);
    shown.map(|job| format!("job {} of {}", job.id, job.user)).chain(more).join(", ")
}
