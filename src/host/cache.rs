//! One session's answers, and the probes that it expects to be asked.

use std::collections::{HashMap, HashSet};

use indexmap::IndexSet;

use super::Probe;
use super::probe::Answer;

/// The fleet's epoch and the host's count of changes, when answers were asked for.
pub type Stamp = (u64, u64);

/// After so many looks in a row that were each outdated before the next, a host counts as changing.
const WASTED_LOOKS: usize = 2;

#[derive(Default)]
pub struct Cache {
    stamp: Stamp,
    /// That of the last look, and how many looks in a row have had a new one.
    last_look: (Stamp, usize),
    answers: HashMap<Probe, Answer>,
    /// A hint stays until it is used, so that an outdated cache refills in one batch.
    expected: IndexSet<Probe>,
}

impl Cache {
    pub fn expect(&mut self, probes: Vec<Probe>) {
        self.expected.extend(probes);
    }

    pub fn drop_hints(&mut self) {
        self.expected.clear();
    }

    /// Those of the probes whose answers are here and current. Their hints are used up.
    pub fn read(&mut self, now: Stamp, probes: &IndexSet<Probe>) -> HashMap<Probe, Answer> {
        if self.stamp != now {
            self.stamp = now;
            self.answers.clear();
        }
        let known = probes.iter().filter_map(|probe| {
            self.expected.swap_remove(probe);
            Some((probe.clone(), self.answers.get(probe)?.clone()))
        });
        known.collect()
    }

    /// The hints to ask along with `wanted`. The next change would waste their answers, so a host
    /// that is changing gets only those that cost it no further process.
    pub fn hints_for(&mut self, wanted: &IndexSet<Probe>) -> Vec<Probe> {
        let (stamp, wasted) = self.last_look;
        let wasted = if stamp == self.stamp { 0 } else { wasted + 1 };
        self.last_look = (self.stamp, wasted);
        let batches: HashSet<_> = wanted.iter().filter_map(Probe::shared_batch).collect();
        let is_free = |hint: &Probe| hint.shared_batch().is_some_and(|it| batches.contains(&it));
        let unanswered = self.expected.iter().filter(|hint| !self.answers.contains_key(hint));
        unanswered.filter(|hint| wasted <= WASTED_LOOKS || is_free(hint)).cloned().collect()
    }

    pub fn store(&mut self, answers: Vec<(Probe, Answer)>) {
        self.answers.extend(answers);
    }
}
