# What each job of a host needs, by distribution family.
packages_by_family:
  Debian:
    client: [slurm-client]
    headers: [libslurm-dev]
    controller: [slurmctld]
    dbd: [slurmdbd]
    compute: [slurmd]
    adopt: [libpam-slurm-adopt]
    munge: [munge]
    database: [mariadb-server]
    chrony: [chrony]
    logrotate: [logrotate]
  RedHat:
    client: [slurm]
    headers: [slurm-devel]
    controller: [slurm-slurmctld]
    dbd: [slurm-slurmdbd]
    compute: [slurm-slurmd]
    adopt: [slurm-pam_slurm]
    munge: [munge]
    database: [mariadb-server]
    chrony: [chrony]
    logrotate: [logrotate]

# Where `slurm_packages` has other names than the distribution.
packages_by_packaging:
  schedmd:
    Debian:
      client: [slurm-smd, slurm-smd-client]
      headers: [slurm-smd-dev]
      controller: [slurm-smd-slurmctld]
      dbd: [slurm-smd-slurmdbd]
      compute: [slurm-smd-slurmd]
      adopt: [slurm-smd-libpam-slurm-adopt]
  openhpc:
    RedHat:
      client: [slurm-ohpc]
      headers: [slurm-devel-ohpc]
      controller: [slurm-slurmctld-ohpc]
      dbd: [slurm-slurmdbd-ohpc]
      compute: [slurm-slurmd-ohpc]
      adopt: [slurm-pam_slurm-ohpc]

# A site's own names, for some of the jobs above.
package_names: {}
