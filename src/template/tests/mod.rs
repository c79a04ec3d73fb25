mod errors;
mod files;
mod oracle;
mod secrets;
mod unknown;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use tempfile::TempDir;

use super::*;
use crate::diagnostic::Source;
use crate::inventory::Inventory;
use crate::value::Vars;
use crate::yaml;

/// The hosts and variables in `recorded`, with a folder for a test's own files.
struct Site {
    inventory: Inventory,
    vars: Vars,
    groups: Value,
    folder: TempDir,
    /// How often a scope was asked for `hostvars[host]`.
    hostvars_reads: AtomicUsize,
}

struct HostScope {
    site: Arc<Site>,
    host: Arc<str>,
}

impl Scope for HostScope {
    fn get(&self, name: &str) -> Option<Var> {
        let written = self.site.vars.get(name).or(self.site.inventory.var(&self.host, name));
        match name {
            "hostvars" => Some(Var::Hostvars),
            "vars" => Some(Var::Vars),
            "groups" => Some(Var::Value(self.site.groups.clone())),
            "inventory_hostname" => Some(Var::Value(self.host.clone().into())),
            _ => written.cloned().map(Var::Node),
        }
    }

    fn names(&self) -> Vec<Arc<str>> {
        self.site.vars.keys().cloned().collect()
    }

    fn hosts(&self) -> Vec<Arc<str>> {
        self.site.inventory.hosts().map(|host| host.name.clone()).collect()
    }

    fn of_host(&self, host: &str) -> Option<Arc<dyn Scope>> {
        self.site.hostvars_reads.fetch_add(1, Relaxed);
        self.site.inventory.host(host).map(|_| self.site.scope(host))
    }

    fn search_path(&self) -> Vec<PathBuf> {
        vec![self.site.folder.path().into(), recorded()]
    }

    fn hostvars_version(&self) -> Option<u64> {
        Some(0)
    }

    fn select(&self, pattern: &str) -> Result<Vec<Arc<str>>> {
        Ok(self.site.inventory.select(pattern)?.hosts)
    }
}

fn recorded() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src/template/tests/recorded")
}

impl Site {
    fn new() -> Arc<Self> {
        let inventory = Inventory::load(&[recorded().join("hosts")], &Vault::default()).unwrap();
        Arc::new(Self {
            vars: yaml::load_vars(&recorded().join("vars.yml"), &Vault::default()).unwrap(),
            groups: Map::new().with("gpu", inventory.members("gpu").to_vec()).into(),
            inventory,
            folder: TempDir::new().unwrap(),
            hostvars_reads: 0.into(),
        })
    }

    fn scope(self: &Arc<Self>, host: &str) -> Arc<dyn Scope> {
        Arc::new(HostScope { site: Arc::clone(self), host: host.into() })
    }

    fn write(&self, name: &str, content: &str) -> PathBuf {
        let path = self.folder.path().join(name);
        fs::write(&path, content).unwrap();
        path
    }
}

fn templar() -> Templar {
    Templar::new(Vault::default(), Options::default())
}

fn node(yaml: &str) -> Node {
    yaml::parse(&Source::new("site.yml", yaml), &Vault::default()).unwrap()
}

fn text_node(text: &str) -> Node {
    Node::new(Data::Text(text.into()), Source::new("site.yml", text).whole())
}

/// A scope with the variables of a YAML mapping.
fn scope_of(mapping: &Node) -> Arc<dyn Scope> {
    let vars = yaml::vars_of(mapping).unwrap().into_iter();
    overlay(&empty_scope(), vars.map(|(name, node)| (name, Var::Node(node))))
}

fn with_value(scope: &Arc<dyn Scope>, name: &str, value: impl Into<Value>) -> Arc<dyn Scope> {
    overlay(scope, [(name.into(), Var::Value(value.into()))])
}

/// The value of `result` among the variables in `yaml`.
fn result_of(yaml: &str) -> Result<Value> {
    let vars = node(yaml);
    templar().evaluate(vars.get("result").unwrap(), &scope_of(&vars))
}

fn render(templar: &Templar, path: &Path, scope: &Arc<dyn Scope>) -> Arc<str> {
    templar.render_file(path, &FileOptions::default(), scope).unwrap().text.unwrap()
}
