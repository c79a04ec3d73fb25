//! What an import or a takeover has to go on: a site's files, and its controller's own account.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use indexmap::IndexMap;

use crate::diagnostic::Source;
use crate::slurm::output::Fields;
use crate::slurm::{Conf, File, Setting, Version, conceal_secrets};

/// A host's files, each with those that it includes.
pub type Files = BTreeMap<File, Conf>;

/// What a controller says that it runs.
#[derive(Clone, Default)]
pub struct Report {
    pub config: Fields,
    pub partitions: IndexMap<String, Fields>,
    pub nodes: IndexMap<String, Fields>,
}

impl Report {
    pub fn get(&self, key: &str) -> &str {
        self.config.get(key).map_or("", |value| value)
    }

    /// The path of its slurm.conf.
    pub fn conf(&self) -> &str {
        self.get("SLURM_CONF")
    }

    pub fn version(&self) -> Result<Version> {
        let version = self.get("SLURM_VERSION");
        Version::of_package(version).with_context(|| format!("`{version}` is no version of Slurm"))
    }

    /// That of `SlurmUser`, which it prints as `slurm(64030)`.
    pub fn uid(&self) -> Option<u32> {
        self.get("SlurmUser").strip_suffix(')')?.split_once('(')?.1.parse().ok()
    }

    /// Whether slurm.conf, or a file that it includes, has changed since the controller read it.
    pub fn has_unread_files(&self) -> bool {
        self.get("HASH_VAL").starts_with("Different")
    }
}

/// Parses the files beside `conf`, following their `Include` lines as Slurm does.
pub fn read_files(
    conf: &str,
    cluster: &str,
    wanted: &[File],
    text_of: &dyn Fn(&str) -> Option<String>,
) -> Files {
    let source = |path: &Path| Some(Source::new(path, text_of(path.to_str()?)?));
    let included = |line: &Setting| -> Option<Arc<Source>> {
        let path = line.place.path().parent()?.join(line.value.replace("%c", cluster));
        // Slurm skips a pattern.
        if line.value.contains('*') { Some(Source::new(path, "")) } else { source(&path) }
    };
    let files = wanted.iter().filter_map(|&file| {
        let conf = Path::new(conf);
        let path = if file == File::Slurm { conf.into() } else { conf.with_file_name(file.name()) };
        Some((file, Conf::parse_including(file, &source(&path)?, &included)))
    });
    let files: Files = files.collect();
    conceal_secrets(files.values().flat_map(Conf::settings));
    files
}
