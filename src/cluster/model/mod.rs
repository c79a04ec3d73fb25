//! The cluster as its inventory describes it.

mod accounting;
pub mod book;
mod fabric;
mod fields;
mod limit;
mod members;
mod mig;
mod monitoring;
mod partitions;
mod people;
mod settings;
mod software;
mod sources;
mod storage;
#[cfg(test)]
pub mod testing;
#[cfg(test)]
mod tests_of_parts;
mod texts;
mod users;
mod variable;

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use itertools::Itertools;

pub use self::fabric::{Fabric, OTHER_SWITCH, TOP_SWITCH, is_switch};
pub use self::fields::is_word;
pub use self::limit::Limit;
pub use self::members::{DeclaredHardware, Duty, Member};
pub use self::mig::MigLayout;
pub use self::monitoring::Monitoring;
pub use self::partitions::Partition;
pub use self::people::{Directory, Group, People};
pub use self::settings::{Override, Overrides};
pub use self::software::{Checksums, Containers, Dotted, own_packages};
pub use self::sources::{Packaging, Repository, Source};
pub use self::storage::{Dumps, HOMES, Origin, Share, Storage};
pub use self::texts::Texts;
pub use self::users::User;
pub use self::variable::Declared;
use self::variable::{Reader, Variable, optional};
use crate::cluster::basics::{HostName, MungeKey, NodeName, Version};
use crate::diagnostic::{Diagnostic, Diagnostics, Place, closest};
use crate::inventory::Inventory;
use crate::secret::Secret;
use crate::slurm::File;
use crate::slurm::keys::{self, Section};
use crate::template::{Scope, Templar};

const DEFAULT_STATE_DIR: &str = "/var/spool/slurmctld";

/// Debian's own id for the account, so that its packages agree.
const DEFAULT_SLURM_UID: u32 = 64030;
const DEFAULT_MUNGE_UID: u32 = 64031;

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
    pub containers: Option<Containers>,
    pub munge_key: Option<Declared<MungeKey>>,
    pub db_password: Option<Secret>,
    pub slurm_user: String,
    pub slurm_uid: Declared<u32>,
    pub munge_uid: Declared<u32>,
    pub users: Vec<User>,
    pub people: People,
    pub storage: Storage,
    pub fabric: Fabric,
    pub monitoring: Monitoring,
    pub accounting: book::Declared,
    pub ntp_servers: Vec<String>,
    pub manages_etc_hosts: bool,
    /// Whether slurm.conf runs the GPU check as an epilog, which every node must then have.
    pub has_gpu_epilog: bool,
    /// Whether it ran before slurmforge came, so that its hosts may be taken over.
    pub is_imported: bool,
}

/// Where the cluster's variables come from.
pub struct Sources<'a> {
    pub inventory: &'a Inventory,
    pub templar: &'a Templar,
    pub scope_of: &'a dyn Fn(&str) -> Arc<dyn Scope>,
    /// A testbed has only some of the hosts, and never gets the real secrets.
    pub is_testbed: bool,
}

impl Cluster {
    /// Adds all that is wrong to `found`. After an error, the cluster is fit only for more checks.
    pub fn read(sources: &Sources, found: &mut Diagnostics) -> Result<Self> {
        let Sources { inventory, templar, scope_of, is_testbed } = *sources;
        check_groups(inventory).into_result()?;
        let duties = members::duties(inventory);
        let scopes = duties.keys().map(|host| scope_of(host)).collect_vec();
        let reader = Reader { templar, scopes: &scopes };
        let members = members::read(inventory, duties, &reader, found);
        let shared = |name| reader.of_cluster(name);
        let secret = |name| if is_testbed { Ok(None) } else { shared(name) };
        let mut overrides = |name, file| Overrides::read(found, shared(name), Section::File(file));
        let slurm_config = overrides("slurm_config", File::Slurm);
        let cgroup_config = overrides("slurm_cgroup_config", File::Cgroup);
        let dbd_config = overrides("slurmdbd_config", File::Slurmdbd);
        let state_dir = optional(found, shared("slurm_state_dir"), folder);
        let state_server = inventory.members(Duty::NfsServer.group()).first();
        let context = partitions::Context { inventory, members: &members, is_sample: is_testbed };
        let id = |it: &Variable| it.count(i32::MAX.unsigned_abs());
        let mut cluster = Self {
            name: or(optional(found, shared("cluster_name"), name), "cluster".into()),
            version: optional(found, shared("slurm_version"), version),
            state_server: state_server.filter(|_| state_dir.is_none()).cloned().map(Into::into),
            state_dir: or(state_dir, DEFAULT_STATE_DIR.into()),
            partitions: partitions::read(found, shared("slurm_partitions"), &context),
            slurm_config,
            cgroup_config,
            dbd_config,
            extra_lines: or_default(optional(found, shared("slurm_extra_lines"), settings::lines)),
            containers: Containers::read(&shared, found),
            munge_key: optional(found, secret("munge_key"), munge_key),
            db_password: optional(found, secret("slurm_db_password"), password).map(|it| it.value),
            slurm_user: or(optional(found, shared("slurm_run_as"), account), "slurm".into()).value,
            slurm_uid: or(optional(found, shared("slurm_uid"), id), DEFAULT_SLURM_UID),
            munge_uid: or(optional(found, shared("munge_uid"), id), DEFAULT_MUNGE_UID),
            users: or_default(optional(found, shared("cluster_users"), users::read)),
            ntp_servers: or_default(optional(found, shared("ntp_servers"), servers)),
            manages_etc_hosts: or(
                optional(found, shared("manage_etc_hosts"), Variable::flag),
                true,
            )
            .value,
            has_gpu_epilog: (members.iter())
                .any(|it| it.is_node() && it.software.is_watched == Some(true)),
            is_imported: or_default(optional(found, shared("slurm_imported"), Variable::flag)),
            members,
            people: People::default(),
            storage: Storage::default(),
            fabric: Fabric::default(),
            monitoring: Monitoring::default(),
            accounting: Default::default(),
        };
        cluster.read_parts(&Shared { reader: &reader, inventory, scope_of, is_testbed }, found);
        Ok(cluster)
    }

