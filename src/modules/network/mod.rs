//! Modules that download, call and wait.

use super::Spec;

pub const MODULES: &[Spec] = &[];
