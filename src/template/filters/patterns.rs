//! Regular expressions in Python's syntax.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex};

use fancy_regex::Regex;

use crate::template::call::{Builtin, Call, builtins};
use crate::template::fault::{Fault, Result, fail};
use crate::template::limits::check_text;
use crate::template::object::{IntoObj, List, Obj, as_str, lock};

/// Patterns may be built from a host's name, so the cache is emptied when it has this many.
const CACHED_PATTERNS: usize = 1024;

type Captures<'t> = fancy_regex::Captures<'t, str>;

pub static FILTERS: &[Builtin] = builtins! {
    "regex_replace" ("pattern replacement ignorecase multiline count mandatory_count") => replace,
    "regex_search" ("regex * ignorecase multiline") => search,
    "regex_findall" ("regex multiline ignorecase") => find_all,
    "regex_escape" ("re_type") => |c| {
        let special = match &*c.text_or("re_type", "python")? {
            "python" => "()[]{}?*+-|^$\\.&~# \t\n\r\x0b\x0c",
            "posix_basic" => "[].^$*\\",
            _ => fail!("`re_type` must be `python` or `posix_basic`"),
        };
        let escaped = |it| special.contains(it).then_some('\\').into_iter().chain([it]);
        Ok(c.text()?.chars().flat_map(escaped).collect::<String>())
    },
};

/// Compiles `pattern`, with the call's flags, for use on `text`.
pub fn compile(call: &Call, pattern: &str, text: &str) -> Result<Arc<Regex>> {
    static CACHE: LazyLock<Mutex<HashMap<String, Arc<Regex>>>> = LazyLock::new(Mutex::default);
    let flag = |name, inline| call.flag(name).map(|is_set| if is_set { inline } else { "" });
    let flags = [flag("ignorecase", "(?i)")?, flag("multiline", "(?m)")?].concat();
    let pattern = flags + &translate(pattern, text.ends_with('\n'));
    if let Some(regex) = lock(&CACHE).get(&pattern) {
        return Ok(Arc::clone(regex));
    }
    let invalid = |error| Fault::new(format!("invalid regular expression: {error}"));
    let regex = Arc::new(Regex::new(&pattern).map_err(invalid)?);
    let mut cache = lock(&CACHE);
    if cache.len() >= CACHED_PATTERNS {
        cache.clear();
    }
    cache.insert(pattern, Arc::clone(&regex));
    Ok(regex)
}

/// Python's `re.search`, `re.match` or `re.fullmatch`.
pub fn matches(call: &Call, pattern: &str, text: &str, how: &str) -> Result<bool> {
    let found = match how {
        "search" => compile(call, pattern, text)?.is_match(text),
        "match" => compile(call, &format!(r"\A(?:{pattern})"), text)?.is_match(text),
        "fullmatch" => compile(call, &format!(r"\A(?:{pattern})\Z"), text)?.is_match(text),
        _ => fail!("`match_type` must be `search`, `match` or `fullmatch`"),
    };
    found.map_err(Fault::new)
}

/// Respells what Python reads differently. Its `$` also matches before a last newline, which
/// takes the slower engine and so is asked for only when there is one.
fn translate(pattern: &str, has_last_newline: bool) -> String {
    let mut result = String::new();
    // Where the members of the open character class start.
    let mut class = None;
    let mut characters = pattern.char_indices();
    while let Some((at, character)) = characters.next() {
        let rest = &pattern[at + character.len_utf8()..];
        match (character, class) {
            ('\\', _) => match characters.next().map(|(_, escaped)| escaped) {
                Some('Z') => result += r"\z",
                Some(it) if it.is_ascii_alphanumeric() => result.extend(['\\', it]),
                Some(it) => result += &format!(r"\x{{{:x}}}", u32::from(it)),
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
            ('$', None) if has_last_newline => result += r"(?:$|(?=\n\z))",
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

/// Unlike Rust's, Python's matches include an empty one right after another match.
fn all_matches<'t>(regex: &Regex, text: &'t str) -> impl Iterator<Item = Result<Captures<'t>>> {
    let mut next = Some(0);
    std::iter::from_fn(move || {
        let found = regex.captures_from_pos(text, next.take()?).map_err(Fault::new).transpose()?;
        if let Some(whole) = found.as_ref().ok().and_then(|found| found.get(0)) {
            next = match whole.as_str() {
                "" => text[whole.end()..].chars().next().map(|it| whole.end() + it.len_utf8()),
                _ => Some(whole.end()),
            };
        }
        Some(found)
    })
}

/// The group with this number or name. `None` if it took no part in the match.
fn group<'t>(regex: &Regex, found: &Captures<'t>, name: &str) -> Result<Option<&'t str>> {
    let index = name.parse().ok().or_else(|| regex.capture_names().position(|it| it == Some(name)));
    match index.filter(|&index| index < regex.captures_len()) {
        Some(index) => Ok(found.get(index).map(|group| group.as_str())),
        None => fail!("the pattern has no group `{name}`"),
    }
}

