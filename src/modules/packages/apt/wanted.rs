//! A package as a task names it, and whether the host has it.

use anyhow::{Context, Result, ensure};

use crate::host::{Command, Observed, Probe, Unknowable};
use crate::modules::packages::dpkg::{Deb, Debs, is_name};
use crate::modules::packages::version::compare_deb;
use crate::modules::packages::{has_wildcard, matches};

#[derive(Clone)]
pub struct Wanted {
    pub name: String,
    pub version: Version,
}

#[derive(Clone, PartialEq)]
pub enum Version {
    Any,
    Matching(String),
    AtLeast(String),
}

impl Wanted {
    pub fn parse(text: &str) -> Result<Self> {
        let (name, version) = match text.split_once('=') {
            None => (text, Version::Any),
            Some((name, version)) => {
                let version = version.trim().to_owned();
                let is_plain = |c: char| c.is_ascii_alphanumeric() || ".+-~:*?[]!".contains(c);
                let is_valid = !version.is_empty() && version.chars().all(is_plain);
                ensure!(is_valid && !version.ends_with('-'), "`{text}` has no valid version");
                match name.strip_suffix('>') {
                    Some(name) => (name, Version::AtLeast(version)),
                    None => (name, Version::Matching(version)),
                }
            }
        };
        let name = name.trim();
        ensure!(is_name(name), "`{text}` is none of NAME, NAME=VERSION and NAME>=VERSION");
        Ok(Self { name: name.into(), version })
    }

    pub fn fact(&self) -> Debs {
        Debs(self.name.clone())
    }

    pub fn accepts(&self, deb: &Deb) -> bool {
        match &self.version {
            Version::Any => true,
            Version::Matching(pattern) => matches(pattern, &deb.version),
            Version::AtLeast(least) => compare_deb(&deb.version, least).is_ge(),
        }
    }

    /// The packages on offer that a pattern stands for.
    pub fn expand(self, seen: &Observed) -> Result<Vec<Self>> {
        if !has_wildcard(&self.name) {
            return Ok(vec![self]);
        }
        let start = self.name.split(['*', '?', '[']).next().unwrap_or_default();
        let listing = seen.query(&Command::new(["apt-cache", "pkgnames", start]))?;
        let names = listing.check()?.text();
        let mut found: Vec<_> = (names.lines().filter(|name| matches(&self.name, name)))
            .map(|name| Self { name: name.into(), version: self.version.clone() })
            .collect();
        if found.is_empty() {
            seen.note_absence();
        }
        ensure!(!found.is_empty(), "No package(s) matching '{}' available", self.name);
        found.sort_by(|a, b| a.name.cmp(&b.name));
        seen.need(found.iter().map(|wanted| Probe::of(wanted.fact())))?;
        Ok(found)
    }

    /// As apt-get takes it.
    pub fn argument(&self, seen: &Observed) -> Result<String> {
        let name = &self.name;
        match &self.version {
            Version::Any => Ok(name.clone()),
            Version::Matching(pattern) => Ok(format!("{name}={pattern}")),
            Version::AtLeast(least) => {
                let policy = seen.query(&Command::new(["apt-cache", "policy", name]))?;
                let text = policy.text();
                let candidate = (text.lines().find_map(|line| line.strip_prefix("  Candidate: ")))
                    .filter(|version| *version != "(none)" && compare_deb(version, least).is_ge());
                if candidate.is_none() && seen.may_appear() {
                    return Err(Unknowable.into());
                }
                let candidate = candidate.with_context(|| {
                    format!("no available installation candidate for {name}>={least}")
                })?;
                Ok(format!("{name}={candidate}"))
            }
        }
    }
}
