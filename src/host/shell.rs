//! One long-lived shell, and the requests that it takes. `scripts/session.sh` is the other end.

use std::io::Write;
use std::mem::take;
use std::time::Duration;

use anyhow::Result;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use super::command::printf;
use super::fence::{Fence, PROMPT_SECONDS};
use super::replies::{Replies, Reply};
use super::{Become, Command, MAX_OUTPUT_BYTES, Output, failed, lost, sudo};
use crate::diagnostic::Diagnostic;
use crate::ssh::Process;

const SESSION: &str = include_str!("scripts/session.sh");

/// How long a host may be silent when it only has to look something up.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// How long the host has to end a command whose time is up.
const GRACE: Duration = Duration::from_secs(20);

const CHUNK: usize = 1 << 16;

type Writer = Box<dyn AsyncWrite + Send + Unpin>;

pub struct Request {
    pub text: String,
    timeout: Option<Duration>,
    patience: Option<Duration>,
}

impl Request {
    /// For any command.
    pub fn run(command: &Command) -> Result<Self> {
        let seconds = command.timeout.map_or(0, |time| time.as_millis().div_ceil(1000).max(1));
        let input = command.stdin.as_deref().map_or(":".into(), printf);
        let code = command.code()?;
        Ok(Self {
            text: format!(
                "{{ {input} | sf_run {code} {seconds} || sf_end unstarted; sf_note_time; }}\n"
            ),
            timeout: command.timeout,
            patience: command.timeout.map(|time| time.saturating_add(GRACE)).or(command.patience),
        })
    }

    /// For a probe. A timeout or an input takes the slower way of [`Request::run`].
    pub fn look(command: &Command) -> Result<Self> {
        let request = if command.timeout.is_some() || command.stdin.is_some() {
            Self::run(command)?
        } else {
            let text = format!("{{ sf_look {}; }}\n", command.code()?);
            Self { text, timeout: None, patience: command.patience }
        };
        Ok(Self { patience: request.patience.or(Some(PATIENCE)), ..request })
    }
}

/// After an outer `Err` a shell is out of step and must be dropped. An inner one is the command's.
pub struct Shell {
    stdin: Writer,
    replies: Replies,
}

