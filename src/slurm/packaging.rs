//! Who has packaged Slurm.

use std::fmt;

/// Whose names Slurm's packages have.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Packaging {
    #[default]
    Distribution,
    SchedMd,
    OpenHpc,
    /// The site installs Slurm itself, as from source.
    Unpackaged,
}

impl Packaging {
    pub const ALL: [Self; 4] = [Self::Distribution, Self::SchedMd, Self::OpenHpc, Self::Unpackaged];

    pub fn name(self) -> &'static str {
        match self {
            Self::Distribution => "distribution",
            Self::SchedMd => "schedmd",
            Self::OpenHpc => "openhpc",
            Self::Unpackaged => "none",
        }
    }

    /// The package that has slurmd, for apt and for dnf.
    pub fn slurmd_packages(self) -> [&'static str; 2] {
        match self {
            Self::Distribution | Self::Unpackaged => ["slurmd", "slurm-slurmd"],
            Self::SchedMd => ["slurm-smd-slurmd", "slurm-slurmd"],
            Self::OpenHpc => ["slurm-slurmd-ohpc"; 2],
        }
    }
}

impl fmt::Display for Packaging {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
