//! The `shell` module.

use anyhow::{Result, ensure};
use serde::Deserialize;

use crate::host::{Observed, Probe};
use crate::modules::common::{Execution, Input, Invocation, shell_command, yes};
use crate::modules::{Decision, FreeForm, Module};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Shell {
    cmd: String,
    executable: Option<String>,
    #[serde(default = "yes")]
    strip_empty_ends: bool,
    /// Older trees use it to silence advice that is never given here.
    #[serde(rename = "warn")]
    _warn: Option<bool>,
    #[serde(rename = "..execution")]
    execution: Execution,
    #[serde(rename = "..input")]
    input: Input,
}

impl Module for Shell {
    const NAMES: &[&str] = &["ansible.builtin.shell"];
    const SUMMARY: &str = "Runs a command line in a shell.";
    const RESULTS: &[&str] = Execution::RESULTS;
    const FREE_FORM: FreeForm = FreeForm::CommandLine;

    fn check(&self) -> Result<()> {
        ensure!(!self.cmd.trim().is_empty(), "no command is given");
        Ok(())
    }

    fn probes(&self) -> Vec<Probe> {
        self.execution.probes()
    }

    fn decide(&self, seen: &Observed) -> Result<Decision> {
        let command = self.input.feed(shell_command(self.executable.as_deref(), &self.cmd));
        let (shown, strip_empty_ends) = ((&self.cmd).into(), self.strip_empty_ends);
        self.execution.decide(seen, Invocation { command, shown, strip_empty_ends })
    }
}
