//! Looks ahead through the tasks, so that one round trip fetches what many of them will ask.
//!
//! It is a guess: it assumes that nothing changes, and ignores every error. A wrong guess costs
//! a round trip, never a wrong result.

use std::collections::HashSet;
use std::ops::ControlFlow;
use std::sync::Arc;

use super::loops::Items;
use super::module;
use super::turn::{Turn, Verdict};
use crate::engine::frame::Keyword;
use crate::engine::playbook::{Action, Step, Steps, Task};
use crate::engine::scope::{PlayVars, View};
use crate::engine::world::HostState;
use crate::engine::{Shared, load};
use crate::host::{Login, Probe, Session};
use crate::value::Map;

/// A host starts with credit for this many tasks, and earns [`EARNED`] with each one that it runs.
/// A look spends at most half, so all looks together take time in proportion to the playbook.
const FIRST_CREDIT: usize = 2048;
const EARNED: usize = 4;
const SHORTEST_LOOK: usize = 8;

/// What comes after the current task.
#[derive(Default)]
pub struct Agenda {
    /// From the play inwards.
    pub cursors: Vec<Cursor>,
    pub later: Arc<[LaterPlay]>,
    /// Counts the tasks after which the hosts' caches were outdated.
    pub epoch: u64,
}

/// The steps of one list that have not begun.
#[derive(Clone)]
pub struct Cursor {
    pub steps: Steps,
    pub next: usize,
    pub bindings: Arc<Map>,
}

#[derive(Clone)]
pub struct LaterPlay {
    pub hosts: Arc<HashSet<Arc<str>>>,
    pub vars: Arc<PlayVars>,
    pub steps: Steps,
    /// Whether it is sure to run a command, after which every host's cache is outdated.
    pub is_barrier: bool,
}

/// How far one host has looked.
pub struct Lookout {
    /// The tasks whose probes the host expects.
    covered: HashSet<usize>,
    credit: usize,
    epoch: u64,
    /// Whether the current task is one of them.
    is_covered: bool,
    changes_in_task: usize,
}

impl Default for Lookout {
    fn default() -> Self {
        let covered = HashSet::new();
        Self { covered, credit: FIRST_CREDIT, epoch: 0, is_covered: false, changes_in_task: 0 }
    }
}

impl Lookout {
    pub fn start(&mut self, task: &Arc<Task>) {
        self.is_covered = self.covered.remove(&task.id());
        self.credit += EARNED;
        self.changes_in_task = 0;
    }

    /// Every change has all expected probes asked again, which a long loop cannot afford.
    pub(super) fn note_change(&mut self, session: &Session) {
        self.changes_in_task += 1;
        if self.changes_in_task == SHORTEST_LOOK {
            self.give_up(session);
        }
    }

    fn give_up(&mut self, session: &Session) {
        session.expect_nothing();
        self.covered.clear();
    }

    /// Tells the session what the coming tasks will ask, unless it already knows.
    /// `view` is the task's, outside its loop.
    pub(super) fn look(
        &mut self,
        turn: &Turn,
        view: &View,
        agenda: &Agenda,
        (login, session): (&Login, &Session),
    ) {
        // Where much changes, looking far is wasted.
        if std::mem::replace(&mut self.epoch, agenda.epoch) != agenda.epoch
            && !self.covered.is_empty()
        {
            self.credit /= 4;
            if self.covered.len() > self.reach() {
                self.give_up(session);
                self.is_covered = false;
            }
        }
        if std::mem::replace(&mut self.is_covered, true) {
            return;
        }
        let reach = self.reach();
        let mut walk = Walk {
            shared: turn.shared,
            host: turn.host,
            login,
            state: Arc::clone(&turn.own.state),
            covered: &mut self.covered,
            left: reach,
            probes: Vec::new(),
        };
        let _ = walk.all(turn.task, view, agenda);
        self.credit = self.credit.saturating_sub(reach - walk.left);
        session.expect(walk.probes);
    }

    fn reach(&self) -> usize {
        SHORTEST_LOOK.max(self.credit / 2)
    }
}

struct Walk<'a> {
    shared: &'a Shared,
    host: &'a Arc<str>,
    login: &'a Login,
    /// The host's variables, as the tasks so far would leave them.
    state: Arc<HostState>,
    covered: &'a mut HashSet<usize>,
    left: usize,
    probes: Vec<Probe>,
}

