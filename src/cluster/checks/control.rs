//! Checks that protect the controllers' state, the database and the key.

use super::{Proposal, Stage, departures, fold};
use crate::cluster::basics::{Config, Daemon, paths, short_name};
use crate::cluster::goal::Departed;
use crate::cluster::model::{Duty, Member};
use crate::cluster::state::HostState;
use crate::cluster::state::journal::Work;
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::slurm::output::describe_jobs;
use crate::slurm::{What, hostlist};

const END_IT: &str =
    "end it with `systemctl kill --signal=KILL slurmctld`, and apply starts it again";

/// Each file takes whole blocks.
const SPARE_BYTES: u64 = 64 * 1024;

pub fn check(proposal: &Proposal) -> Diagnostics {
    let mut found = ownership(proposal);
    found.extend(new_cluster(proposal));
    found.extend(lost_state(proposal));
    found.extend(outdated_state(proposal));
    found.extend(unlisted_members(proposal));
    found.extend(stray_controller(proposal));
    found.extend(frozen_controllers(proposal));
    found.extend(silent_controller(proposal));
    found.extend(backup_in_control(proposal));
    found.extend(full_disks(proposal));
    found.extend(database(proposal));
    found
}

pub fn ownership(proposal: &Proposal) -> Diagnostics {
    let Proposal { cluster, goal, .. } = proposal;
    let running = goal.running.as_ref().and_then(|it| it.files.slurm.get("ClusterName"));
    let name = running.unwrap_or(&cluster.name.value);
    let hosts = proposal.seen.reached(&cluster.members);
    let hosts = hosts.filter(|(it, _)| proposal.limit.admits(it) || it.is_control_plane());
    fold(hosts.filter_map(|(member, host)| {
        let problem = match host.member_of() {
            Some(other) if !other.eq_ignore_ascii_case(name) => {
                Diagnostic::error(format!("belongs to the cluster `{other}`, not to `{name}`"))
                    .with_hint(format!(
                        "check the inventory. To move a host, reinstall it, or stop its daemons \
                         and remove /etc/slurm and {}.",
                        paths::HOME
                    ))
            }
            _ if member.runs_slurm() && host.has_foreign_slurm() && !host.is_inherited => {
                Diagnostic::error("has a Slurm that slurmforge did not set up").with_hint(format!(
                    "to take its cluster over, start from `slurmforge import {} --out DIR`. To reuse \
                     only the host, stop its daemons and move /etc/slurm and Slurm's state away.",
                    cluster.primary().host
                ))
            }
            _ => return None,
        };
        Some((member, problem.at(&member.place)))
    }))
}

/// A cluster is new only if none of its hosts remembers it, so enough of them must be asked.
fn new_cluster(proposal: &Proposal) -> Option<Diagnostic> {
    let Proposal { cluster, seen, goal, limit, .. } = proposal;
    if goal.running.is_some() {
        return None;
    }
    let is_away = |member: &&Member| !seen.hosts.contains_key(&member.host);
    let central = cluster.control_plane();
    let mut others = cluster.nodes().filter(|node| !node.is_control_plane());
    let names =
        |members: &mut dyn Iterator<Item = &Member>| hostlist::fold(members.map(|it| &it.host));
    let mut away = names(&mut central.clone().filter(is_away));
    if away.is_empty() && others.clone().all(|it| is_away(&it)) {
        away = names(&mut others);
    }
    let outside = names(&mut central.filter(|member| !limit.admits(member)));
    if !away.is_empty() {
        let message = format!("this looks like a new cluster, but {away} could not be asked");
        let hint =
            "a new key or an empty state would destroy a cluster that exists. Bring them up.";
        Some(Diagnostic::error(message).with_hint(hint))
    } else if !outside.is_empty() {
        let message = format!("a new cluster needs {outside}, which --limit leaves out");
        Some(Diagnostic::error(message).with_hint("apply without --limit"))
    } else {
        None
    }
}

fn awaits_mount(Proposal { cluster, stage, .. }: &Proposal, host: &HostState) -> bool {
    *stage == Stage::BeforeRoles && cluster.state_server.is_some() && !host.state_dir.is_mounted
}

