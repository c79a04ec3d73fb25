//! Writes variables as an admin would, such that an inventory reads back the same text.

use itertools::Itertools;

use crate::template;
use crate::value::Value;

/// A mapping that is no longer than this stands on one line, if it is in a list or another mapping.
const SHORT: usize = 80;

#[derive(Clone, PartialEq)]
pub enum Yaml {
    /// Written as it is, such as `null` or a template.
    Code(String),
    Text(String),
    List(Vec<Yaml>),
    Map(Vec<(String, Yaml)>),
}

impl Yaml {
    pub fn text(text: impl ToString) -> Self {
        Self::Text(text.to_string())
    }

    pub fn code(code: impl ToString) -> Self {
        Self::Code(code.to_string())
    }

    /// Slurm's keys. One without a value removes a default.
    pub fn settings<'a>(all: impl IntoIterator<Item = (&'a str, Option<&'a str>)>) -> Self {
        let entry = |(key, value): (&str, Option<&str>)| {
            (key.into(), value.map_or(Self::code("null"), Self::text))
        };
        Self::Map(all.into_iter().map(entry).collect())
    }

    pub fn is_empty(&self) -> bool {
        matches!(self, Self::Map(entries) if entries.is_empty())
    }

    /// The lines that define a variable.
    pub fn variable(&self, name: &str) -> String {
        self.block(&format!("{name}:"), 0)
    }

    fn block(&self, head: &str, depth: usize) -> String {
        let (indent, flow) = ("  ".repeat(depth), self.flow());
        let is_short = depth > 0 && flow.len() <= SHORT;
        let children = match self {
            Self::Text(text) => return format!("{indent}{head} {}\n", scalar(text, "")),
            Self::List(items) if !is_short && !items.is_empty() => {
                items.iter().map(|item| item.block("-", depth + 1)).join("")
            }
            Self::Map(entries) if !is_short && head != "-" => entries
                .iter()
                .map(|(key, it)| it.block(&format!("{}:", scalar(key, "")), depth + 1))
                .join(""),
            _ => return format!("{indent}{head} {flow}\n"),
        };
        format!("{indent}{head}\n{children}")
    }

    fn flow(&self) -> String {
        match self {
            Self::Code(code) => code.clone(),
            Self::Text(text) => scalar(text, ",:"),
            Self::List(items) => format!("[{}]", items.iter().map(Self::flow).join(", ")),
            Self::Map(entries) => {
                let mut pairs =
                    entries.iter().map(|(key, it)| format!("{}: {}", scalar(key, ",:"), it.flow()));
                format!("{{ {} }}", pairs.join(", "))
            }
        }
    }
}

/// `special` are the characters that need quotes only where it stands.
fn scalar(text: &str, special: &str) -> String {
    let is_plain =
        |c: char| (c.is_ascii_alphanumeric() || "/_.,:=+*-".contains(c)) && !special.contains(c);
    let is_read_back = match crate::yaml::scalar(text) {
        Value::Str(_) => true,
        Value::Int(number) => number.to_string() == text,
        _ => matches!(text, "YES" | "NO"),
    };
    let has_plain_ends =
        text.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '/') && !text.ends_with(':');
    if is_read_back && has_plain_ends && text.chars().all(is_plain) {
        return text.into();
    }
    let tag = if template::is_template(text) { "!unsafe " } else { "" };
    format!("{tag}{}", serde_json::Value::from(text))
}
