//! A configuration: the text of Slurm's files.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::observe::HostState;
use super::paths;
use crate::diagnostic::Source;
use crate::secret::{self, MASK};
use crate::slurm::{ConfSet, File, Setting, keys};

/// The files that list the cluster's members, and so must be the same on every host.
pub const MEMBER_FILES: [File; 3] = [File::Slurm, File::Gres, File::Topology];

/// Each file's text, by its name. It has no `Debug`, since slurmdbd.conf holds a password.
#[derive(Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Config(BTreeMap<String, Arc<str>>);

impl Config {
    pub fn on_disk(host: &HostState) -> Self {
        let mut config = Self::default();
        for file in File::ALL {
            config.set(file, host.text(paths::of(file)).map(Into::into));
        }
        config
    }

    pub fn get(&self, file: File) -> Option<&Arc<str>> {
        self.0.get(file.name())
    }

    pub fn set(&mut self, file: File, text: Option<Arc<str>>) {
        match text {
            Some(text) => self.0.insert(file.name().into(), text),
            None => self.0.remove(file.name()),
        };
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
        let files = ConfSet::parse(|file| Some(Source::new(paths::of(file), &**self.get(file)?)));
        conceal_secrets(files.slurm.settings());
        files
    }

    pub fn has_members_of(&self, other: &Self) -> bool {
        MEMBER_FILES.iter().all(|&file| self.get(file) == other.get(file))
    }

    /// The content of [`paths::STAMP`]: a format version and a digest.
    pub fn stamp(&self) -> String {
        let mut digest = Sha256::new();
        for text in MEMBER_FILES.iter().filter_map(|&file| self.get(file)) {
            digest.update(text.as_bytes());
        }
        format!("1 {}\n", hex::encode(digest.finalize()))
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
