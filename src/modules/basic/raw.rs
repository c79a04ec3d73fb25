//! The `raw` module.

use anyhow::Result;
use serde::Deserialize;

use crate::host::Observed;
use crate::modules::common::{Execution, Invocation, shell_command};
use crate::modules::{Decision, FreeForm, Module};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Raw {
    cmd: String,
    executable: Option<String>,
}

impl Module for Raw {
    const NAMES: &[&str] = &["ansible.builtin.raw"];
    const SUMMARY: &str = "Runs a command line in a shell, and keeps its output as it is.";
    const RESULTS: &[&str] = Execution::RESULTS;
    const FREE_FORM: FreeForm = FreeForm::CommandLine;

    fn decide(&self, seen: &Observed) -> Result<Decision> {
        let command = shell_command(self.executable.as_deref(), &self.cmd);
        let invocation = Invocation { command, shown: (&self.cmd).into(), strip_empty_ends: false };
        Execution::default().decide(seen, invocation)
    }
}
