//! Turns events into progress bars, lines or JSON. Nothing else prints.

pub mod prompt;

use std::io::{self, Write};
use std::sync::{Arc, Mutex};

use serde::Serialize;

use crate::diagnostic::Diagnostics;
use crate::event::{Event, Sink};
use crate::secret::redact;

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

pub struct Reporter {
    options: Options,
    style: Mutex<Style>,
}

impl Reporter {
    pub fn new(options: Options) -> Arc<Self> {
        Arc::new(Self { options, style: Mutex::default() })
    }

    pub fn is_json(&self) -> bool {
        self.options.json
    }

    pub fn verbosity(&self) -> u8 {
        self.options.verbosity
    }

    pub fn set_style(&self, style: Style) {
        *self.style.lock().unwrap_or_else(|e| e.into_inner()) = style;
    }

    /// Writes lines to stdout, redacted. A missing final newline is added; empty text prints nothing.
    pub fn print(&self, text: &str) {
        for line in redact(text).lines() {
            let _ = writeln!(io::stdout(), "{line}");
        }
    }

    /// Writes one line of JSON to stdout, redacted.
    pub fn print_json(&self, value: &impl Serialize) {
        self.print(&serde_json::to_string(value).unwrap_or_default());
    }

    /// Writes exactly these bytes. Only for where a secret is what was asked for.
    pub fn print_unredacted(&self, bytes: &[u8]) {
        let _ = io::stdout().write_all(bytes);
    }

    /// Shows findings that do not end the run.
    pub fn warn(&self, found: &Diagnostics) {
        for one in found.iter() {
            let _ = writeln!(io::stderr(), "{}", redact(&one.to_string()));
        }
    }

    /// Shows the error's diagnostics, and returns the exit code.
    pub fn fail(&self, error: &anyhow::Error) -> u8 {
        let found = Diagnostics::of(error);
        self.warn(&found);
        found.exit_code().max(1)
    }
}

impl Sink for Reporter {
    fn emit(&self, event: Event) {
        self.print(&format!("{event:?}"));
    }
}

/// Shows clap's help or complaint, and returns the exit code: never 2, which means a failed host.
pub fn usage(error: &clap::Error) -> u8 {
    let _ = error.print();
    u8::from(error.use_stderr())
}
