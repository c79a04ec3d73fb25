//! What Slurm itself reports.

use std::time::Duration;

use anyhow::Result;
use indexmap::IndexMap;

use crate::host::{Command, Probe, Session};
use crate::slurm::hostlist;
use crate::slurm::output::{self, Job, NodeRow, Ping};

/// Long enough for a client to give up on a dead primary and ask the backup.
const PATIENCE: Duration = Duration::from_secs(90);

#[derive(Clone, Debug, Default)]
pub struct Queue {
    pub nodes: IndexMap<String, NodeRow>,
    pub jobs: Vec<Job>,
}

pub fn command(words: &[&str]) -> Command {
    Command::new(words.iter().copied()).timeout(PATIENCE)
}

fn by_name(output: &str) -> Result<IndexMap<String, NodeRow>> {
    Ok(output::parse_nodes(output)?.into_iter().map(|row| (row.name.clone(), row)).collect())
}

impl Queue {
    pub async fn read(session: &Session) -> Result<Self> {
        session.forget();
        Self::recall(session).await
    }

    /// As [`Self::read`], for a session whose cache is known to be fresh.
    pub(super) async fn recall(session: &Session) -> Result<Self> {
        let [nodes, jobs] = [output::NODES_COMMAND, output::JOBS_COMMAND].map(command);
        let seen =
            session.observe(&[Probe::query(nodes.clone()), Probe::query(jobs.clone())]).await?;
        Ok(Self {
            nodes: by_name(&seen.query(&nodes)?.check()?.text())?,
            jobs: output::parse_jobs(&seen.query(&jobs)?.check()?.text())?,
        })
    }

    pub fn running_jobs(&self) -> usize {
        self.jobs.iter().filter(|job| !job.nodes.is_empty()).count()
    }
}

pub async fn nodes(session: &Session) -> Result<IndexMap<String, NodeRow>> {
    by_name(&session.query(&command(output::NODES_COMMAND)).await?.check()?.text())
}

/// `scontrol update`, with settings such as `State=RESUME`.
pub async fn update_nodes(session: &Session, nodes: &[&str], settings: &[&str]) -> Result<()> {
    let update = command(&["scontrol", "update", &format!("NodeName={}", hostlist::fold(nodes))]);
    session.run(&update.args(settings.iter().copied())).await?.check()?;
    Ok(())
}

pub async fn ping(session: &Session) -> Result<Vec<Ping>> {
    output::parse_ping(&session.query(&command(output::PING_COMMAND)).await?.text())
}
