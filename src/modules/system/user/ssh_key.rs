//! A user's own SSH key pair.

use anyhow::Result;
use serde::Deserialize;

use crate::event::{Change, Verb};
use crate::host::{Command, Effect, Observed, Probe};
use crate::modules::Action;
use crate::modules::common::{UserEntry, join};
use crate::secret::Secret;
use crate::value::Map;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct SshKey {
    /// Makes a key pair, unless there is one.
    generate_ssh_key: bool,
    /// The key's type. By default `rsa`.
    ssh_key_type: Option<String>,
    /// The key's length.
    ssh_key_bits: Option<u32>,
    /// The private key's path, from the home. By default `.ssh/id_TYPE`.
    ssh_key_file: Option<String>,
    /// The public key's comment.
    ssh_key_comment: Option<String>,
    /// The private key's passphrase.
    ssh_key_passphrase: Option<Secret>,
}

fn fingerprint(path: &str) -> Command {
    Command::new(["ssh-keygen", "-l", "-f", path])
}

impl SshKey {
    fn kind(&self) -> &str {
        self.ssh_key_type.as_deref().unwrap_or("rsa")
    }

    fn path(&self, home: &str) -> Option<String> {
        let usual = format!(".ssh/id_{}", self.kind());
        self.generate_ssh_key.then(|| join(home, self.ssh_key_file.as_ref().unwrap_or(&usual)))
    }

    pub fn probes(&self, home: &str) -> Vec<Probe> {
        let Some(path) = self.path(home) else { return Vec::new() };
        let public = format!("{path}.pub");
        vec![Probe::stat(path), Probe::query(fingerprint(&public)), Probe::content(public)]
    }

    pub fn action(&self, seen: &Observed, user: &UserEntry, force: bool) -> Result<Option<Action>> {
        let Some(path) = self.path(&user.home) else { return Ok(None) };
        let public = format!("{path}.pub");
        let exists = seen.stat(&path)?.is_some() || seen.content(&public)?.is_some();
        if exists && !force {
            return Ok(None);
        }
        let bits = self.ssh_key_bits.filter(|bits| *bits > 0);
        let passphrase = self.ssh_key_passphrase.as_ref().map_or("", Secret::expose);
        let command = Command::script(include_str!("../scripts/ssh_key.sh"), [&user.name, &path])
            .args(["-t", self.kind()])
            .args(bits.iter().flat_map(|bits| ["-b".into(), bits.to_string()]))
            .args(self.ssh_key_comment.iter().flat_map(|comment| ["-C", comment]))
            .stdin(format!("{passphrase}\n{passphrase}\n"));
        let change = Change::new(if exists { Verb::Modify } else { Verb::Add }, &path);
        let effects = vec![Effect::unknown_path(&path), Effect::unknown_path(&public)];
        Ok(Some(Action { effects, ..Action::run(change.with_detail("new SSH key"), command) }))
    }

    pub fn data(&self, seen: &Observed, user: &UserEntry) -> Result<Map> {
        let Some(path) = self.path(&user.home) else { return Ok(Map::new()) };
        seen.need(self.probes(&user.home))?;
        let public = format!("{path}.pub");
        let key = seen.content(&public)?.map(|key| String::from_utf8_lossy(&key).trim().to_owned());
        Ok(Map::new()
            .with("ssh_fingerprint", seen.query(&fingerprint(&public))?.text().trim())
            .with("ssh_key_file", path)
            .with("ssh_public_key", key))
    }
}
