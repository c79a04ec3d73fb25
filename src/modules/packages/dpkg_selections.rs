//! The `dpkg_selections` module.

use anyhow::{Result, ensure};
use serde::Deserialize;

use super::apt::{self, DEFAULT_LOCK_TIMEOUT};
use super::dpkg::{Deb, Debs, is_name};
use super::has_wildcard;
use crate::event::{Change, Verb};
use crate::host::{Effect, Observed, Probe};
use crate::modules::{Action, Decision, Module};

/// Holds a package at its version, or releases it. It installs and removes nothing.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DpkgSelections {
    /// The package.
    name: String,
    /// `hold`, `install`, `deinstall` or `purge`.
    selection: Selection,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Selection {
    Install,
    Hold,
    Deinstall,
    Purge,
}

impl Module for DpkgSelections {
    const NAMES: &[&str] = &["ansible.builtin.dpkg_selections"];
    const SUMMARY: &str = "Holds a Debian package at its version, or releases it.";
    const RESULTS: &[&str] = &["before", "after"];

    fn check(&self) -> Result<()> {
        let name = &self.name;
        ensure!(is_name(name) && !has_wildcard(name), "`{name}` is not a package's name");
        Ok(())
    }

    fn probes(&self) -> Vec<Probe> {
        vec![Probe::of(Debs(self.name.clone()))]
    }

    fn decide(&self, seen: &Observed) -> Result<Decision> {
        let name = &self.name;
        let after = match self.selection {
            Selection::Install => "install",
            Selection::Hold => "hold",
            Selection::Deinstall => "deinstall",
            Selection::Purge => "purge",
        };
        let mut debs = seen.get(&Debs(name.clone()))?;
        debs.retain(|deb| deb.selection != "unknown");
        ensure!(
            !debs.is_empty(),
            "Failed to find package '{name}' to perform selection '{after}'."
        );
        let before = debs[0].selection.clone();
        let result = Decision::new().with("before", &before).with("after", after);
        if before == after {
            return Ok(result);
        }
        let change = Change::new(Verb::Modify, format!("package {name}"))
            .with_detail(format!("{before} -> {after}"));
        let command = apt::locked(DEFAULT_LOCK_TIMEOUT, None, &apt::default_dpkg_options()).args([
            "sh",
            "-c",
            r#"echo "$1" "$2" | dpkg --set-selections"#,
            "sh",
            name,
            after,
        ]);
        let selected = debs.into_iter().map(|deb| Deb { selection: after.into(), ..deb }).collect();
        let effect = Effect::becomes(Debs(name.clone()), selected);
        Ok(result.then(Action::run(change, command).with_effect(effect)))
    }
}
