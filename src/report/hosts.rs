//! Names a set of hosts in little room.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{View, text};
use crate::slurm::hostlist;

pub type Hosts = BTreeSet<Arc<str>>;

const LONGEST_BRIEF: usize = 100;

/// Every host, as a hostlist.
pub fn fold<'a>(hosts: impl IntoIterator<Item = &'a Arc<str>>) -> String {
    // Folding would take a secret name apart.
    text::escape(&hostlist::fold(hosts.into_iter().map(|host| text::redact(host))))
}

pub fn describe(hosts: &Hosts, view: &View) -> String {
    if hosts.len() > 1 && *hosts == view.all_hosts {
        format!("all {} hosts", hosts.len())
    } else {
        fold(hosts)
    }
}

/// For hosts that need no attention: at most about a line, even if their names do not fold.
pub fn brief(hosts: &Hosts, view: &View) -> String {
    let list = describe(hosts, view);
    match list.char_indices().nth(LONGEST_BRIEF) {
        Some((end, _)) => format!("{}... ({} hosts)", &list[..end], hosts.len()),
        None => list,
    }
}
