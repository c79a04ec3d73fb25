//! The steps of a plan. They are data: the executor has no choices left.

use super::Replacing;
use super::builds::Compilation;
use super::network::{Connection, Opening};
use crate::cluster::basics::{Action, Daemon, HostName, MungeKey, NodeName, Version};
use crate::cluster::model::{Cluster, Member};
use crate::cluster::state::journal::{Entry, Journal};
use crate::cluster::state::{Build, Dump, HostFile};
use crate::diagnostic::Diagnostic;
use crate::slurm::accounting::{Edit, Pass};
use crate::slurm::partitions::{States, Update};

#[derive(Clone)]
pub enum Step {
    Tell(Message),
    Record(Mark),
    SaveJournal(Box<Journal>),
    /// Runs the roles of these hosts.
    Roles(Vec<HostName>),
    OpenFirewalls(Vec<Opening>),
    /// A new host that lacks one of these fails, and so does not join.
    TestConnections(Vec<Connection>),
    /// Takes nodes out of service, except those that an admin has taken out meanwhile.
    Drain {
        nodes: Vec<NodeName>,
        reason: String,
    },
    /// Returns nodes to service, if the reason is still slurmforge's.
    Resume(Vec<NodeName>),
    /// Keeps users off nodes, whatever their state.
    Reserve(Vec<NodeName>),
    /// As `Reserve`, from so many seconds on. Until then a node takes the jobs that end in time.
    ReserveLater(Vec<(NodeName, i64)>),
    Unreserve(Vec<NodeName>),
    UpdatePartitions {
        controller: HostName,
        updates: Vec<Update>,
    },
    /// Begins to update nodes that are empty and reserved. The run goes on meanwhile.
    Update(Vec<NodeUpdate>),
    /// Reports an update that has passed.
    Updated {
        host: HostName,
        changes: Vec<String>,
    },
    /// If it fails on any of the hosts, or one is out of reach, the run stops.
    Task {
        task: Task,
        hosts: Vec<HostName>,
    },
    Write {
        path: String,
        writes: Vec<Write>,
    },
    Remove {
        path: String,
        hosts: Vec<HostName>,
    },
    /// Tells the state folder which configuration it is used with, and so locks stale controllers out.
    Stamp {
        owner: HostName,
        stamp: String,
    },
    /// Takes the old database's id out of the state, unless the database knows the cluster by it.
    /// From 24.11, slurmctld does not start while the two disagree.
    AdoptDatabase {
        owner: HostName,
        dbd: HostName,
    },
    Service {
        daemon: Daemon,
        action: Action,
        hosts: Vec<HostName>,
    },
    /// Starts another controller, once it is proven to see the same state as `owner`.
    StartIfShared {
        host: HostName,
        owner: HostName,
    },
    /// Waits until a controller answers and these nodes have registered.
    Verify(Vec<Registration>),
    /// Gives back the states and reasons that nodes lost when they turned invalid.
    RestoreReasons,
    /// Edits Slurm's database. `edits` are those that were due when it was observed.
    Account {
        dbd: HostName,
        pass: Pass,
        edits: Vec<Edit>,
    },
}

#[derive(Clone)]
pub enum Message {
    Heading(String),
    Note(String),
    Warning(Diagnostic),
    /// These hosts count as failed, and stay in the run.
    Faults(Vec<(HostName, Diagnostic)>),
    /// The admin has accepted that the host is out of reach.
    Excuse(HostName),
    /// Says so if the run has changed nothing.
    Verdict {
        out_of_service: Vec<NodeName>,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Mark {
    /// Records that slurmforge, and no admin, is about to give partitions these states.
    Close(States),
    /// Records what runs now, so that it can be restored.
    Begin,
    /// Records the new configuration as the one that works.
    Commit,
    /// From here on, another `rollback` goes back from this configuration.
    RolledBack,
}

/// Work on single hosts. Each is safe to repeat. A `String` is the folder of an upgrade's backups.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Task {
    CompileSlurm(Box<Compilation>),
    /// A host on which this fails drops out, and holds up no other.
    CopySlurm {
        from: HostName,
        build: Build,
    },
    /// Downloads and unpacks it, and builds pyxis for it.
    StageSlurm(Version),
    /// A host outside the control plane on which this fails is on its old Slurm again, and drops out.
    SwitchSlurm(Switch),
    /// For a host that has been switched to this version.
    HoldSrun(Version),
    /// Lets srun go, and removes what was staged.
    Unstage,
    /// Installs it, and leaves the daemons as they are.
    InstallSlurm(Version),
    /// Returns once an earlier run's switch or installation has ended.
    AwaitPackages,
    /// Runs the roles that pin Slurm's version, and rebuild what is built against it.
    RebuildForSlurm,
    /// Pauses slurmdbd, dumps the database, and has the staged version convert a copy.
    ConvertCopy(String, Version),
    SwitchDatabase(String, Version),
    /// Undoes those two, unless the new slurmdbd has taken a record.
    TakeBackDatabase(String),
    /// Restores the dump under another name.
    ProveDump(String),
    /// Fails if the database has records that the dump lacks.
    CompareDatabase(String),
    RestoreDatabase(String),
    /// Brings one of the regular dumps to the database's host, and restores it.
    LoadDump(Dump, Replacing),
    RestoreState(String),
    /// These two stop the active controller, with new jobs kept out while they look.
    StopIfQueueIsEmpty,
    StopIfQueueIsUnchanged(String),
    /// Tells the users that this is about to happen.
    Announce(HostWork),
    /// On a host that is no compute node.
    Tend(HostWork),
    /// Puts the new key beside the old.
    StageKey(MungeKey),
    /// From then on, the host switches by itself when this controller does.
    FollowKeySwitch {
        leader: HostName,
    },
    LeadKeySwitch,
    SwitchKey,
    /// The host and this controller accept each other's credentials.
    ProveKey {
        leader: HostName,
    },
    EndKeySwitch,
}

/// Replaces Slurm under the daemons that run, and under their jobs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Switch {
    pub to: Version,
    /// Whether the new srun waits until the nodes of its job have been switched too.
    pub holds_srun: bool,
    /// On the control plane, the folder that gets a copy of /etc/slurm.
    pub backups: Option<String>,
    /// Whether that also gets the state, as the old controller leaves it.
    pub saves_state: bool,
    /// Whether a job is tried on the node before the packages are installed.
    pub is_canary: bool,
}

