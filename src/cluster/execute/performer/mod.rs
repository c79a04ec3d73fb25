//! What each step does on real hosts.

mod builds;
mod controllers;
mod host_roles;
mod network;
mod nodes;
mod tasks;
mod update;
mod upgrade;

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use futures::future::join_all;
use tokio::task::JoinSet;

use super::{HostResults, Outcomes};
use crate::cluster::basics::{Action, HostName, paths};
use crate::cluster::checks::Checked;
use crate::cluster::model::Cluster;
use crate::cluster::parts::roles;
use crate::cluster::plan::{Step, Write};
use crate::cluster::remote::sacctmgr::Database;
use crate::cluster::remote::scripts::{self, ReserveAction, Scripts};
use crate::cluster::remote::{self, Console, NodeWatch, Sessions};
use crate::engine::{Engine, Playbook};
use crate::host::{Body, Command, FileWrite, Precondition, Session};
use crate::slurm::site_files;
use crate::value::Map;

/// What a run keeps open.
#[derive(Default)]
pub struct Connections {
    /// Of the hosts that are in reach.
    pub sessions: Sessions,
    /// Of every controller, since one that is down may come back.
    pub controllers: Vec<Session>,
    /// The nodes' updates that are under way.
    pub updates: JoinSet<(HostName, Result<()>)>,
    pub watch: Arc<NodeWatch>,
}

/// What hosts run besides steps.
pub struct Roles {
    /// `None` for a command that is not to run them on all hosts together.
    pub playbook: Option<Playbook>,
    /// Where the site's own roles are looked for.
    pub folders: Vec<PathBuf>,
    /// `upgrade --run`.
    pub own_playbook: Option<PathBuf>,
}

pub struct Performer<'a> {
    pub checked: &'a Checked<'a>,
    pub cluster: &'a Arc<Cluster>,
    pub engine: &'a mut Engine,
    pub roles: &'a Roles,
    pub connections: &'a mut Connections,
    pub results: &'a mut HostResults,
}

impl<'a> Performer<'a> {
    pub async fn perform(&mut self, step: &Step) -> Result<Outcomes> {
        let cluster = self.checked.cluster;
        Ok(match step {
            Step::Roles(hosts) => self.run_roles(hosts).await?,
            Step::OpenFirewalls(openings) => self.open_firewalls(openings).await,
            Step::TestConnections(connections) => self.test_connections(connections).await,
            Step::Write { path, writes } => {
                let by_host: HashMap<_, _> = writes.iter().map(|it| (&*it.host, it)).collect();
                let hosts = writes.iter().map(|write| &write.host);
                self.on(hosts, async |session| {
                    write(session, path, by_host[&**session.host()]).await
                })
                .await
            }
            Step::Remove { path, hosts } => {
                self.run(hosts, &Command::new(["rm", "-f", "--", path.as_str()])).await
            }
            Step::Service { daemon, action, hosts } => {
                let outcomes = self.run(hosts, &self.scripts().daemon(*daemon, *action)).await;
                let is_change = !matches!(action, Action::Await | Action::AwaitBacklog);
                outcomes.into_iter().map(|(host, it)| (host, it.map(|_| is_change))).collect()
            }
            Step::Task { task, hosts } => self.task(task, hosts).await?,
            Step::Stamp { owner, stamp } => self.stamp(owner, stamp).await,
            Step::AdoptDatabase { owner, dbd } => self.adopt_database(owner, dbd).await,
            Step::StartIfShared { host, owner } => self.start_if_shared(host, owner).await,
            Step::UpdatePartitions { controller, updates } => {
                for update in updates {
                    self.console().run(&Command::new(update.command())).await?;
                }
                vec![(controller.clone(), Ok(true))]
            }
            Step::Drain { nodes, reason } => self.drain(nodes, reason).await?,
            Step::Resume(nodes) => self.resume(nodes).await?,
            Step::Reserve(nodes) | Step::Unreserve(nodes) => {
                let action = if matches!(step, Step::Reserve(_)) {
                    ReserveAction::Add
                } else {
                    ReserveAction::Remove
                };
                self.console().run(&scripts::reservations(action, nodes)).await?;
                self.changed(nodes)
            }
            Step::ReserveLater(nodes) => {
                self.console().run(&scripts::later_reservations(nodes)).await?;
                self.changed(&nodes.iter().map(|(node, _)| node.clone()).collect::<Vec<_>>())
            }
            Step::Update(updates) => self.begin_updates(updates)?,
            Step::Verify(registrations) => self.verify(registrations).await?,
            Step::RestoreReasons => self.restore_reasons().await?,
            Step::Account { dbd, pass, .. } => {
                let (cluster, declared) = (&cluster.name.value, &cluster.accounting);
                self.on([dbd], async |session| {
                    Database { session, cluster, declared }.edit(*pass).await
                })
                .await
            }
            // These are the executor's own.
            Step::Tell(_) | Step::Record(_) | Step::SaveJournal(_) | Step::Updated { .. } => {
                Vec::new()
            }
        })
    }

