//! Checks of where a host's packages come from, and of what its GPU software needs.

use itertools::Itertools;

use super::{Proposal, Stage, driver, fold};
use crate::cluster::basics::paths;
use crate::cluster::model::Member;
use crate::cluster::parts::containers::{self, Containers};
use crate::cluster::state::HostState;
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::slurm::Packaging;

pub fn check(proposal: &Proposal) -> Diagnostics {
    let Proposal { cluster, goal, .. } = proposal;
    let epilog = goal.config.files.slurm.get("Epilog");
    let (has_epilog, needs_epilog) = (epilog == Some(paths::EPILOGS), cluster.has_gpu_epilog);
    let mut found = fold(proposal.hosts().flat_map(|(member, host)| {
        let lacks_epilog = proposal.stage == Stage::AfterRoles
            && (needs_epilog && has_epilog && member.is_node() && host.is_set_up())
            && !host.installed.has_gpu_epilog();
        let found = [
            packaging(member, host)
                .filter(|_| member.runs_slurm() && !member.software.is_unpackaged()),
            unreadable(host),
            containers::on(cluster, member).and_then(|it| unverified(it, host)),
            absent_mig_gpu(proposal, member),
            lacks_epilog.then(|| {
                Diagnostic::error("lacks the GPU check's epilog, so its next job would drain it")
                    .with_hint("apply without --tags, or with `--tags gpu-health,slurm-config`")
            }),
        ];
        found.into_iter().flatten().map(move |one| (member, one))
    }));
    found.extend(driver::check(proposal));
    if needs_epilog && !has_epilog {
        let own = cluster.slurm_config.get("Epilog").and_then(|it| it.place.as_ref());
        let warning =
            Diagnostic::warning("with this Epilog, the GPUs are not checked after each job");
        found.push(warning.at(own).with_hint(
            "leave Epilog out and put the site's scripts in /etc/slurm/epilog.d, or call \
             /etc/slurm/epilog.d/slurmforge-gpu-check from yours",
        ));
    }
    found
}

fn packaging(member: &Member, host: &HostState) -> Option<Diagnostic> {
    let declared = member.software.slurm_packaging.as_ref();
    let place = declared.and_then(|it| it.place.as_ref()).unwrap_or(&member.place);
    let wanted = member.software.packaging();
    let is_debian = host.installed.is_debian();
    if wanted == Packaging::OpenHpc && is_debian {
        return Some(Diagnostic::error("OpenHPC has no packages for Debian or Ubuntu").at(place));
    }
    let name = |packaging: Packaging| packaging.slurmd_packages()[usize::from(!is_debian)];
    let own = host.installed.slurm_packaging.filter(|own| name(*own) != name(wanted))?;
    let found = Diagnostic::warning(format!("keeps its `{own}` packages of Slurm, not `{wanted}`"));
    Some(found.at(place).with_hint(format!("set `slurm_packages: {own}`, or reinstall the host")))
}

fn unreadable(host: &HostState) -> Option<Diagnostic> {
    let url = host.offers.as_ref()?.unreadable.first()?;
    let found = Diagnostic::error(format!("cannot read the repository at {url}"));
    Some(found.with_hint("check `slurm_repository`, and that the host reaches it"))
}

/// Root is about to install or compile these files, and their makers sign none of them.
fn unverified(containers: &Containers, host: &HostState) -> Option<Diagnostic> {
    let (settings, checksums) = (&containers.settings, &containers.checksums);
    let digests = checksums.list.is_none().then_some(&checksums.by_file)?;
    let (enroot, installed) = (&containers.enroot, &host.installed);
    let version = enroot.value.to_string();
    let (joint, ending) = if installed.is_debian() { ('_', ".deb") } else { ('-', ".rpm") };
    let packages = ["enroot", "enroot+caps"].map(|name| format!("{name}{joint}{version}-"));
    let is_listed =
        |start: &str| digests.keys().any(|it| it.starts_with(start) && it.ends_with(ending));
    let packages =
        packages.iter().filter(|it| installed.enroot.as_ref() != Some(&version) && !is_listed(it));
    let pyxis = containers.pyxis.iter().filter(|it| !installed.has_pyxis(&it.value));
    let source =
        pyxis.map(|it| format!("v{}.tar.gz", it.value)).filter(|it| !digests.contains_key(it));
    let urls = (packages
        .map(|start| format!("{}/v{version}/{start}*{ending}", settings.enroot_url)))
    .chain(source.map(|file| format!("{}/{file}", settings.pyxis_url)));
    let urls = urls.map(|url| format!("\n  {url}")).join("");
    (!urls.is_empty()).then(|| {
        Diagnostic::error(format!("would install files that have no checksum:{urls}"))
            .at(enroot.place.as_ref())
            .with_hint("give each file's name and its sha256sum in `download_checksums`")
    })
}

fn absent_mig_gpu(proposal: &Proposal, member: &Member) -> Option<Diagnostic> {
    let gpus = &proposal.goal.hardware.get(&member.name)?.gpus;
    let mut named = member.software.mig.by_gpu.keys();
    let absent = named.find(|gpu| !gpus.is_empty() && !gpus.contains(gpu))?;
    Some(
        Diagnostic::error(format!("has no GPU {absent}, which `mig_layout` names"))
            .at(&member.place),
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::parts::testing::cluster;

    #[test]
    fn a_download_without_a_checksum_is_refused() {
        let lacking = |files: &[&str]| {
            let digests =
                files.iter().map(|file| format!("'{file}': {}", "a".repeat(64))).join(", ");
            let variables = format!("pyxis_version: 0.20.0\ndownload_checksums: {{{digests}}}");
            let cluster = cluster(&variables).unwrap();
            let message = unverified(cluster.parts.get().unwrap(), &HostState::default())
                .map(|it| it.message.clone());
            message
                .iter()
                .flat_map(|it| it.lines().skip(1))
                .filter_map(|it| it.rsplit('/').next())
                .join(" ")
        };
        let rpms = ["enroot-4.1.2-1.el8.x86_64.rpm", "enroot+caps-4.1.2-1.el8.x86_64.rpm"];
        assert_eq!(lacking(&[]), "enroot-4.1.2-*.rpm enroot+caps-4.1.2-*.rpm v0.20.0.tar.gz");
        assert_eq!(lacking(&rpms), "v0.20.0.tar.gz");
        assert_eq!(lacking(&[rpms[0], rpms[1], "v0.20.0.tar.gz"]), "");
    }
}
