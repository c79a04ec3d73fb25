//! The update of one node that is empty and reserved, and the checks before it takes jobs again.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

use super::moves::foreign_reason;
use crate::cluster::checks;
use crate::cluster::config::Config;
use crate::cluster::goal::Goal;
use crate::cluster::model::short_name;
use crate::cluster::observe::{Observation, queue};
use crate::cluster::upgrade::console::Console;
use crate::cluster::upgrade::crew::Crew;
use crate::cluster::upgrade::journal::Entry;
use crate::cluster::upgrade::remote;
use crate::cluster::version::Version;
use crate::host::{Command, Session};
use crate::slurm::output::{self, NodeRow};
use crate::value::Map;

/// On the nodes whose GPUs are watched. It also compares the driver, its library and Fabric Manager.
const GPU_CHECK: &str = "/usr/local/sbin/slurmforge-gpu-check";

const POLL: Duration = Duration::from_millis(500);
const REGISTRATION_PATIENCE: Duration = Duration::from_secs(180);

pub struct Update {
    pub session: Session,
    pub entry: Entry,
    pub version: Version,
    pub moves_slurm: bool,
    /// For its roles.
    pub variables: Map,
    pub playbook: Option<PathBuf>,
    pub reboots: bool,
}

impl Update {
    fn name(&self) -> &str {
        short_name(self.session.host())
    }

    /// On success the node is resumed and still reserved, unless somebody else has it drained.
    pub async fn perform(&self, crew: &Crew, console: &Console) -> Result<()> {
        self.install(crew).await?;
        if let Some(playbook) = &self.playbook {
            crew.run_playbook(self.session.host(), playbook).await?;
        }
        if self.reboots {
            crew.reboot(self.session.host()).await?;
        }
        self.check_hardware(crew).await?;
        let row = self.register(console).await?;
        match (foreign_reason(&row, Some(&self.entry)), &self.entry.foreign_reason) {
            (None, _) => self.run_test_job(&row, console).await,
            (Some(_), Some(_)) => Ok(()),
            // It may be a health check that has found the update's fault.
            (Some(reason), None) => bail!("was drained during its update: {reason}"),
        }
    }

    /// All that a login host needs.
    pub async fn install(&self, crew: &Crew) -> Result<()> {
        if self.moves_slurm {
            let installed = self.session.run(&remote::packages("install", self.version)).await?;
            installed.check().with_context(|| format!("cannot install Slurm {}", self.version))?;
        } else {
            self.session.run(&remote::await_packages()).await?.check()?;
        }
        crew.run_roles(self.session.host(), self.variables.clone()).await
    }

    /// Against the node's own files, which may be newer than this run's.
    async fn check_hardware(&self, crew: &Crew) -> Result<()> {
        let host = self.session.host();
        let sessions = [(Arc::clone(host), self.session.clone())].into();
        let (seen, mut failures) = Observation::make(&crew.cluster, &sessions).await?;
        if let Some((_, error)) = failures.pop() {
            return Err(error);
        }
        let goal = Goal::restoring(&Config::on_disk(&seen.hosts[host]), &crew.cluster, &seen);
        if let Some((_, fault)) = checks::hardware::faulty(&crew.cluster, &seen, &goal).pop() {
            bail!(fault);
        }
        let gpu_check = Command::script(r#"[ ! -x "$1" ] || "$1""#, [GPU_CHECK]);
        self.session.query(&gpu_check).await?.check().map(drop)
    }

    /// Restarts slurmd, and returns the node as the controller sees that new process.
    async fn register(&self, console: &Console) -> Result<NodeRow> {
        let restart = Command::shell("systemctl stop slurmd && date +%s && systemctl start slurmd");
        let output = self.session.run(&restart).await?;
        let since: i64 = output.check().context("slurmd does not start")?.text().trim().parse()?;
        let is_new =
            |row: &NodeRow| row.slurmd_start_time.is_some_and(|at| at.as_second() >= since);
        let row = self.await_row(console, is_new).await?;
        let reason = row.reason.as_deref().unwrap_or_default();
        ensure!(!row.state.is_invalid(), "Slurm finds the node invalid: {reason}");
        let registered = row.version.as_deref().unwrap_or_default();
        ensure!(
            Version::of_package(registered).is_some_and(|it| self.version.admits(it)),
            "slurmd has registered as version {registered}, not {}",
            self.version
        );
        Ok(row)
    }

    async fn run_test_job(&self, row: &NodeRow, console: &Console) -> Result<()> {
        // Asked afresh at each attempt, so that it never clears a drain that came in between.
        let resume = async |controller: &Session| {
            let row = row_of(controller, self.name()).await?;
            match row.state.can_resume() && foreign_reason(&row, Some(&self.entry)).is_none() {
                true => queue::update_nodes(controller, &[self.name()], &["State=RESUME"]).await,
                false => Ok(()),
            }
        };
        console.ask(resume).await?;
        self.await_row(console, |row| row.state.is_responding()).await?;
        if row.partitions.is_empty() {
            return Ok(());
        }
        let gpus: u64 = row.gres.iter().filter(|it| it.name == "gpu").map(|it| it.count).sum();
        let job = Command::script(
            include_str!("../scripts/test_job.sh"),
            [self.name(), &gpus.to_string()],
        )
        .args(&row.partitions);
        let run = async |_: &Session| self.session.run(&job).await?.check().map(drop);
        console.ask(run).await.context("the test job failed")?;
        // Slurm keeps a reservation until its last job has completed.
        let row = self.await_row(console, |row| !row.state.is_busy()).await?;
        ensure!(
            !row.state.has_drain(),
            "was drained after its test job: {}",
            row.reason.unwrap_or_default()
        );
        Ok(())
    }

    /// Time in which no controller answers does not count.
    async fn await_row(
        &self,
        console: &Console,
        is_ready: impl Fn(&NodeRow) -> bool,
    ) -> Result<NodeRow> {
        let mut waited = Duration::ZERO;
        loop {
            let started = Instant::now();
            let row = console.ask(async |it| row_of(it, self.name()).await).await?;
            if is_ready(&row) {
                return Ok(row);
            }
            ensure!(
                waited < REGISTRATION_PATIENCE,
                "slurmd does not report in: the node is {}",
                row.state
            );
            tokio::time::sleep((waited / 10).max(POLL)).await;
            waited += started.elapsed().min(REGISTRATION_PATIENCE / 8);
        }
    }
}

async fn row_of(controller: &Session, name: &str) -> Result<NodeRow> {
    let output = controller.query(&queue::command(output::NODES_COMMAND).arg(name)).await?;
    output::parse_nodes(&output.check()?.text())?.pop().context("Slurm does not know the node")
}
