//! The `apt_key` module.

use std::ops::ControlFlow;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use serde::Deserialize;

use super::openpgp::{Key, KeyId, armor};
use crate::event::{Change, Verb};
use crate::host::{Command, Effect, Fact, Observed, Output, Probe};
use crate::modules::common::{Attributes, Presence, Write, WriteOptions, remove_file, yes};
use crate::modules::packages::apt::lists;
use crate::modules::{Action, Decision, Module};

/// Adds or removes a key that apt trusts. It needs neither apt-key nor GnuPG on the host.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AptKey {
    /// The key's fingerprint or id. With it, a key that is there is not downloaded again, and
    /// no other key is added.
    id: Option<KeyId>,
    /// Where to download the key.
    url: Option<String>,
    /// The key's file on the host.
    file: Option<String>,
    /// The key itself, armored.
    data: Option<String>,
    /// The server to fetch `id` from.
    keyserver: Option<String>,
    /// The keyring to use. By default a new key gets its own, in /etc/apt/trusted.gpg.d.
    keyring: Option<String>,
    /// `present` (the default) or `absent`.
    #[serde(default)]
    state: Presence,
    /// With no, the server's certificate is not checked.
    #[serde(default = "yes")]
    validate_certs: bool,
}

/// The keys in one keyring, or in all that apt trusts, by file.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Keyrings(pub Option<String>);

type Rings = Vec<(String, Vec<Key>)>;

impl Fact for Keyrings {
    type Answer = Rings;

    const BATCH: usize = 1;

    fn command(keys: &[Self]) -> Command {
        Command::script(include_str!("../scripts/keyrings.sh"), &keys[0].0)
    }

    fn parse(_keys: &[Self], output: &Output) -> Result<Vec<Rings>> {
        let mut sections = output.check()?.stdout.splitn(2, |&byte| byte == 0);
        let listing = String::from_utf8_lossy(sections.next().unwrap_or_default());
        let mut contents = sections.next().unwrap_or_default();
        let ring = |line: &str| {
            let (size, path) = line.split_once(' ')?;
            let content = contents.split_off(..size.parse().ok()?)?;
            // apt ignores a keyring that it cannot read, too.
            Some((path.to_owned(), Key::all_in(content).unwrap_or_default()))
        };
        Ok(vec![
            listing
                .lines()
                .map(ring)
                .collect::<Option<_>>()
                .context("a keyring changed while it was read")?,
        ])
    }
}

impl Module for AptKey {
    const NAMES: &[&str] = &["ansible.builtin.apt_key"];
    const SUMMARY: &str = "Adds or removes a key that apt trusts.";
    const RESULTS: &[&str] = &["id", "fp", "key_id", "short_id"];

    fn check(&self) -> Result<()> {
        let sources =
            [&self.url, &self.file, &self.data, &self.keyserver].into_iter().flatten().count();
        ensure!(sources <= 1, "only one of `url`, `file`, `data` and `keyserver` can be given");
        ensure!(sources == 1 || self.id.is_some(), "give the key's `id`, `url`, `file` or `data`");
        ensure!(self.keyserver.is_none() || self.id.is_some(), "`keyserver` needs an `id`");
        Ok(())
    }

    fn probes(&self) -> Vec<Probe> {
        self.file.iter().map(Probe::content).chain([Probe::of(self.keyrings())]).collect()
    }

