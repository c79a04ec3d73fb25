//! The `apt_repository` module.

use std::ops::ControlFlow;

use anyhow::{Context, Result, ensure};
use futures::future::BoxFuture;
use itertools::Itertools;
use serde::Deserialize;

use super::{check_one_line, save, text_of};
use crate::host::{Command, FileWrite, Observed, Probe, Session};
use crate::modules::common::{Attributes, FileMode, Presence, Write, yes};
use crate::modules::packages::apt::{DEFAULT_LOCK_TIMEOUT, lists};
use crate::modules::packages::{keys, shown};
use crate::modules::{self, Action, Decision, Module, Procedure};

/// Adds or removes a one-line source of apt. If apt cannot use a new source, it is taken out again.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AptRepository {
    /// The line, as in sources.list, or `ppa:OWNER/NAME`.
    repo: String,
    /// `present` (the default) or `absent`.
    #[serde(default)]
    state: Presence,
    /// The name of a new file, without `.list`. By default it is made from the URL.
    filename: Option<String>,
    /// The mode of a file that changes. A new one gets 0644.
    mode: Option<FileMode>,
    /// The release that a PPA is taken for. The default is the host's.
    codename: Option<String>,
    /// Updates apt's lists after a change. The default is yes.
    #[serde(default = "yes", alias = "update-cache")]
    update_cache: bool,
    /// Attempts at the update. The default is 5.
    update_cache_retries: Option<u32>,
    /// The most seconds between two attempts. The default is 12.
    update_cache_retry_max_delay: Option<u32>,
    /// With no, Launchpad's certificate is not checked.
    #[serde(default = "yes")]
    validate_certs: bool,
    /// Has no effect: no Python is needed.
    #[serde(default, rename = "install_python_apt")]
    _install_python_apt: bool,
}

/// A file, with its text before and after.
struct Edit {
    path: String,
    old: String,
    new: String,
}

impl Module for AptRepository {
    const NAMES: &[&str] = &["ansible.builtin.apt_repository"];
    const SUMMARY: &str = "Adds or removes a one-line source of apt.";
    const RESULTS: &[&str] = &["repo", "state", "sources_added", "sources_removed"];

    fn check(&self) -> Result<()> {
        check_one_line("repo", &self.repo)?;
        ensure!(
            self.ppa().is_some() || source_in(&self.repo).is_some(),
            "Invalid repository string: {}",
            shown(&self.repo)
        );
        Ok(())
    }

    fn probes(&self) -> Vec<Probe> {
        let Some(source) = source_in(&self.repo) else { return Vec::new() };
        let search = (self.state == Presence::Absent).then(|| Probe::query(search(&source)));
        Write::edit_probes(&self.own_file(&source)).into_iter().chain(search).collect()
    }

    fn decide(&self, seen: &Observed) -> Result<Decision> {
        let source = self.source(seen)?;
        let edits = self.edits(&source, seen)?;
        let paths = |is_meant: fn(&&Edit) -> bool| {
            edits.iter().filter(is_meant).map(|edit| &edit.path).collect_vec()
        };
        let mut decision = Decision::new()
            .with("repo", shown(&self.repo))
            .with("state", self.state.name())
            .with("sources_added", paths(|edit| edit.old.is_empty()))
            .with("sources_removed", paths(|edit| edit.new.trim().is_empty()));
        if edits.is_empty() {
            return Ok(decision);
        }
        if let Some((owner, name)) = self.ppa().filter(|_| self.state == Presence::Present) {
            let url = format!(
                "https://api.launchpad.net/devel/~{owner}/+archive/ubuntu/{name}?ws.op=getSigningKeyData"
            );
            let key: String = match keys::read(&url, self.validate_certs, seen)? {
                ControlFlow::Continue(json) => {
                    serde_json::from_slice(&json).context("Launchpad has no key for it")?
                }
                ControlFlow::Break(download) => return Ok(download),
            };
            let path =
                format!("/etc/apt/trusted.gpg.d/{}.asc", words(&format!("ppa {owner} {name}")));
            decision.actions.extend(save(&path, &key, &Attributes::readable(), seen)?);
        }
        for Edit { path, old, new } in &edits {
            let attributes = match &self.mode {
                None if old.is_empty() => Attributes::readable(),
                mode => Attributes::default().with_mode(mode.clone()),
            };
            decision.actions.extend(save(path, new, &attributes, seen)?);
        }
        if self.update_cache {
            decision.actions.push(self.update(&edits));
        }
        Ok(decision)
    }
}

impl AptRepository {
    fn ppa(&self) -> Option<(&str, &str)> {
        let path = self.repo.trim().strip_prefix("ppa:")?;
        let is_plain = path.chars().all(|c| c.is_ascii_alphanumeric() || "/+-._".contains(c));
        is_plain.then(|| path.split_once('/').unwrap_or((path, "ppa")))
    }

    fn source(&self, seen: &Observed) -> Result<String> {
        let Some((owner, name)) = self.ppa() else {
            return source_in(&self.repo).context("it is not a source");
        };
        let release = text_of("/etc/os-release", seen)?;
        let own = release.lines().find_map(|line| line.strip_prefix("VERSION_CODENAME="));
        let codename = self.codename.as_deref().or(own).context("give the PPA's `codename`")?;
        Ok(format!(
            "deb https://ppa.launchpadcontent.net/{owner}/{name}/ubuntu {} main",
            codename.trim_matches('"')
        ))
    }

