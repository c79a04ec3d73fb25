//! The container of one host.

use std::net::Ipv4Addr;
use std::sync::Arc;

use anyhow::{Context, Result};
use itertools::Itertools;
use serde_json::Value as Json;

use super::engine::{CONTAINER, owned_by};
use super::network::Network;
use super::{HostSpec, OWNER_LABEL, Testbed, digest};

const BOOT: &str = include_str!("scripts/boot.sh");
const NODE: &str = include_str!("scripts/node.sh");

const HOST_LABEL: &str = "slurmforge.host";
const SLOT_LABEL: &str = "slurmforge.slot";
const HARDWARE_LABEL: &str = "slurmforge.hardware";

/// Where nodes find the testbed's package repository.
pub const PACKAGES_PATH: &str = "/opt/testbed-packages";

/// The major number of NVIDIA's devices.
const NVIDIA_MAJOR: u32 = 195;

/// The stand-in driver's MIG devices, on a major number that is set aside for local use.
const MIG_MAJOR: u32 = 120;
const MIG_DEVICES_PER_GPU: u32 = 14;

const FLAGS: &[&str] = &[
    "--detach",
    // systemd's console, which the engine's log then shows.
    "--tty",
    "--env=container=docker",
    "--tmpfs=/run",
    "--tmpfs=/run/lock",
    "--cgroupns=private",
    "--stop-signal=SIGRTMIN+3",
    // systemd exits on `reboot`.
    "--restart=unless-stopped",
    // Mounts and cgroups, for systemd and slurmd. Never --privileged, nor SYS_TIME: the kernel's
    // settings and the clock are the machine's.
    "--cap-add=SYS_ADMIN",
    // For task/affinity, by which slurmd binds a user's tasks to CPUs.
    "--cap-add=SYS_NICE",
    "--security-opt=apparmor=unconfined",
    "--security-opt=label=disable",
    // What root can do on a real host, inside the container's own namespaces.
    "--cap-add=NET_ADMIN",
    "--cap-add=SYS_PTRACE",
    "--cap-add=MKNOD",
    "--cap-add=AUDIT_WRITE",
];

pub struct Container {
    pub id: String,
    pub host: Arc<str>,
    pub slot: u32,
    pub state: String,
    hardware: String,
    connected: bool,
}

/// What a node tells a client that it has let in.
pub struct Admission {
    pub host_key: String,
    pub record: Option<String>,
}

impl Container {
    fn parse(inspected: &Json, network: &str) -> Option<Self> {
        let label = |name| inspected["Config"]["Labels"][name].as_str();
        Some(Self {
            id: inspected["Id"].as_str()?.into(),
            host: label(HOST_LABEL)?.into(),
            slot: label(SLOT_LABEL)?.parse().ok()?,
            state: inspected["State"]["Status"].as_str()?.into(),
            hardware: label(HARDWARE_LABEL)?.into(),
            connected: inspected["NetworkSettings"]["Networks"].get(network).is_some(),
        })
    }

    pub fn is_running(&self) -> bool {
        self.state == "running"
    }

    /// Whether it was made with these GPUs and shared folders. Neither can change afterwards.
    pub fn fits(&self, host: &HostSpec) -> bool {
        self.hardware == hardware(host)
    }
}

fn hardware(host: &HostSpec) -> String {
    format!("{} GPUs, shares [{}]", host.gpus, host.shared_dirs.join(" "))
}

impl Testbed {
    pub(super) async fn containers(&self) -> Result<Vec<Container>> {
        // Not the builder's containers, which may be gone before they are inspected.
        let is_host = format!("label={HOST_LABEL}");
        let ids = self.engine.list(CONTAINER, &[&owned_by(&self.name), &is_host]).await?;
        let inspected = self.engine.inspect(CONTAINER, &ids).await?;
        Ok(inspected.iter().filter_map(|one| Container::parse(one, &self.name)).collect())
    }

    pub(super) fn container_name(&self, host: &str) -> String {
        format!("{}-{}", self.name, plain_name(host))
    }

