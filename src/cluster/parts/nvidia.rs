//! NVIDIA's driver, Fabric Manager and CUDA.
//!
//! The driver changes only on a host that is vacant. An upgrade runs the same role, on a node that
//! it has emptied and so marked.

use itertools::Itertools;
use serde::Serialize;

use super::packages::may_rename;
use super::{HostView, Packages, Part, Role};
use crate::cluster::goal::{driver, layout};
use crate::cluster::model::{Cluster, Duty, Member};
use crate::software::nvidia::{driver_packages, fabric_packages, imex_packages};
use crate::software::{Dotted, NamedRepository, Source, kernel, version};
use crate::value::Value;
use crate::variables::form::{first_of, flag};
use crate::variables::{Declared, Reading, Variables, variables};

pub(super) const PART: Part = Part {
    topic: "Package sources, GPUs and containers",
    variables: &[Nvidia::definitions, Driver::definitions, Cuda::definitions],
    read,
    roles: &[
        Role("gpu_boot_order", "nvidia", |_, it| it.is(Duty::GpuNode)),
        Role("nvidia", "nvidia", |_, it| it.software.driver.is_some() || cuda(it).is_some()),
    ],
    packages: &[
        Packages("kernel_headers", "The kernel's headers, for the driver", [""; 2]),
        Packages("nvidia_driver", "NVIDIA's driver", [""; 2]),
        Packages("fabric_manager", "Fabric Manager", [""; 2]),
        Packages(
            "nvlink5",
            "What Fabric Manager needs for NVLink 5",
            ["nvlsm infiniband-diags"; 2],
        ),
        Packages("imex", "IMEX", [""; 2]),
        Packages("cuda", "The CUDA toolkit", [""; 2]),
    ],
    for_roles: Some(("nvidia", for_roles)),
};

variables! {
    #[derive(Clone)]
    pub struct Nvidia {
        /// A mirror of NVIDIA's repository, or `false` to add none. Without it: NVIDIA's
        pub nvidia_repository: Source => Source::form(),
    }
}

variables! {
    /// Of a GPU node.
    struct Driver {
        /// A version such as `580.95.05`, or a branch such as `580` for its newest at installation.
        /// Without it: Not managed
        nvidia_driver_version: Option<Declared<Dotted>> => {
            version(1..=3, "580.95.05, or a branch such as 580")
        },
        /// `open` or `proprietary`. Without it: `open` from branch 560
        nvidia_kernel_modules: Option<bool> => first_of(["open", "proprietary"]),
        /// Whether Fabric Manager is installed with the driver.
        /// Without it: Where there is an NVSwitch
        nvidia_fabric_manager: Option<bool> => flag(),
    }
}

variables! {
    /// Of a GPU node or a login host.
    struct Cuda {
        /// The CUDA toolkit, such as `12.8` or `12.8.1`. Without it: Not managed
        cuda_version: Option<Dotted> => version(2..=3, "12.8 or 12.8.1"),
    }
}

fn read(cluster: &mut Cluster, reading: &mut Reading) {
    for member in &mut cluster.members {
        if member.is(Duty::GpuNode) {
            let driver: Driver = reading.own(&member.host);
            member.software.driver = driver.nvidia_driver_version;
            member.software.has_open_modules = driver.nvidia_kernel_modules;
            member.software.has_fabric_manager = driver.nvidia_fabric_manager;
            member.software.has_own_headers = may_rename(reading, &member.host, "kernel_headers");
            member.software.has_own_driver = may_rename(reading, &member.host, "nvidia_driver");
        }
        if member.is(Duty::GpuNode) || member.is(Duty::Login) {
            member.parts.set(Some(reading.own::<Cuda>(&member.host)));
        }
        member.parts.set(Some(reading.own::<Nvidia>(&member.host)));
    }
}

pub fn source(member: &Member) -> &Source {
    member.parts.get().map_or(&Source::Vendor, |it: &Nvidia| &it.nvidia_repository)
}

pub fn cuda(member: &Member) -> Option<&Dotted> {
    member.parts.get::<Cuda>()?.cuda_version.as_ref()
}

impl HostView<'_> {
    pub(super) fn installs_driver(&self) -> bool {
        self.host.is_vacant && driver::change(self.member, self.host).is_some()
    }

    /// The N of each `/dev/nvidiaN`.
    pub(super) fn gpus(&self) -> Vec<u32> {
        let known = self.goal.hardware.get(&self.member.name).map_or(&[][..], |it| &it.gpus);
        let declared = self.member.hardware.gpus.as_ref().map(|it| it.value as usize);
        layout::gpu_numbers(declared.unwrap_or(known.len()), known)
    }
}

#[derive(Serialize)]
struct ForRoles<'a> {
    repositories: Option<Vec<NamedRepository<'a>>>,
    installs_driver: bool,
    loads_modules: bool,
    driver: Option<DriverPackages>,
    cuda: Option<Toolkit>,
}

#[derive(Serialize)]
struct DriverPackages {
    version: String,
    is_exact: bool,
    pattern: String,
    packages: Vec<String>,
    fabric_packages: Vec<String>,
    fabric_manager: bool,
    nvlink5: bool,
    /// None outside an IMEX domain.
    imex_packages: Option<Vec<String>>,
    headers: Vec<String>,
}

#[derive(Serialize)]
struct Toolkit {
    package: String,
    pattern: String,
    home: String,
}

fn for_roles(view @ &HostView { cluster, member, host, .. }: &HostView) -> Value {
    let (installed, installs_driver) = (&host.installed, view.installs_driver());
    let wanted = member.software.driver.as_ref().map(|it| &it.value);
    let version = if installs_driver { wanted } else { wanted.and(installed.driver.as_ref()) };
    let driver = version.map(|version| DriverPackages {
        version: version.to_string(),
        is_exact: version.is_exact() || !installs_driver,
        pattern: version.pattern(),
        packages: driver_packages(version, member.software.has_open_modules, installed.is_debian()),
        fabric_packages: fabric_packages(version, installed.is_debian()),
        fabric_manager: driver::needs_fabric_manager(member, host)
            && (installs_driver || installed.has_fabric_manager()),
        nvlink5: driver::needs_nvlsm(member, host),
        imex_packages: member.software.imex_domain.as_ref().map(|_| imex_packages(version)),
        headers: kernel::headers(installed),
    });
    let cuda = cuda(member).map(|version| {
        let release = version.to_string().split('.').take(2).join(".");
        // The toolkit alone: the package `cuda` would bring a driver along.
        let package = format!("cuda-toolkit-{}", release.replace('.', "-"));
        Toolkit { package, pattern: version.pattern(), home: format!("/usr/local/cuda-{release}") }
    });
    let repositories = source(member).repositories("nvidia");
    let loads_modules = cluster.capabilities.loads_modules;
    Value::of(ForRoles { repositories, installs_driver, loads_modules, driver, cuda })
}
