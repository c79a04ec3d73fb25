//! An inventory's cluster, and what can be done with it before any host is changed.

use std::collections::BTreeMap;
use std::future::pending;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use itertools::Itertools;
use tokio::time::sleep;

use super::substitute::Testbed;
use crate::cluster::basics::{Config, Hardware, HostName, NodeName, Parsed, Processors, paths};
use crate::cluster::checks::Blueprint;
use crate::cluster::goal::layout::{Kept, Layout};
use crate::cluster::goal::site_files::unfit_programs;
use crate::cluster::goal::{Departed, Goal, Request, Secrets, Templates, lint};
use crate::cluster::model::{Cluster, Limit};
use crate::cluster::parts::roles;
use crate::cluster::remote::{Sessions, failure};
use crate::cluster::state::Observation;
use crate::diagnostic::{Diagnostic, Diagnostics, Place};
use crate::engine::{Engine, Playbook};
use crate::event::Event;
use crate::host::Session;
use crate::inventory::folders_beside;
use crate::slurm::{File, findings_of_likeliest, site_files};
use crate::variables::Sources;

/// Slurm's commands may try a controller for a minute before they give up.
const SILENT_WAIT: Duration = Duration::from_secs(10);

pub struct Site {
    pub(super) engine: Engine,
    pub(super) cluster: Arc<Cluster>,
    pub(super) limit: Limit,
    templates: Arc<Templates>,
    new_secrets: Secrets,
    /// Where the site's own roles and templates are looked for.
    pub(super) folders: Vec<PathBuf>,
    pub(super) testbed: Option<Testbed>,
}

/// The hosts that could not be reached or described, each with the reason.
pub type Absent = Vec<(HostName, Diagnostic)>;

impl Site {
    pub fn new(engine: Engine, sources: &[PathBuf], mut testbed: Option<Testbed>) -> Result<Self> {
        let mut found = Diagnostics::default();
        let (inventory, templar) = (engine.inventory(), engine.templar());
        let scope_of = &|host: &str| engine.scope(host);
        let variables = Sources { inventory, templar, scope_of, is_sample: false };
        let cluster = match &mut testbed {
            Some(testbed) => testbed.read(&variables, &mut found)?,
            None => crate::cluster::parts::read(&variables, &mut found)?,
        };
        let folders =
            sources.iter().flat_map(|source| folders_beside(source)).unique().collect_vec();
        let scope = engine.scope(&cluster.primary().host);
        let templates = Templates::new(engine.templar().clone(), scope, &folders);
        let limit = Limit::of(&cluster, engine.limited_hosts().into_iter().map(HostName::from));
        let (cluster, templates, new_secrets) =
            (cluster.into(), templates.into(), Secrets::random());
        let site = Self { engine, cluster, limit, templates, new_secrets, folders, testbed };
        if found.has_errors() {
            // What is wrong only in the rendered text may follow from those errors.
            let rendered = File::ALL.map(|file| Path::new(paths::of(file)));
            let is_written = |place: &Place| !rendered.contains(&place.path());
            let more = site.validate().unwrap_or_else(|error| Diagnostics::of(&error));
            found.extend(more.into_iter().filter(|it| it.place.as_ref().is_some_and(is_written)));
        }
        for warning in found.into_result()? {
            site.engine.events().emit(Event::Diagnostic(warning));
        }
        Ok(site)
    }

    /// The hosts that have a duty in the cluster.
    pub fn hosts(&self) -> impl Iterator<Item = Arc<str>> {
        self.cluster.members.iter().map(|member| member.host.untyped())
    }

    /// Every check that needs no connection. Returns the warnings.
    pub fn validate(&self) -> Result<Diagnostics> {
        let mut found = self.lint_with_hardware(2);
        // Only what holds on quite another server too is a fault of the inventory.
        if !found.is_empty() {
            found = found.also_in(&self.lint_with_hardware(7));
        }
        let playbook = found.keep(self.load_roles());
        found.extend(playbook.iter().flat_map(|it| it.warnings().iter().cloned()));
        Ok(found.into_result()?)
    }

    /// Refuses tags that select nothing.
    pub fn check_tags(&self) -> Result<()> {
        self.engine.check_role_tags(|| self.load_roles(), &roles::tags())
    }

    /// The nodes whose hardware is to be discovered.
    pub fn undeclared_nodes(&self) -> Vec<NodeName> {
        self.declared_layout().left_out
    }

