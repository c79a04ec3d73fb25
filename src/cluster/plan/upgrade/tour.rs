//! The admin's own work on the hosts that are no compute nodes, one at a time.
//!
//! The standbys come first, then the primary and the database's host. The login hosts and all others
//! follow the nodes.

use std::collections::HashSet;
use std::rc::Rc;

use anyhow::Result;
use itertools::Itertools;

use super::{Order, await_backlog, awaited};
use crate::cluster::basics::Daemon::Slurmctld;
use crate::cluster::basics::{Action, HostName};
use crate::cluster::checks::{Checked, Intent, Overlay, Proposal, Target, fold};
use crate::cluster::goal::Departed;
use crate::cluster::model::{Cluster, Duty, Member};
use crate::cluster::plan::{HostWork, Next, Operation, Step, Task, converge, summary};
use crate::cluster::state::journal::{Journal, Tour};
use crate::cluster::state::{Answer, Observation, Question};
use crate::diagnostic::Diagnostic;
use crate::slurm::hostlist;

pub struct TendHosts {
    order: Rc<Order>,
    is_before_nodes: bool,
    visit: Option<Visit>,
    /// The hosts that this run has come to.
    visited: HashSet<HostName>,
}

struct Visit {
    host: HostName,
    work: HostWork,
    round: Round,
}

/// Each needs a new look at the hosts.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Round {
    /// For the jobs whose srun or salloc a reboot would end.
    Await,
    /// Every daemon runs before any is to go.
    Prepare,
    Work,
    Return,
    LiftOverlay,
}

impl TendHosts {
    pub fn before_nodes(order: Rc<Order>) -> Self {
        Self { order, is_before_nodes: true, visit: None, visited: HashSet::new() }
    }

    /// It also has the upgrade's last word.
    pub fn after_nodes(order: Rc<Order>) -> Self {
        Self { is_before_nodes: false, ..Self::before_nodes(order) }
    }

    /// With the hosts that this run is for.
    fn journal(
        &self,
        Proposal { cluster, seen, .. }: &Proposal,
        done: Option<&HostName>,
    ) -> Journal {
        let (mut journal, own_work) = (seen.journal.clone(), self.order.own_work.clone());
        let tour = journal.tour.get_or_insert(Tour { own_work, hosts: [].into(), done: [].into() });
        let due = |it: &&Member| self.order.work_on(cluster, &seen.journal, it).is_some();
        tour.hosts.extend(cluster.members.iter().filter(due).map(|it| it.host.clone()));
        tour.done.extend(done.cloned());
        journal
    }

    /// The hosts of the whole tour that still lack the work, in their order.
    fn due<'a>(&self, proposal: &Proposal<'a>) -> Vec<(&'a Member, HostWork)> {
        let Proposal { cluster, seen, .. } = *proposal;
        let rank = |member: &Member| match () {
            _ if member.host == cluster.primary().host => 1,
            _ if member.is(Duty::Controller) => 0,
            _ if member.is(Duty::Dbd) => 2,
            _ if member.is(Duty::NfsServer) => 4,
            _ => 3,
        };
        let hosts = cluster.members.iter().filter(|it| !it.is_node()).sorted_by_key(|it| rank(it));
        hosts.filter_map(|it| Some((it, self.order.work_on(cluster, &seen.journal, it)?))).collect()
    }

    fn begin_visit(&mut self, proposal: &Proposal) -> Option<Next> {
        let seen = proposal.seen;
        let (member, work) = self.due(proposal).into_iter().find(|(member, _)| {
            member.is_control_plane() == self.is_before_nodes
                && seen.set_up([*member]).next().is_some()
                && !seen.failed.contains(&member.host)
                && !self.visited.contains(&member.host)
        })?;
        let host = member.host.clone();
        self.visited.insert(host.clone());
        self.visit = Some(Visit { host: host.clone(), work, round: Round::Await });
        let may_end_sessions = member.runs_slurm() && (work.reboots || work.runs_playbook);
        Some(Next::Ask(Vec::from_iter(may_end_sessions.then_some((host, Question::Sessions)))))
    }

    /// `None` if the host is the only one that can be in control.
    fn work(&self, proposal: &Proposal, member: &Member, work: HostWork) -> Option<Vec<Step>> {
        let Proposal { cluster, seen, .. } = *proposal;
        let is_active = seen.active_controller(cluster).is_some_and(|it| it.0.host == member.host);
        let has_standby = seen
            .reached(cluster.controllers())
            .any(|(it, host)| it.host != member.host && host.runs(Slurmctld));
        let hands_over = is_active && has_standby;
        (hands_over || !is_active || self.order.accepts_outage).then(|| {
            vec![
                Step::task(Task::Announce(work), cluster.is_entrance(member).then_some(member)),
                Step::service(Slurmctld, Action::HandOver, hands_over.then_some(member)),
                Step::task(Task::Tend(work), [member]),
            ]
        })
    }

    fn finish(&self, checked: &Checked) -> Next {
        let Proposal { cluster, seen, .. } = **checked;
        let spared = fold(cluster.members.iter().filter_map(|member| {
            let reason = self.order.reason_to_spare(cluster, member)?;
            let work = self.order.changes_of(self.order.asks_of(member)).join(", ");
            let found = Diagnostic::warning(format!("left out ({work}), since {reason}"));
            Some((member, found.with_hint(
                "at a time that suits, run the same command with `--accept-outage --limit HOSTS`",
            )))
        }));
        let mut steps = spared.into_iter().map(Step::warn).collect_vec();
        let left = hostlist::fold(self.due(checked).iter().map(|(member, _)| &member.host));
        if !left.is_empty() {
            steps.push(Step::note(format!(
                "The upgrade has not come to {left}. Once the cause is mended, the same command goes \
                 on. `slurmforge upgrade --abort` ends it."
            )));
            return Next::GiveUp(steps);
        }
        let open = seen.journal.tour.iter().flat_map(|tour| tour.hosts.difference(&tour.done));
        let outside =
            open.filter_map(|it| cluster.member(it)).filter(|it| !self.order.limit.admits(it));
        let outside = hostlist::fold(outside.map(|member| &member.host));
        if !outside.is_empty() {
            steps.push(Step::note(format!(
                "The same command without --limit goes on with {outside}."
            )));
        } else if seen.journal.tour.is_some() {
            let mut journal = seen.journal.clone();
            journal.tour = None;
            steps.push(Step::save(journal));
        }
        // What the updates would leave is not known.
        if !seen.is_forecast || seen.updates.is_empty() {
            steps.extend(summary::conclusion(checked, false));
        }
        Next::Finish(steps)
    }
}

