//! The steps that read and set the state of nodes.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use indexmap::IndexMap;
use itertools::Itertools;

use super::{Executor, Outcomes, act};
use crate::cluster::daemon::Daemon;
use crate::cluster::drains;
use crate::cluster::model::short_name;
use crate::cluster::observe::queue;
use crate::cluster::plan::{Action, Host, Registration};
use crate::host;
use crate::slurm::output::NodeRow;

const POLL: Duration = Duration::from_millis(100);

/// After this, a node that should have heard of a reconfigure is told itself.
const NUDGE_AFTER: Duration = Duration::from_secs(15);

/// Longer than the 20 seconds for which slurmd waits for a missing device.
const REGISTRATION_PATIENCE: Duration = Duration::from_secs(60);

type Rows = IndexMap<String, NodeRow>;

impl Executor<'_> {
    /// Asks until a controller answers, since control may be changing hands.
    async fn rows(&self) -> Result<Rows> {
        let deadline = Instant::now() + Duration::from_secs(self.takeover_seconds());
        loop {
            match queue::nodes(self.console()?).await {
                Err(error) if !host::is_lost(&error) && Instant::now() < deadline => {
                    tracing::info!("no controller answers yet: {error:#}");
                    tokio::time::sleep(POLL * 5).await;
                }
                other => return other,
            }
        }
    }

    /// The rows once they are settled, or as they are at `until`.
    async fn await_rows(&self, until: Instant, is_settled: impl Fn(&Rows) -> bool) -> Result<Rows> {
        let started = Instant::now();
        loop {
            let rows = self.rows().await?;
            if is_settled(&rows) || Instant::now() >= until {
                return Ok(rows);
            }
            tokio::time::sleep((started.elapsed() / 10).max(POLL)).await;
        }
    }

    pub(super) async fn verify(&self, registrations: &[Registration]) -> Result<Outcomes> {
        let console = Arc::clone(self.console()?.host());
        match self.await_registrations(registrations).await {
            Err(error) => Ok(vec![(console, Err(error.context("no controller answers")))]),
            outcomes => outcomes,
        }
    }

    async fn await_registrations(&self, registrations: &[Registration]) -> Result<Outcomes> {
        let started = Instant::now();
        let expected =
            registrations.iter().filter(|it| !self.ledger.has_dropped(&it.host)).collect_vec();
        let missing = |rows: &Rows| {
            let missing = expected.iter().filter(|it| !self.has_registered(it, rows));
            missing.map(|it| &it.host).collect_vec()
        };
        let is_settled = |rows: &Rows| missing(rows).is_empty();
        let rows = self.await_rows(started + NUDGE_AFTER, is_settled).await?;
        let reload = self.daemon_command(Daemon::Slurmd, Action::Reload);
        let late = missing(&rows);
        let rows = if late.is_empty() {
            rows
        } else {
            let nudged = self.on(late, async |session| act(session, &reload).await).await;
            match nudged.iter().any(|(_, outcome)| outcome.is_ok()) {
                true => self.await_rows(Instant::now() + REGISTRATION_PATIENCE, is_settled).await?,
                false => rows,
            }
        };
        let explain = self.explanation(Daemon::Slurmd, started.elapsed().as_secs() + 10);
        let mut outcomes = self
            .on(missing(&rows), async |session| {
                let said = session.query(&explain).await?.text().into_owned();
                Err(anyhow!("slurmd has not registered with the controller\n{said}"))
            })
            .await;
        for Registration { host, .. } in expected {
            let row = rows.get(short_name(host)).filter(|row| self.has_turned_invalid(row));
            let reason = row.map(|row| row.reason.as_deref().unwrap_or_default());
            outcomes.extend(
                reason.map(|it| {
                    (Arc::clone(host), Err(anyhow!("Slurm finds the node invalid: {it}")))
                }),
            );
        }
        Ok(outcomes)
    }

    fn has_registered(&self, registration: &Registration, rows: &Rows) -> bool {
        let name = short_name(&registration.host);
        let before = self.seen.queue.as_ref().and_then(|queue| queue.nodes.get(name));
        let before = before.filter(|_| registration.is_fresh).and_then(|row| row.slurmd_start_time);
        rows.get(name).is_some_and(|row| {
            let is_new = row.slurmd_start_time.is_some_and(|at| Some(at) != before);
            self.has_turned_invalid(row) || (is_new && row.state.is_responding())
        })
    }

    fn has_turned_invalid(&self, row: &NodeRow) -> bool {
        let before = self.record.reasons_before_change.as_ref().and_then(|it| it.get(&row.name));
        row.state.is_invalid()
            && !before.is_some_and(|reason| drains::is_about_registration(reason))
    }

    async fn update(&self, nodes: &[&str], settings: &[&str]) -> Result<()> {
        match nodes.is_empty() {
            true => Ok(()),
            false => queue::update_nodes(self.console()?, nodes, settings).await,
        }
    }

    /// Of `hosts`, those whose row passes the test now. An admin may have been quicker.
    async fn those<'h>(
        &self,
        hosts: &'h [Host],
        test: fn(&NodeRow) -> bool,
    ) -> Result<Vec<&'h Host>> {
        let rows = self.rows().await?;
        let hosts = hosts.iter().filter(|host| !self.ledger.has_dropped(host));
        Ok(hosts.filter(|host| rows.get(short_name(host)).is_some_and(test)).collect())
    }

    pub(super) async fn drain(&self, nodes: &[Host], reason: &str) -> Result<Outcomes> {
        let hosts = self.those(nodes, drains::may_drain).await?;
        let names = hosts.iter().map(|host| short_name(host)).collect_vec();
        self.update(&names, &["State=DRAIN", &format!("Reason={reason}")]).await?;
        Ok(hosts.into_iter().map(|host| (Arc::clone(host), Ok(true))).collect())
    }

    pub(super) async fn resume(&self, nodes: &[Host]) -> Result<Outcomes> {
        let hosts = self.those(nodes, |row| drains::is_own(row) && row.state.can_resume()).await?;
        let names = hosts.iter().map(|host| short_name(host)).collect_vec();
        self.return_to_service(&names).await?;
        Ok(hosts.into_iter().map(|host| (Arc::clone(host), Ok(true))).collect())
    }

    /// A resumed node counts as not responding until the controller has heard from it.
    async fn return_to_service(&self, names: &[&str]) -> Result<()> {
        self.update(names, &["State=RESUME"]).await?;
        self.await_answers(names).await
    }

    /// A controller that has just taken control knows no idle node's state until it hears from it.
    pub(super) async fn await_nodes_that_answered(&self) -> Result<()> {
        let rows = self.seen.queue.as_ref().map(|queue| &queue.nodes);
        let reached = self.seen.reached(self.cluster.nodes()).map(|(node, _)| &*node.name);
        let answered = reached.filter(|name| {
            rows.and_then(|rows| rows.get(*name)).is_some_and(|row| row.state.is_responding())
        });
        self.await_answers(&answered.collect_vec()).await
    }

    async fn await_answers(&self, names: &[&str]) -> Result<()> {
        let answers =
            |rows: &Rows, name: &str| rows.get(name).is_none_or(|it| it.state.is_responding());
        let all_answer = |rows: &Rows| names.iter().all(|name| answers(rows, name));
        if !names.is_empty() {
            self.await_rows(Instant::now() + REGISTRATION_PATIENCE, all_answer).await?;
        }
        Ok(())
    }

    pub(super) async fn restore_reasons(&self) -> Result<Outcomes> {
        // Only a change that an earlier plan began can have made nodes invalid that now are not.
        let earlier = self.seen.record.as_ref().and_then(|it| it.reasons_before_change.as_ref());
        let Some(before) = earlier else { return Ok(Vec::new()) };
        let rows = self.rows().await?;
        let overwritten = rows.values().filter(|row| {
            let reason = row.reason.as_ref().filter(|it| drains::is_about_registration(it));
            reason.is_some() && reason != before.get(&row.name) && row.state.can_resume()
        });
        let by_reason = overwritten.map(|row| (before.get(&row.name), &*row.name)).into_group_map();
        for (reason, names) in &by_reason {
            match reason {
                Some(reason) => {
                    self.update(names, &["State=DRAIN", &format!("Reason={reason}")]).await?
                }
                None => self.return_to_service(names).await?,
            }
        }
        let names: std::collections::HashSet<_> = by_reason.into_values().flatten().collect();
        let restored = self.cluster.nodes().filter(|node| names.contains(&*node.name));
        Ok(restored.map(|node| (Arc::clone(&node.host), Ok(true))).collect())
    }
}
