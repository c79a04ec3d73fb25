//! Every variable, in the order of `docs/variables.md`.

use super::Shape::*;
use super::{Definition, Shape};
use crate::cluster::model::book::keys::{OF_ASSOCIATION, OF_QOS};
use crate::slurm::File;
use crate::slurm::keys::Section;

const fn is(name: &'static str, shape: Shape, meaning: &'static str) -> Definition {
    Definition { name, shape, meaning }
}

const fn keys_of(file: File) -> Shape {
    SlurmKeys(Section::File(file), &[])
}

const TEXTS: Shape = List(&Text);

pub const VARIABLES: &[Definition] = &[
    // The cluster
    is("cluster_name", Text, "ClusterName. It cannot change later."),
    is("slurm_version", Text, "A release (24.11) or a version (24.11.5), installed and held"),
    is("slurm_state_dir", Text, "StateSaveLocation, which two controllers must both mount"),
    is("slurm_partitions", Named(&PARTITION), "The partitions, by name"),
    is("slurm_config", keys_of(File::Slurm), "Keys of slurm.conf, over the defaults"),
    is("slurm_cgroup_config", keys_of(File::Cgroup), "Keys of cgroup.conf, over the defaults"),
    is("slurmdbd_config", keys_of(File::Slurmdbd), "Keys of slurmdbd.conf, over the defaults"),
    is("slurm_extra_lines", EXTRA_LINES, "Lines that no other variable describes, by file"),
    is("slurm_imported", Flag, "Whether the cluster ran before slurmforge, which may take it over"),
    is("munge_key", Secret, "32 to 1,024 bytes in base64. Without it, a random key is made."),
    is("slurm_db_password", Secret, "slurmdbd's password for MariaDB. Without it, a random one."),
    is("slurm_db_buffer_pool_mb", Count, "The size of MariaDB's buffer pool, in MiB"),
    is("slurm_run_as", Text, "SlurmUser, the account of slurmctld and slurmdbd"),
    is("slurm_uid", Count, "The id of the slurm account on every host"),
    is("munge_uid", Count, "The id of the munge account, where it is created"),
    is("ntp_servers", TEXTS, "Time servers for chrony"),
    is("manage_etc_hosts", Flag, "Whether each host's /etc/hosts lists all members"),
    // Each host
    is("slurm_role", OneOf(&["primary", "backup"]), "A controller's rank"),
    is("slurm_controller_entry", Text, "A controller's SlurmctldHost, such as ctl01(192.0.2.1)"),
    is("gpu_type", Text, "The name of a node's GPUs in Slurm, such as a100"),
    is("gpus_per_node", Count, "How many GPUs a node has"),
    is("gpu_gres", Text, "A node's GPUs as Slurm writes them, such as gpu:a100:8"),
    is("cpus_per_node", Count, "How many CPUs a node has"),
    is("memory_mb", Count, "How much of a node's memory jobs may use, in MiB"),
    is("slurm_node_config", SlurmKeys(Section::Node, &[]), "Keys of the node's line"),
    is("slurm_gres_lines", List(&keys_of(File::Gres)), "The node's lines of gres.conf"),
    is("cluster_address", Text, "The host's address in /etc/hosts"),
    is("site_roles", TEXTS, "Your own roles, which run after the built-in ones"),
    is("package_names", Fields(PACKAGES), "Other packages in place of the usual ones"),
    // Package sources, GPUs and containers
    is("slurm_packages", OneOf(&["distribution", "schedmd", "openhpc", "none"]), "Whose they are"),
    is("slurm_repository", List(&REPOSITORY), "The repositories that have Slurm's packages"),
    is("nvidia_repository", MIRROR, "A mirror of NVIDIA's repository, or false to add none"),
    is("docker_repository", MIRROR, "A mirror of Docker's repository, or false to add none"),
    is("nvidia_driver_version", Text, "A version (580.95.05) or a branch (580) to install"),
    is("nvidia_kernel_modules", OneOf(&["open", "proprietary"]), "The driver's kernel modules"),
    is("nvidia_fabric_manager", Flag, "Whether Fabric Manager is installed with the driver"),
    is("nvidia_dcgm", Flag, "Whether DCGM and its exporter run"),
    is("cuda_version", Text, "The CUDA toolkit to install, such as 12.8 or 12.8.1"),
    is("mig_layout", Either(&[TEXTS, Named(&TEXTS)]), "MIG profiles, for every GPU or by number"),
    is("gpu_health_check", Flag, "Whether a lasting GPU fault drains the node"),
    is("gpu_health_interval", Count, "Seconds between checks of the GPUs"),
    is("pyxis_version", Text, "The pyxis to install, such as 0.20.0. It brings enroot along."),
    is("enroot_version", Text, "The enroot to install, such as 3.5.0"),
    is("enroot_data_dir", Text, "Where containers are unpacked"),
    is("enroot_config", Named(&Text), "Settings for enroot.conf"),
    is("enroot_url", Text, "The folder that has vVERSION/FILE for enroot's packages"),
    is("pyxis_url", Text, "The folder that has vVERSION.tar.gz for pyxis"),
    is("download_checksums", Either(&[Text, Named(&Text)]), "SHA-256 by file, or a list's URL"),
    is("docker_enabled", Flag, "Whether a login host gets Docker with Compose"),
    // People
    is("cluster_users", Named(&USER), "The users of every host, by name"),
    is("cluster_groups", Named(&GROUP), "The groups of every host, by name"),
    is("admin_ssh_keys", TEXTS, "Public keys that open admin_ssh_user on every host"),
    is("admin_ssh_user", Text, "The account that admin_ssh_keys open"),
    is("admin_users", TEXTS, "The users who may log in to every host"),
    is("admin_groups", TEXTS, "The groups whose members may log in to every host"),
    is("pam_slurm_adopt", Flag, "Whether users are kept off the nodes where they have no job"),
    is("login_ssh_sources", TEXTS, "The networks from which the login hosts accept logins"),
    is("login_undo_seconds", Count, "How long a host waits for a login under new login rules"),
    is("cluster_ldap", DIRECTORY, "The LDAP directory that has the users"),
    is("cluster_ldap_password", Secret, "The password of bind_dn"),
    is("slurm_accounts", Named(&ACCOUNT), "Slurm's accounts, by name"),
    is("slurm_qos", Named(&Limits(OF_QOS, &[])), "Slurm's qualities of service, by name"),
    // Storage
    is("shared_folders", Named(&SHARE), "The shared folders, by mount point"),
    is("nfs_clients", TEXTS, "Other networks that may mount the shared folders"),
    is("slurm_db_dumps", Either(&[Flag, DUMPS]), "Regular dumps of the accounting database"),
    is("slurm_db_phpmyadmin", Either(&[Flag, PHPMYADMIN]), "phpMyAdmin on the database's host"),
    is("ib_interface", Text, "A node's interface to the fabric, such as ib0"),
    is("ib_switch", Text, "A node's switch"),
    is("ib_switches", Named(&TEXTS), "The switches below each upper switch"),
    // Monitoring
    is("prometheus_retention", Text, "How long metrics are kept, such as 30d"),
    is("prometheus_alertmanagers", TEXTS, "Alertmanagers, each as host:port"),
    is("prometheus_listen", Text, "Prometheus's address and port. It asks for no password."),
    is("grafana_enabled", Flag, "Whether the monitoring hosts get Grafana"),
    is("grafana_version", Text, "The Grafana to install and hold"),
    is("grafana_repository", MIRROR, "A mirror of Grafana's repository, or false to add none"),
    is("node_exporter_unit", Text, "The node exporter's systemd unit"),
    is("node_exporter_program", Text, "The path of the node exporter"),
    is("slurm_log_rotation", Flag, "Whether logrotate is set up for Slurm's logs"),
];

