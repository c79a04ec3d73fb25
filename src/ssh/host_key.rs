//! Whether the key that a host presents is its own.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use itertools::Itertools;
use russh::keys::{Algorithm, Certificate, HashAlg, PublicKey, PublicKeyBase64};
use sha2::{Digest, Sha256};

use super::dump::output_of;
use super::error::unreachable;
use super::known_hosts::{Entry, Index, KnownHosts, Revoked, hash_name, matches};
use super::settings::HostKeys;
use super::{ConnectError, blocking};
use crate::diagnostic::Diagnostic;

/// A key that a host presented.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct OfferedKey {
    /// As known_hosts spells it: `gpu01` or `[10.0.0.1]:2222`. It may be a jump host, so after
    /// [`Client::trust`](super::Client::trust) the next attempt can meet another unknown key.
    pub host: String,
    /// Such as `ssh-ed25519`.
    pub algorithm: String,
    /// Such as `SHA256:uNiV...`.
    pub fingerprint: String,
    record: Arc<Record>,
}

/// How to write an [`OfferedKey`] down.
#[derive(Debug, PartialEq, Eq, Hash)]
struct Record {
    key: Vec<u8>,
    files: Vec<PathBuf>,
    hash_name: bool,
}

impl OfferedKey {
    fn file(&self) -> &Path {
        self.record.files.first().map_or(Path::new(NO_FILE), PathBuf::as_path)
    }

    fn line(&self) -> String {
        let name = if self.record.hash_name { hash_name(&self.host) } else { self.host.clone() };
        format!("{name} {} {}\n", self.algorithm, STANDARD.encode(&self.record.key))
    }
}

impl fmt::Display for OfferedKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.algorithm, self.fingerprint)
    }
}

/// The entry of known_hosts that a changed key contradicts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RecordedKey {
    pub fingerprint: String,
    pub file: PathBuf,
    pub line: usize,
}

/// Stands for `UserKnownHostsFile none`, so that a confirmed key still holds for the run.
const NO_FILE: &str = "/dev/null";

pub(super) fn trust(known: &KnownHosts, keys: &[OfferedKey]) -> Result<()> {
    for (file, keys) in keys.iter().unique().into_group_map_by(|key| key.file()) {
        known.append(file, &keys.into_iter().map(OfferedKey::line).join(""))?;
    }
    Ok(())
}

pub(super) fn replace(known: &KnownHosts, key: &OfferedKey) -> Result<()> {
    key.record.files.iter().try_for_each(|file| known.forget(file, &key.host))?;
    trust(known, std::slice::from_ref(key))
}

/// What is on record for one host.
pub(super) struct Expected {
    host: HostKeys,
    revoked: Vec<Revoked>,
    own: Vec<Arc<Entry>>,
    /// Entries without the port. As in ssh, they can vouch for a key, and never contradict one.
    portless: Vec<Arc<Entry>>,
}

impl Expected {
    pub async fn of(host: &HostKeys, known: &Arc<KnownHosts>) -> Result<Self, Diagnostic> {
        let mut indexes = Vec::new();
        if let Some(argv) = &host.command {
            let output = output_of(argv, "the keys of KnownHostsCommand").await?;
            indexes.push(Arc::new(Index::parse(Path::new("KnownHostsCommand"), &output)?));
        }
        let (host, known) = (host.clone(), known.clone());
        blocking(move || {
            let no_file = host.user_files.is_empty().then(|| PathBuf::from(NO_FILE));
            for file in host.user_files.iter().chain(&no_file).chain(&host.global_files) {
                indexes.push(known.index(file)?);
            }
            let find = |name| indexes.iter().flat_map(|index| index.find(name)).collect_vec();
            let own = find(&host.name);
            let has_key = own.iter().any(|entry| !entry.is_authority);
            let has_port = host.name != host.principal;
            let portless = if has_port && !has_key { find(&host.principal) } else { Vec::new() };
            let revoked = indexes.iter().map(|index| index.revoked.clone()).collect();
            Ok(Self { host, revoked, own, portless })
        })
        .await
    }

