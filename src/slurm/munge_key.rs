//! A munge key, which cannot be printed.

use std::fmt;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use itertools::Itertools;
use sha1::Sha1;
use sha2::{Digest, Sha256};

use crate::secret::{self, MASK};

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct MungeKey(Arc<[u8]>);

impl MungeKey {
    pub fn random() -> Self {
        Self(std::iter::repeat_with(rand::random::<u8>).take(128).collect())
    }

    /// `None` for a length that munged rejects.
    pub fn new(bytes: Arc<[u8]>) -> Option<Self> {
        (32..=1024).contains(&bytes.len()).then_some(Self(bytes))
    }

    /// Blanks and line breaks do not count, since `base64` wraps its output.
    pub fn from_base64(text: &str) -> Option<Self> {
        let joined = text.split_whitespace().join("");
        secret::conceal(text);
        secret::conceal(&joined);
        Self::new(STANDARD.decode(joined).ok()?.into())
    }

    /// Names the key without giving it away.
    pub fn digest(&self) -> String {
        hex::encode(Sha256::digest(&self.0))
    }

    /// Whether a munged with this key made the credential, which has no cipher and a SHA-256 MAC.
    pub fn has_signed(&self, credential: &str) -> bool {
        let verify = || {
            let armored = credential.strip_prefix("MUNGE:")?.strip_suffix(':')?;
            let bytes = STANDARD.decode(armored).ok()?;
            // The format's version, three algorithms, and the length of the realm that follows.
            let (outer, rest) = bytes.split_at_checked(5 + usize::from(*bytes.get(4)?))?;
            let (signature, inner) = rest.split_at_checked(32)?;
            let subkey = Sha1::new().chain_update(&self.0).chain_update("2").finalize();
            let mac = Hmac::<Sha256>::new_from_slice(&subkey).ok()?;
            mac.chain_update(outer).chain_update(inner).verify_slice(signature).ok()
        };
        verify().is_some()
    }

    pub fn bytes(&self) -> &Arc<[u8]> {
        &self.0
    }
}

impl fmt::Debug for MungeKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(MASK)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_credential_shows_which_key_made_it() {
        // From munged 0.5.16.
        let credential = "MUNGE:AwAFAAAWssU/0l2u356MCUVOc2sxsp/xZhm1U5KUSSUFC/7HOLftthFRf8hyBMYTIgdrN4osAAAAAQAAAAAAAAAA//////////8AAAAA:";
        let key = |text: &str| MungeKey::new(text.repeat(2).as_bytes().into()).unwrap();
        assert!(key("0123456789abcdef").has_signed(credential));
        assert!(!key("0123456789abcdeF").has_signed(credential));
        assert!(!key("0123456789abcdef").has_signed("MUNGE:AwAFAA==:"));
    }
}
