//! The lock that keeps two admins from changing a cluster at once.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Result, bail};
use futures::future::join_all;
use jiff::{SignedDuration, Timestamp};
use rand::distr::{Alphanumeric, SampleString};

use crate::diagnostic::Diagnostic;
use crate::host::{self, Command, Session};

const LEASE_SECONDS: i64 = 30;
const RENEW_AFTER: SignedDuration = SignedDuration::from_secs(4);
const POLL: Duration = Duration::from_millis(500);

/// Held on every controller that can be reached, so that any one of them is enough.
pub struct Lock {
    controllers: Vec<Session>,
    /// Its file in /run/slurmforge.
    name: &'static str,
    token: String,
    holder: String,
    /// By the wall clock, which goes on while a laptop sleeps.
    renewed_at: Mutex<Timestamp>,
}

/// Somebody else's lease.
#[derive(PartialEq, Eq)]
struct Held {
    renewed: String,
    holder: String,
}

impl Lock {
    /// Waits for a lease that nobody renews, and refuses one that somebody does.
    pub async fn take(
        controllers: Vec<Session>,
        admin: &str,
        command: &str,
        on_wait: impl Fn(&str),
    ) -> Result<Self> {
        Self::take_named("lock", controllers, admin, command, on_wait).await
    }

    /// A second lock, for whoever writes the journal.
    pub async fn take_journal(
        controllers: Vec<Session>,
        admin: &str,
        command: &str,
        on_wait: impl Fn(&str),
    ) -> Result<Self> {
        Self::take_named("journal-lock", controllers, admin, command, on_wait).await
    }

    async fn take_named(
        name: &'static str,
        controllers: Vec<Session>,
        admin: &str,
        command: &str,
        on_wait: impl Fn(&str),
    ) -> Result<Self> {
        let now = Timestamp::now();
        let since = now.strftime("%F %T UTC");
        let holder =
            format!("{admin} (slurmforge {command}, since {since})").replace(char::is_control, " ");
        let token = Alphanumeric.sample_string(&mut rand::rng(), 16);
        let lock = Self { controllers, name, token, holder, renewed_at: Mutex::new(now) };
        // In order, so that of two runs which start together one gets them all.
        for controller in &lock.controllers {
            let mut first = None;
            while let Some(held) = lock.ask(controller, "take").await? {
                on_wait(&held.holder);
                if first.as_ref().is_some_and(|first| *first != held) {
                    lock.release().await;
                    let message = format!("the cluster is locked by {}", held.holder);
                    bail!(
                        Diagnostic::error(message).with_hint("try again when that run has ended")
                    );
                }
                first = Some(held);
                tokio::time::sleep(POLL).await;
            }
        }
        Ok(lock)
    }

    /// Runs `work` while renewing the lease. Losing the lease ends it.
    pub async fn guard<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let renew = async {
            loop {
                tokio::time::sleep(POLL).await;
                self.ensure().await?;
            }
        };
        tokio::select! {
            biased;
            lost = renew => lost,
            result = work => result,
        }
    }

    /// Renews the lease if that is due. Fails if another run has had it since.
    pub async fn ensure(&self) -> Result<()> {
        let now = Timestamp::now();
        let renewed_at = || self.renewed_at.lock().unwrap_or_else(PoisonError::into_inner);
        if now.duration_since(*renewed_at()).abs() < RENEW_AFTER {
            return Ok(());
        }
        for answer in join_all(self.controllers.iter().map(|it| self.ask(it, "renew"))).await {
            match answer {
                Ok(Some(Held { holder, .. })) => {
                    let message =
                        format!("this run was away for too long, and lost the lock to {holder}");
                    bail!(Diagnostic::error(message).with_hint("run the same command again"));
                }
                // The steps on a controller that is gone fail by themselves.
                Err(error) if !host::is_lost(&error) => return Err(error),
                _ => {}
            }
        }
        *renewed_at() = now;
        Ok(())
    }

    /// A controller that misses this frees the lock when the connection ends.
    pub async fn release(&self) {
        join_all(self.controllers.iter().map(|controller| self.ask(controller, "release"))).await;
    }

    async fn ask(&self, controller: &Session, action: &str) -> Result<Option<Held>> {
        let arguments = [action, &self.token, &LEASE_SECONDS.to_string(), &self.holder, self.name];
        let output = controller.query(&Command::script(include_str!("lock.sh"), arguments)).await?;
        let text = output.check()?.text();
        let held = text.trim_end().strip_prefix("held ").and_then(|rest| rest.split_once(' '));
        Ok(held.map(|(renewed, holder)| Held { renewed: renewed.into(), holder: holder.into() }))
    }
}
