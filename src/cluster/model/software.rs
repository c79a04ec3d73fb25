//! What is installed on a host besides Slurm: NVIDIA's stack, the container tools and Docker.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::RangeInclusive;
use std::sync::Arc;

use anyhow::Result;

use super::fields::{is_word, list};
use super::members::{Duty, Member};
use super::mig::MigLayout;
use super::sources;
use super::sources::{Packaging, Repository, Source};
use super::variable::{Declared, Reader, Variable, optional};
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::template::{Scope, Templar};

const DEFAULT_ENROOT: &str = "4.1.2";
const ENROOT_RELEASES: &str = "https://github.com/NVIDIA/enroot/releases/download";
const PYXIS_RELEASES: &str = "https://github.com/NVIDIA/pyxis/archive/refs/tags";
const DEFAULT_HEALTH_INTERVAL: u32 = 300;

/// A version, or its first numbers, as it is spelled: `580`, `570.86.15`, `12.8`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Dotted(String);

impl Dotted {
    pub fn parse(text: &str, numbers: RangeInclusive<usize>) -> Option<Self> {
        let is_number = |it: &str| it.parse::<u16>().is_ok() && !it.starts_with('+');
        (numbers.contains(&text.split('.').count()) && text.split('.').all(is_number))
            .then(|| Self(text.into()))
    }

    pub fn major(&self) -> u32 {
        self.0.split('.').next().and_then(|it| it.parse().ok()).unwrap_or_default()
    }

    pub fn is_exact(&self) -> bool {
        self.0.split('.').count() == 3
    }

    pub fn admits(&self, exact: &Self) -> bool {
        exact.0.strip_prefix(&self.0).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    }

    /// What apt and dnf match a package's version and revision against.
    pub fn pattern(&self) -> String {
        format!("{self}{}*", if self.is_exact() { "-" } else { "" })
    }
}

impl fmt::Display for Dotted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Software {
    pub slurm_packaging: Option<Declared<Packaging>>,
    pub slurm_repositories: Vec<Repository>,
    pub nvidia_source: Source,
    pub docker_source: Source,
    pub driver: Option<Declared<Dotted>>,
    pub has_open_modules: Option<bool>,
    /// `None` leaves it to whether the host has an NVSwitch.
    pub has_fabric_manager: Option<bool>,
    pub has_dcgm: bool,
    pub mig: MigLayout,
    /// Whether GPU faults drain it. `None` on a node that has no GPU check at all.
    pub is_watched: Option<bool>,
    pub health_interval: u32,
    pub cuda: Option<Dotted>,
    pub has_docker: bool,
}

fn value<T>(
    found: &mut Diagnostics,
    variable: Result<Option<Variable>>,
    read: impl FnOnce(&Variable) -> Result<T, Diagnostic>,
) -> Option<T> {
    optional(found, variable, read).map(|it| it.value)
}

fn version(
    numbers: RangeInclusive<usize>,
    example: &str,
) -> impl FnOnce(&Variable) -> Result<Dotted, Diagnostic> {
    move |variable| {
        Dotted::parse(&variable.text()?, numbers)
            .ok_or_else(|| variable.error(&format!("must be a version such as {example}")))
    }
}

impl Software {
    pub fn is_unpackaged(&self) -> bool {
        self.slurm_packaging.as_ref().is_some_and(|it| it.value == Packaging::Unpackaged)
    }

