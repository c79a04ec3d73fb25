//! The folder into which `init`, `import` and `demo` write an inventory.

use std::fs::DirEntry;
use std::path::Path;

use anyhow::Result;

use crate::diagnostic::Diagnostic;

/// Any file that is not hidden would be read as a part of the inventory.
pub fn refuse_occupied(folder: &Path) -> Result<(), Diagnostic> {
    let is_hidden = |entry: DirEntry| entry.file_name().as_encoded_bytes().starts_with(b".");
    if !folder.exists() || folder.read_dir().is_ok_and(|entries| entries.flatten().all(is_hidden)) {
        return Ok(());
    }
    let found = Diagnostic::error(format!("{} is not an empty folder", folder.display()));
    Err(found.with_hint("no file is replaced, so name a new folder"))
}

/// The path as one word of a command that the user is to paste.
pub fn quoted(path: &Path) -> Result<String> {
    Ok(shlex::try_quote(&path.to_string_lossy())?.into_owned())
}
