//! Facts: questions to a host that are batched, cached and typed.

use std::any::{Any, TypeId};
use std::fmt::Debug;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use anyhow::{Result, ensure};
use indexmap::IndexMap;

use super::{Checksum, Command, Content, Output, Stat};

/// A question, such as "which version of this package is installed?". The value is its key.
pub trait Fact: Clone + Eq + Hash + Debug + Send + Sync + 'static {
    type Answer: Clone + Send + Sync + 'static;

    /// The most keys that one command takes.
    const BATCH: usize = 500;

    /// One command for all the keys of a batch. It must change nothing. It also runs for tasks that
    /// are then skipped. Give it a timeout if it may hang or leave a process behind.
    fn command(keys: &[Self]) -> Command;

    /// One answer for each key, in order. An error is raised only in a task that reads the answer.
    fn parse(keys: &[Self], output: &Output) -> Result<Vec<Self::Answer>>;

    /// Whether the answer says "there is no such thing", which a pending package may change.
    fn is_absent(_answer: &Self::Answer) -> bool {
        false
    }
}

/// A read-only command is a fact whose answer is its output.
impl Fact for Command {
    type Answer = Arc<Output>;

    const BATCH: usize = 1;

    fn command(keys: &[Self]) -> Command {
        keys[0].clone()
    }

    fn parse(_keys: &[Self], output: &Output) -> Result<Vec<Self::Answer>> {
        Ok(vec![Arc::new(output.clone())])
    }
}

/// A [`Fact`] of any type.
#[derive(Clone)]
pub struct Probe(Arc<dyn AnyFact>);

/// The answer of a [`Probe`], or why there is none.
pub(super) type Answer = Result<Arc<dyn Any + Send + Sync>, Arc<str>>;

impl Probe {
    pub fn of(fact: impl Fact) -> Self {
        Self(Arc::new(fact))
    }

    pub fn stat(path: impl Into<String>) -> Self {
        Self::of(Stat(path.into()))
    }

    pub fn checksum(path: impl Into<String>) -> Self {
        Self::of(Checksum(path.into()))
    }

    pub fn content(path: impl Into<String>) -> Self {
        Self::of(Content(path.into()))
    }

    pub fn query(command: Command) -> Self {
        Self::of(command)
    }

    pub fn downcast<F: Fact>(&self) -> Option<&F> {
        (&*self.0 as &dyn Any).downcast_ref()
    }

    /// Names the probes that one command answers along with this one, if any does.
    pub(super) fn shared_batch(&self) -> Option<TypeId> {
        (self.0.batch() > 1).then(|| self.fact_type())
    }

    fn fact_type(&self) -> TypeId {
        (&*self.0 as &dyn Any).type_id()
    }
}

impl PartialEq for Probe {
    fn eq(&self, other: &Self) -> bool {
        self.0.equals(other)
    }
}

impl Eq for Probe {}

impl Hash for Probe {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.fact_type().hash(state);
        self.0.hash_key(state);
    }
}

impl Debug for Probe {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

/// Probes of one type that one command answers.
pub(super) struct Group(pub Vec<Probe>);

impl Group {
    pub fn all(probes: impl IntoIterator<Item = Probe>) -> Vec<Self> {
        let mut by_type: IndexMap<TypeId, Vec<Probe>> = IndexMap::new();
        for probe in probes {
            by_type.entry(probe.fact_type()).or_default().push(probe);
        }
        let chunks = by_type.values().flat_map(|probes| probes.chunks(probes[0].0.batch()));
        chunks.map(|chunk| Self(chunk.to_vec())).collect()
    }

    pub fn command(&self) -> Command {
        self.0[0].0.command_for(&self.0)
    }

    pub fn answers(self, output: Result<Output>) -> Vec<(Probe, Answer)> {
        match output.and_then(|output| self.0[0].0.parse_for(&self.0, &output)) {
            Ok(answers) => self.0.into_iter().zip(answers).collect(),
            Err(error) => {
                let why: Arc<str> = format!("{error:#}").into();
                self.0.into_iter().map(|probe| (probe, Err(Arc::clone(&why)))).collect()
            }
        }
    }
}

trait AnyFact: Any + Debug + Send + Sync {
    fn equals(&self, other: &Probe) -> bool;
    fn hash_key(&self, state: &mut dyn Hasher);
    fn batch(&self) -> usize;
    fn command_for(&self, probes: &[Probe]) -> Command;
    fn parse_for(&self, probes: &[Probe], output: &Output) -> Result<Vec<Answer>>;
}

impl<F: Fact> AnyFact for F {
    fn equals(&self, other: &Probe) -> bool {
        other.downcast() == Some(self)
    }

    fn hash_key(&self, mut state: &mut dyn Hasher) {
        self.hash(&mut state);
    }

    fn batch(&self) -> usize {
        F::BATCH
    }

    fn command_for(&self, probes: &[Probe]) -> Command {
        F::command(&keys(probes))
    }

    fn parse_for(&self, probes: &[Probe], output: &Output) -> Result<Vec<Answer>> {
        let answers = F::parse(&keys(probes), output)?;
        ensure!(answers.len() == probes.len(), "the host's answer is incomplete");
        Ok(answers.into_iter().map(|answer| Ok(Arc::new(answer) as _)).collect())
    }
}

fn keys<F: Fact>(probes: &[Probe]) -> Vec<F> {
    probes.iter().filter_map(Probe::downcast).cloned().collect()
}