    pub fn read(
        member: &Member,
        own: &dyn Fn(&'static str) -> Result<Option<Variable>>,
        found: &mut Diagnostics,
    ) -> Self {
        let on = |duties: &[Duty], name| match duties.iter().any(|&duty| member.is(duty)) {
            true => own(name),
            false => Ok(None),
        };
        let of_gpus = |name| on(&[Duty::GpuNode], name);
        let driver = version(1..=3, "580.95.05, or a branch such as 580");
        let driver = optional(found, of_gpus("nvidia_driver_version"), driver);
        let is_open = |it: &Variable| {
            let is_known = |text: &str| matches!(text, "open" | "proprietary");
            Ok(it.text_that("`open` or `proprietary`", is_known)? == "open")
        };
        let cuda = on(&[Duty::GpuNode, Duty::Login], "cuda_version");
        let repositories = |it: &Variable| list(it, Repository::read);
        let gpus = member.hardware.gpus.as_ref().map(|it| it.value);
        let mig = |it: &Variable| match member.hardware.config.get("Gres") {
            None if member.hardware.devices.is_some() => {
                Err(it.error("sets the node's devices, which `slurm_gres_lines` sets too"))
            }
            Some(_) => Err(it.error("sets the node's Gres, which `slurm_node_config` sets too")),
            None => MigLayout::read(it, gpus),
        };
        let interval = value(found, of_gpus("gpu_health_interval"), |it| it.count(86_400));
        Self {
            slurm_packaging: optional(found, own("slurm_packages"), Packaging::read),
            slurm_repositories: value(found, own("slurm_repository"), repositories)
                .unwrap_or_default(),
            nvidia_source: value(found, own("nvidia_repository"), Source::read).unwrap_or_default(),
            docker_source: value(found, own("docker_repository"), Source::read).unwrap_or_default(),
            has_open_modules: value(found, of_gpus("nvidia_kernel_modules"), is_open),
            has_fabric_manager: value(found, of_gpus("nvidia_fabric_manager"), Variable::flag),
            has_dcgm: value(found, of_gpus("nvidia_dcgm"), Variable::flag)
                .unwrap_or(driver.is_some()),
            mig: value(found, of_gpus("mig_layout"), mig).unwrap_or_default(),
            is_watched: value(found, of_gpus("gpu_health_check"), Variable::flag)
                .or(driver.is_some().then_some(true)),
            health_interval: interval.unwrap_or(DEFAULT_HEALTH_INTERVAL),
            cuda: value(found, cuda, version(2..=3, "12.8 or 12.8.1")),
            has_docker: value(found, on(&[Duty::Login], "docker_enabled"), Variable::flag)
                .unwrap_or(false),
            driver,
        }
    }
}

/// The host's `package_names` for a job. They may use facts, so they are read after the roles.
pub fn own_packages(
    templar: &Templar,
    scope: &Arc<dyn Scope>,
    job: &str,
) -> Result<Option<Vec<String>>> {
    let names = Reader { templar, scopes: &[] }.of_host(scope, "package_names")?;
    let entries = names.map(|it| it.entries()).transpose()?.unwrap_or_default();
    let own = entries.iter().find(|it| it.key == job);
    Ok(own.map(|it| list(&it.value, Variable::text)).transpose()?)
}

/// enroot, and pyxis if it has a version. They are the same on every host.
#[derive(Clone, Debug)]
pub struct Containers {
    pub enroot: Declared<Dotted>,
    pub pyxis: Option<Declared<Dotted>>,
    pub enroot_url: String,
    pub pyxis_url: String,
    pub checksums: Checksums,
    pub enroot_folder: String,
    pub enroot_config: BTreeMap<String, String>,
}

/// The SHA-256 digests of the files that come without a signature.
#[derive(Clone, Debug)]
pub enum Checksums {
    /// The URL of what `sha256sum` printed.
    List(String),
    ByFile(BTreeMap<String, String>),
}

impl Containers {
    pub fn read(
        shared: &dyn Fn(&'static str) -> Result<Option<Variable>>,
        found: &mut Diagnostics,
    ) -> Option<Self> {
        let pyxis = optional(found, shared("pyxis_version"), version(3..=3, "0.20.0"));
        let enroot = optional(found, shared("enroot_version"), version(3..=3, DEFAULT_ENROOT));
        let implied = (pyxis.as_ref())
            .map(|it| Declared { value: Dotted(DEFAULT_ENROOT.into()), place: it.place.clone() });
        let mut url = |name, default: &str| {
            value(found, shared(name), sources::url).unwrap_or(default.into())
        };
        Some(Self {
            enroot: enroot.or(implied)?,
            pyxis,
            enroot_url: url("enroot_url", ENROOT_RELEASES),
            pyxis_url: url("pyxis_url", PYXIS_RELEASES),
            checksums: value(found, shared("download_checksums"), checksums)
                .unwrap_or(Checksums::ByFile(BTreeMap::new())),
            enroot_folder: value(found, shared("enroot_data_dir"), super::folder)
                .unwrap_or("/var/lib/enroot".into()),
            enroot_config: value(found, shared("enroot_config"), enroot_config).unwrap_or_default(),
        })
    }
}

fn checksums(variable: &Variable) -> Result<Checksums, Diagnostic> {
    let Ok(entries) = variable.entries() else {
        let list = sources::url(variable)?;
        return match list.starts_with("http:") {
            true => Err(variable.error("proves nothing over plain HTTP").with_hint("use https")),
            false => Ok(Checksums::List(list)),
        };
    };
    let digests = entries.into_iter().map(|it| Ok((it.key, sources::hex(&it.value, 64)?)));
    digests.collect::<Result<_, _>>().map(Checksums::ByFile)
}

fn enroot_config(variable: &Variable) -> Result<BTreeMap<String, String>, Diagnostic> {
    let settings = variable.entries()?.into_iter().map(|entry| {
        if !entry.key.starts_with("ENROOT_") || !is_word(&entry.key, "_") {
            return Err(entry.error(format!("`{}` is not a setting of enroot", entry.key)));
        }
        let text = entry.value.text_that("one line", |text| !text.contains(char::is_control))?;
        // A flag reads as Slurm spells it, and enroot takes small letters.
        let text = if matches!(&*text, "YES" | "NO") { text.to_lowercase() } else { text };
        Ok((entry.key, text))
    });
    settings.collect()
}

#[cfg(test)]
mod tests {
    use super::super::testing::{assert_refused, cluster_with};
    use super::*;

