//! The key exchange: which algorithms, and the check of the host's key.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use itertools::Itertools;
use russh::client::{ChannelOpenHandle, Config, DisconnectReason, Handle, Handler, Msg, Session};
use russh::keys::agent::AgentSessionBinding;
use russh::keys::agent::client::AgentClient;
use russh::keys::{Algorithm, EcdsaCurve, HashAlg, PublicKeyOrCertificate};
use russh::{Channel, Preferred, SshId, cipher, compression, kex};

use super::error::{Failure, unreachable};
use super::host_key::Expected;
use super::settings::{Settings, allows};
use super::transport::{self, Carrier, Transport};
use super::{ConnectError, OfferedKey, printable};

/// Those with one round trip and little arithmetic come first.
const KEX: [kex::Name; 10] = [
    kex::MLKEM768X25519_SHA256,
    kex::CURVE25519,
    kex::CURVE25519_PRE_RFC_8731,
    kex::ECDH_SHA2_NISTP256,
    kex::ECDH_SHA2_NISTP384,
    kex::ECDH_SHA2_NISTP521,
    kex::DH_G14_SHA256,
    kex::DH_G16_SHA512,
    kex::DH_GEX_SHA256,
    kex::DH_G18_SHA512,
];

const KEX_EXTENSIONS: [kex::Name; 2] =
    [kex::EXTENSION_SUPPORT_AS_CLIENT, kex::EXTENSION_OPENSSH_STRICT_KEX_AS_CLIENT];

const CIPHERS: [cipher::Name; 6] = [
    cipher::AES_256_GCM,
    cipher::AES_128_GCM,
    cipher::CHACHA20_POLY1305,
    cipher::AES_256_CTR,
    cipher::AES_192_CTR,
    cipher::AES_128_CTR,
];

const HOST_KEYS: [Algorithm; 6] = [
    Algorithm::Ed25519,
    Algorithm::Ecdsa { curve: EcdsaCurve::NistP256 },
    Algorithm::Ecdsa { curve: EcdsaCurve::NistP384 },
    Algorithm::Ecdsa { curve: EcdsaCurve::NistP521 },
    Algorithm::Rsa { hash: Some(HashAlg::Sha512) },
    Algorithm::Rsa { hash: Some(HashAlg::Sha256) },
];

/// An encrypted connection. It ends when it and its channels are dropped.
pub(super) struct Link {
    pub handle: Handle<Watcher>,
    ended: Arc<OnceLock<String>>,
    forwarded: Arc<OnceLock<ForwardedAgent>>,
}

#[derive(Clone)]
struct ForwardedAgent {
    socket: PathBuf,
    binding: AgentSessionBinding,
}

impl ForwardedAgent {
    async fn serve(self, channel: Channel<Msg>) {
        let mut remote = channel.into_stream();
        if let Ok(mut agent) = AgentClient::connect_uds(self.socket).await {
            // Tells the agent who is asking, so that the limits of `ssh-add -h` hold.
            let _ = agent.bind_session(&self.binding, true).await;
            let _ = tokio::io::copy_bidirectional(&mut remote, &mut agent.into_inner()).await;
        }
    }
}

impl Link {
    pub fn forward_agent(&self, socket: PathBuf) {
        if let Some(binding) = self.handle.agent_session_binding().cloned() {
            let _ = self.forwarded.set(ForwardedAgent { socket, binding });
        }
    }

    pub fn forwards_agent(&self) -> bool {
        self.forwarded.get().is_some()
    }

    pub fn why_lost(&self) -> String {
        match self.ended.get() {
            Some(why) => format!("the connection was lost: {why}"),
            None => "the connection was lost".into(),
        }
    }
}

/// Also returns the host's key if it is unknown. Then nothing may be sent before it is trusted.
pub(super) async fn shake_hands(
    to: &Settings,
    jump: Option<Arc<Link>>,
    expected: Expected,
) -> Result<(Link, Option<OfferedKey>), Failure> {
    let config = Arc::new(config(to, &expected));
    let (ended, unknown) = (Arc::new(OnceLock::new()), Arc::new(OnceLock::new()));
    let forwarded = Arc::new(OnceLock::new());
    let exchange = async {
        let Transport { stream, carrier, proxy_errors } = transport::open(to, jump).await?;
        let watcher = Watcher {
            expected: Some(expected),
            unknown: unknown.clone(),
            ended: ended.clone(),
            forwarded: forwarded.clone(),
            _carrier: carrier,
        };
        match (russh::client::connect_stream(config, stream, watcher).await, proxy_errors) {
            (Ok(handle), _) => Ok(handle),
            (Err(Ending::Untrusted(error)), _) => Err(Failure::Final(error)),
            (Err(Ending::Protocol(error)), proxy) => match (error.into(), proxy) {
                (Failure::Dropped, Some(proxy)) => Err(proxy.failure().await),
                (failure, _) => Err(failure),
            },
        }
    };
    let handle = tokio::time::timeout(to.timeout, exchange).await.map_err(|_| {
        unreachable(format!("no answer from SSH within {:?}", to.timeout))
            .with_hint("if the host is up but slow, raise ConnectTimeout or Ansible's `timeout`")
    })??;
    Ok((Link { handle, ended, forwarded }, unknown.get().cloned()))
}

