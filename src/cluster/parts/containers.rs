//! enroot, pyxis and NVIDIA's Container Toolkit. They are the same on every host.

use std::collections::BTreeMap;

use serde::Serialize;

use super::downloads::{Checksums, Downloads};
use super::{HostView, Packages, Part, Role, packages};
use crate::cluster::model::{Cluster, Duty, Member, folder};
use crate::diagnostic::Diagnostic;
use crate::software::{Dotted, Installed, version};
use crate::value::Value;
use crate::variables::form::{flag, url};
use crate::variables::{Declared, Form, Reading, Shape, Variable, Variables, is_word, variables};

pub(super) const PART: Part = Part {
    topic: "Package sources, GPUs and containers",
    variables: &[Versions::definitions, Settings::definitions],
    read,
    roles: &[Role("containers", "containers", |cluster, it| on(cluster, it).is_some())],
    packages: &[
        Packages("container_toolkit", "The Container Toolkit", ["nvidia-container-toolkit"; 2]),
        // enroot's rpms are unsigned, so they are installed with no repository enabled.
        Packages("enroot_needs", "What enroot depends on", ["curl", ENROOT_RPMS_NEED]),
        Packages("compiler", "What builds pyxis", ["gcc make libc6-dev", "gcc make glibc-devel"]),
    ],
    for_roles: Some(("containers", for_roles)),
};

const DEFAULT_ENROOT: &str = "4.1.2";
const ENROOT_RPMS_NEED: &str = "gawk jq parallel squashfs-tools tar zstd";

/// Among enroot's inactive hooks.
const SLURM_HOOKS: [&str; 2] = ["50-slurm-pmi.sh", "50-slurm-pytorch.sh"];

variables! {
    struct Versions {
        /// Such as `0.20.0`. It brings enroot along. Without it: Not managed
        pyxis_version: Option<Declared<Dotted>> => version(3..=3, "0.20.0"),
        /// Such as `3.5.0`. Without it: 4.1.2 with pyxis
        enroot_version: Option<Declared<Dotted>> => version(3..=3, DEFAULT_ENROOT),
    }
}

variables! {
    /// Read only with a version: without one, they may be meant for a site's own role.
    #[derive(Clone, Serialize)]
    pub struct Settings {
        /// Where containers are unpacked
        enroot_data_dir: String = "/var/lib/enroot" => folder(),
        /// Settings for enroot.conf, over slurmforge's
        enroot_config: BTreeMap<String, String> => Form::new(Shape::Text.named(), enroot_config),
        /// Whether enroot's hooks for PMIx and PyTorch are switched on
        enroot_slurm_hooks: bool = true => flag(),
        /// The folder that has `vVERSION/FILE` for enroot's packages
        pub enroot_url: String = "https://github.com/NVIDIA/enroot/releases/download" => url(),
        /// The folder that has `vVERSION.tar.gz`
        pub pyxis_url: String = "https://github.com/NVIDIA/pyxis/archive/refs/tags" => url(),
    }
}

#[derive(Clone)]
pub struct Containers {
    pub enroot: Declared<Dotted>,
    pub pyxis: Option<Declared<Dotted>>,
    pub settings: Settings,
    pub checksums: Checksums,
}

fn read(cluster: &mut Cluster, reading: &mut Reading) {
    let Versions { pyxis_version: pyxis, enroot_version } = reading.shared();
    let implied = pyxis.clone().zip(Dotted::parse(DEFAULT_ENROOT, 3..=3));
    let enroot = enroot_version.or(implied.map(|(pyxis, value)| Declared { value, ..pyxis }));
    cluster.parts.set(enroot.map(|enroot| Containers {
        enroot,
        pyxis,
        settings: reading.shared(),
        checksums: reading.shared::<Downloads>().download_checksums,
    }));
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

/// srun needs pyxis wherever users run it.
pub fn on<'a>(cluster: &'a Cluster, member: &Member) -> Option<&'a Containers> {
    cluster.parts.get().filter(|_| cluster.is_for_users(member))
}

pub fn has_pyxis(cluster: &Cluster, member: &Member) -> bool {
    on(cluster, member).is_some_and(|it| it.pyxis.is_some())
}

#[derive(Serialize)]
struct ForRoles<'a> {
    #[serde(flatten)]
    settings: &'a Settings,
    download_checksums: &'a Checksums,
    has_gpus: bool,
    installs_enroot: bool,
    enroot: String,
    /// One that the host has may be the site's own version, and stays.
    missing_hooks: Vec<&'static str>,
    profile_change: Option<&'static str>,
    pyxis: Option<Pyxis>,
}

#[derive(Serialize)]
struct Pyxis {
    archive: String,
    slurm_release: String,
    plugin: String,
}

fn for_roles(view @ &HostView { cluster, member, host, .. }: &HostView) -> Value {
    let Some(Containers { enroot, pyxis, settings, checksums }) = on(cluster, member) else {
        return Value::Null;
    };
    let (enroot, release) = (enroot.value.to_string(), packages::slurm_version(view).release);
    let pyxis = pyxis.as_ref().map(|Declared { value: version, .. }| Pyxis {
        archive: format!("v{version}.tar.gz"),
        slurm_release: release.to_string(),
        // Slurm loads only a plugin that was built for its release, so each release has its own file.
        plugin: format!("/usr/local/lib/slurmforge/pyxis-{version}-slurm-{release}.so"),
    });
    let installs_enroot = host.installed.enroot.as_ref() != Some(&enroot);
    let has_gpus = member.is(Duty::GpuNode);
    let hooks = SLURM_HOOKS.into_iter().filter(|_| settings.enroot_slurm_hooks);
    Value::of(ForRoles {
        settings,
        download_checksums: checksums,
        has_gpus,
        installs_enroot,
        enroot,
        missing_hooks: hooks.filter(|it| !host.installed.has_enroot_hook(it)).collect(),
        profile_change: profile_change(&host.installed),
        pyxis,
    })
}

/// enroot's deb loads a profile that AppArmor 3 cannot parse, which fails apparmor.service at each
/// boot. After an upgrade to AppArmor 4, Ubuntu gives enroot no user namespace without it.
fn profile_change(installed: &Installed) -> Option<&'static str> {
    match (installed.apparmor_abi()?, installed.has_disabled_enroot_profile()) {
        (3, false) => Some("disable"),
        (4, true) => Some("enable"),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn enroots_profile_is_off_only_where_apparmor_cannot_parse_it() {
        let change = |files: &[&str]| {
            let lines: Vec<_> =
                files.iter().map(|it| format!("file /etc/apparmor.d/{it}")).collect();
            profile_change(&Installed::parse(&Vec::from_iter(lines.iter().map(|it| &**it)), &[]))
        };
        assert_eq!(change(&[]), None);
        assert_eq!(change(&["abi/3.0"]), Some("disable"));
        assert_eq!(change(&["abi/3.0", "disable/enroot"]), None);
        assert_eq!(change(&["abi/3.0", "abi/4.0"]), None);
        assert_eq!(change(&["abi/3.0", "abi/4.0", "disable/enroot"]), Some("enable"));
    }
}
