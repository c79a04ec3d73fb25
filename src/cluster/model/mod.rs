//! The cluster as its inventory describes it.

mod accounting;
mod limit;
mod members;
mod partitions;
mod platform;
mod site_files;
mod users;

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;
use itertools::Itertools;

pub use self::limit::Limit;
pub use self::members::{DeclaredHardware, Duty, Member};
pub use self::partitions::Partition;
pub use self::platform::{
    Capabilities, Fabric, MigLayout, OTHER_SWITCH, PartSettings, Software, TOP_SWITCH,
};
pub use self::site_files::{Origin, SiteFile};
pub use self::users::{Group, User, account_name};
use crate::cluster::basics::{HostName, MungeKey, NodeName, Version};
use crate::diagnostic::{Diagnostic, Diagnostics, Place, closest};
use crate::inventory::Inventory;
use crate::secret::Secret;
use crate::slurm::accounting::keys as accounting_keys;
use crate::slurm::{File, keys};
pub use crate::variables::Declared;
use crate::variables::form::{flag, id, text_that, word};
pub use crate::variables::settings::{Override, Overrides};
use crate::variables::{
    Definition, Entry, Form, Reading, Shape, Variable, Variables, settings, variables,
};

pub type Definitions = &'static [fn() -> Vec<Definition>];

/// Under the headings of docs/variables.md.
pub const VARIABLES: [(&str, Definitions); 3] = [
    ("The cluster", &[Shared::definitions]),
    ("Each host", members::VARIABLES),
    ("People", &[users::People::definitions, accounting::Settings::definitions]),
];

variables! {
    struct Shared {
        /// ClusterName. It cannot change later.
        cluster_name: Declared<String> = "cluster" => name(),
        /// A release (`24.11`) or a version (`24.11.5`), from 22.05 on. Installed and held.
        /// Without it: What the cluster runs; on a new one, what the repositories offer
        slurm_version: Option<Declared<Version>> => Form::new(Shape::Text, version),
        /// StateSaveLocation. Two controllers must both have it mounted. It cannot change later.
        /// Without it: `/var/spool/slurmctld`, mounted from `nfs_servers` where there is one
        slurm_state_dir: Option<Declared<String>> => folder(),
        /// The partitions, by name, each with Slurm's own keys and `hosts`.
        /// Without it: One for each GPU type and one for CPU nodes, with `MaxTime` 7 days
        slurm_partitions: Option<Vec<Entry>> => partitions::form(),
        /// Keys of slurm.conf, over the [defaults](#defaults). A list is joined with commas, and
        /// `null` removes a default. `"********"` keeps the running value, for one that holds a
        /// password.
        slurm_config: Vec<Entry> => settings::keys_of(File::Slurm),
        /// Keys of cgroup.conf, over the defaults
        slurm_cgroup_config: Vec<Entry> => settings::keys_of(File::Cgroup),
        /// Keys of slurmdbd.conf, over the defaults
        slurmdbd_config: Vec<Entry> => settings::keys_of(File::Slurmdbd),
        /// Lines that no other variable describes, by file
        slurm_extra_lines: BTreeMap<File, Vec<String>> => settings::extra_lines(),
        /// [Slurm's other files](slurm-files.md), by their names within /etc/slurm: each a file on
        /// the laptop, a mapping, or `null` to stop managing it
        slurm_files: site_files::SiteFiles => site_files::form(),
        /// Whether a change is first [rehearsed](rehearsal.md) on a throwaway slurmctld
        slurm_rehearsal: bool = true => flag(),
        /// Set by [`import`](import.md). `apply` may take the cluster over, and leaves alone what
        /// that page lists.
        slurm_imported: bool = false => flag(),
        /// 32 to 1,024 bytes in base64. `apply` refuses one that is not the live key, and
        /// [`rotate-key`](upgrade.md#rotating-the-munge-key) deploys it.
        /// Without it: Random, made once, kept on the cluster only
        munge_key: Option<Declared<MungeKey>> => Form::new(Shape::Secret, munge_key),
        /// slurmdbd's password for MariaDB. Without it: Random, made once, kept on the cluster only
        slurm_db_password: Option<Secret> => Form::new(Shape::Secret, password),
        /// SlurmUser. It cannot change later.
        slurm_run_as: String = "slurm" => word("the name of an account", "_-."),
        /// The id of that account on every host.
        /// Without it: That of a host which has one, else Debian's own, 64030
        slurm_uid: Declared<u32> = 64030 => id(),
        /// The id of `munge`, where it is created
        munge_uid: Declared<u32> = 64031 => id(),
        /// Whether each host's `/etc/hosts` gets a block that lists all members. If false, the
        /// names must resolve.
        manage_etc_hosts: bool = true => flag(),
    }
}

