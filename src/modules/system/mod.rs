//! Modules for accounts, services, the kernel and the machine.

mod authorized_key;
mod cron;
mod firewalld;
mod getent;
mod group;
mod hostname;
mod kernel_blacklist;
mod lines;
mod modprobe;
mod mount;
mod pam_limits;
mod public_key;
mod reboot;
mod service;
mod service_facts;
mod sysctl;
mod systemd;
#[cfg(test)]
mod tests;
mod timezone;
mod unit;
mod user;
mod wait_for;
mod wait_for_connection;

pub use public_key::PublicKey;
pub use unit::{SystemUnit, full_name};

use super::Spec;

pub const MODULES: &[Spec] = &[
    Spec::of::<authorized_key::AuthorizedKey>(),
    Spec::of::<cron::Cron>(),
    Spec::of::<firewalld::Firewalld>(),
    Spec::of::<getent::Getent>(),
    Spec::of::<group::Group>(),
    Spec::of::<hostname::Hostname>(),
    Spec::of::<kernel_blacklist::KernelBlacklist>(),
    Spec::of::<modprobe::Modprobe>(),
    Spec::of::<mount::Mount>(),
    Spec::of::<pam_limits::PamLimits>(),
    Spec::of::<reboot::Reboot>(),
    Spec::of::<service::Service>(),
    Spec::of::<service_facts::ServiceFacts>(),
    Spec::of::<sysctl::Sysctl>(),
    Spec::of::<systemd::Systemd>(),
    Spec::of::<timezone::Timezone>(),
    Spec::of::<user::User>(),
    Spec::of::<wait_for::WaitFor>(),
    Spec::of::<wait_for_connection::WaitForConnection>(),
];
