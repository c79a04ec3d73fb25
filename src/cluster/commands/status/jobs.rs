//! `status --test`: a small job on each partition, which never waits long and displaces no other.

use std::collections::HashSet;

use anyhow::{Context, Result};
use futures::future::join_all;
use itertools::Itertools;
use serde::Serialize;

use super::submit::{Job, Ran, Submitter};
use crate::cluster::commands::site::Site;
use crate::cluster::remote::{Sessions, scontrol};
use crate::cluster::state::{Observation, Queue};
use crate::slurm::hostlist;
use crate::slurm::output::srun::Partition;
use crate::slurm::output::{self, JobState, NodeRow};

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

impl Site {
    pub(super) async fn test(
        &self,
        options: &TestOptions,
        seen: &Observation,
        sessions: &Sessions,
    ) -> Result<Vec<Test>> {
        let queue = seen.queue.as_ref().context("no controller answers")?;
        let submitter = Submitter::new(&self.cluster, options.user.as_deref(), seen, sessions)?;
        let ask = async |words| submitter.session.query(&scontrol::command(words)).await;
        let partitions = ask(output::PARTITIONS_COMMAND).await?;
        let partitions = output::parse_partitions(&partitions.check()?.text())?;
        let partitions = partitions.iter().map(|(name, it)| Partition::of(name, it)).collect_vec();
        let config = ask(output::CONFIG_COMMAND).await?;
        let config = output::parse_config(&config.text()).with_context(|| config.complaint())?;

        self.progress("Running a job on each partition".into());
        let (admitted, free) = (&self.admitted_nodes(), &free_nodes(queue));
        let may_preempt = output::may_preempt(&config);
        let tests = partitions.iter().map(async |partition| {
            let nodes = queue.nodes.values().filter(|it| it.partitions.contains(&partition.name));
            let (own, others): (Vec<_>, Vec<_>) =
                nodes.partition(|it| !self.limit.is_set() || admitted.contains(&*it.name));
            let is_safe = |node: &NodeRow| !may_preempt || free.contains(&*node.name);
            let result = try_partition(&submitter, partition, &own, &others, is_safe).await;
            (!own.is_empty()).then(|| Test::new(format!("partition {}", partition.name), result))
        });
        let mut tests = join_all(tests).await.into_iter().flatten().collect_vec();
        let of_nccl = self.test_nccl(options, &submitter, &partitions, &config, sessions).await;
        let failed = |name: &str, error: anyhow::Error| {
            Test::new(name.into(), Err((Outcome::Failed, format!("{error:#}"))))
        };
        tests.extend(of_nccl.unwrap_or_else(|error| vec![failed("NCCL", error)]));
        tests.extend(submitter.clean_up().await.err().map(|error| failed("clean-up", error)));
        Ok(tests)
    }

    /// By their names in Slurm.
    fn admitted_nodes(&self) -> HashSet<&str> {
        self.cluster.nodes().filter(|it| self.limit.admits(it)).map(|it| &*it.name).collect()
    }
}

/// The job may run on those of the `own` nodes that are safe.
async fn try_partition(
    submitter: &Submitter<'_>,
    partition: &Partition,
    own: &[&NodeRow],
    others: &[&NodeRow],
    is_safe: impl Fn(&NodeRow) -> bool,
) -> Result<String, Setback> {
    let Partition { name, state, min_nodes, .. } = partition;
    if !partition.is_up() {
        return Err((Outcome::Skipped, format!("it is {state}")));
    }
    if own.len() < *min_nodes {
        return Err((Outcome::Skipped, format!("its jobs need {min_nodes} nodes")));
    }
    if own.iter().filter(|node| node.state.is_in_service()).count() < *min_nodes {
        return Err((Outcome::Failed, "too few nodes are in service".into()));
    }
    let (usable, spared): (Vec<&NodeRow>, Vec<_>) =
        own.iter().partition(|node| node.state.is_in_service() && is_safe(node));
    if usable.len() < *min_nodes {
        return Err((Outcome::Busy, "a job might preempt those that have its nodes".into()));
    }
    let has_gpus = usable.iter().filter(|node| gpus_of(node) > 0).count() >= *min_nodes;
    let excluded = hostlist::fold(spared.iter().chain(others).map(|node| &node.name));
    let mut arguments =
        vec![format!("--partition={name}"), format!("--nodes={min_nodes}"), "--mem=100M".into()];
    arguments.extend(has_gpus.then(|| "--gres=gpu:1".into()));
    arguments.extend((!excluded.is_empty()).then(|| format!("--exclude={excluded}")));
    arguments.extend(["sh", "-c", JOB, "sh", &u8::from(has_gpus).to_string()].map(String::from));
    let Ran { user, output } =
        submitter.run(&Job { arguments, minutes: 1, suits_root: true }).await?;
    let nodes = hostlist::fold(output.lines().filter_map(|it| it.strip_prefix("ran on ")));
    Ok(format!("ran on {nodes} as {user}{}", if has_gpus { ", with a GPU" } else { "" }))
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