impl<'a> Walk<'a> {
    fn all(&mut self, current: &Task, view: &View, agenda: &Agenda) -> ControlFlow<()> {
        if current.control.repeat.is_some() {
            self.passes(current, view)?;
        }
        self.assume_unchanged(current);
        for Cursor { steps, next, bindings } in agenda.cursors.iter().rev() {
            self.steps(&steps[*next..], &View { bindings: Arc::clone(bindings), ..view.clone() })?;
        }
        for play in agenda.later.iter() {
            if play.hosts.contains(self.host) {
                self.steps(&play.steps, &View::new(&view.world, &play.vars, &view.frame))?;
            } else if play.is_barrier {
                break;
            }
        }
        ControlFlow::Continue(())
    }

    fn steps(&mut self, steps: &[Step], view: &View) -> ControlFlow<()> {
        steps.iter().try_for_each(|step| match step {
            Step::Task(task) => {
                self.task(task, &View { frame: task.frame.clone(), ..view.clone() })
            }
            Step::Block { body, always, .. } => {
                self.steps(body, view)?;
                self.steps(always, view)
            }
            Step::Role { body, .. } | Step::Section(body) => self.steps(body, view),
        })
    }

    fn task(&mut self, task: &Arc<Task>, view: &View) -> ControlFlow<()> {
        if self.left == 0 {
            return ControlFlow::Break(());
        }
        self.left -= 1;
        let is_new = !self.covered.contains(&task.id());
        if is_new
            && self.turn(task, view).is_selected().unwrap_or(false)
            && self.passes(task, view)?
        {
            self.covered.insert(task.id());
        }
        self.assume_unchanged(task);
        ControlFlow::Continue(())
    }

    fn assume_unchanged(&mut self, task: &Task) {
        if let Some(name) = &task.control.register {
            let result = Map::new().with("changed", false).with("failed", false);
            Arc::make_mut(&mut self.state).set.set(&**name, result);
        }
    }

    fn turn<'t>(&self, task: &'t Task, view: &View) -> Turn<'t>
    where
        'a: 't,
    {
        Turn::new(self.shared, task, view, self.host, &self.state).quietly()
    }

    /// Goes through the task's loop. Continues with whether the task's probes are now expected.
    fn passes(&mut self, task: &Task, view: &View) -> ControlFlow<(), bool> {
        let Some(repeat) = &task.control.repeat else { return self.pass(task, view) };
        let Ok(items) = Items::of(&self.turn(task, view), repeat) else {
            return ControlFlow::Continue(false);
        };
        let mut is_covered = false;
        for index in 0..items.all().len() {
            is_covered |= self.pass(task, &view.binding(&items.bindings(index)))?;
        }
        ControlFlow::Continue(is_covered)
    }

    fn pass(&mut self, task: &Task, view: &View) -> ControlFlow<(), bool> {
        let turn = self.turn(task, view);
        if matches!(turn.when(), Ok(Verdict::Fails(_))) {
            return ControlFlow::Continue(false);
        }
        match &task.action {
            Action::Module(_) | Action::Templated(_) => {
                if module::is_barrier(&turn) {
                    return ControlFlow::Break(());
                }
                let login = turn.delegate().and_then(|delegate| turn.login(delegate.as_ref()));
                if login.is_ok_and(|login| login == *self.login)
                    && let Ok(prepared) = module::prepare(&turn)
                {
                    self.probes.extend(prepared.probes());
                    return ControlFlow::Continue(true);
                }
            }
            Action::Builtin(builtin) if !task.frame.has(Keyword::DelegateFacts) => {
                let effects = builtin.foresee(&turn);
                drop(turn);
                effects.iter().for_each(|effect| Arc::make_mut(&mut self.state).apply(effect));
            }
            Action::Include(include) => {
                let (arguments, place) = (&task.arguments, &task.place);
                let target =
                    load::target(arguments, include.is_role, place, turn.templar, &turn.scope);
                drop(turn);
                // A file that includes itself ends by a condition that a guess never meets.
                if let (Ok(Some(target)), Some(play)) = (target, &view.play)
                    && !load::is_circular(&target, false, &include.frame)
                {
                    let included =
                        load::included(self.shared, &view.world, play, task, include, &target);
                    if !included.findings.has_errors() {
                        self.steps(&included.steps, view)?;
                    }
                }
            }
            Action::Builtin(_) | Action::Meta(_) => {}
        }
        ControlFlow::Continue(false)
    }
}
