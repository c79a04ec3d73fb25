//! The `wait_for` module.

use std::net::IpAddr;
use std::time::Instant;

use anyhow::{Context as _, Result, bail, ensure};
use futures::future::BoxFuture;
use serde::Deserialize;
use tokio::time::sleep;

use crate::host::{self, Command, Observed, Session};
use crate::modules::common::{HostPath, Seconds, getent};
use crate::modules::{Action, Context, Decision, Module, Procedure};
use crate::pattern::Pattern;
use crate::value::{Map, Value};

/// The states of /proc/net/tcp, which numbers them from 1.
const TCP_STATES: [&str; 11] = [
    "ESTABLISHED",
    "SYN_SENT",
    "SYN_RECV",
    "FIN_WAIT1",
    "FIN_WAIT2",
    "TIME_WAIT",
    "CLOSE",
    "CLOSE_WAIT",
    "LAST_ACK",
    "LISTEN",
    "CLOSING",
];

/// With neither `port` nor `path`, it sleeps for `timeout`. Connecting to a port takes bash on the
/// host. A dry run does not wait.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WaitFor {
    /// The TCP port to try.
    port: Option<u16>,
    /// Whose port it is. By default `127.0.0.1`.
    host: Option<String>,
    /// The file to look for.
    path: Option<HostPath>,
    /// `started` or `present`; `stopped` or `absent`; or `drained`, for a port with no connections.
    #[serde(default)]
    state: State,
    /// A pattern that the file, or what the port sends, must match.
    search_regex: Option<String>,
    /// The seconds after which the task fails. By default 300.
    #[serde(default = "Seconds::of::<300>")]
    timeout: Seconds,
    /// The seconds before the first try.
    #[serde(default)]
    delay: Seconds,
    /// The seconds between tries. By default 1.
    #[serde(default = "Seconds::of::<1>")]
    sleep: Seconds,
    /// The seconds that one connection may take. By default 5.
    #[serde(default = "Seconds::of::<5>")]
    connect_timeout: Seconds,
    /// For `drained`, the peers whose connections do not count.
    #[serde(default)]
    exclude_hosts: Vec<String>,
    /// For `drained`, the TCP states that count as a connection.
    active_connection_states: Option<Vec<String>>,
    /// The message of a failure.
    msg: Option<String>,
}

#[derive(Clone, Copy, Default, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
enum State {
    #[default]
    Started,
    Present,
    Stopped,
    Absent,
    Drained,
}

impl Module for WaitFor {
    const NAMES: &[&str] = &["ansible.builtin.wait_for"];
    const SUMMARY: &str = "Waits for a port, a file, or some time.";
    const RESULTS: &[&str] =
        &["elapsed", "match_groupdict", "match_groups", "path", "port", "search_regex", "state"];
    const READ_ONLY: bool = true;

    fn check(&self) -> Result<()> {
        ensure!(self.port.is_none() || self.path.is_none(), "give `port` or `path`, not both");
        let is_for_ports = matches!(self.state, State::Stopped | State::Drained);
        ensure!(self.path.is_none() || !is_for_ports, "this `state` is for a port, not a `path`");
        let is_drained = self.state == State::Drained;
        ensure!(self.exclude_hosts.is_empty() || is_drained, "`exclude_hosts` needs `drained`");
        for state in self.active_connection_states.iter().flatten() {
            ensure!(TCP_STATES.contains(&&**state), "`{state}` is not a TCP state");
        }
        self.pattern().map(drop)
    }

    fn decide(&self, seen: &Observed) -> Result<Decision> {
        let path = self.path.as_ref().map(|path| path.resolve(seen)).transpose()?;
        let resolved = Self { path: path.as_deref().map(HostPath::from), ..self.clone() };
        Ok(Decision::of([Action::procedure(None, resolved)]))
    }
}

impl Procedure for WaitFor {
    fn perform<'a>(
        &'a self,
        session: &'a Session,
        _context: &'a Context,
    ) -> BoxFuture<'a, Result<Decision>> {
        Box::pin(async move {
            let started = Instant::now();
            sleep(self.delay.0).await;
            let found = loop {
                let found = self.attempt(session).await?;
                let left = self.timeout.0.saturating_sub(started.elapsed());
                if found.is_some() || left.is_zero() {
                    break found;
                }
                sleep(self.sleep.0.min(left)).await;
            };
            let result = Decision::new().with("elapsed", started.elapsed().as_secs());
            let Some(found) = found else { return Ok(result.failing(self.complaint())) };
            let state = ["started", "present", "stopped", "absent", "drained"][self.state as usize];
            Ok(result
                .with("state", state)
                .with("port", self.port.map(u32::from))
                .with("path", self.path.as_ref().map(HostPath::as_written))
                .with("search_regex", self.search_regex.clone())
                .with("match_groups", Vec::<Value>::new())
                .with("match_groupdict", Map::new())
                .with_data(found))
        })
    }
}

impl WaitFor {
    fn host(&self) -> &str {
        self.host.as_deref().unwrap_or("127.0.0.1")
    }

    fn waits_for_absence(&self) -> bool {
        matches!(self.state, State::Stopped | State::Absent)
    }

