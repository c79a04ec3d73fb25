//! A testbed's private network, and the addresses on it.

use std::env;
use std::net::{Ipv4Addr, UdpSocket};

use anyhow::{Context, Result, bail};
use ipnet::{IpAdd, IpSub, Ipv4Net};

use super::OWNER_LABEL;
use super::engine::{Engine, NETWORK};
use crate::diagnostic::Diagnostic;

/// 198.18.0.0/15 is set aside for test equipment, so it hides no real cluster's addresses.
const RANGE: Ipv4Net = Ipv4Net::new_assert(Ipv4Addr::new(198, 18, 0, 0), 15);
const PREFIX: u8 = 23;

/// How many hosts fit in a subnet.
pub const SLOTS: u32 = 500;

const SUBNET_LABEL: &str = "slurmforge.subnet";
const CONNECT_VARIABLE: &str = "SLURMFORGE_TESTBED_CONNECT";

pub struct Network {
    pub id: String,
    subnet: Ipv4Net,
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
        Ok(Some(Self { id: id.into(), subnet: Ipv4Net::new(base.parse()?, PREFIX)? }))
    }

    /// Takes a free subnet. The engine refuses a taken one, which settles races between testbeds.
    pub async fn create(engine: &Engine, testbed: &str) -> Result<Self> {
        let mut subnets: Vec<_> = RANGE.subnets(PREFIX)?.collect();
        let first = rand::random_range(0..subnets.len());
        subnets.rotate_left(first);
        for subnet in subnets {
            let flags = [
                format!("--subnet={subnet}"),
                format!("--gateway={}", gateway(subnet)),
                format!("--label={OWNER_LABEL}={testbed}"),
                format!("--label={SUBNET_LABEL}={}", subnet.network()),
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
        let error = Diagnostic::error(format!("every subnet of {RANGE} is in use"));
        Err(error.with_hint("take other testbeds down").into())
    }

    pub fn address(&self, slot: u32) -> Ipv4Addr {
        gateway(self.subnet).saturating_add(1 + slot)
    }

    /// An address that nothing has, for the nodes' default route.
    pub fn dead_end(&self) -> Ipv4Addr {
        self.subnet.broadcast().saturating_sub(1_u32)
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
        source.is_ok_and(|source| source.ip() == gateway(self.subnet))
    }
}

fn gateway(subnet: Ipv4Net) -> Ipv4Addr {
    subnet.network().saturating_add(1)
}

/// Docker's words, then Podman's.
fn is_taken(complaint: &str) -> bool {
    complaint.contains("overlap") || complaint.contains("already used")
}
