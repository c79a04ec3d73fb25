//! `rotate-key`: replaces the munge key on all hosts together.
//!
//! munged holds one key, so the change cannot roll. Every host gets the new key beside the old, and
//! watches the controllers. One signal from the active controller then carries them all along, so a
//! lost connection leaves either every host on the old key or every host on the new one.

use std::collections::HashSet;

use anyhow::{Context, Result, bail};
use itertools::Itertools;

use super::{Message, Next, Operation, Step, Task, converge};
use crate::cluster::basics::{Action, Daemon, HostName, MungeKey, drains, paths};
use crate::cluster::checks::{Checked, Intent, Overlay, Proposal, Target, fold};
use crate::cluster::goal::secrets;
use crate::cluster::model::{Cluster, Declared, Member};
use crate::cluster::state::journal::{Journal, Rotation, Work};
use crate::cluster::state::{HostState, Observation};
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::slurm::hostlist;
use crate::slurm::output::NodeRow;

pub struct RotateKey {
    /// The hosts that may miss the rotation.
    behind: HashSet<HostName>,
    /// For an inventory that declares none.
    random_key: MungeKey,
    has_revived_primary: bool,
    has_switched: bool,
}

impl RotateKey {
    pub fn new(behind: HashSet<HostName>, random_key: MungeKey) -> Self {
        Self { behind, random_key, has_revived_primary: false, has_switched: false }
    }

    fn switch(&self, checked: &Checked) -> Result<Vec<Step>> {
        let Proposal { cluster, seen, .. } = **checked;
        let live = secrets::live_key(cluster, seen).context("the cluster has no key yet")?;
        let staged = staged_key(cluster, seen);
        let key = choose(cluster.munge_key.as_ref(), &live, staged.clone(), &seen.journal)?;
        let key = key.unwrap_or_else(|| self.random_key.clone());
        let leader = match seen.active_controller(cluster) {
            Some((active, _)) => active,
            None if seen.journal.rotation.is_some() => cluster.primary(),
            None => bail!(
                Diagnostic::error("no controller runs")
                    .with_hint("start one with `slurmforge apply`")
            ),
        };
        let (switched, lacking): (Vec<_>, Vec<_>) =
            holders(cluster, seen).partition(|(_, host)| host.munge_key().as_ref() == Some(&key));
        let lacking = || lacking.iter().map(|(member, _)| *member);
        let everyone = || holders(cluster, seen).map(|(member, _)| member);

        let mut steps = vec![Step::heading("The munge key")];
        // This also mends a host's present key, and until it has worked nothing keeps `apply` out.
        if switched.is_empty() {
            steps.extend(converge::steps(checked));
        }
        // An earlier key that no host has switched to is simply replaced.
        if staged.is_none() {
            let mut journal = seen.journal.clone();
            journal.rotation = Some(Rotation { old: live.digest(), new: key.digest() });
            steps.push(Step::save(journal));
        }
        steps.push(Step::task(Task::StageKey(key), lacking()));
        if switched.is_empty() {
            let followers = lacking().filter(|member| member.host != leader.host);
            steps
                .push(Step::task(Task::FollowKeySwitch { leader: leader.host.clone() }, followers));
            steps.push(Step::task(Task::LeadKeySwitch, [leader]));
        }
        steps.push(Step::task(Task::SwitchKey, everyone()));
        // A switch that was cut short has moved the file, and not restarted munged.
        let stale = switched.iter().filter(|(_, host)| !host.runs_current_files(Daemon::Munge));
        steps.push(Step::service(Daemon::Munge, Action::Restart, stale.map(|(member, _)| *member)));
        steps.push(Step::task(Task::ProveKey { leader: leader.host.clone() }, everyone()));
        steps.push(Step::task(Task::EndKeySwitch, everyone()));
        Ok(steps)
    }
}

