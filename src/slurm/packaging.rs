//! Who has packaged Slurm.

use std::fmt;

/// The packages that a build from source needs, for apt and for dnf.
pub const BUILD_NEEDS: [&str; 2] = [
    "gcc make libc6-dev dpkg-dev bzip2 pkg-config python3 libmunge-dev libpam0g-dev libreadline-dev \
     libmariadb-dev liblua5.3-dev libhwloc-dev libnuma-dev libdbus-1-dev libjson-c-dev libyaml-dev \
     libjwt-dev libpmix-dev libcurl4-openssl-dev liblz4-dev libhttp-parser-dev",
    "gcc make glibc-devel rpm-build createrepo_c bzip2 tar pkgconf-pkg-config python3 perl-interpreter \
     munge-devel pam-devel readline-devel mariadb-connector-c-devel lua-devel hwloc-devel \
     numactl-devel dbus-devel json-c-devel libyaml-devel libjwt-devel pmix-devel libcurl-devel lz4-devel",
];

/// Whose names Slurm's packages have.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Packaging {
    #[default]
    Distribution,
    SchedMd,
    OpenHpc,
    /// slurmforge builds it, under SchedMD's names.
    Source,
    /// The site installs Slurm itself.
    Unpackaged,
}

impl Packaging {
    pub const ALL: [Self; 5] =
        [Self::Distribution, Self::SchedMd, Self::OpenHpc, Self::Source, Self::Unpackaged];

    pub fn name(self) -> &'static str {
        match self {
            Self::Distribution => "distribution",
            Self::SchedMd => "schedmd",
            Self::OpenHpc => "openhpc",
            Self::Source => "source",
            Self::Unpackaged => "none",
        }
    }

    /// The package that has slurmd, for apt and for dnf.
    pub fn slurmd_packages(self) -> [&'static str; 2] {
        match self {
            Self::Distribution | Self::Unpackaged => ["slurmd", "slurm-slurmd"],
            Self::SchedMd | Self::Source => ["slurm-smd-slurmd", "slurm-slurmd"],
            Self::OpenHpc => ["slurm-slurmd-ohpc"; 2],
        }
    }
}

impl fmt::Display for Packaging {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
