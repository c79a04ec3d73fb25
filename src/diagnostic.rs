//! Errors that say what is wrong, where, and what to do.
//!
//! Functions return `anyhow::Result`. An error that a user can cause has a [`Diagnostic`], or
//! several as [`Diagnostics`], in its chain.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use indexmap::IndexSet;
use itertools::Itertools;

/// The text of a file, kept so that an error can quote it.
pub struct Source {
    path: PathBuf,
    text: String,
    secret: bool,
    /// Where each line ends, for files with thousands of findings.
    newlines: OnceLock<Vec<usize>>,
}

impl Source {
    pub fn new(path: impl Into<PathBuf>, text: impl Into<String>) -> Arc<Self> {
        Arc::new(Self {
            path: path.into(),
            text: text.into(),
            secret: false,
            newlines: OnceLock::new(),
        })
    }

    /// Decrypted text: errors give its path and line, and never quote it.
    pub fn secret(path: impl Into<PathBuf>, text: impl Into<String>) -> Arc<Self> {
        Arc::new(Self {
            path: path.into(),
            text: text.into(),
            secret: true,
            newlines: OnceLock::new(),
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn is_secret(&self) -> bool {
        self.secret
    }

    /// The place of a range of bytes, moved onto character boundaries.
    pub fn at(self: &Arc<Self>, span: Range<usize>) -> Place {
        let start = self.text.floor_char_boundary(span.start);
        let end = self.text.ceil_char_boundary(span.end.clamp(start, self.text.len()));
        Place { source: Arc::clone(self), span: start..end }
    }

    /// The place of a whole line, counted from 1.
    pub fn at_line(self: &Arc<Self>, line: usize) -> Place {
        let mut lines = self.text.split_inclusive('\n');
        let start = lines.by_ref().take(line.saturating_sub(1)).map(str::len).sum();
        self.at(start..start + lines.next().map_or(0, |text| text.trim_end().len()))
    }

    pub fn whole(self: &Arc<Self>) -> Place {
        self.at(0..self.text.len())
    }
}

/// A range of text in a [`Source`].
#[derive(Clone)]
pub struct Place {
    source: Arc<Source>,
    span: Range<usize>,
}

impl Place {
    pub fn source(&self) -> &Arc<Source> {
        &self.source
    }

    pub fn span(&self) -> Range<usize> {
        self.span.clone()
    }

    pub fn path(&self) -> &Path {
        &self.source.path
    }

    /// Counted from 1.
    pub fn line(&self) -> usize {
        let Source { text, newlines, .. } = &*self.source;
        let newlines =
            newlines.get_or_init(|| text.match_indices('\n').map(|(at, _)| at).collect());
        newlines.partition_point(|&at| at < self.span.start) + 1
    }

    /// Counted from 1, in characters.
    pub fn column(&self) -> usize {
        self.before().chars().rev().take_while(|&c| c != '\n').count() + 1
    }

    fn before(&self) -> &str {
        &self.source.text[..self.span.start]
    }
}

impl PartialEq for Place {
    fn eq(&self, other: &Self) -> bool {
        self.span == other.span && self.path() == other.path()
    }
}

impl Eq for Place {}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.path().display(), self.line(), self.column())
    }
}

impl fmt::Debug for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// What kind of finding a diagnostic is. Later kinds outrank earlier ones for the exit code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Warning,
    /// An error or a refusal.
    Error,
    HostFailed,
    Unreachable,
    Unparsable,
}

impl Kind {
    /// Ansible's exit code for it.
    pub fn exit_code(self) -> u8 {
        match self {
            Self::Warning => 0,
            Self::Error => 1,
            Self::HostFailed => 2,
            Self::Unreachable | Self::Unparsable => 4,
        }
    }
}

/// One finding. Boxed, so that a `Result` which may hold one stays small.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic(Box<Finding>);

/// The parts of a [`Diagnostic`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub kind: Kind,
    pub message: String,
    pub place: Option<Place>,
    /// Shown under the quoted text.
    pub label: Option<String>,
    /// What to do about it.
    pub hint: Option<String>,
}

impl Diagnostic {
    pub fn new(kind: Kind, message: impl Into<String>) -> Self {
        let message = message.into();
        Self(Box::new(Finding { kind, message, place: None, label: None, hint: None }))
    }

    pub fn error(message: impl Into<String>) -> Self {
        Self::new(Kind::Error, message)
    }

    pub fn warning(message: impl Into<String>) -> Self {
        Self::new(Kind::Warning, message)
    }

    pub fn unparsable(message: impl Into<String>) -> Self {
        Self::new(Kind::Unparsable, message)
    }

    /// Takes a `&Place` or an `Option<&Place>`.
    pub fn at<'a>(mut self, place: impl Into<Option<&'a Place>>) -> Self {
        self.0.place = place.into().cloned();
        self
    }

    pub fn with_kind(mut self, kind: Kind) -> Self {
        self.0.kind = kind;
        self
    }

    pub fn with_label(mut self, label: impl Into<String>) -> Self {
        self.0.label = Some(label.into());
        self
    }

    pub fn with_hint(mut self, hint: impl Into<String>) -> Self {
        self.0.hint = Some(hint.into());
        self
    }

    /// Hints at the known name that `typed` most likely meant, if one is close.
    pub fn suggesting<'a>(self, typed: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        match closest(typed, known) {
            Some(name) => self.with_hint(format!("did you mean `{name}`?")),
            None => self,
        }
    }

    pub fn is_error(&self) -> bool {
        self.kind != Kind::Warning
    }
}