    const GPUS: &str = "[gpu_nodes]\ng1 gpus_per_node=2\n";

    #[test]
    fn a_driver_brings_dcgm_and_the_check_to_gpu_nodes_only() {
        let cluster =
            cluster_with(GPUS, "nvidia_driver_version: 550.90\ncuda_version: 12.10").unwrap();
        let of =
            |name: &str| &cluster.members.iter().find(|it| *it.name == *name).unwrap().software;
        assert_eq!(of("g1").driver.as_ref().unwrap().value.to_string(), "550.90");
        assert!(of("g1").has_dcgm && of("g1").is_watched == Some(true));
        assert_eq!(of("login").cuda.as_ref().unwrap().to_string(), "12.10");
        assert!(of("c1").driver.is_none() && of("c1").cuda.is_none() && !of("login").has_dcgm);
    }

    #[test]
    fn a_version_admits_whole_numbers_only() {
        let admits =
            |a, b| Dotted::parse(a, 1..=3).unwrap().admits(&Dotted::parse(b, 1..=3).unwrap());
        assert!(admits("570", "570.86.15") && admits("570.86.15", "570.86.15"));
        assert!(!admits("57", "570.86.15") && !admits("570.86.1", "570.86.15"));
    }

    #[test]
    fn bad_values_are_refused_with_their_place() {
        let key = "key: 'https://example.org/key'";
        assert_refused(
            "[gpu_nodes]\nlogin gpus_per_node=2\n",
            &[
                ("nvidia_driver_version: latest", "must be a version"),
                ("cuda_version: 12", "must be a version"),
                ("pyxis_version: v0.20.0", "must be a version"),
                ("nvidia_kernel_modules: closed", "`open` or `proprietary`"),
                ("mig_layout: [3g.40gb, big]", "a MIG profile"),
                ("mig_layout: [4g.40gb, 4g.40gb]", "8 of a GPU's 7"),
                ("mig_layout: {2: [7g.80gb]}", "no GPU 2"),
                ("mig_layout: {0-1: [7g.80gb], 1: []}", "twice"),
                ("slurm_packages: epel", "must be `distribution`"),
                ("slurm_repository: {url: 'https://example.org'}", "needs `key`"),
                (
                    &format!("slurm_repository: {{url: 'ftp://example.org', {key}}}"),
                    "must be a URL",
                ),
                (&format!("slurm_repository: {{url: 'file:///a', suite: noble, {key}}}"), "both"),
                ("nvidia_repository: {url: 'file:///a', key: 'http://example.org'}", "plain HTTP"),
                ("enroot_version: 3.5.0\ndownload_checksums: {a.deb: abc}", "64 hexadecimal"),
                ("enroot_version: 3.5.0\nenroot_config: {PATH: /bin}", "not a setting"),
            ],
        );
    }
}
