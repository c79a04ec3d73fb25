//! Finds the files of an inventory, and hands each to the reader for its format.

use std::path::{self, Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, bail};

use super::{GroupId, Inventory, UNGROUPED, names};
use crate::config::Config;
use crate::diagnostic::{Diagnostic, Place, Source};
use crate::files;
use crate::value::Vars;
use crate::vault::{self, Vault};

/// How many hosts all entries together may name, each mention counted.
const MAX_MENTIONS: usize = 1_000_000;

const IGNORED_NAMES: [&str; 3] = ["group_vars", "host_vars", "vars_plugins"];
const IGNORED_ENDINGS: [&str; 12] =
    [".pyc", ".pyo", ".swp", ".bak", "~", ".rpm", ".md", ".txt", ".rst", ".orig", ".cfg", ".retry"];

impl Inventory {
    /// Reads files, folders, scripts and host lists (`a,b,`), whole or not at all.
    pub fn load(sources: &[PathBuf], vault: &Vault) -> Result<Self> {
        Self::load_with(sources, vault, &Config::default())
    }

    /// As [`Self::load`], with ansible.cfg's say on which files a folder skips.
    pub fn load_with(sources: &[PathBuf], vault: &Vault, config: &Config) -> Result<Self> {
        let inventory = Self { vault: vault.clone(), ..Self::default() };
        let mut loader = Loader { inventory, config, file: None, mentions: 0 };
        for source in sources {
            loader.source(source)?;
        }
        let mut inventory = loader.inventory;
        inventory.settle();
        if inventory.hosts.is_empty() && !sources.is_empty() {
            inventory.warn(Diagnostic::warning("the inventory has no hosts"));
        }
        for folder in inventory.folders.clone() {
            inventory.add_vars_folder(&folder)?;
        }
        Ok(inventory)
    }
}

pub(super) struct Loader<'a> {
    pub inventory: Inventory,
    config: &'a Config,
    /// The file that is being read.
    pub file: Option<Arc<Path>>,
    mentions: usize,
}

impl Loader<'_> {
    /// Adds the hosts of an entry such as `gpu[01:04]:2222`.
    pub fn add_entry(
        &mut self,
        entry: &str,
        group: GroupId,
        vars: Vars,
        place: &Place,
    ) -> Result<()> {
        if entry.is_empty() {
            bail!(Diagnostic::unparsable("a host needs a name").at(place));
        }
        let (entry, port) = names::split_port(entry, place)?;
        let (hosts, vars) = (names::expand(entry, place)?, Arc::new(vars));
        self.mentions += hosts.len();
        if self.mentions > MAX_MENTIONS {
            let message =
                format!("the inventory names more than the limit of {MAX_MENTIONS} hosts");
            bail!(Diagnostic::unparsable(message).at(place));
        }
        for host in hosts {
            self.inventory.declare_host(&host, port, place, self.file.as_ref());
            self.inventory.set_host_vars(&host, &vars);
            self.inventory.join(&host, group);
        }
        Ok(())
    }

    fn source(&mut self, path: &Path) -> Result<()> {
        let is_file = files::is_file(path) || path.exists();
        let folder = match path.to_str() {
            _ if files::is_dir(path) => path,
            Some(list) if !is_file && list.contains(',') => return self.host_list(list),
            _ => path.parent().filter(|it| !it.as_os_str().is_empty()).unwrap_or(Path::new(".")),
        };
        self.inventory.folders.push(folder.into());
        self.inventory.sources.push(path.into());
        let is_wanted = |path: &Path| !is_ignored(path, self.config) && !is_site_code(path, folder);
        for file in walk(path, &is_wanted)? {
            self.read(&file)?;
        }
        Ok(())
    }

    fn host_list(&mut self, list: &str) -> Result<()> {
        self.file = None;
        let place = Source::new("<host list>", list).whole();
        for entry in names::split(list, |c| c == ',') {
            self.add_entry(entry, UNGROUPED, Vars::new(), &place)?;
        }
        Ok(())
    }

    fn read(&mut self, path: &Path) -> Result<()> {
        let absolute = if files::is_built_in(path) { path.into() } else { path::absolute(path)? };
        self.file = Some(absolute.into());
        if vault::is_program(path) {
            return self.script(path);
        }
        let source = self.inventory.vault.read_source(path)?;
        let extension =
            path.extension().map(|extension| extension.to_string_lossy().to_lowercase());
        let result = match extension.as_deref() {
            Some("toml") => bail!(
                Diagnostic::unparsable("TOML inventories are not supported")
                    .at(&source.at_line(1))
                    .with_hint("`ansible-inventory --list --export --yaml` converts it")
            ),
            Some("json") => self.tree(&source),
            None | Some("yml" | "yaml") if looks_like_yaml(source.text()) => self.tree(&source),
            _ => self.ini(&source),
        };
        if result.is_err() && source.text().starts_with("#!") {
            bail!(
                Diagnostic::unparsable("this inventory script is not executable")
                    .at(&source.at_line(1))
                    .with_hint("give it the permission with `chmod +x`")
            );
        }
        result
    }
}

