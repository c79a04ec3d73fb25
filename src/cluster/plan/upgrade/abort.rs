//! `upgrade --abort`: ends a rollout. The nodes that it has only drained go back into service.

use anyhow::Result;

use super::release;
use crate::cluster::basics::drains;
use crate::cluster::checks::{Checked, Intent, Overlay, Target};
use crate::cluster::model::Cluster;
use crate::cluster::plan::{Next, Operation, Step, Task};
use crate::cluster::state::Observation;
use crate::cluster::state::journal::Stage;
use crate::slurm::hostlist;

pub struct Abort;

impl Operation for Abort {
    fn intent(&self, _: &Cluster, _: &Observation) -> Result<Option<Intent>> {
        Ok(Some(Intent::of(Target::Running(Overlay::AsItIs))))
    }

    fn waits_for(&self, checked: &Checked) -> Option<String> {
        let Observation { journal, queue, .. } = checked.seen;
        (journal.rollout.is_some() && queue.is_none()).then(|| "a controller to answer".into())
    }

    fn next(&mut self, checked: &Checked) -> Result<Next> {
        let (seen, mut journal) = (checked.seen, checked.seen.journal.clone());
        let staged = seen.reached(&checked.cluster.members).filter(|(_, it)| it.has_staged_slurm());
        let unstage = Step::task(Task::Unstage, staged.map(|(member, _)| member));
        let has_tour = journal.tour.take().is_some();
        let Some(mut rollout) = journal.rollout.take() else {
            return Ok(Next::Finish(match has_tour || !unstage.is_empty() {
                true => vec![unstage, Step::save(journal), Step::note("The rollout has ended.")],
                false => vec![Step::note("No rollout is under way.")],
            }));
        };
        let mut steps = vec![unstage];
        steps.extend(release::untouched(seen, &mut rollout.nodes, |_| true));
        rollout.nodes.retain(|_, entry| entry.stage != Stage::Done);
        for (name, entry) in &rollout.nodes {
            if !matches!(entry.stage, Stage::Failed(_)) {
                steps.extend(release::one(
                    seen,
                    name,
                    entry,
                    Some("aborted before the node was checked"),
                ));
            }
        }
        steps.extend([Step::save(journal), Step::note("The rollout has ended.")]);
        steps.extend((!rollout.nodes.is_empty()).then(|| Step::note(format!(
            "Still drained, since their update had begun: {}. The next upgrade checks and resumes \
             those whose reason starts with `{}`.",
            hostlist::fold(rollout.nodes.keys()),
            drains::ROLLOUT
        ))));
        Ok(Next::Finish(steps))
    }
}
