//! The modules that the built-in roles need and Ansible lacks.

mod current_service;
mod login_rules;

use super::Spec;

pub const MODULES: &[Spec] =
    &[Spec::of::<current_service::CurrentService>(), Spec::of::<login_rules::LoginRules>()];
