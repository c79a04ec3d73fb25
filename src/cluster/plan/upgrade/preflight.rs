//! What must hold before a new version of Slurm or the driver goes anywhere. It changes nothing.

use std::collections::HashSet;
use std::rc::Rc;

use anyhow::{Result, bail};
use itertools::Itertools;

use super::scope::Scope;
use super::{Order, check_reach, obstacles, offer};
use crate::cluster::basics::{Daemon, Version};
use crate::cluster::checks::{Checked, Intent, Proposal, fold, no_cluster, takeover};
use crate::cluster::goal::{driver, due, lint};
use crate::cluster::model::{Cluster, Member};
use crate::cluster::plan::builds::installs_builds;
use crate::cluster::plan::{Next, Operation, Step};
use crate::cluster::state::{Answer, HostState, Observation, Question};
use crate::diagnostic::{Diagnostic, Diagnostics, Kind};
use crate::slurm::{self, Release, hostlist, plugin_files};

type Questions<'a> = Vec<(&'a Member, Question)>;

pub struct Preflight {
    order: Rc<Order>,
    /// Refuses what it can without asking, and returns what there is to ask.
    questions: for<'a> fn(&Proposal<'a>, &Order) -> Result<Questions<'a>>,
    has_asked: bool,
}

impl Preflight {
    pub fn of_slurm(order: Rc<Order>) -> Self {
        Self { order, questions: about_slurm, has_asked: false }
    }

    pub fn of_builds(order: Rc<Order>) -> Self {
        Self { order, questions: about_builds, has_asked: false }
    }

    pub fn of_state(order: Rc<Order>) -> Self {
        Self { order, questions: about_state, has_asked: false }
    }

    pub fn of_driver(order: Rc<Order>) -> Self {
        Self { order, questions: about_driver, has_asked: false }
    }
}

impl Operation for Preflight {
    fn intent(&self, _: &Cluster, seen: &Observation) -> Result<Option<Intent>> {
        takeover::check_is_over(seen)?;
        Ok(Some(self.order.before_roles()))
    }

    fn is_tried_first(&self) -> bool {
        true
    }

    fn will_reconfigure(&self, checked: &Checked) -> bool {
        let goal = &checked.goal;
        checked.outdates_controller()
            || goal.deferred_version.is_some()
            || !goal.deferred.is_empty()
    }

    fn next(&mut self, checked: &Checked) -> Result<Next> {
        if !std::mem::replace(&mut self.has_asked, true) {
            let questions = (self.questions)(checked, &self.order)?.into_iter();
            return Ok(Next::Ask(
                questions.map(|(member, it)| (member.host.clone(), it)).collect(),
            ));
        }
        let found = fold(checked.seen.answers.iter().filter_map(|answer| {
            let member = checked.cluster.member(&answer.host)?;
            Some((member, judge(checked, &self.order, member, answer)?))
        }));
        Ok(Next::Finish(found.into_result()?.into_iter().map(Step::warn).collect()))
    }
}

fn about_slurm<'a>(proposal: &Proposal<'a>, order: &Order) -> Result<Questions<'a>> {
    let Proposal { cluster, seen, ref goal, .. } = *proposal;
    if goal.running.is_none() {
        bail!(no_cluster());
    }
    order.check_continues(&seen.journal)?;
    let wanted = goal.wanted_version();
    let behind = due::behind(cluster, seen, goal).filter(|it| order.limit.admits(it));
    let behind: HashSet<_> = behind.map(|member| &member.host).collect();
    let behind = || cluster.members.iter().filter(|member| behind.contains(&member.host));
    let mut found = unpackaged(behind(), wanted);
    let packaged = seen.reached(behind()).filter(|(member, host)| !installs_builds(member, host));
    let mut questions = packaged.map(|(it, _)| (it, Question::Packages(wanted))).collect_vec();
    if let Some((from, to)) = goal.deferred_version {
        found.extend(check_control_plane(proposal, order, from, to));
        questions.extend(cluster.dbd().map(|dbd| (dbd, Question::RoomForDump)));
        let hopping = busy_control_plane(proposal).filter(|_| from.release != to.release);
        questions.extend(hopping.map(|(member, _)| (member, Question::OwnPlugins)));
        questions.extend(cluster.controllers().map(|it| (it, Question::RoomForState)));
        questions.extend(cluster.control_plane().map(|it| (it, Question::Packages(from))));
    }
    if seen.queue.is_some() {
        found.keep(Scope::of(proposal, order));
    }
    found.into_result()?;
    Ok(questions)
}

