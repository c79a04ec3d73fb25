//! The builds of Slurm that a host keeps, from the output of `builds.sh`.

use std::fmt;

use crate::cluster::basics::Version;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Build {
    /// The system and the architecture, such as `ubuntu22.04-x86_64`.
    pub platform: String,
    pub version: Version,
}

pub struct Builds<'a> {
    pub platform: &'a str,
    pub room_mb: u64,
    /// What a build needs, and the host's repositories lack.
    pub unmet_needs: Vec<&'a str>,
    /// Its packages of Slurm that a build has no successor for.
    pub strays: Vec<&'a str>,
    kept: Vec<&'a str>,
}

impl fmt::Display for Build {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.platform, self.version)
    }
}

impl<'a> Builds<'a> {
    pub fn parse(output: &'a str) -> Option<Self> {
        let after = |word| output.lines().filter_map(move |line| line.strip_prefix(word));
        Some(Self {
            platform: after("platform ").next()?,
            room_mb: after("room ").next()?.parse().ok()?,
            unmet_needs: after("lacks ").collect(),
            strays: after("stray ").collect(),
            kept: after("has ").collect(),
        })
    }

    pub fn has(&self, build: &Build) -> bool {
        self.kept.contains(&&*build.to_string())
    }
}
