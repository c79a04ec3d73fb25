//! Gets hosts a Slurm that is built from source: once for each platform, and then as copies.

use std::collections::HashSet;

use anyhow::{Context, Result};
use indexmap::IndexMap;
use itertools::Itertools;

use super::{Step, Task};
use crate::cluster::basics::{HostName, Version};
use crate::cluster::checks::{Proposal, fold};
use crate::cluster::model::{Duty, Member};
use crate::cluster::parts::nvidia;
use crate::cluster::parts::slurm_source::{self, SlurmSource, Tarball};
use crate::cluster::state::{Build, Builds, HostState, Question};
use crate::diagnostic::Diagnostic;
use crate::slurm::{Packaging, Release};
use crate::software::Source;
use crate::software::distributions::unmet_needs;

/// For the source, its objects and two copies of what is installed.
const ROOM_MB: u64 = 1024;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Compilation {
    pub build: Build,
    pub tarball: Tarball,
    pub options: Vec<String>,
    pub wants_nvml: bool,
    /// Where the platform's GPU nodes get their driver, if it is from slurmforge.
    pub nvidia_repository: Option<Source>,
}

/// The hosts that are to install a version.
pub struct Demand<'a> {
    proposal: &'a Proposal<'a>,
    version: Version,
    hosts: HashSet<&'a HostName>,
}

/// A host that has said which builds it keeps.
struct Keeper<'a> {
    member: &'a Member,
    host: &'a HostState,
    builds: Builds<'a>,
}

/// A host that has Slurm under other names keeps those.
pub fn installs_builds(member: &Member, host: &HostState) -> bool {
    let name = |it: Packaging| it.slurmd_packages()[usize::from(!host.installed.is_debian())];
    slurm_source::is_for(member)
        && host.installed.slurm_packaging.is_none_or(|own| name(own) == name(Packaging::Source))
}

impl<'a> Demand<'a> {
    /// They get the version that the cluster runs.
    pub fn of_new_hosts(proposal: &'a Proposal<'a>) -> Self {
        let goal = &proposal.goal;
        let version = goal.deferred_version.map_or(goal.version, |(running, _)| running);
        Self::new(proposal, version, |own| own.is_none())
    }

    pub fn of_upgrade(proposal: &'a Proposal<'a>) -> Self {
        let version = proposal.goal.wanted_version();
        Self::new(proposal, version, |own| own.is_some_and(|own| !version.admits(own)))
    }

    fn new(
        proposal: &'a Proposal<'a>,
        version: Version,
        is_due: impl Fn(Option<Version>) -> bool,
    ) -> Self {
        let due = proposal
            .hosts()
            .filter(|(member, host)| installs_builds(member, host) && is_due(host.slurm_version));
        Self { proposal, version, hosts: due.map(|(member, _)| &member.host).collect() }
    }

    /// Their answers are for [`Self::steps`]. There are none if no host needs a build.
    pub fn questions(&self) -> Vec<(HostName, Question)> {
        let Proposal { cluster, seen, .. } = self.proposal;
        let may_keep = |it: &&Member| slurm_source::is_for(it) || it.is(Duty::Controller);
        let members = cluster.members.iter().filter(|it| !self.hosts.is_empty() && may_keep(it));
        let question = |host: &HostName| Question::Builds { may_build: self.hosts.contains(host) };
        seen.reached(members).map(|(it, _)| (it.host.clone(), question(&it.host))).collect()
    }

    pub fn steps(&self) -> Result<Vec<Step>> {
        if self.hosts.is_empty() {
            return Ok(Vec::new());
        }
        let keepers = self.keepers()?;
        let mut platforms = IndexMap::<_, Vec<_>>::new();
        for keeper in keepers.iter().filter(|it| self.hosts.contains(&it.member.host)) {
            platforms.entry(keeper.builds.platform).or_default().push(keeper);
        }
        let mut steps = Vec::new();
        for (platform, due) in platforms {
            let build = Build { platform: platform.into(), version: self.version };
            let having = keepers.iter().filter(|it| it.builds.has(&build));
            let origin = match having.min_by_key(|it| it.member.is_node()) {
                Some(keeper) => keeper.member,
                None => {
                    let builder = due.iter().min_by_key(|it| it.reluctance()).context("no host")?;
                    let compilation = self.compilation(builder, &build, &keepers)?;
                    steps
                        .push(Step::task(Task::CompileSlurm(compilation.into()), [builder.member]));
                    builder.member
                }
            };
            // The controllers keep every platform's, in case its only host is reinstalled.
            let controllers = keepers.iter().filter(|it| {
                it.member.is(Duty::Controller) && self.proposal.limit.admits(it.member)
            });
            let lacking = due.into_iter().chain(controllers).filter(|it| !it.builds.has(&build));
            let lacking = lacking.map(|it| it.member).filter(|it| it.host != origin.host);
            let copy = Task::CopySlurm { from: origin.host.clone(), build: build.clone() };
            steps.push(Step::task(copy, lacking.unique_by(|it| &it.host)));
        }
        if !steps.iter().all(Step::is_empty) {
            steps.insert(0, Step::heading("Slurm's packages"));
        }
        Ok(steps)
    }

