//! Host patterns: `gpu:&rack1:!drained`, wildcards, regular expressions and subscripts.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, bail};
use indexmap::IndexSet;
use itertools::Itertools;

use super::{Inventory, names};
use crate::diagnostic::Diagnostic;
use crate::vault::Vault;

const HOSTLIST_HINT: &str = "in a pattern, write a range of names with a dash: `gpu[01-04]`";

/// A file of thousands of wrong names has one cause, which its first few show.
const MAX_WARNINGS: usize = 20;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Selection {
    pub hosts: Vec<Arc<str>>,
    /// The parts of the pattern that name neither a host nor a group.
    pub unmatched: Vec<String>,
    /// A part that was read as a Slurm hostlist, and selects other hosts in Ansible.
    pub hostlist: Option<String>,
}

/// What `gpu[1]` is, if there is both a group `gpu` and a host `gpu1`.
#[derive(Clone, Copy, PartialEq)]
enum Brackets {
    /// The group's second host, as in Ansible.
    Subscript,
    /// That host, as in Slurm.
    Hostlist,
}

/// `None` if a term names nothing, which is not the same as naming an empty group.
type Matches<'a> = Option<Vec<&'a Arc<str>>>;

/// How one term was read.
struct Resolved<'a> {
    matches: Matches<'a>,
    /// Whether Ansible would select other hosts.
    is_slurms_alone: bool,
}

impl Inventory {
    /// The hosts of a pattern, in a play's order. Brackets that mean nothing to Ansible are Slurm's.
    pub fn select(&self, pattern: &str) -> Result<Selection> {
        self.evaluate(&terms(pattern)?, Brackets::Subscript)
    }

    /// As [`Self::select`], for `--limit`: `@FILE` also stands for the lines of that file.
    pub fn select_limit(&self, pattern: &str) -> Result<Selection> {
        self.evaluate(&with_files(terms(pattern)?)?, Brackets::Subscript)
    }

    /// As [`Self::select_limit`], where no playbook is involved and Slurm's reading comes first.
    pub fn select_nodes(&self, pattern: &str) -> Result<Selection> {
        self.evaluate(&with_files(terms(pattern)?)?, Brackets::Hostlist)
    }

    /// What to tell the admin about one of [`Selection::unmatched`].
    pub fn unmatched_warning(&self, term: &str) -> Diagnostic {
        let warning = Diagnostic::warning(format!("`{term}` matches no host or group"));
        match self.hostlist(term) {
            Some(_) => warning.with_hint(HOSTLIST_HINT),
            None => warning
                .suggesting(term, self.groups.keys().chain(self.hosts.keys()).map(|name| &**name)),
        }
    }

    /// An [`Self::unmatched_warning`] for each of the selection's first unmatched parts.
    pub fn unmatched_warnings(&self, selection: &Selection) -> impl Iterator<Item = Diagnostic> {
        selection.unmatched.iter().take(MAX_WARNINGS).map(|term| self.unmatched_warning(term))
    }

    /// Unions come first, then intersections and exclusions, whatever their order in the text.
    fn evaluate(&self, terms: &[String], brackets: Brackets) -> Result<Selection> {
        let (mut unmatched, mut hostlist) = (IndexSet::new(), None);
        let mut resolve = |term: &str, excludes| -> Result<Vec<&Arc<str>>> {
            let Resolved { matches, is_slurms_alone } = self.resolve(term, brackets, excludes)?;
            unmatched.extend(matches.is_none().then(|| term.to_owned()));
            if is_slurms_alone {
                hostlist = Some(term.to_owned());
            }
            Ok(matches.unwrap_or_default())
        };
        let (filters, unions): (Vec<_>, Vec<_>) =
            terms.iter().partition(|term| term.starts_with(['&', '!']));
        let mut hosts = IndexSet::new();
        if unions.is_empty() && !filters.is_empty() {
            hosts.extend(self.members("all"));
        }
        for term in unions {
            match self.hosts.get_key_value(term.as_str()) {
                Some((host, _)) => hosts.extend([host]),
                None => hosts.extend(resolve(term, false)?),
            }
        }
        let mut excluded = HashSet::new();
        for filter in filters {
            match filter.split_at(1) {
                (_, "") => {
                    bail!(Diagnostic::error(format!("`{filter}` needs a name right after it")))
                }
                ("!", term) => excluded.extend(resolve(term, true)?),
                (_, term) => {
                    let common: HashSet<_> = resolve(term, false)?.into_iter().collect();
                    hosts.retain(|host| common.contains(host));
                }
            }
        }
        let hosts = hosts.into_iter().filter(|host| !excluded.contains(host)).cloned().collect();
        Ok(Selection { hosts, unmatched: unmatched.into_iter().collect(), hostlist })
    }

