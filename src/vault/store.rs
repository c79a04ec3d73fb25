//! Replaces files atomically, readable by their owner alone.

use std::fs::{self, Metadata};
use std::io::Write;
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tempfile::NamedTempFile;

use crate::files::MAX_INPUT_BYTES;

/// New content, on disk beside the file that it will replace. Dropping it changes nothing.
pub struct Staged {
    file: NamedTempFile,
    target: PathBuf,
}

impl Staged {
    pub fn new(path: &Path, content: &[u8]) -> Result<Self> {
        Self::write(path, content).with_context(|| format!("cannot write {}", path.display()))
    }

    fn write(path: &Path, content: &[u8]) -> Result<Self> {
        ensure!(
            content.len() as u64 <= MAX_INPUT_BYTES,
            "it would be over the limit of {} MiB, and could not be read back",
            MAX_INPUT_BYTES >> 20
        );
        // A symbolic link stays one, so that its target does not keep the old content.
        let target = path.canonicalize().or_else(|_| path::absolute(path))?;
        let old = fs::metadata(&target).ok();
        ensure!(old.as_ref().is_none_or(Metadata::is_file), "it is not a regular file");
        // Its name is hidden, so no inventory reads it.
        let mut file = NamedTempFile::new_in(target.parent().unwrap_or(&target))?;
        if let Some(old) = old {
            // Only root may give a file away, and only root would otherwise lock its owner out.
            let _ = fchown(&file, Some(old.uid()), Some(old.gid()));
        }
        file.write_all(content)?;
        file.as_file().sync_all()?;
        Ok(Self { file, target })
    }

    pub fn commit(self) -> Result<()> {
        let result = self.file.persist(&self.target).map_err(|failed| failed.error);
        result.map(drop).with_context(|| format!("cannot replace {}", self.target.display()))
    }
}
