//! Lists of steps, blocks, roles and includes. Each returns the hosts that failed in it.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use anyhow::Result;
use futures::future::BoxFuture;

use super::{Host, Runner};
use crate::engine::job::{Cursor, Inclusion};
use crate::engine::playbook::{Step, Steps};

/// The hosts that bring in the same tasks with the same loop variables.
struct Party {
    inclusion: Inclusion,
    hosts: Vec<Host>,
    unsure: Vec<Host>,
}

/// `hosts` without those in `others`, in order.
pub fn without(hosts: &[Host], others: &[Host]) -> Vec<Host> {
    let others: HashSet<_> = others.iter().collect();
    hosts.iter().filter(|host| !others.contains(host)).cloned().collect()
}

impl Runner<'_> {
    pub(super) fn steps<'s>(
        &'s mut self,
        steps: &'s Steps,
        hosts: &'s [Host],
    ) -> BoxFuture<'s, Result<Vec<Host>>> {
        Box::pin(async move {
            let (mut active, mut failed) = (hosts.to_vec(), Vec::new());
            let depth = self.cursors.len();
            let bindings = Arc::clone(&self.bindings);
            self.cursors.push(Cursor { steps: Arc::clone(steps), next: 0, bindings });
            for (index, step) in steps.iter().enumerate() {
                self.drop_out(&mut active, &mut failed, Vec::new());
                if active.is_empty() || self.stop.is_some() {
                    break;
                }
                self.cursors[depth].next = index + 1;
                let newly = match step {
                    Step::Task(task) => self.task(task, &active).await?,
                    Step::Block { body, rescue, always } => {
                        self.block(body, rescue, always, &active).await?
                    }
                    Step::Role { identity, allow_duplicates, body } => {
                        self.role(identity, *allow_duplicates, body, &active).await?
                    }
                    Step::Section(body) => self.section(body, &active).await?,
                };
                self.drop_out(&mut active, &mut failed, newly);
            }
            self.cursors.truncate(depth);
            Ok(failed)
        })
    }

    /// Takes the hosts that cannot go on out of `active`.
    pub(super) fn drop_out(
        &mut self,
        active: &mut Vec<Host>,
        failed: &mut Vec<Host>,
        newly: Vec<Host>,
    ) {
        if !newly.is_empty() {
            *active = without(active, &newly);
            failed.extend(newly);
        }
        active.retain(|host| !self.gone.contains(host) && !self.left_role.contains(host));
        for host in active.extract_if(.., |host| self.doomed.remove(host)).collect::<Vec<_>>() {
            if !self.has_rescue {
                self.fail_for_good(&host);
            }
            failed.push(host);
        }
    }

    pub(super) fn fail_for_good(&mut self, host: &Host) {
        self.engine.failed.insert(Arc::clone(host));
        self.failures.insert(Arc::clone(host));
        self.are_hosts_stale = true;
    }

    async fn block(
        &mut self,
        body: &Steps,
        rescue: &Steps,
        always: &Steps,
        hosts: &[Host],
    ) -> Result<Vec<Host>> {
        let outer = self.has_rescue;
        self.has_rescue |= !rescue.is_empty();
        let mut failed = self.steps(body, hosts).await?;
        self.has_rescue = outer;
        if !failed.is_empty() && !rescue.is_empty() {
            let missed: Vec<_> =
                failed.extract_if(.., |host| self.past_rescue.remove(host)).collect();
            missed.iter().filter(|_| !outer).for_each(|host| self.fail_for_good(host));
            let in_order = without(hosts, &without(hosts, &failed));
            failed = self.steps(rescue, &in_order).await?;
            failed.extend(missed);
        }
        let also = self.steps(always, hosts).await?;
        failed.extend(without(&also, &failed));
        Ok(failed)
    }

    async fn role(
        &mut self,
        identity: &Arc<str>,
        allow_duplicates: bool,
        body: &Steps,
        hosts: &[Host],
    ) -> Result<Vec<Host>> {
        let key = |host: &Host| (Arc::clone(identity), Arc::clone(host));
        let is_due = |host: &&Host| allow_duplicates || !self.completed.contains(&key(host));
        let hosts: Vec<_> = hosts.iter().filter(is_due).cloned().collect();
        let tasks_run = |runner: &Self, host: &Host| {
            runner.engine.recap.hosts.get(host).map_or(0, |tally| tally.ok)
        };
        let before: Vec<_> = hosts.iter().map(|host| tasks_run(self, host)).collect();
        let failed = self.steps(body, &hosts).await?;
        for (host, before) in hosts.iter().zip(before) {
            self.left_role.remove(host);
            // A role whose tasks were all skipped has not run, nor has one that a plan doubts.
            if tasks_run(self, host) > before && !self.unsure.contains(host) {
                self.completed.insert(key(host));
            }
        }
        for host in &failed {
            self.completed.remove(&key(host));
        }
        Ok(failed)
    }

    async fn section(&mut self, body: &Steps, hosts: &[Host]) -> Result<Vec<Host>> {
        let mut failed = self.steps(body, hosts).await?;
        let due = if self.forces_handlers { hosts.to_vec() } else { without(hosts, &failed) };
        let also = self.flush(&due).await?;
        failed.extend(without(&also, &failed));
        Ok(failed)
    }

    /// Runs what an include brought in, file by file, in the order in which hosts first named them.
    pub(super) async fn inclusions(
        &mut self,
        named: Vec<(Host, Vec<Inclusion>)>,
    ) -> Result<Vec<Host>> {
        let mut failed = Vec::new();
        for Party { inclusion, hosts, unsure } in parties(named) {
            let hosts = without(&hosts, &failed);
            if hosts.is_empty() || self.stop.is_some() {
                continue;
            }
            let included = inclusion.included;
            for warning in included.findings.iter() {
                if !self.progress.warned.iter().any(|shown| shown == warning) {
                    self.progress.warned.push(warning.clone());
                    self.shared.warn(warning.clone());
                }
            }
            included.public.iter().for_each(|role| Arc::make_mut(&mut self.vars).publish(role));
            let outer = Arc::clone(&self.bindings);
            Arc::make_mut(&mut self.bindings).extend(inclusion.bindings);
            self.handlers.extend(&included.handlers, &self.bindings);
            let doubted = self.doubt(unsure);
            failed.extend(self.steps(&included.steps, &hosts).await?);
            self.stop_doubting(&doubted);
            self.bindings = outer;
        }
        Ok(failed)
    }

    /// Marks hosts as unsure, and returns those that were not already.
    pub(super) fn doubt(&mut self, mut hosts: Vec<Host>) -> Vec<Host> {
        hosts.retain(|host| self.unsure.insert(Arc::clone(host)));
        hosts
    }

    pub(super) fn stop_doubting(&mut self, hosts: &[Host]) {
        self.unsure.retain({
            let hosts: HashSet<_> = hosts.iter().collect();
            move |host| !hosts.contains(host)
        });
    }
}

fn parties(named: Vec<(Host, Vec<Inclusion>)>) -> Vec<Party> {
    let mut parties: Vec<Party> = Vec::new();
    let mut positions = HashMap::new();
    for (host, inclusions) in named {
        let mut repeats = HashMap::new();
        for inclusion in inclusions {
            // The loop's whole list is left out: comparing it for each item would be quadratic.
            let mut vars = inclusion.bindings.clone();
            let position = vars.shift_remove("ansible_loop").map(|info| {
                ["index", "length"].map(|key| info.get(key).and_then(crate::value::Value::as_int))
            });
            let key = (inclusion.target.clone(), format!("{vars:?}"), position);
            let repeat = *repeats.entry(key.clone()).and_modify(|count| *count += 1).or_insert(0);
            let is_unsure = inclusion.is_unsure;
            let index = *positions.entry((key, repeat)).or_insert_with(|| {
                parties.push(Party { inclusion, hosts: Vec::new(), unsure: Vec::new() });
                parties.len() - 1
            });
            parties[index].hosts.push(Arc::clone(&host));
            parties[index].unsure.extend(is_unsure.then(|| Arc::clone(&host)));
        }
    }
    parties
}
