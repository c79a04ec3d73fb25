//! Regular expressions in Python's syntax, for filters and modules alike.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, LazyLock, Mutex, OnceLock};

use anyhow::{Result, anyhow, bail, ensure};
use fancy_regex::{Captures, Regex, RegexBuilder, RegexInput};

use crate::sync::lock;

/// Patterns may be built from a host's name, so the cache is emptied when it has this many.
const CACHED_PATTERNS: usize = 1024;

/// Looking for a match takes a step for each byte, so this leaves room for the largest file.
const MAX_STEPS: usize = 100_000_000;

/// The longest text that replacing may make.
const MAX_RESULT_BYTES: usize = 64 << 20;

#[derive(Clone, Debug)]
pub struct Pattern {
    regex: Arc<Compiled>,
    /// Python's `$` also matches before a last newline. That takes the slower engine, and so is
    /// asked for only when the text has one.
    before_newline: Arc<Compiled>,
}

#[derive(Debug)]
struct Compiled {
    any: Regex,
    /// Made at the first empty match. `None` if the pattern has no other.
    not_empty: OnceLock<Option<Regex>>,
}

impl Compiled {
    /// After an empty match, Python tries for a longer one in the same place before it moves on.
    fn after_empty<'a>(&self, text: &'a str, at: usize) -> Result<Option<Captures<'a, str>>> {
        let Some(skipped) = text[at..].chars().next() else { return Ok(None) };
        let build = || builder(self.any.as_str()).find_not_empty(true).build().ok();
        if let Some(regex) = self.not_empty.get_or_init(build)
            && let Some(longer) =
                regex.captures_input(RegexInput::new(text).from_pos(at).anchored(true))?
        {
            return Ok(Some(longer));
        }
        Ok(self.any.captures_from_pos(text, at + skipped.len_utf8())?)
    }
}

fn builder(translated: &str) -> RegexBuilder {
    let mut builder = RegexBuilder::new(translated);
    builder.backtrack_limit(MAX_STEPS);
    builder
}

pub struct Match<'a> {
    regex: &'a Regex,
    groups: Captures<'a, str>,
}

impl Pattern {
    /// Flags go in front of the source, as in `(?i)`.
    pub fn new(source: &str) -> Result<Self> {
        static CACHE: LazyLock<Mutex<HashMap<String, Pattern>>> = LazyLock::new(Mutex::default);
        if let Some(known) = lock(&CACHE).get(source) {
            return Ok(known.clone());
        }
        let compile = |translated: &str| {
            let built = builder(translated).build();
            let built = built.map(|any| Compiled { any, not_empty: OnceLock::new() });
            built.map(Arc::new).map_err(|error| anyhow!("invalid regular expression: {error}"))
        };
        let (plain, lenient) = (translate(source, "$"), translate(source, r"(?:$|(?=\n\z))"));
        let regex = compile(&plain)?;
        let is_same = plain == lenient || is_multiline(source);
        let before_newline = if is_same { Arc::clone(&regex) } else { compile(&lenient)? };
        let pattern = Self { regex, before_newline };
        let mut cache = lock(&CACHE);
        if cache.len() >= CACHED_PATTERNS {
            cache.clear();
        }
        cache.insert(source.to_owned(), pattern.clone());
        Ok(pattern)
    }

    /// Python's `re.search`.
    pub fn find<'a>(&'a self, text: &'a str) -> Result<Option<Match<'a>>> {
        self.find_all(text).next().transpose()
    }

    pub fn is_found_in(&self, text: &str) -> Result<bool> {
        Ok(self.regex_for(text).any.is_match(text)?)
    }

    /// Python's `re.match`.
    pub fn matches_start(&self, text: &str) -> Result<bool> {
        Ok(self.regex_for(text).any.find(text)?.is_some_and(|found| found.start() == 0))
    }

    /// Unlike Rust's, Python's matches include an empty one right after another match.
    pub fn find_all<'a>(&'a self, text: &'a str) -> impl Iterator<Item = Result<Match<'a>>> {
        let (compiled, mut next) = (self.regex_for(text), Some((0, false)));
        std::iter::from_fn(move || {
            let found = match next.take()? {
                (at, true) => compiled.after_empty(text, at),
                (at, false) => compiled.any.captures_from_pos(text, at).map_err(Into::into),
            };
            let found = found.transpose()?.map(|groups| Match { regex: &compiled.any, groups });
            next = found.as_ref().ok().map(|it| (it.range().end, it.range().is_empty()));
            Some(found)
        })
    }

    /// Python's `re.subn`: the new text, and how many matches were replaced.
    pub fn replace(&self, text: &str, replacement: &str, limit: usize) -> Result<(String, usize)> {
        let (mut result, mut copied, mut count) = (String::new(), 0, 0);
        for found in self.find_all(text).take(limit) {
            let found = found?;
            result += &text[copied..found.range().start];
            found.expand(replacement, &mut result)?;
            (copied, count) = (found.range().end, count + 1);
        }
        Ok((result + &text[copied..], count))
    }

    fn regex_for(&self, text: &str) -> &Compiled {
        if text.ends_with('\n') { &self.before_newline } else { &self.regex }
    }
}

impl<'de> serde::Deserialize<'de> for Pattern {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::new(&String::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}

impl<'a> Match<'a> {
    pub fn range(&self) -> Range<usize> {
        self.groups.get(0).map_or(0..0, |whole| whole.range())
    }