impl std::ops::Deref for Diagnostic {
    type Target = Finding;

    fn deref(&self) -> &Finding {
        &self.0
    }
}

impl std::ops::DerefMut for Diagnostic {
    fn deref_mut(&mut self) -> &mut Finding {
        &mut self.0
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.place {
            Some(place) => write!(f, "{place}: {}", self.message),
            None => f.write_str(&self.message),
        }
    }
}

impl Hash for Diagnostic {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.message, self.place.as_ref().map(|place| (place.path(), place.span()))).hash(state);
    }
}

impl std::error::Error for Diagnostic {}

/// All the findings of a pass, so that they are reported at once.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Diagnostics(IndexSet<Diagnostic>);

impl Diagnostics {
    /// Adds a finding, unless the same one is already there.
    pub fn push(&mut self, diagnostic: Diagnostic) {
        self.0.insert(diagnostic);
    }

    /// Those that `other` has too, in the same words.
    pub fn also_in(self, other: &Self) -> Self {
        let messages: IndexSet<_> = other.iter().map(|it| &it.message).collect();
        self.into_iter().filter(|it| messages.contains(&it.message)).collect()
    }

    /// Returns the value, or keeps the error and goes on.
    pub fn keep<T>(&mut self, result: Result<T, impl Into<anyhow::Error>>) -> Option<T> {
        result.map_err(|error| self.extend(Self::of(&error.into()))).ok()
    }

    /// The findings in an error's chain, each prefixed with the context around it.
    pub fn of(error: &anyhow::Error) -> Self {
        let mut context = String::new();
        for cause in error.chain() {
            let found = match (cause.downcast_ref::<Diagnostic>(), cause.downcast_ref()) {
                (Some(one), _) => Self([one.clone()].into()),
                (_, Some(many)) => Self::clone(many),
                (None, None) => {
                    context += &format!("{cause}: ");
                    continue;
                }
            };
            let prefixed = found.into_iter().update(|it| it.message.insert_str(0, &context));
            return prefixed.collect();
        }
        Self([Diagnostic::error(format!("{error:#}"))].into())
    }

    pub fn iter(&self) -> indexmap::set::Iter<'_, Diagnostic> {
        self.0.iter()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn has_errors(&self) -> bool {
        self.iter().any(Diagnostic::is_error)
    }

    pub fn exit_code(&self) -> u8 {
        self.iter().map(|found| found.kind).max().map_or(0, Kind::exit_code)
    }

    /// Gives each error this kind, unless its own outranks that.
    pub fn raised_to(self, kind: Kind) -> Self {
        let raise = |found: Diagnostic| match found.is_error() && found.kind < kind {
            true => found.with_kind(kind),
            false => found,
        };
        self.into_iter().map(raise).collect()
    }

    /// `Err` with every finding if one is an error, else `Ok` with the warnings.
    pub fn into_result(self) -> Result<Self, Self> {
        if self.has_errors() { Err(self) } else { Ok(self) }
    }
}

impl Extend<Diagnostic> for Diagnostics {
    fn extend<I: IntoIterator<Item = Diagnostic>>(&mut self, found: I) {
        found.into_iter().for_each(|diagnostic| self.push(diagnostic));
    }
}

impl FromIterator<Diagnostic> for Diagnostics {
    fn from_iter<I: IntoIterator<Item = Diagnostic>>(found: I) -> Self {
        let mut all = Self::default();
        all.extend(found);
        all
    }
}

impl IntoIterator for Diagnostics {
    type Item = Diagnostic;
    type IntoIter = indexmap::set::IntoIter<Diagnostic>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl fmt::Display for Diagnostics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&itertools::join(&self.0, "\n"))
    }
}

impl std::error::Error for Diagnostics {}

/// The known name that `typed` is most likely a misspelling of. Case does not count.
pub fn closest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.to_lowercase();
    let allowed = (typed.chars().count() / 4).clamp(1, 3);
    known
        .into_iter()
        .map(|name| (strsim::osa_distance(&typed, &name.to_lowercase()), name))
        .filter(|&(distance, _)| distance <= allowed)
        .min_by_key(|&(distance, _)| distance)
        .map(|(_, name)| name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_count_characters() {
        let source = Source::new("vars.yml", "a: 1\nnäme: x\n");
        assert_eq!(source.at(12..13).to_string(), "vars.yml:2:7");
        assert_eq!(source.at_line(2).span(), 5..13);
    }

    #[test]
    fn context_is_kept_around_a_finding() {
        let error = anyhow::Error::new(Diagnostic::unparsable("bad range")).context("in hosts");
        let found = Diagnostics::of(&error);
        assert_eq!(found.to_string(), "in hosts: bad range");
        assert_eq!(found.exit_code(), 4);
    }

    #[test]
    fn only_close_names_are_suggested() {
        assert_eq!(closest("MaxTiem", ["MaxNodes", "MaxTime"]), Some("MaxTime"));
        assert_eq!(closest("Colour", ["MaxNodes", "MaxTime"]), None);
    }
}
