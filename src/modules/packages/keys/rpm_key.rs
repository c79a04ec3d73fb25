//! The `rpm_key` module.

use std::ops::ControlFlow;

use anyhow::{Result, ensure};
use itertools::Itertools;
use serde::Deserialize;

use super::openpgp::{Key, KeyId, armor};
use crate::event::{Change, Verb};
use crate::host::{Command, Effect, Observed, Probe};
use crate::modules::common::{Presence, yes};
use crate::modules::packages::is_url;
use crate::modules::packages::rpm::{Rpm, Rpms};
use crate::modules::{Action, Decision, Module};

/// rpm keeps each key as a package of this name, whose version is the key's id.
const PACKAGE: &str = "gpg-pubkey";

/// Adds or removes a key that rpm trusts.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RpmKey {
    /// The key's URL or its file on the host. To remove a key, its id will do.
    key: String,
    /// The fingerprints that the key may have. No other key is added.
    #[serde(default)]
    fingerprint: Vec<KeyId>,
    /// `present` (the default) or `absent`.
    #[serde(default)]
    state: Presence,
    /// With no, the server's certificate is not checked.
    #[serde(default = "yes")]
    validate_certs: bool,
}

impl Module for RpmKey {
    const NAMES: &[&str] = &["ansible.builtin.rpm_key"];
    const SUMMARY: &str = "Adds or removes a key that rpm trusts.";

    fn probes(&self) -> Vec<Probe> {
        let file = (!is_url(&self.key) && self.id().is_none()).then(|| Probe::content(&self.key));
        file.into_iter().chain([Probe::of(Rpms(PACKAGE.into()))]).collect()
    }

    fn decide(&self, seen: &Observed) -> Result<Decision> {
        let fact = Rpms(PACKAGE.into());
        let mut trusted = seen.get(&fact)?;
        let is_trusted = |id: &KeyId| trusted.iter().any(|rpm| is_key(rpm, id));
        let is_vouched = !self.fingerprint.is_empty() && self.fingerprint.iter().all(is_trusted);
        let (ids, mut keys) = match self.id() {
            Some(id) => {
                ensure!(
                    self.state == Presence::Absent || is_trusted(&id),
                    "a key's id is not enough to add it"
                );
                (vec![id], Vec::new())
            }
            None if is_vouched && self.state == Presence::Present => return Ok(Decision::new()),
            None => {
                let keys = match super::read(&self.key, self.validate_certs, seen)? {
                    ControlFlow::Continue(bytes) => self.vouched_for(Key::all_in(&bytes)?)?,
                    ControlFlow::Break(download) => return Ok(download),
                };
                (keys.iter().map(|key| KeyId(key.fingerprint().into())).collect(), keys)
            }
        };
        keys.retain(|key| !is_trusted(&KeyId(key.fingerprint().into())));

        let mut actions = Vec::new();
        if self.state == Presence::Absent {
            for rpm in trusted.extract_if(.., |rpm| ids.iter().any(|id| is_key(rpm, id))) {
                let erase =
                    ["rpm", "--erase", "--allmatches", &format!("{PACKAGE}-{}", rpm.version)];
                let change = Change::new(Verb::Remove, format!("rpm key {}", rpm.version));
                actions.push(Action::run(change, Command::new(erase)));
            }
        } else {
            for key in keys {
                let script = concat!(
                    include_str!("../scripts/fetch.sh"),
                    include_str!("../scripts/rpm_import.sh")
                );
                let change = Change::new(Verb::Add, format!("rpm key {}", key.fingerprint()));
                actions
                    .push(Action::run(change, Command::shell(script).stdin(armor(&key.packets))));
                trusted.push(Rpm { version: key.fingerprint().into(), ..Rpm::default() });
            }
        }
        if let Some(first) = actions.first_mut() {
            first.effects.push(Effect::becomes(fact, trusted));
        }
        Ok(Decision::of(actions))
    }
}

impl RpmKey {
    fn id(&self) -> Option<KeyId> {
        self.key.clone().try_into().ok()
    }

    fn vouched_for(&self, mut keys: Vec<Key>) -> Result<Vec<Key>> {
        let found = keys.iter().map(Key::fingerprint).join(", ");
        keys.retain(|key| {
            self.fingerprint.is_empty() || self.fingerprint.iter().any(|id| key.has(id))
        });
        ensure!(!keys.is_empty(), "the key that is asked for is not among those found: [{found}]");
        Ok(keys)
    }
}

fn is_key(rpm: &Rpm, id: &KeyId) -> bool {
    let version = KeyId(rpm.version.to_uppercase());
    version.names(&id.0) || id.names(&version.0)
}
