//! A diagnostic as a compiler would show it: what, where, and what to do.

use std::cmp::Reverse;
use std::ops::Range;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use itertools::Itertools;

use super::{passwords, text};
use crate::diagnostic::{Diagnostic, Place};
use crate::secret::MASK;

/// A failed command's output says most at its end.
const FIRST_LINES: usize = 10;
const LAST_LINES: usize = 40;

/// Renders one finding. `hosts` are those that it happened on.
pub fn render(diagnostic: &Diagnostic, hosts: Option<&str>, colour: bool) -> String {
    let diagnostic = without_secrets(diagnostic);
    let message = shortened(&diagnostic.message);
    let title = match hosts {
        Some(hosts) => format!("{hosts}: {message}"),
        None => message,
    };
    let level = if diagnostic.is_error() { Level::ERROR } else { Level::WARNING };
    let mut group = Group::with_title(level.primary_title(title));
    let mut label = diagnostic.label.as_deref().map(shortened);
    let mut correction = None;
    if let Some(place) = &diagnostic.place {
        let path = text::one_line(&place.path().to_string_lossy());
        let (line, column) = (place.line(), place.column());
        group = match Quote::of(place).and_then(|quote| quote.shown()) {
            Some((quoted, span)) => {
                // The renderer counts columns in the masked line, and an editor in the real one.
                let counted = quoted[..span.start].chars().count() + 1;
                correction =
                    Some([counted, column].map(|column| format!("{path}:{line}:{column}")));
                let mark = AnnotationKind::Primary.span(span).label(label.take());
                group.element(Snippet::source(quoted).path(path).line_start(line).annotation(mark))
            }
            None => group.element(Origin::path(path).line(line).char_column(column)),
        };
    }
    let group = group
        .elements(label.map(|label| Level::NOTE.message(label)))
        .elements(diagnostic.hint.as_deref().map(|hint| Level::HELP.message(shortened(hint))));
    let renderer = if colour { Renderer::styled() } else { Renderer::plain() };
    let shown = renderer.render(&[group]) + "\n";
    match correction {
        Some([counted, real]) => shown.replace(&format!("{counted}\n"), &format!("{real}\n")),
        None => shown,
    }
}

/// Masks known secrets in the wording, and any password that it repeats from its line.
pub fn without_secrets(diagnostic: &Diagnostic) -> Diagnostic {
    let quote = diagnostic.place.as_ref().and_then(Quote::of);
    let repeated: Vec<&str> = quote
        .iter()
        .flat_map(|quote| quote.passwords.iter().map(|range| &quote.line[range.clone()]))
        .map(|value| value.trim_matches(['"', '\'']))
        .filter(|value| value.len() >= 4)
        .sorted_by_key(|value| Reverse(value.len()))
        .collect();
    let mask = |wording: &String| {
        let redacted = text::redact(wording).into_owned();
        repeated.iter().fold(redacted, |wording, value| wording.replace(value, MASK))
    };
    let mut masked = diagnostic.clone();
    masked.message = mask(&diagnostic.message);
    masked.label = diagnostic.label.as_ref().map(mask);
    masked.hint = diagnostic.hint.as_ref().map(mask);
    masked
}

fn shortened(wording: &str) -> String {
    let mut lines: Vec<&str> = wording.trim_end().lines().collect();
    let gap;
    if lines.len() > FIRST_LINES + LAST_LINES {
        let left_out = FIRST_LINES..lines.len() - LAST_LINES;
        gap = format!("... ({} more lines)", left_out.len());
        lines.splice(left_out, [gap.as_str()]);
    }
    lines.into_iter().map(|line| text::escape(&text::cut(line))).join("\n")
}

/// The line on which a place starts.
struct Quote<'a> {
    line: &'a str,
    span: Range<usize>,
    passwords: Vec<Range<usize>>,
}

impl<'a> Quote<'a> {
    fn of(place: &'a Place) -> Option<Self> {
        if place.source().is_secret() {
            return None;
        }
        let (source, span) = (place.source().text(), place.span());
        let start = source[..span.start].rfind('\n').map_or(0, |newline| newline + 1);
        let line = source[start..].lines().next().unwrap_or_default();
        let within = |offset: usize| (offset - start).min(line.len());
        let passwords = passwords::find_in_source(line, &source[..start]);
        Some(Self { line, span: within(span.start)..within(span.end), passwords })
    }

    /// The safe form of the line, and where the span is in it.
    fn shown(&self) -> Option<(String, Range<usize>)> {
        let masked = passwords::replace(self.line, &self.passwords);
        let shown = text::escape(&text::redact(&masked));
        let span = moved(self.span.clone(), self.line, &shown);
        (!shown.trim().is_empty()).then_some((shown, span))
    }
}

/// Where a span of `old` is in `new`. An end that lay in the part that differs moves to its edge.
fn moved(span: Range<usize>, old: &str, new: &str) -> Range<usize> {
    fn shared(a: impl Iterator<Item = char>, b: impl Iterator<Item = char>) -> usize {
        a.zip(b).take_while(|(a, b)| a == b).map(|(c, _)| c.len_utf8()).sum()
    }
    let head = shared(old.chars(), new.chars());
    let tail = shared(old[head..].chars().rev(), new[head..].chars().rev());
    let place = |offset: usize, edge: usize| match offset {
        _ if offset <= head => offset,
        _ if old.len() - offset <= tail => new.len() - (old.len() - offset),
        _ => edge,
    };
    place(span.start, head)..place(span.end, new.len() - tail)
}
