//! Reads and sets the state of Slurm's nodes, partitions and jobs.

use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;

use crate::cluster::basics::NodeName;
use crate::cluster::state::{Queue, Rows};
use crate::host::{Command, Probe, Session};
use crate::slurm::hostlist;
use crate::slurm::output::{self, Ping};

/// Long enough for a client to give up on a dead primary and ask the backup.
const PATIENCE: Duration = Duration::from_secs(90);

pub fn command(words: &[&str]) -> Command {
    Command::new(words.iter().copied()).timeout(PATIENCE)
}

fn by_name(output: &str) -> Result<Rows> {
    Ok(output::parse_nodes(output)?.into_iter().map(|row| (row.name.clone().into(), row)).collect())
}

impl Queue {
    pub async fn read(session: &Session) -> Result<Self> {
        session.forget();
        Self::recall(session).await
    }

    /// As [`Self::read`], for a session whose cache is known to be fresh.
    pub async fn recall(session: &Session) -> Result<Self> {
        let commands =
            [output::NODES_COMMAND, output::PARTITIONS_COMMAND, output::JOBS_COMMAND].map(command);
        let seen = session.observe(&commands.clone().map(Probe::query)).await?;
        let [nodes, partitions, jobs] = commands;
        Ok(Self {
            nodes: by_name(&seen.query(&nodes)?.check()?.text())?,
            partitions: output::parse_partitions(&seen.query(&partitions)?.check()?.text())?,
            jobs: output::parse_jobs(&seen.query(&jobs)?.check()?.text())?,
            read_at: Timestamp::now(),
        })
    }
}

pub async fn nodes(session: &Session) -> Result<Rows> {
    by_name(&session.query(&command(output::NODES_COMMAND)).await?.check()?.text())
}

/// `scontrol update`, with settings such as `State=RESUME`.
pub async fn update_nodes(session: &Session, nodes: &[NodeName], settings: &[&str]) -> Result<()> {
    let update = command(&["scontrol", "update", &format!("NodeName={}", hostlist::fold(nodes))]);
    session.run(&update.args(settings.iter().copied())).await?.check()?;
    Ok(())
}

pub async fn ping(session: &Session) -> Result<Vec<Ping>> {
    output::parse_ping(&session.query(&command(output::PING_COMMAND)).await?.text())
}
