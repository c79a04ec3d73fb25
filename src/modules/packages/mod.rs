//! Modules for packages and their repositories.

use super::Spec;

pub const MODULES: &[Spec] = &[];
