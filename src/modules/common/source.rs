//! Files on the laptop that are sent to hosts.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::fs;
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use sha1::{Digest, Sha1};

use super::write::MAX_DIFF_BYTES;
use crate::diagnostic::Diagnostic;
use crate::host::{Body, Unknowable};
use crate::modules::Laptop;
use crate::sync::lock;
use crate::{files, template, vault};

/// Finds a file or folder where Ansible would: `folder` is `files` or `templates`.
pub fn find_local(laptop: &dyn Laptop, folder: &str, name: &str) -> Result<PathBuf> {
    let search_path = laptop.scope().search_path();
    ensure!(!laptop.templar().awaits_file(&search_path, folder, name), Unknowable);
    Ok(template::find_file(&search_path, folder, name).ok_or_else(|| {
        let error = Diagnostic::error(format!("could not find `{name}` on this machine"));
        if Path::new(name).is_absolute() {
            return error;
        }
        let places = search_path.iter().flat_map(|base| [base.join(folder), base.clone()]);
        let places = itertools::join(places.map(|place| place.display().to_string()), ", ");
        error.with_hint(format!("searched in {places}"))
    })?)
}

#[derive(Clone, Debug)]
pub struct Source {
    pub body: Body,
    /// It came out of a vault.
    pub secret: bool,
    pub mode: u32,
}

impl Source {
    /// Each version of a file is read, decrypted and summed once for all hosts.
    pub fn read(laptop: &dyn Laptop, path: &Path, decrypt: bool) -> Result<Self> {
        type Version = (PathBuf, Option<(SystemTime, u64, u32)>, bool);
        static KNOWN: Mutex<BTreeMap<Version, Source>> = Mutex::new(BTreeMap::new());
        let file = fs::metadata(path).ok();
        let state = file.and_then(|file| Some((file.modified().ok()?, file.len(), file.mode())));
        let mut known = lock(&KNOWN);
        Ok(match known.entry((path.to_owned(), state, decrypt)) {
            Entry::Occupied(entry) => entry.get().clone(),
            Entry::Vacant(entry) => {
                let size = state.map_or(0, |(_, size, _)| size);
                entry.insert(Self::load(laptop, path, size, decrypt)?).clone()
            }
        })
    }

    /// A large file is not held in memory, unless it has to be decrypted.
    fn load(laptop: &dyn Laptop, path: &Path, size: u64, decrypt: bool) -> Result<Self> {
        let cannot = || format!("cannot read {}", path.display());
        let mode = Self::mode_of(path);
        if size > MAX_DIFF_BYTES && !(decrypt && is_vault(path).with_context(cannot)?) {
            let checksum = local_checksum(path).with_context(cannot)?;
            let body = Body::Laptop { path: path.to_owned(), size, checksum };
            return Ok(Self { body, secret: false, mode });
        }
        if !decrypt {
            return Ok(Self { body: files::read(path)?.into(), secret: false, mode });
        }
        let plain = laptop.vault().read(path)?;
        Ok(Self { body: plain.bytes.as_slice().into(), secret: plain.was_encrypted, mode })
    }

    /// An embedded file has no mode of its own.
    pub fn mode_of(path: &Path) -> u32 {
        fs::metadata(path).map_or(0o644, |file| file.mode() & 0o7777)
    }
}

fn is_vault(path: &Path) -> std::io::Result<bool> {
    let mut start = Vec::new();
    fs::File::open(path)?.take(256).read_to_end(&mut start)?;
    Ok(vault::is_encrypted(&start))
}

/// The SHA-1 of a file on the laptop.
pub fn local_checksum(path: &Path) -> std::io::Result<String> {
    let (mut file, mut hasher, mut chunk) = (fs::File::open(path)?, Sha1::new(), vec![0; 1 << 16]);
    while let length @ 1.. = file.read(&mut chunk)? {
        hasher.update(&chunk[..length]);
    }
    Ok(hex::encode(hasher.finalize()))
}
