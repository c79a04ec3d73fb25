//! The hosts of the cluster, what each does, and the hardware that it declares.

use std::collections::{BTreeSet, HashMap};
use std::net::IpAddr;
use std::sync::Arc;

use indexmap::IndexMap;

use super::fields::is_word;
use super::settings;
use super::settings::Overrides;
use super::software::Software;
use super::variable::{Declared, Reader, Variable, optional};
use crate::cluster::basics::{HostName, NodeName, short_name};
use crate::diagnostic::{Diagnostic, Diagnostics, Place};
use crate::inventory::Inventory;
use crate::slurm::keys::Section;
use crate::slurm::{Daemons, Gres, hostlist};
use crate::template::Scope;

/// What a host does. Each duty is a group of the inventory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Duty {
    Controller,
    Dbd,
    GpuNode,
    CpuNode,
    Login,
    NfsServer,
    Monitoring,
}

impl Duty {
    pub const ALL: [Self; 7] = [
        Self::Controller,
        Self::Dbd,
        Self::GpuNode,
        Self::CpuNode,
        Self::Login,
        Self::NfsServer,
        Self::Monitoring,
    ];

    pub fn group(self) -> &'static str {
        match self {
            Self::Controller => "slurm_controllers",
            Self::Dbd => "slurm_dbd",
            Self::GpuNode => "gpu_nodes",
            Self::CpuNode => "cpu_nodes",
            Self::Login => "login",
            Self::NfsServer => "nfs_servers",
            Self::Monitoring => "monitoring",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Member {
    /// Its name in the inventory.
    pub host: HostName,
    /// Its name in Slurm: the first label of `host`.
    pub name: NodeName,
    pub place: Place,
    pub duties: BTreeSet<Duty>,
    /// `cluster_address`.
    pub address: Option<Declared<IpAddr>>,
    /// `ansible_host`, if that is an address.
    pub ssh_address: Option<IpAddr>,
    /// `slurm_controller_entry`.
    pub controller_entry: Option<String>,
    pub hardware: DeclaredHardware,
    pub software: Software,
    pub site_roles: Vec<Declared<String>>,
}

#[derive(Clone, Debug, Default)]
pub struct DeclaredHardware {
    pub cpus: Option<Declared<u32>>,
    pub memory_mb: Option<Declared<u32>>,
    pub gpus: Option<Declared<u32>>,
    pub gpu_type: Option<Declared<String>>,
    /// `slurm_node_config`.
    pub config: Overrides,
    /// `slurm_gres_lines`.
    pub devices: Option<Vec<Overrides>>,
}

impl Member {
    pub fn is(&self, duty: Duty) -> bool {
        self.duties.contains(&duty)
    }

    pub fn is_node(&self) -> bool {
        self.is(Duty::GpuNode) || self.is(Duty::CpuNode)
    }

    /// Whether it has Slurm's programs, its files and the munge key.
    pub fn runs_slurm(&self) -> bool {
        self.duties.iter().any(|duty| !matches!(duty, Duty::NfsServer | Duty::Monitoring))
    }

    /// The value of a controller's `SlurmctldHost` line.
    pub fn as_controller(&self) -> &str {
        self.controller_entry.as_deref().unwrap_or(&self.name)
    }

    /// The name by which its daemons find themselves in slurm.conf.
    pub fn host_name(&self) -> &str {
        let as_controller = self.controller_entry.as_ref().and_then(|it| it.split('(').next());
        self.hardware.config.value("NodeHostname").or(as_controller).unwrap_or(&self.host)
    }

    /// Whether its own daemons stay on it when they connect to this name or address.
    pub fn finds_itself_at(&self, address: &str) -> bool {
        hostlist::is_local(address) || ["localhost", &*self.name].contains(&short_name(address))
    }

    pub fn runs_any(&self, daemons: Daemons) -> bool {
        (daemons.nodes && self.is_node())
            || (daemons.controllers && self.is(Duty::Controller))
            || (daemons.dbd && self.is(Duty::Dbd))
    }

    /// Whether the cluster as a whole depends on it.
    pub fn is_control_plane(&self) -> bool {
        self.is(Duty::Controller) || self.is(Duty::Dbd)
    }
}

/// Each member's duties, in the order of the groups and then of the inventory.
pub fn duties(inventory: &Inventory) -> IndexMap<Arc<str>, BTreeSet<Duty>> {
    let mut duties = IndexMap::<_, BTreeSet<_>>::new();
    for duty in Duty::ALL {
        for host in inventory.members(duty.group()) {
            duties.entry(host.clone()).or_default().insert(duty);
        }
    }
    duties
}

/// The members, with the controllers first and the primary before the others.
pub fn read(
    inventory: &Inventory,
    duties: IndexMap<Arc<str>, BTreeSet<Duty>>,
    reader: &Reader,
    found: &mut Diagnostics,
) -> Vec<Member> {
    let mut ranked = Vec::new();
    let mut primary: Option<HostName> = None;
    for ((host, duties), scope) in duties.into_iter().zip(reader.scopes) {
        let Some(place) = inventory.host(&host).map(|it| it.place.clone()) else { continue };
        let own = |name| reader.of_host(scope, name);
        let mut member = Member {
            name: short_name(&host).into(),
            address: optional(found, own("cluster_address"), |it| it.parse("an IP address")),
            ssh_address: own("ansible_host").ok().flatten().and_then(|it| it.parse("").ok()),
            controller_entry: None,
            hardware: DeclaredHardware::default(),
            software: Software::default(),
            site_roles: Vec::new(),
            host: host.into(),
            place,
            duties,
        };
        for role in found.keep(own("site_roles")).flatten().iter().flat_map(Variable::items) {
            let value = found.keep(role.text());
            member.site_roles.extend(value.map(|value| Declared { value, place: role.place }));
        }
        if member.is_node() {
            member.hardware = hardware(&member, reader, scope, found);
            found.extend(contradictions(&member.hardware));
        }
        if member.is(Duty::Controller) {
            let entry = optional(found, own("slurm_controller_entry"), |it| {
                it.text_that("a name, or `name(address)`", |text| is_word(text, "_-.:()"))
            });
            member.controller_entry = entry.map(|it| it.value);
        }
        member.software = Software::read(&member, &own, found);
        let is_role = |text: &str| matches!(text, "primary" | "backup");
        let role = member.is(Duty::Controller).then(|| {
            optional(found, own("slurm_role"), |it| it.text_that("`primary` or `backup`", is_role))
        });
        let rank = match role {
            Some(Some(Declared { value, place })) if value == "primary" => {
                if let Some(first) = primary.replace(member.host.clone()) {
                    let message = format!("{first} and {} are both the primary", member.host);
                    let both = Diagnostic::error(message).at(place.as_ref());
                    found.push(both.with_hint("give one of them `slurm_role=backup`"));
                }
                0
            }
            Some(None) => 1,
            Some(Some(_)) => 2,
            None => 3,
        };
        ranked.push((rank, member));
    }
    ranked.sort_by_key(|(rank, _)| *rank);
    let members: Vec<_> = ranked.into_iter().map(|(_, member)| member).collect();
    check_names(&members, found);
    members
}

fn check_names(members: &[Member], found: &mut Diagnostics) {
    let mut taken = HashMap::new();
    for Member { host, name, place, .. } in members {
        let is_host_name = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.');
        let problem = if host.parse::<IpAddr>().is_ok() {
            Diagnostic::error(format!("Slurm needs a name for the host {host}"))
                .with_hint(format!("write `node01 ansible_host={host}`"))
        } else if !hostlist::is_valid_node_name(name) || !host.chars().all(is_host_name) {
            Diagnostic::error(format!("`{host}` cannot be the name of a host in Slurm"))
                .with_hint("use letters, digits and hyphens; ALL and DEFAULT are reserved")
        } else if let Some(other) = taken.insert(name.to_lowercase(), host) {
            Diagnostic::error(format!("{other} and {host} have the same short name"))
                .with_hint("Slurm knows a host by the part before the first dot")
        } else {
            continue;
        };
        found.push(problem.at(place));
    }
}

fn hardware(
    member: &Member,
    reader: &Reader,
    scope: &Arc<dyn Scope>,
    found: &mut Diagnostics,
) -> DeclaredHardware {
    let own = |name| reader.of_host(scope, name);
    let mut declared = DeclaredHardware {
        cpus: optional(found, own("cpus_per_node"), |it| it.count(65_533)),
        memory_mb: optional(found, own("memory_mb"), |it| it.count(u32::MAX)),
        config: Overrides::read(found, own("slurm_node_config"), Section::Node),
        ..DeclaredHardware::default()
    };
    let devices = found.keep(own("slurm_gres_lines")).flatten();
    declared.devices = devices.map(|it| settings::devices(found, &it));
    if !member.is(Duty::GpuNode) {
        return declared;
    }
    declared.gpus = optional(found, own("gpus_per_node"), |it| it.count(MAX_GPUS));
    declared.gpu_type = optional(found, own("gpu_type"), |it| {
        it.text_that("a name such as `a100`, of letters, digits, `_`, `-` and `.`", is_gpu_type)
    });
    if let Some(Declared { value: (kind, count), place }) = optional(found, own("gpu_gres"), gres) {
        let count = Declared { value: count, place: place.clone() };
        agree(&mut declared.gpus, count, "gpus_per_node", found);
        if let Some(value) = kind {
            agree(&mut declared.gpu_type, Declared { value, place }, "gpu_type", found);
        }
    }
    declared
}

/// The keys of `slurm_node_config` that say something other than the variable for the same thing.
fn contradictions(declared: &DeclaredHardware) -> impl Iterator<Item = Diagnostic> {
    let number: fn(&str) -> Option<u64> = |text| text.parse().ok();
    let gpus: fn(&str) -> Option<u64> = |list| {
        let entries = list.split(',').filter_map(|entry| entry.parse::<Gres>().ok());
        Some(entries.filter(|it| it.name == "gpu").map(|it| it.count).fold(0, u64::saturating_add))
    };
    let pairs = [
        ("CPUs", number, "cpus_per_node", &declared.cpus),
        ("RealMemory", number, "memory_mb", &declared.memory_mb),
        ("Gres", gpus, "gpus_per_node", &declared.gpus),
    ];
    pairs.into_iter().filter_map(|(key, read, name, own)| {
        let (own, given) = (own.as_ref()?.value, declared.config.get(key)?);
        let other = read(given.value.as_deref()?).filter(|&other| other != u64::from(own))?;
        let found = Diagnostic::error(format!("`{key}` contradicts `{name}`"))
            .at(given.place.as_ref())
            .with_label(format!("this says {other}, and `{name}` says {own}"));
        Some(found.with_hint("correct one of them, or remove it"))
    })
}

const MAX_GPUS: u32 = 128;

fn is_gpu_type(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c))
}

