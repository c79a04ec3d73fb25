//! What nccl-tests print.

use std::collections::BTreeSet;

/// The average bus bandwidth in GB/s, and how many ranks took part.
pub fn bandwidth(output: &str) -> Option<(f64, u64)> {
    let lines = || output.lines().map(|line| line.trim_start_matches(['#', ' ']));
    let ranks = lines().filter_map(|line| line.strip_prefix("Rank")?.split_whitespace().next());
    let ranks = ranks.collect::<BTreeSet<_>>().len() as u64;
    let average = lines().find_map(|line| line.strip_prefix("Avg bus bandwidth"));
    Some((average?.trim_start_matches([' ', ':']).trim().parse().ok()?, ranks))
}
