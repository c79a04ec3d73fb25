//! The files of which every controller has a whole copy. The newest one counts.

use anyhow::Result;
use itertools::Itertools;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{HostState, Observation};
use crate::cluster::basics::{Daemon, paths};
use crate::cluster::model::Cluster;
use crate::diagnostic::Diagnostic;
use crate::slurm::{File, hostlist};

pub trait Stored: Serialize + DeserializeOwned {
    const PATH: &str;
    const FORMAT: u32;
    /// What an admin loses by removing every copy.
    const LOSS: &str;

    /// Counts the times that it was saved.
    fn serial(&self) -> u64;

    /// `None` if it is damaged.
    fn parse(json: &[u8]) -> Result<Option<Self>, Diagnostic> {
        #[derive(Deserialize)]
        struct Head {
            format: u32,
        }
        if serde_json::from_slice(json).is_ok_and(|Head { format }| format > Self::FORMAT) {
            let message = format!("{} was written by a newer slurmforge", Self::PATH);
            return Err(Diagnostic::error(message).with_hint("upgrade slurmforge"));
        }
        Ok(serde_json::from_slice(json).ok())
    }

    fn to_json(&self) -> Result<String> {
        Ok(serde_json::to_string_pretty(self)? + "\n")
    }
}

impl Observation {
    /// Takes the record and the journal from the controllers' files.
    pub fn read_stored(&mut self, cluster: &Cluster) -> Result<(), Diagnostic> {
        self.record = self.newest(cluster)?;
        self.journal = self.newest(cluster)?.unwrap_or_default();
        self.recognize_members(cluster);
        Ok(())
    }

    fn newest<T: Stored>(&mut self, cluster: &Cluster) -> Result<Option<T>, Diagnostic> {
        let (mut copies, mut damaged) = (Vec::new(), Vec::new());
        for (member, host) in self.reached(cluster.controllers()) {
            let Some(file) = host.files.get(T::PATH) else { continue };
            match T::parse(&file.content)? {
                Some(copy) => copies.push(copy),
                None => damaged.push(&member.host),
            }
        }
        let newest = copies.into_iter().max_by_key(T::serial);
        if damaged.is_empty() {
            return Ok(newest);
        }
        let message = format!("{}: {} is damaged", hostlist::fold(damaged), T::PATH);
        if newest.is_some() {
            let hint = "another controller's copy is used, and the next apply restores this one";
            self.warnings.push(Diagnostic::warning(message).with_hint(hint));
            return Ok(newest);
        }
        let away = cluster.controllers().filter(|it| !self.hosts.contains_key(&it.host));
        let away = away.map(|it| format!("bring up {}, which has a copy, or ", it.host)).join("");
        Err(Diagnostic::error(message).with_hint(format!(
            "{away}restore it from a backup. If there is none, remove the file and apply: {}.",
            T::LOSS
        )))
    }

    /// Finds the hosts that have lost their member file, and still show that they belong.
    fn recognize_members(&mut self, cluster: &Cluster) {
        let own = |host: &HostState| {
            [paths::MUNGE_KEY, paths::of(File::Slurm)]
                .map(|it| Some(host.files.get(it)?.content.clone()))
        };
        let known =
            self.set_up(&cluster.members).map(|(_, host)| own(host)).find(|[key, _]| key.is_some());
        let [key, conf] = known.unwrap_or_default();
        for (name, host) in self.hosts.iter_mut().filter(|(_, it)| it.member_of().is_none()) {
            let is_recorded =
                self.record.as_ref().is_some_and(|it| it.addresses.contains_key(name));
            let agrees = match own(host) {
                [None, its_conf] => {
                    host.runs(Daemon::Slurmd) && (its_conf.is_none() || its_conf == conf)
                }
                [its_key, _] => its_key == key,
            };
            let stamp =
                host.text(paths::STAMP).filter(|it| Some(&**it) == host.state_dir.stamp.as_deref());
            let belongs =
                stamp.is_some() || (is_recorded && agrees && !host.installed.is_configless());
            host.has_lost_member_file = belongs && !host.is_inherited;
            host.is_vacant &= !host.has_lost_member_file;
        }
    }
}
