//! The byte stream under a connection: TCP, a proxy command, or a tunnel through a jump host.

use std::io;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use russh::ChannelOpenFailure;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite};
use tokio::net::{TcpStream, lookup_host};
use tokio::process::{Child, Command};
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use super::error::{Failure, reason, unreachable};
use super::handshake::Link;
use super::printable;
use super::settings::{Route, Settings};

/// How long one address of a name has before the next is tried alongside.
const HEAD_START: Duration = Duration::from_millis(250);

pub(super) trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

pub(super) struct Transport {
    pub stream: Box<dyn Stream>,
    pub carrier: Carrier,
    pub proxy_errors: Option<ProxyErrors>,
}

/// What must live as long as the stream.
#[derive(Default)]
pub(super) struct Carrier {
    _proxy: Option<Child>,
    _jump: Option<Arc<Link>>,
}

pub(super) async fn open(to: &Settings, jump: Option<Arc<Link>>) -> Result<Transport, Failure> {
    match (jump, &to.route) {
        (Some(jump), _) => tunnel(to, jump).await,
        (None, Route::Command { argv, .. }) => proxy(argv),
        (None, _) => {
            let stream = Box::new(dial(to).await?);
            Ok(Transport { stream, carrier: Carrier::default(), proxy_errors: None })
        }
    }
}

async fn dial(to: &Settings) -> Result<TcpStream, Failure> {
    let addresses = lookup_host((to.address.as_str(), to.port)).await.into_iter().flatten();
    let addresses = addresses.filter(|it| to.ipv4.is_none_or(|ipv4| it.is_ipv4() == ipv4));
    let attempts: Vec<_> = (addresses.zip(0..))
        .map(|(address, turn)| {
            async move {
                if turn > 0 {
                    sleep(HEAD_START * turn).await;
                }
                let stream = TcpStream::connect(address).await?;
                stream.set_nodelay(true)?;
                io::Result::Ok(stream)
            }
            .boxed()
        })
        .collect();
    if attempts.is_empty() {
        let hint = "give its address as `ansible_host`, or as HostName in ssh_config";
        return Err(unreachable("the host's name does not resolve").with_hint(hint).into());
    }
    match futures::future::select_ok(attempts).await {
        Ok((stream, _)) => Ok(stream),
        Err(error) if error.kind() == io::ErrorKind::ConnectionReset => Err(Failure::Dropped),
        Err(error) => Err(unreachable(format!("cannot connect: {}", reason(&error))).into()),
    }
}

async fn tunnel(to: &Settings, jump: Arc<Link>) -> Result<Transport, Failure> {
    let opening =
        jump.handle.channel_open_direct_tcpip(&to.address, to.port.into(), "127.0.0.1", 0);
    let stream = match opening.await {
        Ok(channel) => Box::new(channel.into_stream()),
        Err(russh::Error::ChannelOpenFailure(ChannelOpenFailure::AdministrativelyProhibited)) => {
            return Err(unreachable("the jump host does not allow forwarding to the host")
                .with_hint("see AllowTcpForwarding and PermitOpen in its sshd_config")
                .into());
        }
        Err(russh::Error::ChannelOpenFailure(ChannelOpenFailure::ConnectFailed)) => {
            return Err(unreachable("the jump host cannot connect to the host").into());
        }
        Err(_) => return Err(Failure::Dropped),
    };
    Ok(Transport {
        stream,
        carrier: Carrier { _proxy: None, _jump: Some(jump) },
        proxy_errors: None,
    })
}

fn proxy(argv: &[String]) -> Result<Transport, Failure> {
    let cannot = |why: &str| unreachable(format!("cannot start the proxy command: {why}"));
    let (program, arguments) = argv.split_first().ok_or_else(|| cannot("it is empty"))?;
    let mut child = Command::new(program)
        .args(arguments)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .map_err(|error| cannot(&format!("{program}: {}", reason(&error))))?;
    let (Some(stdin), Some(stdout), Some(mut stderr)) =
        (child.stdin.take(), child.stdout.take(), child.stderr.take())
    else {
        return Err(cannot("it has no pipes").into());
    };
    let errors = tokio::spawn(async move {
        let mut start = Vec::new();
        let _ = (&mut stderr).take(2048).read_to_end(&mut start).await;
        let _ = tokio::io::copy(&mut stderr, &mut tokio::io::sink()).await;
        printable(&String::from_utf8_lossy(&start))
    });
    Ok(Transport {
        stream: Box::new(tokio::io::join(stdout, stdin)),
        carrier: Carrier { _proxy: Some(child), _jump: None },
        proxy_errors: Some(ProxyErrors(errors)),
    })
}

/// The start of a proxy command's stderr, complete when the command has ended.
pub(super) struct ProxyErrors(JoinHandle<String>);

impl ProxyErrors {
    /// Why the proxy hung up. Only one that was silent, or was itself hung up on, is retried:
    /// repeating a refused login could get the laptop banned.
    pub async fn failure(self) -> Failure {
        let said = timeout(Duration::from_secs(1), self.0).await;
        let said = said.ok().and_then(Result::ok).unwrap_or_default();
        let dropped = ["exchange_identification", "Connection closed", "Connection reset"];
        if said.is_empty() || dropped.iter().any(|words| said.contains(words)) {
            return Failure::Dropped;
        }
        unreachable(format!("the proxy command failed: {said}")).into()
    }
}
