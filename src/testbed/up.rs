//! Takes a testbed from any state, an interrupted `up` included, to running.

use std::collections::HashMap;
use std::fs;
use std::net::{IpAddr, Ipv4Addr};
use std::num::NonZeroUsize;
use std::sync::Arc;

use anyhow::{Context, Result};
use itertools::Itertools;

use super::containers::{Container, PACKAGES_PATH};
use super::engine::{Machine, VOLUME};
use super::images::{Builder, Images};
use super::lock::Lock;
use super::network::{Network, SLOTS};
use super::record::{self, Record};
use super::{HostSpec, Layout, OWNER_LABEL, Testbed};
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::event::{Event, Events};
use crate::slurm::hostlist::fold;

/// A node idles at 40 MB, and takes several times that while it installs packages.
const MEMORY_PER_HOST: u64 = 256 << 20;

/// systemd and its services fail once the user has none left.
const INOTIFY_INSTANCES_PER_HOST: u64 = 6;

/// What one `up` adds to what the testbed remembers.
#[derive(Clone, Default)]
pub struct UpOptions {
    pub sample: Sample,
    pub with_python: bool,
    /// Offers the newer Slurm even if the inventory does not ask for it.
    pub newer_slurm: bool,
    pub slurm_source: bool,
    /// More Debian packages for the repository.
    pub packages: Vec<String>,
}

/// Which hosts get a container.
#[derive(Clone, Copy, Default)]
pub enum Sample {
    /// As the last time; at first, all.
    #[default]
    Remembered,
    PerGroup(NonZeroUsize),
    All,
}

impl Testbed {
    /// Adds containers for new hosts, starts stopped ones, and keeps the others as they are.
    pub async fn up(&self, layout: &Layout, options: &UpOptions, events: &Events) -> Result<()> {
        let progress = |message: &str| events.emit(Event::Progress { message: message.into() });
        let waiting = || progress("waiting for another command on this testbed");
        let _lock = Lock::acquire(&self.name, waiting).await?;
        let (machine, found) = tokio::try_join!(self.engine.machine(), self.find())?;
        let (network, containers, mut record) = match found {
            Some(found) => (Some(found.network), found.containers, found.record),
            None => (None, self.containers().await?, Record::default()),
        };
        if network.is_none() && !containers.is_empty() {
            let hint = format!("start over with `slurmforge testbed down {}`", self.flags);
            return Err(Diagnostic::error("the testbed's network is gone").with_hint(hint).into());
        }
        let mut hosts = update(&mut record, layout, options, &containers)?;
        let added = hosts.iter().filter(|h| !containers.iter().any(|c| c.host == h.name)).count();
        if added > 0 {
            check_room(containers.len() + added, &machine)?;
        }
        self.warn_of_differences(&mut hosts, &containers, &machine, events);

        let builder = Builder { engine: &self.engine, testbed: &self.name, events };
        let images = builder.images(&record).await?;
        let network = match network {
            Some(network) => network,
            None => Network::create(&self.engine, &self.name).await?,
        };
        self.create_volumes(&hosts).await?;
        record.slurm_versions.clear();
        for shelf in &images.shelves {
            let version = builder.stock(shelf, &self.packages_volume()).await?;
            record.slurm_versions.extend(version.filter(|v| !record.slurm_versions.contains(v)));
        }

        progress(&format!("starting {}", fold(hosts.iter().map(|host| &host.name))));
        self.start_all(&hosts, &containers, &network, &images, record.clone()).await?;
        let summary = summary(&record, &hosts, &containers);
        summary.into_iter().for_each(|message| events.emit(Event::Note { message }));
        Ok(())
    }

    /// Says where the testbed will not be what the inventory describes.
    fn warn_of_differences(
        &self,
        hosts: &mut [HostSpec],
        containers: &[Container],
        machine: &Machine,
        events: &Events,
    ) {
        let warn = |message: String, hint: String| {
            events.emit(Event::Diagnostic(Diagnostic::warning(message).with_hint(hint)));
        };
        if machine.rootless && hosts.iter().any(|host| host.gpus > 0) {
            hosts.iter_mut().for_each(|host| host.gpus = 0);
            let message = "a rootless engine cannot make devices, so no host gets GPUs";
            warn(message.into(), "use an engine that runs as root".into());
        }
        let outdated = hosts.iter().filter(|host| {
            containers.iter().any(|container| container.host == host.name && !container.fits(host))
        });
        let outdated = outdated.map(|host| &*host.name).collect_vec();
        if !outdated.is_empty() {
            let (names, flags) = (outdated.join(" "), &self.flags);
            warn(
                format!(
                    "{}: the GPUs or shared folders are those of an earlier `up`",
                    fold(outdated)
                ),
                format!("for blank ones, run `slurmforge testbed down {flags} {names}`, then `up`"),
            );
        }
    }

