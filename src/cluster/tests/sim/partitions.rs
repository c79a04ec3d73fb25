//! What Slurm does with the states of partitions. They are saved with each change, so a backup that
//! takes over has them.

use super::Fleet;
use crate::slurm::Release;
use crate::slurm::partitions::{State, States, Update, states_in};

impl Fleet {
    /// Of the active controller.
    pub fn partition_states(&self) -> States {
        let (Some(active), Some(live)) = (self.active, self.live()) else { return States::new() };
        let (mut states, saved) = (states_in(&live.files.slurm), self.folder(active).partitions);
        states.iter_mut().for_each(|(name, state)| *state = *saved.get(name).unwrap_or(state));
        states
    }

    pub fn set_partition_states(&mut self, states: States) {
        let folder = self.folder_of(self.active.expect("scontrol needs a controller"));
        for name in states.keys().filter(|name| self.closed_by_hand.contains(*name)) {
            assert!(
                matches!(states[name], State::Down | State::Inactive),
                "a job may start in {name}"
            );
        }
        self.folders.entry(folder).or_default().partitions = states;
    }

    pub fn update_partitions(&mut self, updates: &[Update]) {
        let mut shown = self.queue().expect("scontrol needs a controller").partitions;
        let known = shown.len();
        updates.iter().for_each(|update| update.apply_to(&mut shown));
        assert!(shown.len() <= known, "scontrol is given a partition that is not there");
        self.set_partition_states(crate::slurm::partitions::states_shown(&shown));
    }

    /// The active controller has just started, or has been reconfigured.
    pub(super) fn read_partitions(&mut self, has_started: bool) {
        let (active, slurm) = (self.active.unwrap(), &self.live().unwrap().files.slurm);
        let heeds_flags = !has_started || self.machines[active].release() >= Some(Release::V23_11);
        let keeps = heeds_flags && slurm.get("ReconfigFlags").is_some();
        let states = if keeps { self.partition_states() } else { states_in(slurm) };
        self.closed_by_hand.retain(|name| states.contains_key(name));
        if self.is_admins_turn && !keeps {
            let closed = states.iter().filter(|(_, state)| **state == State::Down);
            self.closed_by_hand = closed.map(|(name, _)| name.clone()).collect();
        }
        self.set_partition_states(states);
    }

    /// An admin sets the first partition down, or up again.
    pub(super) fn switch_partition_by_hand(&mut self, state: State) {
        let mut states = self.partition_states();
        let Some(mut first) = states.first_entry() else { return };
        first.insert(state);
        self.closed_by_hand.remove(first.key());
        self.closed_by_hand.extend((state == State::Down).then(|| first.key().clone()));
        self.set_partition_states(states);
    }
}
