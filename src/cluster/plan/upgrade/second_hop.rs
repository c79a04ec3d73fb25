//! A job that has outlasted one change of release keeps its old slurmstepd. The next waits for it.

use std::rc::Rc;

use anyhow::Result;

use super::{Order, awaited};
use crate::cluster::checks::{Checked, Intent};
use crate::cluster::model::Cluster;
use crate::cluster::plan::{Next, Operation};
use crate::cluster::state::{Observation, Question};

pub struct AwaitSurvivors {
    order: Rc<Order>,
    has_asked: bool,
}

impl AwaitSurvivors {
    pub fn new(order: Rc<Order>) -> Self {
        Self { order, has_asked: false }
    }
}

impl Operation for AwaitSurvivors {
    fn intent(&self, _: &Cluster, _: &Observation) -> Result<Option<Intent>> {
        Ok(Some(self.order.before_roles()))
    }

    fn waits_for(&self, checked: &Checked) -> Option<String> {
        let jobs = awaited::jobs(checked.seen).filter(|_| self.has_asked)?;
        Some(format!("the jobs from before the last upgrade of Slurm: {jobs}"))
    }

    fn next(&mut self, checked: &Checked) -> Result<Next> {
        if std::mem::replace(&mut self.has_asked, true) {
            awaited::unanswered(checked.seen).into_result()?;
            return Ok(Next::Finish(Vec::new()));
        }
        let hops =
            checked.goal.deferred_version.is_some_and(|(from, to)| from.release != to.release);
        let nodes = checked.seen.set_up(checked.cluster.nodes()).filter(|_| hops);
        Ok(Next::Ask(nodes.map(|(node, _)| (node.host.clone(), Question::Survivors)).collect()))
    }
}
