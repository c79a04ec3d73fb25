//! What the roles for Slurm's packages, NVIDIA and containers are to do on a host.
//!
//! The driver and MIG change only on a host that is vacant. An upgrade runs the same roles, on a
//! node that it has emptied and so marked.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::HostView;
use crate::cluster::goal::driver::needs_fabric_manager;
use crate::cluster::goal::{driver, layout};
use crate::cluster::model::{Checksums, Containers, Duty, Repository, Source};
use crate::value::{Map, Value};

impl HostView<'_> {
    pub(super) fn software(&self) -> Map {
        let Self { cluster, member, host, .. } = *self;
        let (software, installed) = (&member.software, &host.installed);
        let declared = software.slurm_packaging.as_ref().map(|it| it.value);
        // Other names would replace the packages under the daemons.
        let packaging = installed.slurm_packaging.or(declared).unwrap_or_default();
        let own = software.slurm_repositories.iter().filter(|_| member.runs_slurm());
        let numbered = own.zip(1..).map(|(it, number)| repository(it, &format!("slurm-{number}")));
        Map::new()
            .with("slurm_packaging", packaging.to_string())
            .with("slurm_installed", host.slurm_version.map(|it| it.to_string()))
            .with("slurm_repositories", numbered.collect::<Value>())
            .with("nvidia_repositories", source(&software.nvidia_source, "nvidia"))
            .with("docker_repositories", source(&software.docker_source, "docker"))
            .with("apt_sources", installed.apt_sources.clone())
            .with("is_vacant", host.is_vacant)
            .with("drops_pyxis", installed.has_any_pyxis() && !cluster.has_pyxis_on(member))
            .with("nvidia", self.nvidia())
            .with("containers", cluster.containers.as_ref().map(|it| self.containers(it)))
    }

    fn nvidia(&self) -> Map {
        let Self { goal, member, host, .. } = *self;
        let (software, installed) = (&member.software, &host.installed);
        let wanted = software.driver.as_ref().map(|it| &it.value);
        let installs = host.is_vacant && driver::change(member, host).is_some();
        let version = if installs { wanted } else { wanted.and(installed.driver.as_ref()) };
        let driver = version.map(|version| {
            let can_run_it = installs || installed.has_fabric_manager();
            Map::new()
                .with("version", version.to_string())
                .with("is_exact", version.is_exact() || !installs)
                .with("pattern", version.pattern())
                .with("packages", driver::packages(member, version))
                .with("fabric_packages", driver::fabric_packages(version, installed.is_debian()))
                .with("fabric_manager", needs_fabric_manager(member, host) && can_run_it)
        });
        let cuda = software.cuda.as_ref().map(|version| {
            let release = version.to_string().split('.').take(2).join(".");
            Map::new().with("release", release).with("pattern", version.pattern())
        });
        // A testbed's stand-in devices need no driver, so a node may be in service without one.
        let has_driver = !self.is_testbed || driver.is_some() || installed.driver.is_some();
        let known = goal.hardware.get(&member.name).map_or(&[][..], |it| &it.gpus);
        let declared = member.hardware.gpus.as_ref().map(|it| it.value as usize);
        let gpus = layout::gpu_numbers(declared.unwrap_or(known.len()), known);
        let is_checked = software.is_watched.is_some() && has_driver;
        let splits = host.is_vacant && (!software.mig.is_empty() || installed.has_mig_layout());
        let line =
            |&gpu: &u32| format!("{gpu} {}", software.mig.of(gpu).join(" ")).trim().to_owned();
        Map::new()
            .with("driver", driver)
            .with("installs_driver", installs)
            .with("cuda", cuda)
            .with("dcgm", software.has_dcgm && has_driver)
            .with("mig", splits.then(|| gpus.iter().map(line).collect_vec()))
            .with("checked_gpus", if is_checked { gpus.len() as u32 } else { 0 })
            .with("is_watched", is_checked && software.is_watched == Some(true))
            .with("health_interval", software.health_interval)
    }

    fn containers(&self, containers: &Containers) -> Map {
        let texts = |map: &BTreeMap<String, String>| -> Map {
            map.iter().map(|(key, value)| (&**key, value.clone())).collect()
        };
        let enroot = containers.enroot.value.to_string();
        let (list, by_file) = match &containers.checksums {
            Checksums::List(url) => (Some(url.clone()), Map::new()),
            Checksums::ByFile(digests) => (None, texts(digests)),
        };
        Map::new()
            .with("has_gpus", self.member.is(Duty::GpuNode))
            .with("installs_enroot", self.host.installed.enroot.as_ref() != Some(&enroot))
            .with("enroot", enroot)
            .with("enroot_url", &containers.enroot_url)
            .with("enroot_folder", &containers.enroot_folder)
            .with("enroot_config", texts(&containers.enroot_config))
            .with("pyxis", containers.pyxis.as_ref().map(|it| it.value.to_string()))
            .with("pyxis_url", &containers.pyxis_url)
            .with("checksum_list", list)
            .with("checksums", by_file)
    }
}

/// The repositories to add. `None` stands for the vendor's own, which follows from the host's facts.
pub(super) fn source(source: &Source, name: &str) -> Option<Value> {
    match source {
        Source::Vendor => None,
        Source::Mirror(mirror) => Some([repository(mirror, name)].into_iter().collect()),
        Source::Host => Some(std::iter::empty::<Map>().collect()),
    }
}

fn repository(repository: &Repository, name: &str) -> Map {
    Map::new()
        .with("name", name)
        .with("url", &repository.url)
        .with("key", &repository.key)
        .with("fingerprint", repository.fingerprint.clone())
        .with("suite", &repository.suite)
        .with("components", repository.components.clone())
}
