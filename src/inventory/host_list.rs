//! Hosts as an admin types them, and as lines of an INI inventory.

use std::collections::HashMap;
use std::net::IpAddr;
use std::str::FromStr;

use anyhow::{Error, Result, bail};
use indexmap::IndexSet;
use itertools::Itertools;

use crate::diagnostic::Diagnostic;
use crate::slurm::hostlist;

/// A hostlist, in which a host may be `NAME=ADDRESS`.
#[derive(Clone, Default)]
pub struct Hosts {
    names: IndexSet<String>,
    addresses: Vec<(String, String)>,
}

impl FromStr for Hosts {
    type Err = Error;

    fn from_str(list: &str) -> Result<Self> {
        let mut hosts = Self::default();
        for item in hostlist::expand(list)? {
            let (name, address) =
                item.split_once('=').map_or((&*item, None), |(a, b)| (a, Some(b)));
            if name.parse::<IpAddr>().is_ok() {
                bail!("Slurm needs a name for {name}: write it as `node01={name}`");
            }
            if !hostlist::is_valid_node_name(name) {
                bail!("`{name}` cannot be a host's name: use letters, digits and hyphens");
            }
            if let Some(address) = address {
                if !is_address(address) {
                    bail!("`{address}` is neither an IP address nor a name in small letters");
                }
                hosts.addresses.push((name.into(), address.into()));
            }
            hosts.names.insert(name.into());
        }
        Ok(hosts)
    }
}

/// A name starts with a small letter, so that it is never read as a number or as `None`.
fn is_address(text: &str) -> bool {
    text.parse::<IpAddr>().is_ok()
        || (text.starts_with(|c: char| c.is_ascii_lowercase())
            && hostlist::is_valid_node_name(text))
}

/// Each host's address, whichever list has it.
pub fn addresses<'a>(lists: impl Iterator<Item = &'a Hosts>) -> Result<HashMap<&'a str, &'a str>> {
    let mut all = HashMap::new();
    for (name, address) in lists.flat_map(|hosts| &hosts.addresses) {
        if let Some(other) = all.insert(&**name, &**address).filter(|other| other != address) {
            bail!(Diagnostic::error(format!("{name} has two addresses, {other} and {address}")));
        }
    }
    Ok(all)
}

impl Hosts {
    pub fn of(name: Option<&str>) -> Self {
        Self { names: name.into_iter().map(Into::into).collect(), addresses: Vec::new() }
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.names.iter().map(String::as_str)
    }

    pub fn is_empty(&self) -> bool {
        self.names.is_empty()
    }

    /// With ranges that Ansible reads too. An address is taken, and so is written only once.
    pub fn lines(&self, addresses: &mut HashMap<&str, &str>) -> String {
        let entries = self.names().map(|name| (name, addresses.remove(name))).collect_vec();
        let runs = entries.chunk_by(|a, b| a.1.or(b.1).is_none());
        let lines = runs.flat_map(|run| match run {
            [(name, Some(address))] => vec![format!("{name} ansible_host={address}")],
            _ => ranges(run.iter().map(|(name, _)| *name)),
        });
        lines.map(|line| line + "\n").collect()
    }
}

/// The names in their order, with neighbours as Ansible's ranges, such as `gpu[01:04]`.
pub fn ranges<'a>(names: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    let runs = names.into_iter().map(|name| (name, name)).coalesce(|(first, last), (next, _)| {
        // Ansible wants both ends of a padded range to be as long.
        let fits = next.len() == first.len() || !matches!(split(first).1.as_bytes(), [b'0', _, ..]);
        if fits && follows(last, next) {
            Ok((first, next))
        } else {
            Err(((first, last), (next, next)))
        }
    });
    let spelled = runs.map(|(first, last)| {
        let ((prefix, low, domain), (_, high, _)) = (split(first), split(last));
        if first == last { first.into() } else { format!("{prefix}[{low}:{high}]{domain}") }
    });
    spelled.collect()
}

/// `gpu`, `07` and `.lab` for `gpu07.lab`.
fn split(name: &str) -> (&str, &str, &str) {
    let (short, domain) = name.split_at(name.find('.').unwrap_or(name.len()));
    let prefix = short.trim_end_matches(|c: char| c.is_ascii_digit());
    (prefix, &short[prefix.len()..], domain)
}

fn follows(first: &str, second: &str) -> bool {
    let ((prefix, number, domain), next) = (split(first), split(second));
    let after =
        number.parse::<u32>().ok().map(|it| format!("{:01$}", u64::from(it) + 1, number.len()));
    !prefix.is_empty() && after.is_some_and(|after| next == (prefix, &after, domain))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hostlists_become_ansibles_ranges() {
        for (list, lines) in [
            ("gpu[01-04,07]", "gpu[01:04]\ngpu07\n"),
            ("g[8-11].lab", "g[8:11].lab\n"),
            ("g[08-101]", "g[08:99]\ng[100:101]\n"),
            ("b2 b1, b2", "b2\nb1\n"),
            ("g[1-3],g1=192.0.2.1", "g1 ansible_host=192.0.2.1\ng[2:3]\n"),
        ] {
            let hosts: Hosts = list.parse().unwrap();
            assert_eq!(hosts.lines(&mut addresses([&hosts].into_iter()).unwrap()), lines);
        }
    }
}
