//! Changes as a plan shows them: `~ subject   hosts`, then details and a diff.

use std::collections::HashMap;
use std::time::Duration;

use console::Style as Ink;
use indexmap::IndexMap;
use itertools::Itertools;
use similar::{ChangeTag, DiffTag, TextDiff, udiff::UnifiedHunkHeader};

use super::hosts::{self, Hosts};
use super::{View, passwords, text};
use crate::event::{Change, Diff, Verb};
use crate::secret::MASK;

pub const INDENT: &str = "    ";
const HOSTS_COLUMN: usize = 39;
const CONTEXT_LINES: usize = 2;
/// After this the diff is still right, but may not be the shortest.
const DIFF_TIME: Duration = Duration::from_secs(1);

#[derive(PartialEq, Eq, Hash)]
pub struct Planned {
    pub change: Change,
    pub is_certain: bool,
}

/// Renders each change once, with all the hosts on which it reads the same.
pub fn render(changes: Vec<(Planned, Hosts)>, view: &View) -> String {
    let mut diffs = Diffs::default();
    let mut folded: IndexMap<_, Hosts> = IndexMap::new();
    for (Planned { change, is_certain }, hosts) in changes {
        let mut body: String =
            change.details.iter().map(|detail| text::indented(INDENT, &masked(detail))).collect();
        if let Some(diff) = change.diff.filter(|_| view.shows_diffs()) {
            body.extend(diffs.of(&diff).lines().map(|line| diff_line(line, view)));
        }
        let subject = text::one_line(&masked(&change.subject));
        folded.entry((change.verb, is_certain, subject, body)).or_default().extend(hosts);
    }
    let mut shown = String::new();
    for ((verb, is_certain, subject, body), hosts) in folded {
        let (sign, ink) = match verb {
            _ if !is_certain => ('?', Ink::new().magenta()),
            Verb::Add => ('+', Ink::new().green()),
            Verb::Modify => ('~', Ink::new().yellow()),
            Verb::Remove => ('-', Ink::new().red()),
            Verb::Run => ('!', Ink::new().cyan()),
        };
        let doubt = if is_certain { "" } else { " (may change)" };
        shown += &heading(&format!("{sign} {subject}{doubt}"), ink, &hosts, view);
        shown += &body;
    }
    shown
}

pub fn heading(title: &str, ink: Ink, hosts: &Hosts, view: &View) -> String {
    let gap = " ".repeat(HOSTS_COLUMN.saturating_sub(console::measure_text_width(title)).max(1));
    format!("{}{gap} {}\n", view.paint(title, ink), hosts::describe(hosts, view))
}

pub fn masked(wording: &str) -> String {
    text::redact(wording).lines().map(passwords::mask).join("\n")
}

fn diff_line(line: &str, view: &View) -> String {
    let ink = match line.chars().next() {
        Some('+') => Ink::new().green(),
        Some('-') => Ink::new().red(),
        _ => Ink::new().dim(),
    };
    format!("{INDENT}{}\n", view.paint(line, ink))
}

/// Safe unified diffs, each computed once.
#[derive(Default)]
pub struct Diffs(HashMap<Diff, String>);

impl Diffs {
    pub fn of(&mut self, diff: &Diff) -> &str {
        self.0.entry(diff.clone()).or_insert_with(|| match diff {
            Diff::Text { before, after } => unified(before, after),
            Diff::Withheld(reason) => format!("(content not shown: {reason})\n"),
        })
    }
}

/// Secrets are concealed line by line, so whole lines are compared and masked afterwards: a line in
/// which only a secret changed still shows as changed.
fn unified(before: &str, after: &str) -> String {
    let before: Vec<&str> = before.split_inclusive('\n').collect();
    let after: Vec<&str> = after.split_inclusive('\n').collect();
    let diff = TextDiff::configure().timeout(DIFF_TIME).diff_slices(&before, &after);
    let mut shown = String::new();
    for hunk in diff.grouped_ops(CONTEXT_LINES) {
        shown += &format!("{}\n", UnifiedHunkHeader::new(&hunk));
        for step in &hunk {
            // What a secret replaces is most likely its predecessor, which nothing has concealed.
            let replaces_secret = step.tag() == DiffTag::Replace
                && after[step.new_range()].iter().any(|line| text::redact(line) != *line);
            for change in diff.iter_changes(step) {
                let whole = change.value();
                let line = match change.tag() {
                    ChangeTag::Delete if replaces_secret => MASK,
                    _ => whole.strip_suffix('\n').unwrap_or(whole),
                };
                let line = text::escape(&text::cut(&passwords::mask(&text::redact(line))));
                shown += &format!("{}{line}\n", change.tag());
                if !whole.ends_with('\n') {
                    shown += "\\ No newline at end of file\n";
                }
            }
        }
    }
    shown
}
