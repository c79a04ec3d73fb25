//! One systemd container for each host of an inventory.
//!
//! The container engine holds the truth: what belongs to a testbed carries its label, and every
//! container has a copy of its [`Record`]. The user's state folder has only keys and a cache.

mod access;
mod containers;
mod declared;
mod engine;
mod extras;
mod images;
mod layout;
mod lock;
mod network;
mod record;
mod up;

use std::collections::{HashMap, HashSet};
use std::net::{IpAddr, Ipv4Addr};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;

use anyhow::Result;
use itertools::Itertools;
use serde::Serialize;
use sha2::{Digest, Sha256};

use crate::diagnostic::Diagnostic;
use crate::secret::Secret;
use crate::{files, ssh};
use access::Access;
use containers::Container;
use engine::Engine;
pub use layout::{HostSpec, Layout};
use lock::Lock;
use network::Network;
use record::Record;
pub use up::{Sample, UpOptions};

/// The label whose value is the name of the testbed that owns a container, network or volume.
const OWNER_LABEL: &str = "slurmforge.testbed";

/// The testbed of an inventory, whether or not it is up.
pub struct Testbed {
    /// Unique to the inventory. It begins the name of everything that the testbed owns.
    name: String,
    /// The inventory as flags, for hints.
    flags: String,
    engine: Engine,
    access: Access,
}

/// How to reach a testbed that is up.
pub struct Running {
    /// Includes hosts whose container is stopped or removed: they are unreachable, like dead ones.
    pub destinations: HashMap<Arc<str>, ssh::Destination>,
    pub addresses: HashMap<Arc<str>, IpAddr>,
    /// The inventory's hosts that `--per-group` did not sample.
    pub left_out: HashSet<Arc<str>>,
    /// What the repository offers, such as `24.11.5`. The default is first.
    pub slurm_versions: Vec<String>,
    /// Random, the same for all who use the testbed, and in none of its containers.
    pub salt: Secret,
}

/// One host of a testbed.
#[derive(Serialize)]
pub struct Listing {
    pub host: Arc<str>,
    pub container: String,
    pub address: Ipv4Addr,
    /// The engine's word, such as `running` or `exited`; or `removed`.
    pub state: String,
}

/// What exists of a testbed.
struct Found {
    network: Network,
    containers: Vec<Container>,
    record: Record,
}

impl Testbed {
    /// Needs only the paths: the inventory may be broken or gone.
    pub fn of(inventory_sources: &[PathBuf]) -> Result<Self> {
        let paths = inventory_sources.iter().map(|source| files::resolved(source)).collect_vec();
        let paths = paths.iter().sorted().dedup().map(|path| path.as_os_str().as_bytes());
        let name = format!("slurmforge-{}", digest(paths));
        let flags = inventory_sources.iter().map(|path| format!("-i {}", path.display())).join(" ");
        Ok(Self { access: Access::of(&name)?, engine: Engine::find()?, name, flags })
    }

    /// Removes the testbed's containers, network, volumes and keys. Cached images stay.
    pub async fn down(&self) -> Result<()> {
        let _lock = Lock::acquire(&self.name, || {}).await?;
        for kind in [engine::CONTAINER, engine::VOLUME, engine::NETWORK] {
            self.engine.remove(kind, &self.engine.owned(kind, &self.name).await?).await?;
        }
        self.access.remove()
    }

    /// Removes some hosts' containers. The next `up` makes blank ones at the same addresses.
    pub async fn remove_hosts(&self, hosts: &[String]) -> Result<()> {
        let _lock = Lock::acquire(&self.name, || {}).await?;
        let found = self.find().await?.ok_or_else(|| self.not_up())?;
        if let Some(unknown) = hosts.iter().find(|h| !found.record.slots.contains_key(h.as_str())) {
            return Err(self.no_container(unknown, found.record.slots.keys()).into());
        }
        let doomed = found.containers.iter().filter(|c| hosts.iter().any(|h| **h == *c.host));
        self.engine.remove(engine::CONTAINER, &doomed.map(|c| c.id.clone()).collect_vec()).await
    }