    async fn create_volumes(&self, hosts: &[HostSpec]) -> Result<()> {
        let existing = self.engine.owned(VOLUME, &self.name).await?;
        let paths = hosts.iter().flat_map(|host| &host.shared_dirs).unique();
        let mut volumes = paths.map(|path| self.shared_volume(path)).collect_vec();
        volumes.push(self.packages_volume());
        volumes.retain(|volume| !existing.contains(volume));
        let label = format!("--label={OWNER_LABEL}={}", self.name);
        for volume in volumes {
            self.engine.run(&["volume", "create", &label, &volume]).await?;
        }
        Ok(())
    }

    /// Starts and prepares every container, those of hosts that left the inventory too.
    async fn start_all(
        &self,
        hosts: &[HostSpec],
        containers: &[Container],
        network: &Network,
        images: &Images,
        mut record: Record,
    ) -> Result<()> {
        // Saved first, so that an interrupted `up` is resumed with the same hosts and options.
        let key = self.access.public_key()?;
        let mut cache = self.access.cache(&network.id)?;
        record.generation += 1;
        cache.record = record.clone();
        self.access.save(&cache)?;

        record.complete = true;
        let addresses = record.slots.iter().map(|(host, &slot)| (&**host, network.address(slot)));
        let input =
            format!("{}\n{}", record::encode(&record)?, hosts_file(&addresses.collect_vec()));
        let folders = images.shelves.iter().map(|shelf| format!("{PACKAGES_PATH}/{}", shelf.tag));
        let (python, router) = (record.with_python.to_string(), network.dead_end().to_string());
        let folders = folders.collect_vec();
        let mut prepare = vec!["prepare", &key, &router, &python];
        prepare.extend(folders.iter().map(String::as_str));

        let start = async |name: Arc<str>, slot: u32| {
            let id = match containers.iter().find(|container| container.host == name) {
                Some(container) => {
                    self.revive(container, network.address(slot)).await?;
                    container.id.clone()
                }
                None => {
                    let host = hosts.iter().find(|host| host.name == name);
                    self.create(host.context("no such host")?, slot, network, &images.node).await?
                }
            };
            let admission = self.in_node(&id, &prepare, &input).await.map_err(|error| {
                let engine = self.engine.program().display();
                Diagnostic::error(format!("{error:#}")).with_hint(format!(
                    "`{engine} logs {}` shows its boot",
                    self.container_name(&name)
                ))
            })?;
            anyhow::Ok((id, admission.host_key))
        };
        let jobs = record.slots.iter().map(|(name, &slot)| start(Arc::clone(name), slot));
        let results = self.engine.in_parallel(jobs).await;

        let mut failures = Diagnostics::default();
        for ((name, &slot), result) in record.slots.iter().zip(results) {
            let result = result.with_context(|| format!("cannot start {name}"));
            if let Some((id, host_key)) = failures.keep(result) {
                self.access.trust(network.address(slot), &host_key)?;
                cache.admit(&id, None)?;
            }
        }
        cache.record.complete |= failures.is_empty();
        self.access.save(&cache)?;
        failures.into_result()?;
        Ok(())
    }
}

/// Takes the options into the record, and gives each sampled host a slot. Returns those hosts.
fn update(
    record: &mut Record,
    layout: &Layout,
    options: &UpOptions,
    containers: &[Container],
) -> Result<Vec<HostSpec>> {
    match options.sample {
        Sample::Remembered => {}
        Sample::PerGroup(count) => record.per_group = Some(count),
        Sample::All => record.per_group = None,
    }
    record.with_python |= options.with_python;
    record.newer_slurm |= options.newer_slurm || layout.newer_slurm;
    record.slurm_source |= options.slurm_source;
    record.extras.extend(&layout.extras);
    for package in &options.packages {
        let is_valid = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "+-.".contains(c);
        if !package.starts_with(char::is_alphanumeric) || !package.chars().all(is_valid) {
            return Err(
                Diagnostic::error(format!("`{package}` is not a Debian package's name")).into()
            );
        }
        record.packages.insert(package.clone());
    }

    record.slots.extend(containers.iter().map(|c| (Arc::clone(&c.host), c.slot)));
    let sampled = layout.sample(record.per_group, |host| record.slots.contains_key(host));
    let (hosts, left_out): (Vec<_>, Vec<_>) =
        layout.hosts.iter().cloned().partition(|host| sampled.contains(&*host.name));
    if hosts.is_empty() {
        return Err(Diagnostic::error("the inventory has no hosts").into());
    }
    record.left_out = left_out.into_iter().map(|host| host.name).collect();
    // A host is forgotten once it has left the inventory and its container is gone.
    record.slots.retain(|host, _| {
        sampled.contains(&**host) || containers.iter().any(|container| container.host == *host)
    });
    let taken = record.slots.values().copied().collect_vec();
    let mut free = (0..).filter(|slot| !taken.contains(slot));
    for host in &hosts {
        record.slots.entry(Arc::clone(&host.name)).or_insert_with(|| free.next().unwrap_or(SLOTS));
    }
    Ok(hosts)
}

