//! Where the cluster's files are on a host.

use crate::slurm::File;

pub const MUNGE_KEY: &str = "/etc/munge/munge.key";
/// The key that a rotation is about to switch to.
pub const NEXT_MUNGE_KEY: &str = "/etc/munge/munge.key.next";
pub const ETC_HOSTS: &str = "/etc/hosts";

/// Names the configuration that a controller has. Its twin in the state folder names the one that
/// the state was saved under, and slurmctld starts only if they agree.
pub const STAMP: &str = "/etc/slurm/slurmforge-stamp";

pub const PYXIS: &str = "/etc/slurm/plugstack.conf.d/pyxis.conf";
/// Slurm runs every file that matches, so a site can put its own beside the GPU check.
pub const EPILOGS: &str = "/etc/slurm/epilog.d/*";

pub const SPOOL: &str = "/var/spool/slurmd";

pub const HOME: &str = "/var/lib/slurmforge";
/// On every host: a format version, the cluster that it belongs to, and `complete` once it is.
pub const MEMBER: &str = "/var/lib/slurmforge/member";
/// On every controller.
pub const RECORD: &str = "/var/lib/slurmforge/record.json";
pub const JOURNAL: &str = "/var/lib/slurmforge/journal.json";

pub const DATABASE_TUNING: [&str; 2] =
    ["/etc/mysql/mariadb.conf.d/90-slurm.cnf", "/etc/my.cnf.d/90-slurm.cnf"];

pub const LOGIN_RULES: &str = "/etc/ssh/slurmforge";
pub const SSSD: &str = "/etc/sssd/sssd.conf";

/// Each shows that an optional part has been set up on a host.
pub const TRACES: &[&str] = &[LOGIN_RULES, SSSD];

pub const fn of(file: File) -> &'static str {
    file.path()
}
