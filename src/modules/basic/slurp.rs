//! The `slurp` module.

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;

use crate::host::{Observed, Probe};
use crate::modules::common::HostPath;
use crate::modules::{Decision, Module};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Slurp {
    #[serde(alias = "path")]
    src: HostPath,
}

impl Module for Slurp {
    const NAMES: &[&str] = &["ansible.builtin.slurp"];
    const SUMMARY: &str = "Reads a file on the host, as base64.";
    const RESULTS: &[&str] = &["content", "encoding", "source"];
    const READ_ONLY: bool = true;

    fn probes(&self) -> Vec<Probe> {
        vec![Probe::content(self.src.guess())]
    }

    fn decide(&self, seen: &Observed) -> Result<Decision> {
        let path = self.src.resolve(seen)?;
        let content = seen.content(&path)?.with_context(|| format!("file not found: {path}"))?;
        Ok(Decision::new()
            .with("content", BASE64_STANDARD.encode(content))
            .with("encoding", "base64")
            .with("source", path))
    }
}