impl Operation for RotateKey {
    fn intent(&self, cluster: &Cluster, seen: &Observation) -> Result<Option<Intent>> {
        let active = seen.active_controller(cluster).map(|(member, _)| &member.host);
        let overlay = match active {
            _ if self.has_switched => Overlay::Lifted,
            Some(backup) if *backup != cluster.primary().host && !self.has_revived_primary => {
                Overlay::AsItIs
            }
            _ => Overlay::RaisedTimeouts,
        };
        if !self.has_switched {
            check_absent(cluster, seen, &self.behind).into_result()?;
        }
        Ok(Some(Intent { resumes: &[Work::Rotation], ..Intent::of(Target::Running(overlay)) }))
    }

    fn next(&mut self, checked: &Checked) -> Result<Next> {
        if self.has_switched {
            return Ok(Next::Finish(finish(checked)));
        }
        let Proposal { cluster, seen, ref goal, .. } = **checked;
        if let Some(other) =
            goal.config.files.slurm.get("AuthType").filter(|it| !it.ends_with("munge"))
        {
            let message = format!(
                "the cluster authenticates with {other}, and this replaces only a munge key"
            );
            bail!(Diagnostic::error(message).with_hint(
                "slurmforge leaves /etc/slurm/slurm.key alone. Slurm's guide to authentication says how to replace it."
            ));
        }
        let steps = self.switch(checked)?;
        // The controller in control must lead the switch, so control returns to the primary first.
        if matches!(checked.target, Target::Running(Overlay::AsItIs)) {
            self.has_revived_primary = true;
            let primary = &cluster.primary().host;
            let is_due = steps.iter().any(|step| step.readers(cluster).contains(&primary));
            return Ok(Next::Steps(if is_due { converge::steps(checked) } else { Vec::new() }));
        }
        // Slurm would go on giving jobs to a node that it can no longer talk to. The next round
        // finds one that has slipped in.
        let open = absent(cluster, seen).filter(|member| {
            seen.row(&member.name).is_some_and(|row| drains::may_drain(row) && !drains::is_own(row))
        });
        let nodes = open.map(|member| member.name.clone()).collect_vec();
        if !nodes.is_empty() {
            return Ok(Next::Steps(vec![Step::Drain {
                nodes,
                reason: drains::LEFT_BEHIND.into(),
            }]));
        }
        self.has_switched = true;
        Ok(Next::Steps(steps))
    }
}

fn finish(checked: &Checked) -> Vec<Step> {
    let Proposal { cluster, seen, .. } = **checked;
    let (mut steps, mut journal) = (converge::steps(checked), seen.journal.clone());
    journal.retired_keys.extend(journal.rotation.take().map(|it| it.old));
    steps.push(Step::save(journal));
    if !seen.is_forecast {
        let hosts = hostlist::fold(holders(cluster, seen).map(|(member, _)| &member.host));
        steps.push(Step::note(format!("{hosts} authenticate each other with the new key.")));
    }
    for Member { host, .. } in absent(cluster, seen) {
        steps.push(Step::Tell(Message::Excuse(host.clone())));
        steps.push(Step::note(format!(
            "{host} is left behind. Once it is up, `slurmforge apply` catches it up."
        )));
    }
    steps
}

/// The hosts that have the cluster's key, and answered.
fn holders<'a>(
    cluster: &'a Cluster,
    seen: &'a Observation,
) -> impl Iterator<Item = (&'a Member, &'a HostState)> {
    seen.set_up(cluster.members.iter().filter(|member| member.runs_slurm()))
}

/// The key of an unfinished rotation, if a controller still has it.
fn staged_key(cluster: &Cluster, seen: &Observation) -> Option<MungeKey> {
    let rotation = seen.journal.rotation.as_ref()?;
    let files = seen.reached(cluster.controllers()).flat_map(|(_, host)| {
        [paths::NEXT_MUNGE_KEY, paths::MUNGE_KEY].map(|path| host.files.get(path))
    });
    let mut keys = files.filter_map(|file| MungeKey::new(file?.content.clone()));
    keys.find(|key| key.digest() == rotation.new)
}

