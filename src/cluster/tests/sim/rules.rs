//! How Slurm behaves, and what makes it lose jobs. These are written from Slurm's manual, and use
//! nothing of the product's own table of effects.

use std::collections::BTreeSet;
use std::sync::Arc;

use itertools::Itertools;

use super::Fleet;
use crate::cluster::basics::Daemon::{Slurmctld, Slurmd, Slurmdbd};
use crate::cluster::basics::{Daemon, Parsed, paths};
use crate::slurm::output::Job;
use crate::slurm::{Devices, Release};

const KEYS_OF_EVERY_JOB: [&str; 3] = ["ClusterName", "SelectType", "SlurmctldPort"];
const KEYS_OF_RUNNING_JOBS: [&str; 2] = ["TaskPlugin", "ProctrackType"];

pub fn node_names(config: &Parsed) -> BTreeSet<&String> {
    config.files.slurm.nodes().keys().collect()
}

fn hardware(config: &Parsed, name: &str) -> Option<String> {
    let node = config.files.slurm.nodes().get(name)?;
    let files = Devices::new(&config.files).lines(name).flat_map(|it| &it.files).join(",");
    Some(format!(
        "{:?} {:?} {:?} {files}",
        node.hardware(),
        node.get("RealMemory"),
        node.get("Gres")
    ))
}

fn assert_survives(job: &Job, before: &Parsed, now: &Parsed) {
    let (was, is) = (&before.files.slurm, &now.files.slurm);
    for partition in &job.partitions {
        assert!(is.partitions().contains_key(partition), "a job lost its partition {partition}");
    }
    for node in &job.nodes {
        assert_eq!(hardware(before, node), hardware(now, node), "a job lost its node {node}");
    }
    for key in KEYS_OF_EVERY_JOB {
        assert_eq!(was.get(key), is.get(key), "{key} changed under a job");
    }
}

impl Fleet {
    /// Hands control to the controller that sees none running before itself in its own files.
    pub fn settle(&mut self) {
        let runs = |name: &str| self.machines[name].state.runs(Slurmctld);
        let in_control = self.machines.iter().filter_map(|(&name, machine)| {
            let listed = machine.loaded(Slurmctld)?.files.slurm.controllers();
            listed.iter().take_while(|it| it.name != name).all(|it| !runs(&it.name)).then_some(name)
        });
        let in_control = in_control.collect_vec();
        assert!(in_control.len() <= 1, "two controllers are active");
        let before = std::mem::replace(&mut self.active, in_control.first().copied());
        let Some(active) = self.active else { return };
        if before != self.active {
            self.host(active).reread(Slurmctld, false);
        }

        let newest = self.folders.values().filter_map(|folder| folder.saved_at).max();
        assert_eq!(self.folder(active).saved_at, newest, "{active} runs without the latest state");
        self.clock += 1;
        let release = self.machines[active].processes[&Slurmctld].release;
        let folder = self.folders.entry(self.folder_of(active)).or_default();
        assert!(folder.release <= release, "{active} cannot read the state of a newer Slurm");
        (folder.saved_at, folder.release) = (Some(self.clock), release);
        for (name, machine) in &self.machines {
            let of = |daemon| machine.processes.get(&daemon).and_then(|it| it.release);
            assert!(of(Slurmdbd).is_none_or(|it| Some(it) >= release), "slurmdbd is behind");
            assert!(of(Slurmd) <= release, "{name} is ahead of its controller");
            let has_job = self.jobs.iter().any(|(job, _)| job.is_on(name));
            let has_key = machine.key() == self.machines[active].key();
            assert!(
                has_key || !(has_job || machine.state.runs(Slurmctld)),
                "{name} has another key"
            );
        }

        let live = Arc::clone(self.live().unwrap());
        for (job, before) in self.jobs.iter().filter(|(_, before)| before.text != live.text) {
            assert_survives(job, before, &live);
        }
        self.jobs.iter_mut().for_each(|(_, before)| *before = Arc::clone(&live));
        self.reasons.retain(|node, _| live.files.slurm.nodes().contains_key(node));
    }

