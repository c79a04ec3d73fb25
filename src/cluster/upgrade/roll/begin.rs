//! Which nodes a rollout covers, and where an earlier run left it.

use std::collections::{BTreeMap, HashSet};

use anyhow::{Result, bail};
use itertools::Itertools;
use jiff::Timestamp;

use super::moves::{Policy, foreign_reason};
use crate::cluster::drains;
use crate::cluster::model::short_name;
use crate::cluster::plan::Host;
use crate::cluster::run::{Run, Survey};
use crate::cluster::upgrade::due::{self, Need};
use crate::cluster::upgrade::journal::{Entry, Rollout, Stage};
use crate::cluster::upgrade::settings::Setting;
use crate::cluster::upgrade::{Order, UpgradeOptions};
use crate::diagnostic::Diagnostic;
use crate::slurm::hostlist;

pub struct Scope {
    /// By node.
    pub needs: BTreeMap<String, (Host, Need)>,
    /// What each node gets ahead of the cluster as a whole.
    pub settings: Vec<Setting>,
    pub policy: Policy,
    pub rollout: Rollout,
}

impl Run<'_> {
    pub(in crate::cluster::upgrade) fn scope(
        &self,
        survey: &Survey,
        order: &Order,
    ) -> Result<Scope> {
        let Survey { seen, goal, .. } = survey;
        let mut rollout = seen.journal.rollout.clone().unwrap_or_else(|| Rollout {
            started_at: Timestamp::now(),
            by: self.author.name.clone(),
            changes: Vec::new(),
            own_work: order.own_work.clone(),
            size: 0,
            nodes: BTreeMap::new(),
        });
        let mut needs = BTreeMap::new();
        for (member, host) in seen.set_up(self.site.cluster.nodes()) {
            let row = seen.queue.as_ref().and_then(|it| it.nodes.get(&member.name));
            let Some(row) = row.filter(|_| self.site.limit.admits(member)) else { continue };
            let mut need = due::need(member, host, seen, goal);
            let earlier = rollout.nodes.remove(&member.name);
            let is_done = earlier.as_ref().is_some_and(|it| it.stage == Stage::Done);
            if is_done && need.changes.is_empty() {
                rollout.nodes.extend(earlier.map(|it| (member.name.clone(), it)));
                continue;
            }
            need.changes.extend(order.changes_of(&member.host));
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
                needs.insert(member.name.clone(), (member.host.clone(), need));
            }
        }
        rollout.size = rollout.nodes.keys().chain(needs.keys()).unique().count();
        let changes = needs.values().flat_map(|(_, need)| need.changes.iter().cloned());
        let changes = changes.unique().collect_vec();
        if !changes.is_empty() {
            rollout.changes = changes;
        }
        let policy = Policy {
            due: needs.keys().cloned().collect(),
            staging: self.staging(order.options)?,
            budget: order.options.max_unavailable,
            is_all_at_once: self.is_all_at_once(survey, order.options, &needs)?,
        };
        Ok(Scope { needs, settings: due::settings(goal), policy, rollout })
    }

    fn staging(&self, options: &UpgradeOptions) -> Result<HashSet<String>> {
        let Some(pattern) = &options.staging else { return Ok(HashSet::new()) };
        let hosts: HashSet<_> =
            self.site.engine.inventory().select(pattern)?.hosts.into_iter().collect();
        let nodes = self.site.cluster.nodes().filter(|it| hosts.contains(&it.host));
        let nodes: HashSet<_> = nodes.map(|it| short_name(&it.host).to_owned()).collect();
        if nodes.is_empty() {
            bail!(Diagnostic::error(format!("--staging {pattern} matches no compute node")));
        }
        Ok(nodes)
    }

    /// Refuses a setting that cannot roll, unless the whole cluster may be emptied for it.
    fn is_all_at_once(
        &self,
        Survey { seen, goal, .. }: &Survey,
        options: &UpgradeOptions,
        needs: &BTreeMap<String, (Host, Need)>,
    ) -> Result<bool> {
        let cluster = &self.site.cluster;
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
        if options.max_unavailable.of(count) < count {
            bail!(refusal("to empty the whole cluster for it, add --max-unavailable 100%".into()));
        }
        Ok(true)
    }
}
