//! Slurm's notation for many hosts: `gpu-a100-[001-064,100],login01`.

use std::cmp::Ordering;
use std::net::IpAddr;

use anyhow::{Result, bail};
use itertools::Itertools;

use crate::diagnostic::Diagnostic;

/// The most names that one list may stand for. Slurm has the same limit for one range.
pub const MAX_NAMES: usize = 65_536;
/// Longer numbers might not fit 64 bits.
const MAX_DIGITS: usize = 18;
/// The longest name that DNS allows. With [`MAX_NAMES`] it bounds the memory of an expansion.
const MAX_NAME_BYTES: usize = 253;

/// Writes a set of names as a hostlist, in natural order and without duplicates.
///
/// Only a name's final number is folded, since text after a bracket needs Slurm 23.11.
pub fn fold(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let names: Vec<_> = names.into_iter().collect();
    let mut names: Vec<Name> = names.iter().map(|name| Name::new(name.as_ref())).collect();
    names.sort_unstable_by(|a, b| {
        natural_order(a.prefix, b.prefix)
            .then_with(|| (a.digits.len(), a.digits).cmp(&(b.digits.len(), b.digits)))
    });
    names.dedup();
    names
        .chunk_by(|a, b| a.prefix == b.prefix && !a.digits.is_empty())
        .map(|group| match group {
            [only] => format!("{}{}", only.prefix, only.digits),
            _ => format!("{}[{}]", group[0].prefix, ranges(group).join(",")),
        })
        .join(",")
}

/// As [`fold`], for a list whose order counts.
pub fn fold_in_order(names: &[String]) -> String {
    let folded = fold(names);
    if expand(&folded).is_ok_and(|all| all == names) { folded } else { names.join(",") }
}

#[derive(PartialEq)]
struct Name<'a> {
    prefix: &'a str,
    digits: &'a str,
    number: u64,
}

impl<'a> Name<'a> {
    fn new(name: &'a str) -> Self {
        let prefix = name.trim_end_matches(|c: char| c.is_ascii_digit());
        let digits = &name[prefix.len()..];
        match number(digits) {
            Some(number) => Self { prefix, digits, number },
            None => Self { prefix: name, digits: "", number: 0 },
        }
    }
}

fn ranges(mut names: &[Name]) -> Vec<String> {
    let mut ranges = Vec::new();
    while let Some(first) = names.first() {
        // A range pads every number to the width of its first.
        let width = first.digits.len();
        let run = names.iter().zip(first.number..).take(MAX_NAMES);
        let length = run.take_while(|(name, n)| name.digits == format!("{n:0width$}")).count();
        ranges.push(match length {
            1 => first.digits.to_owned(),
            _ => format!("{}-{}", first.digits, names[length - 1].digits),
        });
        names = &names[length..];
    }
    ranges
}

/// Orders names as people do: `gpu2` comes before `gpu10`.
pub fn natural_order(a: &str, b: &str) -> Ordering {
    fn key(text: &str) -> impl Iterator<Item = (usize, &[u8])> {
        let runs = text.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
        runs.map(|run| match run[0].is_ascii_digit() {
            true => {
                let digits = &run[run.iter().take_while(|&&digit| digit == b'0').count()..];
                (digits.len(), digits)
            }
            false => (usize::MAX, run),
        })
    }
    key(a).cmp(key(b)).then_with(|| a.cmp(b))
}

/// The names that a hostlist stands for, in its order. Duplicates are kept, as in Slurm.
pub fn expand(list: &str) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for item in items(list) {
        match expand_item(item, MAX_NAMES - names.len()) {
            Ok(more) => names.extend(more),
            Err(why) => bail!(
                Diagnostic::error(format!("`{item}` is not a valid hostlist: {why}"))
                    .with_hint("a hostlist looks like `gpu[001-004,010],login01`")
            ),
        }
    }
    Ok(names)
}

/// A list as a user wrote it. It is never expanded, since Slurm takes one that has millions of
/// names, or words that are no names.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Hostlist(String);

impl From<&str> for Hostlist {
    fn from(list: &str) -> Self {
        Self(list.into())
    }
}

impl Hostlist {
    /// 0 if it stands for more names than a cluster can have.
    pub fn count(&self) -> usize {
        expand(&self.0).map_or(0, |names| names.iter().unique().count())
    }

    pub fn contains(&self, name: &str) -> bool {
        items(&self.0).any(|item| stands_for(item, name))
    }
}

fn stands_for(item: &str, name: &str) -> bool {
    let Some((text, after)) = item.split_once('[') else { return item == name };
    let (Some(name), Some((inside, rest))) = (name.strip_prefix(text), after.split_once(']'))
    else {
        return false;
    };
    let is_inside = |digits: &str, n: u64| {
        let mut ranges = inside.split(',').filter_map(|range| bounds(range).ok());
        ranges
            .any(|(low, high, width)| (low..=high).contains(&n) && digits == format!("{n:0width$}"))
    };
    let starts = (1..=name.len()).map_while(|end| Some((end, number(name.get(..end)?)?)));
    starts.into_iter().any(|(end, n)| is_inside(&name[..end], n) && stands_for(rest, &name[end..]))
}

/// Splits at the commas and blanks outside brackets.
fn items(list: &str) -> impl Iterator<Item = &str> {
    let mut inside = false;
    let is_separator = move |c: char| {
        inside = c == '[' || (inside && c != ']');
        !inside && (c == ',' || c.is_whitespace())
    };
    list.split(is_separator).filter(|item| !item.is_empty())
}

