//! The `deb822_repository` module.

use std::ops::ControlFlow;

use anyhow::{Result, ensure};
use itertools::Itertools;
use serde::Deserialize;

use super::{check_one_line, save};
use crate::host::{Observed, Probe};
use crate::modules::common::{Attributes, FileMode, Presence, Write, WriteOptions};
use crate::modules::packages::keys::{self, Key};
use crate::modules::packages::{is_url, shown};
use crate::modules::{Decision, Module};
use crate::value::Value;

/// Writes or removes a `.sources` file of apt. Parameters without a description are the fields of
/// sources.list(5).
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Deb822Repository {
    /// The repository, which the file is named after.
    name: String,
    /// `present` (the default) or `absent`.
    state: Presence,
    /// The file's mode. The default is 0644.
    mode: Option<FileMode>,
    /// The key: a URL, which is saved in /etc/apt/keyrings, a path, a fingerprint or armored text.
    signed_by: Option<String>,
    /// `deb` (the default) and `deb-src`.
    types: Option<Vec<String>>,
    uris: Option<Vec<String>>,
    suites: Option<Vec<String>>,
    components: Option<Vec<String>>,
    architectures: Option<Vec<String>>,
    languages: Option<Vec<String>>,
    targets: Option<Vec<String>>,
    enabled: Option<bool>,
    trusted: Option<bool>,
    allow_downgrade_to_insecure: Option<bool>,
    allow_insecure: Option<bool>,
    allow_weak: Option<bool>,
    by_hash: Option<bool>,
    check_date: Option<bool>,
    check_valid_until: Option<bool>,
    date_max_future: Option<u64>,
    inrelease_path: Option<String>,
    pdiffs: Option<bool>,
}

impl Module for Deb822Repository {
    const NAMES: &[&str] = &["ansible.builtin.deb822_repository"];
    const SUMMARY: &str = "Writes or removes a `.sources` file of apt.";
    const RESULTS: &[&str] = &["repo", "dest", "key_filename"];

    fn check(&self) -> Result<()> {
        ensure!(!self.slug().is_empty(), "`name` needs a letter or a digit");
        let is_type = |name: &String| name == "deb" || name == "deb-src";
        ensure!(self.types.iter().flatten().all(is_type), "`types` are deb and deb-src");
        // apt reads none of its sources if one of them lacks these.
        let is_complete =
            [&self.uris, &self.suites].iter().all(|list| list.iter().flatten().count() > 0);
        ensure!(is_complete || self.state == Presence::Absent, "`uris` and `suites` are required");
        let signer = self.signed_by.as_deref().filter(|text| !Key::is_armored(text.as_bytes()));
        self.fields(signer).iter().try_for_each(|(name, value)| check_one_line(name, value))
    }

    fn probes(&self) -> Vec<Probe> {
        let keys = self
            .key_files()
            .into_iter()
            .filter(|_| self.key_url().is_some() || self.state == Presence::Absent);
        keys.chain([self.path()]).flat_map(|path| Write::edit_probes(&path)).collect()
    }

    fn decide(&self, seen: &Observed) -> Result<Decision> {
        let mut decision = Decision::new().with("dest", self.path());
        let readable = Attributes::readable();
        if self.state == Presence::Absent {
            for path in [self.path()].into_iter().chain(self.key_files()) {
                decision.actions.extend(save(&path, "", &readable, seen)?);
            }
            return Ok(decision.with("repo", Value::Null).with("key_filename", Value::Null));
        }
        let mut signer = self.signed_by.clone();
        if let Some(url) = self.key_url() {
            let key = match keys::read(url, true, seen)? {
                ControlFlow::Continue(key) => key,
                ControlFlow::Break(download) => return Ok(download),
            };
            ensure!(
                Key::all_in(&key).is_ok_and(|keys| !keys.is_empty()),
                "{} is not a public key",
                shown(url)
            );
            let [armored, binary] = self.key_files();
            let path = if Key::is_armored(&key) { armored } else { binary };
            let options = WriteOptions { attributes: readable.clone(), ..WriteOptions::default() };
            let mut write = Write::edit(&path, key, &options);
            write.create_folders = true;
            decision.actions.extend(write.decide(seen)?.actions);
            signer = Some(path);
        }
        let text: String = self.fields(signer.as_deref()).into_iter().map(field).collect();
        let attributes = readable.with_mode(self.mode.clone().or(readable.mode.clone()));
        decision.actions.extend(save(&self.path(), &text, &attributes, seen)?);
        let key_file = signer.filter(|signer| signer.starts_with('/'));
        let repo: String = text.split_inclusive(char::is_whitespace).map(shown).collect();
        Ok(decision.with("repo", repo).with("key_filename", key_file))
    }
}

impl Deb822Repository {
    fn slug(&self) -> String {
        let name = self.name.to_lowercase();
        let dashed = name
            .split(|c: char| c == '_' || c.is_whitespace())
            .filter(|word| !word.is_empty())
            .join("-");
        dashed.chars().filter(|&c| c.is_ascii_alphanumeric() || c == '-').collect()
    }

    fn path(&self) -> String {
        format!("/etc/apt/sources.list.d/{}.sources", self.slug())
    }

    fn key_files(&self) -> [String; 2] {
        ["asc", "gpg"].map(|suffix| format!("/etc/apt/keyrings/{}.{suffix}", self.slug()))
    }

    fn key_url(&self) -> Option<&str> {
        self.signed_by.as_deref().filter(|text| is_url(text) && !Key::is_armored(text.as_bytes()))
    }

    /// In Ansible's order and spelling, so that both tools find the file unchanged.
    fn fields(&self, signer: Option<&str>) -> Vec<(&'static str, String)> {
        let flag =
            |flag: Option<bool>| flag.map(|is_on| if is_on { "yes" } else { "no" }.to_owned());
        let list = |list: &Option<Vec<String>>| list.as_ref().map(|items| items.join(" "));
        let fields = [
            ("Allow-Downgrade-To-Insecure", flag(self.allow_downgrade_to_insecure)),
            ("Allow-Insecure", flag(self.allow_insecure)),
            ("Allow-Weak", flag(self.allow_weak)),
            ("Architectures", list(&self.architectures)),
            ("By-Hash", flag(self.by_hash)),
            ("Check-Date", flag(self.check_date)),
            ("Check-Valid-Until", flag(self.check_valid_until)),
            ("Components", list(&self.components)),
            ("Date-Max-Future", self.date_max_future.map(|seconds| seconds.to_string())),
            ("Enabled", flag(self.enabled)),
            ("Inrelease-Path", self.inrelease_path.clone()),
            ("Languages", list(&self.languages)),
            ("X-Repolib-Name", Some(self.name.clone())),
            ("Pdiffs", flag(self.pdiffs)),
            ("Signed-By", signer.map(String::from)),
            ("Suites", list(&self.suites)),
            ("Targets", list(&self.targets)),
            ("Trusted", flag(self.trusted)),
            ("Types", list(&self.types).or(Some("deb".into()))),
            ("URIs", list(&self.uris)),
        ];
        fields.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
    }
}

fn field((name, value): (&str, String)) -> String {
    let value = value.trim();
    if !value.contains('\n') {
        return format!("{name}: {value}\n");
    }
    let lines = value.lines().map(str::trim).map(|line| if line.is_empty() { "." } else { line });
    format!("{name}:\n    {}\n", lines.format("\n    "))
}
