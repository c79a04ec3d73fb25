//! The settings of ansible.cfg and the `ANSIBLE_*` variables that bear on a run.

mod file;
mod settings;
#[cfg(test)]
mod tests;
mod unsupported;

use std::collections::HashMap;
use std::env;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use itertools::Itertools;

use crate::diagnostic::Diagnostics;
use crate::vault::{DEFAULT_LABEL, PasswordSource};
use settings::Settings;

/// `None` and empty lists stand for settings that were not made.
#[derive(Clone, Debug)]
pub struct Config {
    /// The ansible.cfg that was read.
    pub file: Option<PathBuf>,
    pub warnings: Diagnostics,

    pub inventory: Vec<PathBuf>,
    /// Endings of names that an inventory folder skips, in place of the usual ones.
    pub inventory_ignore_extensions: Option<Vec<String>>,
    pub inventory_ignore_patterns: Vec<regex::Regex>,
    /// With Ansible's default folders, if not set.
    pub roles_path: Vec<PathBuf>,
    /// With Ansible's default folders, if not set.
    pub collections_paths: Vec<PathBuf>,

    /// The `transport` setting.
    pub connection: Option<String>,
    pub remote_user: Option<String>,
    pub remote_port: Option<u16>,
    pub private_key_file: Option<PathBuf>,
    pub ask_pass: bool,
    /// For connecting.
    pub timeout: Option<Duration>,
    /// These three are split into words. A host's variable of the same name replaces each.
    pub ssh_args: Vec<String>,
    pub ssh_common_args: Vec<String>,
    pub ssh_extra_args: Vec<String>,
    pub host_key_checking: bool,
    pub forks: Option<usize>,

    pub r#become: bool,
    pub become_user: Option<String>,
    pub become_ask_pass: bool,

    pub vault_password_file: Option<PathBuf>,
    pub vault_identity_list: Vec<String>,
    /// The label of passwords that are given without one.
    pub vault_identity: Option<String>,
    pub vault_encrypt_identity: Option<String>,
    pub ask_vault_pass: bool,

    pub gathering: Gathering,
    pub inject_facts_as_vars: bool,
    pub force_handlers: bool,
    pub any_errors_fatal: bool,
    pub error_on_missing_handler: bool,
    pub task_timeout: Option<Duration>,
    pub tags: Vec<String>,
    pub skip_tags: Vec<String>,
    pub diff_always: bool,
    pub ansible_managed: String,
}

/// When a play that does not say gathers facts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Gathering {
    /// Always.
    #[default]
    Implicit,
    /// Never.
    Explicit,
    /// Once a run for each host.
    Smart,
}

/// Ansible's defaults, with no folders of this machine to search.
impl Default for Config {
    fn default() -> Self {
        let unset = Self::of(&Settings::default());
        Self { roles_path: Vec::new(), collections_paths: Vec::new(), ..unset }
    }
}

