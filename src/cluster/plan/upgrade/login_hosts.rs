//! A new srun cannot start steps on an old slurmd, so the login hosts come after the last node.

use std::rc::Rc;

use anyhow::Result;
use itertools::Itertools;

use super::Order;
use crate::cluster::basics::HostName;
use crate::cluster::checks::{Checked, Intent, Proposal, Target};
use crate::cluster::goal::{Departed, due};
use crate::cluster::model::{Cluster, Member};
use crate::cluster::plan::{Next, Operation, Step, Switch, Task};
use crate::cluster::state::Observation;

pub struct UpgradeLoginHosts {
    order: Rc<Order>,
    /// Their roles come a round later, since they read the version from the hosts.
    switched: Option<Vec<HostName>>,
}

impl UpgradeLoginHosts {
    pub fn new(order: Rc<Order>) -> Self {
        Self { order, switched: None }
    }
}

impl Operation for UpgradeLoginHosts {
    fn intent(&self, _: &Cluster, _: &Observation) -> Result<Option<Intent>> {
        Ok(Some(Intent::of(Target::Inventory { removable: Departed::default() })))
    }

    fn next(&mut self, checked: &Checked) -> Result<Next> {
        let Proposal { cluster, seen, ref goal, .. } = **checked;
        let is_sound = |host: &HostName| !seen.failed.contains(host);
        if let Some(mut hosts) = self.switched.take() {
            hosts.retain(is_sound);
            let tasks = [Task::Unstage, Task::RebuildForSlurm];
            return Ok(Next::Finish(
                tasks.map(|task| Step::Task { task, hosts: hosts.clone() }).into(),
            ));
        }
        let behind = due::behind(cluster, seen, goal).collect_vec();
        let due = behind.iter().filter(|it| self.order.limit.admits(it) && is_sound(&it.host));
        let hosts = due.map(|it| it.host.clone()).collect_vec();
        if hosts.is_empty() || behind.into_iter().any(Member::is_node) {
            return Ok(Next::Finish(Vec::new()));
        }
        self.switched = Some(hosts.clone());
        let task = Task::SwitchSlurm(Switch::to(goal.version));
        Ok(Next::Steps(vec![Step::heading("Login hosts"), Step::Task { task, hosts }]))
    }
}
