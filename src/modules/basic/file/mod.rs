//! The `file` module.

mod links;
mod times;
mod tree;

#[cfg(test)]
mod tests;

use anyhow::{Result, bail, ensure};
use serde::Deserialize;

use crate::event::{Change, Verb};
use crate::host::{Body, Command, Effect, FileKind, Metadata, Mode, Observed, Probe};
use crate::modules::common::{Attributes, HostPath, create_folders, file_name, parent, yes};
use crate::modules::{Action, Decision, Module};

pub use links::make_symlink;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct File {
    #[serde(alias = "dest", alias = "name")]
    path: HostPath,
    state: Option<State>,
    /// What a link points to.
    src: Option<HostPath>,
    /// Also changes what is under the folder, without following links.
    #[serde(default)]
    recurse: bool,
    #[serde(default)]
    force: bool,
    #[serde(default = "yes")]
    follow: bool,
    #[serde(rename = "..attributes")]
    attributes: Attributes,
    #[serde(rename = "..times")]
    times: times::Times,
}

#[derive(Clone, Copy, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "snake_case")]
enum State {
    Absent,
    Directory,
    File,
    Hard,
    Link,
    Touch,
}

impl Module for File {
    const NAMES: &[&str] = &["ansible.builtin.file"];
    const SUMMARY: &str = "Manages folders, links and the attributes of files.";
    const RESULTS: &[&str] = &["path", "state", "owner", "group", "uid", "gid", "mode", "size"];

    fn check(&self) -> Result<()> {
        let is_one_of = |states: &[State]| self.state.is_none_or(|state| states.contains(&state));
        ensure!(
            !self.recurse || is_one_of(&[State::Directory]),
            "`recurse` needs `state: directory`"
        );
        ensure!(
            self.src.as_ref().is_none_or(|src| src.as_written().is_empty())
                || self.state.is_some() && is_one_of(&[State::Link, State::Hard]),
            "`src` needs `state: link` or `state: hard`"
        );
        self.times.check()
    }

    fn probes(&self) -> Vec<Probe> {
        let path = self.path.guess();
        let mut probes = vec![Probe::stat(&path)];
        probes.extend(self.recurse.then(|| tree::probe(&path)));
        if self.state == Some(State::Hard) {
            probes.extend(self.src.as_ref().map(|src| Probe::stat(src.guess())));
        }
        probes
    }

    fn decide(&self, seen: &Observed) -> Result<Decision> {
        let path = self.path.resolve(seen)?;
        ensure!(!path.is_empty() || self.state == Some(State::Absent), "`path` is empty");
        let state = match self.state {
            Some(state) => state,
            None if self.recurse => State::Directory,
            None => return self.existing(seen, &path, false),
        };
        match state {
            State::Absent => absent(seen, &path),
            State::Directory => self.directory(seen, &path),
            State::File => self.existing(seen, &path, true),
            State::Touch => self.touch(seen, &path),
            State::Link => self.symlink(seen, &path),
            State::Hard => self.hard_link(seen, &path),
        }
    }
}

impl File {
    /// The path that the attributes apply to, and what is there.
    fn target(&self, seen: &Observed, path: &str) -> Result<(String, Option<Metadata>)> {
        if self.follow { seen.follow(path) } else { Ok((path.to_owned(), seen.stat(path)?)) }
    }

    /// Gives its attributes and times to something that is there.
    fn adjust(&self, seen: &Observed, path: &str, current: &Metadata) -> Result<Decision> {
        let (mut actions, next) = self.attributes.reconcile(seen, path, current)?;
        actions.extend(self.times.action(seen, path, self.state == Some(State::Touch))?);
        Ok(Decision::of(actions).with("path", path).with_data(Attributes::data(&next)))
    }

    fn existing(&self, seen: &Observed, path: &str, must_be_file: bool) -> Result<Decision> {
        match self.target(seen, path)? {
            (path, Some(current)) if must_be_file && current.is_dir() => {
                bail!("{path} is a folder, not a file")
            }
            (path, Some(current)) => self.adjust(seen, &path, &current),
            (path, None) => Ok(Decision::new()
                .with("path", &path)
                .with("state", "absent")
                .failing(format!("file ({path}) is absent, cannot continue"))),
        }
    }

    fn directory(&self, seen: &Observed, path: &str) -> Result<Decision> {
        match self.target(seen, path)? {
            (path, Some(current)) if current.is_dir() => {
                let decision = self.adjust(seen, &path, &current)?;
                if self.recurse {
                    tree::adjust(seen, &path, &self.attributes, decision)
                } else {
                    Ok(decision)
                }
            }
            (path, Some(_)) => bail!("{path} already exists, and is not a folder"),
            (path, None) => {
                let mut actions = create_folders(seen, &path, &self.attributes)?;
                actions.extend(self.times.action(seen, &path, false)?);
                let created = self.attributes.created(seen, FileKind::Directory)?;
                Ok(Decision::of(actions).with("path", path).with_data(Attributes::data(&created)))
            }
        }
    }

    fn touch(&self, seen: &Observed, path: &str) -> Result<Decision> {
        let (target, current) = self.target(seen, path)?;
        if let Some(current) = current {
            return Ok(self.adjust(seen, &target, &current)?.with("dest", path));
        }
        require_folder(seen, parent(&target))?;
        let created = self.attributes.created(seen, FileKind::File)?;
        let change = Change::new(Verb::Add, &target).with_detail(Attributes::summary(&created));
        let effect = Effect::file(&target, created.clone(), Some(&Body::from("")));
        let mut actions = vec![
            Action::run(change, Command::new(["touch", "--", &target])).with_effect(effect),
            Action::run(None, self.attributes.command(&target, &created)),
        ];
        actions.extend(self.attributes.relabel(seen, &target)?);
        actions.extend(self.times.action(seen, &target, false)?);
        Ok(Decision::of(actions).with("dest", path).with_data(Attributes::data(&created)))
    }
}

fn absent(seen: &Observed, path: &str) -> Result<Decision> {
    let decision = Decision::new().with("path", path).with("state", "absent");
    ensure!(path != "/" && !matches!(file_name(path), "." | ".."), "refusing to remove `{path}`");
    let Some(current) = seen.stat(path)? else { return Ok(decision) };
    let subject = if current.is_dir() { format!("{path}/") } else { path.to_owned() };
    let remove =
        Action::run(Change::new(Verb::Remove, subject), Command::new(["rm", "-rf", "--", path]));
    Ok(decision.then(remove.with_effect(Effect::removes(path))))
}

/// Lets a plan fail where the real run would.
fn require_folder(seen: &Observed, folder: &str) -> Result<()> {
    let is_sure = seen.task.mode == Mode::Plan && !seen.may_appear();
    ensure!(!is_sure || seen.follow(folder)?.1.is_some(), "the folder {folder} does not exist");
    Ok(())
}
