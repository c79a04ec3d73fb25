//! The hosts of the cluster, what each does, and the hardware that it declares.

use std::collections::{BTreeSet, HashMap};
use std::net::IpAddr;
use std::sync::Arc;

use indexmap::IndexMap;

use super::{Definitions, Overrides, PartSettings, Software};
use crate::cluster::basics::{HostName, NodeName, short_name};
use crate::diagnostic::{Diagnostic, Diagnostics, Place};
use crate::inventory::Inventory;
use crate::slurm::keys::Section;
use crate::slurm::{Daemons, File, Gres, hostlist, site_files};
use crate::variables::form::{count, first_of, list, parsed, text, text_that, word};
use crate::variables::settings::keys_of;
use crate::variables::{Declared, Entry, Form, Reading, Shape, Variable, Variables, variables};

pub const VARIABLES: Definitions =
    &[OfController::definitions, OfGpus::definitions, OfNode::definitions, OfHost::definitions];

variables! {
    #[derive(Default)]
    struct OfController {
        /// A controller's rank: `primary` or `backup`. Without it: The inventory's order
        is_primary as "slurm_role": Option<Declared<bool>> => first_of(["primary", "backup"]),
        /// A controller's `SlurmctldHost`, such as `ctl01(192.0.2.1)`. Without it: Its name
        slurm_controller_entry: Option<String> => word("a name, or `name(address)`", "_-.:()"),
    }
}

variables! {
    #[derive(Default)]
    struct OfGpus {
        /// The name of a node's GPUs in Slurm, such as `a100`. Without it: Discovered
        gpu_type: Option<Declared<String>> => {
            text_that("a name such as `a100`, of letters, digits, `_`, `-` and `.`", is_gpu_type)
        },
        /// How many GPUs a node has. Without it: Discovered
        gpus_per_node: Option<Declared<u32>> => count(MAX_GPUS),
        /// Both at once, such as `gpu:a100:8`. The three must agree. Without it: Discovered
        gpu_gres: Option<Declared<(Option<String>, u32)>> => Form::new(Shape::Text, gres),
    }
}

variables! {
    struct OfNode {
        /// A node's CPUs, checked against the hardware. Without it: Discovered
        cpus_per_node: Option<Declared<u32>> => count(65_533),
        /// The MiB that jobs may use, checked against the hardware.
        /// Without it: Discovered, less 1/32 for the system, between 256 MiB and 16 GiB
        memory_mb: Option<Declared<u32>> => count(u32::MAX),
        /// Slurm's own keys for the node's line. `CPUs`, `RealMemory` and `Gres` must agree with
        /// the variables above.
        slurm_node_config: Vec<Entry> => keys_of(Section::Node),
        /// The node's lines of gres.conf, each a mapping of Slurm's keys, such as
        /// `[{ AutoDetect: nvml }]`. Without it: A line with the device files of each type of GPU
        slurm_gres_lines: Option<Vec<Vec<Entry>>> => list(keys_of(File::Gres)),
    }
}

variables! {
    struct OfHost {
        /// The host's address in `/etc/hosts`. Without it: slurmforge picks one once and keeps it.
        /// It tries DNS, then `ansible_host`, then the host's default interface.
        cluster_address: Option<Declared<IpAddr>> => parsed::<IpAddr>("an IP address"),
        /// Your own roles, which run after the built-in ones and before Slurm's files are written
        site_roles: Vec<Declared<String>> => {
            list(text().then(|value, item| Ok(Declared { value, place: item.place.clone() })))
        },
    }
}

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

    /// Each member's duties, in the order of the groups and then of the inventory.
    pub fn by_host(inventory: &Inventory) -> IndexMap<Arc<str>, BTreeSet<Duty>> {
        let mut duties = IndexMap::<_, BTreeSet<_>>::new();
        for duty in Duty::ALL {
            for host in inventory.members(duty.group()) {
                duties.entry(host.clone()).or_default().insert(duty);
            }
        }
        duties
    }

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
    pub parts: PartSettings,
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

    /// Of the files in /etc/slurm, for a host that runs Slurm.
    pub fn gets_file(&self, name: &str) -> bool {
        match File::named(name) {
            Some(file) => file != File::Slurmdbd || self.is(Duty::Dbd),
            None => self.is(Duty::Controller) || site_files::readers(name) != Daemons::CONTROLLERS,
        }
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

/// The members, with the controllers first and the primary before the others.
pub fn read(reading: &mut Reading) -> Vec<Member> {
    let mut ranked = Vec::new();
    let mut primary: Option<HostName> = None;
    for (host, duties) in Duty::by_host(reading.inventory) {
        let Some(place) = reading.inventory.host(&host).map(|it| it.place.clone()) else {
            continue;
        };
        let OfHost { cluster_address, site_roles } = reading.own(&host);
        let is_controller = duties.contains(&Duty::Controller);
        let controller = if is_controller { reading.own(&host) } else { OfController::default() };
        let ssh_address = reading.reader.of_host(&host, "ansible_host").ok().flatten();
        let mut member = Member {
            name: short_name(&host).into(),
            address: cluster_address,
            ssh_address: ssh_address.and_then(|it| it.parse("").ok()),
            controller_entry: controller.slurm_controller_entry,
            hardware: DeclaredHardware::default(),
            software: Software::default(),
            parts: PartSettings::default(),
            site_roles,
            host: host.into(),
            place,
            duties,
        };
        if member.is_node() {
            member.hardware = hardware(&member, reading);
            reading.found.extend(contradictions(&member.hardware));
        }
        let rank = match controller.is_primary {
            Some(Declared { value: true, place }) => {
                if let Some(first) = primary.replace(member.host.clone()) {
                    let message = format!("{first} and {} are both the primary", member.host);
                    let both = Diagnostic::error(message).at(place.as_ref());
                    reading.found.push(both.with_hint("give one of them `slurm_role=backup`"));
                }
                0
            }
            None if is_controller => 1,
            Some(_) => 2,
            None => 3,
        };
        ranked.push((rank, member));
    }
    ranked.sort_by_key(|(rank, _)| *rank);
    let members: Vec<_> = ranked.into_iter().map(|(_, member)| member).collect();
    check_names(&members, reading.found);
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

fn hardware(member: &Member, reading: &mut Reading) -> DeclaredHardware {
    let node: OfNode = reading.own(&member.host);
    let OfGpus { mut gpu_type, gpus_per_node: mut gpus, gpu_gres } =
        if member.is(Duty::GpuNode) { reading.own(&member.host) } else { OfGpus::default() };
    let found = &mut *reading.found;
    if let Some(Declared { value: (kind, count), place }) = gpu_gres {
        agree(&mut gpus, Declared { value: count, place: place.clone() }, "gpus_per_node", found);
        if let Some(value) = kind {
            agree(&mut gpu_type, Declared { value, place }, "gpu_type", found);
        }
    }
    let config = Overrides::read(found, node.slurm_node_config, Section::Node);
    let line = |keys| Overrides::read(found, keys, File::Gres.into());
    let devices = node.slurm_gres_lines.map(|lines| lines.into_iter().map(line).collect());
    let (cpus, memory_mb) = (node.cpus_per_node, node.memory_mb);
    DeclaredHardware { cpus, memory_mb, gpus, gpu_type, config, devices }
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
