//! `status --test`: a small job on each partition, which never waits long and displaces no other.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::{Context, Result};
use futures::future::join_all;
use itertools::Itertools;
use serde::Serialize;

use super::srun::{self, Partition, Refusal};
use crate::cluster::model::{Duty, Member};
use crate::cluster::observe::{Observation, Queue, Sessions, queue};
use crate::cluster::site::Site;
use crate::host::{Command, Session};
use crate::slurm::hostlist;
use crate::slurm::output::{JobState, NodeRow};

/// How long a job waits for a node before the partition counts as busy.
const WAIT_SECONDS: u64 = 10;
/// For prologs and epilogs, which a job's time limit does not cover.
const GRACE_SECONDS: u64 = 120;

const JOB: &str = r#"
if [ "$1" != 0 ]; then
    [ -n "$SLURM_JOB_GPUS$SLURM_STEP_GPUS" ] || { echo "the job got no GPU" >&2; exit 1; }
    ! command -v nvidia-smi >/dev/null || nvidia-smi -L >&2 || exit
fi
echo "ran on $SLURMD_NODENAME""#;

#[derive(Default)]
pub struct TestOptions {
    /// The one account to submit as.
    pub user: Option<String>,
    /// Where all_reduce_perf is on the nodes, if not in a usual place.
    pub nccl_program: Option<String>,
}

#[derive(Serialize)]
pub struct Test {
    /// Such as `partition training` or `NCCL h100`.
    pub name: String,
    pub outcome: Outcome,
    pub detail: String,
    /// NCCL's bus bandwidth, in GB/s.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bandwidth: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Passed,
    /// Other jobs have the nodes, which is no fault.
    Busy,
    Skipped,
    Failed,
}

/// Why a test has no result.
pub type Setback = (Outcome, String);

impl Test {
    pub(super) fn new(name: String, result: Result<String, Setback>) -> Self {
        let (outcome, detail) = result.map_or_else(|it| it, |detail| (Outcome::Passed, detail));
        Self { name, outcome, detail, bandwidth: None }
    }
}

/// Submits the jobs of one run.
pub struct Submitter<'a> {
    pub session: &'a Session,
    /// In the order in which they are tried.
    users: Vec<&'a str>,
    /// Unique to the run, so that cancelling by it touches no other job.
    job_name: String,
}

/// What a job printed, and who ran it.
pub struct Ran<'a> {
    pub user: &'a str,
    pub output: String,
}

impl Site {
    pub(super) async fn test(
        &self,
        options: &TestOptions,
        seen: &Observation,
        sessions: &Sessions,
    ) -> Result<Vec<Test>> {
        let queue = seen.queue.as_ref().context("no controller answers")?;
        let submitter = self.submitter(options, seen, sessions)?;
        let ask = async |words| -> Result<String> {
            Ok(submitter.session.query(&queue::command(words)).await?.check()?.text().into())
        };
        let partitions = srun::parse_partitions(&ask(srun::PARTITIONS_COMMAND).await?);
        let config = ask(srun::CONFIG_COMMAND).await?;

        self.progress("Running a job on each partition".into());
        let (admitted, free) = (&self.admitted_nodes(), &free_nodes(queue));
        let may_preempt = srun::setting(&config, "PreemptType").is_some();
        let tests = partitions.iter().map(async |partition| {
            let nodes = queue.nodes.values().filter(|it| it.partitions.contains(&partition.name));
            let (own, others): (Vec<_>, Vec<_>) =
                nodes.partition(|it| !self.limit.is_set() || admitted.contains(&*it.name));
            let is_safe = |node: &NodeRow| !may_preempt || free.contains(&*node.name);
            let result = submitter.try_partition(partition, &own, &others, is_safe).await;
            (!own.is_empty()).then(|| Test::new(format!("partition {}", partition.name), result))
        });
        let mut tests = join_all(tests).await.into_iter().flatten().collect_vec();
        let of_nccl = self.test_nccl(options, &submitter, &partitions, &config, sessions).await;
        submitter.clean_up().await?;
        tests.extend(of_nccl?);
        Ok(tests)
    }

    /// By their names in Slurm.
    fn admitted_nodes(&self) -> HashSet<&str> {
        self.cluster.nodes().filter(|it| self.limit.admits(it)).map(|it| &*it.name).collect()
    }

    fn submitter<'a>(
        &'a self,
        options: &'a TestOptions,
        seen: &'a Observation,
        sessions: &'a Sessions,
    ) -> Result<Submitter<'a>> {
        let logins = seen.set_up(self.cluster.with_duty(Duty::Login));
        let mut hosts = logins.chain(seen.active_controller(&self.cluster));
        let (Member { host, .. }, state) = hosts.next().context("no host can submit a job")?;
        let declared = self.cluster.users.iter().filter(|user| !user.is_locked);
        let declared = declared.map(|user| &*user.name).find(|name| state.user(name).is_some());
        Ok(Submitter {
            session: &sessions[host],
            users: match &options.user {
                Some(user) => vec![user],
                None => declared.into_iter().chain(["nobody", "root"]).collect(),
            },
            job_name: format!("slurmforge-test-{:08x}", rand::random::<u32>()),
        })
    }
}

