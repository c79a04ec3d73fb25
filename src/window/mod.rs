//! The sliding window: which nodes to take out of service next. It is pure.

#[cfg(test)]
mod simulation;
pub mod waves;

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::str::FromStr;

use itertools::Itertools;

/// How many nodes of each partition a rollout may have out of service.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Budget {
    Nodes(usize),
    Percent(usize),
}

impl Budget {
    /// A share is rounded down, but never to none.
    pub fn of(self, size: usize) -> usize {
        match self {
            Self::Nodes(count) => count,
            Self::Percent(share) => (size * share / 100).max(1),
        }
    }
}

impl fmt::Display for Budget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Nodes(count) => write!(f, "{count}"),
            Self::Percent(share) => write!(f, "{share}%"),
        }
    }
}

impl FromStr for Budget {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match (text.strip_suffix('%').map(str::parse), text.parse()) {
            (Some(Ok(share @ 1..=100)), _) => Ok(Self::Percent(share)),
            (_, Ok(count @ 1..)) => Ok(Self::Nodes(count)),
            _ => Err("write a count from 1, or a share from 1% to 100%"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// In service, and to be updated. Its last job's time limit ends at this second.
    Due { empty_at: i64 },
    /// Draining for the rollout, or being updated.
    Held,
    /// Out of service because its update failed.
    Failed,
    /// Updated, tested and back in service.
    Proven,
    /// Nothing that the window decides: it needs no update, or somebody else took it out.
    Other,
}

#[derive(Clone, Copy, Debug)]
pub struct Node<'a> {
    pub partitions: &'a [String],
    pub standing: Standing,
    /// A canary vouches only for the nodes that have the same number.
    pub kind: usize,
    /// Whether it is in the group that goes first.
    pub is_staging: bool,
}

impl<'a> Node<'a> {
    /// The nodes that are in no partition share one budget.
    fn pools(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.partitions.iter().map(|it| &**it).chain(self.partitions.is_empty().then_some(""))
    }

    fn is_unfinished(&self) -> bool {
        matches!(self.standing, Standing::Due { .. } | Standing::Held)
    }
}

/// The kinds on which the update has yet to show that it works, while some node could still show it.
pub fn kinds_on_trial(nodes: &[Node]) -> HashSet<usize> {
    let stages = nodes.iter().any(|it| it.is_staging && it.is_unfinished());
    let proven = kinds_of(nodes, Standing::Proven);
    let open =
        nodes.iter().filter(|it| stages || (it.is_unfinished() && !proven.contains(&it.kind)));
    open.map(|it| it.kind).collect()
}

fn kinds_of(nodes: &[Node], standing: Standing) -> HashSet<usize> {
    nodes.iter().filter(|it| it.standing == standing).map(|it| it.kind).collect()
}

/// For how many seconds a node that is chosen `now` goes on taking the jobs that end within them.
///
/// Most jobs end well before their limit. A short job that outlasts the node's last long one holds up
/// the rollout, so it gets only a part of the time.
pub fn time_to_fill(now: i64, last_limit: i64) -> Option<i64> {
    const FILLED_PERCENT: i64 = 80;
    const WORTHWHILE_SECONDS: i64 = 1800;
    const LONGEST_SECONDS: i64 = 7 * 24 * 3600;
    let left = last_limit.saturating_sub(now).min(LONGEST_SECONDS);
    Some(left * FILLED_PERCENT / 100).filter(|&seconds| seconds >= WORTHWHILE_SECONDS)
}

/// The indices of the nodes to drain now: those that will be empty soonest, as far as there is room.
pub fn choose<'a>(nodes: &[Node<'a>], budget: Budget) -> Vec<usize> {
    let mut room: HashMap<_, _> = nodes.iter().flat_map(Node::pools).counts();
    room.values_mut().for_each(|size| *size = budget.of(*size));
    let mut take = |node: &Node<'a>, is_forced: bool| {
        let fits = is_forced || node.pools().all(|pool| room[pool] > 0);
        for pool in node.pools().filter(|_| fits) {
            room.entry(pool).and_modify(|left| *left = left.saturating_sub(1));
        }
        fits
    };
    for node in nodes.iter().filter(|it| matches!(it.standing, Standing::Held | Standing::Failed)) {
        take(node, true);
    }

    let stages = nodes.iter().any(|it| it.is_staging && it.is_unfinished());
    let (on_trial, mut has_canary) = (kinds_on_trial(nodes), kinds_of(nodes, Standing::Held));
    let due = nodes.iter().enumerate().filter_map(|(index, node)| match node.standing {
        Standing::Due { empty_at } if node.is_staging || !stages => Some((empty_at, index)),
        _ => None,
    });
    let soonest = due.sorted_unstable().map(|(_, index)| index);
    let chosen = soonest.filter(|&index| {
        let node = &nodes[index];
        let waits = !stages && on_trial.contains(&node.kind) && has_canary.contains(&node.kind);
        let is_chosen = !waits && take(node, false);
        has_canary.extend(is_chosen.then_some(node.kind));
        is_chosen
    });
    chosen.collect()
}

