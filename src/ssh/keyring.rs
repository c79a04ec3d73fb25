//! The user's keys: files and agents, each read once, and the order to offer them in.

use std::collections::{HashMap, HashSet};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use itertools::Itertools;
use russh::keys::agent::AgentIdentity;
use russh::keys::agent::client::AgentClient;
use russh::keys::ssh_key::public::KeyData;
use russh::keys::{Algorithm, Certificate, PrivateKey, PublicKey, decode_secret_key};
use tokio::sync::OnceCell;
use zeroize::Zeroizing;

use super::error::reason;
use super::settings::Credentials;
use super::{Prompts, blocking, lock};
use crate::secret::Secret;

const PASSPHRASE_TRIES: usize = 3;
const AGENT_TIMEOUT: Duration = Duration::from_secs(30);

type AgentKeys = Result<Vec<AgentIdentity>, String>;

pub(super) struct Keyring {
    /// Locked while a question is open.
    prompts: Arc<Mutex<Arc<dyn Prompts>>>,
    files: Mutex<HashMap<PathBuf, Arc<KeyFile>>>,
    agents: Mutex<HashMap<PathBuf, Arc<OnceCell<AgentKeys>>>>,
    /// Keys that some host has taken, and whether with a certificate: the next likely will too.
    accepted: Mutex<HashSet<(KeyData, bool)>>,
}

/// Something to offer to a host.
#[derive(Clone)]
pub(super) struct Identity {
    /// Unknown for an encrypted PEM file without a `.pub`.
    pub key: Option<KeyData>,
    pub certificate: Option<Arc<Certificate>>,
    pub holder: Holder,
}

#[derive(Clone)]
pub(super) enum Holder {
    Agent(Arc<AgentIdentity>),
    File(Arc<KeyFile>),
}

impl Identity {
    fn id(&self) -> Option<(KeyData, bool)> {
        Some((self.key.clone()?, self.certificate.is_some()))
    }

    fn in_agent(held: &AgentIdentity) -> Self {
        let certificate = match held {
            AgentIdentity::Certificate { certificate, .. } => Some(Arc::new(certificate.clone())),
            AgentIdentity::PublicKey { .. } => None,
        };
        let key = Some(held.public_key().key_data().clone());
        Self { key, certificate, holder: Holder::Agent(Arc::new(held.clone())) }
    }

    /// Itself with each certificate that is for its key, and then without.
    fn with_certificates(self, certificates: &[Arc<Certificate>]) -> Vec<Self> {
        let own = certificates.iter().filter(|it| Some(it.public_key()) == self.key.as_ref());
        let certified = own.map(|it| Self { certificate: Some(it.clone()), ..self.clone() });
        certified.chain([self.clone()]).collect()
    }
}

impl Keyring {
    pub fn new(prompts: Arc<dyn Prompts>) -> Self {
        Self {
            prompts: Arc::new(Mutex::new(prompts)),
            files: Mutex::default(),
            agents: Mutex::default(),
            accepted: Mutex::default(),
        }
    }

    /// The likeliest first, as sshd hangs up after six. `notes` gets why one is left out.
    pub async fn identities(&self, user: &Credentials, notes: &mut Vec<String>) -> Vec<Identity> {
        let mut held = Vec::new();
        if let Some(socket) = &user.agent {
            match self.agent_keys(socket).await {
                Ok(keys) => held.extend(keys.iter().map(Identity::in_agent)),
                Err(why) => notes.push(why),
            }
        }
        let mut certificates = Vec::new();
        for path in &user.certificates {
            match read_certificate(path) {
                Some(certificate) => certificates.push(certificate),
                None => notes.push(format!("cannot read the certificate {}", path.display())),
            }
        }
        let mut from_files = |paths: &[PathBuf], must_exist: bool| {
            let mut found = Vec::new();
            for file in paths.iter().map(|path| self.file(path)) {
                certificates.extend(file.certificate.clone());
                // The agent needs no passphrase, and signs with RSA in constant time.
                let same_key = held.iter().filter(|it| it.key.is_some() && it.key == file.public);
                let in_agent = same_key.cloned().collect_vec();
                match &file.private.get() {
                    _ if !in_agent.is_empty() => found.extend(in_agent),
                    Some(Err(why)) if must_exist || file.exists => notes.push(why.clone()),
                    Some(Err(_)) => {}
                    _ => found.push(Identity {
                        key: file.public.clone(),
                        certificate: None,
                        holder: Holder::File(file.clone()),
                    }),
                }
            }
            found
        };
        let named = from_files(&user.named_keys, true);
        let defaults = from_files(&user.default_keys, false);
        let unnamed = held.into_iter().filter(|_| !user.identities_only);
        let accepted = lock(&self.accepted);
        (named.into_iter().chain(unnamed).chain(defaults))
            .flat_map(|identity| identity.with_certificates(&certificates))
            .unique_by(|it| match (&it.key, &it.holder) {
                (None, Holder::File(file)) => Err(file.path.clone()),
                _ => Ok((it.key.clone(), it.certificate.as_ref().map(|it| it.nonce().to_vec()))),
            })
            .sorted_by_key(|it| {
                (it.key.is_none(), !it.id().is_some_and(|id| accepted.contains(&id)))
            })
            .collect()
    }

