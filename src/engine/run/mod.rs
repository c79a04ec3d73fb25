//! Takes hosts through a playbook: play by play, batch by batch, and task by task in lockstep.

pub mod batches;
mod handlers;
mod meta;
mod settings;
mod start;
mod steps;
mod task;
mod vars;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use anyhow::Result;

use super::job::{Cursor, LaterPlay, Lookout};
use super::playbook::{Hosts, Play, Playbook};
use super::scope::{PlayVars, View};
use super::{Engine, Shared};
use crate::config::Gathering;
use crate::diagnostic::Diagnostics;
use crate::event::Event;
use crate::host::{Login, Route};
use crate::value::Map;
use handlers::HandlerTable;
use settings::Settings;
pub use start::preview;

type Host = Arc<str>;

/// How much of the run has been called off.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stop {
    Batch,
    Play,
    Playbook,
}

/// What lasts from one play to the next.
#[derive(Default)]
struct Progress {
    lookouts: HashMap<Host, Lookout>,
    /// Counts the tasks after which the hosts' caches were outdated.
    epoch: u64,
    /// The warnings of included files that have been shown.
    warned: Diagnostics,
}

/// One batch of one play, on its way.
struct Runner<'a> {
    engine: &'a mut Engine,
    shared: Arc<Shared>,
    progress: &'a mut Progress,
    play: &'a Play,
    later: Arc<[LaterPlay]>,
    /// The hosts of all batches, whatever the play's `order`.
    all: &'a [Host],
    batch: &'a [Host],
    vars: Arc<PlayVars>,
    /// Whether `ansible_play_hosts` and its kin need to be made again.
    are_hosts_stale: bool,
    /// Hosts for which a name in `vars_files` has a variable that is not defined yet.
    awaiting_files: Vec<Host>,
    handlers: HandlerTable,
    forces_handlers: bool,
    max_fail_percentage: Option<f64>,
    cursors: Vec<Cursor>,
    /// The variables of the loops of the includes around the current task.
    bindings: Arc<Map>,
    has_rescue: bool,
    /// Tags do not select handlers, nor what they include.
    in_handler: bool,
    /// The roles that have run, by identity.
    completed: HashSet<(Arc<str>, Host)>,
    /// Hosts that are unreachable or have ended the play: not even `always` runs for them.
    gone: HashSet<Host>,
    /// Hosts that `meta: end_role` took out of the current role.
    left_role: HashSet<Host>,
    /// Hosts that another's failure has failed, until the list of steps that they are in sees it.
    doomed: HashSet<Host>,
    /// Of those, the hosts that the nearest `rescue` does not catch.
    past_rescue: HashSet<Host>,
    /// Hosts for which a plan cannot tell whether they get to the current task.
    unsure: HashSet<Host>,
    /// Hosts for which a plan cannot tell whether they are still in the play.
    maybe_gone: HashSet<Host>,
    /// Hosts that failed for good in this batch, without the unreachable ones.
    failures: HashSet<Host>,
    lost: usize,
    /// Whether `any_errors_fatal` has struck with no `rescue` at hand.
    is_fatal: bool,
    stop: Option<Stop>,
}

pub async fn playbook(engine: &mut Engine, playbook: &Playbook) -> Result<()> {
    let upcoming: Vec<_> = playbook.plays.iter().map(|play| start::preview(engine, play)).collect();
    start::connect(engine, &upcoming).await;
    let mut progress = Progress::default();
    for (index, play) in playbook.plays.iter().enumerate() {
        let later = upcoming[index + 1..].into();
        let stop =
            run_play(engine, &mut progress, play, later, playbook.has_independent_plays).await?;
        if stop == Some(Stop::Playbook) {
            break;
        }
    }
    // For whoever uses the sessions next.
    engine.fleet().next_task();
    Ok(())
}

