//! Modules that edit, find, fetch and unpack files.

use super::Spec;

pub const MODULES: &[Spec] = &[];