#[cfg(test)]
mod tests {
    use super::Standing::{Failed, Held, Other, Proven};
    use super::*;

    const fn due(empty_at: i64) -> Standing {
        Standing::Due { empty_at }
    }

    /// Each node is its partitions as letters, with `*` for staging and `'` for another kind, and its standing.
    fn chosen(budget: &str, nodes: &[(&str, Standing)]) -> Vec<usize> {
        let letters = |text: &str| text.matches(char::is_alphabetic).map(Into::into).collect_vec();
        let partitions = nodes.iter().map(|(text, _)| letters(text)).collect_vec();
        let nodes = nodes.iter().zip(&partitions).map(|(&(text, standing), partitions)| Node {
            partitions,
            standing,
            kind: text.matches('\'').count(),
            is_staging: text.contains('*'),
        });
        choose(&nodes.collect_vec(), budget.parse().unwrap())
    }

    #[test]
    fn one_canary_goes_alone() {
        assert_eq!(chosen("100%", &[("a", due(9)), ("a", due(0)), ("b", due(5))]), [1]);
        assert!(chosen("100%", &[("a", due(9)), ("a", Held), ("b", due(5))]).is_empty());
        assert_eq!(chosen("100%", &[("a", due(9)), ("a", Failed), ("b", due(5))]), [2]);
        assert_eq!(chosen("100%", &[("a", due(9)), ("a", Proven), ("b", due(5))]), [2, 0]);
    }

    #[test]
    fn a_canary_vouches_only_for_its_own_kind() {
        let mut nodes = [("a", due(0)), ("a", due(1)), ("a'", due(5)), ("a'", due(4))];
        assert_eq!(chosen("100%", &nodes), [0, 3]);
        (nodes[0].1, nodes[3].1) = (Proven, Held);
        assert_eq!(chosen("100%", &nodes), [1]);
    }

    #[test]
    fn a_staging_group_finishes_before_any_other_node_starts() {
        assert_eq!(chosen("5", &[("a", due(0)), ("a*", due(7)), ("a*", due(8))]), [1, 2]);
        assert!(chosen("5", &[("a", due(0)), ("a*", Proven), ("a*", Held)]).is_empty());
    }

    #[test]
    fn a_node_needs_room_in_each_of_its_partitions() {
        let nodes = [("a", Proven), ("b", Held), ("ab", due(0)), ("a", due(1)), ("a", due(2))];
        assert_eq!(chosen("10%", &nodes), [3]);
    }

    #[test]
    fn a_failed_node_uses_the_budget_and_somebody_elses_drain_does_not() {
        assert!(chosen("1", &[("", Proven), ("", Failed), ("", due(0))]).is_empty());
        assert_eq!(chosen("1", &[("", Proven), ("", Other), ("", due(0))]), [2]);
    }

    #[test]
    fn a_budget_of_nothing_is_refused() {
        for text in ["0", "0%", "101%", "-1", "1.5", "", "%"] {
            assert!(text.parse::<Budget>().is_err(), "{text}");
        }
    }
}
