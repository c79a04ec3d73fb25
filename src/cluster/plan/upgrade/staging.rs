//! Readies the new Slurm on every host that may be switched to it, so that the switches are quick.

use std::rc::Rc;

use anyhow::Result;

use super::{Order, obstacles};
use crate::cluster::checks::{Checked, Intent, Overlay, Proposal, Target};
use crate::cluster::model::Cluster;
use crate::cluster::plan::{Next, Operation, Step, Task};
use crate::cluster::state::Observation;

pub struct StageSlurm(pub Rc<Order>);

impl Operation for StageSlurm {
    fn intent(&self, _: &Cluster, _: &Observation) -> Result<Option<Intent>> {
        Ok(Some(Intent::of(Target::Running(Overlay::AsItIs))))
    }

    fn next(&mut self, checked: &Checked) -> Result<Next> {
        let Proposal { cluster, seen, ref goal, .. } = **checked;
        let (Self(order), to) = (self, goal.wanted_version());
        let due = seen.set_up(&cluster.members).filter(|(member, host)| {
            let will_drain = member.is_node()
                && !member.is_control_plane()
                && (order.drains || obstacles::of_host(checked, member, host).is_some());
            member.runs_slurm()
                && host.lacks(to)
                && order.limit.admits(member)
                && !seen.failed.contains(&member.host)
                && !will_drain
        });
        Ok(Next::Finish(vec![Step::task(Task::StageSlurm(to), due.map(|(member, _)| member))]))
    }
}
