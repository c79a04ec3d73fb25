//! How a rollout lets go of nodes.

use itertools::Itertools;

use super::moves::{Entries, foreign_reason};
use crate::cluster::basics::{NodeName, drains};
use crate::cluster::plan::Step;
use crate::cluster::state::Observation;
use crate::cluster::state::journal::{Entry, Stage};

/// What fits a line of `sinfo -R`, more or less.
const REASON_LENGTH: usize = 160;

/// Ends a node's reservation. With a cause it stays drained; somebody else's reason comes first.
pub fn one(seen: &Observation, name: &NodeName, entry: &Entry, cause: Option<&str>) -> Vec<Step> {
    let own = cause.map(|cause| {
        let words = cause.split_whitespace().join(" ").replace('"', "'");
        format!("{} failed: {words:.REASON_LENGTH$}", drains::ROLLOUT)
    });
    let reason = seen.row(name).and_then(|row| {
        let reason = foreign_reason(row, Some(entry)).or(own);
        reason.filter(|it| *it != row.reason.as_deref().unwrap_or_default())
    });
    let drain = reason.map(|reason| Step::Drain { nodes: vec![name.clone()], reason });
    drain.into_iter().chain([Step::Unreserve(vec![name.clone()])]).collect()
}

/// Returns the nodes that are only drained to service, and takes them out of `entries`.
pub fn untouched(
    seen: &Observation,
    entries: &mut Entries,
    is_let_go: impl Fn(&NodeName) -> bool,
) -> Vec<Step> {
    let is_untouched = |name: &NodeName, it: &mut Entry| {
        it.stage == Stage::Draining && !it.is_touched && is_let_go(name)
    };
    let names = entries.extract_if(.., is_untouched).map(|(name, _)| name).collect_vec();
    let own = names.iter().filter(|name| {
        seen.row(name).is_some_and(|row| {
            row.reason.as_deref() == Some(drains::UPGRADING) && !row.state.is_down()
        })
    });
    let resume = Step::Resume(own.cloned().collect());
    vec![Step::Unreserve(names), resume]
}
