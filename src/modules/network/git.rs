//! The `git` module.

use anyhow::{Result, bail, ensure};
use serde::Deserialize;

use super::url::Url;
use crate::event::{Change, Verb};
use crate::host::{Command, Effect, Observed, Output, Probe};
use crate::modules::common::{FileMode, HostPath, yes};
use crate::modules::{Action, Decision, Module};

/// Gives git the credentials from the environment, which other users cannot read.
const CREDENTIAL_HELPER: &str =
    r#"!f() { printf 'username=%s\npassword=%s\n' "$SF_GIT_USER" "$SF_GIT_PASSWORD"; }; f"#;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Git {
    /// A password in it is used, but is not stored in the checkout.
    #[serde(alias = "name")]
    repo: Url,
    dest: Option<HostPath>,
    /// A branch, a tag or a commit. The remote's default branch, if not given.
    version: Option<String>,
    remote: Option<String>,
    /// More to fetch, such as `+refs/pull/*:refs/heads/*`.
    #[serde(default)]
    refspec: String,
    /// Changes to tracked files are discarded. Without it, they fail the task.
    #[serde(default)]
    force: bool,
    #[serde(default = "yes")]
    clone: bool,
    #[serde(default = "yes")]
    update: bool,
    #[serde(default)]
    depth: u32,
    #[serde(default)]
    single_branch: bool,
    /// Submodules are checked out too.
    #[serde(default = "yes")]
    recursive: bool,
    /// An unknown SSH host key is accepted. One that has changed never is.
    #[serde(default, alias = "accept_newhostkey")]
    accept_hostkey: bool,
    key_file: Option<HostPath>,
    #[serde(default)]
    ssh_opts: String,
    umask: Option<FileMode>,
}

/// What is in `dest`.
struct Checkout {
    /// Empty before the first commit.
    commit: String,
    branch: String,
    url: Url,
    is_modified: bool,
}

/// What `version` means on the remote.
#[derive(Debug, PartialEq)]
pub(super) struct Wanted {
    /// `branch`, `tag` or `commit`.
    pub kind: &'static str,
    pub name: String,
    /// It may be abbreviated.
    pub commit: String,
}

impl Module for Git {
    const NAMES: &[&str] = &["ansible.builtin.git"];
    const SUMMARY: &str = "Keeps a checkout of a git repository at a branch, a tag or a commit.";
    const RESULTS: &[&str] = &["before", "after", "remote_url_changed"];

    fn check(&self) -> Result<()> {
        ensure!(self.dest.is_some() || !self.clone, "`dest` is required, unless `clone` is off");
        let words =
            [("version", self.version()), ("remote", self.remote()), ("refspec", &self.refspec)];
        for (name, word) in words.into_iter().chain([("repo", &*self.repo.text)]) {
            ensure!(!word.starts_with('-'), "`{name}` cannot start with a dash");
        }
        ensure!(
            matches!(self.umask, None | Some(FileMode::Exact(_))),
            "`umask` is an octal number"
        );
        Ok(())
    }

    fn probes(&self) -> Vec<Probe> {
        self.dest.iter().map(|dest| Probe::query(self.look(&dest.guess()))).collect()
    }

    fn decide(&self, seen: &Observed) -> Result<Decision> {
        if let Some(output) = seen.output_of("update") {
            return Ok(Decision::new().with("after", output.check()?.text().trim()));
        }
        let dest = self.dest.as_ref().map(|dest| dest.resolve(seen)).transpose()?;
        let looked = dest.as_ref().map(|dest| seen.query(&self.look(dest))).transpose()?;
        let old = looked.map(|output| Checkout::parse(&output)).transpose();
        let dest = dest.unwrap_or_default();
        let mut old = old.inspect_err(|_| seen.note_absence())?.flatten();
        // An earlier task of a plan may have removed it.
        if seen.is_plan() && old.is_some() && seen.stat(&dest)?.is_none() {
            old = None;
        }
        let before = old.as_ref().map(|old| old.commit.as_str());
        let result = Decision::new().with("before", before);
        if let Some(old) = &old {
            if !self.update {
                return Ok(result.with("after", before));
            }
            ensure!(
                self.force || !old.is_modified,
                "{dest} has local modifications, which only `force` discards"
            );
        }
        let wanted = match seen.output_of("refs") {
            _ if is_whole_commit(self.version()) => Wanted::commit(self.version()),
            Some(refs) => {
                let refs = refs.check().inspect_err(|_| seen.note_absence())?;
                Wanted::among(&refs.text(), self.version())?
            }
            None => return Ok(result.then(Action::query("refs", self.list_refs(seen)?))),
        };
        let moves = old.as_ref().is_some_and(|old| location(&old.url) != location(&self.repo));
        let result = result.with("remote_url_changed", moves);
        let change = match &old {
            None if !self.clone => return Ok(result.with("after", wanted.commit).changed(true)),
            None => Change::new(Verb::Add, format!("{dest}/")),
            Some(old) if !moves && !old.is_modified && wanted.is_met_by(old) => {
                return Ok(result.with("after", before));
            }
            Some(old) if old.is_modified => {
                Change::new(Verb::Modify, format!("{dest}/")).with_detail("local changes are lost")
            }
            Some(_) => Change::new(Verb::Modify, format!("{dest}/")),
        };
        let change = change.with_detail(format!("{} at {}", self.repo.text, wanted.name));
        let update = Action::run(change, self.update(seen, &dest, &wanted)?).named("update");
        Ok(result.with("after", wanted.commit).then(update.with_effect(Effect::unforeseeable())))
    }
}

