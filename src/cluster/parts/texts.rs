//! The cluster of an inventory that exists only as text, read with no engine and no connection.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use indexmap::IndexMap;

use crate::cluster::goal::Templates;
use crate::cluster::model::Cluster;
use crate::diagnostic::Diagnostics;
use crate::inventory::Inventory;
use crate::template::{self, Scope, Templar, Var};
use crate::variables::Sources;
use crate::vault::Vault;

/// Each file's text, by its path in the inventory's folder.
#[derive(Default)]
pub struct Texts(IndexMap<String, String>);

impl Texts {
    pub fn new(hosts: &str, variables: &str) -> Self {
        let files = [("hosts", hosts), ("group_vars/all.yml", variables)];
        Self(files.map(|(name, text)| (name.into(), text.into())).into())
    }

    pub fn add_variables(&mut self, group: &str, text: &str) {
        self.add_file(&format!("group_vars/{group}.yml"), text);
    }

    /// Appends to one that is there.
    pub fn add_file(&mut self, name: &str, text: &str) {
        self.0.entry(name.into()).or_default().push_str(text);
    }

    pub fn iter(&self) -> impl Iterator<Item = (&String, &String)> {
        self.0.iter()
    }

    /// Replaces no file.
    pub fn write(&self, folder: &Path) -> Result<()> {
        for (name, text) in &self.0 {
            let path = folder.join(name);
            fs::create_dir_all(path.parent().unwrap_or(folder))
                .and_then(|()| fs::File::create_new(&path)?.write_all(text.as_bytes()))
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
        Ok(())
    }

    /// Calls `read` with these files as the inventory.
    pub(in crate::cluster) fn with_sources<T>(
        &self,
        read: impl FnOnce(&Sources) -> Result<T>,
    ) -> Result<T> {
        let folder = tempfile::tempdir()?;
        self.write(folder.path())?;
        let inventory = &Inventory::load(&[folder.path().into()], &Vault::default())?;
        let templar = &Templar::new(Vault::default(), template::Options::default());
        let scope_of = &|host: &str| -> Arc<dyn Scope> {
            let own = inventory.vars(host).into_iter().map(|(name, node)| (name, Var::Node(node)));
            template::overlay(&template::empty_scope(), own)
        };
        read(&Sources { inventory, templar, scope_of, is_sample: false })
    }

    /// As [`super::read`], with the built-in templates.
    pub(in crate::cluster) fn read_with_templates(
        &self,
        found: &mut Diagnostics,
    ) -> Result<(Cluster, Templates)> {
        self.with_sources(|sources| {
            let cluster = super::read(sources, found)?;
            let scope = (sources.scope_of)(&cluster.primary().host);
            Ok((cluster, Templates::new(sources.templar.clone(), scope, &[])))
        })
    }
}
