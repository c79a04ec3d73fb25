//! Works out what to ask of dnf.

use anyhow::{Context, Result, ensure};
use itertools::Itertools;

use super::Dnf;
use crate::event::Verb;
use crate::host::{Command, Observed, Probe, Unknowable};
use crate::modules::packages::rpm::{self, FORMAT, Rpm, Rpms, comparison};
use crate::modules::packages::version::compare_rpm;
use crate::modules::packages::{PackageState, has_wildcard, is_url, matches};

/// One run of dnf.
pub struct Job {
    pub verb: &'static str,
    pub specs: Vec<String>,
    /// Those of the specifications that are sure to change the host, and how.
    pub certain: Vec<(Verb, String)>,
    /// One of them may name an older version of what is installed.
    pub may_downgrade: bool,
}

impl Job {
    fn new(verb: &'static str) -> Self {
        Self { verb, specs: Vec::new(), certain: Vec::new(), may_downgrade: false }
    }

    fn add(&mut self, spec: &str, certain: Option<Verb>) {
        self.specs.push(spec.into());
        self.certain.extend(certain.map(|verb| (verb, spec.to_owned())));
    }

    /// None if the host is as wanted. Only `latest` for both missing and installed packages
    /// gives two.
    pub fn all(dnf: &Dnf, seen: &Observed) -> Result<Vec<Self>> {
        let specs = dnf.specs();
        let is_latest = dnf.state == PackageState::Latest;
        if specs.is_empty() {
            return Ok(dnf.autoremove.then(|| Self::new("autoremove")).into_iter().collect());
        } else if is_latest && specs == ["*"] {
            return Ok(vec![Self::new("upgrade")]);
        }
        let mut unmatched = Vec::new();
        for &spec in specs.iter().filter(|spec| may_be_provided(spec)) {
            if !dnf.installed(spec, seen)?.iter().any(|rpm| rpm.fits(spec)) {
                unmatched.push(Probe::query(dnf.providers(spec)));
            }
        }
        seen.need(unmatched)?;

        let [mut install, mut upgrade, mut remove] =
            ["install", "upgrade", "remove"].map(Self::new);
        for spec in specs {
            let presence = Presence::of(dnf, spec, seen)?;
            match (dnf.state, presence) {
                (PackageState::Absent, Presence::Missing | Presence::OtherVersion) => {}
                (PackageState::Absent, Presence::Unknown) => remove.add(spec, None),
                (PackageState::Absent, _) => remove.add(spec, Some(Verb::Remove)),
                (_, Presence::Installed | Presence::Newer) if !is_latest || is_file(spec) => {}
                (_, Presence::Installed | Presence::Newer) => upgrade.add(spec, None),
                (_, Presence::Missing) if is_latest && dnf.update_only => {}
                (_, Presence::Missing) => install.add(spec, Some(Verb::Add)),
                (_, Presence::OtherVersion) => {
                    install.add(spec, Some(Verb::Modify));
                    install.may_downgrade = true;
                }
                (_, Presence::Partly | Presence::Unknown) => {
                    if !(is_latest && dnf.update_only) {
                        install.add(spec, None);
                        install.may_downgrade |= is_url(spec);
                    }
                    if is_latest && !is_url(spec) {
                        upgrade.add(spec, None);
                    }
                }
            }
        }
        Ok([install, upgrade, remove].into_iter().filter(|job| !job.specs.is_empty()).collect())
    }
}

#[derive(Clone, Copy)]
enum Presence {
    Installed,
    /// A later version than the file's, which may not be replaced.
    Newer,
    OtherVersion,
    /// Some of the packages that a pattern of names stands for.
    Partly,
    Missing,
    /// Only dnf can tell, as for a group or a URL.
    Unknown,
}