impl Operation for TendHosts {
    fn intent(&self, cluster: &Cluster, _: &Observation) -> Result<Option<Intent>> {
        let Some(Visit { host, round, .. }) = &self.visit else {
            return Ok(Some(Intent::of(Target::Inventory { removable: Departed::default() })));
        };
        let overlay = match round {
            Round::Prepare if cluster.dbd().is_some_and(|it| it.host == *host) => {
                Overlay::RoomForBacklog
            }
            Round::LiftOverlay => Overlay::Lifted,
            _ => Overlay::AsItIs,
        };
        Ok(Some(Intent { limit: self.order.limit.clone(), ..Intent::of(Target::Running(overlay)) }))
    }

    fn waits_for(&self, checked: &Checked) -> Option<String> {
        let Visit { host, .. } = self.visit.as_ref().filter(|it| it.round == Round::Await)?;
        Some(format!(
            "the jobs whose srun or salloc runs on {host}: {}",
            awaited::jobs(checked.seen)?
        ))
    }

    fn next(&mut self, checked: &Checked) -> Result<Next> {
        let Proposal { cluster, seen, .. } = **checked;
        let visit = self.visit.take();
        let Some((visit, member)) = visit.and_then(|it| cluster.member(&it.host).map(|m| (it, m)))
        else {
            let has_begun = seen.journal.tour.is_some();
            if self.is_before_nodes && !has_begun && !self.due(checked).is_empty() {
                return Ok(Next::Steps(vec![Step::save(self.journal(checked, None))]));
            }
            return Ok(self.begin_visit(checked).unwrap_or_else(|| match self.is_before_nodes {
                true => Next::Finish(Vec::new()),
                false => self.finish(checked),
            }));
        };
        let (round, steps) = match visit.round {
            Round::Await => {
                awaited::unanswered(seen).into_result()?;
                // Others may have begun meanwhile.
                if !seen.is_forecast
                    && seen.answers.iter().flat_map(Answer::job_ids).next().is_some()
                {
                    self.visit = Some(visit);
                    return Ok(Next::Ask(vec![(member.host.clone(), Question::Sessions)]));
                }
                let round = if member.is_control_plane() { Round::Prepare } else { Round::Work };
                (Some(round), vec![Step::heading(&*member.host)])
            }
            Round::Prepare => (Some(Round::Work), converge::steps(checked)),
            Round::Work => match self.work(checked, member, visit.work) {
                Some(steps) => (Some(Round::Return), steps),
                None => {
                    let message = format!("{}: left out, since no standby runs", member.host);
                    (Some(Round::LiftOverlay), vec![Step::warn(Diagnostic::warning(message))])
                }
            },
            Round::Return => {
                let mut steps = vec![Step::save(self.journal(checked, Some(&member.host)))];
                steps.extend(converge::steps(checked));
                steps.extend(member.is(Duty::Dbd).then(|| await_backlog(checked)));
                (member.is(Duty::Dbd).then_some(Round::LiftOverlay), steps)
            }
            Round::LiftOverlay => (None, converge::steps(checked)),
        };
        self.visit = round.map(|round| Visit { round, ..visit });
        Ok(Next::Steps(steps))
    }
}
