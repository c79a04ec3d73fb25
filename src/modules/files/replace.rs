//! The `replace` module.

use std::ops::Range;

use anyhow::{Context, Result};
use serde::Deserialize;

use super::edit::Target;
use crate::host::{Observed, Probe};
use crate::modules::common::only_utf8;
use crate::modules::{Decision, Module};
use crate::pattern::Pattern;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Replace {
    /// `^` and `$` match at every line.
    regexp: String,
    #[serde(default)]
    replace: String,
    /// Only what follows its first match is edited.
    #[serde(default)]
    after: String,
    /// Only what precedes it is edited.
    #[serde(default)]
    before: String,
    /// Only UTF-8.
    encoding: Option<String>,
    #[serde(rename = "..target")]
    target: Target,
}

impl Module for Replace {
    const NAMES: &[&str] = &["ansible.builtin.replace"];
    const SUMMARY: &str = "Replaces every match of a regular expression in a text file.";
    const RESULTS: &[&str] = &["msg", "rc"];

    fn check(&self) -> Result<()> {
        only_utf8("encoding", self.encoding.as_deref())?;
        self.pattern()?;
        self.bounds()?;
        self.target.check()
    }

    fn probes(&self) -> Vec<Probe> {
        self.target.probes()
    }

    fn decide(&self, seen: &Observed) -> Result<Decision> {
        let mut file = self.target.open(seen)?;
        if ["\r", r"\r", r"\x0d", r"\x0D"].iter().any(|it| self.regexp.contains(it)) {
            file.show_carriage_returns();
        }
        if !file.exists {
            return Ok(file.missing());
        }
        let (text, unchanged) = (file.text(), Decision::new().with("rc", 0));
        let Some(section) = self.section(text)? else {
            return Ok(unchanged.with("msg", "`before` or `after` did not match the file"));
        };
        let (new, count) =
            self.pattern()?.replace(&text[section.clone()], &self.replace, usize::MAX)?;
        let new = [&text[..section.start], &new, &text[section.end..]].concat();
        Ok(file.save(&new, &format!("{count} replacements made"))?.with("rc", 0))
    }
}

impl Replace {
    fn pattern(&self) -> Result<Pattern> {
        Pattern::new(&format!("(?m){}", self.regexp)).context("`regexp`")
    }

    fn bounds(&self) -> Result<Pattern> {
        let Self { after, before, .. } = self;
        let lazily = if after.is_empty() || before.is_empty() { "" } else { "?" };
        Pattern::new(&format!("(?s){after}(?P<section>.*{lazily}){before}"))
            .context("`after` or `before`")
    }

    fn section(&self, text: &str) -> Result<Option<Range<usize>>> {
        if self.after.is_empty() && self.before.is_empty() {
            return Ok(Some(0..text.len()));
        }
        Ok(self.bounds()?.find(text)?.and_then(|found| found.range_of("section")))
    }
}
