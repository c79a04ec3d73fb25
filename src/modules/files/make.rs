//! The `make` module.

use anyhow::{Result, ensure};
use indexmap::IndexMap;
use serde::Deserialize;

use crate::event::{Change, Verb};
use crate::host::{Command, Effect, Observed};
use crate::modules::common::{HostPath, output_data};
use crate::modules::{Action, Decision, Forecast, Module};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Make {
    chdir: HostPath,
    target: Option<String>,
    #[serde(default)]
    targets: Vec<String>,
    /// Variables for make's command line. One without a value stands alone.
    #[serde(default)]
    params: IndexMap<String, Option<String>>,
    /// The makefile.
    file: Option<HostPath>,
    jobs: Option<u32>,
    /// The program.
    make: Option<String>,
}

impl Module for Make {
    const NAMES: &[&str] = &["community.general.make", "ansible.builtin.make"];
    const SUMMARY: &str = "Runs make, unless its targets are up to date.";
    const RESULTS: &[&str] = &["stdout", "stdout_lines", "stderr", "stderr_lines", "command"];

    fn check(&self) -> Result<()> {
        ensure!(
            self.target.is_none() || self.targets.is_empty(),
            "give either `target` or `targets`, not both"
        );
        Ok(())
    }

    fn decide(&self, seen: &Observed) -> Result<Decision> {
        let folder = self.chdir.resolve(seen)?;
        let command = self.command(seen)?.cwd(&folder).login_environment();
        let result = Decision::new().with("chdir", &folder).with("command", command.to_string());
        if let Some(output) = seen.output_of("make") {
            let result = result.with_data(output_data(output, true));
            return Ok(match output.succeeded() {
                true => result,
                false => result.changed(false).failing(output.complaint()),
            });
        }
        let change =
            Change::new(Verb::Run, command.to_string()).with_detail(format!("in {folder}"));
        let make =
            Action::run(change, command.clone()).named("make").with_effect(Effect::unforeseeable());
        // Even `make -q` runs some of a makefile's commands.
        if seen.is_plan() {
            return Ok(result.then(make).forecast(Forecast::Uncertain));
        }
        Ok(match seen.output_of("question") {
            None => result.then(Action::query("question", command.arg("-q"))),
            Some(answer) if answer.succeeded() => result.with_data(output_data(answer, true)),
            Some(answer) => match answer.start_failure() {
                Some(why) => result.failing(format!("cannot run make: {why}")),
                None => result.then(make),
            },
        })
    }
}

impl Make {
    fn command(&self, seen: &Observed) -> Result<Command> {
        let file = self.file.as_ref().map(|file| file.resolve(seen)).transpose()?;
        let variables = self.params.iter().map(|(name, value)| match value {
            Some(value) => format!("{name}={value}"),
            None => name.clone(),
        });
        Ok(Command::new([self.make.as_deref().unwrap_or("make")])
            .args(self.jobs.into_iter().flat_map(|jobs| ["-j".into(), jobs.to_string()]))
            .args(file.into_iter().flat_map(|file| ["-f".into(), file]))
            .args(self.target.iter().chain(&self.targets))
            .args(variables))
    }
}
