//! What the roles for software, people, storage and monitoring read from the `slurmforge` variable.

mod monitoring;
mod people;
pub mod roles;
mod software;
mod storage;
pub mod variables;

use crate::cluster::goal::Goal;
use crate::cluster::model::{Cluster, Member};
use crate::cluster::state::HostState;
use crate::value::Map;

/// One host, as the parts see it.
pub struct HostView<'a> {
    pub cluster: &'a Cluster,
    pub goal: &'a Goal,
    pub member: &'a Member,
    pub host: &'a HostState,
    pub is_testbed: bool,
}

impl HostView<'_> {
    pub fn variables(&self) -> Map {
        self.software()
            .with("people", self.people())
            .with("storage", self.storage())
            .with("monitoring", self.monitoring())
            .with("logs", self.logs())
    }

    fn address(&self, member: &Member) -> Option<String> {
        self.goal.addresses.get(&*member.host).map(ToString::to_string)
    }
}
