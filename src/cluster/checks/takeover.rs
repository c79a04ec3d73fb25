//! Checks of an imported cluster's hosts, before their files are replaced for the first time.

use std::collections::HashMap;

use itertools::Itertools;

use super::{Proposal, fold};
use crate::cluster::basics::{Daemon, paths};
use crate::cluster::goal::secrets;
use crate::cluster::model::{Duty, Member};
use crate::cluster::state::{HostState, Look, Observation};
use crate::diagnostic::{Diagnostic, Diagnostics, Source};
use crate::slurm::found::devices;
use crate::slurm::{
    Conf, Devices, Difference, Effect, File, Packaging, What, hostlist, setting_changes,
};

const ANOTHER_CLUSTER: &str =
    "check the inventory. To reuse the host, stop its daemons and move /etc/slurm away.";

pub fn check(proposal: &Proposal) -> Diagnostics {
    if proposal.seen.inheritance.looks.is_empty() {
        return Diagnostics::default();
    }
    let mut found = Diagnostics::default();
    if proposal.seen.is_takeover() {
        found.extend(whole_cluster(proposal));
    }
    let (key, mut compared) = (secrets::live_key(proposal.cluster, proposal.seen), HashMap::new());
    let uses_munge = proposal.goal.config.uses_munge();
    found.extend(fold(inherited(proposal).flat_map(|(member, host, look)| {
        let own_key = host.files.get(paths::MUNGE_KEY).map(|file| &file.content);
        let has_other_key = key.is_none() || own_key != key.as_ref().map(|key| key.bytes());
        let text = host.files.get(paths::of(File::Slurm)).map(|file| &file.content);
        let contradicts = compared
            .entry((text, member.is_node()))
            .or_insert_with(|| contradiction(proposal, member, host));
        let problems = [
            (uses_munge && has_other_key).then(|| {
                Diagnostic::error(format!("lacks the cluster's key in {}", paths::MUNGE_KEY))
                    .with_hint(ANOTHER_CLUSTER)
            }),
            contradicts.clone(),
            unpackaged(member, look),
            unread_file(proposal, member, host),
            stateless_backup(proposal, member, host),
            other_devices(proposal, member, look),
            other_cgroups(proposal, member, look, |effect| effect >= Effect::EmptyNodes),
        ];
        let problems = problems.into_iter().flatten().chain(look.obstacles());
        problems.map(move |one| (member, one.at(&member.place))).collect_vec()
    })));
    found
}

/// Only `apply` takes a cluster over.
pub fn check_is_over(seen: &Observation) -> Result<(), Diagnostic> {
    let found = Diagnostic::error("the imported cluster has not been taken over yet");
    if seen.is_takeover() { Err(found.with_hint("run `slurmforge apply` first")) } else { Ok(()) }
}

/// The cluster may have changed since its import, and a takeover must not undo that unasked.
pub fn changed_settings(proposal: &Proposal) -> Diagnostics {
    let Proposal { seen, goal, .. } = proposal;
    let is_safe = |effect| Effect::Nothing < effect && effect < Effect::EmptyNodes;
    let mut found = fold(inherited(proposal).filter_map(|(member, _, look)| {
        Some((member, other_cgroups(proposal, member, look, is_safe)?.at(&member.place)))
    }));
    let changes = list(goal.differences.iter().filter(|it| it.effect != Effect::Nothing));
    if seen.inheritance.config.is_some() && !changes.is_empty() {
        found.push(Diagnostic::error(format!("the takeover would change the cluster:{changes}")).with_hint(
            "import it again, and edit the inventory after the first apply. To make these changes now, add --force.",
        ));
    }
    found
}

fn list<'a>(differences: impl Iterator<Item = &'a Difference>) -> String {
    differences.map(|it| format!("\n  {}", it.what)).join("")
}

