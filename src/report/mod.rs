//! Turns events into progress bars, lines or JSON. Nothing else prints.
//!
//! `lines` and `json` only make text. `screen` alone writes it.

mod answers;
mod bundle;
mod changes;
mod diagnostics;
mod hosts;
mod json;
mod lines;
mod log;
mod passwords;
pub mod prompt;
mod recap;
mod screen;
mod task;
#[cfg(test)]
mod tests;
mod text;

use std::io::{self, IsTerminal};
use std::sync::{Arc, Mutex, MutexGuard};

use serde::Serialize;

use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::event::{Event, Sink};
use crate::sync::lock;

pub use answers::Answers;
pub use bundle::Bundle;
pub use screen::{restore_terminal, stdout_closed};

#[derive(Clone, Copy, Default)]
pub struct Options {
    pub json: bool,
    pub verbosity: u8,
}

/// How much of a run is shown.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Style {
    /// Every task, as Ansible shows them.
    #[default]
    Playbook,
    /// Only changes, failures and notes.
    Changes,
}

/// The choices that shape the text.
#[derive(Default)]
struct View {
    style: Style,
    /// Whether hosts with the same result share a line.
    folded: bool,
    diffs: bool,
    verbose: bool,
    colour: Colour,
    all_hosts: hosts::Hosts,
}

#[derive(Clone, Copy, Default)]
struct Colour {
    stdout: bool,
    stderr: bool,
}

impl View {
    fn shows_diffs(&self) -> bool {
        self.diffs || self.style == Style::Changes
    }

    fn paint(&self, text: &str, style: console::Style) -> String {
        style.force_styling(self.colour.stdout).apply_to(text).to_string()
    }
}

/// Whole lines that are safe to show.
#[derive(Default)]
struct Printed {
    stdout: String,
    stderr: String,
}

#[derive(Default)]
struct State {
    view: View,
    lines: lines::Lines,
    json: json::Json,
}

pub struct Reporter {
    options: Options,
    state: Mutex<State>,
}

impl Reporter {
    pub fn new(options: Options) -> Arc<Self> {
        let view = View {
            folded: io::stdout().is_terminal(),
            verbose: options.verbosity > 0,
            colour: Colour {
                stdout: console::colors_enabled(),
                stderr: console::colors_enabled_stderr(),
            },
            ..View::default()
        };
        log::start(options);
        Arc::new(Self { options, state: Mutex::new(State { view, ..State::default() }) })
    }

    pub fn is_json(&self) -> bool {
        self.options.json
    }

    pub fn verbosity(&self) -> u8 {
        self.options.verbosity
    }

    pub fn set_style(&self, style: Style) {
        self.flush();
        self.state().view.style = style;
    }

    /// Makes [`Style::Playbook`] show changes with their diffs, as [`Style::Changes`] does.
    pub fn show_diffs(&self) {
        self.state().view.diffs = true;
    }

    /// Says which hosts "all 13 hosts" stands for.
    pub fn set_hosts(&self, hosts: impl IntoIterator<Item = Arc<str>>) {
        self.state().view.all_hosts = hosts.into_iter().collect();
    }

    /// Writes lines to stdout, with secrets masked and control characters escaped. A missing final
    /// newline is added, and empty text prints nothing.
    pub fn print(&self, text: &str) {
        self.print_unredacted(text::lines(text).as_bytes());
    }

    /// As [`Self::print`], to stderr.
    pub fn print_stderr(&self, text: &str) {
        screen::write_stderr(&text::lines(text));
    }

    /// Writes one line of JSON to stdout, with secrets masked.
    pub fn print_json(&self, value: &impl Serialize) {
        match serde_json::to_value(value) {
            Ok(value) => self.print_unredacted(json::line(value).as_bytes()),
            Err(error) => screen::give_up_stdout(error.into()),
        }
    }

    /// Writes exactly these bytes. Only for where a secret is what was asked for.
    pub fn print_unredacted(&self, bytes: &[u8]) {
        screen::hide_progress();
        screen::write_stdout(bytes);
    }

    /// Progress that is worth a spinner on a terminal, and no line in a log.
    pub fn show_progress(&self, message: String) {
        if !self.options.json {
            screen::track_progress(&Event::Progress { message });
        }
    }

    /// A result in words, such as "The inventory is valid."
    pub fn note(&self, message: impl Into<String>) {
        self.emit(Event::Note { message: message.into() });
    }

    /// Shows findings that do not end the run.
    pub fn warn(&self, found: &Diagnostics) {
        found.iter().for_each(|one| self.emit(Event::Diagnostic(one.clone())));
    }

    /// Shows the error's diagnostics, and returns the exit code.
    pub fn fail(&self, error: &anyhow::Error) -> u8 {
        let found = Diagnostics::of(error);
        self.flush();
        self.warn(&found);
        found.exit_code().max(1)
    }

    /// Shows what is still held back. Returns `code`, or 1 in place of 0 if output was lost.
    pub fn finish(&self, code: u8) -> u8 {
        self.flush();
        match screen::take_stdout_error() {
            Some(error) => {
                let lost = Diagnostic::error(format!("cannot write the output: {error}"));
                self.emit(Event::Diagnostic(lost));
                code.max(1)
            }
            None => code,
        }
    }

    fn flush(&self) {
        screen::hide_progress();
        let State { view, lines, .. } = &mut *self.state();
        screen::write(&lines.render(Event::TaskFinished, view));
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }
}

impl Sink for Reporter {
    fn emit(&self, event: Event) {
        // Held while writing, so that output keeps the order of the events.
        let State { view, lines, json } = &mut *self.state();
        if self.options.json {
            return screen::write(&json.render(event, view));
        }
        let has_bar = screen::track_progress(&event);
        if !(has_bar && matches!(event, Event::Progress { .. })) {
            screen::write(&lines.render(event, view));
        }
    }
}

/// Shows clap's help or complaint, and returns the exit code: never 2, which means a failed host.
pub fn usage(error: &clap::Error) -> u8 {
    let is_lost = error.print().is_err_and(|error| error.kind() != io::ErrorKind::BrokenPipe);
    u8::from(error.use_stderr() || is_lost)
}
