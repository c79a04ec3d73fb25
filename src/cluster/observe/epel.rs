//! Asks a new host of the RHEL family for what its roles take from EPEL, besides Slurm.

use anyhow::Result;

use super::kernel::{FETCH_PATIENCE, builds_driver};
use crate::cluster::model::{Cluster, Member};
use crate::cluster::parts::monitoring;
use crate::cluster::state::HostState;
use crate::host::{Command, Session};

pub async fn lacking(
    session: &Session,
    cluster: &Cluster,
    member: &Member,
    host: &HostState,
) -> Result<Vec<String>> {
    let packages = needed(cluster, member, host);
    if packages.is_empty() {
        return Ok(Vec::new());
    }
    let command = Command::script(include_str!("epel.sh"), packages).patience(FETCH_PATIENCE);
    Ok(session.query(&command).await?.text().lines().map(Into::into).collect())
}

fn needed(cluster: &Cluster, member: &Member, host: &HostState) -> Vec<&'static str> {
    if !host.has_packages || host.installed.is_debian() || host.is_set_up() {
        return Vec::new();
    }
    let uses_dkms = builds_driver(cluster, member, host) && !member.software.has_own_driver;
    let exporter = monitoring::exporter_rpm(cluster, member, &host.installed);
    uses_dkms.then_some("dkms").into_iter().chain(exporter).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::parts::testing::cluster_with;
    use crate::software::Installed;

    #[test]
    fn the_driver_and_monitoring_need_epel_unless_the_site_names_other_packages() {
        let both = "nvidia_driver_version: 580\n";
        let own = format!("{both}package_names: {{nvidia_driver: [a], node_exporter: [b]}}");
        for (system, variables, expected) in [
            ("release \"9.5\"", both, "dkms node-exporter"),
            ("release \"8.10\"", "", "golang-github-prometheus-node-exporter"),
            ("release \"9.5\"", &own, ""),
            ("file /etc/debian_version", both, ""),
        ] {
            let cluster = cluster_with("[gpu_nodes]\ng1\n[monitoring]\ng1\n", variables).unwrap();
            let installed = Installed::parse(&[system], &[]);
            let host =
                HostState { installed, has_packages: true, is_vacant: true, ..Default::default() };
            let member = cluster.member(&"g1".into()).unwrap();
            assert_eq!(needed(&cluster, member, &host).join(" "), expected, "{system}");
        }
    }
}
