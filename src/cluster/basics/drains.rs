//! Whose drain a node's reason is. slurmforge resumes only its own, and replaces only Slurm's.

use crate::slurm::output::NodeRow;

pub const SETTING_UP: &str = "slurmforge: being set up";
pub const LEAVING: &str = "slurmforge: leaving the cluster";
pub const LEFT_BEHIND: &str = "slurmforge: has the old munge key";

/// How every reason of a rollout starts. Only a rollout resumes these.
pub const ROLLOUT: &str = "slurmforge: upgrade";
pub const UPGRADING: &str = "slurmforge: upgrade under way";

/// What Slurm says of a host that was switched off or reinstalled.
const ABSENCE: [&str; 3] =
    ["Not responding", "Node unexpectedly rebooted", "NO NETWORK ADDRESS FOUND"];

pub fn is_own(node: &NodeRow) -> bool {
    matches!(node.reason.as_deref(), Some(SETTING_UP | LEAVING))
        || node.reason.as_ref().is_some_and(|it| it.starts_with(LEFT_BEHIND))
}

/// The reason of a node that is out of service, which may be empty.
pub fn reason_of_outage(node: &NodeRow) -> Option<&str> {
    let is_out = node.state.has_drain() || node.state.is_down() || node.state.has("FAIL");
    is_out.then(|| node.reason.as_deref().unwrap_or_default())
}

/// Whether an admin or a health check has taken the node out. Nothing may replace that reason.
pub fn is_out_by_hand(node: &NodeRow) -> bool {
    let reason = reason_of_outage(node).filter(|reason| !reason.is_empty());
    reason.is_some_and(|reason| !is_own(node) && !is_of_rollout(reason) && !is_slurms(reason))
}

/// Whether slurmforge took the node out, and Slurm would take it back.
pub fn may_resume(node: &NodeRow) -> bool {
    (is_own(node) || node.reason.as_deref() == Some(UPGRADING)) && node.state.can_resume()
}

pub fn is_of_rollout(reason: &str) -> bool {
    reason.starts_with(ROLLOUT)
}

/// Whether Slurm itself gave this reason, to a node that was away or came back with less.
pub fn is_slurms(reason: &str) -> bool {
    ABSENCE.contains(&reason) || is_about_registration(reason)
}

/// Whether draining it would lose nobody's reason.
pub fn may_drain(node: &NodeRow) -> bool {
    is_own(node) || node.reason.as_deref().is_none_or(|reason| ABSENCE.contains(&reason))
}

/// Whether this is what Slurm says of a node that registers with less than slurm.conf claims.
pub fn is_about_registration(reason: &str) -> bool {
    let starts = ["Low RealMemory", "Low CPUs", "Low socket", "Low TmpDisk", "Low core", "gres/"];
    starts.iter().any(|start| reason.starts_with(start))
}