async fn run_play(
    engine: &mut Engine,
    progress: &mut Progress,
    play: &Play,
    later: Arc<[LaterPlay]>,
    is_independent: bool,
) -> Result<Option<Stop>> {
    let shared = Arc::clone(&engine.shared);
    if matches!(play.hosts, Hosts::Pattern(_)) && engine.enter_folder(play.frame.playbook_dir())? {
        // Local tasks start in their playbook's folder.
        let laptop = Login { host: "localhost".into(), route: Route::Local, r#become: None };
        shared.fleet.unopened(&laptop)?.disconnect().await;
    }
    let mut vars = play.vars.clone();
    vars::prompt(engine, play, &mut vars).await?;
    let settings =
        Settings { engine, templar: &shared.templar, play, vars: Arc::new(vars.clone()) };
    let (hosts, unmatched) = settings.hosts()?;
    let ordered = settings.in_order(hosts.clone())?;
    let title = settings.title();
    let serial = play.serial.as_ref().map(|node| settings.value(node)).transpose()?;
    let batches = match (&serial, &play.serial) {
        (Some(serial), Some(node)) => batches::split(&ordered, serial, node)?,
        _ => vec![ordered.as_slice()],
    };
    let gathering = settings.gathering()?;
    let forced = settings.flag(&play.force_handlers)?;
    let forces_handlers =
        forced.unwrap_or(shared.options.force_handlers || shared.config.force_handlers);
    let max_fail_percentage = settings.max_fail_percentage()?;
    unmatched.into_iter().for_each(|warning| shared.warn(warning));
    vars.set_magic("ansible_play_name", &title);
    vars.set_magic("ansible_play_hosts_all", hosts.clone());

    let mut gone = HashSet::new();
    for batch in batches.into_iter().filter(|batch| !batch.is_empty()) {
        shared.events.emit(Event::Section { title: title.clone() });
        let mut runner = Runner {
            engine: &mut *engine,
            shared: Arc::clone(&shared),
            progress: &mut *progress,
            play,
            later: Arc::clone(&later),
            all: &hosts,
            batch,
            vars: Arc::new(vars.clone()),
            are_hosts_stale: true,
            awaiting_files: Vec::new(),
            handlers: HandlerTable::new(&play.handlers),
            forces_handlers,
            max_fail_percentage,
            cursors: Vec::new(),
            bindings: Arc::default(),
            has_rescue: false,
            in_handler: false,
            completed: HashSet::new(),
            gone: std::mem::take(&mut gone),
            left_role: HashSet::new(),
            doomed: HashSet::new(),
            past_rescue: HashSet::new(),
            unsure: HashSet::new(),
            maybe_gone: HashSet::new(),
            failures: HashSet::new(),
            lost: 0,
            is_fatal: false,
            stop: None,
        };
        let ran = runner.run(gathering).await;
        runner.note_unrun_handlers(ran.is_err());
        ran?;
        let has_none_left = runner.failures.len() + runner.lost >= batch.len();
        if runner.is_fatal || (has_none_left && !is_independent) {
            return Ok(Some(Stop::Playbook));
        }
        if runner.stop > Some(Stop::Batch) {
            return Ok(runner.stop);
        }
        gone = runner.gone;
    }
    Ok(None)
}

impl Runner<'_> {
    async fn run(&mut self, gathering: Gathering) -> Result<()> {
        let play = self.play;
        let alive = self.batch.iter().filter(|host| !self.engine.has_failed(host));
        let mut hosts: Vec<_> = alive.cloned().collect();
        self.read_vars_files(&hosts)?;
        let needs_facts = |host: &&Host| match gathering {
            Gathering::Implicit => true,
            Gathering::Explicit => false,
            Gathering::Smart => !self.engine.world.state(host).has_gathered,
        };
        let asked: Vec<_> = hosts.iter().filter(needs_facts).cloned().collect();
        if !asked.is_empty() {
            let steps = Arc::clone(&play.steps);
            self.cursors.push(Cursor { steps, next: 0, bindings: Arc::default() });
            let failed = self.task(&play.gather, &asked).await;
            self.cursors.clear();
            let failed: HashSet<_> = failed?.into_iter().collect();
            hosts.retain(|host| !failed.contains(host));
            self.read_vars_files(&hosts)?;
        }
        self.refuse_off_limits(&hosts)?;
        self.steps(&play.steps, &hosts).await.map(drop)
    }

    fn view(&self, frame: &Arc<super::frame::Frame>) -> View {
        let view = View::new(&self.engine.world, &self.vars, frame);
        View { bindings: Arc::clone(&self.bindings), ..view }
    }
}
