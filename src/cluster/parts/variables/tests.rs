//! Ties the table to the model, the roles and the docs.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use itertools::Itertools;
use regex::Regex;

use super::Shape;
use super::misspelt::meant;
use super::table::{PACKAGES, VARIABLES};
use crate::cluster::model::{Cluster, Duty, Sources, testing};
use crate::diagnostic::Diagnostics;
use crate::inventory::Inventory;
use crate::template::{self, Scope, Templar, Var};
use crate::vault::Vault;
use crate::{files, yaml};

const DOCS: &str = include_str!("../../../../docs/variables.md");

/// A scope that notes what it is asked for.
#[derive(Default)]
struct Asked(Mutex<BTreeSet<String>>);

impl Scope for Asked {
    fn get(&self, name: &str) -> Option<Var> {
        self.0.lock().unwrap().insert(name.into());
        // The other variables of enroot are read only with a version.
        (name == "enroot_version").then(|| Var::Value("3.5.0".into()))
    }

    fn names(&self) -> Vec<Arc<str>> {
        Vec::new()
    }

    fn hosts(&self) -> Vec<Arc<str>> {
        Vec::new()
    }

    fn of_host(&self, _: &str) -> Option<Arc<dyn Scope>> {
        None
    }

    fn search_path(&self) -> Vec<PathBuf> {
        Vec::new()
    }
}

fn read_by_the_model() -> BTreeSet<String> {
    let hosts = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&hosts, Duty::ALL.map(|it| format!("[{}]\nbox\n", it.group())).concat())
        .unwrap();
    let inventory = &Inventory::load(&[hosts.path().into()], &Vault::default()).unwrap();
    let asked = Arc::new(Asked::default());
    let scope_of = &|_: &str| Arc::clone(&asked) as Arc<dyn Scope>;
    let templar = &Templar::new(Vault::default(), template::Options::default());
    let sources = Sources { inventory, templar, scope_of, is_testbed: false };
    Cluster::read(&sources, &mut Diagnostics::default()).unwrap();
    let names = asked.0.lock().unwrap();
    names.iter().filter(|name| !name.starts_with("ansible_")).cloned().collect()
}

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let below = |path: PathBuf| if files::is_dir(&path) { files_in(&path) } else { vec![path] };
    files::list(folder).unwrap().into_iter().flat_map(below).collect()
}

fn captured(pattern: &str, text: &str) -> BTreeSet<String> {
    Regex::new(pattern).unwrap().captures_iter(text).map(|it| it[1].to_owned()).collect()
}

fn role_defaults() -> BTreeSet<String> {
    let paths = files_in(&files::built_in("roles")).into_iter();
    let defaults = paths.filter(|path| path.ends_with("defaults/main.yml"));
    let names = defaults.flat_map(|path| yaml::load_vars(&path, &Vault::default()).unwrap());
    names.map(|(name, _)| name.to_string()).collect()
}

fn in_table() -> BTreeSet<String> {
    VARIABLES.iter().map(|it| it.name.into()).collect()
}

#[test]
fn the_table_has_what_the_model_and_the_roles_read() {
    // The roles' own tables of what differs between distributions.
    let is_internal = |name: &String| {
        name.starts_with("packages_by_")
            || name.starts_with("phpmyadmin_")
            || name.ends_with("_packages")
    };
    let mut read = read_by_the_model();
    read.extend(role_defaults().into_iter().filter(|name| !is_internal(name)));
    assert_eq!(read.symmetric_difference(&in_table()).join(" "), "");
}

#[test]
fn the_table_has_what_the_docs_list() {
    let tables = DOCS.split("\n\n").filter(|block| block.starts_with("| Variable |"));
    let first_cells = tables.flat_map(str::lines).filter_map(|row| row.split('|').nth(1)).join("");
    let listed = captured(r"`(\w+)`", &first_cells);
    assert_eq!(listed.symmetric_difference(&in_table()).join(" "), "");
}

#[test]
fn the_table_has_the_package_names_that_roles_ask_for() {
    let texts = files_in(&files::built_in("roles")).into_iter().map(|it| files::read(&it).unwrap());
    let roles = String::from_utf8(texts.concat()).unwrap();
    let mut asked = captured(r"(?:site_names|package_names[^.\n]*)\.get\('(\w+)'", &roles);
    let defaults = files::built_in("roles/packages/defaults/main.yml");
    let families = &yaml::load_vars(&defaults, &Vault::default()).unwrap()["packages_by_family"];
    asked.extend(families.get("Debian").unwrap().as_map().unwrap().keys().map(|it| it.to_string()));
    assert_eq!(asked, PACKAGES.iter().map(|it| it.name.to_owned()).collect());
    for name in asked {
        assert!(DOCS.contains(&format!("`{name}`")), "{name}");
    }
}

/// A value of this shape with a key that nobody knows, and the keys that it may have there.
fn with_unknown_key(shape: &Shape, entry: &str) -> Option<(String, String)> {
    match shape {
        Shape::Fields(keys) => Some(("{zzz: 1}".into(), keys.iter().map(|it| it.name).join(", "))),
        Shape::List(item) => with_unknown_key(item, entry),
        Shape::Either(shapes) => shapes.iter().find_map(|it| with_unknown_key(it, entry)),
        Shape::Named(value) => {
            with_unknown_key(value, entry).map(|(it, keys)| (format!("{{{entry}: {it}}}"), keys))
        }
        _ => None,
    }
}

#[test]
fn the_table_has_the_keys_that_the_model_accepts() {
    let of_model = read_by_the_model();
    for variable in VARIABLES.iter().filter(|it| of_model.contains(it.name)) {
        let entry = if variable.name == "shared_folders" { "/data" } else { "name" };
        let Some((value, keys)) = with_unknown_key(&variable.shape, entry) else { continue };
        let error = testing::cluster(&format!("{}: {value}", variable.name)).unwrap_err();
        let hint = Diagnostics::of(&error).into_iter().next().unwrap().hint.clone();
        assert_eq!(hint, Some(format!("the keys are {keys}")), "{}", variable.name);
    }
}

#[test]
fn a_slip_is_told_from_another_name() {
    for (typed, name) in [
        ("gpu_per_node", "gpus_per_node"),
        ("slurm_partition", "slurm_partitions"),
        ("slurm_partitons", "slurm_partitions"),
        ("slrum_version", "slurm_version"),
        ("munge_kye", "munge_key"),
        ("ClusterName", "cluster_name"),
        ("cuda-version", "cuda_version"),
        ("slurm_dbd_config", "slurmdbd_config"),
        ("nvidia_drivers_version", "nvidia_driver_version"),
    ] {
        assert_eq!(meant(typed).map(|it| it.name), Some(name), "{typed}");
    }
    let others = "slurm_gid munge_gid slurm_user slurm_max_time slurm_nodes slurm_db_name \
        slurm_db_user slurm_gres_config slurm_munge_key cpu_type gpu_count cudnn_version \
        nccl_version dns_servers ftp_servers nfs_servers lb_interface ip_interface memory_gb \
        cluster_id cluster_domain admin_email admin_password docker_version docker_users \
        grafana_url prometheus_version node_exporter_version nvidia_driver_branch ansible_host \
        ansible_user ansible_ssh_user ansible_become_password http_port timezone researchers \
        vault_munge_key munge_key_file packages users";
    for name in others.split_whitespace() {
        assert_eq!(meant(name).map(|it| it.name), None, "{name}");
    }
    for name in role_defaults() {
        assert_eq!(meant(&name).map(|it| it.name), None, "{name}");
    }
}
