//! What a host has besides Slurm, from the output of `software.sh`.

use std::collections::BTreeSet;

use super::Dotted;
use super::kernel::Readiness;
use crate::slurm::Packaging;

#[derive(Clone, Debug, Default)]
pub struct Installed {
    pub slurm_packaging: Option<Packaging>,
    /// The version of the driver's library.
    pub driver: Option<Dotted>,
    /// The version of the kernel module that is loaded.
    pub loaded_driver: Option<Dotted>,
    pub has_open_modules: bool,
    pub has_nvswitch: bool,
    /// Whether its NVSwitches are those of an HGX B200 or later, which need a subnet manager.
    pub has_nvlink5: bool,
    /// Whether it has that subnet manager, from the role or from the site.
    pub is_ready_for_nvlink5: bool,
    /// As `uname -r` prints it.
    pub kernel: String,
    /// Looked at only on a new node that is to get a driver.
    pub kernel_readiness: Readiness,
    /// What the roles of a new host would install from EPEL, and no repository has.
    pub lacking_from_epel: Vec<String>,
    /// `ID` of os-release, such as `rocky`.
    pub distribution: String,
    /// The first number of the distribution's version.
    pub release: Option<u32>,
    pub enroot: Option<String>,
    /// The repositories that apt has from elsewhere than slurmforge, without their scheme.
    pub apt_sources: Vec<String>,
    /// Looked at only on a host that is not set up.
    pub has_job_steps: bool,
    files: BTreeSet<String>,
}

impl Installed {
    /// `packages` are lines of `installed VERSION NAME`.
    pub fn parse(lines: &[&str], packages: &[&str]) -> Self {
        let after = |word| lines.iter().filter_map(move |line| line.strip_prefix(word));
        let version = |text| Dotted::parse(text, 2..=3);
        let module = after("module ").next().unwrap_or_default();
        let package = |name| {
            let mut all =
                packages.iter().filter_map(|it| it.strip_prefix("installed ")?.split_once(' '));
            all.find(|(_, it)| *it == name).map(|(version, _)| version)
        };
        let packagings = [
            ("slurm-smd", Packaging::SchedMd),
            ("slurm-ohpc", Packaging::OpenHpc),
            ("slurm-wlm-basic-plugins", Packaging::Distribution),
            ("slurm", Packaging::Distribution),
        ];
        let loaded_driver = module.split_whitespace().find_map(version);
        // An installer may leave an older library behind.
        let libraries = after("library ").filter_map(version);
        let urls = after("source ").flat_map(str::split_whitespace);
        let is_ready_for_nvlink5 = lines.contains(&"nvlink5 ready");
        let has_nvlink5 = is_ready_for_nvlink5 || lines.contains(&"nvlink5");
        let release = after("release ").find_map(|it| it.trim_matches('"').split('.').next());
        Self {
            slurm_packaging: packagings
                .into_iter()
                .find_map(|(name, it)| package(name).and(Some(it))),
            driver: libraries.max_by_key(|it| Some(it) == loaded_driver.as_ref()),
            loaded_driver,
            has_open_modules: module.contains("Open Kernel Module"),
            has_nvswitch: has_nvlink5 || lines.contains(&"nvswitch"),
            has_nvlink5,
            is_ready_for_nvlink5,
            kernel: after("kernel ").next().unwrap_or_default().into(),
            kernel_readiness: Readiness::default(),
            lacking_from_epel: Vec::new(),
            distribution: after("distribution ").next().unwrap_or_default().replace('"', ""),
            release: release.and_then(|it| it.parse().ok()),
            enroot: package("enroot+caps").and_then(|it| it.split('-').next()).map(Into::into),
            apt_sources: urls
                .filter_map(|it| Some(it.split_once(":/")?.1.trim_matches('/').into()))
                .collect(),
            has_job_steps: lines.contains(&"jobs"),
            files: after("file ").map(Into::into).collect(),
        }
    }

    pub fn has_fabric_manager(&self) -> bool {
        self.files.contains("/usr/bin/nv-fabricmanager")
    }

    pub fn has_imex(&self) -> bool {
        self.files.contains("/usr/bin/nvidia-imex")
    }

    /// MLNX_OFED or DOCA-OFED, which have RDMA libraries of their own.
    pub fn has_ofed(&self) -> bool {
        self.files.contains("/usr/bin/ofed_info")
    }

    pub fn has_enroot_hook(&self, name: &str) -> bool {
        self.files.contains(&format!("/etc/enroot/hooks.d/{name}"))
    }

    /// The newest of the policy formats 3 and 4 that its AppArmor reads.
    pub fn apparmor_abi(&self) -> Option<u32> {
        [4, 3].into_iter().find(|abi| self.files.contains(&format!("/etc/apparmor.d/abi/{abi}.0")))
    }

    pub fn has_disabled_enroot_profile(&self) -> bool {
        self.files.contains("/etc/apparmor.d/disable/enroot")
    }

    pub fn has_mig_layout(&self) -> bool {
        self.files.contains("/etc/slurmforge/mig-layout")
    }

    pub fn has_gpu_epilog(&self) -> bool {
        self.files.contains("/etc/slurm/epilog.d/slurmforge-gpu-check")
    }

    /// For any release of Slurm.
    pub fn has_pyxis(&self, version: &Dotted) -> bool {
        self.files.iter().any(|file| file.contains(&format!("/pyxis-{version}-")))
    }

    pub fn has_any_pyxis(&self) -> bool {
        self.files.iter().any(|file| file.contains("/pyxis-"))
    }

    pub fn is_configless(&self) -> bool {
        self.files.contains("/run/slurm/conf/slurm.conf")
    }

    pub fn is_debian(&self) -> bool {
        self.files.contains("/etc/debian_version")
    }

    pub fn is_rhel_8(&self) -> bool {
        !self.is_debian() && self.release == Some(8)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_modules_line_gives_its_version_and_its_kind() {
        for (line, version, is_open) in [
            ("Open Kernel Module for x86_64  590.48.01  Release Build  (a@b)", "590.48.01", true),
            ("Open Kernel Module for aarch64  595.80  Release Build", "595.80", true),
            ("x86_64 Kernel Module  535.216.03  Thu Apr  3 01:14:19 UTC 2025", "535.216.03", false),
        ] {
            let host =
                Installed::parse(&[&format!("module NVRM version: NVIDIA UNIX {line}")], &[]);
            assert_eq!(host.loaded_driver.unwrap().to_string(), version);
            assert_eq!(host.has_open_modules, is_open);
        }
    }

    #[test]
    fn a_dgx_is_described() {
        let lines = [
            "library 535.54.03",
            "library 550.90.07",
            "module NVRM version: NVIDIA UNIX x86_64 Kernel Module  535.54.03  Tue Jun  6 22:20:39 UTC 2023",
            "nvswitch",
            "source [signed-by=/usr/share/keyrings/cuda.gpg] https://example.org/cuda/x86_64/ /",
        ];
        let packages = ["not-installed  slurm-wlm-basic-plugins", "installed 24.11.5-1 slurm-smd"];
        let host = Installed::parse(&lines, &packages);
        assert_eq!(host.driver.unwrap().to_string(), "535.54.03");
        assert!(host.has_nvswitch && !host.has_open_modules);
        assert_eq!(host.apt_sources, ["example.org/cuda/x86_64"]);
        assert_eq!(host.slurm_packaging, Some(Packaging::SchedMd));
    }
}
