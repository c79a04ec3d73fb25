//! What happens to a cluster over time: admins change it, users fill it, and hosts fail.

use super::fleet::Machine;
use super::run::{Kills, Run};
use super::{CONTROLLERS, Change, Fleet, HOSTS, Name, Power, Spec, Stopped};
use crate::cluster::basics::Daemon::{Munge, Slurmctld, Slurmd, Slurmdbd};
use crate::cluster::basics::{Daemon, MEMBER_FILES, overlay, paths};
use crate::cluster::commands::Request;
use crate::cluster::goal::{Departed, Goal};
use crate::cluster::model::{Duty, Limit};
use crate::cluster::plan::upgrade::{Budget, Order};
use crate::cluster::plan::{ApplyOptions, Selection};
use crate::cluster::state::HostFile;
use crate::cluster::state::journal::OwnWork;
use crate::slurm::File;
use crate::slurm::partitions::State;
use crate::sync::lock;

const ADMINS_REASON: &str = "bad fan";

#[derive(Clone, Debug, Default)]
pub struct Apply {
    pub limit: Vec<Name>,
    pub prune: bool,
    /// It is killed after this many acts. An act is one step on one host.
    pub killed_after: Option<usize>,
}

#[derive(Clone, Debug)]
pub enum Command {
    Apply(Apply),
    Rollback,
    /// With one node out at a time.
    Upgrade,
    /// As that, with `--drain`.
    DrainingUpgrade,
    /// As that, with `--os --reboot`.
    Patch,
    Abort,
    /// Without these hosts.
    RotateKey(&'static [Name]),
}

/// What somebody appends to slurm.conf on one host.
#[derive(Clone, Copy, Debug)]
pub enum Edit {
    Comment,
    Key,
}

#[derive(Clone, Debug)]
pub enum Event {
    Change(Change),
    /// Back to the inventory of the last apply that went through.
    Revert,
    Apply(Apply),
    Submit,
    EndJobs,
    Drain(Name),
    /// An admin sets a partition `Down`, or `Up`.
    Partition(State),
    Edit(Name, Edit),
    /// A partition is added on the active controller alone, which is then reconfigured.
    PartitionByHand,
    CutOff(Name),
    SwitchOff(Name),
    Boot(Name),
    Reinstall(Name),
}

#[derive(Clone)]
pub struct Story {
    pub fleet: Fleet,
    pub spec: Spec,
    applied: Spec,
    /// The changes of the last command, as `host: title`.
    pub changes: Vec<String>,
    /// The changes and warnings that it showed.
    pub shown: Vec<String>,
}

impl Story {
    pub fn blank(spec: Spec, shares_state: bool) -> Self {
        let fleet = Fleet::blank(spec.release, shares_state);
        Self { fleet, applied: spec.clone(), spec, changes: Vec::new(), shown: Vec::new() }
    }

    /// A cluster that is built, and full of jobs.
    pub fn busy(spec: Spec, shares_state: bool) -> Self {
        let mut story = Self::blank(spec, shares_state);
        story.apply(&Apply::default()).unwrap();
        story.fleet.fill();
        story
    }

    /// Returns the goal of another apply.
    pub fn apply(&mut self, apply: &Apply) -> Result<Goal, Stopped> {
        self.run(&Command::Apply(apply.clone()))?;
        self.applied = self.spec.clone();
        let written = self.spec.write();
        Ok(written.goal(
            &self.fleet.observe(&written.cluster),
            &Limit::default(),
            &Departed::default(),
        ))
    }

    pub fn run(&mut self, command: &Command) -> Result<(), Stopped> {
        let killed_after =
            if let Command::Apply(apply) = command { apply.killed_after } else { None };
        self.drive(command, |run| run.acts_left = killed_after.unwrap_or(usize::MAX)).0
    }

    pub fn check(&mut self, command: &Command) -> Result<(), Stopped> {
        self.drive(command, |run| run.is_dry = true).0
    }

    /// The story after a kill at each step of the command, and in the middle of each.
    pub fn kills(&self, command: &Command) -> Vec<Self> {
        let (ended, kills) = self.clone().drive(command, |run| run.kills = Some(Vec::new()));
        ended.unwrap();
        kills.into_iter().map(|(fleet, changes)| Self { fleet, changes, ..self.clone() }).collect()
    }