fn gres(variable: &Variable) -> Result<(Option<String>, u32), Diagnostic> {
    let wrong = || variable.error("must look like `gpu:a100:8`");
    let Gres { name, kind, count, .. } = variable.text()?.parse().map_err(|_| wrong())?;
    let count = u32::try_from(count).ok().filter(|count| (1..=MAX_GPUS).contains(count));
    let is_gpu = name == "gpu" && kind.as_deref().is_none_or(is_gpu_type);
    Ok((kind, count.filter(|_| is_gpu).ok_or_else(wrong)?))
}

/// Takes a part of `gpu_gres`, which must agree with the variable of its own.
fn agree<T: PartialEq + std::fmt::Display>(
    own: &mut Option<Declared<T>>,
    from_gres: Declared<T>,
    name: &str,
    found: &mut Diagnostics,
) {
    match own {
        Some(own) if own.value != from_gres.value => found.push(
            Diagnostic::error(format!("`gpu_gres` contradicts `{name}`"))
                .at(from_gres.place.as_ref())
                .with_label(format!(
                    "this says {}, and `{name}` says {}",
                    from_gres.value, own.value
                ))
                .with_hint("correct one of them, or remove `gpu_gres`: it follows from the others"),
        ),
        Some(_) => {}
        None => *own = Some(from_gres),
    }
}
