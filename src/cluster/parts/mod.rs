//! The platform's parts. Each file has one part's variables, its roles, and what those are told.

mod base;
mod boot;
pub mod clock;
pub mod containers;
pub mod docker;
pub mod downloads;
mod dumps;
pub mod fabric;
pub mod firewall;
pub mod gpu_health;
mod imex;
mod log_rotation;
mod logins;
mod mig;
pub mod monitoring;
pub mod nvidia;
pub mod packages;
mod phpmyadmin;
pub mod roles;
mod selinux;
mod slurm;
pub mod slurm_source;
pub mod storage;
#[cfg(test)]
pub mod testing;
#[cfg(test)]
mod tests;
mod texts;
mod users;
pub mod variables;

use anyhow::Result;

use self::roles::{HostView, Role};
pub use self::texts::Texts;
use crate::cluster::model::{Cluster, Definitions, Duty};
use crate::diagnostic::Diagnostics;
use crate::value::Value;
use crate::variables::{Reading, Sources};

/// In the order in which they are read, and in which their roles run.
const PARTS: &[Part] = &[
    base::PART,
    packages::PART,
    slurm_source::PART,
    clock::PART,
    firewall::PART,
    // Before the users, whose homes a mount would otherwise hide.
    storage::PART,
    users::PART,
    // Before the logins, whose rules it would otherwise turn against every user.
    selinux::PART,
    logins::PART,
    slurm::PART,
    boot::PART,
    nvidia::PART,
    imex::PART,
    mig::PART,
    gpu_health::PART,
    containers::PART,
    docker::PART,
    fabric::PART,
    log_rotation::PART,
    dumps::PART,
    phpmyadmin::PART,
    monitoring::PART,
];

struct Part {
    /// The heading of docs/variables.md under which its variables stand.
    topic: &'static str,
    variables: Definitions,
    /// Reads those variables into the cluster, which has the model and the earlier parts.
    read: fn(&mut Cluster, &mut Reading),
    roles: &'static [Role],
    packages: &'static [Packages],
    /// Its roles find this function's result under this key of the variable `slurmforge`.
    for_roles: Option<(&'static str, DescribeHost)>,
}

type DescribeHost = fn(&HostView) -> Value;

impl Part {
    const EMPTY: Self = Self {
        topic: "",
        variables: &[],
        read: |_, _| {},
        roles: &[],
        packages: &[],
        for_roles: None,
    };
}

/// A key of `package_names`, what it stands for, and the usual names for apt and for dnf, with
/// blanks between. Names that depend on a version or on a fact are left empty here.
struct Packages(&'static str, &'static str, [&'static str; 2]);

/// The model with all its parts. See [`Cluster::without_parts`].
pub fn read(sources: &Sources, found: &mut Diagnostics) -> Result<Cluster> {
    let reading = &mut Reading::new(sources, Duty::by_host(sources.inventory).into_keys(), found);
    let mut cluster = Cluster::without_parts(reading)?;
    PARTS.iter().for_each(|part| (part.read)(&mut cluster, reading));
    Ok(cluster)
}
