//! The `command` module.

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;

use crate::host::{Command, Observed, Probe};
use crate::modules::common::{Execution, Input, Invocation, expand, yes};
use crate::modules::{Decision, FreeForm, Module};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RunCommand {
    cmd: Option<String>,
    argv: Option<Vec<String>>,
    #[serde(default = "yes")]
    expand_argument_vars: bool,
    #[serde(default = "yes")]
    strip_empty_ends: bool,
    /// Ansible ignores it too: no shell is involved.
    #[serde(rename = "executable")]
    _executable: Option<String>,
    /// Older trees use it to silence advice that is never given here.
    #[serde(rename = "warn")]
    _warn: Option<bool>,
    #[serde(rename = "..execution")]
    execution: Execution,
    #[serde(rename = "..input")]
    input: Input,
}

impl RunCommand {
    fn words(&self) -> Result<Vec<String>> {
        let words = match (self.cmd.as_deref().filter(|line| !line.trim().is_empty()), &self.argv) {
            (Some(_), Some(_)) => bail!("give either a command line or `argv`, not both"),
            (Some(line), None) => split(line).context("the command has an unbalanced quote")?,
            (None, argv) => argv.clone().unwrap_or_default(),
        };
        ensure!(!words.is_empty(), "no command is given");
        Ok(words)
    }
}

impl Module for RunCommand {
    const NAMES: &[&str] = &["ansible.builtin.command"];
    const SUMMARY: &str = "Runs a program, without a shell.";
    const RESULTS: &[&str] = Execution::RESULTS;
    const FREE_FORM: FreeForm = FreeForm::CommandLine;

    fn check(&self) -> Result<()> {
        self.words().map(drop)
    }

    fn probes(&self) -> Vec<Probe> {
        self.execution.probes()
    }

    fn decide(&self, seen: &Observed) -> Result<Decision> {
        let words = self.words()?;
        // Once it has run, another look at the environment would only cost time.
        let argv = match self.expand_argument_vars && seen.task.outputs.is_empty() {
            true => words.iter().map(|word| expand(word, seen)).collect::<Result<_>>()?,
            false => words.clone(),
        };
        let command = self.input.feed(Command::new(argv));
        let strip_empty_ends = self.strip_empty_ends;
        self.execution.decide(seen, Invocation { command, shown: words.into(), strip_empty_ends })
    }
}

/// Splits as Python's `shlex.split` does. Unlike a shell, and the `shlex` crate, it knows no
/// comments, and keeps the backslash of `"\$"`.
fn split(line: &str) -> Option<Vec<String>> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<String>, None);
    let mut characters = line.chars();
    while let Some(character) = characters.next() {
        if quote.is_none() && character.is_ascii_whitespace() {
            words.extend(word.take());
            continue;
        }
        let word = word.get_or_insert_default();
        match (quote, character) {
            (None, '\'' | '"') => quote = Some(character),
            (Some(open), _) if open == character => quote = None,
            (None, '\\') => word.push(characters.next()?),
            (Some('"'), '\\') => match characters.next()? {
                escaped @ ('"' | '\\') => word.push(escaped),
                other => word.extend(['\\', other]),
            },
            _ => word.push(character),
        }
    }
    words.extend(word);
    quote.is_none().then_some(words)
}

#[cfg(test)]
mod tests {
    #[test]
    fn lines_split_as_in_python() {
        let words = super::split(r#"grep #a "b \$ \"c" '' d\ e'\'"#).unwrap();
        assert_eq!(words, ["grep", "#a", r#"b \$ "c"#, "", r"d e\"]);
        assert_eq!(super::split("echo 'a"), None);
    }
}
