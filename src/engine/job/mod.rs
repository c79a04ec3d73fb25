//! One task on one host: its conditions, its loop, its retries, and what becomes of its result.

mod ahead;
mod attempt;
mod loops;
mod module;
mod retries;
mod turn;

use std::sync::Arc;

pub use ahead::{Agenda, Cursor, LaterPlay, Lookout};
use anyhow::Result;
pub use attempt::Attempt;
use loops::Items;
pub use turn::{Turn, Verdict};

use super::actions::Builtin;
use super::frame::{Keyword, to_names};
use super::playbook::{Action, Included, Loop, Target, Task};
use super::scope::View;
use super::world::{Effect, HostState};
use super::{Shared, load};
use crate::diagnostic::{Diagnostics, Kind};
use crate::event::{Event, Status};
use crate::host::{self, Unknowable};
use crate::template::is_undefined;
use crate::value::Map;

/// The refusal of `poll: 0`, and its hint.
pub const NO_BACKGROUND: (&str, &str) = (
    "`poll: 0`, which leaves a task running, is not supported",
    "wait for the task with a `poll` above 0, use the `reboot` module, or start it with systemd-run",
);

pub struct Job {
    pub shared: Arc<Shared>,
    pub task: Arc<Task>,
    pub view: View,
    pub agenda: Arc<Agenda>,
    pub host: Arc<str>,
    /// The host's variables, with what this task has set so far.
    pub state: Arc<HostState>,
    pub lookout: Lookout,
    /// A plan cannot tell whether the host gets here.
    pub is_unsure: bool,
    pub done: Done,
}

/// What a job hands back, besides its result.
#[derive(Default)]
pub struct Done {
    /// Each with the delegate that it is for, under `delegate_facts`.
    pub effects: Vec<(Option<Arc<str>>, Effect)>,
    pub notify: Vec<String>,
    pub inclusions: Vec<Inclusion>,
    /// Whether `ignore_errors` or `ignore_unreachable` covers the failure.
    pub is_ignored: bool,
    /// What ends the whole run: an included file that cannot be run.
    pub refusal: Option<Diagnostics>,
    /// An include names what cannot be read. As in Ansible, that always counts as failed.
    pub lacks_file: bool,
    is_hidden: bool,
}

pub struct Inclusion {
    pub target: Target,
    pub included: Arc<Included>,
    /// The variables of the include's loop.
    pub bindings: Map,
    pub is_unsure: bool,
}

pub struct Finished {
    pub host: Arc<str>,
    pub result: Attempt,
    pub done: Done,
    pub lookout: Lookout,
}

impl Job {
    pub async fn run(mut self) -> Finished {
        let task = Arc::clone(&self.task);
        self.lookout.start(&task);
        let mut result = match &task.control.repeat {
            Some(repeat) => self.repeat(repeat).await,
            None => self.pass(&Map::new(), false).await,
        };
        self.show(&result, None, self.done.is_hidden);
        self.shed(&mut result);
        Finished { host: self.host, result, done: self.done, lookout: self.lookout }
    }

