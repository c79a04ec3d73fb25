//! What the roles of the optional parts read from the `slurmforge` variable.

mod people;

use super::model::{Cluster, Member};
use super::observe::HostState;
use crate::value::Map;

/// One host, as the parts see it.
pub struct Setting<'a> {
    pub cluster: &'a Cluster,
    pub member: &'a Member,
    pub host: &'a HostState,
}

impl Setting<'_> {
    pub fn variables(&self) -> Map {
        Map::new().with("people", self.people())
    }
}
