//! The `script` module.

use anyhow::{Context, Result};
use serde::Deserialize;

use crate::host::{Command, Observed, Probe};
use crate::modules::common::{Execution, Invocation, file_name, find_local, yes};
use crate::modules::{Decision, FreeForm, Laptop, Module};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Script {
    /// The script's name on the laptop, and its arguments.
    cmd: String,
    executable: Option<String>,
    #[serde(default = "yes")]
    decrypt: bool,
    #[serde(rename = "..execution")]
    execution: Execution,
    #[serde(skip)]
    content: Vec<u8>,
}

impl Script {
    /// The name, and the rest of the line, which the host's shell reads.
    fn parts(&self) -> Result<(&str, &str)> {
        let line = self.cmd.trim();
        match line.chars().next().context("no script is given")? {
            quote @ ('"' | '\'') => line[1..].split_once(quote).context("a quote is not closed"),
            _ => Ok(line.split_once(char::is_whitespace).unwrap_or((line, ""))),
        }
    }
}

impl Module for Script {
    const NAMES: &[&str] = &["ansible.builtin.script"];
    const SUMMARY: &str = "Sends a local script to the host, and runs it there.";
    const RESULTS: &[&str] = Execution::RESULTS;
    const FREE_FORM: FreeForm = FreeForm::CommandLine;

    fn check(&self) -> Result<()> {
        self.parts().map(drop)
    }

    fn prepare(&mut self, laptop: &dyn Laptop) -> Result<()> {
        let path = find_local(laptop, "files", self.parts()?.0)?;
        self.content = match self.decrypt {
            true => laptop.vault().read(&path)?.bytes,
            false => crate::files::read(&path)?,
        };
        Ok(())
    }

    fn probes(&self) -> Vec<Probe> {
        self.execution.probes()
    }

    fn decide(&self, seen: &Observed) -> Result<Decision> {
        let (name, arguments) = self.parts()?;
        let executable = self.executable.as_deref().unwrap_or_default();
        let words = [file_name(name), executable, arguments.trim_start()];
        let command =
            Command::script(include_str!("scripts/script.sh"), words).stdin(&self.content);
        let invocation = Invocation { command, shown: (&self.cmd).into(), strip_empty_ends: false };
        self.execution.decide(seen, invocation)
    }
}
