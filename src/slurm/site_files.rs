//! The files that a site gives to Slurm, besides the five that describe the cluster.

/// What else Slurm reads from beside slurm.conf.
pub const BESIDE_SLURM_CONF: [&str; 17] = [
    "acct_gather.conf",
    "burst_buffer.conf",
    "burst_buffer.lua",
    "cli_filter.lua",
    "helpers.conf",
    "job_container.conf",
    "job_submit.lua",
    "knl_generic.conf",
    "mpi.conf",
    "namespace.yaml",
    "oci.conf",
    "plugstack.conf",
    "resources.yaml",
    "scrun.lua",
    "slurm.jwks",
    "slurm.key",
    "topology.yaml",
];

/// Whether a setting of slurm.conf names a program or a file that does not come with the system.
pub fn is_named_by(key: &str, value: &str) -> bool {
    let names_file =
        ["Prolog", "Epilog", "Prog", "PlugStackConfig"].iter().any(|it| key.contains(it));
    let is_of_system =
        ["/bin/", "/sbin/", "/usr/bin/", "/usr/sbin/"].iter().any(|it| value.starts_with(it));
    names_file && value.starts_with('/') && !is_of_system
}