fn check_room(containers: usize, machine: &Machine) -> Result<(), Diagnostic> {
    let instances = fs::read_to_string("/proc/sys/fs/inotify/max_user_instances").ok();
    let instances = instances.and_then(|text| text.trim().parse().ok()).unwrap_or(u64::MAX);
    let limits = [
        (machine.memory_bytes / MEMORY_PER_HOST, "the container engine's memory"),
        (instances / INOTIFY_INSTANCES_PER_HOST, "this machine's fs.inotify.max_user_instances"),
        (SLOTS.into(), "a testbed's network"),
    ];
    match limits.into_iter().min() {
        Some((room, limit)) if room < containers as u64 => Err(Diagnostic::error(format!(
            "{containers} hosts are too many: {limit} allows {room}"
        ))
        .with_hint("take a sample of each group, with `--per-group 2` or `--per-group 1`")),
        _ => Ok(()),
    }
}

/// Lines for /etc/hosts. A qualified name also gets its first label, where that is unambiguous.
fn hosts_file(hosts: &[(&str, Ipv4Addr)]) -> String {
    let short = |name: &'_ str| name.split('.').next().unwrap_or_default().to_owned();
    let uses: HashMap<String, usize> = hosts.iter().map(|(name, _)| short(name)).counts();
    let named =
        hosts.iter().filter(|(name, _)| *name != "localhost" && name.parse::<IpAddr>().is_err());
    let mut lines = named.map(|(name, address)| match short(name) {
        short if short != *name && uses[&short] == 1 => format!("{address} {name} {short}"),
        _ => format!("{address} {name}"),
    });
    lines.join("\n")
}

fn summary(record: &Record, hosts: &[HostSpec], before: &[Container]) -> Vec<String> {
    let is_new = |host: &&HostSpec| !before.iter().any(|container| container.host == host.name);
    let is_former = |container: &&Container| !hosts.iter().any(|host| host.name == container.host);
    let lists = [
        ("Created", fold(hosts.iter().filter(is_new).map(|host| &host.name))),
        ("Started", fold(before.iter().filter(|c| !c.is_running()).map(|c| &c.host))),
        (
            "Kept, though not in the inventory",
            fold(before.iter().filter(is_former).map(|c| &c.host)),
        ),
        ("Left out of the sample", fold(&record.left_out)),
    ];
    let lists = lists.into_iter().filter(|(_, names)| !names.is_empty());
    let mut lines = lists.map(|(what, names)| format!("{what}: {names}")).collect_vec();
    let versions = record.slurm_versions.join(" and ");
    lines.push(format!("The testbed is up. Its repository offers Slurm {versions}."));
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_names_are_added_only_where_unambiguous() {
        let names = ["ctl.lab", "gpu.a", "gpu.b", "login", "10.0.0.7", "localhost"];
        let hosts = names.into_iter().zip((2..).map(|last| Ipv4Addr::new(198, 18, 0, last)));
        insta::assert_snapshot!(hosts_file(&hosts.collect_vec()), @r"
        198.18.0.2 ctl.lab ctl
        198.18.0.3 gpu.a
        198.18.0.4 gpu.b
        198.18.0.5 login
        ");
    }

    #[test]
    fn a_small_machine_refuses_a_large_inventory() {
        let laptop = Machine { memory_bytes: 4 << 30, rootless: false };
        assert!(check_room(13, &laptop).is_ok());
        let error = check_room(101, &laptop).unwrap_err();
        assert_eq!(
            error.message,
            "101 hosts are too many: the container engine's memory allows 16"
        );
    }
}
