//! Which nodes a rollout covers, and where an earlier run left it.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Result, bail};
use indexmap::IndexSet;
use itertools::Itertools;

use super::Order;
use super::moves::{Policy, foreign_reason};
use crate::cluster::basics::overlay::Setting;
use crate::cluster::basics::{HostName, NodeName, drains};
use crate::cluster::checks::Proposal;
use crate::cluster::goal::due::{self, Need};
use crate::cluster::plan::HostWork;
use crate::cluster::state::journal::{Entry, Rollout, Stage};
use crate::diagnostic::Diagnostic;
use crate::slurm::hostlist;

pub struct Scope {
    pub needs: BTreeMap<NodeName, Due>,
    /// What each node gets ahead of the cluster as a whole.
    pub settings: Vec<Setting>,
    pub policy: Policy,
    pub rollout: Rollout,
}

/// What one node is to get.
pub struct Due {
    pub host: HostName,
    pub need: Need,
    pub work: HostWork,
}

/// A number for each node, which those share that one canary can vouch for.
pub fn kinds(Proposal { cluster, seen, .. }: &Proposal) -> HashMap<NodeName, usize> {
    let mut known = IndexSet::new();
    let numbered = seen.reached(cluster.nodes()).map(|(member, host)| {
        let (hardware, installed) = (&host.hardware, &host.installed);
        let kind = (
            (&hardware.gpu_model, hardware.gpus.len(), hardware.processors.cores()),
            (&installed.distribution, installed.release, installed.has_nvswitch),
        );
        (member.name.clone(), known.insert_full(kind).0)
    });
    numbered.collect()
}

impl Scope {
    pub fn of(proposal: &Proposal, order: &Order) -> Result<Self> {
        let Proposal { cluster, seen, goal, .. } = proposal;
        let mut rollout = seen.journal.rollout.clone().unwrap_or_else(|| Rollout {
            started_at: order.at,
            by: order.by.clone(),
            changes: Vec::new(),
            own_work: order.own_work.clone(),
            size: 0,
            nodes: BTreeMap::new(),
        });
        let mut needs = BTreeMap::new();
        for (member, host) in seen.set_up(cluster.nodes()) {
            let Some(row) = seen.row(&member.name).filter(|_| order.limit.admits(member)) else {
                continue;
            };
            let mut need = due::need(member, host, seen, goal);
            let earlier = rollout.nodes.remove(&member.name);
            let is_done = earlier.as_ref().is_some_and(|it| it.stage == Stage::Done);
            if is_done && need.changes.is_empty() {
                rollout.nodes.extend(earlier.map(|it| (member.name.clone(), it)));
                continue;
            }
            let work = order.work_on(cluster, &seen.journal, member).unwrap_or_default();
            need.changes.extend(order.changes_of(work));
            let entry = match earlier {
                Some(Entry { stage: Stage::Done, .. }) => None,
                // The admin has returned it to service by hand.
                Some(Entry { stage: Stage::Failed(_), .. }) if row.state.is_in_service() => None,
                Some(entry) => {
                    let foreign_reason = foreign_reason(row, Some(&entry));
                    Some(Entry { stage: Stage::Draining, foreign_reason, ..entry })
                }
                // An aborted rollout has left it drained.
                None => (row.reason.as_deref().is_some_and(drains::is_of_rollout))
                    .then(|| Entry { is_touched: true, ..Entry::default() }),
            };
            if entry.is_some() || !need.changes.is_empty() {
                rollout.nodes.extend(entry.map(|it| (member.name.clone(), it)));
                needs.insert(member.name.clone(), Due { host: member.host.clone(), need, work });
            }
        }
        rollout.size = rollout.nodes.keys().chain(needs.keys()).unique().count();
        let changes = needs.values().flat_map(|it| it.need.changes.iter().cloned());
        let changes = changes.unique().collect_vec();
        if !changes.is_empty() {
            rollout.changes = changes;
        }
        let policy = Policy {
            due: needs.keys().cloned().collect(),
            staging: order.staging.clone(),
            kinds: kinds(proposal),
            budget: order.budget,
            is_all_at_once: Self::is_all_at_once(proposal, order, &needs)?,
        };
        Ok(Self { needs, settings: due::settings(goal), policy, rollout })
    }

    /// Refuses a setting that cannot roll, unless the whole cluster may be emptied for it.
    fn is_all_at_once(
        Proposal { cluster, seen, goal, .. }: &Proposal,
        order: &Order,
        needs: &BTreeMap<NodeName, Due>,
    ) -> Result<bool> {
        let shares_files = cluster.nodes().any(|it| it.is_control_plane());
        let settings = due::settings(goal);
        let mut rigid = settings.iter().filter(|it| shares_files || it.is_all_or_none()).peekable();
        if rigid.peek().is_none() {
            return Ok(false);
        }
        let keys = rigid.map(|it| &it.key).join(" and ");
        let refusal = |hint: String| {
            Diagnostic::error(format!(
                "{keys} must change on the controllers and all nodes at once"
            ))
            .with_hint(hint)
        };
        let count = seen.queue.as_ref().map_or(0, |it| it.nodes.len());
        let missing = cluster.nodes().filter(|it| {
            !needs.contains_key(&it.name) && goal.config.files.slurm.nodes().contains_key(&it.name)
        });
        let missing = hostlist::fold(missing.map(|it| &it.host));
        if !missing.is_empty() {
            bail!(refusal(format!("this run cannot change {missing}")));
        }
        if order.budget.of(count) < count {
            bail!(refusal("to empty the whole cluster for it, add --max-unavailable 100%".into()));
        }
        Ok(true)
    }
}
