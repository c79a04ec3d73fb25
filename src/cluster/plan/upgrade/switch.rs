//! Gives the compute nodes the controllers' Slurm under their jobs: canaries, then waves.
//!
//! It needs no journal, since each host shows its version. What it leaves is for the rollout.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::rc::Rc;

use anyhow::{Context, Result};
use itertools::Itertools;

use super::{Order, obstacles, scope};
use crate::cluster::basics::{HostName, NodeName};
use crate::cluster::checks::{Checked, Intent, Overlay, Proposal, Target};
use crate::cluster::model::{Cluster, Member};
use crate::cluster::plan::{Next, Operation, Registration, Step, Switch, Task};
use crate::cluster::state::{HostState, Observation, Question};
use crate::slurm::hostlist;
use crate::window::waves::{self, Node, Standing, Wave};

pub struct SwitchNodes {
    order: Rc<Order>,
    /// Whether this wave's questions have been answered.
    has_asked: bool,
    /// The hosts that have named their plugins.
    questioned: HashSet<HostName>,
    /// From the answers so far.
    obstacles: HashMap<NodeName, String>,
    /// Those that this run has tried.
    tried: Vec<HostName>,
}

impl SwitchNodes {
    pub fn new(order: Rc<Order>) -> Self {
        let (questioned, obstacles, tried) = Default::default();
        Self { order, has_asked: false, questioned, obstacles, tried }
    }

    /// The nodes within the limit that lack the version.
    fn behind<'a>(&self, proposal: &Proposal<'a>) -> Vec<(&'a Member, &'a HostState)> {
        let Proposal { cluster, seen, ref goal, .. } = *proposal;
        let nodes = seen.set_up(cluster.nodes()).filter(|(it, _)| self.order.limit.admits(it));
        nodes.filter(|(_, host)| host.lacks(goal.version)).collect()
    }

    fn obstacle(&self, proposal: &Proposal, member: &Member, host: &HostState) -> Option<String> {
        let has_failed = proposal.seen.failed.contains(&member.host);
        (has_failed.then(|| "it has failed in this run".into()))
            .or_else(|| obstacles::of_host(proposal, member, host))
            .or_else(|| self.obstacles.get(&member.name).cloned())
    }

    fn questions(&mut self, proposal: &Proposal) -> Vec<(HostName, Question)> {
        let hopping = self.behind(proposal).into_iter().filter(|(member, host)| {
            obstacles::changes_release(proposal, host)
                && self.obstacle(proposal, member, host).is_none()
        });
        let hopping = hopping.map(|(member, _)| member.host.clone()).collect_vec();
        let console =
            proposal.seen.consoles(proposal.cluster).next().filter(|_| !hopping.is_empty());
        let new = hopping.into_iter().filter(|host| self.questioned.insert(host.clone()));
        let of_jobs = console.map(|host| (host.clone(), Question::StepManagers));
        new.map(|host| (host, Question::OwnPlugins)).chain(of_jobs).collect()
    }

    fn wave<'a>(&self, proposal: &Proposal<'a>) -> Result<(Vec<&'a Member>, bool)> {
        let Proposal { cluster, seen, ref goal, .. } = *proposal;
        let queue = seen.queue.as_ref().context("no controller answers")?;
        let members: HashMap<_, _> = cluster.nodes().map(|it| (&it.name, it)).collect();
        let kinds = scope::kinds(proposal);
        let nodes = queue.nodes.iter().map(|(name, row)| {
            let standing = match seen.set_up(members.get(name).copied()).next() {
                Some((member, host)) if !host.lacks(goal.version) => {
                    match (seen.failed.contains(&member.host), row.state.is_in_service()) {
                        (true, _) => Standing::Switched,
                        (false, is_in_service) => Standing::Proven { is_in_service },
                    }
                }
                Some((member, host))
                    if self.order.limit.admits(member)
                        && self.obstacle(proposal, member, host).is_none() =>
                {
                    Standing::Due { is_in_service: row.state.is_in_service() }
                }
                _ if row.version.as_ref().is_some_and(|it| it.parse() == Ok(goal.release())) => {
                    Standing::Switched
                }
                _ => Standing::Stays,
            };
            let kind = kinds.get(name).copied().unwrap_or_default();
            Node { standing, kind, is_staging: self.order.staging.contains(name) }
        });
        let index = |name: &String| queue.nodes.get_index_of(&**name);
        let jobs = queue.jobs.iter().map(|job| (job.id.split('+').next(), &job.nodes));
        // The parts of a heterogeneous job may share a step.
        let jobs = jobs.into_group_map().into_values();
        let jobs = jobs.map(|parts| parts.into_iter().flatten().filter_map(index).collect_vec());
        let Wave { nodes, is_trial } =
            waves::next(&nodes.collect_vec(), &jobs.collect_vec(), self.order.budget);
        let names = nodes.into_iter().filter_map(|index| queue.nodes.get_index(index));
        Ok((names.map(|(name, _)| members[name]).collect(), is_trial))
    }

    /// The heading, and for a run that goes on from another, srun's wait on the hosts that are ahead.
    fn opening(&self, proposal: &Proposal) -> Vec<Step> {
        let Proposal { cluster, seen, ref goal, .. } = *proposal;
        let hops =
            self.behind(proposal).iter().any(|it| obstacles::changes_release(proposal, it.1));
        let ahead = seen.set_up(&cluster.members).filter(|(member, host)| {
            hops && member.runs_slurm() && !host.lacks(goal.version) && !host.has_staged_slurm()
        });
        let ahead = ahead.map(|(member, _)| member).filter(|it| self.order.limit.admits(it));
        vec![
            Step::heading(format!("Compute nodes: Slurm {}, under their jobs", goal.version)),
            Step::task(Task::HoldSrun(goal.version), ahead),
        ]
    }

    fn closing(&self, proposal: &Proposal) -> Vec<Step> {
        let Proposal { cluster, seen, ref goal, .. } = *proposal;
        let staged = seen.reached(&cluster.members).filter(|(member, host)| {
            host.has_staged_slurm()
                && self.order.limit.admits(member)
                && (member.is_node() || !host.lacks(goal.version))
        });
        let switched = self.tried.iter().filter(|it| !seen.failed.contains(*it));
        let mut steps = vec![
            Step::task(Task::Unstage, staged.map(|(member, _)| member)),
            Step::Task { task: Task::RebuildForSlurm, hosts: switched.cloned().collect() },
        ];
        let mut left = BTreeMap::<_, Vec<_>>::new();
        for (member, host) in self.behind(proposal).into_iter().filter(|_| !self.order.drains) {
            let reason = self.obstacle(proposal, member, host);
            let reason =
                reason.unwrap_or("it shares a job with a node that keeps its Slurm".into());
            left.entry(reason).or_default().push(&member.host);
        }
        let lines = left.iter().map(|(why, hosts)| format!("\n  {}: {why}", hostlist::fold(hosts)));
        steps.extend((!left.is_empty()).then(|| {
            Step::note(format!("These nodes drain for Slurm {}:{}", goal.version, lines.format("")))
        }));
        steps
    }
}

