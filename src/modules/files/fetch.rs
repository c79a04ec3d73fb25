//! The `fetch` module.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use futures::future::BoxFuture;
use serde::Deserialize;

use crate::event::{Change, Verb};
use crate::host::{Mode, Observed, Probe, Session};
use crate::modules::common::{HostPath, Write, file_name, local_checksum, yes};
use crate::modules::{Action, Context, Decision, Forecast, Laptop, Module, Procedure};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Fetch {
    src: HostPath,
    /// On this machine, from the playbook's folder. The copy is `DEST/HOST/SRC`.
    dest: String,
    /// The copy is `dest` itself, or is in it if it ends in a slash.
    #[serde(default)]
    flat: bool,
    #[serde(default = "yes")]
    fail_on_missing: bool,
    /// Fails if the file changes while it is being copied.
    #[serde(default = "yes")]
    validate_checksum: bool,
    #[serde(skip)]
    root: PathBuf,
}

struct Download {
    src: String,
    copy: PathBuf,
    mode: u32,
    checksum: Option<String>,
}

impl Module for Fetch {
    const NAMES: &[&str] = &["ansible.builtin.fetch"];
    const SUMMARY: &str = "Copies a file from the host to this machine.";
    const RESULTS: &[&str] = &["dest", "file", "checksum", "remote_checksum"];
    const WRITES_ON_LAPTOP: bool = true;

    fn prepare(&mut self, laptop: &dyn Laptop) -> Result<()> {
        let playbook_dir = laptop.scope().search_path().pop().unwrap_or_default();
        self.root = match self.dest.strip_prefix("~/").zip(std::env::home_dir()) {
            Some((rest, home)) => home.join(rest),
            None => playbook_dir.join(&self.dest),
        };
        if !self.flat {
            self.root.push(laptop.host().trim_start_matches('/'));
        }
        Ok(())
    }

    fn laptop_path(&self) -> Option<PathBuf> {
        let src = self.src.as_written();
        // Only the host can expand these.
        if src.contains(['~', '$']) { Some(self.root.clone()) } else { self.copy_of(src).ok() }
    }

    fn probes(&self) -> Vec<Probe> {
        Write::replace_probes(&self.src.guess())
    }

    fn decide(&self, seen: &Observed) -> Result<Decision> {
        if seen.task.mode == Mode::Check {
            return Ok(Decision::new().forecast(Forecast::Skipped));
        }
        let src = self.src.resolve(seen)?;
        seen.need(Write::replace_probes(&src))?;
        let result = Decision::new().with("file", &src);
        let found = seen.follow(&src)?.1;
        let Some((file, checksum)) = found.as_ref().zip(seen.checksum(&src)?) else {
            let why = if found.is_some() { "is not a regular file" } else { "does not exist" };
            let message = format!("{src} {why}");
            let fails = self.fail_on_missing;
            return Ok(if fails { result.failing(message) } else { result.with("msg", message) });
        };
        let copy = self.copy_of(&src)?;
        let shown = copy.display().to_string();
        let result = result.with("dest", &shown).with("checksum", &checksum);
        // Read now and not in `prepare`, since only the host can tell what `~` stands for.
        let old = local_checksum(&copy).ok();
        if old.as_ref() == Some(&checksum) {
            return Ok(result);
        }
        let verb = if old.is_some() { Verb::Modify } else { Verb::Add };
        let change = Change::new(verb, shown).with_detail(format!("on this machine, from {src}"));
        let result = result.with("remote_checksum", &checksum);
        // A key's copy is as private as the key.
        let mode = file.mode & 0o666 | 0o600;
        let checksum = self.validate_checksum.then_some(checksum);
        Ok(result.then(Action::procedure(change, Download { src, copy, mode, checksum })))
    }
}

impl Fetch {
    fn copy_of(&self, src: &str) -> Result<PathBuf> {
        let name = match (self.flat, self.dest.ends_with('/')) {
            (true, true) => file_name(src),
            (true, false) => {
                ensure!(!self.root.is_dir(), "`dest` is a folder, so it has to end in a slash");
                ""
            }
            (false, _) => src.trim_start_matches('/'),
        };
        ensure!(name.split('/').all(|part| part != ".."), "`..` in {src} would lead out of `dest`");
        Ok(self.root.join(name).components().collect())
    }
}

impl Procedure for Download {
    fn perform<'a>(
        &'a self,
        session: &'a Session,
        _context: &'a Context,
    ) -> BoxFuture<'a, Result<Decision>> {
        Box::pin(async move {
            let cannot = || format!("cannot write {}", self.copy.display());
            let copy = fs::canonicalize(&self.copy).unwrap_or_else(|_| self.copy.clone());
            let folder = copy.parent().unwrap_or(Path::new("."));
            fs::create_dir_all(folder).with_context(cannot)?;
            let old_mode = fs::metadata(&copy).map_or(0o666, |old| old.permissions().mode());
            let mut new = ::tempfile::Builder::new()
                .permissions(Permissions::from_mode(self.mode & old_mode))
                .tempfile_in(folder)
                .with_context(cannot)?;
            session.download(&self.src, &mut new).await?;
            if let Some(expected) = &self.checksum {
                let is_whole = local_checksum(new.path())? == *expected;
                ensure!(is_whole, "{} changed while it was being copied", self.src);
            }
            new.as_file().sync_all().with_context(cannot)?;
            new.persist(&copy).with_context(cannot)?;
            session.note_change();
            Ok(Decision::new())
        })
    }
}
