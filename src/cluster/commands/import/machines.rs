//! Which hosts a cluster's files speak of, and what each of them does.

use std::net::IpAddr;

use indexmap::IndexMap;

use crate::cluster::basics::short_name;
use crate::cluster::state::Look;
use crate::diagnostic::{Diagnostic, Place};
use crate::slurm::hostlist::is_local;
use crate::slurm::{Conf, Controller, keys};
use crate::variables::is_word;

#[derive(Clone, Default)]
pub struct Machine {
    /// In the inventory.
    pub name: String,
    /// The names and addresses under which it may answer, the likeliest first.
    pub addresses: Vec<String>,
    /// Its name as a node.
    pub node: Option<String>,
    /// With its rank. The primary's is 0.
    pub controller: Option<(usize, Controller)>,
    pub is_dbd: bool,
    pub is_login: bool,
    /// The variables that say how to reach it.
    pub connection: IndexMap<String, String>,
    /// `None` if it did not answer.
    pub look: Option<Look>,
}

/// By their short host names, since Slurm may know one machine under several others.
pub struct Machines {
    pub all: IndexMap<String, Machine>,
    /// The host name of the controller that the files are from.
    local: String,
}

/// Whether it can stand in an inventory's hosts file, which would evaluate a template.
pub fn is_plain(name: &str) -> bool {
    is_word(name, "_-.:%+")
}

fn check_plain(name: &str, place: &Place) -> Result<(), Diagnostic> {
    if is_plain(name) {
        return Ok(());
    }
    let found = Diagnostic::error(format!("`{name}` is no host's name or address")).at(place);
    Err(found.with_hint("correct it on the cluster, and import again"))
}

impl Machines {
    pub fn of(conf: &Conf, local: &str) -> Result<Self, Diagnostic> {
        let mut machines = Self { all: IndexMap::new(), local: local.into() };
        for (name, node) in conf.nodes().iter().filter(|(_, node)| !node.is_placeholder()) {
            check_plain(name, node.place())?;
            for setting in keys::POSITIONAL.iter().filter_map(|key| node.setting(key)) {
                check_plain(&setting.value, &setting.place)?;
            }
            let host_name = node.get("NodeHostname").unwrap_or(name);
            // Nodes that share a host differ in their port.
            let is_taken = machines.find(host_name).is_some();
            let machine = machines.entry(if is_taken { name } else { host_name });
            if let Some(other) = &machine.node {
                let message = format!("the nodes {other} and {name} would be one host");
                return Err(Diagnostic::error(message).at(node.place()).with_hint(
                    "an inventory knows a host by the part before the first dot. Rename one of them.",
                ));
            }
            (machine.name, machine.node) = (name.clone(), Some(name.clone()));
            machine.addresses.insert(0, name.clone());
            machine.addresses.extend(node.get("NodeAddr").map(Into::into));
        }
        for (rank, controller) in conf.controllers().into_iter().enumerate() {
            for name in [&controller.name].into_iter().chain(&controller.address) {
                check_plain(name, &controller.place)?;
            }
            let machine = machines.entry(&controller.name);
            machine.addresses.extend(controller.address.clone());
            machine.controller = Some((rank, controller));
        }
        Ok(machines)
    }

    pub fn key(&self, name: &str) -> String {
        let short = if name.parse::<IpAddr>().is_ok() { name } else { short_name(name) };
        str::to_lowercase(if is_local(name) { &self.local } else { short })
    }

    /// The key of the machine that has this name or address.
    pub fn find(&self, name: &str) -> Option<String> {
        Some(self.key(name)).filter(|key| self.all.contains_key(key))
    }

    /// Adds it if it is new.
    pub fn entry(&mut self, name: &str) -> &mut Machine {
        let short = short_name(if is_local(name) { &self.local } else { name }).to_owned();
        let new = || Machine { name: short, addresses: vec![name.into()], ..Machine::default() };
        self.all.entry(self.key(name)).or_insert_with(new)
    }
}

impl Machine {
    /// Notes how it answers: as `host`, with those variables.
    pub fn answers_as(&mut self, host: &str, variables: IndexMap<String, String>) {
        self.connection = variables;
        if short_name(host) == self.name {
            self.name = host.into();
        } else {
            self.connection.entry("ansible_host".into()).or_insert_with(|| host.into());
        }
    }
}
