//! Takes the compute nodes through their updates, each at its own pace.
//!
//! The journal says what is about to happen before it does. While nodes wait for their jobs, or
//! are being updated, the cluster's lock is free, so that `apply` works meanwhile.

use std::rc::Rc;

use anyhow::{Context, Result, bail};
use itertools::Itertools;

use super::moves::{self, Moves};
use super::scope::{self, Scope};
use super::{Order, Progress, release};
use crate::cluster::basics::{Config, NodeName, drains};
use crate::cluster::checks::{Checked, Intent, Overlay, Proposal, Target};
use crate::cluster::goal::Departed;
use crate::cluster::model::Cluster;
use crate::cluster::plan::{Message, Next, NodeUpdate, Operation, Step, converge};
use crate::cluster::state::journal::{Journal, Stage};
use crate::cluster::state::{Observation, Queue, Update};
use crate::diagnostic::Diagnostic;
use crate::slurm::hostlist;

const SHOWN_LINES: usize = 5;

pub struct RollNodes {
    order: Rc<Order>,
    /// From the first round on.
    roll: Option<Roll>,
}

struct Roll {
    order: Rc<Order>,
    scope: Scope,
    phase: Phase,
    /// What the cluster runs, unless somebody else has changed that.
    config: Config,
    /// Reserved in the last round. An update begins only if its node is still empty after that.
    reserved: Vec<NodeName>,
    failures: usize,
}

enum Phase {
    Steer,
    /// Writes the partitions' states into slurm.conf, since one of these nodes is a controller that
    /// may reboot.
    KeepStates(Vec<NodeName>),
    /// Makes the changes that the journal now allows for these nodes, and begins their updates.
    Configure(Vec<NodeName>),
    Finish,
}

/// What a round of steering has to do.
enum Due {
    Conclude(NodeName),
    Move(Moves),
    Wait,
    Finish,
}

impl RollNodes {
    pub fn new(order: Rc<Order>) -> Self {
        Self { order, roll: None }
    }

    fn begin(&mut self, checked: &Checked) -> Result<Next> {
        let (seen, mut scope) = (checked.seen, Scope::of(checked, &self.order)?);
        let mut steps = Vec::new();
        if scope.needs.is_empty() && seen.journal.rollout.is_none() {
            steps.extend(seen.is_forecast.then(|| Step::note("No node would be drained.")));
            return Ok(Next::Finish(steps));
        }
        steps.push(Step::heading("Compute nodes"));
        steps.extend(seen.is_forecast.then(|| Step::note(format!(
            "At most {} of each partition are out of service at a time. A node waits for its jobs, so the order may differ.",
            self.order.budget
        ))));
        // The nodes that this run cannot update must not wait for it.
        let Scope { rollout, needs, .. } = &mut scope;
        steps
            .extend(release::untouched(seen, &mut rollout.nodes, |name| !needs.contains_key(name)));
        steps.push(moves::reservations_to_come(&rollout.nodes, seen.queue.as_ref()));
        let (order, config) = (Rc::clone(&self.order), checked.goal.config.text.clone());
        let roll =
            Roll { order, scope, phase: Phase::Steer, config, reserved: Vec::new(), failures: 0 };
        steps.push(Step::save(self.roll.insert(roll).journal(seen)));
        Ok(Next::Steps(steps))
    }
}

impl Operation for RollNodes {
    fn needs_only_queue(&self) -> bool {
        self.roll.as_ref().is_some_and(|roll| matches!(roll.phase, Phase::Steer))
    }

    fn intent(&self, _: &Cluster, _: &Observation) -> Result<Option<Intent>> {
        Ok(Some(Intent::of(match self.roll.as_ref().map(|roll| &roll.phase) {
            Some(Phase::Steer | Phase::KeepStates(_)) => Target::Running(Overlay::AsItIs),
            _ => Target::Inventory { removable: Departed::default() },
        })))
    }

