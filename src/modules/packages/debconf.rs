//! The `debconf` module.

use anyhow::{Result, ensure};
use itertools::Itertools;
use serde::Deserialize;

use crate::event::{Change, Verb};
use crate::host::{Command, Observed, Probe};
use crate::modules::{Action, Decision, Module};
use crate::secret;
use crate::value::{Map, Value};

const ANSWERS: &str = "/var/cache/debconf/config.dat";
const PASSWORDS: &str = "/var/cache/debconf/passwords.dat";

/// Answers a Debian package's question in advance, or reads its answers into `current`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Debconf {
    /// The package.
    #[serde(alias = "pkg")]
    name: String,
    /// The question.
    #[serde(alias = "selection", alias = "setting")]
    question: Option<String>,
    /// Its type, such as `string`, `boolean`, `select`, `multiselect` or `password`.
    vtype: Option<String>,
    /// The answer. That of a `multiselect` may be a list.
    #[serde(alias = "answer")]
    value: Option<Value>,
    /// Leaves the question marked as not asked yet.
    #[serde(default)]
    unseen: bool,
}

impl Module for Debconf {
    const NAMES: &[&str] = &["ansible.builtin.debconf"];
    const SUMMARY: &str = "Answers a Debian package's question in advance.";
    const RESULTS: &[&str] = &["current", "previous"];

    fn check(&self) -> Result<()> {
        if self.is("password") {
            secret::conceal(&self.answer());
        }
        let given = [self.question.is_some(), self.vtype.is_some(), self.value.is_some()];
        ensure!(given.iter().all_equal(), "`question`, `vtype` and `value` go together");
        for word in [&self.name].into_iter().chain(&self.question).chain(&self.vtype) {
            ensure!(
                !word.is_empty() && !word.contains(char::is_whitespace),
                "`{word}` is not one word"
            );
        }
        let answer = self.answer();
        ensure!(!answer.contains('\n') && !answer.ends_with('\\'), "`value` must be one line");
        Ok(())
    }

    fn probes(&self) -> Vec<Probe> {
        vec![Probe::content(self.database())]
    }

    fn decide(&self, seen: &Observed) -> Result<Decision> {
        let database = seen.content(self.database())?.unwrap_or_default();
        let database = String::from_utf8_lossy(&database);
        let answers =
            database.split("\n\n").filter_map(|record| self.answer_in(record)).collect_vec();
        let listed = |answers: &[(&str, &str)]| -> Map {
            let shown = |answer| if self.is("password") { "(password omitted)" } else { answer };
            answers.iter().map(|&(question, answer)| (question, shown(answer))).collect()
        };
        let (Some(question), Some(kind)) = (&self.question, &self.vtype) else {
            return Ok(Decision::new().with("current", listed(&answers)));
        };
        let new = self.answer();
        let old = answers.iter().find(|(name, _)| name == question).map(|&(_, answer)| answer);
        let is_same = |old: &str| match self.is("multiselect") {
            true => old.split(", ").sorted().eq(new.split(", ").sorted()),
            false => old == new,
        };
        if old.is_some_and(is_same) {
            return Ok(Decision::new().with("current", listed(&answers)));
        }
        let mut change = Change::new(Verb::Modify, format!("debconf {question}"));
        change.details.extend((!self.is("password")).then(|| new.clone()));
        let command = Command::new(["debconf-set-selections"])
            .args(self.unseen.then_some("--unseen"))
            .stdin(format!("{} {question} {kind} {new}\n", self.name));
        let previous = [&answers[..], &[(question, old.unwrap_or_default())]].concat();
        Ok(Decision::of([Action::run(change, command)])
            .with("previous", listed(&previous))
            .with("current", listed(&[(question, &new)])))
    }
}

impl Debconf {
    fn is(&self, kind: &str) -> bool {
        self.vtype.as_deref() == Some(kind)
    }

    fn database(&self) -> &'static str {
        if self.is("password") { PASSWORDS } else { ANSWERS }
    }

    fn answer(&self) -> String {
        match &self.value {
            None => String::new(),
            Some(Value::List(items)) => items.iter().join(", "),
            Some(value) if self.is("boolean") => value.to_string().to_lowercase(),
            Some(value) => value.to_string().trim_end_matches(['\r', '\n']).into(),
        }
    }

    /// The question and answer in a record of the database, if it is the package's.
    fn answer_in<'a>(&self, record: &'a str) -> Option<(&'a str, &'a str)> {
        let field = |name: &str| record.lines().find_map(|line| line.strip_prefix(name));
        let is_own = field("Owners: ")?.split(", ").any(|owner| owner == self.name);
        is_own.then_some((field("Name: ")?, field("Value: ").unwrap_or_default()))
    }
}
