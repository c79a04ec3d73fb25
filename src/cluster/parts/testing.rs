//! Reads a cluster from an inventory's text, for tests.

use anyhow::Result;

use super::Texts;
use crate::cluster::model::Cluster;
use crate::diagnostic::Diagnostics;

const HOSTS: &str = "\
[slurm_controllers]\nctl\n[slurm_dbd]\nctl\n[login]\nlogin\n[cpu_nodes]\nc[1:4]\n\
[cpu_nodes:vars]\ncpus_per_node=4\nmemory_mb=8000\n";

pub fn cluster(variables: &str) -> Result<Cluster> {
    cluster_with("", variables)
}

/// `hosts` is added to the inventory's hosts file.
pub fn cluster_with(hosts: &str, variables: &str) -> Result<Cluster> {
    let mut found = Diagnostics::default();
    let texts = Texts::new(&format!("{HOSTS}{hosts}"), variables);
    let cluster = texts.with_sources(|sources| super::read(sources, &mut found))?;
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
