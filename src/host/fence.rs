//! Keeps a run's actions from the hosts while its right to change them is in doubt.
//!
//! An action leaves the laptop only while every [`Permit`] is fresh. That is not enough, since a
//! laptop can fall asleep with the action on its way. So the host also turns down one that comes
//! more than [`PROMPT_SECONDS`] after its own last reply. No clocks are compared.

use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use super::{lock, lost};
use crate::diagnostic::Diagnostic;

const FRESH_SECONDS: i64 = 15;
pub(super) const PROMPT_SECONDS: i64 = 10;
const PATIENCE: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_millis(50);

/// When the run's right was last confirmed, by the wall clock, which goes on while a laptop sleeps.
pub struct Permit(Mutex<Timestamp>);

impl Permit {
    /// No action starts later than this after a confirmation.
    pub const REACH_SECONDS: i64 = FRESH_SECONDS + PROMPT_SECONDS;

    /// `asked_at` is when the question was sent, as the answer may have been long on its way.
    pub fn confirm(&self, asked_at: Timestamp) {
        if is_fresh(asked_at) {
            *lock(&self.0) = asked_at;
        }
    }
}

fn is_fresh(confirmed_at: Timestamp) -> bool {
    Timestamp::now().duration_since(confirmed_at).abs() < SignedDuration::from_secs(FRESH_SECONDS)
}

#[derive(Default)]
pub struct Fence(Mutex<Vec<Weak<Permit>>>);

impl Fence {
    /// The fence is up until the permit is dropped.
    pub fn raise(&self, confirmed_at: Timestamp) -> Arc<Permit> {
        let permit = Arc::new(Permit(Mutex::new(confirmed_at)));
        let mut permits = lock(&self.0);
        permits.retain(|permit| permit.strong_count() > 0);
        permits.push(Arc::downgrade(&permit));
        permit
    }

    pub(super) fn is_up(&self) -> bool {
        lock(&self.0).iter().any(|permit| permit.strong_count() > 0)
    }

    pub(super) fn may_pass(&self) -> bool {
        lock(&self.0).iter().filter_map(Weak::upgrade).all(|permit| is_fresh(*lock(&permit.0)))
    }

    /// Waits until every permit is fresh.
    pub async fn pass(&self) -> Result<(), Diagnostic> {
        let opened = async {
            while !self.may_pass() {
                tokio::time::sleep(POLL).await;
            }
        };
        tokio::time::timeout(PATIENCE, opened).await.map_err(|_| {
            lost("no controller confirms that this run still has the lock")
                .with_hint("run the same command again when one can be reached")
        })
    }
}
