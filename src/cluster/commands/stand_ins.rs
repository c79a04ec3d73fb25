//! Points a testbed's hosts at its stand-in packages, and keeps them from every other source.

use crate::cluster::model::{
    Checksums, Cluster, Declared, Dotted, Member, Packaging, Repository, Source,
};
use crate::slurm::hostlist;

const STAND_INS: &str = "file:///opt/testbed-packages/stand-ins";

/// For a node that is expected to have a driver already.
const DRIVER: &str = "580.95.05";

const GRAFANA: [&str; 2] = ["12.2.0", "12.3.0"];

/// Returns a sentence for each kind of change. A `file:` URL is inside the container, and stays.
pub fn redirect(cluster: &mut Cluster) -> Vec<String> {
    let (mut own_slurm, mut own_driver, mut drivers) = (Vec::new(), Vec::new(), Vec::new());
    let mut names = Vec::new();
    for Member { host, software, .. } in &mut cluster.members {
        let is_local = software.slurm_repositories.iter().all(is_local);
        let is_named =
            software.slurm_packaging.as_ref().is_some_and(|it| it.value != Packaging::default());
        if !is_local || (is_named && software.slurm_repositories.is_empty()) {
            (software.slurm_packaging, software.slurm_repositories) = (None, Vec::new());
            own_slurm.push(host.clone());
        }
        redirect_source(&mut software.nvidia_source, "nvidia");
        redirect_source(&mut software.docker_source, "docker");
        let needs_driver =
            software.has_dcgm || software.is_watched == Some(true) || !software.mig.is_empty();
        if needs_driver && software.driver.is_none() {
            software.driver =
                Dotted::parse(DRIVER, 3..=3).map(|value| Declared { value, place: None });
            own_driver.push(host.clone());
        }
        drivers.extend(software.driver.is_some().then(|| host.clone()));
        names.extend(software.driver.is_some().then_some("NVIDIA's driver"));
        names.extend(software.has_dcgm.then_some("DCGM"));
        names.extend(software.cuda.is_some().then_some("CUDA"));
        names.extend(software.has_docker.then_some("Docker"));
    }
    if cluster.is_monitored() && cluster.monitoring.has_grafana {
        redirect_source(&mut cluster.monitoring.grafana_source, "");
        cluster.monitoring.grafana_version.take_if(|it| !GRAFANA.contains(&&**it));
        names.push("Grafana");
    }
    if let Some(containers) = &mut cluster.containers {
        names.extend(["the Container Toolkit", "enroot"]);
        names.extend(containers.pyxis.is_some().then_some("pyxis"));
        if [&containers.enroot_url, &containers.pyxis_url].iter().any(|it| !it.starts_with("file:"))
        {
            containers.enroot_url = format!("{STAND_INS}/enroot");
            containers.pyxis_url = format!("{STAND_INS}/pyxis");
            containers.checksums = Checksums::List(format!("{STAND_INS}/SHA256SUMS"));
        }
    }
    let names = itertools::join(indexmap::IndexSet::<_>::from_iter(names), ", ");
    let notes = [
        (hostlist::fold(own_slurm), "Debian's Slurm stands in for the site's packages on"),
        (names, "these are stand-in packages:"),
        (hostlist::fold(own_driver), "a stand-in is installed for the driver that is expected on"),
        (hostlist::fold(drivers), "kernel headers and modules are skipped on"),
    ];
    let notes = notes.into_iter().filter(|(what, _)| !what.is_empty());
    notes.map(|(what, start)| format!("Testbed: {start} {what}.")).collect()
}

fn is_local(repository: &Repository) -> bool {
    repository.url.starts_with("file:") && !repository.key.starts_with("http")
}

fn redirect_source(source: &mut Source, name: &str) {
    if !matches!(source, Source::Mirror(own) if is_local(own)) {
        let url = format!("{STAND_INS}/{name}");
        *source = Source::Mirror(Repository::flat(url.clone(), format!("{url}/key.asc")));
    }
}
