//! Takes over a cluster that slurmforge did not build.
//!
//! `survey` reads the hosts, with `look`. The rest decides without them: `found` makes one
//! configuration of what was read, and `convert` an inventory of that. The first apply reads the hosts
//! in the same way, in `takeover`, and so compares the inventory with all that the cluster runs.

mod convert;
mod draft;
mod groups;
mod machines;
mod notes;
mod site_files;
mod survey;
#[cfg(test)]
pub(in crate::cluster) mod testing;
#[cfg(test)]
mod tests;

use anyhow::Result;

pub use self::convert::Import;
use crate::engine::Engine;

/// Reads the cluster whose controller is `host`. Slurm does not know its `logins`.
pub async fn import(engine: &Engine, host: &str, logins: &[String]) -> Result<Import> {
    let survey = survey::Survey::make(engine, host, logins).await;
    engine.fleet().close().await;
    convert::convert(&survey?)
}
