//! The user's way into a testbed: a key, known_hosts and an ssh_config.

use std::env;
use std::fs::{self, DirBuilder};
use std::io::{self, ErrorKind, Write};
use std::net::Ipv4Addr;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use itertools::Itertools;
use russh::keys::ssh_key::LineEnding;
use russh::keys::{Algorithm, PrivateKey};
use tempfile::NamedTempFile;

use super::Running;
use super::record::{self, Cache};
use crate::slurm::hostlist::natural_order;
use crate::ssh::{Destination, Pinned};

const KEY: &str = "id_ed25519";
const KNOWN_HOSTS: &str = "known_hosts";
const CACHE: &str = "cache.json";

/// One testbed's files in the user's state folder.
pub struct Access {
    folder: PathBuf,
}

impl Access {
    pub fn of(testbed: &str) -> Result<Self> {
        let state = env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|p| p.is_absolute());
        let state = state.or_else(|| Some(env::home_dir()?.join(".local/state")));
        let state = state.context("the testbed needs HOME or XDG_STATE_HOME for its keys")?;
        Ok(Self { folder: state.join("slurmforge/testbeds").join(testbed) })
    }

    /// Empty if it was for another network, or a file that it vouches for is gone.
    pub fn cache(&self, network: &str) -> Result<Cache> {
        let has_keys = [KEY, KNOWN_HOSTS].iter().all(|name| self.folder.join(name).exists());
        let cache = self.read(CACHE)?.and_then(|text| record::decode::<Cache>(&text).ok());
        let cache = cache.filter(|cache| has_keys && cache.network == network);
        Ok(cache.unwrap_or_else(|| Cache::new(network)))
    }

    pub fn save(&self, cache: &Cache) -> Result<()> {
        self.write(CACHE, &record::encode(cache)?)
    }

    /// Makes the key on first use.
    pub fn public_key(&self) -> Result<String> {
        if self.read(KNOWN_HOSTS)?.is_none() {
            self.write(KNOWN_HOSTS, "")?;
        }
        let key = match self.read(KEY)? {
            Some(text) => PrivateKey::from_openssh(text)?,
            None => {
                let key = PrivateKey::random(&mut rand::rng(), Algorithm::Ed25519)?;
                self.write(KEY, &key.to_openssh(LineEnding::LF)?)?;
                key
            }
        };
        Ok(key.public_key().to_openssh()?)
    }

    /// Makes this the only key that is known for the address.
    pub fn trust(&self, address: Ipv4Addr, host_key: &str) -> Result<()> {
        let (known, start) = (self.read(KNOWN_HOSTS)?.unwrap_or_default(), format!("{address} "));
        let others = known.split_inclusive('\n').filter(|line| !line.starts_with(&start));
        self.write(KNOWN_HOSTS, &format!("{start}{host_key}\n{}", others.collect::<String>()))
    }

    pub fn destination(
        &self,
        address: Ipv4Addr,
        proxy_command: Option<Vec<String>>,
    ) -> Destination {
        let known_hosts = self.folder.join(KNOWN_HOSTS);
        Destination {
            host: address.to_string(),
            port: Some(22),
            user: Some("root".into()),
            key_files: vec![self.folder.join(KEY)],
            pinned: Some(Pinned { known_hosts, proxy_command, ..Pinned::default() }),
            ..Destination::default()
        }
    }

    pub fn remove(&self) -> Result<()> {
        unless_missing(fs::remove_dir_all(&self.folder))
            .with_context(|| format!("cannot remove {}", self.folder.display()))?;
        Ok(())
    }

    fn read(&self, name: &str) -> Result<Option<String>> {
        let path = self.folder.join(name);
        unless_missing(fs::read_to_string(&path))
            .with_context(|| format!("cannot read {}", path.display()))
    }

    /// Atomic, and readable by the user alone.
    fn write(&self, name: &str, text: &str) -> Result<()> {
        let path = self.folder.join(name);
        let write = || -> io::Result<()> {
            DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
            let mut file = NamedTempFile::new_in(&self.folder)?;
            file.write_all(text.as_bytes())?;
            file.persist(&path)?;
            Ok(())
        };
        write().with_context(|| format!("cannot write {}", path.display()))
    }
}

fn unless_missing<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

impl Running {
    /// An OpenSSH configuration that reaches the testbed's hosts by name, and refuses any other.
    pub fn ssh_config(&self) -> Result<String> {
        let mut lines = Vec::new();
        for (host, to) in self.destinations.iter().sorted_by(|a, b| natural_order(a.0, b.0)) {
            let pinned = to.pinned.as_ref().context("a testbed's destinations are pinned")?;
            let proxy = match &pinned.proxy_command {
                Some(argv) => shlex::try_join(argv.iter().map(String::as_str))?.replace('%', "%%"),
                None => "none".into(),
            };
            lines.push(format!("Host {host}\n  HostName {}\n  ProxyCommand {proxy}", to.host));
            lines.extend(to.user.iter().map(|user| format!("  User {user}")));
            lines.extend(to.key_files.iter().map(|key| format!("  IdentityFile {}", quoted(key))));
            lines.push(format!("  UserKnownHostsFile {}\n", quoted(&pinned.known_hosts)));
        }
        lines.push(OTHER_HOSTS.into());
        Ok(lines.join("\n"))
    }
}

const OTHER_HOSTS: &str = "\
Host *
  IdentitiesOnly yes
  StrictHostKeyChecking yes
  GlobalKnownHostsFile /dev/null
  ProxyCommand sh -c 'echo \"not a host of the testbed\" >&2'
";

/// A path as ssh_config spells it.
fn quoted(path: &Path) -> String {
    let path = path.to_string_lossy();
    format!("\"{}\"", path.replace('\\', "\\\\").replace('"', "\\\"").replace('%', "%%"))
}
