//! Secrets: a type that cannot be printed, and a net for the copies that templates make.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, PoisonError, RwLock};

use zeroize::Zeroizing;

/// What stands in for a secret in output.
pub const MASK: &str = "********";

/// Shorter text is not masked: it would match ordinary words, and the holes would give it away.
const SHORTEST_MASKED: usize = 6;

/// Text that must reach no output, log or command line.
#[derive(Clone, PartialEq, Eq)]
pub struct Secret(Arc<Zeroizing<String>>);

impl Secret {
    /// Also [`conceal`]s the text.
    pub fn new(text: impl Into<String>) -> Self {
        let text = text.into();
        conceal(&text);
        Self(Arc::new(Zeroizing::new(text)))
    }

    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl Hash for Secret {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.expose().hash(state);
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(MASK)
    }
}

/// Texts by their first bytes, so that a secret for each of thousands of hosts slows no output.
type Concealed = BTreeMap<[u8; SHORTEST_MASKED], BTreeSet<String>>;

/// Process-wide, because a secret that one layer learns may surface in any other's output.
static CONCEALED: RwLock<Concealed> = RwLock::new(BTreeMap::new());

/// Makes [`redact`] mask this text from now on, line by line so that a diff cannot split it.
pub fn conceal(text: &str) {
    let mut concealed = CONCEALED.write().unwrap_or_else(PoisonError::into_inner);
    for line in text.lines().map(str::trim) {
        if let Some(&head) = line.as_bytes().first_chunk() {
            concealed.entry(head).or_default().insert(line.into());
        }
    }
}

/// Masks every concealed text. `report` passes all output through it.
pub fn redact(text: &str) -> Cow<'_, str> {
    let concealed = CONCEALED.read().unwrap_or_else(PoisonError::into_inner);
    if concealed.is_empty() {
        return Cow::Borrowed(text);
    }
    let longest_at = |start: usize| {
        let rest = &text.as_bytes()[start..];
        let candidates = concealed.get(rest.first_chunk::<SHORTEST_MASKED>()?)?;
        let secret = candidates.iter().rfind(|secret| rest.starts_with(secret.as_bytes()))?;
        Some((start, start + secret.len()))
    };
    let mut found = (0..text.len()).filter_map(longest_at).peekable();
    if found.peek().is_none() {
        return Cow::Borrowed(text);
    }
    let mut masked = String::new();
    let mut copied = 0;
    for (start, end) in found {
        if start >= copied {
            masked += &text[copied..start];
            masked += MASK;
        }
        copied = copied.max(end);
    }
    Cow::Owned(masked + &text[copied..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overlapping_secrets_leave_no_remainder() {
        conceal("walrus-tusk");
        conceal("tusk-of-narwhal");
        assert_eq!(redact("a walrus-tusk-of-narwhal b"), "a ******** b");
        conceal("walrus-tusk-tip");
        conceal("żqżqżq");
        assert_eq!(redact("walrus-tusk-tip żqżqżqżq walrus"), "******** ******** walrus");
    }

    #[test]
    fn each_line_of_a_secret_is_masked() {
        let secret = Secret::new("first-pem-line\nsecond-pem-line\n");
        assert_eq!(redact("+second-pem-line"), "+********");
        assert_eq!(format!("{secret:?}"), MASK);
    }
}
