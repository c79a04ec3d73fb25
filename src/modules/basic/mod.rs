//! Modules that run commands, gather facts, and put files in place.

mod command;
mod copy;
mod file;
mod ping;
mod raw;
mod script;
mod setup;
mod shell;
mod slurp;
mod stat;
mod template;
#[cfg(test)]
mod tests;

pub use setup::{fact_probes, is_separable_fact};
pub(super) use stat::describe_file;

use super::Spec;

pub const MODULES: &[Spec] = &[
    Spec::of::<command::RunCommand>(),
    Spec::of::<copy::Copy>(),
    Spec::of::<file::File>(),
    Spec::of::<ping::Ping>(),
    Spec::of::<raw::Raw>(),
    Spec::of::<script::Script>(),
    Spec::of::<setup::Setup>(),
    Spec::of::<shell::Shell>(),
    Spec::of::<slurp::Slurp>(),
    Spec::of::<stat::StatFile>(),
    Spec::of::<template::Template>(),
];
