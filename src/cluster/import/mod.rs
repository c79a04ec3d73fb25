//! Takes over a cluster that slurmforge did not build.
//!
//! `survey` reads the hosts, with `look`. The rest decides without them: `found` makes one
//! configuration of what was read, and `convert` an inventory of that. The first apply reads the hosts
//! in the same way, in `takeover`, and so compares the inventory with all that the cluster runs.

mod convert;
mod devices;
mod draft;
mod found;
mod groups;
mod live;
mod look;
mod machines;
mod notes;
mod survey;
mod takeover;
#[cfg(test)]
pub(super) mod testing;
#[cfg(test)]
mod tests;
mod yaml;

use anyhow::Result;

pub use self::convert::Import;
pub(super) use self::devices::of_node as devices_of;
pub(super) use self::look::{Look, program_version};
pub(super) use self::takeover::{Inheritance, dynamic_nodes, unread_files};
use crate::engine::Engine;

/// Reads the cluster whose controller is `host`. Slurm does not know its `logins`.
pub async fn import(engine: &Engine, host: &str, logins: &[String]) -> Result<Import> {
    let survey = survey::Survey::make(engine, host, logins).await;
    engine.fleet().close().await;
    convert::convert(&survey?)
}
