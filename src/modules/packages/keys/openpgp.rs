//! As much of OpenPGP (RFC 9580) as it takes to tell keys apart. It checks no signature.

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use itertools::Itertools;
use serde::Deserialize;
use sha1::{Digest, Sha1};
use sha2::Sha256;

const BEGIN: &str = "-----BEGIN PGP PUBLIC KEY BLOCK-----";
const END: &str = "-----END PGP PUBLIC KEY BLOCK-----";
const PUBLIC_KEY: u8 = 6;
const SUBKEY: u8 = 14;

/// A public key, with its user ids, subkeys and signatures.
#[derive(Clone, Debug, PartialEq)]
pub struct Key {
    /// Its own and then its subkeys', in capital hexadecimal digits.
    fingerprints: Vec<String>,
    pub packets: Vec<u8>,
}

/// A fingerprint, or the 8 or 16 digits of a key id.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct KeyId(pub String);

impl TryFrom<String> for KeyId {
    type Error = anyhow::Error;

    fn try_from(text: String) -> Result<Self> {
        let id = text.to_uppercase().replace(' ', "");
        let id = id.strip_prefix("0X").unwrap_or(&id);
        ensure!(
            matches!(id.len(), 8 | 16 | 40 | 64) && id.bytes().all(|byte| byte.is_ascii_hexdigit()),
            "`{text}` is neither a key id nor a fingerprint: put it in quotes if YAML took it for a number"
        );
        Ok(Self(id.into()))
    }
}

impl KeyId {
    /// An id is the end of a version 4 fingerprint, and the start of a later one.
    pub fn names(&self, fingerprint: &str) -> bool {
        match fingerprint.len() {
            64 => fingerprint.starts_with(&self.0),
            _ => fingerprint.ends_with(&self.0),
        }
    }
}

impl Key {
    pub fn is_armored(bytes: &[u8]) -> bool {
        String::from_utf8_lossy(bytes).contains(BEGIN)
    }

    /// The keys in a keyring or in armored text.
    pub fn all_in(bytes: &[u8]) -> Result<Vec<Self>> {
        let binary = if Self::is_armored(bytes) { dearmor(bytes)? } else { bytes.to_vec() };
        let (mut rest, mut keys) = (binary.as_slice(), Vec::new());
        while !rest.is_empty() {
            let (tag, body, after) = packet(rest).context("it is not an OpenPGP public key")?;
            if tag == PUBLIC_KEY {
                keys.push(Self { fingerprints: Vec::new(), packets: Vec::new() });
            }
            let key = keys.last_mut().context("it is not an OpenPGP public key")?;
            if matches!(tag, PUBLIC_KEY | SUBKEY) {
                key.fingerprints.push(fingerprint(body));
            }
            key.packets.extend(&rest[..rest.len() - after.len()]);
            rest = after;
        }
        Ok(keys)
    }

    pub fn fingerprint(&self) -> &str {
        &self.fingerprints[0]
    }

    pub fn has(&self, id: &KeyId) -> bool {
        self.fingerprints.iter().any(|fingerprint| id.names(fingerprint))
    }
}

pub fn armor(packets: &[u8]) -> String {
    let step = |sum: u32, _| if sum & 0x80_0000 == 0 { sum << 1 } else { sum << 1 ^ 0x186_4CFB };
    let sum =
        packets.iter().fold(0xB7_04CE, |sum, &byte| (0..8).fold(sum ^ u32::from(byte) << 16, step));
    let lines = packets.chunks(48).map(|chunk| BASE64_STANDARD.encode(chunk)).join("\n");
    format!("{BEGIN}\n\n{lines}\n={}\n{END}\n", BASE64_STANDARD.encode(&sum.to_be_bytes()[1..]))
}

fn dearmor(bytes: &[u8]) -> Result<Vec<u8>> {
    let mut binary = Vec::new();
    for block in String::from_utf8_lossy(bytes).split(BEGIN).skip(1) {
        let (body, _) = block.split_once(END).context("the key is cut short")?;
        let is_data = |line: &&str| !line.contains(':') && !line.starts_with('=');
        let data: String = body.lines().map(str::trim).filter(is_data).collect();
        binary.extend(BASE64_STANDARD.decode(data).context("the key is damaged")?);
    }
    Ok(binary)
}

/// The first packet's tag and body, and what follows it.
fn packet(bytes: &[u8]) -> Option<(u8, &[u8], &[u8])> {
    let number = |digits: &[u8]| digits.iter().fold(0, |sum, &byte| sum << 8 | usize::from(byte));
    let (&first, rest) = bytes.split_first()?;
    let (tag, length, start) = match (first >> 6, *rest.first()?) {
        (0b10, _) if first & 3 < 3 => {
            let width = 1 << (first & 3);
            (first >> 2 & 15, number(rest.get(..width)?), width)
        }
        (0b11, ..192) => (first & 63, number(&rest[..1]), 1),
        (0b11, 192..224) => (first & 63, number(rest.get(..2)?) - (192 << 8) + 192, 2),
        (0b11, 255) => (first & 63, number(rest.get(1..5)?), 5),
        _ => return None,
    };
    let (body, after) = rest[start..].split_at_checked(length)?;
    Some((tag, body, after))
}

fn fingerprint(body: &[u8]) -> String {
    let length = (body.len() as u32).to_be_bytes();
    match body.first() {
        Some(version @ (5 | 6)) => {
            hex::encode_upper(Sha256::digest([&[0x95 + version], &length[..], body].concat()))
        }
        _ => hex::encode_upper(Sha1::digest([&[0x99], &length[2..], body].concat())),
    }
}
