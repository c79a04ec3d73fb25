//! The digest of a file on the host.

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Deserializer, de};

use crate::host::{CHECKSUM_PATIENCE, Command, Metadata, Observed, Probe, Unknowable};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Algorithm {
    pub name: &'static str,
    /// The length of a digest in hexadecimal.
    pub digits: usize,
}

const SHA1: Algorithm = Algorithm { name: "sha1", digits: 40 };
const ALL: [Algorithm; 6] = [
    Algorithm { name: "md5", digits: 32 },
    SHA1,
    Algorithm { name: "sha224", digits: 56 },
    Algorithm { name: "sha256", digits: 64 },
    Algorithm { name: "sha384", digits: 96 },
    Algorithm { name: "sha512", digits: 128 },
];

impl Default for Algorithm {
    fn default() -> Self {
        SHA1
    }
}

impl Algorithm {
    pub fn named(name: &str) -> Result<Self> {
        let known = ALL.into_iter().find(|it| it.name.eq_ignore_ascii_case(name.trim()));
        known.with_context(|| {
            format!("a checksum's algorithm is one of {}", ALL.map(|it| it.name).join(", "))
        })
    }

    /// Its output starts with the digest.
    pub fn command(self, path: &str) -> Command {
        Command::script(include_str!("scripts/digest.sh"), [self.name, path])
            .patience(CHECKSUM_PATIENCE)
    }

    /// What [`Algorithm::digest`] reads.
    pub fn probe(self, path: &str) -> Probe {
        if self == SHA1 { Probe::checksum(path) } else { Probe::query(self.command(path)) }
    }

    pub fn digest(self, seen: &Observed, path: &str, file: &Metadata) -> Result<Option<String>> {
        if self == SHA1 {
            return seen.checksum(path);
        }
        // A plan knows only the SHA-1 of what it would write.
        ensure!(file.inode != 0, Unknowable);
        let output = seen.query(&self.command(path))?;
        Ok(output.check()?.text().split(' ').next().map(String::from))
    }
}

impl<'de> Deserialize<'de> for Algorithm {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::named(&String::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}
