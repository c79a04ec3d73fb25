//! What values mean: their kinds, their defaults, and one spelling for each meaning.
//!
//! A key that `kinds.tsv` does not list is plain text with no known default.

mod particular;
mod plugin_names;
mod problems;
mod words;

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::sync::LazyLock;

use itertools::Itertools;

pub use self::particular::weighted_gpu_types;
pub(super) use self::particular::weights;
pub(super) use self::problems::problem;
use super::keys::Section;
use super::{File, Release, TimeLimit, hostlist};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Bool,
    Number {
        min: u64,
        max: u64,
        /// If not, Slurm runs with any number that fits its field. The table has a `?` after those.
        is_enforced: bool,
    },
    Decimal,
    Time,
    /// A log level, by its name or its number.
    Level,
    /// A list of the key's own words. Any other stops Slurm.
    Flags,
    /// A list of the key's own words. Slurm passes over any other.
    Options,
    /// A list in which neither order nor case counts.
    Words,
    /// A list in which case counts.
    Names,
    Hosts,
    Path,
    /// Plugins of this type, which may be left out of their names.
    Plugins(&'static str),
    /// Words separated by `|`. After one that ends in `*`, Slurm reads no further.
    OneOf(&'static str),
    Text,
}

impl Kind {
    fn named(name: &'static str) -> Option<Self> {
        Some(match name {
            "bool" => Self::Bool,
            "number" => Self::Number { min: 0, max: u32::MAX.into(), is_enforced: true },
            "large" => Self::Number { min: 0, max: u64::MAX, is_enforced: true },
            "level" => Self::Level,
            "flags" => Self::Flags,
            "options" => Self::Options,
            "decimal" => Self::Decimal,
            "time" => Self::Time,
            "words" => Self::Words,
            "names" => Self::Names,
            "hosts" => Self::Hosts,
            "path" => Self::Path,
            "text" => Self::Text,
            _ if name.contains('|') => Self::OneOf(name),
            _ if name.ends_with('/') => Self::Plugins(name.trim_end_matches('/')),
            _ => {
                let (min, max) = name.trim_end_matches('?').split_once("..")?;
                let is_enforced = !name.ends_with('?');
                Self::Number { min: min.parse().ok()?, max: max.parse().ok()?, is_enforced }
            }
        })
    }

    fn is_list(self) -> bool {
        use Kind::{Flags, Hosts, Names, Options, Plugins, Words};
        matches!(self, Flags | Options | Words | Names | Hosts | Plugins(_))
    }
}

type Table = HashMap<(Section, &'static str), (Kind, Option<&'static str>)>;

static VALUES: LazyLock<Table> = LazyLock::new(|| {
    let read = |row: &'static str| {
        let mut cells = row.split('\t');
        let key = (Section::named(cells.next()?)?, cells.next()?);
        Some((key, (Kind::named(cells.next()?)?, cells.next())))
    };
    let rows = include_str!("kinds.tsv").lines().skip(1);
    rows.map(|row| read(row).expect("a row has a file, a key and a kind")).collect()
});

pub(super) fn kind(section: Section, key: &str) -> Kind {
    VALUES.get(&(section, key)).map_or(Kind::Text, |&(kind, _)| kind)
}

pub(super) fn default(section: Section, key: &str, release: Release) -> Option<&str> {
    let before_23_11 = section == File::Slurm.into() && release < Release::V23_11;
    match key {
        "SelectType" if before_23_11 => Some("linear"),
        "PriorityType" if before_23_11 => Some("basic"),
        "TreeWidth" if before_23_11 => Some("50"),
        _ => VALUES.get(&(section, key))?.1,
    }
}

