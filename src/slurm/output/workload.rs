//! What jobs hold and have used, for weighing a change against them.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;
use indexmap::IndexMap;
use itertools::Itertools;
use jiff::Timestamp;

use super::fields::{Fields, parse_oneliners};
use super::jobs::{Job, given};
use super::{time, unexpected};
use crate::slurm::accounting::{Subject, keys};
use crate::slurm::hostlist::{self, Hostlist};
use crate::slurm::{Gres, TimeLimit};

/// Makes commands print seconds since 1970, which depend on no time zone.
const EPOCH_TIMES: &str = "SLURM_TIME_FORMAT=%s";

const COLUMNS: [&str; 26] = [
    "JobArrayID",
    "State",
    "UserName",
    "Account",
    "QOS",
    "Partition",
    "Reservation",
    "NodeList",
    "BatchFlag",
    "TimeUsed",
    "TimeLimit",
    "EndTime",
    "tres-alloc",
    "Reason",
    "MinTime",
    "Licenses",
    "MaxNodes",
    "NumNodes",
    "NumCPUs",
    "MinCPUs",
    "MinMemory",
    "Feature",
    "tres-per-node",
    "tres-per-socket",
    "tres-per-task",
    "tres-per-job",
];

pub const RESERVATIONS_COMMAND: &[&str] =
    &["env", EPOCH_TIMES, "scontrol", "--oneliner", "show", "reservation"];
pub const USAGE_COMMAND: &[&str] =
    &["scontrol", "--oneliner", "show", "assoc_mgr", "flags=assoc,qos"];

/// In [`Usage`], what `GrpWall` counts.
pub const WALL: &str = "wall";

/// The minutes that count against each group's limits, by resource.
pub type Usage = HashMap<Subject, BTreeMap<String, u64>>;

/// A job, with all that limits and preemption go by.
#[derive(Clone, Debug, Default)]
pub struct JobTerms {
    pub id: String,
    /// Suspended jobs too.
    pub has_started: bool,
    pub user: String,
    pub account: String,
    pub qos: String,
    pub partition: String,
    pub reservation: String,
    pub nodes: Vec<String>,
    pub is_batch: bool,
    pub minutes_used: f64,
    /// Infinite if it has none.
    pub time_limit: f64,
    pub end_time: Option<Timestamp>,
    /// With memory in MiB.
    pub resources: BTreeMap<String, u64>,
    pub reason: String,
    /// The shortest time limit that it would start with.
    pub least_minutes: f64,
    pub licenses: String,
    pub most_nodes: u64,
    pub request: Request,
}

/// The least that a job asks of the nodes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Request {
    pub nodes: u64,
    pub cpus: u64,
    pub cpus_per_node: u64,
    pub memory_mb_per_node: u64,
    pub constraint: String,
    pub per_node: Vec<Gres>,
    pub per_job: Vec<Gres>,
    pub named: Hostlist,
    /// How many of those it needs. From 23.02, a job may name more.
    pub needed_of_named: u64,
    pub excluded: Hostlist,
}

impl Request {
    fn parse(columns: [&str; 9], total_memory_mb: u64) -> Self {
        let [nodes, cpus, cpus_per_node, memory, constraint, per_node @ .., per_job] = columns;
        let [nodes, cpus, cpus_per_node] =
            [nodes, cpus, cpus_per_node].map(|it| it.parse().unwrap_or(0));
        // `MinMemory` is for each node or for each CPU, and does not say which. 0 takes what there is.
        let least = keys::amounts(&format!("mem={memory}")).remove("mem").unwrap_or(0);
        let is_on_one_node = nodes == 1 && cpus_per_node >= cpus;
        let memory_mb_per_node = if is_on_one_node && least > 0 { total_memory_mb } else { least };
        Self {
            nodes,
            cpus,
            cpus_per_node,
            memory_mb_per_node,
            constraint: given(constraint).into(),
            per_node: per_node.into_iter().flat_map(generic_resources).collect(),
            per_job: generic_resources(per_job).collect(),
            ..Self::default()
        }
    }
}

/// Releases and options differ in how they spell `gres/gpu:a100:2`.
fn generic_resources(list: &str) -> impl Iterator<Item = Gres> {
    list.split(',').filter_map(|item| {
        let item = item.strip_prefix("gres")?.strip_prefix(['/', ':'])?;
        item.replace('=', ":").parse().ok()
    })
}