fn expand_item(item: &str, room: usize) -> Result<Vec<String>, String> {
    let too_many = || format!("the list would have more than {MAX_NAMES} names");
    let mut names = vec![String::new()];
    let mut rest = item;
    while !rest.is_empty() {
        let (text, after) = rest.split_at(rest.find('[').unwrap_or(rest.len()));
        if text.contains(']') {
            return Err("`]` has no `[`".into());
        }
        let mut numbers = Vec::new();
        if let Some(after) = after.strip_prefix('[') {
            let (inside, after) = after.split_once(']').ok_or("`[` has no `]`")?;
            for range in inside.split(',') {
                let (low, high, width) = bounds(range)?;
                if (high - low + 1).saturating_add(numbers.len() as u64) > MAX_NAMES as u64 {
                    return Err(too_many());
                }
                numbers.extend((low..=high).map(|n| format!("{n:0width$}")));
            }
            rest = after;
        } else {
            numbers.push(String::new());
            rest = "";
        }
        if names.len() * numbers.len() > room {
            return Err(too_many());
        }
        if names[0].len() + text.len() + numbers[0].len() > MAX_NAME_BYTES {
            return Err(format!("a name has at most {MAX_NAME_BYTES} characters"));
        }
        let pairs = names.iter().cartesian_product(&numbers);
        names = pairs.map(|(name, number)| format!("{name}{text}{number}")).collect();
    }
    Ok(names)
}

/// The first and last number of `008-011` or `7`, and their width.
fn bounds(range: &str) -> Result<(u64, u64, usize), String> {
    let (first, last) = range.split_once('-').unwrap_or((range, range));
    match (number(first), number(last)) {
        (Some(low), Some(high)) if low <= high => Ok((low, high, first.len())),
        (Some(_), Some(_)) => Err(format!("the range `{range}` runs backwards")),
        _ if range.contains(':') => Err("Slurm writes a range with `-`, not `:`".into()),
        _ => Err(format!("`{range}` is neither a number nor a range of numbers")),
    }
}

fn number(digits: &str) -> Option<u64> {
    let is_number = digits.len() <= MAX_DIGITS && digits.bytes().all(|b| b.is_ascii_digit());
    digits.parse().ok().filter(|_| is_number)
}

/// Whether a node may have this name. `ALL` and `DEFAULT` are reserved.
pub fn is_valid_node_name(name: &str) -> bool {
    name.len() <= MAX_NAME_BYTES
        && name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        && !["ALL", "DEFAULT"].iter().any(|reserved| name.eq_ignore_ascii_case(reserved))
}

/// Whether this name or address stands for whichever host reads it.
pub fn is_local(name: &str) -> bool {
    name == "localhost" || name.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn folding_keeps_padding_and_sorts_naturally() {
        for (names, list) in [
            ("", ""),
            ("g1 g1", "g1"),
            ("g010 g008 g009 g100 login", "g[008-010,100],login"),
            ("g10 g9 g g8", "g,g[8-10]"),
            ("g1 g01 g2 g02", "g[1-2,01-02]"),
            ("g99 g100 g098", "g[99,098,100]"),
            ("r10n1 r2n1 r2n2", "r2n[1-2],r10n1"),
            ("g1-ib g2-ib", "g1-ib,g2-ib"),
        ] {
            assert_eq!(fold(names.split_whitespace()), list);
        }
    }

    #[test]
    fn expansion_follows_slurm() {
        for (list, names) in [
            ("g[008-011,100]", "g008 g009 g010 g011 g100"),
            ("r[1-2]n[1-2]", "r1n1 r1n2 r2n1 r2n2"),
            ("g[9-010], a,a", "g9 g10 a a"),
            ("g[1-2]-ib", "g1-ib g2-ib"),
        ] {
            assert_eq!(expand(list).unwrap().join(" "), names);
        }
    }

    #[test]
    fn a_list_that_cannot_be_expanded_is_still_searched() {
        let list = Hostlist::from("a|b,é[2-1],x],g[008-99999999999],r[1-9999]n[1-9999]-ib,c,d[");
        for name in ["g008", "g1234", "r12n7-ib", "c"] {
            assert!(list.contains(name), "{name}");
        }
        for name in ["g8", "g007", "g", "g009x", "r12n7", "r0n1-ib", "a", "d", "é1"] {
            assert!(!list.contains(name), "{name}");
        }
    }

    #[test]
    fn bad_lists_say_why() {
        for (list, why) in [
            ("g[2-1]", "backwards"),
            ("g[1:4]", "not `:`"),
            ("g[1-2", "has no `]`"),
            ("g1]", "has no `[`"),
            ("g[]", "neither"),
            ("g[+1]", "neither"),
            ("g[0-999999999999]", "more than"),
            ("a[1-999]b[1-999]", "more than"),
            ("a[1-65536],b", "more than"),
        ] {
            assert!(expand(list).unwrap_err().to_string().contains(why), "{list}");
        }
    }

    #[test]
    fn reserved_and_odd_names_are_not_node_names() {
        assert!(is_valid_node_name("gpu-a100_01.lab"));
        for name in ["", "all", "DEFAULT", "-a", "a b", "a[1]", "nœud"] {
            assert!(!is_valid_node_name(name), "{name}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn folding_loses_and_invents_nothing(
            names in prop::collection::btree_set("(g|r0?[12]n)[0189]{0,3}(-ib)?", 0..60),
        ) {
            let list = fold(&names);
            prop_assert_eq!(&list, &fold(names.iter().rev()));
            prop_assert!(names.iter().all(|name| Hostlist::from(&*list).contains(name)));
            let expanded = expand(&list).unwrap().into_iter().sorted().collect_vec();
            prop_assert_eq!(expanded, Vec::from_iter(names));
        }
    }
}
