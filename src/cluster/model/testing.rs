//! Reads a cluster from an inventory's text, for tests.

use std::sync::Arc;

use anyhow::Result;

use super::{Cluster, Sources};
use crate::diagnostic::Diagnostics;
use crate::inventory::Inventory;
use crate::template::{self, Templar, Var};
use crate::vault::Vault;

const HOSTS: &str = "\
[slurm_controllers]\nctl\n[slurm_dbd]\nctl\n[login]\nlogin\n[cpu_nodes]\nc[1:4]\n\
[cpu_nodes:vars]\ncpus_per_node=4\nmemory_mb=8000\n";

pub fn cluster(variables: &str) -> Result<Cluster> {
    cluster_with("", variables)
}

/// `hosts` is added to the inventory's hosts file.
pub fn cluster_with(hosts: &str, variables: &str) -> Result<Cluster> {
    let folder = tempfile::tempdir()?;
    std::fs::create_dir(folder.path().join("group_vars"))?;
    std::fs::write(folder.path().join("hosts"), format!("{HOSTS}{hosts}"))?;
    std::fs::write(folder.path().join("group_vars/all.yml"), variables)?;
    let inventory = &Inventory::load(&[folder.path().into()], &Vault::default())?;
    let scope_of = &|host: &str| -> Arc<dyn template::Scope> {
        let own = inventory.vars(host).into_iter().map(|(name, node)| (name, Var::Node(node)));
        template::overlay(&template::empty_scope(), own)
    };
    let templar = &Templar::new(Vault::default(), template::Options::default());
    let mut found = Diagnostics::default();
    let sources = Sources { inventory, templar, scope_of, is_testbed: false };
    let cluster = Cluster::read(&sources, &mut found)?;
    found.into_result()?;
    Ok(cluster)
}

/// Each case is an inventory's variables, and a part of the one error that they cause.
#[track_caller]
pub fn assert_refused(hosts: &str, cases: &[(&str, &str)]) {
    for (variables, expected) in cases {
        let error = cluster_with(hosts, variables).expect_err(variables);
        let found = Vec::from_iter(Diagnostics::of(&error));
        let [one] = &found[..] else { panic!("{variables}: {found:?}") };
        assert!(one.message.contains(expected), "{variables}: {}", one.message);
        assert!(one.place.is_some(), "{variables}");
    }
}