/// Not every release has columns for these, so they come from the queue's own listing.
pub fn add_named_nodes<'a>(terms: &mut [JobTerms], jobs: impl Iterator<Item = &'a Job>) {
    let jobs: HashMap<_, _> = jobs.map(|job| (&*job.id, job)).collect();
    for JobTerms { id, request, .. } in terms {
        let Some(job) = jobs.get(&**id) else { continue };
        request.excluded = job.excluded_nodes.clone();
        request.named = job.requested_nodes.clone();
        request.needed_of_named = request.nodes.min(request.named.count() as u64);
    }
}

/// Users choose some of the values, so each ends with a `boundary` that they cannot guess.
pub fn terms_command(boundary: &str) -> Vec<String> {
    let format = COLUMNS.map(|column| format!("{column}:0{boundary}")).join(",");
    let states = "--states=PENDING,CONFIGURING,RUNNING,SUSPENDED,STOPPED";
    let filters = ["ACCOUNT", "LICENSES", "NAMES", "PARTITION", "QOS", "USERS", "PRIORITY"];
    let unset = filters.map(|name| format!("--unset=SQUEUE_{name}"));
    let squeue =
        [EPOCH_TIMES, "squeue", "--all", "--noheader", "--noconvert", states].map(String::from);
    itertools::chain!(["env".into()], unset, squeue, [format!("--Format={format}")]).collect()
}

pub fn parse_terms(output: &str, boundary: &str) -> Result<Vec<JobTerms>> {
    let mut values = output.split(boundary).map(str::trim).collect_vec();
    let (rest, (rows, more)) = (values.pop(), values.as_chunks::<{ COLUMNS.len() }>());
    if rest != Some("") || !more.is_empty() {
        return Err(unexpected("squeue", output.lines().next().unwrap_or_default()));
    }
    let minutes = |text: &str| match text.parse() {
        Ok(TimeLimit::Minutes(minutes)) => Some(f64::from(minutes)),
        _ => None,
    };
    let jobs =
        rows.iter().map(|row| {
            let [id, state, user, account, qos, partition, reservation, nodes, rest @ ..] = *row;
            let [
                batch,
                used,
                limit,
                end,
                resources,
                reason,
                least,
                licenses,
                most_nodes,
                request @ ..,
            ] = rest;
            let (resources, time_limit) =
                (keys::amounts(resources), minutes(limit).unwrap_or(f64::INFINITY));
            JobTerms {
                id: id.into(),
                has_started: state != "PENDING",
                user: user.into(),
                account: account.to_lowercase(),
                qos: qos.to_lowercase(),
                partition: partition.into(),
                reservation: reservation.into(),
                nodes: hostlist::expand(nodes).unwrap_or_default(),
                is_batch: batch != "0",
                minutes_used: minutes(used).unwrap_or(0.0),
                time_limit,
                end_time: time(end),
                reason: reason.into(),
                least_minutes: minutes(least).filter(|it| *it > 0.0).unwrap_or(time_limit),
                licenses: given(licenses).into(),
                most_nodes: most_nodes.parse().unwrap_or(0),
                request: Request::parse(request, resources.get("mem").copied().unwrap_or(0)),
                resources,
            }
        });
    Ok(jobs.collect())
}

/// By the reservation's name.
pub fn parse_reservations(output: &str) -> Result<IndexMap<String, Fields>> {
    parse_oneliners(output, "ReservationName")
}

/// Reads the output of [`USAGE_COMMAND`], which has each use in brackets: `cpu=N(120)`.
pub fn parse_usage(output: &str) -> Usage {
    fn split(text: &str) -> (&str, u64) {
        let (before, used) = text.split_once('(').unwrap_or((text, ""));
        (before, used.trim_end_matches(')').parse::<f64>().unwrap_or(0.0) as u64)
    }
    let entries = output.lines().filter_map(|line| {
        let field = |key| line.split(' ').find_map(|it| it.strip_prefix(key)?.strip_prefix('='));
        let subject = match (field("Account"), field("UserName").map(|it| split(it).0)) {
            _ if line.starts_with("QOS=") => Subject::Qos(split(field("QOS")?).0.into()),
            _ if field("Partition") != Some("") => return None,
            (Some(account), Some("")) => Subject::Account(account.into()),
            (account, name) => Subject::User { name: name?.into(), account: account?.into() },
        };
        let resources = field("GrpTRESMins")?.split(',').filter_map(|it| it.split_once('='));
        let all = resources.chain([(WALL, field("GrpWall")?)]);
        Some((subject, all.map(|(name, text)| (name.into(), split(text).1)).collect()))
    });
    entries.collect()
}
