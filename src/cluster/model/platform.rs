//! What the platform's parts keep in the model. The parts fill it in, and the goal reads it.

use std::any::{Any, TypeId};
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use indexmap::IndexMap;

use crate::cluster::basics::{HostName, NodeName};
use crate::slurm::Packaging;
use crate::software::Dotted;
use crate::variables::Declared;

/// The settings of parts, each under its own type. The model knows none of these types.
#[derive(Clone, Debug, Default)]
pub struct PartSettings(HashMap<TypeId, Arc<dyn Any + Send + Sync>>);

impl PartSettings {
    /// `None` where the part is off.
    pub fn get<T: Any>(&self) -> Option<&T> {
        self.0.get(&TypeId::of::<T>())?.downcast_ref()
    }

    /// Replaces the settings of that type. `None` changes nothing.
    pub fn set<T: Any + Send + Sync>(&mut self, settings: Option<T>) {
        self.0.extend(settings.map(|it| (TypeId::of::<T>(), Arc::new(it) as _)));
    }

    /// Does nothing where the part is off.
    pub fn change<T: Any + Clone + Send + Sync>(&mut self, change: impl FnOnce(&mut T)) {
        if let Some(mut settings) = self.get::<T>().cloned() {
            change(&mut settings);
            self.set(Some(settings));
        }
    }
}

/// What the hosts can do. A machine can do all of it, and a container none.
#[derive(Clone, Copy, Debug)]
pub struct Capabilities {
    pub sets_clock: bool,
    /// Whether they serve and mount NFS, and mount any other filesystem but tmpfs.
    pub mounts_nfs: bool,
    /// Whether the driver is a module of their own kernel, without which no GPU works.
    pub loads_modules: bool,
    /// Whether the memory that a host reports is all its own.
    pub owns_memory: bool,
}

impl Capabilities {
    pub const ALL: Self =
        Self { sets_clock: true, mounts_nfs: true, loads_modules: true, owns_memory: true };
}

/// The software of a host that only an upgrade may change, once the host is in service.
#[derive(Clone, Debug, Default)]
pub struct Software {
    pub slurm_packaging: Option<Declared<Packaging>>,
    pub driver: Option<Declared<Dotted>>,
    pub has_open_modules: Option<bool>,
    /// `None` leaves it to whether the host has an NVSwitch.
    pub has_fabric_manager: Option<bool>,
    /// The name that the nodes of one multi-node NVLink domain share.
    pub imex_domain: Option<Declared<String>>,
    /// Whether `package_names` has other packages for the kernel's headers.
    pub has_own_headers: bool,
    /// Whether it has others for the driver, whose modules may come signed.
    pub has_own_driver: bool,
    pub has_own_node_exporter: bool,
    pub mig: MigLayout,
}

impl Software {
    pub fn packaging(&self) -> Packaging {
        self.slurm_packaging.as_ref().map(|it| it.value).unwrap_or_default()
    }

    pub fn is_unpackaged(&self) -> bool {
        self.packaging() == Packaging::Unpackaged
    }
}

/// The MIG profiles of a node's GPUs.
#[derive(Clone, Debug, Default)]
pub struct MigLayout {
    pub every_gpu: Vec<String>,
    /// By the N of `/dev/nvidiaN`.
    pub by_gpu: BTreeMap<u32, Vec<String>>,
}

impl MigLayout {
    /// A whole GPU has none.
    pub fn of(&self, gpu: u32) -> &[String] {
        self.by_gpu.get(&gpu).unwrap_or(&self.every_gpu)
    }

    pub fn is_empty(&self) -> bool {
        self.every_gpu.is_empty() && self.by_gpu.values().all(Vec::is_empty)
    }
}

/// The switch of the nodes that name none.
pub const OTHER_SWITCH: &str = "other";
/// The switch that joins the rest, where the inventory has none that does.
pub const TOP_SWITCH: &str = "top";

/// The network between the nodes: their interfaces, and the switches above them.
#[derive(Clone, Debug, Default)]
pub struct Fabric {
    pub interfaces: HashMap<HostName, Declared<String>>,
    pub switches: BTreeMap<NodeName, String>,
    /// The switches above the nodes' own, each after all that are below it.
    pub upper_switches: IndexMap<String, Vec<String>>,
    /// Whether a host has an interface or a switch.
    pub is_declared: bool,
}
