//! Builds the new Slurm from source, while the cluster runs on as it is.

use std::rc::Rc;

use anyhow::Result;

use super::Order;
use crate::cluster::checks::{Checked, Intent};
use crate::cluster::model::Cluster;
use crate::cluster::parts::slurm_source;
use crate::cluster::plan::builds::Demand;
use crate::cluster::plan::{Next, Operation};
use crate::cluster::state::Observation;

pub struct BuildSlurm {
    order: Rc<Order>,
    has_asked: bool,
}

impl BuildSlurm {
    pub fn new(order: Rc<Order>) -> Self {
        Self { order, has_asked: false }
    }
}

impl Operation for BuildSlurm {
    fn intent(&self, cluster: &Cluster, _: &Observation) -> Result<Option<Intent>> {
        Ok(cluster.members.iter().any(slurm_source::is_for).then(|| self.order.before_roles()))
    }

    fn next(&mut self, checked: &Checked) -> Result<Next> {
        let demand = Demand::of_upgrade(checked);
        Ok(match std::mem::replace(&mut self.has_asked, true) {
            false => Next::Ask(demand.questions()),
            true => Next::Finish(demand.steps()?),
        })
    }
}
