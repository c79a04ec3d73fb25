//! What must hold before a new version of Slurm or the driver goes anywhere. It changes nothing.

use std::collections::HashSet;

use anyhow::Result;
use futures::{StreamExt, stream};
use itertools::Itertools;

use super::remote::{self, Backups};
use crate::cluster::checks::{self, fold};
use crate::cluster::daemon::Daemon;
use crate::cluster::driver;
use crate::cluster::execute::failure;
use crate::cluster::model::{Dotted, Member, own_packages};
use crate::cluster::observe::HostState;
use crate::cluster::run::{Run, Survey};
use crate::cluster::version::Version;
use crate::diagnostic::{Diagnostic, Diagnostics, Kind};
use crate::host::Command;
use crate::slurm::{Release, hostlist, plugin_files};

/// How many hosts download from the repositories at once.
const DOWNLOADS: usize = 50;

/// Why Slurm cannot go from one release to the other in one upgrade.
fn jump(from: Release, to: Release) -> Option<Diagnostic> {
    let Some(hops) = from.hops_to(to) else {
        let found = Diagnostic::error(format!("Slurm cannot go back from {from} to {to}"));
        return Some(found.with_hint("only `slurmforge rollback` can, right after an upgrade"));
    };
    (hops.len() > 1).then(|| {
        let hops = hops.iter().join(", then to ");
        Diagnostic::error(format!("Slurm {to} cannot be reached from {from} in one upgrade"))
            .with_hint(format!("upgrade to {hops}, and let each finish on every node"))
    })
}

/// Refuses those of `hosts` whose Slurm is the site's own. A package would land beside that one.
pub(super) fn unpackaged<'a>(hosts: impl Iterator<Item = &'a Member>, to: Version) -> Diagnostics {
    fold(hosts.filter(|it| it.software.is_unpackaged()).map(|member| {
        let place = member.software.slurm_packaging.as_ref().and_then(|it| it.place.as_ref());
        let message = format!("cannot be given Slurm {to}, since `slurm_packages` is `none`");
        let hint = "install it the way the site installed the last one: slurmdbd first, then the \
                    controllers, then the rest. Or set `slurm_version` to what the cluster runs.";
        (member, Diagnostic::error(message).at(place).with_hint(hint))
    }))
}

