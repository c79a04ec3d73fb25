//! The `version` test, and sorting by it.

use std::cmp::Ordering;
use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

use super::call::Call;
use super::fault::{Result, fail};
use super::object::{Obj, text};

/// A version is a list of these. Numbers are digits without leading zeros, after their count.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    /// Ends a list that is compared on its own.
    End,
    Number(usize, String),
    Word(String),
    /// After any other part: a release comes after its candidates.
    Last,
}

pub fn test(call: &Call) -> Result<bool> {
    let (left, right) = (call.text()?, call.need_text("version")?);
    if left.is_empty() || right.is_empty() || call.input.is_none() {
        fail!("a version is empty");
    }
    let scheme =
        call.text_or("version_type", if call.flag("strict")? { "strict" } else { "loose" })?;
    let parse = match &*scheme {
        "loose" => |text: &str| Some(loose(text)),
        "strict" => strict,
        "semver" | "semantic" => semantic,
        "pep440" => pep440,
        _ => fail!("`version_type` must be loose, strict, semver or pep440"),
    };
    let (Some(left), Some(right)) = (parse(&left), parse(&right)) else {
        fail!("expected a {scheme} version");
    };
    if scheme == "loose"
        && let Some((Part::Number(..), Part::Word(_)) | (Part::Word(_), Part::Number(..))) =
            left.iter().zip(&right).find(|(a, b)| a != b)
    {
        fail!("one version has a number where the other has a word");
    }
    let holds = match &*call.text_or("operator", "eq")? {
        "==" | "=" | "eq" => Ordering::is_eq,
        "!=" | "<>" | "ne" => Ordering::is_ne,
        "<" | "lt" => Ordering::is_lt,
        "<=" | "le" => Ordering::is_le,
        ">" | "gt" => Ordering::is_gt,
        ">=" | "ge" => Ordering::is_ge,
        other => fail!("`{other}` is not an operator"),
    };
    Ok(holds(left.cmp(&right)))
}

/// The `version_sort` filter.
pub fn sort(call: &Call) -> Result<Vec<Obj>> {
    let keyed = call.items()?.into_iter().map(|item| Ok((loose(&text(&item)?), item)));
    let mut keyed: Vec<_> = keyed.collect::<Result<_>>()?;
    let is_reversed = call.flag("reverse")?;
    keyed.sort_by(|(a, _), (b, _)| if is_reversed { b.cmp(a) } else { a.cmp(b) });
    Ok(keyed.into_iter().map(|(_, item)| item).collect())
}

fn part(text: &str) -> Part {
    let digits = text.trim_start_matches('0');
    match text.bytes().all(|byte| byte.is_ascii_digit()) {
        true => Part::Number(digits.len(), digits.into()),
        false => Part::Word(text.into()),
    }
}

/// Runs of digits, of small letters and of anything else, without the dots.
fn loose(text: &str) -> Vec<Part> {
    let runs =
        text.chars().chunk_by(|it| (it.is_ascii_digit(), it.is_ascii_lowercase(), *it == '.'));
    let runs = runs.into_iter().filter(|&((.., is_dot), _)| !is_dot);
    runs.map(|(_, run)| part(&String::from_iter(run))).collect()
}

fn pattern(pattern: &str) -> Regex {
    Regex::new(pattern).expect("a valid pattern")
}

fn strict(text: &str) -> Option<Vec<Part>> {
    static STRICT: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\d+\.\d+(\.\d+)?([ab]\d+)?$"));
    STRICT.is_match(text).then(|| pep440(text))?
}

fn semantic(text: &str) -> Option<Vec<Part>> {
    static SEMANTIC: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^(\d+\.\d+\.\d+)(?:-([-.\w]+))?(?:\+[-.\w]+)?$"));
    let found = SEMANTIC.captures(text)?;
    let candidate = found.get(2).map(|it| it.as_str().split('.').map(part).collect());
    Some([loose(&found[1]), candidate.unwrap_or(vec![Part::Last])].concat())
}

fn pep440(text: &str) -> Option<Vec<Part>> {
    static PEP440: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?x) ^v? (?: (?<epoch>\d+) ! )? (?<release> \d+ (?:\.\d+)* )
              (?: [-_.]? (?<stage> a|b|c|rc|alpha|beta|pre|preview ) [-_.]? (?<pre>\d*) )?
              (?: (?: - | [-_.]? (?:post|rev|r) [-_.]? ) (?<post>\d*) )?
              (?: [-_.]? dev [-_.]? (?<dev>\d*) )? (?: \+ (?<local> [-_.a-z0-9]+ ) )? $",
        )
    });
    let text = text.trim().to_lowercase();
    let found = PEP440.captures(&text)?;
    let number = |name| found.name(name).map(|digits| part(digits.as_str()));
    let mut parts = vec![number("epoch").unwrap_or(part("0"))];
    parts.extend(loose(&found["release"]));
    while parts.len() > 1 && parts.last() == Some(&part("0")) {
        parts.pop();
    }
    let stage = match found.name("stage").map(|stage| &stage.as_str()[..1]) {
        Some(letter @ ("a" | "b")) => part(letter),
        Some(_) => part("rc"),
        None if number("post").is_none() && number("dev").is_some() => Part::End,
        None => Part::Last,
    };
    parts.extend([Part::End, stage, number("pre").unwrap_or(Part::End)]);
    parts.extend([number("post").unwrap_or(Part::End), number("dev").unwrap_or(Part::Last)]);
    parts.extend(found.name("local").into_iter().flat_map(|local| loose(local.as_str())));
    Some(parts)
}