fn is_ignored(path: &Path, config: &Config) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let has_ignored_ending = match &config.inventory_ignore_extensions {
        Some(endings) => endings.iter().any(|ending| name.ends_with(ending)),
        None => IGNORED_ENDINGS.iter().any(|ending| name.ends_with(ending)),
    };
    has_ignored_ending
        || IGNORED_NAMES.contains(&&*name)
        || config.inventory_ignore_patterns.iter().any(|pattern| pattern.is_match(&name))
}

/// Whether it is the folder of a site's templates or files, or one of its roles. A folder of such a
/// name may also hold lists of hosts, so its content decides.
fn is_site_code(path: &Path, inventory: &Path) -> bool {
    let is_code = |file: &PathBuf| {
        file.extension().is_some_and(|it| ["j2", "lua", "conf", "sh"].iter().any(|end| it == *end))
    };
    match path.strip_prefix(inventory) {
        Ok(inner) if inner == Path::new("slurm_files") => true,
        Ok(inner) if inner == Path::new("templates") || inner == Path::new("files") => {
            crate::files::list(path).is_ok_and(|files| files.iter().any(is_code))
        }
        Ok(inner) if inner.parent() == Some(Path::new("roles")) => {
            ["tasks", "meta", "defaults"].iter().any(|part| path.join(part).is_dir())
        }
        _ => false,
    }
}

/// Judges by the first line that says anything, so that an error comes from the right reader.
fn looks_like_yaml(text: &str) -> bool {
    let mut lines = text.trim_start_matches('\u{feff}').split(['\n', '\r']).map(str::trim);
    lines.find(|line| !line.is_empty() && !line.starts_with('#')).is_some_and(|line| {
        let head = line.split(['#', '=']).next().unwrap_or_default();
        let has_key = head.split_whitespace().any(|word| word.ends_with(':'));
        ["---", "- ", "%", "{", "```"].iter().any(|start| line.starts_with(start))
            || has_key && !line.starts_with(['[', ';'])
    })
}

/// A file, or the files under a folder in order of name, without hidden and unwanted entries.
pub(super) fn walk(path: &Path, is_wanted: &dyn Fn(&Path) -> bool) -> Result<Vec<PathBuf>> {
    if !files::is_dir(path) {
        return Ok(vec![path.into()]);
    }
    if path.is_symlink() {
        let target = path.canonicalize()?;
        if path.parent().is_some_and(|parent| {
            parent.ancestors().any(|above| above.canonicalize().is_ok_and(|it| it == target))
        }) {
            bail!(Diagnostic::error(format!("{} links to a folder above it", path.display())));
        }
    }
    let mut found = Vec::new();
    for entry in files::list(path)? {
        let is_hidden = entry.file_name().is_some_and(|it| it.as_encoded_bytes().starts_with(b"."));
        if !is_hidden && is_wanted(&entry) {
            found.extend(walk(&entry, is_wanted)?);
        }
    }
    Ok(found)
}

/// The inventory's own folder and, if that holds nothing but inventory, the one around it.
pub fn folders_beside(source: &Path) -> Vec<PathBuf> {
    let Ok(source) = std::path::absolute(source) else { return Vec::new() };
    let is_inventories = |folder: &Path| {
        folder.file_name().is_some_and(|it| it.to_string_lossy().starts_with("inventor"))
    };
    let own = if source.is_dir() { Some(&*source) } else { source.parent() };
    let outer = own.filter(|own| source.is_dir() || is_inventories(own)).and_then(Path::parent);
    let project = outer.filter(|outer| is_inventories(outer)).and_then(Path::parent);
    [own, outer, project].into_iter().flatten().map(Into::into).collect()
}
