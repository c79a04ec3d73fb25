//! One file per module: typed arguments, what to look at, and a pure decision.
//!
//! A module is a struct that implements [`Module`], and a line in its family's `MODULES`.
//! `basic/file/mod.rs` is an example, and its `tests.rs` shows how to test one without a host.

mod arguments;
mod basic;
pub mod common;
mod database;
mod decision;
mod files;
mod network;
mod packages;
mod platform;
mod runner;
mod spec;
mod system;
#[cfg(test)]
pub mod testing;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use anyhow::Result;
use serde::de::DeserializeOwned;

pub use basic::{fact_probes, is_separable_fact};
pub use decision::{Action, Decision, Forecast, Procedure, Step};
pub use runner::{Context, Outcome, Prepared};
pub use spec::{FREE_FORM_KEY, FreeForm, Spec};
pub use system::PublicKey;

use crate::host::{Observed, Probe};
use crate::template::{Scope, Templar};
use crate::vault::Vault;

/// A module. Its fields are its parameters.
///
/// They are read as leniently as Ansible reads them: `"yes"` is a `bool`, `"3"` a number, `3` a
/// `String`, and `"a,b"` or a single value a `Vec`. Null counts as not given, and an unknown name
/// is refused. Shared parameters are a field whose name starts with two dots, in place of
/// `flatten`: `#[serde(rename = "..attributes")] attributes: Attributes`.
pub trait Module: DeserializeOwned + Send + Sync + 'static {
    /// Its qualified names, the usual one first. Their last parts are its short names.
    const NAMES: &[&str];
    /// One sentence, for the module reference.
    const SUMMARY: &str;
    /// The keys of its result. Those that a plan cannot fill in are unknown.
    const RESULTS: &[&str] = &[];
    /// The key of its result that names a file's backup.
    const BACKUP_RESULT: &str = "backup_file";
    /// The parameters for which null is not the default, each with the value that it stands for.
    const NULL_MEANS: &[(&str, &str)] = &[];
    const FREE_FORM: FreeForm = FreeForm::None;
    /// It never changes a host, so not even a plan says "may change".
    const READ_ONLY: bool = false;
    /// What it changes is on the laptop, at [`Module::laptop_path`].
    const WRITES_ON_LAPTOP: bool = false;

    /// Checks the parameters against each other. `validate` calls it too.
    fn check(&self) -> Result<()> {
        Ok(())
    }

    /// Reads what it needs from the laptop, into `#[serde(skip)]` fields. Look-ahead calls it too.
    fn prepare(&mut self, _laptop: &dyn Laptop) -> Result<()> {
        Ok(())
    }

    /// The file that it writes on the laptop, or a folder that will hold it.
    fn laptop_path(&self) -> Option<PathBuf> {
        None
    }

    /// What [`Module::decide`] reads when there is nothing to change. These are batched with other
    /// tasks' probes; every other fact costs a round trip.
    fn probes(&self) -> Vec<Probe> {
        Vec::new()
    }

    /// Says what to do, and has no effect. It is called again whenever it reads a fact that is not
    /// there yet, and after a named action. An error fails the task.
    fn decide(&self, seen: &Observed) -> Result<Decision>;
}

/// What a module may use on the laptop.
pub trait Laptop {
    fn templar(&self) -> &Templar;
    fn scope(&self) -> &Arc<dyn Scope>;
    fn vault(&self) -> &Vault;
    /// The task's `inventory_hostname`.
    fn host(&self) -> &str;
}

pub fn all() -> impl Iterator<Item = &'static Spec> {
    let families = [
        basic::MODULES,
        files::MODULES,
        system::MODULES,
        packages::MODULES,
        database::MODULES,
        network::MODULES,
        platform::MODULES,
    ];
    families.into_iter().flatten()
}

/// By its short or qualified name.
pub fn find(name: &str) -> Option<&'static Spec> {
    static BY_NAME: LazyLock<HashMap<&str, &Spec>> = LazyLock::new(|| {
        all().flat_map(|spec| spec.names().map(move |name| (name, spec))).collect()
    });
    BY_NAME.get(name.strip_prefix("ansible.legacy.").unwrap_or(name)).copied()
}
