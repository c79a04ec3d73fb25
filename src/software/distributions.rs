//! Where each distribution gets Slurm from.

use itertools::Itertools;

use super::Installed;
use crate::diagnostic::Diagnostic;
use crate::slurm::Release;

/// For a system whose own repositories have no Slurm that is new enough.
pub fn where_to_get_slurm(host: &Installed) -> String {
    let is_too_old = matches!(
        (&*host.distribution, host.release),
        ("ubuntu", Some(..=22))
            | ("debian", Some(..=11))
            | ("rocky" | "almalinux" | "rhel", Some(8))
    );
    match enabling_epel(host).filter(|_| !is_too_old) {
        Some(commands) => format!("EPEL has Slurm. On the hosts, run `{commands}`."),
        None => format!(
            "have slurmforge build Slurm {} or later, with `slurm_packages: source` and an exact \
             `slurm_version`",
            Release::OLDEST
        ),
    }
}

pub fn unmet_needs(needs: &[impl AsRef<str>], host: &Installed) -> Diagnostic {
    let needs = needs.iter().map(AsRef::as_ref).join(", ");
    let cure = enabling_epel(host).map(|it| format!("on the hosts, run `{it}`"));
    Diagnostic::error(format!("no repository has what Slurm needs: {needs}"))
        .with_hint(cure.unwrap_or("add one that has".into()))
}

/// The commands that switch on EPEL, and the repository of libraries that its packages need.
fn enabling_epel(Installed { distribution, release, .. }: &Installed) -> Option<String> {
    let major = (*release)?;
    match &**distribution {
        "rocky" | "almalinux" | "centos" => {
            Some("dnf -y install epel-release && crb enable".into())
        }
        "rhel" => Some(format!(
            "subscription-manager repos --enable codeready-builder-for-rhel-{major}-$(arch)-rpms && \
             dnf -y install ./epel-release-latest-{major}.noarch.rpm"
        )),
        _ => None,
    }
}
