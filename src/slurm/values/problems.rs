//! Why Slurm would reject or misread one value.
//!
//! It is an error if Slurm would stop, or would silently read something else. If Slurm only passes
//! over the value, it is a warning.

use super::words::Vocabulary;
use super::{Kind, UNLIMITED, boolean, kind, number, particular, plugin_names};
use crate::diagnostic::{self, Diagnostic};
use crate::slurm::keys::Section;
use crate::slurm::{Release, TimeLimit, hostlist};

/// A setting under examination.
#[derive(Clone, Copy)]
pub(super) struct Written<'a> {
    pub section: Section,
    pub key: &'a str,
    pub value: &'a str,
    pub release: Release,
}

pub fn problem(section: Section, key: &str, value: &str, release: Release) -> Option<Diagnostic> {
    let written = Written { section, key, value, release };
    let of_kind = match kind(section, key) {
        Kind::Bool if boolean(value).is_none() => {
            written.error("is not a boolean", "write `YES` or `NO`")
        }
        Kind::Number { min, max, is_enforced } => written.as_number(min, max, is_enforced),
        Kind::Decimal if value.parse::<f64>().is_err() => {
            written.error("is not a number", "write a percentage, with no `%`")
        }
        Kind::Time => TimeLimit::parse_unambiguous(value).err().map(|mut found| {
            found.message.insert_str(0, &format!("{key}: "));
            found
        }),
        Kind::Hosts => hostlist::expand(value).err().and_then(|error| error.downcast().ok()),
        Kind::Path if !value.starts_with('/') => {
            written.error("is not an absolute path", "start it with `/`")
        }
        Kind::Level if !value.starts_with(|c: char| c.is_ascii_digit()) => {
            written.unknown_word("level", value)
        }
        Kind::Flags => written.items().find_map(|word| written.unknown_word(key, word)),
        Kind::Options => written.items().find_map(|word| written.unknown_option(word)),
        Kind::OneOf(words) => written.as_one_of(words),
        Kind::Plugins(kind) => plugin_names::problem(written, kind),
        _ => None,
    };
    of_kind.or_else(|| particular::problem(written))
}

impl<'a> Written<'a> {
    pub fn items(self) -> impl Iterator<Item = &'a str> {
        self.value.split(',').filter(|item| !item.is_empty())
    }

    pub fn error(self, what: &str, hint: impl Into<String>) -> Option<Diagnostic> {
        let Self { key, value, .. } = self;
        Some(Diagnostic::error(format!("`{key}={value}` {what}")).with_hint(hint))
    }

    pub fn warning(self, what: &str, hint: impl Into<String>) -> Option<Diagnostic> {
        self.error(what, hint).map(|found| found.with_kind(diagnostic::Kind::Warning))
    }

    fn as_number(self, min: u64, max: u64, is_enforced: bool) -> Option<Diagnostic> {
        let Self { key, value, .. } = self;
        let field =
            [u16::MAX.into(), u32::MAX.into(), u64::MAX].into_iter().find(|it| max <= *it)?;
        let has_no_ceiling = max == field || (min == 0 && max == field - 2);
        let range = format!("write a number from {min} to {max}");
        match number(value) {
            // 16-bit numbers take no suffix.
            found if found.is_none() || (field == 65_535 && value.ends_with(['k', 'K'])) => {
                let hint = match key {
                    _ if key.contains("Mem") => "write a whole number of MiB, with no unit",
                    _ if max == 1 => "write 1 or 0",
                    _ => "write a whole number, with no unit",
                };
                self.error("is not a number that Slurm reads", hint)
            }
            Some(n) if value.starts_with('0') && value.parse().is_ok_and(|m: u64| m != n) => {
                self.error(&format!("is octal to Slurm, and means {n}"), "remove the leading zero")
            }
            Some(UNLIMITED) if has_no_ceiling => None,
            Some(n) if (min..=max).contains(&n) => None,
            Some(n) if !is_enforced && (n <= field || n == UNLIMITED) => {
                self.warning("is out of range", range)
            }
            _ => self.error("is out of range", range),
        }
    }

    fn as_one_of(self, words: &str) -> Option<Diagnostic> {
        let is_value = |word: &str| word.trim_end_matches('*').eq_ignore_ascii_case(self.value);
        if words.split('|').any(is_value) {
            return None;
        }
        let hint = format!("write one of {}", words.replace('|', ", ").replace('*', ""));
        let mut starts = words.split('|').filter_map(|word| word.strip_suffix('*'));
        let lower = self.value.to_ascii_lowercase();
        match starts.find(|start| lower.starts_with(&start.to_ascii_lowercase())) {
            Some(start) => self.warning(&format!("is only `{start}` to Slurm"), hint),
            None => self.error("is not a known value", hint),
        }
    }

    fn unknown_word(self, list: &str, word: &str) -> Option<Diagnostic> {
        let (Self { key, release, .. }, known) = (self, Vocabulary { list, release: self.release });
        if known.has(word) {
            return None;
        }
        known.of_other_release(word, &format!("{key}={word}")).or_else(|| {
            let found = Diagnostic::error(format!("Slurm does not know `{word}` in `{key}`"));
            Some(match word.trim() == word {
                false => found.with_hint("remove the blanks from the list"),
                true if release > Release::NEWEST => found
                    .with_kind(diagnostic::Kind::Warning)
                    .with_hint(format!("check that Slurm {release} has it")),
                true => found.with_hint(known.advice(word)),
            })
        })
    }

    fn unknown_option(self, word: &str) -> Option<Diagnostic> {
        self.unknown_word(self.key, word.trim())
            .map(|found| found.with_kind(diagnostic::Kind::Warning))
    }
}