impl Switch {
    pub fn to(to: Version) -> Self {
        Self { to, holds_srun: false, backups: None, saves_state: false, is_canary: false }
    }
}

/// The admin's own work on one host, in its order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct HostWork {
    pub updates_system: bool,
    pub runs_playbook: bool,
    pub reboots: bool,
}

#[derive(Clone)]
pub struct NodeUpdate {
    pub host: HostName,
    pub entry: Entry,
    pub installs_slurm: bool,
    pub work: HostWork,
}

#[derive(Clone)]
pub struct Write {
    pub host: HostName,
    pub before: Option<HostFile>,
    pub after: HostFile,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Registration {
    pub host: HostName,
    /// Whether it must come from a slurmd that has started since the hosts were observed.
    pub is_fresh: bool,
    /// Whether the node worked before, so that a failure is the new configuration's fault.
    pub worked: bool,
}

impl Step {
    pub fn heading(title: impl Into<String>) -> Self {
        Self::Tell(Message::Heading(title.into()))
    }

    pub fn note(text: impl Into<String>) -> Self {
        Self::Tell(Message::Note(text.into()))
    }

    pub fn warn(warning: Diagnostic) -> Self {
        Self::Tell(Message::Warning(warning))
    }

    pub fn save(journal: Journal) -> Self {
        Self::SaveJournal(Box::new(journal))
    }

    pub fn task<'a>(task: Task, members: impl IntoIterator<Item = &'a Member>) -> Self {
        Self::Task { task, hosts: hosts_of(members) }
    }

    pub fn service<'a>(
        daemon: Daemon,
        action: Action,
        members: impl IntoIterator<Item = &'a Member>,
    ) -> Self {
        Self::Service { daemon, action, hosts: hosts_of(members) }
    }

    /// Whether a failure on any one host stops the run.
    pub fn needs_every_host(&self) -> bool {
        use Task::{CopySlurm, HoldSrun, SwitchSlurm, Unstage};
        matches!(self, Self::Task { task, .. }
            if !matches!(task, CopySlurm { .. } | SwitchSlurm(_) | HoldSrun(_) | Unstage))
    }

    /// The controllers that it has read their files, and the state.
    pub fn readers(&self, cluster: &Cluster) -> Vec<&HostName> {
        use Action::{Reconfigure, Restart, RestartStandby, Start, StartFirst, StartStandby};
        match self {
            Self::Service {
                daemon: Daemon::Slurmctld,
                action: Start | StartFirst | StartStandby | Restart | RestartStandby | Reconfigure,
                hosts,
            }
            | Self::Task { task: Task::LeadKeySwitch, hosts } => hosts.iter().collect(),
            // The backup steps aside, and the primary has only what that one has saved.
            Self::StartIfShared { host, owner } if *host == cluster.primary().host => {
                vec![host, owner]
            }
            Self::StartIfShared { host, .. } => vec![host],
            _ => Vec::new(),
        }
    }

    /// Whether Slurm's daemons or their state are involved. What only prepares hosts may come before
    /// the last checks.
    pub fn touches_slurm(&self) -> bool {
        let only_prepares = matches!(
            self,
            Self::Tell(_)
                | Self::Record(_)
                | Self::SaveJournal(_)
                | Self::Roles(_)
                | Self::OpenFirewalls(_)
                | Self::TestConnections(_)
                | Self::Write { .. }
                | Self::Remove { .. }
                | Self::Task {
                    task: Task::CompileSlurm(_)
                        | Task::CopySlurm { .. }
                        | Task::StageSlurm(_)
                        | Task::AwaitPackages,
                    ..
                }
        );
        !only_prepares && !self.is_empty()
    }

    pub fn stops_controller(&self) -> bool {
        matches!(
            self,
            Self::Service { daemon: Daemon::Slurmctld, action: Action::Stop, .. }
                | Self::Task { task: Task::StopIfQueueIsEmpty, .. }
        )
    }

    /// Whether it names no host or node to work on.
    pub fn is_empty(&self) -> bool {
        match self {
            Self::Task { hosts, .. } | Self::Service { hosts, .. } => hosts.is_empty(),
            Self::Drain { nodes, .. }
            | Self::Resume(nodes)
            | Self::Reserve(nodes)
            | Self::Unreserve(nodes) => nodes.is_empty(),
            Self::ReserveLater(nodes) => nodes.is_empty(),
            Self::Update(updates) => updates.is_empty(),
            Self::OpenFirewalls(openings) => openings.is_empty(),
            _ => false,
        }
    }
}

fn hosts_of<'a>(members: impl IntoIterator<Item = &'a Member>) -> Vec<HostName> {
    members.into_iter().map(|member| member.host.clone()).collect()
}
