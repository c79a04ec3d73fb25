//! Ansible Vault: encrypted files and values, and the passwords that open them.

mod edit;
mod envelope;
mod password;
mod store;
#[cfg(test)]
mod tests;

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use itertools::Itertools;

use crate::diagnostic::{Diagnostic, Diagnostics, Kind, Place, Source};
use crate::files;
use crate::secret::Secret;
use crate::value::Sealed;
pub use edit::{Draft, has_open_draft};
use envelope::Envelope;
pub use envelope::is_encrypted;
pub(crate) use password::is_program;
pub use password::{Ask, DEFAULT_LABEL, Origin, Password, PasswordSource};
pub use store::Staged;

/// The run's passwords. Cheap to clone.
#[derive(Clone, Debug, Default)]
pub struct Vault {
    passwords: Arc<Vec<Password>>,
}

/// A file's content, decrypted.
pub struct Plain {
    pub bytes: Vec<u8>,
    pub was_encrypted: bool,
}

/// What a vault held, and the password that opened it under the vault's own label.
pub struct Opened {
    pub bytes: Vec<u8>,
    pub password: Password,
}

impl Vault {
    /// Fetches the passwords. A source that fails is only a warning while another one works,
    /// because a shared ansible.cfg may list vault ids that not everybody holds.
    pub fn new(sources: &[PasswordSource], ask: &Ask<'_>) -> Result<Self> {
        let mut vault = Self::default();
        let mut problems = Diagnostics::default();
        for source in sources {
            if let Some(password) = problems.keep(source.fetch(&vault, ask)) {
                Arc::make_mut(&mut vault.passwords).push(password);
            }
        }
        if vault.passwords.is_empty() && !problems.is_empty() {
            return Err(problems.into());
        }
        problems.iter().for_each(|problem| tracing::warn!("{problem}"));
        Ok(vault)
    }

    /// Reads a file, and decrypts it if it is a vault.
    pub fn read(&self, path: &Path) -> Result<Plain> {
        let bytes = files::read(path)?;
        if !is_encrypted(&bytes) {
            return Ok(Plain { bytes, was_encrypted: false });
        }
        let opened = self.decrypt(&bytes, &path.display().to_string());
        let opened = opened.map_err(|error| error.with_kind(Kind::Unparsable))?;
        Ok(Plain { bytes: opened.bytes, was_encrypted: true })
    }

    /// Reads a file as UTF-8 text, which is secret if the file was encrypted.
    pub fn read_source(&self, path: &Path) -> Result<Arc<Source>> {
        Ok(self.read(path)?.into_source(path)?)
    }

    /// Opens a vault with whichever password fits. `what` names it in an error.
    pub fn decrypt(&self, vault: &[u8], what: &str) -> Result<Opened, Diagnostic> {
        let cannot = |why: &str| Diagnostic::error(format!("cannot decrypt {what}: {why}"));
        let envelope = Envelope::parse(vault).map_err(|why| cannot(&why))?;
        if self.passwords.is_empty() {
            return Err(cannot("no vault password was given")
                .with_hint("pass --vault-password-file, --vault-id or --ask-vault-pass"));
        }
        // A label is only a hint: it says which password to try first.
        let likely_first = self.passwords.iter().sorted_by_key(|it| it.label != envelope.label);
        for password in likely_first.flat_map(Password::spellings) {
            if let Some(bytes) = envelope.open(&password.bytes) {
                let password = Password { label: envelope.label, ..password };
                return Ok(Opened { bytes, password });
            }
        }
        let error = cannot("the vault password is wrong, or the encrypted text was altered");
        Err(match envelope.label.as_str() {
            _ if self.passwords.iter().any(|password| is_utf16(&password.bytes)) => {
                error.with_hint("the password's file is UTF-16: save it as UTF-8")
            }
            DEFAULT_LABEL => error,
            label => error.with_hint(format!("it was encrypted for the vault id `{label}`")),
        })
    }

    /// A `!vault` value, which is decrypted when something first reads it.
    pub fn seal(&self, ciphertext: &str, place: &Place) -> Sealed {
        let (vault, ciphertext, place) = (self.clone(), ciphertext.to_owned(), place.clone());
        Sealed::new(move || {
            let opened = vault.decrypt(ciphertext.as_bytes(), "this vault value");
            let text = String::from_utf8(opened.map_err(|error| error.at(&place))?.bytes);
            let not_text = |_| Diagnostic::error("this vault value is not UTF-8 text").at(&place);
            text.map(Secret::new).map_err(not_text)
        })
    }
}

impl Plain {
    /// The content as text. Anything but UTF-8 is refused, with its place.
    pub fn into_source(self, path: &Path) -> Result<Arc<Source>, Diagnostic> {
        let source = |text| match self.was_encrypted {
            true => Source::secret(path, text),
            false => Source::new(path, text),
        };
        let refuse = |what| {
            Diagnostic::unparsable(format!("{} is {what}", path.display()))
                .with_hint("save the file as UTF-8")
        };
        if is_utf16(&self.bytes) {
            return Err(refuse("UTF-16 or binary, not UTF-8 text"));
        }
        String::from_utf8(self.bytes).map(source).map_err(|error| {
            let at = error.utf8_error().valid_up_to();
            let place = source(String::from_utf8_lossy(error.as_bytes()).into()).at(at..at + 1);
            refuse("not UTF-8 text; it may be Latin-1 or Windows-1252").at(&place)
        })
    }
}

/// Judges by the first two bytes, and so takes some binary files for it too.
fn is_utf16(bytes: &[u8]) -> bool {
    matches!(bytes, [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [_, 0, ..] | [0, _, ..])
}
