//! From flags to what a command works with, in steps, so that each takes only those that it needs.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::flags::{InventoryFlags, VaultFlags};
use crate::config::Config;
use crate::diagnostic::Diagnostic;
use crate::inventory::Inventory;
use crate::report::{Reporter, prompt};
use crate::vault::Vault;

const DEFAULT_INVENTORY: &str = "inventory";

pub fn config(reporter: &Reporter) -> Result<Config> {
    let config = Config::load()?;
    reporter.warn(&config.warnings);
    Ok(config)
}

pub fn vault(flags: &VaultFlags, config: &Config) -> Result<Vault> {
    let VaultFlags { vault_id, vault_password_file, ask_vault_pass } = flags;
    let sources = config.vault_sources(vault_id, vault_password_file, *ask_vault_pass);
    Vault::new(&sources, &prompt::secret)
}

/// Where the inventory is. That also identifies its testbed.
pub fn inventory_sources(flags: &InventoryFlags, config: &Config) -> Result<Vec<PathBuf>> {
    Ok(match (flags.inventory.as_slice(), config.inventory.as_slice()) {
        ([], []) if Path::new(DEFAULT_INVENTORY).exists() => vec![DEFAULT_INVENTORY.into()],
        ([], []) => bail!(Diagnostic::error("there is no inventory").with_hint(
            "pass -i PATH, set `inventory` in ansible.cfg, or run this beside ./inventory"
        )),
        ([], sources) | (sources, _) => sources.to_vec(),
    })
}

/// What the admin wrote, read with no connection.
pub struct Inputs {
    pub config: Config,
    pub vault: Vault,
    pub sources: Vec<PathBuf>,
    pub inventory: Inventory,
}

impl Inputs {
    pub fn load(flags: &InventoryFlags, reporter: &Reporter) -> Result<Self> {
        let config = config(reporter)?;
        let sources = inventory_sources(flags, &config)?;
        let vault = vault(&flags.vault, &config)?;
        let inventory = Inventory::load_with(&sources, &vault, &config)?;
        reporter.warn(inventory.warnings());
        Ok(Self { config, vault, sources, inventory })
    }
}
