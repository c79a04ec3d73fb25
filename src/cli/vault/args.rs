//! The actions of `slurmforge vault`, and their flags.

use std::path::PathBuf;

use crate::cli::flags::VaultFlags;

/// Encrypt and decrypt files and values, interchangeably with ansible-vault
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  slurmforge vault create inventory/group_vars/all/vault.yml
  slurmforge vault encrypt_string --stdin-name slurm_db_password
  slurmforge apply --ask-vault-pass")]
pub struct Args {
    #[command(subcommand)]
    pub action: Action,
}

#[derive(clap::Subcommand)]
pub enum Action {
    /// Write a new encrypted file in $EDITOR
    #[command(after_help = "\
Examples:
  slurmforge vault create inventory/group_vars/all/vault.yml")]
    Create {
        /// The new file
        file: PathBuf,
        /// Accepted for ansible-vault's sake: no terminal is required
        #[arg(long, hide = true)]
        skip_tty_check: bool,
        #[command(flatten)]
        key: KeyFlags,
    },
    /// Encrypt files in place
    #[command(after_help = "\
Examples:
  slurmforge vault encrypt secrets.yml --vault-password-file ~/.vault-pass")]
    Encrypt {
        #[command(flatten)]
        files: FileFlags,
        #[command(flatten)]
        key: KeyFlags,
    },
    /// Decrypt files in place
    #[command(after_help = "\
Examples:
  slurmforge vault decrypt secrets.yml
  slurmforge vault decrypt secrets.yml --output plain.yml")]
    Decrypt {
        #[command(flatten)]
        files: FileFlags,
        #[command(flatten)]
        vault: VaultFlags,
    },
    /// Print the content of encrypted files
    #[command(after_help = "\
Examples:
  slurmforge vault view secrets.yml")]
    View {
        /// The encrypted files
        #[arg(required = true)]
        files: Vec<PathBuf>,
        #[command(flatten)]
        vault: VaultFlags,
    },
    /// Change encrypted files in $EDITOR
    #[command(after_help = "\
Examples:
  slurmforge vault edit secrets.yml")]
    Edit {
        /// The encrypted files
        #[arg(required = true)]
        files: Vec<PathBuf>,
        #[command(flatten)]
        vault: VaultFlags,
    },
    /// Give encrypted files a new password
    #[command(after_help = "\
Examples:
  slurmforge vault rekey secrets.yml --new-vault-password-file ~/.new-pass")]
    Rekey {
        /// The encrypted files
        #[arg(required = true)]
        files: Vec<PathBuf>,
        /// A file that holds the new password, or a script that prints it [default: ask]
        #[arg(long, value_name = "FILE")]
        new_vault_password_file: Option<PathBuf>,
        /// The new password, with a label: LABEL@FILE, LABEL@SCRIPT or LABEL@prompt
        #[arg(long, value_name = "ID", conflicts_with = "new_vault_password_file")]
        new_vault_id: Option<String>,
        #[command(flatten)]
        key: KeyFlags,
    },
    /// Print text as a `!vault` value for a YAML file
    #[command(name = "encrypt_string", alias = "encrypt-string")]
    #[command(after_help = "\
Examples:
  slurmforge vault encrypt_string --prompt --name slurm_db_password")]
    EncryptString {
        #[command(flatten)]
        strings: StringFlags,
        #[command(flatten)]
        key: KeyFlags,
    },
}

#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub struct FileFlags {
    /// The files; none, or `-`, for standard input
    pub files: Vec<PathBuf>,
    /// Write the result here, and leave the one input as it is; `-` for standard output
    #[arg(long, value_name = "FILE")]
    pub output: Option<PathBuf>,
}

#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub struct KeyFlags {
    /// The label of the password to encrypt with, if there are several
    #[arg(long, value_name = "LABEL")]
    pub encrypt_vault_id: Option<String>,
    #[command(flatten)]
    pub vault: VaultFlags,
}

#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub struct StringFlags {
    /// The texts; none, or `-`, for standard input, which other users cannot see
    pub texts: Vec<String>,
    /// The variable's name; repeat it for several texts
    #[arg(short, long)]
    pub name: Vec<String>,
    /// The name of the variable that comes from standard input
    #[arg(long, value_name = "NAME", conflicts_with = "prompt")]
    pub stdin_name: Option<String>,
    /// Ask for the text
    #[arg(short, long)]
    pub prompt: bool,
    /// Show the text as it is typed
    #[arg(long, requires = "prompt")]
    pub show_input: bool,
    /// Write the result to this file
    #[arg(long, value_name = "FILE")]
    pub output: Option<PathBuf>,
}
