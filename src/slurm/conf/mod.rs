//! Slurm's configuration files, parsed.

mod members;
mod syntax;
#[cfg(test)]
pub(super) mod tests;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use indexmap::IndexMap;

pub use self::members::{Hardware, Node, Partition};
use self::syntax::Line;
use super::keys::{self, Section};
use super::{Finding, Release, Subject, values};
use crate::diagnostic::{Diagnostic, Diagnostics, Place, Source};

/// Deeper than this, files are taken to include each other.
const MAX_INCLUDE_DEPTH: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum File {
    Slurm,
    Gres,
    Cgroup,
    Slurmdbd,
    Topology,
}

impl File {
    pub const ALL: [Self; 5] =
        [Self::Slurm, Self::Gres, Self::Cgroup, Self::Slurmdbd, Self::Topology];

    pub fn name(self) -> &'static str {
        match self {
            Self::Slurm => "slurm.conf",
            Self::Gres => "gres.conf",
            Self::Cgroup => "cgroup.conf",
            Self::Slurmdbd => "slurmdbd.conf",
            Self::Topology => "topology.conf",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|file| file.name() == name)
    }

    fn starts_record(self, key: &str) -> bool {
        let heads: &[&str] = match self {
            Self::Slurm => &[
                "NodeName",
                "PartitionName",
                "NodeSet",
                "DownNodes",
                "FrontendName",
                "PowerAction",
            ],
            Self::Gres => &["Name", "NodeName"],
            Self::Topology => &["SwitchName", "BlockName", "RingName"],
            Self::Cgroup | Self::Slurmdbd => &[],
        };
        heads.contains(&key)
    }

    /// Where the keys of a line that starts with `head` are listed, if they are.
    pub(super) fn section_after(self, head: &str) -> Option<Section> {
        match (self, head) {
            (Self::Slurm, "NodeName") => Some(Section::Node),
            (Self::Slurm, "PartitionName") => Some(Section::Partition),
            (Self::Slurm, "NodeSet") => Some(Section::NodeSet),
            (Self::Slurm, "DownNodes") => Some(Section::DownNodes),
            (Self::Slurm, "FrontendName" | "PowerAction") => None,
            _ => Some(Section::File(self)),
        }
    }
}

impl fmt::Display for File {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// One `Key=value`. It has no `Debug`, since the value may be a password.
#[derive(Clone)]
pub struct Setting {
    /// In Slurm's own spelling, if any release knows it.
    pub key: String,
    /// Without quotes and escapes.
    pub value: String,
    pub place: Place,
}

/// The last setting of a key is the one that counts.
fn last<'a>(settings: &'a [Setting], key: &str) -> Option<&'a Setting> {
    settings.iter().rfind(|setting| setting.key.eq_ignore_ascii_case(key))
}

/// A line that describes something, such as `NodeName=gpu[1-4] CPUs=64`.
#[derive(Clone)]
pub struct Record {
    pub head: Setting,
    pub settings: Vec<Setting>,
}

impl Record {
    /// All its settings, the head first.
    pub fn all(&self) -> impl Iterator<Item = &Setting> {
        std::iter::once(&self.head).chain(&self.settings)
    }

    pub fn setting(&self, key: &str) -> Option<&Setting> {
        last(&self.settings, key).or_else(|| last(std::slice::from_ref(&self.head), key))
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.setting(key).map(|setting| &*setting.value)
    }
}

#[derive(Clone, Debug)]
pub struct Controller {
    pub name: String,
    pub address: Option<String>,
    pub place: Place,
}

impl fmt::Display for Controller {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.address {
            Some(address) if *address != self.name => write!(f, "{}({address})", self.name),
            _ => f.write_str(&self.name),
        }
    }
}

/// One parsed file.
#[derive(Clone)]
pub struct Conf {
    file: File,
    source: Arc<Source>,
    settings: Vec<Setting>,
    records: Vec<Record>,
    includes: Vec<Setting>,
    nodes: IndexMap<String, Node>,
    partitions: IndexMap<String, Partition>,
    pub(super) findings: Vec<Finding>,
}