impl<'a> Submitter<'a> {
    /// The job may run on those of the `own` nodes that are safe.
    async fn try_partition(
        &self,
        partition: &Partition,
        own: &[&NodeRow],
        others: &[&NodeRow],
        is_safe: impl Fn(&NodeRow) -> bool,
    ) -> Result<String, Setback> {
        if !partition.is_up() {
            return Err((Outcome::Skipped, format!("it is {}", partition.state)));
        }
        if !own.iter().any(|node| node.state.is_in_service()) {
            return Err((Outcome::Failed, "no node is in service".into()));
        }
        let (usable, spared): (Vec<&NodeRow>, Vec<_>) =
            own.iter().partition(|node| node.state.is_in_service() && is_safe(node));
        if usable.len() < partition.min_nodes {
            return Err((Outcome::Busy, "too few nodes are free".into()));
        }
        let gpus = u8::from(usable.iter().any(|node| gpus_of(node) > 0));
        let excluded = hostlist::fold(spared.iter().chain(others).map(|node| &node.name));
        let mut arguments = vec![
            format!("--partition={}", partition.name),
            format!("--nodes={}", partition.min_nodes),
            "--mem=100M".into(),
        ];
        arguments.extend((gpus > 0).then(|| "--gres=gpu:1".into()));
        arguments.extend((!excluded.is_empty()).then(|| format!("--exclude={excluded}")));
        arguments.extend(["sh", "-c", JOB, "sh", &gpus.to_string()].map(String::from));
        let Ran { user, output } = self.run(&arguments, 1).await?;
        let nodes = hostlist::fold(output.lines().filter_map(|it| it.strip_prefix("ran on ")));
        Ok(format!("ran on {nodes} as {user}{}", if gpus > 0 { ", with a GPU" } else { "" }))
    }

    /// Runs srun with these arguments, as the first user whom Slurm admits.
    pub async fn run(&self, arguments: &[String], minutes: u64) -> Result<Ran<'a>, Setback> {
        let mut refusal = String::new();
        for &user in &self.users {
            let srun = Command::new(["runuser", "-u", user, "--", "srun", "--chdir=/"])
                .arg(format!("--job-name={}", self.job_name))
                .arg(format!("--immediate={WAIT_SECONDS}"))
                .args([format!("--time={minutes}"), "--time-min=1".into()])
                .args(arguments)
                .cwd("/")
                .timeout(Duration::from_secs(WAIT_SECONDS + minutes * 60 + GRACE_SECONDS));
            let output = self.session.run(&srun).await;
            let output = output.map_err(|error| (Outcome::Failed, format!("{error:#}")))?;
            if output.succeeded() {
                return Ok(Ran { user, output: output.text().into() });
            }
            match srun::refusal(&output.error_text()) {
                Some(Refusal::Busy) => {
                    return Err((Outcome::Busy, format!("no room within {WAIT_SECONDS} seconds")));
                }
                Some(Refusal::NotThisUser(reason)) => refusal = reason,
                None => {
                    let cause = srun::cause(&output.text(), &output.error_text());
                    return Err((Outcome::Failed, format!("as {user}: {cause}")));
                }
            }
        }
        let users = self.users.join(", ");
        Err((Outcome::Skipped, format!("not open to {users} ({refusal}); use --test-user")))
    }

    /// srun withdraws its own job, unless it was killed.
    async fn clean_up(&self) -> Result<()> {
        let command = Command::script(include_str!("clean_up.sh"), [&self.job_name]);
        let output = self.session.run(&command.timeout(Duration::from_secs(GRACE_SECONDS))).await?;
        output.check().with_context(|| format!("cannot cancel the jobs {}", self.job_name))?;
        Ok(())
    }
}

/// The nodes that are in service, and that no job or reservation has.
pub fn free_nodes(queue: &Queue) -> HashSet<&str> {
    let jobs = queue.jobs.iter().filter(|job| job.state != JobState::Completing);
    let taken: HashSet<_> = jobs.flat_map(|job| &job.nodes).collect();
    let is_free = |it: &&NodeRow| {
        it.state.is_in_service() && !it.state.has("RESERVED") && !taken.contains(&it.name)
    };
    queue.nodes.values().filter(is_free).map(|node| &*node.name).collect()
}

pub fn gpus_of(node: &NodeRow) -> u64 {
    node.gres.iter().filter(|gres| gres.name == "gpu").map(|gres| gres.count).sum()
}
