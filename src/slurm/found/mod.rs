//! A site's configuration as one whole: what its files say, on the hosts that use them, with what
//! was changed at run time. An import writes it down, and a takeover starts from it.

pub mod devices;
mod live;
mod report;

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result};
use indexmap::IndexMap;
use itertools::Itertools;

pub use self::report::{Files, Report, read_files};
use super::Config;
use super::lines::{Node, Partition, Settings, group_by_settings, settings_of};
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::slurm::keys::{self, Section, Status};
use crate::slurm::{self, Conf, Controller, File, Release, Setting, hostlist, values};

pub struct Evidence<'a> {
    pub report: &'a Report,
    pub controller: &'a Files,
    /// Of the nodes that answered, by their names in Slurm.
    pub nodes: HashMap<&'a str, &'a Files>,
    pub slurmdbd: Option<&'a Conf>,
}

pub struct Found {
    pub release: Release,
    /// The primary first.
    pub controllers: Vec<Controller>,
    /// Of slurm.conf, of cgroup.conf and, if it was read, of slurmdbd.conf.
    pub settings: BTreeMap<File, Settings>,
    pub nodes: IndexMap<String, Node>,
    /// `config` has `Nodes` only where that is `ALL`.
    pub partitions: IndexMap<String, Partition>,
    /// The other lines of slurm.conf, with those of the nodes that are only placeholders.
    pub extra_lines: Vec<String>,
    /// The lines of gres.conf for those nodes.
    pub extra_devices: Vec<String>,
    /// The lines of topology.conf.
    pub topology: Vec<Settings>,
    /// Where this is not what the files say.
    pub notes: Diagnostics,
    /// The files that were read.
    originals: Files,
}

impl Found {
    pub fn of(evidence: &Evidence) -> Result<Self> {
        let Evidence { report, controller, slurmdbd, .. } = *evidence;
        let mut originals = controller.clone();
        originals.remove(&File::Cgroup);
        originals.extend(usual_cgroup(evidence).map(|conf| (File::Cgroup, conf.clone())));
        originals.extend(slurmdbd.map(|conf| (File::Slurmdbd, conf.clone())));
        let gres = evidence.nodes.values().filter_map(|files| files.get(&File::Gres));
        unreadable(originals.values().chain(gres)).into_result()?;
        let conf = controller.get(&File::Slurm);
        let conf = conf.with_context(|| format!("the controller has no {}", report.conf()))?;

        let mut found = Self {
            release: report.version()?.release,
            controllers: conf.controllers(),
            settings: [(File::Cgroup, Settings::new())].into(),
            nodes: IndexMap::new(),
            partitions: IndexMap::new(),
            extra_lines: Vec::new(),
            extra_devices: Vec::new(),
            topology: originals.get(&File::Topology).map(topology).unwrap_or_default(),
            notes: Diagnostics::default(),
            originals: Files::new(),
        };
        for file in [File::Slurm, File::Cgroup, File::Slurmdbd] {
            originals.get(&file).into_iter().for_each(|conf| found.add_settings(conf));
        }
        found.add_members(conf);
        found.add_other_records(conf);
        devices::add(&mut found, evidence);
        live::lay_over(&mut found, report, conf);
        found.set_placeholders_aside(conf);
        Ok(Self { originals, ..found })
    }

