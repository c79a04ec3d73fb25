//! The `wait_for_connection` module.

use std::time::{Duration, Instant};

use anyhow::{Context as _, Result};
use futures::future::BoxFuture;
use serde::Deserialize;
use tokio::time::{sleep, timeout};

use crate::host::{Command, Observed, Output, Session};
use crate::modules::common::Seconds;
use crate::modules::{Action, Context, Decision, Module, Procedure};

/// It logs in afresh. A dry run does not wait.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WaitForConnection {
    /// The seconds of trying after which the task fails. By default 600.
    #[serde(default = "Seconds::of::<600>")]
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
}

impl Module for WaitForConnection {
    const NAMES: &[&str] = &["ansible.builtin.wait_for_connection"];
    const SUMMARY: &str = "Waits until the host accepts a login.";
    const RESULTS: &[&str] = &["elapsed"];
    const READ_ONLY: bool = true;

    fn decide(&self, _seen: &Observed) -> Result<Decision> {
        Ok(Decision::of([Action::procedure(None, self.clone())]))
    }
}

impl Procedure for WaitForConnection {
    fn perform<'a>(
        &'a self,
        session: &'a Session,
        _context: &'a Context,
    ) -> BoxFuture<'a, Result<Decision>> {
        Box::pin(async move {
            let started = Instant::now();
            sleep(self.delay.0).await;
            let knocking = Knocking {
                limit: self.timeout.0,
                pause: self.sleep.0,
                connect: self.connect_timeout.0,
            };
            let answer = knocking.until(session, &Command::shell(":"), |_| Ok(())).await;
            let result = Decision::new().with("elapsed", started.elapsed().as_secs());
            Ok(match answer {
                Ok(()) => result,
                Err(why) => result.failing(format!("timed out waiting for the host: {why}")),
            })
        })
    }
}

/// Repeated logins to a host that may be down.
pub struct Knocking {
    pub limit: Duration,
    pub pause: Duration,
    pub connect: Duration,
}

impl Knocking {
    /// What a login may take on top of connecting: keys, PAM and sudo, on a host that is booting.
    const LOGIN: Duration = Duration::from_secs(15);

    /// Until the command succeeds with output that is accepted. The error is why the last try
    /// failed, as text, so that the task fails and the host does not count as unreachable.
    pub async fn until(
        &self,
        session: &Session,
        command: &Command,
        accept: impl Fn(&Output) -> Result<()>,
    ) -> Result<(), String> {
        let started = Instant::now();
        let left = || self.limit.saturating_sub(started.elapsed());
        loop {
            let attempt = async {
                let login = timeout(self.connect + Self::LOGIN, session.reconnect());
                login.await.context("it does not answer")??;
                let asking = timeout(left().max(self.connect), session.query(command));
                accept(asking.await.context("it does not answer")??.check()?)
            };
            match attempt.await {
                Err(_) if !left().is_zero() => sleep(self.pause.min(left())).await,
                ended => return ended.map_err(|why| format!("{why:#}")),
            }
        }
    }
}
