//! The `ping` module.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde::Deserialize;

use crate::host::{Command, Observed};
use crate::modules::{Action, Decision, Module};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Ping {
    data: Option<String>,
}

impl Module for Ping {
    const NAMES: &[&str] = &["ansible.builtin.ping"];
    const SUMMARY: &str = "Checks that the host runs commands.";
    const RESULTS: &[&str] = &["ping"];
    const READ_ONLY: bool = true;

    fn decide(&self, seen: &Observed) -> Result<Decision> {
        let data = self.data.as_deref().unwrap_or("pong");
        ensure!(data != "crash", "it was asked to fail, with `data: crash`");
        let Some(output) = seen.output_of("ping") else {
            let nothing = Command::shell(":").timeout(Duration::from_secs(30));
            return Ok(Decision::of([Action::query("ping", nothing)]));
        };
        output.check()?;
        Ok(Decision::new().with("ping", data))
    }
}