/// A dry run has built nothing to ask about.
fn about_builds<'a>(proposal: &Proposal<'a>, order: &Order) -> Result<Questions<'a>> {
    let Proposal { cluster, seen, ref goal, .. } = *proposal;
    let behind: HashSet<_> = due::behind(cluster, seen, goal).map(|it| &it.host).collect();
    let built = seen.reached(&cluster.members).filter(|(member, host)| {
        behind.contains(&member.host) && order.limit.admits(member) && installs_builds(member, host)
    });
    let question = |(member, _)| (member, Question::Packages(goal.wanted_version()));
    Ok(built.filter(|_| !seen.is_forecast).map(question).collect())
}

fn about_state<'a>(proposal: &Proposal<'a>, _: &Order) -> Result<Questions<'a>> {
    let Proposal { cluster, seen, ref goal, .. } = *proposal;
    let holder = seen.state_holder(cluster);
    let holder =
        holder.filter(|(member, host)| !(seen.is_forecast && installs_builds(member, host)));
    let asked = holder.zip(goal.deferred_version);
    Ok(Vec::from_iter(asked.map(|((member, _), (_, to))| (member, Question::NewController(to)))))
}

fn about_driver<'a>(proposal: &Proposal<'a>, order: &Order) -> Result<Questions<'a>> {
    let Proposal { cluster, seen, .. } = *proposal;
    let due = seen.set_up(cluster.nodes()).filter(|(member, host)| {
        // A node in mid-update is out of service already.
        order.limit.admits(member)
            && !seen.is_held(&member.host)
            && driver::change(member, host).is_some()
    });
    let wanted = |member: &'a Member| {
        Some((member, Question::Driver(member.software.driver.clone()?.value)))
    };
    Ok(due.filter_map(|(member, _)| wanted(member)).collect())
}

fn judge(
    Proposal { goal, .. }: &Proposal,
    order: &Order,
    member: &Member,
    answer: &Answer,
) -> Option<Diagnostic> {
    let is_way_back = |version| goal.deferred_version.is_some_and(|(from, _)| from == version);
    match (&answer.question, answer.result.clone()) {
        (&Question::Packages(version), result) if is_way_back(version) => Some(
            result
                .err()?
                .with_kind(Kind::Warning)
                .with_hint("a rollback would need these packages"),
        ),
        (Question::Packages(version), Ok(output)) => {
            let named = plugin_files(&goal.config.files, version.release).into_iter();
            let named = named.filter(|it| member.runs_any(it.loaded_by)).map(|it| it.file);
            offer::judge(
                &output,
                &named.collect_vec(),
                member.is_node(),
                &order.dispensable_plugins,
            )
        }
        (Question::OwnPlugins, Ok(plugins)) => {
            Some(must_be_empty(&obstacles::of_plugins(&plugins)?))
        }
        (Question::Driver(_), Ok(output)) => (output.trim() == "unlisted").then(|| {
            Diagnostic::warning("the driver's packages cannot be checked without their repository")
                .with_hint("`slurmforge apply` adds it, and so does the upgrade before it checks")
        }),
        (Question::Driver(_), Err(refusal)) if refusal.hint.is_none() => Some(refusal.with_hint(
            "check `nvidia_driver_version`, and that the nodes reach `nvidia_repository`",
        )),
        (_, result) => result.err(),
    }
}

