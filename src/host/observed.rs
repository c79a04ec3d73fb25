//! What a decision may read.

use std::collections::HashMap;
use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, anyhow, bail};
use itertools::Itertools;

use super::overlay::Overlay;
use super::probe::Answer;
use super::{
    Body, Checksum, Command, Content, Doubt, Effect, Fact, FileKind, Found, Metadata, Mode, Output,
    Probe, Stat, lock,
};

/// The error of reading what a plan cannot know. Passed on, it makes a task "may change".
#[derive(Debug)]
pub struct Unknowable;

impl fmt::Display for Unknowable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("it depends on a change that is not made yet")
    }
}

impl std::error::Error for Unknowable {}

/// The task on whose behalf the host is observed.
#[derive(Clone, Default)]
pub struct Task {
    pub mode: Mode,
    /// Whether diffs will be shown, and so are worth a look at the old content.
    pub diff: bool,
    pub environment: Vec<(String, String)>,
    /// The results of the named actions that the task has run so far.
    pub outputs: HashMap<&'static str, Output>,
    /// When the last of them started and ended, by the laptop's clock.
    pub acted: std::ops::Range<jiff::Timestamp>,
}

/// Answers to probes. Reading a fact that was not asked for is an error which, in a module, means
/// "look at this, and decide again": pass it on with `?`.
#[derive(Default)]
pub struct Observed {
    pub task: Task,
    answers: HashMap<Probe, Answer>,
    overlay: Arc<Overlay>,
    missed: Mutex<Vec<Probe>>,
    saw_absence: AtomicBool,
}

impl Observed {
    pub(super) fn new(answers: HashMap<Probe, Answer>, overlay: Arc<Overlay>) -> Self {
        Self { answers, overlay, ..Self::default() }
    }

    pub fn get<F: Fact>(&self, fact: &F) -> Result<F::Answer> {
        let probe = Probe::of(fact.clone());
        let answer = match (self.overlay.get(&probe), self.answers.get(&probe)) {
            (Some(planned), _) => planned.ok_or(Unknowable)?,
            (None, Some(real)) => real.clone(),
            (None, None) => return Err(self.miss(vec![probe])),
        };
        // A probe that fails may only lack its program, which is an absence too.
        let answer = answer.inspect_err(|_| self.note_absence()).map_err(|why| anyhow!(why))?;
        let answer: &F::Answer = answer.downcast_ref().context("an answer has the wrong type")?;
        if F::is_absent(answer) {
            self.note_absence();
        }
        Ok(answer.clone())
    }

    /// Asks for all these probes in one more look, rather than one look each.
    pub fn need(&self, probes: impl IntoIterator<Item = Probe>) -> Result<()> {
        let is_missing =
            |probe: &Probe| !self.answers.contains_key(probe) && self.overlay.get(probe).is_none();
        let missing: Vec<_> = probes.into_iter().filter(is_missing).collect();
        if missing.is_empty() { Ok(()) } else { Err(self.miss(missing)) }
    }

    pub fn query(&self, command: &Command) -> Result<Arc<Output>> {
        self.get(command)
    }

    /// The path's own metadata: a link is not followed.
    pub fn stat(&self, path: &str) -> Result<Option<Metadata>> {
        self.get(&Stat(path.into()))?.into_result(path)
    }

    /// The path at the end of any links, and what is there.
    pub fn follow(&self, path: &str) -> Result<(String, Option<Metadata>)> {
        let mut path = path.to_owned();
        for _ in 0..40 {
            let link = match self.stat(&path)? {
                Some(Metadata { link: Some(link), .. }) if !link.resolved.is_empty() => link,
                Some(Metadata { link: Some(_), .. }) => return Ok((path, None)),
                other => return Ok((path, other)),
            };
            if link.followed.is_some() && self.overlay.get(&Probe::stat(&link.resolved)).is_none() {
                return Ok((link.resolved, link.followed));
            }
            path = link.resolved;
        }
        bail!("{path} is a loop of symbolic links")
    }

    pub fn checksum(&self, path: &str) -> Result<Option<String>> {
        self.get(&Checksum(path.into()))?.into_result(path)
    }

    pub fn content(&self, path: &str) -> Result<Option<Arc<[u8]>>> {
        self.get(&Content(path.into()))?.into_result(path)
    }

    /// Whether an earlier task of the plan would put a secret into this file.
    pub fn is_secret(&self, path: &str) -> bool {
        self.overlay.secrets.iter().any(|secret| secret == path)
    }

    /// Whether an earlier task of the plan would write a file in this folder.
    pub fn is_planned_in(&self, folder: &str) -> bool {
        self.overlay.written_in(folder).next().is_some()
    }

    /// Those files, in order.
    pub fn planned_in(&self, folder: &str) -> Vec<&str> {
        self.overlay.written_in(folder).sorted().collect()
    }

    /// The result of one of this task's earlier actions, by its name.
    pub fn output_of(&self, name: &str) -> Option<&Output> {
        self.task.outputs.get(name)
    }

    pub fn is_plan(&self) -> bool {
        self.task.mode == Mode::Plan
    }

    /// Whether this is a plan in which a pending package or command may create what is absent.
    pub fn may_appear(&self) -> bool {
        self.overlay.doubt > Doubt::None
    }

    /// Records that a decision rests on something being absent, where no [`Fact::is_absent`] does.
    pub fn note_absence(&self) {
        self.saw_absence.store(true, Ordering::Relaxed);
    }

    /// How doubtful the answers that were read so far are.
    pub fn doubt(&self) -> Doubt {
        if self.saw_absence.load(Ordering::Relaxed) { self.overlay.doubt } else { Doubt::None }
    }

    /// The facts that were read without having been asked for.
    pub fn take_missed(&self) -> Vec<Probe> {
        std::mem::take(&mut lock(&self.missed))
    }

    /// Lays an effect over the answers.
    pub fn after(mut self, effect: Effect) -> Self {
        Arc::make_mut(&mut self.overlay).record(effect);
        self
    }

    /// Adds an answer, to describe a host without having one.
    pub fn with<F: Fact>(mut self, fact: F, answer: F::Answer) -> Self {
        self.answers.insert(Probe::of(fact), Ok(Arc::new(answer)));
        self
    }

    /// Adds root's regular file.
    pub fn with_file(self, path: &str, mode: u32, content: impl AsRef<[u8]>) -> Self {
        let size = content.as_ref().len() as u64;
        let metadata = Metadata { size, ..Metadata::new(FileKind::File, mode) };
        self.after(Effect::file(path, metadata, Some(&Body::from(content.as_ref()))))
    }

    /// Adds root's folder.
    pub fn with_dir(self, path: &str, mode: u32) -> Self {
        self.with(Stat(path.into()), Found::Present(Metadata::new(FileKind::Directory, mode)))
    }

    /// Answers "absent", if the probe is about a path.
    #[cfg(test)]
    pub fn with_nothing_at(self, probe: &Probe) -> Option<Self> {
        Some(match (probe.downcast::<Stat>(), probe.downcast::<Checksum>()) {
            (Some(stat), _) => self.with(stat.clone(), Found::Absent),
            (_, Some(checksum)) => self.with(checksum.clone(), Found::Absent),
            _ => self.with(probe.downcast::<Content>()?.clone(), Found::Absent),
        })
    }

    fn miss(&self, probes: Vec<Probe>) -> anyhow::Error {
        let error = anyhow!("{:?} was not observed", probes[0]);
        lock(&self.missed).extend(probes);
        error
    }
}