    fn decide(&self, seen: &Observed) -> Result<Decision> {
        let mut rings = seen.get(&self.keyrings())?;
        let is_trusted =
            |id: &KeyId| rings.iter().flat_map(|(_, keys)| keys).any(|key| key.has(id));
        let mut given = Vec::new();
        if self.id.as_ref().is_none_or(|id| self.state == Presence::Present && !is_trusted(id)) {
            given = match self.given(seen)? {
                ControlFlow::Continue(bytes) => Key::all_in(&bytes)?,
                ControlFlow::Break(download) => return Ok(download),
            };
            let found = given.iter().map(Key::fingerprint).join(", ");
            given.retain(|key| self.id.iter().all(|id| key.has(id)));
            ensure!(
                !given.is_empty(),
                "the key that is asked for is not among those found: [{found}]"
            );
        }
        let own_id = |key: &Key| KeyId(key.fingerprint().into());
        let ids = self.id.clone().map_or_else(|| given.iter().map(own_id).collect(), |id| vec![id]);
        given.retain(|key| !is_trusted(&own_id(key)));

        let mut decision = Decision::new();
        if self.state == Presence::Absent {
            for (path, keys) in &mut rings {
                let gone =
                    keys.extract_if(.., |key| ids.iter().any(|id| key.has(id))).collect_vec();
                decision.actions.extend(rewrite(path, keys, Verb::Remove, &gone, seen)?);
            }
        } else if let Some(first) = given.first() {
            let own = format!("/etc/apt/trusted.gpg.d/slurmforge-{}.gpg", first.fingerprint());
            let path = self.keyring.clone().unwrap_or(own);
            let old = seen.content(&path)?.unwrap_or_default();
            let mut keys = Key::all_in(&old).with_context(|| format!("cannot add to {path}"))?;
            keys.extend(given.iter().cloned());
            decision.actions.extend(rewrite(&path, &keys, Verb::Add, &given, seen)?);
            rings.push((path, keys));
        }
        if let Some(first) = decision.actions.first_mut() {
            first.effects.extend([Effect::becomes(self.keyrings(), rings), lists::outdated()]);
        }
        let id = &ids[0].0;
        let last = |digits: usize| &id[id.len().saturating_sub(digits)..];
        Ok(decision
            .with("id", id)
            .with("key_id", id)
            .with("fp", last(16))
            .with("short_id", last(8)))
    }
}

impl AptKey {
    fn keyrings(&self) -> Keyrings {
        Keyrings(self.keyring.clone())
    }

    fn given(&self, seen: &Observed) -> Result<ControlFlow<Decision, Vec<u8>>> {
        if let Some(data) = &self.data {
            return Ok(ControlFlow::Continue(data.clone().into()));
        }
        let lookup = self
            .keyserver
            .as_deref()
            .zip(self.id.as_ref())
            .map(|(server, id)| lookup_url(server, id));
        let source = self.url.as_ref().or(self.file.as_ref()).or(lookup.as_ref());
        let source = source
            .context("the key is not there: give its `url`, `file`, `data` or `keyserver`")?;
        super::read(source, self.validate_certs, seen)
    }
}

/// Where a key server has a key, by the HTTP Keyserver Protocol.
pub(super) fn lookup_url(server: &str, id: &KeyId) -> String {
    let (scheme, address) =
        server.trim_end_matches('/').split_once("://").unwrap_or(("hkp", server));
    let base = match scheme {
        "hkp" if !address.contains(':') => format!("http://{address}:11371"),
        "hkp" | "http" => format!("http://{address}"),
        _ => format!("https://{address}"),
    };
    format!("{base}/pks/lookup?op=get&options=mr&search=0x{}", id.0)
}

/// Gives the keyring these keys, with a line for each one that comes or goes.
fn rewrite(
    path: &str,
    keys: &[Key],
    verb: Verb,
    changed: &[Key],
    seen: &Observed,
) -> Result<Vec<Action>> {
    if changed.is_empty() {
        return Ok(Vec::new());
    }
    let packets = keys.iter().flat_map(|key| &key.packets).copied().collect_vec();
    let actions = if keys.is_empty() {
        vec![remove_file(path)]
    } else {
        // apt reads keyrings as a user of its own.
        let attributes = Attributes::readable();
        let options = WriteOptions { attributes, ..WriteOptions::default() };
        let body = if path.ends_with(".asc") { armor(&packets).into() } else { packets };
        let mut write = Write::edit(path, body, &options);
        write.create_folders = true;
        write.decide(seen)?.actions
    };
    let line =
        |key: &Key| Change::new(verb, format!("apt key {}", key.fingerprint())).with_detail(path);
    let quiet = actions.into_iter().map(|action| Action { change: None, ..action });
    Ok(quiet.chain(changed.iter().map(line).map(Action::mention)).collect())
}
