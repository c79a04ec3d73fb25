//! The files on the laptop that a plan's tasks would have written so far.
//!
//! A later task that reads one cannot know what it holds. Outside a plan, nothing is recorded.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};

use crate::files::{self, resolved};
use crate::sync::lock;

/// Its clones share one record.
#[derive(Clone, Debug, Default)]
pub struct PendingFiles(Arc<Mutex<Record>>);

#[derive(Debug, Default)]
struct Record {
    paths: BTreeMap<PathBuf, Extent>,
    is_open: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Extent {
    /// A folder, and nothing in it.
    Folder,
    /// Whatever is at the path, and under it.
    Tree,
}

impl PendingFiles {
    pub fn add(&self, path: &Path, extent: Extent) {
        let mut record = self.record();
        let known = record.paths.entry(resolved(path)).or_insert(extent);
        *known = extent.max(*known);
    }

    /// From now on any file that is missing may appear, as after a command.
    pub fn open(&self) {
        self.record().is_open = true;
    }

    pub fn is_open(&self) -> bool {
        self.record().is_open
    }

    /// Whether the file, or anything in the folder, would be written.
    pub fn touches(&self, path: &Path) -> bool {
        self.writes_at(path, |_| true)
    }

    /// Whether something would be written in the folder whose path from there is wanted.
    pub fn writes_at(&self, folder: &Path, is_wanted: impl Fn(&Path) -> bool) -> bool {
        let Record { paths, .. } = &*self.record();
        if paths.is_empty() || files::is_built_in(folder) {
            return false;
        }
        let folder = resolved(folder);
        let from_here = paths.range::<Path, _>((Bound::Included(&*folder), Bound::Unbounded));
        folder.ancestors().any(|above| paths.get(above) == Some(&Extent::Tree))
            || from_here.map_while(|(path, _)| path.strip_prefix(&folder).ok()).any(is_wanted)
    }

    fn record(&self) -> MutexGuard<'_, Record> {
        lock(&self.0)
    }
}
