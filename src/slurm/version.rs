//! A version of Slurm.

use std::fmt;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::Release;

/// A release (`24.11`) or an exact version (`24.11.5`).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Version {
    pub release: Release,
    pub patch: Option<u32>,
}

impl Version {
    /// As the inventory spells it.
    pub fn declared(text: &str) -> Option<Self> {
        Self::of_package(text).filter(|it| it.to_string() == text && it.release >= Release::OLDEST)
    }

    /// From a package's version, such as `1:24.11.5-4`.
    pub fn of_package(text: &str) -> Option<Self> {
        let upstream = text.rsplit(':').next()?.split(|c: char| c != '.' && !c.is_ascii_digit());
        let patch = upstream.take(1).flat_map(|it| it.split('.')).nth(2);
        Some(Self { release: text.parse().ok()?, patch: patch.and_then(|it| it.parse().ok()) })
    }

    pub fn any_of(release: Release) -> Self {
        Self { release, patch: None }
    }

    pub fn admits(self, exact: Self) -> bool {
        self.release == exact.release && self.patch.is_none_or(|patch| exact.patch == Some(patch))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.release, self.patch.iter().map(|it| format!(".{it}")).join(""))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_release_admits_its_own_versions_only() {
        let [release, exact] = ["24.11", "24.11.1"].map(|text| Version::declared(text).unwrap());
        let package = |text| Version::of_package(text).unwrap();
        assert!(release.admits(package("1:24.11.10-4")));
        assert!(exact.admits(package("24.11.1-1.el9")));
        assert!(!exact.admits(package("24.11.10-4")));
        assert!(!release.admits(package("24.05.1-1")));
    }

    #[test]
    fn what_is_no_version_is_refused() {
        for text in ["24.5", "24", "latest", "24.11.x", "20.11", "24.11; reboot"] {
            assert_eq!(Version::declared(text), None, "{text}");
        }
    }
}
