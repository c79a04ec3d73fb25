//! A goal before and after its checks.

use std::ops::Deref;
use std::sync::Arc;

use anyhow::{Context, Result, bail};

use super::{
    Intent, Overlay, Replaced, Stage, Target, accounts, control, hardware, hosts, jobs,
    named_paths, people, rehearsal, restoring, software, surroundings, system, takeover,
};
use crate::cluster::basics::{Daemon, HostName, Parsed, overlay};
use crate::cluster::goal::{Goal, Request, Secrets, Templates};
use crate::cluster::model::{Cluster, Limit, Member};
use crate::cluster::state::{HostState, Observation, Trials};
use crate::diagnostic::{Diagnostic, Diagnostics, Kind};

/// All that a run knows before it looks at a host.
#[derive(Clone)]
pub struct Blueprint {
    pub cluster: Arc<Cluster>,
    pub templates: Arc<Templates>,
    /// For a cluster that has none yet.
    pub new_secrets: Secrets,
}

/// The cluster at one moment, and where it is to go from there. It may be unsafe to go there.
pub struct Proposal<'a> {
    pub cluster: &'a Cluster,
    pub seen: &'a Observation,
    pub goal: Goal,
    pub secrets: Secrets,
    pub target: Target,
    pub limit: Limit,
    pub stage: Stage,
    /// The hosts in service that have lost hardware, or the server of a mount.
    pub faults: Vec<(HostName, Diagnostic)>,
    pub has_new_database: bool,
    pub(super) replaced_unseen: Option<Replaced>,
    pub(super) sets_up_hosts: bool,
    pub(super) is_forced: bool,
    pub(super) discards_state: bool,
    pub prunes: bool,
    rolls_out: bool,
}

/// A proposal that has passed its checks. Steps are planned and carried out for nothing else.
pub struct Checked<'a> {
    proposal: Proposal<'a>,
    warnings: Diagnostics,
}

impl<'a> Checked<'a> {
    pub fn new(blueprint: &'a Blueprint, seen: &'a Observation, intent: Intent) -> Result<Self> {
        let interruption = seen.journal.interruption();
        if let Some((_, refusal)) = interruption.filter(|(work, _)| !intent.resumes.contains(work))
        {
            bail!(refusal);
        }
        if intent.stage == Stage::AsFound {
            takeover::check_is_over(seen)?;
        }
        let proposal = Proposal::new(blueprint, seen, intent)?;
        let warnings = proposal.findings().into_result()?;
        Ok(Self { proposal, warnings })
    }

    /// Whether it must be checked again, with [`Observation::closer_look`], before any step.
    pub fn needs_closer_look(&self) -> bool {
        self.seen.closer_look.is_none()
            && self.seen.queue.is_some()
            && (!accounts::pruned(self).is_empty()
                || !jobs::risks(self).is_empty()
                || jobs::may_harm_what_waits(self))
    }

    pub fn warnings(&self) -> &Diagnostics {
        &self.warnings
    }
}

impl<'a> Deref for Checked<'a> {
    type Target = Proposal<'a>;

    fn deref(&self) -> &Proposal<'a> {
        &self.proposal
    }
}

impl<'a> Proposal<'a> {
    pub fn new(blueprint: &'a Blueprint, seen: &'a Observation, intent: Intent) -> Result<Self> {
        let Intent { target, limit, stage, sets_up_hosts, is_forced, discards_state, .. } = intent;
        let Blueprint { cluster, templates, new_secrets } = blueprint;
        let mut secrets = Secrets::live(cluster, seen);
        let goal = match &target {
            Target::Inventory { removable } => {
                let request = Request { cluster, templates, limit: &limit, removable };
                let mut goal = Goal::decide(&request, seen)?;
                // Only with its roles does the database hear of a new password.
                if stage != Stage::AsFound {
                    secrets =
                        goal.found.keep(new_secrets.resolve(cluster, seen)).unwrap_or(secrets);
                }
                goal
            }
            Target::Earlier(config) => Goal::restoring(config, cluster, seen),
            Target::LastProven => {
                let live = seen.record.as_ref().and_then(|record| record.live.as_ref());
                Goal::restoring(live.context("the record has no configuration")?, cluster, seen)
            }
            Target::Running(laid_over) => {
                let running = seen.running_config(cluster).ok_or_else(control::no_cluster)?;
                let config = match laid_over {
                    Overlay::AsItIs => running,
                    Overlay::RaisedTimeouts => overlay::with_raised_timeouts(&running),
                    Overlay::RoomForBacklog => overlay::with_room_for_backlog(&running),
                    Overlay::Lifted => overlay::lifted(&running),
                };
                Goal::restoring(&config, cluster, seen)
            }
        };
        secrets.munge_key.take_if(|_| !goal.config.uses_munge());
        let mut faults = hardware::faulty(cluster, seen, &goal);
        if stage != Stage::AsFound {
            faults.extend(system::waiting_hosts(cluster, seen));
        }
        faults.retain(|(host, _)| !seen.is_held(host));
        Ok(Self {
            cluster,
            seen,
            goal,
            secrets,
            target,
            limit,
            stage,
            faults,
            sets_up_hosts,
            is_forced,
            discards_state,
            prunes: intent.prunes,
            rolls_out: intent.rolls_out,
            replaced_unseen: intent.replaced_unseen,
            has_new_database: intent.has_new_database,
        })
    }

