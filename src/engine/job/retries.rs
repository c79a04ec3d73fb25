//! `until`, `retries`, `changed_when` and `failed_when`: which attempt counts, and as what.

use std::sync::Arc;

use anyhow::Result;

use super::{Attempt, Job, Turn, Verdict};
use crate::diagnostic::Diagnostic;
use crate::engine::scope::View;
use crate::event::{Event, Status};
use crate::value::Value;

const DEFAULT_RETRIES: f64 = 3.0;
const DEFAULT_DELAY_SECONDS: f64 = 5.0;

impl Job {
    pub(super) async fn until(&mut self, view: &View) -> Result<Attempt> {
        let task = Arc::clone(&self.task);
        let control = &task.control;
        let turn = self.turn(view);
        let retries = turn.number(control.retries.as_ref())?;
        let retries = retries.or(control.until.as_ref().map(|_| DEFAULT_RETRIES)).unwrap_or(0.0);
        let delay = turn.number(control.delay.as_ref())?.unwrap_or(DEFAULT_DELAY_SECONDS);
        let (retries, is_plan) = (retries as u32, turn.is_plan());
        drop(turn);
        for count in 1.. {
            let mut attempt = self.act(view, count > 1).await?;
            if attempt.status == Status::Unreachable {
                return Ok(attempt);
            }
            if retries > 0 {
                attempt.data.set("attempts", count);
            }
            self.judge(view, &mut attempt)?;
            let is_met = match &control.until {
                _ if retries == 0 => true,
                Some(until) => {
                    let verdict = self.turn(view).judge(std::slice::from_ref(until))?;
                    !matches!(verdict, Verdict::Fails(_))
                }
                None => !attempt.is_failure(),
            };
            if is_met {
                return Ok(attempt);
            }
            if is_plan {
                // An apply would wait for another result.
                attempt.doubt(self.can_change());
                return Ok(Attempt { is_opaque: true, ..attempt });
            }
            if count > retries {
                attempt.data.set("attempts", retries);
                // As in Ansible, a false `failed_when` has the last word, and the result says failed.
                if control.failed_when.is_some() && !attempt.is_failure() {
                    return Ok(attempt.with("failed", true));
                }
                let mut error = attempt.error.take().unwrap_or_else(|| {
                    let place = control.until.as_ref().map(|until| until.place());
                    Diagnostic::error("`until` is still false").at(place)
                });
                error.message = format!("after {count} attempts: {}", error.message);
                attempt.settle(attempt.is_changed(), true);
                return Ok(Attempt { error: Some(error), ..attempt });
            }
            let message = format!("{}: trying again ({count} of {retries})", self.host);
            self.shared.events.emit(Event::Progress { message });
            self.shared.wait(delay).await;
        }
        unreachable!("the retries run out")
    }

    /// Applies `changed_when` and `failed_when`, which see the result under its registered name.
    fn judge(&mut self, view: &View, attempt: &mut Attempt) -> Result<()> {
        let task = Arc::clone(&self.task);
        let failed = attempt.is_failure();
        attempt.settle(attempt.is_changed(), failed);
        self.register(attempt);
        if attempt.status == Status::Skipped {
            return Ok(());
        }
        let holds = |job: &Self, attempt: &Attempt, node| {
            let mut state = Arc::clone(&job.state);
            attempt.effects.iter().for_each(|effect| Arc::make_mut(&mut state).apply(effect));
            let turn = Turn::new(&job.shared, &job.task, view, &job.host, &state);
            Ok::<_, anyhow::Error>(match turn.judge(std::slice::from_ref(node))? {
                Verdict::Holds => Some(true),
                Verdict::Fails(_) => Some(false),
                Verdict::Unknown => None,
            })
        };
        if let Some(node) = &task.control.changed_when {
            match holds(self, attempt, node) {
                Ok(changed) => attempt.settle(changed, failed),
                // The task's own failure says more than what it did to this condition.
                Err(_) if failed && task.control.failed_when.is_none() => {}
                Err(error) => return Err(error),
            }
            self.register(attempt);
        }
        if let Some(node) = &task.control.failed_when {
            let fails = holds(self, attempt, node)?;
            attempt.settle(attempt.is_changed(), fails == Some(true));
            attempt.data.set("failed_when_result", fails.map_or(Value::Unknown, Value::from));
            if fails.is_none() {
                attempt.data.set("failed", Value::Unknown);
            }
            if fails == Some(true) && attempt.error.is_none() {
                attempt.error = Some(Diagnostic::error("`failed_when` is true").at(node.place()));
            }
            self.register(attempt);
        }
        Ok(())
    }
}
