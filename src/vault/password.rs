//! Where vault passwords come from: files, scripts and prompts.

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fmt, iter};

use anyhow::{Context, Result, ensure};
use zeroize::Zeroizing;

use super::Vault;
use super::envelope::{BOM, Envelope};
use crate::diagnostic::Diagnostic;
use crate::secret::{self, Secret};

/// The label of a password that was given none. It is not written into a vault.
pub const DEFAULT_LABEL: &str = "default";

/// Shows a prompt and returns what was typed.
pub type Ask<'a> = dyn Fn(&str) -> Result<Secret> + 'a;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PasswordSource {
    pub label: String,
    pub origin: Origin,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Origin {
    /// A file that holds the password, or a program that prints it.
    File(PathBuf),
    Prompt,
}

impl PasswordSource {
    pub fn file(path: impl Into<PathBuf>) -> Self {
        Self { label: DEFAULT_LABEL.into(), origin: Origin::File(path.into()) }
    }

    pub fn prompt() -> Self {
        Self { label: DEFAULT_LABEL.into(), origin: Origin::Prompt }
    }

    /// Reads a vault id: `label@file`, `label@prompt`, or either without its label.
    pub fn from_id(id: &str) -> Self {
        let (label, origin) = id.split_once('@').unwrap_or(("", id));
        let label = if label.is_empty() { DEFAULT_LABEL } else { label };
        // A shell does not expand the `~` in `prod@~/pass`.
        let origin = match (origin, origin.strip_prefix("~/").zip(env::home_dir())) {
            ("prompt", _) => Origin::Prompt,
            (_, Some((rest, home))) => Origin::File(home.join(rest)),
            (path, None) => Origin::File(path.into()),
        };
        Self { label: label.into(), origin }
    }

    /// Gets the password. A password file may itself be encrypted, with one of `known`.
    pub fn fetch(&self, known: &Vault, ask: &Ask<'_>) -> Result<Password> {
        let bytes = match &self.origin {
            Origin::Prompt => ask(&self.question("Vault password"))?.expose().trim().into(),
            Origin::File(path) if is_program(path) => self.run(path)?,
            Origin::File(path) => {
                let file = known.read(path).context("no vault password")?;
                Zeroizing::new(file.bytes).trim_ascii().to_vec()
            }
        };
        if bytes.strip_prefix(BOM).unwrap_or(&bytes).is_empty() {
            return Err(
                Diagnostic::error(format!("the vault password from {self} is empty")).into()
            );
        }
        secret::conceal(&String::from_utf8_lossy(&bytes));
        Ok(Password { label: self.label.clone(), bytes: Zeroizing::new(bytes) })
    }

    /// Gets a password to encrypt with. A typed one is asked for twice.
    pub fn fetch_new(&self, known: &Vault, ask: &Ask<'_>) -> Result<Password> {
        ensure!(
            !self.label.contains(|c: char| c == ';' || c.is_control()),
            "a vault id's label cannot hold a semicolon or a line break"
        );
        self.fetch(known, &|_| {
            let typed = ask(&self.question("New vault password"))?;
            let again = ask(&self.question("Confirm new vault password"))?;
            ensure!(typed == again, "the two passwords differ");
            Ok(typed)
        })
    }

    fn question(&self, subject: &str) -> String {
        match self.label.as_str() {
            DEFAULT_LABEL => subject.to_owned(),
            label => format!("{subject} ({label})"),
        }
    }

    fn run(&self, script: &Path) -> Result<Vec<u8>> {
        let mut command = Command::new(Path::new(".").join(script));
        if script.file_stem().is_some_and(|stem| stem.as_encoded_bytes().ends_with(b"-client")) {
            command.args(["--vault-id", &self.label]);
        }
        // The script may have to ask for a passphrase of its own.
        let output = command.stdin(Stdio::inherit()).stderr(Stdio::inherit()).output();
        let output = output.with_context(|| format!("cannot run the password script {self}"))?;
        ensure!(output.status.success(), "the password script {self} failed ({})", output.status);
        let printed = Zeroizing::new(output.stdout);
        let is_text = |byte: &u8| !b"\r\n".contains(byte);
        let start = printed.iter().position(is_text).unwrap_or(0);
        let end = printed.iter().rposition(is_text).map_or(0, |last| last + 1);
        Ok(printed[start..end].to_vec())
    }
}

impl fmt::Display for PasswordSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.origin {
            Origin::File(path) => path.display().fmt(f),
            Origin::Prompt => f.write_str("the prompt"),
        }
    }
}

#[derive(Clone)]
pub struct Password {
    pub(super) label: String,
    pub(super) bytes: Zeroizing<Vec<u8>>,
}

impl Password {
    /// The text of a vault that holds `plain`.
    pub fn encrypt(&self, plain: &[u8]) -> String {
        Envelope::seal(plain, &self.bytes, &self.label).to_text()
    }

    /// To Ansible a password file's byte order mark is part of the password, so a vault may have
    /// been made with it or without it.
    pub(super) fn spellings(&self) -> impl Iterator<Item = Self> {
        let bare = |bytes: &[u8]| Self { bytes: Zeroizing::new(bytes.to_vec()), ..self.clone() };
        iter::once(self.clone()).chain(self.bytes.strip_prefix(BOM).map(bare))
    }
}

impl fmt::Debug for Password {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}@{}", self.label, secret::MASK)
    }
}

/// Whether a file is to be run rather than read. Its mode alone does not say: on a Windows or FAT
/// mount every file is executable.
pub(crate) fn is_program(path: &Path) -> bool {
    let mut start = [0; 4];
    path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
        && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && matches!(
            &start,
            [b'#', b'!', ..] | b"\x7fELF" | b"\xcf\xfa\xed\xfe" | b"\xca\xfe\xba\xbe"
        )
}
