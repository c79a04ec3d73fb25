//! Modules for MariaDB and MySQL.

use super::Spec;

pub const MODULES: &[Spec] = &[];