fn inherited<'a>(
    proposal: &'a Proposal,
) -> impl Iterator<Item = (&'a Member, &'a HostState, &'a Look)> {
    let looks = &proposal.seen.inheritance.looks;
    let hosts = proposal.seen.reached(&proposal.cluster.members);
    hosts.filter_map(|(member, host)| Some((member, host, looks.get(&member.host)?)))
}

fn whole_cluster(Proposal { cluster, seen, limit, .. }: &Proposal) -> Vec<Diagnostic> {
    let is_away =
        |member: &&Member| member.is_control_plane() && !seen.hosts.contains_key(&member.host);
    let away = hostlist::fold(cluster.members.iter().filter(is_away).map(|it| &it.host));
    let rows = seen.queue.iter().flat_map(|queue| queue.nodes.values());
    let dynamic = hostlist::fold(rows.filter(|it| it.state.has("DYNAMIC_NORM")).map(|it| &it.name));
    let found = [
        seen.inheritance.config.is_none().then(|| {
            Diagnostic::error("no controller answers, so the cluster cannot be taken over")
                .with_hint("start slurmctld first: only it knows what the jobs depend on")
        }),
        (!away.is_empty()).then(|| {
            Diagnostic::error(format!("the takeover needs {away}, which could not be asked"))
                .with_hint("bring it up")
        }),
        limit.is_set().then(|| {
            Diagnostic::error("the takeover changes every host, so it cannot go with --limit")
                .with_hint("apply once without it")
        }),
        seen.inheritance.has_unread_files.then(unread_files),
        (!dynamic.is_empty()).then(|| dynamic_nodes(&dynamic)),
    ];
    found.into_iter().flatten().collect()
}

/// The host's own slurm.conf may be outdated, but not in what its jobs depend on.
fn contradiction(
    Proposal { goal, .. }: &Proposal,
    member: &Member,
    host: &HostState,
) -> Option<Diagnostic> {
    let own = host.config().only(File::Slurm).parse().slurm;
    let is_whole =
        member.is_node() && own.includes().is_empty() && own.get("ClusterName").is_some();
    let is_harmful = |it: &&Difference| match &it.what {
        What::Setting { key, old: Some(_), .. } if key == "ClusterName" => true,
        _ => is_whole && it.effect >= Effect::EmptyNodes,
    };
    let differences = setting_changes(&own, &goal.running.as_ref()?.files.slurm, goal.release());
    let differences = list(differences.iter().filter(is_harmful));
    (!differences.is_empty()).then(|| {
        Diagnostic::error(format!("its slurm.conf contradicts the cluster's:{differences}"))
            .with_hint(ANOTHER_CLUSTER)
    })
}

/// A package would be installed over the Slurm that runs.
fn unpackaged(member: &Member, look: &Look) -> Option<Diagnostic> {
    (look.packaging == Some(Packaging::Unpackaged) && !member.software.is_unpackaged()).then(|| {
        Diagnostic::error("has a Slurm that is in no package")
            .with_hint("set `slurm_packages: none`")
    })
}

/// The key and the database that are in use would not be those that the files name.
fn unread_file(proposal: &Proposal, member: &Member, host: &HostState) -> Option<Diagnostic> {
    let mut daemons = [Daemon::Munge, Daemon::Slurmdbd].into_iter();
    let (daemon, file) = daemons.find_map(|it| Some((it, host.newer_files(it).first()?)))?;
    (proposal.seen.is_takeover() && member.is_control_plane()).then(|| {
        Diagnostic::error(format!("{file} has changed since {daemon} read it"))
            .with_hint(format!("if the file is right, restart {daemon} first"))
    })
}

fn stateless_backup(proposal: &Proposal, member: &Member, host: &HostState) -> Option<Diagnostic> {
    let is_backup = member.is(Duty::Controller) && host.runs(Daemon::Slurmctld);
    let has_state = |host: &HostState| host.state_dir.saved_at.is_some();
    let (_, holder) = proposal.seen.state_holder(proposal.cluster)?;
    (is_backup && has_state(holder) && !has_state(host)).then(|| {
        Diagnostic::error(format!("does not share {}", proposal.cluster.state_dir.value)).with_hint(
            "it would lose every job if it took control. Mount the state, or stop its slurmctld.",
        )
    })
}

