//! How two configurations differ in meaning, and what each difference takes.

mod effect;
mod emptying;
mod members;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::fmt;

use itertools::Itertools;

use self::effect::Rule;
pub use self::effect::{Daemons, Effect};
pub use self::emptying::how_to_empty;
use super::keys::{self, Section, Status, current_name};
use super::{Conf, ConfSet, Controller, File, Release, Setting, hostlist, values};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Difference {
    pub what: What,
    pub effect: Effect,
    /// Why it has that effect, in one line.
    pub reason: &'static str,
    /// Whether it only follows from hosts joining or leaving the cluster.
    pub membership: bool,
}

/// What differs. Values are as they were written, `None` where unset; passwords are hidden.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum What {
    Setting {
        file: File,
        key: String,
        old: Option<String>,
        new: Option<String>,
    },
    /// Only slurmdbd.conf is reported as a whole.
    FileAdded(File),
    FileRemoved(File),
    SiteFile {
        name: String,
        /// `add`, `change` or `remove`.
        verb: &'static str,
    },
    ControllersChanged {
        old: Vec<String>,
        new: Vec<String>,
    },
    NodesAdded(Vec<String>),
    /// Slurm kills the jobs on them.
    NodesRemoved(Vec<String>),
    NodesChanged {
        names: Vec<String>,
        file: File,
        key: String,
    },
    PartitionAdded(String),
    /// Slurm kills its jobs, pending ones too.
    PartitionRemoved(String),
    PartitionChanged {
        name: String,
        key: String,
        old: Option<String>,
        new: Option<String>,
    },
    PartitionMembers {
        name: String,
        joined: Vec<String>,
        left: Vec<String>,
    },
    /// Lines that start with this key: switches, blocks, `DownNodes`.
    LinesChanged {
        file: File,
        key: String,
    },
}

impl Difference {
    fn new(what: What, (effect, reason): Rule) -> Self {
        Self { what, effect, reason, membership: false }
    }

    fn about_membership(self, membership: bool) -> Self {
        Self { membership, ..self }
    }
}

impl What {
    /// Whether it changes the controllers, to those that this slurm.conf has.
    pub fn gives_controllers_of(&self, conf: &Conf) -> bool {
        let listed = conf.controllers().iter().map(Controller::to_string).collect_vec();
        matches!(self, Self::ControllersChanged { new, .. } if *new == listed)
    }
}

impl fmt::Display for What {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let change = |old: &Option<String>, new: &Option<String>| {
            [old, new].map(|value| value.as_deref().unwrap_or("unset")).join(" -> ")
        };
        match self {
            Self::Setting { file, key, old, new } => {
                write!(f, "{file} {key}: {}", change(old, new))
            }
            Self::SiteFile { name, verb } => write!(f, "{verb} {name}"),
            Self::FileAdded(file) => write!(f, "add {file}"),
            Self::FileRemoved(file) => write!(f, "remove {file}"),
            Self::ControllersChanged { old, new } => {
                write!(f, "controllers: {} -> {}", old.join(","), new.join(","))
            }
            Self::NodesAdded(names) => write!(f, "add {}", hostlist::fold(names)),
            Self::NodesRemoved(names) => write!(f, "remove {}", hostlist::fold(names)),
            Self::NodesChanged { names, file, key } => {
                write!(f, "{file} {key} of {}", hostlist::fold(names))
            }
            Self::PartitionAdded(name) => write!(f, "add partition {name}"),
            Self::PartitionRemoved(name) => write!(f, "remove partition {name}"),
            Self::PartitionChanged { name, key, old, new } => {
                write!(f, "partition {name} {key}: {}", change(old, new))
            }
            Self::PartitionMembers { name, joined, left } => {
                let sides = [("gains", joined), ("loses", left)].into_iter();
                let mut sides = (sides.filter(|(_, nodes)| !nodes.is_empty()))
                    .map(|(verb, nodes)| format!("{verb} {}", hostlist::fold(nodes)));
                write!(f, "partition {name} {}", sides.join(" and "))
            }
            Self::LinesChanged { file, key } => write!(f, "{file} {key} lines"),
        }
    }
}

/// The differences in meaning. Comments, folding, spelling and stated defaults are none, nor is an
/// order that Slurm makes nothing of.
pub fn changes(old: &ConfSet, new: &ConfSet, release: Release) -> Vec<Difference> {
    let mut found = setting_changes(&old.slurm, &new.slurm, release);
    found.extend(controllers(&old.slurm, &new.slurm, release));
    found.extend(members::compare(old, new, release));
    found.extend(setting_changes(&old.cgroup, &new.cgroup, release));
    found.extend(includes(&old.gres, &new.gres));
    if let (Some(old), Some(new)) = (&old.topology, &new.topology) {
        found.extend(setting_changes(old, new, release));
    }
    match (&old.slurmdbd, &new.slurmdbd) {
        (Some(old), Some(new)) => found.extend(setting_changes(old, new, release)),
        (None, Some(_)) => {
            let rule = (Effect::Restart(Daemons::DBD), "slurmdbd starts for the first time");
            found.push(Difference::new(What::FileAdded(File::Slurmdbd), rule));
        }
        (Some(_), None) => {
            let rule = (Effect::Nothing, "the database is left as it is");
            found.push(Difference::new(What::FileRemoved(File::Slurmdbd), rule));
        }
        (None, None) => {}
    }
    found
}

