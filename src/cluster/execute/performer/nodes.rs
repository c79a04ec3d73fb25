//! The steps that read and set the state of nodes.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use itertools::Itertools;

use super::{Outcomes, Performer};
use crate::cluster::basics::{Action, Daemon, NodeName, drains};
use crate::cluster::checks::{Proposal, Target};
use crate::cluster::plan::Registration;
use crate::cluster::remote::{scontrol, scripts};
use crate::cluster::state::{Record, Rows};
use crate::host::Session;
use crate::slurm::output::NodeRow;

const POLL: Duration = Duration::from_millis(100);

/// After this, a node that should have heard of a reconfigure is told itself.
const NUDGE_AFTER: Duration = Duration::from_secs(15);

/// Longer than the 20 seconds for which slurmd waits for a missing device.
const REGISTRATION_PATIENCE: Duration = Duration::from_secs(60);

impl Performer<'_> {
    pub(super) async fn drain(&self, nodes: &[NodeName], reason: &str) -> Result<Outcomes> {
        let settings = ["State=DRAIN", &format!("Reason={reason}")];
        let drained =
            self.console().update(nodes, |row| !drains::is_out_by_hand(row), &settings).await?;
        Ok(self.changed(&drained))
    }

    pub(super) async fn resume(&self, nodes: &[NodeName]) -> Result<Outcomes> {
        let hosts = nodes.iter().zip(self.cluster.hosts_of(nodes));
        let nodes =
            hosts.filter(|(_, host)| !self.results.has_dropped(host)).map(|(node, _)| node.clone());
        Ok(self.changed(&self.return_to_service(&nodes.collect_vec(), drains::may_resume).await?))
    }

    pub(super) async fn restore_reasons(&self) -> Result<Outcomes> {
        // Only a change that an earlier round began can have made nodes invalid that now are not.
        if !self.checked.seen.record.as_ref().is_some_and(Record::is_unfinished) {
            return Ok(Vec::new());
        }
        let (before, rows) =
            (self.checked.seen.reasons_before_change(), self.console().rows().await?);
        let is_restore = matches!(self.checked.target, Target::LastProven);
        let is_overwritten =
            |row: &NodeRow| drains::is_out_by_change(row, before.get(&*row.name), is_restore);
        let overwritten = rows.iter().filter(|(_, row)| is_overwritten(row));
        let mut outcomes = Vec::new();
        for (reason, nodes) in
            overwritten.map(|(name, _)| (before.get(name), name.clone())).into_group_map()
        {
            outcomes.extend(match reason {
                Some(reason) => self.drain(&nodes, reason).await?,
                None => self.changed(&self.return_to_service(&nodes, is_overwritten).await?),
            });
        }
        Ok(outcomes)
    }

    pub(super) async fn verify(&self, registrations: &[Registration]) -> Result<Outcomes> {
        let console = self.console().session()?.host().clone();
        let outcomes = self.await_registrations(registrations).await;
        match outcomes.context("no controller answers") {
            Ok(mut outcomes) => {
                let (_, proof) =
                    futures::join!(self.wake_steps(registrations), self.prove_accounting());
                let failure = proof.err();
                outcomes.extend(failure.map(|error| (console.into(), Err(error))));
                Ok(outcomes)
            }
            Err(error) => Ok(vec![(console.into(), Err(error))]),
        }
    }

    /// Those that asked to start before their nodes had registered. A failure costs only time.
    async fn wake_steps(&self, registrations: &[Registration]) {
        let Proposal { cluster, seen, .. } = **self.checked;
        let has_jobs = seen.queue.as_ref().is_none_or(|queue| queue.running_jobs() > 0);
        if has_jobs && !registrations.is_empty() {
            let entrances = cluster.members.iter().filter(|it| cluster.is_entrance(it));
            let hosts = registrations.iter().map(|it| &it.host).chain(entrances.map(|it| &it.host));
            self.run(hosts.unique(), &scripts::wake_steps()).await;
        }
    }

    /// slurmctld runs on without its database, and only keeps the records for a while.
    async fn prove_accounting(&self) -> Result<()> {
        let Proposal { seen, goal, target, .. } = &**self.checked;
        if !(goal.replaces_config()
            && target.is_asked_for()
            && seen.accounting.is_some()
            && goal.config.files.slurm.uses_slurmdbd())
        {
            return Ok(());
        }
        let question = scontrol::command(&["sacctmgr", "--noheader", "show", "cluster"]);
        let ask = async |session: &Session| session.query(&question).await?.check().map(drop);
        self.console().ask(ask).await.context("slurmdbd cannot be reached with the new files")
    }

    pub(super) fn changed(&self, nodes: &[NodeName]) -> Outcomes {
        self.cluster.hosts_of(nodes).into_iter().map(|host| (host, Ok(true))).collect()
    }

    /// A resumed node counts as not responding until the controller has heard from it.
    async fn return_to_service(
        &self,
        nodes: &[NodeName],
        test: impl Fn(&NodeRow) -> bool,
    ) -> Result<Vec<NodeName>> {
        let resumed = self.console().update(nodes, test, &["State=RESUME"]).await?;
        self.await_answers(&resumed).await.map(|()| resumed)
    }

    /// The rows once they are settled, or as they are at `until`.
    async fn await_rows(&self, until: Instant, is_settled: impl Fn(&Rows) -> bool) -> Result<Rows> {
        let started = Instant::now();
        loop {
            let rows = self.console().rows().await?;
            if is_settled(&rows) || Instant::now() >= until {
                return Ok(rows);
            }
            tokio::time::sleep((started.elapsed() / 10).max(POLL)).await;
        }
    }

    async fn await_registrations(&self, registrations: &[Registration]) -> Result<Outcomes> {
        let started = Instant::now();
        let before = self.checked.seen.reasons_before_change();
        let has_turned_invalid = |row: &NodeRow| {
            row.state.is_invalid()
                && !before.get(&*row.name).is_some_and(|it| drains::is_about_registration(it))
        };
        let has_registered = |registration: &Registration, rows: &Rows| {
            let name = registration.host.node_name();
            let earlier = self.checked.seen.row(&name).filter(|_| registration.is_fresh);
            let earlier = earlier.and_then(|row| row.slurmd_start_time);
            rows.get(&name).is_some_and(|row| {
                let is_new = row.slurmd_start_time.is_some_and(|at| Some(at) != earlier);
                has_turned_invalid(row) || (is_new && row.state.is_responding())
            })
        };
        let expected =
            registrations.iter().filter(|it| !self.results.has_dropped(&it.host)).collect_vec();
        let missing = |rows: &Rows| {
            let missing = expected.iter().filter(|it| !has_registered(it, rows));
            missing.map(|it| &it.host).collect_vec()
        };
        let is_settled = |rows: &Rows| missing(rows).is_empty();
        let rows = self.await_rows(started + NUDGE_AFTER, is_settled).await?;
        let reload = self.scripts().daemon(Daemon::Slurmd, Action::Reload);
        let late = missing(&rows);
        let rows = if late.is_empty() {
            rows
        } else {
            let nudged = self.run(late, &reload).await;
            match nudged.iter().any(|(_, outcome)| outcome.is_ok()) {
                true => self.await_rows(Instant::now() + REGISTRATION_PATIENCE, is_settled).await?,
                false => rows,
            }
        };
        let explain = self.scripts().explain(Daemon::Slurmd, started.elapsed().as_secs() + 10);
        let mut outcomes = self
            .on(missing(&rows), async |session| {
                let said = session.query(&explain).await?.text().into_owned();
                Err(anyhow!("slurmd has not registered with the controller\n{said}"))
            })
            .await;
        for Registration { host, .. } in expected {
            let row = rows.get(&host.node_name()).filter(|row| has_turned_invalid(row));
            let reason = row.map(|row| row.reason.as_deref().unwrap_or_default());
            outcomes.extend(
                reason.map(|it| (host.clone(), Err(anyhow!("Slurm finds the node invalid: {it}")))),
            );
        }
        Ok(outcomes)
    }

    /// A controller that has just taken control knows no idle node's state until it hears from it.
    pub(super) async fn await_nodes_that_answered(&self) -> Result<()> {
        let seen = self.checked.seen;
        let reached = seen.reached(self.cluster.nodes()).map(|(node, _)| node.name.clone());
        let answered =
            reached.filter(|name| seen.row(name).is_some_and(|row| row.state.is_responding()));
        self.await_answers(&answered.collect_vec()).await
    }

    async fn await_answers(&self, names: &[NodeName]) -> Result<()> {
        let answers =
            |rows: &Rows, name: &NodeName| rows.get(name).is_none_or(|it| it.state.is_responding());
        let all_answer = |rows: &Rows| names.iter().all(|name| answers(rows, name));
        if !names.is_empty() {
            self.await_rows(Instant::now() + REGISTRATION_PATIENCE, all_answer).await?;
        }
        Ok(())
    }
}