const DEFAULT_STATE_DIR: &str = "/var/spool/slurmctld";

#[derive(Clone, Debug)]
pub struct Cluster {
    pub name: Declared<String>,
    pub version: Option<Declared<Version>>,
    /// The controllers come first, the primary before the others.
    pub members: Vec<Member>,
    pub state_dir: Declared<String>,
    /// The NFS server that holds the controllers' state.
    pub state_server: Option<HostName>,
    /// `None` leaves it to the defaults.
    pub partitions: Option<Vec<Partition>>,
    pub slurm_config: Overrides,
    pub cgroup_config: Overrides,
    pub dbd_config: Overrides,
    /// `slurm_extra_lines`.
    pub extra_lines: BTreeMap<File, Vec<String>>,
    pub site_files: Vec<SiteFile>,
    /// The names of those that stay on the hosts, and are no longer managed.
    pub released_files: Vec<String>,
    pub rehearses: bool,
    pub munge_key: Option<Declared<MungeKey>>,
    pub db_password: Option<Secret>,
    pub slurm_user: String,
    pub slurm_uid: Declared<u32>,
    pub munge_uid: Declared<u32>,
    pub users: Vec<User>,
    pub groups: Vec<Group>,
    pub accounting: crate::slurm::accounting::Declared,
    pub manages_etc_hosts: bool,
    /// Whether slurm.conf runs the GPU check as an epilog, which every node must then have.
    pub has_gpu_epilog: bool,
    /// Whether it ran before slurmforge came, so that its hosts may be taken over.
    pub is_imported: bool,
    /// The inventory's `slurm_version`, if another stands in for it.
    pub replaced_version: Option<Version>,
    pub fabric: Fabric,
    pub capabilities: Capabilities,
    pub parts: PartSettings,
}

impl Cluster {
    /// Adds all that is wrong to the reading. After an error, it is fit only for more checks.
    pub fn without_parts(reading: &mut Reading) -> Result<Self> {
        check_groups(reading.inventory).into_result()?;
        let members = members::read(reading);
        let shared: Shared = reading.shared();
        let mut overrides = |keys, file: File| Overrides::read(reading.found, keys, file.into());
        let slurm_config = overrides(shared.slurm_config, File::Slurm);
        let cgroup_config = overrides(shared.slurm_cgroup_config, File::Cgroup);
        let dbd_config = overrides(shared.slurmdbd_config, File::Slurmdbd);
        let partitions = shared.slurm_partitions.map(|it| partitions::read(it, &members, reading));
        let (users, groups) = users::read(reading);
        let state_server = reading.inventory.members(Duty::NfsServer.group()).first().cloned();
        let default_state_dir = Declared { value: DEFAULT_STATE_DIR.into(), place: None };
        let mut cluster = Self {
            name: shared.cluster_name,
            version: shared.slurm_version,
            members,
            state_server: state_server.filter(|_| shared.slurm_state_dir.is_none()).map(Into::into),
            state_dir: shared.slurm_state_dir.unwrap_or(default_state_dir),
            partitions,
            slurm_config,
            cgroup_config,
            dbd_config,
            extra_lines: shared.slurm_extra_lines,
            site_files: shared.slurm_files.managed,
            released_files: shared.slurm_files.released,
            rehearses: shared.slurm_rehearsal,
            munge_key: shared.munge_key,
            db_password: shared.slurm_db_password,
            slurm_user: shared.slurm_run_as,
            slurm_uid: shared.slurm_uid,
            munge_uid: shared.munge_uid,
            users,
            groups,
            accounting: Default::default(),
            manages_etc_hosts: shared.manage_etc_hosts,
            has_gpu_epilog: false,
            is_imported: shared.slurm_imported,
            replaced_version: None,
            fabric: Fabric::default(),
            capabilities: Capabilities::ALL,
            parts: PartSettings::default(),
        };
        cluster.accounting = accounting::read(reading, &cluster);
        Ok(cluster)
    }

    /// Refuses a variable that means nothing without slurmdbd.
    pub fn expect_database(&self, variable: &Variable) -> Result<(), Diagnostic> {
        let lacks = || variable.error("needs a database").with_hint("put a host in `slurm_dbd`");
        self.dbd().map(drop).ok_or_else(lacks)
    }

    /// Whether users log in to it without a job. Without a login host, they use the controllers.
    pub fn is_entrance(&self, member: &Member) -> bool {
        member.is(Duty::Login)
            || (member.is(Duty::Controller) && self.with_duty(Duty::Login).next().is_none())
    }

