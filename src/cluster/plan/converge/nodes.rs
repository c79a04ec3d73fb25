//! How each slurmd comes to read the new files, and how new nodes join.

use super::{Actions, Need, Part, Planner, files};
use crate::cluster::basics::{Action, Daemon, MEMBER_FILES, drains, paths};
use crate::cluster::plan::{Registration, Step};
use crate::cluster::state::HostState;

#[derive(Default)]
pub struct Steps {
    /// For the nodes whose slurmd runs.
    pub refresh: Vec<Step>,
    pub refreshed: Vec<Registration>,
    /// For the others.
    pub join: Vec<Step>,
}

impl Planner<'_> {
    /// Whether a daemon has read the same list of members as the active controller.
    pub(super) fn is_in_step(&self, host: &HostState, daemon: Daemon) -> bool {
        let Some(running) = &self.goal.running else { return false };
        let has = |file| {
            let own = host.files.get(paths::of(file)).map(|it| &*it.content);
            own == running.text.get(file).map(|text| text.as_bytes())
        };
        host.runs_current_files(daemon) && MEMBER_FILES.into_iter().all(has)
    }

    /// Slurm may still think well of a node that was reinstalled, and would send it jobs.
    pub(super) fn drain_blank_nodes(&self) -> Option<Step> {
        let blank = self.hosts(Part::Whole).filter(|(member, host, _)| {
            let row = self
                .seen
                .row(&member.name)
                .filter(|row| drains::may_drain(row) && !drains::is_own(row));
            !host.is_set_up() && row.is_some()
        });
        let nodes: Vec<_> = blank.map(|(member, ..)| member.name.clone()).collect();
        (!nodes.is_empty()).then_some(Step::Drain { nodes, reason: drains::SETTING_UP.into() })
    }

    pub(super) fn nodes(&self, need: Need, writes: &[Step], is_reconfigured: bool) -> Steps {
        const SLURMD: Daemon = Daemon::Slurmd;
        let rewritten = files::rewritten(writes, SLURMD);
        let listed = self.goal.config.files.slurm.nodes();
        // One that has just started knows no idle node's state until it hears from it.
        let has_new_controller = need.restarts.controllers || self.seen.queue.is_none();
        let (mut refresh, mut join) = (Actions::default(), Actions::default());
        let (mut refreshed, mut joining, mut resumed) = (Vec::new(), Vec::new(), Vec::new());
        for (member, host, part) in self.hosts(Part::Members) {
            let is_whole = part == Part::Whole;
            if !listed.contains_key(&member.name) {
                join.add_if(is_whole && host.runs(SLURMD), Action::Retire, member);
                continue;
            }
            if self.spared.contains(&member.host) {
                continue;
            }
            let row = self.seen.row(&member.name);
            let registration =
                |is_fresh, worked| Registration { host: member.host.clone(), is_fresh, worked };
            let is_due = is_whole && member.is_node() && self.is_ready(member, host);
            join.add_if(is_due && !host.is_enabled(SLURMD), Action::Enable, member);
            let is_ours = row.is_some_and(drains::is_own);
            resumed.extend((is_due && is_ours).then(|| member.name.clone()));
            // On a new node, it is one that a reboot started with no configuration.
            if !host.runs(SLURMD) || !host.is_set_up() {
                // The change that is being taken back may be what stopped it.
                let is_due =
                    is_due || (self.is_unfinished() && member.is_node() && host.is_set_up());
                let action = if host.runs(SLURMD) { Action::Restart } else { Action::Start };
                join.add_if(is_due, action, member);
                joining.extend(is_due.then(|| registration(true, false)));
                continue;
            }
            let is_outdated = rewritten.contains(&member.host) || !host.runs_current_files(SLURMD);
            let is_in_step = self.is_in_step(host, SLURMD);
            let can_reread = is_in_step || (is_reconfigured && self.rereads_everything());
            let action = match () {
                _ if host.is_frozen(SLURMD) => Some(Action::Restart),
                _ if need.restarts.nodes || (is_outdated && !can_reread) => Some(Action::Restart),
                _ if is_reconfigured && self.rereads_everything() => None,
                _ => (is_outdated || need.reconfigure).then_some(Action::Reload),
            };
            action.into_iter().for_each(|action| refresh.add_if(true, action, member));
            let is_fresh = match action {
                Some(Action::Restart) => true,
                Some(_) => self.rereads_everything(),
                None => is_reconfigured && self.rereads_everything(),
            };
            let answered = row.is_none_or(|row| row.state.is_responding());
            // A slurmd that hangs does not look frozen, but its controller knows.
            let is_silent = is_whole && row.is_some_and(|row| row.state.has("NOT_RESPONDING"));
            if action.is_some()
                || is_silent
                || is_outdated
                || (answered && (is_reconfigured || self.is_unfinished() || has_new_controller))
            {
                refreshed.push(registration(is_fresh, answered));
            }
        }
        let mut join = join.into_steps(SLURMD);
        join.extend((!joining.is_empty()).then_some(Step::Verify(joining)));
        join.extend((!resumed.is_empty()).then_some(Step::Resume(resumed)));
        Steps { refresh: refresh.into_steps(SLURMD), refreshed, join }
    }
}