    /// A key of slurm.conf.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.settings.get(&File::Slurm)?.get(key).map(|value| &**value)
    }

    /// A line of one of the site's files.
    pub fn setting(&self, file: File, key: &str) -> Option<&Setting> {
        self.originals.get(&file)?.setting(key)
    }

    pub fn original(&self, file: File) -> Option<&Conf> {
        self.originals.get(&file)
    }

    /// With its password masked. A file is the site's own text wherever that says it all.
    pub fn config(&self) -> Config {
        let mut config = self.written();
        let meaning = config.parse();
        for (&file, conf) in &self.originals {
            let mut with_original = config.clone();
            with_original.set(file, config.get(file).map(|_| conf.source().text().into()));
            let files = with_original.parse();
            if slurm::changes(&meaning, &files, self.release).is_empty()
                && !slurm::lint(&files, self.release).has_errors()
            {
                config = with_original;
            }
        }
        config.masked()
    }

    fn written(&self) -> Config {
        let lines = self.settings.iter().map(|(&file, settings)| {
            (file, settings.iter().map(|(key, value)| line([(key, value)])).collect_vec())
        });
        let mut lines: BTreeMap<_, _> = lines.collect();
        let slurm = lines.entry(File::Slurm).or_default();
        slurm.extend(self.controllers.iter().map(|it| format!("SlurmctldHost={it}")));
        slurm.extend(of_nodes(self.nodes.iter().map(|(name, node)| (name, &node.config))));
        slurm.extend(self.extra_lines.iter().cloned());
        slurm.extend(self.partitions.iter().map(|(name, partition)| {
            let mut all = Settings::from([("PartitionName".into(), name.clone())]);
            all.insert("Nodes".into(), hostlist::fold(&partition.nodes));
            all.extend(partition.config.clone());
            line(&all)
        }));
        lines.insert(File::Gres, [device_lines(&self.nodes), self.extra_devices.clone()].concat());
        if !self.topology.is_empty() {
            lines.insert(File::Topology, self.topology.iter().map(line).collect());
        }
        let mut config = Config::default();
        for (file, lines) in lines {
            config.set(file, Some(lines.iter().map(|it| format!("{it}\n")).join("").into()));
        }
        config
    }

    fn add_settings(&mut self, conf: &Conf) {
        let own = conf.settings().iter().filter(|it| !keys::CONTROLLERS.contains(&&*it.key));
        let counts = conf.settings().iter().counts_by(|it| &it.key);
        let (repeated, single): (Vec<_>, Vec<_>) =
            own.partition(|it| counts[&it.key] > 1 && keys::may_repeat(&it.key, self.release));
        self.extra_lines.extend(repeated.iter().map(|it| line([(&it.key, &it.value)])));
        let settings = self.in_force(conf.file().into(), single);
        self.settings.insert(conf.file(), settings);
    }

    fn add_members(&mut self, conf: &Conf) {
        for (name, node) in conf.nodes() {
            let config = self.in_force(Section::Node, node.settings().collect());
            self.nodes.insert(name.clone(), Node { config, ..Node::default() });
        }
        for (name, partition) in conf.partitions() {
            let mut config = self.in_force(Section::Partition, partition.settings().collect());
            config.retain(|key, value| key != "Nodes" || value.eq_ignore_ascii_case("ALL"));
            if let Some(priority) = config.shift_remove("Priority") {
                for key in ["PriorityJobFactor", "PriorityTier"] {
                    config.entry(key.into()).or_insert_with(|| priority.clone());
                }
            }
            self.partitions
                .insert(name.clone(), Partition { nodes: partition.members().into(), config });
        }
    }

    /// They have no host to read or to set up, so they stay as lines.
    fn set_placeholders_aside(&mut self, conf: &Conf) {
        let all = std::mem::take(&mut self.nodes).into_iter();
        let placeholders: IndexMap<_, _>;
        (placeholders, self.nodes) = all.partition(|(name, _)| conf.nodes()[name].is_placeholder());
        let lines = of_nodes(placeholders.iter().map(|(name, node)| (name, &node.config)));
        self.extra_lines.splice(..0, lines);
        self.extra_devices = device_lines(&placeholders);
        if let Some(first) = placeholders.keys().next() {
            let names = hostlist::fold(placeholders.keys());
            let note =
                Diagnostic::warning(format!("{names} are CLOUD or FUTURE nodes, and get no host"));
            self.notes.push(note.at(conf.nodes()[first].place()).with_hint(
                "their lines are in `slurm_extra_lines`. slurmforge does not set them up or upgrade them.",
            ));
        }
    }

    fn add_other_records(&mut self, conf: &Conf) {
        // Apart from partitions, only this key can name a node set.
        let spared =
            conf.get("SuspendExcNodes").unwrap_or_default().split([',', ':']).collect_vec();
        for record in conf.records() {
            let Setting { key, value, place } = &record.head;
            match &**key {
                "NodeName" | "PartitionName" => {}
                "NodeSet" if !spared.contains(&&**value) => self.notes.push(
                    Diagnostic::warning(format!("the node set `{value}` is left out"))
                        .at(place)
                        .with_hint("the partitions that had it name its nodes"),
                ),
                _ => self.extra_lines.push(line(&settings_of(record.all()))),
            }
        }
    }

    /// The settings that Slurm acts on, in today's spelling.
    fn in_force(&mut self, section: Section, settings: Vec<&Setting>) -> Settings {
        let is_set = |key: &str| {
            let last = settings.iter().rfind(|it| it.key == key);
            last.is_some_and(|it| !it.value.eq_ignore_ascii_case("ALL"))
        };
        let mut all = Settings::new();
        for Setting { key, value, place } in &settings {
            let winner = keys::EXCLUSIVE.iter().find(|(it, winner)| it == key && is_set(winner));
            let reason = match (keys::status(section, key, self.release), winner) {
                (Status::Ignored | Status::Removed, _) => {
                    format!("Slurm {} ignores it", self.release)
                }
                (_, Some((_, winner))) => format!("Slurm ignores it, since `{winner}` is set too"),
                _ => {
                    let name = match section {
                        Section::File(_) => key.as_str(),
                        _ if key == "Procs" => "CPUs",
                        _ => keys::current_name(key),
                    };
                    all.insert(name.into(), values::plain(section, key, value));
                    continue;
                }
            };
            self.notes
                .push(Diagnostic::warning(format!("`{key}` is left out: {reason}")).at(place));
        }
        all
    }
}

