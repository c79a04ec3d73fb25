//! Modules that run commands, gather facts, and put files in place.

mod file;

use super::Spec;

pub const MODULES: &[Spec] = &[Spec::of::<file::File>()];
