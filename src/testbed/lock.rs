//! Locks between processes, which end with their holder.

use std::fs::{self, File, TryLockError};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use rustix::fs::{Mode, OFlags};

pub struct Lock {
    path: PathBuf,
    _file: File,
}

impl Lock {
    /// Calls `on_wait` first if another process has the lock.
    pub async fn acquire(name: &str, on_wait: impl FnOnce()) -> Result<Self> {
        // Not under HOME or TMPDIR: processes that differ in those still share one engine.
        let user = rustix::process::getuid().as_raw();
        let path = PathBuf::from(format!("/tmp/{name}.{user}.lock"));
        let mut on_wait = Some(on_wait);
        loop {
            let file =
                try_lock(&path).with_context(|| format!("cannot lock {}", path.display()))?;
            if let Some(file) = file {
                return Ok(Self { path, _file: file });
            }
            if let Some(notify) = on_wait.take() {
                notify();
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }
}

fn try_lock(path: &Path) -> Result<Option<File>> {
    let flags = OFlags::RDWR | OFlags::CREATE | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(path, flags, Mode::RUSR | Mode::WUSR)?);
    match file.try_lock() {
        // A file that its last holder has just removed locks nobody out.
        Ok(()) => Ok((file.metadata()?.nlink() > 0).then_some(file)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(error.into()),
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        fs::remove_file(&self.path).ok();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_second_holder_waits_for_the_first() {
        let name = format!("slurmforge-test-{}", std::process::id());
        let first = Lock::acquire(&name, || panic!("nobody has it")).await.unwrap();
        let mut first = Some(first);
        let second = Lock::acquire(&name, || first = None).await.unwrap();
        assert!(first.is_none());
        let path = second.path.clone();
        drop(second);
        assert!(!path.exists());
    }
}