/// The key to switch to, or `None` if any will do.
fn choose(
    declared: Option<&Declared<MungeKey>>,
    live: &MungeKey,
    staged: Option<MungeKey>,
    journal: &Journal,
) -> Result<Option<MungeKey>, Diagnostic> {
    let Some(Declared { value, place }) = declared else {
        return Ok(staged);
    };
    let refuse = |message: &str, hint: &str| {
        Err(Diagnostic::error(message).at(place.as_ref()).with_hint(hint))
    };
    let make_one = "put a new one there, from `head -c 128 /dev/urandom | base64`";
    match staged {
        Some(staged) if staged == *value => Ok(Some(staged)),
        Some(_) => {
            refuse("`munge_key` is not the key of the unfinished rotation", "finish that one first")
        }
        None if journal.retired_keys.contains(&value.digest()) => {
            refuse("`munge_key` is a retired key", make_one)
        }
        None if value == live => refuse("`munge_key` is the key that the cluster uses", make_one),
        None => Ok(Some(value.clone())),
    }
}

/// The hosts that need the key, and did not answer.
fn absent<'a>(cluster: &'a Cluster, seen: &'a Observation) -> impl Iterator<Item = &'a Member> {
    cluster.members.iter().filter(|it| it.runs_slurm() && !seen.hosts.contains_key(&it.host))
}

/// Refuses to go on without a host, unless the admin allows it and no job can suffer.
fn check_absent(cluster: &Cluster, seen: &Observation, behind: &HashSet<HostName>) -> Diagnostics {
    let mut found = fold(absent(cluster, seen).filter_map(|member| {
        let is_busy =
            seen.queue.as_ref().is_none_or(|it| it.jobs.iter().any(|job| job.is_on(&member.name)));
        let hint = if member.is_control_plane() {
            "with the old key, it would take control beside the other controller"
        } else if !behind.contains(&member.host) {
            "bring it up, or name it in --leave-behind"
        } else if member.is_node() && is_busy {
            "it may have jobs, which would die with the old key"
        } else {
            return None;
        };
        Some((member, Diagnostic::error("cannot be given the new key").with_hint(hint)))
    }));
    let listed: HashSet<_> = cluster.nodes().map(|node| &node.name).collect();
    let rows = seen.queue.iter().flat_map(|queue| &queue.nodes);
    let is_alive = |row: &NodeRow| row.state.is_responding() || row.state.is_busy();
    let unlisted = hostlist::fold(
        rows.filter(|(name, row)| !listed.contains(name) && is_alive(row)).map(|(name, _)| name),
    );
    found.extend((!unlisted.is_empty()).then(|| {
        Diagnostic::error(format!("{unlisted}: is in the cluster and has no host to take the key"))
            .with_hint("add the host, or remove the node from the inventory and `apply --prune`")
    }));
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_inventorys_key_is_deployed_unless_it_is_live_or_retired() {
        let [live, retired, new] = [(); 3].map(|()| MungeKey::random());
        let mut journal = Journal::default();
        journal.retired_keys.push(retired.digest());
        let choose = |declared: &MungeKey, staged: Option<&MungeKey>| {
            let declared = Declared { value: declared.clone(), place: None };
            choose(Some(&declared), &live, staged.cloned(), &journal)
                .map_err(|it| it.message.clone())
        };
        assert_eq!(choose(&new, None), Ok(Some(new.clone())));
        assert_eq!(choose(&live, Some(&live)), Ok(Some(live.clone())));
        assert_eq!(choose(&retired, None).unwrap_err(), "`munge_key` is a retired key");
        assert!(choose(&live, None).unwrap_err().contains("that the cluster uses"));
        assert!(choose(&live, Some(&new)).unwrap_err().contains("unfinished rotation"));
    }
}