    fn turn(&self, view: &View) -> Turn<'_> {
        Turn::new(&self.shared, &self.task, view, &self.host, &self.state)
    }

    fn show(&self, attempt: &Attempt, item: Option<String>, is_hidden: bool) {
        let mut result = attempt.shown(&self.task, &self.host, item, is_hidden);
        if attempt.is_failure() && self.done.is_ignored {
            result.status = Status::Ignored;
        }
        self.shared.events.emit(Event::Result(Box::new(result)));
    }

    /// Drops data that nothing will read, which would be kept until every item and host is done.
    fn shed(&self, attempt: &mut Attempt) {
        if self.task.control.register.is_none() && !attempt.is_failure() {
            attempt.data = Map::new();
        }
    }

    async fn repeat(&mut self, repeat: &Loop) -> Attempt {
        let items = match Items::of(&self.turn(&self.view), repeat) {
            Ok(items) => items,
            // A loop over an undefined variable is fine in a task that its condition skips.
            Err(error) => {
                return match self.turn(&self.view).when() {
                    Ok(Verdict::Fails(condition)) => Attempt::skipped_by(condition),
                    verdict => {
                        let mut attempt = self.of_error(&error);
                        if self.is_unsure || matches!(verdict, Ok(Verdict::Unknown)) {
                            attempt.doubt(self.can_change());
                        }
                        self.consider(&self.view.clone(), &attempt);
                        attempt
                    }
                };
            }
        };
        let (mut passes, mut is_unsure) = (Vec::new(), items.is_unknown);
        let mut are_all_ignored = true;
        for (index, item) in items.all().iter().enumerate() {
            let bindings = items.bindings(index);
            let view = self.view.binding(&bindings);
            let mut pass = match self.pause(repeat, &view, index).await {
                Ok(()) => self.pass(&bindings, is_unsure).await,
                Err(error) => self.of_error(&error),
            };
            pass.data.extend(bindings);
            let turn = self.turn(&view);
            let label = turn.optional(repeat.control.get("label")).ok().flatten();
            let label = label.map_or_else(|| item.to_string(), |(label, _)| label.to_string());
            let stop = repeat.control.get("break_when").map(std::slice::from_ref);
            let stop = stop.map(|conditions| turn.judge(conditions)).transpose();
            let is_hidden = turn.is_hidden();
            drop(turn);
            if let Err(error) = &stop {
                pass = self.of_error(error);
            }
            self.show(&pass, Some(label), is_hidden);
            are_all_ignored &= !pass.is_failure() || self.done.is_ignored;
            is_unsure |= matches!(stop, Ok(Some(Verdict::Unknown)));
            let is_lost = pass.status == Status::Unreachable && !self.done.is_ignored;
            self.shed(&mut pass);
            passes.push(pass);
            if is_lost || matches!(stop, Ok(Some(Verdict::Holds)) | Err(_)) {
                break;
            }
        }
        self.done.is_ignored = are_all_ignored;
        loops::summary(&passes, items.is_unknown)
    }

    async fn pause(&self, repeat: &Loop, view: &View, index: usize) -> Result<()> {
        let seconds = self.turn(view).number(repeat.control.get("pause"))?;
        if let Some(seconds) = seconds.filter(|_| index > 0 && !self.turn(view).is_plan()) {
            self.shared.wait(seconds).await;
        }
        Ok(())
    }

    /// Runs the task for one item, or once if it has no loop.
    async fn pass(&mut self, bindings: &Map, is_unsure: bool) -> Attempt {
        let view = self.view.binding(bindings);
        let mut is_unsure = is_unsure || self.is_unsure;
        let task = Arc::clone(&self.task);
        let verdict = self.turn(&view).judge(&task.frame.when);
        let attempted = match verdict {
            Ok(Verdict::Fails(condition)) => {
                self.done.is_hidden |= self.turn(&view).is_hidden();
                let skipped = Attempt::skipped_by(condition);
                self.register(&skipped);
                return skipped;
            }
            Ok(verdict) => {
                is_unsure |= matches!(verdict, Verdict::Unknown);
                self.until(&view).await
            }
            Err(error) => Err(error),
        };
        let mut attempt = attempted.unwrap_or_else(|error| self.of_error(&error));
        if let Some(target) = attempt.target.take() {
            self.include(&mut attempt, target, bindings, is_unsure);
        }
        if is_unsure {
            attempt.doubt(self.can_change());
        }
        if let Err(error) = self.keep(&view, &mut attempt) {
            attempt = self.of_error(&error);
        }
        self.consider(&view, &attempt);
        attempt
    }

    /// Notes whether the result is hidden, and whether its failure is ignored.
    fn consider(&mut self, view: &View, attempt: &Attempt) {
        let turn = self.turn(view);
        let keyword = match attempt.status {
            Status::Unreachable => Keyword::IgnoreUnreachable,
            _ => Keyword::IgnoreErrors,
        };
        let is_ignored =
            attempt.is_failure() && matches!(turn.keyword_flag(keyword), Ok(Some(true)));
        let is_hidden = turn.is_hidden();
        drop(turn);
        self.done.is_ignored = is_ignored && !self.done.lacks_file;
        self.done.is_hidden |= is_hidden;
    }

    /// Keeps the variables that a pass set, for the next item and for the world.
    fn keep(&mut self, view: &View, attempt: &mut Attempt) -> Result<()> {
        self.register(attempt);
        if attempt.is_failure() {
            return Ok(());
        }
        let turn = self.turn(view);
        let notify = turn.keyword(Keyword::Notify)?.map(|(names, _)| to_names(&names));
        let is_for_delegate = turn.keyword_flag(Keyword::DelegateFacts)? == Some(true);
        drop(turn);
        self.done.notify.extend(notify.into_iter().flatten());
        let owner = attempt.delegate.clone().filter(|_| is_for_delegate);
        for effect in attempt.effects.drain(..) {
            if owner.is_none() {
                Arc::make_mut(&mut self.state).apply(&effect);
            }
            match (self.done.effects.last_mut(), effect) {
                (
                    Some((last, Effect::SetFacts { vars, cacheable: false })),
                    Effect::SetFacts { vars: more, cacheable: false },
                ) if *last == owner => vars.extend(more),
                (_, effect) => self.done.effects.push((owner.clone(), effect)),
            }
        }
        Ok(())
    }

    fn register(&mut self, attempt: &Attempt) {
        if let Some(name) = &self.task.control.register {
            Arc::make_mut(&mut self.state).set.set(&**name, attempt.registered());
        }
    }

    /// Runs the action itself. With `afresh`, it sees the host as it is now, and not the cache.
    async fn act(&mut self, view: &View, afresh: bool) -> Result<Attempt> {
        let turn = Turn::new(&self.shared, &self.task, view, &self.host, &self.state);
        let delegate = turn.delegate()?;
        let turn = delegate.iter().try_fold(turn, Turn::reaching)?;
        let attempt = match &self.task.action {
            Action::Module(_) | Action::Templated(_) => {
                let ahead = (&mut self.lookout, &*self.agenda, &self.view);
                module::run(&turn, delegate.as_ref(), afresh, ahead).await?
            }
            Action::Builtin(builtin) => builtin.run(&turn).await?,
            Action::Include(include) => {
                let Task { arguments, place, .. } = &*self.task;
                let target =
                    load::target(arguments, include.is_role, place, turn.templar, &turn.scope);
                let target = target?.ok_or(Unknowable)?;
                if let Target::File(name) = &target {
                    let folders = self.task.frame.include_path(false);
                    anyhow::ensure!(!turn.templar.awaits_file(&folders, "", name), Unknowable);
                }
                Attempt { target: Some(target), ..Attempt::ok() }
            }
            Action::Meta(_) => Attempt::ok(),
        };
        Ok(Attempt { delegate, ..attempt })
    }

    fn include(&mut self, attempt: &mut Attempt, target: Target, bindings: &Map, is_unsure: bool) {
        let (Action::Include(include), Some(play)) = (&self.task.action, &self.view.play) else {
            return;
        };
        let included =
            load::included(&self.shared, &self.view.world, play, &self.task, include, &target);
        let Some(error) = included.findings.iter().find(|found| found.is_error()) else {
            let bindings = bindings.clone();
            return self.done.inclusions.push(Inclusion { target, included, bindings, is_unsure });
        };
        *attempt = Attempt::failed(error.clone());
        self.done.lacks_file = true;
        if !is_unsure && included.findings.iter().any(|found| found.kind == Kind::Unparsable) {
            self.done.refusal = Some(included.findings.clone());
        }
    }

    /// Whether the task can change a host, or bring in tasks that can.
    fn can_change(&self) -> bool {
        !matches!(self.task.action, Action::Builtin(_))
    }

    fn of_error(&self, error: &anyhow::Error) -> Attempt {
        let may_be_unseen = self.state.has_unseen_vars && is_undefined(error);
        if !error.is::<Unknowable>() && !may_be_unseen {
            return Attempt::of_error(error);
        }
        if self.can_change()
            && let Ok(login) = self.turn(&self.view).login(None)
            && let Ok(session) = self.shared.fleet.unopened(&login)
        {
            session.foresee([host::Effect::unforeseeable()]);
            // It may be delegated to the laptop, or bring in a `fetch`.
            session.pending_files().open();
        }
        let status = if self.can_change() { Status::MayChange } else { Status::Ok };
        let attempt = Attempt { status, ..Attempt::opaque() };
        match self.task.action {
            Action::Include(_) | Action::Builtin(Builtin::IncludeVars | Builtin::SetFact) => {
                attempt.causing(Effect::UnseenVars)
            }
            _ => attempt,
        }
    }
}
