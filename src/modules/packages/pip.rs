//! The `pip` module.

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use serde::Deserialize;

use super::{has_login, shown};
use crate::event::{Change, Verb};
use crate::host::{Command, Effect, Mode, Observed, Output, Probe};
use crate::modules::common::{HostPath, join, output_data};
use crate::modules::{Action, Decision, Forecast, Module};

/// Installs and removes Python packages, with the host's pip or a virtual environment's.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Pip {
    /// Packages, as pip takes them: names with or without versions, paths or URLs.
    name: Vec<String>,
    /// The version of the one package in `name`.
    version: Option<String>,
    /// A requirements file on the host.
    requirements: Option<String>,
    /// `present` (the default), `latest`, `forcereinstall` or `absent`.
    state: State,
    /// The virtual environment to use. It is made if it is missing.
    virtualenv: Option<HostPath>,
    /// The command that makes it. The default is `virtualenv`, or else `python3 -m venv`.
    virtualenv_command: Option<String>,
    /// The Python that it is made for.
    virtualenv_python: Option<String>,
    /// Lets a new environment see the system's packages.
    virtualenv_site_packages: bool,
    /// The pip to run.
    executable: Option<HostPath>,
    /// More arguments for pip.
    extra_args: String,
    /// Installs in editable mode.
    editable: bool,
    /// The folder to run pip in.
    chdir: Option<HostPath>,
    /// The umask for new files, in octal.
    umask: String,
    /// Lets pip change a Python that the distribution manages.
    break_system_packages: bool,
}

#[derive(Clone, Copy, Default, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum State {
    #[default]
    Present,
    Latest,
    ForceReinstall,
    Absent,
}

const LIST: [&str; 2] = ["list", "--format=freeze"];

impl Module for Pip {
    const NAMES: &[&str] = &["ansible.builtin.pip"];
    const SUMMARY: &str = "Installs and removes Python packages.";
    const RESULTS: &[&str] = &["stdout", "stdout_lines", "stderr", "stderr_lines"];

    fn check(&self) -> Result<()> {
        ensure!(
            self.name.is_empty() || self.requirements.is_none(),
            "give `name` or `requirements`, not both"
        );
        ensure!(
            self.executable.is_none() || self.virtualenv.is_none(),
            "give `executable` or `virtualenv`, not both"
        );
        ensure!(
            self.version.is_none() || self.specs().len() == 1,
            "`version` needs exactly one `name`"
        );
        ensure!(
            self.version.is_none() || self.state != State::Latest,
            "`latest` takes no `version`"
        );
        ensure!(self.umask.chars().all(|c| c.is_digit(8)), "`umask` is not an octal number");
        self.extra().map(drop)
    }

    fn probes(&self) -> Vec<Probe> {
        let own = self.virtualenv.as_ref().map(|folder| format!("{}/bin/pip", folder.guess()));
        let program = own.clone().or(self.executable.as_ref().map(HostPath::guess));
        let list = self.pip(program, self.chdir.as_ref().map(HostPath::guess)).args(LIST);
        own.map(Probe::stat).into_iter().chain([Probe::query(list)]).collect()
    }