    /// The optional parts, which refer to the rest.
    fn read_parts(&mut self, shared: &Shared, found: &mut Diagnostics) {
        self.people = People::read(shared, &self.users, &self.slurm_config, found);
        self.accounting = accounting::read(shared, self, found);
        self.storage = Storage::read(shared, self, found);
        self.fabric = Fabric::read(shared, self, found);
        self.monitoring = Monitoring::read(shared, found);
    }

    pub fn rotates_logs_on(&self, member: &Member) -> bool {
        self.monitoring.rotates_logs && (member.is_node() || member.is_control_plane())
    }

    pub fn is_monitored(&self) -> bool {
        self.monitoring.is_on
    }

    /// Whether users log in to it without a job. Without a login host, they use the controllers.
    pub fn is_entrance(&self, member: &Member) -> bool {
        member.is(Duty::Login)
            || (member.is(Duty::Controller) && self.with_duty(Duty::Login).next().is_none())
    }

    pub fn is_for_users(&self, member: &Member) -> bool {
        member.is_node() || self.is_entrance(member)
    }

    /// srun needs pyxis wherever users run it.
    pub fn has_containers_on(&self, member: &Member) -> bool {
        self.containers.is_some() && self.is_for_users(member)
    }

    pub fn has_pyxis_on(&self, member: &Member) -> bool {
        self.containers.as_ref().is_some_and(|it| it.pyxis.is_some())
            && self.has_containers_on(member)
    }

    pub fn adopts_on(&self, member: &Member) -> bool {
        self.people.adopts && member.is_node() && !self.is_entrance(member)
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

/// The variables of the whole cluster.
pub struct Shared<'a> {
    reader: &'a Reader<'a>,
    inventory: &'a Inventory,
    scope_of: &'a dyn Fn(&str) -> Arc<dyn Scope>,
    is_testbed: bool,
}

impl Shared<'_> {
    fn get(&self, name: &str) -> Result<Option<Variable>> {
        self.reader.of_cluster(name)
    }

    /// `None` if it is not set, or is wrong.
    fn read<T>(
        &self,
        found: &mut Diagnostics,
        name: &str,
        read: impl FnOnce(&Variable) -> Result<T, Diagnostic>,
    ) -> Option<T> {
        optional(found, self.get(name), read).map(|it| it.value)
    }
}

fn or<T>(declared: Option<Declared<T>>, value: T) -> Declared<T> {
    declared.unwrap_or(Declared { value, place: None })
}

fn or_default<T: Default>(declared: Option<Declared<T>>) -> T {
    declared.map(|it| it.value).unwrap_or_default()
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

fn name(variable: &Variable) -> Result<String, Diagnostic> {
    variable.text_that("at most 40 small letters, digits, `_` and `-`, from a letter on", |text| {
        text.len() <= 40
            && text.starts_with(|c: char| c.is_ascii_lowercase())
            && text
                .chars()
                .all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || "_-".contains(c))
    })
}

fn account(variable: &Variable) -> Result<String, Diagnostic> {
    variable.text_that("the name of an account", |text| is_word(text, "_-."))
}

fn version(variable: &Variable) -> Result<Version, Diagnostic> {
    Version::declared(&variable.text()?).ok_or_else(|| {
        variable
            .error("must be a release from 22.05 on, such as 24.11, or a version such as 24.11.5")
    })
}

/// It goes into slurm.conf, a systemd unit and fstab, which each quote in their own way.
fn folder(variable: &Variable) -> Result<String, Diagnostic> {
    let what = "an absolute path of letters, digits, `_`, `-` and `.`, two or more folders deep";
    let path = variable.text_that(what, |text| {
        text.starts_with('/')
            && text.trim_matches('/').contains('/')
            && !text.split('/').contains(&"..")
            && text.chars().all(|c| c.is_ascii_alphanumeric() || "/_-.".contains(c))
    })?;
    Ok(path.trim_end_matches('/').into())
}

fn servers(variable: &Variable) -> Result<Vec<String>, Diagnostic> {
    let is_server = |text: &str| {
        !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "-.:".contains(c))
    };
    variable.items().iter().map(|it| it.text_that("a host name or address", is_server)).collect()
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

/// The inventory's own folder and, if that holds nothing but inventory, the one around it.
pub fn folders_beside(source: &Path) -> Vec<PathBuf> {
    let Ok(source) = std::path::absolute(source) else { return Vec::new() };
    let is_inventories = |folder: &Path| {
        folder.file_name().is_some_and(|it| it.to_string_lossy().starts_with("inventor"))
    };
    let own = if source.is_dir() { Some(&*source) } else { source.parent() };
    let outer = own.filter(|own| source.is_dir() || is_inventories(own)).and_then(Path::parent);
    let project = outer.filter(|outer| is_inventories(outer)).and_then(Path::parent);
    [own, outer, project].into_iter().flatten().map(Into::into).collect()
}
