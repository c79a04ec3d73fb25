//! `state: link` and `state: hard`.

use anyhow::{Context, Result, bail, ensure};

use super::{File, require_folder};
use crate::event::{Change, Verb};
use crate::host::{Command, Effect, FileKind, Found, Metadata, Mode, Observed, Stat, Symlink};
use crate::modules::common::{Attributes, expand, file_name, join, parent};
use crate::modules::{Action, Decision};

const LINK: &str = include_str!("../scripts/link.sh");

impl File {
    pub(super) fn symlink(&self, seen: &Observed, path: &str) -> Result<Decision> {
        let current = seen.stat(path)?;
        let link = current.as_ref().and_then(|current| current.link.as_deref());
        let src = match &self.src {
            Some(src) => expand(src.as_written(), seen)?,
            None => link.context("`src` is required to create a link")?.target.clone(),
        };
        let mut decision = Decision::new().with("dest", path).with("src", &src);
        let is_right = link.is_some_and(|link| link.target == src);
        let (target, pointee) =
            seen.follow(&if is_right { path.into() } else { join(parent(path), &src) })?;
        let may_appear = seen.may_appear() || seen.task.mode == Mode::Check && !is_right;
        ensure!(
            self.force || pointee.is_some() || self.src.is_none() || may_appear,
            "{target} does not exist: use `force: true` to link to it anyway"
        );
        let mut own = current.clone().filter(|_| is_right);
        if own.is_none() {
            self.check_replaceable(seen, path, current.as_ref().filter(|_| link.is_none()))?;
            let (action, created) = make_symlink(seen, path, &src, current.as_ref())?;
            decision.actions.push(action);
            own = Some(created);
        }
        let own = own.unwrap_or_default();
        let (target, subject) =
            if self.follow { (&*target, pointee) } else { (path, Some(own.clone())) };
        if let Some(subject) = subject {
            decision.actions.extend(self.adjust(seen, target, &subject)?.actions);
        }
        let own = if self.follow { own } else { self.attributes.applied(seen, &own)? };
        Ok(decision.with_data(Attributes::data(&own)))
    }

    pub(super) fn hard_link(&self, seen: &Observed, path: &str) -> Result<Decision> {
        let Some(src) = &self.src else {
            let current = seen.stat(path)?.context("`src` is required to create a link")?;
            return self.adjust(seen, path, &current);
        };
        let src = src.resolve(seen)?;
        let is_folder = seen.follow(path)?.1.is_some_and(|found| found.is_dir());
        let path = &*if is_folder { join(path, file_name(&src)) } else { path.to_owned() };
        let current = seen.stat(path)?;
        let original = seen.stat(&src)?.with_context(|| format!("{src} does not exist"))?;
        let identity = |file: &Metadata| (file.device, file.inode);
        let mut decision = Decision::new().with("dest", path).with("src", &src);
        if current.as_ref().is_none_or(|current| identity(current) != identity(&original)) {
            self.check_replaceable(seen, path, current.as_ref())?;
            let verb = if current.is_some() { Verb::Modify } else { Verb::Add };
            let change = Change::new(verb, path).with_detail(format!("hard link to {src}"));
            let action = Action::run(change, Command::script(LINK, ["-f", &src, path]));
            decision.actions.push(action.with_effect(Effect::file(path, original.clone(), None)));
        }
        let adjusted = self.adjust(seen, path, &original)?;
        decision.actions.extend(adjusted.actions);
        Ok(decision.with_data(adjusted.data).with("state", "hard"))
    }

    fn check_replaceable(
        &self,
        seen: &Observed,
        path: &str,
        other: Option<&Metadata>,
    ) -> Result<()> {
        if other.is_some() && !self.force {
            bail!("{path} already exists: use `force: true` to replace it with a link");
        }
        require_folder(seen, parent(path))
    }
}

/// The action that puts a link in the place of `current`, and what the link is like.
pub fn make_symlink(
    seen: &Observed,
    path: &str,
    target: &str,
    current: Option<&Metadata>,
) -> Result<(Action, Metadata)> {
    let resolved = join(parent(path), target);
    let link = Symlink { target: target.into(), resolved, followed: None };
    let created = Attributes::default().created(seen, FileKind::Link)?;
    let created = Metadata { size: target.len() as u64, link: Some(Box::new(link)), ..created };
    let verb = if current.is_some() { Verb::Modify } else { Verb::Add };
    let change = Change::new(verb, path).with_detail(format!("link to {target}"));
    let action = Action::run(change, Command::script(LINK, ["-s", target, path]))
        .with_effect(Effect::content(path, None))
        .with_effect(Effect::becomes(Stat(path.into()), Found::Present(created.clone())));
    Ok((action, created))
}
