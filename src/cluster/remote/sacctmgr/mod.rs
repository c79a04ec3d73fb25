//! Reads and edits the database through sacctmgr.

#[cfg(test)]
mod tests;

use anyhow::{Context, Result, bail};
use itertools::Itertools;

use super::scontrol::command;
use crate::diagnostic::Diagnostic;
use crate::host::{Command, Probe, Session};
use crate::slurm::accounting::{self, Book, Charge, Declared, Edit, Pass, commands};

/// The database of one cluster, as its host reaches it.
pub struct Database<'a> {
    pub session: &'a Session,
    pub cluster: &'a str,
    pub declared: &'a Declared,
}

impl Database<'_> {
    /// One round trip, which asks only for what the inventory has a say in.
    pub async fn read(&self) -> Result<Book> {
        self.session.forget();
        self.recall().await
    }

    /// As [`Self::read`], for a session whose cache is known to be fresh.
    pub async fn recall(&self) -> Result<Book> {
        let seen = self.session.observe(&self.probes()).await?;
        let [associations, qos, users] = self.listings().map(|command| match command {
            Some(command) => anyhow::Ok(seen.query(&command)?.check()?.text().into_owned()),
            None => Ok(String::new()),
        });
        Ok(Book::parse(&associations?, &qos?, &users?))
    }

    pub fn probes(&self) -> Vec<Probe> {
        self.listings().into_iter().flatten().map(Probe::query).collect()
    }

    fn listings(&self) -> [Option<Command>; 3] {
        self.declared.listings(self.cluster).map(|words| Some(command(&[]).args(words?)))
    }

    /// It looks again first: a new cluster's database could not be asked when the plan was made.
    pub async fn edit(&self, pass: Pass) -> Result<bool> {
        let edits = self.declared.edits(pass, &self.read().await?);
        if pass == Pass::Prune {
            self.prune(&edits).await?;
        } else {
            for command in commands(&edits, self.cluster) {
                self.run(&command).await?;
            }
        }
        Ok(!edits.is_empty())
    }

    /// Slurm cancels the jobs of what is removed. So it is first closed to new ones, and it stays
    /// for as long as it has any.
    async fn prune(&self, removals: &[Edit]) -> Result<()> {
        let known = self.read().await?;
        let departed = self.declared.departed(&known).collect_vec();
        for close in departed.iter().filter_map(|subject| known.closing(subject)) {
            self.run(&close.command(self.cluster)).await?;
        }
        let mut jobs = charges(self.session).await?;
        // Older releases lack this column, and take no lists.
        let started = self.session.query(&command(accounting::STARTED_CHARGES_COMMAND)).await?;
        accounting::add_started_charges(&mut jobs, &started.text());
        let busy = departed.iter().filter(|it| jobs.iter().any(|job| it.is_charged(job)));
        if let names @ [_, ..] = &busy.collect_vec()[..] {
            let message = format!("jobs are still charged to {}", names.iter().format(", "));
            bail!(Diagnostic::error(message).with_hint(
                "what left the inventory takes no new jobs. Prune again once these have ended."
            ));
        }
        for edit in known.in_removal_order(removals) {
            self.run(&edit.command(self.cluster)).await?;
        }
        Ok(())
    }

    async fn run(&self, words: &[String]) -> Result<()> {
        let command = command(&[]).args(words);
        self.session.run(&command).await?.check().with_context(|| command.to_string())?;
        Ok(())
    }
}

/// What the jobs in the queue are charged to.
pub async fn charges(session: &Session) -> Result<Vec<Charge>> {
    let output = session.query(&command(&["squeue", "-a", "-h", "-o", "%u|%a|%q"])).await?;
    Ok(accounting::parse_charges(&output.check()?.text()))
}
