//! Finds and reads the hosts of a cluster, starting from a controller.

use std::collections::HashMap;

use anyhow::{Context, Result, bail};
use futures::future::join_all;
use indexmap::IndexMap;
use itertools::Itertools;

use super::machines::{Machine, Machines, is_plain};
use crate::cluster::basics::short_name;
use crate::cluster::checks::takeover::unread_files;
use crate::cluster::remote::failure;
use crate::cluster::state::{Files, Look, Report};
use crate::diagnostic::{Diagnostic, Diagnostics, Source};
use crate::engine::Engine;
use crate::event::Event;
use crate::host::Session;
use crate::slurm::{Conf, File, hostlist};
use crate::template;
use crate::value::Vars;

/// What is carried over from the inventory that reached a host. No password is among them.
const CONNECTION: [&str; 6] = [
    "ansible_host",
    "ansible_port",
    "ansible_user",
    "ansible_connection",
    "ansible_ssh_common_args",
    "ansible_ssh_private_key_file",
];

const OF_CONTROLLER: [File; 4] = [File::Slurm, File::Gres, File::Cgroup, File::Topology];
const OF_NODE: [File; 2] = [File::Gres, File::Cgroup];

/// All that an import knows.
pub struct Survey {
    pub report: Report,
    pub controller: Look,
    pub machines: Vec<Machine>,
    pub slurmdbd: Option<Conf>,
    /// What could not be read.
    pub notes: Diagnostics,
}

impl Survey {
    pub async fn make(engine: &Engine, host: &str, logins: &[String]) -> Result<Self> {
        let session = connect(engine, &[host]).await?.remove(0)?;
        let report = Report::read(&session).await.map_err(|error| {
            Diagnostic::error(format!("{host}: Slurm does not answer: {error:#}"))
                .with_hint("name a controller of a cluster that runs")
        })?;
        let controller = Look::take(&session, &report, &OF_CONTROLLER).await?;
        let conf =
            controller.files.get(&File::Slurm).filter(|_| controller.daemons.contains("slurmctld"));
        let Some(conf) = conf else {
            let found = Diagnostic::error(format!("{host} runs no slurmctld"));
            bail!(found.with_hint(format!("the controller is {}", report.get("SlurmctldHost[0]"))));
        };
        if report.has_unread_files() {
            bail!(unread_files());
        }
        let mut machines = Machines::of(conf, &controller.name)?;
        logins.iter().for_each(|name| machines.entry(name).is_login = true);
        let local = machines.all.get_mut(&controller.name.to_lowercase());
        let local =
            local.with_context(|| format!("slurm.conf does not name {}", controller.name))?;
        local.addresses = vec![host.into()];

        let mut surveyor = Surveyor::new(engine, &report, machines);
        surveyor.look_at_all().await?;
        let slurmdbd = match conf.uses_slurmdbd() {
            true => surveyor.read_slurmdbd(conf).await?,
            false => None,
        };
        let Surveyor { machines, notes, .. } = surveyor;
        Ok(Self {
            machines: machines.all.into_values().collect(),
            report,
            controller,
            slurmdbd,
            notes,
        })
    }
}

/// Logs in as root. A host that the engine's inventory lacks gets the variables of `all`.
async fn connect(engine: &Engine, hosts: &[&str]) -> Result<Vec<Result<Session, Diagnostic>>> {
    let (mut inventory, place) = (engine.inventory().clone(), Source::new("<import>", "").whole());
    for host in hosts.iter().filter(|host| engine.inventory().host(host).is_none()) {
        inventory.add_host(host, &[], Vars::new(), &place)?;
    }
    let engine = engine.with_inventory(inventory)?;
    let logins: Vec<_> = hosts.iter().map(|host| engine.login(host, true)).try_collect()?;
    let message = format!("Reading {}", hostlist::fold(hosts));
    engine.events().emit(Event::Progress { message });
    Ok(engine.fleet().connect(&logins).await)
}

struct Surveyor<'a> {
    engine: &'a Engine,
    report: &'a Report,
    machines: Machines,
    /// The hosts of the engine's inventory, by their short names.
    known: HashMap<&'a str, &'a str>,
    /// By the machine's key.
    sessions: HashMap<String, Session>,
    notes: Diagnostics,
}

impl<'a> Surveyor<'a> {
    fn new(engine: &'a Engine, report: &'a Report, machines: Machines) -> Self {
        let known =
            engine.inventory().hosts().map(|it| (short_name(&it.name), &*it.name)).collect();
        let (sessions, notes) = Default::default();
        Self { engine, report, machines, known, sessions, notes }
    }

