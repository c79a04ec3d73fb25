//! What is checked before the first change. Each check is pure, and all findings come at once.

mod accounts;
mod control;
pub mod departures;
mod driver;
pub mod hardware;
mod hosts;
mod intent;
pub mod jobs;
pub mod named_paths;
mod people;
mod proposal;
pub mod rehearsal;
mod restoring;
mod software;
mod surroundings;
mod system;
pub mod takeover;

use indexmap::IndexMap;

pub use self::control::no_cluster;
pub use self::intent::{Intent, Overlay, Replaced, Stage, Target};
pub use self::proposal::{Blueprint, Checked, Proposal};
use crate::cluster::model::Member;
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::slurm::hostlist;

/// Makes one finding of those that differ only in their host, and starts it with the hosts.
pub fn fold<'a>(found: impl IntoIterator<Item = (&'a Member, Diagnostic)>) -> Diagnostics {
    fold_by_name(found.into_iter().map(|(member, one)| (&*member.host, one)))
}

pub fn fold_by_name<'a>(found: impl IntoIterator<Item = (&'a str, Diagnostic)>) -> Diagnostics {
    let mut folded = IndexMap::<_, (Diagnostic, Vec<&str>)>::new();
    for (host, one) in found {
        let key = (one.message.clone(), one.hint.clone());
        folded.entry(key).or_insert((one, Vec::new())).1.push(host);
    }
    let named = folded.into_values().map(|(mut one, hosts)| {
        one.message.insert_str(0, &format!("{}: ", hostlist::fold(hosts)));
        one
    });
    named.collect()
}
