//! The `%h`, `~` and `${NAME}` that `ssh -G` leaves unexpanded.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::error::unreachable;
use crate::diagnostic::Diagnostic;

#[derive(Clone, Default)]
pub(super) struct Tokens(HashMap<char, String>);

impl Tokens {
    /// A ControlPath that `ssh -G` prints expanded. It gives ssh's own idea of these tokens: the
    /// home folder, for one, is the account's and not `$HOME`.
    pub const PROBE: &str = "%C,%i,%u,%l,%L,%n,%d";

    pub fn from_probe(expanded: &str) -> Self {
        let letters = Self::PROBE.chars().filter(char::is_ascii_alphabetic);
        let values = expanded.splitn(letters.clone().count(), ',');
        Self(letters.zip(values.map(String::from)).collect())
    }

    pub fn with(mut self, letter: char, value: impl ToString) -> Self {
        self.0.insert(letter, value.to_string());
        self
    }

    pub fn get(&self, letter: char) -> &str {
        self.0.get(&letter).map_or("", String::as_str)
    }

    pub fn text(&self, template: &str) -> Result<String, Diagnostic> {
        self.expand(template, |_| true)
    }

    /// A line for a shell. A token may stand inside any kind of quotes, so no quoting of its value
    /// is right everywhere: a value that would need some is refused.
    pub fn command(&self, template: &str) -> Result<String, Diagnostic> {
        self.expand(template, is_plain_word)
    }

    pub fn path(&self, template: &str) -> Result<PathBuf, Diagnostic> {
        let mut expanded = String::new();
        let mut rest = template;
        while let Some((before, after)) = rest.split_once("${")
            && let Some((name, after)) = after.split_once('}')
        {
            expanded += &self.text(before)?;
            expanded += &std::env::var(name).map_err(|_| {
                unreachable(format!("`{template}` in ssh_config uses ${name}, which is not set"))
            })?;
            rest = after;
        }
        Ok(self.under_home(Path::new(&(expanded + &self.text(rest)?))))
    }

    pub fn under_home(&self, path: &Path) -> PathBuf {
        path.strip_prefix("~").map_or(path.into(), |rest| Path::new(self.get('d')).join(rest))
    }

    fn expand(&self, template: &str, allowed: fn(&str) -> bool) -> Result<String, Diagnostic> {
        let mut expanded = String::new();
        let mut rest = template;
        while let Some((before, after)) = rest.split_once('%') {
            let mut letters = after.chars();
            let value = match letters.next() {
                Some('%') => Some("%"),
                letter => letter.and_then(|letter| self.0.get(&letter)).map(String::as_str),
            };
            let value = value.ok_or_else(|| {
                unreachable(format!("`{template}` in ssh_config has an unknown % token"))
                    .with_hint("write %% for a percent sign")
            })?;
            if !allowed(value) {
                return Err(unreachable(format!(
                    "{value:?} cannot go into `{template}`: a shell would not read it as text"
                )));
            }
            expanded.extend([before, value]);
            rest = letters.as_str();
        }
        Ok(expanded + rest)
    }
}

/// Whether a shell, a program's options and known_hosts all read this as one literal word.
pub(super) fn is_plain_word(text: &str) -> bool {
    !text.is_empty()
        && !text.starts_with(['-', '@'])
        && text.chars().all(|c| c.is_alphanumeric() || "._-:%+/=@".contains(c))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tokens() -> Tokens {
        Tokens::from_probe("hash,1000,me,laptop.lan,laptop,gpu01,/home/a,b").with('h', "10.0.0.1")
    }

    #[test]
    fn paths_expand_as_in_ssh() {
        let path = tokens().path("~/.ssh/%u@%n 100%%").unwrap();
        assert_eq!(path, Path::new("/home/a,b/.ssh/me@gpu01 100%"));
        let path = tokens().path("${CARGO_MANIFEST_DIR}/%h").unwrap();
        assert_eq!(path, Path::new(&std::env::var("CARGO_MANIFEST_DIR").unwrap()).join("10.0.0.1"));
        assert!(tokens().path("%z").is_err() && tokens().path("50%").is_err());
    }

    #[test]
    fn only_text_goes_into_a_command() {
        assert_eq!(tokens().command("nc '%h' 22").unwrap(), "nc '10.0.0.1' 22");
        for user in ["a b", "$(id)", "a;b", "a'b", "-x", "DOMAIN\\me", "a\nb"] {
            assert!(tokens().with('r', user).command("relay %r").is_err(), "{user}");
        }
    }
}