fn config(to: &Settings, expected: &Expected) -> Config {
    fn allowed<T: AsRef<str> + Clone>(ours: &[T], list: &Option<String>) -> Vec<T> {
        ours.iter().filter(|name| allows(list.as_deref(), name.as_ref())).cloned().collect()
    }
    let lists = &to.algorithms;
    let keys = HOST_KEYS.into_iter().sorted_by_key(|key| !expected.has_key_for(key)).collect_vec();
    let certificates = keys.iter().filter(|key| {
        expected.has_authority() && allows(lists.host_keys.as_deref(), &key.to_certificate_type())
    });
    let mut config = Config::default();
    let name = concat!("SSH-2.0-slurmforge_", env!("CARGO_PKG_VERSION"));
    config.client_id = SshId::Standard(name.into());
    config.preferred = Preferred {
        kex: [allowed(&KEX, &lists.kex), KEX_EXTENSIONS.into()].concat().into(),
        host_key_certificates: certificates.cloned().collect(),
        key: allowed(&keys, &lists.host_keys).into(),
        cipher: allowed(&CIPHERS, &lists.ciphers).into(),
        mac: allowed(&Preferred::DEFAULT.mac, &lists.macs).into(),
        compression: vec![compression::NONE].into(),
    };
    config.keepalive_interval = Some(to.keepalive_interval);
    config.keepalive_max = to.keepalive_count as usize;
    // Keepalives stop while a write is blocked, and do not start before the login.
    let silence = to.keepalive_interval * (to.keepalive_count + 1) + Duration::from_secs(5);
    config.inactivity_timeout = Some(silence.max(Duration::from_secs(65)));
    config
}

/// russh's callbacks. It lives as long as the connection's task.
pub(super) struct Watcher {
    expected: Option<Expected>,
    unknown: Arc<OnceLock<OfferedKey>>,
    ended: Arc<OnceLock<String>>,
    forwarded: Arc<OnceLock<ForwardedAgent>>,
    _carrier: Carrier,
}

#[derive(Debug)]
pub(super) enum Ending {
    Untrusted(ConnectError),
    Protocol(russh::Error),
}

impl From<russh::Error> for Ending {
    fn from(error: russh::Error) -> Self {
        Self::Protocol(error)
    }
}

impl Handler for Watcher {
    type Error = Ending;

    async fn check_server_key(&mut self, shown: &PublicKeyOrCertificate) -> Result<bool, Ending> {
        let Some(expected) = self.expected.take() else { return Ok(false) };
        match expected.verify(&shown.public_key(), shown.certificate()) {
            Ok(()) => Ok(true),
            Err(ConnectError::UnknownHostKey(key)) => Ok(self.unknown.set(key).is_ok()),
            Err(error) => Err(Ending::Untrusted(error)),
        }
    }

    async fn server_channel_open_agent_forward(
        &mut self,
        channel: Channel<Msg>,
        reply: ChannelOpenHandle,
        _: &mut Session,
    ) -> Result<(), Ending> {
        if let Some(agent) = self.forwarded.get().cloned() {
            reply.accept().await;
            tokio::spawn(agent.serve(channel));
        }
        Ok(())
    }

    async fn disconnected(&mut self, reason: DisconnectReason<Ending>) -> Result<(), Ending> {
        use russh::Error::{InactivityTimeout, KeepaliveTimeout};
        let _ = self.ended.set(match reason {
            DisconnectReason::ReceivedDisconnect(info) => printable(&info.message),
            DisconnectReason::Error(Ending::Untrusted(error)) => error.to_string(),
            DisconnectReason::Error(Ending::Protocol(error)) => match error {
                KeepaliveTimeout | InactivityTimeout => "the host stopped answering".into(),
                russh::Error::IO(_) | russh::Error::HUP | russh::Error::Disconnect => {
                    "it was closed".into()
                }
                other => other.to_string(),
            },
        });
        Ok(())
    }
}