fn lost_state(proposal: &Proposal) -> Option<Diagnostic> {
    let Proposal { cluster, seen, goal, .. } = proposal;
    let has_worked = seen.record.as_ref().map_or(goal.running.is_some(), |it| it.live.is_some());
    let may_find_it = |host: &HostState| {
        host.state_dir.saved_at.is_some()
            || host.runs(Daemon::Slurmctld)
            || awaits_mount(proposal, host)
    };
    let is_safe = seen.reached(cluster.controllers()).any(|(_, host)| may_find_it(host));
    let has_moved = goal.running.as_ref().and_then(|it| it.files.slurm.get("StateSaveLocation"));
    let has_moved =
        has_moved.is_some_and(|folder| folder.trim_end_matches('/') != cluster.state_dir.value);
    (has_worked && !is_safe && !has_moved && !proposal.discards_state).then(|| {
        let folder = &cluster.state_dir.value;
        Diagnostic::error(format!("no controller has the cluster's state in {folder}"))
            .at(cluster.state_dir.place.as_ref())
            .with_hint(
                "a controller that starts without it cancels every job. Mount it or restore it from \
                 a backup. If it is gone for good, apply with --discard-state.",
            )
    })
}

/// An old copy may lie beneath a mount point, or on a controller that has stopped sharing.
fn outdated_state(proposal: &Proposal) -> Option<Diagnostic> {
    let Proposal { cluster, seen, goal, .. } = proposal;
    let (_, holder) =
        seen.state_holder(cluster).filter(|(_, host)| !host.runs(Daemon::Slurmctld))?;
    let is_stamped = |config: &Config| holder.state_dir.stamp == Some(config.stamp());
    let mut configs =
        seen.record.as_ref()?.history.iter().rev().filter_map(|it| it.config.as_ref());
    let is_latest = is_stamped(configs.next()?) || is_stamped(&goal.running.as_ref()?.text);
    // The rollback of a release brings an older state back on purpose.
    let is_restored = seen.journal.interruption().is_some_and(|(work, _)| work == Work::Rollback);
    let is_excused = proposal.discards_state || is_restored || awaits_mount(proposal, holder);
    (!is_latest && !is_excused && configs.any(is_stamped)).then(|| {
        let folder = &cluster.state_dir.value;
        Diagnostic::error(format!("the state in {folder} is older than the cluster's last change"))
            .at(cluster.state_dir.place.as_ref())
            .with_hint(
                "a controller that starts on it cancels every newer job. Mount the current state. \
                 If that is gone for good, apply with --discard-state.",
            )
    })
}

/// A controller may have been given a node or a partition by hand. Reading its files drops that.
fn unlisted_members(proposal: &Proposal) -> Option<Diagnostic> {
    let Proposal { cluster, seen, goal, .. } = proposal;
    let (queue, (_, active)) = (seen.queue.as_ref()?, seen.active_controller(cluster)?);
    let (running, slurm) = (goal.running.as_ref()?, &goal.config.files.slurm);
    let rereads = goal.replaces_config() || !active.runs_current_files(Daemon::Slurmctld);
    if !rereads || !slurm.includes().is_empty() {
        return None;
    }
    let files = [slurm, &running.files.slurm];
    let is_dynamic =
        |name: &str| queue.nodes.get(name).is_some_and(|it| it.state.has("DYNAMIC_NORM"));
    let nodes = (queue.jobs.iter().flat_map(|job| &job.nodes))
        .filter(|&name| !files.iter().any(|it| it.nodes().contains_key(name)) && !is_dynamic(name));
    let partitions = (queue.jobs.iter().flat_map(|job| &job.partitions))
        .filter(|&name| !files.iter().any(|it| it.partitions().contains_key(name)));
    let unlisted = Departed {
        nodes: nodes.map(|it| (&**it).into()).collect(),
        partitions: partitions.cloned().collect(),
    };
    (!unlisted.is_empty()).then(|| {
        let jobs = describe_jobs(&departures::jobs_naming(queue, &unlisted).collect::<Vec<_>>());
        let message =
            format!("the controller would lose {jobs}: it has {unlisted}, which its files lack");
        Diagnostic::error(message)
            .with_hint("add that to the inventory, or apply once those jobs have ended")
    })
}

/// A controller that slurmforge cannot reach must be dead, or it would go on with the old files.
fn stray_controller(proposal: &Proposal) -> Option<Diagnostic> {
    let Proposal { cluster, seen, goal, .. } = proposal;
    // The plan stops it on a member that is no longer a controller.
    let is_ours = |member: &Member| member.is(Duty::Controller) || proposal.limit.admits(member);
    let is_reached = |name: &str| {
        let is_called = |it: &Member| short_name(it.host_name()) == short_name(name);
        seen.reached(&cluster.members).any(|(it, _)| is_called(it) && is_ours(it))
    };
    let stray = seen.pings.iter().find(|ping| ping.is_up && !is_reached(&ping.host))?;
    goal.changes_members().then(|| {
        let message = format!("slurmctld runs on {}, which this run cannot change", stray.host);
        Diagnostic::error(message).with_hint(
            "two controllers with different files destroy the state. Stop it there, or make the host reachable.",
        )
    })
}

