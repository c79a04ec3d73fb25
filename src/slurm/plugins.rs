//! The plugin files that a configuration needs from the Slurm build.

use itertools::Itertools;

use super::values::{self, Kind};
use super::{ConfSet, Daemons, File, Release, Setting};
use crate::diagnostic::Place;

#[derive(Clone, Debug)]
pub struct Plugin {
    /// Its name in Slurm's plugin folder, such as `select_cons_tres.so`.
    pub file: String,
    /// The setting that asks for it.
    pub place: Place,
    pub loaded_by: Daemons,
}

impl Plugin {
    /// Whether Slurm is built without it where a library is missing.
    pub fn is_optional(&self) -> bool {
        let libraries = "pmix lua nvml rsmi oneapi jwt hdf5 influxdb kafka elasticsearch ipmi ofed";
        libraries.split(' ').any(|library| self.file.contains(library))
    }
}

/// The plugins that the files name. Those that Slurm loads by default are in every build.
pub fn plugin_files(files: &ConfSet, release: Release) -> Vec<Plugin> {
    let mut plugins = Vec::new();
    for conf in files.files() {
        let in_force = conf.settings().iter().rev().unique_by(|setting| &setting.key);
        for setting in
            in_force.chain(conf.records().iter().filter_map(|it| it.setting("AutoDetect")))
        {
            let Some(kind) = plugin_type(conf.file(), setting) else { continue };
            let loaded_by = match (conf.file(), kind) {
                (File::Slurmdbd, _) => Daemons::DBD,
                (_, "gpu" | "cgroup" | "proctrack" | "task" | "job_container" | "namespace") => {
                    Daemons::NODES
                }
                (_, "sched" | "priority" | "site_factor" | "preempt" | "job_submit")
                | (_, "jobcomp" | "metrics") => Daemons::CONTROLLERS,
                _ => Daemons::CLUSTER,
            };
            let names = values::plugins(&setting.value);
            plugins.extend(
                names.filter_map(|name| file_name(kind, name, release)).map(|file| Plugin {
                    file,
                    place: setting.place.clone(),
                    loaded_by,
                }),
            );
        }
    }
    plugins.sort_by(|a, b| a.file.cmp(&b.file));
    plugins.dedup_by(|later, first| {
        let same = later.file == first.file;
        if same {
            first.loaded_by = first.loaded_by | later.loaded_by;
        }
        same
    });
    plugins
}

fn plugin_type(file: File, setting: &Setting) -> Option<&'static str> {
    match (&*setting.key, values::kind(file.into(), &setting.key)) {
        (_, Kind::Plugins(kind)) => Some(kind),
        ("AutoDetect", _) => Some("gpu"),
        ("CgroupPlugin", _) => Some("cgroup"),
        ("GresTypes", _) => Some("gres"),
        _ => None,
    }
}

fn file_name(kind: &str, name: &str, release: Release) -> Option<String> {
    let name = name.to_ascii_lowercase();
    let kind = match (kind, &*name) {
        ("gpu", "off" | "full") | ("cgroup", "autodetect" | "disabled") => return None,
        ("topology", "default" | "flat") => return None,
        // Other resources need no plugin.
        ("gres", name) if !matches!(name, "gpu" | "mps" | "nic" | "shard") => return None,
        ("cred", "slurm") => "auth",
        ("job_container", _) if release >= Release::V25_11 => "namespace",
        _ => kind,
    };
    Some(format!("{kind}_{name}.so"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::slurm::conf::tests::cluster;

    #[test]
    fn named_plugins_become_file_names() {
        let files = cluster(
            "TaskPlugin=cgroup,task/affinity\nMpiDefault=none\nAuthType=auth/slurm\n\
             CredType=cred/slurm\n[gres.conf]\nNodeName=g1 AutoDetect=nvml",
        );
        let plugins = plugin_files(&files, Release::V24_11);
        assert_eq!(
            plugins.iter().map(|plugin| &plugin.file).join(" "),
            "auth_slurm.so gpu_nvml.so gres_gpu.so select_cons_tres.so task_affinity.so task_cgroup.so"
        );
        assert_eq!(plugins[1].loaded_by, Daemons::NODES);
    }
}
