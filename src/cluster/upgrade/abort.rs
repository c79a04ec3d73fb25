//! `upgrade --abort`: ends a rollout. The nodes that it has only drained go back into service.

use anyhow::{Result, bail};

use super::journal::Stage;
use super::roll::release;
use crate::cluster::drains;
use crate::cluster::run::{Outcome, Run};
use crate::cluster::site::Site;
use crate::slurm::hostlist;

impl Site {
    pub async fn abort_upgrade(&mut self) -> Result<Outcome> {
        let mut run = Run::open(self, "upgrade").await?;
        let result = run.leased(async |run| run.abort().await).await;
        run.close(result).await
    }
}

impl Run<'_> {
    async fn abort(&mut self) -> Result<()> {
        let mut journal = self.observe().await?.journal;
        if let Some(refusal) = journal.interruption() {
            bail!(refusal);
        }
        let Some(mut rollout) = journal.rollout.take() else {
            self.ledger.note("No rollout is under way.");
            return Ok(());
        };
        let console = self.console();
        let resumed = hostlist::fold(release::untouched(&console, &mut rollout.nodes).await?);
        rollout.nodes.retain(|_, entry| entry.stage != Stage::Done);
        for (name, entry) in
            rollout.nodes.iter().filter(|(_, it)| !matches!(it.stage, Stage::Failed(_)))
        {
            release::one(&console, name, entry, Some("aborted before the node was checked"))
                .await?;
        }
        journal.save(&self.controllers()?).await?;
        self.ledger.note("The rollout has ended.");
        if !resumed.is_empty() {
            self.ledger.note(format!("Back in service: {resumed}."));
        }
        if !rollout.nodes.is_empty() {
            self.ledger.note(format!(
                "Still drained, since their update had begun: {}. The next upgrade checks and resumes \
                 those whose reason starts with `{}`.",
                hostlist::fold(rollout.nodes.keys()),
                drains::ROLLOUT
            ));
        }
        Ok(())
    }
}
