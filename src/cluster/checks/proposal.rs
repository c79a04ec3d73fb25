//! A goal before and after its checks.

use std::ops::Deref;
use std::sync::Arc;

use anyhow::{Context, Result, bail};

use super::{
    Intent, Stage, Target, Timeouts, accounts, control, hardware, hosts, jobs, people, restoring,
    software, surroundings, takeover,
};
use crate::cluster::basics::{HostName, overlay};
use crate::cluster::goal::{Goal, Request, Secrets, Templates};
use crate::cluster::model::{Cluster, Limit, Member};
use crate::cluster::state::{HostState, Observation};
use crate::diagnostic::{Diagnostic, Diagnostics};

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
    /// The nodes in service that have lost hardware.
    pub faults: Vec<(HostName, Diagnostic)>,
    pub(super) sets_up_hosts: bool,
    pub(super) is_forced: bool,
    pub(super) discards_state: bool,
    pub(super) prunes: bool,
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
                || jobs::may_strand(self))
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
            Target::Running(timeouts) => {
                let running = seen.running_config(cluster).ok_or_else(control::no_cluster)?;
                let config = match timeouts {
                    Timeouts::AsTheyAre => running,
                    Timeouts::Raised => overlay::with_raised_timeouts(&running),
                    Timeouts::Usual => overlay::with_usual_timeouts(&running),
                };
                Goal::restoring(&config, cluster, seen)
            }
        };
        secrets.munge_key.take_if(|_| !goal.config.uses_munge());
        let mut faults = hardware::faulty(cluster, seen, &goal);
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
        })
    }

    pub fn findings(&self) -> Diagnostics {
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
        found.extend(accounts::check(self));
        if self.stage != Stage::AsFound {
            found.extend(takeover::check(self));
            found.extend(hosts::check(self));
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

    /// The hosts that the run is to work on.
    pub fn hosts(&self) -> impl Iterator<Item = (&Member, &HostState)> {
        self.seen.reached(self.cluster.members.iter().filter(|member| self.limit.admits(member)))
    }
}
