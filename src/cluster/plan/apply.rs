//! `apply`: runs the roles, then brings Slurm's files, daemons and accounts in line with the inventory.

use std::collections::HashSet;

use anyhow::{Result, bail};

use super::builds::Demand;
use super::{Message, Next, Operation, Step, converge, network, prune, restore_db, summary};
use crate::cluster::checks::{Checked, Intent, Replaced, Stage, Target, jobs};
use crate::cluster::goal::Departed;
use crate::cluster::model::{Cluster, Limit};
use crate::cluster::state::Observation;
use crate::diagnostic::{Diagnostic, Kind};
use crate::slurm::accounting::Pass;
use crate::slurm::hostlist;

#[derive(Clone, Copy, Default)]
pub struct ApplyOptions {
    /// Removes the nodes and partitions that left the inventory.
    pub prune: bool,
    /// Accepts a checkout that is older than the last one applied, and a takeover that changes settings.
    pub force: bool,
    /// Lets the controllers start although their state is gone.
    pub discard_state: bool,
}

/// What `--limit`, `--tags` and `--skip-tags` leave of an apply.
#[derive(Clone)]
pub struct Selection {
    pub limit: Limit,
    pub has_all_roles: bool,
    pub has_slurm: bool,
    pub has_users: bool,
}

pub struct Apply {
    options: ApplyOptions,
    selection: Selection,
    phase: Phase,
    /// Whether it has the command's last word.
    concludes: bool,
    has_asked_for_builds: bool,
    has_asked_for_dumps: bool,
    replaced_unseen: Option<Replaced>,
}

enum Phase {
    Roles,
    Slurm,
    /// For what shows only once a controller answers.
    SecondLook,
    Prune(Departed),
}

impl Selection {
    pub fn whole(limit: Limit) -> Self {
        Self { limit, has_all_roles: true, has_slurm: true, has_users: true }
    }
}

impl Apply {
    pub fn new(options: ApplyOptions, selection: Selection) -> Self {
        Self {
            options,
            selection,
            phase: Phase::Roles,
            concludes: true,
            has_asked_for_builds: false,
            has_asked_for_dumps: false,
            replaced_unseen: None,
        }
    }

    pub fn within_upgrade(force: bool, limit: Limit) -> Self {
        let options = ApplyOptions { force, ..ApplyOptions::default() };
        Self { concludes: false, ..Self::new(options, Selection::whole(limit)) }
    }

    fn roles(&self, checked: &Checked) -> Result<Vec<Step>> {
        let (mut steps, seen) = (Vec::new(), checked.seen);
        if self.options.prune && self.selection.has_slurm {
            prune::check_jobs_will_end(seen, &checked.goal.departed)?;
        }
        // With `--tags`, only some roles run, which would leave a new host half built.
        let (hosts, blank): (Vec<_>, Vec<_>) =
            checked.hosts().partition(|(_, host)| host.is_set_up() || self.selection.has_all_roles);
        if !blank.is_empty() {
            let blank = hostlist::fold(blank.iter().map(|(member, _)| &member.host));
            let found = Diagnostic::warning(format!("--tags cannot set up {blank}"))
                .with_hint("apply without --tags first");
            if checked.goal.running.is_none() {
                bail!(found.with_kind(Kind::Error));
            }
            steps.push(Step::warn(found));
        }
        if self.selection.has_all_roles {
            steps.extend(Demand::of_new_hosts(checked).steps()?);
        }
        steps.push(Step::heading("Hosts"));
        steps.extend(converge::preparation(checked));
        let new = hosts.iter().filter(|(_, host)| !host.is_set_up());
        let new: HashSet<_> = new.map(|(member, _)| &member.host).collect();
        let hosts = hosts.iter().filter(|(_, host)| host.system.silent_mounts.is_empty());
        let hosts = hosts.map(|(member, _)| member.host.clone());
        steps.push(Step::Roles(hosts.filter(|host| !seen.is_held(host)).collect()));
        // A site's own roles may be what opens its firewall.
        steps.extend(network::test_of_new_hosts(checked, |host| new.contains(host)));
        Ok(steps)
    }

