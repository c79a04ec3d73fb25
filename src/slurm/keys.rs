//! Which keys each release reads, and how to write their values.
//!
//! `slurm-conf-keys.tsv` lists the keys of the parsers in the last version of each Slurm release.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::LazyLock;

use super::{File, Release};
use crate::diagnostic::Diagnostic;

/// Where a key stands: on a line of its own in a file, or on a kind of line in slurm.conf.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Section {
    File(File),
    Node,
    Partition,
    NodeSet,
    DownNodes,
}

impl Section {
    /// Reads the first column of the tables.
    pub(super) fn named(name: &str) -> Option<Self> {
        match name.split_once(':') {
            Some((_, "NodeName")) => Some(Self::Node),
            Some((_, "PartitionName")) => Some(Self::Partition),
            Some((_, "NodeSet")) => Some(Self::NodeSet),
            Some((_, "DownNodes")) => Some(Self::DownNodes),
            Some((file, _)) => File::named(file).map(Self::File),
            None => File::named(name).map(Self::File),
        }
    }

    fn description(self) -> &'static str {
        match self {
            Self::File(file) => file.name(),
            Self::Node => "a NodeName line",
            Self::Partition => "a PartitionName line",
            Self::NodeSet => "a NodeSet line",
            Self::DownNodes => "a DownNodes line",
        }
    }
}

impl From<File> for Section {
    fn from(file: File) -> Self {
        Self::File(file)
    }
}

/// What a release does with a key. The last three stop every daemon and command.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Read,
    /// Accepted, with no effect.
    Ignored,
    Removed,
    NotYet {
        since: Release,
    },
    Unknown,
}

struct Key {
    name: &'static str,
    cells: Vec<(Release, &'static str)>,
}

static KEYS: LazyLock<BTreeMap<(Section, String), Key>> = LazyLock::new(|| {
    let mut rows = include_str!("slurm-conf-keys.tsv").lines().map(|row| row.split('\t'));
    let header = rows.next().expect("the table has a header");
    let releases: Vec<Release> = header.filter_map(|title| title.parse().ok()).collect();
    let mut keys = BTreeMap::new();
    for mut row in rows {
        let section = row.next().and_then(Section::named).expect("a row starts with its file");
        let name = row.next().expect("a row has a key");
        let cells = releases.iter().copied().zip(row.skip(2)).collect();
        // topology.conf has a `Nodes` for each kind of line; the tree's is the last and the oldest.
        keys.insert((section, name.to_ascii_lowercase()), Key { name, cells });
    }
    keys
});

fn find(section: Section, key: &str) -> Option<&'static Key> {
    KEYS.get(&(section, key.to_ascii_lowercase()))
}

/// The spelling that Slurm gives a key of any release. Case does not count.
pub fn canonical(section: impl Into<Section>, key: &str) -> Option<&'static str> {
    find(section.into(), key).map(|key| key.name)
}

pub fn status(section: impl Into<Section>, key: &str, release: Release) -> Status {
    let Some(Key { cells, .. }) = find(section.into(), key) else { return Status::Unknown };
    let (_, cell) = cells.iter().rfind(|(of, _)| *of <= release).unwrap_or(&cells[0]);
    match (*cell, cells.iter().find(|(_, cell)| *cell != "-")) {
        ("ok", _) => Status::Read,
        ("unread" | "defunct", _) => Status::Ignored,
        ("-", Some(&(since, _))) => Status::NotYet { since },
        _ => Status::Removed,
    }
}

/// The keys that a release reads in a section.
pub fn known(section: impl Into<Section>, release: Release) -> impl Iterator<Item = &'static str> {
    let section = section.into();
    let keys = KEYS.iter().filter(move |((of, _), _)| *of == section).map(|(_, key)| key.name);
    keys.filter(move |key| status(section, key, release) == Status::Read)
}

/// What is wrong with using a key in a release, if anything. The caller adds the place.
pub fn key_problem(section: impl Into<Section>, key: &str, release: Release) -> Option<Diagnostic> {
    let section = section.into();
    let advice = replacement(canonical(section, key).unwrap_or(key));
    Some(match status(section, key, release) {
        Status::Read => return None,
        Status::Ignored => {
            Diagnostic::warning(format!("Slurm {release} ignores `{key}`")).with_hint(advice)
        }
        Status::Removed => Diagnostic::error(format!("Slurm {release} no longer accepts `{key}`"))
            .with_hint(advice),
        Status::NotYet { since } => {
            Diagnostic::error(format!("Slurm {release} does not have `{key}` yet"))
                .with_hint(format!("remove it until the cluster runs Slurm {since}"))
        }
        Status::Unknown => unknown(section, key, release),
    })
}

fn unknown(section: Section, key: &str, release: Release) -> Diagnostic {
    let (place, newest) = (section.description(), Release::NEWEST);
    let found = if release > newest {
        Diagnostic::warning(format!("`{key}` is not a key of {place} up to Slurm {newest}"))
            .with_hint(format!("check that Slurm {release} has it"))
    } else {
        Diagnostic::error(format!("`{key}` is not a key of {place}"))
            .with_hint("remove it: an unknown key stops every Slurm daemon and command")
    };
    match KEYS.iter().find(|(_, known)| known.name.eq_ignore_ascii_case(key)) {
        Some(((home, _), _)) => found.with_hint(format!("it is a key of {}", home.description())),
        None => found.suggesting(key, known(section, release)),
    }
}

