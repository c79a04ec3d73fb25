//! What the modules that run a free-form command have in common.

use anyhow::Result;
use serde::Deserialize;

use super::{HostPath, join, output_data};
use crate::event::{Change, Verb};
use crate::host::{Command, Effect, Mode, Observed, Output, Probe};
use crate::modules::{Action, Decision, Forecast};
use crate::secret;
use crate::value::Value;

const NAME: &str = "command";

/// Where a command runs, and whether it has to. Use it as `#[serde(rename = "..execution")]`.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Execution {
    chdir: Option<HostPath>,
    /// A path or a glob. If it exists, the command does not run.
    creates: Option<HostPath>,
    /// If it does not exist, the command does not run.
    removes: Option<HostPath>,
}

/// A command, and how its result is reported.
pub struct Invocation {
    pub command: Command,
    /// The result's `cmd`: a line, or a list of words.
    pub shown: Value,
    pub strip_empty_ends: bool,
}

impl Execution {
    pub const RESULTS: &[&str] = &[
        "rc",
        "stdout",
        "stdout_lines",
        "stderr",
        "stderr_lines",
        "cmd",
        "msg",
        "start",
        "end",
        "delta",
    ];

    pub fn probes(&self) -> Vec<Probe> {
        let folder = given(&self.chdir).map(HostPath::guess);
        let guards = given(&self.creates).into_iter().chain(given(&self.removes));
        let paths = guards.map(|guard| within(folder.as_deref(), &guard.guess()));
        paths.map(|path| glob(&path).map_or_else(|| Probe::stat(&path), Probe::query)).collect()
    }

    pub fn decide(&self, seen: &Observed, invocation: Invocation) -> Result<Decision> {
        if let Some(output) = seen.output_of(NAME) {
            return Ok(invocation.finished(seen, output));
        }
        let folder = given(&self.chdir).map(|folder| folder.resolve(seen)).transpose()?;
        let mut effects = vec![Effect::unforeseeable()];
        let guards = [(&self.creates, true, "exists"), (&self.removes, false, "does not exist")];
        for (guard, stops_if_present, reason) in guards {
            let Some(guard) = given(guard) else { continue };
            let path = within(folder.as_deref(), &guard.resolve(seen)?);
            if exists(seen, &path)? == stops_if_present {
                let name = guard.as_written();
                return Ok(invocation
                    .not_run(&format!("skipped, since {name} {reason}"))
                    .with("msg", format!("Did not run command since '{name}' {reason}")));
            }
            effects.push(glob(&path).map_or_else(|| Effect::unknown_path(&path), Effect::unknown));
        }
        let is_guarded = effects.len() > 1;
        let decision = match seen.task.mode {
            Mode::Check => {
                invocation.not_run("").with("msg", "Command would have run if not in check mode")
            }
            _ => Decision::new().with("cmd", invocation.shown.clone()),
        };
        let change = Change::new(Verb::Run, invocation.subject());
        let command = invocation.command.login_environment();
        let command = folder.into_iter().fold(command, Command::cwd);
        let run = Action { effects, ..Action::run(change, command).named(NAME) };
        Ok(match seen.task.mode {
            _ if is_guarded => decision.then(run),
            Mode::Check => decision.forecast(Forecast::Skipped),
            _ => decision.then(run).forecast(Forecast::Uncertain),
        })
    }
}

impl Invocation {
    /// The start of the first line.
    fn subject(&self) -> String {
        let line = match self.shown.as_list() {
            Some(words) => itertools::join(words, " "),
            None => self.shown.to_string(),
        };
        // Masked before it is cut, since half a secret would not be recognised.
        let line = secret::redact(line.trim());
        let start = line.lines().next().unwrap_or_default();
        let start = &start[..start.floor_char_boundary(100)];
        if start.len() < line.len() { format!("{start} ...") } else { start.to_owned() }
    }

    fn not_run(&self, stdout: &str) -> Decision {
        Decision::new()
            .with_data(output_data(&Output::new(0, stdout), true))
            .with("cmd", self.shown.clone())
            .with("start", Value::Null)
            .with("end", Value::Null)
            .with("delta", Value::Null)
    }

    fn finished(&self, seen: &Observed, output: &Output) -> Decision {
        let decision = Decision::new().with_data(output_data(output, self.strip_empty_ends));
        if let Some(why) = output.start_failure() {
            let code = if output.code == 127 { 2 } else { 13 };
            return decision
                .with_data(output_data(&Output::new(code, ""), true))
                .changed(false)
                .failing(format!("cannot run it: {why}"));
        }
        let (start, end) = (seen.task.acted.start, seen.task.acted.end);
        let local = |time: jiff::Timestamp| {
            time.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("%F %T%.6f").to_string()
        };
        let took = end.duration_since(start);
        let (hours, minutes, seconds) = (took.as_hours(), took.as_mins() % 60, took.as_secs() % 60);
        let decision = decision.with("start", local(start)).with("end", local(end)).with(
            "delta",
            format!("{hours}:{minutes:02}:{seconds:02}.{:06}", took.subsec_micros()),
        );
        if output.succeeded() {
            return decision.with("msg", "");
        }
        let is_silent = output.error_text().trim().is_empty() && output.text().trim().is_empty();
        let said = if is_silent { String::new() } else { format!(": {}", output.complaint()) };
        let failure = format!("the command exited with {}{said}", output.code);
        decision.with("msg", "non-zero return code").failing(failure)
    }
}

/// The `stdin` parameters. Use it as `#[serde(rename = "..input")]`.
#[derive(Deserialize)]
pub struct Input {
    stdin: Option<String>,
    #[serde(default = "super::yes")]
    stdin_add_newline: bool,
}

impl Input {
    pub fn feed(&self, command: Command) -> Command {
        match self.stdin.as_deref() {
            None | Some("") => command,
            Some(text) if self.stdin_add_newline => command.stdin(format!("{text}\n")),
            Some(text) => command.stdin(text),
        }
    }
}

/// Has a shell run a line. One that holds a secret is kept off that shell's command line.
pub fn shell_command(executable: Option<&str>, line: &str) -> Command {
    let shell = executable.filter(|name| !name.is_empty()).unwrap_or("/bin/sh");
    let is_posix = ["sh", "bash", "dash", "ksh", "zsh"].contains(&super::file_name(shell));
    if is_posix && secret::redact(line) != line {
        return Command::new([shell, "-c", r#"eval "unset SF_LINE; $SF_LINE""#])
            .env("SF_LINE", line);
    }
    Command::new([shell, "-c", line])
}

fn given(path: &Option<HostPath>) -> Option<&HostPath> {
    path.as_ref().filter(|path| !path.as_written().is_empty())
}

fn within(folder: Option<&str>, path: &str) -> String {
    folder.map_or_else(|| path.to_owned(), |folder| join(folder, path))
}

fn glob(path: &str) -> Option<Command> {
    path.contains(['*', '?', '[']).then(|| Command::script(include_str!("scripts/glob.sh"), [path]))
}

fn exists(seen: &Observed, path: &str) -> Result<bool> {
    let Some(command) = glob(path) else { return Ok(seen.stat(path)?.is_some()) };
    let matches = seen.query(&command)?.succeeded();
    if !matches {
        seen.note_absence();
    }
    Ok(matches)
}
