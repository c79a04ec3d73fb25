//! The lock that keeps two admins from changing a cluster at once. It is a lease, which `fence` holds
//! every action to.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use futures::future::{join_all, select_all};
use jiff::{SignedDuration, Timestamp};
use rand::distr::{Alphanumeric, SampleString};

use super::{Command, Permit, Session, is_lost};
use crate::diagnostic::Diagnostic;

/// Nobody else gets the lock while one of this run's actions can still start.
const LEASE_SECONDS: i64 = Permit::REACH_SECONDS + 5;
const RENEW_AFTER: SignedDuration = SignedDuration::from_secs(4);
const POLL: Duration = Duration::from_millis(500);

/// Held on every controller that can be reached, so that any one of them is enough.
pub struct Lock {
    controllers: Vec<Session>,
    /// Its file in /run/slurmforge.
    name: &'static str,
    token: String,
    holder: String,
    permit: Arc<Permit>,
}

#[derive(Clone, Copy, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
enum LockAction {
    Take,
    Renew,
    Release,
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
        let permit =
            controllers.first().context("no controller can be reached")?.fence().raise(now);
        let lock = Self { controllers, name, token, holder, permit };
        // In order, so that of two runs which start together one gets them all.
        for controller in &lock.controllers {
            let (mut first, mut asked_at) = (None, Timestamp::now());
            while let Some(held) = lock.ask(controller, LockAction::Take).await? {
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
                asked_at = Timestamp::now();
            }
            lock.permit.confirm(asked_at);
        }
        Ok(lock)
    }

    /// Runs `work` while renewing the lease. Losing the lease ends it.
    pub async fn guard<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        // Each by itself, so that a controller that hangs does not cost the lease on the other.
        let renewals = self.controllers.iter().map(|controller| Box::pin(self.keep(controller)));
        tokio::select! {
            biased;
            (lost, ..) = select_all(renewals) => Err(lost),
            result = work => result,
        }
    }

    /// Renews the lease on one controller, until another run has had it.
    async fn keep(&self, controller: &Session) -> anyhow::Error {
        let mut asked_at = Timestamp::now();
        loop {
            // By the wall clock, so that a laptop renews as soon as it wakes.
            while Timestamp::now().duration_since(asked_at).abs() < RENEW_AFTER {
                tokio::time::sleep(POLL).await;
            }
            asked_at = Timestamp::now();
            match self.ask(controller, LockAction::Renew).await {
                Ok(None) => self.permit.confirm(asked_at),
                Ok(Some(Held { holder, .. })) => {
                    let message =
                        format!("this run was away for too long, and lost the lock to {holder}");
                    return Diagnostic::error(message)
                        .with_hint("run the same command again")
                        .into();
                }
                Err(error) if is_lost(&error) => {}
                Err(error) => return error,
            }
        }
    }

    /// A controller that misses this frees the lock when the connection ends.
    pub async fn release(&self) {
        join_all(
            self.controllers.iter().map(|controller| self.ask(controller, LockAction::Release)),
        )
        .await;
    }

    async fn ask(&self, controller: &Session, action: LockAction) -> Result<Option<Held>> {
        let arguments = [&*self.token, &LEASE_SECONDS.to_string(), &self.holder, self.name];
        let output = controller
            .query(
                &Command::script(include_str!("lease.sh"), [<&str>::from(action)]).args(arguments),
            )
            .await?;
        let text = output.check()?.text();
        let held = text.trim_end().strip_prefix("held ").and_then(|rest| rest.split_once(' '));
        Ok(held.map(|(renewed, holder)| Held { renewed: renewed.into(), holder: holder.into() }))
    }
}