    fn decide(&self, seen: &Observed) -> Result<Decision> {
        if let Some(output) = seen.output_of("pip") {
            return Ok(report(output));
        }
        let resolved =
            |path: &Option<HostPath>| path.as_ref().map(|path| path.resolve(seen)).transpose();
        let folder = resolved(&self.chdir)?;
        let mut program = resolved(&self.executable)?;
        let mut decision = Decision::new();
        if let Some(home) = resolved(&self.virtualenv)? {
            let home = folder.as_ref().map_or(home.clone(), |folder| join(folder, &home));
            let pip = program.insert(format!("{home}/bin/pip"));
            if seen.stat(pip)?.is_none() {
                decision.actions.push(self.create(&home)?);
            }
        }
        let pip = self.pip(program, folder);
        let is_new = !decision.actions.is_empty();
        let listing =
            if is_new { Output::default().into() } else { seen.query(&pip.clone().args(LIST))? };
        if !listing.succeeded() {
            seen.note_absence();
        }
        let installed = listing.check().context("cannot run pip")?.text();

        let specs = self.specs();
        let is_due: Vec<_> = specs.iter().map(|spec| self.is_due(spec, &installed)).collect();
        let is_plain = self.requirements.is_none() && self.extra_args.is_empty();
        if is_due.iter().all(|due| *due == Some(false))
            && (is_plain || self.requirements.is_none() && specs.is_empty())
        {
            return Ok(decision);
        }
        let run = Action::run(None, self.command(pip, &specs)?).named("pip");
        decision.actions.push(run.with_effect(Effect::unforeseeable()));
        if seen.task.mode == Mode::Apply {
            return Ok(decision);
        }
        // Only pip can tell more, and its dry run executes the packages' code.
        let verb = if self.state == State::Absent { Verb::Remove } else { Verb::Add };
        let sure = specs.iter().zip(&is_due).filter(|(_, due)| **due == Some(true));
        decision.actions.extend(sure.map(|(spec, _)| line(verb, &shown(spec))));
        if decision.changes().next().is_some() {
            return Ok(decision.forecast(Forecast::Certain));
        }
        Ok(decision
            .then(Action::mention(Change::new(Verb::Run, "pip")))
            .forecast(Forecast::Uncertain))
    }
}

impl Pip {
    fn specs(&self) -> Vec<String> {
        let mut specs: Vec<String> = Vec::new();
        for part in self.name.iter().map(|part| part.trim()).filter(|part| !part.is_empty()) {
            // Text is split at its commas, also at those of `a>1,<2` and `a[b,c]`.
            match specs.last_mut() {
                Some(last)
                    if part.starts_with(['<', '>', '=', '!'])
                        || last.contains('[') && !last.contains(']') =>
                {
                    *last += &format!(",{part}");
                }
                _ => specs.push(part.into()),
            }
        }
        if let (Some(version), [only]) =
            (self.version.as_ref().filter(|text| !text.is_empty()), &mut specs[..])
        {
            let operator = if version.starts_with(['<', '>', '=', '!', '~']) { "" } else { "==" };
            *only += &format!("{operator}{version}");
        }
        specs
    }

    /// `None` if only pip can tell.
    fn is_due(&self, spec: &str, installed: &str) -> Option<bool> {
        let canonical = |name: &str| name.to_lowercase().replace(['_', '.'], "-");
        let is_name = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
        let (name, rest) = spec.split_at(spec.find(|c| !is_name(c)).unwrap_or(spec.len()));
        if name.is_empty() || name.starts_with('.') || rest.contains(['/', ';']) || self.editable {
            return None;
        }
        let mut versions = installed.lines().filter_map(|line| line.split_once("=="));
        let version = versions.find(|(other, _)| canonical(other) == canonical(name));
        match (self.state, version) {
            (State::Absent, _) => Some(version.is_some()),
            (State::ForceReinstall, _) | (_, None) => Some(true),
            (State::Present, Some((_, version)))
                if rest.is_empty() || rest.strip_prefix("==") == Some(version) =>
            {
                Some(false)
            }
            _ => None,
        }
    }

    fn extra(&self) -> Result<Vec<String>> {
        shlex::split(&self.extra_args).context("`extra_args` has an unbalanced quote")
    }

    fn pip(&self, program: Option<String>, folder: Option<String>) -> Command {
        let pip = Command::script(
            include_str!("scripts/pip.sh"),
            [program.unwrap_or_default(), self.umask.clone()],
        );
        folder.into_iter().fold(pip, Command::cwd)
    }

