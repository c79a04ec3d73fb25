//! What becomes of partitions when a controller reads its files.
//!
//! | | A partition's state comes from |
//! |---|---|
//! | A start or a reconfigure | slurm.conf |
//! | The same, with `ReconfigFlags=KeepPartState` or `KeepPartInfo` | The saved state. Before 23.11, a start ignores the flags. |
//! | A takeover, or `slurmctld -R` | The saved state, with the old limits and nodes |
//!
//! Only slurm.conf counts on every release from the first moment, so a state that an admin has set
//! is carried over in that file.

mod overlay;
mod reread;
mod saved;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::fmt;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

pub use self::overlay::{states_laid_over, with_states, without_states};
pub use self::reread::{Reread, Update};
pub use self::saved::{SAVED_FILE, parse_saved};
use super::Conf;
use super::output::Fields;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum State {
    /// Takes no job, and starts none.
    Inactive,
    /// Takes jobs, and starts none.
    Down,
    /// Takes no job, and starts those that it has.
    Drain,
    Up,
}

/// By partition.
pub type States = BTreeMap<String, State>;

impl State {
    /// In the order of Slurm's own numbers.
    pub const ALL: [Self; 4] = [Self::Inactive, Self::Down, Self::Drain, Self::Up];

    fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|state| state.to_string().eq_ignore_ascii_case(name))
    }

    /// The state that takes no job, and starts no more than this one does.
    pub fn without_new_jobs(self) -> Self {
        match self {
            Self::Up | Self::Drain => Self::Drain,
            Self::Down | Self::Inactive => Self::Inactive,
        }
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Inactive => "INACTIVE",
            Self::Down => "DOWN",
            Self::Drain => "DRAIN",
            Self::Up => "UP",
        })
    }
}

/// The states that a slurm.conf gives.
pub fn states_in(conf: &Conf) -> States {
    let state = |value: Option<&str>| value.and_then(State::named).unwrap_or(State::Up);
    conf.partitions().iter().map(|(name, it)| (name.clone(), state(it.get("State")))).collect()
}

/// Whether a controller that reads this file keeps the states that it has.
pub fn keeps_states(conf: &Conf) -> bool {
    ["KeepPartState", "KeepPartInfo"].iter().any(|flag| conf.has_word("ReconfigFlags", flag))
}

/// The states among the fields that scontrol shows of each partition.
pub fn states_shown(partitions: &IndexMap<String, Fields>) -> States {
    let state = |fields: &Fields| State::named(fields.get("State")?);
    partitions.iter().filter_map(|(name, fields)| Some((name.clone(), state(fields)?))).collect()
}

/// Gives the `shown` partitions the states that they have once the controller has read `text`.
pub fn expect_reading(text: &str, shown: &mut IndexMap<String, Fields>) {
    let conf = overlay::parse(text);
    if !conf.has_word("ReconfigFlags", "KeepPartInfo") {
        shown.retain(|name, _| conf.partitions().contains_key(name));
    }
    for (name, state) in states_in(&conf) {
        if !(keeps_states(&conf) && shown.contains_key(&name)) {
            Update::state(&name, state).apply_to(shown);
        }
    }
}

/// The partitions that slurmforge has closed for its own ends. Slurm does not note who closed one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Closings(BTreeMap<String, Closing>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Closing {
    from: State,
    to: State,
}

impl Closings {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Notes that partitions are about to go from the `found` states to the `closed` ones.
    pub fn note(&mut self, found: &States, closed: &States) {
        let before = self.undone(found);
        for (name, &to) in closed {
            self.0.extend(before.get(name).map(|&from| (name.clone(), Closing { from, to })));
        }
    }

    /// The states in which they were left.
    pub fn closed(&self) -> States {
        self.0.iter().map(|(name, closing)| (name.clone(), closing.to)).collect()
    }

    /// The states as the admins have left them. One that differs from the closed one is theirs.
    pub fn undone(&self, found: &States) -> States {
        let undo = |(name, &state): (&String, &State)| {
            let own = self.0.get(name).filter(|closing| closing.to == state);
            (name.clone(), own.map_or(state, |closing| closing.from))
        };
        found.iter().map(undo).collect()
    }
}
