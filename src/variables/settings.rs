//! Slurm's own keys, as the inventory gives them.

use std::collections::BTreeMap;

use itertools::Itertools;

use crate::diagnostic::{Diagnostic, Diagnostics, Place};
use crate::secret;
use crate::slurm::keys::{self, Section};
use crate::slurm::{File, values};
use crate::variables::form::{entries, fields, list, text_that};
use crate::variables::{Entry, Form, Shape, Variable, variables};

/// One key over the defaults. Without a value, it removes the default.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Override {
    /// In Slurm's spelling, if Slurm knows it.
    pub key: String,
    pub value: Option<String>,
    pub key_place: Option<Place>,
    pub place: Option<Place>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Overrides(pub Vec<Override>);

impl Overrides {
    /// The keys that are right are returned, so that they get Slurm's checks in the same run.
    pub fn read(found: &mut Diagnostics, entries: Vec<Entry>, section: Section) -> Self {
        let mut all = Self::default();
        for entry in entries {
            match read_one(&entry, section) {
                Ok(one) if all.get(&one.key).is_some() => {
                    let twice = entry.error(format!("`{}` is set twice", one.key));
                    found.push(twice.with_hint("Slurm ignores the case of a key; keep one"));
                }
                Ok(one) => all.0.push(one),
                Err(problem) => found.push(problem),
            }
        }
        all
    }

    pub fn get(&self, key: &str) -> Option<&Override> {
        self.0.iter().find(|one| one.key.eq_ignore_ascii_case(key))
    }

    pub fn value(&self, key: &str) -> Option<&str> {
        self.get(key)?.value.as_deref()
    }
}

/// For [`Overrides::read`].
pub fn keys_of(section: impl Into<Section>) -> Form<Vec<Entry>> {
    entries(Shape::SlurmKeys(Vec::new(), section.into()))
}

variables! {
    struct ExtraLines {
        /// Such as a `DownNodes` line, a second `Prolog`, or a node in `State=CLOUD` or `FUTURE`
        slurm as "slurm.conf": Vec<String> => list(line()),
        /// The devices of a node that has its line above
        gres as "gres.conf": Vec<String> => list(line()),
        /// Such as a `BlockName` line
        topology as "topology.conf": Vec<String> => list(line()),
    }
}

fn line() -> Form<String> {
    text_that("one line", |text| !text.contains(char::is_control) && !text.ends_with('\\'))
}

/// They get Slurm's checks as a part of the rendered file.
pub fn extra_lines() -> Form<BTreeMap<File, Vec<String>>> {
    fields().then(|ExtraLines { slurm, gres, topology }, _| {
        Ok([(File::Slurm, slurm), (File::Gres, gres), (File::Topology, topology)].into())
    })
}

fn read_one(entry: &Entry, section: Section) -> Result<Override, Diagnostic> {
    if entry.key.is_empty() || !entry.key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
        return Err(entry
            .error(format!("`{}` is not a key of Slurm's", entry.key))
            .with_hint("write `Key: value`, with a blank after the colon"));
    }
    let key = keys::canonical(section, &entry.key).unwrap_or(&entry.key).to_owned();
    // A database may let slurmdbd in without a password.
    let drops_password = key == "StoragePass" && entry.value.is_null();
    if let Some(source) = set_elsewhere(section, &key).filter(|_| !drops_password) {
        let found = entry.error(format!("`{key}` cannot be set here"));
        return Err(found.with_hint(format!("it comes from {source}")));
    }
    let parts: Vec<String> = entry.value.items().iter().map(Variable::text).try_collect()?;
    let value = (!entry.value.is_null()).then(|| values::tidy(section, &key, &parts.join(",")));
    if let Some(value) = &value {
        if keys::is_secret(&key) {
            secret::conceal(value);
        }
        keys::write_value(&key, value).map_err(|found| found.at(entry.value.place.as_ref()))?;
    }
    Ok(Override {
        key,
        value,
        key_place: entry.key_place.clone(),
        place: entry.value.place.clone(),
    })
}

/// The keys that other parts of the cluster must agree with have a source of their own.
fn set_elsewhere(section: Section, key: &str) -> Option<&'static str> {
    Some(match (section, key) {
        (Section::File(File::Slurm), "ClusterName") => "`cluster_name`",
        (Section::File(File::Slurm), "StateSaveLocation") => "`slurm_state_dir`",
        (Section::File(File::Slurm), "SlurmctldHost" | "ControlMachine" | "BackupController") => {
            "the group `slurm_controllers`"
        }
        (Section::File(File::Slurm), "PartitionName") => "`slurm_partitions`",
        (Section::File(File::Slurmdbd), "StoragePass") => "`slurm_db_password`",
        (Section::Partition, "Nodes") => "the partition's `hosts`",
        (Section::Partition, "PartitionName") => "the partition's name",
        (_, "NodeName") => "the groups `gpu_nodes` and `cpu_nodes`",
        (_, "SlurmUser") => "`slurm_run_as`",
        _ => return None,
    })
}