    /// Each host's files by their paths, with the database password masked. It connects only if it `discovers`.
    pub async fn render(&mut self, discovers: bool) -> Result<Vec<(Arc<str>, String, Arc<str>)>> {
        let (config, found) = if !discovers {
            self.lint(&self.declared_layout())?
        } else {
            let (sessions, mut absent) = self.connect().await?;
            let seen = self.observe(&sessions, &mut absent).await?;
            self.engine.fleet().close().await;
            let goal = self.goal(&seen)?;
            let mut found = goal.found;
            if seen.hosts.is_empty() {
                found.extend(absent.into_iter().take(1).map(|(_, error)| error));
            }
            (goal.config.text.clone(), found)
        };
        for warning in found.into_result()? {
            self.engine.events().emit(Event::Diagnostic(warning));
        }
        let hosts =
            self.cluster.members.iter().filter(|it| it.runs_slurm() && self.limit.admits(it));
        let files = hosts.flat_map(|member| {
            let own = config.iter().filter(|(name, _)| member.gets_file(name));
            own.map(|(name, text)| (member.host.untyped(), site_files::path(name), text.clone()))
        });
        Ok(files.collect())
    }

    /// Makes up a server for the nodes whose hardware is to be discovered.
    fn lint_with_hardware(&self, sockets: u32) -> Diagnostics {
        let processors =
            Processors { sockets, cores_per_socket: 32 * sockets, threads_per_core: 2 };
        let (memory_mb, gpus) = (sockets << 21, (0..4 * sockets).collect());
        let any = Hardware { processors, memory_mb, gpus, ..Hardware::default() };
        let hardware = self.undeclared_nodes().into_iter().map(|it| (it, any.clone())).collect();
        let linted = self.lint(&Layout::of(&self.cluster, &hardware, &Kept::default()));
        linted.map_or_else(|error| Diagnostics::of(&error), |(_, findings)| findings)
    }

    fn declared_layout(&self) -> Layout {
        Layout::of(&self.cluster, &BTreeMap::new(), &Kept::default())
    }

    fn lint(&self, layout: &Layout) -> Result<(Config, Diagnostics)> {
        let config = Parsed::of(self.templates.render(layout)?);
        let declared = self.cluster.version.as_ref().map(|it| it.value.release);
        let (release, findings) = findings_of_likeliest(&config.files, declared);
        let mut found = lint::placed(&self.cluster, findings, release);
        found.extend(unfit_programs(&self.cluster, &config));
        Ok((config.text.clone(), found))
    }

    pub(super) fn load_roles(&self) -> Result<Playbook> {
        self.engine.load_roles(&roles::plays(&self.cluster, &self.folders))
    }

    /// Logs in to every member as root, whatever the limit: they all decide what is safe.
    pub(super) async fn connect(&self) -> Result<(Sessions, Absent)> {
        let mut found = Diagnostics::default();
        let logins = self
            .hosts()
            .filter_map(|host| found.keep(self.engine.login(&host, true)))
            .collect_vec();
        found.into_result()?;
        self.progress("Connecting".into());
        let attempts =
            self.hosts().map(HostName::from).zip(self.engine.fleet().connect(&logins).await);
        Ok(attempts
            .map(|(host, it)| {
                it.map(|session| (host.clone(), session)).map_err(|error| (host, error))
            })
            .partition_result())
    }

    pub(super) async fn observe(
        &mut self,
        sessions: &Sessions,
        absent: &mut Absent,
    ) -> Result<Observation> {
        let explain_wait = async {
            sleep(SILENT_WAIT).await;
            self.progress("Waiting for the hosts and for Slurm to answer".into());
            pending().await
        };
        let (seen, failures) = tokio::select! {
            look = Observation::make(&self.cluster, sessions) => look?,
            never = explain_wait => never,
        };
        absent.extend(failures.into_iter().map(|(host, error)| (host, failure(&error))));
        let machine = seen.reached(&self.cluster.members).next().map(|(_, it)| it.hardware.clone());
        if let Some((testbed, machine)) = self.testbed.as_mut().zip(machine) {
            for message in testbed.fit(Arc::make_mut(&mut self.cluster), &machine) {
                self.engine.events().emit(Event::Note { message });
            }
        }
        Ok(seen)
    }

    /// For the whole inventory, and not checked.
    pub(super) fn goal(&self, seen: &Observation) -> Result<Goal> {
        let (limit, removable) = (&Limit::default(), &Departed::default());
        Goal::decide(
            &Request { cluster: &self.cluster, templates: &self.templates, limit, removable },
            seen,
        )
    }

    pub(super) fn blueprint(&self) -> Blueprint {
        let Self { cluster, templates, new_secrets, .. } = self;
        Blueprint {
            cluster: cluster.clone(),
            templates: templates.clone(),
            new_secrets: new_secrets.clone(),
        }
    }

    /// As root. It connects when it is first used.
    pub(super) fn session(&self, host: &HostName) -> Result<Session> {
        Ok(self.engine.fleet().unopened(&self.engine.login(host, true)?)?)
    }

    pub(super) fn progress(&self, message: String) {
        self.engine.events().emit(Event::Progress { message });
    }
}
