//! Creates missing folders.

use anyhow::{Result, bail};

use super::{Attributes, parent};
use crate::event::{Change, Verb};
use crate::host::{Command, Effect, FileKind, Found, Observed, Probe, Stat};
use crate::modules::Action;

/// The actions that create a folder and its missing parents, all with the same attributes.
pub fn create_folders(seen: &Observed, path: &str, attributes: &Attributes) -> Result<Vec<Action>> {
    if seen.follow(path)?.1.is_some_and(|found| found.is_dir()) {
        return Ok(Vec::new());
    }
    let lineage: Vec<_> = std::iter::successors(Some(path), |&folder| {
        Some(parent(folder)).filter(|&above| above != folder)
    })
    .collect();
    seen.need(
        lineage.iter().map(|&folder| Probe::stat(folder)).chain(attributes.creation_probes()),
    )?;
    let mut actions = Vec::new();
    for folder in lineage {
        match (seen.stat(folder)?, seen.follow(folder)?.1) {
            (None, _) => actions.extend(create_folder(seen, folder, attributes)?.into_iter().rev()),
            (_, Some(found)) if found.is_dir() => break,
            _ => bail!("{folder} already exists, and is not a folder"),
        }
    }
    actions.reverse();
    Ok(actions)
}

/// The actions that create one folder, whose parent is there by then.
pub fn create_folder(seen: &Observed, path: &str, attributes: &Attributes) -> Result<Vec<Action>> {
    let created = attributes.created(seen, FileKind::Directory)?;
    let change =
        Change::new(Verb::Add, format!("{path}/")).with_detail(Attributes::summary(&created));
    let command =
        Command::script(include_str!("scripts/folder.sh"), attributes.script_arguments(&created));
    let effect = Effect::becomes(Stat(path.into()), Found::Present(created));
    let create = Action::run(change, command.arg(path)).with_effect(effect);
    Ok([create].into_iter().chain(attributes.relabel(seen, path)?).collect())
}
