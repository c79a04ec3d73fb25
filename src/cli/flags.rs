//! Flags that several commands share, spelled as Ansible spells them.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use crate::cluster::ApplyOptions;
use crate::engine::Options;
use crate::host::Mode;

/// Where vault passwords come from, besides ansible.cfg.
#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Vault", about = None, long_about = None)]
pub struct VaultFlags {
    /// A file that holds a vault password, or a script that prints one
    #[arg(long, alias = "vault-pass-file", value_name = "FILE")]
    pub vault_password_file: Vec<PathBuf>,

    /// A labelled vault password: LABEL@FILE, LABEL@SCRIPT or LABEL@prompt
    #[arg(long, value_name = "ID")]
    pub vault_id: Vec<String>,

    /// Ask for the vault password
    #[arg(short = 'J', long, alias = "ask-vault-password")]
    pub ask_vault_pass: bool,
}

/// Which inventory to read.
#[derive(clap::Args, Clone, Default)]
#[command(about = None, long_about = None)]
pub struct InventoryFlags {
    /// An inventory file, folder or script, or hosts as `a,b,`; may be repeated
    /// [default: ansible.cfg's, then ./inventory]
    #[arg(short, long, alias = "inventory-file", value_name = "PATH", help_heading = "Inventory")]
    pub inventory: Vec<PathBuf>,

    #[command(flatten)]
    pub vault: VaultFlags,
}

/// Which hosts to work on, and how to reach them.
#[derive(clap::Args, Clone, Default)]
#[command(about = None, long_about = None)]
pub struct RunFlags {
    /// Only the hosts of this pattern or hostlist, or that @FILE lists
    #[arg(short, long, value_name = "PATTERN", help_heading = "Inventory")]
    pub limit: Option<String>,

    /// Variables that outrank all others: KEY=VALUE, YAML, JSON or @FILE; may be repeated
    #[arg(short, long, value_name = "VARS", help_heading = "Inventory")]
    pub extra_vars: Vec<String>,

    /// Work on the inventory's testbed, and connect to no real host
    #[arg(long, help_heading = "Inventory")]
    pub testbed: bool,

    #[command(flatten)]
    pub inventory: InventoryFlags,

    #[command(flatten)]
    pub connection: ConnectionFlags,
}

/// How to log in and become root.
#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Connection", about = None, long_about = None)]
pub struct ConnectionFlags {
    /// Log in as this user
    #[arg(short, long)]
    pub user: Option<String>,

    /// Log in with this SSH key
    #[arg(long, alias = "key-file", value_name = "FILE")]
    pub private_key: Option<PathBuf>,

    /// Ask for the SSH password
    #[arg(short = 'k', long)]
    pub ask_pass: bool,

    /// How to reach hosts that do not set ansible_connection: ssh or local
    #[arg(short, long, value_name = "TYPE")]
    pub connection: Option<String>,

    /// Use sudo
    #[arg(short, long)]
    pub r#become: bool,

    /// The user that sudo switches to [default: root]
    #[arg(long, value_name = "USER")]
    pub become_user: Option<String>,

    /// Ask for the sudo password
    #[arg(short = 'K', long)]
    pub ask_become_pass: bool,

    /// Change at most this many hosts at a time
    #[arg(short, long, value_name = "N")]
    pub forks: Option<NonZeroUsize>,

    /// Accept the new SSH host key of this reinstalled host; may be repeated
    #[arg(long, value_name = "HOST")]
    pub replace: Vec<String>,
}

/// What an apply of the built-in cluster may do beyond the usual.
#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Built-in cluster", about = None, long_about = None)]
pub struct ClusterFlags {
    /// Remove the nodes and partitions that left the inventory, once their jobs have ended
    #[arg(long, conflicts_with = "playbook")]
    pub prune: bool,

    /// Accept a git checkout that is older than the last one applied, or a takeover that changes settings
    #[arg(long, conflicts_with = "playbook")]
    pub force: bool,

    /// Start the controllers although their state is gone, which loses the queue
    #[arg(long, conflicts_with = "playbook")]
    pub discard_state: bool,
}

impl ClusterFlags {
    pub fn options(&self) -> ApplyOptions {
        let Self { prune, force, discard_state } = *self;
        ApplyOptions { prune, force, discard_state }
    }
}

/// Which of a playbook's tasks to run.
#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Tasks", about = None, long_about = None)]
pub struct TaskFlags {
    /// Only the tasks with one of these tags
    #[arg(short, long, value_delimiter = ',')]
    pub tags: Vec<String>,

    /// Not the tasks with one of these tags
    #[arg(long, value_delimiter = ',', value_name = "TAGS")]
    pub skip_tags: Vec<String>,

    /// Run notified handlers even on hosts that have failed
    #[arg(long)]
    pub force_handlers: bool,
}

impl TaskFlags {
    pub fn options(&self, mode: Mode) -> Options {
        let trimmed = |tags: &[String]| tags.iter().map(|tag| tag.trim().into()).collect();
        Options {
            mode,
            tags: trimmed(&self.tags),
            skip_tags: trimmed(&self.skip_tags),
            force_handlers: self.force_handlers,
            ..Options::default()
        }
    }
}
