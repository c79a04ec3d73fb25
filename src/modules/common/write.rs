//! The decision to give a file some content, with its diff.

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;

use super::{Attributes, create_folders, parent};
use crate::event::{Change, Diff, Verb};
use crate::host::{
    Body, Command, Effect, FileKind, FileWrite, Metadata, Mode, Observed, Precondition, Probe,
};
use crate::modules::{Action, Decision, Forecast};
use crate::value::Value;

/// A larger file's diff is not shown.
pub(super) const MAX_DIFF_BYTES: u64 = 512 << 10;

/// The parameters of every module that writes a file: [`Attributes`], `backup` and `validate`.
/// Use it as `#[serde(rename = "..write")] write: WriteOptions`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct WriteOptions {
    #[serde(rename = "..attributes")]
    pub attributes: Attributes,
    pub backup: bool,
    pub validate: Option<String>,
}

impl WriteOptions {
    pub fn check(&self) -> Result<()> {
        self.validation().map(drop)
    }

    fn validation(&self) -> Result<Vec<String>> {
        let Some(line) = self.validate.as_deref().filter(|line| !line.is_empty()) else {
            return Ok(Vec::new());
        };
        ensure!(line.contains("%s"), "`validate` must contain %s, which stands for the new file");
        shlex::split(line).context("`validate` has an unbalanced quote")
    }
}

/// A file that should have this content. Set the public fields, then call [`Write::decide`].
pub struct Write<'a> {
    path: &'a str,
    body: Option<Body>,
    options: &'a WriteOptions,
    is_edit: bool,
    /// The content must not be shown.
    pub secret: bool,
    /// A link at the path is written through, rather than replaced.
    pub follow: bool,
    /// Missing folders are created.
    pub create_folders: bool,
    /// Another action of the task has made the folder by then.
    pub trust_folder: bool,
}

impl<'a> Write<'a> {
    /// Whatever the file holds now. `None` is content that a plan cannot know.
    pub fn replace(path: &'a str, body: Option<Body>, options: &'a WriteOptions) -> Self {
        let (is_edit, secret, follow, create_folders, trust_folder) = Default::default();
        Self { path, body, options, is_edit, secret, follow, create_folders, trust_folder }
    }

    pub fn replace_probes(path: &str) -> Vec<Probe> {
        vec![Probe::stat(path), Probe::checksum(path)]
    }

    /// Content that was worked out from `seen.content(path)`. If the file changes in the meantime,
    /// the module decides again. Links are followed.
    pub fn edit(path: &'a str, body: impl Into<Body>, options: &'a WriteOptions) -> Self {
        Self { is_edit: true, follow: true, ..Self::replace(path, Some(body.into()), options) }
    }

    pub fn edit_probes(path: &str) -> Vec<Probe> {
        vec![Probe::stat(path), Probe::content(path)]
    }

