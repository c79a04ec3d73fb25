//! The daemons whose starts and restarts the cluster layer decides.

use std::fmt;

use strum::{IntoStaticStr, VariantArray};

use super::paths;
use crate::slurm::{Daemons, File, site_files};

/// In the order in which they start.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Daemon {
    Munge,
    Database,
    Slurmdbd,
    Slurmctld,
    Slurmd,
}

impl Daemon {
    pub const ALL: [Self; 5] =
        [Self::Munge, Self::Database, Self::Slurmdbd, Self::Slurmctld, Self::Slurmd];

    pub fn unit(self) -> &'static str {
        match self {
            Self::Munge => "munge",
            Self::Database => "mariadb",
            Self::Slurmdbd => "slurmdbd",
            Self::Slurmctld => "slurmctld",
            Self::Slurmd => "slurmd",
        }
    }

    /// Whether it reads the file when it starts.
    pub fn reads(self, path: &str) -> bool {
        let name = path.strip_prefix(site_files::FOLDER).unwrap_or_default();
        let readers = match File::named(name) {
            Some(File::Slurmdbd) => Daemons::DBD,
            Some(_) => Daemons::CLUSTER,
            None => site_files::readers(name),
        };
        match self {
            Self::Munge => path == paths::MUNGE_KEY,
            Self::Database => paths::DATABASE_TUNING.contains(&path),
            Self::Slurmdbd => readers.dbd,
            Self::Slurmctld => readers.controllers,
            Self::Slurmd => readers.nodes,
        }
    }
}

impl fmt::Display for Daemon {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.unit())
    }
}

/// What can be done to a daemon. Each start returns once the daemon answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum Action {
    Enable,
    Start,
    /// As `Start`, for a controller with no state yet. Slurm would write some of it only after five
    /// minutes, and until then could neither take over without slurmdbd nor, in 26.05, start again.
    StartFirst,
    /// As `Start`, for a controller that is not to take control.
    StartStandby,
    Restart,
    RestartStandby,
    /// `scontrol reconfigure`, which the active controller passes on to every slurmd.
    Reconfigure,
    /// SIGHUP. Never for a standby: from 24.11 it forgets the cluster's id, and can then take over
    /// only while slurmdbd answers.
    Reload,
    /// Notes that a standby need not restart, since it reads slurm.conf again when it takes over.
    Defer,
    Stop,
    /// Stops it, and keeps it from starting at boot.
    Retire,
    /// Stops it, and keeps both a package and a reboot from starting it, until `Release`.
    Hold,
    Release,
    /// Stops a backup for the primary's sake. It starts again by itself if nobody starts it.
    StepAside,
    /// Has a backup take over from the primary, which stays down until it is enabled again.
    HandOver,
    /// Returns once slurmctld has sent slurmdbd the records that it has kept.
    AwaitBacklog,
    /// Starts slurmdbd with no time limit, since it has a database to convert.
    Convert,
    /// Fails unless it answers soon.
    Await,
}