    pub fn range_of(&self, group: &str) -> Option<Range<usize>> {
        self.groups.name(group).map(|group| group.range())
    }

    /// The whole match, and then each group. `None` is a group that took no part in it.
    pub fn groups(&self) -> impl ExactSizeIterator<Item = Option<&'a str>> {
        (0..self.regex.captures_len()).map(|index| self.groups.get(index).map(|it| it.as_str()))
    }

    pub fn named_groups(&self) -> impl Iterator<Item = (&'a str, Option<&'a str>)> {
        let all = self.regex.capture_names().zip(self.groups());
        all.filter_map(|(name, group)| Some((name?, group)))
    }

    /// The group with this number or name.
    pub fn group(&self, name: &str) -> Result<Option<&'a str>> {
        let named = || self.regex.capture_names().position(|it| it == Some(name));
        let found = name.parse().ok().or_else(named).and_then(|index| self.groups().nth(index));
        found.ok_or_else(|| anyhow!("the pattern has no group `{name}`"))
    }

    /// Appends the replacement, with its escapes and its references to groups filled in.
    pub fn expand(&self, mut replacement: &str, result: &mut String) -> Result<()> {
        while let Some((before, after)) = replacement.split_once('\\') {
            *result += before;
            replacement = match (escape(after), reference(after)) {
                (Some((character, rest)), _) => {
                    result.push(character);
                    rest
                }
                (_, Some((name, rest))) => {
                    *result += self.group(name)?.unwrap_or_default();
                    rest
                }
                _ if after.is_empty() || after.starts_with(|it: char| it.is_ascii_alphabetic()) => {
                    bail!("the replacement has a backslash that escapes nothing");
                }
                _ => {
                    result.push('\\');
                    after
                }
            };
            check_size(result)?;
        }
        *result += replacement;
        check_size(result)
    }
}

fn check_size(result: &str) -> Result<()> {
    let limit = MAX_RESULT_BYTES >> 20;
    ensure!(result.len() <= MAX_RESULT_BYTES, "the text is over the limit of {limit} MiB");
    Ok(())
}

/// Splits `n…` or `012…`, which follows a backslash, into its character and what comes after.
fn escape(text: &str) -> Option<(char, &str)> {
    if let Some((character, length)) = octal(text) {
        return Some((character, &text[length..]));
    }
    let index = r"abfnrtv\".find(text.chars().next()?)?;
    Some((b"\x07\x08\x0c\n\r\t\x0b\\"[index].into(), &text[1..]))
}

/// The character that `040…` stands for after a backslash, and how many digits spell it.
fn octal(text: &str) -> Option<(char, usize)> {
    let digits = text.bytes().take(3).take_while(|it| matches!(it, b'0'..=b'7')).count();
    (digits == 3 || text.starts_with('0')).then_some(())?;
    Some((u8::from_str_radix(&text[..digits], 8).ok()?.into(), digits))
}

/// Splits `1…` or `g<name>…`, which follows a backslash, into a group and what comes after.
pub fn reference(text: &str) -> Option<(&str, &str)> {
    match text.bytes().take(2).take_while(u8::is_ascii_digit).count() {
        0 => text.strip_prefix("g<")?.split_once('>'),
        digits => Some(text.split_at(digits)),
    }
}

/// Whether the pattern opens with flags such as `(?m)` or `(?im)`.
pub fn is_multiline(source: &str) -> bool {
    let flags = source.strip_prefix("(?").and_then(|rest| rest.split_once(')'));
    flags.is_some_and(|(it, _)| it.contains('m') && it.bytes().all(|it| it.is_ascii_lowercase()))
}

/// Respells what Python reads differently.
fn translate(pattern: &str, dollar: &str) -> String {
    let by_number = |character| format!(r"\x{{{:x}}}", u32::from(character));
    let mut result = String::new();
    // Where the members of the open character class start.
    let mut class = None;
    let mut characters = pattern.char_indices();
    while let Some((at, character)) = characters.next() {
        let rest = &pattern[at + character.len_utf8()..];
        match (character, class) {
            ('\\', _) if let Some((meant, length)) = octal(rest) => {
                result += &by_number(meant);
                characters.nth(length - 1);
            }
            ('\\', _) => match characters.next().map(|(_, escaped)| escaped) {
                Some('Z') => result += r"\z",
                Some(it) if it.is_ascii_alphanumeric() => result.extend(['\\', it]),
                Some(it) => result += &by_number(it),
                None => result.push('\\'),
            },
            ('[', None) => {
                class = Some(at + 1 + usize::from(rest.starts_with('^')));
                result.push('[');
            }
            (']', Some(start)) if at > start => {
                class = None;
                result.push(']');
            }
            ('[' | ']' | '&' | '~', Some(_)) => result.extend(['\\', character]),
            ('$', None) => result += dollar,
            ('{', None) => {
                let is_count = |it: &str| it.bytes().all(|it| it.is_ascii_digit() || it == b',');
                match rest.split_once('}') {
                    Some((count, _)) if count.starts_with(',') && is_count(count) => result += "{0",
                    Some((count, _)) if !count.is_empty() && is_count(count) => result.push('{'),
                    _ => result += r"\{",
                }
            }
            _ => result.push(character),
        }
    }
    result
}