    fn waits_for(&self, checked: &Checked) -> Option<String> {
        let Some(queue) = &checked.seen.queue else { return Some("a controller to answer".into()) };
        let roll = self.roll.as_ref().filter(|_| self.needs_only_queue())?;
        matches!(roll.due(checked.seen, queue), Due::Wait).then(|| {
            let lines = Progress::of(&roll.scope.rollout, Some(queue)).lines();
            let more =
                (lines.len() > SHOWN_LINES).then(|| "`slurmforge status` lists the rest".into());
            format!("the nodes: {}", lines.into_iter().take(SHOWN_LINES).chain(more).join("; "))
        })
    }

    fn next(&mut self, checked: &Checked) -> Result<Next> {
        let Some(roll) = &mut self.roll else { return self.begin(checked) };
        let (seen, queue) =
            (checked.seen, checked.seen.queue.as_ref().context("no controller answers")?);
        Ok(Next::Steps(match std::mem::replace(&mut roll.phase, Phase::Steer) {
            Phase::KeepStates(nodes) => {
                [converge::steps(checked), roll.begin_updates(nodes)].concat()
            }
            Phase::Configure(nodes) => {
                [roll.configure(checked)?, vec![roll.updates(&nodes)]].concat()
            }
            Phase::Finish => return roll.finish(checked),
            Phase::Steer => match roll.due(seen, queue) {
                Due::Conclude(node) => roll.conclude(seen, &node),
                Due::Move(moves) => roll.make(checked, moves),
                Due::Wait => Vec::new(),
                Due::Finish => {
                    roll.phase = Phase::Finish;
                    release::untouched(seen, &mut roll.scope.rollout.nodes, |_| true)
                }
            },
        }))
    }
}

impl Roll {
    fn journal(&self, seen: &Observation) -> Journal {
        let mut journal = seen.journal.clone();
        journal.rollout = Some(self.scope.rollout.clone());
        journal
    }

    fn due(&self, seen: &Observation, queue: &Queue) -> Due {
        let entries = &self.scope.rollout.nodes;
        let is_open = |name| entries.get(name).is_some_and(|it| it.stage == Stage::Updating);
        let mut open = seen.updates.iter().filter(|(name, _)| is_open(*name));
        if let Some((name, _)) = open.clone().find(|(_, update)| **update != Update::Running) {
            return Due::Conclude(name.clone());
        }
        let may_go_on = self.failures < self.order.max_failures;
        match may_go_on.then(|| moves::decide(entries, &self.scope.policy, queue)) {
            Some(it) if it.entries != *entries || !it.drain.is_empty() || !it.start.is_empty() => {
                Due::Move(it)
            }
            Some(Moves { has_more: true, .. }) => Due::Wait,
            _ if open.next().is_some() => Due::Wait,
            _ => Due::Finish,
        }
    }

    fn make(
        &mut self,
        Proposal { cluster, seen, .. }: &Proposal,
        Moves { entries, drain, fill, start, forget, .. }: Moves,
    ) -> Vec<Step> {
        let reserved = std::mem::take(&mut self.reserved);
        let (ready, empty): (Vec<_>, Vec<_>) =
            start.into_iter().partition(|it| reserved.contains(it));
        self.scope.rollout.nodes = entries;
        for name in &ready {
            let entry = self.scope.rollout.nodes.entry(name.clone()).or_default();
            (entry.stage, entry.is_touched) = (Stage::Updating, true);
        }
        let mut journal = self.journal(seen);
        let configured =
            ready.iter().filter(|name| self.scope.needs[*name].need.config).collect_vec();
        journal
            .ahead
            .extend(configured.iter().map(|&name| (name.clone(), self.scope.settings.clone())));
        let mut steps = vec![
            Step::Unreserve(forget),
            Step::save(journal),
            Step::ReserveLater(fill),
            Step::Drain { nodes: drain, reason: drains::UPGRADING.into() },
            Step::Reserve(empty.clone()),
        ];
        self.reserved = empty;
        match cluster.controllers().any(|it| ready.contains(&it.name)) {
            true => self.phase = Phase::KeepStates(ready),
            false => steps.extend(self.begin_updates(ready)),
        }
        steps
    }

