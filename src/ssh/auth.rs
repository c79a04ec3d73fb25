//! Logging in: keys, then a password, then the host's questions.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use itertools::Itertools;
use russh::MethodKind::{self, KeyboardInteractive, Password, PublicKey};
use russh::client::{AuthResult, KeyboardInteractiveAuthResponse as Challenge};
use russh::keys::agent::client::AgentClient;
use russh::keys::agent::{AgentIdentity, AgentSessionBinding};
use russh::keys::ssh_key::public::KeyData;
use russh::keys::{HashAlg, PrivateKeyWithHashAlg};

use super::error::{Failure, unreachable};
use super::handshake::Link;
use super::keyring::{Holder, Identity, KeyFile, Keyring};
use super::printable;
use super::settings::{Credentials, Settings};
use crate::secret::Secret;

/// sshd hangs up after six failures by default, and the password must come before that.
const KEYS_BEFORE_PASSWORD: usize = 4;

/// Long enough to touch a security key, or to approve on a phone.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(60);

const MAX_CHALLENGES: usize = 10;

/// `None` if the attempt could not be made, which `notes` explains.
type Attempt = Result<Option<AuthResult>, Failure>;

pub(super) async fn log_in(
    link: &mut Link,
    settings: &Settings,
    keyring: &Keyring,
    is_jump: bool,
) -> Result<(), Failure> {
    let user = &settings.credentials;
    let mut notes = Vec::new();
    let keys = if user.methods.contains(&PublicKey) {
        keyring.identities(user, &mut notes).await.into()
    } else {
        VecDeque::new()
    };
    let login = Login {
        link,
        keyring,
        user,
        address: &settings.address,
        is_jump,
        keys,
        password: user.password.clone(),
        is_password_right: false,
        may_ask: is_jump && !user.batch_mode,
        wanted: None,
        refused_keys: 0,
        tried: Vec::new(),
        notes,
    };
    login.run().await
}

struct Login<'a> {
    link: &'a mut Link,
    keyring: &'a Keyring,
    user: &'a Credentials,
    address: &'a str,
    is_jump: bool,
    keys: VecDeque<Identity>,
    /// Taken when it is sent: a wrong one must not count twice towards a lockout.
    password: Option<Secret>,
    /// The host took it as one factor of several.
    is_password_right: bool,
    /// Only a jump host or a second factor may ask: a fleet that refuses a key must not.
    may_ask: bool,
    /// The methods that the host takes, once it has said.
    wanted: Option<Vec<MethodKind>>,
    refused_keys: usize,
    tried: Vec<MethodKind>,
    notes: Vec<String>,
}

