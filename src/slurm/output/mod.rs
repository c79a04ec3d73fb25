//! Parsers for what Slurm's commands print, each beside the command line that prints it.
//!
//! They read text, since the JSON schemas change with every release and 22.05 mostly lacks them.
//! Output that they do not understand is an error: it must never pass for an empty cluster. For
//! the same reason, callers check the exit code first, since a failed command prints nothing.

mod fields;
mod jobs;
mod nodes;
mod ping;
pub mod srun;
#[cfg(test)]
mod tests;
mod workload;

use jiff::Timestamp;

pub use self::fields::{
    CONFIG_COMMAND, Fields, PARTITIONS_COMMAND, configured, may_preempt, parse_config,
    parse_partitions,
};
pub use self::jobs::{JOBS_COMMAND, Job, JobState, describe_jobs, parse_jobs};
pub use self::nodes::{
    BaseState, NODES_COMMAND, NODES_SCRIPT, NodeRow, NodeState, parse_node_fields, parse_nodes,
};
pub use self::ping::{PING_COMMAND, Ping, parse_ping};
pub use self::workload::{
    JobTerms, RESERVATIONS_COMMAND, Request, USAGE_COMMAND, Usage, WALL, add_named_nodes,
    parse_reservations, parse_terms, parse_usage, terms_command,
};
use crate::diagnostic::Diagnostic;

/// Reads seconds since 1970, which the commands ask for since they depend on no time zone. `None`
/// for the words that stand for no time: `None`, `Unknown`, `N/A`.
fn time(text: &str) -> Option<Timestamp> {
    Timestamp::from_second(text.parse().ok()?).ok()
}

fn unexpected(command: &str, line: &str) -> anyhow::Error {
    Diagnostic::error(format!("cannot read this output of {command}: {line}")).into()
}