impl Presence {
    fn of(dnf: &Dnf, spec: &str, seen: &Observed) -> Result<Self> {
        if spec.starts_with('@') || is_url(spec) {
            return Ok(Self::Unknown);
        } else if is_file(spec) {
            return Self::of_file(dnf, spec, seen);
        }
        let related = dnf.installed(spec, seen)?;
        Ok(match related.iter().find(|rpm| rpm.fits(spec)) {
            Some(rpm) if has_wildcard(spec) && matches(spec, &rpm.name) && !rpm.arch.is_empty() => {
                Self::Partly
            }
            Some(_) => Self::Installed,
            None if may_be_provided(spec) && dnf.is_provided(spec, seen)? => Self::Installed,
            None if related.is_empty() => Self::Missing,
            None => Self::OtherVersion,
        })
    }

    fn of_file(dnf: &Dnf, path: &str, seen: &Observed) -> Result<Self> {
        let is_planned = seen.stat(path)?.is_some_and(|file| file.inode == 0);
        ensure!(!(seen.is_plan() && is_planned), Unknowable);
        let read = Command::new(["rpm", "-qp", "--nosignature", "--qf", FORMAT, "--", path]);
        let output = seen.query(&read)?;
        let file = Rpm::parse(output.text().trim_end())
            .with_context(|| format!("cannot read {path}: {}", output.complaint()))?;
        let installed = dnf.installed(&file.name, seen)?;
        let orders: Vec<_> = (installed.iter().filter(|rpm| rpm.name == file.name))
            .map(|rpm| compare_rpm(&rpm.evr(), &file.evr()))
            .collect();
        Ok(match orders.iter().max() {
            None => Self::Missing,
            _ if orders.iter().any(|order| order.is_eq()) => Self::Installed,
            Some(order) if order.is_gt() && !dnf.allow_downgrade => Self::Newer,
            Some(_) => Self::OtherVersion,
        })
    }
}

pub fn is_file(spec: &str) -> bool {
    spec.ends_with(".rpm")
}

fn may_be_provided(spec: &str) -> bool {
    let is_special = spec.starts_with('@') || is_url(spec) || is_file(spec);
    !is_special && !has_wildcard(spec) && comparison(spec).is_none()
}

/// A plan records a package under its name alone, while a specification may have a version too.
fn as_planned(fact: &Rpms, seen: &Observed) -> Result<Vec<Rpm>> {
    let found = seen.get(fact)?;
    if !seen.may_appear() {
        return Ok(found);
    }
    let names = found.into_iter().map(|rpm| Rpms(rpm.name)).unique().collect_vec();
    seen.need(names.iter().cloned().map(Probe::of))?;
    let planned: Vec<_> = names.iter().map(|name| seen.get(name)).flatten_ok().try_collect()?;
    Ok(fact.select(&planned))
}

impl Dnf {
    pub(super) fn probes_for(&self, spec: &str) -> Vec<Probe> {
        let listing = match self.root() {
            Some(root) => Probe::query(rpm::list(Some(root))),
            None => Probe::of(Rpms(spec.into())),
        };
        let is_capability = may_be_provided(spec) && spec.contains(['/', '(']);
        [listing]
            .into_iter()
            .chain(is_capability.then(|| Probe::query(self.providers(spec))))
            .collect()
    }

    fn installed(&self, spec: &str, seen: &Observed) -> Result<Vec<Rpm>> {
        let fact = Rpms(spec.into());
        let Some(root) = self.root() else { return as_planned(&fact, seen) };
        let listing = seen.query(&rpm::list(Some(root)))?;
        Ok(fact.select(&listing.text().lines().filter_map(Rpm::parse).collect::<Vec<_>>()))
    }

    pub(super) fn providers(&self, spec: &str) -> Command {
        let root = self.root().map(|root| format!("--root={root}"));
        Command::new(["rpm", "-q", "--qf", FORMAT, "--whatprovides"]).args(root).args(["--", spec])
    }

    fn is_provided(&self, spec: &str, seen: &Observed) -> Result<bool> {
        // dnf removes by name or file, but not by another capability.
        if self.state == PackageState::Absent && !spec.starts_with('/') {
            return Ok(false);
        }
        let output = seen.query(&self.providers(spec))?;
        // A package that provides its own name is not listed if the plan has removed it.
        Ok(output.text().lines().filter_map(Rpm::parse).any(|rpm| !rpm.fits(spec)))
    }
}
