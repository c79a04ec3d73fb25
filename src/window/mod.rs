//! The sliding window: which nodes to take out of service next. It is pure.

#[cfg(test)]
mod simulation;

use std::collections::HashMap;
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

/// Whether the update has yet to show that it works, while some node could still show it.
pub fn is_on_trial(nodes: &[Node]) -> bool {
    let is_proven = nodes.iter().any(|it| it.standing == Standing::Proven);
    nodes.iter().any(|it| it.is_unfinished() && (it.is_staging || !is_proven))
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
    let most = match is_on_trial(nodes) && !stages {
        true => usize::from(nodes.iter().all(|it| it.standing != Standing::Held)),
        false => usize::MAX,
    };
    let due = nodes.iter().enumerate().filter_map(|(index, node)| match node.standing {
        Standing::Due { empty_at } if node.is_staging || !stages => Some((empty_at, index)),
        _ => None,
    });
    let soonest = due.sorted_unstable().map(|(_, index)| index);
    soonest.filter(|&index| take(&nodes[index], false)).take(most).collect()
}

#[cfg(test)]
mod tests {
    use super::Standing::{Failed, Held, Other, Proven};
    use super::*;

    const fn due(empty_at: i64) -> Standing {
        Standing::Due { empty_at }
    }

    /// Each node is its partitions as letters, with `*` for staging, and its standing.
    fn chosen(budget: &str, nodes: &[(&str, Standing)]) -> Vec<usize> {
        let letters = |text: &str| text.matches(char::is_alphabetic).map(Into::into).collect_vec();
        let partitions = nodes.iter().map(|(text, _)| letters(text)).collect_vec();
        let nodes = nodes.iter().zip(&partitions).map(|(&(text, standing), partitions)| Node {
            partitions,
            standing,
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