impl Login<'_> {
    async fn run(mut self) -> Result<(), Failure> {
        while let Some(method) = self.next_method() {
            let had_password = self.password.is_some();
            let attempt = match method {
                PublicKey => self.offer_key().await,
                Password => self.send_password().await,
                KeyboardInteractive => self.answer_challenges().await,
                _ => answer(self.link.handle.authenticate_none(&self.user.user)).await,
            };
            match attempt {
                Ok(Some(AuthResult::Success)) => return Ok(()),
                Err(Failure::Final(error)) => return Err(Failure::Final(error)),
                Err(Failure::Dropped) => return Err(self.hung_up()),
                _ if self.link.handle.is_closed() => return Err(self.hung_up()),
                Ok(None) => {}
                Ok(Some(AuthResult::Failure { remaining_methods, partial_success })) => {
                    self.wanted = Some(remaining_methods.to_vec());
                    if partial_success {
                        self.is_password_right |= had_password && self.password.is_none();
                        self.may_ask = !self.user.batch_mode;
                        self.notes.push("the host wants a further factor".into());
                    } else if method == PublicKey {
                        self.refused_keys += 1;
                    }
                }
            }
        }
        Err(self.refusal())
    }

    fn next_method(&self) -> Option<MethodKind> {
        let has_key = !self.keys.is_empty();
        let Some(wanted) = &self.wanted else {
            return Some(if has_key { PublicKey } else { MethodKind::None });
        };
        let has_password = self.password.is_some();
        let choices = [
            (PublicKey, has_key && self.refused_keys < KEYS_BEFORE_PASSWORD),
            (Password, has_password),
            (KeyboardInteractive, has_password),
            (PublicKey, has_key),
            (KeyboardInteractive, self.may_ask),
            (Password, self.may_ask && self.is_jump),
        ];
        let is_open = |method| {
            wanted.contains(method)
                && self.user.methods.contains(method)
                && !self.tried.contains(method)
        };
        choices.iter().find(|(method, ready)| *ready && is_open(method)).map(|&(method, _)| method)
    }

    async fn offer_key(&mut self) -> Attempt {
        let Some(identity) = self.keys.pop_front() else { return Ok(None) };
        let result = match (&identity.holder, &identity.key) {
            (Holder::File(file), _) => self.offer_file(&identity, file).await?,
            (Holder::Agent(held), Some(key)) => {
                let agent = self.user.agent.as_deref().map(|socket| (socket, &**held));
                let result = self.offer_public(&identity, key, agent).await?;
                if result.is_none() {
                    self.notes.push(format!("the agent did not sign with {}", held.comment()));
                }
                result
            }
            (Holder::Agent(_), None) => None,
        };
        if !self.is_jump && result.as_ref().is_some_and(AuthResult::success) {
            self.keyring.remember(&identity);
        }
        Ok(result)
    }

    async fn offer_file(&mut self, identity: &Identity, file: &Arc<KeyFile>) -> Attempt {
        let unlocked = match file.unlocked() {
            Some(unlocked) => unlocked,
            None => {
                // The passphrase is asked for only if the host would take the key.
                if let Some(key) = &identity.key
                    && let Some(refusal) = self.offer_public(identity, key, None).await?
                {
                    return Ok(Some(refusal));
                }
                if self.user.batch_mode {
                    Err(format!("{} needs a passphrase: add it to ssh-agent", file.path.display()))
                } else {
                    self.keyring.unlock(file).await
                }
            }
        };
        let Ok(key) = unlocked.map_err(|why| self.notes.push(why)) else { return Ok(None) };
        let hash = self.hash_for(key.public_key().key_data()).await;
        let key = PrivateKeyWithHashAlg::new(key, hash);
        let (handle, user) = (&mut self.link.handle, &self.user.user);
        match identity.certificate.as_deref() {
            Some(it) => answer(handle.authenticate_openssh_cert(user, key, it.clone())).await,
            // Signing without asking first saves a round trip.
            None => answer(handle.authenticate_publickey_direct(user, key)).await,
        }
    }

    /// `None` if the host would take the key, and no agent signed with it.
    async fn offer_public(
        &mut self,
        identity: &Identity,
        key: &KeyData,
        agent: Option<(&Path, &AgentIdentity)>,
    ) -> Attempt {
        let hash = self.hash_for(key).await;
        let (handle, user) = (&mut self.link.handle, &self.user.user);
        let mut signer = AgentSigner { agent, binding: handle.agent_session_binding().cloned() };
        let offer = async {
            let result = match identity.certificate.as_deref() {
                Some(it) => {
                    handle.authenticate_certificate_with(user, it.clone(), hash, &mut signer).await
                }
                None => {
                    let key = key.clone().into();
                    handle.authenticate_publickey_with(user, key, hash, &mut signer).await
                }
            };
            Ok(result.ok())
        };
        Ok(answer(offer).await?.flatten())
    }

    /// Never `None` for RSA, where that means SHA-1.
    async fn hash_for(&self, key: &KeyData) -> Option<HashAlg> {
        key.rsa()?;
        let best = self.link.handle.best_supported_rsa_hash().await;
        best.ok().flatten().flatten().or(Some(HashAlg::Sha256))
    }

    async fn send_password(&mut self) -> Attempt {
        self.tried.push(Password);
        let password = match self.password.take() {
            None => self.ask("Password").await,
            given => given,
        };
        let Some(password) = password else { return Ok(None) };
        answer(self.link.handle.authenticate_password(&self.user.user, password.expose())).await
    }

    async fn answer_challenges(&mut self) -> Attempt {
        self.tried.push(KeyboardInteractive);
        let start = self.link.handle.authenticate_keyboard_interactive_start(&self.user.user, None);
        let mut challenge = answer(start).await?;
        for _ in 0..MAX_CHALLENGES {
            let (instructions, prompts) = match challenge {
                Some(Challenge::InfoRequest { instructions, prompts, .. }) => {
                    (instructions, prompts)
                }
                Some(Challenge::Failure { remaining_methods, partial_success }) => {
                    return Ok(Some(AuthResult::Failure { remaining_methods, partial_success }));
                }
                Some(Challenge::Success) => return Ok(Some(AuthResult::Success)),
                None => break,
            };
            let mut replies = Vec::new();
            for prompt in prompts {
                let is_password = !prompt.echo && prompt.prompt.to_lowercase().contains("passw");
                let reply = match self.password.take_if(|_| is_password) {
                    None => self.ask(&format!("{instructions} {}", prompt.prompt)).await,
                    given => given,
                };
                // A host that waits for a reply takes no other method.
                replies.push(reply.ok_or_else(|| self.refusal())?.expose().to_owned());
            }
            let reply = self.link.handle.authenticate_keyboard_interactive_respond(replies);
            challenge = answer(reply).await?;
        }
        Err(self.refusal())
    }

    async fn ask(&mut self, question: &str) -> Option<Secret> {
        let question = printable(question);
        let question = question.trim_end_matches(':');
        let mut reply = None;
        if self.may_ask {
            let asked = format!("({}@{}) {question}", self.user.user, self.address);
            reply = self.keyring.ask(asked).await.ok();
        }
        if reply.is_none() {
            self.notes.push(format!("nothing answers the host's question `{question}`"));
        }
        reply
    }

    fn hung_up(&mut self) -> Failure {
        if self.refused_keys == 0 && self.tried.is_empty() {
            return Failure::Dropped;
        }
        self.notes.push("the host hung up, as it does after MaxAuthTries failures".into());
        self.refusal()
    }

    fn refusal(&self) -> Failure {
        let mut facts = Vec::new();
        match self.refused_keys {
            0 => {}
            1 => facts.push("1 key was refused".into()),
            count => facts.push(format!("{count} keys were refused")),
        }
        let mut hint = "check the user (`-u`), and name the right key with `--private-key` or \
                        IdentityFile, or give a password with `-k`";
        if self.user.password.is_some() && self.password.is_none() && !self.is_password_right {
            facts.push("the password was refused".into());
            hint = "check the user (`-u`) and the password, or name a key with `--private-key`";
        }
        facts.extend(self.notes.iter().unique().cloned());
        if facts.is_empty() {
            facts.push("there is no key or password that the host could take".into());
        }
        if let Some(wanted) = &self.wanted {
            facts.push(format!("the host takes {}", wanted.iter().map(<&str>::from).join(", ")));
        }
        unreachable(format!("cannot log in as {}: {}", self.user.user, facts.join("; ")))
            .with_hint(hint)
            .into()
    }
}