fn replacement(key: &str) -> &'static str {
    match key {
        "AccountingStoreJobComment" => "use `AccountingStoreFlags=job_comment`",
        "AccountingStorageLoc" => "name the database with `StorageLoc` in slurmdbd.conf",
        "SallocDefaultCommand" => "use `LaunchParameters=use_interactive_step`",
        "FastSchedule" => "remove it; `SlurmdParameters=config_overrides` replaces its value 2",
        "TaskAffinity" => "add `task/affinity` to `TaskPlugin` in slurm.conf",
        "BlockLevels" => "use `BlockSizes`",
        _ => "remove it",
    }
}

/// The keys of slurm.conf that name the controllers. All but the first are old.
pub const CONTROLLERS: [&str; 5] =
    ["SlurmctldHost", "ControlMachine", "ControlAddr", "BackupController", "BackupAddr"];

/// The lists on a NodeName line that have one entry for each of its nodes.
pub const POSITIONAL: [&str; 3] = ["NodeAddr", "NodeHostname", "BcastAddr"];

/// Slurm ignores the first of each pair when both are set.
pub const EXCLUSIVE: [(&str, &str); 6] = [
    ("DefMemPerCPU", "DefMemPerNode"),
    ("MaxMemPerCPU", "MaxMemPerNode"),
    ("Sockets", "SocketsPerBoard"),
    ("CoreSpecCount", "CPUSpecList"),
    ("DenyAccounts", "AllowAccounts"),
    ("DenyQos", "AllowQos"),
];

/// Slurm still reads some keys under their old names.
pub fn current_name(key: &str) -> &str {
    match key {
        "CryptoType" => "CredType",
        "JobContainerType" => "NamespaceType",
        "Feature" => "Features",
        "Shared" => "OverSubscribe",
        _ => key,
    }
}

/// Whether each line with this key adds a value, where others replace it.
pub fn may_repeat(key: &str, release: Release) -> bool {
    let is_script = matches!(key, "Prolog" | "Epilog" | "PrologSlurmctld" | "EpilogSlurmctld");
    key == "SlurmctldHost" || (is_script && release >= Release::V24_05)
}

/// Whether a key's value must stay out of messages and plans.
pub fn is_secret(key: &str) -> bool {
    let secret = ["StoragePass", "AccountingStoragePass", "JobCompPass"];
    secret.iter().any(|name| key.eq_ignore_ascii_case(name))
}

/// Whether a value is a password, or a URL with one.
pub fn holds_secret(key: &str, value: &str) -> bool {
    let has_login = value.split_once("://").is_some_and(|(_, rest)| rest.contains('@'));
    has_login || is_secret(key)
}

/// Escapes and quotes `text` so that Slurm reads it back after `key=`, or says why nothing can.
pub fn write_value<'a>(key: &str, text: &'a str) -> Result<Cow<'a, str>, Diagnostic> {
    let needs_quotes = text.is_empty() || text.contains(' ');
    let unwritable = if text.contains(char::is_control) {
        Some("a line break or another control character")
    } else if text.starts_with('"') || (needs_quotes && text.contains('"')) {
        // Slurm removes escapes before it looks for quotes.
        Some("a double quote there")
    } else {
        None
    };
    if let Some(what) = unwritable {
        let message = format!("Slurm's files cannot hold the value of `{key}`, with {what}");
        return Err(Diagnostic::error(message).with_hint("remove that character"));
    }
    let escaped = match text.contains(['\\', '#']) {
        true => text.replace('\\', r"\\").replace('#', r"\#").into(),
        false => Cow::Borrowed(text),
    };
    Ok(if needs_quotes { format!("\"{escaped}\"").into() } else { escaped })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_keys_status_depends_on_the_release() {
        let future = "27.05".parse().unwrap();
        for (file, key, release, expected) in [
            (File::Cgroup, "constrainkmemspace", Release::V23_02, Status::Read),
            (File::Cgroup, "ConstrainKmemSpace", Release::V23_11, Status::Removed),
            (File::Cgroup, "CgroupAutomount", Release::V23_11, Status::Ignored),
            (File::Slurm, "TLSType", Release::V22_05, Status::NotYet { since: Release::V24_05 }),
            (File::Slurm, "MetricsType", future, Status::Read),
            (File::Slurm, "MaxTime", Release::V24_11, Status::Unknown),
            (File::Topology, "Nodes", Release::V22_05, Status::Read),
        ] {
            assert_eq!(status(file, key, release), expected, "{key}");
        }
        assert_eq!(canonical(Section::Partition, "maxtime"), Some("MaxTime"));
        assert!(!key_problem(File::Slurm, "Novelty", future).unwrap().is_error());
    }

    #[test]
    fn text_that_cannot_be_written_is_refused_without_being_quoted() {
        for text in ["pw\nx", "\"pw", "pw \"x"] {
            assert!(!write_value("StoragePass", text).unwrap_err().message.contains("pw"));
        }
    }
}