fn check_control_plane(
    proposal: &Proposal,
    order: &Order,
    from: Version,
    to: Version,
) -> Diagnostics {
    let Proposal { cluster, seen, goal, .. } = proposal;
    let place = cluster.version.as_ref().and_then(|it| it.place.as_ref());
    if let Some(refusal) = jump(from.release, cluster.replaced_version.unwrap_or(to).release) {
        return [refusal.at(place)].into_iter().collect();
    }
    let mut found = check_reach(proposal, &order.limit);
    found.extend(seen.queue.is_none().then(|| {
        Diagnostic::error("no controller answers").with_hint("start one with `slurmforge apply`")
    }));
    let dbd = seen.reached(cluster.dbd()).find(|(_, it)| !it.runs(Daemon::Slurmdbd));
    found.extend(dbd.map(|(member, _)| {
        Diagnostic::error(format!("slurmdbd does not run on {}", member.host))
            .with_hint("start it with `slurmforge apply`")
    }));
    found.extend(laggards(proposal, to));
    found.extend(fold(busy_control_plane(proposal).filter_map(|(member, host)| {
        let asked = order.drains.then(|| "--drain asks for empty nodes".into());
        let reason = asked.or_else(|| obstacles::of_host(proposal, member, host))?;
        Some((member, must_be_empty(&reason)))
    })));
    let findings = slurm::findings_of_upgrade(&goal.config.files, goal.release(), to.release);
    found.extend(lint::placed(cluster, findings, to.release));
    let storage = goal.config.files.slurmdbd.as_ref().and_then(|it| it.get("StorageHost"));
    let is_remote = |at: &&str| cluster.dbd().is_some_and(|dbd| !dbd.finds_itself_at(at));
    found.extend(storage.filter(is_remote).map(|other| {
        Diagnostic::error(format!("the database on {other} cannot be backed up"))
            .with_hint("an upgrade needs it on the host of slurmdbd")
    }));
    found
}

/// A host's packages move together, so these nodes cannot wait for the rollout.
fn busy_control_plane<'a>(
    proposal: &Proposal<'a>,
) -> impl Iterator<Item = (&'a Member, &'a HostState)> + use<'a> {
    let Proposal { cluster, seen, .. } = *proposal;
    let jobs = || seen.queue.iter().flat_map(|queue| &queue.jobs);
    seen.reached(cluster.control_plane())
        .filter(move |(it, _)| jobs().any(|job| job.is_on(&it.name)))
}

fn must_be_empty(reason: &str) -> Diagnostic {
    Diagnostic::error(format!("has jobs and must change with the controllers, but {reason}"))
        .with_hint("drain it, and upgrade once it is empty")
}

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
fn unpackaged<'a>(hosts: impl Iterator<Item = &'a Member>, to: Version) -> Diagnostics {
    fold(hosts.filter(|it| it.software.is_unpackaged()).map(|member| {
        let place = member.software.slurm_packaging.as_ref().and_then(|it| it.place.as_ref());
        let message = format!("cannot be given Slurm {to}, since `slurm_packages` is `none`");
        let hint = "install it the way the site installed the last one: slurmdbd first, then the \
                    controllers, then the rest. Or set `slurm_version` to what the cluster runs.";
        (member, Diagnostic::error(message).at(place).with_hint(hint))
    }))
}

/// The new controllers must still be able to talk to every host, and to its running steps.
fn laggards(Proposal { cluster, seen, .. }: &Proposal, to: Version) -> Option<Diagnostic> {
    let rows = seen.queue.iter().flat_map(|queue| queue.nodes.values());
    let nodes = rows.filter_map(|row| Some((&*row.name, row.version.as_ref()?.parse().ok()?)));
    let hosts = seen.set_up(&cluster.members);
    let hosts = hosts.filter_map(|(it, host)| Some((&*it.name, host.slurm_version?.release)));
    let old =
        nodes.chain(hosts).filter(|(_, release)| !to.release.upgrades_directly_from(*release));
    let old = hostlist::fold(old.map(|(name, _)| name).unique());
    (!old.is_empty()).then(|| {
        Diagnostic::error(format!("the Slurm on {old} is too old for controllers on {to}"))
            .with_hint("set `slurm_version` to the controllers' version, and upgrade to that first")
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::parts::testing::cluster_with;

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