/// The differences in partitions alone.
pub(super) fn partition_changes(old: &Conf, new: &Conf, release: Release) -> Vec<Difference> {
    members::partitions(old, new, &Default::default(), release)
}

/// A key whose meaning differs.
struct Changed<'a> {
    key: &'a str,
    /// Old, then new.
    written: [Option<String>; 2],
    meanings: [String; 2],
}

/// Compares two lists of settings, key by key.
fn changed<'a>(
    section: Section,
    sides: [&mut dyn Iterator<Item = &'a Setting>; 2],
    release: Release,
) -> Vec<Changed<'a>> {
    let mut by_key = BTreeMap::<&str, [Option<String>; 2]>::new();
    for (side, settings) in sides.into_iter().enumerate() {
        for Setting { key, value, .. } in settings {
            let slot = &mut by_key.entry(current_name(key)).or_default()[side];
            *slot = Some(match slot.take() {
                Some(earlier) if keys::may_repeat(key, release) => format!("{earlier},{value}"),
                _ => value.clone(),
            });
        }
    }
    let compared = by_key.into_iter().map(|(key, written)| {
        let meanings =
            written.each_ref().map(|it| values::meaning(section, key, it.as_deref(), release));
        Changed { key, written, meanings }
    });
    compared.filter(|Changed { meanings: [old, new], .. }| old != new).collect()
}

/// The differences in the settings that have a line of their own.
pub fn setting_changes(old: &Conf, new: &Conf, release: Release) -> Vec<Difference> {
    let file = new.file();
    let mut found = Vec::from_iter(includes(old, new));
    let sides: [&mut dyn Iterator<Item = _>; 2] =
        [&mut old.settings().iter(), &mut new.settings().iter()];
    for Changed { key, written, meanings: [was, is] } in changed(file.into(), sides, release) {
        let rule = match key {
            _ if keys::CONTROLLERS.contains(&key) => continue,
            // There is no database to lose.
            "AccountingStorageHost" if !old.uses_slurmdbd() || !new.uses_slurmdbd() => {
                effect::restart(Daemons::CONTROLLERS)
            }
            "StorageHost" if hostlist::is_local(&was) && hostlist::is_local(&is) => {
                effect::restart(Daemons::DBD)
            }
            _ if keys::status(file, key, release) == Status::Ignored => effect::IGNORED,
            _ => effect::setting(file, key, &was, &is, release),
        };
        let hide =
            |value: String| if keys::holds_secret(key, &value) { "(hidden)".into() } else { value };
        // Named as the files name it.
        let mut settings = new.settings().iter().chain(old.settings());
        let key = settings.find(|it| current_name(&it.key) == key).map_or(key, |it| &it.key).into();
        let [old, new] = written.map(|value| value.map(hide));
        found.push(Difference::new(What::Setting { file, key, old, new }, rule));
    }
    found
}

fn includes(old: &Conf, new: &Conf) -> Option<Difference> {
    let file = new.file();
    let [old, new] = [old, new].map(|conf| {
        // Their order counts, since a later value outranks an earlier one.
        let paths = conf.includes().iter().map(|line| &line.value).join(",");
        (!paths.is_empty()).then_some(paths)
    });
    (old != new).then(|| {
        let what = What::Setting { file, key: "Include".into(), old, new };
        Difference::new(what, effect::unread_include())
    })
}

fn controllers(old: &Conf, new: &Conf, release: Release) -> Option<Difference> {
    let (old, new) = (old.controllers(), new.controllers());
    let one_stays = old.iter().any(|was| new.iter().any(|is| was.name == is.name));
    let [old, new] = [old, new].map(|side| side.iter().map(Controller::to_string).collect_vec());
    let rule = effect::controllers(one_stays, old.first() != new.first(), release);
    let staying = |side: &[String], other: &[String]| {
        side.iter().filter(|it| other.contains(it)).cloned().collect_vec()
    };
    let kept = staying(&old, &new);
    let membership = kept.len() == old.len().min(new.len()) && kept == staying(&new, &old);
    (old != new).then(|| {
        Difference::new(What::ControllersChanged { old, new }, rule).about_membership(membership)
    })
}
