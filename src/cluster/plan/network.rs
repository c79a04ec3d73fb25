//! Opens the hosts' firewalls to each other, and tests that a new host is really within reach.

use std::collections::{BTreeSet, HashMap};
use std::net::IpAddr;

use ipnet::IpNet;
use itertools::Itertools;

use super::Step;
use crate::cluster::basics::HostName;
use crate::cluster::checks::Proposal;
use crate::cluster::model::{Duty, Member};
use crate::cluster::parts::firewall::{self, Policy};
use crate::cluster::state::{Firewall, FirewallKind, HostState};
use crate::slurm::values;

/// Without `SrunPortRange`, srun listens on ports that the kernel picks, such as this one.
const SOME_EPHEMERAL_PORT: u16 = 46817;
const SRUN: &str = "srun";

/// A change of the sources from which one host accepts everything.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Opening {
    pub host: HostName,
    pub kind: FirewallKind,
    /// These three are slurmforge's own rules.
    pub kept: Vec<IpNet>,
    pub added: Vec<IpNet>,
    pub removed: Vec<IpNet>,
}

impl Opening {
    pub fn apply_to(&self, host: &mut HostState) {
        let Some(Firewall { trusted, added: own, .. }) = &mut host.system.firewall else { return };
        for networks in [trusted, own] {
            networks.retain(|network| !self.removed.contains(network));
            networks.extend(&self.added);
        }
    }
}

/// One that Slurm will need.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Connection {
    pub from: HostName,
    pub to: HostName,
    pub address: IpAddr,
    pub port: u16,
    /// The program that is to listen there.
    pub listener: &'static str,
    /// Only a new host stays out after a failure.
    pub is_from_new_host: bool,
    pub is_to_new_host: bool,
}

impl Connection {
    /// On a host in service, a port that is held in place of a stopped daemon would keep Slurm's
    /// commands from turning to the standby.
    pub fn may_hold_port(&self) -> bool {
        self.is_to_new_host || self.listener == SRUN
    }
}

/// The failed connections by the host that stays out for them. Of two new hosts, that is the one
/// with the larger share of failures, so that one bad cable does not take the controller out.
pub fn blame<'a>(
    tried: &[&'a Connection],
    has_failed: impl Fn(&Connection) -> bool,
) -> HashMap<&'a HostName, Vec<&'a Connection>> {
    let failed = tried.iter().copied().filter(|it| has_failed(it)).collect_vec();
    let [tries, failures] =
        [tried, &failed].map(|all| all.iter().copied().flat_map(|it| [&it.from, &it.to]).counts());
    let fails_more = |a: &HostName, b: &HostName| failures[a] * tries[b] > failures[b] * tries[a];
    failed.iter().copied().into_group_map_by(|&it| {
        let is_sender = !it.is_to_new_host || (it.is_from_new_host && fails_more(&it.from, &it.to));
        if is_sender { &it.from } else { &it.to }
    })
}

/// For those of `hosts` whose firewall lets in too few or, in a prune, a host that has left.
pub fn openings<'a>(
    proposal: &Proposal,
    hosts: impl Iterator<Item = (&'a Member, &'a HostState)>,
) -> Vec<Opening> {
    let is_managed = firewall::policy(proposal.cluster) == Policy::Open;
    let addresses = proposal.goal.addresses.values().map(|&address| IpNet::from(address));
    // Neighbours share a rule, which has no room for any other address.
    let members = IpNet::aggregate(&addresses.collect()).into_iter().collect();
    let firewalls =
        hosts.filter_map(|(member, host)| Some((member, host.system.firewall.as_ref()?)));
    let firewalls = firewalls.filter(|_| is_managed);
    firewalls
        .filter_map(|(member, firewall)| opening(&member.host, firewall, &members, proposal.prunes))
        .collect()
}

fn opening(
    host: &HostName,
    firewall: &Firewall,
    members: &BTreeSet<IpNet>,
    prunes: bool,
) -> Option<Opening> {
    let Firewall { kind, trusted, added: own } = firewall;
    // A login host that has left the inventory may still have an srun.
    let may_go = |own: &&IpNet| prunes || members.iter().any(|wider| wider.contains(*own));
    let removed = own.difference(members).filter(may_go).copied().collect_vec();
    let staying = trusted.iter().filter(|network| !removed.contains(network)).collect_vec();
    let is_shut_out = |member: &&IpNet| !staying.iter().any(|network| network.contains(*member));
    let added = members.iter().filter(is_shut_out).copied().collect_vec();
    let kept =
        own.iter().filter(|it| !added.contains(it) && !removed.contains(it)).copied().collect();
    (!added.is_empty() || !removed.is_empty()).then(|| Opening {
        host: host.clone(),
        kind: *kind,
        kept,
        added,
        removed,
    })
}