async fn answer<T>(
    request: impl Future<Output = Result<T, russh::Error>>,
) -> Result<Option<T>, Failure> {
    match tokio::time::timeout(ANSWER_TIMEOUT, request).await {
        Ok(result) => result.map(Some).map_err(|_| Failure::Dropped),
        Err(_) => Err(unreachable(format!("no answer to the login in {ANSWER_TIMEOUT:?}")).into()),
    }
}

struct AgentSigner<'a> {
    agent: Option<(&'a Path, &'a AgentIdentity)>,
    binding: Option<AgentSessionBinding>,
}

struct Unsigned;

impl From<russh::SendError> for Unsigned {
    fn from(_: russh::SendError) -> Self {
        Self
    }
}

impl russh::Signer for AgentSigner<'_> {
    type Error = Unsigned;

    async fn auth_sign(
        &mut self,
        _offered: &AgentIdentity,
        hash: Option<HashAlg>,
        data: Vec<u8>,
    ) -> Result<Vec<u8>, Unsigned> {
        let (socket, held) = self.agent.ok_or(Unsigned)?;
        let mut agent = AgentClient::connect_uds(socket).await.map_err(|_| Unsigned)?;
        if let Some(binding) = &self.binding {
            // Keys added with `ssh-add -h` need it. Other agents refuse it, and sign all the same.
            let _ = agent.bind_session(binding, false).await;
        }
        agent.sign_request(held, hash, data).await.map_err(|_| Unsigned)
    }
}