    pub fn findings(&self) -> Diagnostics {
        if self.seen.has_silent_state(self.cluster) {
            return system::silent_state(self);
        }
        // What the other checks would say of somebody else's cluster is beside the point.
        let is_foreign =
            |(_, host): (_, &HostState)| host.has_foreign_slurm() && !host.is_inherited;
        if self.seen.active_controller(self.cluster).is_some_and(is_foreign) {
            return control::ownership(self);
        }
        let mut found = self.goal.found.clone();
        found.extend(self.seen.warnings.iter().cloned());
        found.extend(control::check(self));
        found.extend(restoring::check(self));
        found.extend(jobs::check(self));
        found.extend(jobs::overfull_queue(self));
        found.extend(system::lack_of_ipv6(self));
        found.extend(accounts::check(self));
        found.extend(rehearsal::check(self));
        found.extend(named_paths::check(self));
        if self.stage != Stage::AsFound {
            found.extend(takeover::check(self));
            found.extend(hosts::check(self));
            found.extend(system::check(self));
            found.extend(software::check(self));
            found.extend(hardware::check(self));
            found.extend(people::check(self));
            found.extend(surroundings::check(self));
        }
        if self.stage != Stage::AsFound && !self.is_forced {
            found.extend(takeover::changed_settings(self));
            found.extend(self.seen.stale_checkout.clone());
        }
        found
    }

    /// Whether the host has had all its roles, or gets them in this run. A blank one that is not
    /// ready stays blank.
    pub fn is_ready(&self, member: &Member, host: &HostState) -> bool {
        (self.sets_up_hosts || host.is_set_up()) && !self.seen.failed.contains(&member.host)
    }

    /// Those that were made of this very configuration.
    pub fn trials(&self) -> Option<&Trials> {
        self.seen.trials.as_ref().filter(|trials| trials.config == self.goal.config.text)
    }

    /// The files that this command's rollout ends on, if they differ from this round's.
    pub fn config_after_rollout(&self) -> Option<Arc<Parsed>> {
        self.goal.after_rollout.clone().filter(|_| self.rolls_out).map(Parsed::of)
    }

    pub fn state_holder(&self) -> Option<&Member> {
        Some(self.seen.state_holder(self.cluster)?.0)
    }

    /// Whether a controller is to read its files again, as far as that shows without a plan.
    pub fn outdates_controller(&self) -> bool {
        let Self { cluster, seen, goal, limit, .. } = self;
        let Some((holder, host)) = seen.state_holder(cluster) else { return false };
        let mut primary = seen.set_up([cluster.primary()]).filter(|(it, _)| limit.admits(it));
        let hands_back = seen.queue.is_some()
            && primary.any(|(primary, own)| {
                primary.host != holder.host && own.state_dir.stamp == host.state_dir.stamp
            });
        host.is_set_up()
            && (goal.replaces_config()
                || hands_back
                || (limit.admits(holder) && !host.runs_current_files(Daemon::Slurmctld)))
    }

    /// The names of the site's files that the host is to lose.
    pub fn files_leaving(&self, host: &HostState) -> Vec<String> {
        let stays = |name: &String| {
            self.goal.config.text.site_file(name).is_some()
                || self.cluster.released_files.contains(name)
        };
        host.site_file_names().into_iter().filter(|name| !stays(name)).collect()
    }

    /// Whether the run covers the host that had the accounting database, and was reinstalled.
    pub fn has_lost_database(&self) -> bool {
        let Self { cluster, seen, goal, limit, .. } = self;
        let Some((dbd, host)) = seen.reached(cluster.dbd()).next() else { return false };
        let running =
            goal.running.as_ref().and_then(|it| it.files.slurm.get("AccountingStorageHost"));
        let has_worked = seen.record.as_ref().is_none_or(|record| record.live.is_some());
        running == Some(&*dbd.name) && has_worked && !host.is_set_up() && limit.admits(dbd)
    }

    /// A fault that the host's site roles may still mend refuses nothing until they have run. A plan,
    /// which does not run them, warns.
    pub(super) fn unless_roles_mend(
        &self,
        host: &HostName,
        fault: Diagnostic,
    ) -> Option<Diagnostic> {
        let member = self.cluster.member(host).filter(|member| self.limit.admits(member));
        let may_mend =
            self.stage == Stage::BeforeRoles && member.is_some_and(|it| !it.site_roles.is_empty());
        match &self.seen.changed_by_roles {
            None if may_mend => None,
            Some(changed) if may_mend && changed.contains(host) => Some(
                fault
                    .with_kind(Kind::Warning)
                    .with_hint("unless its site roles mend that, apply stops after them"),
            ),
            _ => Some(fault),
        }
    }

    /// The hosts that the run is to work on.
    pub fn hosts(&self) -> impl Iterator<Item = (&Member, &HostState)> {
        self.seen.reached(self.cluster.members.iter().filter(|member| self.limit.admits(member)))
    }
}
