//! The programs, plugins and folders that a configuration expects on the hosts.

use itertools::Itertools;

use super::{interpreter, is_plugstack};
use crate::slurm::{Conf, Parsed, Setting};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NamedPath {
    /// The key of slurm.conf, or the site's file, that names it.
    pub named_by: String,
    /// It may be a pattern, which must then match.
    pub path: String,
    pub need: Need,
    pub users: Users,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Need {
    Program,
    /// One that runs as a job's user.
    UsersProgram,
    Folder,
    /// A file that Slurm's user writes to, and may have to create.
    Log,
    /// A SPANK plugin, which without a folder is among Slurm's own.
    Plugin,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Users {
    Controllers,
    Nodes,
    /// Wherever srun runs.
    Submitters,
}

const PROGRAMS: [(Users, &str); 3] = [
    (
        Users::Controllers,
        "PrologSlurmctld EpilogSlurmctld ResvProlog ResvEpilog MailProg SuspendProgram \
         ResumeProgram ResumeFailProgram SlurmctldPrimaryOnProg SlurmctldPrimaryOffProg",
    ),
    (
        Users::Nodes,
        "Prolog Epilog TaskProlog TaskEpilog HealthCheckProgram UnkillableStepProgram RebootProgram",
    ),
    (Users::Submitters, "SrunProlog SrunEpilog"),
];

pub fn named_paths(config: &Parsed) -> Vec<NamedPath> {
    let stacks = config.text.site_files().filter(|(name, _)| is_plugstack(name));
    let plugins = stacks.flat_map(|(name, text)| plugins_required_by(name, text));
    let named = paths_named_by(&config.files.slurm).collect_vec();
    let interpreters = config.text.site_files().filter_map(|(name, text)| {
        let users = named.iter().find(|it| it.runs(name))?.users;
        let path = interpreter(text)?;
        Some(NamedPath { named_by: name.into(), path, need: Need::Program, users })
    });
    named.iter().cloned().chain(interpreters).chain(plugins).collect()
}

pub fn paths_named_by(conf: &Conf) -> impl Iterator<Item = NamedPath> {
    conf.settings().iter().filter_map(|setting| {
        let (need, users) = use_of(conf, &setting.key)?;
        let path = match need {
            // RebootProgram may have arguments.
            Need::Program | Need::UsersProgram => setting.value.split(' ').next()?,
            _ if need == Need::Log || setting.key == "TmpFS" => &setting.value,
            _ => setting.value.rsplit_once('/')?.0,
        };
        let is_plain = path.starts_with('/') && !path.contains('%');
        is_plain.then(|| NamedPath {
            named_by: setting.key.clone(),
            path: path.into(),
            need,
            users,
        })
    })
}

/// Slurm searches no folder for these. Only srun looks its own programs up in the user's PATH.
pub fn relative_paths(conf: &Conf) -> impl Iterator<Item = &Setting> {
    conf.settings().iter().filter(|Setting { key, value, .. }| {
        !value.starts_with('/')
            && use_of(conf, key).is_some_and(|(_, users)| users != Users::Submitters)
    })
}

pub fn plugins_required_by<'a>(name: &'a str, text: &'a str) -> impl Iterator<Item = NamedPath> {
    text.lines().filter_map(move |line| {
        let (kind, path) = line.split('#').next()?.split_whitespace().next_tuple()?;
        (kind == "required" && (name.ends_with(".conf") || path.ends_with(".so"))).then(|| {
            NamedPath {
                named_by: name.into(),
                path: path.into(),
                need: Need::Plugin,
                users: Users::Submitters,
            }
        })
    })
}

fn use_of(conf: &Conf, key: &str) -> Option<(Need, Users)> {
    let completion = conf.get("JobCompType").and_then(|it| it.rsplit('/').next());
    Some(match (key, completion) {
        ("RebootProgram", _) if conf.has_word("SlurmctldParameters", "reboot_from_controller") => {
            (Need::Program, Users::Controllers)
        }
        ("JobCompLoc", Some("script")) => (Need::Program, Users::Controllers),
        ("JobCompLoc", Some("filetxt")) | ("SlurmSchedLogFile", _) => {
            (Need::Log, Users::Controllers)
        }
        ("SlurmctldLogFile", _) => (Need::Folder, Users::Controllers),
        ("SlurmdLogFile" | "TmpFS", _) => (Need::Folder, Users::Nodes),
        _ => {
            let (users, _) = PROGRAMS.iter().find(|(_, keys)| keys.split(' ').contains(&key))?;
            let is_users = key.starts_with("Task") || key.starts_with("Srun");
            (if is_users { Need::UsersProgram } else { Need::Program }, *users)
        }
    })
}

impl NamedPath {
    pub fn is_program(&self) -> bool {
        matches!(self.need, Need::Program | Need::UsersProgram)
    }

    /// Whether Slurm runs the site's file of this name for it.
    pub fn runs(&self, name: &str) -> bool {
        self.is_program() && self.matches(&super::path(name))
    }

    pub fn matches(&self, path: &str) -> bool {
        let options = glob::MatchOptions { require_literal_separator: true, ..Default::default() };
        glob::Pattern::new(&self.path).is_ok_and(|pattern| pattern.matches_with(path, options))
    }
}
