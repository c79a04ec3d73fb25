//! A host entry: ranges in Ansible's or Slurm's notation, and a port.

use std::net::Ipv6Addr;

use itertools::Itertools;

use crate::diagnostic::{Diagnostic, Diagnostics, Place};
use crate::slurm::hostlist::{self, MAX_NAMES};

const LETTERS: &str = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
/// The longest name that DNS allows.
const MAX_NAME_BYTES: usize = 253;

/// Splits at the separators outside brackets, and drops empty parts.
pub(super) fn split(text: &str, is_separator: impl Fn(char) -> bool) -> impl Iterator<Item = &str> {
    let mut depth = 0_usize;
    let splits_here = move |c: char| {
        match c {
            '[' => depth += 1,
            ']' => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth == 0 && is_separator(c)
    };
    text.split(splits_here).map(str::trim).filter(|part| !part.is_empty())
}

/// Takes the port off `name:22` or `[address]:22`. Anything else is all name.
pub(super) fn split_port<'a>(
    entry: &'a str,
    place: &Place,
) -> Result<(&'a str, Option<u16>), Diagnostic> {
    let Some((name, digits)) = name_and_port(entry) else { return Ok((entry, None)) };
    match digits.parse() {
        Ok(port) => Ok((name, Some(port).filter(|&port| port != 0))),
        Err(_) => Err(Diagnostic::unparsable(format!("{digits} is too high for a port")).at(place)),
    }
}

/// Whether the text's colons belong to an address or a port, and so separate nothing.
pub(super) fn is_address(text: &str) -> bool {
    is_ipv6(text) || name_and_port(text).is_some()
}

fn name_and_port(entry: &str) -> Option<(&str, &str)> {
    let (name, digits) = entry.rsplit_once(':')?;
    (!digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit())).then_some(())?;
    match name.strip_prefix('[').and_then(|name| name.strip_suffix(']')) {
        Some(inside) if is_ipv6(inside) || is_host_name(inside) => Some((inside, digits)),
        _ => is_host_name(name).then_some((name, digits)),
    }
}

fn is_ipv6(text: &str) -> bool {
    one_example(text).parse::<Ipv6Addr>().is_ok()
}

fn is_host_name(text: &str) -> bool {
    one_example(text).split('.').all(|label| {
        label.chars().all(|c| c.is_alphanumeric() || "-_".contains(c))
            && !label.starts_with('-')
            && label.ends_with(char::is_alphanumeric)
    })
}

/// The text with a digit in place of each range.
fn one_example(text: &str) -> String {
    let mut parts = text.split('[');
    let head = parts.next().into_iter();
    head.chain(parts.map(|part| part.split_once(']').map_or("[", |(_, rest)| rest))).join("0")
}

/// The names that an entry without a port stands for.
pub(super) fn expand(entry: &str, place: &Place) -> Result<Vec<String>, Diagnostic> {
    expand_ranges(entry).map_err(|why| {
        Diagnostic::unparsable(format!("bad host range: {why}"))
            .at(place)
            .with_hint("a range looks like `gpu[01:04]` or `gpu[01-04,07]`")
    })
}

pub(super) fn expand_ranges(entry: &str) -> Result<Vec<String>, String> {
    let mut parts = entry.split('[');
    let mut names = vec![parts.next().unwrap_or_default().to_owned()];
    for part in parts {
        let (inside, text) = part.split_once(']').ok_or("`[` has no `]`")?;
        if names[0].len() + inside.len().min(1) + text.len() > MAX_NAME_BYTES {
            return Err(format!("a name has at most {MAX_NAME_BYTES} characters"));
        }
        let items =
            if inside.contains(':') { ansible_range(inside)? } else { slurm_range(inside)? };
        if names.len() * items.len() > MAX_NAMES {
            return Err(too_many());
        }
        let pairs = names.iter().cartesian_product(&items);
        names = pairs.map(|(name, item)| format!("{name}{item}{text}")).collect();
    }
    if names[0].contains(']') {
        return Err("`]` has no `[`".into());
    }
    Ok(names)
}

fn too_many() -> String {
    format!("it has more than the limit of {MAX_NAMES} hosts")
}

fn slurm_range(inside: &str) -> Result<Vec<String>, String> {
    hostlist::expand(&format!("[{inside}]")).map_err(|error| Diagnostics::of(&error).to_string())
}

/// `01:10`, `a:f` or either with a step. Never empty.
fn ansible_range(inside: &str) -> Result<Vec<String>, String> {
    let (first, last, step) = match inside.split(':').collect_vec()[..] {
        [first, last] => (first, last, "1"),
        [first, last, step] => (first, last, step),
        _ => return Err("it has more than a start, an end and a step".into()),
    };
    let first = if first.is_empty() { "0" } else { first };
    let step = step.parse().ok().filter(|&step| step > 0).ok_or("its step must be 1 or more")?;
    let letter = |bound: &str| LETTERS.find(bound).filter(|_| bound.len() == 1);
    let number = |bound: &str| bound.parse::<usize>().ok().filter(|_| bound.len() <= 18);
    let letters = letter(first).zip(letter(last));
    let (low, high) = letters
        .or(number(first).zip(number(last)))
        .ok_or("its start and end must both be numbers, or both single letters")?;
    let width = if first.len() > 1 && first.starts_with('0') { first.len() } else { 0 };
    if width > 0 && last.len() != width {
        return Err(format!("{first} is padded with zeros, so {last} must be as long"));
    }
    if low > high {
        return Err("it runs backwards, and so names no host".into());
    }
    if (high - low) / step >= MAX_NAMES {
        return Err(too_many());
    }
    let item = |n: usize| match letters {
        Some(_) => LETTERS[n..=n].to_owned(),
        None => format!("{n:0width$}"),
    };
    Ok((low..=high).step_by(step).map(item).collect())
}
