//! The update of one node that is empty and reserved, and the checks before it takes jobs again.

use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

use super::host_roles::HostRoleRunner;
use super::{Outcomes, Performer};
use crate::cluster::basics::{Action, Daemon, NodeName, Version};
use crate::cluster::checks;
use crate::cluster::goal::Goal;
use crate::cluster::model::Cluster;
use crate::cluster::plan::NodeUpdate;
use crate::cluster::plan::upgrade::foreign_reason;
use crate::cluster::remote::scripts::{self, PackagesAction};
use crate::cluster::remote::{self, Console, NodeWatch};
use crate::cluster::state::{HostState, Observation};
use crate::host::{Command, Session};
use crate::slurm::output::NodeRow;
use crate::value::Map;

/// On the nodes whose GPUs are watched. It also compares the driver, its library and Fabric Manager.
const GPU_CHECK: &str = "/usr/local/sbin/slurmforge-gpu-check";

const REGISTRATION_PATIENCE: Duration = Duration::from_secs(180);

/// What all updates of one step share.
struct Shared {
    cluster: Arc<Cluster>,
    runner: HostRoleRunner,
    console: Console,
    version: Version,
    watch: Arc<NodeWatch>,
    /// Stop and start slurmd.
    restart: [Command; 2],
}

struct Update {
    shared: Rc<Shared>,
    order: NodeUpdate,
    name: NodeName,
    session: Session,
    /// For its roles.
    variables: Map,
}

impl Performer<'_> {
    pub(super) fn begin_updates(&mut self, updates: &[NodeUpdate]) -> Result<Outcomes> {
        let (cluster, version, variables) =
            (self.checked.cluster, self.checked.goal.version, self.variables());
        let shared = Rc::new(Shared {
            cluster: Arc::clone(self.cluster),
            runner: self.runner()?,
            console: Console::new(
                self.connections.controllers.clone(),
                None,
                Arc::clone(self.engine.events()),
            ),
            version,
            watch: Arc::clone(&self.connections.watch),
            restart: [Action::Stop, Action::Start]
                .map(|it| self.scripts().daemon(Daemon::Slurmd, it)),
        });
        for mut order in updates.iter().cloned() {
            let host = order.host.clone();
            let described = self.checked.seen.reached(cluster.member(&host)).next();
            let update = described.zip(self.session(&host).ok().cloned()).map(
                |((member, state), session)| {
                    order.installs_slurm = (order.installs_slurm || state.slurm_version.is_none())
                        && !member.software.is_unpackaged();
                    let updated = HostState {
                        slurm_version: Some(version),
                        is_vacant: true,
                        ..state.clone()
                    };
                    let (name, variables) = (member.name.clone(), variables.of(member, &updated));
                    Update { shared: Rc::clone(&shared), order, name, session, variables }
                },
            );
            self.connections.updates.spawn_local(async move {
                let perform = async { update.context("cannot be reached")?.perform().await };
                (host, perform.await)
            });
        }
        Ok(Vec::new())
    }
}

impl Update {
    /// On success the node is resumed and still reserved, unless somebody else has it drained.
    async fn perform(self) -> Result<()> {
        let Shared { runner, version, .. } = &*self.shared;
        let NodeUpdate { host, entry, installs_slurm, work } = &self.order;
        let packages = match installs_slurm {
            true => scripts::packages(PackagesAction::Install, *version),
            false => scripts::await_packages(),
        };
        remote::run(&self.session, &packages)
            .await
            .with_context(|| format!("cannot install Slurm {version}"))?;
        runner.run_roles(host, self.variables.clone()).await?;
        runner.tend(host, &self.session, *work).await?;
        self.check_hardware().await?;
        let row = self.register().await?;
        match (foreign_reason(&row, Some(entry)), &entry.foreign_reason) {
            (None, _) => self.run_test_job(&row).await,
            (Some(_), Some(_)) => Ok(()),
            // It may be a health check that has found the update's fault.
            (Some(reason), None) => bail!("was drained during its update: {reason}"),
        }
    }

    /// Against the node's own files, which may be newer than this run's.
    async fn check_hardware(&self) -> Result<()> {
        let (host, cluster) = (&self.order.host, &self.shared.cluster);
        let sessions = [(host.clone(), self.session.clone())].into();
        let (seen, mut failures) = Observation::make(cluster, &sessions).await?;
        if let Some((_, error)) = failures.pop() {
            return Err(error);
        }
        let goal = Goal::restoring(&seen.hosts[host].config(), cluster, &seen);
        if let Some((_, fault)) = checks::hardware::faulty(cluster, &seen, &goal).pop() {
            bail!(fault);
        }
        let gpu_check = Command::script(r#"[ ! -x "$1" ] || "$1""#, [GPU_CHECK]);
        self.session.query(&gpu_check).await?.check().map(drop)
    }

    /// Restarts slurmd, and returns the node as the controller sees that new process.
    async fn register(&self) -> Result<NodeRow> {
        let [stop, start] = &self.shared.restart;
        remote::run(&self.session, stop).await?;
        let clock = self.session.query(&Command::new(["date", "+%s"])).await?;
        let since: i64 = clock.check()?.text().trim().parse()?;
        remote::run(&self.session, start).await?;
        let is_new =
            |row: &NodeRow| row.slurmd_start_time.is_some_and(|at| at.as_second() >= since);
        let row = self.await_row(is_new).await?;
        let reason = row.reason.as_deref().unwrap_or_default();
        ensure!(!row.state.is_invalid(), "Slurm finds the node invalid: {reason}");
        let registered = row.version.as_deref().unwrap_or_default();
        ensure!(
            Version::of_package(registered).is_some_and(|it| self.shared.version.admits(it)),
            "slurmd has registered as version {registered}, not {}",
            self.shared.version
        );
        Ok(row)
    }

    async fn run_test_job(&self, row: &NodeRow) -> Result<()> {
        let is_ours = |row: &NodeRow| {
            row.state.can_resume() && foreign_reason(row, Some(&self.order.entry)).is_none()
        };
        self.shared
            .console
            .update(std::slice::from_ref(&self.name), is_ours, &["State=RESUME"])
            .await?;
        self.await_row(|row| row.state.is_responding()).await?;
        if row.partitions.is_empty() {
            return Ok(());
        }
        let gpus: u64 = row.gres.iter().filter(|it| it.name == "gpu").map(|it| it.count).sum();
        let job = scripts::test_job(&self.name, gpus, &row.partitions);
        let run = async |_: &Session| remote::run(&self.session, &job).await;
        self.shared.console.ask(run).await.context("the test job failed")?;
        // Slurm keeps a reservation until its last job has completed.
        let row = self.await_row(|row| !row.state.is_busy()).await?;
        ensure!(
            !row.state.has_drain(),
            "was drained after its test job: {}",
            row.reason.unwrap_or_default()
        );
        Ok(())
    }

    /// Time in which no controller answers does not count.
    async fn await_row(&self, is_ready: impl Fn(&NodeRow) -> bool) -> Result<NodeRow> {
        let mut waited = Duration::ZERO;
        loop {
            let started = Instant::now();
            let row = self.shared.watch.row(&self.shared.console, &self.name).await?;
            if is_ready(&row) {
                return Ok(row);
            }
            ensure!(
                waited < REGISTRATION_PATIENCE,
                "slurmd does not report in: the node is {}",
                row.state
            );
            waited += started.elapsed().min(REGISTRATION_PATIENCE / 8);
        }
    }
}
