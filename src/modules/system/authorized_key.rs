//! The `authorized_key` module.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use serde::Deserialize;

use super::lines::Lines;
use super::public_key::PublicKey;
use crate::host::{FileKind, Mode, Observed, Probe};
use crate::modules::common::{
    Attributes, FileMode, HostPath, Passwd, Presence, UserEntry, Write, WriteOptions,
    create_folders, join, one_line, parent, yes,
};
use crate::modules::network::{Client, Request, Response, Url};
use crate::modules::{Action, Decision, Module};

const FETCH_TIMEOUT: Duration = Duration::from_secs(30);

/// Lines about other keys stay as they are.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AuthorizedKey {
    /// Whose keys they are.
    user: String,
    /// Public keys, one on each line, or a URL from which the host fetches them.
    key: String,
    /// `present` or `absent`.
    #[serde(default)]
    state: Presence,
    /// The file. By default `~/.ssh/authorized_keys`.
    path: Option<HostPath>,
    /// Creates the file's folder, and makes it the user's alone. On by default.
    #[serde(default = "yes")]
    manage_dir: bool,
    /// Options to put before each key, in place of its own.
    key_options: Option<String>,
    /// A comment to put after each key, in place of its own.
    comment: Option<String>,
    /// Removes everything else from the file.
    #[serde(default)]
    exclusive: bool,
    /// Writes through a link, rather than replacing it.
    #[serde(default)]
    follow: bool,
    /// Checks the certificate of a URL. On by default.
    #[serde(default = "yes")]
    validate_certs: bool,
}

impl Module for AuthorizedKey {
    const NAMES: &[&str] = &["ansible.posix.authorized_key", "ansible.builtin.authorized_key"];
    const SUMMARY: &str = "Adds or removes the SSH keys that may log in as a user.";
    const RESULTS: &[&str] = &["exclusive", "key", "keyfile", "state", "user"];

    fn check(&self) -> Result<()> {
        one_line("key_options", &self.key_options)?;
        one_line("comment", &self.comment)?;
        if self.is_url() { Ok(()) } else { self.keys(&self.key).map(drop) }
    }

    fn probes(&self) -> Vec<Probe> {
        let usual = || usual_file(&Passwd::usual_home(&self.user));
        let mut probes =
            Write::edit_probes(&self.path.as_ref().map_or_else(usual, HostPath::guess));
        probes.push(Probe::of(Passwd(self.user.clone())));
        probes
    }

    fn decide(&self, seen: &Observed) -> Result<Decision> {
        let user = self.account(seen)?;
        let path = match &self.path {
            Some(path) => path.resolve(seen)?,
            None => usual_file(&user.home),
        };
        let mut file = Lines::read(seen, &path)?;
        let details = self.edit(&mut file.lines, &self.keys(&self.key_text(seen)?)?);
        let mut result = Decision::new()
            .with("user", &self.user)
            .with("key", &self.key)
            .with("keyfile", &path)
            .with("state", self.state.name())
            .with("exclusive", self.exclusive);
        if !file.is_edited() {
            return Ok(result);
        }
        let options = WriteOptions { attributes: private(&user, 0o600), ..Default::default() };
        let is_link = seen.stat(&path)?.is_some_and(|found| found.kind == FileKind::Link);
        let mut write = if is_link && !self.follow {
            // The user chose the link's target, and may not be allowed to read the rest of it.
            file.lines.retain(|line| PublicKey::parse(line).is_some());
            Write::replace(&path, Some(file.text().as_bytes().into()), &options)
        } else {
            Write::edit(&path, file.text().as_bytes(), &options)
        };
        write.trust_folder = self.manage_dir;
        let mut saving = write.decide(seen)?.actions;
        if let Some(change) = saving.iter_mut().find_map(|action| action.change.as_mut()) {
            change.details.extend(details);
        }
        result.actions = [self.folder(seen, parent(&path), &user)?, saving].concat();
        Ok(result)
    }
}

impl AuthorizedKey {
    fn is_url(&self) -> bool {
        ["http://", "https://", "file://"].iter().any(|scheme| self.key.starts_with(scheme))
    }

