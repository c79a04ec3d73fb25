//! A project's containers, and the ways to reach them.
//!
//! Measured runs do without `--testbed` where they can. They read an ssh_config, log in as an
//! ordinary user and call sudo, as on real hosts. That ssh_config refuses every other host.

use std::net::Ipv4Addr;
use std::ops::Deref;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use itertools::Itertools;

use crate::project::{OTHER_HOSTS, Project};

pub const USER: &str = "testbed";

pub struct Testbed<'a> {
    project: Project<'a>,
    /// Those of `testbed up`.
    flags: &'static [&'static str],
}

/// A line of `testbed list --json`.
#[derive(serde::Deserialize)]
pub struct Container {
    pub host: String,
    pub address: Ipv4Addr,
}

/// What it takes to log in.
pub struct Access {
    pub containers: Vec<Container>,
    pub key: PathBuf,
    pub known_hosts: PathBuf,
}

impl<'a> Testbed<'a> {
    pub fn up(project: Project<'a>, flags: &'static [&'static str]) -> Result<Self> {
        project.write_hosts("inventory", project.settings.nodes)?;
        let testbed = Self { project, flags };
        testbed.renew()?;
        Ok(testbed)
    }

    /// Replaces the containers with blank ones.
    pub fn renew(&self) -> Result<()> {
        self.slurmforge(&["testbed", "down"])?;
        self.slurmforge(&[&["testbed", "up"], self.flags].concat())?;
        let access = self.access()?;
        let direct = access.containers.iter().map(|it| route(&it.host, it.address));
        self.write("direct.ssh", &access.ssh_config(direct))
    }

    pub fn host_count(&self) -> usize {
        usize::from(self.settings.nodes + OTHER_HOSTS)
    }

    pub fn access(&self) -> Result<Access> {
        let listing = self.slurmforge(&["testbed", "list", "--json"])?.stdout;
        let config = self.slurmforge(&["testbed", "ssh-config"])?.stdout;
        let path = |option: &str| {
            let value = config.lines().find_map(|line| line.trim().strip_prefix(option));
            let path = value.and_then(|value| shlex::split(value)?.pop());
            path.map(PathBuf::from).with_context(|| format!("the testbed has no {option}"))
        };
        Ok(Access {
            containers: listing.lines().map(serde_json::from_str).try_collect()?,
            key: path("IdentityFile")?,
            known_hosts: path("UserKnownHostsFile")?,
        })
    }

    /// Runs a script as root on the login node.
    pub fn slurm(&self, script: &str) -> Result<String> {
        let ran = self.slurmforge(&["testbed", "exec", "login01", "--", "sh", "-ec", script])?;
        Ok(ran.stdout.trim().into())
    }

    /// Repeats such a script until it succeeds, for up to two minutes.
    pub fn await_slurm(&self, script: &str) -> Result<()> {
        let started = Instant::now();
        loop {
            match self.slurm(script) {
                Err(_) if started.elapsed() < Duration::from_secs(120) => {}
                result => return result.map(drop),
            }
            std::thread::sleep(Duration::from_millis(500));
        }
    }
}

impl<'a> Deref for Testbed<'a> {
    type Target = Project<'a>;

    fn deref(&self) -> &Project<'a> {
        &self.project
    }
}

impl Drop for Testbed<'_> {
    fn drop(&mut self) {
        if let Err(error) = self.slurmforge(&["testbed", "down"]) {
            println!("The testbed is still up: {error:#}");
        }
    }
}

impl Access {
    /// `routes` are `Host` blocks that each set a ProxyCommand or a ProxyJump.
    pub fn ssh_config(&self, routes: impl IntoIterator<Item = String>) -> String {
        let Self { key, known_hosts, .. } = self;
        format!(
            "{}\nHost *\n User {USER}\n IdentityFile {key:?}\n IdentitiesOnly yes\n \
             UserKnownHostsFile {known_hosts:?}\n StrictHostKeyChecking yes\n ProxyCommand false\n",
            routes.into_iter().join("\n")
        )
    }
}

/// The direct way to a container.
pub fn route(host: &str, address: Ipv4Addr) -> String {
    format!("Host {host}\n HostName {address}\n ProxyCommand none")
}

/// A script that succeeds if a partition has this time limit.
pub fn has_limit(partition: &str, hours: u32) -> String {
    format!("sinfo -h -p {partition} -o %l | grep -x {}-{:02}:00:00", hours / 24, hours % 24)
}
