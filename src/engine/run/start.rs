//! Before the first play: a guess at what each play will do, and the connections that it needs.

use std::collections::HashSet;
use std::sync::Arc;

use super::Settings;
use crate::config::Gathering;
use crate::engine::Engine;
use crate::engine::frame::Keyword;
use crate::engine::job::{LaterPlay, Turn};
use crate::engine::playbook::{Play, Step, Task, each_task};
use crate::engine::scope::View;
use crate::event::Event;
use crate::host::Mode;

/// The play as it looks now. Its hosts may differ when its time comes.
pub fn preview(engine: &Engine, play: &Play) -> LaterPlay {
    let (templar, vars) = (&engine.shared.quiet_templar, Arc::new(play.vars.clone()));
    let settings = Settings { engine, templar, play, vars };
    let (mut hosts, _) = settings.hosts().unwrap_or_default();
    let mut vars = play.vars.clone();
    vars.set_magic("ansible_play_hosts_all", hosts.clone());
    hosts.retain(|host| !engine.has_failed(host));
    for name in super::vars::HOST_LISTS {
        vars.set_magic(name, hosts.clone());
    }
    let gathers = settings.gathering().is_ok_and(|gathering| gathering != Gathering::Explicit);
    let gather = gathers.then(|| Step::Task(Arc::clone(&play.gather)));
    let mut runs_command = false;
    each_task(&play.steps, &mut |task| {
        let is_sure = task.frame.when.is_empty() && !task.frame.is_conditional;
        runs_command |= is_sure && task.is_command();
    });
    LaterPlay {
        is_barrier: runs_command && !hosts.is_empty() && engine.options().mode == Mode::Apply,
        hosts: Arc::new(hosts.into_iter().collect()),
        vars: Arc::new(vars),
        steps: gather.into_iter().chain(play.steps.iter().cloned()).collect(),
    }
}

/// Logs in to each host as its first task will. A failure counts only once a task needs the host.
pub async fn connect(engine: &Engine, plays: &[LaterPlay]) {
    let shared = &engine.shared;
    let (mut seen, mut logins) = (HashSet::new(), Vec::new());
    for play in plays {
        let Some(task) = first_remote_task(play) else { continue };
        let view = View::new(&engine.world, &play.vars, &task.frame);
        for host in play.hosts.iter().filter(|&host| seen.insert(host)) {
            let turn = Turn::new(shared, &task, &view, host, &engine.world.state(host)).quietly();
            logins.extend(turn.login(None));
        }
    }
    if !logins.is_empty() {
        logins.sort_by(|a, b| a.host.cmp(&b.host));
        shared.events.emit(Event::Progress { message: "Connecting".into() });
        shared.fleet.connect(&logins).await;
    }
}

fn first_remote_task(play: &LaterPlay) -> Option<Arc<Task>> {
    let mut first = None;
    each_task(&play.steps, &mut |task| {
        let is_remote = task.needs_connection() && !task.frame.has(Keyword::DelegateTo);
        if first.is_none() && is_remote {
            first = Some(Arc::clone(task));
        }
    });
    first.filter(|task| !task.waits_for_host())
}