impl Git {
    fn version(&self) -> &str {
        self.version.as_deref().filter(|version| !version.is_empty()).unwrap_or("HEAD")
    }

    fn remote(&self) -> &str {
        self.remote.as_deref().unwrap_or("origin")
    }

    fn look(&self, dest: &str) -> Command {
        Command::script(include_str!("scripts/git_look.sh"), [dest, self.remote()])
    }

    fn list_refs(&self, seen: &Observed) -> Result<Command> {
        let version = self.version();
        let list = Command::new(["git", "ls-remote", "--symref", &self.repo.text, version]);
        self.with_access(seen, list.arg(format!("{version}^{{}}")))
    }

    fn update(&self, seen: &Observed, dest: &str, wanted: &Wanted) -> Result<Command> {
        let given = |holds: bool, text: String| if holds { text } else { String::new() };
        // An abbreviated commit cannot be asked for, so it has to be in the history.
        let can_be_shallow = self.depth > 0 && is_whole_commit(&wanted.commit);
        let umask = self.umask.as_ref().map(|umask| format!("{:o}", umask.apply(0, false, 0)));
        let arguments = [
            dest.into(),
            self.repo.text.clone(),
            self.remote().into(),
            wanted.kind.into(),
            wanted.name.clone(),
            given(can_be_shallow, format!("--depth={}", self.depth)),
            given(self.single_branch && wanted.kind != "commit", "--single-branch".into()),
            self.refspec.clone(),
            given(self.recursive, "yes".into()),
            given(self.force, "--force".into()),
            umask.unwrap_or_default(),
        ];
        self.with_access(seen, Command::script(include_str!("scripts/git_update.sh"), arguments))
    }

    fn with_access(&self, seen: &Observed, mut command: Command) -> Result<Command> {
        let mut ssh = self.ssh_opts.clone();
        if self.accept_hostkey {
            ssh += " -o StrictHostKeyChecking=accept-new";
        }
        if let Some(key) = &self.key_file {
            ssh += &format!(" -o IdentitiesOnly=yes -i {}", shlex::try_quote(&key.resolve(seen)?)?);
        }
        if !ssh.is_empty() {
            command = command.env("GIT_SSH_COMMAND", format!("ssh -o BatchMode=yes {ssh}"));
        }
        if let Some((login, origin)) = self.repo.credentials.as_ref().zip(self.repo.origin()) {
            // The empty helper turns off any that would store the password.
            command = command
                .env("GIT_CONFIG_COUNT", "2")
                .env("GIT_CONFIG_KEY_0", "credential.helper")
                .env("GIT_CONFIG_VALUE_0", "")
                .env("GIT_CONFIG_KEY_1", format!("credential.{origin}.helper"))
                .env("GIT_CONFIG_VALUE_1", CREDENTIAL_HELPER)
                .env("SF_GIT_USER", &login.user)
                .env("SF_GIT_PASSWORD", login.password.expose());
        }
        Ok(command.env("GIT_TERMINAL_PROMPT", "0"))
    }
}

impl Checkout {
    fn parse(output: &Output) -> Result<Option<Self>> {
        let text = output.check()?.text();
        let fields: Vec<_> = text.split('\0').map(str::trim).collect();
        let [commit, branch, url, status] = fields[..] else { return Ok(None) };
        let (commit, branch, url) = (commit.into(), branch.into(), url.to_owned().into());
        Ok(Some(Self { commit, branch, url, is_modified: !status.is_empty() }))
    }
}

impl Wanted {
    fn commit(id: &str) -> Self {
        Self { kind: "commit", name: id.into(), commit: id.to_lowercase() }
    }

    /// Reads the output of `git ls-remote --symref`.
    pub fn among(refs: &str, version: &str) -> Result<Self> {
        let entries = || refs.lines().filter_map(|line| line.split_once('\t'));
        let commit_of = |wanted: &str| {
            let found = entries().rfind(|(_, name)| *name == wanted);
            found.map(|(commit, _)| commit.to_owned())
        };
        let default = entries().find_map(|(target, name)| {
            target.strip_prefix("ref: refs/heads/").filter(|_| name == "HEAD")
        });
        let tag = version.strip_prefix("refs/tags/").unwrap_or(version);
        let branch = version.strip_prefix("refs/heads/").unwrap_or(version);
        let candidates = [
            ("branch", default, commit_of("HEAD")),
            ("branch", Some(branch), commit_of(&format!("refs/heads/{branch}"))),
            ("tag", Some(tag), commit_of(&format!("refs/tags/{tag}^{{}}"))),
            ("tag", Some(tag), commit_of(&format!("refs/tags/{tag}"))),
        ];
        let found = candidates.into_iter().find_map(|(kind, name, commit)| {
            Some(Self { kind, name: name?.into(), commit: commit? })
        });
        match found.or_else(|| commit_of(version).as_deref().map(Self::commit)) {
            Some(wanted) => Ok(wanted),
            None if version.len() >= 4 && is_hexadecimal(version) => Ok(Self::commit(version)),
            None => bail!("the repository has no branch or tag `{version}`"),
        }
    }

    fn is_met_by(&self, checkout: &Checkout) -> bool {
        checkout.commit.starts_with(&self.commit)
            && (self.kind != "branch" || checkout.branch == self.name)
    }
}

/// The same for each spelling of one repository. Ansible stores a path as a `file://` URL.
fn location(url: &Url) -> &str {
    url.text.trim_start_matches("file://").trim_end_matches('/')
}

fn is_hexadecimal(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn is_whole_commit(version: &str) -> bool {
    matches!(version.len(), 40 | 64) && is_hexadecimal(version)
}
