//! Which part of `facts.sh` each fact comes from, so that a `filter` saves the others.

/// What costs a host a process, or many files.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Part {
    /// Always gathered, as are the names of the files behind `local`.
    System,
    Settings,
    Python,
    Date,
    User,
    Names,
    Environment,
    Memory,
    Hardware,
    Network,
}

/// Each part's name in `facts.sh`, and its facts without their `ansible_`.
const PARTS: [(Part, &str, &str); 10] = [
    (
        Part::System,
        "system",
        "architecture distribution distribution_major_version distribution_minor_version \
         distribution_release distribution_version hostname kernel local lsb machine nodename \
         os_family pkg_mgr service_mgr system userspace_architecture userspace_bits",
    ),
    (
        Part::Settings,
        "settings",
        "apparmor cmdline dns effective_group_id effective_user_id fips is_chroot kernel_version \
         loadavg machine_id proc_cmdline real_group_id real_user_id selinux virtualization_role \
         virtualization_type",
    ),
    (Part::Python, "python", "python python_version"),
    (Part::Date, "date", "date_time"),
    (Part::User, "user", "user_dir user_gecos user_gid user_id user_shell user_uid"),
    (Part::Names, "names", "domain fqdn"),
    (Part::Environment, "environment", "env"),
    (Part::Memory, "memory", "memfree_mb memory_mb memtotal_mb swapfree_mb swaptotal_mb"),
    (
        Part::Hardware,
        "hardware",
        "devices flags mounts processor processor_cores processor_count processor_nproc \
         processor_threads_per_core processor_vcpus product_name system_vendor uptime_seconds",
    ),
    (
        Part::Network,
        "network",
        "all_ipv4_addresses all_ipv6_addresses default_ipv4 default_ipv6 interfaces",
    ),
];

impl Part {
    pub fn all() -> impl Iterator<Item = Self> {
        PARTS.into_iter().map(|(part, ..)| part)
    }

    /// `None` for a name that is not listed, such as an interface's. Any part may have it.
    pub fn of(fact: &str) -> Option<Self> {
        let fact = fact.strip_prefix("ansible_").unwrap_or(fact);
        let has = |facts: &str| facts.split(' ').any(|name| name == fact);
        PARTS.into_iter().find(|(.., facts)| has(facts)).map(|(part, ..)| part)
    }

    pub fn name(self) -> &'static str {
        PARTS[self as usize].1
    }
}
