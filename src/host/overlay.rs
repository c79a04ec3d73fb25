//! What a plan's changes would do to a host, laid over what is really there.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use super::probe::Answer;
use super::{Body, Checksum, Content, Fact, Found, Metadata, Probe, Stat};
use crate::pending::{Extent, PendingFiles};

/// How far a plan can trust that what is absent now will still be absent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Doubt {
    #[default]
    None,
    /// A pending command claims to change nothing: something missing is just no error.
    Slight,
    /// A pending package or command may create anything.
    Real,
}

/// One consequence of an action, for the later tasks of a plan.
#[derive(Clone)]
pub struct Effect(Consequence);

#[derive(Clone)]
enum Consequence {
    /// `None` is unknown.
    Answers(Vec<(Probe, Option<Answer>)>),
    Removes(String),
    Obscures(String),
    Conceals(String),
    Raises(Doubt),
}

fn known<F: Fact>(fact: F, answer: F::Answer) -> (Probe, Option<Answer>) {
    (Probe::of(fact), Some(Ok(Arc::new(answer))))
}

impl Effect {
    /// The fact will have this answer.
    pub fn becomes<F: Fact>(fact: F, answer: F::Answer) -> Self {
        Self(Consequence::Answers(vec![known(fact, answer)]))
    }

    /// Nobody can tell what the fact's answer will be.
    pub fn unknown(fact: impl Fact) -> Self {
        Self(Consequence::Answers(vec![(Probe::of(fact), None)]))
    }

    /// Nobody can tell what will be at this path.
    pub fn unknown_path(path: &str) -> Self {
        let probes = [Probe::stat(path), Probe::checksum(path), Probe::content(path)];
        Self(Consequence::Answers(probes.into_iter().map(|probe| (probe, None)).collect()))
    }

    /// Nobody can tell what will be under this path.
    pub fn unknown_tree(path: &str) -> Self {
        Self(Consequence::Obscures(path.into()))
    }

    /// A regular file will be at this path. `None` is content that nobody can tell.
    pub fn file(path: &str, metadata: Metadata, body: Option<&Body>) -> Self {
        let stat = known(Stat(path.into()), Found::Present(metadata));
        Self(Consequence::Answers([vec![stat], Self::content_answers(path, body)].concat()))
    }

    /// Reading this path will give this content, as when it is a link to a file that is written.
    pub fn content(path: &str, body: Option<&Body>) -> Self {
        Self(Consequence::Answers(Self::content_answers(path, body)))
    }

    /// The file's would-be content is a secret, which no later diff may show.
    pub fn secret(path: &str) -> Self {
        Self(Consequence::Conceals(path.into()))
    }

    fn content_answers(path: &str, body: Option<&Body>) -> Vec<(Probe, Option<Answer>)> {
        let checksum = match body {
            Some(body) => known(Checksum(path.into()), Found::Present(body.checksum())),
            None => (Probe::checksum(path), None),
        };
        let content = match body {
            Some(Body::Bytes(bytes)) => known(Content(path.into()), Found::Present(bytes.clone())),
            _ => (Probe::content(path), None),
        };
        vec![checksum, content]
    }

    /// The path and everything under it will be gone.
    pub fn removes(path: impl Into<String>) -> Self {
        Self(Consequence::Removes(path.into()))
    }

    /// Anything that is absent may come to exist, as after a package or a command.
    pub fn unforeseeable() -> Self {
        Self::raises(Doubt::Real)
    }

    pub fn raises(doubt: Doubt) -> Self {
        Self(Consequence::Raises(doubt))
    }

    /// The same effect, raising no more doubt than this.
    pub fn at_most(self, limit: Doubt) -> Self {
        match self.0 {
            Consequence::Raises(doubt) => Self::raises(doubt.min(limit)),
            _ => self,
        }
    }

    /// For an effect on the laptop itself, where relative paths start from `folder`.
    pub(super) fn record_on_laptop(&self, pending: &PendingFiles, folder: &Path) {
        match &self.0 {
            Consequence::Answers(answers) => {
                for (probe, answer) in answers {
                    let Some(path) = path_of(probe) else { continue };
                    let found = answer
                        .as_ref()
                        .and_then(|it| it.as_ref().ok()?.downcast_ref::<Found<Metadata>>());
                    let is_folder = matches!(found, Some(Found::Present(it)) if it.is_dir());
                    pending.add(
                        &folder.join(path),
                        if is_folder { Extent::Folder } else { Extent::Tree },
                    );
                }
            }
            Consequence::Obscures(tree) => pending.add(&folder.join(tree), Extent::Tree),
            Consequence::Raises(Doubt::Slight | Doubt::Real) => pending.open(),
            Consequence::Raises(Doubt::None)
            | Consequence::Removes(_)
            | Consequence::Conceals(_) => {}
        }
    }
}

#[derive(Clone, Default)]
pub(super) struct Overlay {
    answers: HashMap<Probe, Option<Answer>>,
    removed: Vec<String>,
    obscured: Vec<String>,
    pub secrets: Vec<String>,
    pub doubt: Doubt,
}

impl Overlay {
    pub fn record(&mut self, effect: Effect) {
        match effect.0 {
            Consequence::Answers(answers) => self.answers.extend(answers),
            Consequence::Removes(tree) => {
                self.answers.retain(|probe, _| absent_under(probe, &tree).is_none());
                self.obscured.retain(|path| !Path::new(path).starts_with(&tree));
                self.removed.push(tree);
            }
            Consequence::Obscures(tree) => self.obscured.push(tree),
            Consequence::Conceals(path) => self.secrets.push(path),
            Consequence::Raises(doubt) => self.doubt = self.doubt.max(doubt),
        }
    }

    pub fn written_in(&self, folder: &str) -> impl Iterator<Item = &str> {
        let written = self.answers.keys().filter_map(Probe::downcast::<Content>);
        written.map(|Content(path)| &**path).filter(move |path| Path::new(path).starts_with(folder))
    }

    /// `None` if the plan has not touched it, and `Some(None)` if it is unknown.
    pub fn get(&self, probe: &Probe) -> Option<Option<Answer>> {
        let removed = || self.removed.iter().find_map(|tree| absent_under(probe, tree)).map(Some);
        let is_under = |tree| path_of(probe).is_some_and(|path| path.starts_with(tree));
        let obscured = || self.obscured.iter().any(is_under).then_some(None);
        self.answers.get(probe).cloned().or_else(obscured).or_else(removed)
    }
}

fn path_of(probe: &Probe) -> Option<&Path> {
    let stat = probe.downcast().map(|Stat(path)| Path::new(path));
    stat.or_else(|| probe.downcast().map(|Checksum(path)| Path::new(path)))
        .or_else(|| probe.downcast().map(|Content(path)| Path::new(path)))
}

/// The answer "absent", if the probe is about a path in the tree.
fn absent_under(probe: &Probe, tree: &str) -> Option<Answer> {
    fn absent<T: Send + Sync + 'static>(path: &str, tree: &str) -> Option<Answer> {
        Path::new(path).starts_with(tree).then(|| Ok(Arc::new(Found::<T>::Absent) as _))
    }
    if let Some(Stat(path)) = probe.downcast() {
        absent::<Metadata>(path, tree)
    } else if let Some(Checksum(path)) = probe.downcast() {
        absent::<String>(path, tree)
    } else {
        absent::<Arc<[u8]>>(&probe.downcast::<Content>()?.0, tree)
    }
}
