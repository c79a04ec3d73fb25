//! The least that any tool has to do: log in to every host, call sudo, and run one script.
//! It shares no code with slurmforge.

use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, ensure};
use futures::future::try_join_all;
use russh::ChannelMsg;
use russh::client::{Config, Handler};
use russh::keys::{self, PrivateKey, PrivateKeyWithHashAlg, PublicKeyOrCertificate};
use tokio::runtime::Runtime;

use crate::testbed::{Access, USER};

/// Returns the seconds that one batch of probes on each host takes.
pub fn probe(access: &Access) -> Result<f64> {
    run_everywhere(access, |_| include_str!("probes.sh").into())
}

/// Returns the seconds that one apt transaction on each host takes.
pub fn install(access: &Access, packages_of: impl Fn(&str) -> String) -> Result<f64> {
    let script = include_str!("install.sh");
    run_everywhere(access, |host| format!("set -- {}\n{script}", packages_of(host)))
}

fn run_everywhere(access: &Access, script_for: impl Fn(&str) -> String) -> Result<f64> {
    let runtime = Runtime::new()?;
    let started = Instant::now();
    let key = Arc::new(keys::load_secret_key(&access.key, None)?);
    let runs = access.containers.iter().map(|container| {
        let host = KnownHost { address: container.address, file: access.known_hosts.clone() };
        let run = runtime.spawn(run_on(host, Arc::clone(&key), script_for(&container.host)));
        async { run.await? }
    });
    runtime.block_on(try_join_all(runs))?;
    Ok(started.elapsed().as_secs_f64())
}

async fn run_on(host: KnownHost, key: Arc<PrivateKey>, script: String) -> Result<()> {
    let (address, mut config) = (host.address, Config::default());
    config.nodelay = true;
    let mut login = russh::client::connect(Arc::new(config), (address, 22), host).await?;
    let key = PrivateKeyWithHashAlg::new(key, None);
    ensure!(login.authenticate_publickey_direct(USER, key).await?.success(), "{address} refused");
    let mut channel = login.channel_open_session().await?;
    channel.exec(true, "exec sudo -n sh").await?;
    channel.data(script.as_bytes()).await?;
    channel.eof().await?;
    let (mut said, mut status) = (Vec::new(), None);
    while let Some(message) = channel.wait().await {
        match message {
            ChannelMsg::Data { data } | ChannelMsg::ExtendedData { data, .. } => {
                said.extend_from_slice(&data);
            }
            ChannelMsg::ExitStatus { exit_status } => status = Some(exit_status),
            _ => {}
        }
    }
    ensure!(status == Some(0), "{address}: {}", String::from_utf8_lossy(&said));
    Ok(())
}

struct KnownHost {
    address: Ipv4Addr,
    file: PathBuf,
}

impl Handler for KnownHost {
    type Error = anyhow::Error;

    async fn check_server_key(&mut self, shown: &PublicKeyOrCertificate) -> Result<bool> {
        let address = self.address.to_string();
        Ok(keys::check_known_hosts_path(&address, 22, &shown.public_key(), &self.file)?)
    }
}
