//! A testbed's private network, and the addresses on it.

use std::env;
use std::net::{Ipv4Addr, UdpSocket};

use anyhow::{Context, Result, bail};

use super::OWNER_LABEL;
use super::engine::{Engine, NETWORK};
use crate::diagnostic::Diagnostic;

/// 198.18.0.0/15 is set aside for test equipment, so it hides no real cluster's addresses.
const RANGE: Ipv4Addr = Ipv4Addr::new(198, 18, 0, 0);
const PREFIX: u32 = 23;
const SUBNET_SIZE: u32 = 1 << (32 - PREFIX);
const SUBNETS: u32 = 1 << (PREFIX - 15);

/// How many hosts fit in a subnet.
pub const SLOTS: u32 = 500;

const SUBNET_LABEL: &str = "slurmforge.subnet";
const CONNECT_VARIABLE: &str = "SLURMFORGE_TESTBED_CONNECT";

pub struct Network {
    pub id: String,
    base: Ipv4Addr,
}

impl Network {
    pub async fn find(engine: &Engine, testbed: &str) -> Result<Option<Self>> {
        let ids = engine.owned(NETWORK, testbed).await?;
        let Some(found) = engine.inspect(NETWORK, &ids).await?.pop() else { return Ok(None) };
        // Docker's spelling, then Podman's.
        let id = found["Id"].as_str().or(found["id"].as_str());
        let base =
            found["Labels"][SUBNET_LABEL].as_str().or(found["labels"][SUBNET_LABEL].as_str());
        let (id, base) = id.zip(base).context("the testbed's network has lost its labels")?;
        Ok(Some(Self { id: id.into(), base: base.parse()? }))
    }

    /// Takes a free subnet. The engine refuses a taken one, which settles races between testbeds.
    pub async fn create(engine: &Engine, testbed: &str) -> Result<Self> {
        let first = rand::random_range(0..SUBNETS);
        for number in (first..SUBNETS).chain(0..first) {
            let base = offset(RANGE, number * SUBNET_SIZE);
            let flags = [
                format!("--subnet={base}/{PREFIX}"),
                format!("--gateway={}", offset(base, 1)),
                format!("--label={OWNER_LABEL}={testbed}"),
                format!("--label={SUBNET_LABEL}={base}"),
            ];
            let flags = flags.each_ref().map(String::as_str);
            let args = [&["network", "create", "--internal"], &flags[..], &[testbed]].concat();
            match engine.run(&args).await {
                Ok(_) => {
                    return Self::find(engine, testbed).await?.context("the new network is gone");
                }
                Err(error) if is_taken(&format!("{error:#}")) => {}
                Err(error) => return Err(error),
            }
        }
        let error = Diagnostic::error(format!("every subnet of {RANGE}/15 is in use"));
        Err(error.with_hint("take other testbeds down").into())
    }

    pub fn address(&self, slot: u32) -> Ipv4Addr {
        offset(self.base, 2 + slot)
    }

    /// An address that nothing has, for the nodes' default route.
    pub fn dead_end(&self) -> Ipv4Addr {
        offset(self.base, SUBNET_SIZE - 2)
    }

    /// Whether SSH has to go through the engine, as the network is not on this machine.
    pub fn needs_proxy(&self) -> Result<bool> {
        match env::var(CONNECT_VARIABLE).unwrap_or_default().as_str() {
            "exec" => Ok(true),
            "" | "auto" => Ok(!self.is_on_this_machine()),
            other => bail!("{CONNECT_VARIABLE} must be `auto` or `exec`, not `{other}`"),
        }
    }

    /// Asks the routing table and sends nothing: a probe could reach some other machine.
    fn is_on_this_machine(&self) -> bool {
        let source = UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0)).and_then(|socket| {
            socket.connect((self.address(0), 22))?;
            socket.local_addr()
        });
        source.is_ok_and(|source| source.ip() == offset(self.base, 1))
    }
}

fn offset(address: Ipv4Addr, by: u32) -> Ipv4Addr {
    Ipv4Addr::from_bits(address.to_bits() + by)
}

/// Docker's words, then Podman's.
fn is_taken(complaint: &str) -> bool {
    complaint.contains("overlap") || complaint.contains("already used")
}