    /// Addresses with a password go through the environment and stdin, not the command line.
    fn command(&self, pip: Command, specs: &[String]) -> Result<Command> {
        let mut command = pip.args(match self.state {
            State::Present => vec!["install"],
            State::Latest => vec!["install", "--upgrade"],
            State::ForceReinstall => vec!["install", "--upgrade", "--force-reinstall"],
            State::Absent => vec!["uninstall", "--yes"],
        });
        if self.break_system_packages {
            command = command.env("PIP_BREAK_SYSTEM_PACKAGES", "1");
        }
        let mut options = Vec::new();
        let mut words = self.extra()?.into_iter().peekable();
        while let Some(word) = words.next() {
            let address = words.next_if(|next| !word.contains('=') && has_login(next));
            let word = address.map_or(word.clone(), |address| format!("{word} {address}"));
            match word.split_once(['=', ' ']) {
                Some(("--proxy", address)) => command = command.env("PIP_PROXY", address),
                _ if has_login(&word) => options.push(word),
                _ => command = command.arg(word),
            }
        }
        for spec in specs {
            let flag = self.editable.then_some("-e");
            match has_login(spec) {
                true => options.push(flag.into_iter().chain([&**spec]).join(" ")),
                false => command = command.args(flag).arg(spec),
            }
        }
        if !options.is_empty() {
            command = command.arg("--requirement=/dev/stdin").stdin(options.join("\n"));
        }
        Ok(command.args(self.requirements.iter().map(|file| format!("--requirement={file}"))))
    }

    fn create(&self, home: &str) -> Result<Action> {
        let maker = shlex::split(self.virtualenv_command.as_deref().unwrap_or("virtualenv"));
        let python = self.virtualenv_python.as_deref().unwrap_or_default();
        let command = Command::script(include_str!("scripts/virtualenv.sh"), [&self.umask, python])
            .args(maker.context("`virtualenv_command` has an unbalanced quote")?)
            .args(self.virtualenv_site_packages.then_some("--system-site-packages"))
            .arg(home);
        let change = Change::new(Verb::Add, format!("virtual environment {home}"));
        Ok(Action::run(change, command).with_effect(Effect::unforeseeable()))
    }
}

fn line(verb: Verb, package: &str) -> Action {
    Action::mention(Change::new(verb, format!("Python package {package}")))
}

fn report(output: &Output) -> Decision {
    let text = output.text();
    let after = |start| text.lines().filter_map(move |line| line.trim().strip_prefix(start));
    let added = after("Successfully installed ").flat_map(str::split_whitespace);
    let removed = after("Successfully uninstalled ").map(|package| line(Verb::Remove, package));
    let decision = Decision::of(removed.chain(added.map(|package| line(Verb::Add, package))));
    let decision = decision.with_data(output_data(output, false));
    if output.succeeded() { decision } else { decision.failing(output.complaint()) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::modules::testing::{commands, decide_on, parse};

    #[test]
    fn pip_runs_only_where_its_list_leaves_a_doubt() {
        for (arguments, expected) in [
            ("{name: [PyMySQL, ruamel_yaml==0.18]}", ""),
            ("{name: numpy, state: absent}", ""),
            ("{name: pymysql, version: 1.2}", "install pymysql==1.2"),
            ("{name: 'a[b,c]>1,<2,d'}", "install 'a[b,c]>1,<2' d"),
            ("{name: pymysql, state: absent}", "uninstall --yes pymysql"),
            (
                "{name: a, extra_args: '--pre -i https://me:hush@pip.example/'}",
                "install --pre a --requirement=/dev/stdin",
            ),
        ] {
            let module = parse::<Pip>(arguments).unwrap();
            let listing = Output::new(0, "pymysql==1.1\nruamel.yaml==0.18\n");
            let host = Observed::default().with(module.pip(None, None).args(LIST), listing.into());
            let commands = commands(&decide_on(&module, host).unwrap());
            assert_eq!(commands.trim_start_matches("(script) '' '' "), expected, "{arguments}");
        }
    }
}
