//! Slurm's major releases, and which upgrades lead from one to another.

use std::fmt;
use std::str::FromStr;

use crate::diagnostic::Diagnostic;

/// A major release, such as 24.11. Its point releases share their rules.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Release {
    year: u8,
    month: u8,
}

impl Release {
    pub const V22_05: Self = Self::new(22, 5);
    pub const V23_02: Self = Self::new(23, 2);
    pub const V23_11: Self = Self::new(23, 11);
    pub const V24_05: Self = Self::new(24, 5);
    pub const V24_11: Self = Self::new(24, 11);
    pub const V25_05: Self = Self::new(25, 5);
    pub const V25_11: Self = Self::new(25, 11);
    pub const V26_05: Self = Self::new(26, 5);

    /// The releases whose rules are known, oldest first. Newer ones get the rules of the last.
    pub const KNOWN: [Self; 8] = [
        Self::V22_05,
        Self::V23_02,
        Self::V23_11,
        Self::V24_05,
        Self::V24_11,
        Self::V25_05,
        Self::V25_11,
        Self::V26_05,
    ];
    pub const OLDEST: Self = Self::KNOWN[0];
    pub const NEWEST: Self = Self::KNOWN[Self::KNOWN.len() - 1];
    const EARLIER: [Self; 4] =
        [Self::new(19, 5), Self::new(20, 2), Self::new(20, 11), Self::new(21, 8)];

    const fn new(year: u8, month: u8) -> Self {
        Self { year, month }
    }

    /// Every release after this one. Those to come are due each May and November.
    fn successors(self) -> impl Iterator<Item = Self> {
        let years = Self::NEWEST.year..100;
        let coming = years.flat_map(|year| [Self::new(year, 5), Self::new(year, 11)]);
        (Self::EARLIER.into_iter().chain(Self::KNOWN))
            .chain(coming.filter(|&release| release > Self::NEWEST))
            .filter(move |&release| release > self)
    }

    /// Whether this release reads the state of `older`, and talks to its daemons.
    pub fn upgrades_directly_from(self, older: Self) -> bool {
        let window = if self >= Self::V24_11 { 3 } else { 2 };
        older <= self && older.successors().take_while(|&next| next < self).count() < window
    }

    /// The fewest upgrades that lead to `target`, which is the last. `None` for a downgrade.
    pub fn hops_to(self, target: Self) -> Option<Vec<Self>> {
        let mut hops = Vec::new();
        let mut at = self;
        while at != target {
            let ahead = at.successors().take_while(|&next| next < target).chain([target]);
            at = ahead.filter(|next| next.upgrades_directly_from(at)).max()?;
            hops.push(at);
        }
        Some(hops)
    }

    /// Reads `24.11`, `24.11.5`, `slurm-wlm 24.11.5` or `1:24.11.5-4`.
    fn read(text: &str) -> Option<Self> {
        let word = text.split_whitespace().next_back()?;
        let version = word.split_once(':').map_or(word, |(_epoch, version)| version);
        let mut parts = version.split(['.', '-', '~', '+']);
        let mut two_digits = || parts.next().filter(|part| part.len() == 2)?.parse().ok();
        let release = Self::new(two_digits()?, two_digits()?);
        let exists = match (Self::EARLIER[0]..=Self::NEWEST).contains(&release) {
            true => Self::EARLIER.contains(&release) || Self::KNOWN.contains(&release),
            false => (1..=12).contains(&release.month),
        };
        exists.then_some(release)
    }
}

impl FromStr for Release {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Self, Diagnostic> {
        Self::read(text).ok_or_else(|| {
            let known = itertools::join(Self::KNOWN, ", ");
            Diagnostic::error(format!("`{}` is not a Slurm release", text.trim()))
                .with_hint(format!("write one of {known}, or an exact version such as 24.11.5"))
        })
    }
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:02}.{:02}", self.year, self.month)
    }
}

impl serde::Serialize for Release {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> serde::Deserialize<'de> for Release {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use itertools::join;

    use super::*;

    #[test]
    fn versions_are_read_as_programs_and_packages_print_them() {
        for text in ["24.11", "24.11.5", "slurm-wlm 24.11.5\n", "1:24.11.5-4", "24.11.5-1.el9"] {
            assert_eq!(text.parse(), Ok(Release::V24_11), "{text}");
        }
        for text in ["", "24", "24.5", "24.12", "24.110", "27.13", "latest"] {
            assert!(text.parse::<Release>().is_err(), "{text}");
        }
    }

    #[test]
    fn direct_upgrades_match_the_upgrade_guide() {
        for (target, sources) in [
            ("22.05", "20.11 21.08"),
            ("23.02", "21.08 22.05"),
            ("23.11", "22.05 23.02"),
            ("24.05", "23.02 23.11"),
            ("24.11", "23.02 23.11 24.05"),
            ("25.05", "23.11 24.05 24.11"),
            ("26.05", "24.11 25.05 25.11"),
            ("26.11", "25.05 25.11 26.05"),
        ] {
            let target: Release = target.parse().unwrap();
            let all = Release::EARLIER.into_iter().chain(Release::KNOWN);
            let direct = all.filter(|&from| from != target && target.upgrades_directly_from(from));
            assert_eq!(join(direct, " "), sources);
        }
    }

    #[test]
    fn long_jumps_take_the_fewest_hops() {
        let hops = Release::V22_05.hops_to(Release::V26_05).unwrap();
        assert_eq!(join(hops, " "), "23.11 25.05 26.05");
        assert_eq!(Release::V24_11.hops_to(Release::V24_11), Some(vec![]));
        assert_eq!(Release::V24_11.hops_to(Release::V24_05), None);
    }
}