    pub fn remember(&self, identity: &Identity) {
        lock(&self.accepted).extend(identity.id());
    }

    fn file(&self, path: &Path) -> Arc<KeyFile> {
        let mut files = lock(&self.files);
        files.entry(path.into()).or_insert_with(|| Arc::new(KeyFile::read(path))).clone()
    }

    async fn agent_keys(&self, socket: &Path) -> AgentKeys {
        let cell = lock(&self.agents).entry(socket.into()).or_default().clone();
        let list = async { AgentClient::connect_uds(socket).await?.request_identities().await };
        let list = async {
            let keys = tokio::time::timeout(AGENT_TIMEOUT, list).await.ok().and_then(Result::ok);
            keys.ok_or_else(|| format!("the agent at {} does not answer", socket.display()))
        };
        cell.get_or_init(|| list).await.clone()
    }

    pub async fn ask(&self, question: String) -> anyhow::Result<Secret> {
        let prompts = self.prompts.clone();
        blocking(move || lock(&prompts).secret(&question)).await
    }

    /// Asks for the passphrase once, however many hosts wait for it.
    pub async fn unlock(&self, file: &Arc<KeyFile>) -> Result<Arc<PrivateKey>, String> {
        let (file, prompts) = (file.clone(), self.prompts.clone());
        blocking(move || file.private.get_or_init(|| file.decrypt(&prompts)).clone()).await
    }
}

pub(super) struct KeyFile {
    pub path: PathBuf,
    exists: bool,
    text: Zeroizing<String>,
    public: Option<KeyData>,
    certificate: Option<Arc<Certificate>>,
    /// Unset while the key is encrypted.
    private: OnceLock<Result<Arc<PrivateKey>, String>>,
}

impl KeyFile {
    fn read(path: &Path) -> Self {
        let shown = path.display();
        let read = read_trimmed(path);
        let exists = !read.as_ref().is_err_and(|error| error.kind() == ErrorKind::NotFound);
        let text = read.as_ref().cloned().unwrap_or_default();
        let private = match (read, decode_secret_key(&text, None)) {
            (Err(error), _) => Some(Err(format!("cannot read {shown}: {}", reason(&error)))),
            (_, Ok(key)) => Some(usable(key, path)),
            (_, Err(russh::keys::Error::KeyIsEncrypted)) => None,
            _ if text.contains("ENCRYPTED") => None,
            _ => Some(Err(format!("{shown} is not a private key"))),
        };
        let beside = |ending| PathBuf::from(format!("{shown}{ending}"));
        let public = match &private {
            Some(Ok(key)) => Some(key.public_key().clone()),
            // An IdentityFile may be the public half of a key in the agent.
            _ => (PrivateKey::from_openssh(&*text).map(|key| key.public_key().clone()))
                .or_else(|_| PublicKey::from_openssh(&text))
                .or_else(|_| PublicKey::read_openssh_file(beside(".pub")))
                .ok(),
        };
        Self {
            path: path.into(),
            exists,
            text,
            public: public.map(|key| key.key_data().clone()),
            certificate: read_certificate(&beside("-cert.pub")),
            private: private.map_or_else(OnceLock::new, OnceLock::from),
        }
    }

    /// The key, if it needs no passphrase or has been given it.
    pub fn unlocked(&self) -> Option<Result<Arc<PrivateKey>, String>> {
        self.private.get().cloned()
    }

    fn decrypt(&self, prompts: &Mutex<Arc<dyn Prompts>>) -> Result<Arc<PrivateKey>, String> {
        let (shown, prompts) = (self.path.display(), lock(prompts));
        let mut question = format!("Passphrase for {shown}");
        for _ in 0..PASSPHRASE_TRIES {
            let passphrase = prompts
                .secret(&question)
                .map_err(|_| format!("{shown} needs a passphrase: add it to ssh-agent"))?;
            match decode_secret_key(&self.text, Some(passphrase.expose())) {
                Ok(key) => return usable(key, &self.path),
                Err(_) if passphrase.expose().is_empty() => break,
                Err(_) => question = format!("Wrong passphrase. Try again for {shown}"),
            }
        }
        Err(format!("the passphrase did not open {shown}"))
    }
}

fn usable(key: PrivateKey, path: &Path) -> Result<Arc<PrivateKey>, String> {
    match key.algorithm() {
        Algorithm::Ed25519 | Algorithm::Ecdsa { .. } | Algorithm::Rsa { .. } => Ok(Arc::new(key)),
        other => Err(format!("{} ({other}) works only through ssh-agent", path.display())),
    }
}

fn read_certificate(path: &Path) -> Option<Arc<Certificate>> {
    Certificate::from_openssh(&read_trimmed(path).ok()?).ok().map(Arc::new)
}

/// Without the blanks and marks that a key picks up when it is pasted.
fn read_trimmed(path: &Path) -> std::io::Result<Zeroizing<String>> {
    let text = Zeroizing::new(std::fs::read_to_string(path)?);
    Ok(Zeroizing::new(text.trim_start_matches('\u{feff}').trim().lines().map(str::trim).join("\n")))
}