/// Splits `1…` or `g<name>…`, which follows a backslash, into a group and what comes after.
fn reference(text: &str) -> Option<(&str, &str)> {
    match text.bytes().take(2).take_while(u8::is_ascii_digit).count() {
        0 => text.strip_prefix("g<")?.split_once('>'),
        digits => Some(text.split_at(digits)),
    }
}

fn expand(
    regex: &Regex,
    found: &Captures,
    mut replacement: &str,
    result: &mut String,
) -> Result<()> {
    while let Some((before, after)) = replacement.split_once('\\') {
        *result += before;
        let (expanded, rest) = match (reference(after), after.split_at_checked(1)) {
            (_, Some(("0", rest))) => ("\0", rest),
            (Some((name, rest)), _) => (group(regex, found, name)?.unwrap_or_default(), rest),
            (_, Some(("n", rest))) => ("\n", rest),
            (_, Some(("r", rest))) => ("\r", rest),
            (_, Some(("t", rest))) => ("\t", rest),
            (_, Some(("\\", rest))) => ("\\", rest),
            _ if after.is_empty() || after.starts_with(|it: char| it.is_ascii_alphabetic()) => {
                fail!("the replacement has a backslash that escapes nothing");
            }
            _ => ("\\", after),
        };
        *result += expanded;
        replacement = rest;
        check_text(result.len())?;
    }
    *result += replacement;
    check_text(result.len())
}

fn replace(call: &Call) -> Result<String> {
    let (text, replacement) = (call.text()?, call.text_or("replacement", "")?);
    let regex = compile(call, &call.text_or("pattern", "")?, &text)?;
    let limit = Some(call.size_or("count", 0)?).filter(|&count| count > 0).unwrap_or(usize::MAX);
    let (mut result, mut copied, mut count) = (String::new(), 0, 0);
    for found in all_matches(&regex, &text).take(limit) {
        let found = found?;
        let whole = found.get(0).map_or(copied..copied, |whole| whole.range());
        result += &text[copied..whole.start];
        expand(&regex, &found, &replacement, &mut result)?;
        (copied, count) = (whole.end, count + 1);
    }
    match call.size_or("mandatory_count", 0)? {
        wanted if wanted != 0 && wanted != count => {
            fail!("expected {wanted} matches, found {count}")
        }
        _ => Ok(result + &text[copied..]),
    }
}

fn search(call: &Call) -> Result<Option<Obj>> {
    let text = call.text()?;
    let regex = compile(call, &call.need_text("regex")?, &text)?;
    let Some(found) = all_matches(&regex, &text).next().transpose()? else { return Ok(None) };
    if call.rest().is_empty() {
        return Ok(Some(group(&regex, &found, "0").obj()));
    }
    let groups = call.rest().iter().map(|wanted| {
        match as_str(wanted)?.strip_prefix('\\').and_then(reference) {
            Some((name, _)) => group(&regex, &found, name),
            None => fail!(r"expected a group such as `\1` or `\g<name>`"),
        }
    });
    Ok(Some(groups.collect::<Result<Vec<_>>>()?.obj()))
}

fn find_all(call: &Call) -> Result<Vec<Obj>> {
    let text = call.text()?;
    let regex = compile(call, &call.need_text("regex")?, &text)?;
    let item = |found: Captures| {
        let group = |index| found.get(index).map_or("", |group| group.as_str()).obj();
        match regex.captures_len() {
            groups @ (1 | 2) => group(groups - 1),
            groups => List::tuple((1..groups).map(group).collect()).obj(),
        }
    };
    all_matches(&regex, &text).map(|found| found.map(item)).collect()
}
