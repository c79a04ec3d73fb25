//! Asks a new node whether its kernel can take NVIDIA's driver.

use std::time::Duration;

use anyhow::Result;

use crate::cluster::goal::driver;
use crate::cluster::model::{Cluster, Member};
use crate::cluster::state::HostState;
use crate::host::{Command, Session};
use crate::software::kernel::{Readiness, running_headers};

pub const FETCH_PATIENCE: Duration = Duration::from_secs(300);

pub fn builds_driver(cluster: &Cluster, member: &Member, host: &HostState) -> bool {
    host.is_vacant && driver::change(member, host).is_some() && cluster.capabilities.loads_modules
}

/// A node that is not about to get a driver is not asked.
pub async fn readiness(
    session: &Session,
    cluster: &Cluster,
    member: &Member,
    host: &HostState,
) -> Result<Readiness> {
    if !builds_driver(cluster, member, host) {
        return Ok(Readiness::default());
    }
    let headers = running_headers(&host.installed);
    let command = Command::script(include_str!("kernel.sh"), headers.iter().map(String::as_str));
    Ok(Readiness::parse(&session.query(&command.patience(FETCH_PATIENCE)).await?.text()))
}