    /// An address, or the inventory's name for it.
    fn host<'b>(&self, address: &'b str) -> &'b str
    where
        'a: 'b,
    {
        let is_exact = self.engine.inventory().host(address).is_some();
        self.known.get(address).filter(|_| !is_exact).map_or(address, |host| host)
    }

    fn variables(&self, host: &str) -> IndexMap<String, String> {
        let plain = CONNECTION.into_iter().filter_map(|name| {
            let text = self.engine.inventory().var(host, name)?.spelled()?;
            (!template::is_template(text)).then(|| (name.into(), text.into()))
        });
        plain.collect()
    }

    async fn look_at(
        &self,
        hosts: &[&str],
        files: &[File],
    ) -> Result<Vec<Result<(Session, Look), Diagnostic>>> {
        let looks = connect(self.engine, hosts).await?.into_iter().map(async |session| {
            let session = session?;
            let look = Look::take(&session, self.report, files).await.map_err(|it| failure(&it))?;
            Ok((session, look))
        });
        Ok(join_all(looks).await)
    }

    /// Tries each machine's next address, until it answers under its own name or has none left.
    async fn look_at_all(&mut self) -> Result<()> {
        let mut failures = IndexMap::new();
        for round in 0.. {
            let open = self.machines.all.iter().filter(|(_, machine)| machine.look.is_none());
            let tries = open.filter_map(|(key, machine)| {
                let addresses = machine.addresses.iter().unique();
                let mut addresses =
                    addresses.filter(|it| !hostlist::is_local(it) || machine.addresses.len() == 1);
                Some((key.clone(), self.host(addresses.nth(round)?).to_owned()))
            });
            let tries = tries.collect_vec();
            if tries.is_empty() {
                break;
            }
            let hosts = tries.iter().map(|(_, host)| &**host).collect_vec();
            let answers = self.look_at(&hosts, &OF_NODE).await?;
            for ((key, host), answer) in tries.into_iter().zip(answers) {
                let (variables, machine) = (self.variables(&host), &mut self.machines.all[&key]);
                let needs_name = machine.node.is_some() || machine.controller.is_some();
                match answer {
                    Ok((session, look)) if look.name.eq_ignore_ascii_case(&key) || !needs_name => {
                        machine.answers_as(&host, variables);
                        machine.look = Some(look);
                        self.sessions.insert(key, session);
                    }
                    Ok((_, look)) => _ = failures.insert(key, format!("{host} is {}", look.name)),
                    Err(error) => {
                        _ = failures.entry(key).or_insert(error.message.replace(&host, "it"))
                    }
                }
            }
        }
        failures.retain(|key, _| !self.sessions.contains_key(key));
        let by_cause = failures.iter().map(|(key, cause)| (cause, &self.machines.all[key].name));
        for (cause, hosts) in by_cause.into_group_map().into_iter().sorted() {
            self.notes.push(Diagnostic::warning(format!("{} could not be read: {cause}", hostlist::fold(hosts))).with_hint(
                "it is in the inventory all the same, and apply checks its files once it answers",
            ));
        }
        Ok(())
    }

    /// `None` if slurmdbd is somebody else's.
    async fn read_slurmdbd(&mut self, conf: &Conf) -> Result<Option<Conf>> {
        let address = conf.get("AccountingStorageHost").unwrap_or("localhost");
        let session = self.machines.find(address).and_then(|key| self.sessions.get(&key));
        let host = session.map_or(self.host(address), |session| session.host()).to_owned();
        let reason = match self.look_at(&[&host], &File::ALL).await?.remove(0) {
            Err(error) => error.message.clone(),
            Ok((_, look)) if !look.daemons.contains("slurmdbd") => "it does not run there".into(),
            Ok((_, look)) if !is_plain(&look.name) => {
                "an inventory cannot hold its host's name".into()
            }
            Ok((_, look)) if self.is_of_another_cluster(&look.files) => {
                "its host is in another cluster".into()
            }
            Ok((_, look)) if !look.files.contains_key(&File::Slurmdbd) => {
                "its slurmdbd.conf was not found".into()
            }
            Ok((_, look)) => {
                let (slurmdbd, variables) =
                    (look.files.get(&File::Slurmdbd).cloned(), self.variables(&host));
                let machine = self.machines.entry(&look.name);
                machine.is_dbd = true;
                if machine.look.is_none() {
                    machine.answers_as(&host, variables);
                    machine.look = Some(look);
                }
                return Ok(slurmdbd);
            }
        };
        self.notes.push(
            Diagnostic::warning(format!("the slurmdbd on {address} is left out: {reason}"))
                .at(conf.setting("AccountingStorageHost").map(|it| &it.place))
                .with_hint("the cluster goes on using it, and slurmforge leaves it alone"),
        );
        Ok(None)
    }

    fn is_of_another_cluster(&self, files: &Files) -> bool {
        let name = files.get(&File::Slurm).and_then(|conf| conf.get("ClusterName"));
        name.is_some_and(|name| !name.eq_ignore_ascii_case(self.report.get("ClusterName")))
    }
}
