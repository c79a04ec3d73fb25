//! Makes text from files and hosts safe to show. Secrets are masked first, while they are whole.

use std::borrow::Cow;
use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

use crate::secret;

const LONGEST_LINE: usize = 1000;

/// Masks secrets, also where JSON or a `repr` has put backslashes into them.
pub fn redact(text: &str) -> Cow<'_, str> {
    static ESCAPED: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#"\\([\\"'])"#).unwrap());
    let text = secret::redact(text);
    if let Cow::Owned(plain) = ESCAPED.replace_all(&text, "$1")
        && let Cow::Owned(masked) = secret::redact(&plain)
    {
        return Cow::Owned(masked);
    }
    text
}

/// Characters that move the cursor, start an escape sequence or reorder the text around them.
pub fn drives_terminal(c: char) -> bool {
    (c.is_control() && c != '\t') || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Spells out what would drive the terminal, newlines included.
pub fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        if drives_terminal(c) {
            escaped.extend(c.escape_default());
        } else {
            escaped.push(c);
        }
    }
    escaped
}

/// Safe lines, each with its newline.
pub fn lines(text: &str) -> String {
    indented("", text)
}

pub fn indented(indent: &str, text: &str) -> String {
    redact(text).lines().map(|line| format!("{indent}{}\n", escape(line))).collect()
}

/// A safe name or label.
pub fn one_line(text: &str) -> String {
    escape(&cut(&redact(text).lines().join(" ")))
}

/// Shortens a very long line. It must be redacted already.
pub fn cut(line: &str) -> Cow<'_, str> {
    match line.char_indices().nth(LONGEST_LINE) {
        Some((end, _)) => format!("{}... ({} more bytes)", &line[..end], line.len() - end).into(),
        None => line.into(),
    }
}
