//! One task on many hosts: starts their jobs, and counts their results as Ansible does.

use std::sync::Arc;

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, stream};

use super::steps::without;
use super::{Host, Runner, Stop};
use crate::diagnostic::Diagnostic;
use crate::engine::actions::Builtin;
use crate::engine::frame::Keyword;
use crate::engine::job::{Agenda, Done, Finished, Job, Turn, Verdict};
use crate::engine::playbook::{Action, Task};
use crate::event::{Event, Status};
use crate::value::Map;

/// The keywords that the first host settles for all.
struct Manner {
    name: String,
    runs_once: bool,
    is_fatal: bool,
    at_once: usize,
}

impl Runner<'_> {
    pub(super) async fn task(&mut self, task: &Arc<Task>, hosts: &[Host]) -> Result<Vec<Host>> {
        self.refresh_vars()?;
        let Some(first) = hosts.first() else { return Ok(Vec::new()) };
        if !self.in_handler && !self.turn(task, first).is_selected()? {
            return Ok(Vec::new());
        }
        if let Action::Meta(meta) = task.action {
            return self.meta(meta, task, hosts).await;
        }
        let manner = self.manner(task, first)?;
        let acting = if manner.runs_once { &hosts[..1] } else { hosts };
        let name = manner.name.clone();
        self.shared.events.emit(Event::TaskStarted {
            name,
            hosts: acting.len(),
            handler: self.in_handler,
        });
        self.progress.epoch += u64::from(self.shared.fleet.next_task());
        let finished = self.jobs(task, acting, manner.at_once).await;
        self.shared.events.emit(Event::TaskFinished);

        let (mut failed, mut inclusions) = (Vec::new(), Vec::new());
        let lost_before = self.lost;
        for mut finished in finished? {
            if let Some(refusal) = finished.done.refusal.take() {
                return Err(refusal.into());
            }
            let host = Arc::clone(&finished.host);
            let sharers = if manner.runs_once { hosts } else { std::slice::from_ref(&host) };
            if self.record(task, &manner.name, &finished, sharers)? {
                failed.push(Arc::clone(&host));
            } else if !finished.done.inclusions.is_empty() {
                inclusions.push((Arc::clone(&host), finished.done.inclusions));
            }
            self.progress.lookouts.insert(host, finished.lookout);
        }
        if !failed.is_empty() || self.lost > lost_before {
            self.spread(&manner, hosts, &failed);
        }
        failed.extend(self.inclusions(inclusions).await?);
        Ok(failed)
    }

    pub(super) fn turn<'t>(&'t self, task: &'t Task, host: &'t Host) -> Turn<'t> {
        Turn::new(&self.shared, task, &self.view(&task.frame), host, &self.engine.world.state(host))
    }

    /// The name as it is shown, after that of the task's role.
    pub(super) fn name(&self, task: &Task, host: &Host) -> String {
        let turn = self.turn(task, host).quietly();
        let name = task.name.as_ref().map_or(task.action_name.to_string(), |node| {
            let name = turn.evaluate(node).ok().filter(|_| !turn.is_hidden());
            name.map_or_else(|| node.spelled().unwrap_or_default().into(), |name| name.to_string())
        });
        match task.frame.role() {
            Some(role) if role.collection.is_some() => {
                format!("{} : {name}", role.qualified_name())
            }
            Some(role) => format!("{} : {name}", role.name),
            None => name,
        }
    }

    fn manner(&self, task: &Task, first: &Host) -> Result<Manner> {
        let turn = self.turn(task, first);
        let is_for_all = matches!(task.action, Action::Builtin(Builtin::AddHost | Builtin::Pause));
        let throttle = turn.keyword_number(Keyword::Throttle)?.filter(|&hosts| hosts >= 1.0);
        let is_fatal = turn.keyword_flag(Keyword::AnyErrorsFatal)?;
        Ok(Manner {
            name: self.name(task, first),
            runs_once: is_for_all || turn.keyword_flag(Keyword::RunOnce)? == Some(true),
            is_fatal: is_fatal.unwrap_or(self.shared.config.any_errors_fatal),
            at_once: match self.shared.options.forks {
                Some(1) => 1,
                _ => throttle.map_or(usize::MAX, |hosts| hosts as usize),
            },
        })
    }

    /// Runs each host's job as a task of its own, and returns the results in the hosts' order.
    async fn jobs(
        &mut self,
        task: &Arc<Task>,
        hosts: &[Host],
        at_once: usize,
    ) -> Result<Vec<Finished>> {
        let view = self.view(&task.frame);
        let (cursors, later) = (self.cursors.clone(), Arc::clone(&self.later));
        let agenda = Arc::new(Agenda { cursors, later, epoch: self.progress.epoch });
        let mut jobs = Vec::new();
        for (index, host) in hosts.iter().enumerate() {
            let job = Job {
                shared: Arc::clone(&self.shared),
                task: Arc::clone(task),
                view: view.clone(),
                agenda: Arc::clone(&agenda),
                host: Arc::clone(host),
                state: view.world.state(host),
                lookout: self.progress.lookouts.remove(host).unwrap_or_default(),
                is_unsure: self.unsure.contains(host) || self.maybe_gone.contains(host),
                done: Done::default(),
            };
            jobs.push(async move { tokio::spawn(job.run()).await.map(|done| (index, done)) });
        }
        let mut finished: Vec<_> =
            stream::iter(jobs).buffer_unordered(at_once).try_collect().await?;
        finished.sort_unstable_by_key(|(index, _)| *index);
        Ok(finished.into_iter().map(|(_, finished)| finished).collect())
    }

    /// Takes one result in, and returns whether it fails its host. `sharers` get its variables.
    fn record(
        &mut self,
        task: &Arc<Task>,
        name: &str,
        finished: &Finished,
        sharers: &[Host],
    ) -> Result<bool> {
        let Finished { host, result, done, .. } = finished;
        let tally = self.engine.recap.hosts.entry(Arc::clone(host)).or_default();
        let is_changed = result.is_changed() == Some(true);
        let fails = result.status == Status::Failed && !done.is_ignored;
        match result.status {
            Status::Skipped => tally.skipped += 1,
            _ if result.is_failure() && done.is_ignored => {
                tally.ok += 1;
                tally.ignored += 1;
                tally.changed += u32::from(is_changed);
            }
            Status::Failed if self.has_rescue && !done.lacks_file => tally.rescued += 1,
            Status::Failed => tally.failed += 1,
            Status::Unreachable => tally.unreachable += 1,
            status => {
                // An include counts once for each file that it brings in.
                tally.ok += done.inclusions.len().max(1) as u32;
                tally.changed += u32::from(is_changed);
                tally.may_change += u32::from(status == Status::MayChange);
            }
        }
        if let Some(name) = &task.control.register {
            for sharer in sharers {
                self.engine.world_mut().state_mut(sharer).set.set(&**name, result.registered());
            }
        }
        if result.status == Status::Unreachable && !done.is_ignored {
            self.engine.unreachable.insert(Arc::clone(host));
            self.gone.insert(Arc::clone(host));
            self.lost += 1;
            self.are_hosts_stale = true;
        } else if fails && self.has_rescue {
            let failed =
                Map::new().with("name", task.name.as_ref().map_or("", |_| own_name(task, name)));
            let failed = failed.with("action", Arc::clone(&task.action_name));
            let vars = &mut self.engine.world_mut().state_mut(host).set;
            vars.set("ansible_failed_task", failed.with("args", raw_arguments(task)));
            vars.set("ansible_failed_result", result.registered());
        } else if fails {
            self.fail_for_good(host);
        } else if !result.is_failure() {
            self.apply(task, finished, sharers)?;
        }
        Ok(fails)
    }

    fn apply(&mut self, task: &Arc<Task>, finished: &Finished, sharers: &[Host]) -> Result<()> {
        let Finished { host, result, done, .. } = finished;
        let is_about_one =
            matches!(task.action, Action::Builtin(Builtin::AddHost | Builtin::GroupBy));
        let sharers = if is_about_one { std::slice::from_ref(host) } else { sharers };
        for (delegate, effect) in &done.effects {
            for owner in delegate.as_ref().map_or(sharers, std::slice::from_ref) {
                self.engine.world_mut().apply(owner, effect)?;
            }
        }
        if task.control.opens_play && result.status != Status::Skipped {
            self.engine.world_mut().state_mut(host).has_gathered = true;
        }
        if matches!(result.status, Status::Changed | Status::MayChange) {
            for name in &done.notify {
                self.notify(task, name, host, result.status == Status::Changed)?;
            }
        }
        Ok(())
    }

    /// What the failure of some hosts means for the others.
    fn spread(&mut self, manner: &Manner, hosts: &[Host], failed: &[Host]) {
        if manner.is_fatal {
            let others = without(self.batch, failed);
            let is_in = |host: &Host| !self.engine.has_failed(host) && !self.gone.contains(host);
            self.doomed.extend(others.into_iter().filter(is_in).collect::<Vec<_>>());
            self.is_fatal |= !self.has_rescue;
        } else if manner.runs_once {
            self.doomed.extend(hosts[1..].iter().cloned());
            self.past_rescue.extend(hosts[1..].iter().filter(|_| self.has_rescue).cloned());
        }
        let share = self.failures.len() as f64 / self.batch.len() as f64;
        if let Some(limit) = self.max_fail_percentage.filter(|limit| share > limit / 100.0) {
            let message = format!("more than {limit}% of the hosts have failed, so the run ends");
            self.shared.events.emit(Event::Diagnostic(Diagnostic::error(message)));
            self.stop = Some(Stop::Playbook);
        }
    }

    /// Ends the run if a host would reach an include that cannot run, now that its facts are in.
    pub(super) fn refuse_off_limits(&self, hosts: &[Host]) -> Result<()> {
        for (task, findings) in &self.play.off_limits {
            let reaches = |host| {
                let turn = self.turn(task, host).quietly();
                matches!((turn.is_selected(), turn.when()), (Ok(true), Ok(Verdict::Holds)))
            };
            if hosts.iter().any(reaches) {
                return Err(findings.clone().into());
            }
        }
        Ok(())
    }
}

/// A shown name without the role's.
fn own_name<'n>(task: &Task, shown: &'n str) -> &'n str {
    shown.split_once(" : ").filter(|_| task.frame.role().is_some()).map_or(shown, |(_, own)| own)
}

fn raw_arguments(task: &Task) -> Map {
    let free_form = task.arguments.free_form.iter().map(|node| ("_raw_params", node));
    let all = task.arguments.named.iter().map(|(name, node)| (&**name, node)).chain(free_form);
    all.filter_map(|(name, node)| Some((name, node.spelled()?))).collect()
}
