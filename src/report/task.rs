//! One task's results, gathered so that hosts with the same result are shown once.

use std::collections::HashMap;
use std::sync::Arc;

use console::Style as Ink;

use super::changes::{self, INDENT, Planned};
use super::hosts::{self, Groups};
use super::{Printed, Style, View, diagnostics, json, text};
use crate::diagnostic::{Diagnostic, Kind};
use crate::event::{Change, HostResult, Status, Verb};

#[derive(Default)]
pub struct Task {
    name: String,
    loops: HashMap<Arc<str>, Loop>,
    rows: Groups<Row>,
    changes: Groups<Planned>,
    failures: Groups<Diagnostic>,
}

/// What a host's items have already said, which the loop's closing result need not repeat.
#[derive(Default)]
struct Loop {
    has_failure: bool,
    has_change: bool,
}

/// A result, less its host.
#[derive(PartialEq, Eq, Hash)]
struct Row {
    status: Status,
    item: Option<String>,
    delegated_to: Option<Arc<str>>,
    /// The message and, with `-v`, the data, as indented lines.
    body: String,
}

impl Task {
    pub fn new(name: String) -> Self {
        Self { name, ..Self::default() }
    }

    /// Takes a result in, and returns the lines that need not wait for the other hosts.
    pub fn add(&mut self, mut result: HostResult, view: &View) -> String {
        let closes_loop = result.item.is_none() && self.loops.contains_key(&result.host);
        let said = self.loops.remove(&result.host).unwrap_or_default();
        let is_change = matches!(result.status, Status::Changed | Status::MayChange);
        if result.item.is_some() {
            let has_failure = said.has_failure || result.error.is_some();
            let has_change = said.has_change || is_change;
            self.loops.insert(result.host.clone(), Loop { has_failure, has_change });
        }
        if is_change && !(closes_loop && said.has_change && result.changes.is_empty()) {
            self.add_changes(&mut result, view);
        }
        if !(closes_loop && said.has_failure) {
            self.add_failure(&mut result, view);
        }
        let is_news = match result.status {
            Status::Failed | Status::Unreachable => !said.has_failure,
            Status::Changed | Status::MayChange => !said.has_change,
            Status::Ignored => true,
            Status::Ok | Status::Skipped => false,
        };
        if closes_loop && !is_news && result.message.is_none() {
            return String::new();
        }
        let row = Row::of(&result, view);
        match view.style {
            Style::Playbook if !view.folded => {
                return row.status_line(&format!("[{}]", text::one_line(&result.host)), view);
            }
            Style::Changes if row.body.is_empty() => {}
            _ => self.rows.add(row, &result.host),
        }
        String::new()
    }

    fn add_changes(&mut self, result: &mut HostResult, view: &View) {
        if view.style == Style::Changes && result.changes.is_empty() {
            result.changes.push(Change::new(Verb::Modify, self.title(result.item.as_deref())));
        }
        if view.shows_diffs() || view.verbose {
            for mut change in result.changes.drain(..) {
                change.details.extend(result.delegated_to.iter().map(|to| format!("on {to}")));
                let is_certain = result.status == Status::Changed;
                self.changes.add(Planned { change, is_certain }, &result.host);
            }
        }
    }

    fn add_failure(&mut self, result: &mut HostResult, view: &View) {
        let is_fatal = matches!(result.status, Status::Failed | Status::Unreachable);
        let unexplained = || is_fatal.then(|| Diagnostic::error(label(result.status).0));
        let Some(mut error) = result.error.take().or_else(unexplained) else { return };
        if view.style == Style::Changes {
            if !is_fatal {
                return;
            }
            // No heading says which task this is.
            if !self.name.is_empty() && result.status == Status::Failed {
                error.message =
                    format!("{}: {}", self.title(result.item.as_deref()), error.message);
            }
        }
        if !is_fatal {
            error = error.with_kind(Kind::Warning);
        }
        self.failures.add(error, &result.host);
    }

    fn title(&self, item: Option<&str>) -> String {
        item.map_or_else(|| self.name.clone(), |item| format!("{} (item={item})", self.name))
    }

    pub fn finish(mut self, view: &View) -> Printed {
        let mut printed = Printed::default();
        for (row, hosts) in std::mem::take(&mut self.rows).into_sorted() {
            printed.stdout += &match (view.style, row.status) {
                (Style::Changes, _) => {
                    let title = format!("  {}", text::one_line(&self.title(row.item.as_deref())));
                    changes::heading(&title, Ink::new(), &hosts, view) + &row.body
                }
                (_, Status::Ok | Status::Skipped) if row.body.is_empty() => {
                    row.status_line(&hosts::brief(&hosts, view), view)
                }
                _ => row.status_line(&hosts::describe(&hosts, view), view),
            };
        }
        printed.stdout += &changes::render(self.changes.into_sorted(), view);
        for (error, hosts) in self.failures.into_sorted() {
            let hosts = hosts::fold(&hosts);
            printed.stderr += &diagnostics::render(&error, Some(&hosts), view.colour.stderr);
        }
        printed
    }
}

impl Row {
    fn of(result: &HostResult, view: &View) -> Self {
        let mut body = text::indented(INDENT, result.message.as_deref().unwrap_or_default());
        if view.verbose && view.style == Style::Playbook && !result.data.is_empty() {
            body += INDENT;
            body += &json::line(json::data(&result.data));
        }
        let (item, delegated_to) = (result.item.clone(), result.delegated_to.clone());
        Self { status: result.status, item, delegated_to, body }
    }

    fn status_line(&self, hosts: &str, view: &View) -> String {
        let (word, ink) = label(self.status);
        let mut line = format!("{word}: {hosts}");
        if let Some(delegate) = &self.delegated_to {
            line += &format!(" -> {}", text::one_line(delegate));
        }
        if let Some(item) = &self.item {
            line += &format!(" => (item={})", text::one_line(&changes::masked(item)));
        }
        format!("{}\n{}", view.paint(&line, ink), self.body)
    }
}

fn label(status: Status) -> (&'static str, Ink) {
    match status {
        Status::Ok => ("ok", Ink::new().green()),
        Status::Changed => ("changed", Ink::new().yellow()),
        Status::MayChange => ("may change", Ink::new().magenta()),
        Status::Skipped => ("skipping", Ink::new().cyan()),
        Status::Failed => ("failed", Ink::new().red()),
        Status::Ignored => ("failed, ignored", Ink::new().cyan()),
        Status::Unreachable => ("unreachable", Ink::new().red()),
    }
}
