//! Whose drain a node's reason is. slurmforge resumes only its own, and replaces only Slurm's.

use crate::slurm::output::NodeRow;
use crate::slurm::reasons::ABSENCE;
pub use crate::slurm::reasons::{
    SCRIPT_FAILURES, is_about_registration, is_slurms, reason_of_outage,
};

pub const SETTING_UP: &str = "slurmforge: being set up";
pub const LEAVING: &str = "slurmforge: leaving the cluster";
pub const LEFT_BEHIND: &str = "slurmforge: has the old munge key";

/// How every reason of a rollout starts. Only a rollout resumes these.
pub const ROLLOUT: &str = "slurmforge: upgrade";
pub const UPGRADING: &str = "slurmforge: upgrade under way";

pub fn is_own(node: &NodeRow) -> bool {
    matches!(node.reason.as_deref(), Some(SETTING_UP | LEAVING))
        || node.reason.as_ref().is_some_and(|it| it.starts_with(LEFT_BEHIND))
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

/// Whether draining it would lose nobody's reason.
pub fn may_drain(node: &NodeRow) -> bool {
    is_own(node) || node.reason.as_deref().is_none_or(|reason| ABSENCE.contains(&reason))
}