impl Operation for SwitchNodes {
    fn intent(&self, _: &Cluster, _: &Observation) -> Result<Option<Intent>> {
        Ok(Some(Intent::of(Target::Running(Overlay::AsItIs))))
    }

    fn waits_for(&self, checked: &Checked) -> Option<String> {
        checked.seen.queue.is_none().then(|| "a controller to answer".into())
    }

    fn next(&mut self, checked: &Checked) -> Result<Next> {
        let failed = self.tried.iter().filter(|it| checked.seen.failed.contains(*it)).collect_vec();
        if failed.len() >= self.order.max_failures {
            return Ok(Next::GiveUp(vec![Step::note(format!(
                "The switch has stopped at {}. Once the cause is mended, the same command goes on. \
                 Until then, an srun that would span old and new nodes waits. \
                 `slurmforge upgrade --abort` ends that.",
                hostlist::fold(failed)
            ))]));
        }
        if self.order.drains || self.behind(checked).is_empty() {
            return Ok(Next::Finish(self.closing(checked)));
        }
        self.has_asked = !self.has_asked;
        if self.has_asked {
            return Ok(Next::Ask(self.questions(checked)));
        }
        self.obstacles.extend(obstacles::of_answers(&checked.seen.answers)?);
        let (wave, is_canary) = self.wave(checked)?;
        if wave.is_empty() {
            return Ok(Next::Finish(self.closing(checked)));
        }
        let mut steps = if self.tried.is_empty() { self.opening(checked) } else { Vec::new() };
        let hosts = wave.iter().map(|member| member.host.clone()).collect_vec();
        let registration =
            |host: &HostName| Registration { host: host.clone(), is_fresh: true, worked: true };
        let switch = Switch { holds_srun: true, is_canary, ..Switch::to(checked.goal.version) };
        steps.push(Step::task(Task::SwitchSlurm(switch), wave));
        steps.push(Step::Verify(hosts.iter().map(registration).collect()));
        self.tried.extend(hosts);
        Ok(Next::Steps(steps))
    }
}
