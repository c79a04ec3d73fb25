//! A login, and the streams of the commands that run in it.

use std::io;
use std::pin::Pin;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use anyhow::Result;
use futures::FutureExt;
use russh::client::Msg;
use russh::{ChannelMsg, ChannelReadHalf, ChannelWriteHalf, Disconnect};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, DuplexStream, ReadBuf};
use tokio::sync::oneshot;
use tokio::task::coop::unconstrained;
use tokio::time::timeout;

use super::error::unreachable;
use super::handshake::Link;

/// What each stream holds before its writer waits.
const PIPE_BYTES: usize = 64 << 10;

const OPEN_TIMEOUT: Duration = Duration::from_secs(60);
const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);

/// A login. It lasts until it is closed, or it and its processes are dropped.
#[derive(Clone)]
pub struct Connection(Arc<Link>);

/// A command's streams. Shutting down or dropping `stdin` ends its input, and dropping all three
/// hangs up on it. A lost connection is an error of `stdout` that gives the reason. Read or drop
/// both outputs: a full one stalls the other.
pub struct Process {
    pub stdin: Box<dyn AsyncWrite + Send + Unpin>,
    pub stdout: Box<dyn AsyncRead + Send + Unpin>,
    pub stderr: Box<dyn AsyncRead + Send + Unpin>,
}

impl Connection {
    pub(super) fn new(link: Link) -> Self {
        Self(Arc::new(link))
    }

    /// Starts a command line in the user's login shell, without waiting for an answer.
    pub async fn spawn(&self, command: &str) -> Result<Process> {
        let link = self.0.clone();
        let channel = match timeout(OPEN_TIMEOUT, link.handle.channel_open_session()).await {
            Ok(Ok(channel)) => channel,
            Ok(Err(russh::Error::ChannelOpenFailure(_))) => {
                let refusal = unreachable("the host refused to open a session");
                return Err(refusal.with_hint("see MaxSessions in its sshd_config").into());
            }
            Ok(Err(_)) => return Err(unreachable(link.why_lost()).into()),
            Err(_) => return Err(unreachable("the host did not open a session in time").into()),
        };
        let lost = |_| unreachable(link.why_lost());
        if link.forwards_agent() {
            channel.agent_forward(false).await.map_err(lost)?;
        }
        channel.exec(true, command).await.map_err(lost)?;

        let (in_use, abandoned) = oneshot::channel();
        let (in_use, failure) = (Arc::new(in_use), Arc::new(OnceLock::new()));
        let pipe = |failure| {
            let (ours, stream) = tokio::io::duplex(PIPE_BYTES);
            (ours, Box::new(Pipe { stream, failure, _in_use: in_use.clone() }))
        };
        let (mut input, stdin) = pipe(None);
        let (mut output, stdout) = pipe(Some(failure.clone()));
        let (mut errors, stderr) = pipe(None);
        tokio::spawn(async move {
            let (mut reader, writer) = channel.split();
            let feed = async {
                let _ = send_input(&mut input, &writer).await;
                std::future::pending().await
            };
            tokio::select! {
                ending = receive(&mut reader, &mut output, &mut errors, &link) => {
                    if let Err(why) = ending {
                        let _ = failure.set(why);
                    }
                }
                () = feed => {}
                _ = abandoned => {}
            }
            drop((input, output, errors));
            let _ = writer.close().await;
        });
        Ok(Process { stdin, stdout, stderr })
    }

    pub fn is_closed(&self) -> bool {
        self.0.handle.is_closed()
    }

    pub async fn close(&self) {
        let goodbye = self.0.handle.disconnect(Disconnect::ByApplication, "done", "");
        let _ = timeout(CLOSE_TIMEOUT, goodbye).await;
    }
}

async fn send_input(input: &mut DuplexStream, to: &ChannelWriteHalf<Msg>) -> Result<()> {
    // Most commands are idle most of the time, so a buffer is made only once there is data.
    while let Ok(first) = input.read_u8().await {
        let mut chunk = Vec::with_capacity(PIPE_BYTES / 2);
        chunk.push(first);
        unconstrained(input.read_buf(&mut chunk)).now_or_never().transpose()?;
        to.data_bytes(chunk).await?;
    }
    Ok(to.eof().await?)
}

/// While a pipe is full nothing is taken from the channel, so its window closes and the host waits.
async fn receive(
    from: &mut ChannelReadHalf,
    output: &mut DuplexStream,
    errors: &mut DuplexStream,
    link: &Link,
) -> Result<(), String> {
    let mut is_complete = false;
    while let Some(message) = from.wait().await {
        // A write fails only if the reader has been dropped.
        match message {
            ChannelMsg::Data { data } => drop(output.write_all(&data).await),
            ChannelMsg::ExtendedData { data, .. } => drop(errors.write_all(&data).await),
            ChannelMsg::Eof => {
                is_complete = true;
                drop((output.shutdown().await, errors.shutdown().await));
            }
            ChannelMsg::Close => return Ok(()),
            ChannelMsg::Failure => return Err("the host refused to run a command".into()),
            _ => {}
        }
    }
    if is_complete { Ok(()) } else { Err(link.why_lost()) }
}

/// The caller's end of a stream.
struct Pipe {
    stream: DuplexStream,
    /// Turns the end of the stream into an error.
    failure: Option<Arc<OnceLock<String>>>,
    _in_use: Arc<oneshot::Sender<()>>,
}

impl AsyncRead for Pipe {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let room = buffer.remaining();
        ready!(Pin::new(&mut self.stream).poll_read(cx, buffer))?;
        Poll::Ready(match self.failure.as_deref().and_then(OnceLock::get) {
            Some(why) if room > 0 && buffer.remaining() == room => {
                Err(io::Error::new(io::ErrorKind::ConnectionAborted, why.clone()))
            }
            _ => Ok(()),
        })
    }
}

impl AsyncWrite for Pipe {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(cx, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
