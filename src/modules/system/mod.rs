//! Modules for accounts, services, the kernel and the machine.

mod authorized_key;
mod group;
mod hostname;
mod mount;
mod public_key;
mod service;
mod shared;
mod systemd;
mod unit;
mod user;
mod wait_for;

use super::Spec;

pub const MODULES: &[Spec] = &[
    Spec::of::<authorized_key::AuthorizedKey>(),
    Spec::of::<group::Group>(),
    Spec::of::<hostname::Hostname>(),
    Spec::of::<mount::Mount>(),
    Spec::of::<service::Service>(),
    Spec::of::<systemd::Systemd>(),
    Spec::of::<user::User>(),
    Spec::of::<wait_for::WaitFor>(),
];
