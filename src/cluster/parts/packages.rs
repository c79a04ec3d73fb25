//! Slurm's packages, and those that are installed in the same transaction.

use anyhow::Result;
use indexmap::IndexMap;
use serde::Serialize;

use super::{
    HostView, PARTS, Packages, Part, Role, clock, containers, log_rotation, logins, slurm,
    slurm_source,
};
use crate::cluster::basics::Version;
use crate::cluster::model::{Cluster, Duty, Member};
use crate::engine::Engine;
use crate::slurm::Packaging;
use crate::software::{NamedRepository, Repository};
use crate::value::Value;
use crate::variables::form::{choice, list, text, written};
use crate::variables::{Declared, Definition, Reader, Reading, Shape, Variables, variables};

pub(super) const PART: Part = Part {
    topic: "Package sources, GPUs and containers",
    variables: &[Sources::definitions],
    read,
    roles: &[Role("packages", "packages", |_, _| true)],
    packages: &[
        Packages("client", "Slurm's commands", ["slurm-client", "slurm"]),
        Packages("headers", "Slurm's C headers", ["libslurm-dev", "slurm-devel"]),
        Packages("controller", "slurmctld", ["slurmctld", "slurm-slurmctld"]),
        Packages("dbd", "slurmdbd", ["slurmdbd", "slurm-slurmdbd"]),
        Packages("compute", "slurmd", ["slurmd", "slurm-slurmd"]),
        Packages("adopt", "pam_slurm_adopt", ["libpam-slurm-adopt", "slurm-pam_slurm"]),
        Packages("pmix", "PMIx, where Slurm's debs do not depend on it", ["libpmix-dev", ""]),
        Packages("tar", "tar, for an upgrade's backups", ["tar"; 2]),
    ],
    for_roles: Some(("packages", for_roles)),
};

/// For the packages above, in their order. SchedMD's rpms have the distribution's names.
const SCHEDMD_DEBS: [&str; 6] = [
    "slurm-smd slurm-smd-client",
    "slurm-smd-dev",
    "slurm-smd-slurmctld",
    "slurm-smd-slurmdbd",
    "slurm-smd-slurmd",
    "slurm-smd-libpam-slurm-adopt",
];

variables! {
    struct Sources {
        /// Whose names Slurm's packages have: `distribution`, `schedmd` or `openhpc`. With `source`,
        /// slurmforge builds them, and with `none`, the site installs Slurm itself.
        /// Without it: `distribution`
        slurm_packages: Option<Declared<Packaging>> => choice(Packaging::ALL.map(|it| (it.name(), it))),
        /// A repository, or a list of them, that has those packages. Without it: The host's own
        slurm_repository: Vec<Repository> => list(Repository::form()),
    }
    for roles {
        /// Other packages in place of the usual ones
        package_names => written(Shape::Fields(keys())),
    }
}

/// A host's `slurm_repository`.
#[derive(Clone)]
pub struct SlurmRepositories(pub Vec<Repository>);

pub fn repositories(member: &Member) -> &[Repository] {
    member.parts.get().map_or(&[], |it: &SlurmRepositories| &it.0)
}

fn read(cluster: &mut Cluster, reading: &mut Reading) {
    for member in &mut cluster.members {
        let Sources { slurm_packages, slurm_repository } = reading.own(&member.host);
        member.software.slurm_packaging = slurm_packages;
        member.parts.set(Some(SlurmRepositories(slurm_repository)));
    }
}

/// The keys of `package_names`.
pub(super) fn keys() -> Vec<Definition> {
    let key = |&Packages(key, meaning, [apt, dnf]): &Packages| {
        let usual = match (apt, dnf) {
            ("", _) => "Chosen for the version that is needed".into(),
            _ if apt == dnf => format!("`{apt}`"),
            _ => format!("`{apt}` with apt, `{dnf}` with dnf"),
        };
        Definition { without_it: Some(usual), ..Definition::new(key, Shape::Text.list(), meaning) }
    };
    PARTS.iter().flat_map(|part| part.packages).map(key).collect()
}

/// The host's `package_names` under a key. They may use facts, so they are read after the roles.
pub fn own_names(engine: &Engine, member: &Member, key: &str) -> Result<Option<Vec<String>>> {
    let reader = Reader::new(engine.templar(), [member.host.untyped()], |it| engine.scope(it));
    let names = reader.of_host(&member.host, "package_names")?;
    let entries = names.map(|it| it.entries()).transpose()?.unwrap_or_default();
    let own = entries.iter().find(|it| it.key == key);
    Ok(own.map(|it| list(text()).read(&it.value)).transpose()?)
}

