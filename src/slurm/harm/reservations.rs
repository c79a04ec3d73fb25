//! The changes for which Slurm deletes a reservation, with only a line in its log.

use super::admission::licenses;
use super::{Transition, Workload};
use crate::diagnostic::Diagnostic;
use crate::slurm::hostlist;
use crate::slurm::output::Fields;

impl Transition<'_> {
    /// If not, the reservations need not be looked at.
    pub fn may_cost_reservation(&self) -> bool {
        let [old, new] = [self.before.conf, self.after.conf];
        old.nodes().keys().any(|name| !new.nodes().contains_key(name))
            || old.partitions().keys().any(|name| !new.partitions().contains_key(name))
            || old.get("Licenses") != new.get("Licenses")
    }

    pub fn lost_reservations(&self, workload: &Workload) -> Vec<Diagnostic> {
        let all = workload.reservations.iter();
        all.filter_map(|(name, fields)| self.loss_of(name, fields)).collect()
    }

    fn loss_of(&self, name: &str, fields: &Fields) -> Option<Diagnostic> {
        let [old, new] = [self.before.conf, self.after.conf];
        let field = |key| fields.get(key).map_or("", |it| &**it);
        let deleted = |cause: String| {
            let message = format!("refused: Slurm would delete reservation {name}, {cause}");
            Some(Diagnostic::error(message).with_hint(
                "change it with `scontrol update reservation`, or delete it, and apply again",
            ))
        };
        let partition = field("PartitionName");
        if old.partitions().contains_key(partition) && !new.partitions().contains_key(partition) {
            return deleted(format!("which is in partition {partition}"));
        }
        let [before, after] = [self.before, self.after].map(|it| it.licenses());
        let is_lost = |(license, count): &(&str, u64)| {
            before.contains_key(license) && after.get(license).unwrap_or(&0) < count
        };
        if let Some((license, count)) = licenses(field("Licenses")).find(is_lost) {
            return deleted(format!("which has {count} of the license {license}"));
        }
        let nodes = hostlist::expand(field("Nodes")).unwrap_or_default();
        let is_leaving =
            |it: &&String| old.nodes().contains_key(*it) && !new.nodes().contains_key(*it);
        let (leaving, staying): (Vec<_>, Vec<_>) = nodes.iter().partition(is_leaving);
        let follows_members =
            ["ALL_NODES", "PART_NODES"].iter().any(|it| field("Flags").contains(it));
        match (hostlist::fold(&leaving), staying.is_empty()) {
            _ if leaving.is_empty() || follows_members => None,
            (leaving, true) => deleted(format!("which has only {leaving}")),
            (leaving, false) => Some(
                Diagnostic::warning(format!("reservation {name} would lose {leaving}"))
                    .with_hint("give it other nodes with `scontrol update reservation`"),
            ),
        }
    }
}
