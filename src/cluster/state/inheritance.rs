//! How Slurm is set up on the hosts of a cluster that slurmforge did not build.

use std::collections::{BTreeSet, HashMap};

use crate::cluster::basics::{Config, HostName};
use crate::slurm::Packaging;
use crate::slurm::found::Files;

#[derive(Clone, Default)]
pub struct Inheritance {
    /// Of each host that still has the site's own files.
    pub looks: HashMap<HostName, Look>,
    /// What the cluster runs, until the record has that.
    pub config: Option<Config>,
    /// Whether slurm.conf has changed since the controller read it.
    pub has_unread_files: bool,
}

#[derive(Clone, Default)]
pub struct Look {
    /// The short host name.
    pub name: String,
    /// Those of Slurm's daemons that run.
    pub daemons: BTreeSet<String>,
    /// Those of them that systemd runs, under their usual names.
    pub units: BTreeSet<String>,
    /// Whether stopping slurmd's unit leaves the processes of jobs alone.
    pub spares_jobs: bool,
    /// `None` if it has no Slurm.
    pub packaging: Option<Packaging>,
    /// The folder of Slurm's commands, if root's PATH lacks them.
    pub hidden_programs: Option<String>,
    /// Its slurm.conf, if /etc/slurm/slurm.conf is not that file.
    pub unusual_conf: Option<String>,
    /// The files beside its slurm.conf, and in the folders there, by their names.
    pub neighbours: Vec<String>,
    /// The text of those that Slurm may read or run.
    pub site_files: HashMap<String, String>,
    pub is_member: bool,
    pub files: Files,
}