    /// Refuses a host that is due, and could not install a build. Another's silence only costs time.
    fn keepers(&self) -> Result<Vec<Keeper<'a>>> {
        let Proposal { cluster, seen, .. } = self.proposal;
        let (mut keepers, mut found) = (Vec::new(), Vec::new());
        for answer in &seen.answers {
            let Some((member, host)) = seen.reached(cluster.member(&answer.host)).next() else {
                continue;
            };
            let unknown = || Diagnostic::error("does not say which system it has");
            let output = answer.result.as_ref().map_err(Clone::clone);
            match output.and_then(|it| Builds::parse(it).ok_or_else(unknown)) {
                Ok(builds) => {
                    found.extend(
                        obstacle(&builds, host, self.version.release).map(|it| (member, it)),
                    );
                    keepers.push(Keeper { member, host, builds });
                }
                Err(error) if self.hosts.contains(&member.host) => found.push((member, error)),
                Err(_) => {}
            }
        }
        fold(found).into_result()?;
        Ok(keepers)
    }

    fn compilation(
        &self,
        builder: &Keeper,
        build: &Build,
        keepers: &[Keeper],
    ) -> Result<Compilation> {
        let source: &SlurmSource = self.proposal.cluster.parts.get().context("no source")?;
        if !builder.builds.unmet_needs.is_empty() {
            let found =
                unmet_needs("Slurm needs", &builder.builds.unmet_needs, &builder.host.installed);
            fold([(builder.member, found)]).into_result()?;
        }
        if builder.builds.room_mb < ROOM_MB {
            let message = format!(
                "{} has {} MiB free in /var/cache, and needs {ROOM_MB} to build Slurm",
                builder.member.host, builder.builds.room_mb
            );
            let hint = "make room, or give `slurm_build_host: true` to another host that needs it";
            return Err(Diagnostic::error(message).with_hint(hint).into());
        }
        let of_platform = keepers.iter().filter(|it| it.builds.platform == build.platform);
        let gpu_nodes = of_platform.map(|it| it.member).filter(|it| it.is(Duty::GpuNode));
        let gpu_nodes = gpu_nodes.collect_vec();
        let driven = gpu_nodes.iter().find(|it| it.software.driver.is_some());
        let options = &source.settings.slurm_configure_options;
        Ok(Compilation {
            build: build.clone(),
            tarball: source.tarball(self.version)?,
            options: options.clone(),
            wants_nvml: !gpu_nodes.is_empty() && !options.iter().any(|it| it == "--without-nvml"),
            nvidia_repository: driven.map(|it| nvidia::source(it).clone()),
        })
    }
}

impl Keeper<'_> {
    /// A blank GPU node is the likeliest to find NVML's header. Jobs are disturbed last.
    fn reluctance(&self) -> impl Ord {
        let Self { member, host, .. } = self;
        let in_service = host.is_set_up().then(|| (member.is_node(), member.is_control_plane()));
        (!slurm_source::is_preferred_builder(member), in_service, !member.is(Duty::GpuNode))
    }
}

/// What keeps a host from installing a build, wherever that is made.
fn obstacle(
    Builds { unmet_needs: needs, strays, .. }: &Builds,
    host: &HostState,
    release: Release,
) -> Option<Diagnostic> {
    if !strays.is_empty() {
        let message = format!("has {}, which a build from source lacks", strays.join(", "));
        return Some(Diagnostic::error(message).with_hint(
            "remove what its daemons do not need. EPEL's Slurm cannot do without slurm-libs: \
             keep `slurm_packages: distribution` on such a host, or reinstall it.",
        ));
    }
    // Before 23.11, Slurm opens PMIx by a name that only the package of headers has.
    let is_for_running = |name: &&str| {
        !name.ends_with("-devel") || (*name == "pmix-devel" && release < Release::V23_11)
    };
    needs.iter().any(is_for_running).then(|| unmet_needs("Slurm needs", needs, &host.installed))
}
