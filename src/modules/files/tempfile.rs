//! The `tempfile` module.

use anyhow::{Result, ensure};
use serde::Deserialize;

use crate::event::{Change, Verb};
use crate::host::{Command, Mode, Observed};
use crate::modules::common::{Attributes, HostPath};
use crate::modules::{Action, Decision, Forecast, Module};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TempFile {
    #[serde(default)]
    state: Kind,
    /// The folder to create it in. The host's folder for temporary files, if not given.
    path: Option<HostPath>,
    prefix: Option<String>,
    #[serde(default)]
    suffix: String,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    #[default]
    File,
    Directory,
}

impl Module for TempFile {
    const NAMES: &[&str] = &["ansible.builtin.tempfile"];
    const SUMMARY: &str = "Creates a temporary file or folder that only its owner can read.";
    const RESULTS: &[&str] = &["path", "state", "mode", "owner", "group", "uid", "gid", "size"];

    fn check(&self) -> Result<()> {
        let mut parts = self.prefix.iter().chain([&self.suffix]);
        ensure!(!parts.any(|part| part.contains('/')), "`prefix` and `suffix` cannot hold a slash");
        Ok(())
    }

    fn decide(&self, seen: &Observed) -> Result<Decision> {
        if let Some(output) = seen.output_of("create") {
            if !output.succeeded() {
                return Ok(Decision::new().changed(false).failing(output.complaint()));
            }
            let path = output.text();
            let data = seen.stat(&path)?.as_ref().map(Attributes::data).unwrap_or_default();
            return Ok(Decision::new().with_data(data).with("path", &*path));
        }
        if seen.task.mode == Mode::Check {
            return Ok(Decision::new().forecast(Forecast::Skipped));
        }
        let folder = self.path.as_ref().map(|path| path.resolve(seen)).transpose()?;
        let kind = match self.state {
            Kind::File => "file",
            Kind::Directory => "folder",
        };
        let prefix = self.prefix.as_deref().unwrap_or("ansible.");
        let arguments = [kind, folder.as_deref().unwrap_or_default(), prefix, &self.suffix];
        let create = Command::script(include_str!("scripts/tempfile.sh"), arguments);
        let change = Change::new(Verb::Add, format!("a temporary {kind}"));
        Ok(Decision::of([Action::run(change, create).named("create")]))
    }
}