const PARTITION: Shape =
    SlurmKeys(Section::Partition, &[is("hosts", TEXTS, "A host pattern or a hostlist")]);

const EXTRA_LINES: Shape = Fields(&[
    is("slurm.conf", TEXTS, "Such as a DownNodes line, or a second Prolog"),
    is("topology.conf", TEXTS, "Such as a BlockName line"),
]);

pub const PACKAGES: &[Definition] = &[
    is("client", TEXTS, "Slurm's commands"),
    is("headers", TEXTS, "Slurm's C headers"),
    is("controller", TEXTS, "slurmctld"),
    is("dbd", TEXTS, "slurmdbd"),
    is("compute", TEXTS, "slurmd"),
    is("adopt", TEXTS, "pam_slurm_adopt"),
    is("munge", TEXTS, "MUNGE"),
    is("database", TEXTS, "The MariaDB server"),
    is("chrony", TEXTS, "chrony"),
    is("logrotate", TEXTS, "logrotate"),
    is("kernel_headers", TEXTS, "The kernel's headers, for the driver"),
    is("nvidia_driver", TEXTS, "NVIDIA's driver"),
    is("fabric_manager", TEXTS, "Fabric Manager"),
    is("dcgm", TEXTS, "DCGM and its exporter"),
    is("cuda", TEXTS, "The CUDA toolkit"),
    is("container_toolkit", TEXTS, "NVIDIA's Container Toolkit"),
    is("enroot_needs", TEXTS, "What enroot depends on"),
    is("compiler", TEXTS, "What builds pyxis"),
    is("docker", TEXTS, "Docker and Compose"),
    is("sssd", TEXTS, "sssd, with LDAP"),
    is("nfs_client", TEXTS, "The NFS client"),
    is("nfs_server", TEXTS, "The NFS server"),
    is("phpmyadmin", TEXTS, "phpMyAdmin and PHP"),
    is("node_exporter", TEXTS, "Prometheus's node exporter"),
    is("prometheus", TEXTS, "Prometheus"),
    is("grafana", TEXTS, "Grafana"),
];