    fn drive(
        &mut self,
        command: &Command,
        set_up: impl Fn(&mut Run),
    ) -> (Result<(), Stopped>, Kills) {
        let written = self.spec.write();
        let limit =
            written.limit(if let Command::Apply(apply) = command { &apply.limit } else { &[] });
        let patches = matches!(command, Command::Patch);
        let request = match command {
            Command::Apply(Apply { prune, .. }) => {
                let options =
                    ApplyOptions { prune: *prune && !limit.is_set(), ..ApplyOptions::default() };
                Request::Apply(options, Selection::whole(limit.clone()))
            }
            Command::Rollback => Request::Rollback,
            Command::Upgrade | Command::DrainingUpgrade | Command::Patch => {
                Request::Upgrade(Box::new(Order {
                    budget: Budget::Nodes(1),
                    max_failures: 1,
                    staging: Default::default(),
                    own_work: OwnWork { playbook: None, reboots: patches, updates_system: patches },
                    drains: matches!(command, Command::DrainingUpgrade),
                    accepts_outage: false,
                    dispensable_plugins: Vec::new(),
                    targets: None,
                    limit: limit.clone(),
                    is_forced: false,
                    by: "admin".into(),
                    at: Default::default(),
                }))
            }
            Command::Abort => Request::AbortUpgrade,
            Command::RotateKey(behind) => {
                Request::RotateKey { behind: behind.iter().map(|&it| it.into()).collect() }
            }
        };
        let mut run = Run::new(&mut self.fleet, written.blueprint());
        set_up(&mut run);
        let ended = run.drive(request, limit);
        (self.changes, self.shown) = (run.changes, lock(&run.shown.0).clone());
        (ended, run.kills.unwrap_or_default())
    }

    pub fn tell(&mut self, events: &[Event]) -> &mut Self {
        events.iter().for_each(|event| self.happen(event));
        self
    }

    fn happen(&mut self, event: &Event) {
        let fleet = &mut self.fleet;
        match *event {
            Event::Change(ref change) => self.spec.change(change),
            Event::Revert => self.spec = self.applied.clone(),
            Event::Apply(ref apply) => drop(self.apply(apply)),
            Event::Submit => fleet.fill(),
            Event::EndJobs => fleet.jobs.clear(),
            Event::Drain(node) => {
                if fleet.live().is_some_and(|it| it.files.slurm.nodes().contains_key(node)) {
                    fleet.reasons.insert(node.into(), ADMINS_REASON.into());
                }
            }
            Event::Partition(state) => fleet.switch_partition_by_hand(state),
            Event::Edit(host, Edit::Comment) => self.append(host, "# looked at\n"),
            Event::Edit(host, Edit::Key) => self.append(host, "KillWait=45\n"),
            Event::PartitionByHand => self.add_partition_by_hand(),
            Event::CutOff(host) if fleet.host(host).power == Power::Up => {
                fleet.host(host).power = Power::Unreachable;
            }
            Event::CutOff(_) => {}
            Event::SwitchOff(host) => self.switch_off(host),
            Event::Boot(host) => self.boot(host),
            // Nothing can save the jobs if the only copy of the state is wiped.
            Event::Reinstall(host) if fleet.folders.contains_key(host) => {}
            Event::Reinstall(host) => {
                self.switch_off(host);
                *self.fleet.host(host) = Machine::blank(host);
            }
        }
    }

    fn append(&mut self, host: &str, line: &str) {
        let (machine, path) = (self.fleet.host(host), paths::of(File::Slurm));
        let Some(file) = machine.state.files.get(path).cloned() else { return };
        if !machine.state.text(path).unwrap().contains(line) {
            let content = [&file.content, line.as_bytes()].concat().into();
            machine.put(path, HostFile { content, ..file });
        }
    }

    fn add_partition_by_hand(&mut self) {
        let Some(active) = self.fleet.active else { return };
        let machine = self.fleet.host(active);
        let has_it = machine.on_disk().files.slurm.partitions().contains_key("manual");
        if machine.state.runs_current_files(Slurmctld) && !has_it {
            self.append(active, "PartitionName=manual Nodes=ALL\n");
            self.fleet.is_admins_turn = true;
            self.fleet.reconfigure(None);
        }
    }

