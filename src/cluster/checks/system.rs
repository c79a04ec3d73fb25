//! Checks of each host's operating system.

use std::net::IpAddr;

use super::{Proposal, fold};
use crate::cluster::basics::{HostName, Parsed};
use crate::cluster::goal::lint;
use crate::cluster::model::{Cluster, Member};
use crate::cluster::parts::clock;
use crate::cluster::state::{HostState, Observation};
use crate::diagnostic::{Diagnostic, Diagnostics, Kind};
use crate::slurm::File;

const NO_SERVER: &str = "on its server, start NFS, and see that the firewall and the exports let \
                         this host in. Then run the command again.";

/// Nothing is known of a state that cannot be read, so no other check means anything.
pub fn silent_state(Proposal { cluster, seen, .. }: &Proposal) -> Diagnostics {
    let controllers = seen.reached(cluster.controllers());
    let waiting = controllers.filter(|(_, host)| host.system.waits_on(&cluster.state_dir.value));
    fold(waiting.flat_map(|(member, host)| silent_mounts(member, host)))
}

/// The roles would hang on a host in service whose mount does not answer. It holds up no other.
pub fn waiting_hosts(cluster: &Cluster, seen: &Observation) -> Vec<(HostName, Diagnostic)> {
    let found =
        seen.set_up(&cluster.members).flat_map(|(member, host)| silent_mounts(member, host));
    found.map(|(member, fault)| (member.host.clone(), fault)).collect()
}

pub fn check(proposal: &Proposal) -> Diagnostics {
    fold(proposal.hosts().flat_map(|(member, host)| {
        let found = [
            cgroup_plugin(proposal, member, host),
            name_on_loopback(proposal, member, host),
            clock::ignored_servers(proposal.cluster, host),
        ];
        let found = found.into_iter().flatten().map(move |one| (member, one));
        found.chain(silent_mounts(member, host).filter(|_| !host.is_set_up()))
    }))
}

/// Slurm's commands would hang on the hosts, and so would the restore. A rehearsal cannot see it.
pub fn lack_of_ipv6(Proposal { cluster, seen, goal, .. }: &Proposal) -> Diagnostics {
    const KEY: &str = "CommunicationParameters";
    let is_set = |config: &Parsed| config.files.slurm.has_word(KEY, "DisableIPv4");
    let is_new = is_set(&goal.config) && !goal.running.as_deref().is_some_and(is_set);
    let hosts = seen.reached(&cluster.members).filter(|(member, _)| is_new && member.runs_slurm());
    let lacking = hosts.filter(|(member, host)| match cluster.manages_etc_hosts {
        true => !goal.addresses.get(&*member.host).is_some_and(IpAddr::is_ipv6),
        false => !host.addresses.iter().any(IpAddr::is_ipv6),
    });
    fold(lacking.map(|(member, _)| {
        let found = Diagnostic::error("is known by no IPv6 address, which `DisableIPv4` needs");
        (member, found.at(lint::place_of(cluster, File::Slurm, KEY)))
    }))
}

fn silent_mounts<'a>(
    member: &'a Member,
    host: &'a HostState,
) -> impl Iterator<Item = (&'a Member, Diagnostic)> {
    let mounts = host.system.silent_mounts.iter();
    mounts.map(move |mount| (member, Diagnostic::error(mount.to_string()).with_hint(NO_SERVER)))
}

/// slurmd chooses the plugin by what the kernel has, and a build without D-Bus's headers lacks it.
fn cgroup_plugin(proposal: &Proposal, member: &Member, host: &HostState) -> Option<Diagnostic> {
    let files = &proposal.goal.wanted.files;
    let is_chosen =
        files.files().any(|it| it.get("CgroupPlugin").or(it.get("PluginDir")).is_some());
    let uses_cgroups = ["ProctrackType", "TaskPlugin", "JobAcctGatherType"]
        .into_iter()
        .any(|key| files.slurm.get(key).is_some_and(|it| it.contains("cgroup")));
    let lacks_it = !host.plugins.is_empty() && !host.plugins.contains("cgroup_v2.so");
    if !(member.is_node() && host.system.has_cgroup_v2() && uses_cgroups && lacks_it) || is_chosen {
        return None;
    }
    let kind = if host.is_set_up() { Kind::Warning } else { Kind::Error };
    let found =
        Diagnostic::new(kind, "has cgroup v2, and this build of Slurm has no plugin for it")
            .with_hint(
                "no job could start. Build Slurm with the headers of D-Bus and of the kernel.",
            );
    proposal.unless_roles_mend(&member.host, found)
}

/// Gloo, Ray and torchrun tell their peers the address that the host's own name has.
fn name_on_loopback(proposal: &Proposal, member: &Member, host: &HostState) -> Option<Diagnostic> {
    let cluster = proposal.cluster;
    let address = (*host.resolved.get(&*member.name)?).filter(|it| it.is_loopback())?;
    let has_peers = member.is_node() && cluster.nodes().nth(1).is_some();
    (has_peers && !cluster.manages_etc_hosts).then(|| {
        Diagnostic::warning(format!(
            "finds its own name at {address}, which no other node can reach"
        ))
        .with_hint("take the name off that line of /etc/hosts, or set `manage_etc_hosts: true`")
    })
}
