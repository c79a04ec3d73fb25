//! Reads group_vars and host_vars. As in Ansible, a file that applies to no host is not opened.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use itertools::Itertools;

use super::sources::walk;
use super::{ALL, Inventory, LOCAL_NAMES};
use crate::diagnostic::Diagnostic;
use crate::value::{Node, Vars};
use crate::vault::Vault;
use crate::{files, yaml};

/// In the order in which a name is tried with them.
const ENDINGS: [&str; 4] = ["", ".yml", ".yaml", ".json"];

const SHELVES: [&str; 2] = ["group_vars", "host_vars"];

#[derive(Clone, Debug)]
pub(super) struct VarsFolder {
    path: PathBuf,
    pub groups: Shelf,
    pub hosts: Shelf,
}

/// A group_vars or host_vars folder.
#[derive(Clone, Debug)]
pub(super) struct Shelf {
    path: PathBuf,
    entries: Arc<HashSet<String>>,
    read: HashMap<Arc<str>, Arc<Vars>>,
}

impl Shelf {
    fn open(path: PathBuf) -> Result<Self> {
        let entries = if files::is_dir(&path) { files::list(&path)? } else { Vec::new() };
        let names = entries.iter().filter_map(|entry| Some(entry.file_name()?.to_str()?.into()));
        Ok(Self { path, entries: Arc::new(names.collect()), read: HashMap::new() })
    }

    pub fn get(&self, name: &str) -> Option<&Vars> {
        self.read.get(name).map(Arc::as_ref)
    }

    fn misnamed(&self) -> impl Iterator<Item = PathBuf> {
        self.entries.iter().map(|name| self.path.join(name)).filter(|it| is_misnamed(it)).sorted()
    }

    /// The entries for this name, unless they have been read.
    fn unread(&self, name: &str) -> Vec<PathBuf> {
        if self.entries.is_empty() || self.read.contains_key(name) {
            return Vec::new();
        }
        let names = ENDINGS.iter().map(|ending| format!("{name}{ending}"));
        names.filter(|name| self.entries.contains(name)).map(|name| self.path.join(name)).collect()
    }
}

impl Inventory {
    /// Every variable that has been read, also those that another outranks.
    pub fn definitions(&self) -> impl Iterator<Item = (&Arc<str>, &Node)> {
        let of_groups = self.groups.values().map(|group| &group.vars);
        let of_hosts = self.hosts.values().flat_map(|host| &host.vars);
        let shelves = self.vars_folders.iter().flat_map(|folder| [&folder.groups, &folder.hosts]);
        let files = shelves.flat_map(|shelf| shelf.read.iter().sorted_by_key(|(name, _)| *name));
        let shared = of_hosts.chain(files.map(|(_, vars)| vars)).unique_by(|it| Arc::as_ptr(it));
        of_groups.chain(shared.map(Arc::as_ref)).flatten()
    }

    /// Adds the group_vars and host_vars beside a playbook, which outrank the inventory's.
    /// They replace those of the playbook before.
    pub fn add_playbook_vars(&mut self, playbook_dir: &Path, vault: &Vault) -> Result<()> {
        self.vault = vault.clone();
        let own = *self.own_vars_folders.get_or_insert(self.vars_folders.len());
        self.vars_folders.truncate(own);
        let path = playbook_dir.canonicalize().unwrap_or_else(|_| playbook_dir.into());
        let known = self.vars_folders.iter().find(|folder| folder.path == path).cloned();
        self.vars_folders.extend(known);
        if self.vars_folders.len() > own { Ok(()) } else { self.add_vars_folder(playbook_dir) }
    }