/// For a node that was away during the takeover, so that its devices were a guess.
fn other_devices(proposal: &Proposal, member: &Member, look: &Look) -> Option<Diagnostic> {
    let Proposal { seen, goal, .. } = proposal;
    let running = &goal.running.as_ref().filter(|_| !seen.is_takeover())?.files;
    running.slurm.nodes().get(&member.name)?.get("Gres")?;
    let lines = |conf| devices::of_node(&Devices::of_file(conf), &member.name);
    let own = lines(look.files.get(&File::Gres)?);
    (own != lines(&running.gres) && look.daemons.contains("slurmd")).then(|| {
        Diagnostic::error("its gres.conf names other devices than the cluster's").with_hint(
            "let its jobs end and stop its slurmd. If its own file is right, set `slurm_gres_lines` too.",
        )
    })
}

fn other_cgroups(
    Proposal { goal, .. }: &Proposal,
    member: &Member,
    look: &Look,
    counts: impl Fn(Effect) -> bool,
) -> Option<Diagnostic> {
    let running = &goal.running.as_ref().filter(|_| member.is_node())?.files.cgroup;
    let none = Conf::parse(File::Cgroup, &Source::new(paths::of(File::Cgroup), ""));
    let differences =
        setting_changes(look.files.get(&File::Cgroup).unwrap_or(&none), running, goal.release());
    let differences = list(differences.iter().filter(|it| counts(it.effect)));
    (!differences.is_empty() && look.daemons.contains("slurmd")).then(|| {
        Diagnostic::error(format!("would get the other nodes' cgroup.conf:{differences}"))
            .with_hint(
                "all nodes share one. Give it theirs, or let its jobs end and stop its slurmd.",
            )
    })
}

impl Look {
    /// What the admin has to mend before slurmforge can manage the host.
    pub fn obstacles(&self) -> Vec<Diagnostic> {
        let unmanaged = self.daemons.difference(&self.units).map(|daemon| {
            Diagnostic::error(format!("{daemon} does not run as the unit {daemon}.service"))
                .with_hint("stop it, and start it through systemd under that name")
        });
        let kills_jobs = (self.units.contains("slurmd") && !self.spares_jobs).then(|| {
            Diagnostic::error("a restart of slurmd would kill the jobs")
                .with_hint("give its unit `KillMode=process`, and run `systemctl daemon-reload`")
        });
        let conf = self.unusual_conf.iter().map(|conf| {
            let folder = conf.rsplit_once('/').map_or("", |(folder, _)| folder);
            Diagnostic::error(format!("Slurm reads {conf}, and slurmforge writes to /etc/slurm"))
                .with_hint(format!("make /etc/slurm a link: `ln -sT {folder} /etc/slurm`"))
        });
        let programs = self.hidden_programs.iter().map(|folder| {
            Diagnostic::error(format!("root's PATH lacks Slurm's commands in {folder}"))
                .with_hint(format!("link them: `ln -s {folder}/* /usr/bin`"))
        });
        unmanaged.chain(kills_jobs).chain(conf).chain(programs).collect()
    }
}

/// A reconfigure would put the files in force, whatever they now say.
pub fn unread_files() -> Diagnostic {
    Diagnostic::error("slurm.conf has changed since the controller read it").with_hint(
        "undo that edit, or put it in force with `scontrol reconfigure`, and import the cluster then",
    )
}

/// Their partitions would lose them, since an inventory lists its nodes.
pub fn dynamic_nodes(names: &str) -> Diagnostic {
    Diagnostic::error(format!("an inventory cannot describe the dynamic nodes {names}"))
        .with_hint("give them NodeName lines in slurm.conf, and import the cluster again")
}