/// The same text for all values that mean the same, a missing one included. Empty means unset.
pub fn meaning(section: Section, key: &str, value: Option<&str>, release: Release) -> String {
    let Some(value) = value.or_else(|| default(section, key, release)) else {
        return String::new();
    };
    let list = |text: &str| text.split(',').filter(|it| !it.is_empty()).sorted().dedup().join(",");
    let spelled = match kind(section, key) {
        Kind::Bool => boolean(value).map(|yes| yes.to_string()),
        Kind::Number { .. } => number(value).map(|number| number.to_string()),
        Kind::Decimal => value.parse().ok().map(|number: f64| number.to_string()),
        Kind::Time => value.parse().ok().map(|time: TimeLimit| time.to_string()),
        Kind::Level | Kind::Flags | Kind::Options | Kind::Words | Kind::OneOf(_) => {
            Some(list(&value.to_lowercase()))
        }
        Kind::Names => Some(list(value)),
        Kind::Hosts => hostlist::expand(value).ok().map(hostlist::fold),
        Kind::Path => {
            let path = value.split('/').filter(|part| !part.is_empty()).join("/");
            let root = if value.starts_with('/') { "/" } else { "" };
            let unlinked = path.strip_prefix("var/").filter(|rest| rest.starts_with("run/"));
            Some(format!("{root}{}", unlinked.unwrap_or(&path)))
        }
        // Filters run in the order given.
        Kind::Plugins("job_submit" | "cli_filter") => Some(plugins(value).join(",")),
        Kind::Plugins(_) => Some(plugins(value).sorted().join(",")),
        Kind::Text => None,
    };
    spelled.unwrap_or_else(|| value.to_owned())
}

/// The value as Slurm reads it, in place of a spelling that people misread, such as `24:00` or `010`.
pub fn plain(section: Section, key: &str, value: &str) -> String {
    let spelled = match kind(section, key) {
        _ if problem(section, key, value, Release::NEWEST).is_none() => None,
        Kind::Time => value.parse().ok().map(|time: TimeLimit| time.to_string()),
        Kind::Number { .. } => number(value).map(|number| number.to_string()),
        _ => None,
    };
    spelled.unwrap_or_else(|| value.into())
}

/// A list without the blanks that people type around its commas, and that Slurm takes for a part
/// of the names.
pub fn tidy(section: Section, key: &str, value: &str) -> String {
    let is_list = kind(section, key).is_list() || (section, key) == (Section::Node, "Gres");
    if is_list { value.split(',').map(str::trim).join(",") } else { value.into() }
}

/// The plugins of a list, without their type. `*/none` is no plugin.
pub(super) fn plugins(list: &str) -> impl Iterator<Item = &str> {
    let names = list.split(',').map(|name| name.split_once('/').map_or(name, |(_, name)| name));
    names.filter(|name| !name.is_empty() && !name.eq_ignore_ascii_case("none"))
}

pub fn boolean(text: &str) -> Option<bool> {
    match text.to_ascii_lowercase().as_str() {
        "yes" | "true" | "up" | "1" => Some(true),
        "no" | "false" | "down" | "0" => Some(false),
        _ => None,
    }
}

const UNLIMITED: u64 = u64::MAX;

/// Reads a number as Slurm does: `010` is 8, `0x10` is 16 and `1k` is 1024.
pub(super) fn number(text: &str) -> Option<u64> {
    let text = text.to_ascii_lowercase();
    let (digits, unit) = text.strip_suffix('k').map_or((&*text, 1), |digits| (digits, 1024));
    let number = match digits.strip_prefix("0x") {
        _ if text == "unlimited" || text == "infinite" => return Some(UNLIMITED),
        Some(hex) => u64::from_str_radix(hex, 16),
        None if digits.starts_with('0') => u64::from_str_radix(digits, 8),
        None => digits.parse(),
    };
    number.ok()?.checked_mul(unit)
}

/// Reads `6817` or `60001-63000`.
pub fn ports(text: &str) -> Option<RangeInclusive<u16>> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    Some(first.parse().ok()?..=last.parse().ok()?).filter(|it| *it.start() > 0 && !it.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::slurm::keys;

    #[test]
    fn the_table_has_real_keys_and_valid_defaults() {
        for (&(section, key), &(_, default)) in VALUES.iter() {
            assert_eq!(keys::canonical(section, key), Some(key));
            let problem = default.and_then(|value| problem(section, key, value, Release::NEWEST));
            assert!(problem.is_none() || matches!(kind(section, key), Kind::Plugins(_)), "{key}");
        }
    }
}
