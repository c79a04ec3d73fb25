//! The words that each release knows in a key's list, and the plugins that come with it.
//!
//! `words.tsv` follows the parsers and `src/plugins` of the last version of each release.

use std::sync::LazyLock;

use itertools::Itertools;

use crate::diagnostic::{Diagnostic, closest};
use crate::slurm::Release;

struct Word {
    /// A key, `level`, or a type of plugin with a `/` after it.
    list: &'static str,
    text: &'static str,
    since: Option<Release>,
    until: Option<Release>,
}

static WORDS: LazyLock<Vec<Word>> = LazyLock::new(|| {
    let rows = include_str!("words.tsv").lines().skip(1).flat_map(|row| {
        let [list, since, until, words] =
            row.split('\t').collect_array().expect("a row has four cells");
        let (since, until) = (since.parse().ok(), until.parse().ok());
        words.split(' ').map(move |text| Word { list, text, since, until })
    });
    rows.collect()
});

/// One list of the table, as one release has it.
#[derive(Clone, Copy)]
pub struct Vocabulary<'a> {
    pub list: &'a str,
    pub release: Release,
}

impl Vocabulary<'_> {
    fn of_any_release(self) -> impl Iterator<Item = &'static Word> {
        WORDS.iter().filter(move |word| word.list == self.list)
    }

    pub fn words(self) -> impl Iterator<Item = &'static str> {
        let is_current = move |word: &&Word| {
            word.since.is_none_or(|since| since <= self.release)
                && word.until.is_none_or(|until| self.release <= until)
        };
        self.of_any_release().filter(is_current).map(|word| word.text)
    }

    pub fn has(self, typed: &str) -> bool {
        self.words().any(|word| word.eq_ignore_ascii_case(typed))
    }

    /// For a word that only other releases have. `shown` is how the message names it.
    pub fn of_other_release(self, typed: &str, shown: &str) -> Option<Diagnostic> {
        let release = self.release;
        let word = self.of_any_release().find(|word| word.text.eq_ignore_ascii_case(typed));
        let word = word.filter(|_| !self.has(typed))?;
        Some(match word.since.filter(|since| release < *since) {
            Some(since) => {
                Diagnostic::error(format!("Slurm {release} does not have `{shown}` yet"))
                    .with_hint(format!("leave it out until the cluster runs Slurm {since}"))
            }
            None => Diagnostic::error(format!("Slurm {release} no longer has `{shown}`"))
                .with_hint(match word.text {
                    "cons_res" => "use `select/cons_tres`, which keeps the running jobs",
                    _ => "remove it",
                }),
        })
    }

    /// A hint for a word that it lacks.
    pub fn advice(self, typed: &str) -> String {
        match closest(typed, self.words()) {
            Some(word) => format!("did you mean `{word}`?"),
            None => format!("choose from {}", self.words().join(", ")),
        }
    }
}
