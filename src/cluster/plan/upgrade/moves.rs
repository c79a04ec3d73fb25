//! From the journal and Slurm's own account to what happens to each node next. It is pure.

use std::collections::{BTreeMap, HashMap, HashSet};

use itertools::Itertools;
use jiff::SignedDuration;

use super::progress::jobs_by_node;
use crate::cluster::basics::{NodeName, drains};
use crate::cluster::plan::Step;
use crate::cluster::state::Queue;
use crate::cluster::state::journal::{Entry, Stage};
use crate::slurm::output::NodeRow;
use crate::window;
use crate::window::{Budget, Node, Standing};

/// The reservation begins a little later than planned, by the controller's clock.
const SLACK_SECONDS: i64 = 300;

pub type Entries = BTreeMap<NodeName, Entry>;

pub struct Policy {
    /// The nodes to update.
    pub due: HashSet<NodeName>,
    pub staging: HashSet<NodeName>,
    pub kinds: HashMap<NodeName, usize>,
    pub budget: Budget,
    /// Whether no update may start until every node is empty.
    pub is_all_at_once: bool,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Moves {
    pub entries: Entries,
    pub drain: Vec<NodeName>,
    /// To take short jobs for so many seconds, in place of a drain.
    pub fill: Vec<(NodeName, i64)>,
    /// Empty, and to be updated.
    pub start: Vec<NodeName>,
    /// The nodes that the rollout lets go of.
    pub forget: Vec<NodeName>,
    /// Whether any node is left that waiting can bring on.
    pub has_more: bool,
}

/// The reason of somebody else, who has taken the node out of service.
pub fn foreign_reason(row: &NodeRow, entry: Option<&Entry>) -> Option<String> {
    let reason = drains::reason_of_outage(row)?;
    match entry {
        _ if drains::is_of_rollout(reason) => None,
        // Slurm replaces the reason of a node that an update has left invalid or silent.
        Some(entry) if entry.is_touched && drains::is_slurms(reason) => {
            entry.foreign_reason.clone()
        }
        _ => Some(reason.into()),
    }
}

/// A killed run may have noted them, and not made them.
pub fn reservations_to_come(entries: &Entries, queue: Option<&Queue>) -> Step {
    let seconds = |entry: &Entry| Some(entry.fills_until?.duration_since(queue?.read_at).as_secs());
    let filling = entries.iter().filter_map(|(name, it)| Some((name.clone(), seconds(it)?)));
    Step::ReserveLater(filling.filter(|(_, seconds)| *seconds > 0).collect())
}

pub fn decide(before: &Entries, policy: &Policy, queue: &Queue) -> Moves {
    let mut moves = Moves { entries: before.clone(), ..Moves::default() };
    let jobs = jobs_by_node(queue);
    let is_empty = |row: &NodeRow| !row.state.is_busy() && !jobs.contains_key(&*row.name);
    let last_limit = |name: &str| {
        let ends = jobs.get(name).into_iter().flatten();
        ends.map(|job| job.end_time.map_or(i64::MAX, |at| at.as_second())).max()
    };
    moves.entries.retain(|name, entry| {
        let row = queue.nodes.get(name);
        let mut stays = row.is_some() || entry.stage == Stage::Updating;
        if let (Some(row), Stage::Draining) = (row, &entry.stage) {
            let was_foreign = entry.foreign_reason.is_some();
            entry.foreign_reason = foreign_reason(row, Some(entry));
            // Its owner has returned it to service, so it waits for room like any other.
            stays = entry.is_touched || entry.foreign_reason.is_some() || !was_foreign;
        }
        moves.forget.extend((!stays).then(|| name.clone()));
        stays
    });

    let nodes = queue.nodes.iter().map(|(name, row)| {
        let standing = match moves.entries.get(name) {
            Some(Entry { foreign_reason: Some(_), .. }) => Standing::Other,
            Some(Entry { stage: Stage::Done, .. }) => Standing::Proven,
            Some(Entry { stage: Stage::Failed(_), .. }) => Standing::Failed,
            Some(_) => Standing::Held,
            None if policy.due.contains(name) && foreign_reason(row, None).is_none() => {
                let silent = (!row.state.is_responding()).then_some(i64::MAX);
                Standing::Due { empty_at: last_limit(name).max(silent).unwrap_or(0) }
            }
            None => Standing::Other,
        };
        let kind = policy.kinds.get(name).copied().unwrap_or_default();
        Node {
            partitions: &row.partitions,
            standing,
            kind,
            is_staging: policy.staging.contains(name),
        }
    });
    let nodes = nodes.collect_vec();
    let chosen: HashSet<usize> = match policy.is_all_at_once {
        true => nodes.iter().positions(|it| matches!(it.standing, Standing::Due { .. })).collect(),
        false => window::choose(&nodes, policy.budget).into_iter().collect(),
    };
    // A node that is out anyway costs nothing, but cannot run the job that proves an update.
    let on_trial = window::kinds_on_trial(&nodes);

    let mut waiting = 0;
    for (index, (name, row)) in
        queue.nodes.iter().enumerate().filter(|(_, (name, _))| policy.due.contains(*name))
    {
        let foreign = foreign_reason(row, moves.entries.get(name));
        let admits_foreign = policy.is_all_at_once || !on_trial.contains(&nodes[index].kind);
        if chosen.contains(&index) || (foreign.is_some() && admits_foreign) {
            let (now, may_fill) = (queue.read_at, foreign.is_none() && !policy.is_all_at_once);
            let seconds = last_limit(name).filter(|_| may_fill && !row.state.has_drain());
            let seconds = seconds.and_then(|limit| window::time_to_fill(now.as_second(), limit));
            let fills_until =
                seconds.and_then(|it| now.checked_add(SignedDuration::from_secs(it)).ok());
            if !moves.entries.contains_key(name) {
                moves.fill.extend(seconds.map(|seconds| (name.clone(), seconds)));
                let entry =
                    Entry { foreign_reason: foreign.clone(), fills_until, ..Entry::default() };
                moves.entries.insert(name.clone(), entry);
            }
        }
        if let Some(entry) = moves.entries.get_mut(name) {
            // Once its long jobs have ended, a short one would hold the node up.
            entry.fills_until.take_if(|until| {
                *until <= queue.read_at
                    || last_limit(name) <= Some(until.as_second() + SLACK_SECONDS)
            });
            if entry.fills_until.is_some() {
                waiting += 1;
                continue;
            }
        }
        match moves.entries.get(name).map(|it| &it.stage) {
            Some(Stage::Updating) => moves.has_more = true,
            Some(Stage::Draining) if foreign.is_none() && !row.state.has_drain() => {
                moves.drain.push(name.clone());
            }
            Some(Stage::Draining) if is_empty(row) && (foreign.is_none() || admits_foreign) => {
                moves.start.push(name.clone());
            }
            Some(Stage::Draining) => waiting += usize::from(foreign.is_none() || admits_foreign),
            _ => {}
        }
    }
    moves.has_more |= waiting + moves.drain.len() + moves.start.len() > 0;
    if policy.is_all_at_once && waiting + moves.drain.len() > 0 {
        moves.start.clear();
    }
    moves
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::slurm::output::{parse_jobs, parse_nodes};

    const OURS: &str = drains::UPGRADING;

    /// The nodes are g0, g1 and so on, each with its state and reason.
    fn queue(nodes: &[(&str, &str)], jobs: &str) -> Queue {
        let rows = nodes.iter().enumerate().map(|(index, (state, reason))| {
            let reason =
                if reason.is_empty() { String::new() } else { format!("   Reason={reason}\n") };
            format!("NodeName=g{index}\n   State={state}\n   Partitions=p\n{reason}")
        });
        let rows = parse_nodes(&rows.collect::<String>()).unwrap();
        let nodes = rows.into_iter().map(|row| (row.name.clone().into(), row)).collect();
        Queue { nodes, jobs: parse_jobs(jobs).unwrap(), ..Queue::default() }
    }

    fn policy(queue: &Queue) -> Policy {
        let (due, staging) = (queue.nodes.keys().cloned().collect(), HashSet::new());
        Policy {
            due,
            staging,
            kinds: HashMap::new(),
            budget: Budget::Nodes(1),
            is_all_at_once: false,
        }
    }

    fn moves(entries: &[(&str, Stage)], queue: &Queue) -> Moves {
        let entries = entries.iter().cloned().map(|(name, stage)| {
            (name.into(), Entry { is_touched: stage != Stage::Draining, stage, ..Entry::default() })
        });
        decide(&entries.collect(), &policy(queue), queue)
    }

    #[test]
    fn the_node_whose_jobs_end_soonest_is_drained() {
        let jobs = "1|RUNNING|p|g0|||NONE|u|None\n2|RUNNING|p|g1|||900|u|None\n3|RUNNING|p|g2|||800|u|None";
        assert_eq!(moves(&[], &queue(&[("MIXED", ""); 3], jobs)).drain, ["g2".into()]);
    }

    #[test]
    fn a_node_takes_short_jobs_until_its_long_ones_have_ended() {
        let with_limit =
            |end: i64| queue(&[("MIXED", "")], &format!("1|RUNNING|p|g0|||{end}|u|None"));
        let long = with_limit(100_000);
        let first = decide(&Entries::new(), &policy(&long), &long);
        let [(_, seconds)] = first.fill[..] else { panic!("{first:?}") };
        assert!(first.drain.is_empty() && first.has_more && seconds < 100_000);
        let again = decide(&first.entries, &policy(&long), &long);
        assert!(again.entries == first.entries && again.fill.is_empty() && again.drain.is_empty());
        assert_eq!(
            decide(&first.entries, &policy(&long), &with_limit(seconds)).drain,
            ["g0".into()]
        );
    }

    #[test]
    fn a_suspended_job_keeps_a_node_that_reads_as_drained() {
        let entries = [("g0", Stage::Draining)];
        let held =
            moves(&entries, &queue(&[("IDLE+DRAIN", OURS)], "1|SUSPENDED|p|g0|||900|u|None"));
        assert!(held.start.is_empty() && held.has_more);
        assert!(moves(&entries, &queue(&[("IDLE+COMPLETING+DRAIN", OURS)], "")).start.is_empty());
        assert_eq!(moves(&entries, &queue(&[("IDLE+DRAIN", OURS)], "")).start, ["g0".into()]);
    }

    #[test]
    fn a_node_that_somebody_else_drained_is_updated_after_the_canary_and_never_drained() {
        let queue = queue(&[("IDLE+DRAIN", "bad fan"), ("IDLE", ""), ("IDLE", "")], "");
        let first = moves(&[], &queue);
        assert!(first.drain == ["g1".into()] && first.start.is_empty());
        let later = moves(&[("g1", Stage::Done)], &queue);
        assert!(later.drain == ["g2".into()] && later.start == ["g0".into()]);
        assert_eq!(later.entries["g0"].foreign_reason.as_deref(), Some("bad fan"));
    }

    #[test]
    fn a_drain_over_the_rollouts_own_takes_the_node_from_it() {
        let queue = queue(&[("MIXED+DRAIN", "bad fan"), ("IDLE", "")], "");
        let moves = moves(&[("g0", Stage::Draining)], &queue);
        assert!(moves.entries["g0"].foreign_reason.is_some() && moves.drain == ["g1".into()]);
    }

    #[test]
    fn failures_that_fill_the_budget_end_the_rollout() {
        let queue = queue(&[("IDLE+DRAIN", OURS), ("IDLE", "")], "");
        assert!(!moves(&[("g0", Stage::Failed(String::new()))], &queue).has_more);
    }

    #[test]
    fn what_cannot_roll_waits_until_every_node_is_empty() {
        let start = |last| {
            let queue = queue(&[("IDLE+DRAIN", OURS), (last, OURS)], "");
            decide(&Entries::new(), &Policy { is_all_at_once: true, ..policy(&queue) }, &queue)
                .start
        };
        assert!(start("MIXED+DRAIN").is_empty());
        assert_eq!(start("IDLE+DRAIN"), ["g0".into(), "g1".into()]);
    }
}