    pub fn is_for_users(&self, member: &Member) -> bool {
        member.is_node() || self.is_entrance(member)
    }

    pub fn with_duty(&self, duty: Duty) -> impl Iterator<Item = &Member> + Clone {
        self.members.iter().filter(move |member| member.is(duty))
    }

    /// The primary first.
    pub fn controllers(&self) -> impl Iterator<Item = &Member> + Clone {
        self.members.iter().take_while(|member| member.is(Duty::Controller))
    }

    pub fn primary(&self) -> &Member {
        &self.members[0]
    }

    pub fn dbd(&self) -> Option<&Member> {
        self.with_duty(Duty::Dbd).next()
    }

    pub fn control_plane(&self) -> impl Iterator<Item = &Member> + Clone {
        self.members.iter().filter(|member| member.is_control_plane())
    }

    pub fn member(&self, host: &HostName) -> Option<&Member> {
        self.members.iter().find(|member| member.host == *host)
    }

    /// A node that has left the inventory has only its name in Slurm.
    pub fn hosts_of<'a>(&self, nodes: impl IntoIterator<Item = &'a NodeName>) -> Vec<HostName> {
        let hosts: HashMap<_, _> = self.members.iter().map(|it| (&it.name, &it.host)).collect();
        let host = |node: &NodeName| {
            hosts.get(node).map_or_else(|| (&**node).into(), |&host| host.clone())
        };
        nodes.into_iter().map(host).collect()
    }

    pub fn nodes(&self) -> impl Iterator<Item = &Member> + Clone {
        self.members.iter().filter(|member| member.is_node())
    }
}

fn check_groups(inventory: &Inventory) -> Diagnostics {
    let hosts = |duty: Duty| inventory.members(duty.group());
    let place_of = |host: &str| inventory.host(host).map(|host| &host.place);
    let missing = |what: &str, duties: &[Duty]| {
        let groups = duties.iter().map(|duty| format!("`{}`", duty.group())).join(" or ");
        let found = Diagnostic::error(format!("the inventory has no {what}"));
        let names = || inventory.groups().map(|group| &*group.name);
        let near = duties.iter().find_map(|duty| closest(duty.group(), names()));
        let near: Option<&Place> = near.and_then(|name| Some(&inventory.group(name)?.place));
        found.at(near).with_hint(format!("put a host in the group {groups}"))
    };
    let mut found = Diagnostics::default();
    if hosts(Duty::Controller).is_empty() {
        found.push(missing("controller", &[Duty::Controller]));
    }
    if hosts(Duty::GpuNode).is_empty() && hosts(Duty::CpuNode).is_empty() {
        found.push(missing("compute node", &[Duty::GpuNode, Duty::CpuNode]));
    }
    if let Some(second) = hosts(Duty::Dbd).get(1) {
        let two = Diagnostic::error("`slurm_dbd` has more than one host").at(place_of(second));
        found.push(two.with_hint("each would have a database of its own; keep one"));
    }
    found
}

fn name() -> Form<String> {
    text_that(
        "at most 40 small letters, digits, `_`, `-` and `.`, from a letter or digit on",
        |text| text.len() <= 40 && accounting_keys::is_name(text) && !text.starts_with(['_', '.']),
    )
}

fn version(variable: &Variable) -> Result<Version, Diagnostic> {
    Version::declared(&variable.text()?).ok_or_else(|| {
        variable
            .error("must be a release from 22.05 on, such as 24.11, or a version such as 24.11.5")
    })
}

/// It goes into slurm.conf, a systemd unit and fstab, which each quote in their own way.
pub fn folder() -> Form<String> {
    let what = "an absolute path of letters, digits, `_`, `-` and `.`, two or more folders deep";
    let path = text_that(what, |text| {
        text.starts_with('/')
            && text.trim_matches('/').contains('/')
            && !text.split('/').contains(&"..")
            && text.chars().all(|c| c.is_ascii_alphanumeric() || "/_-.".contains(c))
    });
    path.then(|path, _| Ok(path.trim_end_matches('/').into()))
}

fn munge_key(variable: &Variable) -> Result<MungeKey, Diagnostic> {
    MungeKey::from_base64(&variable.text()?).ok_or_else(|| {
        let found = variable.error("must be 32 to 1024 bytes, in base64");
        found.with_hint("make one with `head -c 128 /dev/urandom | base64`, or leave it out")
    })
}

fn password(variable: &Variable) -> Result<Secret, Diagnostic> {
    let password = Secret::new(variable.text_that("not empty", |text| !text.is_empty())?);
    let written = keys::write_value("StoragePass", password.expose());
    crate::secret::conceal(&written.map_err(|found| found.at(variable.place.as_ref()))?);
    Ok(password)
}
