//! The line format that all of Slurm's configuration files share.

use std::sync::Arc;

use super::Setting;
use crate::diagnostic::{Diagnostic, Place, Source};

pub(super) enum Line {
    /// Never empty. The keys are as they were typed.
    Settings(Vec<Setting>),
    Include(Setting),
}

/// A line with its continuations, less comments and escapes.
#[derive(Default)]
struct Joined {
    text: String,
    /// For each byte of `text`, its offset in the source.
    offsets: Vec<usize>,
}

/// Errors never quote the text, which may be part of a password.
pub(super) fn lines(source: &Arc<Source>) -> Vec<Result<Line, Diagnostic>> {
    let mut lines = Vec::new();
    let mut joined = Joined::default();
    let mut start = 0;
    for physical in source.text().split_inclusive('\n') {
        let continues = joined.append(physical, start);
        start += physical.len();
        if !continues || start == source.text().len() {
            let line = std::mem::take(&mut joined);
            if !line.text.trim_ascii().is_empty() {
                lines.push(line.parse(source));
            }
        }
    }
    lines
}

impl Joined {
    /// Returns whether the line goes on in the next.
    fn append(&mut self, physical: &str, start: usize) -> bool {
        let mut chars = physical.char_indices();
        while let Some((mut at, mut c)) = chars.next() {
            match c {
                // Even between quotes.
                '#' => break,
                '\\' => {
                    let rest = &physical[at + 1..];
                    let after_blanks = rest.trim_ascii_start();
                    let ends = after_blanks.is_empty()
                        || (after_blanks.starts_with('#') && !rest.starts_with('#'));
                    match chars.next() {
                        Some(escaped) if !ends => (at, c) = escaped,
                        _ => return true,
                    }
                }
                _ => {}
            }
            self.text.push(c);
            self.offsets.extend(start + at..start + at + c.len_utf8());
        }
        false
    }

    fn parse(&self, source: &Arc<Source>) -> Result<Line, Diagnostic> {
        let text = self.text.trim_ascii_end();
        // The place from one remainder of the text up to a shorter one.
        let between = |from: &str, to: &str| -> Place {
            let (first, last) = (text.len() - from.len(), text.len() - to.len() - 1);
            source.at(self.offsets[first]..self.offsets[last] + 1)
        };
        let mut rest = text.trim_ascii_start();
        if let Some((word, path)) = rest.split_once([' ', '\t'])
            && word.eq_ignore_ascii_case("Include")
        {
            let (key, value) = ("Include".into(), path.trim_ascii().into());
            return Ok(Line::Include(Setting { key, value, place: between(rest, "") }));
        }
        let mut settings = Vec::new();
        while !rest.is_empty() {
            let (key, value, after) = pair(rest).map_err(|(message, hint)| {
                Diagnostic::error(message).with_hint(hint).at(&between(rest, ""))
            })?;
            let place = between(rest, after);
            settings.push(Setting { key: key.into(), value: value.into(), place });
            rest = after.trim_ascii_start();
        }
        Ok(Line::Settings(settings))
    }
}

/// The key and value at the start of `text`, and what follows them; or a message and a hint.
fn pair(text: &str) -> Result<(&str, &str, &str), (&'static str, &'static str)> {
    let is_blank = |c: char| c.is_ascii_whitespace();
    if text.starts_with('\u{feff}') {
        return Err(("Slurm cannot read a byte order mark", "save the file as UTF-8 without BOM"));
    }
    let after_key = text.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_');
    let key = &text[..text.len() - after_key.len()];
    let Some(after_sign) =
        after_key.trim_ascii_start().strip_prefix('=').filter(|_| !key.is_empty())
    else {
        return Err(("expected `Key=value`", "put a value that has blanks in double quotes"));
    };
    let rest = after_sign.trim_ascii_start();
    let (value, after) = match rest.strip_prefix('"') {
        Some(quoted) => quoted
            .split_once('"')
            .filter(|(_, after)| after.is_empty() || after.starts_with(is_blank))
            .ok_or((
                "this quote does not close at the value's end",
                r"close it; write `#` as `\#`",
            ))?,
        None => {
            let (value, after) = rest.split_at(rest.find(is_blank).unwrap_or(rest.len()));
            // Slurm would take the next setting of `Nodes= Default=YES` for the value.
            let is_next_setting = after_sign.starts_with(is_blank)
                && value.starts_with(|c: char| c.is_ascii_uppercase())
                && value.contains('=')
                && !key.to_ascii_lowercase().contains("tres");
            if value.is_empty() || is_next_setting {
                return Err(("this key has no value", "give it one, or leave the key out"));
            }
            (value, after)
        }
    };
    Ok((key, value, after))
}