const REPOSITORY: Shape = Fields(&[
    is("url", Text, "https:, http: or file:, without a password"),
    is("key", Text, "The signing key's URL, or the armored key itself"),
    is("fingerprint", Text, "The only key that is accepted"),
    is("suite", Text, "For apt, unless the repository is flat"),
    is("components", TEXTS, "For apt, unless the repository is flat"),
]);

const MIRROR: Shape = Either(&[Flag, REPOSITORY]);

const USER: Shape = Fields(&[
    is("uid", Count, "The id of the user, and of their own group"),
    is("full_name", Text, "The user's name in full"),
    is("groups", TEXTS, "The user's other groups"),
    is("ssh_keys", TEXTS, "The public keys that open the account"),
    is("account", Text, "The user's default account in Slurm"),
    is("locked", Flag, "Whether the user is kept from logging in"),
]);

const GROUP: Shape = Fields(&[is("gid", Count, "The id of the group")]);

const DIRECTORY: Shape = Fields(&[
    is("uri", TEXTS, "Each server, such as ldaps://ldap.example.org"),
    is("base", Text, "The search base"),
    is("bind_dn", Text, "The account to bind with"),
    is("tls", Flag, "Whether an ldap: connection starts TLS"),
    is("ca_certificate", Text, "The CA's certificate, in PEM"),
    is("allowed_groups", TEXTS, "The only groups whose members may log in"),
    is("sssd", Named(&Text), "More keys for sssd's domain"),
]);

const ACCOUNT: Shape = Limits(
    OF_ASSOCIATION,
    &[
        is("parent", Text, "The account above this one"),
        is("users", Either(&[TEXTS, Named(&Limits(OF_ASSOCIATION, &[]))]), "Its users"),
    ],
);

const SHARE: Shape = Fields(&[
    is("server", Text, "The member of nfs_servers that exports it"),
    is("path", Text, "The folder on that server"),
    is("group", Text, "The one of cluster_groups that alone may use it"),
    is("source", Text, "What to mount, as in fstab, in place of a server of the cluster"),
    is("type", Text, "The source's type of filesystem"),
    is("options", TEXTS, "More mount options"),
    is("hosts", TEXTS, "A pattern of the hosts that mount it"),
]);

const DUMPS: Shape = Fields(&[
    is("schedule", Text, "When, as systemd's OnCalendar reads it"),
    is("keep", Count, "How many dumps are kept"),
    is("copy_to", Text, "Another host, which gets a copy of each"),
    is("ssh_port", Count, "That host's SSH port"),
]);

const PHPMYADMIN: Shape = Fields(&[is("port", Count, "The port that it listens on")]);
