//! The simulated hosts, and what an observation shows of them.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use super::{HOSTS, Name};
use crate::cluster::basics::{Config, Daemon, Hardware, NodeName, Parsed, Processors, paths};
use crate::cluster::commands::import;
use crate::cluster::model::{Cluster, Duty};
use crate::cluster::state::{HostFile, HostState, Installed, Observation, Queue, Room};
use crate::diagnostic::Diagnostic;
use crate::slurm::accounting::{Book, ROOT, Subject};
use crate::slurm::output::{self, Job, JobState, NodeRow, Ping};
use crate::slurm::partitions::States;
use crate::slurm::rehearsal::{Losses, Verdict};
use crate::slurm::{File, Release};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Power {
    Up,
    /// Its daemons run, but SSH does not get through.
    Unreachable,
    Off,
}

#[derive(Clone)]
pub struct Process {
    /// The files as they were when it started.
    pub started_on: Arc<Parsed>,
    /// The files as they were when it last read them.
    pub loaded: Arc<Parsed>,
    pub key: Option<Arc<[u8]>>,
    pub release: Option<Release>,
}

#[derive(Clone)]
pub struct Machine {
    pub power: Power,
    pub state: HostState,
    pub processes: BTreeMap<Daemon, Process>,
    pub held: BTreeSet<Daemon>,
    pub follows_key_switch: bool,
    pub database: Database,
    /// The one that MariaDB accepts.
    pub db_password: Option<String>,
    /// Of Slurm, from source.
    pub builds: BTreeSet<String>,
    /// The release that slurmdbd runs from a stage.
    pub staged_dbd: Option<Release>,
    pub holds_srun: bool,
    /// A SPANK plugin of the site's.
    pub has_own_plugin: bool,
    /// The jobs that have outlasted a switch here, or whose srun runs here.
    pub awaited_jobs: Vec<String>,
}

#[derive(Clone, Copy, Default)]
pub struct Database {
    pub release: Option<Release>,
    /// How often an admin has used sacctmgr.
    pub edits: u32,
}

#[derive(Clone, Default)]
pub struct Backup {
    pub dump: Option<Database>,
    pub is_dump_proven: bool,
    /// The queue as it was noted.
    pub jobs: Vec<String>,
    pub state: Option<(Folder, Vec<String>)>,
}

#[derive(Clone, Default)]
pub struct Folder {
    pub partitions: States,
    pub stamp: Option<String>,
    pub saved_at: Option<i64>,
    pub release: Option<Release>,
}

#[derive(Clone)]
pub struct Fleet {
    pub release: Release,
    pub machines: BTreeMap<Name, Machine>,
    pub shares_state: bool,
    /// The state folders, by [`Self::folder_of`].
    pub folders: BTreeMap<Name, Folder>,
    /// The controller that is in control.
    pub active: Option<Name>,
    /// Each job, with the configuration under which it was submitted.
    pub jobs: Vec<(Job, Arc<Parsed>)>,
    /// Why each drained node is.
    pub reasons: BTreeMap<String, String>,
    /// The partitions that an admin has set down.
    pub closed_by_hand: BTreeSet<String>,
    /// Whether what happens is none of slurmforge's doing.
    pub is_admins_turn: bool,
    pub reserved: BTreeSet<NodeName>,
    pub backup: Backup,
    /// The controller that has stopped for a key rotation.
    pub paused_leader: Option<Name>,
    /// What every rehearsal shows.
    pub verdict: Verdict,
    /// What one shows of the files that a rollout ends on.
    pub verdict_after_rollout: Verdict,
    /// What a rehearsal finds in the state folder.
    pub room: Option<Room>,
    /// The host on which no file can be written.
    pub full_disk: Option<Name>,
    /// Whether users submit jobs just before the next drain.
    pub has_late_jobs: bool,
    /// Whether a newer slurmctld fails in its rehearsal.
    pub is_new_release_unfit: bool,
    /// The hosts that have been updated while out of service, in their order.
    pub tended: Vec<String>,
    pub clock: i64,
}

impl Machine {
    pub fn blank(name: &str) -> Self {
        let index = HOSTS.iter().position(|host| *host == name).unwrap();
        let gpus: Vec<u32> = if name.starts_with("gpu") { (0..4).collect() } else { Vec::new() };
        let hardware = Hardware {
            processors: Processors { sockets: 2, cores_per_socket: 8, threads_per_core: 1 },
            memory_mb: 65_536,
            gpu_model: gpus.first().map(|_| "NVIDIA A100-SXM4-80GB".into()),
            gpus: gpus.clone(),
            ..Hardware::default()
        };
        let state = HostState {
            addresses: vec![[192, 0, 2, u8::try_from(index).unwrap() + 1].into()],
            hardware,
            devices: gpus,
            has_packages: true,
            installed: Installed::parse(&["file /etc/debian_version"], &[]),
            ..HostState::default()
        };
        let (processes, held, follows_key_switch, database, db_password, builds) =
            Default::default();
        Self {
            power: Power::Up,
            state,
            processes,
            held,
            follows_key_switch,
            database,
            db_password,
            builds,
            staged_dbd: None,
            holds_srun: false,
            has_own_plugin: false,
            awaited_jobs: Vec::new(),
        }
    }