    fn own_file(&self, source: &str) -> String {
        let name = self.filename.clone().unwrap_or_else(|| {
            let uri = shown(uri_of(source));
            match self.ppa() {
                Some(_) => words(&format!(
                    "{} {}",
                    self.repo,
                    source.split(' ').nth(2).unwrap_or_default()
                )),
                None => words(uri.split_once("://").map_or(&uri, |(_, rest)| rest)),
            }
        });
        if name.starts_with('/') {
            format!("{name}.list")
        } else {
            format!("/etc/apt/sources.list.d/{name}.list")
        }
    }

    fn edits(&self, source: &str, seen: &Observed) -> Result<Vec<Edit>> {
        let is_enabled = |line: &str| source_in(line).as_deref() == Some(source);
        let is_listed = |line: &str| is_enabled(line.trim_start().trim_start_matches('#'));
        let own = self.own_file(source);
        if self.state == Presence::Present && text_of(&own, seen)?.lines().any(is_enabled) {
            return Ok(Vec::new());
        }
        let found = seen.query(&search(source))?;
        let found = found.text();
        // The search cannot find what a plan has only pretended to write.
        let planned = seen.planned_in("/etc/apt").into_iter().filter(|path| is_source_list(path));
        let paths = found.lines().chain(planned).chain([&*own]).unique();
        let paths = paths.map(String::from).collect_vec();
        seen.need(paths.iter().flat_map(|path| Write::edit_probes(path)))?;
        let mut files = Vec::new();
        for path in paths {
            files.push(Edit { old: text_of(&path, seen)?, new: String::new(), path });
        }
        let has = |edit: &Edit, test: &dyn Fn(&str) -> bool| edit.old.lines().any(test);
        if self.state == Presence::Absent {
            files.retain(|file| has(file, &is_listed));
            for file in &mut files {
                file.new = file.old.split_inclusive('\n').filter(|line| !is_listed(line)).collect();
            }
            return Ok(files);
        } else if files.iter().any(|file| has(file, &is_enabled)) {
            return Ok(Vec::new());
        }
        // A line that is commented out is switched on where it stands.
        let place = files.iter().position(|file| has(file, &is_listed));
        let mut file = files
            .swap_remove(place.or(files.iter().position(|file| file.path == own)).unwrap_or(0));
        let mut lines = file.old.lines().collect_vec();
        match lines.iter().position(|line| is_listed(line)) {
            Some(index) => lines[index] = source,
            None => lines.push(source),
        }
        file.new = lines.join("\n") + "\n";
        Ok(vec![file])
    }

    fn update(&self, edits: &[Edit]) -> Action {
        let command = lists::update(
            DEFAULT_LOCK_TIMEOUT,
            self.update_cache_retries.unwrap_or(5),
            self.update_cache_retry_max_delay.unwrap_or(12),
        );
        let is_new = |_: &&Edit| self.state == Presence::Present;
        let restore = edits.iter().find(is_new).map(|edit| (edit.path.clone(), edit.old.clone()));
        Action::procedure(None, Update { command, restore })
    }
}

/// Updates apt's lists. A source that breaks the update would break every later one too.
struct Update {
    command: Command,
    /// The file that has the new source, and its text without it.
    restore: Option<(String, String)>,
}

impl Procedure for Update {
    fn perform<'a>(
        &'a self,
        session: &'a Session,
        context: &'a modules::Context,
    ) -> BoxFuture<'a, Result<Decision>> {
        Box::pin(async move {
            let output = session
                .run(&self.command.clone().inheriting(&context.environment, context.timeout))
                .await?;
            if output.succeeded() {
                return Ok(Decision::new());
            }
            let failure = Decision::new()
                .failing(format!("Failed to update apt cache: {}", output.complaint()));
            let Some((path, old)) = &self.restore else { return Ok(failure) };
            let undo = match old.is_empty() {
                true => Action::run(None, Command::new(["rm", "--", path])),
                false => Action::put(None, FileWrite::new(path, old.as_str())),
            };
            Ok(failure.then(undo).changed(false))
        })
    }
}

fn is_source_list(path: &str) -> bool {
    path == "/etc/apt/sources.list"
        || (path.starts_with("/etc/apt/sources.list.d/") && path.ends_with(".list"))
}

/// The source on a line, without its comment and with single blanks.
fn source_in(line: &str) -> Option<String> {
    let words = line.split('#').next()?.split_whitespace().collect_vec();
    matches!(words[..], ["deb" | "deb-src", _, _, ..]).then(|| words.join(" "))
}

fn uri_of(source: &str) -> &str {
    let rest = source.split_once(' ').map_or(source, |(_, rest)| rest);
    let rest =
        rest.strip_prefix('[').and_then(|rest| rest.split_once(']')).map_or(rest, |(_, rest)| rest);
    rest.split_whitespace().next().unwrap_or_default()
}

pub(super) fn search(source: &str) -> Command {
    Command::shell(include_str!("../scripts/sources_with.sh")).env("SF_URI", uri_of(source))
}

fn words(text: &str) -> String {
    text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).join("_")
}
