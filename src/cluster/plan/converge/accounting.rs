//! The steps that bring Slurm's database in line.

use super::{Part, Planner};
use crate::cluster::model::Duty;
use crate::cluster::plan::Step;
use crate::slurm::accounting::{Book, Pass};

impl Planner<'_> {
    /// Adds what slurm.conf may depend on.
    pub(super) fn early_accounting(&self) -> Option<Step> {
        self.accounting(Pass::Names, None).filter(|_| self.cluster.accounting.is_enforced())
    }

    /// Leaves out what `earlier` does.
    pub(super) fn accounting(&self, pass: Pass, earlier: Option<&Step>) -> Option<Step> {
        let (dbd, ..) = self.hosts(Part::Whole).find(|(member, ..)| member.is(Duty::Dbd))?;
        let unknown = Book::default();
        let known = self.seen.accounting.as_ref().unwrap_or(&unknown);
        let mut edits = self.cluster.accounting.edits(pass, known);
        if let Some(Step::Account { edits: made, .. }) = earlier {
            // Both lists are in the inventory's order.
            let mut made = made.iter().peekable();
            edits.retain(|edit| made.next_if_eq(&edit).is_none());
        }
        (!edits.is_empty()).then(|| Step::Account { dbd: dbd.host.clone(), pass, edits })
    }
}