    fn resolve(&self, term: &str, brackets: Brackets, excludes: bool) -> Result<Resolved<'_>> {
        let as_in_ansible = |matches| Resolved { matches, is_slurms_alone: false };
        let in_ansible = self.subscripted(term);
        let Some(listed) = self.hostlist(term) else { return in_ansible.map(as_in_ansible) };
        // `gpu[0:1]` is Ansible's own notation, so a group `gpu` has the first claim to it.
        let has_colon = term.contains(':');
        if has_colon && !is_padded(term) && !matches!(in_ansible, Ok(None)) {
            return in_ansible.map(as_in_ansible);
        }
        let differs = !matches!(&in_ansible, Ok(Some(found)) if are_same(found, &listed));
        let as_in_slurm = |listed| Resolved { matches: Some(listed), is_slurms_alone: differs };
        let is_slurms = !has_colon && (is_padded(term) || term.contains(','));
        if brackets == Brackets::Hostlist || is_slurms {
            return Ok(as_in_slurm(listed));
        }
        let found = in_ansible?;
        // Ansible's reading would work on hosts that the admin most likely meant to spare.
        if has_colon && differs && (found.is_some() || excludes) {
            let message = format!("to Ansible, `{term}` does not mean the hosts of that range");
            bail!(Diagnostic::error(message).with_hint(HOSTLIST_HINT));
        }
        let has_dash = term.split(['[', ']']).skip(1).step_by(2).any(|it| it.contains('-'));
        match found {
            Some(found) if has_dash && differs => bail!(ambiguous(term, &listed, &found)),
            None if !has_colon => Ok(as_in_slurm(listed)),
            found => Ok(as_in_ansible(found)),
        }
    }

    /// The hosts that the term names if its brackets are ranges.
    fn hostlist(&self, term: &str) -> Matches<'_> {
        let names = term.contains('[').then(|| names::expand_ranges(term).ok())??;
        let known =
            names.iter().filter_map(|name| Some(self.hosts.get_key_value(name.as_str())?.0));
        Some(known.collect_vec()).filter(|hosts| !hosts.is_empty())
    }

    fn subscripted(&self, term: &str) -> Result<Matches<'_>> {
        let Some((name, subscript)) = Subscript::split(term) else { return self.matches(term) };
        let Some(hosts) = self.matches(name)? else { return Ok(None) };
        Ok(Some(match subscript {
            Subscript::Span(first, last) => {
                hosts.into_iter().take(last.saturating_add(1)).skip(first).collect()
            }
            Subscript::One(_) if hosts.is_empty() => hosts,
            Subscript::One(index) => {
                let from_start = if index < 0 { index + hosts.len() as isize } else { index };
                let Some(&host) = usize::try_from(from_start).ok().and_then(|at| hosts.get(at))
                else {
                    let count = hosts.len();
                    bail!(Diagnostic::error(format!(
                        "there is no `{term}`: `{name}` has {count} hosts"
                    )));
                };
                vec![host]
            }
        }))
    }

    fn matches(&self, term: &str) -> Result<Matches<'_>> {
        if !term.starts_with('~') && !term.contains(['*', '?', '[']) {
            let host = self.host(term).map(|host| &host.name);
            return Ok(match self.group(term) {
                Some(_) => {
                    let namesake = host.filter(|_| term.contains('.'));
                    Some(self.members(term).iter().chain(namesake).collect())
                }
                None => host.map(|host| vec![host]),
            });
        }
        let is_match = matcher(term)?;
        let groups = self.groups.keys().filter(|name| is_match(name)).collect_vec();
        let members = groups.iter().flat_map(|group| self.members(group));
        let hosts = members.chain(self.hosts.keys().filter(|name| is_match(name))).collect_vec();
        Ok((!groups.is_empty() || !hosts.is_empty()).then_some(hosts))
    }
}

