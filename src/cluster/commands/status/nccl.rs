//! `status --test`: nccl-tests' all-reduce over all GPUs of two nodes, for each kind of node.

use anyhow::Result;
use futures::future::join_all;
use itertools::Itertools;

use super::jobs::{Outcome, Setback, Test, TestOptions, free_nodes, gpus_of};
use super::submit::{Job, Submitter};
use crate::cluster::commands::site::Site;
use crate::cluster::remote::{Sessions, scontrol};
use crate::cluster::state::Queue;
use crate::host::Command;
use crate::slurm::hostlist;
use crate::slurm::output::srun::Partition;
use crate::slurm::output::{self, Fields, NodeRow};
use crate::software::nccl;

const MINUTES: u64 = 5;
/// Large enough to be bound by the fabric, and small enough for any GPU.
const MESSAGE_SIZE: &str = "1G";

/// A node that has the program, at this path.
type Equipped<'a> = (&'a NodeRow, String);

impl Site {
    pub(super) async fn test_nccl(
        &self,
        options: &TestOptions,
        submitter: &Submitter<'_>,
        partitions: &[Partition],
        config: &Fields,
        sessions: &Sessions,
    ) -> Result<Vec<Test>> {
        let queue = Queue::read(submitter.session).await?;
        // NCCL does not run on MIG instances.
        let members = self.cluster.nodes().filter(|it| it.software.mig.is_empty());
        let nodes = members.filter(|it| self.limit.admits(it)).filter_map(|member| {
            let row = queue.nodes.get(&member.name).filter(|row| gpus_of(row) > 0)?;
            Some((kind_of(row), (row, sessions.get(&member.host)?)))
        });
        let kinds = nodes.into_group_map().into_iter().filter(|(_, nodes)| nodes.len() > 1);
        let find = &Command::script(include_str!("find_nccl.sh"), &options.nccl_program);

        let mut tests = Vec::new();
        for (kind, nodes) in kinds.sorted_by(|a, b| a.0.cmp(&b.0)) {
            let looks = nodes.into_iter().map(async |(row, session)| {
                let found = session.query(find).await.ok().filter(|it| it.succeeded())?;
                Some((row, found.text().trim().to_owned()))
            });
            let mut equipped = join_all(looks).await.into_iter().flatten().collect_vec();
            let is_installed = equipped.len() > 1;
            // The last kind's test took minutes, and a job that started since must not be preempted.
            let current = Queue::read(submitter.session).await?;
            let free = free_nodes(&current);
            equipped.retain(|(row, _)| free.contains(&*row.name));
            let result = match (pair(&equipped, partitions), &options.nccl_program) {
                (Some((partition, nodes)), _) => {
                    self.progress(format!("Running NCCL on two nodes with {kind}"));
                    all_reduce(submitter, partition, nodes, config).await
                }
                _ if is_installed => {
                    Err((Outcome::Busy, "no partition has two such nodes free".into()))
                }
                (_, Some(path)) => Err((Outcome::Failed, format!("no two nodes have {path}"))),
                (_, None) => Err((Outcome::Skipped, "no two nodes have all_reduce_perf".into())),
            };
            let bandwidth = result.as_ref().ok().map(|(bandwidth, _)| *bandwidth);
            let detail = result.map(|(_, detail)| detail);
            tests.push(Test { bandwidth, ..Test::new(format!("NCCL {kind}"), detail) });
        }
        Ok(tests)
    }
}

/// Such as `gpu:h100:8`.
fn kind_of(node: &NodeRow) -> String {
    node.gres.iter().filter(|gres| gres.name == "gpu").join(",")
}

/// Two nodes of one partition, which have the program at the same path.
fn pair<'a>(
    nodes: &'a [Equipped<'a>],
    partitions: &'a [Partition],
) -> Option<(&'a Partition, [&'a Equipped<'a>; 2])> {
    let takes_two = |it: &&Partition| it.min_nodes <= 2 && it.max_nodes.is_none_or(|max| max >= 2);
    partitions.iter().filter(|it| it.is_up()).filter(takes_two).find_map(|partition| {
        let own = nodes.iter().filter(|(row, _)| row.partitions.contains(&partition.name));
        let mut pairs = own.sorted_by_key(|(_, path)| path).tuple_windows();
        pairs.find(|(a, b)| a.1 == b.1).map(|(a, b)| (partition, [a, b]))
    })
}

/// Returns the bandwidth, and a sentence with it.
async fn all_reduce(
    submitter: &Submitter<'_>,
    partition: &Partition,
    [(first, program), (second, _)]: [&Equipped<'_>; 2],
    config: &Fields,
) -> Result<(f64, String), Setback> {
    let (nodes, gpus) = (hostlist::fold([&first.name, &second.name]), gpus_of(first));
    let mut arguments = vec![
        format!("--partition={}", partition.name),
        format!("--nodelist={nodes}"),
        format!("--gres=gpu:{gpus}"),
    ];
    let whole_nodes = ["--nodes=2", "--ntasks-per-node=1", "--exclusive", "--mem=0"];
    arguments.extend(whole_nodes.map(String::from));
    if output::configured(config, "MpiDefault").is_none() {
        arguments.push(format!("--mpi={}", mpi_plugin(submitter).await));
    }
    let sizes = [program, "-b", MESSAGE_SIZE, "-e", MESSAGE_SIZE, "-g", &gpus.to_string()];
    arguments.extend(sizes.map(String::from));
    let ran = submitter.run(&Job { arguments, minutes: MINUTES, suits_root: false }).await;
    let ran = ran.map_err(|(outcome, why)| (outcome, format!("on {nodes}, {why}")))?;
    let bandwidth = bandwidth(&ran.output, 2 * gpus)?;
    let detail = format!("{bandwidth:.1} GB/s of bus bandwidth between {nodes}, as {}", ran.user);
    Ok((bandwidth, detail))
}

/// Open MPI needs PMIx, where Slurm has it.
async fn mpi_plugin(submitter: &Submitter<'_>) -> &'static str {
    let list = submitter.session.query(&scontrol::command(&["srun", "--mpi=list"])).await;
    let said = list.map(|it| format!("{}{}", it.text(), it.error_text())).unwrap_or_default();
    let is_pmix = |line: &str| line.trim_start_matches("srun:").trim() == "pmix";
    if said.lines().any(is_pmix) { "pmix" } else { "pmi2" }
}

fn bandwidth(output: &str, gpus: u64) -> Result<f64, Setback> {
    match nccl::bandwidth(output) {
        None => Err((Outcome::Failed, "all_reduce_perf printed no bandwidth".into())),
        // The figure would be that inside one node, and say nothing of the fabric.
        Some((_, ranks)) if ranks < gpus => Err((
            Outcome::Skipped,
            "each node ran alone: all_reduce_perf needs MPI=1, and an MPI that srun can start"
                .into(),
        )),
        Some((bandwidth, _)) => Ok(bandwidth),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bandwidth_counts_only_if_the_nodes_ran_together() {
        let output = |second| {
            format!(
                "#  Rank  0 Group  0 Pid 7 on g1 device  0\n#  Rank  {second} Group  0 Pid 7 on g2 \
                 device  0\n# Out of bounds values : 0 OK\n# Avg bus bandwidth    : 47.25 \n#\n"
            )
        };
        assert_eq!(bandwidth(&output(1), 2), Ok(47.25));
        assert_eq!(bandwidth(&output(0), 2).unwrap_err().0, Outcome::Skipped);
        assert_eq!(bandwidth("", 2).unwrap_err().0, Outcome::Failed);
    }
}
