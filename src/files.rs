//! Reads input files: those on the laptop, and those embedded under [`BUILT_IN`].

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fs;
use std::io::Read;
use std::path::{Component, Path, PathBuf};

use rust_embed::Embed;

use crate::diagnostic::Diagnostic;

/// The folder in which the embedded `roles`, `templates` and `inventory` appear.
pub const BUILT_IN: &str = "<built-in>";

/// The largest file that is read whole: an inventory, a playbook, variables or a template.
pub const MAX_INPUT_BYTES: u64 = 64 << 20;

#[derive(Embed)]
#[folder = "roles"]
#[prefix = "roles/"]
struct Roles;

#[derive(Embed)]
#[folder = "templates"]
#[prefix = "templates/"]
struct Templates;

#[derive(Embed)]
#[folder = "inventory"]
#[prefix = "inventory/"]
struct Examples;

pub fn built_in(relative: impl AsRef<Path>) -> PathBuf {
    Path::new(BUILT_IN).join(relative)
}

pub fn is_built_in(path: &Path) -> bool {
    path.starts_with(BUILT_IN)
}

pub fn read(path: &Path) -> Result<Vec<u8>, Diagnostic> {
    let cannot = |why: String| Diagnostic::error(format!("cannot read {}: {why}", path.display()));
    if let Some(name) = embedded_name(path) {
        let file = Roles::get(&name).or_else(|| Templates::get(&name));
        let file = file.or_else(|| Examples::get(&name));
        return file
            .map(|file| file.data.into_owned())
            .ok_or_else(|| cannot("no such file".into()));
    }
    let mut bytes = Vec::new();
    fs::File::open(path)
        .and_then(|file| file.take(MAX_INPUT_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| cannot(error.to_string()))?;
    if bytes.len() as u64 > MAX_INPUT_BYTES {
        return Err(cannot(format!("it is over the limit of {} MiB", MAX_INPUT_BYTES >> 20)));
    }
    Ok(bytes)
}

pub fn is_file(path: &Path) -> bool {
    match embedded_name(path) {
        Some(name) => embedded().any(|file| file == name),
        None => path.is_file(),
    }
}

pub fn is_dir(path: &Path) -> bool {
    match embedded_name(path) {
        Some(name) => embedded_children(&name).next().is_some(),
        None => path.is_dir(),
    }
}

/// The paths in a folder, sorted by name.
pub fn list(folder: &Path) -> Result<Vec<PathBuf>, Diagnostic> {
    let paths: BTreeSet<PathBuf> = match embedded_name(folder) {
        Some(name) => embedded_children(&name).map(|child| folder.join(child)).collect(),
        None => fs::read_dir(folder)
            .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect())
            .map_err(|error| {
                Diagnostic::error(format!("cannot list {}: {error}", folder.display()))
            })?,
    };
    Ok(paths.into_iter().collect())
}

/// One spelling for a path whose end may not exist: absolute, with no link and no `..`.
pub fn resolved(path: &Path) -> PathBuf {
    if is_built_in(path) {
        return path.into();
    }
    let mut real = PathBuf::new();
    for part in std::path::absolute(path).as_deref().unwrap_or(path).components() {
        if part == Component::ParentDir {
            real.pop();
        } else {
            real.push(part);
            real = real.canonicalize().unwrap_or(real);
        }
    }
    real
}

fn embedded() -> impl Iterator<Item = Cow<'static, str>> {
    Roles::iter().chain(Templates::iter()).chain(Examples::iter())
}

fn embedded_children(folder: &str) -> impl Iterator<Item = PathBuf> {
    embedded().filter_map(move |file| {
        Some(Path::new(&*file).strip_prefix(folder).ok()?.iter().next()?.into())
    })
}

fn embedded_name(path: &Path) -> Option<String> {
    let mut name = PathBuf::new();
    for component in path.strip_prefix(BUILT_IN).ok()?.components() {
        if component == Component::ParentDir {
            name.pop();
        } else {
            name.push(component);
        }
    }
    Some(name.to_str()?.to_owned())
}
