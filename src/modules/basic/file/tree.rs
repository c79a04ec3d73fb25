//! `recurse`. The host sums a tree up, so that its size does not matter here.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;

use crate::event::{Change, Verb};
use crate::host::{Command, Effect, FileKind, Metadata, Observed, Output, Probe};
use crate::modules::common::{Attributes, join};
use crate::modules::{Action, Decision};

pub(super) fn summary(folder: &str) -> Command {
    Command::script(include_str!("../scripts/tree_summary.sh"), [folder])
        .patience(Duration::from_secs(30 * 60))
}

pub fn probe(folder: &str) -> Probe {
    Probe::query(summary(folder))
}

/// Adds the actions for what is under the folder. Links are never followed.
pub fn adjust(
    seen: &Observed,
    folder: &str,
    attributes: &Attributes,
    mut decision: Decision,
) -> Result<Decision> {
    let (mut reowned, mut modes) = (0, BTreeMap::new());
    for (count, current) in seen.query(&summary(folder))?.text().lines().filter_map(parse) {
        let next = attributes.applied(seen, &current)?;
        if (&next.owner, &next.group) != (&current.owner, &current.group) {
            reowned += count;
        }
        if next.mode != current.mode {
            *modes.entry((current.is_dir(), current.mode, next.mode)).or_insert(0) += count;
        }
    }
    let root = format!("{}{}/", if folder.starts_with('/') { "" } else { "./" }, folder);
    let action = |count: u64, detail: String, command| {
        let change = Change::new(Verb::Modify, join(folder, "**"));
        Action::run(change.with_detail(format!("{detail} for {count}")), command)
            .with_effect(Effect::becomes(summary(folder), Output::default().into()))
    };
    let has_modes = attributes.mode.is_some();
    for ((is_dir, from, to), count) in modes {
        let kind: &[_] =
            if is_dir { &["-type", "d"] } else { &["!", "-type", "d", "!", "-type", "l"] };
        let find = Command::new(["find", &root, "-mindepth", "1"]).args(kind.iter().copied());
        let (old, new) = (format!("{from:04o}"), format!("{to:05o}"));
        let command = find.args(["-perm", &old, "-exec", "chmod", &new, "{}", "+"]);
        decision.actions.push(action(count, format!("mode {old} -> {to:04o}"), command));
    }
    if reowned > 0 {
        let [owner, _] = attributes.script_arguments(&Metadata::default());
        let command = Command::new(["chown", "-hR", "--", &owner, &root]);
        decision.actions.push(action(reowned, format!("owner {owner}"), command));
        // A new owner costs a file its setuid bit.
        decision.again = has_modes;
    }
    decision.actions.extend(attributes.relabel_tree(seen, folder)?);
    Ok(decision)
}

fn parse(line: &str) -> Option<(u64, Metadata)> {
    let (count, record) = line.trim_start().split_once(' ')?;
    let [mode, uid, gid, owner, group] = record.split('/').collect::<Vec<_>>()[..] else {
        return None;
    };
    let mode = u32::from_str_radix(mode, 16).ok()?;
    let metadata = Metadata {
        uid: uid.parse().ok(),
        gid: gid.parse().ok(),
        owner: owner.into(),
        group: group.into(),
        ..Metadata::new(FileKind::of_mode(mode), mode & 0o7777)
    };
    Some((count.parse().ok()?, metadata))
}
