//! The names of plugins.
//!
//! A site may have plugins of its own, which `plan` looks for on the hosts. So a name is wrong here
//! only if it is a slip away from one of Slurm's, or if no plugin could have it.

use super::plugins;
use super::problems::Written;
use super::words::Vocabulary;
use crate::diagnostic::{Diagnostic, closest};
use crate::slurm::Release;

/// The keys that take more than one plugin, besides those whose names end in `Plugins`.
const LISTS: [&str; 5] = [
    "AcctGatherEnergyType",
    "AcctGatherInterconnectType",
    "AuthAltTypes",
    "BurstBufferType",
    "TaskPlugin",
];

/// Slurm looks for a plugin called `none` of these types, and stops.
const WITHOUT_NONE: [&str; 7] =
    ["hash", "job_submit", "node_features", "priority", "proctrack", "sched", "select"];

/// The types of which sites commonly write their own, under names as short as Slurm's.
const OPEN: [&str; 2] = ["cli_filter", "job_submit"];

pub(super) fn problem(written: Written, kind: &str) -> Option<Diagnostic> {
    let Written { key, value, .. } = written;
    let (all, named) = (written.items().count(), plugins(value).count());
    if all > 1 && !(key.ends_with("Plugins") || LISTS.contains(&key)) {
        written.error("names more than one plugin", "choose one")
    } else if named == 0 {
        written
            .error("names no plugin", "leave the key out, to get Slurm's default")
            .filter(|_| WITHOUT_NONE.contains(&kind) && all > 0)
    } else if named < all {
        written.error("has `none` among plugins, so Slurm may load none of them", "take it out")
    } else {
        written.items().find_map(|item| wrong_name(written, kind, item))
    }
}

fn wrong_name(Written { key, release, .. }: Written, kind: &str, item: &str) -> Option<Diagnostic> {
    let known = Vocabulary { list: &format!("{kind}/"), release };
    let wrong = |hint: String| {
        Some(Diagnostic::error(format!("`{item}` in `{key}` is no plugin")).with_hint(hint))
    };
    let (written_kind, name) =
        item.split_once('/').map_or((None, item), |(it, name)| (Some(it), name));
    let lacks_slash = item.strip_prefix(kind).is_some_and(|rest| known.has(rest));
    if lacks_slash || (!is_spelling_of(kind, written_kind, release) && item != "default") {
        let name = closest(name.trim().trim_start_matches(kind), known.words()).unwrap_or("NAME");
        return wrong(format!("write `{kind}/{name}`"));
    }
    if known.words().any(|word| word == name) || name.starts_with("pmix_v") {
        return None;
    }
    let is_open = OPEN.contains(&kind);
    let alike = known.words().chain(["none"]).filter(|word| !is_open || word.len() > 4);
    let may_be_own =
        name.starts_with(|c: char| c.is_ascii_lowercase() || (is_open && c.is_alphabetic()));
    known.of_other_release(name, item).or_else(|| match closest(name, alike) {
        Some(meant) => wrong(format!("did you mean `{meant}`?")),
        None => wrong(known.advice(name)).filter(|_| !may_be_own),
    })
}

/// Whether Slurm takes what stands before a name's `/`, or that nothing does, for this type.
fn is_spelling_of(kind: &str, written: Option<&str>, release: Release) -> bool {
    match (kind, written) {
        (_, Some(written)) if written == kind => true,
        ("job_container", Some("namespace")) | ("namespace", Some("job_container")) => true,
        ("cred", Some("auth")) | ("auth" | "cred", None) => release >= Release::V23_11,
        ("task" | "job_submit" | "cli_filter" | "node_features" | "burst_buffer", None) => true,
        ("acct_gather_energy" | "acct_gather_interconnect", None) => true,
        ("mpi" | "hash" | "job_container" | "namespace", None) => true,
        _ => false,
    }
}