    /// Returns whether it came up.
    pub fn start(&mut self, host: &str, daemon: Daemon) -> bool {
        self.assert_steps_survive(host, daemon);
        let machine = &self.machines[host];
        let stamp = machine.state.text(paths::STAMP).map(Into::into);
        let starts = match daemon {
            _ if machine.held.contains(&daemon) => false,
            Slurmdbd => {
                let conf = machine.on_disk();
                let password = conf.files.slurmdbd.as_ref().and_then(|it| it.get("StoragePass"));
                let is_converted = machine
                    .database
                    .release
                    .is_none_or(|it| Some(it) == machine.staged_dbd.or(machine.release()));
                password == machine.db_password.as_deref() && is_converted
            }
            // The unit of the built-in role compares the stamps.
            Slurmctld => {
                let listed = machine.on_disk().files.slurm.controllers();
                stamp.is_some()
                    && stamp == self.folder(host).stamp
                    && listed.iter().any(|it| it.name == host)
            }
            Slurmd => machine.on_disk().files.slurm.nodes().contains_key(host),
            _ => true,
        };
        match starts {
            true => self.host(host).spawn(daemon),
            false => self.host(host).stop(daemon),
        }
        let machine = self.host(host);
        if daemon == Slurmdbd && starts {
            machine.database.release = machine.staged_dbd.or(machine.release());
        }
        self.settle();
        if daemon == Slurmctld && self.active == Some(host) {
            self.read_partitions(true);
        }
        starts
    }

    /// A running job depends on these keys of its own node, whatever the controller has.
    fn assert_steps_survive(&self, host: &str, daemon: Daemon) {
        let machine = &self.machines[host];
        let is_busy = daemon == Slurmd && self.jobs.iter().any(|(job, _)| job.is_on(host));
        let Some(loaded) = machine.loaded(daemon).filter(|_| is_busy) else { return };
        for key in KEYS_OF_RUNNING_JOBS {
            let now = machine.on_disk();
            assert_eq!(
                loaded.files.slurm.get(key),
                now.files.slurm.get(key),
                "{key} changed under a job"
            );
        }
    }

    /// SIGHUP, or a reconfigure's effect on one daemon.
    pub fn reload(&mut self, host: &str, daemon: Daemon, is_noted: bool) {
        self.assert_steps_survive(host, daemon);
        let is_standby = daemon == Slurmctld && self.active != Some(host);
        let machine = self.host(host);
        let release = machine.release().unwrap();
        let before = Arc::clone(machine.loaded(daemon).expect("only a daemon that runs reloads"));
        match release >= Release::V23_11 && !is_standby {
            true => machine.spawn(daemon),
            false => machine.reread(daemon, is_noted),
        }
        if daemon == Slurmctld && release <= Release::V24_05 {
            let now = machine.loaded(daemon).unwrap();
            assert_eq!(node_names(&before), node_names(now), "{host} reread another list of nodes");
        }
    }

    /// `scontrol reconfigure`. It goes to the active controller, wherever it is typed.
    pub fn reconfigure(&mut self, noted_on: Option<&str>) {
        let active = self.active.expect("a reconfigure needs a controller");
        self.reload(active, Slurmctld, noted_on == Some(active));
        self.settle();
        self.read_partitions(false);
        let live = Arc::clone(self.live().unwrap());
        for node in node_names(&live) {
            if self.machines[&**node].state.runs(Slurmd) {
                self.reload(node, Slurmd, false);
            }
        }
    }

    /// Whether the daemon is on the host's files, with those keys too that it reads only at start.
    pub fn is_current(&self, host: &str, daemon: Daemon) -> bool {
        let machine = &self.machines[host];
        let (disk, Some(process)) = (machine.on_disk(), machine.processes.get(&daemon)) else {
            return false;
        };
        let read_at_start: &[&str] = match daemon {
            Slurmctld if self.active == Some(host) => &["SchedulerType", "CommunicationParameters"],
            Slurmd => &["SlurmdParameters", "CommunicationParameters", "SlurmctldPort"],
            _ => return machine.state.runs_current_files(daemon),
        };
        let start = &process.started_on;
        process.loaded.text.has_members_of(&disk.text)
            && machine.state.runs_current_files(daemon)
            && node_names(start) == node_names(&disk)
            && read_at_start.iter().all(|it| start.files.slurm.get(it) == disk.files.slurm.get(it))
    }
}