    async fn run_roles(&mut self, hosts: &[HostName]) -> Result<Outcomes> {
        let (checked, variables) = (self.checked, self.variables());
        let due: HashSet<_> = hosts.iter().filter(|it| !self.results.has_dropped(it)).collect();
        for member in checked.cluster.members.iter().filter(|it| checked.limit.admits(it)) {
            match checked.seen.hosts.get(&member.host).filter(|_| due.contains(&member.host)) {
                Some(host) => self.engine.set_host_vars(&member.host, variables.of(member, host)),
                None => self.engine.exclude(&member.host),
            }
        }
        self.engine.run(self.roles.playbook.as_ref().context("the roles are not loaded")?).await?;
        let failed = hosts.iter().filter(|host| self.engine.has_failed(host)).cloned();
        self.results.note_roles(self.engine.recap().clone(), failed);
        Ok(Vec::new())
    }

    fn variables(&self) -> roles::Variables<'a> {
        let checked = self.checked;
        roles::Variables::new(checked.cluster, checked.seen, &checked.goal, &checked.secrets)
    }

    fn variables_of(&self, host: &HostName) -> Result<Map> {
        let described = self.checked.seen.reached(self.checked.cluster.member(host)).next();
        let (member, state) = described.context("cannot be described")?;
        Ok(self.variables().of(member, state))
    }

    fn scripts(&self) -> Scripts<'a> {
        Scripts::of(self.checked)
    }

    fn session(&self, host: &HostName) -> Result<&Session> {
        self.connections.sessions.get(host).context("cannot be reached")
    }

    /// It waits for as long as a backup may take to notice that the primary is gone.
    fn console(&self) -> Console {
        let hosts = self.checked.seen.consoles(self.checked.cluster);
        let sessions =
            hosts.filter(|it| !self.results.has_dropped(it)).filter_map(|it| self.session(it).ok());
        let patience = Duration::from_secs(self.scripts().takeover_seconds());
        Console::new(sessions.cloned().collect(), Some(patience), Arc::clone(self.engine.events()))
    }

    /// Works on all the hosts at once, except those that have dropped out.
    async fn on<'h, T>(
        &self,
        hosts: impl IntoIterator<Item = &'h HostName>,
        work: impl AsyncFn(&Session) -> Result<T>,
    ) -> Vec<(HostName, Result<T>)> {
        let hosts = hosts.into_iter().filter(|host| !self.results.has_dropped(host));
        let sessions = hosts.filter_map(|host| self.connections.sessions.get_key_value(host));
        join_all(sessions.map(async |(host, session)| (host.clone(), work(session).await))).await
    }

    async fn run<'h>(
        &self,
        hosts: impl IntoIterator<Item = &'h HostName>,
        command: &Command,
    ) -> Outcomes {
        self.on(hosts, async |session| act(session, command).await).await
    }
}

async fn act(session: &Session, command: &Command) -> Result<bool> {
    remote::run(session, command).await.map(|()| true)
}

/// For a secret's folder, which may be new, or removed by hand.
async fn make_folder_of(session: &Session, path: &str, owner: &str) -> Result<()> {
    let script = r#"[ -d "${1%/*}" ] || install -d -m 700 -o "$2" -g "$2" "${1%/*}""#;
    remote::run(session, &Command::script(script, [path, owner])).await
}

async fn write(session: &Session, path: &str, Write { before, after, .. }: &Write) -> Result<bool> {
    let mut file = FileWrite::new(path, Body::Bytes(Arc::clone(&after.content)))
        .owned_by(&after.owner, &after.group)
        .with_mode(after.mode);
    match (path, before) {
        (paths::MEMBER | paths::MUNGE_KEY, None) => {
            make_folder_of(session, path, &after.owner).await?
        }
        (_, None) if path.strip_prefix(site_files::FOLDER).is_some_and(|it| it.contains('/')) => {
            let script = r#"umask 022 && mkdir -p -- "${1%/*}""#;
            remote::run(session, &Command::script(script, [path])).await?
        }
        // The rest of this file is the admin's.
        (paths::ETC_HOSTS, Some(before)) => {
            file.precondition =
                Precondition::Checksum(Body::Bytes(Arc::clone(&before.content)).checksum());
            file.allow_in_place = true;
        }
        _ => {}
    }
    session.put(&file).await?;
    Ok(true)
}
