//! Cuts a shell's two output streams into replies.

use std::io::Write;
use std::mem::{replace, take};
use std::time::Duration;

use anyhow::Result;
use futures::FutureExt;
use tokio::io::{AsyncRead, AsyncReadExt};

use super::{MAX_OUTPUT_BYTES, lost};
use crate::diagnostic::Diagnostic;

type Reader = Box<dyn AsyncRead + Send + Unpin>;

/// Room for a boundary line, and for the byte by which the host shows that it cut output short.
const SLACK: usize = 128;

pub struct Reply {
    /// An exit code, or a word of `session.sh`.
    pub status: String,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

struct Stream {
    reader: Reader,
    buffer: Vec<u8>,
    /// No boundary starts before this offset.
    clear: usize,
    ended: bool,
}

impl Stream {
    fn new(reader: Reader) -> Self {
        Self { reader, buffer: Vec::new(), clear: 0, ended: false }
    }

    async fn read(&mut self) -> std::io::Result<()> {
        self.buffer.reserve(self.buffer.len().clamp(2048, 1 << 16));
        self.ended = self.reader.read_buf(&mut self.buffer).await? == 0;
        Ok(())
    }

    /// Takes what came before the boundary and the rest of its line, once both are here.
    fn take(&mut self, boundary: &[u8]) -> Option<(Vec<u8>, String)> {
        let mut windows = self.buffer[self.clear..].windows(boundary.len());
        let unseen = windows.len();
        let found = windows.position(|window| window[0] == boundary[0] && window == boundary);
        self.clear += found.unwrap_or(unseen);
        let line = &self.buffer[found.map(|_| self.clear + boundary.len())?..];
        let length = line.iter().position(|&byte| byte == b'\n')?;
        let status = String::from_utf8_lossy(&line[..length]).into_owned();
        let rest = line[length + 1..].to_vec();
        let mut body = replace(&mut self.buffer, rest);
        body.truncate(take(&mut self.clear));
        body.shrink_to_fit();
        Some((body, status))
    }
}

pub struct Replies {
    stdout: Stream,
    stderr: Stream,
    boundary: Vec<u8>,
}

impl Replies {
    pub fn new(stdout: Reader, stderr: Reader, boundary: &str) -> Self {
        let boundary = format!("\x1e{boundary}").into_bytes();
        Self { stdout: Stream::new(stdout), stderr: Stream::new(stderr), boundary }
    }

    /// The next reply. With a `sink`, its stdout goes there as it arrives, and has no limit.
    pub async fn next(
        &mut self,
        patience: Option<Duration>,
        mut sink: Option<&mut (dyn Write + Send)>,
    ) -> Result<Reply> {
        let (mut stdout, mut stderr) = (None, None);
        loop {
            stdout = stdout.or_else(|| self.stdout.take(&self.boundary));
            stderr = stderr.or_else(|| self.stderr.take(&self.boundary));
            match (&mut sink, &mut stdout) {
                (Some(sink), Some((body, _))) => sink.write_all(&take(body))?,
                (Some(sink), None) => {
                    let clear = take(&mut self.stdout.clear);
                    sink.write_all(self.stdout.buffer.drain(..clear).as_slice())?;
                }
                (None, _) => {}
            }
            if let (Some((stdout, status)), Some((stderr, _))) = (&mut stdout, &mut stderr) {
                return Ok(Reply {
                    status: take(status),
                    stdout: take(stdout),
                    stderr: take(stderr),
                });
            }
            self.fill(patience).await?;
        }
    }

    /// Waits for more of either stream.
    pub async fn fill(&mut self, patience: Option<Duration>) -> Result<(), Diagnostic> {
        if self.stdout.buffer.len().max(self.stderr.buffer.len()) > MAX_OUTPUT_BYTES + SLACK {
            let limit = MAX_OUTPUT_BYTES >> 20;
            return Err(lost(format!("the host flooded the session with more than {limit} MiB")));
        }
        // The last words may still be on their way on stderr.
        let patience = if self.stdout.ended { Some(Duration::from_secs(2)) } else { patience };
        let patience = patience.unwrap_or(Duration::MAX);
        match tokio::time::timeout(patience, self.read()).await {
            Ok(Some(Ok(()))) => Ok(()),
            // A connection's own error says that it was lost, and why.
            Ok(Some(Err(error))) => Err(lost(error.to_string())),
            Err(_) if !self.stdout.ended => {
                let message = format!("the host gave no answer for {} s", patience.as_secs());
                Err(lost(message).with_hint("look for a hung file system or name service on it"))
            }
            _ => Err(lost(match self.last_words() {
                words if words.is_empty() => "the host closed the session".into(),
                words => format!("the host closed the session: {words}"),
            })),
        }
    }

    async fn read(&mut self) -> Option<std::io::Result<()>> {
        let (has_stdout, has_stderr) = (!self.stdout.ended, !self.stderr.ended);
        tokio::select! {
            read = self.stdout.read(), if has_stdout => Some(read),
            read = self.stderr.read(), if has_stderr => Some(read),
            else => None,
        }
    }

    /// Whether the shell is known to be gone, so that nothing should be sent to it.
    pub fn has_ended(&mut self) -> bool {
        self.stdout.read().now_or_never().is_some_and(|read| read.is_err()) || self.stdout.ended
    }

    /// What is on stderr outside any reply.
    pub fn unread_errors(&self) -> std::borrow::Cow<'_, str> {
        String::from_utf8_lossy(&self.stderr.buffer)
    }

    fn last_words(&self) -> String {
        let errors = self.unread_errors();
        errors.trim().lines().next_back().unwrap_or_default().chars().take(200).collect()
    }
}
