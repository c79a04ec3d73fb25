# What each job of a host needs, by distribution family.
packages_by_family:
  Debian:
    client: [slurm-client]
    controller: [slurmctld]
    dbd: [slurmdbd]
    compute: [slurmd]
    munge: [munge]
    database: [mariadb-server]
    chrony: [chrony]
    nfs_client: [nfs-common]
    nfs_server: [nfs-kernel-server]
  RedHat:
    client: [slurm]
    controller: [slurm-slurmctld]
    dbd: [slurm-slurmdbd]
    compute: [slurm-slurmd]
    munge: [munge]
    database: [mariadb-server]
    chrony: [chrony]
    nfs_client: [nfs-utils]
    nfs_server: [nfs-utils]

# A site's own names, for some of the jobs above.
package_names: {}
