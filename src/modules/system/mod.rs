//! Modules for accounts, services, the kernel and the machine.

use super::Spec;

pub const MODULES: &[Spec] = &[];
