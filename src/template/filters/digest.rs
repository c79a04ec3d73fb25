//! Encodings and hashes.

use std::collections::HashMap;
use std::sync::{LazyLock, Mutex};

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE, Engine};
use itertools::Itertools;
use md5::Md5;
use sha_crypt::Params;
use sha1::Sha1;
use sha2::{Digest, Sha224, Sha256, Sha384, Sha512};

use super::random::Random;
use crate::sync::lock;
use crate::template::binary::{bytes_of, text_of};
use crate::template::call::{Builtin, Call, builtins};
use crate::template::fault::{Fault, Result, fail};

/// The digits of crypt(3)'s base 64.
const SALT_CHARACTERS: &str = "./0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
const MAX_ROUNDS: usize = 10_000_000;
const ANSIBLE_UUID_NAMESPACE: &str = "361E6D51-FAEC-444A-9079-341386DA8E2E";

pub static FILTERS: &[Builtin] = builtins! {
    "b64encode" ("encoding urlsafe") => |c| {
        let bytes = match is_utf16(c)? {
            true => c.text()?.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            false => bytes_of(&c.text()?).into_owned(),
        };
        Ok(if c.flag("urlsafe")? { BASE64_URL_SAFE } else { BASE64_STANDARD }.encode(bytes))
    },
    "b64decode" ("encoding urlsafe") => decode,
    "hash" ("hashtype") => |c| hash(&c.text_or("hashtype", "sha1")?, &c.text()?),
    "md5" ("") => |c| hash("md5", &c.text()?),
    "sha1" | "checksum" ("") => |c| hash("sha1", &c.text()?),
    "to_uuid" ("namespace") => uuid,
    "password_hash" ("hashtype salt salt_size rounds") => |c| {
        let salt = match c.given("salt") {
            Some(_) => c.need_text("salt")?.into(),
            None => new_salt(c, c.size_or("salt_size", 16)?.min(16)),
        };
        let rounds = c.given("rounds").map(|_| c.size_or("rounds", 0)).transpose()?;
        crypt(&c.text()?, &c.text_or("hashtype", "sha512")?, &salt, rounds)
    },
};

fn is_utf16(call: &Call) -> Result<bool> {
    match &*call.text_or("encoding", "utf-8")?.to_lowercase().replace(['-', '_'], "") {
        "utf8" | "ascii" => Ok(false),
        "utf16le" => Ok(true),
        _ => fail!("the encoding must be `utf-8` or `utf-16-le`"),
    }
}

fn decode(call: &Call) -> Result<String> {
    let engine = if call.flag("urlsafe")? { BASE64_URL_SAFE } else { BASE64_STANDARD };
    let digits = call.text()?.replace(char::is_whitespace, "");
    let bytes = engine.decode(digits).map_err(|_| Fault::new("the text is not base 64"))?;
    if is_utf16(call)? {
        let units = bytes.into_iter().tuples().map(|(low, high)| u16::from_le_bytes([low, high]));
        return String::from_utf16(&units.collect_vec()).map_err(Fault::new);
    }
    Ok(text_of(&bytes))
}

fn hash(name: &str, text: &str) -> Result<String> {
    let text = bytes_of(text);
    Ok(match &*name.to_lowercase() {
        "md5" => hex::encode(Md5::digest(text)),
        "sha1" => hex::encode(Sha1::digest(text)),
        "sha224" => hex::encode(Sha224::digest(text)),
        "sha256" => hex::encode(Sha256::digest(text)),
        "sha384" => hex::encode(Sha384::digest(text)),
        "sha512" => hex::encode(Sha512::digest(text)),
        _ => fail!("the hash must be md5, sha1, sha224, sha256, sha384 or sha512"),
    })
}

/// Version 5 of RFC 9562.
fn uuid(call: &Call) -> Result<String> {
    let namespace =
        hex::decode(call.text_or("namespace", ANSIBLE_UUID_NAMESPACE)?.replace('-', ""));
    let Some(namespace) = namespace.ok().filter(|bytes| bytes.len() == 16) else {
        fail!("the namespace is not a UUID");
    };
    let mut bytes = Sha1::new().chain_update(namespace).chain_update(&*call.text()?).finalize();
    bytes[6] = bytes[6] & 0x0f | 0x50;
    bytes[8] = bytes[8] & 0x3f | 0x80;
    Ok([0..4, 4..6, 6..8, 8..10, 10..16].map(|part| hex::encode(&bytes[part])).join("-"))
}

pub fn new_salt(call: &Call, length: usize) -> String {
    Random::unseeded(call).text(SALT_CHARACTERS, length)
}

/// crypt(3), with the rounds that Ansible uses by default.
pub fn crypt(password: &str, scheme: &str, salt: &str, rounds: Option<usize>) -> Result<String> {
    /// One hash takes a good part of a second, and every host asks for the same one.
    static DONE: LazyLock<Mutex<HashMap<String, String>>> = LazyLock::new(Mutex::default);
    let (id, rounds) = match scheme.trim_end_matches("_crypt") {
        "sha512" => (6, rounds.unwrap_or(656_000)),
        "sha256" => (5, rounds.unwrap_or(535_000)),
        _ => fail!("only sha512 and sha256 are supported"),
    };
    if salt.len() > 16 || !salt.chars().all(|it| SALT_CHARACTERS.contains(it)) {
        fail!("the salt must be at most 16 letters, digits, dots and slashes");
    }
    let params =
        Some(rounds).filter(|&it| it <= MAX_ROUNDS).and_then(|it| Params::new(it as u32).ok());
    let Some(params) = params else { fail!("`rounds` must be from 1000 to {MAX_ROUNDS}") };
    let settings = match rounds {
        5000 => format!("${id}${salt}$"),
        _ => format!("${id}$rounds={rounds}${salt}$"),
    };
    let request = hash("sha256", &format!("{settings}{password}"))?;
    if let Some(done) = lock(&DONE).get(&request) {
        return Ok(done.clone());
    }
    let (password, salt) = (password.as_bytes(), salt.as_bytes());
    let hashed = settings
        + &match id {
            6 => crypt_digits(&sha_crypt::sha512_crypt(password, salt, params), 21, 1),
            _ => crypt_digits(&sha_crypt::sha256_crypt(password, salt, params), 10, 2),
        };
    lock(&DONE).insert(request, hashed.clone());
    Ok(hashed)
}

/// SHA-crypt writes a digest as `count` groups of three bytes, taken `count` apart and rotated
/// `turn` further each time, and then the bytes that are left.
fn crypt_digits(digest: &[u8], count: usize, turn: usize) -> String {
    let groups = (0..count).map(|index| {
        let mut group = [0, 1, 2].map(|third| digest[index + third * count]);
        group.rotate_left(index * turn % 3);
        group.to_vec()
    });
    let rest = digest[3 * count..].iter().rev().copied().collect();
    let digits = groups.chain([rest]).flat_map(|group: Vec<u8>| {
        let bits = group.iter().fold(0, |bits, &byte| bits << 8 | usize::from(byte));
        (0..=group.len()).map(move |digit| SALT_CHARACTERS.as_bytes()[bits >> (6 * digit) & 63])
    });
    digits.map(char::from).collect()
}