impl Config {
    /// Reads the environment and the first ansible.cfg on Ansible's search path.
    pub fn load() -> Result<Self> {
        let text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        };
        let cwd = env::current_dir().context("cannot find the current folder")?;
        Self::load_from(env::vars_os().filter_map(text).collect(), &cwd)
    }

    fn load_from(environment: HashMap<String, String>, cwd: &Path) -> Result<Self> {
        let settings = Settings::find(environment, cwd)?;
        let config = Self::of(&settings);
        unsupported::refuse(&settings);
        Ok(Self { warnings: settings.findings().into_result()?, ..config })
    }

    fn of(settings: &Settings) -> Self {
        let get = |keys, variables| settings.get(keys, variables);
        // Most settings are `name` in [defaults] and ANSIBLE_NAME.
        let usual = |name: &str| settings.usual(name);
        let seconds = |seconds| (seconds > 0).then(|| Duration::from_secs(seconds));
        let ssh = |name: &str| {
            settings.get(&format!("ssh_connection.{name}"), &name.to_uppercase()).words()
        };
        let gathering = [
            ("implicit", Gathering::Implicit),
            ("explicit", Gathering::Explicit),
            ("smart", Gathering::Smart),
        ];
        Self {
            file: settings.file(),
            warnings: Diagnostics::default(),

            inventory: usual("inventory").paths(',').unwrap_or_default(),
            inventory_ignore_extensions: get(
                "inventory.ignore_extensions defaults.inventory_ignore_extensions",
                "INVENTORY_IGNORE",
            )
            .list(),
            inventory_ignore_patterns: get(
                "inventory.ignore_patterns defaults.inventory_ignore_patterns",
                "INVENTORY_IGNORE_REGEX",
            )
            .patterns(),
            roles_path: usual("roles_path").paths(':').unwrap_or_else(|| {
                settings.default_folders("roles", &["/usr/share/ansible", "/etc/ansible"])
            }),
            collections_paths: get(
                "defaults.collections_path defaults.collections_paths",
                "COLLECTIONS_PATH COLLECTIONS_PATHS",
            )
            .paths(':')
            .unwrap_or_else(|| settings.default_folders("collections", &["/usr/share/ansible"])),

            connection: usual("transport").text().filter(|name| name != "smart"),
            remote_user: usual("remote_user").text(),
            remote_port: usual("remote_port").number(),
            private_key_file: usual("private_key_file").path(),
            ask_pass: usual("ask_pass").flag(false),
            timeout: get("ssh_connection.timeout defaults.timeout", "SSH_TIMEOUT TIMEOUT")
                .number()
                .and_then(seconds),
            ssh_args: ssh("ssh_args"),
            ssh_common_args: ssh("ssh_common_args"),
            ssh_extra_args: ssh("ssh_extra_args"),
            host_key_checking: get(
                "ssh_connection.host_key_checking defaults.host_key_checking",
                "SSH_HOST_KEY_CHECKING HOST_KEY_CHECKING",
            )
            .flag(true),
            forks: usual("forks").number().map(std::num::NonZero::<usize>::get),

            r#become: get("privilege_escalation.become", "BECOME").flag(false),
            become_user: get(
                "sudo_become_plugin.user privilege_escalation.become_user",
                "SUDO_USER BECOME_USER",
            )
            .text(),
            become_ask_pass: get("privilege_escalation.become_ask_pass", "BECOME_ASK_PASS")
                .flag(false),

            vault_password_file: usual("vault_password_file").path(),
            vault_identity_list: usual("vault_identity_list").list().unwrap_or_default(),
            vault_identity: usual("vault_identity").text(),
            vault_encrypt_identity: usual("vault_encrypt_identity").text(),
            ask_vault_pass: usual("ask_vault_pass").flag(false),

            gathering: usual("gathering").choice(&gathering).unwrap_or_default(),
            inject_facts_as_vars: get("defaults.inject_facts_as_vars", "INJECT_FACT_VARS")
                .flag(true),
            force_handlers: usual("force_handlers").flag(false),
            any_errors_fatal: usual("any_errors_fatal").flag(false),
            error_on_missing_handler: usual("error_on_missing_handler").flag(true),
            task_timeout: usual("task_timeout").number().and_then(seconds),
            tags: get("tags.run", "RUN_TAGS").list().unwrap_or_default(),
            skip_tags: get("tags.skip", "SKIP_TAGS").list().unwrap_or_default(),
            diff_always: get("diff.always", "DIFF_ALWAYS").flag(false),
            ansible_managed: get("defaults.ansible_managed", "")
                .text()
                .unwrap_or_else(|| "Ansible managed".into()),
        }
    }

    /// The configured vault passwords together with those of `--vault-id`,
    /// `--vault-password-file` and `--ask-vault-pass`.
    pub fn vault_sources(
        &self,
        ids: &[String],
        files: &[PathBuf],
        ask: bool,
    ) -> Vec<PasswordSource> {
        let ids = self.vault_identity_list.iter().chain(ids).map(|id| PasswordSource::from_id(id));
        let files = files.iter().chain(&self.vault_password_file).map(PasswordSource::file);
        let prompt = (ask || self.ask_vault_pass).then(PasswordSource::prompt);
        let labelled = |source: PasswordSource| match &self.vault_identity {
            Some(label) if source.label == DEFAULT_LABEL => {
                PasswordSource { label: label.clone(), ..source }
            }
            _ => source,
        };
        ids.chain(files).chain(prompt).map(labelled).unique().collect()
    }
}
