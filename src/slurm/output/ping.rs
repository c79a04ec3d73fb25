//! `scontrol ping`.

use anyhow::Result;

use super::unexpected;

/// Exits 1 when no controller is up, and prints its lines all the same.
pub const PING_COMMAND: &[&str] = &["scontrol", "ping"];

/// A standby answers too, so this does not tell which controller is active.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Ping {
    pub host: String,
    pub is_primary: bool,
    pub is_up: bool,
}

/// One entry for each controller, the primary first.
pub fn parse_ping(output: &str) -> Result<Vec<Ping>> {
    // Root also gets a banner when a controller is down.
    let lines = output.lines().filter(|line| line.starts_with("Slurmctld("));
    let pings = lines.map(|line| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [role, "at", host, "is", state, ..] => Ok(Ping {
            host: host.into(),
            is_primary: role.contains("primary"),
            is_up: state == "UP",
        }),
        _ => Err(unexpected("scontrol ping", line)),
    });
    let pings: Vec<Ping> = pings.collect::<Result<_>>()?;
    if pings.is_empty() { Err(unexpected("scontrol ping", output.trim())) } else { Ok(pings) }
}
