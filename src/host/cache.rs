//! One session's answers, and the probes that it expects to be asked.

use std::collections::HashMap;

use indexmap::IndexSet;

use super::Probe;
use super::probe::Answer;

/// The fleet's epoch and the host's count of changes, when answers were asked for.
pub type Stamp = (u64, u64);

#[derive(Default)]
pub struct Cache {
    stamp: Stamp,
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

    pub fn unanswered_hints(&self) -> Vec<Probe> {
        self.expected.iter().filter(|probe| !self.answers.contains_key(probe)).cloned().collect()
    }

    pub fn store(&mut self, answers: Vec<(Probe, Answer)>) {
        self.answers.extend(answers);
    }
}