impl Shell {
    /// Takes over a process that runs [`sudo::launcher`].
    pub async fn start(process: Process, r#become: Option<&Become>) -> Result<Self, Diagnostic> {
        let boundary = hex::encode(rand::random::<[u8; 12]>());
        let mut replies = Replies::new(process.stdout, process.stderr, &boundary);
        let mut stdin = process.stdin;
        if let Some(Become { user, password: Some(password) }) = r#become {
            sudo::answer(&mut stdin, &mut replies, user, password).await?;
        }
        let lines = SESSION.lines().map(str::trim_start).filter(|line| !line.starts_with('#'));
        let functions = itertools::join(lines, "\n");
        let limit = MAX_OUTPUT_BYTES + 1;
        let greeting = format!("{{\n{functions}\nsf_start {boundary} {limit}; }}\n");
        // If this cannot be sent, the missing reply tells why.
        send(&mut stdin, greeting.as_bytes()).await.ok();
        // The first reply holds the login's banner.
        match replies.next(Some(PATIENCE), None).await {
            Ok(_) => Ok(Self { stdin, replies }),
            Err(error) => {
                let cause = error.downcast().unwrap_or_else(|error| lost(error.to_string()));
                let user = r#become.map(|to| to.user.as_str());
                Err(user.and_then(|user| sudo::refusal(&replies, user)).unwrap_or(cause))
            }
        }
    }

    pub fn has_ended(&mut self) -> bool {
        self.replies.has_ended()
    }

    /// Sends all the requests without waiting for a reply: one round trip.
    pub async fn exchange(&mut self, requests: &[Request]) -> Result<Vec<Result<Output>>> {
        let text: String = requests.iter().map(|request| request.text.as_str()).collect();
        let sending = async {
            send(&mut self.stdin, text.as_bytes()).await.ok();
            std::future::pending().await
        };
        let receiving = async {
            let mut outputs = Vec::with_capacity(requests.len());
            for request in requests {
                let reply = self.replies.next(request.patience, None).await?;
                outputs.push(output(reply, request.timeout));
            }
            Ok(outputs)
        };
        tokio::select! {
            biased;
            never = sending => never,
            outputs = receiving => outputs,
        }
    }

    /// Runs an action behind the fence. `None` if that has closed, and the action has not run.
    pub async fn act(
        &mut self,
        request: &Request,
        fence: &Fence,
    ) -> Result<Option<Result<Output>>> {
        // The host keeps an action that came late, so a large one cannot be late for ever.
        let mut definition = format!("sf_action() {}", request.text);
        while fence.may_pass() {
            let text = format!("{{ {}sf_if_prompt {PROMPT_SECONDS}; }}\n", take(&mut definition));
            for chunk in text.as_bytes().chunks(CHUNK) {
                self.send(chunk).await?;
            }
            let reply = self.replies.next(request.patience, None).await?;
            if reply.status != "late" {
                return Ok(Some(output(reply, request.timeout)));
            }
        }
        Ok(None)
    }

    /// Runs a command with `length` bytes of `input`, in bounded memory.
    pub async fn upload(
        &mut self,
        command: &Command,
        input: impl AsyncRead + Unpin,
        length: u64,
        fence: &Fence,
    ) -> Result<Result<Output>> {
        self.send(format!("{{ sf_stream {length} {}; }}\n", command.code()?).as_bytes()).await?;
        self.replies.next(Some(PATIENCE), None).await?;
        let mut input = input.take(length);
        let mut chunk = vec![0; CHUNK];
        while input.limit() > 0 {
            fence.pass().await?;
            match input.read(&mut chunk).await? {
                0 => Err(failed("the source file shrank while it was being copied"))?,
                read => self.send(&chunk[..read]).await?,
            }
        }
        let reply = self.replies.next(None, None).await?;
        self.replies.next(Some(PATIENCE), None).await?;
        Ok(output(reply, None))
    }

    /// Runs a probe whose stdout goes to `sink`, in bounded memory.
    pub async fn download(
        &mut self,
        request: &Request,
        sink: &mut (dyn Write + Send),
    ) -> Result<Result<Output>> {
        self.send(request.text.as_bytes()).await?;
        Ok(output(self.replies.next(request.patience, Some(sink)).await?, request.timeout))
    }

    async fn send(&mut self, bytes: &[u8]) -> Result<(), Diagnostic> {
        match tokio::time::timeout(PATIENCE, send(&mut self.stdin, bytes)).await {
            Ok(sent) => sent.map_err(|error| lost(format!("the connection was lost: {error}"))),
            Err(_) => Err(lost(format!("the host took no data for {} s", PATIENCE.as_secs()))),
        }
    }
}

pub async fn send(stdin: &mut Writer, bytes: &[u8]) -> std::io::Result<()> {
    stdin.write_all(bytes).await?;
    stdin.flush().await
}

fn output(reply: Reply, timeout: Option<Duration>) -> Result<Output> {
    let Reply { status, stdout, stderr } = reply;
    if status == "flood" || stdout.len().max(stderr.len()) > MAX_OUTPUT_BYTES {
        let message = format!("the output is over the limit of {} MiB", MAX_OUTPUT_BYTES >> 20);
        return Err(failed(message).with_hint("send it to a file on the host").into());
    }
    match status.parse() {
        Ok(code) => Ok(Output { code, stdout, stderr }),
        Err(_) if status == "timeout" => {
            let seconds = timeout.unwrap_or_default().as_secs_f64();
            Err(failed(format!("the command timed out after {seconds} s, and was ended")).into())
        }
        Err(_) => Err(failed("the host has no room for a temporary file")
            .with_hint("free some space in /tmp, /var/tmp, /dev/shm or the home folder")
            .into()),
    }
}
