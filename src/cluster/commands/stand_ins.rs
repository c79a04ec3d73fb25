//! Points a testbed's hosts at its stand-in packages, and keeps them from every other source.

use crate::cluster::model::{Cluster, Declared, Member};
use crate::cluster::parts::containers::Containers;
use crate::cluster::parts::docker::Docker;
use crate::cluster::parts::downloads::Checksums;
use crate::cluster::parts::monitoring::{Monitoring, has_grafana};
use crate::cluster::parts::nvidia::{self, Nvidia};
use crate::cluster::parts::slurm_source::{self, SlurmSource};
use crate::cluster::parts::{gpu_health, packages};
use crate::slurm::{Packaging, hostlist};
use crate::software::{Dotted, Repository, Source};

const STAND_INS: &str = "file:///opt/testbed-packages/stand-ins";

/// For a node that is expected to have a driver already.
const DRIVER: &str = "580.95.05";

const GRAFANA: [&str; 2] = ["12.2.0", "12.3.0"];

/// Returns a sentence for each kind of change. A `file:` URL is inside the container, and stays.
pub fn redirect(cluster: &mut Cluster) -> Vec<String> {
    let (mut own_slurm, mut own_driver, mut drivers) = (Vec::new(), Vec::new(), Vec::new());
    let mut names = Vec::new();
    let source = cluster.parts.get::<SlurmSource>();
    let has_source = source.is_some_and(|it| it.settings.slurm_source_url.starts_with("file:"));
    for member in &mut cluster.members {
        let builds = has_source && slurm_source::is_for(member);
        own_slurm.extend((!builds && redirect_slurm(member)).then(|| member.host.clone()));
        member.parts.change(|it: &mut Nvidia| redirect_source(&mut it.nvidia_repository, "nvidia"));
        member.parts.change(|it: &mut Docker| redirect_source(&mut it.docker_repository, "docker"));
        let (has_dcgm, is_watched) = (gpu_health::has_dcgm(member), gpu_health::is_watched(member));
        let Member { host, software, .. } = member;
        let needs_driver = has_dcgm || is_watched == Some(true) || !software.mig.is_empty();
        if needs_driver && software.driver.is_none() {
            software.driver =
                Dotted::parse(DRIVER, 3..=3).map(|value| Declared { value, place: None });
            own_driver.push(host.clone());
        }
        drivers.extend(software.driver.is_some().then(|| host.clone()));
        names.extend(software.driver.is_some().then_some("NVIDIA's driver"));
        names.extend(has_dcgm.then_some("DCGM"));
        names.extend(nvidia::cuda(member).map(|_| "CUDA"));
        names.extend(member.parts.get::<Docker>().map(|_| "Docker"));
    }
    names.extend(has_grafana(cluster).then_some("Grafana"));
    cluster.parts.change(|monitoring: &mut Monitoring| {
        redirect_source(&mut monitoring.grafana_repository, "");
        monitoring.grafana_version.take_if(|it| !GRAFANA.contains(&&**it));
    });
    cluster.parts.change(|Containers { pyxis, settings, checksums, .. }: &mut Containers| {
        names.extend(["the Container Toolkit", "enroot"]);
        names.extend(pyxis.is_some().then_some("pyxis"));
        if [&settings.enroot_url, &settings.pyxis_url].iter().any(|it| !it.starts_with("file:")) {
            settings.enroot_url = format!("{STAND_INS}/enroot");
            settings.pyxis_url = format!("{STAND_INS}/pyxis");
            let list = Some(format!("{STAND_INS}/SHA256SUMS"));
            *checksums = Checksums { list, ..Checksums::default() };
        }
    });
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

/// Returns whether Debian's Slurm has to stand in.
fn redirect_slurm(member: &mut Member) -> bool {
    let own = packages::repositories(member);
    let is_named = member.software.packaging() != Packaging::default();
    let is_out_of_reach =
        !own.iter().all(is_local) || (is_named && own.is_empty()) || slurm_source::is_for(member);
    if is_out_of_reach {
        member.software.slurm_packaging = None;
        member.parts.change(|it: &mut packages::SlurmRepositories| it.0.clear());
    }
    is_out_of_reach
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