    fn entries(&self) -> impl Iterator<Item = &Arc<Entry>> {
        self.own.iter().chain(&self.portless)
    }

    pub fn has_authority(&self) -> bool {
        self.entries().any(|entry| entry.is_authority)
    }

    pub fn has_key_for(&self, algorithm: &Algorithm) -> bool {
        let is_rsa = matches!(algorithm, Algorithm::Rsa { .. });
        let name = if is_rsa { "ssh-rsa" } else { algorithm.as_str() };
        self.entries().any(|entry| !entry.is_authority && entry.algorithm == name)
    }

    pub fn verify(
        &self,
        public: &PublicKey,
        certificate: Option<&Certificate>,
    ) -> Result<(), ConnectError> {
        let key = public.public_key_bytes();
        let signer = certificate.map(|it| PublicKey::from(it.signature_key().clone()));
        let signer = signer.map(|signer| signer.public_key_bytes());
        self.refuse_revoked("the host key", &key)?;
        if let Some(signer) = &signer {
            self.refuse_revoked("the authority of the host's certificate", signer)?;
        }
        if self.entries().any(|entry| !entry.is_authority && entry.key == key) {
            return Ok(());
        }
        if let (Some(certificate), Some(signer)) = (certificate, signer)
            && self.entries().any(|entry| entry.is_authority && entry.key == signer)
        {
            return match flaw(certificate, &self.host.principal) {
                None => Ok(()),
                Some(flaw) => Err(unreachable(format!("the host's certificate {flaw}"))
                    .with_hint("have the authority sign the host's key again")
                    .into()),
            };
        }
        let offered = OfferedKey {
            host: self.host.name.clone(),
            algorithm: public.algorithm().to_string(),
            fingerprint: fingerprint(&key),
            record: Arc::new(Record {
                key,
                files: self.host.user_files.clone(),
                hash_name: self.host.hash_names,
            }),
        };
        // A key of another type contradicts too: the host was asked for the recorded types first.
        let keys = self.own.iter().filter(|entry| !entry.is_authority);
        Err(match keys.min_by_key(|entry| entry.algorithm != offered.algorithm) {
            None => ConnectError::UnknownHostKey(offered),
            Some(old) => {
                let (fingerprint, file) = (fingerprint(&old.key), old.file.to_path_buf());
                ConnectError::ChangedHostKey(
                    offered,
                    Box::new(RecordedKey { fingerprint, file, line: old.line }),
                )
            }
        })
    }

    fn refuse_revoked(&self, what: &str, key: &[u8]) -> Result<(), Diagnostic> {
        let Some(entry) = self.revoked.iter().find_map(|keys| keys.get(key)) else {
            return Ok(());
        };
        let (key, file, line) = (fingerprint(key), entry.file.display(), entry.line);
        Err(unreachable(format!("{what}, {key}, is revoked in {file}:{line}"))
            .with_hint("the key may have been stolen: the host needs a new one"))
    }
}

fn fingerprint(key: &[u8]) -> String {
    format!("SHA256:{}", STANDARD_NO_PAD.encode(Sha256::digest(key)))
}

/// What is wrong with a certificate whose authority is trusted.
fn flaw(certificate: &Certificate, host: &str) -> Option<&'static str> {
    let now = u64::try_from(jiff::Timestamp::now().as_second()).unwrap_or(0);
    let authority = certificate.signature_key().fingerprint(HashAlg::Sha256);
    let names = certificate.valid_principals();
    Some(if !certificate.cert_type().is_host() {
        "is a user's certificate"
    } else if now >= certificate.valid_before() {
        "has expired"
    } else if now < certificate.valid_after() {
        "is not valid yet"
    } else if !names.is_empty() && !names.iter().any(|name| matches(name, host)) {
        "is for another name"
    } else if !certificate.critical_options().is_empty() {
        "has a critical option"
    } else if matches!(certificate.signature().algorithm(), Algorithm::Rsa { hash: None }) {
        "is signed with SHA-1"
    } else if certificate.validate_at(now, [&authority]).is_err() {
        "has a false signature"
    } else {
        return None;
    })
}