impl Conf {
    /// Reads all that it can. What it cannot is in [`Self::problems`], and is reported by `lint`.
    pub fn parse(file: File, source: &Arc<Source>) -> Self {
        Self::parse_including(file, source, &|_| None)
    }

    /// Also reads each included file that `included` has, given its `Include` line.
    pub fn parse_including(
        file: File,
        source: &Arc<Source>,
        included: &dyn Fn(&Setting) -> Option<Arc<Source>>,
    ) -> Self {
        let mut conf = Self {
            file,
            source: Arc::clone(source),
            settings: Vec::new(),
            records: Vec::new(),
            includes: Vec::new(),
            nodes: IndexMap::new(),
            partitions: IndexMap::new(),
            findings: Vec::new(),
        };
        conf.read(source, included, &mut Vec::new());
        if file == File::Slurm {
            let complete = conf.includes.is_empty();
            conf.nodes = members::nodes(&conf.records, &mut conf.findings);
            conf.partitions =
                members::partitions(&conf.records, &conf.nodes, complete, &mut conf.findings);
        }
        conf
    }

    fn read(
        &mut self,
        source: &Arc<Source>,
        included: &dyn Fn(&Setting) -> Option<Arc<Source>>,
        open: &mut Vec<String>,
    ) {
        // It holds the database's password, so no error may quote it.
        let secret =
            (self.file == File::Slurmdbd).then(|| Source::secret(source.path(), source.text()));
        for line in syntax::lines(secret.as_ref().unwrap_or(source)) {
            match line {
                Ok(Line::Settings(settings)) => self.add(settings),
                Ok(Line::Include(line))
                    if open.contains(&line.value) || open.len() == MAX_INCLUDE_DEPTH =>
                {
                    let found = Diagnostic::error("these `Include` lines form a loop");
                    self.report(found.with_hint("remove this one").at(&line.place));
                }
                Ok(Line::Include(line)) => match included(&line) {
                    Some(source) => {
                        open.push(line.value);
                        self.read(&source, included, open);
                        open.pop();
                    }
                    None => self.includes.push(line),
                },
                Err(found) => self.report(found),
            }
        }
    }

    fn add(&mut self, mut settings: Vec<Setting>) {
        let respell = |section: Section, setting: &mut Setting| {
            if let Some(key) = keys::canonical(section, &setting.key) {
                key.clone_into(&mut setting.key);
            }
        };
        let mut head = settings.remove(0);
        respell(self.file.into(), &mut head);
        if let Some(section) = self.file.section_after(&head.key) {
            settings.iter_mut().for_each(|setting| respell(section, setting));
        }
        if self.file.starts_record(&head.key) {
            return self.records.push(Record { head, settings });
        }
        if let Some(second) = settings.first() {
            let found =
                Diagnostic::error(format!("Slurm reads nothing else on a `{}` line", head.key))
                    .with_hint("give each setting its own line, and quote a value that has blanks");
            self.report(found.at(&second.place));
        }
        // What follows a password on its line is likely the rest of it.
        if keys::is_secret(&head.key) {
            settings.clear();
        }
        self.settings.push(head);
        self.settings.append(&mut settings);
    }

    fn report(&mut self, diagnostic: Diagnostic) {
        self.findings.push(Finding { diagnostic, subject: Subject::file(self.file) });
    }

    pub fn file(&self) -> File {
        self.file
    }

    pub fn source(&self) -> &Arc<Source> {
        &self.source
    }

    /// What could not be read, or contradicts an earlier line.
    pub fn problems(&self) -> Diagnostics {
        self.findings.iter().map(|finding| finding.diagnostic.clone()).collect()
    }

    /// The settings that have a line of their own, in order, repeated ones included.
    pub fn settings(&self) -> &[Setting] {
        &self.settings
    }

    pub fn setting(&self, key: &str) -> Option<&Setting> {
        last(&self.settings, key)
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.setting(key).map(|setting| &*setting.value)
    }