/// `package_names` may use facts, and then it cannot be read yet.
pub(super) fn may_rename(reading: &Reading, host: &str, key: &str) -> bool {
    let Ok(names) = reading.reader.of_host(host, "package_names") else { return true };
    names.is_some_and(|it| it.entries().is_ok_and(|all| all.iter().any(|entry| entry.key == key)))
}

/// Only an upgrade changes the version of a host that has one.
pub(super) fn slurm_version(HostView { goal, host, .. }: &HostView) -> Version {
    let own = host.slurm_version.filter(|own| !goal.version.admits(*own));
    own.map_or(goal.version, |own| Version::any_of(own.release))
}

/// Slurm opens the library only when a job asks for it, and before 23.11 by the name without a version
/// that the package of headers has. Debian's own Slurm depends on it from Debian 13.
fn needs_pmix(HostView { cluster, member, host, .. }: &HostView) -> bool {
    let brings_it = member.software.packaging() == Packaging::Distribution
        && host.installed.distribution == "debian"
        && host.installed.release.is_none_or(|it| it >= 13);
    let is_ours = !member.software.is_unpackaged() && !cluster.is_imported;
    cluster.is_for_users(member) && host.installed.is_debian() && is_ours && !brings_it
}

#[derive(Serialize)]
struct ForRoles<'a> {
    repositories: Vec<NamedRepository<'a>>,
    /// Keys of `package_names`. Slurm's packages are pinned and held, and the system's are not.
    of_slurm: Vec<&'a str>,
    of_system: Vec<&'a str>,
    /// The names that differ from the distribution's.
    renamed: IndexMap<&'a str, Vec<String>>,
    apt_pin: String,
    dnf_pattern: String,
    has_needrestart: bool,
    /// Whether its packages have just been built or copied, which a plan leaves undone.
    has_new_build: bool,
}

fn for_roles(view: &HostView) -> Value {
    let HostView { cluster, goal, member, host, .. } = *view;
    let of_slurm = [
        ("client", member.runs_slurm()),
        ("headers", containers::has_pyxis(cluster, member)),
        ("controller", member.is(Duty::Controller)),
        ("dbd", member.is(Duty::Dbd)),
        ("compute", member.is_node()),
        ("adopt", logins::adopts(cluster, member)),
    ];
    let of_system = [
        ("munge", member.runs_slurm() && goal.config.uses_munge()),
        ("database", slurm::runs_database(view)),
        ("chrony", clock::uses_chrony(host)),
        ("logrotate", log_rotation::is_for(cluster, member)),
        ("pmix", needs_pmix(view)),
        ("tar", member.is_control_plane() && !host.system.has_tar()),
    ];
    let needed =
        |all: &[(&'static str, bool)]| all.iter().filter(|it| it.1).map(|it| it.0).collect();
    // Other names would replace the packages under the daemons.
    let packaging = host.installed.slurm_packaging.unwrap_or(member.software.packaging());
    let renamed = PART.packages.iter().zip(SCHEDMD_DEBS).filter_map(|(usual, deb)| {
        let Packages(key, _, [_, rpm]) = usual;
        match (packaging, host.installed.is_debian()) {
            (Packaging::SchedMd | Packaging::Source, true) => {
                Some((*key, deb.split(' ').map(Into::into).collect()))
            }
            (Packaging::OpenHpc, false) => Some((*key, vec![format!("{rpm}-ohpc")])),
            _ => None,
        }
    });
    let version = slurm_version(view);
    // A package that joins the others must not take them to a newer version: rpm would restart
    // the daemons.
    let joined = host.slurm_version.filter(|own| version.admits(*own)).unwrap_or(version);
    let own = repositories(member).iter().filter(|_| member.runs_slurm()).zip(1..);
    Value::of(ForRoles {
        repositories: own.map(|(it, number)| it.named(&format!("slurm-{number}"))).collect(),
        of_slurm: if member.software.is_unpackaged() { Vec::new() } else { needed(&of_slurm) },
        of_system: needed(&of_system),
        renamed: renamed.collect(),
        has_new_build: slurm_source::is_for(member) && host.slurm_version.is_none(),
        has_needrestart: host.system.has_needrestart(),
        apt_pin: format!("/^([0-9]+:)?{}([^0-9].*)?$/", version.to_string().replace('.', "[.]")),
        dnf_pattern: format!("{joined}{}*", if joined.patch.is_some() { "-" } else { "" }),
    })
}