fn are_same(one: &[&Arc<str>], other: &[&Arc<str>]) -> bool {
    one.iter().sorted().eq(other.iter().sorted())
}

fn ambiguous(term: &str, in_slurm: &[&Arc<str>], in_ansible: &[&Arc<str>]) -> Diagnostic {
    let [first, second] = [in_slurm, in_ansible].map(|hosts| match hosts {
        [] => "no host".into(),
        [only] => only.to_string(),
        [first, .., last] => format!("{first} to {last}"),
    });
    Diagnostic::error(format!("`{term}` means {first} in Slurm, but {second} in Ansible"))
        .with_hint("give names a comma, as in `gpu[1,2-4]`, and positions a colon: `gpu[0:3]`")
}

/// Whether a bracket opens with a zero that pads a number, which no one writes in a subscript.
fn is_padded(term: &str) -> bool {
    term.split("[0").skip(1).any(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
}

enum Subscript {
    One(isize),
    /// Both ends are included.
    Span(usize, usize),
}

impl Subscript {
    fn split(term: &str) -> Option<(&str, Self)> {
        let (name, inside) = term.strip_suffix(']')?.rsplit_once('[')?;
        (!name.is_empty() && !name.starts_with('~') && !inside.contains('+')).then_some(())?;
        let subscript = match (inside.parse(), inside.split_once([':', '-'])) {
            (Ok(index), _) => Self::One(index),
            (_, Some((first, ""))) => Self::Span(first.parse().ok()?, usize::MAX),
            (_, Some((first, last))) => Self::Span(first.parse().ok()?, last.parse().ok()?),
            (_, None) => return None,
        };
        Some((name, subscript))
    }
}

/// A regular expression matches from the start of a name, a wildcard all of it.
fn matcher(term: &str) -> Result<impl Fn(&str) -> bool> {
    let expression = match term.strip_prefix('~') {
        Some(expression) => expression.to_owned(),
        None => wildcard_as_regex(term),
    };
    let regex = crate::pattern::Pattern::new(&expression)
        .map_err(|error| Diagnostic::error(format!("`{term}` is not a valid pattern: {error}")))?;
    Ok(move |name: &str| regex.matches_start(name).unwrap_or(false))
}

fn wildcard_as_regex(wildcard: &str) -> String {
    let mut regex = String::from("^");
    let mut characters = wildcard.chars();
    while let Some(c) = characters.next() {
        let class = characters.as_str().split_once(']').filter(|(class, _)| !class.is_empty());
        match (c, class) {
            ('*', _) => regex += ".*",
            ('?', _) => regex += ".",
            ('[', Some((class, rest))) => {
                let (not, class) = class.strip_prefix('!').map_or(("", class), |rest| ("^", rest));
                regex += &format!("[{not}{}]", class.split('-').map(regex::escape).join("-"));
                characters = rest.chars();
            }
            _ => regex += &regex::escape(c.encode_utf8(&mut [0; 4])),
        }
    }
    regex + "$"
}

/// Commas separate terms. Only in a pattern without any do colons and blanks.
fn terms(pattern: &str) -> Result<Vec<String>> {
    let by_comma = names::split(pattern, |c| c == ',').collect_vec();
    let terms = match by_comma[..] {
        [only] if only == pattern.trim() && !names::is_address(only) => {
            names::split(only, |c| c == ':' || c.is_whitespace()).collect()
        }
        _ => by_comma,
    };
    // To Ansible it means every host, which is what an unset shell variable must never select.
    if terms.is_empty() {
        bail!(Diagnostic::error("the host pattern is empty").with_hint("`all` selects every host"));
    }
    Ok(terms.into_iter().map(String::from).collect())
}

fn with_files(terms: Vec<String>) -> Result<Vec<String>> {
    let mut all = Vec::new();
    for term in terms {
        let Some(path) = term.strip_prefix('@') else {
            all.push(term);
            continue;
        };
        let source = Vault::default().read_source(Path::new(path))?;
        let lines = source.text().trim_start_matches('\u{feff}').lines().map(str::trim);
        all.extend(
            lines.filter(|line| !line.is_empty() && !line.starts_with('#')).map(String::from),
        );
    }
    Ok(all)
}