    pub fn release(&self) -> Option<Release> {
        Some(self.state.slurm_version?.release)
    }

    /// The one that its munged holds.
    pub fn key(&self) -> Option<&Arc<[u8]>> {
        self.processes.get(&Daemon::Munge)?.key.as_ref()
    }

    pub fn put(&mut self, path: &str, file: HostFile) {
        self.state.files.insert(path.into(), file);
        for (daemon, state) in &mut self.state.daemons {
            if state.pid.is_some() && daemon.reads(path) {
                state.newer_files.push(path.into());
            }
        }
    }

    pub fn on_disk(&self) -> Arc<Parsed> {
        let mut config = self.state.config();
        config.set(File::Slurm, self.state.text(paths::of(File::Slurm)).map(Into::into));
        thread_local!(static KNOWN: RefCell<HashMap<Config, Arc<Parsed>>> = RefCell::default());
        KNOWN.with_borrow_mut(|known| {
            known.entry(config).or_insert_with_key(|it| Parsed::of(it.clone())).clone()
        })
    }

    pub fn loaded(&self, daemon: Daemon) -> Option<&Arc<Parsed>> {
        Some(&self.processes.get(&daemon)?.loaded)
    }

    pub fn spawn(&mut self, daemon: Daemon) {
        let reads_slurm = daemon >= Daemon::Slurmdbd;
        let loaded = if reads_slurm { self.on_disk() } else { Parsed::of(Config::default()) };
        let key = self.state.files.get(paths::MUNGE_KEY).map(|it| it.content.clone());
        let release = self.staged_dbd.filter(|_| daemon == Daemon::Slurmdbd).or(self.release());
        self.processes
            .insert(daemon, Process { started_on: Arc::clone(&loaded), loaded, key, release });
        let state = self.state.daemons.entry(daemon).or_default();
        (state.pid, state.newer_files, state.is_frozen) = (Some(1), Vec::new(), false);
    }

    /// A probe learns of it only if it `is_noted`, since the process stays the same.
    pub fn reread(&mut self, daemon: Daemon, is_noted: bool) {
        let loaded = self.on_disk();
        self.processes.get_mut(&daemon).expect("only a daemon that runs rereads").loaded = loaded;
        if is_noted {
            self.state.daemons.entry(daemon).or_default().newer_files.clear();
        }
    }

    pub fn stop(&mut self, daemon: Daemon) {
        self.processes.remove(&daemon);
        let state = self.state.daemons.entry(daemon).or_default();
        (state.pid, state.newer_files) = (None, Vec::new());
    }
}

impl Fleet {
    pub fn blank(release: Release, shares_state: bool) -> Self {
        Self {
            release,
            machines: HOSTS.into_iter().map(|name| (name, Machine::blank(name))).collect(),
            shares_state,
            folders: BTreeMap::new(),
            active: None,
            jobs: Vec::new(),
            reasons: BTreeMap::new(),
            closed_by_hand: BTreeSet::new(),
            is_admins_turn: true,
            reserved: BTreeSet::new(),
            backup: Backup::default(),
            paused_leader: None,
            verdict: Verdict::Starts(Losses::default()),
            verdict_after_rollout: Verdict::Starts(Losses::default()),
            room: None,
            full_disk: None,
            has_late_jobs: false,
            is_new_release_unfit: false,
            tended: Vec::new(),
            clock: 0,
        }
    }

    pub fn host(&mut self, name: &str) -> &mut Machine {
        self.machines.get_mut(name).unwrap()
    }

    pub fn folder_of(&self, host: &str) -> Name {
        if self.shares_state { "nas" } else { self.machines.get_key_value(host).unwrap().0 }
    }

    pub fn folder(&self, host: &str) -> Folder {
        self.folders.get(self.folder_of(host)).cloned().unwrap_or_default()
    }

    /// What the active controller has loaded.
    pub fn live(&self) -> Option<&Arc<Parsed>> {
        self.machines[self.active?].loaded(Daemon::Slurmctld)
    }

    pub fn job_ids(&self) -> Vec<String> {
        self.jobs.iter().map(|(job, _)| job.id.clone()).collect()
    }

