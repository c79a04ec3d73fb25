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
    let from_source = format!(
        "have slurmforge build Slurm {} or later, with `slurm_packages: source` and an exact \
         `slurm_version`",
        Release::OLDEST
    );
    match enabling_epel(host).filter(|_| !is_too_old) {
        Some(cure) => format!("for EPEL's Slurm, {cure}. If EPEL has none, {from_source}."),
        None => from_source,
    }
}

/// `what` is such as `Slurm needs`.
pub fn unmet_needs(what: &str, needs: &[impl AsRef<str>], host: &Installed) -> Diagnostic {
    let needs = needs.iter().map(AsRef::as_ref).join(", ");
    Diagnostic::error(format!("no repository has what {what}: {needs}"))
        .with_hint(enabling_epel(host).unwrap_or("add one that has".into()))
}

/// How to switch on EPEL, and the repository of libraries that its packages need.
fn enabling_epel(Installed { distribution, release, .. }: &Installed) -> Option<String> {
    let major = (*release)?;
    match &**distribution {
        "rocky" | "almalinux" | "centos" => {
            Some("run `dnf -y install epel-release && crb enable` on the hosts".into())
        }
        "rhel" => Some(format!(
            "download epel-release-latest-{major}.noarch.rpm from Fedora's page about EPEL, and run \
             `subscription-manager repos --enable codeready-builder-for-rhel-{major}-$(arch)-rpms && \
             dnf -y install ./epel-release-latest-{major}.noarch.rpm` on the hosts"
        )),
        _ => None,
    }
}
