//! The work on Slurm's database that is not part of the plan for its files and daemons.

use anyhow::Result;
use itertools::Itertools;

use super::{Run, Survey};
use crate::cluster::accounting::Pass;
use crate::cluster::lock::Lock;
use crate::diagnostic::Diagnostic;

impl Run<'_> {
    /// `--tags users` gives new users their associations, and `--prune` removes what has left.
    pub(super) async fn finish_accounting(
        &mut self,
        survey: &Survey,
        has_pursued: bool,
        prunes: bool,
        lock: Option<&Lock>,
    ) -> Result<()> {
        if !has_pursued && !self.site.engine.admits_tags(&["users".into()]) {
            return Ok(());
        }
        let Some(known) = &survey.seen.accounting else { return Ok(()) };
        let departed = self.site.cluster.accounting.departed(known).collect_vec();
        if !departed.is_empty() && !prunes {
            let more = departed.len().checked_sub(11).map(|it| format!(" and {} more", it + 1));
            let names = departed.iter().take(10).join(", ") + &more.unwrap_or_default();
            let message = format!("Slurm's database has what the inventory lacks: {names}");
            let hint = "add it to the inventory, or remove it with `apply --prune`";
            self.ledger.warn([Diagnostic::warning(message).with_hint(hint)]);
        }
        let passes = [(!has_pursued).then_some(Pass::All), prunes.then_some(Pass::Prune)];
        let steps = self.with_situation(survey, |situation| {
            passes
                .into_iter()
                .flatten()
                .filter_map(|it| situation.accounting(it, None))
                .collect_vec()
        });
        self.execute(survey, &steps, lock).await
    }
}
