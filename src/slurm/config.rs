//! A configuration: the text of Slurm's files.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{ConfSet, File, Setting, keys, site_files};
use crate::diagnostic::Source;
use crate::secret::{self, MASK};

/// The files that list the cluster's members, and so must be the same on every host.
pub const MEMBER_FILES: [File; 3] = [File::Slurm, File::Gres, File::Topology];

/// Each file's text, by its name. It has no `Debug`, since slurmdbd.conf holds a password.
#[derive(Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Config(BTreeMap<String, Arc<str>>);

impl Config {
    pub fn get(&self, file: File) -> Option<&Arc<str>> {
        self.0.get(file.name())
    }

    pub fn set(&mut self, file: File, text: Option<Arc<str>>) {
        match text {
            Some(text) => self.0.insert(file.name().into(), text),
            None => self.0.remove(file.name()),
        };
    }

    /// Every file, by its name within /etc/slurm.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Arc<str>)> {
        self.0.iter().map(|(name, text)| (&**name, text))
    }

    /// The files that are the site's own.
    pub fn site_files(&self) -> impl Iterator<Item = (&str, &Arc<str>)> {
        self.iter().filter(|(name, _)| File::named(name).is_none())
    }

    pub fn site_file(&self, name: &str) -> Option<&Arc<str>> {
        self.0.get(name)
    }

    pub fn add_site_file(&mut self, name: &str, text: Arc<str>) {
        self.0.insert(name.into(), text);
    }

    pub fn remove_site_file(&mut self, name: &str) {
        self.0.remove(name);
    }

    pub fn with_site_files_of(mut self, other: Option<&Self>) -> Self {
        self.0.retain(|name, _| File::named(name).is_some());
        let theirs = other.into_iter().flat_map(Self::site_files);
        theirs.for_each(|(name, text)| self.add_site_file(name, Arc::clone(text)));
        self
    }

    /// With those files of `other` that it lacks.
    pub fn or(self, other: Option<&Self>) -> Self {
        Self(other.into_iter().flat_map(|other| other.0.clone()).chain(self.0).collect())
    }

    pub fn only(mut self, file: File) -> Self {
        self.0.retain(|name, _| name == file.name());
        self
    }

    /// Replaces the value on slurmdbd.conf's password line. Configurations are compared, shown and
    /// recorded with a mask there.
    pub fn with_password(mut self, written: &str) -> Self {
        let text = self.get(File::Slurmdbd).map(|text| with_password(text, written).into());
        self.set(File::Slurmdbd, text);
        self
    }

    pub fn masked(self) -> Self {
        self.with_password(MASK)
    }

    /// Also conceals slurm.conf's passwords. One that the inventory no longer has would otherwise
    /// show in the diff that removes it.
    pub fn parse(&self) -> ConfSet {
        let files = ConfSet::parse(|file| Some(Source::new(file.path(), &**self.get(file)?)));
        conceal_secrets(files.slurm.settings());
        let passwords = self.site_files().flat_map(|(name, it)| site_files::passwords(name, it));
        passwords.for_each(secret::conceal);
        files
    }

    /// Names the configuration in a stamp file: a format version and a digest.
    pub fn stamp(&self) -> String {
        let mut digest = Sha256::new();
        for text in MEMBER_FILES.iter().filter_map(|&file| self.get(file)) {
            digest.update(text.as_bytes());
        }
        format!("1 {}\n", hex::encode(digest.finalize()))
    }

    pub fn has_members_of(&self, other: &Self) -> bool {
        MEMBER_FILES.iter().all(|&file| self.get(file) == other.get(file))
    }
}

pub fn with_password(slurmdbd_conf: &str, written: &str) -> String {
    let lines = slurmdbd_conf.split_inclusive('\n').map(|line| match line.split_once('=') {
        Some((key, _))
            if key.trim_matches([' ', '\t', '#']).eq_ignore_ascii_case("StoragePass") =>
        {
            format!("{key}={written}\n")
        }
        _ => line.into(),
    });
    lines.collect()
}

/// Keeps the passwords among these settings out of all output.
pub fn conceal_secrets<'a>(settings: impl IntoIterator<Item = &'a Setting>) {
    for Setting { key, value, .. } in settings {
        if value != MASK && keys::holds_secret(key, value) {
            secret::conceal(value);
        }
    }
}

/// A configuration with its meaning.
pub struct Parsed {
    pub text: Config,
    pub files: ConfSet,
}

impl Parsed {
    pub fn of(text: Config) -> Arc<Self> {
        Arc::new(Self { files: text.parse(), text })
    }

    /// Whether any of Slurm's daemons needs munged. Under `auth/slurm`, none may.
    pub fn uses_munge(&self) -> bool {
        let ConfSet { slurm, slurmdbd, .. } = &self.files;
        let of_dbd = slurmdbd.iter().map(|conf| conf.get("AuthType"));
        let mut plugins = of_dbd.chain(["AuthType", "CredType"].map(|key| slurm.get(key)));
        plugins.any(|plugin| plugin.is_none_or(|name| name.ends_with("munge")))
    }
}

impl File {
    /// Where it is on a host.
    pub const fn path(self) -> &'static str {
        match self {
            Self::Slurm => "/etc/slurm/slurm.conf",
            Self::Gres => "/etc/slurm/gres.conf",
            Self::Cgroup => "/etc/slurm/cgroup.conf",
            Self::Slurmdbd => "/etc/slurm/slurmdbd.conf",
            Self::Topology => "/etc/slurm/topology.conf",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_password_in_a_url_of_slurm_conf_reaches_no_output() {
        let line = "JobCompLoc=https://elastic:plum-kettle@es:9200/jobs";
        let mut config = Config::default();
        config.set(File::Slurm, Some(line.into()));
        config.parse();
        assert_eq!(secret::redact(line), format!("JobCompLoc={MASK}"));
    }
}