    pub(super) fn packages_volume(&self) -> String {
        format!("{}-packages", self.name)
    }

    pub(super) fn shared_volume(&self, path: &str) -> String {
        format!("{}-shared-{}", self.name, digest([path]))
    }

    /// Makes a host's container and starts it. Returns its id.
    pub(super) async fn create(
        &self,
        host: &HostSpec,
        slot: u32,
        network: &Network,
        image: &str,
    ) -> Result<String> {
        let mut flags = vec![
            format!("--name={}", self.container_name(&host.name)),
            format!("--hostname={}", plain_name(&host.name)),
            format!("--network={}", self.name),
            format!("--ip={}", network.address(slot)),
            format!("--label={OWNER_LABEL}={}", self.name),
            format!("--label={HOST_LABEL}={}", host.name),
            format!("--label={SLOT_LABEL}={slot}"),
            format!("--label={HARDWARE_LABEL}={}", hardware(host)),
            format!("--volume={}:{PACKAGES_PATH}:ro", self.packages_volume()),
        ];
        let share = |path: &String| format!("--volume={}:{path}", self.shared_volume(path));
        flags.extend(host.shared_dirs.iter().map(share));
        // One rule each: under a wildcard, Slurm could not take single devices from a job.
        let allow = |major| move |minor| format!("--device-cgroup-rule=c {major}:{minor} rwm");
        flags.extend((0..host.gpus).map(allow(NVIDIA_MAJOR)));
        flags.extend((0..host.gpus * MIG_DEVICES_PER_GPU).map(allow(MIG_MAJOR)));

        let flags = flags.iter().map(String::as_str).collect_vec();
        let (router, gpus) = (network.dead_end().to_string(), host.gpus.to_string());
        let boot = [image, "sh", "-c", BOOT, "boot", &router, &gpus];
        let id = self.engine.run(&[&["run"], FLAGS, &flags, &boot].concat()).await?;
        Ok(id.trim().into())
    }

    /// Undoes a stop, a pause or a cut from the network.
    pub(super) async fn revive(&self, container: &Container, address: Ipv4Addr) -> Result<()> {
        let id = container.id.as_str();
        if !container.connected {
            let address = format!("--ip={address}");
            self.engine.run(&["network", "connect", &address, &self.name, id]).await?;
        }
        if !container.is_running() {
            let verb = if container.state == "paused" { "unpause" } else { "start" };
            self.engine.run(&[verb, id]).await?;
        }
        Ok(())
    }

    pub(super) async fn admit(&self, container: &Container, key: &str) -> Result<Admission> {
        self.in_node(&container.id, &["admit", key], "").await
    }

    /// Runs a function of node.sh that ends by admitting the client.
    pub(super) async fn in_node(&self, id: &str, args: &[&str], input: &str) -> Result<Admission> {
        let args = [&["exec", "-i", id, "sh", "-c", NODE, "node"], args].concat();
        let output = self.engine.run_with_input(&args, input).await?;
        let mut lines = output.lines().map(String::from);
        let host_key = lines.next().context("the container has no host key")?;
        Ok(Admission { host_key, record: lines.next() })
    }
}

/// The host's name if the engine and the kernel both take it, else one that only it maps to.
fn plain_name(host: &str) -> String {
    const LONGEST: usize = 64;
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-._".contains(c);
    if host.len() <= LONGEST && host.chars().all(is_plain) {
        return host.into();
    }
    let start: String = host.chars().filter(char::is_ascii_alphanumeric).take(32).collect();
    format!("{start}-{}", digest([host]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn odd_host_names_get_distinct_plain_ones() {
        assert_eq!(plain_name("gpu-01.lab.example"), "gpu-01.lab.example");
        assert_ne!(plain_name("fd00::1"), plain_name("fd0::01"));
        assert!(plain_name("fd00::1").starts_with("fd001-"));
        assert!(plain_name(&"n".repeat(200)).len() <= 64);
    }
}
