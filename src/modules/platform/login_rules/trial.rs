//! Makes the edits, and keeps them if a fresh login works.

use std::time::Duration;

use anyhow::{Context as _, Result};
use futures::future::BoxFuture;
use tokio::time::{sleep, timeout};

use super::files::{self, Edit};
use crate::host::{Command, Session};
use crate::modules::{Context, Decision, Procedure};

const UNDO: &str = include_str!("../scripts/login_undo.sh");

/// The exit code of [`UNDO`] when the host has undone the change by itself.
const TOO_LATE: i32 = 3;

/// sshd does not listen for a moment while it reloads. More refusals would get this address banned.
const LOGINS: u32 = 3;
const LOGIN_PATIENCE: Duration = Duration::from_secs(30);

pub struct Trial {
    change: Command,
    /// PAM's shared stacks change, and our copies of them must follow.
    needs_another_look: bool,
}

/// Undoes what a killed run left, unless the host has just done so.
pub fn leftover() -> Command {
    Command::script(format!("(\n{UNDO}\n) || [ $? = {TOO_LATE} ]"), ["now"])
}

impl Trial {
    pub fn new(edits: &[Edit], enables_sssd: bool, seconds: u32) -> Self {
        let records = edits.iter().flat_map(|edit| {
            let mode = if edit.is_secret() { 600 } else { 644 };
            match &edit.after {
                Some(lines) => {
                    [format!("write {mode} {}\n", edit.path).into(), files::joined(lines, "|")]
                }
                None => [format!("remove - {}\n", edit.path).into(), Vec::new()],
            }
        });
        let arguments = [UNDO, &seconds.to_string(), if enables_sssd { "sssd" } else { "" }];
        let change = Command::script(include_str!("../scripts/login_change.sh"), arguments);
        let input: Vec<u8> = records.flatten().collect();
        Self { change: change.stdin(input), needs_another_look: enables_sssd }
    }
}

impl Procedure for Trial {
    fn perform<'a>(
        &'a self,
        session: &'a Session,
        _context: &'a Context,
    ) -> BoxFuture<'a, Result<Decision>> {
        Box::pin(async move {
            let output = session.run(&self.change).await?;
            output.check().context("the login rules stay as they were")?;
            let fresh = match log_in(session).await {
                Ok(fresh) => fresh,
                Err(why) => {
                    session.run(&leftover()).await?.check().context("cannot undo the change")?;
                    let message = format!("a fresh login failed, so the change was undone: {why}");
                    return Ok(Decision::new().failing(message).changed(false));
                }
            };
            let kept = fresh.query(&Command::script(UNDO, ["keep"])).await;
            fresh.disconnect().await;
            let kept = kept?;
            if kept.code == TOO_LATE {
                let message = "the fresh login came too late, so the host undid the change";
                return Ok(Decision::new().failing(message).changed(false));
            }
            kept.check()?;
            Ok(Decision { again: self.needs_another_look, ..Decision::new() })
        })
    }
}

/// The error is text, so that the task fails and the host does not count as unreachable.
async fn log_in(session: &Session) -> Result<Session, String> {
    let mut why = String::new();
    for attempt in 0..LOGINS {
        sleep(Duration::from_secs(attempt.into())).await;
        match timeout(LOGIN_PATIENCE, session.log_in_beside()).await {
            Ok(Ok(fresh)) => return Ok(fresh),
            Ok(Err(refusal)) => why.clone_from(&refusal.message),
            Err(_) => why = "it does not answer".into(),
        }
    }
    Err(why)
}
