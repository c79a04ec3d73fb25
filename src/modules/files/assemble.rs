//! The `assemble` module.

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::listing::Listing;
use crate::files;
use crate::host::{MAX_OUTPUT_BYTES, Observed, Probe};
use crate::modules::common::{HostPath, Write, WriteOptions, file_name, find_local, yes};
use crate::modules::{Decision, Laptop, Module};
use crate::pattern::Pattern;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Assemble {
    /// A folder of fragments, which are joined in the order of their names.
    src: HostPath,
    dest: HostPath,
    #[serde(default = "yes")]
    remote_src: bool,
    /// Only fragments with it in their name are taken.
    regexp: Option<Pattern>,
    #[serde(default)]
    ignore_hidden: bool,
    /// A line between fragments.
    #[serde(default)]
    delimiter: String,
    #[serde(default = "yes")]
    decrypt: bool,
    #[serde(rename = "..write")]
    write: WriteOptions,
    #[serde(skip)]
    local: Vec<Fragment>,
}

#[derive(Clone)]
struct Fragment {
    bytes: Vec<u8>,
    is_secret: bool,
}

impl Module for Assemble {
    const NAMES: &[&str] = &["ansible.builtin.assemble"];
    const SUMMARY: &str = "Joins the files of a folder into one.";
    const RESULTS: &[&str] = &["dest", "checksum", "msg"];

    fn check(&self) -> Result<()> {
        self.write.check()
    }

    fn prepare(&mut self, laptop: &dyn Laptop) -> Result<()> {
        if self.remote_src {
            return Ok(());
        }
        let mut paths = files::list(&find_local(laptop, "files", self.src.as_written())?)?;
        paths.sort();
        for path in paths {
            if !files::is_file(&path) || !self.takes(&path.to_string_lossy())? {
                continue;
            }
            self.local.push(if self.decrypt {
                let plain = laptop.vault().read(&path)?;
                Fragment { bytes: plain.bytes.to_vec(), is_secret: plain.was_encrypted }
            } else {
                Fragment { bytes: files::read(&path)?, is_secret: false }
            });
        }
        Ok(())
    }

    fn probes(&self) -> Vec<Probe> {
        let listing = self.remote_src.then(|| Probe::query(listing(self.src.guess()).command()));
        listing.into_iter().chain(Write::replace_probes(&self.dest.guess())).collect()
    }

    fn decide(&self, seen: &Observed) -> Result<Decision> {
        let dest = self.dest.resolve(seen)?;
        let fragments = if self.remote_src { &self.on_host(seen)? } else { &self.local };
        let mut write = Write::replace(&dest, Some(self.joined(fragments).into()), &self.write);
        write.secret = fragments.iter().any(|fragment| fragment.is_secret);
        Ok(write.decide(seen)?.with("dest", &dest).with("msg", "OK"))
    }
}

impl Assemble {
    fn takes(&self, path: &str) -> Result<bool> {
        let name = file_name(path);
        let is_named = self.regexp.as_ref().map_or(Ok(true), |regexp| regexp.is_found_in(name))?;
        Ok(is_named && !(self.ignore_hidden && name.starts_with('.')))
    }

    fn on_host(&self, seen: &Observed) -> Result<Vec<Fragment>> {
        let src = self.src.resolve(seen)?;
        let entries = listing(src.clone()).read(seen)?;
        let paths = entries.with_context(|| format!("{src} is not a folder"))?.paths;
        seen.need(paths.iter().map(Probe::stat))?;
        let mut taken = Vec::new();
        for path in paths {
            let file = if self.takes(&path)? { seen.follow(&path)?.1 } else { None };
            taken.extend(file.filter(|file| file.is_file()).map(|file| (path, file)));
        }
        ensure!(
            taken.iter().map(|(_, file)| file.size).sum::<u64>() <= MAX_OUTPUT_BYTES as u64,
            "the fragments are over the limit of {} MiB",
            MAX_OUTPUT_BYTES >> 20
        );
        seen.need(taken.iter().map(|(path, _)| Probe::content(path)))?;
        let read = |(path, file): (String, crate::host::Metadata)| {
            let bytes = seen.content(&path)?.unwrap_or_default().to_vec();
            Ok(Fragment { bytes, is_secret: file.mode & 0o004 == 0 })
        };
        taken.into_iter().map(read).collect()
    }

    fn joined(&self, fragments: &[Fragment]) -> Vec<u8> {
        let mut delimiter = self.delimiter.replace(r"\n", "\n").replace(r"\t", "\t");
        if !delimiter.is_empty() && !delimiter.ends_with('\n') {
            delimiter.push('\n');
        }
        let mut joined = Vec::new();
        for (index, Fragment { bytes, .. }) in fragments.iter().enumerate() {
            joined.extend(bytes);
            if index + 1 < fragments.len() {
                joined.extend((!bytes.ends_with(b"\n")).then_some(b'\n'));
                joined.extend(delimiter.bytes());
            }
        }
        joined
    }
}

fn listing(folder: String) -> Listing {
    Listing { folder, depth: Some(1), follows_links: false }
}