    /// The result has `checksum` and the keys of [`Attributes::data`].
    pub fn decide(&self, seen: &Observed) -> Result<Decision> {
        let validate = self.options.validation()?;
        let attributes = &self.options.attributes;
        let (target, current) = match self.follow {
            true => seen.follow(self.path)?,
            false => (self.path.to_owned(), seen.stat(self.path)?),
        };
        let old = match &current {
            Some(file) if file.is_file() => Some(file),
            Some(file) if file.is_dir() => bail!("{target} is a folder"),
            Some(file) if file.kind != FileKind::Link => bail!("{target} is not a regular file"),
            _ => None,
        };
        let old_checksum = match old {
            None => None,
            Some(_) if self.is_edit => {
                seen.content(self.path)?.map(|old| Body::Bytes(old).checksum())
            }
            Some(_) => seen.checksum(self.path)?,
        };
        let checksum = self.body.as_ref().map(Body::checksum);
        let result =
            Decision::new().with("checksum", checksum.as_ref().map_or(Value::Unknown, Value::from));
        if let Some(old) = old.filter(|_| checksum.is_some() && checksum == old_checksum) {
            let (actions, next) = attributes.reconcile(seen, &target, old)?;
            return Ok(Decision { actions, ..result }.with_data(Attributes::data(&next)));
        }

        let (mut actions, next) = match old {
            Some(old) => (Vec::new(), attributes.applied(seen, old)?),
            None => {
                (self.folder(seen, parent(&target))?, attributes.created(seen, FileKind::File)?)
            }
        };
        let size = self.body.as_ref().map_or(0, Body::size);
        let next = Metadata { size, links: 1, inode: 0, ..next };
        let mut change = match (old, &current) {
            (Some(old), _) => Change {
                details: Attributes::differences(old, &next),
                ..Change::new(Verb::Modify, &target)
            },
            (None, Some(_)) => Change::new(Verb::Modify, &target).with_detail("link -> file"),
            (None, None) => Change::new(Verb::Add, &target).with_detail(Attributes::summary(&next)),
        };
        change.diff = self.diff(seen, old, &next)?;
        let action = match self.body.clone() {
            None => Action::mention(change),
            Some(body) => Action::put(
                change,
                FileWrite {
                    owner: attributes.owner().map(String::from),
                    group: attributes.group().map(String::from),
                    mode: attributes.mode.as_ref().map(|_| next.mode),
                    validate,
                    backup: self.options.backup && old.is_some(),
                    precondition: match old_checksum {
                        _ if !self.is_edit => Precondition::Anything,
                        Some(checksum) => Precondition::Checksum(checksum),
                        None => Precondition::Absent,
                    },
                    allow_in_place: attributes.unsafe_writes,
                    ..FileWrite::new(&target, body)
                },
            ),
        };
        actions.push(self.with_effects(action, &target, &next));
        actions.extend(attributes.relabel(seen, &target)?);
        let forecast = match self.body {
            None => Forecast::Uncertain,
            Some(_) if self.is_edit => Forecast::FromFacts,
            Some(_) => Forecast::Certain,
        };
        Ok(Decision { actions, forecast, ..result }.with_data(Attributes::data(&next)))
    }

    fn folder(&self, seen: &Observed, folder: &str) -> Result<Vec<Action>> {
        if self.trust_folder {
            return Ok(Vec::new());
        }
        seen.need(
            self.options.attributes.creation_probes().into_iter().chain([Probe::stat(folder)]),
        )?;
        if self.create_folders {
            return create_folders(seen, folder, &Attributes::default());
        }
        // In check mode, an earlier task may only have pretended to make it.
        let may_be_there = seen.may_appear() || seen.task.mode == Mode::Check;
        let is_there = may_be_there || seen.follow(folder)?.1.is_some();
        ensure!(is_there, "the folder {folder} does not exist");
        Ok(Vec::new())
    }

    fn with_effects(&self, action: Action, target: &str, next: &Metadata) -> Action {
        let mut action = action.with_effect(Effect::file(target, next.clone(), self.body.as_ref()));
        if target != self.path {
            action.effects.push(Effect::content(self.path, self.body.as_ref()));
        }
        if self.secret {
            action.effects.push(Effect::secret(self.path));
        }
        action
    }

    fn diff(
        &self,
        seen: &Observed,
        old: Option<&Metadata>,
        next: &Metadata,
    ) -> Result<Option<Diff>> {
        let Some(body) = self.body.as_ref().filter(|_| seen.task.diff) else { return Ok(None) };
        let versions = || old.into_iter().chain([next]);
        if self.secret || seen.is_secret(self.path) {
            return Ok(Some(Diff::Withheld("secret")));
        } else if versions().any(|file| file.mode & 0o004 == 0) {
            return Ok(Some(Diff::Withheld("not readable by everyone")));
        } else if versions().any(|file| file.size > MAX_DIFF_BYTES) {
            return Ok(Some(Diff::Withheld("too large")));
        }
        let before = if old.is_some() { seen.content(self.path)? } else { None };
        let after = match body {
            Body::Bytes(bytes) => bytes.clone(),
            _ => return Ok(Some(Diff::Withheld("copied from another file"))),
        };
        Ok(Some(diff(&before.unwrap_or_default(), &after)))
    }
}

pub fn remove_file(path: &str) -> Action {
    Action::run(Change::new(Verb::Remove, path), Command::new(["rm", "-f", "--", path]))
        .with_effect(Effect::removes(path))
}

/// The diff of two contents that are no secret.
pub fn diff(before: &[u8], after: &[u8]) -> Diff {
    let text = |bytes| std::str::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
    match (text(before), text(after)) {
        _ if before.len().max(after.len()) as u64 > MAX_DIFF_BYTES => Diff::Withheld("too large"),
        (Some(before), Some(after)) => Diff::Text { before: before.into(), after: after.into() },
        _ => Diff::Withheld("binary"),
    }
}