    fn switch_off(&mut self, host: Name) {
        let is_controller = CONTROLLERS.contains(&host);
        // What was added by hand to one controller goes down with it.
        self.fleet.jobs.retain(|(job, _)| {
            !(job.is_on(host) || (is_controller && job.names_partition("manual")))
        });
        let machine = self.fleet.host(host);
        machine.power = Power::Off;
        Daemon::ALL.into_iter().for_each(|daemon| machine.stop(daemon));
        self.fleet.settle();
    }

    fn boot(&mut self, host: Name) {
        let machine = self.fleet.host(host);
        if std::mem::replace(&mut machine.power, Power::Up) != Power::Off {
            return;
        }
        if CONTROLLERS.contains(&host) {
            self.fleet.jobs.retain(|(job, _)| !job.names_partition("manual"));
        }
        self.fleet.is_admins_turn = true;
        for daemon in Daemon::ALL {
            if self.fleet.host(host).state.is_enabled(daemon) {
                self.fleet.start(host, daemon);
            }
        }
    }

    /// With every host up, one apply puts all in order, and another changes nothing. A refusal is
    /// allowed only for what the admin has to settle: the name, the controllers, or jobs.
    pub fn assert_converges(&mut self) -> Goal {
        HOSTS.into_iter().for_each(|host| self.boot(host));
        let goal = match self.apply(&Apply::default()) {
            Err(Stopped::Refused(found)) => {
                let causes = ["refused:", "slurmctld runs on", "no controller has", "would lose"];
                let is_due = |message: &str| causes.iter().any(|cause| message.contains(cause));
                assert!(found.iter().all(|it| !it.is_error() || is_due(&it.message)), "{found}");
                self.fleet.jobs.clear();
                (self.spec.name, self.spec.controllers) = (self.applied.name, &CONTROLLERS);
                self.apply(&Apply::default())
            }
            other => other,
        };
        let goal = goal.unwrap();
        self.assert_reached(&goal);
        self.apply(&Apply::default()).unwrap();
        assert_eq!(self.changes, [""; 0], "a further apply makes changes");
        goal
    }

    pub fn assert_reached(&self, goal: &Goal) {
        let (fleet, cluster) = (&self.fleet, self.spec.write().cluster);
        let queue = fleet.queue().expect("no controller is active");
        for (name, state) in fleet.partition_states() {
            let by_hand =
                if fleet.closed_by_hand.contains(&name) { State::Down } else { State::Up };
            assert_eq!(state, by_hand, "partition {name}");
        }
        assert_eq!(fleet.reserved.first(), None, "a node stays reserved");
        assert!(!overlay::is_temporary(&fleet.live().unwrap().text));
        let key = |host: &str| fleet.machines[host].state.files[paths::MUNGE_KEY].content.clone();
        for member in &cluster.members {
            let host = &*member.host;
            let on_disk = fleet.machines[host].state.config();
            for file in MEMBER_FILES.into_iter().chain([File::Cgroup]) {
                assert_eq!(on_disk.get(file), goal.config.text.get(file), "{file} on {host}");
            }
            assert!(key(host) == key(&cluster.primary().host), "{host} has another key");
            assert!(fleet.machines[host].held.is_empty(), "a daemon on {host} cannot start");
            assert!(!fleet.machines[host].holds_srun, "srun on {host} still waits");
            let has_state = fleet.shares_state || fleet.active == Some(host);
            for (daemon, is_due) in [
                (Munge, true),
                (Slurmdbd, member.is(Duty::Dbd)),
                (Slurmctld, member.is(Duty::Controller) && has_state),
                (Slurmd, member.is_node()),
            ] {
                let is_enabled = fleet.machines[host].state.is_enabled(daemon);
                assert!(!is_due || is_enabled, "{daemon} on {host} is not enabled");
                // A database that left the inventory is left as it is.
                if is_due || daemon != Slurmdbd {
                    assert_eq!(fleet.is_current(host, daemon), is_due, "{daemon} on {host}");
                }
            }
            let reason = member.is_node().then(|| queue.nodes[host].reason.as_deref()).flatten();
            assert!(matches!(reason, None | Some(ADMINS_REASON)), "{host} is out: {reason:?}");
        }
    }
}
