//! Where a template's variables come from.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, bail};
use indexmap::IndexMap;
use itertools::Itertools;

use crate::files;
use crate::value::{Node, Value};

/// What a name stands for.
#[derive(Clone, Debug)]
pub enum Var {
    /// Evaluated lazily, in the scope that asked for it.
    Node(Node),
    /// Never evaluated.
    Value(Value),
    /// `hostvars`.
    Hostvars,
    /// `vars`: the asking scope, as a mapping.
    Vars,
}

/// The variables of one host at one task.
pub trait Scope: Send + Sync {
    fn get(&self, name: &str) -> Option<Var>;

    fn names(&self) -> Vec<Arc<str>>;

    /// The keys of `hostvars`.
    fn hosts(&self) -> Vec<Arc<str>>;

    /// `hostvars[host]`.
    fn of_host(&self, host: &str) -> Option<Arc<dyn Scope>>;

    /// Role folders, the task file's folder and the playbook's: for lookups and includes.
    fn search_path(&self) -> Vec<PathBuf>;

    /// A number that two scopes share only if all of `hostvars` is the same in both.
    ///
    /// With it, reusing a file that lists 10,000 hosts costs one comparison for each host that
    /// gets the file. Without it, every variable that the file read is compared again.
    fn hostvars_version(&self) -> Option<u64> {
        None
    }

    /// The task's module, which decides the folder that `first_found` looks in.
    fn action(&self) -> Option<&str> {
        None
    }

    /// The hosts that match a pattern, for `inventory_hostnames`.
    fn select(&self, _pattern: &str) -> Result<Vec<Arc<str>>> {
        bail!("there is no inventory here")
    }
}

/// A scope with more variables, which win over those of `base`.
pub fn overlay(
    base: &Arc<dyn Scope>,
    vars: impl IntoIterator<Item = (Arc<str>, Var)>,
) -> Arc<dyn Scope> {
    Arc::new(Overlay { base: Some(Arc::clone(base)), vars: vars.into_iter().collect() })
}

pub fn empty_scope() -> Arc<dyn Scope> {
    Arc::new(Overlay { base: None, vars: IndexMap::new() })
}

struct Overlay {
    base: Option<Arc<dyn Scope>>,
    vars: IndexMap<Arc<str>, Var>,
}

impl Scope for Overlay {
    fn get(&self, name: &str) -> Option<Var> {
        self.vars.get(name).cloned().or_else(|| self.base.as_ref()?.get(name))
    }

    fn names(&self) -> Vec<Arc<str>> {
        let below = self.base.iter().flat_map(|base| base.names());
        below.chain(self.vars.keys().cloned()).unique().collect()
    }

    fn hosts(&self) -> Vec<Arc<str>> {
        self.base.as_ref().map(|base| base.hosts()).unwrap_or_default()
    }

    fn of_host(&self, host: &str) -> Option<Arc<dyn Scope>> {
        self.base.as_ref()?.of_host(host)
    }

    fn search_path(&self) -> Vec<PathBuf> {
        self.base.as_ref().map(|base| base.search_path()).unwrap_or_default()
    }

    fn hostvars_version(&self) -> Option<u64> {
        self.base.as_ref()?.hostvars_version()
    }

    fn action(&self) -> Option<&str> {
        self.base.as_ref()?.action()
    }

    fn select(&self, pattern: &str) -> Result<Vec<Arc<str>>> {
        self.base.as_ref().map_or(Ok(Vec::new()), |base| base.select(pattern))
    }
}

/// Ansible's search for a file or folder on the laptop: `DIR/folder/name`, then `DIR/name`, for
/// each `DIR` in turn.
pub fn find_file(search_path: &[PathBuf], folder: &str, name: &str) -> Option<PathBuf> {
    places(search_path, folder, name).into_iter().find(|path| exists(path))
}

/// Where [`find_file`] looks, in order.
pub(super) fn places(search_path: &[PathBuf], folder: &str, name: &str) -> Vec<PathBuf> {
    let name = expand_user(name);
    if name.is_absolute() || files::is_built_in(&name) {
        return vec![name];
    }
    search_path.iter().flat_map(|dir| [dir.join(folder).join(&name), dir.join(&name)]).collect()
}

pub(super) fn exists(path: &Path) -> bool {
    files::is_file(path) || files::is_dir(path)
}

/// Replaces a leading `~` with the home folder.
pub(super) fn expand_user(path: &str) -> PathBuf {
    match (Path::new(path).strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) if rest.as_os_str().is_empty() => home,
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path.into(),
    }
}
