//! Which nodes get a new Slurm next, under their jobs. It is pure.

use std::collections::HashSet;

use itertools::Itertools;

use super::Budget;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    Due {
        is_in_service: bool,
    },
    /// It has the new Slurm.
    Proven {
        is_in_service: bool,
    },
    /// It has the new Slurm, and has failed or is out of reach.
    Switched,
    /// It keeps the old one.
    Stays,
}

#[derive(Clone, Copy, Debug)]
pub struct Node {
    pub standing: Standing,
    /// A canary vouches only for the nodes that have the same number.
    pub kind: usize,
    /// Whether it is in the group that goes first.
    pub is_staging: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Wave {
    /// Their indices.
    pub nodes: Vec<usize>,
    /// Whether the others wait for its outcome.
    pub is_trial: bool,
}

/// Nodes that are due, and that jobs tie to each other.
struct Group {
    nodes: Vec<usize>,
    /// Whether a step of theirs may be waiting for them.
    is_awaited: bool,
    has_jobs: bool,
}

/// The nodes of one job go together, or not at all. Each job is the indices of its nodes.
pub fn next(nodes: &[Node], jobs: &[Vec<usize>], budget: Budget) -> Wave {
    let is_out = |index: &usize| nodes[*index].standing == Standing::Due { is_in_service: false };
    let mut groups = groups(nodes, jobs);
    // An idle node in service can run the job that proves it.
    groups.sort_by_key(|it| {
        (!it.is_awaited, it.nodes.iter().all(is_out), it.has_jobs, it.nodes.len())
    });
    let is_staging = |group: &&Group| group.nodes.iter().any(|&it| nodes[it].is_staging);
    let mut trial = groups.iter().filter(is_staging).collect_vec();
    if trial.is_empty() {
        let can_prove =
            nodes.iter().filter(|it| it.standing == Standing::Due { is_in_service: true });
        let can_prove: HashSet<_> = can_prove.map(|it| it.kind).collect();
        let proven = nodes.iter().filter(|it| match it.standing {
            Standing::Proven { is_in_service } => is_in_service || !can_prove.contains(&it.kind),
            _ => false,
        });
        let mut covered: HashSet<_> = proven.map(|it| it.kind).collect();
        trial.extend(groups.iter().filter(|group| {
            let before = covered.len();
            covered.extend(group.nodes.iter().map(|&it| nodes[it].kind));
            covered.len() > before
        }));
    }
    let is_trial = !trial.is_empty();
    let (mut chosen, room) = (Vec::new(), budget.of(nodes.len()));
    for group in if is_trial { trial } else { groups.iter().collect() } {
        if is_trial || chosen.is_empty() || chosen.len() + group.nodes.len() <= room {
            chosen.extend(&group.nodes);
        }
    }
    chosen.sort_unstable();
    Wave { nodes: chosen, is_trial }
}

/// Without those that have a node that stays.
fn groups(nodes: &[Node], jobs: &[Vec<usize>]) -> Vec<Group> {
    let is_old =
        |index: &usize| matches!(nodes[*index].standing, Standing::Due { .. } | Standing::Stays);
    let mut jobs_of = vec![Vec::new(); nodes.len()];
    for (job, members) in jobs.iter().enumerate() {
        members.iter().for_each(|&node| jobs_of[node].push(job));
    }
    let (mut seen_nodes, mut seen_jobs, mut groups) = (HashSet::new(), HashSet::new(), Vec::new());
    for first in (0..nodes.len()).filter(is_old) {
        let mut group = Group { nodes: Vec::new(), is_awaited: false, has_jobs: false };
        let mut open = Vec::from_iter(seen_nodes.insert(first).then_some(first));
        while let Some(node) = open.pop() {
            group.nodes.push(node);
            for &job in jobs_of[node].iter().filter(|&&job| seen_jobs.insert(job)) {
                group.has_jobs = true;
                group.is_awaited |= !jobs[job].iter().all(is_old);
                open.extend(jobs[job].iter().filter(|&it| is_old(it) && seen_nodes.insert(*it)));
            }
        }
        let may_go = group.nodes.iter().all(|&it| nodes[it].standing != Standing::Stays);
        groups.extend((may_go && !group.nodes.is_empty()).then_some(group));
    }
    groups
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A word for each node: `d`ue, `o`ut of service and due, `p`roven, `q` for that and out of service, or `s`taying, with `'` for
    /// another kind and `*` for staging.
    fn wave(words: &str, jobs: &[&[usize]], budget: usize) -> (Vec<usize>, bool) {
        let nodes = words.split(' ').map(|word| Node {
            standing: match &word[..1] {
                letter @ ("p" | "q") => Standing::Proven { is_in_service: letter == "p" },
                "s" => Standing::Stays,
                letter => Standing::Due { is_in_service: letter == "d" },
            },
            kind: word.matches('\'').count(),
            is_staging: word.contains('*'),
        });
        let jobs = jobs.iter().map(|it| it.to_vec()).collect_vec();
        let Wave { nodes, is_trial } = next(&nodes.collect_vec(), &jobs, Budget::Nodes(budget));
        (nodes, is_trial)
    }

    #[test]
    fn each_kind_has_a_canary_that_is_idle_and_in_service_if_it_can_be() {
        assert_eq!(wave("o d d d' d'", &[&[1], &[3], &[4]], 9), (vec![2, 3], true));
        assert_eq!(wave("o d p d' d'", &[&[1]], 9), (vec![3], true));
        assert_eq!(wave("o d p p' d'", &[&[1]], 9), (vec![0, 1, 4], false));
    }

    #[test]
    fn a_drained_canary_counts_only_if_its_whole_kind_is_drained() {
        assert_eq!(wave("q o o", &[], 9), (vec![1, 2], false));
        assert_eq!(wave("q o d", &[], 9), (vec![2], true));
    }

    #[test]
    fn the_staging_group_goes_first() {
        assert_eq!(wave("d d* d d* d'", &[&[1, 2]], 1), (vec![1, 2, 3], true));
    }

    #[test]
    fn the_nodes_of_a_job_go_together_even_beyond_the_budget() {
        assert_eq!(wave("p d d d", &[&[1, 2], &[2, 3]], 1).0, [1, 2, 3]);
        assert_eq!(wave("p d d d", &[&[1, 2]], 2).0, [3]);
    }

    #[test]
    fn a_node_that_stays_keeps_those_that_share_its_jobs() {
        assert_eq!(wave("p s d d d", &[&[1, 2], &[2, 3]], 9).0, [4]);
    }

    #[test]
    fn a_node_that_a_step_waits_for_comes_first() {
        assert_eq!(wave("p d d", &[&[0, 2]], 1).0, [2]);
    }
}