/// Each new host is tried with the controllers, the database, the login hosts and another node.
pub fn test_of_new_hosts(proposal: &Proposal, is_new: impl Fn(&HostName) -> bool) -> Option<Step> {
    let Proposal { cluster, seen, goal, .. } = proposal;
    let members = seen
        .reached(&cluster.members)
        .filter(|(member, host)| member.runs_slurm() && (host.is_set_up() || is_new(&member.host)));
    let members = members.map(|(member, _)| member).collect_vec();
    let hubs = members.iter().filter(|it| it.is_control_plane() || it.is(Duty::Login));
    let neighbours = members.iter().filter(|it| it.is_node()).tuple_windows();
    let pairs = hubs.cartesian_product(&members).chain(neighbours);
    let pairs = pairs.filter(|(a, b)| a.host != b.host && (is_new(&a.host) || is_new(&b.host)));
    let directed = pairs.flat_map(|(a, b)| [(*a, *b), (*b, *a)]);
    let connections =
        directed.unique_by(|(from, to)| (&from.host, &to.host)).flat_map(|(from, to)| {
            let (address, is_to_new_host) = (goal.addresses.get(&to.host), is_new(&to.host));
            let is_from_new_host = is_new(&from.host);
            listeners(proposal, from, to).filter_map(move |(listener, port)| {
                let (from, to) = (from.host.clone(), to.host.clone());
                Some(Connection {
                    is_from_new_host,
                    from,
                    to,
                    address: *address?,
                    port,
                    listener,
                    is_to_new_host,
                })
            })
        });
    let connections = connections.collect_vec();
    (!connections.is_empty() && firewall::policy(cluster) != Policy::Ignore)
        .then_some(Step::TestConnections(connections))
}

/// The programs on `to` that `from` calls, with their ports, as in Slurm's network guide.
fn listeners(
    Proposal { cluster, goal, .. }: &Proposal,
    from: &Member,
    to: &Member,
) -> impl Iterator<Item = (&'static str, u16)> + use<> {
    let conf = &goal.config.files.slurm;
    let port = |setting: Option<&str>, usual| {
        setting.and_then(values::ports).map_or(usual, |it| *it.start())
    };
    let own_port = conf.nodes().get(&*to.name).and_then(|node| node.get("Port"));
    let is_controller = from.is(Duty::Controller);
    let all = [
        (to.is(Duty::Controller), "slurmctld", port(conf.get("SlurmctldPort"), 6817)),
        (to.is(Duty::Dbd), "slurmdbd", port(conf.get("AccountingStoragePort"), 6819)),
        (
            to.is_node() && (is_controller || cluster.is_for_users(from)),
            "slurmd",
            port(own_port.or(conf.get("SlurmdPort")), 6818),
        ),
        (
            cluster.is_for_users(to) && (is_controller || from.is_node()),
            SRUN,
            port(conf.get("SrunPortRange"), SOME_EPHEMERAL_PORT),
        ),
    ];
    all.into_iter().filter(|(is_needed, ..)| *is_needed).map(|(_, name, port)| (name, port))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_slurmforges_own_rules_are_removed() {
        let networks = |text: &str| -> BTreeSet<IpNet> {
            text.split_whitespace().map(|it| format!("192.0.2.{it}").parse().unwrap()).collect()
        };
        for (trusted, own, members, added, removed) in [
            ("", "", "2/31 9/32", "2/31 9/32", ""),
            ("0/24", "", "2/31", "", ""),
            ("2/32 77/32", "2/32", "2/31", "2/31", "2/32"),
            ("2/31", "2/31", "2/32", "2/32", "2/31"),
            ("", "2/31", "2/31", "2/31", ""),
        ] {
            let (trusted, own) = (networks(trusted), networks(own));
            let firewall = Firewall { kind: FirewallKind::Ufw, trusted, added: own };
            let found = opening(&"n1".into(), &firewall, &networks(members), true);
            let found = found.map(|it| [it.added, it.removed].map(BTreeSet::from_iter));
            assert_eq!(found.unwrap_or_default(), [added, removed].map(networks), "{members}");
        }
    }

    #[test]
    fn a_host_that_has_left_is_shut_out_only_by_a_prune() {
        let own: BTreeSet<IpNet> = ["192.0.2.2/31".parse().unwrap()].into();
        let firewall = Firewall { kind: FirewallKind::Ufw, trusted: own.clone(), added: own };
        let members = ["192.0.2.2/32".parse().unwrap()].into();
        assert_eq!(opening(&"n1".into(), &firewall, &members, false), None);
    }

    #[test]
    fn one_bad_host_of_a_new_cluster_takes_no_other_out() {
        let connection = |from: &str, to: &str| Connection {
            from: from.into(),
            to: to.into(),
            address: [192, 0, 2, 1].into(),
            port: 6817,
            listener: SRUN,
            is_from_new_host: true,
            is_to_new_host: true,
        };
        let pairs = [("ctl", "n1"), ("ctl", "n2"), ("ctl", "n3"), ("n1", "n2"), ("n2", "n3")];
        let all =
            pairs.iter().flat_map(|(a, b)| [connection(a, b), connection(b, a)]).collect_vec();
        let blamed = |has_failed: fn(&Connection) -> bool| {
            blame(&all.iter().collect_vec(), has_failed).into_keys().join(" ")
        };
        assert_eq!(blamed(|it| &*it.from == "n2" || &*it.to == "n2"), "n2");
        assert_eq!(blamed(|it| &*it.from == "n2"), "n2");
        assert_eq!(blamed(|it| &*it.to == "ctl"), "ctl");
    }
}