/// What would keep Slurm itself from starting.
fn unreadable<'a>(files: impl Iterator<Item = &'a Conf>) -> Diagnostics {
    let problems = files.flat_map(|conf| {
        let missing = conf.includes().iter();
        let missing = missing.map(|it| Diagnostic::error("this file is missing").at(&it.place));
        conf.problems().into_iter().chain(missing)
    });
    problems.collect()
}

/// The cgroup.conf that most nodes have, and that of the controller if none answered.
fn usual_cgroup<'a>(evidence: &Evidence<'a>) -> Option<&'a Conf> {
    let by_name = evidence.nodes.iter().sorted_by_key(|(name, _)| **name);
    let all = by_name.map(|(_, files)| files.get(&File::Cgroup)).collect_vec();
    let text = |conf: &Option<&Conf>| conf.map(|it| line(&settings_of(it.settings())));
    let votes = all.iter().map(text).counts();
    let usual = all.iter().rev().max_by_key(|conf| votes[&text(conf)]);
    usual.copied().unwrap_or(evidence.controller.get(&File::Cgroup))
}

fn topology(conf: &Conf) -> Vec<Settings> {
    let records = conf.records().iter().map(|record| settings_of(record.all()));
    records.chain(conf.settings().iter().map(|it| settings_of([it]))).collect()
}

fn device_lines(nodes: &IndexMap<String, Node>) -> Vec<String> {
    of_nodes(nodes.iter().flat_map(|(name, node)| node.devices.iter().map(move |it| (name, it))))
}

fn of_nodes<'a>(all: impl Iterator<Item = (&'a String, &'a Settings)>) -> Vec<String> {
    let groups = group_by_settings(all).into_iter();
    groups.map(|(names, settings)| format!("NodeName={names} {}", line(settings))).collect()
}

/// These values come from Slurm's own files, so they can be written.
pub fn line<'a>(settings: impl IntoIterator<Item = (&'a String, &'a String)>) -> String {
    let pair = |(key, value): (&String, &String)| {
        format!("{key}={}", keys::write_value(key, value).unwrap_or(value.into()))
    };
    settings.into_iter().map(pair).join(" ")
}
