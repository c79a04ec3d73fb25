//! What a host has besides Slurm, from the output of `software.sh`.

use std::collections::BTreeSet;

use super::Dotted;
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
        Self {
            slurm_packaging: packagings
                .into_iter()
                .find_map(|(name, it)| package(name).and(Some(it))),
            driver: libraries.max_by_key(|it| Some(it) == loaded_driver.as_ref()),
            loaded_driver,
            has_open_modules: module.contains("Open Kernel Module"),
            has_nvswitch: lines.contains(&"nvswitch"),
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
}

#[cfg(test)]
mod tests {
    use super::*;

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
