//! A killed run's switches and installations go on by themselves. The next run waits for their outcome.

use anyhow::Result;

use crate::cluster::checks::{Checked, Intent, Overlay, Target};
use crate::cluster::model::Cluster;
use crate::cluster::plan::{Next, Operation, Step, Task};
use crate::cluster::state::journal::Work;
use crate::cluster::state::{HostState, Observation};

pub struct AwaitStrays;

impl Operation for AwaitStrays {
    fn intent(&self, _: &Cluster, seen: &Observation) -> Result<Option<Intent>> {
        let running = Intent::of(Target::Running(Overlay::AsItIs));
        let is_due = seen.hosts.values().any(HostState::is_changing_packages);
        Ok(is_due.then_some(Intent { resumes: &[Work::Upgrade], ..running }))
    }

    fn next(&mut self, checked: &Checked) -> Result<Next> {
        let hosts = checked.seen.reached(&checked.cluster.members);
        let busy = hosts.filter(|(_, host)| host.is_changing_packages()).map(|(member, _)| member);
        Ok(Next::Finish(vec![Step::task(Task::AwaitPackages, busy)]))
    }
}
