//! The `login_rules` module.

mod files;
mod pam;
mod sshd;
#[cfg(test)]
mod tests;
mod trial;

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use serde::Deserialize;

use self::files::{Edit, Files};
use self::trial::Trial;
use crate::event::{Change, Verb};
use crate::host::{Command, Observed, Probe};
use crate::modules::{Action, Decision, Forecast, Module};

const KEYS: &str = "/etc/ssh/slurmforge/keys";
const SSSD: &str = "/etc/sssd/sssd.conf";
const MANAGED: &str = "# Managed by slurmforge.";

/// It makes all its edits at once, and keeps them only if a fresh login then works. The host
/// undoes them by itself if it hears nothing. A rule that is no longer asked for is removed.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LoginRules {
    /// Each user's public keys, which work besides those in the user's own `authorized_keys`.
    keys: BTreeMap<String, Vec<String>>,
    /// Users who cannot log in.
    locked: Vec<String>,
    /// The only networks from which anyone can log in. By default all.
    sources: Vec<String>,
    /// Admits only admins, and users who have a job on the host.
    adopt: bool,
    /// Admins, besides root and the user of this login.
    admin_users: Vec<String>,
    /// Groups whose members are admins.
    admin_groups: Vec<String>,
    /// The settings for sssd.conf. With them, PAM and sshd ask sssd too.
    sssd: Option<String>,
    /// How long the host waits for the fresh login, in seconds. By default 120.
    undo_after: Option<u32>,
}

/// What `login_look.sh` prints.
struct Look {
    user: String,
    groups: Vec<String>,
    awaits_test: bool,
    files: Files,
}

impl Look {
    fn command() -> Command {
        Command::shell(include_str!("../scripts/login_look.sh"))
    }

    fn parse(output: &[u8]) -> Option<Self> {
        let (user, groups, state, files) = output.splitn(4, |&it| it == b'\n').collect_tuple()?;
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Some(Self {
            user: text(user),
            groups: text(groups).split_whitespace().map_into().collect(),
            awaits_test: state == b"pending",
            files: Files::parse(files),
        })
    }
}

impl Module for LoginRules {
    const NAMES: &[&str] = &["slurmforge.builtin.login_rules"];
    const SUMMARY: &str = "Sets who may log in through SSH, and cannot lock the admin out.";

    fn check(&self) -> Result<()> {
        let names = self.keys.keys().chain(&self.locked);
        for name in names.chain(&self.admin_users).chain(&self.admin_groups) {
            ensure!(is_name(name), "`{name}` is not the name of a user or group");
        }
        for source in &self.sources {
            let is_plain = |c: char| c.is_ascii_hexdigit() || ".:/".contains(c);
            ensure!(source.chars().all(is_plain), "`{source}` is not an address or network");
        }
        Ok(())
    }

    fn probes(&self) -> Vec<Probe> {
        vec![Probe::query(Look::command())]
    }

    fn decide(&self, seen: &Observed) -> Result<Decision> {
        let output = seen.query(&Look::command())?;
        let look = Look::parse(&output.check()?.stdout).context("cannot read the login rules")?;
        if look.awaits_test {
            let change = Change::new(Verb::Run, "undo a change of the login rules, never tested");
            return Ok(Decision::of([Action::run(change, trial::leftover())]).again());
        }
        let edits = self.edits(&look)?;
        let enables_sssd = self.sssd.is_some() && !pam::asks_sssd(&look.files);
        let mut changes = edits.iter().map(Edit::change).collect_vec();
        changes.extend(enables_sssd.then(|| Change::new(Verb::Modify, "PAM").with_detail("sssd")));
        if changes.is_empty() {
            return Ok(Decision::new());
        }
        let trial = Trial::new(&edits, enables_sssd, self.undo_after.unwrap_or(120));
        let test = Change::new(Verb::Run, "a fresh login, which keeps or undoes this");
        let mentions = changes.into_iter().map(Action::mention);
        let actions = [Action::procedure(test, trial)].into_iter().chain(mentions);
        Ok(Decision::of(actions).forecast(Forecast::Certain))
    }
}

impl LoginRules {
    /// In an order in which no file refers to one that is missing.
    fn edits(&self, look: &Look) -> Result<Vec<Edit>> {
        let files = &look.files;
        let mut wanted = BTreeMap::from_iter(files.paths_in(KEYS).map(|path| (path.into(), None)));
        for (user, keys) in self.keys.iter().filter(|(_, keys)| !keys.is_empty()) {
            wanted.insert(format!("{KEYS}/{user}"), Some(files::lines(&keys.join("\n"))));
        }
        let mut wanted = Vec::from_iter(wanted);
        if let Some(settings) = &self.sssd {
            let first = files.get(SSSD).first();
            let is_ours = first.is_none_or(|line| line == MANAGED.as_bytes());
            ensure!(is_ours, "{SSSD} is the site's own. Move it away to have it replaced.");
            wanted.push((SSSD.into(), Some(files::lines(&format!("{MANAGED}\n{settings}")))));
        }
        wanted.extend(pam::wanted(files, self.adopt.then(|| self.admins(look)).transpose()?));
        wanted.push((sshd::CONFIG.into(), Some(sshd::wanted(self, files)?)));
        Ok(wanted.into_iter().filter_map(|(path, lines)| files.edit(path, lines)).collect())
    }

    fn admins<'a>(&'a self, look: &'a Look) -> Result<pam::Admins<'a>> {
        let is_in_group = look.groups.iter().any(|group| self.admin_groups.contains(group));
        let own = (!is_in_group).then_some(&*look.user);
        ensure!(own.is_none_or(is_name), "put `{}` in one of the admins' groups", look.user);
        let users = self.admin_users.iter().map(String::as_str).chain(own).chain(["root"]);
        Ok(pam::Admins { users: users.sorted().dedup().collect(), groups: &self.admin_groups })
    }
}

/// Whether it stays one name in a path, in sshd_config and in PAM's files.
fn is_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-.@".contains(c))
}
