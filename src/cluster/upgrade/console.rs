//! Slurm's commands for a run that lasts days, while controllers come and go.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::Result;
use futures::future::join_all;
use tokio::time::{sleep, timeout};

use crate::cluster::observe::{Queue, queue};
use crate::event::{Event, Events};
use crate::host::{Command, Session};

/// Control may have changed hands between a failure and the question whether Slurm answers.
const ATTEMPTS: usize = 3;
const PAUSE: Duration = Duration::from_secs(1);
const SSH_PATIENCE: Duration = Duration::from_secs(5);

pub struct Console {
    controllers: Vec<Session>,
    /// The one that answered last.
    current: AtomicUsize,
    events: Events,
}

impl Console {
    pub fn new(controllers: Vec<Session>, events: Events) -> Self {
        Self { controllers, current: AtomicUsize::new(0), events }
    }

    /// Waits out any outage. It fails only if `work` keeps failing while Slurm answers.
    pub async fn ask<T>(&self, work: impl AsyncFn(&Session) -> Result<T>) -> Result<T> {
        for _ in 1..ATTEMPTS {
            match work(self.session()).await {
                Err(error) => tracing::info!("asking again: {error:#}"),
                done => return done,
            }
            self.await_answer().await;
        }
        work(self.session()).await
    }

    pub async fn run(&self, command: &Command) -> Result<()> {
        self.ask(async |session| session.run(command).await?.check().map(drop)).await
    }

    pub async fn queue(&self) -> Result<Queue> {
        self.ask(async |session| Queue::read(session).await).await
    }

    /// `scontrol update`, for any number of nodes.
    pub async fn update(&self, nodes: &[&str], settings: &[&str]) -> Result<()> {
        match nodes.is_empty() {
            true => Ok(()),
            false => self.ask(async |it| queue::update_nodes(it, nodes, settings).await).await,
        }
    }

    /// The controllers that can be logged in to now. It waits until there is one.
    pub async fn reachable(&self) -> Vec<Session> {
        loop {
            let knocks = self.controllers.iter().map(async |session| {
                let answer = timeout(SSH_PATIENCE, session.query(&Command::new(["true"]))).await;
                answer.is_ok_and(|it| it.is_ok()).then(|| session.clone())
            });
            let found: Vec<_> = join_all(knocks).await.into_iter().flatten().collect();
            if !found.is_empty() {
                return found;
            }
            self.say_it_waits();
            sleep(PAUSE).await;
        }
    }

    fn session(&self) -> &Session {
        &self.controllers[self.current.load(Ordering::Relaxed) % self.controllers.len()]
    }

    async fn await_answer(&self) {
        let question = queue::command(&["scontrol", "show", "partition"]);
        loop {
            sleep(PAUSE).await;
            let asked = self.current.load(Ordering::Relaxed);
            if self.session().query(&question).await.is_ok_and(|it| it.succeeded()) {
                return;
            }
            self.current.fetch_max(asked + 1, Ordering::Relaxed);
            self.say_it_waits();
        }
    }

    fn say_it_waits(&self) {
        self.events.emit(Event::Progress { message: "Waiting for a controller to answer".into() });
    }
}
