//! The steps that open firewalls and test connections.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use ipnet::IpNet;
use itertools::Itertools;

use super::{Outcomes, Performer, act};
use crate::cluster::basics::HostName;
use crate::cluster::plan::network::{self, Connection, Opening};
use crate::cluster::remote::scripts::{self, ConnectionsAction};
use crate::diagnostic::Diagnostic;
use crate::host::Command;
use crate::slurm::hostlist;

type Lines = Vec<(HostName, Result<HashSet<String>>)>;

impl Performer<'_> {
    pub(super) async fn open_firewalls(&self, openings: &[Opening]) -> Outcomes {
        let by_host: HashMap<_, _> = openings.iter().map(|it| (&*it.host, it)).collect();
        self.on(openings.iter().map(|it| &it.host), async |session| {
            let Opening { kind, kept, added, removed, .. } = by_host[&**session.host()];
            let lists =
                [kept, added, removed].map(|networks: &Vec<IpNet>| networks.iter().join(" "));
            act(session, &scripts::firewall(*kind, lists)).await
        })
        .await
    }

    pub(super) async fn test_connections(&self, connections: &[Connection]) -> Outcomes {
        let word =
            |it: &Connection| format!("{}{}", it.port, if it.may_hold_port() { "" } else { "?" });
        let ports = connections.iter().map(|it| (&it.to, word(it))).unique().into_group_map();
        let listen = |ports: &Vec<_>| scripts::connections(ConnectionsAction::Listen).args(ports);
        let open = self.lines_of(ports.iter().map(|(host, ports)| (*host, listen(ports)))).await;
        let (open, mut outcomes) = apart(open);

        let is_open = |it: &&Connection| {
            open.get(&it.to).is_some_and(|ports| ports.contains(&it.port.to_string()))
        };
        let target = |it: &Connection| format!("{}/{}", it.address, it.port);
        let tried = connections.iter().filter(is_open).collect_vec();
        let targets = tried.iter().map(|it| (&it.from, target(it)));
        let dials = targets.into_group_map().into_iter().map(|(host, targets)| {
            (host, scripts::connections(ConnectionsAction::Dial).stdin(targets.join("\n")))
        });
        let (shut, failures) = apart(self.lines_of(dials).await);
        outcomes.extend(failures);
        let hang_up = scripts::connections(ConnectionsAction::HangUp);
        let hung_up = self.run(open.keys(), &hang_up).await;
        outcomes.extend(hung_up.into_iter().filter(|(_, outcome)| outcome.is_err()));

        let blamed = network::blame(&tried, |connection| {
            shut.get(&connection.from).is_some_and(|targets| targets.contains(&target(connection)))
        });
        let blocked =
            blamed.into_iter().map(|(host, all)| (host.clone(), Err(refusal(host, &all))));
        outcomes.into_iter().chain(blocked).collect()
    }

    async fn lines_of<'h>(&self, commands: impl Iterator<Item = (&'h HostName, Command)>) -> Lines {
        let commands: HashMap<_, _> =
            commands.map(|(host, command)| (&**host, (host, command))).collect();
        self.on(commands.values().map(|(host, _)| *host), async |session| {
            let output = session.query(&commands[&**session.host()].1).await?;
            Ok(output.check()?.text().lines().map(String::from).collect())
        })
        .await
    }
}

fn apart(lines: Lines) -> (HashMap<HostName, HashSet<String>>, Outcomes) {
    let results = lines.into_iter().map(|(host, lines)| match lines {
        Ok(lines) => Ok((host, lines)),
        Err(error) => Err((host, Err(error))),
    });
    results.partition_result()
}

/// The same words for each host that fails in the same way, so that they share a message.
fn refusal(host: &HostName, failed: &[&Connection]) -> anyhow::Error {
    let by_port = failed.iter().into_group_map_by(|it| (it.to == *host, it.port, it.listener));
    let lines = by_port.into_iter().map(|((is_inbound, port, listener), all)| match is_inbound {
        true => {
            let callers = hostlist::fold(all.iter().map(|it| &it.from));
            format!("{callers} cannot reach its port {port}, for {listener}")
        }
        false => {
            let called = hostlist::fold(all.iter().map(|it| &it.to));
            format!("it cannot reach port {port} of {called}, for {listener}")
        }
    });
    let hint = "let the cluster's addresses through whatever firewall is between them, and apply \
                again. To join without this test, set `cluster_firewall: ignore`.";
    Diagnostic::error(lines.sorted().join("\n")).with_hint(hint).into()
}