    pub(super) fn add_vars_folder(&mut self, path: &Path) -> Result<()> {
        let [groups, hosts] = SHELVES.map(|name| path.join(name));
        let path = path.canonicalize().unwrap_or_else(|_| path.into());
        // A folder that comes again only rises to the top.
        if let Some(known) = self.vars_folders.iter().position(|folder| folder.path == path) {
            self.vars_folders[known..].rotate_left(1);
            return Ok(());
        }
        let folder = VarsFolder { path, groups: Shelf::open(groups)?, hosts: Shelf::open(hosts)? };
        if folder.groups.entries.is_empty() && folder.hosts.entries.is_empty() {
            return Ok(());
        }
        for path in folder.groups.misnamed().chain(folder.hosts.misnamed()) {
            self.warn(misnamed_warning(&path));
        }
        self.vars_folders.push(folder);
        let hosts: Vec<_> = self.hosts.keys().cloned().chain(LOCAL_NAMES.map(Arc::from)).collect();
        hosts.iter().try_for_each(|host| self.read_vars_files(host))
    }

    /// Reads the files that apply to this host and have not been read.
    pub(super) fn read_vars_files(&mut self, host: &str) -> Result<()> {
        let Some(host) = self.host(host) else { return Ok(()) };
        let groups = [&ALL].into_iter().chain(self.lineage(host));
        let groups: Vec<_> = groups.map(|&id| Arc::clone(&self.groups[id].name)).collect();
        let host = Arc::clone(&host.name);
        for index in 0..self.vars_folders.len() {
            for group in &groups {
                if let Some(vars) =
                    self.read_first(&self.vars_folders[index].groups.unread(group))?
                {
                    self.vars_folders[index].groups.read.insert(Arc::clone(group), vars);
                }
            }
            if let Some(vars) = self.read_first(&self.vars_folders[index].hosts.unread(&host))? {
                self.vars_folders[index].hosts.read.insert(Arc::clone(&host), vars);
            }
        }
        Ok(())
    }

    fn read_first(&mut self, entries: &[PathBuf]) -> Result<Option<Arc<Vars>>> {
        let Some((first, hidden)) = entries.split_first() else { return Ok(None) };
        for path in hidden {
            let message = format!("{} is not read, because {} is", path.display(), first.display());
            let hint = match files::is_dir(first) {
                true => "move the file into that folder",
                false => "put their variables in one file",
            };
            self.warn(Diagnostic::warning(message).with_hint(hint));
        }
        let mut vars = Vars::new();
        for file in walk(first, &|path| holds_vars(path) || is_misnamed(path))? {
            if file != *first && is_misnamed(&file) {
                self.warn(misnamed_warning(&file));
                continue;
            }
            let source = self.vault.read_source(&file)?;
            vars.extend(yaml::vars_of(&self.parse_yaml(&source)?)?);
        }
        self.variable_names.extend(vars.keys().cloned());
        Ok(Some(Arc::new(vars)))
    }
}

/// The file of variables that would no longer be read if this folder were made.
pub fn hidden_by_new(folder: &Path) -> Option<PathBuf> {
    let (shelf, name) = (folder.parent()?, folder.file_name()?.to_str()?);
    let real = Path::new(".").join(shelf).canonicalize().ok()?;
    let is_shelf = [shelf, &real].iter().any(|it| SHELVES.iter().any(|name| it.ends_with(name)));
    let mut files = ENDINGS[1..].iter().map(|ending| shelf.join(format!("{name}{ending}")));
    files.find(|file| is_shelf && !folder.exists() && file.exists())
}

/// Files such as `all.YML` and `all.yml.txt`, which an editor named and Ansible passes over.
fn is_misnamed(path: &Path) -> bool {
    let has_ending = |name: &str| ENDINGS[1..].iter().any(|ending| name.ends_with(ending));
    let name = path.to_string_lossy();
    !has_ending(&name)
        && has_ending(name.to_lowercase().trim_end_matches(".txt"))
        && !files::is_dir(path)
}

fn misnamed_warning(path: &Path) -> Diagnostic {
    Diagnostic::warning(format!("{} is not read", path.display()))
        .with_hint("end its name in .yml, .yaml or .json, in small letters")
}

/// Whether an entry in a group's or a host's own folder is read.
fn holds_vars(path: &Path) -> bool {
    match path.extension() {
        None => !path.as_os_str().as_encoded_bytes().ends_with(b"~"),
        Some(extension) => {
            ENDINGS.contains(&&*format!(".{}", extension.display())) && !files::is_dir(path)
        }
    }
}
