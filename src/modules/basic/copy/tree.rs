//! Copies a folder.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::{Destination, Item};
use crate::files;
use crate::host::{Command, Observed, Probe};
use crate::modules::basic::file::make_symlink;
use crate::modules::common::{Attributes, FileMode, Source, create_folder, create_folders, join};
use crate::modules::{Action, Decision, Laptop};

pub enum Entry {
    /// With the mode that a new one keeps, if any.
    Folder(Option<u32>),
    File(Item),
    Link(String),
}

/// A folder's entries by relative path, each folder before what is in it.
#[derive(Default)]
pub struct Tree {
    entries: Vec<(String, Entry)>,
    /// As for [`Entry::Folder`].
    mode: Option<u32>,
}

/// How a folder on the laptop is read.
pub struct Walk<'a> {
    pub laptop: &'a dyn Laptop,
    pub decrypt: bool,
    pub follow_links: bool,
}

impl Walk<'_> {
    pub fn read(&self, folder: &Path) -> Result<Tree> {
        let mut tree = Tree::default();
        self.descend(folder, "", &mut Vec::new(), &mut tree)?;
        Ok(tree)
    }

    fn descend(
        &self,
        folder: &Path,
        prefix: &str,
        above: &mut Vec<PathBuf>,
        tree: &mut Tree,
    ) -> Result<()> {
        above.push(folder.canonicalize().unwrap_or_default());
        for path in files::list(folder)? {
            let text = |path: &Path| {
                let text = path.to_str().map(String::from);
                text.with_context(|| format!("the name {} is not UTF-8", path.display()))
            };
            let name = format!("{prefix}{}", text(path.strip_prefix(folder)?)?);
            // A link that leads nowhere, or in a circle, stays a link.
            let leads_on = || path.canonicalize().is_ok_and(|real| !above.contains(&real));
            if path.is_symlink() && !(self.follow_links && leads_on()) {
                tree.entries.push((name, Entry::Link(text(&path.read_link()?)?)));
            } else if files::is_dir(&path) {
                tree.entries.push((name.clone(), Entry::Folder(None)));
                self.descend(&path, &format!("{name}/"), above, tree)?;
            } else {
                ensure!(files::is_file(&path), "{} is not a regular file", path.display());
                let source = Source::read(self.laptop, &path, self.decrypt)?;
                tree.entries.push((name, Entry::File(source.into())));
            }
        }
        above.pop();
        Ok(())
    }
}

impl Tree {
    /// A folder on the host. Its links stay links.
    pub fn on_host(seen: &Observed, folder: &str, mode: u32) -> Result<Self> {
        let find = Command::new(["find", ".", "-mindepth", "1", "-print0"]).cwd(folder);
        let listing = seen.query(&find)?;
        // A folder that only a plan has made cannot be listed.
        let listing = listing.check().inspect_err(|_| seen.note_absence())?.text();
        let names: Vec<_> =
            listing.split('\0').filter_map(|name| name.strip_prefix("./")).collect();
        let paths: Vec<_> = names.iter().map(|name| join(folder, name)).collect();
        seen.need(paths.iter().flat_map(|path| [Probe::stat(path), Probe::checksum(path)]))?;
        let mut entries = Vec::new();
        for (name, path) in names.into_iter().zip(paths) {
            let Some(found) = seen.stat(&path)? else { continue };
            let entry = match &found.link {
                Some(link) => Entry::Link(link.target.clone()),
                None if found.is_dir() => Entry::Folder(Some(found.mode)),
                None => Entry::File(super::on_host(seen, &path, &found)?),
            };
            entries.push((name.to_owned(), entry));
        }
        Ok(Self { entries, mode: Some(mode) })
    }

    pub fn probes(&self, destination: &Destination, root: &str) -> Vec<Probe> {
        let entries = self.entries.iter().flat_map(|(name, entry)| match entry {
            Entry::File(_) => destination.file_probes(&join(root, name)),
            _ => vec![Probe::stat(join(root, name))],
        });
        entries.chain([Probe::stat(root)]).collect()
    }

    pub fn place(
        &self,
        seen: &Observed,
        destination: &Destination,
        root: &str,
    ) -> Result<Decision> {
        seen.need(self.probes(destination, root))?;
        let mut actions = create_folders(seen, root, &new_folder(destination, self.mode))?;
        // Every entry is tried before an error counts, so that one more look serves them all.
        let entries = self
            .entries
            .iter()
            .map(|(name, entry)| entry.place(seen, destination, &join(root, name)));
        for placed in entries.collect::<Vec<_>>() {
            actions.extend(placed?);
        }
        Ok(Decision::of(actions).with("dest", destination.dest.as_written()))
    }
}

fn new_folder(destination: &Destination, kept_mode: Option<u32>) -> Attributes {
    let attributes = destination.folder_attributes();
    attributes.with_mode(attributes.mode.clone().or(kept_mode.map(FileMode::Exact)))
}

impl Entry {
    fn place(&self, seen: &Observed, destination: &Destination, path: &str) -> Result<Vec<Action>> {
        let current = seen.stat(path)?;
        match (self, &current) {
            (Self::File(item), _) => Ok(destination.write(seen, path, item, true)?.actions),
            (Self::Folder(mode), None) => {
                create_folder(seen, path, &new_folder(destination, *mode))
            }
            (Self::Folder(_), Some(_)) => match seen.follow(path)? {
                (path, Some(found)) if found.is_dir() => {
                    Ok(destination.folder_attributes().reconcile(seen, &path, &found)?.0)
                }
                _ => bail!("{path} already exists, and is not a folder"),
            },
            (Self::Link(target), Some(found))
                if !destination.force
                    || found.link.as_ref().is_some_and(|link| link.target == *target) =>
            {
                Ok(Vec::new())
            }
            (Self::Link(target), _) => {
                Ok(vec![make_symlink(seen, path, target, current.as_ref())?.0])
            }
        }
    }
}