    /// Now, or after a round that changes their files.
    fn begin_updates(&mut self, nodes: Vec<NodeName>) -> Vec<Step> {
        if nodes.iter().any(|name| self.scope.needs[name].need.config) {
            self.phase = Phase::Configure(nodes);
            return Vec::new();
        }
        vec![self.updates(&nodes)]
    }

    fn updates(&self, nodes: &[NodeName]) -> Step {
        let update = |name| {
            let scope::Due { host, need, work } = &self.scope.needs[name];
            NodeUpdate {
                host: host.clone(),
                entry: self.scope.rollout.nodes[name].clone(),
                installs_slurm: need.slurm,
                work: *work,
            }
        };
        Step::Update(nodes.iter().map(update).collect())
    }

    /// Nodes in mid-update are not looked at. They get their files at the next change, or at the end.
    fn configure(&mut self, checked: &Checked) -> Result<Vec<Step>> {
        if checked.goal.running.as_ref().is_none_or(|running| running.text != self.config) {
            bail!(
                Diagnostic::error("somebody has changed the configuration meanwhile")
                    .with_hint("run the same command again, with the inventory that they applied")
            );
        }
        self.config = checked.goal.config.text.clone();
        Ok(converge::steps(checked))
    }

    fn conclude(&mut self, seen: &Observation, name: &NodeName) -> Vec<Step> {
        let error =
            if let Update::Failed(error) = &seen.updates[name] { Some(error) } else { None };
        let scope::Due { host, need, .. } = &self.scope.needs[name];
        let entry = self.scope.rollout.nodes.entry(name.clone()).or_default();
        let mut steps = release::one(seen, name, entry, error.map(|it| &*it.message));
        // A node that was out of service may have been broken before.
        self.failures += usize::from(error.is_some() && entry.foreign_reason.is_none());
        entry.stage = error.map_or(Stage::Done, |it| Stage::Failed(it.message.clone()));
        let changes =
            need.changes.iter().cloned().pad_using(1, |_| "check the node".into()).collect();
        steps.insert(
            0,
            match error {
                Some(error) => Step::Tell(Message::Faults(vec![(host.clone(), error.clone())])),
                None => Step::Updated { host: host.clone(), changes },
            },
        );
        steps.push(Step::save(self.journal(seen)));
        steps
    }

    fn finish(&mut self, checked: &Checked) -> Result<Next> {
        let Proposal { cluster, seen, ref goal, .. } = **checked;
        let changes_config = self.scope.needs.values().any(|it| it.need.config);
        let mut steps = if changes_config { self.configure(checked)? } else { Vec::new() };
        let Scope { rollout, needs, .. } = &self.scope;
        let open = rollout
            .nodes
            .iter()
            .filter(|(_, it)| it.stage != Stage::Done && it.foreign_reason.is_none());
        // The journal alone knows which nodes have had the admin's own work.
        let missed = cluster.nodes().filter(|node| {
            self.order.work_on(cluster, &seen.journal, node).is_some()
                && !seen.hosts.contains_key(&node.host)
                && !rollout.nodes.contains_key(&node.name)
        });
        let rest = [
            (hostlist::fold(open.map(|(name, _)| name)), "out of service"),
            (
                hostlist::fold(needs.keys().filter(|name| !rollout.nodes.contains_key(*name))),
                "untouched",
            ),
            (hostlist::fold(missed.map(|node| &node.host)), "out of reach"),
        ];
        let rest = rest.iter().filter(|(nodes, _)| !nodes.is_empty());
        let rest = rest.map(|(nodes, state)| format!("{nodes} {state}")).join(" and ");
        let mut journal = self.journal(seen);
        if rest.is_empty() {
            if let Some(tour) = &mut journal.tour {
                tour.done.extend(cluster.hosts_of(rollout.nodes.keys()));
            }
            journal.end_rollout(&goal.config.files);
            steps.push(Step::save(journal));
            return Ok(Next::Finish(steps));
        }
        steps.push(Step::save(journal));
        steps.push(Step::note(format!(
            "The rollout has stopped, with {rest}. Once the cause is mended, the same command goes \
             on. `slurmforge upgrade --abort` ends it."
        )));
        Ok(Next::GiveUp(steps))
    }
}
