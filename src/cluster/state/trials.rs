//! What trying a configuration out has shown, before any host gets it.

use std::collections::BTreeMap;

use itertools::Itertools;

use crate::cluster::basics::{Config, HostName};
use crate::slurm::output::NodeRow;
use crate::slurm::rehearsal::Verdict;
use crate::slurm::site_files::NamedPath;

#[derive(Clone, Default)]
pub struct Trials {
    /// What was tried.
    pub config: Config,
    /// By controller.
    pub rehearsals: BTreeMap<HostName, Rehearsal>,
    /// By controller: how Slurm takes the files that a rollout ends on.
    pub after_rollout: BTreeMap<HostName, Verdict>,
    /// For each host that was asked, the paths that the configuration names and the host lacks.
    pub missing_paths: BTreeMap<HostName, Vec<NamedPath>>,
}

#[derive(Clone, Debug)]
pub struct Rehearsal {
    pub verdict: Verdict,
    pub room: Option<Room>,
    /// As the saved state has them. They are asked for only while no controller answers.
    pub nodes: Vec<NodeRow>,
}

/// In the state folder, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Room {
    /// `None` if Slurm's user cannot write there.
    pub free: Option<u64>,
    pub needed: u64,
}

impl Room {
    /// slurmctld writes each file anew before it removes the oldest copy, and the queue may have
    /// grown since it last could.
    pub fn parse(lines: &str) -> Option<Self> {
        let after = |word| lines.lines().filter_map(move |line| line.strip_prefix(word));
        let numbers = after("free ").next()?.split(' ').filter_map(|it| it.parse::<u64>().ok());
        let [blocks, block_size, free_inodes, inodes] = numbers.collect_array()?;
        let free =
            if inodes > 0 && free_inodes < 8 { 0 } else { blocks.saturating_mul(block_size) };
        let sizes = after("size ").filter_map(|it| it.parse::<u64>().ok());
        Some(Self {
            free: after("read-only").next().is_none().then_some(free),
            needed: 2 * sizes.map(|size| size.max(4096)).sum::<u64>(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_without_inodes_or_writes_has_no_room() {
        let free = |lines| Room::parse(lines).unwrap().free;
        assert_eq!(free("free 10 4096 0 0"), Some(40_960));
        assert_eq!(free("free 10 4096 2 1000"), Some(0));
        assert_eq!(free("read-only\nfree 10 4096 500 1000"), None);
        assert_eq!(Room::parse("free 1 1 0 0\nsize 50000\nsize 7").unwrap().needed, 108_192);
    }
}