    fn pattern(&self) -> Result<Option<Pattern>> {
        let compile = |pattern| Pattern::new(&format!("(?m){pattern}"));
        self.search_regex.as_ref().map(compile).transpose().context("`search_regex`")
    }

    /// What the pattern matched, once the wait is over.
    async fn attempt(&self, session: &Session) -> Result<Option<Map>> {
        let pattern = self.pattern()?.filter(|_| !self.waits_for_absence());
        let look = match (&self.path, self.port) {
            (Some(path), _) if pattern.is_some() => Command::new(["cat", "--", path.as_written()]),
            (Some(path), _) => Command::new(["test", "-e", path.as_written()]),
            (None, Some(port)) if self.state == State::Drained => {
                return Ok(self.is_drained(session, port).await?.then(Map::new));
            }
            (None, Some(port)) => {
                let read = if pattern.is_some() { "read" } else { "" };
                let arguments = [self.host(), &port.to_string(), read];
                let limit = self.connect_timeout.0 * if pattern.is_some() { 2 } else { 1 };
                Command::script(include_str!("scripts/connect.sh"), arguments).timeout(limit)
            }
            (None, None) => {
                sleep(self.timeout.0).await;
                return Ok(Some(Map::new()));
            }
        };
        let output = match session.query(&look).await {
            Ok(output) if output.code == 127 => bail!(output.complaint()),
            Ok(output) => Some(output).filter(host::Output::succeeded),
            Err(error) if host::is_lost(&error) || self.path.is_some() => return Err(error),
            // The connection timed out.
            Err(_) => None,
        };
        let (Some(pattern), Some(output)) = (pattern, &output) else {
            return Ok((output.is_some() != self.waits_for_absence()).then(Map::new));
        };
        let text = output.text();
        Ok(pattern.find(&text)?.map(|found| {
            Map::new()
                .with("match_groups", found.groups().skip(1).collect::<Value>())
                .with("match_groupdict", found.named_groups().collect::<Map>())
        }))
    }

    async fn is_drained(&self, session: &Session, port: u16) -> Result<bool> {
        let own = addresses(session, &[self.host().into()]).await?;
        let excluded = addresses(session, &self.exclude_hosts).await?;
        let tables =
            session.query(&Command::new(["cat", "/proc/net/tcp", "/proc/net/tcp6"])).await?;
        ensure!(!tables.stdout.is_empty(), tables.complaint());
        let counts = |state: &str| match &self.active_connection_states {
            Some(states) => states.iter().any(|active| active == state),
            None => TCP_STATES[..6].contains(&state),
        };
        Ok(!tables.text().lines().filter_map(connection).any(|(local, peer, state)| {
            let is_own = own.iter().any(|own| own.is_unspecified() || *own == local.0);
            local.1 == port && is_own && counts(state) && !excluded.contains(&peer.0)
        }))
    }

    /// Playbooks look for these words in the result.
    fn complaint(&self) -> String {
        let place = match &self.path {
            Some(path) => path.as_written().into(),
            None => format!("{}:{}", self.host(), self.port.unwrap_or_default()),
        };
        let what = match (self.state, &self.search_regex, &self.path) {
            (State::Drained, ..) => format!("{place} to drain"),
            (_, _, Some(_)) if self.waits_for_absence() => format!("{place} to be absent."),
            _ if self.waits_for_absence() => format!("{place} to stop."),
            (_, Some(pattern), _) => format!("search string {pattern} in {place}"),
            (_, _, Some(_)) => format!("file {place}"),
            _ => place,
        };
        self.msg.clone().unwrap_or(format!("Timeout when waiting for {what}"))
    }
}

async fn addresses(session: &Session, names: &[String]) -> Result<Vec<IpAddr>> {
    let mut addresses = Vec::new();
    for name in names {
        if let Ok(address) = name.parse() {
            addresses.push(address);
            continue;
        }
        let found = session.query(&getent("ahosts").arg(name)).await?;
        ensure!(found.succeeded(), "the host cannot resolve {name}");
        let text = found.text();
        addresses.extend(text.split_whitespace().filter_map(|word| word.parse::<IpAddr>().ok()));
    }
    Ok(addresses)
}

type Endpoint = (IpAddr, u16);

/// A line of /proc/net/tcp, whose addresses are little-endian words in hexadecimal.
fn connection(line: &str) -> Option<(Endpoint, Endpoint, &'static str)> {
    let endpoint = |text: &str| {
        let (address, port) = text.split_once(':')?;
        let mut bytes = hex::decode(address).ok()?;
        bytes.chunks_mut(4).for_each(<[u8]>::reverse);
        let address = match <[u8; 4]>::try_from(bytes) {
            Ok(short) => IpAddr::from(short),
            Err(long) => IpAddr::from(<[u8; 16]>::try_from(long).ok()?).to_canonical(),
        };
        Some((address, u16::from_str_radix(port, 16).ok()?))
    };
    let mut fields = line.split_whitespace().skip(1);
    let (local, peer) = (endpoint(fields.next()?)?, endpoint(fields.next()?)?);
    let state = usize::from_str_radix(fields.next()?, 16).ok()?;
    Some((local, peer, TCP_STATES.get(state.checked_sub(1)?)?))
}
