//! The reasons for which Slurm itself takes a node out of service.

use super::output::NodeRow;

/// What Slurm says of a host that was switched off or reinstalled.
pub const ABSENCE: [&str; 3] =
    ["Not responding", "Node unexpectedly rebooted", "NO NETWORK ADDRESS FOUND"];

/// What Slurm says of a node on which a site's script has failed.
pub const SCRIPT_FAILURES: [&str; 2] = ["Prolog error", "Epilog error"];

/// The reason of a node that is out of service, which may be empty.
pub fn reason_of_outage(node: &NodeRow) -> Option<&str> {
    let is_out = node.state.has_drain() || node.state.is_down() || node.state.has("FAIL");
    is_out.then(|| node.reason.as_deref().unwrap_or_default())
}

/// Whether Slurm itself gave this reason, to a node that was away or came back with less.
pub fn is_slurms(reason: &str) -> bool {
    ABSENCE.contains(&reason) || is_about_registration(reason)
}

/// Whether this is what Slurm says of a node that registers with less than slurm.conf claims.
pub fn is_about_registration(reason: &str) -> bool {
    let starts = ["Low RealMemory", "Low CPUs", "Low socket", "Low TmpDisk", "Low core", "gres/"];
    starts.iter().any(|start| reason.starts_with(start))
}