    pub fn observe(&self, cluster: &Cluster) -> Observation {
        self.try_observe(cluster).unwrap()
    }

    pub fn try_observe(&self, cluster: &Cluster) -> Result<Observation, Diagnostic> {
        let mut seen = Observation::default();
        for member in &cluster.members {
            let machine = &self.machines[&*member.host];
            if machine.power != Power::Up {
                continue;
            }
            let mut state = machine.state.clone();
            if member.is(Duty::Controller) {
                let Folder { stamp, saved_at, .. } = self.folder(&member.host);
                (state.state_dir.stamp, state.state_dir.saved_at) = (stamp, saved_at);
            }
            state.is_inherited = cluster.is_imported && state.has_foreign_slurm();
            seen.hosts.insert(member.host.clone(), state);
        }
        seen.read_stored(cluster)?;
        let dbd = seen
            .set_up(cluster.dbd())
            .find(|(_, it)| it.runs(Daemon::Slurmdbd) && !it.is_frozen(Daemon::Slurmdbd));
        let entries = [(Subject::Account(ROOT.into()), Default::default())].into();
        seen.accounting = dbd.map(|_| Book { entries, ..Book::default() });
        seen.queue = seen.active_controller(cluster).and_then(|_| self.queue());
        let holder = seen.state_holder(cluster).filter(|_| seen.queue.is_none());
        seen.saved_partitions = holder.map(|(it, _)| self.folder(&it.host).partitions);
        let asker = seen.asker(cluster).map(|(it, _)| &*it.host);
        let listed = asker.map(|it| self.machines[it].on_disk().files.slurm.controllers());
        let pings = listed.into_iter().flatten().enumerate().map(|(index, controller)| Ping {
            is_up: self.machines[&*controller.name].state.runs(Daemon::Slurmctld),
            is_primary: index == 0,
            host: controller.name,
        });
        seen.pings = pings.collect();
        seen.inheritance = import::testing::inheritance(cluster, &seen, self.release);
        Ok(seen)
    }

    pub fn queue(&self) -> Option<Queue> {
        let slurm = &self.live()?.files.slurm;
        let row = |name: &String| {
            let answers = self.machines[&**name].state.runs(Daemon::Slurmd);
            let (state, reason) = match self.reasons.get(name) {
                Some(reason) if answers => ("IDLE+DRAIN", Some(&**reason)),
                Some(reason) => ("DOWN+DRAIN+NOT_RESPONDING", Some(&**reason)),
                None if answers => ("IDLE", None),
                None => ("DOWN+NOT_RESPONDING", Some("Not responding")),
            };
            let row = output::parse_nodes(&format!("NodeName={name} State={state}")).unwrap();
            let partitions =
                slurm.partitions().iter().filter(|(_, it)| it.members().contains(name));
            let partitions = partitions.map(|(name, _)| name.clone()).collect();
            (
                (&**name).into(),
                NodeRow { reason: reason.map(Into::into), partitions, ..row[0].clone() },
            )
        };
        let jobs = self.jobs.iter().map(|(job, _)| job.clone()).collect();
        let partitions = self.partition_states().into_iter();
        let partitions =
            partitions.map(|(name, it)| (name, [("State".into(), it.to_string())].into()));
        Some(Queue {
            nodes: slurm.nodes().keys().map(row).collect(),
            partitions: partitions.collect(),
            jobs,
            ..Queue::default()
        })
    }

    /// Gives each open partition a pending job, and a running one on each node in service.
    pub fn fill(&mut self) {
        let Some((live, queue)) = self.live().cloned().zip(self.queue()) else { return };
        let partitions = live.files.slurm.partitions().iter();
        for (name, partition) in partitions.filter(|it| queue.takes_jobs(it.0)) {
            let nodes = partition.members().iter().filter(|it| {
                queue.nodes[&***it].state.is_in_service() && !self.reserved.contains(&***it)
            });
            for node in nodes.map(|it| Some(&**it)).chain([None]) {
                self.clock += 1;
                self.jobs.push((job(self.clock, name, node), Arc::clone(&live)));
            }
        }
    }
}

/// Without a node, it is pending.
pub fn job(id: i64, partition: &str, node: Option<&str>) -> Job {
    Job {
        id: id.to_string(),
        state: if node.is_some() { JobState::Running } else { JobState::Pending },
        partitions: vec![partition.into()],
        nodes: node.into_iter().map(Into::into).collect(),
        requested_nodes: "".into(),
        excluded_nodes: "".into(),
        end_time: None,
        user: "user1".into(),
        reason: node.is_none().then(|| "Resources".into()),
    }
}
