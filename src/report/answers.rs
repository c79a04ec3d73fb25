//! What one command printed on many hosts, with equal output shown once.

use std::mem;
use std::sync::Arc;

use serde_json::json;

use super::hosts::{self, Groups};
use super::{Reporter, diagnostics, json, screen, text};
use crate::diagnostic::{Diagnostic, Diagnostics, Kind};

const RULE: &str = "---------------";

/// It prints when it is dropped, so that Ctrl-C on a hung host still shows what the others said.
/// JSON is printed at once, an object a host.
pub struct Answers<'a> {
    reporter: &'a Reporter,
    stdout: Groups<String>,
    stderr: Groups<String>,
    failures: Groups<Diagnostic>,
    exit_code: u8,
}

impl<'a> Answers<'a> {
    pub fn new(reporter: &'a Reporter) -> Self {
        let (stdout, stderr, failures, exit_code) = Default::default();
        Self { reporter, stdout, stderr, failures, exit_code }
    }

    pub fn add(&mut self, host: &Arc<str>, code: i32, stdout: &str, stderr: &str) {
        if code != 0 {
            self.fail(host, Diagnostic::new(Kind::HostFailed, format!("exit code {code}")));
        }
        if self.reporter.is_json() {
            let fields = json!({ "host": host, "code": code, "stdout": stdout, "stderr": stderr });
            return screen::write_stdout(json::event_line("output", fields).as_bytes());
        }
        for (groups, said) in [(&mut self.stdout, stdout), (&mut self.stderr, stderr)] {
            if !said.is_empty() {
                groups.add(said.into(), host);
            }
        }
    }

    /// The command did not run on this host, or its outcome is unknown.
    pub fn add_failure(&mut self, host: &Arc<str>, error: &anyhow::Error) {
        for found in Diagnostics::of(error) {
            if self.reporter.is_json() {
                let fields = json!({ "host": host, "error": json::diagnostic(&found) });
                screen::write_stdout(json::event_line("output", fields).as_bytes());
            }
            self.fail(host, found);
        }
    }

    fn fail(&mut self, host: &Arc<str>, why: Diagnostic) {
        self.exit_code = self.exit_code.max(why.kind.max(Kind::HostFailed).exit_code());
        self.failures.add(why, host);
    }

    pub fn exit_code(&self) -> u8 {
        self.exit_code
    }
}

impl Drop for Answers<'_> {
    fn drop(&mut self) {
        if self.reporter.is_json() {
            return;
        }
        screen::hide_progress();
        for (said, hosts) in mem::take(&mut self.stdout).into_sorted() {
            let (names, count) = (hosts::fold(&hosts), hosts.len());
            let title = if count > 1 { format!("{names} ({count})") } else { names };
            let block = format!("{RULE}\n{title}\n{RULE}\n{}", text::lines(&said));
            screen::write_stdout(block.as_bytes());
        }
        for (said, hosts) in mem::take(&mut self.stderr).into_sorted() {
            screen::write_stderr(&text::indented(&format!("{}: ", hosts::fold(&hosts)), &said));
        }
        let colour = self.reporter.state().view.colour.stderr;
        for (why, hosts) in mem::take(&mut self.failures).into_sorted() {
            screen::write_stderr(&diagnostics::render(&why, Some(&hosts::fold(&hosts)), colour));
        }
    }
}