impl Run<'_> {
    /// For the control plane's move from one version to the other.
    pub(super) async fn check_move(
        &self,
        survey: &Survey,
        from: Version,
        to: Version,
    ) -> Diagnostics {
        let Survey { seen, goal, .. } = survey;
        let cluster = &self.site.cluster;
        let place = cluster.version.as_ref().and_then(|it| it.place.as_ref());
        // A testbed refuses what the real cluster would, whichever version stands in.
        let asked = self.site.testbed.as_ref().and_then(|it| it.asked_version).unwrap_or(to);
        if let Some(refusal) = jump(from.release, asked.release) {
            return [refusal.at(place)].into_iter().collect();
        }
        let mut found = self.check_control_plane(survey);
        found.extend(self.check_laggards(survey, to));
        let errors = checks::files::lint(cluster, &goal.config.files, to.release).into_iter();
        found.extend(errors.filter(Diagnostic::is_error));
        let storage = goal.config.files.slurmdbd.as_ref().and_then(|it| it.get("StorageHost"));
        let is_remote = |at: &&str| cluster.dbd().is_some_and(|dbd| !dbd.finds_itself_at(at));
        if let Some(other) = storage.filter(is_remote) {
            let refusal = Diagnostic::error(format!("the database on {other} cannot be backed up"));
            found.push(refusal.with_hint("an upgrade needs it on the host of slurmdbd"));
        }
        if found.has_errors() {
            return found;
        }

        let backups = Backups::new("", cluster, &goal.config.files);
        let dbd = cluster.dbd().map(|it| (it, backups.database("room")));
        let controllers = cluster.controllers().map(|it| (it, backups.state("room")));
        found.extend(self.refusals(dbd.into_iter().chain(controllers), |_, _| None).await);
        let hosts = seen.set_up(&cluster.members).map(|(member, _)| member);
        found.extend(self.check_packages(survey, hosts.filter(|it| it.runs_slurm()), to).await);
        let central = cluster.members.iter().filter(|it| it.is_control_plane());
        let way_back =
            self.refusals(central.map(|it| (it, remote::check_packages(from))), |_, _| None);
        found.extend(way_back.await.into_iter().map(|it| {
            it.with_kind(Kind::Warning).with_hint("a rollback would need these packages")
        }));
        found
    }

    /// Whether the hosts can install the version, and whether that has the plugins in use.
    pub(super) async fn check_packages(
        &self,
        survey: &Survey,
        hosts: impl Iterator<Item = &Member>,
        version: Version,
    ) -> Diagnostics {
        let plugins = plugin_files(&survey.goal.config.files, version.release);
        let hosts = hosts.filter(|it| !it.software.is_unpackaged());
        let mut hosts = hosts.filter(|it| self.site.limit.admits(it)).peekable();
        if hosts.peek().is_some() {
            self.site.progress(format!("Checking the packages of Slurm {version}"));
        }
        let lost_plugins = |member: &Member, output: &str| {
            let lost: HashSet<_> =
                output.lines().filter_map(|it| it.strip_prefix("lost ")).collect();
            let needed = plugins.iter().filter(|it| member.runs_any(it.loaded_by));
            let missing = needed.map(|it| &*it.file).filter(|it| lost.contains(it)).join(", ");
            (!missing.is_empty()).then(|| {
                Diagnostic::error(format!("the packages of Slurm {version} lack {missing}"))
                    .with_hint("the configuration uses it: get a build that has it")
            })
        };
        self.refusals(hosts.map(|it| (it, remote::check_packages(version))), lost_plugins).await
    }

    /// Whether the nodes that are due for a driver can install it. The roles must have run, since
    /// they add its repository.
    pub(super) async fn check_drivers(&self, Survey { seen, .. }: &Survey) -> Diagnostics {
        let (mut found, mut queries) = (Diagnostics::default(), Vec::new());
        for (member, host) in seen.set_up(self.site.cluster.nodes()) {
            // A node in mid-update is out of service already.
            let is_due = self.site.limit.admits(member)
                && !seen.is_held(&member.host)
                && driver::change(member, host).is_some();
            if let Some(wanted) = member.software.driver.as_ref().filter(|_| is_due) {
                let query = found.keep(self.driver_query(member, host, &wanted.value));
                queries.extend(query.map(|it| (member, it)));
            }
        }
        if !queries.is_empty() {
            self.site.progress("Checking the packages of the NVIDIA driver".into());
        }
        let unlisted = |_: &Member, output: &str| {
            (output.trim() == "unlisted").then(|| {
                Diagnostic::warning(
                    "the driver's packages cannot be checked without their repository",
                )
                .with_hint("`slurmforge apply` adds it, and so does the upgrade before it checks")
            })
        };
        let refusals = self.refusals(queries.into_iter(), unlisted).await.into_iter();
        found.extend(refusals.map(|it| match it.hint {
            None => it.with_hint(
                "check `nvidia_driver_version`, and that the nodes reach `nvidia_repository`",
            ),
            Some(_) => it,
        }));
        found
    }

    fn driver_query(&self, member: &Member, host: &HostState, version: &Dotted) -> Result<Command> {
        let (engine, is_debian) = (&self.site.engine, host.installed.is_debian());
        let own = |job| own_packages(engine.templar(), &engine.scope(&member.host), job);
        let packages = own("nvidia_driver")?.unwrap_or_else(|| driver::packages(member, version));
        let mut fabric = Vec::new();
        if driver::needs_fabric_manager(member, host) {
            fabric = own("fabric_manager")?.unwrap_or(driver::fabric_packages(version, is_debian));
        }
        Ok(remote::check_driver(&member.software.nvidia_source, version, &packages, &fabric))
    }

    /// Runs queries. A failure is a finding, and so is what `judge` makes of an answer.
    pub(super) async fn refusals(
        &self,
        queries: impl Iterator<Item = (&Member, Command)>,
        judge: impl Fn(&Member, &str) -> Option<Diagnostic>,
    ) -> Diagnostics {
        let answers = stream::iter(queries).map(async |(member, command)| {
            let output = self.sessions.get(&member.host)?.query(&command).await;
            match output.and_then(|it| Ok(it.check()?.text().into_owned())) {
                Ok(text) => Some((member, judge(member, &text)?)),
                Err(error) => Some((member, failure(&error).with_kind(Kind::Error))),
            }
        });
        fold(answers.buffered(DOWNLOADS).collect::<Vec<_>>().await.into_iter().flatten())
    }

    fn check_control_plane(&self, Survey { seen, .. }: &Survey) -> Diagnostics {
        let cluster = &self.site.cluster;
        let mut found = self.check_reach();
        found.extend(seen.queue.is_none().then(|| {
            Diagnostic::error("no controller answers")
                .with_hint("start one with `slurmforge apply`")
        }));
        let dbd = seen.reached(cluster.dbd()).find(|(_, it)| !it.runs(Daemon::Slurmdbd));
        found.extend(dbd.map(|(member, _)| {
            Diagnostic::error(format!("slurmdbd does not run on {}", member.host))
                .with_hint("start it with `slurmforge apply`")
        }));
        found
    }

    /// The control plane moves as a whole.
    pub(super) fn check_reach(&self) -> Diagnostics {
        let central = self.site.cluster.members.iter().filter(|it| it.is_control_plane());
        fold(central.filter_map(|member| {
            let problem = match self.sessions.contains_key(&member.host) {
                false => Diagnostic::error("cannot be reached"),
                true if self.site.limit.admits(member) => return None,
                true => Diagnostic::error("is outside --limit"),
            };
            Some((member, problem.with_hint(
                "slurmdbd and all controllers change their version together, and before any other host",
            )))
        }))
    }

    /// The new controllers must still be able to talk to every host, and to its running steps.
    fn check_laggards(&self, Survey { seen, .. }: &Survey, to: Version) -> Option<Diagnostic> {
        let rows = seen.queue.iter().flat_map(|queue| queue.nodes.values());
        let nodes = rows.filter_map(|row| Some((&*row.name, row.version.as_ref()?.parse().ok()?)));
        let hosts = seen.set_up(&self.site.cluster.members);
        let hosts = hosts.filter_map(|(it, host)| Some((&*it.name, host.slurm_version?.release)));
        let old =
            nodes.chain(hosts).filter(|(_, release)| !to.release.upgrades_directly_from(*release));
        let old = hostlist::fold(old.map(|(name, _)| name).unique());
        (!old.is_empty()).then(|| {
            Diagnostic::error(format!("the Slurm on {old} is too old for controllers on {to}"))
                .with_hint(
                    "set `slurm_version` to the controllers' version, and upgrade to that first",
                )
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::model::testing::cluster_with;

    #[test]
    fn a_jump_that_slurm_does_not_support_names_its_hops() {
        assert!(jump(Release::V24_11, Release::V26_05).is_none());
        assert!(jump(Release::V24_11, Release::V24_11).is_none());
        let hint = jump(Release::V22_05, Release::V26_05).unwrap().hint.clone().unwrap();
        assert!(hint.starts_with("upgrade to 23.11, then to 25.05, then to 26.05"), "{hint}");
        assert!(jump(Release::V26_05, Release::V24_11).unwrap().message.contains("cannot go back"));
    }

    #[test]
    fn a_slurm_that_is_in_no_package_is_not_upgraded() {
        let cluster = cluster_with("[cpu_nodes]\nc[1:2] slurm_packages=none\n", "").unwrap();
        let to = Version::any_of(Release::V25_05);
        let found = Vec::from_iter(unpackaged(cluster.members.iter(), to));
        let [one] = &found[..] else { panic!("{found:?}") };
        assert!(one.message.starts_with("c[1-2]: cannot be given Slurm 25.05"), "{one}");
        assert!(one.is_error() && one.place.is_some());
        assert!(unpackaged(cluster.controllers(), to).is_empty());
    }
}
