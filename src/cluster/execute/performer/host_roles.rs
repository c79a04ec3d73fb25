//! Runs roles and playbooks on one host at a time, while other hosts are at other tasks.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, bail};

use super::Roles;
use crate::cluster::basics::HostName;
use crate::cluster::model::Cluster;
use crate::cluster::parts::roles;
use crate::cluster::plan::HostWork;
use crate::cluster::remote;
use crate::cluster::remote::scripts::{self, SystemAction};
use crate::diagnostic::Diagnostic;
use crate::engine::{Engine, Playbook, RolePlay, RoleUse};
use crate::event::{Event, Events, Sink, Status};
use crate::files;
use crate::host::Session;
use crate::sync::lock;
use crate::value::Map;

/// No version decides these roles. Days into a rollout, they could undo a newer apply.
const SKIPPED_TAGS: [&str; 3] = ["base", "users", "storage"];

pub struct HostRoleRunner {
    engine: Engine,
    plays: Vec<RolePlay>,
    own_playbook: Option<PathBuf>,
}

/// Keeps a host's last failure. Its tasks are not shown, since those of many hosts would overlap.
struct Listener {
    host: HostName,
    events: Events,
    task: Mutex<String>,
    failure: Mutex<Option<Diagnostic>>,
}

impl Sink for Listener {
    fn emit(&self, event: Event) {
        let mut task = lock(&self.task);
        match event {
            Event::TaskStarted { name, .. } => *task = name,
            Event::Result(result) => match (result.status, result.error, result.message) {
                (Status::Failed | Status::Unreachable, Some(mut error), _) => {
                    error.message.insert_str(0, &format!("{task}: "));
                    *lock(&self.failure) = Some(error);
                }
                (.., Some(message)) => {
                    self.events.emit(Event::Note { message: format!("{}: {message}", self.host) });
                }
                _ => {}
            },
            Event::Diagnostic(_) => self.events.emit(event),
            _ => {}
        }
    }
}

impl HostRoleRunner {
    pub fn new(engine: &Engine, cluster: &Cluster, roles: &Roles) -> Result<Self> {
        let mut plays = roles::plays(cluster, &roles.folders);
        plays.retain(|play| !play.tags.iter().any(|tag| SKIPPED_TAGS.contains(&&**tag)));
        let engine = engine.sibling(None, Arc::clone(engine.events()))?;
        Ok(Self { engine, plays, own_playbook: roles.own_playbook.clone() })
    }

    pub async fn run_roles(&self, host: &HostName, variables: Map) -> Result<()> {
        let own = self.plays.iter().filter(|play| play.hosts.contains(&host.untyped()));
        let plays: Vec<_> =
            own.map(|it| RolePlay { hosts: vec![host.untyped()], ..it.clone() }).collect();
        self.run(host, |engine| {
            engine.set_host_vars(host, variables);
            engine.load_roles(&plays)
        })
        .await
    }

    /// The admin's own work.
    pub async fn tend(&self, host: &HostName, session: &Session, work: HostWork) -> Result<()> {
        if work.updates_system {
            let update = scripts::system(SystemAction::Update);
            remote::run(session, &update).await.context("cannot update the system")?;
        }
        if let Some(path) = self.own_playbook.as_ref().filter(|_| work.runs_playbook) {
            self.run(host, |engine| engine.load(path)).await?;
        }
        if work.reboots {
            // Its job would end with it.
            remote::run(session, &scripts::system(SystemAction::AwaitSessions)).await?;
            self.run_built_in(host, "reboot", None).await?;
        }
        Ok(())
    }

    /// One that no part registers. With variables, it also gets the host's facts.
    pub async fn run_built_in(
        &self,
        host: &HostName,
        role: &str,
        variables: Option<Map>,
    ) -> Result<()> {
        let path: PathBuf = files::built_in(format!("roles/{role}"));
        let play = RolePlay {
            hosts: vec![host.untyped()],
            roles: vec![RoleUse { name_or_path: path.to_string_lossy().into(), place: None }],
            r#become: true,
            gather_facts: variables.is_some(),
            ..RolePlay::default()
        };
        self.run(host, |engine| {
            engine.set_host_vars(host, variables.unwrap_or_default());
            engine.load_roles(&[play])
        })
        .await
    }

    async fn run(
        &self,
        host: &HostName,
        load: impl FnOnce(&mut Engine) -> Result<Playbook>,
    ) -> Result<()> {
        let (task, failure) = Default::default();
        let events = Arc::clone(self.engine.events());
        let listener = Arc::new(Listener { host: host.clone(), events, task, failure });
        let mut engine = self.engine.sibling(Some(host), listener.clone())?;
        let playbook = load(&mut engine)?;
        engine.fleet().note_wait();
        engine.fleet().next_task();
        engine.run(&playbook).await?;
        if engine.exit_code() != 0 {
            let failure = lock(&listener.failure).take();
            bail!(failure.unwrap_or_else(|| Diagnostic::error("a task failed")));
        }
        Ok(())
    }
}