    /// The key's value or default, as Slurm reads a number.
    pub fn number(&self, key: &str, release: Release) -> Option<u64> {
        values::number(self.get(key).or(values::default(self.file().into(), key, release))?)
    }

    /// Whether the key's list has the word, in any case.
    pub fn has_word(&self, key: &str, word: &str) -> bool {
        self.get(key).is_some_and(|list| list.split(',').any(|it| it.eq_ignore_ascii_case(word)))
    }

    /// The lines that describe nodes, partitions, devices or switches, as they were written.
    pub fn records(&self) -> &[Record] {
        &self.records
    }

    /// The `Include` lines whose files were not read.
    pub fn includes(&self) -> &[Setting] {
        &self.includes
    }

    /// The primary first.
    pub fn controllers(&self) -> Vec<Controller> {
        let mut controllers = Vec::new();
        for setting in self.settings.iter().filter(|setting| setting.key == "SlurmctldHost") {
            controllers.extend(setting.value.split(',').map(|host| {
                let parts = host.strip_suffix(')').and_then(|host| host.split_once('('));
                Controller {
                    name: parts.map_or(host, |(name, _)| name).into(),
                    address: parts.map(|(_, address)| address.into()),
                    place: setting.place.clone(),
                }
            }));
        }
        if controllers.is_empty() {
            let old_keys = [("ControlMachine", "ControlAddr"), ("BackupController", "BackupAddr")];
            controllers.extend(old_keys.into_iter().filter_map(|(name, address)| {
                let Setting { value: name, place, .. } = self.setting(name)?.clone();
                Some(Controller { name, address: self.get(address).map(Into::into), place })
            }));
        }
        controllers
    }

    pub fn uses_slurmdbd(&self) -> bool {
        self.get("AccountingStorageType").is_some_and(|it| it.ends_with("slurmdbd"))
    }

    /// Whether a job needs an association. Every flag implies that, except those that only keep
    /// records out of the database.
    pub fn demands_associations(&self) -> bool {
        let flags = self.get("AccountingStorageEnforce").unwrap_or_default().to_ascii_lowercase();
        flags.split(',').any(|flag| !matches!(flag, "" | "0" | "none" | "nojobs" | "nosteps"))
    }

    pub fn nodes(&self) -> &IndexMap<String, Node> {
        &self.nodes
    }

    pub fn partitions(&self) -> &IndexMap<String, Partition> {
        &self.partitions
    }
}

/// The configuration of a cluster.
#[derive(Clone)]
pub struct ConfSet {
    pub slurm: Conf,
    pub gres: Conf,
    pub cgroup: Conf,
    pub topology: Option<Conf>,
    pub slurmdbd: Option<Conf>,
    /// For the nodes that have a gres.conf of their own, in place of `gres`.
    pub node_gres: BTreeMap<String, Conf>,
}

impl ConfSet {
    /// Parses the files that `source` has. A missing slurm.conf, gres.conf or cgroup.conf is empty.
    pub fn parse(mut source: impl FnMut(File) -> Option<Arc<Source>>) -> Self {
        let mut parse = |file| source(file).map(|source| Conf::parse(file, &source));
        let empty = |file: File| Conf::parse(file, &Source::new(file.name(), ""));
        Self {
            slurm: parse(File::Slurm).unwrap_or_else(|| empty(File::Slurm)),
            gres: parse(File::Gres).unwrap_or_else(|| empty(File::Gres)),
            cgroup: parse(File::Cgroup).unwrap_or_else(|| empty(File::Cgroup)),
            topology: parse(File::Topology),
            slurmdbd: parse(File::Slurmdbd),
            node_gres: BTreeMap::new(),
        }
    }

    pub fn database_name(&self) -> &str {
        self.slurmdbd.as_ref().and_then(|it| it.get("StorageLoc")).unwrap_or("slurm_acct_db")
    }

    pub fn files(&self) -> impl Iterator<Item = &Conf> {
        let always = [&self.slurm, &self.gres, &self.cgroup].into_iter();
        always.chain(&self.topology).chain(&self.slurmdbd).chain(self.node_gres.values())
    }
}
