//! NVIDIA's driver: whether a node is due for another, and the packages that it is to have.

use crate::cluster::model::{Dotted, Member};
use crate::cluster::state::HostState;

/// From this branch on, NVIDIA's own default is the open kernel modules.
const FIRST_OPEN_BRANCH: u32 = 560;

/// Before this branch, the names of Fabric Manager's packages end in the branch.
const FIRST_PLAIN_BRANCH: u32 = 580;

/// How the node's driver differs from the inventory's, if it does. Only an empty node may change.
pub fn change(member: &Member, host: &HostState) -> Option<String> {
    let (wanted, has) = (&member.software.driver.as_ref()?.value, &host.installed);
    let Some(own) = &has.driver else { return Some(format!("NVIDIA driver none -> {wanted}")) };
    if !wanted.admits(own) {
        Some(format!("NVIDIA driver {own} -> {wanted}"))
    } else if has.loaded_driver != has.driver {
        Some(format!("a reboot into NVIDIA driver {own}"))
    } else if member.software.has_open_modules.is_some_and(|open| open != has.has_open_modules) {
        Some("the other kind of NVIDIA's kernel modules".into())
    } else {
        (needs_fabric_manager(member, host) && !has.has_fabric_manager())
            .then(|| "NVIDIA's Fabric Manager".into())
    }
}

pub fn needs_fabric_manager(member: &Member, host: &HostState) -> bool {
    member.software.has_fabric_manager.unwrap_or(host.installed.has_nvswitch)
}

pub fn packages(member: &Member, version: &Dotted) -> Vec<String> {
    let is_open = member.software.has_open_modules.unwrap_or(version.major() >= FIRST_OPEN_BRANCH);
    vec![if is_open { "nvidia-open" } else { "cuda-drivers" }.into()]
}

pub fn fabric_packages(version: &Dotted, is_debian: bool) -> Vec<String> {
    match version.major() {
        FIRST_PLAIN_BRANCH.. => vec!["nvidia-fabricmanager".into(), "libnvidia-nscq".into()],
        branch if is_debian => {
            vec![format!("nvidia-fabricmanager-{branch}"), format!("libnvidia-nscq-{branch}")]
        }
        branch => vec!["nvidia-fabric-manager".into(), format!("libnvidia-nscq-{branch}")],
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fabric_managers_names_follow_the_branch_and_the_distribution() {
        for (version, is_debian, expected) in [
            ("570.172.08", true, "nvidia-fabricmanager-570 libnvidia-nscq-570"),
            ("570", false, "nvidia-fabric-manager libnvidia-nscq-570"),
            ("580", true, "nvidia-fabricmanager libnvidia-nscq"),
            ("580.95.05", false, "nvidia-fabricmanager libnvidia-nscq"),
        ] {
            let version = Dotted::parse(version, 1..=3).unwrap();
            assert_eq!(fabric_packages(&version, is_debian).join(" "), expected);
        }
    }
}
