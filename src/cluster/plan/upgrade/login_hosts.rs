//! The end of an upgrade. A new srun cannot start steps on an old slurmd, so the login hosts come
//! after the last node.

use std::rc::Rc;

use anyhow::Result;
use itertools::Itertools;

use super::Order;
use crate::cluster::basics::HostName;
use crate::cluster::checks::{Checked, Intent, Proposal, Target};
use crate::cluster::goal::{Departed, due};
use crate::cluster::model::{Cluster, Member};
use crate::cluster::plan::{Next, Operation, Step, Task, summary};
use crate::cluster::state::Observation;

pub struct UpgradeLoginHosts {
    order: Rc<Order>,
    phase: Phase,
}

enum Phase {
    Packages,
    /// A round later, since they read the version from the hosts.
    Roles(Vec<HostName>),
    Conclusion,
}

impl UpgradeLoginHosts {
    pub fn new(order: Rc<Order>) -> Self {
        Self { order, phase: Phase::Packages }
    }
}

impl Operation for UpgradeLoginHosts {
    fn intent(&self, _: &Cluster, _: &Observation) -> Result<Option<Intent>> {
        Ok(Some(Intent::of(Target::Inventory { removable: Departed::default() })))
    }

    fn next(&mut self, checked: &Checked) -> Result<Next> {
        let Proposal { cluster, seen, ref goal, .. } = **checked;
        let behind = due::behind(cluster, seen, goal).collect_vec();
        let hosts = behind
            .iter()
            .filter(|it| self.order.limit.admits(it))
            .map(|it| it.host.clone())
            .collect_vec();
        let is_due = !hosts.is_empty() && !behind.into_iter().any(Member::is_node);
        Ok(match std::mem::replace(&mut self.phase, Phase::Conclusion) {
            Phase::Packages if is_due => {
                self.phase = Phase::Roles(hosts.clone());
                let task = Task::InstallSlurm(goal.version);
                Next::Steps(vec![Step::heading("Login hosts"), Step::Task { task, hosts }])
            }
            Phase::Roles(hosts) => {
                Next::Steps(vec![Step::Task { task: Task::RebuildForSlurm, hosts }])
            }
            // What the updates would leave is not known.
            _ if seen.is_forecast && !seen.updates.is_empty() => Next::Finish(Vec::new()),
            _ => Next::Finish(summary::conclusion(checked, false)),
        })
    }
}
