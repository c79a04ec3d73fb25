//! Where the cluster's files are on a host.

use crate::slurm::File;

pub const MUNGE_KEY: &str = "/etc/munge/munge.key";
/// The key that a rotation is about to switch to.
pub const NEXT_MUNGE_KEY: &str = "/etc/munge/munge.key.next";
pub const ETC_HOSTS: &str = "/etc/hosts";
/// cloud-init may write /etc/hosts anew from one of these at each boot.
pub const ETC_HOSTS_TEMPLATES: [&str; 2] =
    ["/etc/cloud/templates/hosts.debian.tmpl", "/etc/cloud/templates/hosts.redhat.tmpl"];

/// Names the configuration that a controller has. Its twin in the state folder names the one that
/// the state was saved under, and slurmctld starts only if they agree.
pub const STAMP: &str = "/etc/slurm/slurmforge-stamp";

/// Slurm runs every file that matches, so a site can put its own beside the GPU check.
pub const EPILOGS: &str = "/etc/slurm/epilog.d/*";

pub const SPOOL: &str = "/var/spool/slurmd";
pub const LOGS: &str = "/var/log/slurm";

pub const HOME: &str = "/var/lib/slurmforge";
/// On every host: a format version, the cluster that it belongs to, and `complete` once it is.
pub const MEMBER: &str = "/var/lib/slurmforge/member";
/// A format version, then the name of each of `slurm_files` that the host has been given.
pub const SITE_FILES: &str = "/var/lib/slurmforge/slurm-files";
/// On every controller.
pub const RECORD: &str = "/var/lib/slurmforge/record.json";
pub const JOURNAL: &str = "/var/lib/slurmforge/journal.json";

/// The builds of Slurm that a host keeps. apt reads them as an ordinary user.
pub const BUILDS: &str = "/var/lib/slurmforge-packages";

/// A folder for each version of Slurm that an upgrade has downloaded and unpacked.
pub const STAGED: &str = "/var/cache/slurmforge/staged";
/// While a host has a new Slurm's files, and its switch has not ended.
pub const UNFINISHED_SWITCH: &str = "/var/cache/slurmforge/staged/unfinished";
/// While a script that a run has left to itself changes the host's packages.
pub const PACKAGES_UNIT: &str = "/run/systemd/transient/slurmforge-packages.service";

/// The regular dumps of the database, on its host and on the one that keeps copies.
pub const DUMPS: &str = "/var/backups/slurm-accounting";
/// A dump that is about to be restored.
pub const INCOMING_DUMP: &str = "/var/lib/slurmforge/incoming.sql.gz";

pub const DATABASE_TUNING: [&str; 2] =
    ["/etc/mysql/mariadb.conf.d/90-slurm.cnf", "/etc/my.cnf.d/90-slurm.cnf"];

pub const LOGIN_RULES: &str = "/etc/ssh/slurmforge";
pub const SSSD: &str = "/etc/sssd/sssd.conf";

/// Each shows that an optional part has been set up on a host, or that an upgrade is at work there.
pub const TRACES: &[&str] = &[LOGIN_RULES, SSSD, STAGED, UNFINISHED_SWITCH, PACKAGES_UNIT];

pub const fn of(file: File) -> &'static str {
    file.path()
}