    fn account(&self, seen: &Observed) -> Result<UserEntry> {
        // In check mode, an earlier task may only have pretended to create the user.
        let pretended = (seen.task.mode == Mode::Check && self.path.is_some())
            .then(|| UserEntry { name: self.user.clone(), ..UserEntry::default() });
        let found = seen.get(&Passwd(self.user.clone()))?;
        found.or(pretended).with_context(|| format!("the user {} does not exist", self.user))
    }

    fn key_text(&self, seen: &Observed) -> Result<String> {
        if !self.is_url() {
            return Ok(self.key.clone());
        }
        let url = self.key.trim();
        if let Some(path) = url.strip_prefix("file://") {
            let content = seen.content(path)?.with_context(|| format!("{path} does not exist"))?;
            return Ok(String::from_utf8_lossy(&content).into_owned());
        }
        let url = Url::from(url.to_owned());
        let request = Request::get(&url, &Client::plain(self.validate_certs)).command(None)?;
        let output =
            seen.query(&request.inheriting(&seen.task.environment, Some(FETCH_TIMEOUT)))?;
        let response = Response::parse(&url, &output)?;
        response.check().context("cannot fetch the keys")?;
        Ok(String::from_utf8_lossy(&response.body).into_owned())
    }

    fn keys(&self, text: &str) -> Result<Vec<PublicKey>> {
        let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim).enumerate();
        let parse = |(index, line): (usize, &str)| {
            // It is not quoted, as it may be a private key.
            let mut key = PublicKey::parse(line)
                .with_context(|| format!("line {} of `key` is not an SSH public key", index + 1))?;
            key.options = self.key_options.as_deref().map_or(key.options, PublicKey::options);
            key.comment = self.comment.clone().unwrap_or(key.comment);
            key.comment = key.comment.split_whitespace().join(" ");
            Ok(key)
        };
        lines.filter(|(_, line)| !line.is_empty() && !line.starts_with('#')).map(parse).collect()
    }

    /// Edits the file's lines, and says how.
    fn edit(&self, lines: &mut Vec<String>, keys: &[PublicKey]) -> Vec<String> {
        let mut details = Vec::new();
        let is_present = self.state == Presence::Present;
        // Of several lines for one key, the last counts.
        let wanted = |blob: &str| keys.iter().rfind(|key| key.blob == blob);
        let mut missing: Vec<_> =
            keys.iter().filter_map(|key| wanted(&key.blob)).unique_by(|key| &key.blob).collect();

        lines.retain(|line| {
            let Some(old) = PublicKey::parse(line) else { return !(is_present && self.exclusive) };
            let stays = match wanted(&old.blob) {
                Some(key) => is_present && key.is_same_line(&old),
                None => !(is_present && self.exclusive),
            };
            match stays {
                true => missing.retain(|key| key.blob != old.blob),
                false => details.push(format!("removes {}", old.label())),
            }
            stays
        });
        for key in missing.into_iter().filter(|_| is_present) {
            details.push(format!("adds {}", key.label()));
            lines.push(key.to_string());
        }
        details
    }

    fn folder(&self, seen: &Observed, path: &str, user: &UserEntry) -> Result<Vec<Action>> {
        let (target, found) = seen.follow(path)?;
        // Otherwise a link would get the user a file, or a folder, wherever it points.
        let is_foreign = found.as_ref().is_some_and(|folder| folder.uid != user.uid);
        ensure!(
            target == path || !is_foreign || self.follow || self.path.is_some(),
            "{path} is a link to {target}, which is not {}'s; `follow: true` allows that",
            user.name
        );
        match found {
            _ if !self.manage_dir => Ok(Vec::new()),
            Some(folder) => Ok(private(user, 0o700).reconcile(seen, &target, &folder)?.0),
            None => {
                let has_home = seen.follow(parent(path))?.1.is_some();
                ensure!(has_home, "the folder {} does not exist", parent(path));
                create_folders(seen, path, &private(user, 0o700))
            }
        }
    }
}

fn usual_file(home: &str) -> String {
    join(home, ".ssh/authorized_keys")
}

fn private(user: &UserEntry, mode: u32) -> Attributes {
    Attributes {
        owner: Some(user.name.clone()),
        group: Some(user.gid.map_or(user.name.clone(), |gid| gid.to_string())),
        mode: Some(FileMode::Exact(mode)),
        ..Attributes::default()
    }
}
