//! The vault format, versions 1.1 and 1.2.
//!
//! A header line is followed by the hex of three lines of hex: a salt, an HMAC-SHA256 and the
//! AES-256-CTR ciphertext. Version 1.2 only adds a label to the header.

use aes::cipher::{KeyIvInit, StreamCipher};
use hmac::{Hmac, KeyInit, Mac};
use itertools::Itertools;
use sha2::Sha256;
use zeroize::Zeroizing;

use super::DEFAULT_LABEL;

pub(super) const BOM: &[u8] = "\u{feff}".as_bytes();
const MAGIC: &str = "$ANSIBLE_VAULT";
const ROUNDS: u32 = 10_000;
const BLOCK: usize = 16;
const LINE: usize = 80;

pub fn is_encrypted(bytes: &[u8]) -> bool {
    content(bytes).strip_prefix(MAGIC.as_bytes()).is_some_and(|rest| rest.starts_with(b";"))
}

fn content(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix(BOM).unwrap_or(bytes).trim_ascii()
}

pub(super) struct Envelope {
    pub label: String,
    salt: Vec<u8>,
    mac: Vec<u8>,
    ciphertext: Vec<u8>,
}

impl Envelope {
    pub fn parse(bytes: &[u8]) -> Result<Self, String> {
        let text = String::from_utf8_lossy(content(bytes));
        let (header, body) = text.split_once(['\n', '\r']).unwrap_or((&text, ""));
        let label = match header.split(';').map(str::trim).collect_vec()[..] {
            [MAGIC, "1.1" | "1.2", "AES256"] => DEFAULT_LABEL,
            [MAGIC, "1.1" | "1.2", "AES256", label] => label,
            [MAGIC, ..] if body.is_empty() => {
                return Err("its header is not on a line of its own (write `!vault |`)".into());
            }
            [MAGIC, ..] => return Err("only formats 1.1 and 1.2 with AES256 are supported".into()),
            _ => return Err(format!("it is not a vault, which starts with {MAGIC}")),
        };
        let parts = hex::decode(body.split_whitespace().join("")).ok().and_then(|lines| {
            lines.split(|&byte| byte == b'\n').map(|line| hex::decode(line).ok()).collect_tuple()
        });
        match parts {
            Some((Some(salt), Some(mac), Some(ciphertext))) => {
                Ok(Self { label: label.to_owned(), salt, mac, ciphertext })
            }
            _ => Err("the encrypted text is damaged or cut short".into()),
        }
    }

    pub fn seal(plain: &[u8], password: &[u8], label: &str) -> Self {
        let salt = rand::random::<[u8; 32]>().to_vec();
        let keys = Keys::derive(password, &salt);
        // CTR needs no padding, but the format has it (PKCS#7).
        let padding = BLOCK - plain.len() % BLOCK;
        let mut ciphertext = [plain, &[padding as u8; BLOCK][..padding]].concat();
        keys.apply(&mut ciphertext);
        let mac = keys.mac(&ciphertext).finalize().into_bytes().to_vec();
        Self { label: label.to_owned(), salt, mac, ciphertext }
    }

    /// `None` if the password does not fit.
    pub fn open(&self, password: &[u8]) -> Option<Vec<u8>> {
        let keys = Keys::derive(password, &self.salt);
        keys.mac(&self.ciphertext).verify_slice(&self.mac).ok()?;
        let mut plain = self.ciphertext.clone();
        keys.apply(&mut plain);
        plain.truncate(plain.len().checked_sub(usize::from(*plain.last()?))?);
        Some(plain)
    }

    pub fn to_text(&self) -> String {
        let mut text = match self.label.as_str() {
            DEFAULT_LABEL => format!("{MAGIC};1.1;AES256\n"),
            label => format!("{MAGIC};1.2;AES256;{label}\n"),
        };
        let parts = [&self.salt, &self.mac, &self.ciphertext].map(hex::encode).join("\n");
        for line in parts.as_bytes().chunks(LINE / 2) {
            text += &hex::encode(line);
            text.push('\n');
        }
        text
    }
}

/// The cipher's key, the MAC's key and the counter's start, in a row.
struct Keys(Zeroizing<[u8; 80]>);

impl Keys {
    fn derive(password: &[u8], salt: &[u8]) -> Self {
        let mut keys = Zeroizing::new([0; 80]);
        pbkdf2::pbkdf2_hmac::<Sha256>(password, salt, ROUNDS, &mut *keys);
        Self(keys)
    }

    fn apply(&self, data: &mut [u8]) {
        ctr::Ctr128BE::<aes::Aes256>::new_from_slices(&self.0[..32], &self.0[64..])
            .expect("the key and the counter have the cipher's lengths")
            .apply_keystream(data);
    }

    fn mac(&self, ciphertext: &[u8]) -> Hmac<Sha256> {
        let mac = Hmac::<Sha256>::new_from_slice(&self.0[32..64]);
        mac.expect("HMAC takes a key of any length").chain_update(ciphertext)
    }
}
