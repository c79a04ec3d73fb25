//! Slurm's commands, while controllers come and go.

use std::cell::Cell;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use tokio::time::sleep;

use super::scontrol;
use crate::cluster::basics::NodeName;
use crate::cluster::state::Rows;
use crate::event::{Event, Events};
use crate::host::{self, Command, Session};
use crate::slurm::output::NodeRow;

/// Control may have changed hands between a failure and the question whether Slurm answers.
const ATTEMPTS: usize = 3;
const PAUSE: Duration = Duration::from_millis(500);

pub struct Console {
    controllers: Vec<Session>,
    /// The one that answered last.
    current: Cell<usize>,
    /// How long an outage may last. `None` waits out any.
    patience: Option<Duration>,
    events: Events,
}

impl Console {
    pub fn new(controllers: Vec<Session>, patience: Option<Duration>, events: Events) -> Self {
        Self { controllers, current: Cell::new(0), patience, events }
    }

    /// Fails if an outage lasts too long, or if `work` keeps failing while Slurm answers.
    pub async fn ask<T>(&self, work: impl AsyncFn(&Session) -> Result<T>) -> Result<T> {
        let deadline = self.patience.map(|patience| Instant::now() + patience);
        for _ in 1..ATTEMPTS {
            match work(self.session()?).await {
                Err(error) => tracing::info!("asking again: {error:#}"),
                done => return done,
            }
            self.await_answer(deadline).await?;
        }
        work(self.session()?).await
    }

    pub async fn run(&self, command: &Command) -> Result<()> {
        self.ask(async |session| super::run(session, command).await).await
    }

    pub async fn rows(&self) -> Result<Rows> {
        self.ask(async |session| scontrol::nodes(session).await).await
    }

    /// `scontrol update` of those nodes whose row passes the test now. Slurm cannot update on a
    /// condition, so each attempt looks right before. Returns the nodes that it has updated.
    pub async fn update(
        &self,
        nodes: &[NodeName],
        test: impl Fn(&NodeRow) -> bool,
        settings: &[&str],
    ) -> Result<Vec<NodeName>> {
        let update = async |session: &Session| {
            let rows = scontrol::nodes(session).await?;
            let due: Vec<_> =
                nodes.iter().filter(|name| rows.get(*name).is_some_and(&test)).cloned().collect();
            if !due.is_empty() {
                scontrol::update_nodes(session, &due, settings).await?;
            }
            Ok(due)
        };
        self.ask(update).await
    }

    pub fn session(&self) -> Result<&Session> {
        let index = self.current.get().checked_rem(self.controllers.len());
        Ok(&self.controllers[index.context("no controller is left")?])
    }

    async fn await_answer(&self, deadline: Option<Instant>) -> Result<()> {
        let question = scontrol::command(&["scontrol", "show", "partition"]);
        let mut lost_in_a_row = 0;
        loop {
            sleep(PAUSE).await;
            let asked = self.current.get();
            let answer = self.session()?.query(&question).await;
            let Err(error) = answer.and_then(|output| output.check().map(drop)) else {
                return Ok(());
            };
            lost_in_a_row = if host::is_lost(&error) { lost_in_a_row + 1 } else { 0 };
            if deadline
                .is_some_and(|at| Instant::now() >= at || lost_in_a_row >= self.controllers.len())
            {
                return Err(error);
            }
            self.current.set(self.current.get().max(asked + 1));
            self.events
                .emit(Event::Progress { message: "Waiting for a controller to answer".into() });
        }
    }
}