    /// Fails, saying what to do, if the testbed is not up.
    pub async fn running(&self) -> Result<Running> {
        let Found { network, record, .. } = self.expect_up().await?;
        let proxied = network.needs_proxy()?;
        let mut running = Running {
            destinations: HashMap::new(),
            addresses: HashMap::new(),
            left_out: record.left_out.iter().cloned().collect(),
            slurm_versions: record.slurm_versions,
            salt: Secret::new(&*network.id),
        };
        for (host, &slot) in &record.slots {
            let address = network.address(slot);
            let proxy = proxied.then(|| self.relay(&self.container_name(host), address));
            running.destinations.insert(Arc::clone(host), self.access.destination(address, proxy));
            running.addresses.insert(Arc::clone(host), address.into());
        }
        Ok(running)
    }

    pub async fn list(&self) -> Result<Vec<Listing>> {
        let Found { network, containers, record } = self.expect_up().await?;
        let listing = record.slots.iter().map(|(host, &slot)| {
            let container = containers.iter().find(|container| container.host == *host);
            Listing {
                host: Arc::clone(host),
                container: self.container_name(host),
                address: network.address(slot),
                state: container.map_or("removed", |container| &container.state).into(),
            }
        });
        Ok(listing.collect())
    }

    /// The process that runs `argv` as root on a host, with its own stdin and exit code.
    pub async fn command(&self, host: &str, argv: &[String], terminal: bool) -> Result<Command> {
        let containers = self.containers().await?;
        if containers.is_empty() {
            return Err(self.not_up().into());
        }
        let container = containers.iter().find(|container| *container.host == *host);
        let container =
            container.ok_or_else(|| self.no_container(host, containers.iter().map(|c| &c.host)))?;
        if !container.is_running() {
            let error = Diagnostic::error(format!("the container of {host} is not running"));
            return Err(error.with_hint(self.run_up()).into());
        }
        let mut command = Command::new(self.engine.program());
        command.args(["exec", if terminal { "-it" } else { "-i" }, &container.id]).args(argv);
        Ok(command)
    }

    async fn expect_up(&self) -> Result<Found> {
        let _lock = Lock::acquire(&self.name, || {}).await?;
        let found = self.find().await?.filter(|found| !found.containers.is_empty());
        let found = found.ok_or_else(|| self.not_up())?;
        if !found.record.complete {
            let error = Diagnostic::error("the testbed did not finish starting");
            return Err(error.with_hint(self.run_up()).into());
        }
        Ok(found)
    }

    /// Looks at the engine, and gains access to containers made under another HOME.
    async fn find(&self) -> Result<Option<Found>> {
        let (network, containers) =
            tokio::try_join!(Network::find(&self.engine, &self.name), self.containers())?;
        let Some(network) = network else { return Ok(None) };
        let mut cache = self.access.cache(&network.id)?;
        let strangers = containers.iter().filter(|c| c.is_running() && !cache.admitted(&c.id));
        let strangers = strangers.collect_vec();
        if !strangers.is_empty() {
            let key = self.access.public_key()?;
            let answers = strangers.iter().map(|container| self.admit(container, &key));
            for (container, answer) in strangers.iter().zip(self.engine.in_parallel(answers).await)
            {
                // One that is still booting is admitted next time.
                let Ok(answer) = answer else { continue };
                self.access.trust(network.address(container.slot), &answer.host_key)?;
                cache.admit(&container.id, answer.record.as_deref())?;
            }
            self.access.save(&cache)?;
        }
        Ok(Some(Found { network, containers, record: cache.record }))
    }

    /// A command that carries an SSH connection through the engine.
    fn relay(&self, container: &str, address: Ipv4Addr) -> Vec<String> {
        let program = self.engine.program().to_string_lossy();
        let to = format!("TCP:{address}:22,nodelay");
        [&*program, "exec", "-i", container, "socat", "STDIO", &to].map(String::from).into()
    }

    fn not_up(&self) -> Diagnostic {
        Diagnostic::error("this inventory's testbed is not up").with_hint(self.run_up())
    }

    fn no_container<'a>(
        &self,
        host: &str,
        known: impl Iterator<Item = &'a Arc<str>>,
    ) -> Diagnostic {
        Diagnostic::error(format!("the testbed has no container for `{host}`"))
            .with_hint(format!("`slurmforge testbed list {}` shows its hosts", self.flags))
            .suggesting(host, known.map(|name| &**name))
    }

    fn run_up(&self) -> String {
        format!("run `slurmforge testbed up {}`", self.flags)
    }
}

/// A short name for a sequence of byte strings.
fn digest(parts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> String {
    let mut hash = Sha256::new();
    for part in parts {
        hash.update(part);
        hash.update([0]);
    }
    hex::encode(&hash.finalize()[..5])
}
