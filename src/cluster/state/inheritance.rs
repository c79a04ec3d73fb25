//! How Slurm is set up on the hosts of a cluster that slurmforge did not build.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::{Context, Result};
use indexmap::IndexMap;

use crate::cluster::basics::{Config, HostName, Version};
use crate::slurm::Packaging;
use crate::slurm::output::Fields;
use crate::slurm::{Conf, File};

#[derive(Clone, Default)]
pub struct Inheritance {
    /// Of each host that still has the site's own files.
    pub looks: HashMap<HostName, Look>,
    /// What the cluster runs, until the record has that.
    pub config: Option<Config>,
    /// Whether slurm.conf has changed since the controller read it.
    pub has_unread_files: bool,
}

/// A host's files, each with those that it includes.
pub type Files = BTreeMap<File, Conf>;

/// What a controller says that it runs.
#[derive(Clone, Default)]
pub struct Report {
    pub config: Fields,
    pub partitions: IndexMap<String, Fields>,
    pub nodes: IndexMap<String, Fields>,
}

impl Report {
    pub fn get(&self, key: &str) -> &str {
        self.config.get(key).map_or("", |value| value)
    }

    /// The path of its slurm.conf.
    pub fn conf(&self) -> &str {
        self.get("SLURM_CONF")
    }

    pub fn version(&self) -> Result<Version> {
        let version = self.get("SLURM_VERSION");
        Version::of_package(version).with_context(|| format!("`{version}` is no version of Slurm"))
    }

    /// That of `SlurmUser`, which it prints as `slurm(64030)`.
    pub fn uid(&self) -> Option<u32> {
        self.get("SlurmUser").strip_suffix(')')?.split_once('(')?.1.parse().ok()
    }

    /// Whether slurm.conf, or a file that it includes, has changed since the controller read it.
    pub fn has_unread_files(&self) -> bool {
        self.get("HASH_VAL").starts_with("Different")
    }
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
    /// All that lies beside its slurm.conf.
    pub neighbours: Vec<String>,
    pub is_member: bool,
    pub files: Files,
}