/// It may wake beside a standby that has taken over, so nobody knows which is in control.
fn frozen_controllers(Proposal { cluster, seen, .. }: &Proposal) -> Diagnostics {
    let frozen =
        seen.reached(cluster.controllers()).filter(|(_, it)| it.is_frozen(Daemon::Slurmctld));
    fold(
        frozen.map(|(member, _)| {
            (member, Diagnostic::error("slurmctld is frozen").with_hint(END_IT))
        }),
    )
}

/// One that hangs cannot reread its files, and they would be blamed for that.
fn silent_controller(proposal: &Proposal) -> Option<Diagnostic> {
    let Proposal { cluster, seen, goal, target, .. } = proposal;
    let (active, host) = seen.active_controller(cluster)?;
    // Otherwise the silence has a cause that the plan removes.
    let has_no_excuse = host.runs_current_config(Daemon::Slurmctld)
        && !host.is_frozen(Daemon::Slurmctld)
        && (!goal.config.uses_munge()
            || (host.runs_current_files(Daemon::Munge) && !host.is_frozen(Daemon::Munge)))
        && (seen.accounting.is_some() || cluster.dbd().is_none())
        && seen.record.as_ref().is_some_and(|record| !record.is_unfinished())
        && active.host == cluster.primary().host;
    let is_needed = target.is_asked_for() && proposal.outdates_controller();
    (seen.queue.is_none() && has_no_excuse && is_needed).then(|| {
        let message = format!("{}: slurmctld runs, and does not answer", active.host);
        Diagnostic::error(message).with_hint(format!("its log may say why. If it hangs, {END_IT}"))
    })
}

/// A backup that is restarted comes back as a standby, and waits SlurmctldTimeout for the primary.
fn backup_in_control(proposal: &Proposal) -> Option<Diagnostic> {
    let Proposal { cluster, seen, goal, target, .. } = proposal;
    let (primary, (active, _)) = (&cluster.primary().host, seen.active_controller(cluster)?);
    let needs_restart = goal.differences.iter().find(|it| it.effect.restarts().controllers)?;
    let is_resumed = seen.record.as_ref().is_some_and(|record| record.is_unfinished());
    (!seen.hosts.contains_key(primary) && target.is_asked_for() && !is_resumed).then(|| {
        let message = format!(
            "refused: {} is the only controller, and would have to restart for {}",
            active.host, needs_restart.what
        );
        Diagnostic::error(message).with_hint(format!("bring {primary} back first"))
    })
}

/// A change that stops halfway must still be able to record that, and to put the old files back.
fn full_disks(Proposal { cluster, seen, goal, target, prunes, .. }: &Proposal) -> Diagnostics {
    // An upgrade and a prune drain nodes long before they change a file.
    let will_change = goal.replaces_config()
        || !goal.deferred.is_empty()
        || (*prunes && !goal.departed.is_empty());
    let is_due = will_change && target.is_asked_for() && seen.queue.is_some();
    let files: usize = goal.config.text.iter().map(|(_, text)| text.len()).sum();
    fold(seen.set_up(cluster.controllers()).filter(|_| is_due).filter_map(|(member, host)| {
        // The record gains up to three copies of the files, and is written beside the old one.
        let record = host.files.get(paths::RECORD).map_or(0, |file| file.content.len());
        let needed = (record + 8 * files) as u64 + SPARE_BYTES;
        let (folder, free) = host.room.iter().find(|(_, free)| **free < needed)?;
        let [has, needs] = [*free, needed].map(|bytes| bytes / 1024);
        let message = format!("{folder} has room for {has} KiB, and the change needs {needs}");
        Some((member, Diagnostic::error(message).with_hint("free some room there first")))
    }))
}

pub fn no_cluster() -> Diagnostic {
    Diagnostic::error("the cluster has not been set up").with_hint("run `slurmforge apply`")
}

fn database(proposal: &Proposal) -> Option<Diagnostic> {
    let Proposal { cluster, seen, goal, .. } = proposal;
    let dbd = cluster.dbd()?;
    let Some(host) = seen.hosts.get(&dbd.host) else {
        let is_tres = |what: &What| matches!(what, What::Setting { key, .. } if key == "AccountingStorageTRES");
        return goal.differences.iter().any(|it| is_tres(&it.what)).then(|| {
            let message = format!("AccountingStorageTRES cannot change while {} is down", dbd.host);
            Diagnostic::error(message).with_hint("slurmctld would not start without slurmdbd")
        });
    };
    (proposal.has_lost_database() && host.member_of().is_none()).then(|| {
        let message = format!("{} was reinstalled, and held the accounting database", dbd.host);
        Diagnostic::warning(message).with_hint(
            "unless that is still on its disk, the newest dump on any host is restored. With no \
             dump, the job history starts afresh.",
        )
    })
}