    fn slurm(&self, checked: &Checked) -> Vec<Step> {
        let Selection { has_slurm, has_users, .. } = self.selection;
        let mut steps = Vec::new();
        if has_slurm {
            let faults = checked.faults.iter().filter(|(host, _)| checked.limit.admits_host(host));
            steps.push(Step::Tell(Message::Faults(faults.cloned().collect())));
            let dump = restore_db::into_empty_database(checked).into_iter();
            let all = dump.chain(converge::steps_with_accounts(checked)).collect();
            steps.extend(summary::explained(checked, all));
        }
        if (has_slurm || has_users) && checked.seen.accounting.is_some() {
            steps.extend((!has_slurm).then(|| converge::accounts(checked, Pass::All)).flatten());
            steps.extend(match self.options.prune {
                true => self.pruned_accounts(checked),
                false => summary::departed_accounts(checked),
            });
        }
        steps
    }

    /// Not before Slurm has shown what names them, nor while a partition that is leaving may.
    fn pruned_accounts(&self, checked: &Checked) -> Option<Step> {
        let is_due =
            checked.seen.closer_look.is_some() && checked.goal.departed.partitions.is_empty();
        converge::accounts(checked, Pass::Prune).filter(|_| self.options.prune && is_due)
    }

    /// Goes on to whatever is left after `steps`.
    fn after(&mut self, checked: &Checked, mut steps: Vec<Step>) -> Next {
        let (goal, seen) = (&checked.goal, checked.seen);
        let is_first = matches!(self.phase, Phase::Slurm);
        // A dry run starts no controller, so it learns no more.
        let is_stuck = seen.is_forecast && seen.queue.is_none();
        if self.selection.has_slurm && !is_stuck {
            if is_first && (goal.needs_second_look(seen) || jobs::defers_limits(checked)) {
                self.phase = Phase::SecondLook;
                self.replaced_unseen = jobs::replaces_unseen(checked);
                return Next::Steps(steps);
            }
            if self.options.prune && !goal.departed.is_empty() {
                self.phase = Phase::Prune(goal.departed.clone());
                return Next::Steps(steps);
            }
        }
        if self.concludes {
            steps.extend(summary::conclusion(checked, self.options.prune));
        }
        Next::Finish(steps)
    }
}

impl Operation for Apply {
    fn intent(&self, _: &Cluster, seen: &Observation) -> Result<Option<Intent>> {
        let removable = match &self.phase {
            Phase::Prune(departed) if prune::is_unused(seen, departed) => departed.clone(),
            _ => Departed::default(),
        };
        let awaits_roles = matches!(self.phase, Phase::Roles) || seen.is_forecast;
        Ok(Some(Intent {
            limit: self.selection.limit.clone(),
            stage: if awaits_roles { Stage::BeforeRoles } else { Stage::AfterRoles },
            sets_up_hosts: self.selection.has_all_roles,
            is_forced: self.options.force,
            discards_state: self.options.discard_state,
            prunes: self.options.prune,
            replaced_unseen: self.replaced_unseen.clone(),
            ..Intent::of(Target::Inventory { removable })
        }))
    }

    fn waits_for(&self, checked: &Checked) -> Option<String> {
        let Phase::Prune(departed) = &self.phase else { return None };
        prune::awaited(checked, departed)
    }

    fn is_tried_first(&self) -> bool {
        self.selection.has_slurm
    }

    fn next(&mut self, checked: &Checked) -> Result<Next> {
        let steps = match &self.phase {
            Phase::Roles => {
                let questions = Demand::of_new_hosts(checked).questions();
                if !questions.is_empty() && !std::mem::replace(&mut self.has_asked_for_builds, true)
                {
                    return Ok(Next::Ask(questions));
                }
                self.phase = Phase::Slurm;
                return self.roles(checked).map(Next::Steps);
            }
            Phase::Slurm if checked.has_lost_database() && !self.has_asked_for_dumps => {
                self.has_asked_for_dumps = true;
                return Ok(Next::Ask(restore_db::questions(checked)));
            }
            Phase::Slurm => self.slurm(checked),
            Phase::SecondLook => {
                let steps = summary::explained(
                    checked,
                    match jobs::have_limits_to_fear(checked) {
                        true => converge::steps_with_accounts(checked),
                        false => converge::steps(checked),
                    },
                );
                steps.into_iter().chain(self.pruned_accounts(checked)).collect()
            }
            Phase::Prune(departed) => {
                if let Some(steps) = prune::closing(checked, departed) {
                    return Ok(Next::Steps(steps));
                }
                prune::check_jobs_will_end(checked.seen, departed)?;
                let mut steps = summary::explained(checked, converge::steps(checked));
                // A node leaves /etc/hosts only after it has left Slurm.
                steps.extend(converge::preparation(checked));
                steps.extend(
                    self.pruned_accounts(checked).filter(|_| !departed.partitions.is_empty()),
                );
                steps
            }
        };
        Ok(self.after(checked, steps))
    }
}
