//! The receiving end of `copy` and `template`.

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use crate::host::{Body, Observed, Probe};
use crate::modules::common::{
    Attributes, FileMode, HostPath, Source, Write, WriteOptions, create_folders, join, yes,
};
use crate::modules::{Decision, Forecast};

/// One file's worth of content.
#[derive(Clone, Default)]
pub struct Item {
    /// `None` if a plan cannot know it.
    pub body: Option<Body>,
    pub secret: bool,
    /// The source's, for `mode: preserve`.
    pub mode: Option<u32>,
}

impl From<Source> for Item {
    fn from(Source { body, secret, mode }: Source) -> Self {
        Self { body: Some(body), secret, mode: Some(mode) }
    }
}

#[derive(Clone, Deserialize)]
pub struct Destination {
    pub dest: HostPath,
    /// Without it, a file that is there is left alone.
    #[serde(default = "yes", alias = "thirsty")]
    pub force: bool,
    #[serde(default)]
    follow: bool,
    directory_mode: Option<FileMode>,
    #[serde(rename = "..write")]
    pub write: WriteOptions,
}

impl Destination {
    pub const RESULTS: &[&str] =
        &["dest", "checksum", "state", "owner", "group", "uid", "gid", "mode", "size"];

    pub fn check(&self) -> Result<()> {
        ensure!(!self.dest.as_written().is_empty(), "`dest` is empty");
        self.write.check()
    }

    /// `name` is the file's, should the destination be a folder.
    pub fn probes(&self, name: Option<&str>) -> Vec<Probe> {
        let dest = self.dest.guess();
        match name.filter(|_| self.dest.ends_in_slash()) {
            Some(name) => [vec![Probe::stat(&dest)], self.file_probes(&join(&dest, name))].concat(),
            None => self.file_probes(&dest),
        }
    }

    pub fn file_probes(&self, path: &str) -> Vec<Probe> {
        if self.force { Write::replace_probes(path) } else { vec![Probe::stat(path)] }
    }

    /// Puts one file at the destination, or into it.
    pub fn place(&self, seen: &Observed, name: Option<&str>, item: &Item) -> Result<Decision> {
        let dest = self.dest.resolve(seen)?;
        let is_folder = seen.follow(&dest)?.1.is_some_and(|found| found.is_dir());
        if !is_folder && !self.dest.ends_in_slash() {
            return self.write(seen, &dest, item, false);
        }
        let name =
            name.with_context(|| format!("{dest} is a folder, and `content` has no name"))?;
        let path = join(&dest, name);
        seen.need(self.file_probes(&path))?;
        let folders = create_folders(seen, &dest, &self.folder_attributes())?;
        let mut decision = self.write(seen, &path, item, true)?;
        decision.actions.splice(0..0, folders);
        Ok(decision)
    }

    pub fn folder_attributes(&self) -> Attributes {
        self.write.attributes.with_mode(self.directory_mode.clone())
    }

    pub fn write(
        &self,
        seen: &Observed,
        path: &str,
        item: &Item,
        in_folder: bool,
    ) -> Result<Decision> {
        if !self.force && seen.stat(path)?.is_some() {
            return Ok(Decision::new().with("dest", path));
        }
        let mut options = self.write.clone();
        if options.attributes.mode == Some(FileMode::Preserve) {
            options.attributes.mode = item.mode.map(FileMode::Exact);
        }
        let mut write = Write::replace(path, item.body.clone(), &options);
        (write.secret, write.follow, write.trust_folder) = (item.secret, self.follow, in_folder);
        let decision = write.decide(seen)?.with("dest", path).with("path", path);
        Ok(if self.force { decision } else { decision.forecast(Forecast::FromFacts) })
    }
}
