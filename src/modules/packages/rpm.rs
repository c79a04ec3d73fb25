//! What rpm knows about packages, and the ways in which dnf names them.

use std::cmp::Ordering;

use anyhow::Result;
use itertools::Itertools;

use super::matches;
use super::version::compare_rpm;
use crate::host::{Command, Fact, Output};

pub const FORMAT: &str = r"%{NAME} %{EPOCHNUM} %{VERSION} %{RELEASE} %{ARCH}\n";

/// The installed packages that a specification names, in whatever version.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Rpms(pub String);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Rpm {
    pub name: String,
    pub epoch: String,
    pub version: String,
    pub release: String,
    pub arch: String,
}

impl Rpm {
    /// From a line in [`FORMAT`].
    pub fn parse(line: &str) -> Option<Self> {
        let fields = line.split(' ').map(String::from).collect_array()?;
        let [name, epoch, version, release, arch] = fields;
        epoch.parse::<u32>().is_ok().then_some(Self { name, epoch, version, release, arch })
    }

    pub fn evr(&self) -> String {
        format!("{}:{}-{}", self.epoch, self.version, self.release)
    }

    /// Whether it is what `NAME[-[EPOCH:]VERSION[-RELEASE]][.ARCH]` or `NAME >= VERSION` asks for.
    pub fn fits(&self, spec: &str) -> bool {
        let Self { name, epoch, version, release, arch } = self;
        if let Some((wanted, operator, bound)) = comparison(spec) {
            let order = compare_rpm(&self.evr(), bound);
            let sign = match order {
                Ordering::Less => '<',
                Ordering::Equal => '=',
                Ordering::Greater => '>',
            };
            return wanted == name && operator.contains(sign);
        }
        // Most packages are ruled out here, before any text is built.
        let start = spec.split(['*', '?', '[']).next().unwrap_or_default();
        if !start.starts_with(name) && !name.starts_with(start) {
            return false;
        }
        let versions = [version.clone(), format!("{epoch}:{version}")];
        let versioned = versions.iter().flat_map(|version| {
            [format!("{name}-{version}"), format!("{name}-{version}-{release}")]
        });
        let mut forms = versioned.chain([name.clone()]);
        forms.any(|form| matches(spec, &form) || matches(spec, &format!("{form}.{arch}")))
    }

    /// Whether the specification may name another version of it. Only the repositories can tell:
    /// `cuda-12-4` is a package of its own.
    pub fn may_be_meant_by(&self, spec: &str) -> bool {
        let version = spec.strip_prefix(&self.name).and_then(|rest| rest.strip_prefix('-'));
        version.is_some_and(|version| version.starts_with(|c: char| c.is_ascii_digit()))
            || comparison(spec).is_some_and(|(name, ..)| name == self.name)
    }
}

/// The name, operator and version of `slurm >= 24.11`.
pub fn comparison(spec: &str) -> Option<(&str, &str, &str)> {
    let signs = ['<', '=', '>'];
    let (name, rest) = spec.split_at(spec.find(signs)?);
    let version = rest.trim_start_matches(signs);
    Some((name.trim(), &rest[..rest.len() - version.len()], version.trim()))
}

pub fn list(root: Option<&str>) -> Command {
    Command::script(include_str!("scripts/rpm_list.sh"), root.map(|root| format!("--root={root}")))
}

impl Fact for Rpms {
    type Answer = Vec<Rpm>;

    fn command(_keys: &[Self]) -> Command {
        list(None)
    }

    fn parse(keys: &[Self], output: &Output) -> Result<Vec<Vec<Rpm>>> {
        let all: Vec<_> = output.check()?.text().lines().filter_map(Rpm::parse).collect();
        Ok(keys.iter().map(|key| key.select(&all)).collect())
    }

    fn is_absent(answer: &Vec<Rpm>) -> bool {
        answer.is_empty()
    }
}

impl Rpms {
    pub fn select(&self, all: &[Rpm]) -> Vec<Rpm> {
        all.iter()
            .filter(|rpm| rpm.fits(&self.0) || rpm.may_be_meant_by(&self.0))
            .cloned()
            .collect()
    }
}
